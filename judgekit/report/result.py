"""What every command returns: its JSON, its report and its exit status."""

import math
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from judgekit import __version__
from judgekit.data.options import IntervalOptions
from judgekit.errors import JudgeError
from judgekit.report.blocks import Block, Note, Section, Table, is_detail
from judgekit.report.glossary import with_terms_explained
from judgekit.report.paper import Paper
from judgekit.report.record import Record

FORMAT = 1


class Result(ABC):
    """The outcome of a command. It draws itself in a notebook.

    Its public side is `to_dict`, `to_html`, `to_markdown` and `to_svg`. A subclass gives its
    figures as `content` and its report as `blocks`.
    """

    #: Whether its purpose is to show an item, so that the terminal does so unasked.
    is_preview = False
    #: What it was made from. `entry_point` sets it.
    record: Record | None = None

    def to_dict(self, *, show_text: bool = False) -> dict[str, Any]:
        """Return the result as ``--json`` prints it.

        Parameters
        ----------
        show_text : bool, default False
            Whether to include the text of the items that the result cites.

        Returns
        -------
        dict
            Plain values that `json.dumps` takes. docs/reference/json.md describes the keys.
        """
        content = self.content(show_text=show_text)
        if notes := self._input_notes():
            content["notes"] = [*content.get("notes", ()), *notes]
        return content

    @abstractmethod
    def content(self, *, show_text: bool) -> dict[str, Any]:
        """The result's own part of `to_dict`."""

    @abstractmethod
    def blocks(self, *, show_text: bool) -> list[Block]:
        """The report, from its title on, without the next step."""

    @property
    @abstractmethod
    def next_step(self) -> str:
        """What to do now, in a few words."""

    def next_commands(self) -> Sequence[str]:
        """What to run for that, to be shown unwrapped so that it can be pasted."""
        return ()

    @property
    def has_detail(self) -> bool:
        """Whether the report goes on beyond its first screen."""
        return False

    @property
    def broken(self) -> bool:
        """Whether too many judgements failed, or a figure could not be confirmed."""
        return False

    @property
    def exit_status(self) -> int:
        return JudgeError.exit_status if self.broken else 0

    def paper(self) -> Paper | None:
        return None

    def _input_notes(self) -> list[str]:
        return self.record.notes() if self.record else []

    def terminal_blocks(self, *, show_text: bool) -> list[Block]:
        """The report with what must be said of its input files, at the end of its first screen."""
        blocks = with_terms_explained(self.blocks(show_text=show_text))
        at = _end_of_first_screen(blocks)
        return [*blocks[:at], *(Note(note, "aside") for note in self._input_notes()), *blocks[at:]]

    def _report(self, *, show_text: bool) -> list[Block]:
        blocks = self.terminal_blocks(show_text=show_text)
        steps = [Note(next_sentence(self))]
        steps += [Note("\n".join(self.next_commands()), "verbatim")] if self.next_commands() else []
        blocks.insert(_end_of_first_screen(blocks), Section("", steps))
        if paper := self.paper():
            blocks.append(paper.section())
        if self.record:
            blocks.append(self.record.section(self.to_dict()))
        return blocks

    def to_html(self, *, show_text: bool = True) -> str:
        """Return the whole report as one HTML page, which needs no other file.

        Parameters
        ----------
        show_text : bool, default True
            Whether to include the text of the items that the report cites.

        Returns
        -------
        str
        """
        from judgekit.report import html

        return html.render(self._report(show_text=show_text))

    def to_markdown(self, *, show_text: bool = False) -> str:
        """Return the whole report, but for its plots, as GitHub-flavoured Markdown.

        Parameters
        ----------
        show_text : bool, default False
            Whether to include the text of the items that the report cites.

        Returns
        -------
        str
        """
        from judgekit.report import markdown

        return markdown.render(self._report(show_text=show_text))

    def to_svg(self) -> dict[str, str]:
        """Return the report's plots as standalone SVG images.

        Returns
        -------
        dict of str to str
            Each image's text, under the name of the file that ``--svg`` writes it to.
        """
        from judgekit.report import svg

        return svg.render(self.blocks(show_text=False))

    def _repr_html_(self) -> str:
        from judgekit.report import html

        return html.embed(self._report(show_text=True))


def _end_of_first_screen(blocks: Sequence[Block]) -> int:
    return next((at for at, block in enumerate(blocks) if is_detail(block)), len(blocks))


def header(intervals: IntervalOptions | None = None) -> dict[str, Any]:
    """The keys with which a result's JSON starts."""
    drawn = {"confidence": intervals.confidence, "seed": intervals.seed} if intervals else {}
    return {"format": FORMAT, "version": __version__, **drawn}


def command(*words: object) -> str:
    """Return a judgekit command that is safe to paste into a shell."""
    return shlex.join(["judgekit", *map(str, words)])


def next_sentence(result: Result) -> str:
    stop = "" if "judgekit " in result.next_step else "."  # It would be copied with the command.
    return f"Next: {result.next_step}{stop}"


@dataclass(frozen=True, slots=True)
class Records:
    """A long list whose values already have JSON's types, so that `plain` need not walk it."""

    rows: list[dict[str, Any]]


def plain(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Convert figures, at any depth, to the types that JSON has."""
    return {key: _plain(each) for key, each in figures.items()}


def _plain(value: Any) -> Any:
    if type(value) is dict:
        return plain(value)
    if type(value) is Records:
        return value.rows
    if hasattr(value, "to_dict"):  # An estimate, or a figure made of some.
        return _plain(value.to_dict())
    if isinstance(value, Mapping):
        return plain(value)
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StandardResult(Result):
    """A result in the usual layout: its findings, then its warnings and notes, then the detail.

    A subclass has typed fields for its figures, and gives them as `figures` and as `findings`.
    """

    notes: Sequence[str] = ()
    #: Notes that cast doubt on the figures.
    warnings: Sequence[str] = ()

    @abstractmethod
    def figures(self) -> Mapping[str, object]:
        """The keys of its JSON, between the header and the notes. `plain` converts the values."""

    @abstractmethod
    def findings(self) -> Sequence[Block]:
        """Its report from the title on, with any sections of detail."""

    def methods(self) -> str:
        """How the figures were made, as a paragraph for a paper. By default there is none."""
        return ""

    def header(self) -> dict[str, Any]:
        """The keys with which its JSON starts."""
        return header()

    def content(self, *, show_text: bool) -> dict[str, Any]:
        remarks = {"notes": self.notes, "warnings": self.warnings}
        return plain({**self.header(), **self.figures(), **remarks})

    def blocks(self, *, show_text: bool) -> list[Block]:
        findings = self.findings()
        return [
            *(block for block in findings if not is_detail(block)),
            *(Note(warning, "warning") for warning in self.warnings),
            *(Note(note, "aside") for note in self.notes),
            *(replace(s, title=s.title or "In detail") for s in findings if is_detail(s)),
        ]

    def paper(self) -> Paper | None:
        table = next((block for block in self.findings() if isinstance(block, Table)), None)
        return Paper([methods], table) if (methods := self.methods()) else None

    @property
    def has_detail(self) -> bool:
        return any(map(is_detail, self.findings()))
