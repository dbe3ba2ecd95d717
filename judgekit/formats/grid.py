"""Tables from grids of cells as people lay them out, in CSV files and workbooks.

The header may stand under a title or be repeated, and the data may have gaps and end in a total.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from judgekit.data.arrays import Ints, Mask, Texts
from judgekit.data.scale import fold, parse_number
from judgekit.errors import InputError, plural, quote
from judgekit.formats.limits import MAX_COLUMNS, check_cells
from judgekit.formats.table import Table

Row = tuple[str, ...]

#: How many rows at the top of a file decide its layout.
SAMPLE_ROWS = 200
_SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """A file's rows, stored by column so that a million of them need no loop."""

    #: The cells of the rows that have the usual number of them.
    columns: Sequence[Texts]
    #: The other rows, by position. In the columns they are blank.
    ragged: Mapping[int, Row]

    @staticmethod
    def from_rows(rows: Sequence[Row]) -> "Rows":
        """Transpose rows of any widths."""
        width = usual_width(rows)
        ragged = {at: row for at, row in enumerate(rows) if len(row) != width}
        usual = (row for row in rows if len(row) == width) if ragged else rows
        cells = np.fromiter(chain.from_iterable(usual), dtype=object)
        return Rows.from_columns(list(cells.reshape(-1, width).T), ragged)

    @staticmethod
    def from_columns(columns: Sequence[Texts], ragged: Mapping[int, Row]) -> "Rows":
        """Make room for the ragged rows, which are in order, in columns that lack them."""
        places = np.fromiter(ragged, dtype=np.intp) - np.arange(len(ragged))
        return Rows(
            [np.insert(cells, places, "") for cells in columns] if ragged else columns, ragged
        )

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, at: int) -> Row:
        return self.ragged[at] if at in self.ragged else tuple(cells[at] for cells in self.columns)

    def lengths(self) -> Ints:
        """Return the number of cells in each row."""
        lengths = np.full(len(self), len(self.columns))
        lengths[list(self.ragged)] = list(map(len, self.ragged.values()))
        return lengths

    def column(self, position: int, rows: Ints) -> Texts:
        """Return one cell of each of these rows, which are in order. A short row's is empty."""
        usual = position < len(self.columns)
        if usual and len(rows) and not self.ragged and rows[-1] - rows[0] == len(rows) - 1:
            return self.columns[position][rows[0] : rows[-1] + 1]  # With no gap, no copy is needed.
        cells = self.columns[position][rows] if usual else np.full(len(rows), "", dtype=object)
        ragged = [at for at, row in self.ragged.items() if position < len(row)]
        for at, place in zip(ragged, np.searchsorted(rows, ragged).tolist(), strict=True):
            if place < len(rows) and rows[place] == at:
                cells[place] = self.ragged[at][position]
        return cells


def tables(
    path: Path, pieces: Iterable[tuple[list[Row] | Rows, bool]], delimiter: str = ","
) -> Iterator[Table]:
    """Yield a table for each piece of a file.

    A piece is its rows, empty ones included, and whether it is the last. The header is in the
    first piece. The delimiter is used only in an error's remedy.
    """
    header, first = None, 1
    for piece, is_last in pieces:
        rows, notes = piece if isinstance(piece, Rows) else Rows.from_rows(piece), []
        check_width(path, len(rows.columns))
        kept = np.flatnonzero(_data_mask(rows))
        if header is None:
            header, at = _find_header(path, [rows[n] for n in kept[:SAMPLE_ROWS].tolist()])
            check_width(path, _extent(header))
            check_cells(_extent(header) * len(kept), path)
            where = f"{path}, row {first + kept[at]}"
            if at:
                notes.append(f"{path} has its header in row {first + kept[at]}.")
            kept = kept[at + 1 :]
        kept = kept[~_header_mask(rows, header)[kept]]
        if len(kept) and is_last and rows[kept[-1]][0].strip(" :").casefold() in _SUMMARY_LABELS:
            notes.append(f"{path}, row {first + kept[-1]} was left out as a summary.")
            kept = kept[:-1]
        notes += _check_widths(path, header, rows, kept, first, delimiter)
        yield Table(
            path=path,
            columns=_columns(header, rows, kept, where),
            place=partial(_place, first + kept),
            header_assumed=True,
            notes=tuple(notes),
        )
        first += len(rows)


def header_row(path: Path, rows: Sequence[Row]) -> int:
    """Return the position of the row that `tables` takes for the header."""
    kept = list(islice((at for at, row in enumerate(rows) if has_data(row)), SAMPLE_ROWS))
    return kept[_find_header(path, [rows[at] for at in kept])[1]]


def check_width(path: Path, columns: int) -> None:
    """Refuse a table with more than `MAX_COLUMNS` columns."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}",
            "Use one row for each rating, with the columns item, rater and label",
            where=path,
        )


def has_data(row: Row) -> bool:
    """Return whether a row is more than blanks, a comment or a Markdown fence."""
    if row and row[0].startswith(("# ", "```")) and _extent(row) == 1:
        return False
    return bool("".join(row).strip())


def usual_width(rows: Sequence[Row]) -> int:
    """Return the width that holds the most cells, so that empty lines do not count."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: width * widths[width], default=0) or 1


def _place(numbers: Ints, row: int) -> str:
    return f"row {numbers.item(row)}"


def _data_mask(rows: Rows) -> Mask:
    """Apply `has_data` to every row. Most are settled by the first letter of a cell."""
    undecided = np.arange(len(rows))
    for position, cells in enumerate(rows.columns):
        letters = cells[undecided].astype("U1")
        prefixes = ["", "#", "`"] if position == 0 else [""]
        undecided = undecided[np.strings.isspace(letters) | np.isin(letters, prefixes)]
    mask = np.ones(len(rows), dtype=bool)
    mask[undecided] = [has_data(rows[at]) for at in undecided.tolist()]
    return mask


def _header_mask(rows: Rows, header: Row) -> Mask:
    """Mark the rows that repeat the header."""
    same = np.arange(len(rows) if len(header) == len(rows.columns) else 0)
    for cells, name in zip(rows.columns, header, strict=False):
        same = same[cells[same] == name]
    mask = np.zeros(len(rows), dtype=bool)
    mask[same] = True
    mask[list(rows.ragged)] = [row == header for row in rows.ragged.values()]
    return mask


def _find_header(path: Path, rows: list[Row]) -> tuple[Row, int]:
    """Return the header, and its position among these rows."""
    if not rows:
        raise InputError("the file has only empty rows", "Check that it was saved", where=path)
    at = _header_position(rows)
    return (("", *rows[0]), 0) if at == 1 and _omits_row_names(*rows) else (rows[at], at)


def _check_widths(
    path: Path, header: Row, rows: Rows, kept: Ints, first: int, delimiter: str
) -> list[str]:
    """Refuse a row that is too wide, and make a note of any that are too short."""
    lengths = rows.lengths()[kept]
    for at in kept[lengths > len(header)].tolist():
        if "".join(rows[at][len(header) :]).strip():
            raise InputError(
                f"there are {_extent(rows[at])} cells, and the header has {len(header)}",
                f"Put quotes around any cell that holds {delimiter!r}",
                where=f"{path}, row {first + at}",
            )
    if len(short := kept[lengths < _extent(header)]):
        return [
            f"{path} has {plural(len(short), 'short row')}, first row {first + short[0]}; "
            "the cells lacking at the end were read as empty."
        ]
    return []


def _extent(row: Row) -> int:
    """Count the cells of a row, less the empty ones at its end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _header_position(rows: list[Row]) -> int:
    """Find the first row that is as wide as most are. Narrower ones above it are titles."""
    usual = max(Counter(map(_extent, rows)).items(), key=lambda entry: entry[::-1])[0]
    for position, row in enumerate(rows):
        filled = sum(1 for cell in row if cell.strip())
        if _extent(row) >= usual and filled >= min(usual, 2) and not row[0].startswith("# "):
            return position + _is_group_header(*(row[:usual] for row in rows[position:]))
    return 0


def _is_group_header(first: Row, *below: Row) -> bool:
    """Return whether the first row names groups of columns, above the real header.

    Such merged cells leave gaps, and the next row is unlike the values under it.
    """
    if len(below) < 5 or all(cell.strip() for cell in first[1:]):
        return False
    names, *rows = below
    if len({*map(str.strip, names)} - {""}) < len(first) or any(map(_is_value, names)):
        return False
    under = [[fold(row[at]) for row in rows if at < len(row)] for at in range(len(names))]
    if any(fold(name) in cells for name, cells in zip(names, under, strict=True)):
        return False
    return any(2 * len(set(cells)) <= len(cells) or all(map(_is_value, cells)) for cells in under)


def _is_value(cell: str) -> bool:
    """Return whether a cell is a number or a sentence, and so is unlikely to be a column's name."""
    return parse_number(cell) is not None or len(cell.split()) > 3


def _omits_row_names(first: Row, second: Row, *rest: Row) -> bool:
    """Detect R's header, which lacks the column of row names and so looks like a title."""
    is_data = all(
        any(row[at : at + 1] == (cell,) for row in rest) for at, cell in enumerate(second) if at
    )
    return is_data and all(first) and 1 < len(first) == len(second) - 1


def _columns(header: Row, rows: Rows, kept: Ints, where: str) -> dict[str, Texts]:
    columns: dict[str, Texts] = {}
    for position, title in enumerate(header):
        name, values = " ".join(title.split()), rows.column(position, kept)
        if not name and not "".join(values.tolist()).strip():
            continue
        name = name or f"column {position + 1}"
        if name in columns:
            raise InputError(
                f"two columns are named {quote(name)}",
                "Give each its own name; the first row must be a header",
                where=where,
            )
        columns[name] = values
    return columns
