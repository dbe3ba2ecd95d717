"""Intervals that respect clusters, strata and weights. docs/statistics.md explains the method.

Items with the same labels are interchangeable, so they are counted into cells, and the cells are
given random Gamma weights: a Bayesian bootstrap whose cost does not grow with the items.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from judgekit.agreement.cells import MOST_CELLS, Cells, combine, merge, quantile, tidy
from judgekit.agreement.estimate import Estimate, undefined
from judgekit.agreement.panel import Panel, sum_rows
from judgekit.agreement.precision import Precision
from judgekit.agreement.prior import prior_for
from judgekit.agreement.statistic import Statistic
from judgekit.data.arrays import Floats, Ints, sum_by
from judgekit.data.design import Design

_SMALLEST_FIXED_STRATUM = 5
_MOST_FIXED_STRATA = 24


class Sampler:
    """Estimates any statistic of one panel."""

    def __init__(self, panel: Panel, precision: Precision, *, prior_mass: float | None = None):
        self.panel = panel
        self.precision = precision
        if not panel.size:
            return
        self._pattern, self._patterns = panel.patterns()
        self._prior = prior_for(panel, self._patterns, prior_mass)
        self._shares = panel.design.shares()
        stratum = _fixed_strata(panel.design)
        self._stratum_sizes = np.bincount(stratum)
        cell, keys = pd.factorize(stratum * self._patterns.size + self._pattern, sort=True)
        self._cell_pattern = keys % self._patterns.size
        self._cells = Cells(
            keys // self._patterns.size,
            sum_by(cell, self._shares),
            sum_by(cell, self._shares**2),
        )
        self._drawn: dict[tuple[float, float], Floats] = {}

    def estimate(self, statistic: Statistic) -> Estimate:
        if not self.panel.size:
            return undefined("no item has the labels that this needs")
        terms = statistic.terms(self._patterns)
        rows = terms[self._cell_pattern]
        means = self._cells.total @ rows
        value = tidy(statistic.combine(means[None])[0], statistic)
        if value is None:
            return undefined(statistic.undefined)
        if self.panel.design.cluster_count == 1:
            return Estimate(value, reason="an interval needs items from two or more clusters")

        weight = self._cells.weight
        shift = _leave_out(statistic, means, rows, weight, weight, value)
        shrink, half_width = self._spread(statistic, terms, means, shift, value)
        is_proportion = statistic.denominator is not None
        mass = self._prior.mass * (1 if is_proportion else shrink)
        if merged := len(rows) > MOST_CELLS:
            cells, rows = merge(self._cells, rows, shift / weight)
            weights = self._draw(cells, shrink, mass)
        else:
            if (shrink, mass) not in self._drawn:
                self._drawn[shrink, mass] = self._draw(self._cells, shrink, mass)
            weights = self._drawn[shrink, mass]
        imagined = statistic.terms(self._prior.items)
        if is_proportion and self._prior.stratified_on_judge:
            weights = self._with_unseen(weights, terms, imagined, mass, shrink)
        rows = np.vstack([rows, imagined])
        sums = weights @ np.column_stack([rows, np.ones(len(rows))])
        draws = combine(statistic, sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300))

        tail = (1 - self.precision.confidence) / 2
        low, high = quantile(draws, tail), -quantile(-draws, tail)
        # The draws alone are calibrated for proportions and for two binary labels an item.
        simple = self.panel.levels == 2 and len(self.panel.item) <= 2 * self.panel.size
        if merged or not (simple or is_proportion):
            low, high = min(low, value - half_width), max(high, value + half_width)
        blind = self._prior.stratified_on_judge or np.abs(shift).max() < 1e-12
        if statistic.is_difference and blind:
            unseen = self._prior.weights * -np.log(tail) / shrink
            reach = _rule_of_three(statistic, means, imagined, unseen, value)
            low, high = min([low, *reach]), max([high, *reach])
        low, high = np.clip([min(low, value), max(high, value)], *statistic.bounds)
        return Estimate(value, float(low), float(high))

    def both_populations(self, statistic: Statistic) -> Estimate:
        """The estimate for new clusters, with the interval for this corpus alone beside it."""
        found = self.estimate(statistic)
        if self.panel.design.clusters is None or found.value is None:
            return found
        corpus = replace(self.panel, design=replace(self.panel.design, clusters=None))
        return replace(found, corpus=Sampler(corpus, self.precision).estimate(statistic))

    def _with_unseen(
        self, weights: Floats, terms: Floats, imagined: Floats, mass: float, shrink: float
    ) -> Floats:
        """Double the pseudo-items of a kind that the sample never showed, such as a miss.

        A thinly sampled stratum often shows none, and half an item would bound those too tightly.
        """
        unseen = ~(imagined[:, None] == terms).all(axis=2).any(axis=1)
        more = _prior_draws(self.precision.seed + 1, mass, len(weights), len(imagined))
        weights = weights.copy()
        weights[:, -len(imagined) :] += more * (unseen * self._prior.weights / shrink)
        return weights

    def _spread(
        self, statistic: Statistic, terms: Floats, means: Floats, shift: Floats, value: float
    ) -> tuple[float, float]:
        """What each item is worth once clusters are allowed for, and t times the jackknife SE."""
        cells, size, clusters = self._cells, self.panel.size, self.panel.design.clusters
        centre = np.bincount(cells.stratum, cells.count * shift) / np.bincount(
            cells.stratum, cells.count
        )
        sizes = self._stratum_sizes[cells.stratum]
        inflation = sizes / np.maximum(sizes - 1, 1) * (1 - 1 / size) ** 2
        variance = float(inflation * cells.count @ (shift - centre[cells.stratum]) ** 2)
        level = (1 + self.precision.confidence) / 2
        if clusters is None:
            return 1.0, stdtrit(degrees_of_freedom(self._shares), level) * variance**0.5

        mass = sum_by(clusters, self._shares)
        totals = sum_rows(
            terms, take=self._pattern, into=clusters, size=len(mass), weights=self._shares
        )[mass > 0]
        mass = mass[mass > 0]
        moved = _leave_out(statistic, means, totals, np.ones(len(mass)), mass, value)
        between = (len(mass) - 1) * float(moved.var())
        counted = mass if statistic.denominator is None else totals[:, statistic.denominator]
        t = stdtrit(degrees_of_freedom(counted), level)
        worth = variance / between if between > 1e-20 and variance > 1e-20 else 1.0
        shrink = max(worth * (ndtri(level) / t) ** 2, 1 / cells.count.sum())
        # Steps of 2% let statistics share draws, and move a bound by less than the draws' noise.
        return min(1.0, float(1.02 ** np.round(np.log(shrink) / np.log(1.02)))), t * between**0.5

    def _draw(self, cells: Cells, shrink: float, mass: float) -> Floats:
        """Random weights for the cells and then the pseudo-items, a row for each draw."""
        rng, prior = np.random.default_rng(self.precision.seed), self._prior
        draws = self.precision.draws
        if len(cells.total) + prior.items.size > 64:
            draws //= 2
        strata = len(self._stratum_sizes)
        shape = cells.count * shrink
        if strata > 1:  # A Dirichlet of n - 2 has the variance of a mean of n.
            shape = shape * np.maximum(1 - 2 / self._stratum_sizes, 0.5)[cells.stratum]
        real = rng.standard_gamma(shape, (draws, len(shape)))
        if strata > 1:
            member = np.eye(strata)[cells.stratum]
            scale = (shape @ member) / (real @ member)
            if prior.stratified_on_judge:  # Then the sizes of the strata are themselves outcomes.
                pool = (cells.total @ member) / self._shares.min()
                scale *= rng.standard_gamma(pool, (draws, strata)) / pool
            real *= scale[:, cells.stratum]
        imagined = _prior_draws(self.precision.seed, mass, draws, prior.items.size)
        weights = np.empty((draws, len(shape) + prior.items.size))
        np.multiply(real, cells.total / shape, out=weights[:, : len(shape)])
        np.multiply(imagined, prior.weights / shrink, out=weights[:, len(shape) :])
        return weights


@lru_cache(maxsize=8)
def _prior_draws(seed: int, mass: float, draws: int, items: int) -> Floats:
    """These are the slowest draws to make, and most samplers of a report need the same ones."""
    return np.random.default_rng([seed, 1]).standard_gamma(mass, (draws, items))


def degrees_of_freedom(sizes: Floats) -> float:
    """One less than the effective number of clusters of these sizes, and at least one."""
    return max(float(sizes.sum() ** 2 / (sizes @ sizes)) - 1, 1.0)


def _fixed_strata(design: Design) -> Ints:
    """The strata whose sizes are held fixed in the draws.

    With clusters none are, since new people would fill them differently.
    """
    if design.strata is None or design.clusters is not None:
        return np.zeros(design.size, dtype=np.intp)
    return pool_small(design.strata)


def pool_small(strata: Ints) -> Ints:
    """Tiny strata, and those past the limit, as one. That can only widen an interval."""
    sizes = np.bincount(strata)
    ranked = np.argsort(-sizes, kind="stable")
    kept = min(_MOST_FIXED_STRATA, int((sizes >= _SMALLEST_FIXED_STRATUM).sum()))
    if kept and 0 < sizes[ranked[kept:]].sum() < _SMALLEST_FIXED_STRATUM:
        kept -= 1
    fixed: Ints = np.minimum(np.argsort(ranked), kept)[strata]
    return fixed


def _leave_out(
    statistic: Statistic, means: Floats, rows: Floats, times: Floats, mass: Floats, value: float
) -> Floats:
    """How far the statistic moves without each of ``times * rows``, whose weight is ``mass``."""
    rest = (means - times[:, None] * rows) / np.where(mass < 1 - 1e-12, 1 - mass, np.nan)[:, None]
    moved: Floats = np.nan_to_num(combine(statistic, rest) - value, nan=0.0)
    return moved


def _rule_of_three(
    statistic: Statistic, means: Floats, imagined: Floats, weights: Floats, value: float
) -> list[float]:
    """Where a difference could lie, had the sample just missed a few items that show one.

    That matters where no item shows one, or where a thinly sampled stratum could hide them. The
    prior cannot say, since its items pull both ways and cancel.
    """
    pull = (
        combine(statistic, (means + weights[:, None] * imagined) / (1 + weights[:, None])) - value
    )
    return [
        value + float(pull[side].mean()) for side in (pull < -1e-12, pull > 1e-12) if side.any()
    ]
