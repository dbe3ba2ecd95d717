"""The result of `judge_items`: what was written, how much failed, and what it cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judgekit.data.estimate import Estimate
from judgekit.data.options import IntervalOptions
from judgekit.errors import plural
from judgekit.judge.session import Session
from judgekit.judge.tally import VerdictCounts
from judgekit.report.blocks import Block, Note, Table, Title
from judgekit.report.criteria import PerCriterion
from judgekit.report.numbers import cell, percent
from judgekit.report.result import Result, header, plain

_UNCORRECTED = "These are the judge's own counts, uncorrected for its errors."


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Judged(Result):
    """A file of verdicts that has been written, with the counts of its labels and failures."""

    output: Path
    #: For each judge; the last is the one whose verdicts were written.
    tallies: Mapping[str, VerdictCounts]
    #: Of each judge that was run, and so not of a panel.
    fingerprints: Mapping[str, str]
    self_agreement: Mapping[str, Estimate]
    order_consistency: Mapping[str, Estimate] = field(default_factory=dict)
    session: Session
    max_failed: float
    intervals: IntervalOptions
    notes: Sequence[str]

    @property
    def written(self) -> VerdictCounts:
        """The counts of the verdicts that are in the output."""
        return list(self.tallies.values())[-1]

    @property
    def broken(self) -> bool:
        failed = self.written.failures.total() / self.written.items
        return self.session.is_broken(failed, self.max_failed)

    @property
    def next_step(self) -> str:
        if self.written.failures:
            return "run this again to retry just the failures; --show-text shows unread replies"
        return f"see if it can be trusted with: judgekit agree LABELS --judge {self.output}"

    def content(self, *, show_text: bool) -> dict[str, Any]:
        judges = {}
        for name, tally in self.tallies.items():
            judges[name] = {
                "fingerprint": self.fingerprints.get(name),
                "labels": {level: tally.labels[level] for level in tally.levels},
                "failed": tally.failures.total(),
                "failures": tally.failures,
                "not_applicable": tally.not_applicable,
                "model_versions": list(tally.versions),
                "self_agreement": self.self_agreement.get(name),
                "order_consistency": self.order_consistency.get(name),
                "problems": tally.problems(name, show_text=show_text),
            }
        summary = {
            **header(self.intervals),
            "output": str(self.output),
            "items": self.written.items,
            "broken": self.broken,
        }
        return plain(
            summary | {"judges": judges, "usage": self.session.usage_dict(), "notes": self.notes}
        )

    def _repeats(self) -> list[Note]:
        return [
            Note(f"Self-agreement of {name}: {cell(estimate, 'share')} of pairs of repeats.")
            for name, estimate in self.self_agreement.items()
        ] + [
            Note(f"Order consistency of {name}: {cell(estimate, 'share')} of items.")
            for name, estimate in self.order_consistency.items()
        ]

    def blocks(self, *, show_text: bool) -> list[Block]:
        tally, name = self.written, list(self.tallies)[-1]
        failed, judged = tally.failures.total(), tally.labels.total()
        counts = [(level, tally.labels[level]) for level in tally.levels]
        columns = ["label", "items", f"of the {judged:,} judged"]
        rows = [
            [level, f"{n:,}", percent(n / judged) if judged else "undefined"] for level, n in counts
        ]
        if failed:
            columns.append(f"of all {tally.items:,}, at worst and best")
            for row, (_, n) in zip(rows, counts, strict=True):
                row.append(f"{percent(n / tally.items)} to {percent((n + failed) / tally.items)}")
        blocks: list[Block] = [
            Title(
                f"Wrote {self.output}",
                f"{plural(tally.items, 'item')} by {name}, {failed:,} failed"
                + (f", {tally.not_applicable:,} not applicable" if tally.not_applicable else ""),
            ),
            Table("", columns, rows, _UNCORRECTED),
        ]
        blocks += self._repeats()
        for name, tally in self.tallies.items():
            blocks += [Note(text, "warning") for text in tally.problems(name, show_text=show_text)]
        return [
            *blocks,
            Note(" ".join([self.session.spending(), *self.notes]), "aside"),
        ]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class JudgedCriteria(PerCriterion[Judged]):
    """A file with a verdict for each item and criterion, and the counts for each criterion."""

    @property
    def _worst(self) -> Judged:
        return max(self.results.values(), key=lambda each: each.written.failures.total())

    @property
    def next_step(self) -> str:
        return self._worst.next_step

    def summary(self) -> Mapping[str, object]:
        some = self._worst
        return {
            **header(some.intervals),
            "output": str(some.output),
            "items": some.written.items,
            "broken": self.broken,
            "usage": some.session.usage_dict(),
        }

    def lead(self) -> Sequence[Block]:
        some, rows = self._worst, []
        for name, result in self.results.items():
            tally = result.written
            labels = ", ".join(f"{level}: {tally.labels[level]:,}" for level in tally.levels)
            rows.append([name, labels, f"{tally.not_applicable:,}", f"{tally.failures.total():,}"])
        judged = f"{plural(some.written.items, 'item')} by {list(some.tallies)[-1]}"
        return [
            Title(f"Wrote {some.output}", judged),
            Table("", ["criterion", "labels", "not applicable", "failed"], rows, _UNCORRECTED),
            Note(" ".join([some.session.spending(), *some.notes]), "aside"),
        ]
