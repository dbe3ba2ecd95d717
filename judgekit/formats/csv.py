"""CSV and TSV, as spreadsheets and people save them. Rows are numbered as in a spreadsheet.

The standard library's parser, in strict mode, decides what a file's cells are. Arrow and pandas
cannot: both let a stray quote swallow the rows up to the next one. Arrow is over twice as fast,
though, so it parses the large files whose quotes are all in order.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgekit.data.arrays import Texts
from judgekit.errors import InputError
from judgekit.formats.grid import SAMPLE_ROWS, Row, Rows, check_width, has_data, tables, usual_width
from judgekit.formats.limits import MAX_BYTES
from judgekit.formats.table import Table
from judgekit.formats.writing import write_text

#: Of those that fit equally well, the first is taken.
_DELIMITERS = "\t;,|"
#: How many characters decide the delimiter.
_HEAD = 1 << 16
#: Text longer than this goes to Arrow.
_LARGE = 1 << 18
_ARROW_BLOCK = 1 << 24
#: A column is not deduplicated if this many cells at its top all differ.
_DISTINCT = 10_000
_QUOTE, _SPACE, _NEWLINE = b'" \n'
#: What a spreadsheet would run. An id such as -3 or @ann can call nothing, and is left as it is so
#: that it still joins.
_FORMULA = re.compile(r"\s*(=|[-+@].*[(|!])", re.DOTALL)


def read(path: Path, text: str) -> Table:
    """Read a whole file, with commas, semicolons, tabs or bars between its cells."""
    delimiter, start = _sniff(text)
    text = text[start:]
    rows = _parse_with_arrow(path, text, delimiter) if len(text) > _LARGE else None
    return next(tables(path, [(rows or _parse(path, text, delimiter), True)], delimiter))


def read_pieces(path: Path, head: str, lines: Iterator[str], size: int) -> Iterator[Table]:
    """Stream the file that starts with ``head``, about ``size`` characters of rows at a time."""
    delimiter, start = _sniff(head)
    if start:
        next(lines)

    def pieces() -> Iterator[tuple[list[Row], bool]]:
        first = 1
        for text, following in pairwise(chain(_split(lines, delimiter, size), [""])):
            yield (rows := _parse(path, text, delimiter, first)), not following
            first += len(rows)

    return tables(path, pieces(), delimiter)


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write results that a spreadsheet can open without running anything.

    None and NaN are blank, and so is a column that a row lacks.
    """

    def escaped(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    frame = pd.DataFrame([{name: escaped(cell) for name, cell in row.items()} for row in rows])
    write_text(path, frame.to_csv(index=False, lineterminator="\n", float_format="%.12g"))


def as_csv(rows: Iterable[Mapping[str, object]]) -> str:
    """Return rows as CSV with every cell unchanged, for files that judgekit reads back."""
    rows, text = list(rows), io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)
    return map(tuple, rows)


def _first_rows(text: str, delimiter: str) -> list[Row]:
    return list(islice(_reader(io.StringIO(text), delimiter), SAMPLE_ROWS))


def _sniff(text: str) -> tuple[str, int]:
    """Return the delimiter, and where the rows start: after Excel's ``sep=`` line, if any.

    The delimiter is the one that splits the most rows, and then the most into equally many cells.
    `csv.Sniffer` is not used because titles, ragged rows and prose mislead it.
    """
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):
        return declared[1], declared.end()

    def fit(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in _first_rows(text[:_HEAD], delimiter) if len(row) > 1)
        return widths.total(), max(widths.values(), default=0)

    return max(_DELIMITERS, key=fit), 0


def _split(lines: Iterator[str], delimiter: str, size: int) -> Iterator[str]:
    """Join lines into pieces of about ``size`` characters, never cutting a quoted cell."""
    piece = io.StringIO()

    def copied() -> Iterator[str]:
        for line in lines:
            piece.write(line)
            yield line

    for number, _ in enumerate(_reader(copied(), delimiter)):
        if piece.tell() >= size and number > SAMPLE_ROWS:
            yield piece.getvalue()
            piece.seek(0)
            piece.truncate()
    if piece.tell():
        yield piece.getvalue()


def _parse(path: Path, text: str, delimiter: str, first: int = 1) -> list[Row]:
    """Parse text that starts at row ``first``, refusing a quote that does not close its cell.

    Two habits that strict mode refuses are allowed: spaces after a closing quote, and TSV that is
    written with no quoting at all.
    """
    for drop_padding in (False, True):
        if drop_padding:
            text = re.sub(rf'(?<=[^"]") +(?=[{re.escape(delimiter)}\n])', "", text)
        rows: list[Row] = []
        with suppress(csv.Error, ValueError):
            rows.extend(_reader(io.StringIO(text), delimiter, strict=True))
            return rows
    if delimiter == "\t":
        unquoted = [tuple(line.split("\t")) for line in text.removesuffix("\n").split("\n")]
        if len({len(row) for row in unquoted if has_data(row)}) == 1:
            return unquoted
    raise InputError(
        "a quoted cell is not closed where it ends",
        'Close it, and double any quote inside it ("")',
        where=f"{path}, row {first + len(rows)}",
    )


def _parse_with_arrow(path: Path, text: str, delimiter: str) -> Rows | None:
    """Return the rows that `_parse` would, or None if Arrow is not sure to find the same."""
    import pyarrow as pa
    import pyarrow.csv

    check_width(path, width := usual_width(_first_rows(text[:_LARGE], delimiter)))
    data = text.encode()
    if delimiter not in _DELIMITERS or width < 2 or not _is_plainly_quoted(data, ord(delimiter)):
        return None
    ragged: dict[int, Row] = {}

    def set_aside(row: Any) -> str:
        (ragged[row.number - 1],) = _reader([row.text], delimiter)
        return "skip"

    names = list(map(str, range(width)))
    try:
        table = pa.csv.read_csv(
            pa.py_buffer(data),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=_ARROW_BLOCK),
            pa.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:  # A row is longer than a block.
        return None
    columns = list(map(_arrow_cells, table.columns))
    del table
    pa.default_memory_pool().release_unused()  # Arrow would keep several times the file's size.
    return Rows.from_columns(columns, ragged)


def _is_plainly_quoted(data: bytes, delimiter: int) -> bool:
    """Check that each quote opens a cell, closes one or is doubled, and none opens on a space.

    Arrow passes over other quotes in silence, and does not say which cells were quoted.
    """
    if _QUOTE not in data:
        return True
    codes = np.frombuffer(b"".join([b"\n", data, b"\n"]), dtype=np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    if len(quotes) % 2:
        return False
    is_edge = np.isin(np.arange(256), [delimiter, _NEWLINE, _QUOTE])
    before, after = codes[quotes[::2] - 1], codes[quotes[1::2] + 1]
    spaced = (before != _QUOTE) & (codes[quotes[::2] + 1] == _SPACE)
    return bool(is_edge[before].all() and is_edge[after].all() and not spaced.any())


def _arrow_cells(column: Any) -> Texts:
    """Convert a column, less leading spaces. Equal cells share one string, which saves memory."""
    from pyarrow.compute import ascii_ltrim

    rows = slice(None)
    if len(column[:_DISTINCT].unique()) < _DISTINCT:
        encoded = column.dictionary_encode().combine_chunks()
        column, rows = encoded.dictionary, encoded.indices.to_numpy()
    cells: Texts = ascii_ltrim(column, " ").to_numpy(zero_copy_only=False)[rows]
    return cells
