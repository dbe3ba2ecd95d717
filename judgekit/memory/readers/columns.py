"""The columns that a table must have, and the words in its cells."""

from judgekit.data.scale import fold
from judgekit.dataset.heuristics import MISSING_MARKERS, polarity
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import Table


def required_column(table: Table, *names: str, layout: str) -> str:
    """Return the first of these columns that the table has. ``layout`` says what it should have."""
    if not (column := table.find(*names)):
        raise InputError(
            f"there is no column {quote(names[0])} among {listing(table.columns)}",
            f"Give {layout}",
            where=table.path,
        )
    return column


def stripped_cells(table: Table, column: str) -> list[str]:
    return [cell.strip() for cell in table.columns[column]]


def word_in(cell: str) -> str:
    """Return a cell's folded text, which is empty for a marker such as ``n/a``."""
    return "" if (word := fold(cell)) in MISSING_MARKERS else word


def yes_or_no(word: str) -> bool | None:
    """Return whether a folded word is a yes, in any usual spelling, or None if it is neither."""
    values = polarity([word])
    return bool(values[word]) if values else None
