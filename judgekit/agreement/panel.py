"""Labels in long form, so that memory follows the number of ratings however ragged they are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.data.arrays import Floats, Ints, Mask
from judgekit.data.design import Design


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """The labels of one rater, or of several that are pooled: a level's code for each item."""

    items: Ints
    codes: Ints
    #: A sample may have been stratified on a judge's verdicts, but never on labels yet to be made.
    is_judge: bool = False

    @staticmethod
    def pool(raters: Sequence["Labels"]) -> "Labels":
        return Labels(
            np.concatenate([rater.items for rater in raters]),
            np.concatenate([rater.codes for rater in raters]),
        )

    def count(self, size: int) -> Ints:
        """How many labels each of ``size`` items has."""
        return np.bincount(self.items, minlength=size)


@dataclass(frozen=True, slots=True, eq=False)
class Panel:
    """One entry for each rating. ``values`` places each code on the scale."""

    item: Ints
    rater: Ints
    code: Ints
    raters: int
    values: Floats
    design: Design
    continuous: bool = False
    judge: int | None = None

    @staticmethod
    def of(
        raters: Sequence[Labels], values: Floats, design: Design, *, continuous: bool = False
    ) -> "Panel":
        """The panel of the items that every one of ``raters`` labelled."""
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
            shared &= labels.count(design.size) > 0
        return panel.keep(shared)

    @property
    def size(self) -> int:
        return self.design.size

    @property
    def levels(self) -> int:
        return len(self.values)

    def keep(self, items: Mask) -> "Panel":
        if items.all():
            return self
        kept = items[self.item]
        return replace(
            self,
            item=(np.cumsum(items) - 1)[self.item[kept]],
            rater=self.rater[kept],
            code=self.code[kept],
            design=self.design.take(items),
        )

    def copies(self, items: Ints, design: Design) -> "Panel":
        """The panel of these items, which may be repeated. Ratings must be in order of item."""
        counts = np.bincount(self.item)
        lengths = counts[items]
        item = np.repeat(np.arange(len(items)), lengths)
        offset = (np.cumsum(counts) - counts)[items] - (np.cumsum(lengths) - lengths)
        rating = np.arange(len(item)) + offset[item]
        return replace(
            self, item=item, rater=self.rater[rating], code=self.code[rating], design=design
        )

    def count(self, rater: int = 0) -> Ints:
        """How many labels a (pooled) rater gave each item."""
        return np.bincount(self.item[self.rater == rater], minlength=self.size)

    def column(self, rater: int) -> Ints:
        """The code that a single rater gave each item."""
        codes = np.empty(self.size, dtype=np.intp)
        mine = self.rater == rater
        codes[self.item[mine]] = self.code[mine]
        return codes

    def total(self, rater: int, basis: Floats) -> Floats:
        """For each item, the sum of ``basis[code]`` over a (pooled) rater's labels."""
        mine = self.rater == rater
        return sum_rows(basis, take=self.code[mine], into=self.item[mine], size=self.size)

    def mean(self, rater: int, values: Floats) -> Floats:
        """For each item, the mean of ``values[code]`` over a (pooled) rater's labels."""
        means: Floats = self.total(rater, values[:, None])[:, 0] / self.count(rater)
        return means

    def distribution(self, rater: int | None = None) -> Floats:
        """The weighted share of each code among one rater's labels, or among everyone's."""
        mine = slice(None) if rater is None else self.rater == rater
        mass = np.bincount(self.code[mine], self.design.shares()[self.item[mine]], self.levels)
        shares: Floats = mass / (mass.sum() or 1)
        return shares

    def against_rest(self, code: int) -> "Panel":
        """The binary panel that asks whether each label is ``code``."""
        return replace(self, code=(self.code == code).astype(np.intp), values=np.arange(2.0))

    def patterns(self) -> tuple[Ints, "Panel"]:
        """Each item's pattern of labels, and a panel with one item for each pattern.

        Patterns are ordered by a hash of their labels, so the order of the items changes nothing.
        """
        keys = np.zeros(self.size, dtype=np.uint64)
        np.add.at(keys, self.item, pd.util.hash_array(self.rater * self.levels + self.code + 1))
        pattern, found = pd.factorize(keys, sort=True)
        example = np.empty(len(found), dtype=np.intp)
        example[pattern] = np.arange(self.size)
        kept = np.flatnonzero(example[pattern[self.item]] == self.item)
        item = pattern[self.item[kept]]
        order = np.lexsort((self.rater[kept], item))
        return pattern, replace(
            self,
            item=item[order],
            rater=self.rater[kept[order]],
            code=self.code[kept[order]],
            design=Design(len(found)),
        )


def sum_rows(
    rows: Floats, *, take: Ints, into: Ints, size: int, weights: Floats | None = None
) -> Floats:
    """Add ``weights[i] * rows[take[i]]`` to row ``into[i]`` of a new array, for every i."""
    if size * len(rows) <= 1 << 16:
        table = np.bincount(into * len(rows) + take, weights, size * len(rows))
        return table.reshape(size, len(rows)) @ rows
    from scipy.sparse import coo_array  # Slow to import, and small studies never need it.

    entries = np.ones(len(take)) if weights is None else weights
    sums: Floats = coo_array((entries, (into, take)), shape=(size, len(rows))).tocsr() @ rows
    return sums
