"""Comparing each row of a table with the rest: by its id, its scale, and statistics of the others.

This is the evidence by which `summary_rows` and `stray_rows` tell which rows are not items.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Texts
from judgekit.data.options import TableOptions
from judgekit.data.scale import parse_number
from judgekit.dataset.column_scale import ColumnScale, Fit, figure_in, label_in, sample_rows
from judgekit.dataset.heuristics import ITEM_COLUMNS
from judgekit.dataset.layout import rater_column
from judgekit.errors import quote
from judgekit.formats.table import DATAFRAME_PATH, Table, text_array

#: In a longer table, only the ends and the rows that are off the scale are examined.
LARGE = 5000
END = 40
_MOST_COLUMNS = 30
_CAPTION = re.compile(
    r"((grand |sub-? ?)?totals?|sum|mean|average|avg|median|mode|min|max|count|std|sd)[ :.]*"
)
_UNUSUAL = ("off scale", "text")
NO_DIGITS = str.maketrans("", "", "0123456789")

#: Each statistic of some cells, by name. The mode of words is a word.
Statistics = Sequence[tuple[str, float | str]]


def statistics(cells: Texts) -> Statistics:
    """Return what a spreadsheet or ``DataFrame.describe`` might put under these cells."""
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells.tolist()).items():
        counts[label_in(cell)] += count
    blank, size = counts.pop("", 0), counts.total()
    results: list[tuple[str, float | str]] = [("count", size), ("count", size + blank)]
    results += [("blank", blank), ("distinct", len(counts))]
    for label, count in counts.items() if len(counts) <= 20 else ():
        results += [(f"count of {label}", count), (f"share of {label}", count / size)]
        results += [(f"percent of {label}", 100 * count / size)]
        results += [("mode", label)] if count == max(counts.values()) else []
    numbers = {label: n for label in counts if (n := parse_number(label)) is not None}
    if not numbers:
        return results
    values = np.repeat(list(numbers.values()), [counts[label] for label in numbers])
    with np.errstate(all="ignore"):
        results += [("sum", values.sum()), ("mean", values.mean())]
        quantiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        results += zip(("min", "q1", "median", "q3", "max"), quantiles, strict=True)
        results += [("range", np.ptp(values))]
        for variance in (values.var(), values.var() * len(values) / max(len(values) - 1, 1)):
            results += [("variance", variance), ("sd", variance**0.5)]
            results += [("se", (variance / len(values)) ** 0.5)]
    return results


def matching(cell: str, candidates: Statistics) -> set[str]:
    """Return the names of the statistics that a cell shows, to its own precision."""
    label = label_in(cell)
    figure, names = figure_in(label), set()
    for name, value in candidates:
        if isinstance(value, str) or figure is None:
            same = value == label
        else:
            is_rounded = figure.decimals or name.startswith(("mean", "percent"))
            tolerance = 0.5 * 10.0**-figure.decimals if is_rounded else 0
            same = abs(value - figure.value) <= tolerance + 1e-9
        if same:
            names.add(name)
    return names


def shared_statistics(cells: Iterable[tuple[str, Statistics]]) -> set[str]:
    """Return the statistics that every one of these cells shows, each among its own candidates."""
    shared = None
    for cell, candidates in cells:
        own = matching(cell, candidates)
        if not (shared := own if shared is None else shared & own):
            break
    return shared or set()


def is_caption(cell: str) -> bool:
    """Return whether a cell is one of the usual English names of a summary."""
    return bool(_CAPTION.fullmatch(label_in(cell)))


class TableRows:
    """A table's rows, each of which can be compared with the rest.

    Attributes
    ----------
    key, rater
        The columns that seem to hold the items' ids and the raters' names, if any.
    ids
        Each row's id, or None if there are none.
    odd
        The rows whose id is unlike the others. It is empty if the ids have no pattern.
    scales
        The scale of each column that could hold labels.
    """

    def __init__(self, table: Table, options: TableOptions) -> None:
        self.table, size = table, len(table)
        sample = sample_rows(size)
        self.key = _id_column(table, options, sample)
        self.ids = table.columns[self.key] if self.key else None
        if self.ids is None and table.path == DATAFRAME_PATH and size <= LARGE:
            places = text_array(table.place(row).removeprefix("row ") for row in range(size))
            self.ids = None if all(map(str.isdigit, places)) else places  # Its index has captions.
        self._pattern = None if self.ids is None else _id_pattern(self.ids[sample])
        self._footer = _after_only_gap(table) if self.key and not self._pattern else size
        sample = sample[[not self.is_odd(row) for row in sample]] if self._pattern else sample
        self.rater = rater_column(table, options)
        taken = {self.key, self.rater, *map(table.find, options.item)}
        names = [name for name in table.columns if name not in taken]
        scales = {name: ColumnScale.of(table.columns[name][sample]) for name in names[-200:]}
        self.scales = dict([(n, scale) for n, scale in scales.items() if scale][-_MOST_COLUMNS:])
        self._prose = [n for n in scales if not scales[n] and all(table.columns[n][sample])]
        self.fits = cache(self._fits)
        self._statistics = cache(self._statistics_of)
        self.ends = sorted({*range(min(size, 5)), *range(max(size - END, 0), size)})
        unusual = self.ends if self._pattern and size <= LARGE else self._off_scale_rows()
        self.examined = sorted({*self.ends, *unusual})
        everything = range(size) if size <= LARGE else [*self.examined, *sample_rows(size)]
        self.odd = set(filter(self.is_odd, everything))
        self.examined = sorted({*self.examined, *self.odd})

    def is_odd(self, row: int) -> bool:
        """Return whether a row has no id, has one that is unlike the others, or is set apart."""
        if self.ids is None or row >= self._footer:
            return self.ids is not None
        cell = self.ids[row].strip()
        return not cell or bool(self._pattern and not self._pattern.fullmatch(cell))

    def conforms(self, row: int) -> bool:
        """Return whether a row's id follows the pattern of the items' ids."""
        return self._pattern is not None and not self.is_odd(row)

    def caption(self, row: int) -> str:
        return str((next(iter(self.table.columns.values())) if self.ids is None else self.ids)[row])

    def is_captioned(self, row: int) -> bool:
        first = next(iter(self.table.columns.values()))
        return is_caption(self.caption(row)) or is_caption(first[row])

    def name(self, row: int) -> str:
        """Return a row's place, and its caption if that is short: longer text may be private."""
        caption, place = self.caption(row).strip(), self.table.place(row)
        return f"{place} ({quote(caption)})" if 0 < len(caption.split()) <= 3 else place

    def has_prose(self, row: int) -> bool:
        """Return whether a row has text of its own in a column in which every item has.

        Text beside no id, or beside several different values off the scale, is a caption.
        """
        columns, fits = self.table.columns, self.fits(row)
        figures = {columns[name][row] for name in fits if fits[name] == "off scale"}
        if self.is_odd(row) and (len(figures) > 1 or not self.caption(row).strip()):
            return False
        return any(columns[n][row].strip() and not is_caption(columns[n][row]) for n in self._prose)

    def count(self, row: int, fit: Fit) -> int:
        return sum(each == fit for each in self.fits(row).values())

    def is_off_scale(self, row: int) -> bool:
        """Return whether a row has more numbers off the scale than labels on it."""
        return self.count(row, "off scale") > self.count(row, "on scale")

    def statistic(self, row: int, body: range, excluded: frozenset[int]) -> set[str]:
        """Return the statistics of some other rows that all of a row's values equal."""
        names = [name for name, fit in self.fits(row).items() if fit in ("on scale", "off scale")]
        if not names or len(body) - sum(at in body for at in excluded) < 3:
            return set()
        return shared_statistics(
            (self.table.columns[name][row], self._statistics(name, body, excluded))
            for name in names
        )

    def _fits(self, row: int) -> Mapping[str, Fit]:
        columns = self.table.columns
        return {name: scale.fit(columns[name][row]) for name, scale in self.scales.items()}

    def _statistics_of(self, name: str, body: range, excluded: frozenset[int]) -> Statistics:
        inside = [row - body.start for row in excluded if row in body]
        return statistics(np.delete(self.table.columns[name][body.start : body.stop], inside))

    def _off_scale_rows(self) -> list[int]:
        """Find the rows with a value off the scale, by way of each column's distinct values."""
        rows: set[int] = set()
        for name, scale in list(self.scales.items())[-3:]:
            cells = self.table.columns[name]
            if len(cells) > LARGE and len(set(cells[:LARGE].tolist())) > LARGE / 10:
                continue
            if off := [cell for cell in set(cells.tolist()) if scale.fit(cell) in _UNUSUAL]:
                rows.update(np.flatnonzero(pd.Index(cells).isin(off))[-LARGE:].tolist())
        return sorted(rows)


def _id_column(table: Table, options: TableOptions, sample: Ints) -> str | None:
    if named := table.find(*options.item[-1:], *ITEM_COLUMNS):
        return named
    first, *others = table.columns
    cells = table.columns[first][sample]
    labels = list(filter(None, map(label_in, cells)))
    numbers = [n for label in labels if (n := parse_number(label)) is not None]
    if first in map(table.find, options.raters):
        return None
    if 2 * len(numbers) > len(labels):  # Numbers are ids if they rise, or are too large for labels.
        rising = sum(a < b for a, b in pairwise(numbers)) >= max(4, 0.9 * len(numbers) - 2)
        is_whole = 2 * sum(number % 1 > 0 for number in numbers) < len(numbers)
        return first if is_whole and (rising or np.median(numbers) > 1000) else None
    elsewhere = {label_in(cell) for name in others[:5] for cell in table.columns[name][sample]}
    is_own = 2 * sum(label in elsewhere for label in labels) < len(labels)
    is_varied = len(set(labels)) > 0.7 * len(sample) or _id_pattern(cells) is not None
    return first if is_own and is_varied else None


def _after_only_gap(table: Table) -> int:
    """Return where a few last rows start that alone are set apart by empty ones, else the size."""
    size = len(table)
    if table.header_assumed:  # Its rows are numbered as in a spreadsheet.
        numbers = [int(table.place(row).split()[-1]) for row in (0, *range(size)[-10:])]
        for row, number in zip(range(size)[-10:], numbers[1:], strict=True):
            if number - numbers[0] > row:
                return row if row > max(size - 10, size * 0.75) else size
    return size


def _id_pattern(ids: Texts) -> re.Pattern[str] | None:
    """Return a pattern that the items' ids follow and a caption would not, if there is one."""
    filled = [cell for cell in map(str.strip, ids) if cell]
    stems = Counter(re.sub(r"\d+", "0", cell) for cell in filled)
    numbered = Counter({stem: count for stem, count in stems.items() if "0" in stem})
    for stem, count in numbered.most_common(1):
        if count >= max(3, 0.4 * len(filled), 0.75 * numbered.total()):
            return re.compile(re.escape(stem).replace("0", r"\d+") + r"[\w.-]*", re.IGNORECASE)
    compact = sum(count for stem, count in numbered.items() if " " not in stem)
    if compact >= max(4, 0.7 * len(filled)):
        # A random id may lack digits, but then it has the length and the case of the rest.
        coded = [cell for cell in filled if cell != cell.translate(NO_DIGITS)]
        length, text = Counter(map(len, coded)).most_common(1)[0][0], "".join(coded[5:-8] or coded)
        letters = "a-z" if text.islower() else "A-Z" if text.isupper() else "a-zA-Z"
        is_random = len(numbered) > len(coded) / 2
        return re.compile(r"(?=\S*\d)\S*[^\s%]" + is_random * f"|[{letters}_-]{{{length}}}")
    return (
        re.compile(r".*\d.*", re.DOTALL) if numbered.total() >= max(4, 0.9 * len(filled)) else None
    )
