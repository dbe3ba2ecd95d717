"""The layout of a table: which columns identify the item and, in a long table, rater and label.

A wide table has a row for each item and a column for each rater. A long table has a row for each
rating. Files are joined on the item key, so a wrong key scrambles them: it is inferred only from a
column that looks like ids, and otherwise the user is asked for --item.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgekit.data.arrays import Texts
from judgekit.data.options import TableOptions
from judgekit.data.scale import fold, normalise_typography, parse_number
from judgekit.dataset.heuristics import (
    ITEM_COLUMNS,
    LABEL_COLUMNS,
    RATER_COLUMNS,
    RATER_OR_LABEL_COLUMNS,
    cluster_rank,
    suggests_metadata,
    suggests_rater,
)
from judgekit.errors import InputError, listing
from judgekit.formats.export import Export
from judgekit.formats.table import Table, compound_id, normalise_name, text_array
from judgekit.formats.verdicts import holds_verdicts

#: How many rows are looked at to tell what a column holds.
_SAMPLE = 2000
#: The names that a DataFrame's unnamed index has in a file.
_INDEX_NAME = re.compile(r"column 1|Unnamed: 0")
_ID_SUFFIX = re.compile(r"[\W_](id|ID)$|[a-z]I[dD]$")
#: The id of an item that is known only by its position in a file.
_POSITIONAL_ID = re.compile(r"(row|line) \d+")


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """A table, and the columns that give it its structure."""

    table: Table
    #: The columns that identify the item. Empty when each row is an item, known by its position.
    key: tuple[str, ...]
    #: In a long table, the columns that hold each row's rater and label.
    rater: str | None = None
    label: str | None = None

    def item_ids(self) -> Texts:
        """Return each row's item. The parts of a key of several columns are joined with slashes."""
        if not self.key:
            return text_array(map(self.table.place, range(len(self.table))))
        parts = [normalise_ids(self.table.columns[name]) for name in self.key]
        if len(parts) == 1:
            return parts[0]
        rows = zip(*(part.tolist() for part in parts), strict=True)
        return text_array(compound_id(row) if all(row) else "" for row in rows)


@dataclass(frozen=True, slots=True, eq=False)
class UnkeyedTable:
    """A table whose item key is still to be chosen."""

    table: Table
    #: The columns that have another job.
    taken: Collection[str | None]
    #: Whether an item is expected on several rows, one for each rater.
    is_long: bool = False


def find_layouts(declared: Mapping[Table, Collection[str]], options: TableOptions) -> list[Layout]:
    """Infer the layout of each table, given the raters whom the user may have named in it."""
    layouts, unkeyed = [], []
    for table, raters in declared.items():
        rater_columns = set(map(table.find, raters))
        rater, label = _long_columns(table, options, rater_columns)
        layouts.append(Layout(table, (), rater, label))
        taken = rater_columns | {rater, label, *map(table.find, options.other_columns)}
        several_raters = rater is not None and bool(
            (table.columns[rater] != table.columns[rater][:1]).any()
        )
        unkeyed.append(UnkeyedTable(table, taken, is_long=several_raters))
    keys = choose_keys(unkeyed, options.item)
    layouts = [replace(layout, key=key) for layout, key in zip(layouts, keys, strict=True)]
    return _keyed_by_system(layouts, options.systems) if options.systems else layouts


def _keyed_by_system(layouts: list[Layout], systems: Sequence[str]) -> list[Layout]:
    """Add the columns of --system to the keys, if one id has outputs of several systems."""
    added = {
        layout: [
            name for name in filter(None, map(layout.table.find, systems)) if name not in layout.key
        ]
        for layout in layouts
        if layout.key and not holds_verdicts(layout.table)
    }

    def is_shared(layout: Layout) -> bool:
        key, rest = (
            [layout.table.columns[n] for n in names] for names in (layout.key, added[layout])
        )
        if not rest or not (key[1:] or _has_repeats(key[0])):
            return False
        return not _determines(zip(*key, strict=True), zip(*map(normalise_ids, rest), strict=True))

    if not any(map(is_shared, added)):
        return layouts
    return [replace(layout, key=(*layout.key, *added.get(layout, ()))) for layout in layouts]


def normalise_ids(cells: Texts) -> Texts:
    """Remove from names and ids the differences that an editor makes and a reader cannot see."""
    original = cells.tolist()
    if normalise_typography(whole := "/".join(original)) != whole:
        return text_array(normalise_typography(cell).strip() for cell in original)
    if " " not in whole and whole.isprintable():  # It has no space of any kind.
        return cells
    stripped = list(map(str.strip, original))
    return cells if stripped == original else text_array(stripped)


# Long or wide


def declared_raters(options: TableOptions, judges: Iterable[str]) -> list[str]:
    """Return everyone whom the user named with --raters, --judge or --adjudicated."""
    return [*options.raters, *judges, *filter(None, [options.adjudicated])]


def item_column(table: Table, options: TableOptions) -> str | None:
    """Return the column that is declared to be the item's id, or is named like one."""
    return table.find(*options.item, *ITEM_COLUMNS)


def rater_column(table: Table, options: TableOptions) -> str | None:
    """Return the column that is declared to name each row's rater, or is named like one."""
    return table.find(options.rater_column, *RATER_COLUMNS)


def label_column(table: Table, options: TableOptions) -> str | None:
    """Return the column that would hold the labels, were the table long or of one rater."""
    usual = (name for name in LABEL_COLUMNS if name not in map(normalise_name, options.slots))
    return table.find(options.label_column, *usual)


def _long_columns(
    table: Table, options: TableOptions, named: Collection[str | None]
) -> tuple[str, str] | tuple[None, None]:
    """Return the rater and label columns of a long table, and neither for a wide one."""
    if table.long_columns or not table.holds_labels:
        return table.long_columns or (None, None)
    label = label_column(table, options)
    if options.rater_column and (rater := table.find(options.rater_column)):
        if label is None:
            raise InputError(
                "no column is known to hold the labels",
                f"Name it with --label-column; the columns are: {listing(table.columns)}",
                where=table.path,
            )
        return rater, label
    rater = table.find(*RATER_COLUMNS, *RATER_OR_LABEL_COLUMNS)
    if rater is None or label is None or rater in named or label in named:
        return None, None
    return (rater, label) if _holds_rater_names(table, rater, label, options) else (None, None)


def _holds_rater_names(table: Table, column: str, label: str, options: TableOptions) -> bool:
    """Return whether a column such as ``annotator`` holds names, and not one rater's labels."""
    names, labels = (set(map(fold, table.columns[c][:_SAMPLE])) - {""} for c in (column, label))
    item = item_column(table, options)
    items_repeat = item is not None and _has_repeats(table.columns[item])
    if normalise_name(column) in RATER_OR_LABEL_COLUMNS:
        return items_repeat and not names & labels
    # Raters may be numbered as grades are, but they are never called yes and no.
    numbered = all(parse_number(name) is not None for name in names)
    return not names & labels or (numbered and (items_repeat or item is None))


def _has_repeats(cells: Texts) -> bool:
    hashes = np.sort(np.fromiter(map(hash, cells), np.int64, len(cells)))  # A set is far slower.
    return bool((hashes[1:] == hashes[:-1]).any())


def often_repeats(*columns: Texts) -> bool:
    """Return whether a sample has two rows that are alike in these columns.

    It all but surely has if a fifth of the rows repeat another: a sample of 15 times the root of
    the rows is then expected to hold 45 such pairs, as in the birthday problem.
    """
    size = len(columns[0])
    rows = np.random.default_rng(0).choice(size, min(size, int(15 * size**0.5)), replace=False)
    sample = zip(*(cells[rows].tolist() for cells in columns), strict=True)
    return len(set(map("\0".join, sample))) < len(rows)


# The item key


def choose_keys(tables: Sequence[UnkeyedTable], declared: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Return each table's key: the declared one, or one that all share, or its own likeliest.

    An empty key means that each row is an item, known by its position.
    """
    if declared:
        return [_declared_key(each.table, declared, joined=len(tables) > 1) for each in tables]
    candidates = [_key_candidates(each) for each in tables]
    for name in candidates[0]:
        shared = all(normalise_name(name) in map(normalise_name, others) for others in candidates)
        if shared and not _INDEX_NAME.match(name):
            candidates = [[each.table.find(name) or name] for each in tables]
            break
    # Verdicts on a file with no ids name each item by its row, and join that file.
    positional = sum(map(_has_positional_ids, tables, candidates))
    keys = []
    for each, columns in zip(tables, candidates, strict=True):
        table = each.table
        if table.header_assumed and not table.find(*ITEM_COLUMNS):
            _refuse_headerless(table)
        if not (table.key or columns) and (each.is_long or len(tables) - positional > 1):
            raise InputError(
                "no column is known to identify the items",
                f"Name it with --item; the columns are: {listing(table.columns)}",
                where=table.path,
            )
        keys.append(table.key or tuple(columns[:1]))
    return keys


def _declared_key(table: Table, declared: tuple[str, ...], *, joined: bool) -> tuple[str, ...]:
    if joined and not all(map(table.find, declared)) and (own := table.find("item")):
        return (own,)  # A verdict file's key is already in one column.
    return tuple(table.require(name, "--item") for name in declared)


def _key_candidates(unkeyed: UnkeyedTable) -> list[str]:
    """Return the columns that could be the key, the likeliest first."""
    table, is_long = unkeyed.table, unkeyed.is_long
    if table.long_columns:
        return list(table.key)
    if table.export:
        return [*_id_fields(table, table.export), table.export.task]
    free = [name for name in table.columns if name not in unkeyed.taken]
    leading = [name for name in free if not _INDEX_NAME.fullmatch(name)][:1]
    possible = [*filter(_ID_SUFFIX.search, free), *leading, *filter(_INDEX_NAME.fullmatch, free)]
    if is_long:
        possible += [name for name in free if not suggests_metadata(name)]
    candidates = list(filter(None, map(table.find, ITEM_COLUMNS)))
    possible = [name for name in dict.fromkeys(possible) if name not in candidates]
    candidates += [name for name in possible if _could_be_ids(table, name, is_long=is_long)]
    if is_long and candidates:
        if normalise_name(candidates[0]) in ("item", "itemid"):
            return candidates[:1]
        # In a long table, a column that never repeats numbers the ratings and not the items.
        candidates = [name for name in candidates if _has_repeats(table.columns[name])] + candidates
    return list(dict.fromkeys(candidates))


def _could_be_ids(table: Table, name: str, *, is_long: bool) -> bool:
    cells = [cell.strip() for cell in table.columns[name][:_SAMPLE]]
    if is_long:
        return len(table.columns) == 3 or (cluster_rank(name) is None and len(set(cells)) > 1)
    if suggests_rater(name) or any((parse_number(cell) or 0) % 1 for cell in cells):
        return False
    if sum(len(cell.split()) > 2 or len(cell) > 80 for cell in cells) > len(cells) / 4:
        return False  # Ids are shown in every report, and the items' text may be private.
    two_raters = len(table.columns) == 2 and not suggests_rater(list(table.columns)[1])
    if (
        two_raters
        and not _ID_SUFFIX.search(name)
        and all(parse_number(c) is not None for c in cells)
    ):
        return False
    # Ids are unique or nearly so: a few repeats are duplicates to report. Labels may be unique
    # too, but they recur in other columns.
    elsewhere = {
        cell
        for other in table.columns
        if other != name and not (_ID_SUFFIX.search(other) or _INDEX_NAME.match(other))
        for cell in table.columns[other][:_SAMPLE]
    }
    counts_rows = cells == [str(n) for n in range(1, len(cells) + 1)]
    return len(set(cells)) > 0.7 * len(cells) and (counts_rows or not set(cells) <= elsewhere)


def _has_positional_ids(unkeyed: UnkeyedTable, candidates: Sequence[str]) -> bool:
    if not candidates:
        return False
    return all(map(_POSITIONAL_ID.fullmatch, unkeyed.table.columns[candidates[0]][:_SAMPLE]))


def _refuse_headerless(table: Table) -> None:
    """Raise if the name of every column but the first is also one of its values."""
    _, *rest = table.columns
    if rest and all(name in table.columns[name][:_SAMPLE] for name in rest):
        raise InputError(
            f"the first row ({listing(table.columns)}) looks like labels, not a header",
            "Add a header row such as: item,ann,bo. If it is one, pass --item",
            where=table.path,
        )


# The item key of a tool's export


def export_keys(
    exports: Mapping[Table, Export], others: Sequence[Table], declared: tuple[str, ...]
) -> dict[Table, tuple[str, ...]]:
    """Return each export's key: an id in its tasks' data, or else the tool's own for each task."""
    if declared:
        return {table: _declared_key(table, declared, joined=bool(others)) for table in exports}
    keys: dict[Table, tuple[str, ...]] = {}
    for tool in dict.fromkeys((export.tool, export.is_numbered) for export in exports.values()):
        alike = {t: e for t, e in exports.items() if (e.tool, e.is_numbered) == tool}
        rest = [*others, *(table for table in exports if table not in alike)]
        keys |= (_numbered_keys if tool[1] else _lasting_keys)(alike, rest)
    return keys


def _numbered_keys(
    exports: Mapping[Table, Export], others: Sequence[Table]
) -> dict[Table, tuple[str, ...]]:
    """Choose for exports that number their tasks. Of several ids, most ``others`` have the best."""
    first, *rest = (_id_fields(table, export) for table, export in exports.items())
    if shared := [name for name in first if all(name in ids for ids in rest)]:
        best = max(shared, key=lambda name: sum(bool(table.find(name)) for table in others))
        return dict.fromkeys(exports, (best,))
    if rest and not _share_task_numbers(exports):
        raise InputError(
            "these exports number their tasks differently, and no field is known to be their id",
            "Name one with --item; the fields are: " + listing(next(iter(exports.values())).fields),
            where=listing(table.path for table in exports),
        )
    return {table: (export.task,) for table, export in exports.items()}


def _lasting_keys(
    exports: Mapping[Table, Export], others: Sequence[Table]
) -> dict[Table, tuple[str, ...]]:
    """Choose for exports whose own ids mean the same in every file.

    The id whose values recur most in the ``others`` is taken, whatever they call it. Failing that,
    it is the tool's own for an output, and the data's for a task that may have been set again.
    """

    def cells(name: str | None) -> list[str]:
        return [cell for t, export in exports.items() for cell in t.columns[name or export.task]]

    def recurrence(name: str | None) -> int:
        ids, columns = set(cells(name)), (c for table in others for c in table.columns.values())
        return max((len(ids.intersection(column)) for column in columns), default=0)

    first, *rest = (_id_fields(table, export) for table, export in exports.items())
    shared = [name for name in first if all(name in ids for ids in rest)]
    candidates: list[str | None] = [*shared, None]
    if any(export.is_output for export in exports.values()):
        candidates = [None, *(name for name in shared if _determines(cells(name), cells(None)))]
    best = max(candidates, key=recurrence) if candidates[1:] else None
    return {table: (best or export.task,) for table, export in exports.items()}


def _id_fields(table: Table, export: Export) -> list[str]:
    """Return the fields that are named like an id, and that no two different tasks share."""
    named_like_ids = [*map(table.find, ITEM_COLUMNS), *filter(_ID_SUFFIX.search, export.fields)]
    tasks = table.columns[export.task]
    data = [table.columns[name] for name in _task_fields(table, export)]
    return [
        name
        for name in dict.fromkeys(filter(None, named_like_ids))
        if name in export.fields
        and cluster_rank(name) != 0
        and all(table.columns[name][annotation.row] for annotation in export.annotations)
        and _determines(tasks, table.columns[name])
        and _determines(table.columns[name], zip(*data, strict=True))
    ]


def _task_fields(table: Table, export: Export) -> list[str]:
    """Return the fields that have one value for each task."""
    tasks = table.columns[export.task]
    return [name for name in export.fields if _determines(tasks, table.columns[name])]


def _share_task_numbers(exports: Mapping[Table, Export]) -> bool:
    """Return whether the exports have some task numbers in common, and the same text under them."""
    per_export = [table.columns[export.task] for table, export in exports.items()]
    tasks = [task for part in per_export for task in part]
    common = set.intersection(*(set(_task_fields(*each)) for each in exports.items()))
    columns = ([cell for table in exports for cell in table.columns[name]] for name in common)
    return len(set(tasks)) < sum(len(set(part)) for part in per_export) and any(
        _determines(tasks, cells) and len(set(cells)) > 0.7 * len(set(tasks)) for cells in columns
    )


def _determines(keys: Iterable[object], values: Iterable[object]) -> bool:
    """Return whether the values are a function of the keys: equal keys have equal values."""
    first: dict[object, object] = {}
    return all(first.setdefault(k, v) == v for k, v in zip(keys, values, strict=True))
