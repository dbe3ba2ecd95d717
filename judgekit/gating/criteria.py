"""A gate on several criteria: a one-question gate for each, and the decision that they add up to.

The candidate passes only if every criterion does, which is an intersection-union test (Berger,
1982) and needs no correction. It fails if any criterion does, so those share one chance of a false
alarm: see `judgekit.gating.checks.assess`. `tests.benchmarks.gate` measures both error rates.

Criteria are keyed by name throughout. A gate with one question has just that, under an empty name.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from judgekit.dataset.criteria import naming_criterion
from judgekit.dataset.files import DataFiles
from judgekit.dataset.queue import Labelling
from judgekit.errors import InputError, listing, plural
from judgekit.formats.table import normalise_name
from judgekit.gating import reasons, report
from judgekit.gating.checks import Decision
from judgekit.gating.comparison import Question, load_sides
from judgekit.gating.options import GateOptions
from judgekit.gating.result import Gate, GateResult
from judgekit.judge.sources import JudgeSource
from judgekit.report import junit
from judgekit.report.blocks import Badge, Block, Note, Table, Title, Verdict
from judgekit.report.criteria import PerCriterion, gathered
from judgekit.report.paper import Paper
from judgekit.report.result import header

#: One criterion's share of the files, and of the judges.
Part: TypeAlias = tuple[DataFiles, list[JudgeSource]]

#: The first of these that any criterion has is the gate's decision.
_PRECEDENCE: tuple[Decision, ...] = ("fail", "broken", "inconclusive", "pass")
#: Of the criteria that decided a gate, so many get their reasons on the first screen.
_MAX_EXPLAINED = 4


def load_questions(
    parts: Mapping[str, Part],
    candidate: JudgeSource,
    options: GateOptions | Mapping[str, GateOptions],
    *,
    advisory: Collection[str] = (),
    needs_text: bool = True,
) -> dict[str, Question]:
    """Load each part. ``candidate`` is that side as it was before it was divided."""
    if len(advisory) == len(parts):
        raise InputError(
            "every criterion is advisory, so nothing would decide the gate",
            "Remove advisory = true from one of them",
        )
    loaded = {}
    for name, (files, sides) in parts.items():
        with naming_criterion(name):
            loaded[name] = load_sides(files, sides, needs_text=needs_text)
    return {
        name: Question(
            options=options if isinstance(options, GateOptions) else options[name],
            sides=sides,
            dataset=dataset,
            is_advisory=name in advisory,
            family_size=len(parts) - len(advisory),
            warnings=[
                *dict.fromkeys(w for side in sides if side.judge for w in side.judge.warnings),
                *_ungated_warning(candidate, parts),
            ],
        )
        for name, (dataset, sides) in loaded.items()
    }


def _ungated_warning(side: JudgeSource, gated: Collection[str]) -> Iterator[str]:
    known, asked = {*map(normalise_name, gated)}, side.judge.criteria if side.judge else ()
    if others := [name for name in asked if normalise_name(name) not in known]:
        yield f"{side.name} is also asked {listing(others)}, which this gate does not check."


def overall_decision(decisions: Iterable[Decision]) -> Decision:
    """Return the decision that those of the criteria add up to."""
    return min(decisions, key=_PRECEDENCE.index)


def combine(gates: Mapping[str, Gate]) -> GateResult:
    """Return the outcome of the whole gate, with the next step of the criterion that decides it."""
    if "" in gates:
        return gates[""]
    whole = CriteriaGate(results=gates)
    if whole.decision == "pass":
        return whole
    hardest = gates[whole.deciding[0]]
    return replace(whole, commands=hardest.commands, advice=hardest.advice)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CriteriaGate(PerCriterion[Gate], GateResult):
    """The outcome of a gate on several criteria. ``results`` has that of each."""

    def __repr__(self) -> str:
        title = self._title()
        return f"<{title.text}, {title.subtitle}: {self.decision}>"

    @property
    def _binding(self) -> dict[str, Gate]:
        return {name: g for name, g in self.results.items() if not g.comparison.is_advisory}

    @property
    def _first(self) -> Gate:
        return next(iter(self.results.values()))

    @property
    def decision(self) -> Decision:
        return overall_decision(gate.decision for gate in self._binding.values())

    @cached_property
    def deciding(self) -> list[str]:
        """The criteria whose decision is the gate's, with the hardest to settle first."""

        def ease(name: str) -> tuple[bool, int]:
            gate = self.results[name]
            return bool(gate.commands), -gate.needed.items_by_disagreement if gate.needed else 0

        names = [name for name, gate in self._binding.items() if gate.decision == self.decision]
        return sorted(names, key=ease)

    @property
    def is_unchanged(self) -> bool:
        return all(gate.is_unchanged for gate in self.results.values())

    @property
    def options(self) -> GateOptions:
        return self._first.options

    @property
    def labelling(self) -> Labelling | None:
        return self._first.labelling

    @property
    def broken(self) -> bool:
        return any(gate.broken for gate in self._binding.values())

    @property
    def has_detail(self) -> bool:
        return not self.is_unchanged

    @cached_property
    def reasons(self) -> list[str]:
        """What decided it, and then what else there is to know of each criterion."""
        if self.is_unchanged:
            return ["The judge is unchanged on every criterion."]
        others = {n: g for n, g in self.results.items() if n not in self.deciding}
        return [
            *self._deciding_reasons(),
            *(
                f"{name}{' (advisory)' if gate.comparison.is_advisory else ''}: {gate.reasons[0]}"
                for name, gate in others.items()
                if gate.decision in ("fail", "broken")
            ),
        ]

    def _deciding_reasons(self) -> Iterator[str]:
        if self.decision == "pass":
            which = "" if len(self.deciding) == len(self.results) else " that is not advisory"
            yield f"It passes on every criterion{which}: {listing(self.deciding)}."
            yield from [self.labelling.describe()] if self.labelling else ()
            return
        for name in self.deciding[:_MAX_EXPLAINED]:
            gate = self.results[name]
            sentences = gate.reasons if gate.broken else gate.reasons[:1]
            if name == self.deciding[0] and gate.decision == "inconclusive":
                sentences += gate.reasons[1:][-1:]  # The last says what would settle it.
            yield f"{name}: {' '.join(sentences)}"
        if more := self.deciding[_MAX_EXPLAINED:]:
            yield f"The same goes for {listing(more)}."

    @property
    def changes(self) -> list[str]:
        """What differs between the two judges' set-ups."""
        return gathered({name: gate.changes for name, gate in self.results.items()})

    @property
    def warnings(self) -> list[str]:
        of_policy = [note.text for note in self.policy_notes if note.kind == "warning"]
        return gathered({name: gate.warnings for name, gate in self.results.items()}) + of_policy

    @property
    def _items(self) -> int:
        golds = (gate.comparison.dataset.gold for gate in self.results.values())
        return len({item for gold in golds for item in gold.ratings.items})

    def _title(self) -> Title:
        count = len(self.results)
        facts = f"{plural(self._items, 'item')}, {count} {'criteria' if count > 1 else 'criterion'}"
        return Title(report.title(self._first.comparison).text, facts)

    def table(self, without: str = "") -> Table:
        """Return a line for each criterion, but for any that is named."""
        rows: list[list[str | Badge]] = [
            [
                f"{name} (advisory)" if gate.comparison.is_advisory else name,
                report.BADGES[gate.decision],
                *report.kappa_cells(gate),
            ]
            for name, gate in self.results.items()
            if name != without
        ]
        caption = f"Intervals are {self.options.intervals.percent} unless marked."
        if any(g.comparison.dataset.gold.ratings.scale.graded for g in self.results.values()):
            caption += " The κ of a graded criterion is quadratic."
        if len(self._binding) > 1:
            caption += " A criterion fails only if it is shown to, allowing for their number."
        columns = ["criterion", "decision", "baseline κ", "candidate κ", "change"]
        return Table("", columns, rows, caption)

    def lead(self) -> list[Block]:
        gloss = "which only warns" if self.only_warns else ""
        losses = [f"{name} by {g.shown_loss}" for name, g in self.results.items() if g.shown_loss]
        if losses and self.decision == "pass":
            gloss = f"but shown to be worse: on {'; on '.join(losses)}"
        inapplicable = {
            name: list(reasons.inapplicable_verdicts(gate.comparison, gate.assessment))
            for name, gate in self.results.items()
        }
        return [
            self._title(),
            *self._first.comparison.roles.blocks(),
            Verdict(report.QUESTION, report.BADGES[self.decision], gloss, self.reasons),
            *([] if self.is_unchanged else [self.table()]),
            *map(Note, gathered(inapplicable)),
            *([Note(f"Changed: {'; '.join(self.changes)}.")] if self.changes else []),
            *self.policy_notes,
        ]

    def summary(self) -> dict[str, object]:
        needed = self.results[self.deciding[0]].needed
        return {
            **header(self.options.intervals),
            "decision": self.decision,
            "reasons": self.reasons,
            "items": self._items,
            "advisory": [name for name in self.results if name not in self._binding],
            "labels_needed": needed and needed.labels,
            "commands": self.commands,
            "unchanged": self.is_unchanged,
            "changes": self.changes,
            **({"policy": self.policy} if self.policy else {}),
            **self.queue_json(),
        }

    def content(self, *, show_text: bool) -> dict[str, Any]:
        return super().content(show_text=show_text) | {"warnings": self.warnings}

    def junit_tests(self) -> list[junit.Test]:
        """An advisory criterion's tests that do not pass are skipped, so that CI stays green."""
        detail = [*self.reasons, *self.changes, *self.warnings, *self.commands]
        tests = [report.decision_test(self, detail)]
        for name, gate in self.results.items():
            for test in gate.junit_tests():
                is_excused = gate.comparison.is_advisory and test.status != "passed"
                status = "skipped" if is_excused else test.status
                tests.append(replace(test, name=f"{name}: {test.name}", status=status))
        return tests

    def paper(self) -> Paper:
        methods = gathered({n: report.methods(g.comparison) for n, g in self.results.items()})
        if self.is_unchanged:
            return Paper(methods, None)
        rule = (
            f"Each criterion was tested apart. A pass required all of {listing(self._binding)}, "
            "and a failure was Bonferroni-corrected for their number."
        )
        return Paper([*methods, rule], self.table())
