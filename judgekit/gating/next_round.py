"""What would settle an inconclusive gate: how many more items, and the command that gets them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from judgekit.agreement import sample_size
from judgekit.agreement.decisions import capped_range, round_up
from judgekit.agreement.power import labels_needed
from judgekit.agreement.sequential import look_confidence
from judgekit.calibration.next_round import until_decided_command
from judgekit.calibration.remainder import Remainder
from judgekit.gating.checks import Assessment, GateCheck
from judgekit.gating.comparison import Comparison
from judgekit.gating.pair import kappa_statistic

#: If missing verdicts multiply the labels needed by more than this, the verdicts are what to get.
_MAX_INFLATION = 4
#: More verdicts settle these kinds of check, with no more labels.
_NEED_NO_LABELS = ("shift", "order")

Remedy = Literal[
    "declare_design", "judge_more", "retry_missing", "keep_baseline", "follow_queue", "label_more"
]


@dataclass(frozen=True, kw_only=True)
class SampleNeeded(sample_size.SampleNeeded):
    """About how much more would settle the gate with 80% power, if its estimates hold."""

    #: The items needed if they are drawn mostly where the two judges disagree.
    items_by_disagreement: int
    disagreement_range: tuple[int, int]

    @property
    def least_range(self) -> tuple[int, int]:
        return min(self.items_range or self.disagreement_range, self.disagreement_range)

    def within_pool(self, available: int, labels_per_item: float) -> Self | None:
        capped = super().within_pool(available, labels_per_item)
        return capped and replace(
            capped,
            items_by_disagreement=min(self.items_by_disagreement, available),
            disagreement_range=capped_range(self.disagreement_range, available),
        )


@dataclass(frozen=True, slots=True)
class NextRound:
    """What to do about an inconclusive gate."""

    remedy: Remedy
    needed: SampleNeeded | None
    #: If the remedy is to label more, the command that starts the round.
    commands: Sequence[str] = ()
    #: The pool's unlabelled items, if they may be too few. If they surely are, nothing is needed.
    pool_limit: int | None = None


def plan_next_round(
    comparison: Comparison, assessment: Assessment, data: Sequence[Any]
) -> NextRound | None:
    """Return what would settle the gate, or None if it is settled.

    ``data`` is as the user gave it, for the commands to repeat.
    """
    if assessment.decision != "inconclusive":
        return None
    if labelling := comparison.labelling:
        return NextRound("follow_queue" if labelling.left else "keep_baseline", None)
    needed = _sample_needed(comparison, assessment.unsettled)
    checks = [check for check in assessment.unsettled if check.kind not in _NEED_NO_LABELS]
    if comparison.dataset.gold.design.is_undeclared:
        return NextRound("declare_design", needed)
    if not checks or (needed and not needed.labels):
        return NextRound("judge_more", needed)
    if not needed and any(check.imputed and check.worst_case_interval for check in checks):
        return NextRound("retry_missing", needed)
    commands, available = [_command(comparison, data)], Remainder.of(comparison.dataset).items
    if not needed or available is None:
        return NextRound("label_more", needed, commands)
    needed = needed.within_pool(available, checks[0].pair.study.reference_counts.mean())
    is_short = not needed or needed.is_capped
    return NextRound("label_more", needed, commands, available if is_short else None)


def _sample_needed(comparison: Comparison, unsettled: Sequence[GateCheck]) -> SampleNeeded | None:
    """Return the least sample that would fail a check, or else the one that would pass them all."""
    failing = [check for check in unsettled if check.limiting_outcome == "fail"]
    samples = [_sample_for(check, comparison) for check in failing or unsettled]
    known = [sample for sample in samples if sample]
    if not known or (None in samples and not failing):
        return None
    return (min if failing else max)(
        known, key=lambda sample: (bool(sample.labels), sample.items_by_disagreement)
    )


def _sample_for(check: GateCheck, comparison: Comparison) -> SampleNeeded | None:
    """Return the sample that would settle one check, or None if no practical one would."""
    if check.worst_case_interval is None:
        return None
    if check.imputed and check.limiting_outcome == "inconclusive":
        return None
    confidence = look_confidence(comparison.look + 1, comparison.options.rules.looks)
    pair, levels = check.pair, (check.pair.confidence, max(confidence, check.pair.confidence))
    multiple = check.sample_multiple(pair.confidence)
    if check.kind == "difference":
        margin = comparison.options.acceptance.kappa_margin
        tested = kappa_statistic(pair, margin.retained)
        power = labels_needed(*tested, margin=margin.amount, confidence=confidence)
        items, by_disagreement, clusters = power.random, power.disagreement, power.clusters
    else:
        multiple = check.sample_multiple(*levels)
        growth, clusters = multiple and multiple - 1, pair.study.gold.design.cluster_count
        items = by_disagreement = None if growth is None else round_up(growth * pair.size)
        clusters = round_up(growth * clusters) if growth and clusters else None
    if not (by_disagreement := by_disagreement or items):
        return None
    if check.imputed and multiple and items:
        # Missing verdicts widen the bound that must clear the limit.
        inflation = max(1, (multiple - 1) * pair.size / items)
        if inflation > _MAX_INFLATION:
            return None
        items, by_disagreement = round_up(items * inflation), round_up(by_disagreement * inflation)
    labels_per_item = 0 if check.kind in _NEED_NO_LABELS else pair.study.reference_counts.mean()
    labels = round_up((items or by_disagreement) * labels_per_item)
    return SampleNeeded(
        items=items,
        labels=labels,
        items_by_disagreement=by_disagreement,
        clusters=clusters,
        items_range=check.forecast_range(items, *levels) if items else None,
        labels_range=check.forecast_range(labels, *levels),
        disagreement_range=check.forecast_range(by_disagreement, *levels),
    )


def _command(comparison: Comparison, data: Sequence[Any]) -> str:
    """Return the round that labels until the gate is decided. A policy has its own rules."""
    options, (baseline, candidate) = comparison.options, comparison.sides
    aim = ["--policy", str(options.policy)] if options.policy else []
    if not options.policy or options.candidate:
        aim += ["--baseline", str(baseline.spec), "--candidate", str(candidate.spec)]
    return until_decided_command(comparison.dataset, options, data, aim, rules=not options.policy)
