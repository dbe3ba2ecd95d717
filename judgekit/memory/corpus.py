"""Conversations from any number of files, checked and put in time order.

A file's content decides its reader: `memuse`, `locomo`, `messages` or `turn_table`. The turns are
sorted in a temporary SQLite database in ``TMPDIR``, so memory does not grow with their number.
JSON Lines, CSV and TSV are streamed. A file that is one JSON value is read whole, up to 1 GiB.

A person's sessions are ordered by time, then by number, then as they stand in the files. A
session's turns are ordered by position, then by time, then as in the files. Each of these keys
counts only where all of them have it, and a time with no zone is taken as UTC. System, tool and
empty messages are left out and counted. A turn with no id is given ``PERSON/SESSION/N``.
"""

import marshal
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import pandas as pd

from judgekit.data.conversation import Turn, join_ids, split_speaker
from judgekit.data.option_group import several
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.files import locate
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.gold_set import read_gold_set
from judgekit.formats.opening import display_path, is_stdin, open_input
from judgekit.formats.read import Source, pieces_of, read
from judgekit.formats.table import text_array
from judgekit.memory.readers import locomo, memuse, messages, turn_table
from judgekit.memory.readers.records import Record, records_of

#: Turns, each with its place in its file.
LocatedTurns = Iterator[tuple[Turn, str]]

_SORT = """
CREATE TABLE sessions AS
SELECT person, session, timed, numbered, row_number() OVER (
    ORDER BY person, iif(all_timed, start, 0), iif(all_numbered, number, 0), first
) AS rank
FROM (
    SELECT *, min(start IS NOT NULL) OVER own AS all_timed,
        min(number IS NOT NULL) OVER own AS all_numbered
    FROM (
        SELECT person, session, min(rowid) AS first, min(time) AS start,
            as_number(session) AS number, count(time) = count(*) AS timed,
            count(position) = count(*) AS numbered
        FROM read GROUP BY person, session
    )
    WINDOW own AS (PARTITION BY person)
);
CREATE TABLE turns AS
SELECT coalesce(id, joined(person, session, row_number() OVER own)) AS id, read.rowid AS row
FROM read JOIN sessions USING (person, session)
WINDOW own AS (
    PARTITION BY rank ORDER BY iif(numbered, position, 0), iif(timed, time, 0), read.rowid
)
ORDER BY rank, iif(numbered, position, 0), iif(timed, time, 0), row;
"""
_SAME_POSITION = """
SELECT min(rowid), max(rowid) FROM read WHERE position IS NOT NULL AND id IS NULL
GROUP BY person, session, position, role HAVING count(*) > 1
"""
_SAME_ID = "SELECT min(row), max(row) FROM turns GROUP BY id HAVING count(*) > 1"
_SIMILAR_IDS = """
SELECT min(person), max(person) FROM sessions GROUP BY fold(person) HAVING min(person) < max(person)
UNION ALL
SELECT min(session), max(session) FROM sessions GROUP BY person, fold(session) HAVING count(*) > 1
"""
_IN_ORDER = """
SELECT person, session, role, turns.id, position, rest
FROM turns CROSS JOIN read ON read.rowid = turns.row ORDER BY turns.rowid
"""


@dataclass(slots=True)
class Corpus:
    """Each person's turns in time order, a session at a time. It can be iterated repeatedly."""

    database: sqlite3.Connection
    #: The number of turns of each role.
    roles: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Turn]:
        for person, session, role, turn_id, position, rest in self.database.execute(_IN_ORDER):
            text, speaker, time, _ = marshal.loads(rest)
            time = datetime.fromisoformat(time) if time else None
            yield Turn(person, session, role, text, turn_id, speaker, time, position)


def locate_corpus(sources: Source | Sequence[Source]) -> list[Path | pd.DataFrame]:
    """Return one source or several as a list, with the name of a bundled set as its folder."""
    return [each if isinstance(each, pd.DataFrame) else locate(each) for each in several(sources)]


@contextmanager
def open_corpus(
    sources: Sequence[Source], columns: Mapping[str, str] | None = None
) -> Iterator[Corpus]:
    """Read conversations in any format. ``columns`` has a flat table's names for its parts."""
    names, notes = _short_names(sources), list[str]()
    files = (
        _read_turns(source, name, columns or {}, notes)
        for source, name in zip(sources, names, strict=True)
    )
    with corpus_of(chain.from_iterable(files), names, notes) as corpus:
        yield corpus


@contextmanager
def corpus_of(turns: LocatedTurns, names: Sequence[str], notes: list[str]) -> Iterator[Corpus]:
    """Sort turns that come with their places in the files ``names``. Reading may add ``notes``."""
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.create_function("as_number", 1, parse_number, deterministic=True)
        database.create_function("fold", 1, fold, deterministic=True)
        database.create_function("joined", 3, join_ids, deterministic=True)
        corpus = Corpus(database, notes=notes)
        try:
            database.execute("CREATE TABLE read (person, session, role, id, position, time, rest)")
            _insert(corpus, turns)
            database.executescript(_SORT)
            _refuse_duplicates(database)
            if alike := database.execute(_SIMILAR_IDS).fetchone():
                corpus.warnings.append(
                    f"The ids {quote(alike[0])} and {quote(alike[1])} differ only in spelling, and "
                    "were kept apart. If they are one person or session, spell them alike."
                )
        except sqlite3.OperationalError as error:
            raise InputError(
                f"the turns cannot be set aside ({error})", "Free some space, or set TMPDIR"
            ) from None
        if left_out := corpus.roles.pop("other", 0):
            corpus.notes.append(f"Left out {left_out:,} system, tool or empty messages.")
        if not corpus.roles:
            raise InputError(
                f"there are no turns with text in {listing(names)}", "Check that it is whole"
            )
        corpus.notes = list(dict.fromkeys(corpus.notes))
        yield corpus


def _short_names(sources: Sequence[Source]) -> list[str]:
    """Return a short name for each source that no other has."""
    paths = [
        Path(f"table-{n}" if isinstance(s, pd.DataFrame) else s) for n, s in enumerate(sources, 1)
    ]
    for path, count in Counter(map(os.path.realpath, paths)).items():
        if count > 1:
            raise InputError("this file is named twice", "Name it once", where=path)
    stems = Counter(path.stem for path in paths)
    names = (path.stem if stems[path.stem] == 1 else path.as_posix() for path in paths)
    return [name.encode(errors="replace").decode() for name in names]


def _read_turns(
    source: Source, name: str, columns: Mapping[str, str], notes: list[str]
) -> LocatedTurns:
    """Yield a source's turns in its own order. ``name`` stands for a person that it leaves out."""
    if unknown := columns.keys() - turn_table.COLUMNS.keys():
        part = min(unknown)
        raise InputError(
            f"{quote(part)} is not a part of a turn", choose_from(part, turn_table.COLUMNS)
        )
    if isinstance(source, pd.DataFrame):
        yield from turn_table.read_turns([read(source)], name, columns, notes)
    elif not is_stdin(source := Path(source)) and source.is_dir():
        yield from _read_gold_set(source)
    else:
        with open_input(source) as file:
            with closing(records_of(path := display_path(source), file)) as rest:
                first = next(rest, None)
                if first and (turns := _read_nested(first, chain([first], rest), name, notes)):
                    yield from turns
                    return
            yield from turn_table.read_turns(pieces_of(path, file), name, columns, notes)


def _read_nested(
    first: Record, records: Iterator[Record], name: str, notes: list[str]
) -> LocatedTurns | None:
    """Choose a reader by the first record. Return None if they are the rows of a flat table."""
    if locomo.recognises(first):
        notes.append(locomo.ROLES_NOTE)
        return locomo.read_turns(records)
    if memuse.recognises(first):
        return memuse.read_turns(records)
    return messages.read_turns(records, name) if messages.recognises(first) else None


def _read_gold_set(folder: Path) -> LocatedTurns:
    """Read a gold set that has every turn of its conversations as an item."""
    card, tables = read_gold_set(folder)
    design, items = tables[0].columns, tables[-2]
    whole = {"person", "session"} <= design.keys() and "turn" in items.columns and not card.rounds
    if not (whole and list(design["item"]) == list(items.columns["item"])):
        raise InputError(
            "this gold set does not hold whole conversations",
            "Run judgekit calibrate or judgekit judge on it",
            where=folder,
        )
    roles, texts = map(text_array, zip(*map(split_speaker, items.columns["turn"]), strict=True))
    sessions = text_array(session.rpartition("/")[2] for session in design["session"])
    columns = {**design, "session": sessions, "role": roles, "text": texts}
    return turn_table.read_turns([replace(items, columns=columns)], folder.name, {}, [])


def _insert(corpus: Corpus, turns: LocatedTurns) -> None:
    def rows() -> Iterator[tuple[object, ...]]:
        for turn, where in turns:
            role = turn.role if turn.text.strip() else "other"
            corpus.roles[role] += 1
            if role != "other":
                time = turn.time
                seconds = time and time.replace(tzinfo=time.tzinfo or UTC).timestamp()
                rest = marshal.dumps((turn.text, turn.speaker, str(time or ""), where))
                yield turn.person, turn.session, role, turn.id or None, turn.position, seconds, rest

    corpus.database.executemany("INSERT INTO read VALUES (?, ?, ?, ?, ?, ?, ?)", rows())


def _refuse_duplicates(database: sqlite3.Connection) -> None:
    if rows := database.execute(_SAME_POSITION).fetchone() or database.execute(_SAME_ID).fetchone():
        query = "SELECT person, session, rest FROM read WHERE rowid IN (?, ?) ORDER BY rowid"
        (*_, first), (person, session, second) = database.execute(query, rows)
        raise InputError(
            f"duplicate turn: this one, in session {quote(session)} of {quote(person)}, has the "
            f"same id or number as the one at {marshal.loads(first)[-1]}",
            "Keep one, or give them or their sessions different ids",
            where=marshal.loads(second)[-1],
        )
