"""Prediction-powered inference: a judge's rate or mean, corrected by human labels.

The value is that of PPI++ (Angelopoulos, Duchi and Zrnic, 2023), which with unequal weights becomes
the regression estimator of survey sampling. Its normal interval is too narrow with rare positives
or few clusters, so the interval here is ours: a Bayesian bootstrap (Rubin, 1981) within classes of
verdict.

1. A rate takes the verdicts as strata. Each one's true rate is drawn from Jeffreys' posterior, or
   with unequal weights from a Bayesian bootstrap, and the rates are combined by their shares of the
   pool. The shares are drawn too, except in the interval for this corpus alone.
2. A mean draws the regression's residuals in the same way, with half a pseudo-label at each end of
   the scale (a tenth on a continuous one). Its interval is widened to include Student's.
3. For new clusters, the counts of each stratum and of the pool shrink as in `design_effect`. The
   interval is widened to include Student's over clusters, on the arcsine scale for a rate.

Every interval holds its value. `tests.benchmarks.estimate` measures the coverage that the constants
in this module give.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from judgekit.agreement.bootstrap import percentile_interval
from judgekit.agreement.cells import Cells, collapse_strata
from judgekit.agreement.design_effect import (
    DesignEffect,
    jackknife_deviations,
    kish_size,
    leave_one_cluster_out,
)
from judgekit.agreement.gaps import EstimateArray, gaps_between
from judgekit.agreement.jackknife import cross_products
from judgekit.agreement.panel import summation_matrix
from judgekit.agreement.selection import VerdictCells, verdict_classes
from judgekit.data.arrays import Floats, Ints, Mask, sum_by
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate
from judgekit.data.options import IntervalOptions
from judgekit.data.ratings import Ratings

#: The class of the items on which the judge gave no verdict.
NO_VERDICT = 0

#: Each class gets this much of a pseudo-label at either end of the scale.
_PRIOR_MASS = {"rate": 0.5, "grades": 0.5, "continuous": 0.1}
#: Two intervals coincide if their ends differ by less than this share of the width.
_COINCIDENT = 0.1
#: For the draws, labels are rounded to this many steps of their range.
_VALUE_BINS = 24
#: The draws are cut down, though not below 1,000, to keep to this many variates.
_MAX_VARIATES = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool:
    """Items that a judge labelled, of which people labelled some. Arrays are by item."""

    #: Each is NaN where there is none.
    verdicts: Floats
    labels: Floats
    #: The design of the whole pool, whose sample is the labelled items.
    design: SamplingDesign
    form: Literal["rate", "grades", "continuous"]
    #: The lowest label and the highest.
    span: tuple[float, float]
    #: Where verdicts stand in for labels, the ``label_weights`` of the real ones.
    human_weights: Floats | None = None

    @staticmethod
    def of(ratings: Ratings, verdicts: Floats, labels: Floats, design: SamplingDesign) -> "Pool":
        """Return the pool of these verdicts and labels, which are on the scale of ``ratings``."""
        scale = ratings.scale
        return Pool(
            verdicts=verdicts,
            labels=labels,
            design=design,
            form="continuous" if scale.continuous else "grades" if scale.graded else "rate",
            span=ratings.span,
        )

    @property
    def size(self) -> int:
        return len(self.verdicts)

    @cached_property
    def judged(self) -> Mask:
        return ~np.isnan(self.verdicts)

    @cached_property
    def labelled(self) -> Mask:
        return ~np.isnan(self.labels)

    @cached_property
    def label_weights(self) -> Floats:
        """The sampling weight of each label; 0 where there is none."""
        return self.design.sample_weights() * self.labelled

    @cached_property
    def item_weights(self) -> Floats:
        """The sampling weight of each item: 1, unless the pool is itself a weighted sample."""
        return self.design.pool_sizes()

    @cached_property
    def strata(self) -> Ints:
        """Each item's stratum, or -1."""
        return np.full(self.size, -1) if self.design.strata is None else self.design.strata

    @property
    def clusters(self) -> Ints | None:
        return self.design.clusters

    @cached_property
    def classes(self) -> Ints:
        """Each item's class of verdict: `NO_VERDICT`, or a number that rises with it from 1."""
        if self.form == "rate":
            return np.where(self.judged, 1 + (self.verdicts >= 0.5), NO_VERDICT)
        return verdict_classes(self.verdicts) + 1

    @property
    def cells(self) -> VerdictCells:
        """The items by class of verdict, in a design whose sample is the labelled ones."""
        design = replace(self.design, weights=self.label_weights, sampled=self.labelled)
        return VerdictCells(self.classes[None] - 1, design)

    def domain(self, items: Ints) -> "Pool":
        """Return the items at these positions, which share some trait, as a pool of their own."""
        design = self.design.domain(items)
        return replace(
            self, verdicts=self.verdicts[items], labels=self.labels[items], design=design
        )

    def by_judge(self) -> "Pool":
        """Return the pool with the verdicts as its labels, whose estimate is the judge's own."""
        is_sample = np.ptp(self.item_weights) > 0 and (self.strata >= 0).all()
        strata = self.design.strata if is_sample else None
        return replace(
            self,
            verdicts=np.zeros(self.size),
            labels=self.verdicts,
            design=replace(self.design, strata=strata, weights=self.item_weights, by_cluster=False),
            human_weights=self.label_weights * self.judged,
        )

    def by_humans(self) -> "Pool":
        """Return the pool with no judge, whose estimate is the classical one from the labels."""
        return replace(self, verdicts=np.zeros(self.size))


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """An estimate for one population, and what `ppi_gaps` needs to compare it."""

    model: "_Model"
    estimate: Estimate
    variance: "_Variance"


def ppi_estimate(pool: Pool, intervals: IntervalOptions) -> Estimate:
    """Estimate the pool's rate or mean. The pool must have a label.

    With clusters the interval is for new ones, and ``corpus`` has that for this corpus alone. There
    is no interval if the labels come from one cluster, or if continuous labels are all alike.
    """
    return with_corpus([fit.estimate for fit in fit_populations(pool, intervals)])


def fit_populations(pool: Pool, intervals: IntervalOptions) -> list[Fit]:
    """Return the fit for new items or new clusters; then, with clusters, that for this corpus."""
    model = _Model.of(pool)
    if pool.clusters is None:
        return [_fit(model, intervals, clustered=False, pool_is_sample=True)]
    return [
        _fit(model, intervals, clustered=True, pool_is_sample=True),
        _fit(
            model,
            intervals,
            clustered=pool.design.by_cluster,
            pool_is_sample=bool(np.ptp(pool.item_weights) > 0),
        ),
    ]


def with_corpus(estimates: list[Estimate]) -> Estimate:
    """Join the estimates for the populations of `fit_populations` into one."""
    return replace(estimates[0], corpus=estimates[1]) if len(estimates) > 1 else estimates[0]


def narrower_if_coincident(corrected: Estimate, human: Estimate) -> Estimate:
    """Give the corrected value the humans' interval, if that is narrower and all but the same.

    The two coincide where a judge adds nothing.
    """
    if corrected.corpus and human.corpus:
        corpus = narrower_if_coincident(corrected.corpus, human.corpus)
        corrected = replace(corrected, corpus=corpus)
    value, low, high = corrected.value, corrected.low, corrected.high
    if value is None or low is None or high is None or human.low is None or human.high is None:
        return corrected
    coincident = max(abs(low - human.low), abs(high - human.high)) < _COINCIDENT * (high - low)
    if coincident and human.high - human.low < high - low:
        return replace(corrected, low=min(human.low, value), high=max(human.high, value))
    return corrected


def ppi_gaps(fits: Sequence[Fit], prompts: Sequence[Ints], confidence: float) -> EstimateArray:
    """Return each estimate less each other one, from their own intervals at this confidence.

    They are paired on shared clusters or, with none, on the ``prompts`` of their items.
    """
    tail, pool = (1 - confidence) / 2, fits[0].model.pool
    deviations = [fit.variance.t_scaled(tail) for fit in fits]
    # Clusters take the even rows and prompts the odd, so that the two kinds never pair.
    units = [
        2 * np.arange(len(own)) if fit.variance.by_cluster else 2 * shared + 1
        for fit, own, shared in zip(fits, deviations, prompts, strict=True)
    ]
    columns = np.repeat(np.arange(len(fits)), [len(own) for own in deviations])
    rows = np.concatenate(units)
    matrix = summation_matrix(
        columns, rows, (rows.max() + 1, len(fits)), np.concatenate(deviations)
    )
    ends = np.array(
        [(f.estimate.value, f.estimate.low, f.estimate.high) for f in fits], dtype=float
    )
    unseen = np.array([_unseen_margin(fit.model, tail) for fit in fits])
    gaps = gaps_between(EstimateArray(*ends.T), cross_products(matrix, matrix), unseen)
    return gaps.clipped(np.inf if pool.form == "continuous" else pool.span[1] - pool.span[0])


@dataclass(frozen=True, slots=True, eq=False)
class _Model:
    """Each label as its class's mean, plus a linear ``trend`` in the verdict, plus a residual.

    A rate has a class for each verdict and no trend. Grades have a trend, and one class for all
    that were judged. Arrays are by item, unless they say otherwise.
    """

    pool: Pool
    value: float
    classes: Ints
    #: By class: its share of the pool, and whether any of it has a label.
    shares: Floats
    has_label: Mask
    #: Centred within each class.
    trend: Floats
    #: The prediction less its mean over the pool.
    predicted: Floats
    #: Both are 0 where there is no label. The weights of a class add up to its share.
    residuals: Floats
    weights: Floats

    @staticmethod
    def of(pool: Pool) -> "_Model":
        value, slope = _power_tuned_mean(pool)
        classes = pool.classes
        if pool.form == "rate":
            slope = 0.0
        else:
            classes = np.where(pool.judged, 1, NO_VERDICT)
        sizes, label_totals = (
            sum_by(classes, pool.item_weights),
            sum_by(classes, pool.label_weights),
        )
        trend = slope * _imputed_verdicts(pool)
        trend -= (sum_by(classes, pool.item_weights * trend) / np.where(sizes > 0, sizes, 1))[
            classes
        ]
        class_weights = pool.label_weights / np.where(label_totals > 0, label_totals, 1)[classes]
        detrended = np.where(pool.labelled, pool.labels - trend, 0)
        means = np.where(label_totals > 0, sum_by(classes, class_weights * detrended), value)
        predicted, shares = means[classes] + trend, sizes / sizes.sum()
        return _Model(
            pool=pool,
            value=value,
            classes=classes,
            shares=shares,
            has_label=label_totals > 0,
            trend=trend,
            predicted=predicted - shares @ means,
            residuals=np.where(pool.labelled, detrended - means[classes], 0),
            weights=class_weights * shares[classes],
        )


def _power_tuned_mean(pool: Pool) -> tuple[float, float]:
    """Return the prediction-powered mean, and its slope on the verdicts, which is never negative.

    It is the labels' mean, plus the slope times the gap between the judge's mean on all items and
    on the labelled ones. With equal weights this is PPI++, whose lambda is the slope times the
    share of items that have no label.
    """
    verdicts, labelled = _imputed_verdicts(pool), pool.labelled
    shares, labels = pool.label_weights[labelled] / pool.label_weights.sum(), pool.labels[labelled]
    centred = verdicts[labelled] - shares @ verdicts[labelled]
    if labelled.all() or np.ptp(verdicts[labelled]) == 0:
        return float(shares @ labels), 0.0
    weighted = np.ptp(shares) > 0
    variance = shares @ centred**2 if weighted else verdicts.var(ddof=1)
    max_slope = np.inf if weighted else 1 / (1 - labelled.mean())
    slope = float(np.clip(shares @ (centred * labels) / variance, 0, max_slope))
    gap = np.average(verdicts, weights=pool.item_weights) - shares @ verdicts[labelled]
    return float(shares @ labels + slope * gap), slope


def _imputed_verdicts(pool: Pool) -> Floats:
    """Give an item with no verdict the average one, which tells nothing and biases nothing."""
    judged = pool.judged
    average = (
        np.average(pool.verdicts[judged], weights=pool.item_weights[judged]) if judged.any() else 0
    )
    return np.where(judged, pool.verdicts, average)


def _fit(
    model: _Model, intervals: IntervalOptions, *, clustered: bool, pool_is_sample: bool
) -> Fit:
    """Give the model's value an interval for one population.

    ``clustered`` takes the clusters as the units that were sampled. ``pool_is_sample`` allows for
    the error in the pool's own mix of verdicts, as well as for that in the labels.
    """
    pool, tail = model.pool, (1 - intervals.confidence) / 2
    bounds = (-np.inf, np.inf) if pool.form == "continuous" else pool.span
    value = float(np.clip(float(f"{model.value:.14g}"), *bounds))
    linearise = _Variance.over_clusters if clustered else _Variance.over_items
    variance = linearise(model, pool_is_sample=pool_is_sample)
    if clustered and variance.freedom < 1e-9:
        reason = "an interval needs labelled items from two or more clusters"
        return Fit(model, Estimate(value, reason=reason), variance)
    if np.ptp(pool.labels[pool.labelled] if pool.form == "continuous" else pool.span) == 0:
        return Fit(model, Estimate(value, reason="an interval needs values that differ"), variance)

    lower, upper = _draw(model, intervals, clustered=clustered, pool_is_sample=pool_is_sample)
    ends = [value, percentile_interval(lower, tail)[0], percentile_interval(upper, tail)[1]]
    # The draws take classes to vary apart, yet one person can move them all the same way.
    half_width = float(np.linalg.norm(variance.t_scaled(tail)))
    if pool.form != "rate":
        ends += [value - half_width, value + half_width]
    elif clustered and 0 < value < 1:
        step = half_width / (2 * np.sqrt(value * (1 - value)))  # The arcsine scale, for the skew.
        angles = np.arcsin(np.sqrt(value)) + np.array([-step, step])
        ends += list(np.sin(angles.clip(0, np.pi / 2)) ** 2)
    low, high = np.clip([min(ends), max(ends)], *bounds)
    return Fit(model, Estimate(value, float(low), float(high)), variance)


@dataclass(frozen=True, slots=True, eq=False)
class _Variance:
    """An estimate's variance, as the sum of the squared ``deviations`` of its items or clusters.

    They are kept apart so that two estimates' covariance can be found too.
    """

    deviations: Floats
    by_cluster: bool
    freedom: float

    @staticmethod
    def over_items(model: _Model, *, pool_is_sample: bool) -> "_Variance":
        """Return the linearised variance of a stratified sample of independent items."""
        pool, strata = model.pool, _label_strata(model.pool)
        errors, sizes = (model.weights * model.residuals)[pool.labelled], np.bincount(strata)
        parameters = len(sizes) + int(model.trend.any())
        deviations = np.zeros(pool.size)
        deviations[pool.labelled] = errors - (sum_by(strata, errors) / sizes)[strata]
        deviations *= np.sqrt(len(strata) / max(len(strata) - parameters, 1))
        if pool_is_sample:
            deviations += pool.item_weights / pool.item_weights.sum() * model.predicted
        return _Variance(deviations, False, kish_size(model.weights) - parameters)

    @staticmethod
    def over_clusters(model: _Model, *, pool_is_sample: bool) -> "_Variance":
        """Return the variance from leaving out one cluster at a time."""
        deviations, clusters = _jackknife_mean(model.pool, model.weights, model.residuals)
        if pool_is_sample and model.predicted.any():
            of_pool, pool_clusters = _jackknife_mean(
                model.pool, model.pool.item_weights, model.predicted
            )
            deviations, clusters = deviations + of_pool, min(clusters, pool_clusters)
        return _Variance(deviations, True, clusters - 1)

    def t_scaled(self, tail: float) -> Floats:
        """Return the deviations, scaled so that their norm is half of Student's interval."""
        scaled: Floats = -stdtrit(max(self.freedom, 1), tail) * self.deviations
        return scaled


def _label_strata(pool: Pool) -> Ints:
    """Return each label's stratum, whose size is held fixed. Tiny ones are collapsed."""
    return collapse_strata(np.unique(pool.strata[pool.labelled], return_inverse=True)[1])


def _jackknife_mean(pool: Pool, weights: Floats, values: Floats) -> tuple[Floats, float]:
    """Return each cluster's jackknife deviation in a weighted mean, and their effective number.

    If the weights fall on items of unknown cluster, the labelled items stand in for them.
    """
    assert pool.clusters is not None
    if (pool.clusters[weights > 0] < 0).any():
        weights = pool.label_weights if pool.human_weights is None else pool.human_weights
    used, count = weights > 0, pool.clusters.max() + 1
    deviations = np.zeros(count)
    if not used.any():
        return deviations, 1.0
    clusters, shares, values = pool.clusters[used], weights[used] / weights.sum(), values[used]
    sizes = sum_by(clusters, shares, count)
    totals = sum_by(clusters, shares * (values - shares @ values), count)
    deviations[sizes > 0] = jackknife_deviations(leave_one_cluster_out(totals, sizes))
    return deviations, kish_size(sizes)


def _effective_fraction(pool: Pool, weights: Floats, values: Floats, tail: float) -> float:
    """Return what each item counts as in a weighted mean, once clusters are allowed for."""
    shares = weights / weights.sum()
    item_variance = float(shares**2 @ (values - shares @ values) ** 2)
    deviations, clusters = _jackknife_mean(pool, weights, values)
    if clusters < 1 + 1e-9:
        return 1 / kish_size(weights)
    effect = DesignEffect(item_variance, float(deviations @ deviations), clusters)
    return effect.effective_fraction(tail, kish_size(weights))


def _draw(
    model: _Model, intervals: IntervalOptions, *, clustered: bool, pool_is_sample: bool
) -> tuple[Floats, Floats]:
    """Draw the value for the lower bound and for the upper.

    Each class's mean comes from its labels, and its share from the pool. A class with no label is
    put at that bound's end of the scale.
    """
    pool, rng = model.pool, np.random.default_rng(intervals.seed)
    tail = (1 - intervals.confidence) / 2
    fractions = np.ones(len(model.shares))
    for code in np.flatnonzero(model.has_label) if clustered else ():
        weights = model.weights * (model.classes == code)
        fractions[code] = _effective_fraction(pool, weights, model.residuals, tail)
    lower, upper = _draw_class_means(
        model, fractions, rng, intervals.draws, clustered=clustered, pool_is_sample=pool_is_sample
    )

    draws = len(lower)
    shares, trend_error = np.tile(model.shares, (draws, 1)), np.zeros(draws)
    if pool_is_sample and (np.count_nonzero(model.shares) > 1 or model.trend.any()):
        size = kish_size(pool.item_weights)
        if clustered:
            size *= _effective_fraction(
                pool, pool.item_weights, model.classes + model.predicted, tail
            )
        shares = rng.standard_gamma((shares * size + 0.5) * (shares > 0))
        shares /= shares.sum(axis=1, keepdims=True)
        variance = np.average(model.trend**2, weights=pool.item_weights) / size
        trend_error = rng.normal(0, np.sqrt(variance), draws)
    labelled, unlabelled = shares[:, model.has_label], shares[:, ~model.has_label].sum(axis=1)
    return (
        (labelled * lower).sum(axis=1) + unlabelled * pool.span[0] + trend_error,
        (labelled * upper).sum(axis=1) + unlabelled * pool.span[1] + trend_error,
    )


def _draw_class_means(
    model: _Model,
    fractions: Floats,
    rng: np.random.Generator,
    max_draws: int,
    *,
    clustered: bool,
    pool_is_sample: bool,
) -> tuple[Floats, Floats]:
    """Draw the mean of each class that has a label, for the lower bound and for the upper.

    With equal weights, a rate is drawn from Jeffreys' posterior, Beta(x + 1/2, n - x + 1/2).
    """
    pool, labelled = model.pool, model.pool.labelled
    classes, weights = (
        model.classes[labelled],
        pool.label_weights[labelled] / pool.label_weights.sum(),
    )
    strata = _label_strata(pool)
    splits_a_class = len(np.unique(strata * len(fractions) + classes)) > model.has_label.sum()
    strata *= splits_a_class and not clustered
    detrended = (pool.labels - model.trend)[labelled]
    cells, cell_class, values = _label_cells(strata, classes, weights, detrended)
    draws = min(max_draws, max(_MAX_VARIATES // len(values), 1000))
    shape, sizes = cells.effective_size * fractions[cell_class], np.bincount(strata)
    if len(sizes) > 1:  # A Dirichlet of n - 2 has the variance of a mean of n.
        shape *= (1 - 2 / sizes)[cells.stratum]
    observed = rng.standard_gamma(shape, (draws, len(shape))) * (cells.weight_sum / shape)
    if len(sizes) > 1:
        in_stratum = np.eye(len(sizes))[cells.stratum]
        totals = np.tile(cells.weight_sum @ in_stratum, (draws, 1))
        if pool_is_sample:
            population = float(
                pool.item_weights.sum() / pool.item_weights.min()
            )  # The strata were counted in it.
            totals = rng.standard_gamma(totals * population) / population
        observed *= (totals / (observed @ in_stratum))[:, cells.stratum]

    in_class = np.eye(len(fractions))[cell_class][:, model.has_label]
    # An unseen item would weigh what a unit of its class typically does.
    unit = (cells.square_sum @ in_class) / (cells.weight_sum @ in_class)
    unit = unit / fractions[model.has_label]
    at_low, at_high = unit * rng.standard_gamma(_PRIOR_MASS[pool.form], (2, draws, len(unit)))
    sums = (observed * values) @ in_class + at_low * pool.span[0] + at_high * pool.span[1]
    class_totals = np.maximum(observed @ in_class + at_low + at_high, 1e-300)
    means, shares = [], model.shares[model.has_label]
    for end in pool.span:
        # Where the commoner verdict never proved wrong, Jeffreys' bound is too near: a whole
        # pseudo-item at that end makes it Clopper and Pearson's (1934).
        never_seen = (np.abs(values - end) < 1) @ in_class == 0
        never_seen &= (pool.form == "rate") & (shares > 0.5) & (shares < 1)
        extra = unit * never_seen * rng.standard_gamma(0.5, (draws, 1)) if never_seen.any() else 0
        means.append((sums + extra * end) / (class_totals + extra))
    return means[0], means[1]


def _label_cells(
    strata: Ints, classes: Ints, weights: Floats, values: Floats
) -> tuple[Cells, Ints, Floats]:
    """Count together labels that are alike in all four ways. Give each cell's class and mean."""
    value_bin = np.round((values - values.min()) / (np.ptp(values) or 1) * _VALUE_BINS)
    weight_bin = np.round(np.log2(weights / weights.max()).clip(-15))
    group = strata * (classes.max() + 1) + classes
    cell, keys = pd.factorize((group * (_VALUE_BINS + 1) + value_bin) * 16 + weight_bin, sort=True)
    example = np.empty(len(keys), dtype=np.intp)
    example[cell] = np.arange(len(cell))
    cells = Cells(strata[example], sum_by(cell, weights), sum_by(cell, weights**2))
    return cells, classes[example], sum_by(cell, weights * values) / cells.weight_sum


def _unseen_margin(model: _Model, tail: float) -> float:
    """Allow for groups that always agreed and may yet differ: for a rate, by one item each way."""
    pool = model.pool
    step = (pool.span[1] - pool.span[0]) / (1 if pool.form == "rate" else 2)
    prior_mass = _PRIOR_MASS[pool.form]
    return float(-ndtri(tail) * 2 * np.sqrt(prior_mass) * step / kish_size(model.weights))
