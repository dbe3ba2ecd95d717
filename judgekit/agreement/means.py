"""Means over items that are clustered by person, where some items may have no value.

A mean is given both pooled over items (the micro-average) and averaged by person (the
macro-average). The intervals are for new people. A mean has that of `ppi` with every item labelled,
and a difference that of `gaps`, as any two systems do. Missing values are left out, and the figure
is then bounded by the least and the most that they could be (Manski, 1990).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from judgekit.agreement.decisions import critical_value
from judgekit.agreement.gaps import RATE, Scores, Span, mean_scores
from judgekit.agreement.ppi import Pool, ppi_estimate
from judgekit.data.arrays import Floats, Ints, Mask, Texts
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, clipped, undefined
from judgekit.data.options import IntervalOptions

#: Each item's person, or None if that is not known.
People = Sequence[str] | Texts | Ints | None
Direction = Literal["higher", "lower", "not_shown"]

#: The distances from a share at which an end of its interval is sought. Past the last it is open.
_BRACKETS = (0.25, 2.0, 50.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusteredMean:
    """A rate, a mean or a paired difference, with the counts behind it."""

    #: Each item counts once.
    pooled: Estimate
    #: Each person counts once.
    by_person: Estimate
    #: The items that have a value, and those whose value is missing.
    items: int = 0
    lacking: int = 0
    people: int = 0
    #: The pooled mean with every missing value at its lowest, and at its highest.
    bounds: Span | None = None

    @property
    def is_scored(self) -> bool:
        """Whether any item should have had a value."""
        return bool(self.items or self.lacking)

    def to_dict(self) -> dict[str, Any]:
        content = self.pooled.to_dict() | {"by_person": self.by_person.to_dict()}
        content |= {"items": self.items, "lacking": self.lacking}
        if self.bounds:
            content["bounds"] = {"low": self.bounds[0], "high": self.bounds[1]}
        return content


def undefined_mean(reason: str) -> ClusteredMean:
    return ClusteredMean(pooled=undefined(reason), by_person=undefined(reason))


def clustered_mean(
    values: ArrayLike,
    people: People,
    intervals: IntervalOptions,
    *,
    span: Span = RATE,
    if_none: str = "no item has a value",
) -> ClusteredMean:
    """Return the mean of ``values``, in which NaN is missing. ``if_none`` is the reason if all are.

    With one person, the interval is for more items of theirs.

    >>> mean = clustered_mean([1, 1, 1, 0], ["ann", "ann", "ann", "bo"], IntervalOptions())
    >>> mean.pooled.value, mean.by_person.value
    (0.75, 0.5)
    """
    values = np.asarray(values, dtype=float)

    def mean(known: Mask, weights: Floats, owners: Texts | None) -> Estimate:
        return _weighted_mean(values[known], weights, owners, intervals, span)

    return _both_ways(
        mean, values, [np.nan_to_num(values, nan=end) for end in span], people, if_none
    )


def clustered_difference(
    a: ArrayLike,
    b: ArrayLike,
    people: People,
    intervals: IntervalOptions,
    *,
    span: Span = RATE,
    if_none: str = "no item has a value in both",
) -> ClusteredMean:
    """Return the mean of ``a`` less ``b``, paired by item. ``span`` is that of each side.

    An item with only one side is missing, but that side still narrows the bounds.
    """
    first, second = np.asarray(a, dtype=float), np.asarray(b, dtype=float)

    def gap(known: Mask, weights: Floats, owners: Texts | None) -> Estimate:
        return _weighted_gap(first[known], second[known], weights, owners, intervals, span)

    extremes = [
        np.nan_to_num(first, nan=one) - np.nan_to_num(second, nan=other)
        for one, other in (span, span[::-1])
    ]
    return _both_ways(gap, first - second, extremes, people, if_none)


def _both_ways(
    estimate: Callable[[Mask, Floats, Texts | None], Estimate],
    values: Floats,
    extremes: Sequence[Floats],
    people: People,
    if_none: str,
) -> ClusteredMean:
    """Estimate the mean of the known values, pooled and by person, and bound it by the extremes."""
    known = ~np.isnan(values)
    items, lacking = int(known.sum()), int((~known).sum())
    if not items:
        return replace(undefined_mean(if_none), lacking=lacking)
    owners, by_person = None, undefined("it is not known whose the items are")
    if people is not None:
        owners = np.asarray(people, dtype=object)[known]
        by_person = estimate(known, _person_weights(owners), owners)
    return ClusteredMean(
        pooled=estimate(known, np.ones(items), owners),
        by_person=replace(by_person, corpus=None),
        items=items,
        lacking=lacking,
        people=0 if owners is None else len(set(owners)),
        bounds=(float(extremes[0].mean()), float(extremes[1].mean())) if lacking else None,
    )


def per_person_difference(a: Floats, b: Floats, variances: Floats, confidence: float) -> Estimate:
    """Return the mean of ``a`` less ``b``, which are shares that each person has one of.

    The interval is the paired t interval (Student, 1908). In place of an unseen item, it is kept as
    wide as the ``variances`` that each person's difference would have by chance alone.
    """
    if (count := len(a)) < 2:
        value = float(a[0] - b[0]) if count else None
        return Estimate(
            value, reason="an interval needs two or more people" if count else "no person has both"
        )
    scores = Scores(
        names="ab",
        values=np.array([a.mean(), b.mean()]),
        reasons=[None, None],
        covariance=np.cov(a, b) / count,
        freedom=np.full(2, count - 1.0),
        slack=np.zeros((2, 2)),
    )
    gaps = scores.gaps(confidence)
    value, by_chance = (
        gaps.value[0, 1],
        critical_value(confidence) * np.sqrt(variances.sum()) / count,
    )
    margin = max(gaps.high[0, 1] - value, by_chance)
    return clipped(Estimate(value, value - margin, value + margin), -1, 1)


def direction(mean: ClusteredMean, level: float = 0.0) -> Direction:
    """Return the side of ``level`` that the whole interval is on, whatever the missing values."""
    value, low, high = mean.pooled.value, mean.pooled.low, mean.pooled.high
    if value is None or low is None or high is None:
        return "not_shown"
    worst, best = mean.bounds or (value, value)
    if low + min(worst - value, 0) > level:
        return "higher"
    return "lower" if high + max(best - value, 0) < level else "not_shown"


def fieller_share(
    values: Floats, part: Mask, people: People, intervals: IntervalOptions, *, largest: float
) -> Estimate | None:
    """Return a part's share of the sum of ``values``, with Fieller's (1954) interval for a ratio.

    That holds every share s for which ``values * (part - s)`` could have a mean of 0. It is None
    if that is unbounded. The sum must not be 0, and ``largest`` bounds the size of a value.
    """
    from scipy.optimize import brentq  # It is slow to load, and few commands come here.

    values = values * np.sign(values.sum())
    estimate = float(values[part].sum() / values.sum()) + 0.0

    @cache
    def slack(step: float, side: int) -> float:
        """It is positive while the share that is ``step`` to this side is still plausible."""
        share = estimate + side * step
        most = largest * max(abs(share), abs(1 - share))
        mean = clustered_mean(side * values * (part - share), people, intervals, span=(-most, most))
        return mean.pooled.high or 0.0

    ends = []
    for side in (-1, 1):
        bracket = next((step for step in _BRACKETS if slack(step, side) < 0), None)
        if bracket is None:
            return None
        ends.append(estimate + side * float(brentq(slack, 0, bracket, args=(side,), xtol=2e-3)))
    return Estimate(estimate, ends[0], ends[1])


def two_phase_rate(
    values: Floats,
    screen: Floats,
    people: Texts,
    intervals: IntervalOptions,
    *,
    if_none: str,
    ungraded: str,
) -> ClusteredMean:
    """Return a rate over all items, where only those with a ``screen`` of 1 go on to be graded.

    It is P(screened in) * P(1 | graded), as in two-phase sampling (Neyman, 1938). To leave out an
    item whose grading failed would lower it, since one that is screened out, and so has the value
    0, can never fail so. ``ungraded`` is the reason if some were screened in and none was graded.
    """
    complete_cases = clustered_mean(values, people, intervals, if_none=if_none)
    screened = ~np.isnan(screen)
    values, passed, people = values[screened], screen[screened] == 1, people[screened]
    known = ~np.isnan(values)
    if known.all():
        return complete_cases
    if not (passed & known).any():
        return _only_bounds(complete_cases, ungraded)

    def mean(weights: Floats) -> Estimate:
        inflation = weights[passed].sum() / weights[passed & known].sum()
        weights = np.where(passed, inflation * weights, weights)
        return _weighted_mean(values[known], weights[known], people[known], intervals)

    by_person = replace(mean(_person_weights(people)), corpus=None)
    return replace(complete_cases, pooled=mean(np.ones(len(values))), by_person=by_person)


def two_phase_difference(
    values: Sequence[Floats],
    screens: Sequence[Floats],
    people: Texts,
    intervals: IntervalOptions,
    *,
    ungraded: str,
) -> ClusteredMean:
    """Return the first `two_phase_rate` less the second, on the items that both screened."""
    complete_cases = clustered_difference(values[0], values[1], people, intervals)
    screened = ~np.isnan(screens[0] + screens[1])
    if not np.isnan(values[0] + values[1])[screened].any():
        return complete_cases
    a, b = (_pseudo_outcomes(values[n][screened], screens[n][screened] == 1) for n in (0, 1))
    if np.isnan(a + b).any():
        return _only_bounds(complete_cases, ungraded)
    span = min(a.min(), b.min(), 0.0), max(a.max(), b.max(), 1.0)
    mean = clustered_difference(a, b, people[screened], intervals, span=span)
    pooled, by_person = (clipped(each, -1, 1) for each in (mean.pooled, mean.by_person))
    return replace(complete_cases, pooled=pooled, by_person=by_person)


def _pseudo_outcomes(values: Floats, passed: Mask) -> Floats:
    """Return values whose mean is the two-phase rate, and whose spread is its sampling error.

    This is augmented inverse probability weighting (Robins, Rotnitzky and Zhao, 1994). Each item
    that passed gets the graded ones' mean, and a graded one its residual, scaled up for the rest.
    """
    graded = passed & ~np.isnan(values)
    if not graded.any():
        return values
    mean = values[graded].mean()
    residuals = np.where(graded, values - mean, 0) * passed.sum() / graded.sum()
    return np.where(passed, mean + residuals, 0)


def _only_bounds(mean: ClusteredMean, reason: str) -> ClusteredMean:
    return replace(undefined_mean(reason), lacking=mean.lacking, bounds=mean.bounds)


def collapse_repeats(
    mean: ClusteredMean,
    values: Floats,
    people: Texts,
    repeats: Mapping[str, int],
    intervals: IntervalOptions,
) -> ClusteredMean:
    """Estimate a rate again, where a person's items were each seen ``repeats`` times.

    So that repeats narrow no interval, the person's values are sorted and averaged in as many bins
    as one repeat has items. The method is ours.
    """
    known = ~np.isnan(values)
    if not known.any():
        return mean
    parts = []
    for person, own in pd.Series(values[known]).groupby(people[known], sort=False):
        size = max(round(len(own) / repeats[str(person)]), 1)
        totals = np.append(0, np.sort(own).cumsum())
        cuts = np.interp(np.linspace(0, len(own), size + 1), np.arange(len(totals)), totals)
        bins = (np.diff(cuts) * size / len(own)).clip(0, 1)
        parts.append((bins, np.full(size, len(own) / size), np.full(size, person, dtype=object)))
    bins, weights, owners = map(np.concatenate, zip(*parts, strict=True))
    by_person = _weighted_mean(bins, _person_weights(owners), owners, intervals)
    pooled = _weighted_mean(bins, weights / weights.max(), owners, intervals)
    return replace(mean, pooled=pooled, by_person=replace(by_person, corpus=None))


def _person_weights(people: Texts) -> Floats:
    """Return the weights of items under which each person counts once."""
    codes = pd.factorize(people)[0]
    weights: Floats = 1 / np.bincount(codes)[codes]
    return weights


def _weighted_mean(
    values: Floats,
    weights: Floats,
    people: Texts | None,
    intervals: IntervalOptions,
    span: Span = RATE,
) -> Estimate:
    """Return the weighted mean, with the Bayesian bootstrap interval (Rubin, 1981) of `ppi`."""
    codes = None if people is None else pd.factorize(people)[0]
    clusters = codes if codes is not None and codes.any() else None
    pool = Pool(
        verdicts=np.zeros(len(values)),
        labels=values,
        design=SamplingDesign(len(values), clusters, None, weights, pool_weights=weights),
        form="rate" if tuple(span) == RATE else "grades",
        span=span,
    )
    return ppi_estimate(pool, intervals)


def _weighted_gap(
    a: Floats,
    b: Floats,
    weights: Floats,
    people: Texts | None,
    intervals: IntervalOptions,
    span: Span,
) -> Estimate:
    """Return the gap between two systems that answered the same items."""
    items, width = np.arange(len(a)), span[1] - span[0]

    def gap(units: Ints) -> Estimate:
        answers = np.r_[a, b], np.repeat([0, 1], len(a)), np.tile(units, 2), np.tile(weights, 2)
        scores = mean_scores(*answers, names="ab", span=span, if_none="")
        return clipped(scores.gaps(intervals.confidence).at(0, 1), -width, width)

    if people is None or not (clusters := pd.factorize(people)[0]).any():
        return gap(items)
    return replace(gap(clusters), corpus=gap(items))
