"""The sampling errors of several systems' sums, from which their covariances follow.

This is the linearised jackknife. Each unit that was sampled (an item, a prompt or a person) adds a
deviation to each system's sum of residuals, and the products of those deviations add up to the
covariances. Systems are thus paired on whatever units they share.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from judgekit.agreement.design_effect import kish_size_from_sums
from judgekit.agreement.panel import summation_matrix
from judgekit.data.arrays import Floats, Ints, sum_by


@dataclass(frozen=True, eq=False, kw_only=True)
class Errors:
    """What each unit adds to each system's sum, scaled as the jackknife does."""

    #: A row with each item's system. Votes have a second row, whose system is debited.
    systems: Ints
    #: A matrix of units by systems or, where each item is a unit, a number for each item.
    deviations: Any
    #: For each system: the degrees of freedom, and what one more item would typically weigh.
    freedom: Floats
    unit_weights: Floats

    @staticmethod
    def of(
        systems: Ints, count: int, residuals: Floats, weights: Floats, units: Ints | None
    ) -> "Errors":
        """Sum the residuals of ``count`` systems' items. With no ``units``, each item is one."""
        totals, squares = (_by_system(systems, each, count) for each in (weights, weights**2))
        totals[totals == 0] = 1
        spread: Floats
        if units is None:
            sizes = _by_system(systems, 1.0 * (weights > 0), count)
            scales = _scale(weights / totals[systems], sizes[systems]).max(axis=0)
            deviations, spread = weights * residuals * scales, squares / totals**2
        else:
            deviations, spread = _by_unit(systems, residuals, weights, units, totals)
            # An item that was missed weighs more, as a standard error does, where items are alike.
            of_items = _by_system(systems, (weights * residuals) ** 2, count)
            of_items[of_items < 1e-20 * squares] = 0
            design_effect = (deviations**2).sum(axis=0) / np.where(of_items, of_items, np.inf)
            squares *= np.sqrt(np.maximum(design_effect, 1))
        return Errors(
            systems=systems,
            deviations=deviations,
            freedom=kish_size_from_sums(np.ones(count), np.where(spread > 0, spread, 1)) - 1,
            unit_weights=squares / totals,
        )

    def covariance(self, other: "Errors") -> Floats:
        """Return the covariances of these sums (rows) with other sums over the same items."""
        if self.deviations.ndim == 2:
            return cross_products(self.deviations, other.deviations)
        count, products = len(self.freedom), self.deviations * other.deviations
        covariance = np.diag(_by_system(self.systems, products, count))
        if len(self.systems) == 2:
            cells = self.systems[0] * count + self.systems[1]
            opposed = sum_by(cells, products, count**2).reshape(count, count)
            covariance -= opposed + opposed.T
        return covariance


def cross_products(a: Any, b: Any) -> Floats:
    """Return the products of the columns of two matrices, either of which may be sparse."""
    products = a.T @ b
    dense: Floats = products if isinstance(products, np.ndarray) else products.toarray()
    return dense


def _by_system(systems: Ints, amounts: Floats, count: int) -> Floats:
    sums: Floats = np.sum([sum_by(side, amounts, count) for side in systems], axis=0)
    return sums


def _by_unit(
    systems: Ints, residuals: Floats, weights: Floats, units: Ints, totals: Floats
) -> tuple[Any, Floats]:
    """Return each unit's deviations, and each system's sum of its units' squared shares."""
    used, sides, count = np.flatnonzero(weights), len(systems), len(totals)
    cells = systems[:, used].ravel(), np.tile(units[used], sides), (units.max(initial=0) + 1, count)
    weighted = np.outer((1, -1)[:sides], (weights * residuals)[used]).ravel()
    deviations = summation_matrix(*cells, weighted)
    sizes = summation_matrix(*cells, np.tile(weights[used], sides))
    if isinstance(sizes, np.ndarray):
        shares = sizes / totals
        return deviations * _scale(shares, (shares > 0).sum(axis=0)), (shares**2).sum(axis=0)
    owners = sizes.indices  # The two sparse matrices have the same cells.
    shares = sizes.data / totals[owners]
    deviations.data *= _scale(shares, np.bincount(owners)[owners])
    return deviations, sum_by(owners, shares**2, count)


def _scale(shares: Floats, units: Floats | Ints) -> Floats:
    """Return the jackknife's factor for a unit that has this share of a system's weight.

    Without it, a mean moves by its sum over the weight that is left. A lone one shows nothing.
    """
    left = np.where(shares < 1 - 1e-9, 1 - shares, np.inf)
    scales: Floats = np.sqrt(1 - 1 / np.maximum(units, 1)) / left
    return scales
