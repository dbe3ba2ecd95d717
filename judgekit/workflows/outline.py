"""The result of a step that changes files, or describes them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.errors import InputError
from judgekit.report.blocks import Block, Note
from judgekit.workflows.result import FORMAT, Result, plain


@dataclass(frozen=True, kw_only=True)
class Outline(Result):
    facts: Mapping[str, Any]
    shown: Sequence[Block]
    then: str
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: Whether some of the input was refused, though the rest was taken.
    refused: bool = False

    def to_dict(self, *, show_text: bool = False) -> dict[str, Any]:
        return plain(
            {"format": FORMAT, **self.facts, "notes": self.notes, "warnings": self.warnings}
        )

    def blocks(self, *, show_text: bool) -> list[Block]:
        return [
            *self.shown,
            *(Note(warning, "warning") for warning in self.warnings),
            *(Note(note, "aside") for note in self.notes),
        ]

    @property
    def next_step(self) -> str:
        return self.then

    @property
    def exit_status(self) -> int:
        return InputError.exit_status if self.refused else 0


def command(*words: object) -> str:
    """A judgekit command, safe to paste into a shell."""
    return shlex.join(["judgekit", *map(str, words)])
