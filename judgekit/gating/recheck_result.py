"""What ``gate --recheck`` returns: its decision, its report and its JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.agreement.drift import FEWEST_FLIPS, DriftTest
from judgekit.errors import listing, plural
from judgekit.gating import report
from judgekit.gating.checks import Decision
from judgekit.gating.criteria import overall_decision
from judgekit.gating.options import GateOptions
from judgekit.gating.result import GateResult
from judgekit.report import junit
from judgekit.report.blocks import Badge, Block, Note, Section, Title, Verdict
from judgekit.report.criteria import gathered
from judgekit.report.numbers import p_value
from judgekit.report.result import command, header, plain
from judgekit.report.wording import with_age

_BADGES = {
    "pass": Badge("NO CHANGE SHOWN", "good"),
    "fail": Badge("CHANGED", "bad"),
    "broken": report.BADGES["broken"],
}
_AGAINST_LABELS = {
    "pass": "passes the policy's gate, so it may be accepted",
    "fail": "fails the policy's gate",
    "inconclusive": "is neither shown to pass the policy's gate nor to fail it",
    "broken": "cannot be gated",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Drift:
    """How the fresh runs compare with the record, on one question."""

    test: DriftTest
    has_changed: bool
    is_advisory: bool
    #: The number of different items that every run answered.
    items: int
    #: Those on which the first fresh run differs from the record.
    flipped: Sequence[str]
    #: The number on which the first two fresh runs differ, if there were two.
    noise: int | None
    #: The most judgements that failed in one fresh run, whether that is too many, and why they did.
    failed: int
    is_broken: bool
    problems: Sequence[str]
    recorded_versions: Sequence[str]
    fresh_versions: Sequence[str]

    @property
    def decision(self) -> Decision:
        return "fail" if self.has_changed else "broken" if self.is_broken else "pass"

    @property
    def reason(self) -> str:
        if self.decision == "broken":
            return f"{plural(self.failed, 'fresh judgement')} failed or were not made."
        found = f"{len(self.flipped):,} of {plural(self.items, 'verdict')} differ from the record"
        if self.noise is None and len(self.flipped) >= FEWEST_FLIPS:
            return f"{found}, and one fresh run cannot tell a change from noise."
        if self.noise is None:
            few = f", and it takes {FEWEST_FLIPS} to tell a change from noise"
            return f"{found}{few if self.flipped else ''}."
        runs = plural(self.test.fresh_runs, "fresh run")
        return (
            f"{found}, and two fresh runs differ on {self.noise:,}. Over {runs}, that is "
            f"{'beyond' if self.has_changed else 'not shown to be beyond'} the judge's own noise "
            f"({p_value(self.test.p_value)})."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "decision": self.decision,
            "items": self.items,
            "flips": len(self.flipped),
            "flipped": [{"item": item} for item in self.flipped],
            "flips_between_fresh_runs": self.noise,
            "fresh_runs": self.test.fresh_runs,
            "p_value": self.test.p_value,
            "failed": self.failed,
            "model_versions": {"recorded": self.recorded_versions, "fresh": self.fresh_versions},
        }


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Recheck(GateResult):
    """The outcome of a recheck. It fails if a change is shown, whether for better or for worse."""

    judge: str
    model: str
    #: By criterion, or under an empty name for the only question.
    drifts: Mapping[str, Drift]
    #: If a change is shown, the policy's gate on the first fresh run, with the record as baseline.
    gate: GateResult | None
    decided_under: GateOptions
    accept_command: str

    def __repr__(self) -> str:
        return f"<Recheck of {self.judge}: {self.decision}>"

    @property
    def decision(self) -> Decision:
        return overall_decision(d.decision for d in self.drifts.values() if not d.is_advisory)

    @property
    def broken(self) -> bool:
        return self.decision == "broken"

    @property
    def is_unchanged(self) -> bool:
        return self.decision == "pass"

    @property
    def labelling(self) -> None:
        return None

    @property
    def options(self) -> GateOptions:
        return self.decided_under

    @property
    def reasons(self) -> list[str]:
        reasons = [
            f"{name}{' (advisory)' if drift.is_advisory else ''}: {drift.reason}"
            if name
            else drift.reason
            for name, drift in self.drifts.items()
        ]
        if self.gate:
            outcome = _AGAINST_LABELS[self.gate.decision]
            reasons.append(f"As it is now, it {outcome}. {self.gate.reasons[0]}")
        return reasons

    @property
    def warnings(self) -> list[str]:
        return gathered({name: [*self._warnings(drift)] for name, drift in self.drifts.items()})

    def _warnings(self, drift: Drift) -> Iterator[str]:
        old, new = drift.recorded_versions, drift.fresh_versions
        if old and new and old != new:
            yield f"{self.model} now answers as {listing(new)}; the record is of {listing(old)}."
        yield from drift.problems if drift.failed else ()

    @property
    def _is_accepted(self) -> bool:
        return bool(self.policy and self.policy.accepted)

    @property
    def next_step(self) -> str:
        if self._is_accepted:
            return "commit the policy's folder, and drop the earlier model's cached verdicts"
        if self.gate and self.gate.exit_status:
            return "pin the earlier model's version, or gate another judge; or else accept it"
        usual = {"pass": "nothing", "fail": "make this the record", "broken": "run it again"}
        return usual[self.decision]

    def next_commands(self) -> Sequence[str]:
        if self._is_accepted:
            return [command("cache", "clear", "--model", self.model)]
        if self.decision != "fail" or not self.gate:
            return []
        return [self.accept_command + (" --force" if self.gate.exit_status else "")]

    def junit_tests(self) -> list[junit.Test]:
        return [report.decision_test(self, [*self.reasons, *self.warnings])]

    @property
    def has_detail(self) -> bool:
        return self.gate is not None

    def blocks(self, *, show_text: bool) -> list[Block]:
        day = self.policy and self.policy.recorded_on
        blocks: list[Block] = [
            Title(f"Recheck of {self.judge}", f"recorded on {with_age(day)}" if day else ""),
            Verdict("Has its model changed?", _BADGES[self.decision], "", self.reasons),
            *(Note(warning, "warning") for warning in self.warnings),
            *([Note("The fresh verdicts are now the record.")] if self._is_accepted else []),
        ]
        if self.gate:
            parts = self.gate.blocks(show_text=show_text)
            blocks.append(Section("The fresh run against the record", parts))
        return blocks

    def content(self, *, show_text: bool) -> dict[str, Any]:
        figures = self.drifts[""].to_dict() if "" in self.drifts else {"per_criterion": self.drifts}
        return plain(
            {
                **header(),
                "recheck": True,
                **figures,
                "decision": self.decision,
                "reasons": self.reasons,
                "gate": self.gate and self.gate.content(show_text=show_text),
                "commands": self.next_commands(),
                "policy": self.policy,
                "warnings": self.warnings,
            }
        )
