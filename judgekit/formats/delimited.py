"""CSV and TSV, as spreadsheets and people save them. Rows are numbered as in a spreadsheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise, zip_longest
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
    delimiter, skipped = _delimiter(text)
    return next(_tables(path, [text[skipped:]], delimiter))


def read_pieces(path: Path, head: str, lines: Iterator[str], size: int) -> Iterator[Table]:
    """The file that starts with ``head``, about ``size`` characters of whole rows at a time."""
    delimiter, skipped = _delimiter(head)
    if skipped:
        next(lines)
    return _tables(path, _cut(lines, delimiter, size), delimiter)


def _delimiter(head: str) -> tuple[str, int]:
    """The delimiter, and the length of the line that declares it, if Excel wrote one."""
    csv.field_size_limit(MAX_BYTES)
    if declared := re.match(r'"?sep=(.)"?\n', head, re.IGNORECASE):
        return declared[1], declared.end()
    return max(_DELIMITERS, key=lambda candidate: _fit(head[:65536], candidate)), 0


def _cut(lines: Iterator[str], delimiter: str, size: int) -> Iterator[str]:
    piece = io.StringIO()

    def kept() -> Iterator[str]:
        for line in lines:
            piece.write(line)
            yield line

    for rows, _ in enumerate(
        csv.reader(kept(), delimiter=delimiter, skipinitialspace=delimiter != " ")
    ):
        if piece.tell() >= size and rows > _SAMPLE_ROWS:
            yield piece.getvalue()
            piece.seek(0)
            piece.truncate()
    if piece.tell():
        yield piece.getvalue()


def _tables(path: Path, pieces: Iterable[str], delimiter: str) -> Iterator[Table]:
    header, before = None, 0
    for text, following in pairwise(chain(pieces, [""])):
        records, notes = _parse(path, text, delimiter, before), []
        numbers = [n for n, row in enumerate(records, start=before + 1) if _has_data(row)]
        if header is None:
            header, at = _find_header(path, [records[n - 1] for n in numbers[:_SAMPLE_ROWS]])
            where = f"{path}, row {numbers[at]}"
            notes += [f"{path} has its header in row {numbers[at]}."] * bool(at)
            numbers = numbers[at + 1 :]
        numbers = [n for n in numbers if records[n - before - 1] != header]
        rows = [records[n - before - 1] for n in numbers]
        if rows and not following and rows[-1][0].strip(" :").casefold() in _SUMMARIES:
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


def _fit(sample: str, delimiter: str) -> tuple[int, int]:
    """How many rows a delimiter splits, and how many of those into the same number of cells."""
    rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1)
    return widths.total(), max(widths.values(), default=0)


def _parse(path: Path, text: str, delimiter: str, before: int) -> list[Row]:
    """Strictly, since a quote that never closes would swallow the rows after it."""
    for spaces_after_quotes in (False, True):
        if spaces_after_quotes:
            text = re.sub(rf'(?<=[^"]") +(?=[{re.escape(delimiter)}\n])', "", text)
        records: list[Row] = []
        with suppress(csv.Error, ValueError):
            rows = csv.reader(
                io.StringIO(text),
                delimiter=delimiter,
                skipinitialspace=delimiter != " ",
                strict=True,
            )
            records.extend(map(tuple, rows))
            return records
    unquoted = [tuple(line.split("\t")) for line in text.removesuffix("\n").split("\n")]
    if delimiter == "\t" and len({len(row) for row in unquoted if _has_data(row)}) == 1:
        return unquoted  # Much TSV is written with no quoting at all.
    raise InputError(
        "a quoted cell is not closed where it ends",
        'Close it, and double any quote inside it ("")',
        where=f"{path}, row {before + len(records) + 1}",
    )


def _has_data(row: Row) -> bool:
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
