"""Figures for each rater, for each pair of raters, and for the reference as a whole.

An interval depends on everything in its panel, even on a rater whom the statistic ignores. So that
a figure has one interval wherever it appears, every rate and mean comes from `mean_label`, and
every ceiling from `ceiling`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Literal

import numpy as np

from judgekit.agreement import coefficients, correlation, rates
from judgekit.agreement.coefficients import (
    BINARY_DISTANCE,
    MEASUREMENT_LEVELS,
    linear_distance,
    nominal_distance,
    quadratic_distance,
)
from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.study import CONTINUOUS, NO_POSITIVE, ONLY_FLAGS, UNORDERED, Study
from judgekit.data.arrays import Mask
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.ratings import ANSWERED, Role, Status
from judgekit.data.scale import Scale

#: A report lists at most this many pairs of raters, which caps its cost on a crowd.
_MAX_PAIRS = 300
#: Up to this many raters, every pair is reported, even one that shares no item.
_MAX_RATERS_FOR_ALL_PAIRS = 6
#: Past these limits, the figures for each level are left out.
_MAX_DETAILED_RATERS = 50
_MAX_DETAILED_LEVELS = 21


@dataclass(frozen=True, kw_only=True)
class FigureSet:
    """Figures whose field names are their JSON keys, in order.

    A figure that does not apply to the scale or the data is None, and has no key. One that
    applies but cannot be computed is an `Estimate` that says why.
    """

    def to_dict(self) -> dict[str, object]:
        """Return the figures that apply. `judgekit.report.result.plain` converts their values."""
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: value for name, value in values if value is not None}


@dataclass(frozen=True, kw_only=True)
class RateBounds(FigureSet):
    """A rater's rate if every failed judgement were negative, and if every one were positive."""

    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class RaterFigures(FigureSet):
    """How many labels one rater gave, and how they are distributed."""

    role: Role | Literal["human"]
    rated: int
    failed: int
    failures: Mapping[Status, int]
    rate: Estimate
    rate_bounds: RateBounds | None
    mean: Estimate | None
    #: The share of each level, on a scale that has no positive one.
    shares: Mapping[str, Estimate] | None


@dataclass(frozen=True, kw_only=True)
class PairFigures(FigureSet):
    """The agreement of raters ``a`` and ``b``, on the items that both labelled."""

    a: str
    b: str
    items: int
    agreement: Estimate = CONTINUOUS
    kappa: Estimate = CONTINUOUS
    kappa_linear: Estimate = CONTINUOUS
    ac1: Estimate = CONTINUOUS
    scott_pi: Estimate | None = None
    brennan_prediger: Estimate | None = None
    #: Counts of items, with the labels of ``a`` in the rows.
    confusion: Sequence[Sequence[int]] | None = None
    #: The specific agreement on each level.
    per_level: Mapping[str, Estimate] | None = None
    kappa_quadratic: Estimate = CONTINUOUS
    alpha: Estimate
    mean_absolute_difference: Estimate | None = None
    ac2: Estimate | None = None
    spearman: Estimate | None = None
    kendall: Estimate | None = None
    #: Shrout and Fleiss' (1979) ICC(2,1).
    icc: Estimate | None = None

    def headline_kappa(self, scale: Scale) -> Estimate:
        """Return the quadratically weighted kappa on a graded scale, and else the plain one."""
        return self.kappa_quadratic if scale.graded else self.kappa


@dataclass(frozen=True, kw_only=True)
class ReferenceFigures(FigureSet):
    """How well the reference's raters agree with each other."""

    #: The items that have two or more labels, and the number of labels on those.
    items: int
    ratings: int
    #: These two are over every labelled item.
    rate: Estimate | None
    mean: Estimate | None
    #: The headline kappa, which is the ceiling.
    kappa: Estimate
    kappa_method: Literal["pooled", "mean over pairs"] | None = None
    #: Krippendorff's alpha at each level of measurement that the scale allows, and at its own.
    alphas: Mapping[str, Estimate] | None = None
    alpha: Estimate
    fleiss: Estimate
    agreement: Estimate | None = None
    ac1: Estimate | None = None
    #: The specific agreement on each level.
    per_level: Mapping[str, Estimate] | None = None
    per_level_fleiss: Mapping[str, Estimate] | None = None
    ac2: Estimate | None = None
    fleiss_z: float | None = None
    #: The intraclass correlations, by their form in Shrout and Fleiss (1979).
    icc: Mapping[str, Estimate] | None = None


def measurement_level(scale: Scale) -> str:
    """Return a scale's level of measurement, as Krippendorff's alpha names it."""
    return "nominal" if scale.kind == "binary" else scale.kind


def mean_label(study: Study, labels: Labels, among: Mask | None = None) -> Estimate:
    """Estimate the rate of positive labels or, on a graded scale, the mean label.

    Several labels on one item count as their mean. ``among`` marks the items to use.
    """
    if study.scale.has_positive and study.gold.design.flagged_by:
        return ONLY_FLAGS
    panel = mean_panel(study, labels, among)
    if study.scale.has_positive:
        return study.bootstrap(panel).estimate_with_corpus(rates.rate())
    return study.bootstrap(panel).estimate(rates.mean(panel))


def mean_panel(study: Study, labels: Labels, among: Mask | None = None) -> Panel:
    """Return the panel from which the mean of these labels is estimated. They are its rater 0.

    If the sample was stratified on a judge's verdicts, that judge is rater 1, so that the interval
    allows for a positive that the thinly sampled stratum did not show.
    """
    size = study.gold.design.size

    def panel_of(*raters: Labels) -> Panel:
        panel = study.panel(*raters) if labels.unrounded is None else study.unrounded_panel(*raters)
        if among is None:
            return panel
        return panel.keep(among[np.logical_and.reduce([rater.covers(size) for rater in raters])])

    alone = panel_of(labels)
    if not alone.size or alone.design.sampling_groups is None:
        return alone
    for name in sorted(study.gold.ratings.having("judge")):
        judge = study.labels[name]
        panel = alone if judge is labels else panel_of(labels, judge)
        verdicts = panel.column(panel.raters - 1)
        if panel.size == alone.size and alone.design.is_stratified_by(verdicts):
            return panel
    return alone


def ceiling(study: Study, reference: Panel) -> Estimate:
    """Estimate the headline kappa among the raters of a panel that holds only the reference."""
    statistic = coefficients.mean_kappa(study.headline_distance(reference), reference.raters)
    return study.bootstrap(reference).estimate(statistic)


def rater_figures(study: Study, name: str) -> RaterFigures:
    """Describe one rater's labels."""
    rater, scale = study.gold.ratings.raters[name], study.scale
    panel = study.panel(study.labels[name])
    bootstrap, failed = study.bootstrap(panel), int((~rater.ok).sum()) - rater.not_applicable
    bounds, shares = None, None
    if failed and scale.has_positive:
        weights = study.gold.design.shares()[rater.items]
        low = weights[rater.codes == 1].sum() / weights.sum()
        unknown = weights[~rater.ok].sum() / weights.sum()
        bounds = RateBounds(low=round(low, 14), high=round(low + unknown, 14))
    detailed = rater.role == "judge" or len(study.labels) <= _MAX_DETAILED_RATERS
    if detailed and not scale.has_positive:
        shares = {
            level: bootstrap.against_rest(code).estimate(rates.rate())
            for code, level in enumerate(scale.levels)
        }
    is_human = rater.role == "reference" and study.gold.labelled_by == "human"
    return RaterFigures(
        role="human" if is_human else rater.role,
        rated=panel.size,
        failed=failed,
        failures={status: n for status, n in rater.failures().items() if status not in ANSWERED},
        rate=mean_label(study, study.labels[name]) if scale.has_positive else NO_POSITIVE,
        rate_bounds=bounds,
        mean=mean_label(study, study.labels[name]) if scale.graded else None,
        shares=shares,
    )


def choose_pairs(study: Study) -> tuple[list[tuple[str, str]], int]:
    """Return the pairs of raters to report, and how many more pairs share items.

    If there are too many, those with a judge come first, and then those that share most items.
    """
    raters = study.gold.ratings.raters
    judges = () if study.gold.design.flagged_by else study.gold.ratings.having("judge")
    names = [*study.references, *judges]
    if len(names) <= _MAX_RATERS_FOR_ALL_PAIRS:
        return list(combinations(names, 2)), 0
    from scipy.sparse import coo_array, triu  # Slow to import, and small studies never need it.

    items = [study.labels[name].items for name in names]
    column = np.repeat(np.arange(len(names)), [len(part) for part in items])
    shape = study.gold.design.size, len(names)
    rated = coo_array((np.ones(len(column)), (np.concatenate(items), column)), shape=shape).tocsc()
    shared = triu(rated.T @ rated, k=1).tocoo()
    with_judge = np.array([raters[name].role == "judge" for name in names])[shared.col]
    best = np.lexsort((shared.col, shared.row, -shared.data, ~with_judge))[:_MAX_PAIRS]
    chosen = sorted(zip(shared.row[best], shared.col[best], strict=True))
    return [(names[a], names[b]) for a, b in chosen], len(shared.data) - len(chosen)


def pair_figures(study: Study, a: str, b: str) -> PairFigures:
    """Compute every coefficient of two raters that the scale allows."""
    # The panel has one order whichever way round they are named, so that the draws are the same.
    first, second = sorted((a, b), key=lambda name: (name not in study.references, name))
    scale, panel = study.scale, study.panel(study.labels[first], study.labels[second])
    estimate, ordered = study.bootstrap(panel).estimate, scale.kind != "nominal"
    alpha = coefficients.alpha(MEASUREMENT_LEVELS[measurement_level(scale)](panel), panel)
    pair = PairFigures(a=a, b=b, items=panel.size, alpha=estimate(alpha))
    if not scale.continuous:
        nominal, levels = nominal_distance(panel), len(scale.levels)
        kappa = estimate(coefficients.kappa(nominal))
        counts = rates.confusion(panel).astype(int)[:levels, :levels]
        pair = replace(
            pair,
            agreement=estimate(coefficients.raw_agreement(nominal)),
            kappa=kappa,
            # Weights change nothing on a binary scale. On a graded one these two are set below.
            kappa_linear=kappa if ordered else UNORDERED,
            kappa_quadratic=kappa if ordered else UNORDERED,
            ac1=estimate(coefficients.gwet_ac(nominal)),
            scott_pi=estimate(coefficients.fleiss_kappa(nominal)),
            brennan_prediger=estimate(coefficients.brennan_prediger(nominal)),
            confusion=(counts if first == a else counts.T).tolist(),
            per_level=_specific_agreement(study, panel) if levels <= _MAX_DETAILED_LEVELS else None,
        )
    if scale.graded:
        pair = replace(
            pair,
            kappa_quadratic=estimate(coefficients.kappa(quadratic_distance(panel))),
            mean_absolute_difference=estimate(rates.mean_absolute_difference(panel)),
        )
    if scale.graded and not scale.continuous:
        pair = replace(
            pair,
            kappa_linear=estimate(coefficients.kappa(linear_distance(panel))),
            ac2=estimate(coefficients.gwet_ac(quadratic_distance(panel))),
        )
    if ordered:
        ranked = study.unrounded_panel(study.labels[first], study.labels[second])
        estimate_ranked = estimate if ranked is panel else study.bootstrap(ranked).estimate
        pair = replace(
            pair,
            spearman=estimate_ranked(correlation.spearman(ranked)),
            kendall=estimate_ranked(correlation.kendall(ranked)),
            icc=estimate(correlation.two_way_iccs(panel)["2,1"]),
        )
    return pair


def reference_figures(study: Study) -> ReferenceFigures:
    """Compute every coefficient of the reference's raters together that the scale allows."""
    scale, labelled = study.scale, study.panel(study.pool)
    paired = labelled.keep(study.reference_counts[study.reference_counts > 0] > 1)
    no_pairs = undefined("no item has labels from two reference raters")
    reference = ReferenceFigures(
        items=paired.size,
        ratings=len(paired.item),
        rate=mean_label(study, study.pool) if scale.has_positive else None,
        mean=mean_label(study, study.pool) if scale.graded else None,
        kappa=no_pairs,
        alpha=no_pairs,
        fleiss=no_pairs,
    )
    if not paired.size:
        return reference

    by_rater = study.with_reference(at_least=2)
    # The figures of just two raters are also those of their pair, so they share its panel.
    shared = by_rater if by_rater.raters == 2 else paired
    alphas = _alphas(study, shared)
    reference = replace(
        reference,
        kappa=ceiling(study, by_rater),
        kappa_method="pooled" if by_rater.raters == 1 else "mean over pairs",
        alphas=alphas,
        alpha=alphas[measurement_level(scale)],
        fleiss=CONTINUOUS,
        icc=None if scale.kind == "nominal" else _intraclass_correlations(study, paired),
    )
    if scale.continuous:
        return reference
    return _with_exact_matches(reference, study, labelled, shared if shared.raters == 2 else None)


def _alphas(study: Study, panel: Panel) -> dict[str, Estimate]:
    levels = [] if study.scale.continuous else ["nominal"]
    if study.scale.graded:
        levels += ["ordinal", "interval"]
        if panel.values.min() >= 0:
            levels.append("ratio")
    estimate = study.bootstrap(panel).estimate
    return {
        level: estimate(coefficients.alpha(MEASUREMENT_LEVELS[level](panel), panel))
        for level in levels
    }


def _with_exact_matches(
    reference: ReferenceFigures, study: Study, labelled: Panel, pair: Panel | None
) -> ReferenceFigures:
    """Add the coefficients that need discrete levels. ``pair`` is the panel of just two raters."""
    # Items with a single label count towards chance agreement, but not towards observed agreement.
    observed = pair or labelled
    corrected = observed if observed.size == labelled.size else labelled
    bootstrap, nominal = study.bootstrap(corrected), nominal_distance(corrected)
    fleiss, fleiss_z, ac2 = bootstrap.estimate(coefficients.fleiss_kappa(nominal)), None, None
    # Fleiss' test assumes a simple random sample, and equally many labels on every item.
    if not study.gold.design.columns and np.ptp(labelled.count()) == 0 and fleiss.value is not None:
        fleiss_z = coefficients.fleiss_z(labelled, fleiss.value)
    if study.scale.graded:
        ac2 = bootstrap.estimate(coefficients.gwet_ac(quadratic_distance(corrected)))
    levels, one_against_rest = study.scale.levels, coefficients.fleiss_kappa(BINARY_DISTANCE)
    return replace(
        reference,
        fleiss=fleiss,
        agreement=study.bootstrap(observed).estimate(coefficients.raw_agreement(nominal)),
        ac1=bootstrap.estimate(coefficients.gwet_ac(nominal)),
        per_level=_specific_agreement(study, observed),
        per_level_fleiss={
            level: fleiss
            if len(levels) == 2
            else bootstrap.against_rest(code).estimate(one_against_rest)
            for code, level in enumerate(levels)
        },
        ac2=ac2,
        fleiss_z=fleiss_z,
    )


def _specific_agreement(study: Study, panel: Panel) -> dict[str, Estimate]:
    bootstrap = study.bootstrap(panel)
    return {
        level: bootstrap.against_rest(code).estimate(coefficients.specific_agreement())
        for code, level in enumerate(study.scale.levels)
    }


def _intraclass_correlations(study: Study, paired: Panel) -> dict[str, Estimate]:
    estimate = study.bootstrap(paired).estimate
    one_way = {form: estimate(icc) for form, icc in correlation.one_way_iccs(paired).items()}
    present = [rater for rater in study.sorted_references if len(rater.items)]
    complete = study.panel(*present) if study.reference_counts.max() == len(present) else None
    if complete is None or complete.size < paired.size:
        incomplete = undefined("it needs every rater's label on every item")
        return one_way | dict.fromkeys(("2,1", "2,k", "3,1", "3,k"), incomplete)
    estimate, two_way = study.bootstrap(complete).estimate, correlation.two_way_iccs(complete)
    return one_way | {form: estimate(icc) for form, icc in two_way.items()}
