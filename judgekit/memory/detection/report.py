"""What `detect` returns, and its report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgekit.data.judge import Judge
from judgekit.data.ratings import Verdict
from judgekit.errors import plural
from judgekit.formats.verdicts import turns_beside
from judgekit.judge.result import Judged
from judgekit.report import blocks
from judgekit.report.blocks import Badge, Block, Note, Table, Title
from judgekit.report.numbers import percent
from judgekit.report.result import command, plain

_MAX_EXAMPLES = 5
_UNAUDITED = (
    "The flag rate is not the prevalence: it counts the detector's false alarms and leaves out its "
    "misses, and where moments are rare either can outnumber the true flags. An audit counts both."
)
_MOSTLY_FLAGS = " Only a flag can fail for its type or quote, so failures may be mostly flags."


@dataclass(slots=True)
class FlagCounts:
    """Running counts over turns that come a person and a session at a time."""

    people: int = 0
    sessions: int = 0
    #: By role, the turns that have a label and those that are flagged.
    judged: Counter[str] = field(default_factory=Counter)
    flagged: Counter[str] = field(default_factory=Counter)
    types: Counter[str | None] = field(default_factory=Counter)
    examples: list[Verdict] = field(default_factory=list)
    _last: Mapping[str, str] = field(default_factory=dict)

    def add(self, row: Mapping[str, str], verdict: Verdict, *, flagged: bool) -> None:
        """Count a turn and its verdict."""
        self.people += row["person"] != self._last.get("person")
        self.sessions += row["session"] != self._last.get("session")
        self._last = row
        self.judged[row["role"]] += verdict.label is not None
        if flagged:
            self.flagged[row["role"]] += 1
            self.types[verdict.type] += 1
            if verdict.quote and len(self.examples) < _MAX_EXAMPLES:
                self.examples.append(verdict)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Detected(Judged):
    """A detector's flags on every turn: their counts, and the files that hold them."""

    judge: Judge
    window: int
    flags: FlagCounts
    warnings: Sequence[str]

    @property
    def next_step(self) -> str:
        audit = command("round", "new", "audit", self.output, "--annotators", "A,B")
        if self.written.failures:
            return f"run this again to retry just the failures, then audit it with: {audit}"
        return f"audit it with: {audit}"

    @property
    def _types(self) -> dict[str, int]:
        evidence = self.judge.evidence
        return {name: self.flags.types[name] for name in (evidence.types if evidence else ())}

    def content(self, *, show_text: bool) -> dict[str, Any]:
        flags, judged = self.flags, self.flags.judged.total()
        figures = {
            "turns": str(turns_beside(self.output)),
            "rubric": self.judge.rubric.name,
            "fingerprint": self.judge.fingerprint,
            "window": self.window,
            "people": flags.people,
            "sessions": flags.sessions,
            "judged": judged,
            "flagged": flags.flagged.total(),
            "flag_rate": flags.flagged.total() / judged if judged else None,
            "types": self._types,
            "roles": {
                role: {"judged": count, "flagged": flags.flagged[role]}
                for role, count in flags.judged.items()
            },
            "caution": _UNAUDITED,
            "warnings": self.warnings,
        }
        return Judged.content(self, show_text=show_text) | plain(figures)

    def blocks(self, *, show_text: bool) -> list[Block]:
        ((name, tally),) = self.tallies.items()
        flags, failed = self.flags, tally.failures.total()
        people = plural(flags.people, "person")
        report: list[Block] = [
            Title(
                f"Wrote {self.output} and {turns_beside(self.output)}",
                f"{plural(tally.items, 'turn')} in {plural(flags.sessions, 'session')} of "
                f"{people}, by {name} on {self.judge.rubric.name}, {failed:,} failed",
            ),
            self._flag_table(),
            *self._repeats(),
        ]
        if show_text and flags.examples:
            rows = [[v.item, v.type or "", v.quote or ""] for v in flags.examples]
            report.append(Table("The first flags", ["item", "type", "quote"], rows))
        if failed:
            report.append(Note(self._failure_bounds(), "warning"))
        problems = tally.problems(name, show_text=show_text)
        report += [Note(text, "warning") for text in (*problems, *self.warnings)]
        answer = Badge("NOT UNTIL AUDITED", "open")
        return [
            *report,
            blocks.Verdict("Can this rate be quoted?", answer, reasons=[_UNAUDITED]),
            Note(" ".join(self._asides()), "aside"),
        ]

    def _flag_table(self) -> Table:
        flags, judged = self.flags, self.flags.judged.total()
        counts = [("all", flags.flagged.total(), judged)]
        counts += [(f"type {name}", count, judged) for name, count in self._types.items()]
        if self._types and flags.types[None]:
            counts.append(("by threshold, with no type", flags.types[None], judged))
        if len(flags.judged) > 1:
            roles = sorted(flags.judged.items(), reverse=True)
            counts += [(f"the {role}'s turns", flags.flagged[role], of) for role, of in roles]
        rows = [
            [what, f"{count:,}", f"{of:,}", percent(count / of) if of else "undefined"]
            for what, count, of in counts
        ]
        return Table("", ["flags", "flagged", "of judged", "raw rate"], rows)

    def _failure_bounds(self) -> str:
        flagged, tally = self.flags.flagged.total(), self.written
        at_most = flagged + tally.failures.total()
        return (
            f"With the failed turns, the raw rate is between {percent(flagged / tally.items)} and "
            f"{percent(at_most / tally.items)}." + (_MOSTLY_FLAGS if self.judge.evidence else "")
        )

    def _asides(self) -> list[str]:
        sentences = [f"Each turn was read with up to {plural(self.window, 'turn')} before it."]
        if self.judge.rubric.evidence and not self.judge.evidence:
            sentences.append("This judge gives labels only, with no type or quote.")
        if not self.judge.is_baseline:
            sentences.append(self.session.spending())
        return [*sentences, *self.notes]
