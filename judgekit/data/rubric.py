"""One question, asked of people and models alike."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from judgekit.data.probes import Probes
from judgekit.data.scale import Scale, fold
from judgekit.errors import InputError, choose_from, listing, quote


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    slots: Mapping[str, str]
    label: str
    reason: str = ""
    type: str = ""
    quote: str = ""


#: What a negative verdict gives as its type.
NO_TYPE = "none"
_TIES = ("tie", "draw", "equal", "same", "both", "neither")


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """What a positive verdict comes with: a type, a quote or both."""

    #: Each type's name, and what it means.
    types: Mapping[str, str] = field(default_factory=dict)
    #: The slot that the quote must be found in.
    quote: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Rubric:
    """A question, the texts that it is asked about, and the answers that it allows.

    Get one from `judgekit.read_rubric`.
    """

    name: str
    question: str
    #: Each slot's name, and the title under which its text is shown.
    slots: Mapping[str, str]
    scale: Scale
    #: What each level of the scale means.
    descriptions: tuple[str, ...]
    guidance: str = ""
    examples: tuple[Example, ...] = ()
    #: The slots that a baseline compares: the text being judged, and what it should resemble.
    compare: tuple[str, ...] = ()
    #: Where it was read from: a bundled rubric's name, or a path.
    source: str = field(default="", compare=False)
    evidence: Evidence | None = None
    #: Two slots to choose between. The levels run from the first's win to the second's.
    candidates: tuple[str, ...] = ()
    #: It is no part of the question, so it tells no two rubrics apart.
    probes: Probes = field(default=Probes(), compare=False)

    def __post_init__(self) -> None:
        if not self.question.strip():
            raise InputError("the question is empty", "Write what the judge should decide")
        if not self.slots:
            raise InputError("there are no slots", "List the texts that the judge reads in [slots]")
        for slot in self.slots:
            if not re.fullmatch(r"\w+", slot):
                raise InputError(f"{quote(slot)} cannot name a slot", "Use letters, digits and _")
        if len(self.scale.levels) < 2:
            raise InputError("there are fewer than two levels", "Add a [[levels]] for each answer")
        self._check_two_slots("compare", self.compare)
        self._check_candidates()
        self.probes.check(self.slots)
        for number, example in enumerate(self.examples, start=1):
            if example.label not in self.scale.levels:
                raise InputError(
                    f"example {number} has the label {quote(example.label)}, which is not a level",
                    choose_from(example.label, self.scale.levels),
                )
            if set(example.slots) != set(self.slots):
                raise InputError(
                    f"example {number} fills the slots {listing(example.slots) or '(none)'}",
                    f"Fill exactly these: {listing(self.slots)}",
                )
        if self.evidence:
            self._check_evidence(self.evidence)
        for number, example in enumerate(self.examples, start=1):
            self._check_evidence_of(example, number)

    def _check_two_slots(self, key: str, named: tuple[str, ...]) -> None:
        if len(named) not in (0, 2):
            raise InputError(f"{key} does not name two slots", "Name two, or leave it out")
        for slot in named:
            if slot not in self.slots:
                raise InputError(
                    f"{key} names {quote(slot)}, which is not a slot", choose_from(slot, self.slots)
                )

    def _check_candidates(self) -> None:
        self._check_two_slots("candidates", self.candidates)
        if len(set(self.candidates)) == 1:
            raise InputError("candidates names one slot twice", "Name two")
        if self.candidates and (self.compare or self.evidence or self.probes.reply):
            raise InputError(
                "a rubric with candidates has no use for compare, [evidence] or a probes' reply",
                "Leave those out",
            )
        tied = [at for at, level in enumerate(self.scale.levels) if fold(level) in _TIES]
        if self.candidates and tied and 2 * tied[0] != len(self.scale.levels) - 1:
            raise InputError(
                "the tie is not the middle level",
                "List the levels from the first candidate's win, through the tie, to the second's",
            )

    def _check_evidence(self, evidence: Evidence) -> None:
        if self.scale.kind != "binary":
            raise InputError("evidence needs a positive level", 'Use scale = "binary"')
        if not (evidence.types or evidence.quote):
            raise InputError("[evidence] is empty", "Give types or quote, or leave it out")
        if evidence.quote is not None and evidence.quote not in self.slots:
            raise InputError(
                f"the quote is to come from {quote(evidence.quote)}, which is not a slot",
                choose_from(evidence.quote, self.slots),
            )
        if len({"", NO_TYPE, *map(fold, evidence.types)}) < len(evidence.types) + 2:
            raise InputError(
                f"a type is blank, is named {NO_TYPE}, or differs from another only in case",
                "Rename it",
            )

    def _check_evidence_of(self, example: Example, number: int) -> None:
        positive = example.label == self.scale.levels[-1]
        wanted = (positive and self.evidence) or Evidence()
        if example.type not in (wanted.types or [""]):
            raise InputError(
                f"example {number} has the type {quote(example.type)}",
                choose_from(example.type, wanted.types) if wanted.types else "Remove it",
            )
        source = example.slots[wanted.quote] if wanted.quote else ""
        if example.quote not in source or (wanted.quote and not example.quote):
            raise InputError(
                f"example {number} has the quote {quote(example.quote)}",
                f"Copy one from its slot {wanted.quote}" if wanted.quote else "Remove it",
            )
