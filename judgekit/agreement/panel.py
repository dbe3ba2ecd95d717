"""Who gave which label to which item.

Labels are kept in long form, so that memory follows the number of ratings however ragged they are.
Items, raters and levels are all numbered from 0, and a level's number is called its code.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgekit.data.arrays import Floats, Ints, Mask, sum_by
from judgekit.data.design import SamplingDesign

#: A hash for each pair of a rater and a level, computed once for all but the largest panels.
_HASHES = pd.util.hash_array(np.arange(1, 5001))


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of one rater, or of several that are pooled: a level's code for each item."""

    items: Ints
    codes: Ints
    #: A sample may have been stratified on a judge's verdicts, but never on labels yet to be made.
    is_judge: bool = False
    #: Each label's value before it was rounded to a level, if any was.
    unrounded: Floats | None = None

    @staticmethod
    def pool(raters: Sequence["Labels"]) -> "Labels":
        """Join several raters' labels into those of one, who may label an item many times."""
        return Labels(
            np.concatenate([rater.items for rater in raters]),
            np.concatenate([rater.codes for rater in raters]),
        )

    @cached_property
    def factorised(self) -> tuple[Ints, Floats]:
        """Each of ``unrounded`` as a position among their distinct values, and those."""
        assert self.unrounded is not None
        return pd.factorize(self.unrounded)

    def count(self, size: int) -> Ints:
        """Count the labels that each of ``size`` items has."""
        return np.bincount(self.items, minlength=size)

    def by_item(self, size: int) -> Ints:
        """Return a single rater's code for each of ``size`` items, and -1 where there is none."""
        codes = np.full(size, -1)
        codes[self.items] = self.codes
        return codes

    def covers(self, size: int) -> Mask:
        """Mark which of ``size`` items have a label."""
        covered = np.zeros(size, dtype=bool)
        covered[self.items] = True
        return covered


@dataclass(frozen=True, eq=False)
class Panel:
    """Some raters' labels for the same items, with the design by which those were sampled."""

    #: These three have an entry for each rating.
    item: Ints
    rater: Ints
    code: Ints
    #: The number of raters, of whom a pool counts as one.
    raters: int
    #: The position of each code on the scale.
    values: Floats
    design: SamplingDesign
    continuous: bool = False
    #: The last rater, if that is a judge.
    judge: int | None = None

    @staticmethod
    def of(
        raters: Sequence[Labels],
        values: Floats,
        design: SamplingDesign,
        *,
        continuous: bool = False,
    ) -> "Panel":
        """Return the panel of the items that every one of ``raters`` labelled."""
        pooled = Labels.pool(raters)
        rater = np.repeat(np.arange(len(raters)), [len(labels.items) for labels in raters])
        judge = len(raters) - 1 if raters[-1].is_judge else None
        if len(values) < 2:  # Another label was possible, even if nobody named one.
            values = np.r_[values, values.sum() + np.arange(1.0, 3 - len(values))]
        panel = Panel(
            pooled.items, rater, pooled.codes, len(raters), values, design, continuous, judge
        )
        shared = np.ones(design.size, dtype=bool)
        for labels in raters:
            shared &= labels.covers(design.size)
        return panel.keep(shared)

    @staticmethod
    def unrounded(raters: Sequence[Labels], values: Floats, design: SamplingDesign) -> "Panel":
        """Do what `of` does, with a level of its own for each value that lies between two."""
        coded = [(r.codes, values) if r.unrounded is None else r.factorised for r in raters]
        finer = np.unique(np.concatenate([values, *(own for _, own in coded)]))
        recoded = [
            Labels(rater.items, np.searchsorted(finer, own)[codes], rater.is_judge)
            for rater, (codes, own) in zip(raters, coded, strict=True)
        ]
        return Panel.of(recoded, finer, design)

    @property
    def size(self) -> int:
        """The number of items."""
        return self.design.size

    @property
    def levels(self) -> int:
        """The number of levels on the scale, whether or not they were used."""
        return len(self.values)

    def keep(self, items: Mask) -> "Panel":
        """Return the panel of the marked items, numbered afresh."""
        if items.all():
            return self
        kept, kept_items = np.flatnonzero(items[self.item]), np.flatnonzero(items)
        position = np.empty(self.size, dtype=np.intp)
        position[kept_items] = np.arange(len(kept_items))
        return replace(
            self,
            item=position[self.item[kept]],
            rater=self.rater[kept],
            code=self.code[kept],
            design=self.design.take(kept_items),
        )

    def resample(self, items: Ints, design: SamplingDesign) -> "Panel":
        """Return the panel of these items, which may repeat. Ratings must be in order of item."""
        counts = np.bincount(self.item)
        lengths = counts[items]
        item = np.repeat(np.arange(len(items)), lengths)
        offset = (np.cumsum(counts) - counts)[items] - (np.cumsum(lengths) - lengths)
        rating = np.arange(len(item)) + offset[item]
        return replace(
            self, item=item, rater=self.rater[rating], code=self.code[rating], design=design
        )

    def count(self, rater: int = 0) -> Ints:
        """Count the labels that a (pooled) rater gave each item."""
        return np.bincount(self.item[self.rater == rater], minlength=self.size)

    def column(self, rater: int) -> Ints:
        """Return the code that a single rater gave each item."""
        codes = np.empty(self.size, dtype=np.intp)
        own = self.rater == rater
        codes[self.item[own]] = self.code[own]
        return codes

    def total(self, rater: int, basis: Floats) -> Floats:
        """Return each item's sum of ``basis[code]`` over a (pooled) rater's labels."""
        own = np.flatnonzero(self.rater == rater)
        item, code = self.item[own], self.code[own]
        if np.array_equal(item, np.arange(self.size)):
            return basis.take(code, axis=0)
        return sum_rows(basis, take=code, into=item, size=self.size)

    def mean(self, rater: int, values: Floats) -> Floats:
        """Return each item's mean of ``values[code]`` over a (pooled) rater's labels."""
        means: Floats = self.total(rater, values[:, None])[:, 0] / self.count(rater)
        return means

    def distribution(self, rater: int | None = None) -> Floats:
        """Return the weighted share of each code among one rater's labels, or among everyone's."""
        patterns = self.patterns()[1]
        own = slice(None) if rater is None else patterns.rater == rater
        totals = sum_by(patterns.code[own], self.pattern_shares[patterns.item[own]], self.levels)
        shares: Floats = totals / (totals.sum() or 1)
        return shares

    def against_rest(self, code: int) -> "Panel":
        """Return the one-versus-rest binary panel, which asks whether each label is ``code``."""
        return replace(self, code=(self.code == code).astype(np.intp), values=np.arange(2.0))

    def patterns(self) -> tuple[Ints, "Panel"]:
        """Return each item's pattern of labels, and a panel with one item for each pattern.

        Patterns are ordered by a hash of their labels, so the order of the items changes nothing.
        """
        return self._patterns

    @cached_property
    def pattern_shares(self) -> Floats:
        """The weighted share of the items that each pattern has."""
        return sum_by(self._patterns[0], self.design.shares())

    @cached_property
    def _patterns(self) -> tuple[Ints, "Panel"]:
        label, labels = self.rater * self.levels + self.code, self.raters * self.levels
        hashes = _HASHES[label] if labels <= len(_HASHES) else pd.util.hash_array(label + 1)
        keys = np.zeros(self.size, dtype=np.uint64)
        np.add.at(keys, self.item, hashes)
        pattern, distinct = pd.factorize(keys)
        pattern = np.argsort(np.argsort(distinct))[pattern]
        example = np.empty(len(distinct), dtype=np.intp)
        is_example = np.zeros(self.size, dtype=bool)
        example[pattern] = np.arange(self.size)
        is_example[example] = True
        kept = np.flatnonzero(is_example[self.item])
        item = pattern[self.item[kept]]
        order = np.argsort(item * self.raters + self.rater[kept])
        return pattern, replace(
            self,
            item=item[order],
            rater=self.rater[kept[order]],
            code=self.code[kept[order]],
            design=SamplingDesign(len(distinct)),
        )


def sum_rows(rows: Floats, *, take: Ints, into: Ints, size: int) -> Floats:
    """Add ``rows[take[i]]`` to row ``into[i]`` of a new array of ``size`` rows, for every i."""
    sums: Floats = summation_matrix(take, into, (size, len(rows))) @ rows
    return sums


def summation_matrix(
    take: Ints, into: Ints, shape: tuple[int, int], weights: Floats | None = None
) -> Any:
    """Return the matrix that adds ``weights[i]`` times row ``take[i]`` to row ``into[i]``.

    It is dense if it is small or full, and otherwise sparse.
    """
    if (cells := shape[0] * shape[1]) <= max(1 << 16, 4 * len(take)):
        return (
            np.bincount(into * shape[1] + take, weights, cells)
            .reshape(shape)
            .astype(float, copy=False)
        )
    from scipy.sparse import coo_array  # Slow to import, and small studies never need it.

    entries = np.ones(len(take)) if weights is None else weights
    return coo_array((entries, (into, take)), shape=shape).tocsr()
