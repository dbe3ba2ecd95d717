"""The report of ``estimate --system``: who leads, the leaderboard, and its plot."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from judgekit.data.estimate import Estimate
from judgekit.errors import listing, plural
from judgekit.estimation.leaderboard import Standing
from judgekit.estimation.report import BADGES, FEW_LABELS, MAX_GROUPS_NAMED, Report
from judgekit.report.blocks import Block, IntervalPlot, Section, Table, Verdict
from judgekit.report.numbers import marks
from judgekit.report.systems import STRENGTHS, position_sentence, why_unscored

if TYPE_CHECKING:
    from judgekit.estimation.result import Leaderboard

_JUDGE_ALONE = "judge alone"


class LeaderboardReport(Report):
    """Puts a leaderboard into words. The rest of the report is that of any estimate."""

    def __init__(self, result: "Leaderboard") -> None:
        super().__init__(result)
        self._standings, self._systems = result.standings, result.standings.systems
        self._is_pairwise = result.standings.first_position is not None

    def lines(self) -> list[dict[str, str]]:
        return [{"figure": self._form.name, **self._line(each)} for each in self._systems]

    def next_step(self) -> str:
        if self._result.broken or self._result.decision == "uncorrected":
            return super().next_step()
        if alone := self._on_judge_alone():
            return f"have people label more of {alone}, with judgekit round new"
        return "publish the corrected scores with their ranks' intervals; more labels narrow both"

    def _on_judge_alone(self) -> str:
        names = (each.name for each in self._systems if each.basis == "judge")
        return listing(names, MAX_GROUPS_NAMED)

    def _answer(self) -> Verdict:
        result, reasons = self._result, [*self._leaders()]
        if result.decision == "uncorrected":
            reasons.append(
                "No item has a reference label, so every score and rank rests on the judge alone, "
                "and its errors are in no interval."
            )
        elif alone := self._on_judge_alone():
            reasons.append(
                f"The score of {alone} cannot be corrected, and rests on the judge alone. Such a "
                "system could have any rank."
            )
        else:
            reasons.append(
                f"Each score is what {self._wording.reference} would find on all the items."
            )
        reasons += self._labels_saved()
        if (position := self._standings.first_position) and position.judge.value is not None:
            reasons.append(position_sentence(position, self._wording.reference))
        return Verdict("How do the systems rank?", BADGES[result.decision], "", reasons)

    def _leaders(self) -> Iterator[str]:
        first, *others = self._systems
        if first.score.value is None:
            yield "No system has a score."
            return
        rivals = [each.name for each in others if each.rank.low in (None, 1)]
        highest = f"{first.name} has the highest {self._form.name}, {self._cell(first.score)}"
        if rivals:
            yield f"{highest}, but {listing(rivals, MAX_GROUPS_NAMED)} could be first instead."
        elif others and first.rank.high == 1:
            yield f"{highest}, and is shown to lead all the others."
        else:
            yield f"{highest}."

    def _line(self, system: Standing) -> dict[str, str]:
        """Return a system's cells in the leaderboard, by their headings."""
        is_alone = system.basis == "judge" and system.judge.value is not None
        heading = "corrected" if self._result.labelled else "judge"
        line = {"rank": _rank(system.rank), "system": system.name}
        line[heading] = self._cell(system.score) + f" ({_JUDGE_ALONE})" * is_alone
        if any(each.score.corpus for each in self._systems):
            line["for this corpus"] = self._cell(system.score.corpus or system.score)
        return line | {"labelled": f"{system.labelled:,} of {system.items:,}"}

    def _tables(self) -> list[Table]:
        """Return the leaderboard and, if there are labels, the two figures behind each score."""
        lines = [self._line(each) for each in self._systems]
        caption = [
            f"Intervals are {self._level}. Those of the ranks hold for all the systems at once.",
            STRENGTHS * self._is_pairwise,
            why_unscored((each.name, each.score) for each in self._systems),
        ]
        title = (
            f"Each system's {self._form.name}"
            + f", for new {self._wording.clusters}" * self._is_clustered
        )
        rows = [[*line.values()] for line in lines]
        leaderboard = Table(title, [*lines[0]], rows, " ".join(filter(None, caption)))
        if not self._result.labelled:
            return [leaderboard]
        header = ["system", *self._columns(self._systems[0])][:3]
        rows = [
            [each.name, self._cell(each.judge), self._cell(each.human)] for each in self._systems
        ]
        undefined = why_unscored(
            (s.name, figure) for s in self._systems for figure in (s.judge, s.human)
        )
        return [leaderboard, Table("Before correction", header, rows, undefined)]

    def _plot(self) -> IntervalPlot:
        """Draw each system once. One that rests on the judge alone has another shape."""
        points = [
            mark
            for each in self._systems
            for mark in marks(
                {each.name + f" ({_JUDGE_ALONE})" * (each.basis == "judge"): each.score},
                is_reference=each.basis == "judge",
            )
        ]
        basis = "the judge's" if self._result.decision == "uncorrected" else "corrected"
        axis = f"{basis} {self._form.name}, with its {self._level} interval"
        return IntervalPlot(title="Leaderboard", axis=axis, marks=points, percent=self._is_rate)

    def _comparisons(self) -> list[Block]:
        return [Section("Each pair of systems", super()._comparisons())]

    def _weak_samples(self) -> Iterator[str]:
        if not self._is_pairwise:
            yield from super()._weak_samples()
        elif few := [s.name for s in self._systems if 0 < s.labelled < min(FEW_LABELS, s.items)]:
            names = listing(few, MAX_GROUPS_NAMED)
            yield f"{names}: with under {FEW_LABELS} labelled votes, the correction is rough."

    def _intervals_sentences(self) -> Iterator[str]:
        if self._is_pairwise:
            units = self._wording.clusters if self._is_clustered else "votes"
            yield (
                "Strengths are from the Bradley-Terry model, with a tie as half a win. Their "
                f"intervals ({self._level}) use the sandwich estimator over {units}."
            )
        else:
            yield next(super()._intervals_sentences())
        yield (
            f"The ranks of the {plural(len(self._systems), 'system')} have simultaneous intervals, "
            "from paired comparisons with Bonferroni's correction."
        )
        if self._result.labelled and (alone := self._on_judge_alone()):
            yield f"The score of {alone} rests on the judge alone."


def _rank(rank: Estimate) -> str:
    return "undefined" if rank.value is None else f"{rank.value} [{rank.low}, {rank.high}]"
