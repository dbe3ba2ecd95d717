"""Whether a figure is shown to lie within limits, and how much more evidence would show it.

A `Check` reads its outcome from an interval, as two one-sided tests (Schuirmann, 1987).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np
from scipy.special import ndtri

from judgekit.agreement.panel import Labels
from judgekit.data.arrays import Floats, Ints
from judgekit.data.estimate import Estimate, transformed
from judgekit.data.options import HIGHEST_CONFIDENCE, IntervalOptions

Outcome = Literal["pass", "fail", "inconclusive"]

#: Each end of this interval is a one-sided test at 5%.
DECISION_CONFIDENCE = 0.90
#: About where Landis and Koch's (1977) "substantial" agreement begins.
CONVENTIONAL_KAPPA = 0.6
#: How far a judge's rate may lie from the reference's, unless the rate is rare.
DEFAULT_TOLERANCE = 0.05
#: The most that the chance of any false alarm may be, over all the probes of a run.
FAMILYWISE_ERROR_RATE = 0.05

#: The chance with which a forecast sample is to settle a decision.
TARGET_POWER = 0.8

#: The range of a forecast leaves out this share of the plausible truths at each end.
_FORECAST_TAIL = 1 / 6
#: The least that a forecast asks for, as a share of the sample that there is.
_LEAST_GROWTH = 0.1
_MAX_SAMPLE_MULTIPLE = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """A figure that must lie above ``lower`` and below ``upper``."""

    name: str
    estimate: Estimate
    #: The same figure under each of the `extreme_imputations` of the failed judgements.
    imputed: Sequence[Estimate] = ()
    lower: float = -math.inf
    upper: float = math.inf

    @property
    def worst_case_interval(self) -> tuple[float, float] | None:
        """The interval, stretched to allow for whatever the failed judgements might have been."""
        lows, highs = self._across_imputations("low"), self._across_imputations("high")
        return (min(lows), max(highs)) if lows and highs else None

    @property
    def outcome(self) -> Outcome:
        """A pass if the interval lies inside the limits, and a fail if it lies wholly outside."""
        return (
            self._outcome_of(*self.worst_case_interval)
            if self.worst_case_interval
            else "inconclusive"
        )

    @property
    def limiting_outcome(self) -> Outcome:
        """The outcome that endless labels would give, were the estimate exactly right."""
        values = self._across_imputations("value")
        return self._outcome_of(min(values), max(values)) if values else "inconclusive"

    @property
    def clearance(self) -> float | None:
        """The estimate's distance from its limit, over the interval's half-width on that side.

        It is under 1 while the check is inconclusive, and None if no sample would settle it.
        """
        if self.worst_case_interval is None or self.limiting_outcome == "inconclusive":
            return None
        values = self._across_imputations("value")
        (low, high), bottom, top = self.worst_case_interval, min(values), max(values)
        if self.limiting_outcome == "pass":
            excess = max((bottom - low) / (bottom - self.lower), (high - top) / (self.upper - top))
        elif top < self.lower:
            excess = (high - top) / (self.lower - top)
        else:
            excess = (bottom - low) / (bottom - self.upper)
        return 1 / max(excess, 1)

    def sample_multiple(
        self, confidence: float = DECISION_CONFIDENCE, then: float | None = None
    ) -> float | None:
        """Return how many times larger a sample would settle it with 80% power, at this estimate.

        ``confidence`` is the level of its interval, and ``then`` that of the look which is to
        settle it. The interval is taken to narrow with the root of the size. None if none would do.
        """
        if self.clearance is None:
            return None
        required = critical_value(then or confidence) + ndtri(TARGET_POWER)
        multiple = float(required / (self.clearance * critical_value(confidence))) ** 2
        multiple = max(multiple, 1 + _LEAST_GROWTH)
        return multiple if multiple <= _MAX_SAMPLE_MULTIPLE else None

    def forecast_range(
        self, more: int, confidence: float, then: float | None = None
    ) -> tuple[int, int]:
        """Return the range about a forecast that ``more`` items or labels would settle it.

        The levels are those of `sample_multiple`, and the method is `forecast_spread`.
        """
        if self.clearance is None:
            return more, more
        multiple = self.sample_multiple(confidence, then) or _MAX_SAMPLE_MULTIPLE
        low, high = (
            max(multiple * factor - 1, _LEAST_GROWTH) / (multiple - 1) * more
            for factor in forecast_spread(self.clearance * critical_value(confidence))
        )
        return min(round_up(low), more), max(round_up(round(high)), more)

    def shifted(self, by: float) -> Self:
        """Return the same test, with a constant added to the figure and to its limits."""
        moved = partial(transformed, rising=lambda part: part + by)
        return replace(
            self,
            estimate=moved(self.estimate),
            imputed=[*map(moved, self.imputed)],
            lower=self.lower + by,
            upper=self.upper + by,
        )

    def _across_imputations(self, field: str) -> list[float]:
        """Return a field of the estimate and of each extreme, or nothing if any lacks it."""
        values = [getattr(estimate, field) for estimate in (self.estimate, *self.imputed)]
        return [] if None in values else values

    def _outcome_of(self, low: float, high: float) -> Outcome:
        if self.lower < low and high < self.upper:
            return "pass"
        return "fail" if high < self.lower or low > self.upper else "inconclusive"


def forecast_spread(distance: float | None, variance_error: float = 0) -> tuple[float, float]:
    """Return the factors between which the sample that is truly needed lies, about its forecast.

    A forecast takes the estimate for the truth, which is ``distance`` standard errors from its
    limit. The sample goes as the inverse square of the true distance, which is taken to be normal
    about that one. The factors bound the middle two thirds, and always hold the forecast.
    With no limit to clear, there is no ``distance``. ``variance_error`` is the standard error of
    the logarithm of the variance that the forecast assumes.

    >>> [round(factor, 1) for factor in forecast_spread(4)]
    [0.7, 1.7]
    """
    quantiles = ndtri((np.arange(60) + 0.5) / 60)
    of_distance = np.ones(1) if distance is None else (distance / (distance + quantiles)) ** 2
    factors = np.outer(of_distance, np.exp(variance_error * quantiles))
    low, high = np.quantile(factors, [_FORECAST_TAIL, 1 - _FORECAST_TAIL])
    return min(float(low), 1.0), max(float(high), 1.0)


def capped_range(counts: tuple[int, int], most: int) -> tuple[int, int]:
    """Return a forecast's range with neither end above ``most``."""
    return min(counts[0], most), min(counts[1], most)


def round_up(count: float) -> int:
    """Round a forecast up to two significant digits, which is more than it is known to."""
    step = 10 ** max(0, math.floor(math.log10(max(count, 1))) - 1)
    return int(math.ceil(count / step) * step)


def overall_outcome(checks: Sequence[Check]) -> Outcome:
    """Return a fail if any check fails, and a pass only if all pass.

    A pass is an intersection-union test (Berger, 1982), and needs no correction for their number.
    """
    outcomes = {check.outcome for check in checks}
    return "fail" if "fail" in outcomes else "pass" if outcomes == {"pass"} else "inconclusive"


def deciding_check(checks: Sequence[Check]) -> Check | None:
    """Return the inconclusive check on which a forecast of further labels should rest.

    That is the one that more labels would fail soonest or, if all would pass, the last to do so.
    It is None if no sample would settle the decision.
    """
    unsettled = [check for check in checks if check.outcome == "inconclusive"]
    in_reach = [check for check in unsettled if check.sample_multiple()]
    if failing := [check for check in in_reach if check.limiting_outcome == "fail"]:
        return max(failing, key=lambda check: check.clearance or 0)
    if unsettled and len(in_reach) == len(unsettled):
        return min(unsettled, key=lambda check: check.clearance or 0)
    return None


def critical_value(confidence: float) -> float:
    """Return the half-width of a normal interval at this level, in standard errors."""
    return float(ndtri((1 + confidence) / 2))


def shared_confidence(confidence: float, comparisons: int) -> float:
    """Return the level at which so many intervals hold all at once (Bonferroni; Dunn, 1961)."""
    return min(1 - (1 - confidence) / max(comparisons, 1), HIGHEST_CONFIDENCE)


def bonferroni(intervals: IntervalOptions, comparisons: int) -> IntervalOptions:
    """Return the same options at the level of `shared_confidence`."""
    return replace(intervals, confidence=shared_confidence(intervals.confidence, comparisons))


def rate_tolerance(rate: float) -> float:
    """Return five points, or a quarter of the rarer class's rate if that is less."""
    return min(DEFAULT_TOLERANCE, min(rate, 1 - rate) / 4)


def extreme_imputations(
    failed: Ints, reference: Labels, values: Floats, *, graded: bool
) -> list[Ints]:
    """Return ways to label the failed items: furthest from the reference, and nearest to it.

    These give worst-case bounds (Manski, 1989), which assume nothing of why a judgement failed.
    Where the label is a tie, the choice still moves chance agreement, so both ways are given.
    """
    position = np.full(max(failed.max(), reference.items.max(initial=0)) + 1, -1)
    position[failed] = np.arange(len(failed))
    row = position[reference.items]
    row, codes = row[row >= 0], reference.codes[row >= 0]
    if not graded:
        votes = np.zeros((len(failed), max(len(values), 2)))
        np.add.at(votes, (row, codes), 1)
        last = votes.shape[1] - 1
        imputations = [
            votes.argmin(1),
            votes.argmax(1),
            last - votes[:, ::-1].argmin(1),
            last - votes[:, ::-1].argmax(1),
        ]
    else:
        count = np.maximum(np.bincount(row, minlength=len(failed)), 1)
        means = np.bincount(row, values[codes], len(failed)) / count
        order = np.argsort(values)
        ranked, imputations = values[order], []
        for nudged in (means + nudge * np.ptp(values) for nudge in (-1e-9, 1e-9)):
            imputations.append(np.where(nudged > (ranked[0] + ranked[-1]) / 2, order[0], order[-1]))
            imputations.append(order[np.searchsorted((ranked[:-1] + ranked[1:]) / 2, nudged)])
    return list({labels.tobytes(): labels for labels in imputations}.values())
