"""Items counted into cells, so that the cost of an interval does not grow with their number.

Items with the same pattern of labels, in the same stratum, are interchangeable. All that an
interval needs of them is the sum of their weights and the sum of their squared weights. Weights
here are shares of the whole, as `SamplingDesign.shares` gives them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from judgekit.agreement.design_effect import kish_size_from_sums
from judgekit.agreement.panel import Panel, summation_matrix
from judgekit.data.arrays import Floats, Ints, sum_by
from judgekit.data.design import SamplingDesign

#: Past this many cells, a bootstrap merges those that have a similar influence on its statistic.
MAX_CELLS = 300
#: The range of the influence is cut into this many bins for that merge.
_INFLUENCE_BINS = 48
#: Strata with fewer items than this, and those beyond the largest so many, are pooled into one.
_MIN_STRATUM_SIZE = 5
_MAX_STRATA = 24


@dataclass(frozen=True, eq=False)
class Cells:
    """Sets of interchangeable items: the stratum of each, and the sums of w and of w squared."""

    stratum: Ints
    weight_sum: Floats
    square_sum: Floats

    @cached_property
    def effective_size(self) -> Floats:
        """Each cell's effective number of items (Kish, 1965)."""
        return kish_size_from_sums(self.weight_sum, self.square_sum)

    @property
    def unit_weight(self) -> Floats:
        """The weight of one of each cell's effective items."""
        return self.square_sum / self.weight_sum

    def merge_by_influence(self, terms: Floats, influence: Floats) -> tuple["Cells", Floats]:
        """Merge a stratum's cells of similar influence, and return them with their mean terms.

        The statistic keeps its variance and its skew.
        """
        position = (influence - influence.min()) / (np.ptp(influence) or 1)
        band = np.round(position * (_INFLUENCE_BINS - 1)).astype(np.intp)
        into, keys = pd.factorize(self.stratum * _INFLUENCE_BINS + band, sort=True)
        weight_sum = sum_by(into, self.weight_sum)
        sums = np.column_stack([sum_by(into, self.weight_sum * term) for term in terms.T])
        merged = Cells(keys // _INFLUENCE_BINS, weight_sum, sum_by(into, self.square_sum))
        return merged, sums / weight_sum[:, None]


@dataclass(frozen=True, slots=True, eq=False)
class CrossTable:
    """For each group and pattern that occur together, the sums of w and of w squared."""

    group: Ints
    pattern: Ints
    weight_sum: Floats
    square_sum: Floats

    def aggregated(self) -> "CrossTable":
        """Return it with one entry for each pair, in order of group and then of pattern."""
        width = int(self.pattern.max()) + 1
        cell = self.group * width + self.pattern
        if cell.max() <= max(4 * len(cell), 1 << 14):
            weight_sum, square_sum = sum_by(cell, self.weight_sum), sum_by(cell, self.square_sum)
            keys = np.flatnonzero(weight_sum)
            weight_sum, square_sum = weight_sum[keys], square_sum[keys]
        else:
            cell, keys = pd.factorize(cell, sort=True)
            weight_sum, square_sum = sum_by(cell, self.weight_sum), sum_by(cell, self.square_sum)
        return CrossTable(keys // width, keys % width, weight_sum, square_sum)

    def recoded(self, new_pattern: Ints) -> "CrossTable":
        """Return it with each pattern p counted as ``new_pattern[p]``."""
        return replace(self, pattern=new_pattern[self.pattern]).aggregated()


@dataclass(frozen=True, eq=False, kw_only=True)
class PatternCounts:
    """A panel's items counted by their patterns of labels, within each part of the design."""

    #: One item for each pattern.
    patterns: Panel
    #: The numbers of items and of ratings in the panel.
    size: int
    ratings: int
    #: The groups are the collapsed strata, the clusters, and (with a judge) the `sampling_groups`.
    by_stratum: CrossTable
    by_cluster: CrossTable | None
    #: None unless the sample was stratified by the judge's verdicts.
    by_sampling_group: CrossTable | None
    #: The number of items in each collapsed stratum.
    stratum_sizes: Ints
    #: The least weight that an item has.
    min_weight: float

    @staticmethod
    def of(panel: Panel) -> "PatternCounts":
        """Count a panel that has items. It is done once, and lasts as long as the panel does."""
        if panel not in _CACHE:
            _CACHE[panel] = _count_patterns(*panel.patterns(), panel.design)
        return _CACHE[panel]

    @staticmethod
    def of_items(panel: Panel, items: Ints, design: SamplingDesign) -> "PatternCounts":
        """Count some items of a panel, which have this design, without a pass over the rest."""
        pattern, patterns = panel.patterns()
        pattern, used = pd.factorize(pattern[items], sort=True)
        return _count_patterns(pattern, patterns.resample(used, SamplingDesign(len(used))), design)

    def against_rest(self, code: int) -> "PatternCounts":
        """Return the counts of `Panel.against_rest`, without going back to the items."""
        new_pattern, patterns = self.patterns.against_rest(code).patterns()
        groups = self.by_sampling_group
        return replace(
            self,
            patterns=patterns,
            by_stratum=self.by_stratum.recoded(new_pattern),
            by_cluster=self.by_cluster and self.by_cluster.recoded(new_pattern),
            by_sampling_group=groups and groups.recoded(new_pattern),
        )

    @cached_property
    def cells(self) -> tuple[Cells, Ints, Ints]:
        """The cells, each one's pattern, and the sizes of the strata that a bootstrap holds fixed.

        With clusters none are held fixed, since new people would fill them differently.
        """
        table, sizes = self.by_stratum, self.stratum_sizes
        if self.by_cluster and len(sizes) > 1:
            table = replace(table, group=np.zeros_like(table.group)).aggregated()
            sizes = np.array([self.size])
        return Cells(table.group, table.weight_sum, table.square_sum), table.pattern, sizes

    @cached_property
    def clusters(self) -> tuple[Floats, Any]:
        """The weight of each cluster, and a matrix that sums the patterns' terms over each."""
        assert self.by_cluster
        table = self.by_cluster
        cluster = pd.factorize(table.group)[0]
        weights = sum_by(cluster, table.weight_sum)
        shape = len(weights), self.patterns.size
        return weights, summation_matrix(table.pattern, cluster, shape, table.weight_sum)


_CACHE: WeakKeyDictionary[Panel, PatternCounts] = WeakKeyDictionary()


def collapse_strata(strata: Ints) -> Ints:
    """Join tiny strata, and those past the limit, into one. That can only widen an interval."""
    sizes = np.bincount(strata)
    ranked = np.argsort(-sizes, kind="stable")
    kept = min(_MAX_STRATA, int((sizes >= _MIN_STRATUM_SIZE).sum()))
    if kept and 0 < sizes[ranked[kept:]].sum() < _MIN_STRATUM_SIZE:
        kept -= 1
    collapsed: Ints = np.minimum(np.argsort(ranked), kept)[strata]
    return collapsed


def _count_patterns(pattern: Ints, patterns: Panel, design: SamplingDesign) -> PatternCounts:
    shares = design.shares()
    squares = shares**2

    def tabulate(groups: Ints) -> CrossTable:
        return CrossTable(groups, pattern, shares, squares).aggregated()

    if design.strata is None:
        stratum_sizes = np.array([design.size])
        one_group, each_pattern = np.zeros(patterns.size, dtype=np.intp), np.arange(patterns.size)
        by_stratum = CrossTable(
            one_group, each_pattern, sum_by(pattern, shares), sum_by(pattern, squares)
        )
    else:
        stratum = collapse_strata(design.strata)
        stratum_sizes, by_stratum = np.bincount(stratum), tabulate(stratum)
    on_judge = (
        patterns.judge is not None
        and design.sampling_groups is not None
        and design.is_stratified_by(patterns.column(patterns.judge)[pattern])
    )
    groups = design.sampling_groups if on_judge else None
    return PatternCounts(
        patterns=patterns,
        size=design.size,
        ratings=int(np.bincount(patterns.item) @ np.bincount(pattern)),
        by_stratum=by_stratum,
        by_cluster=None if design.clusters is None else tabulate(design.clusters),
        by_sampling_group=None if groups is None else tabulate(groups),
        stratum_sizes=stratum_sizes,
        min_weight=float(shares.min()),
    )
