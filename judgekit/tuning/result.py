"""What `tune` returns, with and without ``--dry-run``, and its JSON."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from judgekit.agreement.sequential import look_confidence
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.judge import Judge
from judgekit.data.options import Margin
from judgekit.formats.rubric_file import rubric_text
from judgekit.gating.checks import GateCheck, difference_check
from judgekit.gating.criteria import CriteriaGate
from judgekit.gating.result import Gate, GateResult
from judgekit.judge.dry_run import Preview
from judgekit.report.blocks import Block
from judgekit.report.paper import Paper
from judgekit.report.result import Result, header, plain
from judgekit.tuning import report
from judgekit.tuning.evaluation import Budget
from judgekit.tuning.options import rubric_beside

Decision = Literal["improved", "not_shown", "broken"]

#: An improvement is shown if the interval at this level lies above zero.
_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Tuned(Result):
    """The outcome of `tune`.

    Beside the methods of every result, its public side has `decision`, the tuned `judge`, and the
    `gate` that compared it with the untuned one.
    """

    is_preview = True

    judge: Judge
    gate: GateResult
    #: The criterion that was tuned, if the rubric has several.
    criterion: str
    untuned: Judge
    output: Path
    budget: Budget
    #: Each candidate's kappa on the scoring items, the untuned judge's first.
    dev_kappas: Sequence[float]
    #: The ids of the items that became worked examples.
    examples: Sequence[str]
    #: How many tuned judges have been tried on the test split.
    tried: int
    notes: Sequence[str]
    calibrate_command: str

    def __repr__(self) -> str:
        return f"<{self.output}, tuned with {self.budget.optimiser}: {self.decision}>"

    @property
    def own_gate(self) -> Gate:
        """The gate on the question that was tuned."""
        gate = self.gate
        own = gate.results[self.criterion] if isinstance(gate, CriteriaGate) else gate
        assert isinstance(own, Gate)
        return own

    @property
    def decision(self) -> Decision:
        """One of "improved", "not_shown" and "broken"."""
        if self.gate.broken:
            return "broken"
        is_shown = self.superiority and self.superiority.outcome == "pass"
        return "improved" if is_shown else "not_shown"

    @cached_property
    def superiority(self) -> GateCheck | None:
        """The test that kappa rose on the test split, or None if the judge is unchanged."""
        if (pair := self.own_gate.comparison.pair) is None:
            return None
        confidence = max(_CONFIDENCE, look_confidence(self.own_gate.comparison.look, 1))
        if pair.confidence != confidence:
            pair = pair.for_decisions(confidence)
        return difference_check(pair, Margin())

    @property
    def gain(self) -> Estimate:
        """The change in kappa, with an interval that allows for the failed judgements."""
        if (check := self.superiority) is None:
            return undefined("the judge is unchanged")
        return check.worst_case_estimate if check.worst_case_interval else check.estimate

    @cached_property
    def diff(self) -> list[str]:
        """The lines of a unified diff from the untuned rubric to the tuned one."""
        old, new = (rubric_text(judge.rubric).split("\n") for judge in (self.untuned, self.judge))
        names = self.untuned.rubric.name, str(rubric_beside(self.output))
        return list(difflib.unified_diff(old, new, *names, n=1, lineterm=""))

    @property
    def has_detail(self) -> bool:
        return self.gate.has_detail

    @property
    def broken(self) -> bool:
        return self.gate.broken

    @property
    def next_step(self) -> str:
        return report.next_step(self)

    def next_commands(self) -> list[str]:
        is_usable = self.decision == "improved" and self.gate.decision != "fail"
        return [self.calibrate_command] if is_usable else []

    def content(self, *, show_text: bool) -> dict[str, Any]:
        content = {
            **header(self.own_gate.comparison.options.intervals),
            "decision": self.decision,
            "reasons": report.reasons(self),
            "difference": self.gain,
            **({"criterion": self.criterion} if self.criterion else {}),
            "optimiser": self.budget.optimiser,
            "output": str(self.output),
            "fingerprint": self.judge.fingerprint,
            "changes": self.own_gate.changes,
            "examples": self.examples,
            "split": self.budget.split,
            "dev_kappas": self.dev_kappas,
            "tried": self.tried,
            "notes": [note.text for note in report.notes(self)],
            "commands": self.next_commands(),
            "gate": self.gate.to_dict(show_text=show_text),
        }
        return plain(content | ({"diff": "\n".join(self.diff)} if show_text else {}))

    def blocks(self, *, show_text: bool) -> list[Block]:
        return report.blocks(self, show_text=show_text)

    def paper(self) -> Paper:
        return report.paper(self)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class TuningPreview(Result):
    """The outcome of a dry run: the split, and the most that the search and gate would spend."""

    is_preview = True

    #: The dry run of the untuned judge on the scoring items, which has its first prompt.
    untuned: Preview
    budget: Budget
    input_tokens: int
    cost: float | None
    notes: Sequence[str]

    @property
    def next_step(self) -> str:
        return self.untuned.next_step

    def content(self, *, show_text: bool) -> dict[str, Any]:
        budget, content = self.budget, self.untuned.to_dict(show_text=show_text)
        (judge,) = content.pop("judges").values()
        return content | {
            "optimiser": budget.optimiser,
            "candidates": budget.candidates,
            "split": budget.split.to_dict(),
            "calls": {"search": budget.search_calls, "gate": budget.gate_calls},
            "input_tokens": self.input_tokens,
            "cost": self.cost,
            "notes": list(self.notes),
            **({"prompt": judge["prompt"]} if show_text else {}),
        }

    def blocks(self, *, show_text: bool) -> list[Block]:
        return report.preview_blocks(self, show_text=show_text)
