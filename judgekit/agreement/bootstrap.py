"""Intervals for any statistic of a panel, by a Bayesian bootstrap (Rubin, 1981).

Items with the same labels are counted into cells. Each cell gets a random Gamma weight, and the
interval is the percentiles of the statistic under those weights. There are 4,000 draws, or half as
many when there are many cells, and decisions use four times as many. The following additions are
ours, and keep the coverage with few labels, rare positives and few clusters.

Prior
    A few pseudo-items with uniformly random labels stand for what the sample happened not to show.
    Together they count as two items when binary labels are compared, one item otherwise, and 0.2
    on a continuous scale. A proportion then gets Jeffreys' interval.
Clusters
    Every count is multiplied by `design_effect.effective_fraction`. The prior shrinks by the same
    factor, unless the statistic is a proportion. A single cluster gives no interval.
Weights and strata
    A cell counts as its effective number of items (Kish, 1965). Without clusters, the sizes of the
    strata are held fixed. If the strata are the judge's own verdicts, their sizes are drawn too,
    and a pseudo-item takes the weight of the stratum in which it could occur.
Widening
    The interval is widened to include Student's interval on the jackknife standard error, except
    for proportions and pairs of binary labels. A difference also gets `_rule_of_three` if no item
    shows it, or if the sample was stratified on the judge. Every interval includes its estimate.

The raters are taken as fixed, so no interval allows for having hired different ones.
`tests.benchmarks.coverage` measures the coverage that the constants in this module give.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.special import stdtrit

from judgekit.agreement.cells import MAX_CELLS, Cells, PatternCounts
from judgekit.agreement.design_effect import (
    DesignEffect,
    degrees_of_freedom,
    jackknife_variance,
    kish_size,
    kish_size_from_sums,
    leave_one_out,
)
from judgekit.agreement.panel import Panel
from judgekit.agreement.statistic import Statistic
from judgekit.data.arrays import Floats
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions

ONE_CLUSTER = "an interval needs items from two or more clusters"

#: The prior lists every possible pattern of labels up to this many, and else draws some at random.
_MAX_LISTED_PATTERNS = 128
_RANDOM_PATTERNS = 60
#: A tail that holds fewer draws than this is extrapolated.
_MIN_TAIL_DRAWS = 20
#: From this many items on, Gamma variates of large shape are approximated.
_MIN_APPROXIMATED_ITEMS = 2000
#: From this shape on, the approximation's distribution function is within 0.0005 of the true one.
_MIN_APPROXIMATED_SHAPE = 12
#: This bounds the memory of the normal variates that are cached for the approximation.
_MAX_APPROXIMATED_CELLS = 256


class BayesianBootstrap:
    """Estimates any statistic of one panel, with an interval that respects its sampling design.

    ``prior_mass`` is the number of real items that the prior counts as. By default it depends on
    the scale.
    """

    def __init__(
        self,
        panel: Panel | PatternCounts,
        intervals: IntervalOptions,
        *,
        prior_mass: float | None = None,
    ):
        self.intervals, self._size = intervals, panel.size
        if not panel.size:
            return
        self._counts = PatternCounts.of(panel) if isinstance(panel, Panel) else panel
        self._patterns, self._prior = self._counts.patterns, _Prior.of(self._counts, prior_mass)
        self._cells, self._cell_pattern, self._stratum_sizes = self._counts.cells
        self._cached_weights: dict[tuple[float, float], Floats] = {}

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return the statistic and its interval, which always holds the value.

        With clusters the interval is for new ones, and with a single cluster there is none.
        """
        if not self._size:
            return undefined("no item has the labels that this needs")
        terms = statistic.terms(self._patterns)
        cell_terms = terms if len(self._stratum_sizes) == 1 else terms[self._cell_pattern]
        means = self._cells.weight_sum @ cell_terms
        value = statistic.point_estimate(means)
        if value is None:
            return undefined(statistic.undefined)
        if self._counts.by_cluster and len(self._counts.clusters[0]) == 1:
            return Estimate(value, reason=ONE_CLUSTER)

        unit = self._cells.unit_weight
        item_shifts = leave_one_out(statistic, means, cell_terms, unit, unit, value)
        fraction, half_width = self._jackknife(statistic, terms, means, item_shifts, value)
        cells = self._cells
        if merged := len(cell_terms) > MAX_CELLS:
            cells, cell_terms = cells.merge_by_influence(cell_terms, item_shifts / unit)
        prior_terms = statistic.terms(self._prior.pseudo_items)
        is_proportion = statistic.denominator is not None
        mass = self._prior.mass * (1 if is_proportion else fraction)
        weights = (
            self._draw_weights(cells, fraction, mass) if merged else self._weights(fraction, mass)
        )
        if is_proportion and self._prior.stratified_on_judge:
            weights = self._double_unseen(weights, terms, prior_terms, mass, fraction)
        draws = _reweighted(statistic, np.vstack([cell_terms, prior_terms]), weights)

        tail = (1 - self.intervals.confidence) / 2
        low, high = percentile_interval(draws, tail)
        # The draws alone are calibrated for proportions and for two binary labels an item.
        is_binary_pair = self._patterns.levels == 2 and self._counts.ratings <= 2 * self._size
        if merged or not (is_binary_pair or is_proportion):
            low, high = min(low, value - half_width), max(high, value + half_width)
        could_be_hidden = self._prior.stratified_on_judge or np.abs(item_shifts).max() < 1e-12
        if statistic.is_difference and could_be_hidden:
            unseen_weights = self._prior.weights * -np.log(tail) / fraction
            limits = _rule_of_three(statistic, means, prior_terms, unseen_weights, value)
            low, high = min([low, *limits]), max([high, *limits])
        lowest, highest = statistic.bounds
        low, high = max(min(low, value), lowest), min(max(high, value), highest)
        return Estimate(value, float(low), float(high))

    def estimate_with_corpus(self, statistic: Statistic) -> Estimate:
        """Return the estimate for new clusters, with the one for this corpus alone beside it."""
        estimate = self.estimate(statistic)
        if estimate.value is None or not self._counts.by_cluster:
            return estimate
        unclustered = BayesianBootstrap(replace(self._counts, by_cluster=None), self.intervals)
        return replace(estimate, corpus=unclustered.estimate(statistic))

    def against_rest(self, code: int) -> "BayesianBootstrap":
        """Return the bootstrap of `Panel.against_rest`, without counting the items again."""
        if not self._size or (code == 1 and self._patterns.values.tolist() == [0, 1]):
            return self
        return BayesianBootstrap(self._counts.against_rest(code), self.intervals)

    def _jackknife(
        self, statistic: Statistic, terms: Floats, means: Floats, item_shifts: Floats, value: float
    ) -> tuple[float, float]:
        """Return the effective fraction of an item, and the half-width of Student's interval."""
        cells, level = self._cells, (1 + self.intervals.confidence) / 2
        item_variance = self._stratified_variance(item_shifts)
        if not self._counts.by_cluster:
            items = kish_size_from_sums(cells.weight_sum.sum(), cells.square_sum.sum())
            return 1.0, stdtrit(degrees_of_freedom(items), level) * item_variance**0.5

        weights, sum_by_cluster = self._counts.clusters
        totals = sum_by_cluster @ terms
        shifts = leave_one_out(statistic, means, totals, np.ones(len(weights)), weights, value)
        # For a proportion, a cluster is only as large as its part of the denominator.
        sizes = weights if statistic.denominator is None else totals[:, statistic.denominator]
        effect = DesignEffect(item_variance, jackknife_variance(shifts), kish_size(sizes))
        fraction = effect.effective_fraction(1 - level, cells.effective_size.sum())
        # Steps of 2% let statistics share draws, and move a bound by less than the draws' noise.
        fraction = float(1.02 ** np.round(np.log(fraction) / np.log(1.02)))
        t = stdtrit(degrees_of_freedom(effect.effective_clusters), level)
        return fraction, t * effect.cluster_variance**0.5

    def _stratified_variance(self, item_shifts: Floats) -> float:
        """Return the delete-one-item jackknife variance, with the sizes of the strata fixed."""
        stratum, counts = self._cells.stratum, self._cells.effective_size
        centres = np.bincount(stratum, counts * item_shifts) / np.bincount(stratum, counts)
        sizes = self._stratum_sizes[stratum]
        inflation = sizes / np.maximum(sizes - 1, 1) * (1 - 1 / self._size) ** 2
        return float(inflation * counts @ (item_shifts - centres[stratum]) ** 2)

    def _weights(self, fraction: float, mass: float) -> Floats:
        """Return `_draw_weights` for the unmerged cells, which many statistics can share."""
        if (fraction, mass) not in self._cached_weights:
            self._cached_weights[fraction, mass] = self._draw_weights(self._cells, fraction, mass)
        return self._cached_weights[fraction, mass]

    def _draw_weights(self, cells: Cells, fraction: float, mass: float) -> Floats:
        """Draw weights for the cells and then the pseudo-items, with a column for each draw.

        A real item counts as ``fraction`` of one, and a pseudo-item as ``mass``.
        """
        seed, draws, prior = self.intervals.seed, self.intervals.draws, self._prior
        rng, strata = np.random.default_rng(seed), len(self._stratum_sizes)
        shape = cells.effective_size * fraction
        rows = len(shape) + prior.pseudo_items.size
        if rows > 64:
            draws //= 2
        if strata > 1:  # A Dirichlet of n - 2 has the variance of a mean of n.
            shape = shape * np.maximum(1 - 2 / self._stratum_sizes, 0.5)[cells.stratum]
        weights = np.empty((rows, draws))
        observed = weights[: len(shape)]
        fill_gamma(rng, shape, observed, seed=seed, items=self._size)
        if strata > 1:
            membership = np.eye(strata)[cells.stratum].T
            scale = (membership @ shape)[:, None] / (membership @ observed)
            if prior.stratified_on_judge:  # Then the sizes of the strata are themselves outcomes.
                pool_counts = (membership @ cells.weight_sum) / self._counts.min_weight
                scale *= (rng.standard_gamma(pool_counts, (draws, strata)) / pool_counts).T
            observed *= scale[cells.stratum]
        observed *= (cells.weight_sum / shape)[:, None]
        pseudo = _prior_gamma(seed, mass, draws, prior.pseudo_items.size)
        np.multiply(pseudo, (prior.weights / fraction)[:, None], out=weights[len(shape) :])
        return weights

    def _double_unseen(
        self, weights: Floats, terms: Floats, prior_terms: Floats, mass: float, fraction: float
    ) -> Floats:
        """Double the pseudo-items of a kind that the sample never showed, such as a miss.

        A thinly sampled stratum often shows none, and half an item would bound those too tightly.
        """
        unseen = ~(prior_terms[:, None] == terms).all(axis=2).any(axis=1)
        extra = _prior_gamma(self.intervals.seed + 1, mass, weights.shape[1], len(prior_terms))
        weights = weights.copy()
        weights[-len(prior_terms) :] += extra * (unseen * self._prior.weights / fraction)[:, None]
        return weights


@dataclass(frozen=True, slots=True, eq=False)
class _Prior:
    """Pseudo-items with independent uniform labels, which stand for what a sample did not show."""

    pseudo_items: Panel
    #: The number of real items that each pseudo-item counts as.
    mass: float
    #: The sampling weight of each, on the scale of `SamplingDesign.shares`.
    weights: Floats
    #: Whether the sample was stratified on the judge's verdicts.
    stratified_on_judge: bool

    @staticmethod
    def of(counts: PatternCounts, total_mass: float | None) -> "_Prior":
        """Build the prior for a panel.

        The total mass is two items when binary labels are compared, which makes a proportion's
        interval Jeffreys' (Brown, Cai and DasGupta, 2001). It is less on finer scales, where a
        random label is a grosser error.
        """
        patterns, groups = counts.patterns, counts.by_sampling_group
        pseudo_items = _pseudo_items(patterns)
        if total_mass is None:
            compares_binary = patterns.levels == 2 and counts.ratings != counts.size
            total_mass = 0.2 if patterns.continuous else 2.0 if compares_binary else 1.0
        # An unseen item weighs what a unit of the population typically does: sum(w^2) / sum(w).
        weights = np.full(pseudo_items.size, counts.by_stratum.square_sum.sum())
        if groups and patterns.judge is not None:
            # A false alarm can only turn up among flagged items, so it has their weight.
            verdicts = patterns.column(patterns.judge)[groups.pattern]
            pseudo_verdicts = pseudo_items.column(patterns.judge)
            weight_sum, square_sum = (
                np.bincount(verdicts, sums, patterns.levels)[pseudo_verdicts]
                for sums in (groups.weight_sum, groups.square_sum)
            )
            np.divide(square_sum, weight_sum, out=weights, where=weight_sum > 0)
        return _Prior(pseudo_items, total_mass / pseudo_items.size, weights, groups is not None)


def percentile_interval(draws: Floats, tail: float) -> tuple[float, float]:
    """Return the values below and above which a ``tail`` of the finite draws lie.

    Where too few would, the tail is continued as an exponential one, which errs on the wide side.
    With no finite draw, the ends are infinite.
    """
    ranked = np.sort(draws[np.isfinite(draws)])
    return _lower_quantile(ranked, tail), -_lower_quantile(-ranked[::-1], tail)


def fill_gamma(
    rng: np.random.Generator, shape: Floats, out: Floats, *, seed: int, items: int
) -> None:
    """Fill each row of ``out`` with Gamma variates of one shape.

    These are most of the cost of an interval. So with many ``items``, large shapes are cubes of
    normal variates (Wilson and Hilferty, 1931), and one set of those serves a whole report.
    """
    draws = out.shape[1]
    all_exact = items < _MIN_APPROXIMATED_ITEMS or len(shape) > _MAX_APPROXIMATED_CELLS
    exact = (shape < _MIN_APPROXIMATED_SHAPE) | all_exact
    if not exact.all():
        variance = 1 / (9 * np.maximum(shape, _MIN_APPROXIMATED_SHAPE))[:, None]
        scale = np.cbrt(shape)[:, None]
        rows = 1 << (len(shape) - 1).bit_length()
        cube_root = _normals(seed, rows, draws)[: len(shape)] * (scale * np.sqrt(variance))
        cube_root += scale * (1 - variance)
        np.multiply(cube_root, cube_root, out=out)
        out *= cube_root
    out[exact] = rng.standard_gamma(shape[exact], (draws, np.count_nonzero(exact))).T


def _pseudo_items(patterns: Panel) -> Panel:
    """Return every possible pattern if there are few; else random ones, as ragged as the real."""
    counts = np.bincount(patterns.item)
    width = int(counts[0])
    if (counts == width).all() and width <= 7 and patterns.levels**width <= _MAX_LISTED_PATTERNS:
        code = np.array(list(product(range(patterns.levels), repeat=width))).ravel()
        templates = np.zeros(len(code) // width, dtype=np.intp)
    else:
        pairable = np.flatnonzero(counts >= min(2, counts.max()))  # One label cannot disagree.
        templates = pairable[np.arange(_RANDOM_PATTERNS) * len(pairable) // _RANDOM_PATTERNS]
        code = np.random.default_rng(0).integers(patterns.levels, size=counts[templates].sum())
    return replace(patterns.resample(templates, SamplingDesign(len(templates))), code=code)


def _reweighted(statistic: Statistic, terms: Floats, weights: Floats) -> Floats:
    """Return the statistic under each column of weights, which has one for each row of terms."""
    sums = np.vstack([terms.T, np.ones(len(terms))]) @ weights
    sums[:-1] *= 1 / np.maximum(sums[-1], 1e-300)
    return statistic.evaluate(sums[:-1].T)


def _rule_of_three(
    statistic: Statistic, means: Floats, prior_terms: Floats, weights: Floats, value: float
) -> list[float]:
    """Return where a difference could lie, had the sample just missed a few items that show one.

    A sample misses -log(tail) expected items with a chance of ``tail`` (Hanley and Lippman-Hand,
    1983). That matters where no item shows a difference, or where a thinly sampled stratum could
    hide those that do. The prior cannot allow for it, since its items cancel each other out.
    """
    with_unseen = (means + weights[:, None] * prior_terms) / (1 + weights[:, None])
    shifts = statistic.evaluate(with_unseen) - value
    sides = shifts < -1e-12, shifts > 1e-12
    return [value + float(shifts[side].mean()) for side in sides if side.any()]


def _lower_quantile(ranked: Floats, tail: float) -> float:
    def quantile(share: float) -> float:
        index, remainder = divmod(share * (len(ranked) - 1), 1)
        low, high = ranked[int(index)], ranked[min(int(index) + 1, len(ranked) - 1)]
        return float(low + (high - low) * remainder)

    if len(ranked) <= 20 * _MIN_TAIL_DRAWS:
        return quantile(tail) if len(ranked) else -np.inf
    observable = max(tail, _MIN_TAIL_DRAWS / len(ranked))
    outer, inner = quantile(observable), quantile(min(10 * observable, 1))
    return float(outer + (outer - inner) * np.log10(observable / tail))


@lru_cache(maxsize=8)
def _normals(seed: int, rows: int, draws: int) -> Floats:
    return np.random.default_rng([seed, 2]).standard_normal((rows, draws))


@lru_cache(maxsize=32)
def _prior_gamma(seed: int, mass: float, draws: int, pseudo_items: int) -> Floats:
    """Draw the pseudo-items' variates. They are the slowest, and a report mostly needs the same."""
    variates = np.random.default_rng([seed, 1]).standard_gamma(mass, (draws, pseudo_items))
    return np.ascontiguousarray(variates.T)
