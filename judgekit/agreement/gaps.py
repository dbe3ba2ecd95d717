"""Several systems' scores with their joint uncertainty, and the gaps between them.

Every comparison of systems or conditions ends in `gaps_between`. Systems that answer the same
prompts, or serve the same people, rise and fall together, so a gap is known better than the two
intervals suggest. Scores therefore carry their covariances, which come from `jackknife`.

Student's interval is too narrow where two systems seldom differ, so each score also allows for one
item that the sample may have missed, as in Bonett and Price's (2012) interval for paired
proportions. `tests.benchmarks.systems` measures the coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from judgekit.agreement.jackknife import Errors
from judgekit.data.arrays import Floats, Ints, Mask, sum_by
from judgekit.data.estimate import Estimate

#: The lowest value that an item can have, and the highest.
Span = tuple[float, float]

RATE: Span = (0.0, 1.0)
ONE_UNIT = "an interval needs two or more items, from two or more prompts or clusters"

#: Two scores are tied if they differ by less than this share of the largest, which is rounding.
_TIED = 1e-11


@dataclass(frozen=True, slots=True, eq=False)
class EstimateArray:
    """Estimates with their intervals, as arrays of one shape. Whatever is undefined is NaN."""

    value: Floats
    low: Floats
    high: Floats

    def at(self, *index: int, reason: str | None = None) -> Estimate:
        """Return one estimate. ``reason`` is given if its value or its interval is undefined."""
        value, low, high = (float(part[index]) for part in (self.value, self.low, self.high))
        if np.isnan(low + high):
            return Estimate(None if np.isnan(value) else value, reason=reason or ONE_UNIT)
        return Estimate(value, low, high)

    def clipped(self, limit: float) -> "EstimateArray":
        """Return the estimates with no interval further than ``limit`` from zero."""
        return replace(self, low=np.maximum(self.low, -limit), high=np.minimum(self.high, limit))

    def among(self, systems: Ints) -> "EstimateArray":
        """Return the gaps between these systems alone, in this order."""
        block = np.ix_(systems, systems)
        return EstimateArray(self.value[block], self.low[block], self.high[block])

    def within(self, limit: float) -> Mask:
        """Mark the estimates that are shown to be nearer to zero than ``limit``."""
        return (self.low > -limit) & (self.high < limit)


def gaps_between(
    scores: EstimateArray, covariance: Floats, unseen: Floats | None = None
) -> EstimateArray:
    """Return each score (in the rows) less each other (in the columns), from their own intervals.

    This is the method of variance estimates recovery (Zou and Donner, 2008). ``covariance`` is on
    the scale of the intervals, so that its diagonal has the squared half-widths of Student's. What
    an interval adds to that is not shared between scores, but two that always agreed may yet differ
    by their ``unseen`` margins.
    """
    value = scores.value[:, None] - scores.value
    value[np.abs(value) <= _TIED * np.nanmax(np.abs(scores.value), initial=0)] = 0
    norms = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    correlation = covariance / np.where(norms > 1e-20, norms, np.inf)
    below, above = (scores.value - scores.low)[:, None], scores.high - scores.value
    shared = np.minimum(covariance, correlation * below * above)
    variance = np.maximum(below**2 + above**2 - 2 * shared, 0)
    if unseen is not None:
        variance += np.maximum(correlation, 0) * np.outer(unseen, unseen)
    margin = np.sqrt(variance)
    return EstimateArray(value, value - margin, value + margin.T)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores:
    """A score for each system. A system that has none has NaN, and a reason."""

    names: Sequence[str]
    values: Floats
    reasons: Sequence[str | None]
    covariance: Floats
    #: The degrees of freedom of each score's variance. With none, it has no interval.
    freedom: Floats
    #: How far each score could fall, and how far it could rise, were its failed judgements known.
    slack: Floats

    @property
    def order(self) -> Ints:
        """The systems from the highest score to the lowest, and then those that have none."""
        return np.argsort(-self.values, kind="stable")

    def intervals(self, confidence: float, *, worst_case: bool = False) -> EstimateArray:
        """Return Student's intervals. In the ``worst_case`` they allow for failed judgements."""
        margin = self.t(confidence) * np.sqrt(np.maximum(self.covariance.diagonal(), 0))
        fall, rise = self.slack * worst_case
        return EstimateArray(self.values, self.values - margin - fall, self.values + margin + rise)

    def estimates(self, confidence: float) -> list[Estimate]:
        intervals = self.intervals(confidence)
        return [intervals.at(at, reason=reason) for at, reason in enumerate(self.reasons)]

    def gaps(self, confidence: float, *, worst_case: bool = False) -> EstimateArray:
        """Return each score less each other one, with the intervals of `gaps_between`."""
        t = self.t(confidence)
        gaps = gaps_between(self.intervals(confidence), self.covariance * np.outer(t, t))
        fall = (self.slack[0][:, None] + self.slack[1]) * worst_case
        return EstimateArray(gaps.value, gaps.low - fall, gaps.high + fall.T)

    def centred(self, among: Mask | bool = True) -> Self:
        """Return each score less the mean of those that are defined, or of some of those."""
        defined = ~np.isnan(self.values)
        origin = defined & among
        centring = np.diag(defined) - np.outer(defined, origin) / max(origin.sum(), 1)
        values = np.where(defined, centring @ np.nan_to_num(self.values), np.nan)
        return replace(self, values=values, covariance=centring @ self.covariance @ centring.T)

    def t(self, confidence: float) -> Floats:
        """Return the half-width of each score's interval, in standard errors."""
        t = stdtrit(np.maximum(self.freedom, 1), (1 + confidence) / 2)
        return np.where(self.freedom > 1e-9, t, np.nan)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearScores(Scores):
    """Scores whose errors are those of some sums, times a matrix of ``loadings``."""

    errors: Errors
    loadings: Floats

    @staticmethod
    def of(
        names: Sequence[str],
        values: Floats,
        reasons: Sequence[str | None],
        errors: Errors,
        loadings: Floats,
        *,
        step: Floats | float,
        slack: Floats,
    ) -> "LinearScores":
        """``step`` is the residual of the item that each system's sample may have missed."""
        products = errors.covariance(errors)
        products += np.diag((step * errors.unit_weights) ** 2)
        return LinearScores(
            names=names,
            values=values,
            reasons=reasons,
            covariance=loadings.T @ products @ loadings,
            freedom=errors.freedom,
            slack=slack,
            errors=errors,
            loadings=loadings,
        )


@dataclass(frozen=True, eq=False)
class PairedScores:
    """The same systems, scored in two ways on the same units: by people and a judge, say."""

    first: LinearScores
    second: LinearScores

    @cached_property
    def cross_covariance(self) -> Floats:
        products = self.first.errors.covariance(self.second.errors)
        covariance: Floats = self.first.loadings.T @ products @ self.second.loadings
        return covariance

    @cached_property
    def change(self) -> Scores:
        """Each system's second score less its first."""
        first, second, cross = self.first, self.second, self.cross_covariance
        return Scores(
            names=first.names,
            values=second.values - first.values,
            reasons=[a or b for a, b in zip(first.reasons, second.reasons, strict=True)],
            covariance=first.covariance + second.covariance - cross - cross.T,
            freedom=np.minimum(first.freedom, second.freedom),
            slack=second.slack + first.slack[::-1],
        )


def mean_scores(
    values: Floats,
    systems: Ints,
    units: Ints | None,
    weights: Floats,
    *,
    names: Sequence[str],
    span: Span,
    if_none: str,
    used: Mask | None = None,
) -> LinearScores:
    """Return the weighted mean of each system's values. NaN is a failed judgement.

    An item with no weight is ignored. One that failed, or is not ``used``, is left out of the mean
    and enters its worst-case bounds (Manski, 1989). ``if_none`` is the reason for having no mean.
    """
    count, counted = len(names), (weights > 0) & (systems >= 0)
    known = counted & ~np.isnan(values) & (True if used is None else used)
    systems, kept = np.maximum(systems, 0), weights * known
    totals, sums = (
        sum_by(systems, each, count) for each in (kept, np.where(known, kept * values, 0))
    )
    means = sums / np.where(totals, totals, np.nan)
    residuals = np.where(known, values - means[systems], 0)
    errors = Errors.of(systems[None], count, residuals, kept, units)
    # A missed item lies at the far end of the scale or, if that is more, two deviations away. For a
    # rate near a half, that is a whole disagreement with another system.
    spread = np.sqrt(sum_by(systems, kept * residuals**2, count) / np.where(totals, totals, 1))

    lacking = np.flatnonzero(counted & ~known)
    owners = systems[lacking]
    shares = weights[lacking] / (totals + sum_by(owners, weights[lacking], count))[owners]
    fall, rise = (
        sum_by(owners, shares * (np.nan_to_num(values[lacking], nan=end) - means[owners]), count)
        for end in span
    )
    return LinearScores.of(
        names,
        means,
        [None if total else if_none for total in totals],
        errors,
        np.diag(1 / np.where(totals, totals, np.inf)),
        step=np.nan_to_num(np.max([means - span[0], span[1] - means, 2 * spread], axis=0)),
        slack=np.maximum([-fall, rise], 0),
    )
