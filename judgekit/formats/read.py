"""Read any supported table. The content decides the format, so a wrong extension does no harm."""

import os
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from judgekit.errors import InputError
from judgekit.formats import delimited, frame, jsonfile, qrels
from judgekit.formats.files import read_text
from judgekit.formats.table import Table

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read(source: Source) -> Table:
    if isinstance(source, pd.DataFrame):
        table = frame.read(source)
    else:
        path = Path(source)
        text = read_text(path)
        if jsonfile.recognises(path, text):
            table = jsonfile.read(path, text)
        elif qrels.recognises(path, text):
            table = qrels.read(path, text)
        else:
            table = delimited.read(path, text)
    if not len(table):
        raise InputError("there are no rows of data", "Check that it is whole", where=table.path)
    return table
