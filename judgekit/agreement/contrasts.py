"""Paired contrasts between two judges' rates, means, precision and recall.

In their panels, rater 0 is the reference, rater 1 the baseline and rater 2 the candidate. Their
intervals come from `PairedBootstrap`. The contrast of two kappas is in `coefficients`.
"""

from collections.abc import Sequence

import numpy as np

from judgekit.agreement.panel import Panel
from judgekit.agreement.statistic import Statistic, ratio
from judgekit.data.arrays import Floats


def mean_contrast(sample: Panel, weights: Sequence[int]) -> Statistic:
    """Return a weighted sum of the raters' means, with one weight for each rater."""

    def terms(panel: Panel) -> Floats:
        parts = [weight * panel.mean(rater, sample.values) for rater, weight in enumerate(weights)]
        return np.column_stack([np.sum(parts, axis=0)])

    largest = float(np.ptp(sample.values)) * max(map(abs, weights))
    return Statistic(
        terms=terms,
        combine=lambda means: means[:, 0],
        undefined="there are no labels",
        bounds=(-largest, largest),
        is_difference=True,
    )


def retrieval_difference(name: str) -> Statistic:
    """Return the candidate's "precision" or "recall" minus the baseline's."""

    def terms(panel: Panel) -> Floats:
        truth, old, new = map(panel.column, range(3))
        denominators = (old, new) if name == "precision" else (truth, truth)
        return np.column_stack([truth * old, truth * new, *denominators]).astype(float)

    return Statistic(
        terms=terms,
        combine=lambda means: np.diff(ratio(means[:, :2], means[:, 2:]))[:, 0],
        undefined=f"one judge's {name} is undefined",
        is_difference=True,
    )
