"""A rough idea of the scale of each column, before anyone knows which columns are raters.

It comes from a sample of the rows, and a few stray values do not move it. Rows that are not items
and columns that are not items are recognised by how they depart from it.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from judgekit.data.arrays import Ints
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.heuristics import LONGEST_LABEL, MISSING_MARKERS, polarity

#: A cell is empty, on its column's scale, a number that is off it, or text that is off it.
Fit = Literal["empty", "on scale", "off scale", "text"]

_SAMPLE = 200
#: A figure as a summary shows it: 1,234 or 55% or n = 80 or 2.7 (1.1) or 55/100.
_FIGURE = re.compile(
    r"(?:\D{1,20}[=:] ?)?(?:(\d{1,3}(?:,\d{3})+)|(-?\d*[.,]?\d+))(?: ?[%(/\u00b1].{0,20})?"
)


class Figure(NamedTuple):
    """A number, and how many decimals it is shown with."""

    value: float
    decimals: int


@lru_cache(maxsize=1 << 12)
def label_in(cell: str) -> str:
    """Return a cell folded, and empty if it stands for no label."""
    label = fold(cell[: 2 * LONGEST_LABEL])
    return "" if label in MISSING_MARKERS else label


def figure_in(label: str) -> Figure | None:
    """Return the number that a folded cell shows, alone or with a unit or a remark.

    >>> figure_in("2.73"), figure_in("55%"), figure_in("q7")
    (Figure(value=2.73, decimals=2), Figure(value=55.0, decimals=0), None)
    """
    if parse_number(label) is None:
        if not (match := _FIGURE.fullmatch(label)):
            return None
        label = match[1].replace(",", "") if match[1] else match[2].replace(",", ".")
    return Figure(float(label), len(label.partition(".")[2]))


def sample_rows(size: int) -> Ints:
    """Return the positions of a sample that is spread over a table."""
    if size <= _SAMPLE:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).choice(size, _SAMPLE, replace=False))


@dataclass(frozen=True, slots=True)
class ColumnScale:
    """The labels that a column usually holds: some words, or a range of numbers."""

    #: The words of a column of words, or whatever is common among numbers, such as "skip" or 99.
    words: frozenset[str]
    #: The range of a column of numbers, and the most decimals that they usually have.
    span: tuple[float, float] | None = None
    decimals: int = 0

    @staticmethod
    def of(cells: Iterable[str]) -> "ColumnScale | None":
        """Return the scale of a sample of cells, or None if they are ids, prose or empty."""
        counts = Counter(filter(None, map(label_in, cells)))
        numbers = {label: n for label in counts if (n := parse_number(label)) is not None}
        if 2 * sum(counts[label] for label in numbers) > counts.total():
            repeated = [label for label in numbers for _ in range(counts[label])]
            decimals = sorted(len(label.partition(".")[2]) for label in repeated)
            common = counts.total() / 10
            return ColumnScale(
                frozenset(x for x, n in counts.items() if n > max(2, (x in numbers) * common)),
                _usual_span(sorted(numbers[label] for label in repeated)),
                decimals[len(decimals) * 2 // 3],
            )
        words = {label for label in counts if counts[label] > 1 and len(label) <= LONGEST_LABEL}
        if 2 * sum(counts[label] for label in words) <= counts.total():
            return None
        return ColumnScale(frozenset(words - numbers.keys()))

    def fit(self, cell: str) -> Fit:
        """Say how a cell fits the scale. A half point is on any scale that spans it."""
        if not (label := label_in(cell)):
            return "empty"
        if label in self.words or (self.words and polarity([*self.words, label])):
            return "on scale"
        if (figure := figure_in(label)) is None:
            return "off scale" if label.startswith("=") else "text"
        if self.span is None or parse_number(label) is None:
            return "off scale"
        too_precise = self.decimals < min(figure.decimals, 3) and figure.value % 0.5
        inside = self.span[0] <= figure.value <= self.span[1]
        return "on scale" if inside and not too_precise else "off scale"


def _usual_span(numbers: list[float]) -> tuple[float, float]:
    """Widen the middle half of some sorted numbers to all that lie near it, and a margin."""
    low, high = numbers[len(numbers) // 4], numbers[(len(numbers) - 1) * 2 // 3]
    low, high = sorted((low, high))

    def margin() -> float:
        return max(math.ceil((high - low) / 2), 1)

    distinct = sorted(set(numbers), key=lambda number: abs(number - (low + high) / 2))
    for number in distinct * 2:
        if low - margin() <= number <= high + margin():
            low, high = min(low, number), max(high, number)
    return low - margin(), high + margin()
