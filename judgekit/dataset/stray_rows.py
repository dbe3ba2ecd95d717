"""Leaving out the rows of a table that are not items or ratings.

Those are further rows of the header, repeats of it, crowd work that was rejected, and summaries
(see `summary_rows`). Each step returns the table itself if it finds nothing, and otherwise adds a
note.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.data.options import TableOptions
from judgekit.dataset.column_scale import label_in, sample_rows
from judgekit.dataset.exports import is_read_plainly
from judgekit.dataset.layout import item_column, label_column, rater_column
from judgekit.dataset.raters_in_rows import may_have_raters_in_rows
from judgekit.dataset.summary_rows import without_summary_rows
from judgekit.dataset.table_rows import TableRows
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.table import Table, normalise_name
from judgekit.formats.verdicts import holds_verdicts

#: A header has at most this many rows under its first.
_HEADER_ROWS = 3
#: What crowd platforms call work that is not to be used, and work that is.
_REJECTED = frozenset(["rejected", "returned", "timed-out", "expired"])
_ACCEPTED = frozenset(["approved", "accepted", "submitted", "awaiting review", "pending", ""])


def without_stray_rows(table: Table, options: TableOptions) -> Table:
    """Return the table with only the rows that are items or ratings.

    Raises
    ------
    InputError
        If a row is unlike the items but cannot be explained, or all the work was rejected.
    """
    if not table.holds_labels or holds_verdicts(table):
        return table
    if is_read_plainly(table, options):
        table = replace(table, export=None)
    table = _without_rejected_work(table, options)
    if table.export or table.key or table.long_columns or len(table) < 3:
        return table
    table = _with_merged_ids(_without_survey_header(table), options)
    if may_have_raters_in_rows(table, options):
        return table  # Its summaries are found once it is turned.
    rows = TableRows(table, options)
    if (table := _without_further_headers(rows)) is not rows.table:
        rows = TableRows(table, options)
    return without_summary_rows(rows)


# Headers


def _without_survey_header(table: Table) -> Table:
    """Leave out the rows in which Qualtrics repeats its own columns' names, or gives their ids."""

    def is_header(row: int) -> bool:
        cells = {name: cells[row] for name, cells in table.columns.items()}
        repeats = [name for name in cells if normalise_name(name) == normalise_name(cells[name])]
        is_respelt = any(name != cells[name] for name in repeats) and len(repeats) > 1
        return is_respelt or any(cell.startswith('{"ImportId"') for cell in cells.values())

    headers = [row for row in range(min(_HEADER_ROWS, len(table) - 1)) if is_header(row)]
    return _without_headers(table, list(range(max(headers, default=-1) + 1)))


def _without_further_headers(rows: TableRows) -> Table:
    """Leave out the rows that describe the columns or repeat their names."""
    table, headers = rows.table, []
    for row in range(min(_HEADER_ROWS, len(table) - 3)):
        if not _describes_columns(rows, row):
            break
        headers.append(row)
    name, cells = next(iter(table.columns.items()))
    name, cells = (rows.key, table.columns[rows.key]) if rows.key else (name, cells)
    names = {normalise_name(column) for column in table.columns}
    for row in rows.examined:
        if normalise_name(cells[row]).lstrip("\ufeff") != normalise_name(name):
            continue
        values = {column: normalise_name(cells[row]) for column, cells in table.columns.items()}
        changed = [c for c in rows.scales if values[c] not in ("", normalise_name(c))]
        if row in headers or (not changed and len(names.intersection(values.values())) > 1):
            headers.append(row)
        elif changed and all(rows.fits(row)[column] == "text" for column in changed):
            raise InputError(
                f"a second header starts here, with {quote(table.columns[changed[0]][row])} "
                f"under {quote(changed[0])}",
                "Put each table in a file of its own, and name all the files",
                where=table.where(row),
            )
    return _without_headers(table, sorted(set(headers)))


def _describes_columns(rows: TableRows, row: int) -> bool:
    """Return whether a row has text, such as questions or units, where the others have labels."""
    fits = {name: fit for name, fit in rows.fits(row).items() if fit != "empty"}
    cells = {name: rows.table.columns[name][row] for name in fits}
    if not fits or rows.conforms(row) or any(fit != "text" for fit in fits.values()):
        return False
    below = (rows.table.columns[name][_HEADER_ROWS:].tolist() for name in fits)
    if not all(map(set(cells.values()).isdisjoint, below)):
        return False
    if row in rows.odd:
        return len(fits) > 1 or len(rows.scales) == 1
    # With no ids to go by, the text must be unlike a rare label or a skipped item.
    over_numbers = all(rows.scales[name].span for name in fits)
    are_phrases = all(len(cell.split()) > 2 for cell in cells.values())
    are_different = len(set(cells.values())) == len(cells)
    few_levels = all(len(rows.scales[name].words) <= 3 for name in fits) and len(rows.table) > 20
    return len(fits) > 1 and (over_numbers or are_phrases or (are_different and few_levels))


def _without_headers(table: Table, rows: list[int]) -> Table:
    if not rows:
        return table
    were = "was left out as a further header" if len(rows) == 1 else "were left out as headers"
    return table.without(rows, f"{table.path}, {listing(map(table.place, rows), 4)} {were}.")


# Merged cells that were saved as blanks


def _with_merged_ids(table: Table, options: TableOptions) -> Table:
    """In a long table, repeat an item or rater that is named only on the first of its rows.

    That is how merged cells come out in CSV or a DataFrame. Many must be blank, and filling them
    must give nobody two labels for an item.
    """
    item = item_column(table, options)
    rater = rater_column(table, options)
    if not (item and rater and label_column(table, options)) or len(options.item) > 1:
        return table
    for name, other in ((item, rater), (rater, item)):
        cells = table.columns[name]
        if not cells[0] or (cells[sample_rows(len(cells))] == "").mean() < 0.25:
            continue
        has_value = (cells != "") | (table.columns[other] == "")
        filled = cells[np.maximum.accumulate(np.where(has_value, np.arange(len(cells)), 0))]
        pairs = pd.DataFrame({name: filled, other: table.columns[other]})[filled != ""]
        if not pairs.duplicated().any():
            note = f"{table.path}: an empty {quote(name)} was read as the one above it."
            return replace(table, columns={**table.columns, name: filled}).with_notes(note)
    return table


# Crowd work


def _without_rejected_work(table: Table, options: TableOptions) -> Table:
    """Leave out rejected assignments, and a survey's previews."""
    for name in table.columns:
        if not (unusable := _unusable_values(table, name, options)):
            continue
        codes, values = pd.factorize(table.columns[name])
        marked = [at for at, value in enumerate(values) if label_in(value) in unusable]
        if not len(rows := np.flatnonzero(np.isin(codes, marked))):
            continue
        reason = f"{name} is {listing(map(quote, values[marked]), 3, between=' or ')}"
        if len(rows) == len(table):
            raise InputError(
                f"all the work is rejected: in every row {reason}",
                "To count it, delete that column",
                where=table.path,
            )
        note = (
            f"{table.path}: left out {plural(len(rows), 'row')} of rejected work, in which "
            f"{reason} (first {table.place(rows[0])}). To count them, delete that column."
        )
        if table.export:  # Its annotations refer to its rows by position.
            rejected = set(rows.tolist())
            kept = [each for each in table.export.annotations if each.row not in rejected]
            table = replace(table, export=replace(table.export, annotations=kept)).with_notes(note)
        else:
            table = table.without(rows, note)
    return table


def _unusable_values(table: Table, name: str, options: TableOptions) -> frozenset[str]:
    """Return the values that mark unusable work, if this column holds the status of the work."""
    plain = normalise_name(name)
    if not plain.endswith(("status", "tainted", "channel", "reject")):
        return frozenset()
    label = label_column(table, options)
    if name in map(table.find, [*options.raters, *options.other_columns, label]):
        return frozenset()
    if plain == "tainted":  # Appen, formerly CrowdFlower.
        return frozenset(["true"])
    if table.find("ResponseId") and plain in ("status", "distributionchannel"):  # Qualtrics.
        return frozenset(["survey preview", "survey test", "spam", "preview", "test"])
    if re.fullmatch(r"(assignment|submission|approval|hit|work)\W?status", plain):
        return _REJECTED
    if plain == "reject" and table.find("HITId"):  # The requester's reasons, not yet sent to MTurk.
        return frozenset(map(label_in, set(table.columns[name].tolist()))) - {""}
    if table.export or not plain.endswith("status"):
        return frozenset()
    # A plain status may be the item's, or be the label. That of the work differs within an item.
    cells, item = table.columns[name], item_column(table, options)
    if not set(map(label_in, cells[sample_rows(len(cells))])) <= _REJECTED | _ACCEPTED:
        return frozenset()
    if may_have_raters_in_rows(table, options):
        return _REJECTED
    if not (item and label):
        return frozenset()
    statuses = pd.DataFrame({"item": table.columns[item], "status": cells}).drop_duplicates()
    return _REJECTED if statuses["item"].duplicated().any() else frozenset()
