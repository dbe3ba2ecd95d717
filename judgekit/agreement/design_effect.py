"""The effective size of a sample that has unequal weights or clusters.

The intervals of `bootstrap`, `paired`, `pooled` and `ppi` all find it in the same steps:

1. Unequal weights, and unequal clusters, count as Kish's (1965) effective number of equal ones.
2. The jackknife (Quenouille, 1956; Tukey, 1958) gives an estimate's variance over clusters.
3. The design effect is that variance over the one that independent items would give.
4. Each item counts as (z / t)^2 / design effect (Korn and Graubard, 1998), where Student's t allows
   for the error in a design effect that rests on few clusters.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import ndtri, stdtrit

from judgekit.agreement.statistic import Statistic
from judgekit.data.arrays import Floats, sum_by
from judgekit.data.design import SamplingDesign

_Sum = TypeVar("_Sum", float, Floats)

#: Up to this many effective clusters, a conservative test takes t at half its tail.
#: `tests.benchmarks.gate` measures the error rates that this gives.
_FEW_CLUSTERS = 15
#: A variance below this is taken for zero.
_ROUNDING_ERROR = 1e-20
#: The same for a variance of influences, which are less exact, being finite differences.
_FINITE_DIFFERENCE_ERROR = 1e-16
#: So many numbers at a time stay in the processor's cache.
_BATCH_SIZE = 1 << 17


@dataclass(frozen=True, slots=True)
class DesignEffect:
    """Kish's (1965) design effect of clustering on one estimate."""

    #: The estimate's variance were its items independent, and the jackknife's over clusters.
    item_variance: float
    cluster_variance: float
    #: Kish's effective number of clusters.
    effective_clusters: float

    @staticmethod
    def from_influence(
        design: SamplingDesign, influence: Floats, *, by_count: bool
    ) -> "DesignEffect":
        """Find it to first order from each item's influence. The design must have clusters.

        ``by_count`` sizes clusters by their items, for where a few carry most of the weight.
        """
        assert design.clusters is not None
        shares = design.shares()
        sizes = np.full(design.size, 1 / design.size) if by_count else shares
        sizes, totals = sum_by(design.clusters, sizes), sum_by(design.clusters, shares * influence)
        variances = (
            shares**2 @ influence**2,
            jackknife_variance(leave_one_cluster_out(totals, sizes)),
        )
        by_item, by_cluster = (float(v) if v > _FINITE_DIFFERENCE_ERROR else 0.0 for v in variances)
        return DesignEffect(by_item, by_cluster, kish_size(sizes))

    @property
    def precision_ratio(self) -> float:
        """One over the design effect. It is 1 if either variance is zero, which shows nothing."""
        if min(self.item_variance, self.cluster_variance) > _ROUNDING_ERROR:
            return self.item_variance / self.cluster_variance
        return 1.0

    def effective_fraction(self, tail: float, items: float, *, conservative: bool = False) -> float:
        """Return `effective_fraction`, but no less than makes all the ``items`` count as one."""
        fraction = effective_fraction(
            self.precision_ratio, self.effective_clusters, tail, conservative=conservative
        )
        return min(max(float(fraction), 1 / items), 1.0)


def effective_fraction(
    precision_ratio: float | Floats, clusters: float, tail: float, *, conservative: bool = False
) -> Floats:
    """Return what each item counts as, in a test that may be wrong with a chance of ``tail``.

    That is min(1, (z / t)^2 / design effect), given one over the design effect and the effective
    number of clusters (Korn and Graubard, 1998).

    A sample of a few people often lacks the rare person on whom a judge goes badly wrong, and
    Student's t does not allow for that. So a ``conservative`` test, which the gate uses, takes t at
    half the tail with up to 15 effective clusters. With G clusters, more than 15, it takes t at
    1 - 7.5 / G of the tail. That rule is ours.
    """
    t_tail = tail * (1 - conservative * min(1, _FEW_CLUSTERS / clusters) / 2)
    t = stdtrit(degrees_of_freedom(clusters), t_tail)
    fraction: Floats = np.minimum(1, precision_ratio * (ndtri(tail) / t) ** 2)
    return fraction


def kish_size(weights: Floats) -> float:
    """Return Kish's (1965) effective sample size. It is undefined if no weight is above zero.

    >>> kish_size(np.array([1.0, 1.0, 4.0]))
    2.0
    """
    return float(kish_size_from_sums(weights.sum(), weights @ weights))


def kish_size_from_sums(weight_sum: _Sum, square_sum: _Sum) -> _Sum:
    """Return Kish's effective sample size as sum(w)^2 / sum(w^2), for one set of items or many."""
    return weight_sum**2 / square_sum


def degrees_of_freedom(effective_size: float) -> float:
    """Return the degrees of freedom of Student's t: the effective size less one, and at least 1."""
    return max(effective_size - 1, 1.0)


def jackknife_variance(left_out: Floats) -> float:
    """Return the jackknife variance, (n - 1) / n * sum((v - mean(v))^2).

    The v are the estimate without each of the n units, or how far it moves without each. It is 0
    for a single unit, whose variance cannot be known.
    """
    return (len(left_out) - 1) * float(left_out.var())


def jackknife_deviations(left_out: Floats) -> Floats:
    """Return the terms whose squares add up to `jackknife_variance`.

    The products of two estimates' terms add up to their covariance.
    """
    deviations: Floats = (left_out - left_out.mean()) * np.sqrt(1 - 1 / len(left_out))
    return deviations


def leave_one_cluster_out(totals: Floats, sizes: Floats) -> Floats:
    """Return how far an estimate falls without each cluster that has any weight.

    ``totals`` are the clusters' sums of share * influence, and ``sizes`` their shares of the
    weight. This is exact for a weighted mean, and to first order for any other statistic.
    """
    shifts: Floats = totals[sizes > 0] / np.maximum(1 - sizes[sizes > 0], 1e-12)
    return shifts


def leave_one_out(
    statistic: Statistic, means: Floats, terms: Floats, scale: Floats, weights: Floats, value: float
) -> Floats:
    """Return how far the statistic moves from ``value`` without each unit, by recomputing it.

    Unit i has the share ``weights[i]`` of the weight, and adds ``scale[i] * terms[i]`` to the
    ``means``. Where the statistic is undefined without a unit, the shift is 0.
    """
    remaining, shifts = np.where(weights < 1 - 1e-12, 1 - weights, np.nan), np.empty(len(terms))
    step = max(_BATCH_SIZE // len(means), 256)
    for batch in (slice(start, start + step) for start in range(0, len(terms), step)):
        other_means = np.multiply(terms[batch].T, -scale[batch], order="C")
        other_means += means[:, None]
        other_means /= remaining[batch]
        shifts[batch] = statistic.combine(other_means.T) - value
    shifts[np.isnan(shifts)] = 0
    return shifts
