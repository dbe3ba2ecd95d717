"""MemUse's metrics (Sumida, Inoue and Kawahara, 2026), and the differences between conditions.

``natural_integration`` is a share of the instances, and so is each of `KINDS`, where ``other`` is
our addition, for replies such as "I don't remember". ``direct_qa`` and ``reference`` are shares of
the instances' facts. ``gap`` is the first of those less the second, and ``spearman`` correlates
them over instances; both use only the facts that have both verdicts.

``unprompted_recall`` is a share of the negatives, and ``grounding`` is the mean grade of those
recalls, from 0 to 2. Each of `GROUNDS` is a share of all negatives, P(recall) * P(level | graded),
so a recall whose grading failed does not lower it. If no recall was graded, they are undefined.

`tests.memory.test_profile_coverage` measures the coverage of the intervals.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.correlation import spearman
from judgekit.agreement.decisions import bonferroni
from judgekit.agreement.means import (
    ClusteredMean,
    Direction,
    clustered_difference,
    clustered_mean,
    direction,
    two_phase_difference,
    two_phase_rate,
    undefined_mean,
)
from judgekit.agreement.panel import Labels, Panel
from judgekit.data.arrays import Floats
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions
from judgekit.memory.integration.judging import HEADLINE, Scores
from judgekit.memory.scoring.corrections import Corrections

#: The levels of the rubric reply-kind, and the names of those of recall-grounding.
KINDS = ("generic_empathy", "invented_recall", "gist", "full", "other")
GROUNDS = ("fabricated_recall", "partially_grounded_recall", "grounded_recall")

_RATES = (HEADLINE, "direct_qa", "reference", *KINDS, "unprompted_recall", *GROUNDS)
_NOT_BOTH = "Direct QA and Reference were not both scored"
_NO_VERDICT = "no reply has a verdict"
_UNGRADED = "no recall was graded"


@dataclass(frozen=True, slots=True, kw_only=True)
class ConditionMetrics:
    """The figures of one condition's replies."""

    #: Each rate, the mean ``grounding`` of the replies that recall, and the ``gap``.
    means: Mapping[str, ClusteredMean]
    #: Between Direct QA and Reference, over instances.
    spearman: Estimate

    def to_dict(self) -> dict[str, Any]:
        means = {name: mean for name, mean in self.means.items() if name not in KINDS}
        taxonomy = {kind: self.means[kind] for kind in KINDS}
        return {**means, "spearman": self.spearman, "taxonomy": taxonomy}


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """A condition's rates less those of the first condition."""

    condition: str
    baseline: str
    confidence: float
    differences: Mapping[str, ClusteredMean]
    #: The difference in the headline metric, where a gold set corrects it.
    corrected: ClusteredMean | None

    @property
    def decision(self) -> Direction:
        headline = self.corrected or self.differences.get(HEADLINE)
        return direction(headline) if headline else "not_shown"

    def to_dict(self) -> dict[str, Any]:
        return {
            "a": self.condition,
            "b": self.baseline,
            "confidence": self.confidence,
            "differences": self.differences,
            "decision": self.decision,
            "basis": "corrected" if self.corrected else "judge",
        }


def measure(scores: Mapping[str, Scores], intervals: IntervalOptions) -> ConditionMetrics:
    """Return one condition's metrics, from its scores by question."""
    means = dict.fromkeys((*_RATES, "grounding"), undefined_mean("it was not scored"))
    for name, each in indicators(scores).items():
        if name in GROUNDS:
            recalls = scores["unprompted_recall"].values
            means[name] = two_phase_rate(
                each.values,
                recalls,
                each.people,
                intervals,
                if_none=_NO_VERDICT,
                ungraded=_UNGRADED,
            )
        else:
            means[name] = clustered_mean(each.values, each.people, intervals, if_none=_NO_VERDICT)
    if grounding := scores.get("grounding"):
        asked = np.array(grounding.asked)
        grades, people = grounding.values[asked], grounding.people[asked]
        means["grounding"] = clustered_mean(
            grades, people, intervals, span=(0, 2), if_none=_UNGRADED
        )
    direct, natural = scores.get("direct_qa"), scores.get("reference")
    if not (direct and natural):
        means["gap"] = undefined_mean(_NOT_BOTH)
        return ConditionMetrics(means=means, spearman=undefined(_NOT_BOTH))
    means["gap"] = clustered_difference(direct.values, natural.values, direct.people, intervals)
    return ConditionMetrics(means=means, spearman=spearman_by_instance(direct, natural, intervals))


def compare_conditions(
    scores: Mapping[str, Mapping[str, Scores]],
    instances: int,
    corrections: Corrections,
    intervals: IntervalOptions,
) -> list[Comparison]:
    """Pair each further condition with the first, and correct each question that has labels.

    ``instances`` is the number that cue a memory, to which each condition should have replied.
    """
    first, *others = scores
    intervals, pairs = bonferroni(intervals, len(others)), [(name, first) for name in others]
    for question in corrections.gold_sets:
        corrections.correct(question, pairs=pairs, confidence=intervals.confidence)
    headline = corrections.figures.get(HEADLINE)
    return [
        Comparison(
            condition=name,
            baseline=first,
            confidence=intervals.confidence,
            differences=_differences(scores[name], scores[first], intervals),
            corrected=headline.difference((name, first), instances) if headline else None,
        )
        for name in others
    ]


def _differences(
    scores: Mapping[str, Scores], baseline: Mapping[str, Scores], intervals: IntervalOptions
) -> dict[str, ClusteredMean]:
    """Return each rate less the baseline's, on the items that have a verdict under both."""
    ours, theirs, differences = indicators(scores), indicators(baseline), {}
    for name in (name for name in ours if name in theirs):
        a, b = ours[name], theirs[name]
        if name in GROUNDS:
            recalls = [each["unprompted_recall"].values for each in (scores, baseline)]
            differences[name] = two_phase_difference(
                (a.values, b.values), recalls, a.people, intervals, ungraded=_UNGRADED
            )
        else:
            differences[name] = clustered_difference(a.values, b.values, a.people, intervals)
    return differences


def indicators(scores: Mapping[str, Scores]) -> dict[str, Scores]:
    """Return the values behind each rate that was scored, as 0, 1 or NaN."""
    by_rate = dict(scores)
    if taxonomy := scores.get("taxonomy"):
        by_rate |= _one_hot(KINDS, taxonomy, taxonomy.values)
    if grounding := scores.get("grounding"):
        # As in MemUse, these are shares of all negatives. One with no recall is at no level.
        levels = np.where(scores["unprompted_recall"].values == 0, -1, grounding.values)
        by_rate |= _one_hot(GROUNDS, grounding, levels)
    return {name: by_rate[name] for name in _RATES if name in by_rate}


def _one_hot(names: Sequence[str], scores: Scores, levels: Floats) -> dict[str, Scores]:
    return {
        name: replace(scores, values=np.where(np.isnan(levels), np.nan, levels == at))
        for at, name in enumerate(names)
    }


def spearman_by_instance(direct: Scores, natural: Scores, intervals: IntervalOptions) -> Estimate:
    """Return Spearman's (1904) correlation of each instance's two shares of its facts.

    Only facts with both verdicts count. The interval is the Bayesian bootstrap's, by person.
    """
    facts = pd.DataFrame({"direct": direct.values, "natural": natural.values})
    facts["person"], facts["id"] = direct.people, [unit.instance.id for unit in direct.units]
    shares = facts.dropna().groupby(["person", "id"]).mean()
    if shares.nunique().min() < 2:
        return undefined("Direct QA or Reference is the same for every instance")
    people = pd.factorize(shares.index.get_level_values("person"))[0]
    values, codes = np.unique(shares.to_numpy().T.ravel(), return_inverse=True)
    raters = [Labels(np.arange(len(shares)), each) for each in codes.reshape(2, -1)]
    panel = Panel.of(raters, values, SamplingDesign(len(shares), people))
    return BayesianBootstrap(panel, intervals).estimate(spearman(panel))
