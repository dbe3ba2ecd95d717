"""The gate's rule: what a candidate is tested on, and what the outcomes add up to.

A check passes if its interval lies inside its limits, fails if it lies wholly outside them, and is
otherwise inconclusive. A missing verdict is counted at its worst and at its best.

==========  ======================================================  ========================
kind        what must hold                                          limit
==========  ======================================================  ========================
difference  kappa is no more than a margin below the baseline's     --margin
floor       kappa, precision or recall is above a floor             --min-kappa and the like
drift       the rate or mean is no further from the reference's     --tolerance
shift       the rate or mean has not moved                          --max-shift
order       two systems that change places have hardly moved        --tolerance
side        or else the reference orders them as the candidate does
==========  ======================================================  ========================

The gate is broken if too many verdicts are missing. Otherwise it fails if any check fails, and
passes only if all pass. The drift, and every check on a slice, is only an alarm: it can fail a
candidate, but need not be shown to hold. Required probes can then make the decision worse, and so
can a column that was taken for a person but looks like something else (`overturning_reading`).

With several criteria, a pass needs them all and so takes no correction, but a failure must also
hold at the Bonferroni level for their number.

`assess` is the place to start. docs/reference/accuracy.md has the error rates, which
`tests.benchmarks.gate` measures.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import Literal

import numpy as np

from judgekit.agreement import ranking
from judgekit.agreement.decisions import Check, bonferroni, overall_outcome
from judgekit.agreement.gaps import EstimateArray
from judgekit.agreement.sequential import look_confidence
from judgekit.calibration.analysis import groups_by
from judgekit.calibration.decisions import floor_checks, mean_tolerance, share_tolerance
from judgekit.calibration.readings import depends_on_reading, trial_items
from judgekit.data.arrays import Ints
from judgekit.data.estimate import Estimate
from judgekit.data.options import AcceptanceOptions, IntervalOptions, Margin
from judgekit.data.ratings import ANSWERED, STATUSES
from judgekit.dataset.roles import Reading
from judgekit.gating.comparison import Comparison
from judgekit.gating.options import GateOptions
from judgekit.gating.pair import (
    NO_LABELS,
    NO_VERDICT,
    JudgePair,
    Measure,
    baseline_kappa,
    kappa_difference,
    kappa_imputations,
    labels_of,
    measures_of,
    reference_measure,
    shift,
    summed_bias,
)
from judgekit.gating.pool import PooledPair
from judgekit.gating.systems import JudgedSystems, reference_scores

Decision = Literal["pass", "fail", "inconclusive", "broken"]
CheckKind = Literal["difference", "floor", "drift", "shift", "order", "side"]

#: What each status of a required probe means for the gate.
PROBE_DECISIONS: dict[str, Decision] = {
    "no_alarm": "pass",
    "too_few": "inconclusive",
    "constant": "inconclusive",
    "flagged": "fail",
    "failed": "broken",
}
_BEST_TO_WORST = ("pass", "inconclusive", "fail", "broken")


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class GateCheck(Check):
    """A check, with what it was made on and how it bears on the decision."""

    kind: CheckKind
    #: The items that it is about, at the confidence level of its interval.
    pair: JudgePair
    measure: Measure | None = None
    #: Which slice or system, such as "topic law". It is empty for all the items.
    part: str = ""
    #: An alarm can fail a candidate, but need not be shown to hold for it to pass.
    is_alarm: bool = False
    #: For a difference, the margin as it was given.
    margin: Margin = field(default_factory=Margin)

    @property
    def full_name(self) -> str:
        return f"{self.name} in {self.part}" if self.part else self.name

    @property
    def is_binding(self) -> bool:
        """Whether its outcome enters the decision."""
        return not self.is_alarm or self.outcome == "fail"

    @property
    def worst_case_estimate(self) -> Estimate:
        """Its estimate, with the interval that decides, which allows for missing verdicts."""
        low, high = self.worst_case_interval or (None, None)
        return Estimate(self.estimate.value, low, high, self.estimate.reason)


@dataclass(frozen=True, slots=True, kw_only=True)
class SystemScore:
    """One system's rate or mean, by each judge and by the reference."""

    items: int
    baseline: Estimate
    candidate: Estimate
    change: Estimate
    reference: Estimate
    #: Whether the score survives the change of judge, allowing for the number of systems.
    check: GateCheck


@dataclass(frozen=True, slots=True, kw_only=True)
class Reversal:
    """Two systems that change places. The baseline puts ``ahead`` above ``behind``."""

    ahead: str
    behind: str
    #: The lead of ``ahead``, by each judge.
    baseline: float
    candidate: float
    #: Whether the candidate's lead is the nearer to the reference's.
    towards_reference: bool
    #: Whether the lead moved by no more than the tolerance.
    check: GateCheck
    #: The check that takes its place, if it does not pass and the reference leans the same way.
    excuse: GateCheck | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Assessment:
    """The checks that were made, and the decision that they give before any probe."""

    decision: Decision
    checks: Sequence[GateCheck] = ()
    #: For each side, how many items it has no label for, by status.
    missing: Sequence[Mapping[str, int]] = ({}, {})
    slices: Mapping[str, JudgePair] = field(default_factory=dict)
    systems: Mapping[str, SystemScore] = field(default_factory=dict)
    reversals: Sequence[Reversal] = ()

    @property
    def unsettled(self) -> list[GateCheck]:
        """The checks that keep the gate inconclusive."""
        return [c for c in self.checks if c.is_binding and c.outcome == "inconclusive"]


def assess(comparison: Comparison) -> Assessment:
    """Apply the gate's rule. An unchanged judge passes with no check.

    Every check is made at the confidence level of a queue's boundary, or else at the level that
    alpha spending leaves for this look.
    """
    if comparison.pair is None:
        return Assessment(decision="pass")
    confidence = comparison.boundary or look_confidence(
        comparison.look, comparison.options.rules.looks
    )
    assessment = _assess_at(comparison, confidence)
    if assessment.decision != "fail" or comparison.family_size == 1:
        return assessment
    shared = bonferroni(IntervalOptions(confidence), comparison.family_size).confidence
    checks = [
        corrected if check.outcome == "fail" else check
        for check, corrected in zip(
            assessment.checks, _assess_at(comparison, shared).checks, strict=True
        )
    ]
    return replace(assessment, decision=_outcome(checks), checks=checks)


def assess_this_pool(comparison: Comparison) -> Assessment | None:
    """With clusters, apply the rule to their own items, where `assess` speaks for new clusters.

    There is no such claim if the labels come from only some of the pool's clusters.
    """
    if (pair := comparison.pair) is None or not pair.has_reference:
        return None
    if (design := pair.study.gold.design).clusters is None or design.by_cluster:
        return None
    return assess(_for_this_pool(comparison))


def _for_this_pool(comparison: Comparison) -> Comparison:
    pair, pool = (each and each.without_clusters() for each in (comparison.pair, comparison.pool))
    completions = [*map(_for_this_pool, comparison.completions)]
    return replace(comparison, pair=pair, pool=pool, completions=completions, for_this_pool=True)


def _outcome(checks: Sequence[GateCheck]) -> Decision:
    return overall_outcome([check for check in checks if check.is_binding])


def _assess_at(comparison: Comparison, confidence: float) -> Assessment:
    assert comparison.pair is not None
    options = comparison.options
    labelled = comparison.pair.for_decisions(confidence)
    pool = (comparison.pool or comparison.pair).for_decisions(confidence)
    slices = _slices(comparison.pair, options)
    judged = JudgedSystems.of(comparison.pool or comparison.pair)
    systems = _SystemChecks(comparison, judged, confidence) if judged else None
    pooled = PooledPair.of(comparison)
    checks = [
        *_non_inferiority(labelled, options, pooled),
        *floors(labelled, options.acceptance, pooled),
        *drifts(labelled, options, pooled),
        *_shifts(pool, options),
        *_slice_alarms(slices, confidence, options),
        *(systems.binding() if systems else ()),
    ]
    for completed in comparison.completions:
        checks = _stretched(checks, _assess_at(completed, confidence).checks)
    # A queue's first few items would make the share of missing verdicts a matter of luck.
    counted = pool if comparison.boundary else labelled
    missing = [_count_missing(codes) for codes in (counted.baseline, counted.candidate)]
    if comparison.declined and counted is labelled:
        missing[1]["not_applicable"] += len(comparison.declined)
    missing_share = max(sum(failures(counts).values()) for counts in missing) / counted.size
    return Assessment(
        decision="broken" if missing_share > options.acceptance.max_failed else _outcome(checks),
        checks=checks,
        missing=missing,
        slices=slices,
        systems=systems.scores if systems else {},
        reversals=systems.reversals if systems else (),
    )


def _stretched(checks: Sequence[GateCheck], completed: Sequence[GateCheck]) -> list[GateCheck]:
    """Let each check allow for what it would be if the items that lack a label had certain ones."""
    others = {check.full_name: (check.estimate, *check.imputed) for check in completed}
    return [replace(c, imputed=[*c.imputed, *others.get(c.full_name, ())]) for c in checks]


def overturning_reading(comparison: Comparison, assessment: Assessment) -> Reading | None:
    """Return another reading of who the people are, under which the candidate would not pass.

    An inconclusive gate counts only if the labels point to that reading, or an estimate moves.
    """
    if (pair := comparison.pair) is None or not (readings := comparison.roles.readings):
        return None
    items = trial_items(pair.study.gold.design)
    trial = None if items is None else replace(comparison, pair=pair.slice(items), pool=None)
    for reading in readings:
        if trial and assess(trial.read_as(reading)).decision == "pass":
            continue
        other = assess(comparison.read_as(reading))
        misses = depends_on_reading([c for c in assessment.checks if c.is_binding], other.unsettled)
        if (
            other.decision == "fail"
            or misses
            or (other.decision != "pass" and reading.is_suspected)
        ):
            return reading
    return None


def with_probes(decision: Decision, statuses: Iterable[str]) -> Decision:
    """Return the worst of a decision and those that the required probes give."""
    of_probes = (PROBE_DECISIONS[status] for status in statuses)
    return max([decision, *of_probes], key=_BEST_TO_WORST.index)


def _count_missing(codes: Ints) -> Counter[str]:
    counts = Counter(np.sort(codes[codes < 0])[::-1].tolist())
    return Counter({"lacking" if c == NO_VERDICT else STATUSES[-c]: n for c, n in counts.items()})


def failures(missing: Mapping[str, int]) -> dict[str, int]:
    """Return one side's counts of items with no label, but for those that it calls "n/a"."""
    return {status: count for status, count in missing.items() if status not in ANSWERED}


# Agreement with the reference


def difference_check(
    pair: JudgePair, margin: Margin, pooled: PooledPair | None = None
) -> GateCheck:
    """Test that the candidate's kappa is less than ``margin`` below the baseline's."""
    if pooled:
        estimate, imputed = pooled.difference(pair, margin.retained)
    else:
        difference = partial(kappa_difference, retained=margin.retained)
        estimate, imputed = difference(pair), pair.imputed(difference, kappa_imputations(pair))
    check = GateCheck(
        kind="difference",
        name="difference",
        pair=pair,
        estimate=pair.study.withhold_if_biased(estimate),
        imputed=imputed,
        lower=-margin.amount,
        margin=margin,
    )
    if not margin.share:
        return check
    baseline = pooled.baseline_kappa() if pooled else baseline_kappa(pair)
    return check.shifted(-margin.share * baseline)


def shows_loss(comparison: Comparison, assessment: Assessment) -> bool:
    """Say whether the candidate's kappa is shown to be lower than the baseline's at all."""
    check = next((c for c in assessment.checks if c.kind == "difference" and not c.part), None)
    if check and check.margin.share:  # Its interval is then not that of the difference alone.
        check = difference_check(check.pair, Margin(), PooledPair.of(comparison))
    return check is not None and replace(check, lower=0).outcome == "fail"


def _non_inferiority(
    pair: JudgePair, options: GateOptions, pooled: PooledPair | None
) -> Iterator[GateCheck]:
    """With no labels this is inconclusive, unless a limit on the shift takes its place."""
    rules = options.rules
    if pair.has_reference or rules.max_shift is None or rules.require_rate_match:
        yield difference_check(pair, options.acceptance.kappa_margin, pooled)


def floors(
    pair: JudgePair, acceptance: AcceptanceOptions, pooled: PooledPair | None
) -> Iterator[GateCheck]:
    """Test calibration's floors. As there, few clusters halve the error that is allowed."""
    if pair.study.gold.design.has_few_clusters:
        pair = pair.corrected_for(2)
    floor = partial(GateCheck, kind="floor", pair=pair)
    if pair.has_reference:
        failed = np.flatnonzero(pair.candidate < 0)
        for c in floor_checks(pair.study, labels_of(pair.candidate), failed, acceptance):
            estimate, imputed = c.estimate, c.imputed
            if pooled and pooled.gives_each_kappa and c.name == "kappa":
                estimate, imputed = pooled.candidate_kappa(pair.confidence)
            if pooled:
                estimate = pooled.withhold_if_thin(estimate)
            yield floor(name=c.name, estimate=estimate, imputed=imputed, lower=c.lower)
        return
    for name in ("kappa", "precision", "recall"):
        if (lower := getattr(acceptance, f"min_{name}")) is not None:
            yield floor(name=name, estimate=NO_LABELS, lower=lower)


# Rates and means


def _shift_check(pair: JudgePair, measure: Measure, limit: float) -> GateCheck:
    """Test that a measure moved by less than ``limit``, as a fraction of its range."""
    least, most = measure.extreme_codes
    return GateCheck(
        kind="shift",
        name=f"shift in the {measure.name}",
        pair=pair,
        measure=measure,
        estimate=shift(pair, measure),
        imputed=pair.imputed(partial(shift, measure=measure), [(least, most), (most, least)]),
        lower=-limit * measure.span,
        upper=limit * measure.span,
    )


def _shifts(pair: JudgePair, options: GateOptions) -> Iterator[GateCheck]:
    if (limit := options.rules.max_shift) is not None:
        measures = measures_of(pair)
        pair = pair.corrected_for(len(measures))
        yield from (_shift_check(pair, measure, limit) for measure in measures)


def drifts(pair: JudgePair, options: GateOptions, pooled: PooledPair | None) -> Iterator[GateCheck]:
    """Test that each measure is no further from the reference's than before, within tolerance."""
    measures = measures_of(pair) if pair.has_reference else []
    pair, is_required = pair.corrected_for(len(measures)), options.rules.require_rate_match
    for measure in measures:
        drift = _drift(pair, measure)
        if is_required and drift.high is not None:
            # The drift is small if either of its two parts is, so a pass has two chances.
            drift = replace(drift, high=_drift(pair.corrected_for(2), measure).high)
        if pooled and is_required:
            drift = pooled.withhold_if_thin(drift)
        tolerance = measure.span * mean_tolerance(options.acceptance)
        if measure.is_share:
            share = reference_measure(pair, measure).value or 0
            tolerance = share_tolerance(pair.study, share, options.acceptance)
        yield GateCheck(
            kind="drift",
            name=f"drift of the {measure.name}",
            pair=pair,
            measure=measure,
            estimate=pair.study.withhold_if_biased(drift),
            upper=tolerance,
            is_alarm=not is_required,
        )


def _drift(pair: JudgePair, measure: Measure) -> Estimate:
    """Return how much further from the reference the candidate is than the baseline.

    With b and c their signed distances, |c| - |b| has a corner wherever one is 0, where a bootstrap
    is unreliable. But it is monotone in c - b and in c + b, which are smooth, so its bounds are
    taken from theirs.
    """

    def drift(c_minus_b: float, c_plus_b: float) -> float:
        return (abs(c_plus_b + c_minus_b) - abs(c_plus_b - c_minus_b)) / 2

    difference = _shift_check(pair, measure, 1)
    imputations = [(code, code) for code in measure.extreme_codes]
    total = Check(
        name="summed bias",
        estimate=summed_bias(pair, measure),
        imputed=pair.imputed(partial(summed_bias, measure=measure), imputations),
    )
    reason = difference.estimate.reason
    if difference.estimate.value is None or total.estimate.value is None:
        return Estimate(reason=reason)
    value = drift(difference.estimate.value, total.estimate.value)
    if not (difference.worst_case_interval and total.worst_case_interval):
        return Estimate(value, reason=reason)
    corners = product(difference.worst_case_interval, total.worst_case_interval)
    bounds = [drift(*corner) for corner in corners]
    return Estimate(value, min(bounds), max(bounds))


# Slices


def slice_name(options: GateOptions, value: str) -> str:
    """Return the ``part`` of the checks on one value of ``--by``."""
    return f"{options.table.by} {value}"


def _slices(pair: JudgePair, options: GateOptions) -> dict[str, JudgePair]:
    groups = groups_by(pair.study.gold, by, "--by") if (by := options.table.by) else {}
    return {value: pair.slice(items) for value, items in groups.items()}


def _slice_alarms(
    slices: Mapping[str, JudgePair], confidence: float, options: GateOptions
) -> Iterator[GateCheck]:
    """All the slices together raise a false alarm no more often than one check would."""
    for value, pair in slices.items():
        tests = len(slices) * (pair.has_reference + (options.rules.max_shift is not None))
        pair = pair.for_decisions(confidence).corrected_for(tests)
        margin = options.acceptance.kappa_margin
        checks = [difference_check(pair, margin)] if pair.has_reference else []
        for check in (*checks, *_shifts(pair, options)):
            yield replace(check, part=slice_name(options, value), is_alarm=True)


# The systems that the judges score


class _SystemChecks:
    """The checks on systems. They are corrected for the number of systems, or of pairs if more."""

    def __init__(self, comparison: Comparison, judged: JudgedSystems, confidence: float) -> None:
        assert comparison.pair is not None
        self._options, self._judged = comparison.options, judged
        self._labelled = comparison.pair.for_decisions(confidence)
        self._reference, self._reference_estimates = reference_scores(comparison.pair)
        self._present = [at for at, own in enumerate(judged.scorer.systems.members) if len(own)]
        tests = max(len(self._present), math.comb(len(self._present), 2))
        self._corrected = judged.pair.for_decisions(confidence).corrected_for(tests)

    @cached_property
    def scores(self) -> dict[str, SystemScore]:
        systems, (old, new) = self._judged.scorer.systems, self._judged.estimates()
        return {
            systems.names[at]: SystemScore(
                items=len(systems.members[at]),
                baseline=old[at],
                candidate=new[at],
                change=change,
                reference=self._reference_estimates.get(systems.names[at], NO_LABELS),
                check=replace(check, part=f"{systems.heading} {systems.names[at]}"),
            )
            for at, (change, check) in zip(self._present, self._shifts(), strict=True)
        }

    @cached_property
    def reversals(self) -> list[Reversal]:
        found = ranking.reversals(self._judged.scores, self._corrected.confidence)
        return [*map(self._reversal, found)]

    def binding(self) -> Iterator[GateCheck]:
        """Yield the checks that enter the decision."""
        scores = self.scores
        if self._options.rules.max_shift is not None:
            yield from (score.check for score in scores.values())
        yield from (reversal.excuse or reversal.check for reversal in self.reversals)
        # A system with no strength shows no reversal, so a change in why it has none must not pass.
        is_ranked = any(score.change.value is not None for score in scores.values())
        for name, score in scores.items() if self._judged.scorer.systems.is_pairwise else ():
            is_changed = score.baseline.reason != score.candidate.reason
            if score.change.value is None and (is_changed or not is_ranked):
                yield self._within("order", f"place of {name}", score.change)

    def _shifts(self) -> Iterator[tuple[Estimate, GateCheck]]:
        """Yield how far each score moves, and the check that it moves less than the limit.

        A rate or a mean is checked as that of any slice is. A strength depends on all the votes.
        """
        judged, measure, limit = self._judged, self._judged.measure, self._options.rules.max_shift
        if not judged.scorer.systems.is_pairwise:
            limit = limit or mean_tolerance(self._options.acceptance)
            for items in map(judged.items_of, self._present):
                check = _shift_check(self._corrected.slice(items), measure, limit)
                yield shift(judged.pair.slice(items), measure), check
            return
        changes = judged.scorer.changes(judged.scores, judged.pair.confidence)
        centred = judged.scores.change.centred()
        tested = centred.intervals(self._corrected.confidence, worst_case=True)
        for at in self._present:
            estimate = tested.at(at, reason=changes[at].reason)
            yield (
                changes[at],
                self._within("shift", f"shift in the {measure.name}", estimate, limit),
            )

    def _reversal(self, found: ranking.Reversal) -> Reversal:
        ahead, behind = found.ahead, found.behind
        old, new = found.first.value or 0, found.second.value or 0
        check = self._within("order", f"order of {ahead} and {behind}", found.move)
        # The reference takes the candidate's side if its own lead is negative, and nearer to that.
        side = GateCheck(
            kind="side",
            name=f"lead of {ahead} over {behind}",
            pair=self._labelled,
            measure=self._judged.measure,
            estimate=self._reference_lead(ahead, behind),
            upper=min(0, (old + new) / 2),
        )
        is_towards = side.limiting_outcome == "pass"
        return Reversal(
            ahead=ahead,
            behind=behind,
            baseline=old,
            candidate=new,
            towards_reference=is_towards,
            check=check,
            excuse=side if is_towards and check.outcome != "pass" else None,
        )

    def _reference_lead(self, ahead: str, behind: str) -> Estimate:
        names = self._reference.names
        if ahead not in names or behind not in names:
            return NO_LABELS
        return self._reference_gaps.at(names.index(ahead), names.index(behind))

    @cached_property
    def _reference_gaps(self) -> EstimateArray:
        return self._reference.gaps(self._labelled.confidence)

    def _within(
        self, kind: CheckKind, name: str, move: Estimate, limit: float | None = None
    ) -> GateCheck:
        """Test that a move is within a fraction of the scores' range, by default the tolerance."""
        measure = self._judged.measure
        most = (limit or mean_tolerance(self._options.acceptance)) * measure.span
        return GateCheck(
            kind=kind,
            name=name,
            pair=self._corrected,
            measure=measure,
            estimate=move,
            lower=-most,
            upper=most,
        )
