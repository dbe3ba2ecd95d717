"""Rows of cells as people lay them out: a header, perhaps under a title, and gaps and totals."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from judgekit.data.arrays import Texts
from judgekit.errors import InputError, quote
from judgekit.formats.table import Table, texts

SAMPLE_ROWS = 200
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}

Row = tuple[str, ...]


def tables(
    path: Path, pieces: Iterable[tuple[list[Row], bool]], delimiter: str = ","
) -> Iterator[Table]:
    """A table for each piece of a file: its rows, empty ones too, and whether it is the last."""
    header, before = None, 0
    for records, is_last in pieces:
        notes = []
        numbers = [n for n, row in enumerate(records, start=before + 1) if has_data(row)]
        if header is None:
            header, at = _find_header(path, [records[n - 1] for n in numbers[:SAMPLE_ROWS]])
            where = f"{path}, row {numbers[at]}"
            notes += [f"{path} has its header in row {numbers[at]}."] * bool(at)
            numbers = numbers[at + 1 :]
        numbers = [n for n in numbers if records[n - before - 1] != header]
        rows = [records[n - before - 1] for n in numbers]
        if rows and is_last and rows[-1][0].strip(" :").casefold() in _SUMMARIES:
            notes.append(f"{path}, row {numbers.pop()} was left out as a summary.")
            rows.pop()
        notes += _check_widths(path, header, rows, numbers, delimiter)
        yield Table(
            path=path,
            columns=_columns(header, rows, where),
            place=partial(_place, numbers),
            header_assumed=True,
            notes=tuple(notes),
        )
        before += len(records)


def _place(numbers: list[int], row: int) -> str:
    return f"row {numbers[row]}"


def _find_header(path: Path, rows: list[Row]) -> tuple[Row, int]:
    if not rows:
        raise InputError("the file has only empty rows", "Check that it was saved", where=path)
    at = _header_position(rows)
    return (("", *rows[0]), 0) if at == 1 and _names_all_but_first(*rows) else (rows[at], at)


def _check_widths(
    path: Path, header: Row, rows: list[Row], numbers: list[int], delimiter: str
) -> list[str]:
    """Refuse a row that is too wide, and make a note of any that are too short."""
    lengths = np.fromiter(map(len, rows), dtype=int)
    for at in np.flatnonzero(lengths > _extent(header)):
        if _extent(rows[at]) > len(header):
            raise InputError(
                f"there are {_extent(rows[at])} cells, and the header has {len(header)}",
                f"Put quotes around any cell that holds {delimiter!r}",
                where=f"{path}, row {numbers[at]}",
            )
    if len(short := np.flatnonzero(lengths < _extent(header))):
        return [
            f"{path} has {len(short):,} short row(s), first row {numbers[short[0]]}; "
            "the cells lacking at the end were read as empty."
        ]
    return []


def has_data(row: Row) -> bool:
    if row and row[0].startswith(("# ", "```")) and _extent(row) == 1:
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
