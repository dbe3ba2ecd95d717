"""Intervals for a candidate judge against a baseline on the same items.

This is a Bayesian bootstrap (Rubin, 1981) with a one-sided boundary prior for each end. A flip is
an item on which the two judges differ. A sample may have missed the rare flip that the candidate
gets badly wrong. So the lower end is drawn as if one more such flip had been seen, and the upper
end as if one more had been mended. Each end also gets one pseudo-item among those on which the
judges agree. For a proportion this gives the exact bound of Clopper and Pearson (1934).

If the sample was stratified on the verdicts (see `verdict_strata`), each stratum's share is drawn
first, and the people's labels are then drawn within it. The share is as certain as the pool's count
of that stratum, which is the sum of its weights plus a half. With clusters, or with weights but no
declared strata, it is only as certain as the sample's own count, so the interval is wider. Strata
that are unrelated to the verdicts enter only through their weights: their sizes are not held fixed.

Clusters shrink the counts as in `design_effect`, by its conservative rule. The method is ours, and
`tests.benchmarks.gate` measures the error rates that the constants in this module give.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from judgekit.agreement.bootstrap import ONE_CLUSTER, BayesianBootstrap, percentile_interval
from judgekit.agreement.cells import MAX_CELLS, Cells
from judgekit.agreement.design_effect import DesignEffect
from judgekit.agreement.panel import Panel
from judgekit.agreement.pooled import PairedVerdicts
from judgekit.agreement.statistic import Statistic
from judgekit.agreement.verdict_strata import (
    baseline_verdicts,
    candidate_verdicts,
    find_verdict_strata,
    flip_indicator,
)
from judgekit.data.arrays import Floats, Ints, sum_by
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions

#: Pseudo-items use no more levels of the scale than this.
_MAX_PRIOR_LEVELS = 5
#: The prior's mass is shared among this many of the most influential pseudo-items, and any ties.
_BOUNDARY_ITEMS = 4
_MIN_INFLUENCE = 1e-9
_TINY = 1e-300


class PairedBootstrap:
    """Estimates any statistic of a panel whose last two raters are a baseline and a candidate.

    Each end of an interval is a one-sided test at half of ``1 - intervals.confidence``. Few
    clusters and far tails are allowed for here, so a caller need not raise the level or the draws.

    If the items are a sample of a ``pool`` whose verdicts are known, no pseudo-item weighs more
    than the pool's share of similar flips.
    """

    def __init__(
        self, panel: Panel, intervals: IntervalOptions, pool: PairedVerdicts | None = None
    ):
        self._panel, self._intervals, self._pool = panel, intervals, pool
        self._verdict_strata = find_verdict_strata(panel) if panel.size else None
        if not panel.size:
            return
        self._shares = shares = panel.design.shares()
        self._pattern, self._patterns = panel.patterns()
        self._pseudo_items = _pseudo_items(panel)
        self._pseudo_stratum = self._stratum(self._pseudo_items)
        self._cells = Cells(
            self._stratum(self._patterns), panel.pattern_shares, sum_by(self._pattern, shares**2)
        )
        self._stratum_sizes, self._unseen_weight = self._measure_strata()

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return the statistic and its interval. With a single cluster there is no interval.

        A statistic that is no difference, from a sample that was not stratified on the verdicts,
        gets the interval of `BayesianBootstrap`.
        """
        panel = self._panel
        if not panel.size or not (statistic.is_difference or self._verdict_strata):
            return BayesianBootstrap(panel, self._intervals).estimate(statistic)
        cells, terms = self._cells, statistic.terms(self._patterns)
        means = cells.weight_sum @ terms
        value = statistic.point_estimate(means)
        if value is None:
            return undefined(statistic.undefined)
        if panel.design.cluster_count == 1:
            return Estimate(value, reason=ONE_CLUSTER)

        influence, tail = statistic.influence(means, terms), (1 - self._intervals.confidence) / 2
        fraction = 1.0
        if panel.design.clusters is not None:
            effect = DesignEffect.from_influence(
                panel.design, influence[self._pattern], by_count=bool(self._verdict_strata)
            )
            fraction = effect.effective_fraction(tail, panel.size, conservative=True)
        if len(terms) > MAX_CELLS:
            cells, terms = cells.merge_by_influence(terms, influence)
        low, high = self._bounds(statistic, cells, terms, fraction, tail)
        low, high = np.clip([min(low, value), max(high, value)], *statistic.bounds)
        return Estimate(value, float(low), float(high))

    def _stratum(self, items: Panel) -> Ints:
        """Return each item's verdict stratum, which is 0 for all if the sample has none."""
        strata = self._verdict_strata
        return strata.classify(items) if strata else np.zeros(items.size, dtype=np.intp)

    def _measure_strata(self) -> tuple[Cells, Floats]:
        """Return each verdict stratum as one cell, and the weight that an unseen item has in each.

        If the declared strata give the pool's count of a verdict stratum, its size is as certain as
        that count. With clusters it is less so, since new people would fill the strata differently.
        """
        design, shares, stratum = self._panel.design, self._shares, self._stratum(self._panel)
        count = int(max(stratum.max(), self._pseudo_stratum.max())) + 1
        pool_unit, variances, unnested_weight = shares.min(), shares**2, 0.0
        if strata := self._verdict_strata:
            unnested_weight = shares[~strata.nested].max(initial=0)
            if design.strata is not None and design.clusters is None:
                pool_unit /= 1 if design.weights is None else max(design.weights.min(), 1)
                variances = np.where(strata.nested, shares * pool_unit, variances)
        weight_sum, square_sum = sum_by(stratum, shares, count), sum_by(stratum, shares**2, count)
        typical_weight = square_sum / np.maximum(weight_sum, _TINY)
        unseen_weight = np.maximum(typical_weight, max(pool_unit, unnested_weight))
        # Each gains half an item of the pool, which may have had none by chance.
        variances = sum_by(stratum, variances, count) + pool_unit**2 / 2
        return Cells(np.arange(count), weight_sum + pool_unit / 2, variances), unseen_weight

    def _bounds(
        self, statistic: Statistic, cells: Cells, terms: Floats, fraction: float, tail: float
    ) -> list[float]:
        """Draw each stratum's size, and then for each end its mix of real and pseudo-items."""
        rng, draws = np.random.default_rng(self._intervals.seed), self._intervals.draws
        sizes, pseudo_stratum = self._stratum_sizes, self._pseudo_stratum

        def gamma(shape: Floats, scale: Floats) -> Floats:
            return rng.standard_gamma(shape, (draws, len(shape))) * scale

        observed = gamma(cells.effective_size * fraction, cells.unit_weight)
        drawn_sizes: Floats = np.ones((draws, 1))
        if self._verdict_strata:
            drawn_sizes = gamma(sizes.effective_size * fraction, sizes.unit_weight)
        prior_terms = statistic.terms(self._pseudo_items)
        prior_weights = self._unseen_weight[pseudo_stratum]
        if self._pool:
            prior_weights = np.minimum(prior_weights, _pool_shares(self._pool, self._pseudo_items))
        influence = statistic.influence(cells.weight_sum @ terms, prior_terms) * prior_weights
        flipped, bounds = flip_indicator(self._pseudo_items), []
        for end, direction in enumerate((-1, 1)):
            mass = _boundary_prior(direction * influence, pseudo_stratum, flipped)
            used = mass > 0
            weights = np.hstack([observed, gamma(mass[used], prior_weights[used])])
            stratum = np.r_[cells.stratum, pseudo_stratum[used]]
            stratum_totals = weights @ np.eye(len(sizes.stratum))[stratum]
            weights *= (drawn_sizes / np.maximum(stratum_totals, _TINY))[:, stratum]
            weights /= np.maximum(weights.sum(axis=1, keepdims=True), _TINY)
            values = statistic.evaluate(weights @ np.vstack([terms, prior_terms[used]]))
            bounds.append(percentile_interval(values, tail)[end])
        return bounds


def _boundary_prior(influence: Floats, stratum: Ints, flipped: Ints) -> Floats:
    """Return each pseudo-item's mass, for the end towards which ``influence`` is positive.

    One item is shared among the most influential flips, and one among the rest. An item can only
    take the place of others in its stratum, so its influence is measured against theirs.
    """
    group = 2 * stratum + flipped
    influence = influence - (sum_by(group, influence) / np.maximum(np.bincount(group), 1))[group]
    mass = np.zeros(len(influence))
    for kind in (0, 1):
        outward = np.flatnonzero((flipped == kind) & (influence > _MIN_INFLUENCE))
        if len(outward):
            cutoff = np.sort(influence[outward])[-_BOUNDARY_ITEMS:][0] * (1 - 1e-4)
            extreme = outward[influence[outward] >= cutoff]
            mass[extreme] = influence[extreme] / influence[extreme].sum()
    return mass


def _pool_shares(pool: PairedVerdicts, items: Panel) -> Floats:
    """Return the share of the pool that could be like each item: flipped the same way, or not.

    An item that lacks a verdict could be of any kind, and so could one more that the pool lacks.
    """
    old, new = pool.values[pool.verdicts]
    ways = np.sign(new - old).astype(np.intp) + 1
    shares = sum_by(ways, pool.shares * pool.judged.mean(), 3)
    if not pool.graded and len(pool.values) > 2:
        shares[[0, 2]] = shares[0] + shares[2]
    old, new = (items.values[codes(items)] for codes in (baseline_verdicts, candidate_verdicts))
    unknown = (np.count_nonzero(~pool.judged) + 1) / len(pool.judged)
    like: Floats = shares[np.sign(new - old).astype(np.intp) + 1] + unknown
    return like


def _pseudo_items(panel: Panel) -> Panel:
    """Return every way to label a typical item, with at most two labels among the reference."""
    counts = np.bincount(panel.item)
    typical = np.argsort(counts, kind="stable")[len(counts) // 2]
    raters = np.sort(panel.rater[panel.item == typical])
    references = len(raters) - 2
    choices = np.array(list(product(_spanning_levels(panel), repeat=min(references, 2) + 2)))
    codes = choices[:, np.r_[np.minimum(np.arange(references), 1), -2, -1]]
    return replace(
        panel,
        item=np.repeat(np.arange(len(codes)), len(raters)),
        rater=np.tile(raters, len(codes)),
        code=codes.ravel(),
        design=SamplingDesign(len(codes)),
    )


def _spanning_levels(panel: Panel) -> Ints:
    """Return a few levels that span the scale. An outlier must not stretch a scale with no ends."""
    if panel.levels <= _MAX_PRIOR_LEVELS and not panel.continuous:
        return np.arange(panel.levels)
    order = np.argsort(panel.values)
    if panel.continuous:
        cumulative = np.cumsum(panel.distribution()[order])
        ranks = np.searchsorted(cumulative, [0.025, 0.25, 0.5, 0.75, 0.975])
        if np.ptp(ranks):
            return order[np.unique(ranks)]
    evenly_spaced = np.linspace(0, panel.levels - 1, _MAX_PRIOR_LEVELS).round().astype(np.intp)
    return order[np.unique(evenly_spaced)]
