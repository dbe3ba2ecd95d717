"""Whether a sample was drawn by the judges' verdicts, and the weights that make up for it.

People like to label the items that a judge flagged, or on which two judges differ. Taken for a
random sample, such labels bias every rate. So each combination of verdicts is tested for having
more or fewer labels than its share of the pool, and a sample that fails is post-stratified.
`judgekit.dataset.design` applies this one test for every command.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.data.arrays import Floats, Ints, Mask, sum_by
from judgekit.data.design import SamplingDesign

#: In place of a verdict's class: the judgement failed, or the judge was not asked.
FAILED, UNASKED = -1, -2
#: The significance level of the tests for a sample that was drawn by verdict, or by cluster.
_ALPHA = 1e-3
#: Cells may go without a label if a random sample would have had fewer than this from them all.
_FEW_LABELS = 5
#: The items with no verdict may go without a label too, up to this share of the pool.
_MAX_UNJUDGED = 0.05
#: Groups are weighted apart only if that leaves this many labels in the average cell.
_LABELS_PER_CELL = 10
#: Past this many distinct grades, verdicts are classed by quintile.
MAX_CLASSES = 12
_QUINTILES = (0.2, 0.4, 0.6, 0.8)


def verdict_classes(verdicts: Floats) -> Ints:
    """Number ordered verdicts from 0: by value or, if there are many, by quintile.

    NaN becomes `FAILED`.
    """
    judged = ~np.isnan(verdicts)
    if len(edges := np.unique(verdicts[judged])[1:]) >= MAX_CLASSES:
        edges = np.unique(np.quantile(verdicts[judged], _QUINTILES))
    return np.where(judged, np.digitize(verdicts, edges), FAILED)


@dataclass(frozen=True, eq=False)
class VerdictCells:
    """A pool's items, cross-classified by the verdicts of some judges."""

    #: For each judge and item, the class of the verdict, or `FAILED` or `UNASKED`.
    classes: Ints
    design: SamplingDesign
    #: Each item's group, where groups are reported apart and so may have been sampled apart.
    groups: Ints | None = None

    @cached_property
    def pool(self) -> Mask:
        """The items that the sample could have been drawn from."""
        pool: Mask = self.design.in_sample | (self.classes != UNASKED).any(axis=0)
        return pool

    @cached_property
    def cell(self) -> Ints:
        """Each item's combination of verdicts. `FAILED` and `UNASKED` count as the same."""
        cell = np.zeros(self.design.size, dtype=np.intp)
        for classes in np.maximum(self.classes, FAILED) + 1:
            cell = pd.factorize(cell * (classes.max() + 1) + classes)[0]
        return cell

    @cached_property
    def judged(self) -> Mask:
        """The items that have a verdict from every judge."""
        return np.asarray((self.classes >= 0).all(axis=0))

    def is_unlike_pool(self) -> bool:
        """Whether the sample's verdicts, as weighted, are too unlike the pool's to be chance.

        It is tested as a whole and within each group. Failed judgements count only against a
        sample that has too many of them, since it is usual to label only items with a verdict.
        """
        whole = np.zeros(self.design.size, dtype=np.intp)
        asked = (self.classes != UNASKED).all(axis=0)
        divisions = [whole] if self.groups is None else [whole, self.groups]
        if any(self._p_value(self.cell, groups, self.judged) < _ALPHA for groups in divisions):
            return True
        failed = (asked & ~self.judged).astype(np.intp)
        weights, sizes = self.design.sample_weights()[asked], self.design.pool_sizes()[asked]
        has_more = weights @ failed[asked] * sizes.sum() > sizes @ failed[asked] * weights.sum()
        return bool(has_more) and self._p_value(failed, whole, asked) < _ALPHA

    def _p_value(self, cells: Ints, groups: Ints, among: Mask) -> float:
        """Fisher's exact test of each cell in each group, two-sided, with Bonferroni's correction.

        A cell's count in a random sample is hypergeometric. A weighted sample is counted in units
        of its group's greatest weight, which is exact for equal weights and otherwise errs towards
        accepting the design.
        """
        weights, sizes = self.design.sample_weights()[among], self.design.pool_sizes()[among]
        if not weights.any() or weights.all():
            return 1.0
        from scipy.stats import hypergeom  # It is slow to import, and most tables never need it.

        groups = groups[among]
        key, keys = pd.factorize(groups * (cells.max() + 1) + cells[among])
        group = keys // (cells.max() + 1)
        heaviest = np.zeros(groups.max() + 1)
        np.maximum.at(heaviest, groups, weights)
        tested = heaviest[group] > 0
        group = group[tested]
        items, total = np.bincount(groups)[group], sum_by(groups, weights)[group]
        drawn = np.rint(total / heaviest[group])
        in_pool = np.rint(items * sum_by(key, sizes)[tested] / sum_by(groups, sizes)[group])
        count = hypergeom(items, in_pool, drawn)
        seen = np.rint(drawn * sum_by(key, weights)[tested] / total).clip(*count.support())
        return float(2 * len(seen) * np.min([count.cdf(seen), count.sf(seen - 1)]))

    @cached_property
    def _strata(self) -> tuple[Ints, Mask]:
        """The cells to weight by, and the items that they cover, which omit unlabelled groups."""
        if self.groups is not None:
            covered = self.pool & np.isin(self.groups, self.groups[self.design.in_sample])
            cells = pd.factorize(self.groups * (self.cell.max() + 1) + self.cell)[0]
            if self.design.in_sample.sum() >= _LABELS_PER_CELL * len(np.unique(cells[covered])):
                return cells, covered
        return self.cell, self.pool

    def post_stratified(self) -> SamplingDesign:
        """The design in which each cell's labels weigh as much as its part of the pool.

        This is post-stratification (Holt and Smith, 1979). The cells become the strata, unless
        there are others, or the cells with no label are too large to leave out.
        """
        (cells, covered), design = self._strata, self.design
        weights, sampled = design.sample_weights(), design.in_sample
        labelled = sum_by(cells, weights)
        scale = sum_by(cells, design.pool_sizes() * covered) / np.where(labelled > 0, labelled, 1)
        strata = design.strata
        if strata is None and self.covers_pool():
            strata = np.where(covered, pd.Index(pd.unique(cells[sampled])).get_indexer(cells), -1)  # type: ignore[arg-type]
        return replace(design, strata=strata, weights=weights * scale[cells], by_verdict=True)

    def covers_pool(self) -> bool:
        """Whether the cells with no label are few enough to leave out of a sample by verdict."""
        (cells, covered), sampled = self._strata, self.design.in_sample
        sizes = self.design.pool_sizes() * covered
        shares = sizes * np.isin(cells, cells[sampled], invert=True) / sizes.sum()
        few = shares[self.judged].sum() * sampled.sum() < _FEW_LABELS
        return bool(few and shares[~self.judged].sum() <= _MAX_UNJUDGED)

    def avoids_a_cell(self) -> bool:
        """Whether the cells with no label are too large to have been missed by chance."""
        if self.design.by_verdict:
            return not self.covers_pool()
        missed = np.isin(self.cell, self.cell[self.design.in_sample], invert=True).astype(np.intp)
        return self._p_value(missed, np.zeros_like(missed), self.pool) < _ALPHA / 10

    def fitted_design(self) -> SamplingDesign:
        """The design with all that the tests here find, for a pool that is known to be whole."""
        design = self.post_stratified() if self.is_unlike_pool() else self.design
        return replace(design, by_cluster=replace(self, design=design).is_cluster_sampled())

    def is_cluster_sampled(self) -> bool:
        """Whether clusters hold more unequal shares of the labels than drawing items would give.

        This is Pearson's (1900) chi-squared test, summed over the cells of each group. Labels may
        have been drawn by verdict, so each cell is compared with itself.
        """
        design = self.design
        if design.clusters is None or (design.clusters < 0).any() or design.in_sample.all():
            return False
        from scipy.special import chdtrc

        groups = 0 if self.groups is None else self.groups
        cell = pd.factorize(groups * (self.cell.max() + 1) + self.cell)[0]
        among = np.isin(cell, cell[design.in_sample])
        cell, count = cell[among], design.clusters.max() + 1
        weights, sizes = design.sample_weights()[among], design.pool_sizes()[among]
        key, keys = pd.factorize(cell * count + design.clusters[among])
        of_key = keys // count
        expected, seen = (sum_by(key, w) / sum_by(cell, w)[of_key] for w in (sizes, weights))
        labels = sum_by(cell, weights)[of_key] ** 2 / sum_by(cell, weights**2)[of_key]
        # The floor keeps one label in a small cluster from counting as a surprise.
        variance = np.maximum(expected, 1 / labels) / labels
        freedom = (expected * (1 - expected) / labels / variance).sum()
        return bool(
            freedom > 0 and chdtrc(freedom, ((seen - expected) ** 2 / variance).sum()) < _ALPHA
        )
