"""Correcting an instrument's judged rates by its gold sets, and what its report says of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from judgekit.agreement.means import ClusteredMean, clustered_mean
from judgekit.data.arrays import Floats
from judgekit.data.estimate import Estimate
from judgekit.data.gold import Gold
from judgekit.data.judge import Judge
from judgekit.data.options import IntervalOptions
from judgekit.errors import plural
from judgekit.estimation.analysis import DRAWS, GroupEstimates, compare_groups, estimate_group
from judgekit.estimation.result import EstimateResult
from judgekit.memory.scoring.gold import GoldSet, match_questions, pool_by_condition
from judgekit.memory.scoring.questions import Answers, Row
from judgekit.report.blocks import Block, Table
from judgekit.report.numbers import cell, why_undefined

#: A condition, and the one that is subtracted from it.
Pair: TypeAlias = tuple[str, str]


@dataclass(frozen=True, slots=True, eq=False)
class CorrectedFigure:
    """One of an instrument's figures in each condition, corrected as `estimate` would.

    Its figures are pooled by item. Labelled items that the run lacks are skipped and counted, and a
    condition with no labels is not corrected. In JSON, ``comparisons`` has the pairs of conditions
    that the report compares, with the higher as ``a``, and a nominal scale's figures are under
    ``levels``.
    """

    #: On a nominal scale, the share of each level. Otherwise one rate or mean, under None.
    levels: Mapping[str | None, EstimateResult]
    pairs: Sequence[Pair]
    #: How many items the gold set was not drawn from, in the conditions that have labels.
    outside_frame: int

    @property
    def is_complete(self) -> bool:
        """Whether every condition has a corrected interval."""
        estimates = (each for result in self.levels.values() for each in result.estimates)
        return all(each.corrected.low is not None for each in estimates)

    def to_dict(self) -> dict[str, Any]:
        """Return its JSON, whose keys are among those of `estimate`."""
        levels = {
            level: {
                "labelled_by": result.gold.labelled_by,
                "estimates": result.estimates,
                "comparisons": result.comparisons,
            }
            for level, result in self.levels.items()
        }
        return levels.get(None) or {"levels": levels}

    def difference(self, pair: Pair, items: int) -> ClusteredMean | None:
        """Return the corrected difference between two conditions, if both have a figure.

        Each should have ``items``. The bounds put those with no reply at either end of the scale.
        """
        result = self.levels[None]
        if (difference := _difference(result, pair)) is None:
            return None
        by_name, extremes = {each.name: each for each in result.estimates}, []
        for each in (by_name[name] for name in pair):
            value, missing = each.corrected.value or 0.0, 1 - each.pool.size / items
            extremes.append([value + (end - value) * missing for end in each.pool.span])
        (a_low, a_high), (b_low, b_high) = extremes
        bounds = (a_low - b_high, a_high - b_low)
        return ClusteredMean(pooled=difference, by_person=Estimate(), items=items, bounds=bounds)

    def warnings(self, name: str) -> list[str]:
        """Return the warnings of `estimate`, each headed by the figure's name."""
        warnings = [warning for result in self.levels.values() for warning in result.warnings]
        if self.outside_frame:
            warnings.append(
                f"The gold set was not drawn from {plural(self.outside_frame, 'item')} of these. "
                "The correction holds only if the judge errs alike on those."
            )
        return [f"Correcting {name}: {warning}" for warning in dict.fromkeys(warnings)]

    def tables(self, name: str) -> list[Block]:
        """Return a table of the conditions, and one of any differences between them."""
        gold = next(iter(self.levels.values())).gold
        is_rate = gold.ratings.scale.has_positive
        form, difference_form = ("share", "points") if is_rate else ("coefficient", "difference")
        estimates = [
            (level, each) for level, result in self.levels.items() for each in result.estimates
        ]
        rows = [
            [
                _label(each.name, level) or "all",
                f"{each.labelled:,}",
                cell(each.judge, form),
                cell(each.corrected, form),
            ]
            for level, each in estimates
        ]
        source = "people's labels" if gold.labelled_by == "human" else "model-labelled items"
        caption = why_undefined(*(each.corrected for _, each in estimates))
        header = ["", "labelled", "judge", "corrected"]
        tables: list[Block] = [Table(f"{name}, corrected by {source}", header, rows, caption)]
        differences = [
            [_label(" - ".join(pair), level), cell(difference, difference_form)]
            for pair in self.pairs
            for level, result in self.levels.items()
            if (difference := _difference(result, pair))
        ]
        if differences:
            header = ["", "points" if is_rate else "difference"]
            tables.append(Table(f"{name}, corrected differences", header, differences))
        return tables


class Corrections:
    """The gold sets of one run, and the figures that they have corrected.

    An instrument calls `check` before it runs any model, and `correct` for each figure after.
    ``answers`` is the session's own mapping, which fills as its judges are asked.
    """

    def __init__(
        self,
        gold_sets: Sequence[GoldSet],
        judges: Mapping[str, Judge],
        answers: Mapping[str, Answers],
        intervals: IntervalOptions,
    ) -> None:
        self._opened, self._judges, self._answers = gold_sets, judges, answers
        self._intervals = intervals
        #: By question.
        self.gold_sets: dict[str, GoldSet] = {}
        #: By the name of the figure.
        self.figures: dict[str, CorrectedFigure] = {}

    @property
    def requested(self) -> bool:
        """Whether --gold was passed."""
        return bool(self._opened)

    def check(self, rows: Mapping[str, Sequence[Row]]) -> None:
        """Match each gold set to a question, given all the rows that each may be asked about."""
        self.gold_sets = match_questions(self._opened, rows, self._judges)

    def correct(
        self,
        question: str,
        *,
        name: str = "",
        only: Mapping[str, str] | None = None,
        pairs: Sequence[Pair] = (),
        confidence: float | None = None,
    ) -> CorrectedFigure | None:
        """Correct a question's rate or mean, on the rows that have the values of ``only``.

        ``confidence`` is the level for the difference in each of ``pairs``, which must be the one
        at which the report decides. It returns None if there is no gold set, or no such row.
        """
        if question not in self.gold_sets or question not in self._answers:
            return None
        gold_set, answers = self.gold_sets[question], self._answers[question].having(only or {})
        if not answers.rows:
            return None
        levels = {
            level: self._estimate(gold, answers, verdicts, pairs, confidence)
            for level, (gold, verdicts) in _by_level(gold_set.gold, answers).items()
        }
        figure = CorrectedFigure(levels, pairs, gold_set.count_outside_frame(answers.rows))
        self.figures[name or question] = figure
        return figure

    def _estimate(
        self,
        gold: Gold,
        answers: Answers,
        verdicts: Floats,
        pairs: Sequence[Pair],
        confidence: float | None,
    ) -> EstimateResult:
        pool = pool_by_condition(gold, answers, verdicts)
        intervals = replace(self._intervals, draws=DRAWS)
        estimates = [self._as_reported(estimate_group(each, intervals)) for each in pool.groups]
        corrected = {each.name: each for each in estimates if each.corrected.value is not None}
        per_pair = replace(intervals, confidence=confidence or intervals.confidence)
        return EstimateResult(
            gold=gold,
            by="condition" if len(estimates) > 1 else None,
            estimates=estimates,
            comparisons=[
                compare_groups([corrected[a], corrected[b]], per_pair)[0]
                for a, b in pairs
                if a in corrected and b in corrected
            ],
            judgements=pool.judgements,
            intervals=intervals,
            design_warnings=pool.warnings,
        )

    def _as_reported(self, estimates: GroupEstimates) -> GroupEstimates:
        """Give the judge's own figure the interval that it has elsewhere in the report."""
        pool = estimates.pool
        if not pool.judged.any():
            return estimates
        mean = clustered_mean(pool.verdicts, pool.clusters, self._intervals, span=pool.span)
        return replace(estimates, judge=mean.pooled)

    def tables(self) -> list[Block]:
        """Return the tables of every corrected figure."""
        return [table for name, figure in self.figures.items() for table in figure.tables(name)]

    def warnings(self) -> list[str]:
        """Return the warnings of every corrected figure, and of labels that went unused."""
        warnings = [text for name, figure in self.figures.items() for text in figure.warnings(name)]
        for question, gold_set in self.gold_sets.items():
            rows = self._answers[question].rows if question in self._answers else []
            if unused := set(gold_set.ids) - {row["item"] for row in rows}:
                warnings.append(
                    f"Skipped {plural(len(unused), 'labelled item')} that this run did not "
                    f"judge, from {gold_set.folder}."
                )
        return warnings

    def note(self) -> str:
        """Say which of the report's figures are corrected."""
        if self.figures:
            return "Only what is called corrected is so; the rest is the judge's own."
        return "The figures are the judge's own, uncorrected for its errors."

    def next_step(self) -> str:
        """Return what to do after a run with --gold."""
        if not self.figures:
            return "leave out --gold, or score items that it can correct"
        if incomplete := [name for name, figure in self.figures.items() if not figure.is_complete]:
            return f"have people label more, since {incomplete[0]} is not corrected throughout"
        return "quote the corrected figures"


def _by_level(gold: Gold, answers: Answers) -> dict[str | None, tuple[Gold, Floats]]:
    """Return the labels and verdicts as numbers. A nominal scale is a yes or no for each level."""
    scale, values = answers.judge.rubric.scale, answers.values
    if scale.kind != "nominal":
        return {None: (gold, values)}
    return {
        level: (
            replace(gold, ratings=gold.ratings.binary([code])),
            np.where(np.isnan(values), np.nan, values == code),
        )
        for code, level in enumerate(scale.levels)
    }


def _difference(result: EstimateResult, pair: Pair) -> Estimate | None:
    """Return the pair's first less its second. A `Comparison` puts the higher first."""
    for each in result.comparisons:
        if (each.a, each.b) == pair:
            return each.difference
        if (each.b, each.a) == pair:
            ends = each.difference.value, each.difference.high, each.difference.low
            value, low, high = (None if end is None else 0.0 - end for end in ends)
            return Estimate(value, low, high, each.difference.reason)
    return None


def _label(condition: str | None, level: str | None) -> str:
    return ": ".join(filter(None, (condition, level)))
