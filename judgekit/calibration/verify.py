"""A second opinion on the point estimates, from scikit-learn and krippendorff.

krippendorff is GPL-3 and needs memory for items x values x values, so only this module loads it,
and only for tables within a bound.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import krippendorff
import numpy as np
from sklearn import metrics

from judgekit.agreement.panel import Labels
from judgekit.agreement.study import Study
from judgekit.calibration.analysis import Analysis
from judgekit.calibration.judges import JudgeFigures
from judgekit.calibration.raters import measurement_level
from judgekit.data.arrays import Floats, Mask
from judgekit.data.estimate import Estimate

_MAX_CELLS = 20_000_000
_TOLERANCE = 1e-7


@dataclass(frozen=True, slots=True)
class Recomputed:
    """One of our point estimates beside another library's, or why that library was skipped."""

    figure: str
    library: str
    ours: float | None
    theirs: float | None = None
    skipped: str | None = None

    @property
    def differs(self) -> bool:
        if self.skipped or self.ours is None or self.theirs is None:
            return not self.skipped and self.ours != self.theirs
        return abs(self.ours - self.theirs) > _TOLERANCE


def verify(analysis: Analysis) -> list[Recomputed]:
    """Recompute every point estimate that one of the two libraries also offers."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Both libraries warn of what we report as undefined.
        return [*_pairs(analysis), *_reference(analysis), *_judges(analysis)]


def _pairs(analysis: Analysis) -> Iterator[Recomputed]:
    study, scale = analysis.study, analysis.study.scale
    for pair in analysis.pairs:
        if not pair.items:
            continue
        names, title = (pair.a, pair.b), f"{pair.a} with {pair.b}"
        yield _kappa(study, f"kappa of {title}", pair.kappa, [names], None)
        if scale.graded:
            weighted = {"linear": pair.kappa_linear, "quadratic": pair.kappa_quadratic}
            for weights, kappa in weighted.items():
                yield _kappa(study, f"kappa_{weights} of {title}", kappa, [names], weights)
        yield _alpha(study, f"alpha of {title}", pair.alpha, names, measurement_level(scale))


def _reference(analysis: Analysis) -> Iterator[Recomputed]:
    study, reference, names = analysis.study, analysis.reference, list(analysis.study.references)
    for level, alpha in (reference.alphas or {}).items():
        yield _alpha(study, f"{level} alpha of the reference", alpha, names, level)
    if reference.items:
        pairs, pooled = list(combinations(names, 2)), reference.kappa_method == "pooled"
        yield _headline_kappa(study, "the ceiling", reference.kappa, pairs, pooled=pooled)


def _judges(analysis: Analysis) -> Iterator[Recomputed]:
    study = analysis.study
    for name, judge in analysis.judges.items():
        if not judge.items or study.gold.design.flagged_by:
            continue
        pooled = study.with_reference(study.labels[name]).raters - 1 < len(study.references)
        pairs = [(rater, name) for rater in study.references]
        yield _headline_kappa(study, f"kappa of {name}", judge.kappa, pairs, pooled=pooled)
        if study.scale.has_positive:
            yield from _classification(study, name, judge)


def _classification(study: Study, name: str, judge: JudgeFigures) -> Iterator[Recomputed]:
    truth, verdict = _codes(study, study.truth[0]), _codes(study, study.labels[name])
    both = ~np.isnan(truth + verdict)
    figures = (
        ("precision", judge.precision, metrics.precision_score),
        ("recall", judge.recall, metrics.recall_score),
        ("f1", judge.f1, metrics.f1_score),
    )
    for figure, ours, metric in figures if both.any() else ():
        weights = _weights(study, both)
        theirs = metric(truth[both], verdict[both], sample_weight=weights, zero_division=np.nan)
        yield _compared(f"{figure} of {name}", "scikit-learn", ours, theirs)
    rater = study.gold.ratings.raters[name]
    if rater.scores is not None and judge.scored and judge.auroc:
        score = np.full(len(truth), np.nan)
        score[rater.items] = rater.scores
        both &= ~np.isnan(score)
        weights = _weights(study, both)
        theirs = metrics.roc_auc_score(truth[both], score[both], sample_weight=weights)
        yield _compared(f"AUROC of {name}", "scikit-learn", judge.auroc, theirs)


def _headline_kappa(
    study: Study, figure: str, ours: Estimate, pairs: Sequence[tuple[str, str]], *, pooled: bool
) -> Recomputed:
    if pooled:
        return Recomputed(figure, "scikit-learn", ours.value, skipped="it has no pooled kappa")
    return _kappa(study, figure, ours, pairs, "quadratic" if study.scale.graded else None)


def _kappa(
    study: Study, figure: str, ours: Estimate, pairs: Sequence[tuple[str, str]], weights: str | None
) -> Recomputed:
    """Recompute the mean of these pairs' kappas."""
    values = study.gold.ratings.values
    if study.scale.continuous or (weights and len(set(np.diff(values).round(9))) > 1):
        return Recomputed(
            figure, "scikit-learn", ours.value, skipped="it needs evenly spaced levels"
        )
    kappas = []
    for a, b in ([_codes(study, study.labels[name]) for name in pair] for pair in pairs):
        if (both := ~np.isnan(a + b)).any():
            kappas.append(
                metrics.cohen_kappa_score(
                    a[both].astype(int),
                    b[both].astype(int),
                    labels=np.arange(max(len(values), 2)),
                    weights=weights,
                    sample_weight=_weights(study, both),
                )
            )
    return _compared(figure, "scikit-learn", ours, float(np.mean(kappas)))


def _alpha(
    study: Study, figure: str, ours: Estimate, names: Sequence[str], level: Any
) -> Recomputed:
    values, design = study.gold.ratings.values, study.gold.design
    if design.weights is not None:
        return Recomputed(figure, "krippendorff", ours.value, skipped="it takes no weights")
    if design.size * len(values) * max(len(values), len(names)) > _MAX_CELLS:
        return Recomputed(figure, "krippendorff", ours.value, skipped="too large for its memory")
    table = np.array([_codes(study, study.labels[name]) for name in names])
    table[~np.isnan(table)] = values[table[~np.isnan(table)].astype(int)]
    try:
        theirs = krippendorff.alpha(table, value_domain=np.sort(values), level_of_measurement=level)
    except ValueError:  # It refuses a single value, for which alpha is undefined.
        theirs = np.nan
    return _compared(figure, "krippendorff", ours, theirs)


def _codes(study: Study, labels: Labels) -> Floats:
    """Return each item's code, or NaN where it has no label."""
    codes = labels.by_item(study.gold.design.size)
    return np.where(codes < 0, np.nan, codes)


def _weights(study: Study, items: Mask) -> Floats | None:
    return study.gold.design.take(items).weights


def _compared(figure: str, library: str, ours: Estimate, theirs: float) -> Recomputed:
    return Recomputed(figure, library, ours.value, float(theirs) if np.isfinite(theirs) else None)
