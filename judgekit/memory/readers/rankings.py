"""A retrieval system's results: for each question, the turns that it retrieved, best first.

A wide table has a row for each question, with a list of ids. A long one has a row for each rank.
`to_wide` finds the columns and gives either one form, which `read_rankings` reads.

The question is identified by ``--item``, or by a column such as ``item`` or ``question_id``, or by
MemBench's ``category``, ``topic`` and ``tid``; failing those, by its row. Its turns are under
``retrieved`` or, for MemBench, under ``retrieved_sids`` (ids) and ``retrieved_global`` (positions).
Results that hold their own targets have ``evidence``, or MemBench's ``target_sids``.

A long table is ordered by ``rank``, by ``score`` (highest first) or by ``distance`` (lowest first).
Ranks start at 0 or 1, with no gap or repeat, and tied scores keep the order of the rows.
A question's ``evidence`` may stand on one of its rows or on all of them.
"""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from judgekit.data.arrays import Texts
from judgekit.data.conversation import join_ids
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.heuristics import ITEM_COLUMNS, cluster_rank
from judgekit.errors import InputError, choose_from, listing, plural, quote
from judgekit.formats.table import Table, normalise_name, text_array
from judgekit.memory.readers import id_lists
from judgekit.memory.readers.columns import stripped_cells
from judgekit.memory.readers.membench import item_id

#: Each part of a wide row, and the columns that it is looked for in.
_COLUMNS = {
    "item": ("item",),
    "person": ("person",),
    "category": ("category", "tier"),
    "evidence": ("evidence",),
    "target_sids": ("target_sids",),
    "retrieved": ("retrieved", "retrieved_ids"),
    "retrieved_sids": ("retrieved_sids",),
    "retrieved_global": ("retrieved_global",),
}
_RANKED = ("retrieved", "retrieved_sids", "retrieved_global")

_RANK = ("rank", "ranking", "retrieved_rank")
_SCORE = ("score", "similarity", "retrieval_score")
#: The columns that can order the rows of a long table, in order of preference.
_ORDER = (*_RANK, *_SCORE, "distance")

_QUESTION = ("question_id", "query_id", "qid")
_PERSON = ("person", "person_id", "user_id")
#: LoCoMo's ``sample_id`` is a conversation, and not an item.
_CONVERSATION = ("conversation_id", "sample_id")
_ITEM = ("item", "item_id", *_QUESTION, *(n for n in ITEM_COLUMNS if n not in _CONVERSATION))
#: The columns on which a question's rows must agree.
_PER_QUESTION = (
    *("evidence", "target_sids", "outcome", "stratum", "needs_memory", "needs_memory_strict"),
    *_PERSON,
)


class Ranking(NamedTuple):
    """One question's results. A list is None if the table has no column for it."""

    item: str
    person: str
    category: str
    evidence: list[str] | None
    retrieved: list[str] | None
    #: MemBench's: the targets with their sessions, and the two keys of each turn retrieved.
    targets: list[tuple[str, str]] | None
    sids: list[str] | None
    positions: list[str] | None
    where: str


def columns_of(table: Table) -> dict[str, str]:
    """Return the column of each part of a wide row that the table has."""
    return {part: column for part, names in _COLUMNS.items() if (column := table.find(*names))}


def recognises(table: Table) -> bool:
    """Return whether a wide table holds results."""
    return not columns_of(table).keys().isdisjoint(_RANKED)


def to_wide(table: Table, item: tuple[str, ...], cluster: str | None = None) -> Table:
    """Return results with a row for each question, whose id is in the column ``item``.

    ``item`` and ``cluster`` are the flags. A table that holds no results only gains that column,
    and only if the flag was given.
    """
    declared, columns = _declared_key(table, item), columns_of(table)
    lists = [columns[part] for part in _RANKED if part in columns]
    turn = None if lists else _turn_column(table, declared)
    if not (lists or turn or declared):
        return table
    key = declared or _infer_key(table, turn)
    items = _item_ids(table, key, is_declared=bool(declared))
    repeats = table.find(*_ORDER) is not None and len(set(items)) < len(items)
    has_rank = table.find(*_RANK) is not None
    if lists:  # With no key, rows that each hold one id may be the ranks of fewer questions.
        is_long = repeats or (
            has_rank and not key and not any(map(id_lists.is_list, table.columns[lists[0]]))
        )
    else:
        is_long = turn is not None and (repeats or has_rank)
    if not (lists or is_long or declared):
        return table
    if is_long and not key:
        raise InputError(
            "there is a row for each rank, and no column is known to identify the questions",
            f"Name it with --item; the columns are: {listing(table.columns)}",
            where=table.path,
        )
    if not declared and len(key) == 1 and normalise_name(key[0]) not in ("item", "tid"):
        table = table.with_notes(f"Inferred --item {shlex.quote(key[0])}.")
    if not is_long:
        return replace(table, columns={**table.columns, "item": items})
    if turn:
        renamed = {"retrieved" if name == turn else name: c for name, c in table.columns.items()}
        table, lists = replace(table, columns=renamed), ["retrieved"]
    required = set(filter(None, map(table.find, (*_PER_QUESTION, cluster or "person"))))
    return _pivot(table, items, lists, required)


def with_person(table: Table, cluster: str | None) -> Table:
    """Add the column ``person``, if ``cluster`` names one or one seems to group the questions."""
    column = _flag_column(table, cluster, "--cluster") if cluster else _infer_person(table)
    if column is None:
        return table
    if not cluster and normalise_name(column) != "person":
        table = table.with_notes(f"Inferred --cluster {shlex.quote(column)}.")
    return replace(table, columns={**table.columns, "person": text_array(_filled(table, column))})


def read_rankings(
    table: Table, turn_ids: Callable[[str], Collection[str]] | None = None
) -> Iterator[Ranking]:
    """Yield the rows of a wide table. ``turn_ids`` gives the ids that an item could retrieve."""
    if not recognises(table):
        raise InputError(
            "there is no column 'retrieved', nor MemBench's retrieved_sids or retrieved_global",
            "Give each item a list of turn ids, best first, or a row for each 'rank' and "
            f"'doc_id'. It has: {listing(table.columns)}",
            where=table.path,
        )
    columns, seen = columns_of(table), dict[str, int]()
    lists = [table.columns[columns[part]] for part in ("evidence", "retrieved") if part in columns]
    table_ids = id_lists.unambiguous_ids(cell for cells in lists for cell in cells)
    for at in range(len(table)):
        row, where = {p: table.columns[c][at].strip() for p, c in columns.items()}, table.where(at)
        if row.get("target_sids") == "" and not any(map(row.get, _RANKED)):
            raise InputError(
                "the row has neither targets nor results",
                "Remove it or, if it is to count as a miss, write [] for its targets",
                where=where,
            )
        if seen.setdefault(item := row["item"], at) != at:
            raise InputError(
                f"duplicate item: {quote(item)} is also at {table.place(seen[item])}",
                "Keep one row with a list, add a column 'rank', or name the whole key with --item",
                where=where,
            )
        yield _ranking(row, where, (turn_ids and turn_ids(item)) or table_ids)


def _ranking(row: Mapping[str, str], where: str, turn_ids: Collection[str]) -> Ranking:
    def ids(part: str, known: Collection[str]) -> list[str] | None:
        ranked = part in _RANKED
        return id_lists.read_ids(row[part], where, known, ranked=ranked) if part in row else None

    def membench_ids(part: str) -> list[tuple[str, str]] | None:
        return id_lists.read_membench_ids(row[part], where) if part in row else None

    with_sessions, positions = membench_ids("retrieved_sids"), ids("retrieved_global", ())
    sids = None if with_sessions is None else [sid for sid, _ in with_sessions]
    positions = positions and [id_lists.whole_number(name, where) for name in positions]
    if sids is not None and positions is not None and len(sids) != len(positions):
        raise InputError(
            f"retrieved_sids has a length of {len(sids)}, and retrieved_global {len(positions)}",
            "Give both keys of each turn",
            where=where,
        )
    return Ranking(
        item=row["item"],
        person=row.get("person", ""),
        category=fold(row.get("category", "")),
        evidence=ids("evidence", turn_ids),
        retrieved=ids("retrieved", turn_ids),
        targets=membench_ids("target_sids"),
        sids=sids,
        positions=positions,
        where=where,
    )


# Finding the columns


def _declared_key(table: Table, item: tuple[str, ...]) -> tuple[str, ...]:
    if not all(map(table.find, item)) and table.find("item"):
        return ("item",)  # Another system's results may have the key in one column.
    return tuple(_flag_column(table, name, "--item") for name in item)


def _flag_column(table: Table, name: str, flag: str) -> str:
    if not (column := table.find(name)):
        raise InputError(
            f"there is no column {quote(name)} for {flag}",
            choose_from(name, table.columns),
            where=table.path,
        )
    return column


def _turn_column(table: Table, declared: tuple[str, ...]) -> str | None:
    """Find a long table's turn ids. Beside a question's id, ``item`` or ``id`` may be those."""
    taken = declared or (table.find(*_QUESTION, *_ITEM),)
    candidates = map(table.find, (*id_lists.ID_NAMES, "doc", "document"))
    return next((name for name in candidates if name and name not in taken), None)


def _infer_key(table: Table, turn: str | None) -> tuple[str, ...]:
    """Find the question's id. MemBench's ``qid`` starts again in each item, so ``tid`` wins."""
    candidates = [name for name in map(table.find, _ITEM) if name and name != turn]
    if table.find("tid"):
        candidates = [name for name in candidates if normalise_name(name) != "qid"]
        if not candidates:
            return tuple(filter(None, map(table.find, ("category", "topic", "tid"))))
    return tuple(candidates[:1])


def _infer_person(table: Table) -> str | None:
    """Find the person. A name such as ``user`` or ``session`` counts only if it groups rows."""

    def grouping(rank: int) -> str | None:
        for name, cells in table.columns.items():
            suggested = cluster_rank(name) == rank and not re.match("(?i)query|qid", name)
            filled = list(filter(None, map(str.strip, cells))) if suggested else []
            if 1 < len(set(filled)) < len(filled):
                return name
        return None

    return table.find(*_PERSON) or grouping(0) or table.find(*_CONVERSATION) or grouping(1)


def _item_ids(table: Table, key: tuple[str, ...], *, is_declared: bool) -> Texts:
    """Return each row's question id, which with no key is the row's place."""
    if not key:
        return text_array(map(table.place, range(len(table))))
    if normalise_name(key[-1]) == "tid" and not is_declared:
        blank = [""] * len(table)
        groups = (table.columns.get(table.find(n) or "", blank) for n in ("category", "topic"))
        return text_array(map(item_id, *groups, _filled(table, key[-1])))
    parts = [_filled(table, name) for name in key]
    return text_array(parts[0] if len(parts) == 1 else map(join_ids, *parts))


def _filled(table: Table, name: str) -> list[str]:
    """Return the cells of a column in which none may be blank."""
    cells = stripped_cells(table, table.find(name) or name)
    if "" in cells:
        raise InputError(
            f"{quote(name)} is blank", "Fill it in", where=table.where(cells.index(""))
        )
    return cells


# From long to wide


def _pivot(table: Table, items: Texts, lists: Collection[str], required: Collection[str]) -> Table:
    """Gather each item's rows into one, in which the columns ``lists`` are lists, best first.

    Other columns that vary within an item describe its turns, and are dropped. It is an error for
    a ``required`` one to vary.
    """
    rows_of = defaultdict(list)
    for at, item in enumerate(items):
        rows_of[item].append(at)
    groups = list(rows_of.values())
    ranked, notes = _sort_rows(table, groups, lists)
    columns = {}
    for name in table.columns:
        if name in lists:
            columns[name] = text_array(_as_list(table, name, rows) for rows in ranked)
        elif (cells := _group_values(table, name, groups, required=name in required)) is not None:
            columns[name] = cells
    return replace(
        table,
        columns=columns | {"item": text_array(rows_of)},
        place=lambda row: table.place(groups[row][0]),
        notes=(*table.notes, *notes),
    )


def _sort_rows(
    table: Table, groups: Sequence[list[int]], lists: Collection[str]
) -> tuple[list[list[int]], list[str]]:
    """Return each item's rows, best first, and notes. A row with no id retrieved nothing."""
    ids = list(zip(*(map(str.strip, table.columns[name]) for name in lists), strict=True))
    groups = [[at for at in rows if not all(map(id_lists.is_missing, ids[at]))] for rows in groups]
    column = table.find(*_ORDER) or ""
    sign, best = (-1, "highest") if column == table.find(*_SCORE) else (1, "lowest")
    order = {at: sign * _number(table, column, at) for rows in groups for at in rows}
    ranked = [sorted(rows, key=order.__getitem__) for rows in groups]
    notes = [f"{table.path} has a row for each rank. The {best} {quote(column)} is the best."]
    if column == table.find(*_RANK):
        _check_ranks(table, ranked, order)
        return ranked, notes
    _check_direction(table, column, [[order[at] for at in rows] for rows in groups])
    for rows in groups:
        first: dict[tuple[str, ...], int] = {}
        for at in rows:
            if first.setdefault(ids[at], at) != at:
                raise InputError(
                    f"{quote(ids[at][0])} is also retrieved at {table.place(first[ids[at]])}",
                    "Keep one run in a file, or add a column 'rank'",
                    where=table.where(at),
                )
    if tied := sum(len({order[at] for at in rows}) < len(rows) for rows in groups):
        notes.append(f"Ties, in {plural(tied, 'question')}, keep the order of the rows.")
    return ranked, notes


def _number(table: Table, column: str, at: int) -> float:
    if (value := parse_number(cell := table.columns[column][at])) is None:
        raise InputError(
            f"the {column} {quote(cell)} is not a number", "Fill it in", where=table.where(at)
        )
    return value


def _check_ranks(table: Table, ranked: Sequence[list[int]], ranks: dict[int, float]) -> None:
    """Refuse a gap, whose closing would move turns up, and a repeat, usually from another run."""
    start = 0 if 0 in ranks.values() else 1
    for rows in ranked:
        for expected, at in enumerate(rows, start):
            if ranks[at] != expected:
                raise InputError(
                    f"this has rank {ranks[at]:g} where its question's rank {expected} is due",
                    "Give each question every rank once, and keep one run in a file",
                    where=table.where(at),
                )


def _check_direction(table: Table, column: str, orders: Sequence[list[float]]) -> None:
    """Refuse scores that always rise. Rows usually run best first, so they may be distances."""
    varied = [order for order in orders if len(set(order)) > 1]
    if varied and all(order == sorted(order, reverse=True) for order in varied):
        raise InputError(
            f"by {quote(column)}, every question's rows run from worst to best, so its direction "
            "is in doubt",
            "Add a column 'rank', with 1 for the best",
            where=table.path,
        )


def _as_list(table: Table, name: str, rows: Sequence[int]) -> str:
    cells = [table.columns[name][at].strip() for at in rows]
    for at, cell in zip(rows, cells, strict=True):
        if id_lists.is_list(cell):
            raise InputError(
                f"{quote(cell)} is a list, and the table has a row for each rank",
                "Give each row one id, or each question one row with all its ids",
                where=table.where(at),
            )
    return json.dumps(cells, ensure_ascii=False)


def _group_values(
    table: Table, name: str, groups: Sequence[list[int]], *, required: bool
) -> Texts | None:
    """Return each item's one value, which may stand on any of its rows, or None if some vary."""
    cells, values = table.columns[name], []
    for rows in groups:
        first, *rest = [at for at in rows if cells[at].strip()] or rows[:1]
        other = next((at for at in rest if cells[at].strip() != cells[first].strip()), None)
        if other is None:
            values.append(cells[first])
        elif required:
            raise InputError(
                f"the question has {name} {quote(cells[other])} here and {quote(cells[first])} "
                f"at {table.place(first)}",
                "Give it one value, or if these are different questions add the column to --item",
                where=table.where(other),
            )
        else:
            return None
    return text_array(values)
