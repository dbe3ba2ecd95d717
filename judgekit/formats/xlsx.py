"""An Excel workbook: its sheets, as the text that a CSV file would hold."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.grid import Row, has_data, header_row, tables
from judgekit.formats.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, format_size
from judgekit.formats.opening import blocks, is_zip, start_of
from judgekit.formats.provenance import record
from judgekit.formats.table import Table, as_text

_LAST_ROW = 1 << 20
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class Merged(NamedTuple):
    """A range of merged cells, counted from 0. Only its first cell holds the value."""

    rows: range
    columns: range


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet:
    """One sheet of a workbook, before its header is found."""

    title: str
    visible: bool = True
    #: Each row's cells, less the empty ones at its end.
    rows: Sequence[Row] = ()
    merged: Sequence[Merged] = ()
    #: The row number and column of each formula that has no saved value.
    unsaved: Collection[tuple[int, int]] = ()

    @cached_property
    def width(self) -> int:
        return max(map(len, self.rows), default=0)

    @cached_property
    def height(self) -> int:
        """How many rows have data."""
        return sum(map(has_data, self.rows))

    def table(self, path: Path, *, fill_down: bool = True) -> Table:
        """Return the sheet as a table, in which a merged cell's value stands in all its cells.

        Without ``fill_down``, the value of a cell that spans rows stands only in the first.
        """
        rows = [row and row + ("",) * (self.width - len(row)) for row in self.rows]
        if self.merged:
            rows = _unmerged(path, rows, self.merged, fill_down=fill_down)
        table = next(tables(path, [(rows, True)]))
        if not self.unsaved:
            return table
        return table.with_notes(
            f"{path} has {plural(len(self.unsaved), 'formula')} with no saved value, first in row "
            f"{min(self.unsaved)[0]}; they were read as empty. "
            "Open it in a spreadsheet and save it."
        )


def _unmerged(
    path: Path, rows: list[Row], merged: Sequence[Merged], *, fill_down: bool
) -> list[Row]:
    """Copy each merged value to the rows that have data of their own, and to the named columns.

    Titles, headings and captions, which span columns from the first, are not copied across.
    """
    grid, width = [list(row) for row in rows], max(map(len, rows))
    spans = [
        Merged(range(len(grid))[down.start : down.stop], range(width)[across.start : across.stop])
        for down, across in merged
    ]
    if sum(len(down) * len(across) for down, across in spans) > MAX_WORKBOOK_CELLS:
        raise _too_large(path, f"{MAX_WORKBOOK_CELLS:,} cells")
    spans = [span for span in spans if all(span) and grid[span.rows[0]]]
    for down, across in spans if fill_down else ():
        for row in filter(None, grid[down.start + 1 : down.stop]):
            row[across.start] = grid[down.start][across.start]
    header = header_row(path, list(map(tuple, grid)))
    named = [at for at, name in enumerate(grid[header]) if name.strip()]
    for down, across in spans:
        if down.start > header and across.start > named[0]:
            for row in filter(None, grid[down.start : down.stop]):
                for at in across[1:]:
                    row[at] = row[across.start] if grid[header][at].strip() else row[at]
    return list(map(tuple, grid))


def recognises(path: Path, file: IO[bytes]) -> bool:
    """Return whether a file is a workbook, even a damaged one."""
    if not is_zip(file):
        return False
    with suppress(BadZipFile, NotImplementedError, OSError, ValueError), ZipFile(file) as archive:
        return "xl/workbook.xml" in archive.namelist()
    return b"xl/" in start_of(file, 4096) or path.suffix.lower() == ".xlsx"


def read(path: Path, file: IO[bytes]) -> Table:
    """Read the first visible sheet that has data, unless it is only a few lines of text."""
    sheets = [sheet for sheet in read_sheets(path, file) if sheet.visible]
    if not sheets:
        return Sheet(title="").table(path)
    tabular = next((sheet for sheet in sheets if sheet.width > 1), sheets[0])
    chosen = tabular if tabular.height > sheets[0].height else sheets[0]
    if others := [quote(other.title) for other in sheets if other is not chosen]:
        note = f"{path}: the sheet {quote(chosen.title)} was read, and not {listing(others)}."
        return chosen.table(path).with_notes(note)
    return chosen.table(path)


def read_sheets(path: Path, file: IO[bytes]) -> list[Sheet]:
    """Read every sheet that has data. A formula gives the value that was saved with it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            with ZipFile(file) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise _too_large(path, f"{format_size(MAX_WORKBOOK_BYTES)} when unpacked")
            record(path, blocks(file))
            return list(_sheets(path, file))
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(
            "this workbook is damaged", "Check that it is whole, or save it again", where=path
        ) from None


def _sheets(path: Path, file: IO[bytes]) -> Iterator[Sheet]:
    from openpyxl import load_workbook

    size = 0
    with closing(load_workbook(file, read_only=True, keep_links=False)) as book:
        for each in book.worksheets:
            rows, formulas = _rows(path, each)
            if formulas:
                with closing(load_workbook(file, read_only=True, data_only=True)) as values:
                    rows, formulas = _rows(path, values[each.title], formulas)
            sheet = Sheet(
                title=each.title,
                visible=each.sheet_state == "visible",
                rows=rows,
                merged=_merged_ranges(each),
                unsaved=formulas,
            )
            size += sheet.width * sum(map(bool, rows))
            if size > MAX_WORKBOOK_CELLS:
                raise _too_large(path, f"{MAX_WORKBOOK_CELLS:,} cells")
            if sheet.height:
                yield sheet


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some writers understate the size, which would cut the sheet short.
    yield from sheet.iter_rows()


def _merged_ranges(sheet: Any) -> list[Merged]:
    """Find the merged cells in a sheet's XML, since openpyxl skips them when it streams."""
    from openpyxl.utils.cell import range_boundaries

    with sheet._get_source() as source:
        references = _MERGED.findall(source.read())
    corners: list[Any] = [range_boundaries(reference.decode()) for reference in references]
    return [
        Merged(range(top - 1, bottom), range(left - 1, right))
        for left, top, right, bottom in corners
    ]


def _rows(
    path: Path, sheet: Any, formulas: set[tuple[int, int]] | None = None
) -> tuple[list[Row], set[tuple[int, int]]]:
    """Return the text, and the places of formulas: all, or those of ``formulas`` with no value."""
    rows, places, size = [], set(), 0
    for number, cells in enumerate(_cells(sheet), start=1):
        size += len(cells)
        if size > MAX_WORKBOOK_CELLS or number > _LAST_ROW:
            raise _too_large(path, f"{MAX_WORKBOOK_CELLS:,} cells or {_LAST_ROW:,} rows")
        row = []
        for at, cell in enumerate(cells):
            row.append("" if cell.value is None else _cell_text(cell))
            if cell.data_type == "f" or (
                formulas and not row[-1] and cell.data_type == "n" and (number, at) in formulas
            ):
                places.add((number, at))
        while row and not row[-1]:
            row.pop()
        rows.append(tuple(row))
    return rows, places


def _cell_text(cell: Any) -> str:
    match value := cell.value:
        case str():
            return re.sub(r"(_x000D_|\r)\n?", "\n", value)
        case bool():
            return str(value).upper()
        case int() if not cell.number_format.strip("0"):  # An id that is shown as 007.
            return str(value).zfill(len(cell.number_format))
        case float():
            return as_text(float(f"{value:.15g}"))  # A spreadsheet shows 15 digits.
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value)


def _too_large(path: Path, limit: str) -> InputError:
    return InputError(f"the workbook is over the limit of {limit}", "Save it as CSV", where=path)
