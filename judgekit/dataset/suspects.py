"""Telling from the labels themselves that a supposed person is something else.

A name says little, and only in one language. These tests look at how a column stands to the others:

- `derived_columns`: it is a function of them, such as their majority or their mean;
- `unrelated_columns`: it agrees with them only by chance, as a flag or a workflow field does;
- `model_like`: it shares a judge's errors, as another model does.

They work on a `LabelSample` of a few thousand items, so their cost does not grow with the file.
A model that labels just as a person would passes them all. It then narrows the intervals as another
person would, which can settle a decision that was nearly settled.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd

from judgekit.agreement.coefficients import kappa, nominal_distance, quadratic_distance
from judgekit.agreement.panel import Labels, Panel
from judgekit.data.arrays import Floats, Ints, Mask, Texts
from judgekit.data.design import SamplingDesign
from judgekit.data.ratings import Ratings
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.heuristics import BLANKS, polarity, suggests_settled
from judgekit.dataset.infer_columns import RaterCells
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.spellings import comparable
from judgekit.errors import listing

#: With more raters than this the panel is a crowd, and no one column moves its figures much.
MAX_PANEL = 12
_SAMPLE = 3000
#: Two raters who share fewer items than this say nothing about each other.
_MIN_SHARED = 20
#: The most that the chance may be of a person's labels matching a function of the others' by luck.
_CHANCE_MATCH = 0.01
#: Raters who agree less than this are no standard by which to tell that a column is unrelated.
_MIN_COHERENCE = 0.4
_AGREEMENT_FLAG = "flag for the agreement"
_SUMMARIES: dict[str, Callable[..., Floats]] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
    "sum": np.sum,
    "range": np.ptp,
}


@dataclass(frozen=True, eq=False)
class LabelSample:
    """Some raters' labels for the same items, as numbers. NaN is no label."""

    labels: Mapping[str, Floats]
    #: Whether the numbers are grades or measurements, and not merely codes.
    graded: bool
    _kappas: dict[frozenset[str], float] = field(default_factory=dict)

    @staticmethod
    def of_cells(joined: JoinedTables, raters: Mapping[str, Sequence[RaterCells]]) -> "LabelSample":
        """Sample the cells before any scale is known, which a stray column would distort."""

        def every(step: int) -> dict[str, tuple[Ints, Texts]]:
            wanted = np.r_[np.arange(len(joined.items)) % step == 0, False]
            return {name: _filled(joined, parts, wanted) for name, parts in raters.items()}

        # Thinning first saves time on a large file, unless some rater has few labels.
        filled = every(step := len(joined.items) // (2 * _SAMPLE) + 1)
        if step > 1 and min(len(items) for items, _ in filled.values()) < _SAMPLE / 2:
            filled = every(1)
        position = _positions([items for items, _ in filled.values()], len(joined.items))
        grid = np.full((len(raters), position.max(initial=-1) + 1), "", dtype=object)
        for row, (items, cells) in zip(grid, filled.values(), strict=True):
            sampled = position[items] >= 0
            row[position[items[sampled]]] = cells[sampled]
        indices, spellings = pd.factorize(grid.ravel())
        numbers, graded = _as_numbers(
            [comparable(fold(text)) for text in spellings], np.bincount(indices)
        )
        return LabelSample(
            dict(zip(raters, numbers[indices].reshape(grid.shape), strict=True)), graded
        )

    @staticmethod
    def of_ratings(ratings: Ratings, names: Sequence[str]) -> "LabelSample":
        """Sample these raters' coded labels."""
        raters = [ratings.raters[name] for name in names]
        position = _positions([rater.items for rater in raters], len(ratings.items))
        grid = np.full((len(raters), position.max(initial=-1) + 1), np.nan)
        for row, rater in zip(grid, raters, strict=True):
            sampled = rater.ok & (position[rater.items] >= 0)
            row[position[rater.items[sampled]]] = ratings.values[rater.codes[sampled]]
        return LabelSample(dict(zip(names, grid, strict=True)), ratings.scale.graded)

    def shared(self, *names: str) -> Floats:
        """Return a row for each of these raters, with the items that they all labelled."""
        grid = np.array([self.labels[name] for name in names])
        return grid[:, ~np.isnan(grid).any(axis=0)]

    def kappa(self, a: str, b: str) -> float:
        """Return two raters' kappa, or NaN if it is undefined or they share too few items."""
        if (pair := frozenset((a, b))) not in self._kappas:
            self._kappas[pair] = _kappa(self.shared(a, b), graded=self.graded)
        return self._kappas[pair]

    def mean_kappa(self, pairs: Iterator[tuple[str, str]]) -> float:
        """Return the mean kappa of the pairs that have one, or NaN."""
        kappas = [value for pair in pairs if not np.isnan(value := self.kappa(*pair))]
        return sum(kappas) / len(kappas) if kappas else np.nan

    def standard_error(self, name: str, other: str) -> float:
        """Return about the largest standard error that a kappa with ``other`` could have.

        That is one over the root of the items, of which fewer count if one label is usual.
        """
        labels = self.shared(name, other)[1]
        unusual = len(labels) - np.unique(labels, return_counts=True)[1].max(initial=0)
        return float(max(min(len(labels), 2 * unusual), 1) ** -0.5)

    def is_constant(self, name: str) -> bool:
        """Return whether the rater gave one label throughout."""
        return len(np.unique(self.shared(name))) == 1


def _filled(joined: JoinedTables, parts: Sequence[RaterCells], wanted: Mask) -> tuple[Ints, Texts]:
    """Return those of the wanted items for which a rater has a filled cell, and the cells."""
    items, cells = [], []
    for part in parts:
        item_of = joined.item_of[part.table]
        rows = part.rows[wanted[item_of[part.rows]]]
        rows = rows[part.table.columns[part.label][rows].astype(bool)]
        items.append(item_of[rows])
        cells.append(part.table.columns[part.label][rows])
    return np.concatenate(items), np.concatenate(cells)


def _positions(rated: Sequence[Ints], size: int) -> Ints:
    """Choose evenly among the items that most raters have. Return each item's place, or -1."""
    counts = np.bincount(np.concatenate(rated), minlength=size)
    for least in range(len(rated), 1, -1):
        if np.count_nonzero(counts >= least) >= _SAMPLE:
            break
    else:
        least = 2
    items = np.flatnonzero(counts >= least)
    items = items[:: len(items) // _SAMPLE + 1]
    position = np.full(size, -1)
    position[items] = np.arange(len(items))
    return position


def _as_numbers(labels: Sequence[str], counts: Ints) -> tuple[Floats, bool]:
    """Return a number for each folded label, and whether the numbers are grades."""
    is_label = np.array([label not in BLANKS for label in labels], bool)
    numbers = np.array(list(map(parse_number, labels)), dtype=float)
    words = [at for at in np.flatnonzero(is_label).tolist() if np.isnan(numbers[at])]
    if counts[words].sum() <= counts[is_label].sum() / 10:  # A few words among numbers are noise.
        return numbers, len(np.unique(numbers[~np.isnan(numbers)])) > 2
    codes: dict[str, float] = {}
    for at in words:
        sides = polarity([label := labels[at]])
        numbers[at] = sides[label] if sides else codes.setdefault(label, -1.5 - len(codes))
    return numbers, False


def _kappa(pair: Floats, *, graded: bool) -> float:
    """Grades are compared by rank, so that neither a harsh rater nor a wild value looks random."""
    size = pair.shape[1]
    if graded:
        pair = pd.DataFrame(pair).rank(axis=1).to_numpy()
    values, codes = np.unique(pair.ravel(), return_inverse=True)
    if size < _MIN_SHARED or len(values) < 2 or (len(values) > 200 and not graded):
        return np.nan
    raters = [Labels(np.arange(size), row) for row in codes.reshape(2, -1)]
    panel = Panel.of(raters, values, SamplingDesign(size), continuous=graded)
    statistic = kappa(quadratic_distance(panel) if graded else nominal_distance(panel))
    value = statistic.point_estimate(statistic.terms(panel).mean(axis=0))
    return np.nan if value is None else value


# A function of other columns


@dataclass(frozen=True, slots=True)
class Derivation:
    """How a column follows from others."""

    #: Such as "majority" or "mean".
    function: str
    sources: tuple[str, ...]
    #: Whether it chooses one of the sources' labels for each item, as an adjudicator does.
    settles: bool
    #: Whether a person who never errs could have given the same labels.
    may_be_a_person: bool

    def __str__(self) -> str:
        return f"the {self.function} of {listing(self.sources)}"


@dataclass(frozen=True, eq=False)
class _Votes:
    """A column beside its possible sources, which have a row each, on the items that all have."""

    column: Floats
    sources: Floats

    @cached_property
    def split(self) -> Mask:
        return np.asarray(np.ptp(self.sources, axis=0) > 0)

    @cached_property
    def outvoted(self) -> Mask:
        """Where most of the sources agree on another label than the column's."""
        votes = (self.sources[:, None] == self.sources).sum(axis=0)
        return np.asarray(
            ((2 * votes > len(self.sources)) & (self.sources != self.column)).any(axis=0)
        )

    def equals(self, summary: Callable[..., Floats]) -> bool:
        """Return whether the column is this summary of the sources, rounded to any digits."""
        whole = (self.column % 1 == 0).all()
        tolerance = 0.5 if whole else 0.05
        return bool((np.abs(self.column - summary(self.sources, axis=0)) < tolerance + 1e-9).all())

    @cached_property
    def foreign(self) -> Mask:
        """Where the column has a value that no source has for any item."""
        return ~np.isin(self.column, self.sources)

    def function(self, *, has_numbers: bool) -> str | None:
        """Name the function of the sources that gives the column, if there is one."""
        matches = [name for name in _SUMMARIES if has_numbers and self.equals(_SUMMARIES[name])]
        # A majority may have a label of its own for ties.
        is_chosen = (self.sources == self.column).any(axis=0) | self.foreign
        follows = is_chosen.all() and not self.outvoted.any()
        is_extreme = "maximum" in matches or "minimum" in matches
        if follows and not is_extreme and len(np.unique(self.column[self.foreign])) < 2:
            return "majority"
        if matches:
            return matches[0]
        marks = [np.unique(self.column[items]).tolist() for items in (self.split, ~self.split)]
        is_flag = len(marks[0]) == len(marks[1]) == 1 and marks[0] != marks[1]
        return _AGREEMENT_FLAG if is_flag else None

    def chance(self) -> float:
        """Return the chance that one of as many equally good people would match so well.

        Each time that a source stands against the column, it could as well have been the column
        that stood against the rest: this is a sign test, with Bonferroni's correction.
        """
        raters = len(self.sources) + 1
        return float(raters * (1 - 1 / raters) ** np.count_nonzero(self.split))

    def expected_outvotes(self) -> float:
        """Return how often a rater who never errs would be outvoted, if others erred at random."""
        rates = (self.sources != self.column).mean(axis=1)
        errors = np.ones(1)
        for rate in rates:
            errors = np.convolve(errors, [1 - rate, rate])
        return float(len(self.column) * errors[len(rates) // 2 + 1 :].sum())


def derived_columns(
    sample: LabelSample, candidates: Sequence[str], panel: Sequence[str], *, strict: bool = False
) -> dict[str, Derivation]:
    """Find the candidates that are functions of the ``panel``, or of its first or last columns.

    A name such as ``gold`` needs little evidence. Any other must match too well for an ordinary
    person. It must match too well even for a faultless one when ``strict``, or if it has only two
    sources and does not come after them.
    """
    derived: dict[str, Derivation] = {}
    # Summaries are usually named as such, or else come last.
    for name in sorted(candidates, key=suggests_settled)[::-1]:
        others = tuple(other for other in panel if other != name and other not in derived)
        ends = (part for n in range(len(others), 1, -1) for part in (others[:n], others[-n:]))
        for sources in dict.fromkeys(ends):
            follows = name not in panel or panel.index(name) > panel.index(sources[-1])
            how = _derivation(sample, name, sources, strict=strict, follows=follows)
            if how := how or _agreed_label(sample, name, sources):
                derived[name] = how
                break
    # A column that was found before another may have counted that one among its sources.
    return {
        name: replace(how, sources=tuple(other for other in how.sources if other not in derived))
        for name, how in reversed(derived.items())
    }


def _derivation(
    sample: LabelSample, name: str, sources: tuple[str, ...], *, strict: bool, follows: bool
) -> Derivation | None:
    grid = sample.shared(name, *sources)
    votes = _Votes(grid[0], grid[1:])
    if np.count_nonzero(votes.split) < 3 or np.ptp(votes.column) == 0:
        return None
    if not (function := votes.function(has_numbers=sample.graded or grid.min() >= 0)):
        return None
    if function == _AGREEMENT_FLAG:
        # Of two binary raters and their flag, each is the flag of the others. The raters agree.
        if max(sample.kappa(name, each) for each in sources) > sample.kappa(*sources[:2]):
            return None
        if np.count_nonzero(votes.outvoted) >= 5:
            return Derivation(function, sources, settles=False, may_be_a_person=False)
    is_central = function in ("majority", "median", "mean")
    is_certain = (
        np.count_nonzero(votes.foreign) >= 3
        or (suggests_settled(name) and is_central and not strict)
        or (votes.chance() < _CHANCE_MATCH and votes.expected_outvotes() > -np.log(_CHANCE_MATCH))
    )
    is_likely = votes.chance() < _CHANCE_MATCH and (len(sources) > 2 or follows or not is_central)
    # A rounded mean often falls between its sources, where a person would as often fall outside.
    between = int((votes.sources != votes.column).all(axis=0).sum())
    is_likely |= function == "mean" and follows and between >= 5
    if not (is_certain or (is_likely and not strict)):
        return None
    settles = is_central and not votes.foreign.any()
    return Derivation(function, sources, settles=settles, may_be_a_person=not is_certain)


def _agreed_label(sample: LabelSample, name: str, sources: tuple[str, ...]) -> Derivation | None:
    """Recognise a column that has the sources' label where they agree, and is otherwise blank."""
    grid = np.array([sample.labels[each] for each in (name, *sources)])
    grid = grid[:, ~np.isnan(grid[1:]).any(axis=0)]
    split = np.ptp(grid[1:], axis=0) > 0
    if min(split.sum(), (~split).sum()) < 3 or not np.isnan(grid[0, split]).all():
        return None
    if (grid[0, ~split] != grid[1, ~split]).any():
        return None
    return Derivation("agreed label", sources, settles=True, may_be_a_person=False)


# Unrelated to the other columns


def unrelated_columns(
    sample: LabelSample, candidates: Collection[str], raters: Sequence[str]
) -> list[str]:
    """Find the candidates that agree only by chance with the two raters who agree best."""
    pairs = [pair for pair in combinations(raters, 2) if sample.kappa(*pair) >= _MIN_COHERENCE]
    if not pairs:
        return []
    best = max(pairs, key=lambda pair: sample.kappa(*pair))
    unrelated = []
    for name in (name for name in candidates if name not in best):
        own = sample.mean_kappa(product([name], best))
        error = max(sample.standard_error(name, other) for other in best)
        by_chance = own < max(2 * error, 0.1) and sample.kappa(*best) - own > 3 * error
        # A flag may be filled in only where it is set, and so on too few items for a kappa.
        grid = sample.shared(name, *best)
        contradicted = np.count_nonzero((grid[1:] != grid[0]).all(axis=0))
        is_mark = sample.is_constant(name) and contradicted >= max(4, grid.shape[1] / 4)
        if by_chance or is_mark:
            unrelated.append(name)
    return unrelated


# Too like a judge


def model_like(
    sample: LabelSample,
    candidates: Collection[str],
    people: Sequence[str],
    judge: str,
    *,
    z: float = 2.5,
) -> list[str]:
    """Find the candidates that side with a judge against the other people.

    A careful person also agrees best with a good judge, but then agrees best with the other people
    too. Only errors in common make a rater closer to the judge and further from everyone else.
    At most half can be such, or the careful people would stand out beside one careless one.
    The lead must be over ``z`` standard errors.
    """
    known = [name for name in people if not np.isnan(sample.kappa(name, judge))]
    ranked = sorted(known, key=lambda name: -sample.kappa(name, judge))
    for count in range(1, len(ranked) // 2 + 1):
        near, rest = ranked[:count], ranked[count:]
        if near[-1] not in candidates:
            break
        with_judge, across = sample.kappa(near[-1], judge), sample.mean_kappa(product(near, rest))
        error = sample.standard_error(near[-1], judge)
        lead = with_judge - max(across, sample.kappa(rest[0], judge))
        is_central = across > sample.mean_kappa(combinations(rest, 2))
        if not np.isnan(across) and lead > max(z * error, 0.15) and not is_central:
            return [name for name in people if name in near]
    return []
