"""Which columns of a table name the item, the rater and the label."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.data.arrays import Texts
from judgekit.data.scale import fold, number, straighten
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.table import Table, plain, texts
from judgekit.intake import names
from judgekit.intake.reading import Reading

_SAMPLE = 2000


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    table: Table
    #: Empty when the rows are the items, known by their place in the file.
    key: tuple[str, ...]
    #: In a long table, the columns that hold each row's rater and label.
    rater: str | None = None
    label: str | None = None

    def item_ids(self) -> Texts:
        """Each row's item. The parts of a key of several columns are joined with slashes."""
        if not self.key:
            return texts(map(self.table.place, range(len(self.table))))
        parts = [stripped(self.table.columns[name]) for name in self.key]
        if len(parts) == 1:
            return parts[0]
        escaped = [[cell.replace("/", "\\/") for cell in part] for part in parts]
        return texts("/".join(row) if all(row) else "" for row in zip(*escaped, strict=True))


def stripped(cells: Texts) -> Texts:
    """Names and ids, less the differences that an editor makes and a reader cannot see."""
    if "".join(cells).isascii():
        return texts(map(str.strip, cells))
    return texts(straighten(cell).strip() for cell in cells)


def find_layout(table: Table, reading: Reading, named: Collection[str], *, alone: bool) -> Layout:
    """``named`` are the raters that the user named. A table that is ``alone`` needs no key."""
    claimed = {table.find(name) for name in named}
    rater = label = None
    if table.holds_labels:
        label = label_column(table, reading)
        rater = _rater_column(table, reading, label, claimed)
    if rater is None:
        label = None
    taken = claimed | {rater, label} | set(map(table.find, reading.other_columns))
    return Layout(
        table, _key(table, reading, taken, required=bool(rater) or not alone), rater, label
    )


def label_column(table: Table, reading: Reading) -> str | None:
    """The column that would hold the labels, were the table long or of one rater."""
    usual = (name for name in names.LABEL if name not in map(plain, reading.slots))
    return table.find(*filter(None, [reading.label_column]), *usual)


def _rater_column(
    table: Table, reading: Reading, label: str | None, claimed: Collection[str | None]
) -> str | None:
    if reading.rater_column and (rater := table.find(reading.rater_column)):
        if label is None:
            raise InputError(
                "no column is known to hold the labels",
                f"Name it with --label-column; the columns are: {listing(table.columns)}",
                where=table.path,
            )
        return rater
    rater = table.find(*names.RATER, *names.RATER_OR_LABEL)
    if rater is None or label is None or rater in claimed or label in claimed:
        return None
    raters, labels = (set(map(fold, table.columns[c][:_SAMPLE])) - {""} for c in (rater, label))
    if plain(rater) in names.RATER_OR_LABEL:
        item = table.find(*reading.item, *names.ITEM)
        repeats = item is not None and pd.Series(table.columns[item]).duplicated().any()
        return rater if repeats and not raters & labels else None
    return rater


def _key(
    table: Table, reading: Reading, taken: Collection[str | None], *, required: bool
) -> tuple[str, ...]:
    if reading.item:
        found = [table.find(name) for name in reading.item]
        if all(found):
            return tuple(filter(None, found))
        if required and (own := table.find("item")):  # A verdict file's key is already joined.
            return (own,)
        lacking = reading.item[found.index(None)]
        raise InputError(
            f"there is no column {quote(lacking)} for --item",
            choose_from(lacking, table.columns),
            where=table.path,
        )
    if table.key:
        return table.key
    if name := table.find(*names.ITEM):
        return (name,)
    if table.header_assumed:
        _refuse_headerless(table)
    free = [name for name in table.columns if name not in taken]
    is_long = any(plain(name) in map(plain, names.RATER) for name in taken if name)
    for name in free:
        likely = name == free[0] or re.search(r"[\W_]id$", name, re.IGNORECASE)
        if likely and _could_be_ids(table, name, repeated=is_long):
            return (name,)
    if required:
        raise InputError(
            "no column is known to identify the items",
            f"Name it with --item; the columns are: {listing(table.columns)}",
            where=table.path,
        )
    return ()


def _could_be_ids(table: Table, name: str, *, repeated: bool) -> bool:
    cells = [cell.strip() for cell in table.columns[name][:_SAMPLE]]
    if repeated:
        return names.cluster_rank(name) is None or len(table.columns) == 3
    if names.suggests_rater(name) or any((number(cell) or 0) % 1 for cell in cells):
        return False
    if len(table.columns) == 2 and not names.suggests_rater(list(table.columns)[1]):
        return not all(number(cell) is not None for cell in cells) and _mostly_unique(table, name)
    return _mostly_unique(table, name)


def _mostly_unique(table: Table, name: str) -> bool:
    """Unique ids, or nearly: a few repeats are duplicates to report, unless they are labels."""
    cells = table.columns[name][:_SAMPLE]
    distinct = set(cells)
    others = {
        cell
        for other in table.columns.values()
        if other is not table.columns[name]
        for cell in other[:_SAMPLE]
    }
    if distinct <= others and not np.array_equal(cells, np.arange(1, len(cells) + 1).astype(str)):
        return False
    return len(distinct) > 0.7 * len(cells)


def _refuse_headerless(table: Table) -> None:
    _, *rest = table.columns
    if rest and all(name in table.columns[name][:_SAMPLE] for name in rest):
        raise InputError(
            f"the first row ({listing(table.columns)}) looks like labels, not a header",
            "Add a header row such as: item,ann,bo. If it is one, pass --item",
            where=table.path,
        )
