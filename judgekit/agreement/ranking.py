"""The order of systems: their ranks, and whether two ways of scoring them give the same order."""

from dataclasses import dataclass, replace
from math import comb
from typing import Literal

import numpy as np

from judgekit.agreement.bootstrap import percentile_interval
from judgekit.agreement.decisions import critical_value, shared_confidence
from judgekit.agreement.gaps import ONE_UNIT, EstimateArray, PairedScores
from judgekit.data.arrays import Floats, Ints
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions

Ranking = Literal["same", "differs", "not_shown"]

#: The draws behind Kendall's tau are cut down, though not below 200, to keep to so many pairs.
_MAX_DRAWN_PAIRS = 5_000_000


def rank_bounds(gaps: EstimateArray) -> tuple[Ints, Ints]:
    """Return the best and the worst rank that each system could have, where the highest is 1.

    A system ranks below all that are shown to be above it, and above all that are shown to be
    below. If the gaps' intervals hold at once, so do these (Mogstad and others, 2024).
    """
    is_above = gaps.low > 0
    return 1 + is_above.sum(axis=0), len(is_above) - is_above.sum(axis=1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Reversal:
    """Two systems that change places. The first way of scoring puts ``ahead`` above ``behind``."""

    ahead: str
    behind: str
    #: The lead of ``ahead`` in the first way and in the second, and the second less the first.
    first: Estimate
    second: Estimate
    move: Estimate

    @property
    def is_shown(self) -> bool:
        """Whether the first way is shown to separate the two, and the lead is shown to move."""
        return (self.first.low or 0) > 0 > (self.move.high or 0)


def confidence_for_pairs(confidence: float, systems: int) -> float:
    """Return the level at which all the pairs of so many systems share one chance of an error."""
    return shared_confidence(confidence, comb(systems, 2))


def reversals(scores: PairedScores, confidence: float) -> list[Reversal]:
    """Return the pairs whose estimates change places, in the order of the first way's ranking.

    The intervals are at this level, and allow for whatever the failed judgements might have been.
    """
    first, second, move = (
        each.gaps(confidence, worst_case=True)
        for each in (scores.first, scores.second, scores.change)
    )
    names, order = scores.first.names, scores.first.order
    is_reversed = ((first.value > 0) & (second.value < 0))[np.ix_(order, order)]
    return [
        Reversal(
            ahead=names[a],
            behind=names[b],
            first=first.at(a, b),
            second=second.at(a, b),
            move=move.at(a, b),
        )
        for a, b in order[np.argwhere(is_reversed)]
    ]


@dataclass(frozen=True, slots=True)
class RankingTest:
    """The rule for whether two ways of scoring put the systems in the same order.

    The order ``differs`` if a pair that the first way is shown to separate changes places, and its
    gap is shown to move. All the pairs share that chance of a false alarm. It is the ``same`` if
    every pair is shown to keep its order, or to be within ``tolerance`` of a tie in both ways. That
    is an intersection-union test (Berger, 1982), and needs no correction for the number of pairs.
    A failed judgement counts at its best and at its worst.
    """

    confidence: float
    tolerance: float
    halves_false_passes: bool = False

    def decide(self, scores: PairedScores) -> Ranking:
        if any(each.is_shown for each in self.reversals(scores)):
            return "differs"
        return "not_shown" if self.unsettled_pairs(scores) else "same"

    def reversals(self, scores: PairedScores) -> list[Reversal]:
        return reversals(scores, confidence_for_pairs(self.confidence, len(scores.first.names)))

    def unsettled_pairs(self, scores: PairedScores) -> list[tuple[str, str]]:
        """Return the pairs that keep the order from being shown to be the same."""
        level = shared_confidence(self.confidence, 1 + self.halves_false_passes)
        first, second = (
            each.gaps(level, worst_case=True) for each in (scores.first, scores.second)
        )
        keeps_order = (first.low > 0) & (second.low > 0)
        is_tied = first.within(self.tolerance) & second.within(self.tolerance)
        names, order = scores.first.names, scores.first.order
        is_open = np.triu(~(keeps_order | keeps_order.T | is_tied)[np.ix_(order, order)], 1)
        return [(names[a], names[b]) for a, b in order[np.argwhere(is_open)]]


def kendall(scores: PairedScores, intervals: IntervalOptions) -> Estimate:
    """Return Kendall's (1945) tau-b between the two orders of the systems that have both scores.

    The interval is for these systems on new prompts. It comes from drawing all the scores from
    their joint distribution. Noise pulls those draws towards zero, so the end that is further from
    zero is what would be left if only the pairs that are shown to go against the rest did so.
    """
    defined = np.flatnonzero(~np.isnan(scores.change.values))
    if len(defined) < 2:
        return undefined("fewer than two systems have both scores")
    a, b = np.triu_indices(len(defined), 1)
    first, second = (each.gaps(intervals.confidence) for each in (scores.first, scores.second))
    pairs = defined[a], defined[b]
    signs = np.sign([first.value[pairs], second.value[pairs]])
    if not (untied := np.abs(signs).sum(axis=1).prod()):
        return undefined("one side gives every system the same score")
    value = float(signs[0] @ signs[1] / np.sqrt(untied))
    if np.isnan(first.low[pairs] + second.low[pairs]).any():
        return Estimate(value, reason=ONE_UNIT)

    draws = min(intervals.draws, max(_MAX_DRAWN_PAIRS // len(a), 200))
    x, y = _draw_scores(scores, defined, replace(intervals, draws=draws))
    concordant = [
        ((one[a] > one[b]) == (other[a] > other[b])).mean() for one, other in zip(x, y, strict=True)
    ]
    low, high = percentile_interval(2 * np.array(concordant) - 1, (1 - intervals.confidence) / 2)
    shown = np.prod([1 * (g.low[pairs] > 0) - (g.high[pairs] < 0) for g in (first, second)], axis=0)
    if value >= 0:
        high = max(high, 1 - 2 * (shown < 0).mean())
    if value <= 0:
        low = min(low, 2 * (shown > 0).mean() - 1)
    return Estimate(value, float(max(min(low, value), -1)), float(min(max(high, value), 1)))


def _draw_scores(scores: PairedScores, defined: Ints, intervals: IntervalOptions) -> list[Floats]:
    """Draw both scores of some systems from a normal distribution as wide as their intervals."""
    first, second, cross = scores.first, scores.second, scores.cross_covariance
    covariance = np.block([[first.covariance, cross], [cross.T, second.covariance]])
    both = np.r_[defined, defined + len(cross)]
    widths = np.concatenate([each.t(intervals.confidence) for each in (first, second)])[both]
    noise = np.random.default_rng(intervals.seed).multivariate_normal(
        np.zeros(len(both)),
        covariance[np.ix_(both, both)],
        intervals.draws,
        "ignore",
        method="eigh",
    )
    noise *= widths / critical_value(intervals.confidence)
    return np.hsplit(np.r_[first.values, second.values][both] + noise, 2)
