"""The alternative annotator test (Calderon, Reichart and Dror, 2025).

Each rater is left out in turn, and the judge and that rater are scored against the others. The
judge wins if it is shown to lose on fewer items than the rater does, give or take ``epsilon``. It
passes if it wins against at least half of the raters, at a false discovery rate of 5%. The authors
advise an ``epsilon`` of 0.15 for skilled annotators and 0.2 for experts.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from judgekit.agreement.design_effect import (
    degrees_of_freedom,
    jackknife_variance,
    kish_size,
    leave_one_cluster_out,
)
from judgekit.agreement.panel import Labels
from judgekit.agreement.rates import jeffreys_bound
from judgekit.data.arrays import Floats, Ints, sum_by
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate

#: A rater with fewer items is not tested.
_MIN_ITEMS = 30
_FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True, slots=True)
class RaterComparison:
    """The judge against one rater."""

    items: int
    #: The share of items on which the judge scores at least as well as the rater.
    advantage: float
    #: One-sided, and not adjusted for the number of raters.
    p: float
    won: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class AltTest:
    """The test's result. If no rater could be tested, it has only ``epsilon`` and ``reason``."""

    epsilon: float
    #: The share of raters against whom the judge won.
    winning_rate: float | None = None
    #: The paper's average advantage probability.
    advantage: float | None = None
    advantage_interval: Estimate | None = None
    passed: bool | None = None
    raters: dict[str, RaterComparison] | None = None
    reason: str | None = None


def alt_test(
    judge: Labels,
    raters: Mapping[str, Labels],
    design: SamplingDesign,
    *,
    values: Floats | None,
    epsilon: float,
    confidence: float,
) -> AltTest:
    """Run the test, scoring by squared error on ``values`` if given and else by exact matches.

    A negative code in ``judge`` is a failed judgement, which gets the worst possible score. With
    clusters or weights, the t-tests use the design's standard error.
    """
    pool = Labels.pool(list(raters.values()))
    count = pool.count(design.size)
    verdict = judge.by_item(design.size)
    usable = (count >= 2) & judge.covers(design.size)
    score = _AlignmentScore(pool, count, values)

    tested, contributions = {}, np.zeros(design.size)
    for name, rater in raters.items():
        items, codes = rater.items[usable[rater.items]], rater.codes[usable[rater.items]]
        if len(items) < _MIN_ITEMS:
            continue
        order = np.argsort(items)
        items, codes = items[order], codes[order]
        rater_lead = score(items, codes, codes) - score(items, verdict[items], codes)
        loss, rater_design = np.sign(np.round(rater_lead, 9)), design.take(items)
        if rater_design.cluster_count == 1:
            continue
        shares = rater_design.shares()
        advantage = float(shares @ (loss <= 0))
        contributions[items] += shares * ((loss <= 0) - advantage)
        tested[name] = len(items), advantage, _p_value(loss, rater_design, epsilon)
    if not tested:
        clusters = " from two or more clusters" if design.clusters is not None else ""
        reason = f"no rater shares {_MIN_ITEMS} items{clusters} with the judge and another rater"
        return AltTest(epsilon=epsilon, reason=reason)

    won = _benjamini_yekutieli(np.array([p for _, _, p in tested.values()]))
    advantage = float(np.mean([share for _, share, _ in tested.values()]))
    contributions = contributions[usable] / len(tested)
    return AltTest(
        epsilon=epsilon,
        winning_rate=float(np.mean(won)),
        advantage=advantage,
        advantage_interval=_interval(advantage, contributions, design.take(usable), confidence),
        passed=bool(np.mean(won) >= 0.5),
        raters={
            name: RaterComparison(*tested[name], win) for name, win in zip(tested, won, strict=True)
        },
    )


class _AlignmentScore:
    """Scores a label against an item's other labels. Only the order of two scores matters."""

    def __init__(self, pool: Labels, count: Ints, values: Floats | None) -> None:
        self._count = count
        self._levels = int(pool.codes.max(initial=0)) + 1
        self._values = None if values is None else (values - values[0]) / (np.ptp(values) or 1)
        if self._values is not None:
            self._sums = np.bincount(pool.items, self._values[pool.codes], len(count))
        else:
            cells, votes = np.unique(pool.items * self._levels + pool.codes, return_counts=True)
            self._cells, self._votes = np.r_[cells, np.iinfo(np.intp).max], np.r_[votes, 0]

    def __call__(self, items: Ints, codes: Ints, left_out: Ints) -> Floats:
        if self._values is not None:
            others = (self._sums[items] - self._values[left_out]) / (self._count[items] - 1)
            return np.where(codes < 0, -np.inf, -np.abs(self._values[codes.clip(0)] - others))
        cell = items * self._levels + codes
        index = np.searchsorted(self._cells, cell)
        votes = self._votes[index] * (self._cells[index] == cell)
        return np.where((codes < 0) | (codes >= self._levels), 0.0, votes - (codes == left_out))


def _standard_error(contributions: Floats, design: SamplingDesign) -> tuple[float, float]:
    """Return the SE and degrees of freedom of an estimate, given each item's part of its error.

    With clusters it is the jackknife's, unless that of independent items is greater.
    """
    shares = design.shares()
    variance = float(contributions @ contributions) * design.size / (design.size - 1)
    if design.clusters is None:
        return variance**0.5, degrees_of_freedom(kish_size(shares))
    sizes = sum_by(design.clusters, shares)
    shifts = leave_one_cluster_out(sum_by(design.clusters, contributions), sizes)
    return max(variance, jackknife_variance(shifts)) ** 0.5, degrees_of_freedom(kish_size(sizes))


def _p_value(loss: Floats, design: SamplingDesign, epsilon: float) -> float:
    """Run a one-sided t-test of the null hypothesis that the mean loss is at least epsilon."""
    shares = design.shares()
    mean = float(shares @ loss)
    error, freedom = _standard_error(shares * (loss - mean), design)
    if np.ptp(loss) > 0:
        return float(stdtr(freedom, (mean - epsilon) / error))
    # Every item gave the same loss, so t is undefined. The p-value is then the greatest chance of
    # such a run under the null hypothesis.
    return 1.0 if mean >= epsilon else float(((1 - epsilon) / (1 - mean)) ** (freedom + 1))


def _benjamini_yekutieli(p: Floats) -> list[bool]:
    """Say which hypotheses to reject, under any dependence (Benjamini and Yekutieli, 2001)."""
    ranks = np.arange(1, len(p) + 1)
    ordered = np.sort(p)
    below = ordered[ordered <= ranks / len(p) * _FALSE_DISCOVERY_RATE / (1 / ranks).sum()]
    return [bool(value <= below.max(initial=-1)) for value in p]


def _interval(
    share: float, contributions: Floats, design: SamplingDesign, confidence: float
) -> Estimate:
    """Return Jeffreys' interval at the effective number of items (Korn and Graubard, 1998)."""
    error, freedom = _standard_error(contributions, design)
    level = (1 + confidence) / 2
    size = share * (1 - share) / error**2 if error > 1e-12 else freedom + 1
    size *= (ndtri(level) / stdtrit(freedom, level)) ** 2
    low, high = jeffreys_bound(share, size, 1 - level), jeffreys_bound(share, size, level)
    return Estimate(share, min(share, low), max(share, high))
