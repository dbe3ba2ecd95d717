"""Turns as a judge and an annotator read them: as text, in a context window, and as items."""

import json
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from judgekit.data.conversation import Turn, join_ids
from judgekit.data.scale import format_number
from judgekit.formats.verdicts import UNJUDGED
from judgekit.memory.corpus import Corpus
from judgekit.memory.options import WINDOW

#: The columns that can fill a slot. A rubric that reads ``message`` is asked only of the user's.
SLOT_COLUMNS = ("context", "turn", "message", "role", "speaker", "date")
_ITEM_FORMAT = 1
_NO_TURNS = "[No turns are shown]"


class Window(NamedTuple):
    """A turn, and the transcript of the turns just before it."""

    turn: Turn
    context: str


def windows(turns: Iterable[Turn], size: int = WINDOW) -> Iterator[Window]:
    """Yield each turn with up to ``size`` before it, which may cross sessions but never people.

    >>> turns = [Turn("ann", "1", "user", "Night."), Turn("ann", "2", "user", "Morning.")]
    >>> print(list(windows(turns))[-1].context)
    [The first session starts]
    User: Night.
    [A new session starts]
    """
    context, last = deque[str](), None
    for turn in turns:
        heading = []
        if last is None or last.person != turn.person:
            context.clear()
            heading = [_session_heading("The first", turn)]
        elif last.session != turn.session:
            heading = [_session_heading("A new", turn)]
        yield Window(turn, "\n".join([*context, *heading]) or _NO_TURNS)
        context.append("\n".join([*heading, format_turn(turn)]))
        if len(context) > size:
            context.popleft()
        last = turn


def transcript(turns: Iterable[Turn]) -> str:
    """Write out turns that need not be consecutive, each with its date."""
    return "\n".join(map(format_dated_turn, turns)) or _NO_TURNS


def format_turn(turn: Turn) -> str:
    """Write a turn after its speaker. Further lines are indented, so none can pass for a turn."""
    return "\n    ".join(turn.with_speaker.splitlines())


def format_dated_turn(turn: Turn) -> str:
    """Write a turn after its date, if it has one."""
    return (f"({turn.time.date()}) " if turn.time else "") + format_turn(turn)


@dataclass(frozen=True, slots=True)
class TurnItems:
    """The turns of a corpus that are to be judged. Iterating yields the slots of each.

    Each is a line of ``OUT.turns.jsonl``. It has ``item``, ``person``, ``session``, ``position``,
    ``date``, ``role``, ``speaker``, the rubric's slots and ``rubric``.
    """

    corpus: Corpus
    window: int
    roles: Collection[str]
    #: The column for each slot.
    columns: Mapping[str, str]

    def __len__(self) -> int:
        return sum(self.corpus.roles[role] for role in self.roles)

    def __iter__(self) -> Iterator[Mapping[str, str]]:
        return ({slot: row[name] for slot, name in self.columns.items()} for row in self.rows())

    def rows(self) -> Iterator[dict[str, str]]:
        """Yield each as an item, with a column for each slot too, so an annotator needs no map.

        An item also lists the turns just before it that are not judged, so that an audit can show
        its annotators the whole conversation.
        """
        unjudged: list[Turn] = []
        text_column = "message" if "message" in self.columns.values() else "turn"
        for turn, context in windows(self.corpus, self.window):
            if unjudged and unjudged[-1].person != turn.person:
                unjudged.clear()
            if turn.role not in self.roles:
                unjudged.append(turn)
                continue
            row = {
                "item": turn.id,
                "person": turn.person,
                "session": join_ids(turn.person, turn.session),
                "position": "" if turn.position is None else format_number(turn.position),
                "date": _date(turn),
                "role": turn.role,
                "speaker": turn.speaker or turn.role,
                "context": context,
                text_column: turn.with_speaker,
            }
            if "turn" in self.columns.values():
                row["turn"] = row[text_column]
            if unjudged:
                row[UNJUDGED] = json.dumps(list(map(_unjudged, unjudged)), ensure_ascii=False)
                unjudged.clear()
            yield row | {s: row[name] for s, name in self.columns.items() if s not in row}


def _unjudged(turn: Turn) -> dict[str, str]:
    session = join_ids(turn.person, turn.session)
    return {"session": session, "date": _date(turn), "turn": turn.with_speaker}


def _date(turn: Turn) -> str:
    return turn.time.date().isoformat() if turn.time else ""


def item_line(row: Mapping[str, str], rubric: str) -> str:
    """Return an item as a line of JSON Lines, which any command that takes items can read."""
    return json.dumps({**row, "rubric": rubric, "format": _ITEM_FORMAT}) + "\n"


def _session_heading(which: str, turn: Turn) -> str:
    return f"[{which} session starts{f' on {turn.time.date()}' if turn.time else ''}]"
