"""OpenAI-style lists of messages: bare, or under ``messages`` beside whose they are and when.

A file is one list of messages, or has a row for each conversation. The person is named by a key
such as ``user_id``, beside ``messages`` or in ``metadata``.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from judgekit.data.conversation import Turn
from judgekit.formats.table import normalise_name
from judgekit.memory.readers.records import Record
from judgekit.memory.readers.turn_table import COLUMNS

_MESSAGE_KEYS = set(
    "role content name type refusal annotations audio tool_calls tool_call_id function_call".split()
)
_STANDARD_KEYS = {
    normalise_name(name): name for part in ("person", "session", "time") for name in COLUMNS[part]
}


def recognises(first: Record) -> bool:
    """Return whether a file that starts with this record holds lists of messages.

    A message with keys that OpenAI's do not have is taken for a row of a table of turns.
    """
    is_bare = first.has("role") and first.value.keys() <= _MESSAGE_KEYS
    return isinstance(first.value, list) or first.has("messages") or is_bare


def read_turns(records: Iterable[Record], name: str) -> Iterator[tuple[Turn, str]]:
    """Yield each turn and its place.

    A conversation that names no person is a person of its own, called after the file's ``name``.
    """
    for number, record in enumerate(records, start=1):
        record = _with_standard_keys(record)
        if record.has("role") and not record.optional(*COLUMNS["person"], *COLUMNS["session"]):
            yield _turn(record, name, "1", None, number)
            continue
        if isinstance(record.value, list):
            record = record.under("messages")
        messages = record.members("messages", "message")
        metadata = record.get("metadata") if record.has("metadata") else None
        header = record
        if isinstance(metadata, dict):
            header = _with_standard_keys(Record(metadata | record.value, record.where))
        session = header.optional(*COLUMNS["session"], "id") or f"{name}-{number}"
        person, time = header.optional(*COLUMNS["person"]) or session, header.time(*COLUMNS["time"])
        for position, message in enumerate(messages, start=1):
            yield _turn(_with_standard_keys(message), person, session, time, position)


def _with_standard_keys(record: Record) -> Record:
    """Add ``user_id`` for ``userId`` or ``User ID``, and so on, as a table's columns match."""
    if not isinstance(record.value, dict) or record.value.keys() <= _MESSAGE_KEYS:
        return record
    standard = {_STANDARD_KEYS.get(normalise_name(k), k): v for k, v in record.value.items()}
    return Record(standard | record.value, record.where)


def _turn(
    message: Record, person: str, session: str, time: datetime | None, position: int
) -> tuple[Turn, str]:
    is_call = not message.has("role") and message.optional("type") not in ("", "message")
    role = "other" if is_call else message.role("role")
    text = "" if role == "other" else _text(message)
    time = message.time(*COLUMNS["time"]) or time
    speaker = message.optional("name")
    return Turn(person, session, role, text, "", speaker, time, position), message.where


def _text(message: Record) -> str:
    if not isinstance(message.value.get("content"), list):
        calls_only = message.has("tool_calls") or message.has("function_call")
        return "" if calls_only and not message.has("content") else message.text("content")
    parts = message.members("content", "part")
    texts = (part.value if isinstance(part.value, str) else part.optional("text") for part in parts)
    return Record({"content": "\n".join(filter(None, texts))}, message.where).text("content")
