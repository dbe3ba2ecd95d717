"""A judge's figures against the reference.

The functions that take `Labels` give one estimate each. Decisions and the gate call them too, with
failed judgements imputed. `judge_figures` gathers them all for a report.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from judgekit.agreement import coefficients, rates, scores
from judgekit.agreement.alt_test import AltTest, alt_test
from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.scores import ScoreBin
from judgekit.agreement.study import NO_POSITIVE, ONLY_FLAGS, Study
from judgekit.calibration.correlations import Correlations
from judgekit.calibration.raters import FigureSet, ceiling, mean_label
from judgekit.data.arrays import Ints, Texts
from judgekit.data.estimate import Estimate, undefined

_RETRIEVAL = {"precision": rates.precision, "recall": rates.recall, "f1": rates.f1}


@dataclass(frozen=True, kw_only=True)
class GapBasis(FigureSet):
    """The two kappas whose difference is the gap, on the judge's items that have two labels."""

    items: int
    kappa: Estimate
    ceiling: Estimate


@dataclass(frozen=True, kw_only=True)
class LevelFigures(FigureSet):
    """A judge's figures for one level against all the others."""

    share_gap: Estimate
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True, kw_only=True)
class BaselineComparison(FigureSet):
    """The best baseline, and a judge's kappa minus that one's."""

    baseline: str
    kappa: Estimate


class Disagreement(NamedTuple):
    """An item on which the reference is unanimous and the judge gave another label."""

    item: str
    reference: str
    judge: str


@dataclass(frozen=True, slots=True, eq=False)
class Disagreements:
    """A judge's disagreements, largest first. They are kept as columns, since they may be many."""

    items: Texts
    references: Texts
    verdicts: Texts

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Disagreement]:
        return map(Disagreement, self.items, self.references, self.verdicts)

    def without_verdict(self, label: str) -> "Disagreements":
        kept = self.verdicts != label
        return Disagreements(self.items[kept], self.references[kept], self.verdicts[kept])

    def as_json(self) -> list[dict[str, str]]:
        rows = zip(self.items, self.references, self.verdicts, strict=True)
        return [
            {"item": item, "reference": label, "judge": verdict} for item, label, verdict in rows
        ]


@dataclass(frozen=True, kw_only=True)
class JudgeFigures(FigureSet):
    """A judge against the reference, on the items that both labelled."""

    items: int
    #: The labelled items for which the judge has neither a verdict nor a failure.
    missing: int
    baseline: bool
    fingerprints: Sequence[str]
    #: The headline kappa, and how far it lies above the ceiling.
    kappa: Estimate
    gap: Estimate
    rate_gap: Estimate
    gap_basis: GapBasis | None
    reference_rate: Estimate | None = None
    judge_rate: Estimate | None = None
    reference_mean: Estimate | None = None
    judge_mean: Estimate | None = None
    precision: Estimate = NO_POSITIVE
    recall: Estimate = NO_POSITIVE
    f1: Estimate = NO_POSITIVE
    mean_gap: Estimate | None
    correlation: Correlations | None = None
    #: The items that precision, recall and the confusion matrix leave out for a tied reference.
    ties: int | None = None
    #: Counts of items, and their weighted shares, with the reference in the rows.
    confusion: Sequence[Sequence[int]] | None = None
    confusion_weighted: Sequence[Sequence[float]] | None = None
    per_level: Mapping[str, LevelFigures] | None = None
    alt_test: AltTest
    auroc: Estimate | None = None
    #: The number of items behind ``auroc`` and ``reliability``.
    scored: int | None = None
    #: The number that they leave out, for a verdict that has no score.
    unscored: int | None = None
    reliability: Sequence[ScoreBin] | None = None
    disagreements: Disagreements
    over_baseline: BaselineComparison | None = None

    def to_dict(self) -> dict[str, object]:
        figures, test = super().to_dict(), self.alt_test
        figures["alt_test"] = asdict(test) | {"advantage_interval": test.advantage_interval}
        figures["disagreements"] = self.disagreements.as_json()
        if self.reliability is not None:
            figures["reliability"] = [
                {"score": point.score, "rate": point.rate, "items": point.items}
                for point in self.reliability
            ]
        return figures


def kappa(
    study: Study, judge: Labels, *, at_least: int = 1, count_items_once: bool = False
) -> Estimate:
    """Estimate the judge's headline kappa, on items with ``at_least`` so many reference labels."""
    if study.gold.design.flagged_by:
        return ONLY_FLAGS
    panel = study.with_reference(judge, at_least=at_least)
    statistic = coefficients.judge_kappa(
        study.headline_distance(panel), panel.raters - 1, count_items_once=count_items_once
    )
    return study.bootstrap(panel).estimate(statistic)


def gap(study: Study, judge: Labels, *, retained: float = 1.0) -> Estimate:
    """Estimate the judge's kappa minus ``retained`` times the ceiling, on the items with both."""
    if study.gold.design.flagged_by:
        return ONLY_FLAGS
    panel = study.with_reference(judge, at_least=2)
    if not panel.size:
        return undefined("there is no ceiling, as none of its items has two reference labels")
    statistic = coefficients.kappa_gap(
        study.headline_distance(panel), panel.raters - 1, retained=retained
    )
    return study.bootstrap(panel).estimate(statistic)


def mean_gap(study: Study, judge: Labels, *, level: int | None = None) -> Estimate:
    """Estimate the judge's mean minus the reference's, or the same for the share of a ``level``."""
    if study.gold.design.flagged_by:
        return ONLY_FLAGS
    if level is None:
        panel = study.unrounded_panel(study.pool, judge)
        return study.bootstrap(panel).estimate(rates.mean_gap(panel))
    panel = study.panel(study.pool, judge)
    share_gap = rates.mean_gap(panel.patterns()[1].against_rest(level))
    return study.bootstrap(panel).against_rest(level).estimate(share_gap)


def retrieval(study: Study, judge: Labels, name: str, *, level: int = 1) -> Estimate:
    """Estimate the "precision", "recall" or "f1" of one level, against `Study.truth`."""
    if study.gold.design.flagged_by and (name != "precision" or not _is_flagger(study, judge)):
        return ONLY_FLAGS
    bootstrap = study.bootstrap(study.panel(study.truth[0], judge))
    return bootstrap.against_rest(level).estimate_with_corpus(_RETRIEVAL[name]())


def checked_labels(study: Study, name: str, verdict: int) -> Ints:
    """Return `Study.truth`'s code, or -1 for a tie, for each item that has this verdict."""
    truth, judge = np.full(study.gold.design.size, -1), study.labels[name]
    truth[study.truth[0].items] = study.truth[0].codes
    labels: Ints = truth[judge.items[judge.codes == verdict]]
    return labels


def bound_by_flags(precision: Estimate, study: Study, name: str, unchecked: int | None) -> Estimate:
    """Narrow the precision for this corpus to what is left open by its ``unchecked`` flags.

    Those may all be true, or all false. With none, and no tie, the precision is exact.
    """
    if unchecked is None or precision.value is None:
        return precision
    labels, here = checked_labels(study, name, 1), precision.corpus or precision
    true, undecided = int((labels == 1).sum()), unchecked + int((labels < 0).sum())
    least, most = (count / (len(labels) + unchecked) for count in (true, true + undecided))
    if not undecided:
        return replace(precision, corpus=Estimate(least, least, least, is_exact=True))
    if here.low is None or here.high is None or (least <= here.low and here.high <= most):
        return precision
    low = min(max(here.low, least), precision.value)
    high = max(min(here.high, most), precision.value)
    return replace(precision, corpus=Estimate(precision.value, low, high))


def _is_flagger(study: Study, judge: Labels) -> bool:
    """Say whether this is the judge whose flags were checked.

    Another judge's flags may lie among the unchecked items, so its precision is unknown.
    """
    gold = study.gold
    return bool((judge.codes == 1).all()) and any(
        gold.design.flagged_by_fingerprint in rater.fingerprints
        if gold.design.flagged_by_fingerprint
        else name == gold.design.flagged_by
        for name, rater in gold.ratings.raters.items()
        if study.labels[name] is judge
    )


def compare_with_baseline(study: Study, name: str, baseline: str) -> BaselineComparison:
    """Estimate a judge's kappa minus a baseline's, paired on the items that both labelled."""
    panel = study.with_reference(study.labels[baseline], study.labels[name])
    statistic = coefficients.kappa_difference(study.headline_distance(panel), panel.raters - 2)
    return BaselineComparison(baseline=baseline, kappa=study.bootstrap(panel).estimate(statistic))


def judge_figures(study: Study, name: str, *, epsilon: float) -> JudgeFigures:
    """Compute every figure of a judge that the scale allows. ``epsilon`` is the alt-test's."""
    scale, judge, rater = study.scale, study.labels[name], study.gold.ratings.raters[name]
    shared, labelled = study.panel(study.pool, judge), study.reference_counts > 0
    headline = kappa(study, judge)
    figures = JudgeFigures(
        items=shared.size,
        missing=int(labelled.sum() - labelled[rater.items].sum()),
        baseline=rater.is_baseline,
        fingerprints=rater.fingerprints,
        kappa=headline,
        gap=gap(study, judge),
        rate_gap=mean_gap(study, judge) if scale.has_positive else NO_POSITIVE,
        gap_basis=_gap_basis(study, judge, headline),
        mean_gap=mean_gap(study, judge) if scale.graded else None,
        alt_test=_alt_test(study, name, epsilon),
        disagreements=_disagreements(study, judge),
    )
    both = labelled & judge.covers(len(labelled))
    if scale.has_positive:
        figures = replace(
            figures,
            reference_rate=mean_label(study, study.pool, both),
            judge_rate=mean_label(study, judge, both),
            precision=retrieval(study, judge, "precision"),
            recall=retrieval(study, judge, "recall"),
            f1=retrieval(study, judge, "f1"),
        )
    elif scale.graded:
        figures = replace(
            figures,
            reference_mean=mean_label(study, study.pool, both),
            judge_mean=mean_label(study, judge, both),
        )
    if not scale.continuous:
        figures = _with_levels(figures, study, judge)
    if rater.scores is not None:
        figures = _with_scores(figures, study, name)
        if study.gold.design.flagged_by:
            figures = replace(figures, auroc=ONLY_FLAGS)
    return figures


def _gap_basis(study: Study, judge: Labels, headline: Estimate) -> GapBasis | None:
    panel = study.with_reference(judge, at_least=2)
    if not panel.size:
        return None
    is_subset = panel.size < study.panel(study.pool, judge).size
    return GapBasis(
        items=panel.size,
        kappa=kappa(study, judge, at_least=2) if is_subset else headline,
        ceiling=ceiling(study, _without_judge(panel)),
    )


def _without_judge(panel: Panel) -> Panel:
    """Return the panel of the reference alone, from one that ends with a judge."""
    own = panel.rater != panel.judge
    item, rater, code = panel.item[own], panel.rater[own], panel.code[own]
    return replace(panel, item=item, rater=rater, code=code, raters=panel.raters - 1, judge=None)


def _with_levels(figures: JudgeFigures, study: Study, judge: Labels) -> JudgeFigures:
    """Add the confusion matrix and, if no level is the positive one, the figures of each."""
    (truth, ties), size = study.truth, len(study.scale.levels)
    panel, weighted, per_level = study.panel(truth, judge), None, None
    if study.gold.design.weights is not None:
        weighted = rates.confusion(panel, weighted=True)[:size, :size].tolist()
    if not study.scale.has_positive:
        per_level = {
            level: LevelFigures(
                share_gap=mean_gap(study, judge, level=code),
                precision=retrieval(study, judge, "precision", level=code),
                recall=retrieval(study, judge, "recall", level=code),
                f1=retrieval(study, judge, "f1", level=code),
            )
            for code, level in enumerate(study.scale.levels)
        }
    return replace(
        figures,
        ties=ties,
        confusion=rates.confusion(panel).astype(int)[:size, :size].tolist(),
        confusion_weighted=weighted,
        per_level=per_level,
    )


def _with_scores(figures: JudgeFigures, study: Study, name: str) -> JudgeFigures:
    """Add the AUROC and the reliability curve of a judge that gives scores."""
    if not study.scale.has_positive:
        return replace(figures, auroc=NO_POSITIVE)
    rater, size, (truth, _) = study.gold.ratings.raters[name], study.gold.design.size, study.truth
    assert rater.scores is not None
    negative, positive = (
        rater.scores[(rater.codes == code) & ~np.isnan(rater.scores)] for code in (0, 1)
    )
    if len(negative) and len(positive) and positive.max() < negative.min():
        reason = "its scores are higher for its negative verdicts; give the positive level's score"
        return replace(figures, auroc=undefined(reason))
    score, label = np.full(size, np.nan), np.full(size, -1)
    score[rater.items[rater.ok]] = rater.scores[rater.ok]
    label[truth.items] = truth.codes
    usable = ~np.isnan(score) & (label >= 0)
    sample = label[usable], score[usable], study.gold.design.take(usable), study.intervals
    return replace(
        figures,
        auroc=scores.auroc(*sample),
        scored=int(usable.sum()),
        unscored=int((label[rater.items[rater.ok]] >= 0).sum() - usable.sum()),
        reliability=scores.reliability(*sample),
    )


def _alt_test(study: Study, name: str, epsilon: float) -> AltTest:
    rater = study.gold.ratings.raters[name]
    return alt_test(
        Labels(rater.items, rater.codes),
        study.references or {"": study.pool},
        study.gold.design,
        values=study.gold.ratings.values if study.scale.graded and len(study.pool.items) else None,
        epsilon=epsilon,
        confidence=study.intervals.confidence,
    )


def _disagreements(study: Study, judge: Labels) -> Disagreements:
    ratings, (majority, votes, _) = study.gold.ratings, study.majority
    # Where any item has two labels, a single one does not count as unanimous.
    enough_votes = votes >= min(2, study.reference_counts.max())
    unanimous = enough_votes & (votes == study.reference_counts[majority.items])
    expected = np.full(len(ratings.items), -1)
    expected[majority.items[unanimous]] = majority.codes[unanimous]
    differs = (expected[judge.items] >= 0) & (expected[judge.items] != judge.codes)
    items, codes = judge.items[differs], judge.codes[differs]
    distance = np.abs(ratings.values[codes] - ratings.values[expected[items]]) * study.scale.graded
    order = np.lexsort((items, -distance))
    used, labels = np.unique([expected[items[order]], codes[order]], return_inverse=True)
    words = np.array([*map(ratings.label, used)], dtype=object)
    return Disagreements(ratings.items[items[order]], *words[labels.reshape(2, -1)])
