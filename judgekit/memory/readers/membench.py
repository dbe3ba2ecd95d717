"""MemBench (Tan et al., 2025): each item is a conversation with one question about it.

The nested, flat and ``data2test`` layouts are read. The reader was written from the published
layout and two abridged items, since the benchmark's own files were not available.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.data.conversation import join_ids
from judgekit.data.scale import fold
from judgekit.errors import InputError, quote
from judgekit.formats.table import as_text
from judgekit.memory.readers.id_lists import whole_number
from judgekit.memory.readers.records import Record

_USER_KEYS = ("user_message", "user", "message")
_ASSISTANT_KEYS = ("assistant_message", "assistant", "agent")


class TurnPair(NamedTuple):
    """A user's message with the reply to it, which MemBench counts as one turn."""

    #: Its ``sid`` or ``mid``, which others may share; failing those, its position.
    sid: str
    session: str
    text: str
    time: datetime | None = None
    place: str = ""


class Item(NamedTuple):
    """A question, its conversation, and the turns that answer it."""

    item: str
    category: str
    question: str
    pairs: list[TurnPair]
    #: Each id or position, with the session named beside it, if any. Sessions may share ids.
    targets: list[tuple[str, str]]
    where: str


def item_id(category: str, topic: str, tid: str) -> str:
    """Return ``CATEGORY/TOPIC/TID``, without the parts that are empty."""
    return join_ids(*filter(None, map(fold, (category, topic, tid))))


def recognises(first: Record) -> bool:
    """Return whether a file that starts with this record is MemBench."""
    return _holds_item(first.value, depth=3)


def read_items(path: Path, records: Iterable[Record]) -> Iterator[Item]:
    """Yield the items, which may be listed, grouped by topic, or grouped by category and topic.

    Unless the file groups them by category, its name is their category.
    """
    for index, record in enumerate(records):
        if isinstance(record.value, dict) and not _is_item(record.value):
            yield from _grouped(Record(record.value, str(path)), path.stem)
        else:
            yield _item(record, path.stem, "", index)


def _holds_item(value: Any, depth: int) -> bool:
    if isinstance(value, dict) and _is_item(value):
        return True
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return bool(depth) and any(_holds_item(part, depth - 1) for part in inner)


def _is_item(value: dict[str, Any]) -> bool:
    return "message_list" in value or "QA" in value


def _grouped(groups: Record, category: str, *, outermost: bool = True) -> Iterator[Item]:
    for key, value in groups.value.items():
        if outermost and isinstance(value, dict):
            yield from _grouped(Record(value, f"{groups.where}, {key}"), key, outermost=False)
        else:
            for index, record in enumerate(groups.members(key, f"{key}, item")):
                yield _item(record, category, key, index)


def _item(record: Record, category: str, topic: str, index: int) -> Item:
    qa = Record(record.get("QA"), f"{record.where}, QA")
    name = item_id(category, topic, record.optional("tid") or str(index))
    pairs: list[TurnPair] = []
    for session, part in enumerate(record.members("message_list", "message_list entry")):
        nested = isinstance(part.value, list)
        for turn in part.under("turns").members("turns", "turn") if nested else [part]:
            pairs.append(_pair(turn, str(session if nested else 0), len(pairs)))
    targets = list(map(_target, qa.members("target_step_id", "target")))
    return Item(name, fold(category), qa.name("question"), pairs, targets, record.where)


def _pair(turn: Record, session: str, position: int) -> TurnPair:
    if isinstance(turn.value, str):
        return TurnPair(str(position), session, turn.under("text").text("text"))
    if not any(map(turn.has, (*_USER_KEYS, *_ASSISTANT_KEYS))):
        raise InputError(
            "the turn has no text",
            "Give it user_message and assistant_message, user and assistant, or message",
            where=turn.where,
        )
    message, reply = turn.optional(*_USER_KEYS), turn.optional(*_ASSISTANT_KEYS)
    sid = whole_number(turn.optional("sid", "mid") or str(position), turn.where)
    text = f"[User] {message} [Assistant] {reply}" if reply else message
    return TurnPair(sid, session, text, _time(turn.optional("time")), turn.optional("place"))


def _time(text: str) -> datetime | None:
    """Parse a time like ``'2024-10-01 08:00' Tuesday``, leniently: no score depends on it."""
    if match := re.search(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", text):
        with suppress(ValueError):
            return datetime.fromisoformat(match[0])
    return None


def _target(target: Record) -> tuple[str, str]:
    parts = target.value if isinstance(target.value, list) else [target.value]
    if len(parts) not in (1, 2):
        raise InputError(
            f"{quote(parts)} is not a target", "Write it as ID or [ID, SESSION]", where=target.where
        )
    number, *session = (whole_number(as_text(part), target.where) for part in parts)
    return number, "".join(session)
