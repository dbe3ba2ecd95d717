"""What `estimate` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from judgekit.data.estimate import Estimate
from judgekit.data.gold import Gold
from judgekit.data.options import IntervalOptions
from judgekit.dataset.methods import LabelSource
from judgekit.dataset.roles import Roles
from judgekit.estimation.analysis import Comparison, GroupEstimates
from judgekit.estimation.leaderboard import Standings
from judgekit.estimation.leaderboard_report import LeaderboardReport
from judgekit.estimation.pool import JudgementCounts
from judgekit.estimation.report import Report
from judgekit.report.blocks import Block
from judgekit.report.paper import Paper
from judgekit.report.result import Result, header, plain


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimateResult(Result):
    """A judge's rate or mean in each group, with its correction, and the groups' differences."""

    #: The labelled items, which give the scale and say who rated.
    gold: Gold
    #: The column that divides the items into groups, if one does.
    by: str | None
    estimates: Sequence[GroupEstimates]
    comparisons: Sequence[Comparison]
    judgements: JudgementCounts
    intervals: IntervalOptions
    #: The share of the judgements that may fail.
    max_failed: float = 1.0
    #: None where the labels did not come from a user's table.
    roles: Roles | None = None
    source: LabelSource = field(default_factory=LabelSource)
    #: How often each rater said that the question does not apply, if any did.
    not_applicable: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    #: Those about the input and how its labels were drawn. `warnings` adds the rest.
    design_warnings: Sequence[str] = ()

    @property
    def decision(self) -> Literal["corrected", "uncorrected", "incomplete"]:
        """Whether every group was corrected, no item has a label, or neither."""
        if not self.labelled:
            return "uncorrected"
        is_complete = all(each.value is not None for each in self.corrected)
        return "corrected" if is_complete else "incomplete"

    @property
    def corrected(self) -> list[Estimate]:
        """Each group's corrected figure."""
        return [each.corrected for each in self.estimates]

    @property
    def report(self) -> Report:
        return Report(self)

    @property
    def items(self) -> int:
        """How many items there are in all the groups."""
        return sum(each.pool.size for each in self.estimates)

    @property
    def labelled(self) -> int:
        """How many of them have a label."""
        return sum(each.labelled for each in self.estimates)

    @property
    def runs(self) -> list[str]:
        """The names of the judge's runs."""
        return list(self.gold.ratings.having("judge"))

    @property
    def fingerprints(self) -> list[str]:
        """The distinct fingerprints of those runs."""
        runs = self.gold.ratings.having("judge").values()
        return list(dict.fromkeys(each for run in runs for each in run.fingerprints))

    @property
    def warnings(self) -> list[str]:
        """All that a reader must know before trusting the figures."""
        return self.report.warnings()

    @property
    def broken(self) -> bool:
        return self.judgements.failed > self.max_failed * self.judgements.expected

    def content(self, *, show_text: bool) -> dict[str, Any]:
        scale = self.gold.ratings.scale
        return plain(
            {
                **header(self.intervals),
                "decision": self.decision,
                "items": self.items,
                "labelled": self.labelled,
                "labelled_by": self.gold.labelled_by,
                **({"roles": self.roles.to_dict()} if self.roles else {}),
                "scale": {"kind": scale.kind, "levels": scale.levels},
                "judge": {
                    "runs": self.runs,
                    "fingerprints": self.fingerprints,
                    "failed": self.judgements.failed,
                    "failures": self.judgements.failures,
                    "missing": self.judgements.missing,
                },
                **({"not_applicable": self.not_applicable} if self.not_applicable else {}),
                "by": self.by,
                "estimates": self.estimates,
                "comparisons": self.comparisons,
                "notes": self.notes,
                "warnings": self.warnings,
            }
        )

    def blocks(self, *, show_text: bool) -> list[Block]:
        return self.report.blocks()

    def paper(self) -> Paper:
        return self.report.paper()

    @property
    def next_step(self) -> str:
        return self.report.next_step()


@dataclass(frozen=True, eq=False, kw_only=True)
class Leaderboard(EstimateResult):
    """The systems in the order of their corrected scores, with intervals for their ranks."""

    standings: Standings

    @property
    def has_detail(self) -> bool:
        return bool(self.comparisons)

    @property
    def report(self) -> Report:
        return LeaderboardReport(self)

    @property
    def corrected(self) -> list[Estimate]:
        return [each.corrected for each in self.standings.systems]

    def content(self, *, show_text: bool) -> dict[str, Any]:
        groups = {each.name: each.to_dict() for each in self.estimates}
        lines = [groups.get(each.name, {}) | each.to_dict() for each in self.standings.systems]
        own: dict[str, Any] = {"estimates": lines}
        if self.standings.first_position:
            own["first_position"] = self.standings.first_position
        return super().content(show_text=show_text) | plain(own)
