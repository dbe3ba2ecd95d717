"""One question, asked of people and models alike."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from judgekit.data.scale import Scale
from judgekit.errors import InputError, choose_from, listing, quote


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    slots: Mapping[str, str]
    label: str
    reason: str = ""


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
        if len(self.compare) not in (0, 2):
            raise InputError("compare does not name two slots", "Name two, or leave it out")
        for slot in self.compare:
            if slot not in self.slots:
                raise InputError(
                    f"compare names {quote(slot)}, which is not a slot",
                    choose_from(slot, self.slots),
                )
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
