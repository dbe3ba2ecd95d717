"""A pandas DataFrame, as the text that a CSV file would hold."""

from collections.abc import Iterator, Mapping

import pandas as pd

from judgekit.data.arrays import Texts
from judgekit.errors import InputError, quote
from judgekit.formats.provenance import record_unnamed
from judgekit.formats.table import DATAFRAME_PATH, Table, as_text, text_array


def read(frame: pd.DataFrame) -> Table:
    """Convert a DataFrame. A named index becomes a column, and a missing value an empty cell."""
    index = frame.index if frame.index.is_unique else range(len(frame))
    if levels := [
        name for name in frame.index.names if name is not None and name not in frame.columns
    ]:
        frame = frame.reset_index(levels)
    columns = {}
    for name, values in frame.items():
        if str(name) in columns:
            raise InputError(
                f"two columns are named {quote(name)}", "Rename one", where=DATAFRAME_PATH
            )
        cells = text_array(map(as_text, values.tolist()))
        cells[values.isna().to_numpy()] = ""
        columns[str(name)] = cells
    table = Table(path=DATAFRAME_PATH, columns=columns, place=lambda row: f"row {index[row]}")
    record_unnamed(str(DATAFRAME_PATH), _as_bytes(table.columns))
    return table


def _as_bytes(columns: Mapping[str, Texts]) -> Iterator[bytes]:
    """Yield what is hashed in place of a file's bytes."""
    for name, cells in columns.items():
        yield "\0".join([name, *cells, "\1"]).encode(errors="replace")
