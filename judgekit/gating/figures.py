"""The figures that a gate reports for both judges, and the items on which they differ."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from judgekit.agreement.contrasts import retrieval_difference
from judgekit.calibration import judges
from judgekit.data.arrays import Floats, Ints
from judgekit.data.estimate import Estimate
from judgekit.gating.pair import (
    ROUNDING_ERROR,
    JudgePair,
    kappa_difference,
    measured,
    measures_of,
    reference_measure,
    shift,
)

FlipKind = Literal["broken", "fixed", "other"]
FLIP_KINDS: tuple[FlipKind, ...] = ("broken", "fixed", "other")


@dataclass(frozen=True, slots=True)
class PairedFigure:
    """One figure for each judge, and the paired change in it."""

    baseline: Estimate
    candidate: Estimate
    change: Estimate
    is_share: bool
    #: The reference's own figure, which exists only for a rate or a mean.
    reference: Estimate | None = None


def each_kappa(pair: JudgePair) -> tuple[Estimate, Estimate]:
    """Return the baseline's kappa with the reference, and the candidate's."""
    old, new = (judges.kappa(pair.study, own, count_items_once=True) for own in pair.labels)
    return old, new


def paired_figures(pair: JudgePair, kappa: PairedFigure | None = None) -> dict[str, PairedFigure]:
    """Return "kappa", "precision", "recall" and each measure, as far as they apply, by name.

    ``kappa`` takes the place of the first, where a pool has given a better estimate.
    """
    study, (old, new), figures = pair.study, pair.labels, {}
    if pair.has_reference:
        figures["kappa"] = kappa or PairedFigure(
            *each_kappa(pair), kappa_difference(pair), is_share=False
        )
    if pair.has_reference and study.scale.has_positive:
        for name in ("precision", "recall"):
            figures[name] = PairedFigure(
                judges.retrieval(study, old, name),
                judges.retrieval(study, new, name),
                pair.estimate(study.panel(study.truth[0], old, new), retrieval_difference(name)),
                is_share=True,
            )
    for measure in measures_of(pair):
        figures[measure.name] = PairedFigure(
            measured(pair, measure, old),
            measured(pair, measure, new),
            shift(pair, measure),
            measure.is_share,
            reference_measure(pair, measure),
        )
    return figures


@dataclass(frozen=True, slots=True, kw_only=True)
class Flip:
    """An item that the two judges labelled differently."""

    item: str
    #: It is fixed if the candidate's label is the nearer to the reference's, and broken if not.
    change: FlipKind
    baseline: str
    candidate: str
    #: None where the reference has no label, or is tied.
    reference: str | None


def find_flips(pair: JudgePair) -> dict[int, Flip]:
    """Return the flips by the position of their items: the broken first, and the largest first."""
    ratings, (majority, _) = pair.study.gold.ratings, pair.study.truth
    truth = np.full(pair.size, -1)
    truth[majority.items] = majority.codes
    items = np.flatnonzero(pair.flipped)
    gain = _errors(pair, pair.baseline, truth, items) - _errors(pair, pair.candidate, truth, items)
    kinds = np.select([gain < -ROUNDING_ERROR, gain > ROUNDING_ERROR], [0, 1], 2)
    order = np.lexsort((items, -np.abs(np.nan_to_num(gain)), kinds))
    return {
        int(at): Flip(
            item=ratings.items[at],
            change=FLIP_KINDS[kind],
            baseline=ratings.label(pair.baseline[at]),
            candidate=ratings.label(pair.candidate[at]),
            reference=ratings.label(truth[at]) if truth[at] >= 0 else None,
        )
        for at, kind in zip(items[order], kinds[order], strict=True)
    }


def _errors(pair: JudgePair, codes: Ints, truth: Ints, items: Ints) -> Floats:
    """Return how far a judge is from the truth on each of these items.

    On a graded scale, the mean of the reference's labels stands in where they are tied.
    """
    study, values = pair.study, pair.study.gold.ratings.values
    if not study.scale.graded:
        return np.asarray(codes[items] != truth[items], dtype=float)
    totals = np.bincount(study.pool.items, values[study.pool.codes], pair.size)[items]
    counts = study.reference_counts[items]
    means = totals / np.where(counts, counts, np.nan)
    targets = np.where(truth[items] >= 0, values[truth[items]], means)
    errors: Floats = np.abs(values[codes[items]] - targets)
    return errors
