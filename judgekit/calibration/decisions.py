"""The two decisions about a judge: whether it agrees, and whether its rates can be quoted.

Each is a set of `Check`s that must all pass. A failed judgement counts at both its best and its
worst, so that a judge cannot pass by failing on the items that it would get wrong. So does a
judge's "not applicable" on an item that the reference labelled, though that is no failure.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import ndtr

from judgekit.agreement.coefficients import mean_kappa
from judgekit.agreement.decisions import (
    CONVENTIONAL_KAPPA,
    DEFAULT_TOLERANCE,
    Check,
    Outcome,
    bonferroni,
    critical_value,
    deciding_check,
    extreme_imputations,
    overall_outcome,
    rate_tolerance,
    round_up,
)
from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.sample_size import SampleNeeded
from judgekit.agreement.sequential import look_confidence
from judgekit.agreement.statistic import Statistic
from judgekit.agreement.study import NO_POSITIVE, Study
from judgekit.calibration import judges
from judgekit.data.arrays import Ints, Mask
from judgekit.data.estimate import Estimate
from judgekit.data.options import HIGHEST_CONFIDENCE, AcceptanceOptions, LookOptions, Margin
from judgekit.dataset.roles import Reading

_MIN_SHARE_TOLERANCE = 0.01
#: With fewer items labelled twice than this, among many that are not, there is no ceiling.
_MIN_CEILING_ITEMS = 10
#: On n items, a pass on agreement must also hold with the variance multiplied by 1 + this / n.
#: Without that, tests.benchmarks.calibrate finds up to 10% of false passes at 25 items.
_SMALL_SAMPLE_ITEMS = 20
#: From so many items on, that correction is too small to be worth a second interval.
_LARGE_SAMPLE = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Look:
    """Which look at a growing sample a decision is made at, and the level that this leaves it."""

    number: int
    planned: int
    confidence: float
    #: The level of the next look, at which more labels would be tested.
    next_confidence: float
    #: Whether it is a look at a queue, which has its own account of looks and of what is needed.
    is_queue: bool = False

    @staticmethod
    def of(options: LookOptions) -> "Look":
        """Return the look that ``--look`` and ``--looks`` name."""
        number, planned = options.look, options.looks
        now, then = (look_confidence(look, planned) for look in (number, number + 1))
        return Look(number=number, planned=planned, confidence=now, next_confidence=then)


ONLY_LOOK = Look.of(LookOptions())


@dataclass(frozen=True, slots=True)
class Decision:
    """An outcome, the checks behind it and, if it is inconclusive, what would settle it."""

    outcome: Outcome
    checks: Sequence[Check]
    #: The confidence level of the checks' intervals.
    confidence: float
    needed: SampleNeeded | None = None
    #: Why it is inconclusive though every check passed.
    withheld_because: Literal["few clusters", "few items", "chance"] | None = None
    #: For too few clusters or items, the level at which the pass did not hold.
    stricter_confidence: float | None = None
    #: Another reading of who the people are, under which it would not be a pass.
    overturned_by: Reading | None = None
    #: Whether nothing is ``needed`` because even the least that might do is more than the pool has.
    is_beyond_pool: bool = False
    #: Whether it is a pass although the judge is shown to be below the ceiling.
    shows_loss: bool = False

    def within_pool(self, available: int | None, labels_per_item: float) -> "Decision":
        """Return it with no call for more than the ``available`` items, if those are known."""
        needed = self.needed
        if available is None or needed is None or needed.least_range[1] <= available:
            return self
        capped = needed.within_pool(available, labels_per_item)
        return replace(self, needed=capped, is_beyond_pool=capped is None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Decisions:
    """Both decisions about one judge, and the failed judgements that they allow for."""

    agreement: Decision
    rates: Decision
    failed: int
    failed_share: float
    #: Whether too many judgements failed for the judge to pass.
    broken: bool

    def within_pool(self, available: int | None, labels_per_item: float) -> "Decisions":
        agreement, rates = (
            each.within_pool(available, labels_per_item) for each in (self.agreement, self.rates)
        )
        return replace(self, agreement=agreement, rates=rates)


@dataclass(frozen=True, slots=True, eq=False)
class _Judgements:
    """A judge's labels, and the items on which it failed."""

    study: Study
    labels: Labels
    failed: Ints
    _constant_imputations: dict[int, Labels] = field(default_factory=dict)

    @staticmethod
    def of(study: Study, name: str, confidence: float) -> "_Judgements":
        rater = study.gold.ratings.raters[name]
        failed = rater.items[~rater.ok]
        return _Judgements(study.for_decisions(confidence), study.labels[name], failed)

    def corrected_for(self, tests: int) -> "_Judgements":
        """Return the same judgements, with intervals at the Bonferroni level for so many tests."""
        return self.at_confidence(bonferroni(self.study.intervals, tests).confidence)

    def at_confidence(self, confidence: float) -> "_Judgements":
        return replace(self, study=self.study.for_decisions(confidence))

    def items_behind(self, check: Check) -> Mask:
        """Mark the items that a check used. The gap needs two reference labels."""
        judged = self.labels.covers(self.study.gold.design.size)
        return judged & (self.study.reference_counts >= (2 if check.name == "gap" else 1))

    def imputed(self, codes: Ints | int) -> Labels:
        """Return the labels with these codes, or this one code, in place of the failures."""
        if isinstance(codes, int):
            # The study caches panels by the identity of their labels, so the object is reused.
            if codes not in self._constant_imputations:
                self._constant_imputations[codes] = self.imputed(np.full(len(self.failed), codes))
            return self._constant_imputations[codes]
        items, unrounded = np.r_[self.labels.items, self.failed], self.labels.unrounded
        if unrounded is not None:
            unrounded = np.r_[unrounded, self.study.gold.ratings.values[codes]]
        return Labels(items, np.r_[self.labels.codes, codes], is_judge=True, unrounded=unrounded)

    def extremes(self, reference: Labels) -> Sequence[Ints]:
        """Return the codes for the failures that agree least, and most, with a reference."""
        if not len(self.failed) or not len(reference.items):
            return ()
        values, graded = self.study.gold.ratings.values, self.study.scale.graded
        return extreme_imputations(self.failed, reference, values, graded=graded)

    def check(
        self,
        name: str,
        figure: Callable[[Study, Labels], Estimate],
        imputations: Sequence[Ints | int],
        lower: float,
        upper: float = math.inf,
    ) -> Check:
        """Check a figure. ``imputations`` are the codes that would push it furthest each way."""
        imputed = map(self.imputed, imputations if len(self.failed) else ())
        return Check(
            name=name,
            estimate=self.study.withhold_if_biased(figure(self.study, self.labels)),
            imputed=[figure(self.study, labels) for labels in imputed],
            lower=lower,
            upper=upper,
        )


def decide(
    study: Study, name: str, acceptance: AcceptanceOptions, look: Look = ONLY_LOOK
) -> Decisions:
    """Make both decisions about the judge of this name, at one look."""
    failed, failed_share = _failures(study, name)
    judge, broken = (
        _Judgements.of(study, name, look.confidence),
        failed_share > acceptance.max_failed,
    )
    return Decisions(
        agreement=decide_agreement(study, name, acceptance, look),
        rates=_decide(judge, partial(_test_rates, acceptance=acceptance), look, broken=broken),
        failed=failed,
        failed_share=failed_share,
        broken=broken,
    )


def decide_agreement(
    study: Study, name: str, acceptance: AcceptanceOptions, look: Look
) -> Decision:
    """Make only the first of `decide`'s decisions."""
    judge = _Judgements.of(study, name, look.confidence)
    broken = _failures(study, name)[1] > acceptance.max_failed
    test = partial(_test_agreement, acceptance=acceptance)
    decision = _decide(judge, test, look, broken=broken, corrects_small_sample=True)
    if decision.outcome != "pass" or (gap := decision.checks[0]).name != "gap":
        return decision
    if acceptance.kappa_margin.share:  # Its interval is then not that of the gap alone.
        gap = _gap_check(judge, Margin())
    return replace(decision, shows_loss=replace(gap, lower=0).outcome == "fail")


def _failures(study: Study, name: str) -> tuple[int, float]:
    """Return how many of a judge's judgements failed, and what share that is."""
    rater = study.gold.ratings.raters[name]
    failed = int((~rater.ok).sum()) - rater.not_applicable
    return failed, failed / max(len(rater.items), 1)


def fails_among(
    study: Study, name: str, acceptance: AcceptanceOptions, look: Look, criteria: int
) -> bool:
    """Say whether a judge's agreement fails with a Bonferroni correction for so many criteria."""
    judge = _Judgements.of(study, name, look.confidence).corrected_for(criteria)
    return _test_agreement(judge, acceptance).outcome == "fail"


def _decide(
    judge: _Judgements,
    test: Callable[[_Judgements], Decision],
    look: Look,
    *,
    broken: bool,
    corrects_small_sample: bool = False,
) -> Decision:
    """Run a test, and withhold a pass that rests on too little evidence."""
    decision = test(judge)
    if decision.outcome == "fail":
        return decision
    inconclusive = replace(decision, outcome="inconclusive")
    if broken:
        return inconclusive
    if decision.outcome == "inconclusive":
        return replace(inconclusive, needed=_sample_needed(judge, decision, look))
    if decision.checks[0].name == "gap" and not _beats_chance(judge):
        return replace(inconclusive, withheld_because="chance")
    stricter: dict[Literal["few clusters", "few items"], float] = {}
    if judge.study.gold.design.has_few_clusters:
        stricter["few clusters"] = bonferroni(judge.study.intervals, 2).confidence
    items = int(judge.items_behind(decision.checks[0]).sum())
    if corrects_small_sample and items < _LARGE_SAMPLE:
        z = critical_value(decision.confidence) * math.sqrt(1 + _SMALL_SAMPLE_ITEMS / items)
        stricter["few items"] = min(float(2 * ndtr(z) - 1), HIGHEST_CONFIDENCE)
    if not stricter:
        return decision
    cause = max(stricter, key=stricter.__getitem__)
    if (wider := test(judge.at_confidence(stricter[cause]))).outcome == "pass":
        return decision
    return replace(
        inconclusive,
        needed=_sample_needed(judge, wider, look),
        withheld_because=cause,
        stricter_confidence=wider.confidence,
    )


def _test_agreement(judge: _Judgements, acceptance: AcceptanceOptions) -> Decision:
    """Test non-inferiority to the ceiling, or else a floor on kappa; and any other floors."""
    study, checks = judge.study, []
    twice = study.reference_counts[np.r_[judge.labels.items, judge.failed]] > 1
    if twice.any() and twice.sum() >= min(_MIN_CEILING_ITEMS, len(twice) / 2):
        checks.append(_gap_check(judge, acceptance.kappa_margin))
    elif acceptance.min_kappa is None:
        acceptance = replace(acceptance, min_kappa=CONVENTIONAL_KAPPA)
    checks += floor_checks(study, judge.labels, judge.failed, acceptance)
    return Decision(overall_outcome(checks), checks, study.intervals.confidence)


def _gap_check(judge: _Judgements, margin: Margin) -> Check:
    """Test that the judge's kappa is less than ``margin`` below the ceiling."""
    gap = partial(judges.gap, retained=margin.retained)
    check = judge.check("gap", gap, judge.extremes(judge.study.pool), -margin.amount)
    if not margin.share or check.estimate.value is None:
        return check
    panel, ceiling = _ceiling(judge)
    return check.shifted(-margin.share * (ceiling.value_on(panel) or 0))


def _ceiling(judge: _Judgements) -> tuple[Panel, Statistic]:
    """Return the panel and the statistic of the ceiling, on the items that the judge labelled."""
    panel = judge.study.with_reference(judge.labels, at_least=2)
    return panel, mean_kappa(judge.study.headline_distance(panel), panel.raters - 1)


def floor_checks(
    study: Study, labels: Labels, failed: Ints, acceptance: AcceptanceOptions
) -> list[Check]:
    """Check each floor that is set, at the study's confidence, allowing for the failed items."""
    judge, checks = _Judgements(study, labels, failed), []
    if acceptance.min_kappa is not None:
        extremes = judge.extremes(study.pool)
        checks.append(judge.check("kappa", judges.kappa, extremes, acceptance.min_kappa))
    for name, floor in (("precision", acceptance.min_precision), ("recall", acceptance.min_recall)):
        if floor is not None and study.scale.has_positive:
            figure = partial(judges.retrieval, name=name)
            checks.append(judge.check(name, figure, judge.extremes(study.truth[0]), floor))
        elif floor is not None:
            checks.append(Check(name=name, estimate=NO_POSITIVE, lower=floor))
    return checks


def _beats_chance(judge: _Judgements) -> bool:
    """Say whether the judge's kappa and the ceiling are both shown to exceed zero.

    Without that, a judge could pass by matching raters who agree only by chance.
    """
    study, (panel, ceiling) = judge.study, _ceiling(judge)
    kappas = judges.kappa(study, judge.labels), study.bootstrap(panel).estimate(ceiling)
    return all(kappa.low is not None and kappa.low > 0 for kappa in kappas)


def _test_rates(judge: _Judgements, acceptance: AcceptanceOptions) -> Decision:
    """Run the equivalence checks, with a Bonferroni correction if one of several fails.

    A pass needs every check to pass, and so needs no correction for their number.
    """
    decision = _test_equivalence(judge, acceptance)
    if len(decision.checks) > 1 and decision.outcome == "fail":
        return _test_equivalence(judge.corrected_for(len(decision.checks)), acceptance)
    return decision


def _test_equivalence(judge: _Judgements, acceptance: AcceptanceOptions) -> Decision:
    """Check that the judge's mean, and its share of each level, match the reference's."""
    study, scale, checks = judge.study, judge.study.scale, []
    shared = study.panel(study.pool, judge.labels)
    if scale.graded and len(study.pool.items):
        values = study.gold.ratings.values
        tolerance = scale_span(study, study.pool.codes) * mean_tolerance(acceptance)
        ends = int(values.argmin()), int(values.argmax())
        checks.append(judge.check("mean", judges.mean_gap, ends, -tolerance, tolerance))
    for code in [1] if scale.kind == "binary" else range(len(scale.levels)):
        by_pattern = shared.patterns()[1].against_rest(code).mean(0, np.arange(2.0))
        tolerance = share_tolerance(study, float(shared.pattern_shares @ by_pattern), acceptance)
        name = "rate" if scale.kind == "binary" else f"share of {scale.levels[code]}"
        figure, other_code = partial(judges.mean_gap, level=code), int(code == 0)
        checks.append(judge.check(name, figure, (code, other_code), -tolerance, tolerance))
    return Decision(overall_outcome(checks), checks, study.intervals.confidence)


def scale_span(study: Study, codes: Ints) -> float:
    """Return the scale's range or, if it is continuous, that of the middle 95% of these labels."""
    values = study.gold.ratings.values
    if study.scale.continuous and len(codes):
        values = np.quantile(values[codes], [0.025, 0.975])
    return float(np.ptp(values))


def mean_tolerance(acceptance: AcceptanceOptions) -> float:
    """Return how far two means may differ, as a fraction of `scale_span`."""
    return DEFAULT_TOLERANCE if acceptance.tolerance is None else acceptance.tolerance


def share_tolerance(study: Study, share: float, acceptance: AcceptanceOptions) -> float:
    """Return how far a judge's share of a level may differ from the reference's ``share``."""
    if acceptance.tolerance is not None:
        return acceptance.tolerance
    tolerance = rate_tolerance(share)
    return tolerance if study.scale.kind == "binary" else max(tolerance, _MIN_SHARE_TOLERANCE)


def _sample_needed(judge: _Judgements, decision: Decision, look: Look) -> SampleNeeded | None:
    """Scale up the items that the deciding check used. Return None if no sample would settle it."""
    check, study = deciding_check(decision.checks), judge.study
    # Whatever made this decision stricter than its look will do the same at the next.
    stricter = (1 - decision.confidence) / (1 - look.confidence)
    levels = decision.confidence, min(1 - (1 - look.next_confidence) * stricter, HIGHEST_CONFIDENCE)
    if check is None or (multiple := check.sample_multiple(*levels)) is None:
        return None
    used = judge.items_behind(check)
    growth, clusters = multiple - 1, study.gold.design.take(used).cluster_count
    items, labels_per_item = round_up(growth * used.sum()), study.reference_counts[used].mean()
    low, high = check.forecast_range(items, *levels)
    return SampleNeeded(
        labels=round_up(items * labels_per_item),
        items=items,
        clusters=None if clusters is None else round_up(growth * clusters),
        labels_range=(round_up(low * labels_per_item), round_up(high * labels_per_item)),
        items_range=(low, high),
    )
