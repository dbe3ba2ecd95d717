"""What `estimate` returns for several criteria: a line for each, and then each one's report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judgekit.data.option_group import as_flag
from judgekit.errors import listing, plural
from judgekit.estimation.result import EstimateResult
from judgekit.report.blocks import Block, Note, Table, Title
from judgekit.report.criteria import PerCriterion
from judgekit.report.result import header

#: From the best to the worst.
_DECISIONS = ("corrected", "uncorrected", "incomplete")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CriteriaEstimates(PerCriterion[EstimateResult]):
    """Each criterion's rate or mean. They are on different scales, so none is pooled."""

    #: The criteria whose levels have no order and no positive one, and so no rate or mean.
    without_mean: Sequence[str] = ()

    @property
    def decision(self) -> str:
        """That of all the criteria if they have the same one, and otherwise "incomplete"."""
        decisions = {result.decision for result in self.results.values()}
        return decisions.pop() if len(decisions) == 1 else "incomplete"

    @property
    def next_step(self) -> str:
        results = self.results.values()
        return max(results, key=lambda r: (r.broken, _DECISIONS.index(r.decision))).next_step

    def summary(self) -> Mapping[str, object]:
        intervals = next(iter(self.results.values())).intervals
        return {**header(intervals), "decision": self.decision, "without_mean": self.without_mean}

    def lead(self) -> Sequence[Block]:
        fullest = max(self.results.values(), key=lambda result: result.items)
        lines = [
            {"criterion": name, **line}
            for name, result in self.results.items()
            for line in result.report.lines()
        ]
        columns = list(dict.fromkeys(heading for line in lines for heading in line))
        rows = [[line.get(heading, "") for heading in columns] for line in lines]
        caption = f"Intervals are {fullest.intervals.percent}."
        for decision, gloss in (
            ("uncorrected", "No item has a label for {}, so the judge's errors are in its figure."),
            ("incomplete", "The labels are not enough to correct {}."),
        ):
            if names := [name for name, each in self.results.items() if each.decision == decision]:
                caption += f" {gloss.format(listing(names))}"
        blocks: list[Block] = [
            Title(f"Estimate from {listing(fullest.runs, 3)}", plural(fullest.items, "item")),
            *dict.fromkeys(b for r in self.results.values() if r.roles for b in r.roles.blocks()),
            Table("", columns, rows, caption),
        ]
        totals = {name: sum(each.not_applicable.values()) for name, each in self.results.items()}
        if counts := listing(f"{name} ({total:,})" for name, total in totals.items() if total):
            text = f"Answers of not applicable: {counts}. Each figure is for where it applies."
            blocks.append(Note(text))
        if self.without_mean:
            remedy = f"{as_flag('--criteria', self.without_mean[:1])} --positive LEVEL"
            text = f"Left out, as their levels have no mean: {listing(self.without_mean)}."
            blocks.append(Note(f"{text} For a level's rate, pass {remedy}.", "warning"))
        return blocks
