"""CSV and TSV, as spreadsheets and people save them. Rows are numbered as in a spreadsheet."""

import csv
import io
import re
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from judgekit.data.arrays import Texts
from judgekit.errors import InputError, quote
from judgekit.formats.files import MAX_BYTES
from judgekit.formats.table import Table, texts

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 200
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}

Row = tuple[str, ...]


def read(path: Path, text: str) -> Table:
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _fit(text[:65536], candidate))
    records = _parse(path, text, delimiter)
    numbers = [number for number, row in enumerate(records, start=1) if _has_data(row)]
    if not numbers:
        raise InputError("the file has only empty rows", "Check that it was saved", where=path)
    start = _header_position([records[number - 1] for number in numbers[:_SAMPLE_ROWS]])
    header, header_number = records[numbers[start] - 1], numbers[start]
    if start == 1 and _names_all_but_first(
        *(records[number - 1] for number in numbers[:_SAMPLE_ROWS])
    ):
        start, header, header_number = 0, ("", *records[numbers[0] - 1]), numbers[0]
    numbers = [number for number in numbers[start + 1 :] if records[number - 1] != header]

    notes = [f"{path} has its header in row {header_number}."] if start else []
    if numbers and records[numbers[-1] - 1][0].strip(" :").casefold() in _SUMMARIES:
        notes.append(f"{path}, row {numbers.pop()} was left out as a summary.")
    rows = [records[number - 1] for number in numbers]
    lengths = np.fromiter(map(len, rows), dtype=int)
    for at in np.flatnonzero(lengths > _extent(header)):
        if _extent(rows[at]) > len(header):
            raise InputError(
                f"there are {_extent(rows[at])} cells, and the header has {len(header)}",
                f"Put quotes around any cell that holds {delimiter!r}",
                where=f"{path}, row {numbers[at]}",
            )
    if len(short := np.flatnonzero(lengths < _extent(header))):
        notes.append(
            f"{path} has {len(short):,} short row(s), first row {numbers[short[0]]}; "
            "the cells lacking at the end were read as empty."
        )
    return Table(
        path=path,
        columns=_columns(header, rows, f"{path}, row {header_number}"),
        place=lambda row: f"row {numbers[row]}",
        header_assumed=True,
        notes=tuple(notes),
    )


def _fit(sample: str, delimiter: str) -> tuple[int, int]:
    """How many rows a delimiter splits, and how many of those into the same number of cells."""
    rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1)
    return widths.total(), max(widths.values(), default=0)


def _parse(path: Path, text: str, delimiter: str) -> list[Row]:
    csv.field_size_limit(MAX_BYTES)
    # A space after a closing quote is harmless, but a quote that never closes swallows rows.
    text = (
        re.sub(rf'(?<=[^"]") +(?=[{re.escape(delimiter)}\n])', "", text) if '" ' in text else text
    )
    records: list[Row] = []
    try:
        rows = csv.reader(
            io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True
        )
        records.extend(map(tuple, rows))
    except (csv.Error, ValueError):
        unquoted = [tuple(line.split("\t")) for line in text.split("\n")]
        if delimiter == "\t" and len({len(row) for row in unquoted if _has_data(row)}) == 1:
            return unquoted  # Much TSV is written with no quoting at all.
        raise InputError(
            "a quoted cell is not closed where it ends",
            'Close it, and double any quote inside it ("")',
            where=f"{path}, row {len(records) + 1}",
        ) from None
    return records


def _has_data(row: Row) -> bool:
    if row and row[0].startswith("# ") and _extent(row) == 1:
        return False
    return bool("".join(row).strip())


def _extent(row: Row) -> int:
    """The number of cells, less the empty ones at the end."""
    return max((at for at, cell in enumerate(row, start=1) if cell.strip()), default=0)


def _header_position(rows: list[Row]) -> int:
    """The first row that is as wide as most are; narrower ones above it are titles."""
    usual = max(Counter(map(_extent, rows)).items(), key=lambda found: found[::-1])[0]
    for position, row in enumerate(rows):
        filled = sum(1 for cell in row if cell.strip())
        if _extent(row) >= usual and filled >= min(usual, 2) and not row[0].startswith("# "):
            return position
    return 0


def _names_all_but_first(first: Row, second: Row, *rest: Row) -> bool:
    """R leaves its row names' column out of the header, which then looks like a title."""
    is_data = all(
        any(row[at : at + 1] == (cell,) for row in rest) for at, cell in enumerate(second) if at
    )
    return is_data and all(first) and 1 < len(first) == len(second) - 1


def _columns(header: Row, rows: list[Row], where: str) -> dict[str, Texts]:
    columns: dict[str, Texts] = {}
    cells = zip_longest(header, *rows, fillvalue="")
    for position, column in enumerate(cells, start=1):
        name, values = " ".join(column[0].split()), texts(column)[1:]
        if not name and not "".join(values).strip():
            continue
        name = name or f"column {position}"
        if name in columns:
            raise InputError(
                f"two columns are named {quote(name)}",
                "Give each its own name; the first row must be a header",
                where=where,
            )
        columns[name] = values
    return columns
