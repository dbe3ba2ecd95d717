"""Two judges' verdicts on the same items, and estimates of how they differ.

A flip is an item that the two judges label differently. Every difference is the candidate's figure
minus the baseline's, on the items that both judged, with the interval of `PairedBootstrap`. Nothing
here decides anything: that is left to `checks`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgekit.agreement import coefficients, decisions, rates
from judgekit.agreement.contrasts import mean_contrast
from judgekit.agreement.decisions import bonferroni
from judgekit.agreement.paired import PairedBootstrap
from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.pooled import PairedVerdicts
from judgekit.agreement.statistic import Statistic
from judgekit.agreement.study import ONLY_FLAGS, Study
from judgekit.calibration.decisions import scale_span
from judgekit.data.arrays import Floats, Ints, Mask
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.ratings import Rater, failure_code

#: The code of an item that a judge has no verdict on. A failed judgement's code is negative too.
NO_VERDICT = -100
#: The code of the answer "n/a", which is neither a label nor a failure.
INAPPLICABLE = failure_code("not_applicable")
#: Two figures that are nearer than this differ only by rounding error.
ROUNDING_ERROR = 1e-9

NO_LABELS = undefined("there are no reference labels")
_ONE_LABEL = undefined("the reference has one label throughout, so κ says nothing of a judge")
_CONSTANT = undefined("each judge gives one label throughout, so κ says nothing of either")

#: The codes to put where the baseline, and where the candidate, has no label.
Imputation = tuple[Ints | int, Ints | int]


def codes_of(rater: Rater | None, size: int) -> Ints:
    """Return a rater's code for each of ``size`` items, with `NO_VERDICT` where it has none."""
    codes = np.full(size, NO_VERDICT)
    if rater:
        codes[rater.items] = rater.codes
    return codes


def unrounded_of(rater: Rater | None, size: int) -> Floats | None:
    """Return `Rater.unrounded` for each of ``size`` items, with NaN where there is none."""
    if not rater or rater.unrounded is None:
        return None
    values = np.full(size, np.nan)
    values[rater.items] = rater.unrounded
    return values


def labels_of(codes: Ints, among: Mask | bool = True) -> Labels:
    """Return the codes that are labels, leaving out failed and absent verdicts."""
    items = np.flatnonzero((codes >= 0) & among)
    return Labels(items, codes[items], is_judge=True)


@dataclass(frozen=True, eq=False)
class JudgePair:
    """The baseline's and the candidate's code for every item of a study."""

    study: Study
    baseline: Ints
    candidate: Ints
    #: Each judge's numbers before they were rounded to levels, if any were. Means use these.
    unrounded: Sequence[Floats | None] = (None, None)

    @property
    def size(self) -> int:
        """The number of items, whether or not they were judged."""
        return len(self.baseline)

    @cached_property
    def judged(self) -> Mask:
        """The items that have a label from both judges."""
        return (self.baseline >= 0) & (self.candidate >= 0)

    @cached_property
    def answered(self) -> Mask:
        """The items that have a label or "n/a" from both judges."""
        old, new = ((c >= 0) | (c == INAPPLICABLE) for c in (self.baseline, self.candidate))
        answered: Mask = old & new
        return answered

    @cached_property
    def flipped(self) -> Mask:
        """The items that the two judges labelled differently."""
        flipped: Mask = self.judged & (self.baseline != self.candidate)
        return flipped

    @property
    def flips_by_id(self) -> "pd.Series[bool]":
        """Whether the two judges differ, for each item that both labelled."""
        return pd.Series(self.flipped, self._ids)[self.judged]

    @property
    def labels(self) -> tuple[Labels, Labels]:
        """Each judge's labels on the items that both judged."""
        both = []
        for codes, unrounded in zip((self.baseline, self.candidate), self.unrounded, strict=True):
            labels = labels_of(codes, self.judged)
            if unrounded is not None:
                imputed = self.study.gold.ratings.values[labels.codes]
                own = unrounded[labels.items]
                labels = replace(labels, unrounded=np.where(np.isnan(own), imputed, own))
            both.append(labels)
        return both[0], both[1]

    @cached_property
    def verdicts(self) -> PairedVerdicts:
        """The two judges' codes alone, which is all that an unlabelled pool has."""
        values = self.study.gold.ratings.values
        return PairedVerdicts(self.baseline, self.candidate, values, self.study.scale.graded)

    def positions_of(self, other: "JudgePair") -> Ints:
        """Return where each of another pair's items is among these, or -1 if it is not."""
        return self._ids.get_indexer(other._ids)

    @cached_property
    def _ids(self) -> "pd.Index[str]":
        return pd.Index(self.study.gold.ratings.items, dtype=object)

    @property
    def has_reference(self) -> bool:
        return bool(len(self.study.pool.items))

    @property
    def confidence(self) -> float:
        return self.study.intervals.confidence

    def for_decisions(self, confidence: float) -> "JudgePair":
        """Return the same pair with intervals at this level, and the draws that a test needs."""
        return replace(self, study=self.study.for_decisions(confidence))

    def corrected_for(self, tests: int) -> "JudgePair":
        """Return the pair at the Bonferroni level for so many tests."""
        if tests <= 1:
            return self
        return self.for_decisions(bonferroni(self.study.intervals, tests).confidence)

    def slice(self, keep: Mask) -> "JudgePair":
        study = Study(self.study.gold.slice(keep), self.study.intervals)
        unrounded = [None if values is None else values[keep] for values in self.unrounded]
        return JudgePair(study, self.baseline[keep], self.candidate[keep], unrounded)

    def with_gold(self, **changes: Any) -> "JudgePair":
        """Return the same verdicts, with these fields of the gold set replaced."""
        return replace(self, study=Study(replace(self.study.gold, **changes), self.study.intervals))

    def without_clusters(self) -> "JudgePair":
        """Return the pair as a sample of these clusters' items, and not of new clusters'."""
        return self.with_gold(design=replace(self.study.gold.design, clusters=None))

    def imputed(
        self, figure: Callable[["JudgePair"], Estimate], imputations: Sequence[Imputation]
    ) -> list[Estimate]:
        """Return a figure under each imputation, or nothing if no verdict is missing.

        An item that both judges call "n/a" lacks nothing, and stays out of the figure.
        """
        is_open = (self.baseline != INAPPLICABLE) | (self.candidate != INAPPLICABLE)
        if self.judged[is_open].all():
            return []

        def impute(codes: Ints, imputation: Ints | int) -> Ints:
            return np.where((codes < 0) & is_open, imputation, codes)

        completed = [(impute(self.baseline, a), impute(self.candidate, b)) for a, b in imputations]
        return [figure(replace(self, baseline=old, candidate=new)) for old, new in completed]

    def estimate(
        self, panel: Panel, statistic: Statistic, pool: PairedVerdicts | None = None
    ) -> Estimate:
        """Estimate a statistic of a panel whose last two raters are these judges."""
        if not panel.size:
            return undefined("no item has a verdict from both judges")
        return PairedBootstrap(panel, self.study.intervals, pool).estimate(statistic)


def penalise_inapplicable(pair: JudgePair) -> tuple[JudgePair, Mask]:
    """Count the candidate's "n/a" as the worst answer where the reference has a label.

    Return the pair, and which items those are. Where the baseline says "n/a" too, nothing changed.
    """
    declined = (pair.candidate == INAPPLICABLE) & (pair.baseline != INAPPLICABLE)
    if declined.any():
        declined &= pair.study.reference_counts > 0
    if not declined.any():
        return pair, declined
    worst, _ = _worst_and_best(pair.study, pair.candidate)
    return replace(pair, candidate=np.where(declined, worst, pair.candidate)), declined


# Agreement with the reference


def kappa_statistic(pair: JudgePair, retained: float = 1.0) -> tuple[Panel, Statistic]:
    """Return the panel and the statistic of `kappa_difference`.

    Each item counts once, since flipped items may have had more labels than the rest, or fewer.
    """
    panel = pair.study.with_reference(*pair.labels)
    distance = pair.study.headline_distance(panel)
    return panel, coefficients.kappa_difference(
        distance, panel.raters - 2, count_items_once=True, retained=retained
    )


def baseline_kappa(pair: JudgePair) -> float:
    """Return the baseline's part of `kappa_difference`, or 0 where that is undefined."""
    if not (pair.has_reference and pair.judged.any()):
        return 0.0
    (panel, difference), (_, candidate) = kappa_statistic(pair), kappa_statistic(pair, 0)
    return (candidate.value_on(panel) or 0) - (difference.value_on(panel) or 0)


def kappa_difference(
    pair: JudgePair, retained: float = 1.0, pool: PairedVerdicts | None = None
) -> Estimate:
    """Return the candidate's kappa with the reference, minus ``retained`` times the baseline's."""
    return why_no_kappa(pair) or pair.estimate(*kappa_statistic(pair, retained), pool)


def why_no_kappa(pair: JudgePair) -> Estimate | None:
    """Return an undefined estimate with its reason, if kappa cannot tell these judges apart."""
    reference = pair.study.pool
    if not pair.has_reference:
        return NO_LABELS
    if pair.study.gold.design.flagged_by:
        return ONLY_FLAGS
    if len(np.unique(reference.codes[pair.judged[reference.items]])) == 1:
        return _ONE_LABEL
    if all(len(np.unique(labels.codes)) == 1 for labels in pair.labels):
        return _CONSTANT
    return None


def kappa_imputations(pair: JudgePair) -> list[Imputation]:
    """Return the imputations under which `kappa_difference` is lowest, and highest.

    An item that the baseline calls "n/a" is not compared, whatever the candidate says of it.
    """
    left_out = pair.baseline == INAPPLICABLE
    if not pair.has_reference or (pair.judged | left_out).all():
        return []
    old_worst, old_best = (
        np.where(left_out, INAPPLICABLE, codes)
        for codes in _worst_and_best(pair.study, pair.baseline)
    )
    new_worst, new_best = _worst_and_best(pair.study, pair.candidate)
    return [(old_best, new_worst), (old_worst, new_best)]


def _worst_and_best(study: Study, codes: Ints) -> tuple[Ints, Ints]:
    """Return a judge's codes, completed so that its kappa is lowest, and highest."""
    missing, values = np.flatnonzero(codes < 0), study.gold.ratings.values
    if not len(missing):
        return codes, codes
    completions = []
    for imputation in decisions.extreme_imputations(
        missing, study.pool, values, graded=study.scale.graded
    ):
        completed = codes.copy()
        completed[missing] = imputation
        panel = study.with_reference(labels_of(completed))
        kappa = coefficients.judge_kappa(
            study.headline_distance(panel), panel.raters - 1, count_items_once=True
        )
        value = kappa.combine((panel.design.shares() @ kappa.terms(panel))[None])[0]
        completions.append((np.nan_to_num(value), completed))
    completions.sort(key=lambda completion: completion[0])
    return completions[0][1], completions[-1][1]


# Rates and means


@dataclass(frozen=True, slots=True, eq=False)
class Measure:
    """A summary of a judge's verdicts: the share of one level, or on a graded scale the mean."""

    name: str
    #: The codes that add least, and most, to it.
    extreme_codes: tuple[int, int]
    is_share: bool = True
    #: Its range, of which a limit on it is a fraction.
    span: float = 1.0

    def panel(self, pair: JudgePair, *raters: Labels) -> Panel:
        if self.is_share:
            return pair.study.panel(*raters).against_rest(self.extreme_codes[1])
        return pair.study.unrounded_panel(*raters)


def measures_of(pair: JudgePair) -> list[Measure]:
    """Return the mean of a graded scale, the positive rate of a binary one, or else every rate."""
    study, scale, values = pair.study, pair.study.scale, pair.study.gold.ratings.values
    if scale.graded:
        codes = study.pool.codes if pair.has_reference else pair.labels[0].codes
        extremes = int(values.argmin()), int(values.argmax())
        return [Measure("mean", extremes, is_share=False, span=scale_span(study, codes))]
    return [
        Measure(f"rate of {scale.levels[code]}", (int(code == 0), code))
        for code in ([1] if scale.kind == "binary" else range(len(scale.levels)))
    ]


def measured(pair: JudgePair, measure: Measure, labels: Labels) -> Estimate:
    """Return one judge's measure, or the reference's, on the items that both judges judged."""
    panel = measure.panel(pair, labels).keep(pair.judged[labels.count(pair.size) > 0])
    statistic = rates.rate() if measure.is_share else rates.mean(panel)
    return pair.study.bootstrap(panel).estimate(statistic)


def reference_measure(pair: JudgePair, measure: Measure) -> Estimate:
    """Return the reference's measure, which is undefined if there are no labels."""
    return measured(pair, measure, pair.study.pool) if pair.has_reference else NO_LABELS


def shift(pair: JudgePair, measure: Measure) -> Estimate:
    """Return the candidate's measure minus the baseline's. It needs no reference labels."""
    old, new = pair.labels
    # The bootstrap expects a reference, so the baseline stands in for one, with a weight of 0.
    panel = measure.panel(pair, old, old, new)
    return pair.estimate(panel, mean_contrast(panel, (0, -1, 1)))


def summed_bias(pair: JudgePair, measure: Measure) -> Estimate:
    """Return the sum of the two judges' signed distances from the reference's measure."""
    panel = measure.panel(pair, pair.study.pool, *pair.labels)
    return pair.estimate(panel, mean_contrast(panel, (-2, 1, 1)))
