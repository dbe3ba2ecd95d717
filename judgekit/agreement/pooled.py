"""A candidate's kappa against a baseline's, from a few labels and both judges' verdicts on a pool.

The estimate is a generalised regression estimator (Särndal, Swensson and Wretman, 1992). People's
labels are regressed on the two verdicts, the fit stands in for a label on every item of the pool,
and the labelled items' weighted residuals correct it. A poor fit costs precision but adds no bias.

Each end of the interval is the root of the sum of three squared distances, as in the method of
variance estimates recovery (Zou and Donner, 2008):

1. Student's t times the standard error. That comes from residuals that are corrected for leverage
   (HC3; MacKinnon and White, 1985), and from the pool's own sampling error.
2. Errors that the labels may have missed among the flips and agreements that the pool has.
3. Errors that the pool may have missed: gross ones, at the rate that its size cannot rule out.

The last two are ours, and use Clopper and Pearson's (1934) bound for a count of zero. Clusters
shrink the counts as in `design_effect`. An interval for the pool's own items leaves out the
clusters, the pool's sampling error and the third distance.

`judgekit.gating.pool` decides when this method is used. `tests.benchmarks.queue` measures its error
rates. With 60 labels on real graded pairs, its median interval was 1.17 times as wide as the true
spread of the estimate, and at most 1.27 times. For a candidate whose only changes are rare gross
errors it was 1.8 times, since the pool cannot say which judge is right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from judgekit.agreement.coefficients import Distance
from judgekit.agreement.correlation import standardise
from judgekit.agreement.design_effect import (
    DesignEffect,
    jackknife_variance,
    kish_size,
    leave_one_cluster_out,
)
from judgekit.data.arrays import Floats, Ints, Mask, sum_by

#: The weights of the baseline's kappa and of the candidate's in their difference.
DIFFERENCE = (-1.0, 1.0)

#: The regression starts from so many items' worth of `PairedVerdicts.guess`.
_PRIOR_ITEMS = 4.0
#: The share of the draws that are made at random, whatever the verdicts.
_RANDOM_SHARE = 0.1
#: Before any label is seen, this share of the labels is assumed to be unrelated to the verdicts.
#: The first is for the guess at a label's mean, and the second for the guess at its spread.
_UNRELATED, _UNRELATED_FOR_SPREAD = 0.5, 0.6
#: Student's t loses a degree of freedom for each coefficient, and one for the chance agreement.
_FITTED_TERMS = 4
#: The allowance for missed errors is multiplied by these, among flips and among agreements. With 1
#: for each, damaged judges and rare positives passed falsely in up to a tenth of the studies.
_FLIP_CAUTION, _AGREEMENT_CAUTION = 1.2, 1.4
_MAX_LEVERAGE = 0.8
_RIDGE = 1e-6
#: The width of the range of a difference of kappas. A step this long leaves any interval.
_RANGE = 4.0
#: A longer graded scale is represented by this many levels, and this many sizes of flip.
_MAX_LEVELS = 11
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class PairedVerdicts:
    """Two judges' codes for every item of a pool. A negative code is a missing verdict.

    A kind of item is a pair of verdicts. The arrays of kinds cover the items that have both.
    """

    baseline: Ints
    candidate: Ints
    #: The position of each code on the scale.
    values: Floats
    graded: bool

    @cached_property
    def judged(self) -> Mask:
        """The items that have both verdicts."""
        return (self.baseline >= 0) & (self.candidate >= 0)

    @cached_property
    def _kinds(self) -> tuple[Ints, Ints, Ints]:
        keys = (self.baseline * len(self.values) + self.candidate)[self.judged]
        return np.unique(keys, return_inverse=True, return_counts=True)

    @property
    def kind(self) -> Ints:
        """The kind of each judged item."""
        return self._kinds[1]

    @cached_property
    def verdicts(self) -> Ints:
        """The two codes of each kind, in a row for each judge."""
        return np.array(np.divmod(self._kinds[0], len(self.values)))

    @cached_property
    def shares(self) -> Floats:
        """Each kind's share of the judged items."""
        return self._kinds[2] / len(self.kind)

    def kind_of(self, baseline: Ints, candidate: Ints) -> Ints:
        """Return the kinds of some of the pool's judged items, from their verdicts."""
        return np.searchsorted(self._kinds[0], baseline * len(self.values) + candidate)

    @cached_property
    def _distribution(self) -> Floats:
        return np.bincount(self.verdicts.ravel(), np.tile(self.shares, 2), len(self.values)) / 2

    @cached_property
    def distance(self) -> Distance:
        """The distance of the headline kappa: quadratic on a graded scale, else nominal."""
        if self.graded:
            return Distance.squared_difference(standardise(self.values, self._distribution))
        return Distance.from_table(1 - np.eye(len(self.values)))

    @cached_property
    def span(self) -> Floats:
        """The basis of the levels that span the scale. An outlier must not stretch a long one."""
        basis = self.distance.basis
        if not self.graded or len(basis) <= _MAX_LEVELS:
            return basis
        order = np.argsort(self.values)
        ranks = np.searchsorted(np.cumsum(self._distribution[order]), [0.025, 0.975])
        ends = basis[order[ranks if np.ptp(ranks) else [0, -1]], 1]
        return Distance.squared_difference(np.linspace(ends[0], ends[1], _MAX_LEVELS)).basis

    @cached_property
    def bases(self) -> Floats:
        """The basis of each judge's verdict on each kind."""
        return self.distance.basis[self.verdicts]

    @cached_property
    def predictors(self) -> Floats:
        """A row for each kind: a constant, and the two verdicts as numbers or as indicators."""
        old, new = self.bases[:, :, 1:2] if self.graded else self.bases[:, :, 1:]
        return np.column_stack([np.ones(len(old)), old, new])

    @cached_property
    def guess(self) -> Floats:
        """The prior mean basis of each kind's labels: a mix of the two verdicts and any level."""
        guess: Floats = (1 - _UNRELATED) * self.bases.mean(0) + _UNRELATED * self.span.mean(0)
        return guess

    @cached_property
    def rates(self) -> Floats:
        """How often to draw an item of each kind, as a multiple of the rate of random draws.

        This is Neyman's (1934) allocation: in proportion to the standard deviation of an item's
        influence on the difference in kappa, here under a guess at its label.
        """
        kappas = _Kappas.of(self, (self.shares[:, None] * self.guess)[None], DIFFERENCE)
        (slopes,), unrelated = kappas.slopes(self.bases), _UNRELATED_FOR_SPREAD
        at_verdicts, at_any = (self.bases * slopes).sum(2), self.span @ slopes.T
        mean, square = (
            (1 - unrelated) * (at_verdicts**power).mean(0) + unrelated * (at_any**power).mean(0)
            for power in (1, 2)
        )
        spread = np.sqrt(np.maximum(square - mean**2, 0)) + _TINY
        rates: Floats = (1 - _RANDOM_SHARE) * spread / (self.shares @ spread) + _RANDOM_SHARE
        return rates

    @cached_property
    def flip_sets(self) -> Floats:
        """A column for each set of kinds in which errors may hide, with a 1 for its members.

        They are the agreements, then the flips of each size or larger: up, down, and either way.
        """
        old, new = self.bases
        sizes = ((old @ self.distance.form) * new).sum(1).round(9)
        cuts = np.unique(sizes[sizes > 0])
        if len(cuts) > _MAX_LEVELS:
            cuts = np.geomspace(cuts[-1] / _MAX_LEVELS**2, cuts[-1], _MAX_LEVELS)
            cuts[0] = _TINY
        is_up = np.diff(self.values[self.verdicts], axis=0).T > 0
        larger = sizes[:, None] >= cuts - _TINY / 2
        ways = [larger & is_up, larger & ~is_up] if self.graded or len(self.values) == 2 else []
        return np.column_stack([sizes <= 0, larger, *ways]).astype(float)


@dataclass(frozen=True, eq=False)
class LabelledCells:
    """Labelled items of a pool, grouped into cells that are alike. A cell may be a single item.

    There is a row of ``counts`` for each sample, so that a simulation can decide many at once.
    """

    kind: Ints
    #: The mean of `PairedVerdicts.distance`'s basis over an item's labels.
    labels: Floats
    #: One over an item's chance of having been labelled.
    weights: Floats
    counts: Floats


class Bounds(NamedTuple):
    """A figure and the ends of its interval, in each sample. They are NaN where it is undefined."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class _Kappas:
    """The two judges' kappas in each sample, and the influence of an item on a sum of them."""

    form: Floats
    #: The mean basis of the labels in each sample, and of each judge's verdicts.
    labels: Floats
    verdicts: Floats
    #: Each judge's mean distance from the labels, and that by chance, in each sample.
    observed: Floats
    expected: Floats
    signs: Floats

    @staticmethod
    def of(pool: PairedVerdicts, table: Floats, signs: Sequence[float] | Floats) -> "_Kappas":
        """``table`` has each kind's share times the mean basis of its labels, in each sample."""
        form, labels, verdicts = pool.distance.form, table.sum(1), pool.shares @ pool.bases
        observed = table.reshape(len(table), -1) @ (pool.bases @ form).reshape(2, -1).T
        expected = labels @ form @ verdicts.T
        expected[expected < _TINY] = np.nan
        return _Kappas(form, labels, verdicts, observed, expected, np.array(signs))

    @property
    def value(self) -> Floats:
        value: Floats = (1 - self.observed / self.expected) @ self.signs
        return value

    def slopes(self, bases: Floats) -> Floats:
        """Return what an item's influence gains from each term of its label's basis.

        ``bases`` are those of the two judges' verdicts on some items.
        """
        scale = np.nan_to_num(self.signs / self.expected)
        by_chance = np.nan_to_num(scale * self.observed / self.expected) @ self.verdicts @ self.form
        slopes: Floats = by_chance[:, None] - np.tensordot(scale, bases @ self.form, 1)
        return slopes

    def influence(self, bases: Floats, labels: Floats) -> Floats:
        """Return the influence (Hampel, 1974) of items with these verdicts and labels."""
        ratio = self.observed / self.expected
        scale = self.signs * ratio / self.expected
        by_chance = (
            scale.T[:, :, None] * (self.labels @ self.form @ bases.transpose(0, 2, 1))
        ).sum(0)
        influence: Floats = (self.slopes(bases) * labels).sum(2) + by_chance
        return influence - (ratio @ self.signs)[:, None]

    def judge_influence(self, judge: int, verdicts: Floats, labels: Floats) -> Floats:
        """Return one judge's part of `influence`, for every one of these verdicts and labels."""
        observed, expected = (of[:, judge, None, None] for of in (self.observed, self.expected))
        by_verdict = (self.labels @ self.form @ verdicts.T)[:, :, None]
        by_chance = by_verdict + labels @ self.form @ self.verdicts[judge] - expected
        distances = verdicts @ self.form @ labels.T
        part: Floats = self.signs[judge] * (observed / expected * by_chance - distances) / expected
        return part


class PoolRegression:
    """The regression estimate of a weighted sum of two judges' kappas, in each of some samples.

    It is for the items that have both verdicts, and `missing_range` allows for the rest.
    """

    def __init__(
        self, pool: PairedVerdicts, sample: LabelledCells, signs: tuple[float, float] = DIFFERENCE
    ):
        self._pool, self._sample, self._size = pool, sample, len(pool.kind)
        x, prior = pool.predictors, _PRIOR_ITEMS * pool.shares * pool.rates
        self._counts = _sum_by_kind(sample.counts, sample.kind, len(x))
        totals = _sum_by_kind(sample.counts[:, :, None] * sample.labels, sample.kind, len(x))
        gram = (x.T * (self._counts + prior)[:, None]) @ x + _RIDGE * np.eye(x.shape[1])
        hat = x @ np.linalg.inv(gram)
        self._fitted = hat @ (x.T @ (totals + prior[:, None] * pool.guess))
        leverage = np.minimum((hat * x).sum(2), _MAX_LEVERAGE)[:, sample.kind]

        residuals = sample.labels - self._fitted[:, sample.kind]
        residuals *= (sample.weights / self._size)[:, None]
        corrections = _sum_by_kind(sample.counts[:, :, None] * residuals, sample.kind, len(x))
        self._table = pool.shares[:, None] * self._fitted + corrections
        self._kappas = _Kappas.of(pool, self._table, signs)
        self._slopes = self._kappas.slopes(pool.bases)
        #: What each labelled item, and each kind of item in the pool, adds to the estimate's error.
        self._errors = (self._slopes[:, sample.kind] * residuals).sum(2) / (1 - leverage)
        self._pool_errors = self._kappas.influence(pool.bases, self._fitted) / self._size
        #: How the table goes with the estimate from one sample to another: their covariance.
        pulls = (sample.counts * self._errors / (1 - leverage))[:, :, None] * residuals
        self._covariance = _sum_by_kind(pulls, sample.kind, len(x))

    def bounds(self, tail: float, *, fraction: float = 1.0, finite: bool = False) -> Bounds:
        """Return the estimate, with ends that are each a one-sided test at ``tail``.

        They are for new items like the pool's, of which each counts as ``fraction``; or, if
        ``finite``, for the pool's own items.
        """
        counts, value = self._sample.counts, self._kappas.value
        variance = self._variance(finite=finite) / fraction
        t = -stdtrit(np.maximum(counts.sum(1) - _FITTED_TERMS, 1), tail)
        ends = []
        for direction in (-1, 1):
            missed = self._missed_by_labels(direction, tail, fraction, finite=finite) ** 2
            if not finite:
                gross = (self._extremes(0, direction) + self._extremes(1, direction)).max(1)
                missed += (gross * _bound_on_none(self._size * fraction, tail)) ** 2
            spread = self._with_curvature(direction * t * np.sqrt(variance))
            ends.append(value + direction * np.sqrt(spread**2 + missed))
        return Bounds(value, *ends)

    def design_effect(self, clusters: Ints, sampled: Ints) -> DesignEffect:
        """Return that of clustering, given the clusters of the judged items and of the cells.

        There must be a single sample, with one item in each cell.
        """
        totals = sum_by(clusters, self._pool_errors[0, self._pool.kind])
        totals += sum_by(sampled, self._errors[0], len(totals))
        sizes = np.bincount(clusters) / self._size
        by_cluster = jackknife_variance(leave_one_cluster_out(totals, sizes))
        return DesignEffect(float(self._variance()[0]), by_cluster, kish_size(sizes))

    def missing_range(self) -> tuple[Floats, Floats]:
        """Return how far down, and up, the items that lack a verdict could move the estimate.

        These are Manski's (1989) bounds, to first order, over every missing verdict and every
        label that those items might have.
        """
        pool, moves = self._pool, []
        codes = np.maximum([pool.baseline[~pool.judged], pool.candidate[~pool.judged]], -1)
        codes, counts = np.unique(codes, axis=1, return_counts=True)
        for direction in (-1, 1):
            parts = np.zeros((len(self._counts), len(counts), len(pool.span)))
            for judge, own in enumerate(codes):
                known = self._kappas.judge_influence(judge, pool.distance.basis[own], pool.span)
                unknown = self._extremes(judge, direction)[:, None]
                parts += np.where(own[:, None] < 0, unknown, direction * known)
            moves.append(direction * np.maximum(parts.max(2), 0) @ counts / len(pool.judged))
        return moves[0], moves[1]

    def _variance(self, *, finite: bool = False) -> Floats:
        sample, squares = self._sample, self._sample.counts * self._errors**2
        if finite:
            variance: Floats = squares @ np.maximum(1 - 1 / sample.weights, 0)
        else:
            variance = squares.sum(1) + self._pool_errors**2 @ self._pool.shares * self._size
        return variance

    def _with_curvature(self, step: Floats) -> Floats:
        """Return the length of a step, or of the move that it stands for if that is the longer.

        Kappa is a ratio, and a rare level leaves its denominator uncertain. So, as in the ABC
        interval (DiCiccio and Efron, 1992), it is computed afresh where the step leads.
        """
        scale = step / np.maximum(self._variance(), _TINY**2)
        table = self._table + scale[:, None, None] * self._covariance
        moved = _Kappas.of(self._pool, table, self._kappas.signs).value - self._kappas.value
        length: Floats = np.maximum(np.abs(step), np.nan_to_num(np.sign(step) * moved, nan=_RANGE))
        return length

    def _extremes(self, judge: int, direction: int) -> Floats:
        """Return the most that any verdict of a judge could pull this way, given each label."""
        span = self._pool.span
        extremes: Floats = (direction * self._kappas.judge_influence(judge, span, span)).max(1)
        return extremes

    def _missed_by_labels(
        self, direction: int, tail: float, fraction: float, *, finite: bool
    ) -> Floats:
        """Return the most that labels unlike any that were seen could move the estimate.

        Each of `PairedVerdicts.flip_sets` may hide a share of items that its labels cannot rule
        out. Among flips, those are given as their label whichever verdict moves the estimate in
        this direction. Among agreements they are given the worst label. The largest move counts.
        """
        pool, sets = self._pool, self._pool.flip_sets
        fitted = (self._slopes * self._fitted).sum(2)
        either = direction * ((self._slopes[:, None] * pool.bases).sum(3) - fitted[:, None])
        worst = direction * (self._slopes @ pool.span.T - fitted[:, :, None])
        moves = np.where(
            sets[:, 0], _AGREEMENT_CAUTION * worst.max(2), _FLIP_CAUTION * either.max(1)
        )
        shares = pool.shares - finite * self._counts / self._size
        unseen = _bound_on_none(fraction * self._counts @ sets, tail)
        missed: Floats = ((np.maximum(moves, 0) * shares) @ sets * unseen).max(1)
        return missed


def _bound_on_none(trials: Floats | float, tail: float) -> Floats:
    """Return Clopper and Pearson's upper bound on a share, when none of ``trials`` was seen."""
    bound: Floats = 1 - tail ** (1 / np.maximum(trials, _TINY))
    return bound


def _sum_by_kind(cells: Floats, kind: Ints, kinds: int) -> Floats:
    """Add up the second axis, which has an entry for each cell, into one for each kind."""
    order = np.argsort(kind, kind="stable")
    present, starts = np.unique(kind[order], return_index=True)
    sums = np.zeros((len(cells), kinds, *cells.shape[2:]))
    sums[:, present] = np.add.reduceat(cells[:, order], starts, axis=1)
    return sums
