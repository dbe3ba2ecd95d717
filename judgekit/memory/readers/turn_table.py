"""Conversations as a flat table with one row for each turn.

Only the text and the role are required. With no column for the person, each session is taken as one
person's, or else the whole file is. With no column for the session, each day is a session. A column
called ``item`` is the turn's id as it stands, while ``message_id`` or ``id`` takes the place of N
in ``PERSON/SESSION/N``. A time must start with its year, name its month, or be Unix time.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from judgekit.data.conversation import Turn, join_ids
from judgekit.data.scale import parse_number
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.table import Table
from judgekit.memory.readers.records import parse_role, parse_time

PERSON_COLUMNS = ("person", "person_id", "user_id", "participant_id", "participant")
#: Each part of a turn, and the columns that it is looked for in.
COLUMNS = {
    "text": ("text", "content", "message", "utterance"),
    "role": ("role", "speaker", "author", "sender", "from"),
    "person": (*PERSON_COLUMNS, "user", "username"),
    "session": (
        *("session", "session_id", "session_idx", "conversation_id", "conversation"),
        *("thread_id", "chat_id", "dialogue_id"),
    ),
    "time": ("timestamp", "created_at", "datetime", "date", "time", "created"),
    "position": ("position", "turn", "turn_idx", "turn_index", "turn_number", "turn_id"),
    "item": ("item", "message_id", "id"),
}


def read_turns(
    pieces: Iterable[Table], name: str, declared: Mapping[str, str], notes: list[str]
) -> Iterator[tuple[Turn, str]]:
    """Yield each turn and its place, and add to ``notes`` what had to be inferred.

    ``name`` is the person if the table names none. ``declared`` has the columns of ``--column``.
    """
    columns = None
    for table in filter(len, pieces):
        if columns is None:
            columns = _choose_columns(table, declared)
            used = ", ".join(f"{part}={column}" for part, column in columns.items())
            notes += table.notes
            if any(part != column for part, column in columns.items()):
                notes.append(f"Read the columns {used}.")
            if "person" not in columns:
                each = "each session" if "session" in columns else "the whole file"
                notes.append(f"No column names the person, so {each} was taken as one person's.")
        blank = [""] * len(table)
        cells = [table.columns.get(columns.get(part, ""), blank) for part in COLUMNS]
        if (clock := table.find("time")) and columns.get("time") == table.find("date"):
            days = table.columns[columns["time"]]
            cells[list(COLUMNS).index("time")] = list(map(_with_clock, days, table.columns[clock]))
        for at, row in enumerate(zip(*cells, strict=True)):
            where = table.where(at)
            yield _turn(row, columns, name, where), where


def _choose_columns(table: Table, declared: Mapping[str, str]) -> dict[str, str]:
    """Return the column of each part of a turn that the table has."""
    if table.find("context") and table.find("rubric"):
        raise InputError(
            "these turns are items already, each with its context",
            "Name the conversations, or run judgekit judge on this file",
            where=table.path,
        )
    columns = {}
    for part, usual in COLUMNS.items():
        candidates = [declared[part]] if part in declared else usual
        if column := table.find(*candidates):
            if part in declared or column not in map(table.find, declared.values()):
                columns[part] = column
        elif part in declared or part in ("text", "role"):
            raise InputError(
                f"there is no column {quote(candidates[0])} for the turns' {part}",
                f"Pass --column {part}=COLUMN. {choose_from(candidates[0], table.columns)}",
                where=table.path,
            )
    if not {"text", "role"} <= columns.keys():
        raise InputError("--column leaves no column for the text or the role", "Name them too")
    if "position" in columns and "position" not in declared:
        cells = table.columns[columns["position"]]
        if all(
            parse_number(cell) is None for cell in cells
        ):  # Ids such as t7 or a UUID give no order.
            del columns["position"]
    return columns


def _with_clock(day: str, clock: str) -> str:
    """Join a date to the time of day that stands in a column beside it."""
    match = re.fullmatch(r"(\d\d?)(:\d\d(:\d\d)?)", clock.strip())
    return f"{day.strip()} {match[1]:0>2}{match[2]}" if match and ":" not in day else day


def _turn(row: tuple[str, ...], columns: Mapping[str, str], name: str, where: str) -> Turn:
    text, role, *rest = row
    person, session, when, position, item = (cell.strip() for cell in rest)
    for part, cell in (("person", person), ("session", session), ("item", item)):
        if not cell and part in columns:
            raise InputError(f"{quote(columns[part])} is blank", "Fill it in", where=where)
    time, order = parse_time(when, where), parse_number(position) if position else None
    if order is None and "position" in columns:
        raise InputError(
            f"{quote(position)} in {quote(columns['position'])} is not a number",
            "Number every turn, or remove the column",
            where=where,
        )
    if not session and "time" in columns and not time:
        raise InputError("the turn has no time, so no session", "Fill it in", where=where)
    person = person or session or name
    session = session or (time.date().isoformat() if time else "1")
    if item and columns["item"].casefold() != "item":  # Other ids may start again in each session.
        item = join_ids(person, session, item)
    return Turn(person, session, parse_role(role, where), text, item, "", time, order)
