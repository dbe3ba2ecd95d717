"""A pandas DataFrame."""

from pathlib import Path

import pandas as pd

from judgekit.errors import InputError, quote
from judgekit.formats.table import Table, as_text, texts

#: What stands for a DataFrame in messages.
PATH = Path("DataFrame")


def read(frame: pd.DataFrame) -> Table:
    """A named index becomes a column."""
    index = frame.index if frame.index.is_unique else range(len(frame))
    if named := [
        name for name in frame.index.names if name is not None and name not in frame.columns
    ]:
        frame = frame.reset_index(named)
    columns = {}
    for name, values in frame.items():
        if str(name) in columns:
            raise InputError(f"two columns are named {quote(name)}", "Rename one", where=PATH)
        cells = texts(map(as_text, values.tolist()))
        cells[values.isna().to_numpy()] = ""
        columns[str(name)] = cells
    return Table(path=PATH, columns=columns, place=lambda row: f"row {index[row]}")
