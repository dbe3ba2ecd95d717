"""The third decision about a judge: whether the reference would rank some systems the same way.

`RankingTest` has the rule. This module applies it to a judge, withholds what may not be trusted,
and adds each system's own figures.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np

from judgekit.agreement import coefficients
from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.cells import PatternCounts
from judgekit.agreement.coefficients import Distance
from judgekit.agreement.decisions import FAMILYWISE_ERROR_RATE, shared_confidence
from judgekit.agreement.gaps import PairedScores
from judgekit.agreement.homogeneity import homogeneity_test
from judgekit.agreement.ranking import (
    Ranking,
    RankingTest,
    Reversal,
    confidence_for_pairs,
    kendall,
)
from judgekit.agreement.statistic import Statistic
from judgekit.agreement.study import DESIGN_IN_DOUBT, ONLY_FLAGS, Study
from judgekit.agreement.systems import LOG_ODDS_SPAN, NO_VERDICT, FirstPosition, SystemScorer
from judgekit.calibration.analysis import Analysis
from judgekit.calibration.decisions import mean_tolerance, scale_span, share_tolerance
from judgekit.calibration.raters import FigureSet
from judgekit.data.arrays import Floats, Ints, Mask
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import Margin
from judgekit.dataset.roles import Reading

_NOT_BOTH = "no item has both a reference label and a verdict"


@dataclass(frozen=True, kw_only=True)
class SystemFigures(FigureSet):
    """One system's score by the judge and by the reference, and how well they agree on it."""

    items: int
    judge: Estimate
    reference: Estimate
    #: The judge's score less the reference's.
    bias: Estimate
    kappa: Estimate


@dataclass(frozen=True, slots=True)
class WinRecord:
    """The wins, losses and ties of system ``a`` against system ``b``."""

    a: str
    b: str
    judge: Sequence[int]
    reference: Sequence[int]

    def to_dict(self) -> dict[str, Any]:
        return {"a": self.a, "b": self.b, "judge": self.judge, "reference": self.reference}


@dataclass(frozen=True, slots=True, eq=False)
class _Sides:
    """A judge's verdicts and the reference's labels, as scores of the same systems."""

    scorer: SystemScorer
    verdicts: Floats
    #: The items that the judge attempted and, if there is a reference, that have a label.
    counted: Mask
    scores: PairedScores

    @staticmethod
    def of(scorer: SystemScorer, judge: str) -> "_Sides":
        counted = np.zeros(scorer.sample.size, dtype=bool)
        counted[scorer.ratings.raters[judge].items] = not scorer.sample.flagged_by
        labelled, verdicts = ~np.isnan(scorer.labels), scorer.verdicts(judge)
        counted &= labelled if labelled.any() else True
        reasons = (
            [ONLY_FLAGS.reason or ""] * 2 if scorer.sample.flagged_by else [_NOT_BOTH, NO_VERDICT]
        )
        reference = scorer.scores(scorer.labels, counted & labelled, reasons[0])
        paired = PairedScores(reference, scorer.scores(verdicts, counted, reasons[1]))
        return _Sides(scorer, verdicts, counted, paired)


@dataclass(frozen=True, eq=False, kw_only=True)
class SystemsAgreement:
    """Whether a judge orders the systems as the reference does, with the figures behind that."""

    ranking: Ranking
    kendall: Estimate
    #: In the reference's order, highest first.
    scores: Mapping[str, SystemFigures]
    reversals: Sequence[Reversal]
    #: The pairs that are not shown to keep their order, nor to be within the tolerance of a tie.
    unsettled: Sequence[tuple[str, str]]
    test: RankingTest
    #: The systems on which the judge's kappa is far below its usual one, worst first, each with
    #: the ceiling on that system.
    breakdowns: Mapping[str, Estimate]
    #: Why it is not shown, whatever the pairs say.
    withheld_because: str = ""
    #: These two are for pairwise votes.
    first_position: FirstPosition | None = None
    wins: Sequence[WinRecord] = ()
    _scores: PairedScores

    @property
    def confidence(self) -> float:
        """The level of the reversals' intervals."""
        return confidence_for_pairs(self.test.confidence, len(self.scores))

    def differs_among(self, criteria: int) -> bool:
        """Say whether it still differs when so many criteria share the chance of a false alarm."""
        test = replace(self.test, confidence=shared_confidence(self.test.confidence, criteria))
        return self.ranking == "differs" == test.decide(self._scores)

    def to_dict(self) -> dict[str, Any]:
        votes = {"first_position": self.first_position, "wins": self.wins}
        return {
            "ranking": self.ranking,
            "kendall": self.kendall,
            "scores": self.scores,
            "reversals": [
                {
                    "ahead": each.ahead,
                    "behind": each.behind,
                    "reference": each.first,
                    "judge": each.second,
                    "move": each.move,
                    "confidence": self.confidence,
                    "shown": each.is_shown,
                }
                for each in self.reversals
            ],
            "unsettled": self.unsettled,
            "tolerance": self.test.tolerance,
            "breakdowns": list(self.breakdowns),
            **(votes if self.first_position else {}),
        }


@dataclass(frozen=True, eq=False)
class SystemsAnalysis:
    """The systems of one question, under each judge."""

    scorer: SystemScorer
    judges: Mapping[str, SystemsAgreement]
    #: With no judge, the reference's own scores, highest first.
    reference: Mapping[str, Estimate]

    def to_dict(self) -> dict[str, Any]:
        scores = {name: {"reference": estimate} for name, estimate in self.reference.items()}
        return {"columns": self.scorer.systems.columns, **({"scores": scores} if scores else {})}


def analyse_systems(analysis: Analysis, readings: Sequence[Reading]) -> SystemsAnalysis | None:
    """Compare each judge's order of the systems with the reference's, if there are systems."""
    gold, intervals = analysis.study.gold, analysis.study.intervals
    if gold.systems is None:
        return None
    scorer = SystemScorer(gold.systems, gold.ratings, gold.design)
    if analysis.judges:
        judges = {name: _compare(analysis, scorer, name, readings) for name in analysis.judges}
        return SystemsAnalysis(scorer, judges, {})
    scores, estimates = scorer.by_reference(intervals)
    return SystemsAnalysis(scorer, {}, {scores.names[at]: estimates[at] for at in scores.order})


def _compare(
    analysis: Analysis, scorer: SystemScorer, judge: str, readings: Sequence[Reading]
) -> SystemsAgreement:
    study, sides = analysis.study, _Sides.of(scorer, judge)
    tolerance = _tolerance(analysis, scorer)
    is_few = scorer.design.has_few_clusters
    test = RankingTest(analysis.look.confidence, tolerance, halves_false_passes=is_few)
    ranking = test.decide(sides.scores)
    withheld = _withheld(analysis, sides, judge, ranking, readings, test)
    kappas = _Kappas(study, scorer, judge)
    figures = _figures(study, sides, kappas)
    return SystemsAgreement(
        ranking="not_shown" if withheld else ranking,
        kendall=study.withhold_if_biased(kendall(sides.scores, study.intervals)),
        scores=figures,
        reversals=test.reversals(sides.scores),
        unsettled=test.unsettled_pairs(sides.scores),
        test=test,
        breakdowns={
            name: kappas.ceiling(name)
            for name in _breakdowns(study, figures, analysis.acceptance.kappa_margin)
        },
        withheld_because=withheld,
        first_position=scorer.first_position(sides.verdicts, study.intervals.confidence),
        wins=_wins(sides),
        _scores=sides.scores,
    )


def _tolerance(analysis: Analysis, scorer: SystemScorer) -> float:
    """Return how near two scores are if they count as tied. For votes it is in log-odds."""
    study, acceptance, labelled = analysis.study, analysis.acceptance, ~np.isnan(scorer.labels)
    if scorer.systems.is_pairwise:
        return LOG_ODDS_SPAN * mean_tolerance(acceptance)
    if study.scale.graded:
        return scale_span(study, study.pool.codes) * mean_tolerance(acceptance)
    if not (labelled.any() and scorer.has_score):
        return mean_tolerance(acceptance)
    rate = np.average(scorer.labels[labelled], weights=scorer.sample.shares()[labelled])
    return share_tolerance(study, float(rate), acceptance)


def _withheld(
    analysis: Analysis,
    sides: _Sides,
    judge: str,
    ranking: Ranking,
    readings: Sequence[Reading],
    test: RankingTest,
) -> str:
    """Say why no decision stands, if none does."""
    scorer = sides.scorer
    if len(scorer.systems.names) < 2:
        return "there is only one system"
    if scorer.sample.unresolved:
        return DESIGN_IN_DOUBT
    if ranking != "same":
        return ""
    if analysis.decisions[judge].broken:
        return "too many judgements failed"
    for reading in readings:
        other = _Sides.of(replace(scorer, ratings=reading.of(scorer.ratings)), judge)
        outcome = test.decide(other.scores)
        if outcome == "differs" or (outcome == "not_shown" and reading.is_suspected):
            return f"it rests on a guess, and would not hold if {reading.change}"
    return ""


class _Kappas:
    """A judge's headline kappa on each system's items, and the ceiling there."""

    def __init__(self, study: Study, scorer: SystemScorer, judge: str) -> None:
        self._study, self._scorer, self._judge = study, scorer, study.labels[judge]
        # Each item's place in the panel of those that have one label or more, and two or more.
        self._positions: dict[int, Ints] = {}
        judged = self._judge.covers(scorer.sample.size)
        for at_least in (1, 2):
            shared = judged & (study.reference_counts >= at_least)
            self._positions[at_least] = np.where(shared, shared.cumsum() - 1, -1)

    def kappa(self, system: str) -> Estimate:
        return self._estimate(coefficients.judge_kappa, system, at_least=1)

    def ceiling(self, system: str) -> Estimate:
        return self._estimate(coefficients.mean_kappa, system, at_least=2)

    def _estimate(
        self, kappa: Callable[[Distance, int], Statistic], system: str, *, at_least: int
    ) -> Estimate:
        study, systems, positions = self._study, self._scorer.systems, self._positions[at_least]
        if study.gold.design.flagged_by:
            return ONLY_FLAGS
        items = systems.members[systems.names.index(system)]
        if not len(items := items[positions[items] >= 0]):
            return undefined(_NOT_BOTH)
        panel = study.with_reference(self._judge, at_least=at_least)
        counts = PatternCounts.of_items(panel, positions[items], self._scorer.design.domain(items))
        statistic = kappa(study.headline_distance(panel), panel.raters - 1)
        return BayesianBootstrap(counts, study.intervals).estimate(statistic)


def _figures(study: Study, sides: _Sides, kappas: _Kappas) -> dict[str, SystemFigures]:
    scorer, scores, intervals = sides.scorer, sides.scores, study.intervals
    reference = scorer.estimates(scores.first, scorer.labels, sides.counted, intervals)
    judge = scorer.estimates(scores.second, sides.verdicts, sides.counted, intervals)
    biases, figures = scorer.changes(scores, intervals.confidence), {}
    for at in scores.first.order:
        name = scorer.systems.names[at]
        figures[name] = SystemFigures(
            items=int(sides.counted[scorer.systems.members[at]].sum()),
            judge=judge[at],
            reference=reference[at],
            bias=biases[at],
            kappa=kappas.kappa(name),
        )
    return figures


def _breakdowns(study: Study, figures: Mapping[str, SystemFigures], margin: Margin) -> list[str]:
    """Return the systems whose kappa is shown to be over the margin below the others' median.

    There are none unless the kappas are shown to differ at all, which shares the false alarms.
    """
    kappas = {name: each.kappa for name, each in figures.items() if each.kappa.high is not None}
    test = homogeneity_test([*kappas.values()], study.intervals.confidence)
    if test.p_value is None or test.p_value >= FAMILYWISE_ERROR_RATE:
        return []

    def breaks_down(system: str) -> bool:
        usual = median(kappa.value or 0 for name, kappa in kappas.items() if name != system)
        return (kappas[system].high or 0) < usual - margin.of(usual)

    return sorted(filter(breaks_down, kappas), key=lambda name: kappas[name].value or 0)


def _wins(sides: _Sides) -> list[WinRecord]:
    scorer, order = sides.scorer, sides.scores.first.order
    if not scorer.systems.is_pairwise:
        return []
    names, weights = scorer.systems.names, 1.0 * sides.counted
    judge, reference = (scorer.votes(v, weights).tally() for v in (sides.verdicts, scorer.labels))
    met = np.triu((judge + reference).sum(axis=2)[np.ix_(order, order)])
    return [
        WinRecord(names[a], names[b], judge[a, b].tolist(), reference[a, b].tolist())
        for a, b in order[np.argwhere(met)]
    ]
