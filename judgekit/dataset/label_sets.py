"""Tables whose cells are sets of labels. Each label becomes a criterion, answered yes or no.

The criteria are the labels that the reference used. A judge's cell that has any other is off the
scale for them all, since it may be an error message. A blank cell is no answer; ``[]`` and
``none`` are the answer that no label applies.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from judgekit.data.arrays import Ints, Texts
from judgekit.data.options import TableOptions
from judgekit.data.scale import fold
from judgekit.dataset.criteria_columns import Parts, with_columns, without_labels
from judgekit.dataset.heuristics import (
    BLANKS,
    LABEL_COLUMNS,
    LONGEST_LABEL,
    MAYBE_MISSING,
    RATER_COLUMNS,
    suggests_metadata,
    suggests_model,
    suggests_rater,
)
from judgekit.dataset.infer_columns import ColumnProfile
from judgekit.dataset.layout import declared_raters
from judgekit.errors import InputError, listing, quote
from judgekit.formats.export import parse_cell
from judgekit.formats.table import Table, as_text, normalise_name, text_array

MAX_LABELS = 100
_SAMPLE = 200
_NOTE_ON_BLANKS = "A blank cell was read as no answer. Write [] or none where no label applies."


@dataclass(frozen=True, eq=False)
class _SetColumn:
    """A column, with each of its distinct cells read as a set."""

    table: Table
    name: str
    indices: Ints
    cells: Texts
    #: Each distinct cell's labels, by their folded spelling. None stands for no answer.
    sets: Sequence[Mapping[str, str] | None]

    @staticmethod
    def of(table: Table, name: str, separator: str | None) -> "_SetColumn":
        indices, cells = pd.factorize(table.columns[name])
        members = (_members(cell, separator) for cell in cells)
        sets = [None if each is None else {fold(m): m for m in each} for each in members]
        return _SetColumn(table, name, indices, cells, sets)

    @property
    def labels(self) -> dict[str, str]:
        return {key: text for each in self.sets for key, text in (each or {}).items()}

    @property
    def has_several(self) -> bool:
        return any(len(each or ()) > 1 for each in self.sets)

    def answers(self, label: str, known: Collection[str]) -> Texts:
        """Say for each row whether its set has this label."""

        def answer(cell: str, members: Mapping[str, str] | None) -> str:
            if members is None:
                return cell
            if not all(member in known for member in members):
                return "unknown label"
            return "yes" if label in members else "no"

        return text_array(map(answer, self.cells, self.sets))[self.indices]


def by_label_sets(
    tables: Sequence[Table],
    options: TableOptions,
    *,
    judges: Collection[str],
    judge_tables: Collection[Table],
    in_use: Collection[str],
) -> dict[Table, Parts]:
    """Divide the tables whose raters give sets, as --multi-label says or as JSON lists show.

    Raises
    ------
    InputError
        If --multi-label finds no column of sets, or the labels are too many.
    """
    declared = [*declared_raters(options, judges), *filter(None, [options.label_column])]
    if not options.multi_label and (options.scale == "nominal" or options.levels):
        return {}  # Each whole set is then one label.
    columns = _set_columns(tables, options.multi_label, declared, in_use)
    if not columns and options.multi_label:
        raise InputError(
            f"no column was recognised as labels with {quote(options.multi_label)} between them",
            "Check --multi-label, or name the columns with --raters",
            where=listing(table.path for table in tables),
        )
    reference = [
        column
        for column in columns
        if column.table not in judge_tables and column.name not in map(column.table.find, judges)
        if not suggests_model(column.name)
    ]
    labels = {key: text for column in reference or columns for key, text in column.labels.items()}
    labels = {fold(name): name for name in options.criteria if columns} | labels
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"the sets have {len(labels):,} different labels, and the limit is {MAX_LABELS}",
            "Check --multi-label, or name the columns with --raters",
            where=columns[0].table.path,
        )
    parts = {}
    for table in dict.fromkeys(column.table for column in columns):
        own = [column for column in columns if column.table is table]
        rest = without_labels(table, [column.name for column in own], in_use)
        if any(not cell.strip() for column in own for cell in column.cells):
            rest = rest.with_notes(_NOTE_ON_BLANKS)
        parts[table] = {labels[k]: partial(_part, rest, own, k, labels) for k in sorted(labels)}
    return dict(parts)


def _part(rest: Table, columns: Sequence[_SetColumn], label: str, known: Collection[str]) -> Table:
    return with_columns(rest, {column.name: column.answers(label, known) for column in columns})


def _members(cell: str, separator: str | None) -> list[str] | None:
    if fold(cell) in BLANKS:
        return None
    if isinstance(listed := parse_cell(cell.strip()), list):
        members = list(map(as_text, listed))
    else:
        members = cell.split(separator) if separator else [cell]
    return [member.strip() for member in members if fold(member) not in ("", MAYBE_MISSING)]


def _set_columns(
    tables: Sequence[Table], separator: str | None, declared: Sequence[str], in_use: Collection[str]
) -> list[_SetColumn]:
    """Return the columns that were declared or hold sets, and those that share their labels."""
    names = [
        (table, name)
        for table in tables
        for name in table.columns
        if name in map(table.find, declared)
        or not (name in map(table.find, in_use) or suggests_metadata(name))
    ]
    if not separator and not _are_lists_of_labels(names, declared):
        return []
    columns = [_SetColumn.of(table, name, separator) for table, name in names]
    named = [c for c in columns if c.name in map(c.table.find, declared)]
    seeds = [c for c in columns if c.has_several and (c in named or _has_few_labels(c))]
    seeds = [c for c in seeds if c in named or suggests_rater(c.name)] or seeds
    labels = {key for column in seeds or named for key in column.labels}
    return [
        column
        for column in columns
        if column in (*named, *seeds) or 2 * len(labels & {*column.labels}) > len(column.labels)
    ]


def _has_few_labels(column: _SetColumn) -> bool:
    """Return whether short labels recur, as they do not in text that has the separator in it."""
    labels, sizes = column.labels, [len(each or ()) for each in column.sets]
    uses = sum(sizes[at] for at in column.indices.tolist())
    return len(labels) <= min(MAX_LABELS, uses / 2) and max(map(len, labels)) <= LONGEST_LABEL


def _are_lists_of_labels(names: Sequence[tuple[Table, str]], declared: Sequence[str]) -> bool:
    """Return whether two or more raters give JSON lists, and nobody gives anything else.

    A list that repeats a label holds the votes of several raters, and is no set.
    """
    lists = {}
    for table, name in names:
        cells = list(filter(None, table.columns[name][:_SAMPLE]))
        if cells and 2 * sum(cell.startswith("[") for cell in cells) > len(cells):
            lists[table, name] = [each for each in map(parse_cell, cells) if isinstance(each, list)]
    sets = [list(map(as_text, each)) for cells in lists.values() for each in cells]
    if all(len(each) < 2 for each in sets) or any(len(set(each)) < len(each) for each in sets):
        return False
    is_long = any(
        table.find(*RATER_COLUMNS) and normalise_name(name).removesuffix("s") in LABEL_COLUMNS
        for table, name in lists
    )
    plain = (
        (table, name)
        for table, name in names
        if (table, name) not in lists and name != table.find(*RATER_COLUMNS)
        if name in map(table.find, declared) or suggests_rater(name) or _is_scale(table, name)
    )
    return (is_long or len(lists) > 1) and not any(plain)


def _is_scale(table: Table, name: str) -> bool:
    profile = ColumnProfile.of(table, name)
    repeats = len(profile.shares) <= len(table) / 2 and name != next(iter(table.columns))
    return repeats and (profile.is_binary or profile.magnitude is not None)
