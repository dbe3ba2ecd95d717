"""Profiles of people, as nested JSON or as a table with a row for each field.

A table has the columns ``person``, ``field`` and ``value``, and perhaps ``system`` and ``run``.
JSON is either ``{PERSON: PROFILE}``, or objects in a list or one to a line. Each such object has
``person``, perhaps ``system`` and ``run``, and its profile under ``profile`` or as its other keys.
Nulls and blanks are not fields.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from judgekit.data.scale import fold
from judgekit.errors import InputError, quote
from judgekit.formats.opening import display_path, open_input
from judgekit.formats.read import Source, pieces_of, read
from judgekit.formats.table import Table, as_text, normalise_name
from judgekit.memory.readers.columns import required_column
from judgekit.memory.readers.records import Record, records_of
from judgekit.memory.readers.turn_table import PERSON_COLUMNS

MAX_FIELDS = 2000
_MAX_DEPTH = 20
#: Each part of a row, and the columns or keys that it is looked for in.
_COLUMNS = {
    "person": PERSON_COLUMNS,
    "field": ("field", "attribute", "key"),
    "value": ("value",),
    "system": ("system",),
    "run": ("run",),
}


class Owner(NamedTuple):
    """Whose profile it is, and what made it. The last two are empty unless the file says."""

    person: str
    system: str = ""
    run: str = ""


def read_profiles(source: Source) -> dict[Owner, list[str]]:
    """Read each profile as a list of its fields, each written as ``name: value``."""
    if isinstance(source, pd.DataFrame):
        profiles, path = _from_tables([read(source)]), None
    else:
        path = display_path(Path(source))
        with open_input(path) as file:  # Once, since a pipe cannot be opened again.
            records = list(records_of(path, file))
            if records and not (_find_key(records[0], "field") and _find_key(records[0], "value")):
                profiles = _from_records(records)
            else:
                profiles = _from_tables(pieces_of(path, file))
    _check(profiles, path)
    return profiles


def _check(profiles: dict[Owner, list[str]], where: object) -> None:
    if not any(profiles.values()):
        raise InputError("no profile has a value", "Check that it is whole", where=where)
    for part, names in zip(Owner._fields, zip(*profiles, strict=True), strict=True):
        seen: dict[str, str] = {}
        for name in names:  # Two spellings would split one profile, and lower its recall.
            if (first := seen.setdefault(fold(name.rstrip(".")), name)) != name:
                raise InputError(
                    f"the {part} is spelled both {quote(first)} and {quote(name)}",
                    "Spell them alike or, if they are two, further apart",
                    where=where,
                )
    for owner, fields in profiles.items():
        if len(fields) > MAX_FIELDS:
            raise InputError(
                f"the profile of {quote(owner.person)} has {len(fields):,} fields, and the limit "
                f"is {MAX_FIELDS:,}",
                "If it holds several runs, tell them apart with a column named run",
                where=where,
            )


def _from_tables(pieces: Iterable[Table]) -> dict[Owner, list[str]]:
    profiles: dict[Owner, list[str]] = {}
    for row in chain.from_iterable(map(_rows, pieces)):
        owner = Owner(row["person"], row.get("system", ""), row.get("run", ""))
        fields = profiles.setdefault(owner, [])
        if row["value"]:
            fields.append(_format_field([row["field"]], row["value"]))
    return profiles


def _rows(table: Table) -> Iterator[dict[str, str]]:
    columns = {part: table.find(*names) for part, names in _COLUMNS.items()}
    for part in ("person", "field", "value"):
        required_column(table, *_COLUMNS[part], layout="the columns person, field and value")
    for at in range(len(table)):
        row = {part: table.columns[name][at].strip() for part, name in columns.items() if name}
        if blank := [part for part in ("person", "system", "run") if row.get(part) == ""]:
            raise InputError(f"the {blank[0]} is blank", "Fill it in", where=table.where(at))
        yield row


def _from_records(records: list[Record]) -> dict[Owner, list[str]]:
    by_person = len(records) == 1 and not _find_key(records[0], "person")
    profiles: dict[Owner, list[str]] = {}
    for owner, profile in _keyed_by_person(records[0]) if by_person else map(_with_owner, records):
        if owner in profiles:
            raise InputError(
                f"this is a second profile of {quote(owner.person)} (a duplicate)",
                'Keep one, or give each a "run"',
                where=profile.where,
            )
        profiles[owner] = list(_fields(profile.value, [], profile.where))
    return profiles


def _keyed_by_person(record: Record) -> Iterator[tuple[Owner, Record]]:
    """Read one object of the form ``{person: profile}``."""
    people = record.value if isinstance(record.value, dict) else {}
    if not people or not all(isinstance(each, dict | list) for each in people.values()):
        raise InputError(
            "this does not say whose profile it is",
            'Write {PERSON: PROFILE}, or add the key "person"',
            where=record.where,
        )
    for person, profile in people.items():
        name = Record({"person": person}, record.where).name("person")
        yield Owner(name), Record(profile, f"{record.where}, person {quote(name)}")


def _with_owner(record: Record) -> tuple[Owner, Record]:
    """Read an object that names its person, and whose other keys are the profile."""
    keys = {part: key for part in Owner._fields if (key := _find_key(record, part))}
    keys.setdefault("person", "person")
    owner = Owner(**{part: record.name(key) for part, key in keys.items()})
    rest = {key: value for key, value in record.value.items() if key not in keys.values()}
    return owner, Record(rest["profile"] if list(rest) == ["profile"] else rest, record.where)


def _find_key(record: Record, part: str) -> str | None:
    keys = {normalise_name(k): k for k in record.value} if isinstance(record.value, dict) else {}
    return next((keys[name] for name in map(normalise_name, _COLUMNS[part]) if name in keys), None)


def _fields(value: Any, path: list[str], where: str, depth: int = 0) -> Iterator[str]:
    """Flatten a profile. Each leaf is a field, and so is each member of a list."""
    if depth > _MAX_DEPTH:
        raise InputError(f"this is nested over {_MAX_DEPTH} deep", "Flatten it", where=where)
    if isinstance(value, dict):
        for key, part in sorted(value.items()):
            yield from _fields(part, [*path, key], where, depth + 1)
    elif isinstance(value, list):
        for member in value:
            if text := "; ".join(_fields(member, [], where, depth + 1)):
                yield _format_field(path, text)
    elif text := as_text(value).strip():
        yield _format_field(path, text)


def _format_field(path: list[str], value: str) -> str:
    name = " > ".join(filter(None, map(str.strip, path)))
    text = " ".join((f"{name}: {value}" if name else value).split())
    return text.encode(errors="replace").decode()
