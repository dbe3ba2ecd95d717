"""A full outer join of several tables on their item key.

No rows are copied. The join is an index from each table's rows to one list of items, so that every
value can still be traced to its file and row in an error message.
"""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Mask, Texts, first
from judgekit.dataset.layout import Layout, normalise_ids
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import Table, no_such_column
from judgekit.formats.verdicts import holds_verdicts


@dataclass(frozen=True, slots=True, eq=False)
class ItemColumn:
    """One column's value for each item, and the table and row that each value came from."""

    name: str
    #: None for an item that has no row in any table with this column.
    values: Texts
    tables: Sequence[Table]
    #: For each item, a position in ``tables`` (-1 if it has no value), and a row of that table.
    table_of: Ints
    row_of: Ints

    def where(self, item: int | np.integer) -> object:
        """Return the file and row of an item's value, or only a file if it has none."""
        if self.table_of[item] < 0:
            return self.tables[0].path
        return self.tables[self.table_of[item]].where(self.row_of[item])


class JoinedTables:
    """Tables whose rows are matched by item id.

    Attributes
    ----------
    layouts
        The tables, each with its key.
    items
        The distinct item ids, in order of first appearance.
    item_of
        For each table, each row's position in ``items``; -1 for a row with no id.
    """

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self.layouts = layouts
        per_table = [layout.item_ids() for layout in layouts]
        # Each person's file often lists the same items in the same order, which is quicker.
        are_alike = all(np.array_equal(part, per_table[0]) for part in per_table[1:])
        ids = np.concatenate(per_table[:1] if are_alike else per_table)
        ids[~ids.astype(bool)] = None
        positions, self.items = pd.factorize(ids)
        positions = np.tile(positions, len(per_table)) if are_alike else positions
        ends = np.cumsum([len(part) for part in per_table])
        self.item_of: dict[Table, Ints] = {
            layout.table: part
            for layout, part in zip(layouts, np.split(positions, ends[:-1]), strict=True)
        }

    def take(self, keep: Mask) -> "JoinedTables":
        """Return the join of only these items. The rows of the others are left with no id."""
        subset, position = copy(self), np.r_[np.where(keep, np.cumsum(keep) - 1, -1), -1]
        subset.items = self.items[keep]
        subset.item_of = {table: position[items] for table, items in self.item_of.items()}
        return subset

    def merge(self, groups: Ints) -> "JoinedTables":
        """Return the join in which each group of items is one, with the id of its first.

        The groups are numbered from 0 in order of first appearance.
        """
        merged, position = copy(self), np.r_[groups, -1]
        merged.items = self.items[~pd.Index(groups).duplicated()]
        merged.item_of = {table: position[items] for table, items in self.item_of.items()}
        return merged

    @property
    def label_tables(self) -> list[Table]:
        """The tables that may hold labels, as opposed to those that only describe items."""
        return [table for table in self.item_of if table.holds_labels]

    def column_names(self) -> Iterator[str]:
        """Yield the name of every column of every table, once."""
        yield from dict.fromkeys(name for table in self.item_of for name in table.columns)

    def has(self, name: str) -> bool:
        """Return whether any table has this column, whatever its case and spacing."""
        return any(table.find(name) for table in self.item_of)

    def column(
        self, name: str, purpose: str, *, verbatim: bool = False, among: Sequence[Table] = ()
    ) -> ItemColumn:
        """Gather one value for each item from every table that has this column.

        Parameters
        ----------
        name
            The column.
        purpose
            What it is needed for, such as ``--cluster``, to be named in an error.
        verbatim
            Keep the cells as they are, where otherwise they are normalised as ids are.
        among
            Look only in these tables.

        Raises
        ------
        InputError
            If no table has the column, or two rows give one item different values.
        """
        tables = [table for table in among or self.item_of if table.find(name)]
        if not tables:
            paths = listing(table.path for table in self.item_of)
            raise no_such_column(name, purpose, self.column_names(), paths)
        size = len(self.items)
        if not tables[1:] and np.array_equal(self.item_of[tables[0]], rows := np.arange(size)):
            cells = tables[0].cells(name)  # Each item has one row, so nothing can conflict.
            cells = cells if verbatim else normalise_ids(cells)
            return ItemColumn(name, cells.copy(), tables, np.zeros(size, np.int8), rows)
        column = ItemColumn(
            name, np.full(size, None, dtype=object), tables, np.full(size, -1), np.zeros(size, int)
        )
        for position, table in enumerate(tables):
            cells, items = table.cells(name), self.item_of[table]
            cells = cells if verbatim else normalise_ids(cells)
            with_id = np.flatnonzero(items >= 0)
            filled = with_id[cells.astype(bool)[with_id]]
            # A filled cell replaces a blank one; assigning in reverse leaves the first in place.
            first_row = np.full(size, -1)
            for rows in (with_id[::-1], filled[::-1]):
                first_row[items[rows]] = rows
            new = np.flatnonzero((first_row >= 0) & ~column.values.astype(bool))
            column.values[new] = cells[first_row[new]]
            column.table_of[new], column.row_of[new] = position, first_row[new]
            if (conflicts := filled[(column.values[items] != cells)[filled]]).size:
                row, item = conflicts[0], items[conflicts[0]]
                raise InputError(
                    f"item {quote(self.items[item])} has {name} {quote(cells[row])} here and "
                    f"{quote(column.values[item])} at {column.where(item)}",
                    "Give each item one value, or if these are different items add it to --item",
                    where=table.where(row),
                )
        return column

    def required(self, name: str, purpose: str, items: Mask, *, text: bool = False) -> Texts:
        """Return a column's value for each of these items, all of which must have one.

        A ``text`` is taken as it stands, and may be empty.
        """
        column = self.column(name, purpose, verbatim=text)
        lacking = pd.isna(column.values) if text else ~column.values.astype(bool)
        if (item := first(np.flatnonzero(items & lacking))) is not None:
            raise InputError(
                f"item {quote(self.items[item])} has no {name}, which {purpose} needs",
                "Fill it in, or remove the item",
                where=column.where(item),
            )
        return column.values[items]


def text_columns(joined: JoinedTables, label_columns: Collection[str]) -> dict[str, Texts]:
    """Return each column of prose, with a value for each item, to show beside a disagreement.

    Such a column must never stop an analysis, so where an item's rows differ, the last is taken.
    """
    columns: dict[str, Texts] = {}
    for layout in joined.layouts:
        table, items = layout.table, joined.item_of[layout.table]
        for name, cells in table.columns.items():
            taken = name in (*label_columns, *layout.key, *columns)
            if not taken and _is_prose(cells) and not holds_verdicts(table):
                rows = np.flatnonzero((items >= 0) & (cells != ""))
                columns[name] = np.full(len(joined.items), "", dtype=object)
                columns[name][items[rows]] = cells[rows]
    return columns


def _is_prose(cells: Texts) -> bool:
    sample = [cell for cell in cells[:200] if cell]
    return sum(len(cell.split()) > 2 or len(cell) > 40 for cell in sample) > len(sample) / 4
