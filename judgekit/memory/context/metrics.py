"""Each condition's and each contrast's means, and how much of a gain is from memory.

The split of the gain, which `GainPart` defines, is ours. `tests.benchmarks.effects` measures its
error rates.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from judgekit.agreement.gaps import RATE
from judgekit.agreement.means import (
    ClusteredMean,
    Direction,
    clustered_difference,
    clustered_mean,
    direction,
    fieller_share,
    undefined_mean,
)
from judgekit.data.arrays import Floats, Ints, Mask, Texts
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions
from judgekit.memory.context.judging import CONTENT, USE, Contrast, Experiment, Grades
from judgekit.memory.queries import PROPORTIONAL
from judgekit.memory.scoring.corrections import Corrections

MISFIRE = "misfire"

_GRADES, _GAINS = (0.0, 2.0), (-2.0, 2.0)
#: Each measure's question, and the span of its values.
_MEASURES = {CONTENT: (CONTENT, _GRADES), USE: (USE, RATE), MISFIRE: (USE, RATE)}
_UNBOUNDED = "the whole gain is not shown to differ from zero"


@dataclass(frozen=True, slots=True, kw_only=True)
class StratumScores:
    """The means of one stratum, by condition or contrast and then by measure."""

    items: int
    people: int
    needing_memory: int
    conditions: dict[str, dict[str, ClusteredMean]]
    contrasts: dict[Contrast, dict[str, ClusteredMean]]

    def to_dict(self) -> dict[str, Any]:
        return {
            "items": self.items,
            "needing_memory": self.needing_memory,
            "conditions": self.conditions,
            "comparisons": [
                {"contrast": name, "candidate": candidate, "baseline": baseline, **means}
                for (name, candidate, baseline), means in self.contrasts.items()
            ],
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class GainPart:
    """The gain in content match on the items that need memory, or on those that do not."""

    #: The mean gain on these items.
    gain: ClusteredMean
    #: What they add to the mean gain on all items. The two parts sum to it.
    contribution: ClusteredMean
    #: The contribution over the whole gain, with Fieller's interval. It lies outside 0 to 1 if the
    #: other part loses, and is undefined unless the whole gain is shown to differ from zero.
    share: Estimate

    def to_dict(self) -> dict[str, Any]:
        return {"gain": self.gain, "contribution": self.contribution, "share": self.share}


@dataclass(frozen=True, slots=True, kw_only=True)
class GainSplit:
    """A candidate's gain over a baseline, and its two parts."""

    total: ClusteredMean
    needs_memory: GainPart
    no_memory: GainPart
    #: The gain on the items that need memory, where a gold set corrects it.
    corrected: ClusteredMean | None = None

    @property
    def decision(self) -> Direction:
        """How the candidate scores on the items that need memory."""
        if self.corrected:
            return direction(self.corrected)
        gain = self.needs_memory.gain
        return "not_shown" if gain.people == 1 < self.total.people else direction(gain)

    def to_dict(self) -> dict[str, Any]:
        return {
            "decision": self.decision,
            "basis": "corrected" if self.corrected else "judge",
            "total": self.total,
            "needs_memory": self.needs_memory,
            "no_memory": self.no_memory,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextMetrics:
    """All the figures of an experiment."""

    #: The stratum that stands for real traffic, or None if the labels have no strata.
    stratum: str | None
    #: The scores of that stratum, and of each other.
    main: StratumScores
    others: dict[str, StratumScores]
    #: The primary contrast, and its gain in the main stratum. None with one condition.
    primary: tuple[Contrast, GainSplit] | None


def measure(
    grades: Grades, experiment: Experiment, corrections: Corrections, intervals: IntervalOptions
) -> ContextMetrics:
    """Score each stratum, and correct the main one by whatever gold sets there are."""
    stratum = PROPORTIONAL if any(grades.strata) else None
    masks = {name: grades.strata == name for name in sorted({*grades.strata, stratum or ""})}
    main = masks.pop(stratum or "")

    only = {"stratum": stratum} if stratum else {}
    pairs = [contrast.pair for contrast in experiment.contrasts]
    corrections.correct(CONTENT, only=only, pairs=pairs)
    corrections.correct(USE, only=only, pairs=pairs)
    corrections.correct(USE, name=MISFIRE, only=only | {"needs_memory": "no"}, pairs=pairs)
    primary = None
    if contrast := experiment.primary:
        used = main & grades.asked[CONTENT]
        needs, people = grades.needs_memory[used], grades.people[used]
        a, b = (grades.values[CONTENT][name][used] for name in contrast.pair)
        split = split_gain(
            a, b, needs, people, intervals, if_none=_why_empty(grades, main, CONTENT)
        )
        needing = only | {"needs_memory": "yes"}
        gold = corrections.correct(
            CONTENT, name="needs_memory", only=needing, pairs=[contrast.pair]
        )
        corrected = gold.difference(contrast.pair, int(needs.sum())) if gold else None
        primary = contrast, replace(split, corrected=corrected)

    return ContextMetrics(
        stratum=stratum,
        main=_score_stratum(grades, main, experiment, intervals),
        others={
            name or "unstated": _score_stratum(grades, mask, experiment, intervals)
            for name, mask in masks.items()
        },
        primary=primary,
    )


def _score_stratum(
    grades: Grades, stratum: Mask, experiment: Experiment, intervals: IntervalOptions
) -> StratumScores:
    scores = StratumScores(
        items=int(stratum.sum()),
        people=len(set(grades.people[stratum])),
        needing_memory=int((stratum & grades.needs_memory).sum()),
        conditions={name: {} for name in experiment.conditions},
        contrasts={contrast: {} for contrast in experiment.contrasts},
    )
    for key, (question, span) in _MEASURES.items():
        used, if_none = stratum & grades.asked[question], _why_empty(grades, stratum, question)
        if key == MISFIRE and used.any():
            used = used & ~grades.needs_memory
            if_none = if_none if used.any() else "every item needs memory"
        values = {name: each[used] for name, each in grades.values[question].items()}
        people = grades.people[used]
        for name, means in scores.conditions.items():
            means[key] = clustered_mean(values[name], people, intervals, span=span, if_none=if_none)
        for contrast, means in scores.contrasts.items():
            a, b = values[contrast.candidate], values[contrast.baseline]
            means[key] = clustered_difference(a, b, people, intervals, span=span, if_none=if_none)
    return scores


def _why_empty(grades: Grades, stratum: Mask, question: str) -> str:
    """Return the reason to give if a question turns out to have no value in this stratum."""
    if not stratum.any():
        return "no item is in the proportional stratum"
    if (stratum & grades.asked[question]).any():
        return "the replies or their verdicts are lacking"
    alternative = " or no item has a reference" if question == CONTENT else ""
    return f"{question} has no judge{alternative}"


def split_gain(
    candidate: Floats,
    baseline: Floats,
    needs_memory: Mask,
    people: Texts | Ints,
    intervals: IntervalOptions,
    *,
    if_none: str = "no item was graded in both conditions",
) -> GainSplit:
    """Split the mean gain between the items that need memory and the rest.

    Only items that have both grades enter the parts, so that they sum to the whole.
    """
    total = clustered_difference(
        candidate, baseline, people, intervals, span=_GRADES, if_none=if_none
    )
    paired = ~np.isnan(candidate - baseline)
    gains = (candidate - baseline)[paired]

    def is_ungraded(items: Mask) -> bool:
        return bool(items.any() and not items[paired].any())

    def part(items: Mask, share: Estimate, if_empty: str) -> GainPart:
        reason = if_none if items.any() or not len(items) else if_empty
        a, b, added = candidate[items], baseline[items], gains * items[paired]
        contribution = clustered_mean(
            added, people[paired], intervals, span=_GAINS, if_none=if_none
        )
        return GainPart(
            gain=clustered_difference(a, b, people[items], intervals, span=_GRADES, if_none=reason),
            contribution=undefined_mean(if_none) if is_ungraded(items) else contribution,
            share=share,
        )

    low, high = total.pooled.low, total.pooled.high
    if is_ungraded(needs_memory) or is_ungraded(~needs_memory):
        share = undefined(if_none)
    elif low is None or high is None or low <= 0 <= high:
        share = undefined(total.pooled.reason or _UNBOUNDED)
    else:
        needs, owners = needs_memory[paired], people[paired]
        bounded = fieller_share(gains, needs, owners, intervals, largest=_GAINS[1])
        share = bounded or undefined(_UNBOUNDED)
    return GainSplit(
        total=total,
        needs_memory=part(needs_memory, share, "no item needs memory"),
        no_memory=part(~needs_memory, _complement(share), "every item needs memory"),
    )


def _complement(share: Estimate) -> Estimate:
    if share.value is None or share.low is None or share.high is None:
        return share
    return Estimate(1 - share.value, 1 - share.high, 1 - share.low)
