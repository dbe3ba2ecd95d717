"""What both judges' verdicts on unlabelled items add to a comparison of their kappas.

Those verdicts cost no human time, and show which flips exist. They are used in one of two ways.

- For a queue, and on a graded scale, `PoolRegression` gives the estimate and its interval.
- Otherwise `PairedBootstrap` does, and its boundary prior allows only for the flips in the pool.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgekit.agreement.bootstrap import ONE_CLUSTER
from judgekit.agreement.pooled import LabelledCells, PairedVerdicts, PoolRegression
from judgekit.data.arrays import Ints, Mask
from judgekit.data.estimate import Estimate, undefined
from judgekit.gating.comparison import Comparison
from judgekit.gating.figures import PairedFigure, each_kappa, paired_figures
from judgekit.gating.pair import (
    INAPPLICABLE,
    NO_VERDICT,
    JudgePair,
    baseline_kappa,
    kappa_difference,
    kappa_imputations,
    why_no_kappa,
)

#: The largest share of a pool that may lack a verdict. Beyond it, the pool is not used.
_MAX_LACKING = 0.05
#: The regression assumes nothing of the labels of items that lack a verdict. If a sample has more
#: than so many of those, their own labels give tighter bounds.
_MAX_EXPECTED_MISSING = 5
#: With fewer labelled items, there is too little to fit.
_MIN_LABELLED = 10
#: The weights of the two kappas in a figure that is only one of them.
_BASELINE, _CANDIDATE = (1.0, 0.0), (0.0, 1.0)
#: A queue's weights are trusted once it should hold so many agreements on each level: both of a
#: binary scale, and any other with this share of the pool. See `tests.benchmarks.queue`.
_MIN_AGREEMENTS, _MAIN_SHARE = 8, 0.05
_THIN = undefined("too few of the labels so far are on items where the judges agree")


@dataclass(frozen=True, eq=False)
class PooledPair:
    """Labelled items that are a probability sample of a pool on which both judges have run."""

    pair: JudgePair
    pool: JudgePair
    #: Where each labelled item is in the pool.
    positions: Ints
    by_regression: bool
    #: Whether the labels come from a queue, whose weights are exact inverse probabilities.
    is_queue: bool
    #: Whether the figures are for the pool's own items, and not for new ones like them.
    finite: bool

    @staticmethod
    def of(comparison: Comparison) -> "PooledPair | None":
        """Return None unless the comparison has a pool for which its labels speak."""
        pair, pool, is_queue = comparison.pair, comparison.pool, comparison.boundary is not None
        if pair is None or pool is None or why_no_kappa(pair):
            return None
        design, positions = pair.study.gold.design, pool.positions_of(pair)
        lacking = (pool.baseline == NO_VERDICT) | (pool.candidate == NO_VERDICT)
        is_absent = (positions < 0)[pair.judged].any()
        if design.unresolved or is_absent or lacking.mean() > _MAX_LACKING:
            return None
        expected_missing = pair.size * (1 - pool.answered.mean())
        wants_regression = is_queue or (
            pair.study.scale.graded
            and not (design.by_cluster or design.by_other_flips)
            and expected_missing <= _MAX_EXPECTED_MISSING
        )
        return PooledPair(
            pair,
            pool,
            positions,
            by_regression=wants_regression and _can_regress(comparison, pair, pool, positions),
            is_queue=is_queue,
            finite=comparison.for_this_pool,
        )

    def difference(self, at: JudgePair, retained: float) -> tuple[Estimate, list[Estimate]]:
        """Return `kappa_difference`, and the same at the extremes of any missing verdicts.

        ``at`` is the labelled pair, at the confidence level that is wanted.
        """
        if self.by_regression:
            return self._regressed((-retained, 1.0), at.confidence)

        def difference(pair: JudgePair) -> Estimate:
            return kappa_difference(pair, retained, self._verdicts)

        return difference(at), at.imputed(difference, kappa_imputations(at))

    def baseline_kappa(self) -> float:
        """Return the baseline's part of `difference`, or 0 where that is undefined."""
        if not self.by_regression:
            return baseline_kappa(self.pair)
        return self._regressed(_BASELINE, self.pair.confidence)[0].value or 0.0

    @property
    def gives_each_kappa(self) -> bool:
        """Whether the regression gives each judge's kappa too, as it must early in a queue."""
        return self.by_regression and self.is_queue

    @property
    def unlabelled_gaps(self) -> int:
        """How many unlabelled items lack a verdict, and so stretch the regression's bounds."""
        gaps = (~self.pool.answered).sum() - (~self.pair.answered).sum()
        return max(int(gaps), 0) if self.by_regression else 0

    def candidate_kappa(self, confidence: float) -> tuple[Estimate, list[Estimate]]:
        """Return the regression's kappa for the candidate, and that at any missing verdicts."""
        return self._regressed(_CANDIDATE, confidence)

    def withhold_if_thin(self, estimate: Estimate) -> Estimate:
        """Withhold a figure of one judge alone, until a queue has reached the agreements.

        A queue starts with the flips. A sample with hardly any of the items on which the judges
        agree shows no sign of what it lacks, and would put either judge's recall far too low.
        """
        return _THIN if self._is_thin and estimate.value is not None else estimate

    def figures(self) -> dict[str, PairedFigure]:
        """Return `paired_figures`, each from the best evidence that there is for it."""
        if self.gives_each_kappa:
            level = self.pair.confidence
            old, new = (self._regressed(signs, level)[0] for signs in (_BASELINE, _CANDIDATE))
        else:
            old, new = each_kappa(self.pair)
        old, new = map(self.withhold_if_thin, (old, new))
        kappa = PairedFigure(old, new, self.difference(self.pair, 1.0)[0], is_share=False)
        figures = paired_figures(self.pair, kappa)
        if not self.is_queue:
            return figures
        of_pool = paired_figures(self.pool)
        for name, figure in figures.items():
            if figure.reference:
                reference = self.withhold_if_thin(figure.reference)
                figures[name] = replace(of_pool[name], reference=reference)
            elif figure is not kappa and self._is_thin:
                figures[name] = PairedFigure(_THIN, _THIN, _THIN, figure.is_share)
        return figures

    @cached_property
    def _is_thin(self) -> bool:
        """Whether a queue is too short to be expected to hold each main kind of agreement."""
        pool = self._verdicts
        if not self.is_queue or self.pair.size >= len(pool.kind) / 2:
            return False
        agreed = np.equal(*pool.verdicts)
        expected = (self.pair.size * pool.shares * pool.rates)[agreed]
        if pool.graded:
            return bool(agreed.any() and expected.sum() < 2 * _MIN_AGREEMENTS)
        is_main = (pool.shares[agreed] >= _MAIN_SHARE) | (len(pool.values) == 2)
        return bool((expected[is_main] < _MIN_AGREEMENTS).any())

    @cached_property
    def _compared(self) -> Mask:
        """The pool's items but for those that the baseline calls "n/a"."""
        compared: Mask = self.pool.baseline != INAPPLICABLE
        return compared

    @cached_property
    def _verdicts(self) -> PairedVerdicts:
        whole, kept = self.pool.verdicts, self._compared
        if kept.all():
            return whole
        return PairedVerdicts(
            whole.baseline[kept], whole.candidate[kept], whole.values, whole.graded
        )

    @cached_property
    def _cells(self) -> LabelledCells:
        pair, verdicts = self.pair, self._verdicts
        used, panel = _usable(pair), pair.study.panel(pair.study.pool, *pair.labels)
        weights = pair.study.gold.design.sample_weights()[used]
        if not self.is_queue or pair.study.gold.design.weights is None:
            weights = weights * len(verdicts.kind) / weights.sum()
        return LabelledCells(
            verdicts.kind_of(pair.baseline[used], pair.candidate[used]),
            panel.total(0, verdicts.distance.basis) / panel.count()[:, None],
            weights,
            np.ones((1, len(weights))),
        )

    def _regressed(
        self, signs: tuple[float, float], confidence: float
    ) -> tuple[Estimate, list[Estimate]]:
        regression, tail = PoolRegression(self._verdicts, self._cells, signs), (1 - confidence) / 2
        clusters, fraction = self.pool.study.gold.design.clusters, 1.0
        if clusters is not None:
            sampled = clusters[self.positions[_usable(self.pair)]]
            effect = regression.design_effect(clusters[self.pool.judged], sampled)
            fraction = effect.effective_fraction(tail, len(sampled), conservative=True)
        (value,), (low,), (high,) = regression.bounds(tail, fraction=fraction, finite=self.finite)
        if not np.isfinite([value, low, high]).all():
            return undefined("the labels are too few or too alike to give a κ"), []

        def moved(by: float) -> Estimate:
            most = sum(map(abs, signs))
            parts = np.clip(np.array([value, low, high]) + by, -most, most)
            centre, bottom, top = (round(float(part), 14) + 0.0 for part in parts)
            if self.pool.study.gold.design.cluster_count == 1:
                return Estimate(centre, reason=ONE_CLUSTER)
            return Estimate(centre, bottom, top)

        moves = [] if self._verdicts.judged.all() else regression.missing_range()
        return moved(0), [moved(move[0]) for move in moves]


def _usable(pair: JudgePair) -> Mask:
    """Mark the items that have a reference label and both verdicts."""
    return pair.judged & (pair.study.reference_counts > 0)


def _can_regress(comparison: Comparison, pair: JudgePair, pool: JudgePair, positions: Ints) -> bool:
    """Say whether the regression estimator can be used.

    It imputes a label to every item, so it cannot if some would get "n/a". Nor can it if a labelled
    item's verdict differs from the one that the pool has for that item.
    """
    used = _usable(pair)
    declines = (pool.candidate == INAPPLICABLE) & (pool.baseline != INAPPLICABLE)
    clustered = [each.study.gold.design.clusters is not None for each in (pair, pool)]
    return bool(
        used.sum() >= _MIN_LABELLED
        and clustered[0] == clustered[1]
        and not declines.any()
        and not comparison.dataset.ratings.not_applicable_for("reference", "adjudicated").any()
        and np.array_equal(pair.verdicts.values, pool.verdicts.values)
        and np.array_equal(pair.baseline[used], pool.baseline[positions[used]])
        and np.array_equal(pair.candidate[used], pool.candidate[positions[used]])
    )
