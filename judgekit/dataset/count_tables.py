"""Tables that count labels instead of listing them.

The usual input of Fleiss' kappa has a row for each item and a column for each level, and is read as
the ratings that it counts. A confusion matrix and a table of frequencies name no item, and are
refused.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints
from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.data.scale import parse_number
from judgekit.dataset.column_scale import ColumnScale, label_in, sample_rows
from judgekit.dataset.heuristics import (
    ITEM_COLUMNS,
    RATER_COLUMNS,
    polarity,
    suggests_model,
    suggests_person,
)
from judgekit.dataset.raters_in_rows import Evidence
from judgekit.dataset.table_rows import is_caption
from judgekit.errors import InputError, listing, quote
from judgekit.formats.limits import MAX_RATERS
from judgekit.formats.table import Table, normalise_name, text_array

_FEWEST_ROWS = 5
_MOST_LEVELS = 30
#: A larger total is more likely a percentage, or a count of something else.
_MOST_RATERS = 60
_BLANK = -1
_FREQUENCY_COLUMNS = ("count", "n", "freq", "frequency")


def with_counts_as_ratings(table: Table, options: TableOptions, judges: Collection[str]) -> Table:
    """Return a table of counts as a long table of ratings, and any other as it is.

    Raises
    ------
    InputError
        If the table may hold counts but that is not certain, or it counts items and not ratings.
    """
    if table.find(*RATER_COLUMNS) or options.rater_column or options.label_column:
        return table
    _refuse_confusion_matrix(table)
    _refuse_frequencies(table, options)
    if options.raters:
        return table
    taken = set(map(table.find, [*judges, *options.item, *options.other_columns, *ITEM_COLUMNS]))
    rows = sample_rows(len(table))
    _refuse_shares(table, [name for name in table.columns if name not in taken], rows)
    numbers = {
        name: np.array([int(label or _BLANK) for label in labels])
        for name in list(table.columns)[: 2 * _MOST_LEVELS]
        if name not in taken and not suggests_model(name) and not is_caption(name)
        if any(labels := list(map(label_in, table.columns[name][rows])))
        if all(re.fullmatch(r"[0-9]{0,6}", label) for label in labels)
    }
    if len(table) < _FEWEST_ROWS or any(map(suggests_person, table.columns)):
        return table
    names, possible = list(numbers), None
    for size in range(min(len(names), _MOST_LEVELS), max(1, len(names) - 4), -1):
        for window in (names[start : start + size] for start in range(len(names) - size + 1)):
            evidence = _evidence(window, np.stack([numbers[n] for n in window], axis=1), options)
            if evidence == "certain":
                return _long_table(table, window, options)
            possible = possible or (window if evidence else None)
    if possible is None:
        return table
    shown = listing(table.columns[name][0] or "0" for name in possible)
    raise InputError(
        f"the columns {listing(possible)} may hold counts of raters, and not labels ({shown})",
        f"If they do, pass {as_flag('--levels', _levels(possible))}. If each is "
        f"a rater, pass {as_flag('--raters', possible)}",
        where=table.where(0),
    )


def _evidence(names: Sequence[str], cells: Ints, options: TableOptions) -> Evidence:
    """Weigh the signs that these columns are counts: their names, and a steady total.

    Raters' labels rise and fall together, so their total varies more than its parts do. The counts
    of a panel do the opposite. Raters who share out the items have a steady total too, but then
    the number of filled cells in a row is steadier still.
    """
    counts, filled = np.maximum(cells, 0), (cells != _BLANK).sum(axis=1)
    if len(names) > 2 and _has_total(counts):
        return None
    levels, totals = list(map(label_in, _levels(names))), counts.sum(axis=1)
    spread = counts.var(axis=0).sum()
    are_ranks = len(names) > 2 and len(np.unique(np.sort(counts), axis=0)) == 1
    if counts.max() < 2 or not spread or (are_ranks and len(set(counts[0])) == len(names)):
        return None
    is_constant = bool((totals == totals[0]).all())
    is_steady = is_constant or (
        len(totals) >= 10 and totals.var() < spread * (0.2 if len(totals) < 30 else 0.4)
    )
    if filled.min() < len(names) and not is_constant:
        is_steady = is_steady and totals.var() < filled.var()
    declared = set(map(label_in, options.levels))
    if declared >= set(levels) and (is_steady or not declared >= set(map(str, counts.flat))):
        return "certain"
    are_named = any(_are_opposites(*pair) for pair in combinations(levels, 2))
    if declared or not (are_named or counts.min() == 0):
        return None
    is_clear = (are_named and totals.var() < spread) or (is_constant and len(names) > 2)
    if is_clear and totals.max() <= _MOST_RATERS:
        return "certain"
    return "possible" if are_named or is_steady else None


def _has_total(counts: Ints) -> bool:
    """Return whether a column is the sum of the others, or is one number above zero throughout."""
    is_sum = (2 * counts == counts.sum(axis=1, keepdims=True)).all(axis=0)
    return bool((is_sum | ((counts == counts[0]).all(axis=0) & (counts[0] > 0))).any())


def _are_opposites(one: str, other: str) -> bool:
    """Return whether two names are the levels of a binary scale. Letters may be raters' names."""
    sides = polarity([one, other]) if min(len(one), len(other)) > 1 else None
    return sides is not None and sides[one] != sides[other]


def _levels(names: Sequence[str]) -> list[str]:
    """Return the level that each column counts, which is its name less what all the names share.

    >>> _levels(["n_yes", "n_no"]), _levels(["1 votes", "2 votes"]), _levels(["good", "not good"])
    (['yes', 'no'], ['1', '2'], ['good', 'not good'])
    """
    words = [re.split(r"([_ .:#]+)", name) for name in names]
    for end in (0, -1):
        while all(len(each) > 2 for each in words) and len({each[end] for each in words}) == 1:
            words = [each[2:] if end == 0 else each[:-2] for each in words]
    return list(map("".join, words))


def _long_table(table: Table, names: Sequence[str], options: TableOptions) -> Table:
    """Give each counted label a row, and deal each item's labels to numbered raters at random.

    The raters are then exchangeable, so that none agrees more than another by construction.
    """
    counts = np.stack([_counts(table, name) for name in names], axis=1)
    totals = counts.sum(axis=1)
    if totals.max() > MAX_RATERS or totals.sum() > 20_000_000:
        raise InputError(
            f"these counts add up to {totals.max():,} raters, which is too many",
            "Check that the columns count raters",
            where=table.where(totals.argmax()),
        )
    labels = np.repeat(np.tile(text_array(_levels(names)), len(table)), counts.ravel())
    row_of = np.repeat(np.arange(len(table)), totals)
    rng, panel = np.random.default_rng(0), int(totals.max())
    seats = rng.permuted(np.tile(np.arange(panel), (len(table), 1)), axis=1)
    seats = seats[np.arange(panel) < totals[:, None]]
    # An item that nobody rated keeps a row, with no label.
    unrated = np.flatnonzero(totals == 0)
    row_of, seats = np.r_[row_of, unrated], np.r_[seats, np.zeros_like(unrated)]
    labels = np.r_[labels, np.full(len(unrated), "", dtype=object)]
    order = np.lexsort((seats, row_of))
    ratings = table.take(row_of[order])
    columns = {name: cells for name, cells in ratings.columns.items() if name not in names}
    key = tuple(filter(None, [table.find(*ITEM_COLUMNS)]))
    if not (key or options.item):
        first = next(iter(table.columns))
        is_key = first in columns and len(set(table.columns[first].tolist())) == len(table)
        key = (first,) if is_key and " " not in "".join(table.columns[first][:20]) else ("item",)
        columns.setdefault(key[0], text_array(map(ratings.place, range(len(ratings)))))
    raters = text_array(f"annotator {number}" for number in range(1, panel + 1))
    columns |= {"rater": raters[seats[order]], "label": labels[order]}
    return replace(ratings, columns=columns, key=key).with_notes(
        f"{table.path} was read as counts of raters for the levels {listing(_levels(names))}. "
        "It does not say who gave which label, so each item's labels were dealt at random to "
        "numbered annotators: quote Fleiss' kappa or alpha, and no figure for one annotator or "
        "pair."
    )


def _counts(table: Table, name: str) -> Ints:
    codes, cells = pd.factorize(table.columns[name])
    labels = list(map(label_in, cells))
    for at, label in enumerate(labels):
        if not re.fullmatch(r"[0-9]{0,6}", label):
            raise InputError(
                f"{quote(cells[at])} under {quote(name)} is not a count",
                "Give a whole number",
                where=table.where(np.argmax(codes == at)),
            )
    return np.array([int(label or 0) for label in labels])[codes]


def _refuse_shares(table: Table, names: Sequence[str], rows: Ints) -> None:
    """Raise if the only columns that could be people's are fractions that add up to one."""
    if not 2 <= len(names) <= _MOST_LEVELS or len(table) < _FEWEST_ROWS:
        return
    scales = {name: ColumnScale.of(table.columns[name][rows[:50]]) for name in names}
    names = [name for name in names if scales[name] and not suggests_model(name)]
    cells = [[parse_number(cell or "0") for cell in table.columns[n][rows[:50]]] for n in names]
    shares = np.array(cells, dtype=float)
    if len(names) > 1 and (shares % 1 > 0).any() and np.allclose(shares.sum(axis=0), 1, atol=0.021):
        raise InputError(
            f"the columns {listing(names)} add up to 1, so they are shares and not labels",
            "Give the counts of raters instead. If each is a rater, pass "
            + as_flag("--raters", names),
            where=table.where(0),
        )


def _refuse_confusion_matrix(table: Table) -> None:
    """Raise if the rows are named as the columns are, and the cells are whole numbers."""
    first, *names = table.columns
    names = [name for name in names if not is_caption(name)]
    if not 2 <= len(names) <= _MOST_LEVELS or not 2 <= len(table) <= len(names) + 1:
        return
    captions = table.columns[first][: len(names)].tolist()
    cells = [label_in(cell) for name in names for cell in table.columns[name]]
    if list(map(label_in, _levels(captions))) != list(map(label_in, _levels(names))):
        return
    # Items and raters may both be numbered, but then the labels are few and recur.
    are_numbered = all(level.isdigit() for level in _levels(names))
    are_counts = all(cell.isdigit() for cell in filter(None, cells))
    if are_counts and (not are_numbered or len(set(cells)) > len(names) + 1):
        raise InputError(
            f"this is a confusion matrix, with counts of items for {listing(names)}",
            "Give a row for each item and a column for each rater, such as: item,ann,bo",
            where=table.path,
        )


def _refuse_frequencies(table: Table, options: TableOptions) -> None:
    """Raise if each row is a different combination of labels, with how often it occurs."""
    name = table.find(*_FREQUENCY_COLUMNS)
    if name is None or len(table) > 500 or options.item or table.find(*ITEM_COLUMNS):
        return
    others = [cells.tolist() for column, cells in table.columns.items() if column != name]
    if (
        len(others) > 1
        and normalise_name(name) not in map(normalise_name, options.other_columns)
        and all(map(str.isdigit, table.columns[name]))
        and all(len(set(cells)) < len(table) for cells in others)
        and len(set(zip(*others, strict=True))) == len(table)
    ):
        raise InputError(
            f"{quote(name)} counts the items that have each combination of labels, such as "
            f"{table.columns[name][0]} here",
            "Give each item a row of its own, as counts are not read",
            where=table.where(0),
        )
