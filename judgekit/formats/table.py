"""What every reader of tables returns: columns of text that know where they came from."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Texts
from judgekit.errors import InputError, choose_from, quote

if TYPE_CHECKING:
    from judgekit.formats.export import Export

#: What stands for a DataFrame's path in messages and reports.
DATAFRAME_PATH = Path("DataFrame")

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """A table of text, with what its format says about its rows and columns."""

    path: Path
    #: Each column's cells, by its name. A missing value is an empty string.
    columns: Mapping[str, Texts]
    #: Where a row stands in the file, such as "row 7".
    place: Callable[[int], str]
    #: The columns that identify an item, if the format says.
    key: tuple[str, ...] = ()
    #: The columns that hold each row's rater and label, if the format says.
    long_columns: tuple[str, str] | None = None
    #: Those of its raters that the format marks as judges. The others are people.
    judges: frozenset[str] = frozenset()
    #: The annotations, if it is a labelling or tracing tool's export.
    export: "Export | None" = None
    #: Whether the first row was taken for a header, though nothing in the format says it is one.
    header_assumed: bool = False
    #: False for a table that only describes items.
    holds_labels: bool = True
    #: The name of its sheet, if it is from a workbook.
    sheet: str = ""
    #: What was done to make sense of the file, as sentences for the report.
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for cells in self.columns.values():
            if replace_surrogates(joined := "".join(cells.tolist())) != joined:
                cells[:] = list(map(replace_surrogates, cells))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def where(self, row: int | np.integer) -> str:
        """Return the file and the place of a row, for an error message."""
        return f"{self.path}, {self.place(int(row))}"

    def take(self, rows: Ints) -> "Table":
        """Return the table of only these rows, each of which keeps its place in the file."""
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, place=lambda row: self.place(int(rows[row])))

    def without(self, rows: Iterable[int], note: str) -> "Table":
        """Return the table less these rows, with a note that says why."""
        rest = self.take(np.delete(np.arange(len(self)), list(rows)))
        return rest.with_notes(note)

    def with_notes(self, *notes: str) -> "Table":
        """Return the table with more notes."""
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def find(self, *names: str | None) -> str | None:
        """Return the first of these columns that exists, whatever its case and spacing.

        None stands for a flag that was not given, and is passed over.
        """
        for name in (name for name in names if name is not None):
            if name in self.columns:
                return name
            if match := self._by_normalised_name.get(normalise_name(name)):
                return match
        return None

    def require(self, name: str, purpose: str) -> str:
        """Do what `find` does, but refuse a table that lacks the column that ``purpose`` needs."""
        if column := self.find(name):
            return column
        raise no_such_column(name, purpose, self.columns, self.path)

    def cells(self, name: str) -> Texts:
        """Return the cells of a column that is known to exist, whatever its case and spacing."""
        return self.columns[self.find(name) or name]

    @cached_property
    def _by_normalised_name(self) -> dict[str, str]:
        return {normalise_name(name): name for name in reversed(list(self.columns))}


def no_such_column(name: str, purpose: str, columns: Iterable[str], where: object) -> InputError:
    """Return the error for a missing column. ``purpose`` is what needs it, such as ``--item``."""
    problem = f"there is no column {quote(name)} for {purpose}"
    return InputError(problem, choose_from(name, columns), where=where)


def name_after_file(table: Table, tables: Sequence[Table]) -> str:
    """Name a table's only rater by as much of its path as tells it from the other tables."""
    path = table.path
    if sum(other.path.stem == path.stem for other in tables) == 1:
        return path.stem
    name = path.with_suffix("").as_posix()
    return f"{name} {tables.index(table) + 1}" if path == DATAFRAME_PATH else name


def normalise_name(name: str) -> str:
    """Drop case and separators, so that ``Item ID``, ``itemId`` and ``item_id`` are one name."""
    return re.sub(r"[\s_\-]+", "", name).casefold()


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, such as half an emoji, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def compound_id(parts: Iterable[str]) -> str:
    """Return the id that ``--item A,B`` makes from several cells."""
    return "/".join([part.replace("/", "\\/") for part in parts])


def as_text(value: object) -> str:
    """Return a value as it would stand in a CSV file. None and NaN are empty."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def text_array(values: Iterable[str]) -> Texts:
    """Collect strings in an array of objects, which is the type of a column."""
    return np.fromiter(values, dtype=object)


def map_distinct(function: Callable[[str], Any], cells: Texts, dtype: type) -> Any:
    """Apply a function to each cell, calling it only once for each distinct one.

    A cell that is None is taken as empty. In an array of floats, a result of None becomes NaN.

    >>> map_distinct(str.isdigit, text_array(["1", "a", "1"]), bool).tolist()
    [True, False, True]
    """
    indices, distinct = pd.factorize(cells)
    return np.array([*map(function, distinct), function("")], dtype=dtype)[indices]
