"""A gate's decision in sentences: what decided it, what would settle it, and what to do next."""

from collections.abc import Iterator, Mapping

from judgekit.calibration.next_round import FOLLOW_QUEUE, until_decided_advice
from judgekit.dataset.roles import Reading
from judgekit.errors import listing, plural
from judgekit.gating.checks import Assessment, Decision, GateCheck, failures
from judgekit.gating.comparison import ROLES, Comparison
from judgekit.gating.next_round import (
    NextRound,
    Remedy,
    SampleNeeded,
)
from judgekit.gating.pair import JudgePair, Measure, measures_of, shift
from judgekit.gating.pool import PooledPair
from judgekit.probing.analysis import ProbeFinding
from judgekit.probing.report import describe_finding
from judgekit.report.numbers import decimal, level_text, margin_text, percent, points
from judgekit.report.wording import (
    NO_FORECAST,
    Wording,
    forecast,
    is_practical,
    look_sentence,
    pool_limit,
)

#: Of the checks that decided a gate, so many get a sentence. The rest are counted.
_MAX_SENTENCES = 3

#: What to do next, where nothing more exact is known.
USUAL_ADVICE: dict[Decision, str] = {
    "pass": "use the candidate",
    "fail": "read the flipped items, and mend the candidate or keep the baseline",
    "inconclusive": "get what is lacking above, and run this again",
    "broken": "get the missing verdicts and run this again",
}
#: What to do next, where a probe decided.
PROBE_ADVICE: dict[Decision, str] = {
    "fail": "see examples with judgekit probe, and mend the candidate or keep the baseline",
    "inconclusive": "add items from more people, and run this again",
    "broken": "run the probes again, to retry the judgements that failed",
}
_REMEDIES: dict[Remedy, str] = {
    "declare_design": "say how the labelled items were chosen, and run this again",
    "judge_more": "have both judges judge more items, and run this again",
    "retry_missing": USUAL_ADVICE["broken"],
    "follow_queue": FOLLOW_QUEUE,
    "keep_baseline": "keep the baseline, or find a better candidate",
}


def check_reasons(
    comparison: Comparison, assessment: Assessment, next_round: NextRound | None
) -> list[str]:
    """Return the reasons for the checks' decision, with what decided it first."""
    if comparison.pair is None:
        fingerprint = comparison.sides[0].fingerprint
        return [f"The judge is unchanged: both have the fingerprint {fingerprint}."]
    missing = list(_missing_verdicts(comparison, assessment))
    if assessment.decision == "broken":
        return missing
    binding = [check for check in assessment.checks if check.is_binding]
    deciding = [check for check in binding if check.outcome == assessment.decision]
    leading = sorted(deciding, key=lambda check: bool(check.part))[:_MAX_SENTENCES]
    reasons = [check_sentence(check, comparison) for check in leading]
    if others := len(deciding) - len(leading):
        reasons.append(f"The same goes for {plural(others, 'other check')}.")
    if binding[0].kind != "difference":
        reasons.append("With no reference labels, this says nothing of which judge is right.")
    elif binding[0] is not leading[0] and binding[0].worst_case_interval:
        reasons.append(check_sentence(binding[0], comparison))
    reasons += [*missing, *inapplicable_verdicts(comparison, assessment), *_look(comparison)]
    if assessment.decision == "inconclusive":
        reasons += _what_would_settle(comparison, assessment, next_round)
        reasons += _without_pool(comparison, assessment)
    return reasons


def for_this_pool(comparison: Comparison, own: Assessment, for_new: Assessment) -> str:
    """Return the second claim of a gate with clusters, which is about their own items alone.

    It has a reason of its own only where it differs from the claim for new clusters.
    """
    deciding = next(c for c in own.checks if c.is_binding and c.outcome == own.decision)
    outcome = {"pass": "passes", "fail": "fails"}.get(own.decision, "is inconclusive")
    clusters = Wording.of(comparison.dataset.gold).clusters
    claim = f"For this pool alone, and not for new {clusters}, the gate {outcome}"
    if own.decision == for_new.decision:
        return f"{claim} too."
    return f"{claim}. {check_sentence(deciding, comparison)}"


def rests_on_guess(reading: Reading) -> str:
    """Say that a pass depends on who was taken for a person, and how to settle that."""
    return (
        f"The candidate passes as the columns were read, but would not if {reading.change}. "
        f"{reading.remedy}"
    )


def probe_reasons(probes: Mapping[str, ProbeFinding]) -> list[str]:
    """Return a sentence for each required probe that raised an alarm, or one to say none did."""
    alarms = [
        f"The probe {describe_finding(name, finding)}"
        for name, finding in probes.items()
        if finding.status != "no_alarm"
    ]
    return [f"No required probe flags it: {listing(probes)}."] if probes and not alarms else alarms


def round_advice(comparison: Comparison, next_round: NextRound) -> str:
    """Return the next step of an inconclusive gate, explaining any placeholder in its commands."""
    if next_round.remedy != "label_more":
        return _REMEDIES[next_round.remedy]
    (command,), gold = next_round.commands, comparison.dataset.gold
    is_short = next_round.pool_limit is not None and not next_round.needed
    judges = (side.judge for side in comparison.sides if side.judge)
    has_rubric = comparison.dataset.files.rubric or any(judge.asked.source for judge in judges)
    advice = until_decided_advice(command, has_rubric=bool(has_rubric), pool_is_short=is_short)
    if (next_round.needed and next_round.needed.clusters) or gold.design.cluster_count == 1:
        advice = f"find new {Wording.of(gold).clusters}, and {advice}"
    return advice


# One check


def check_sentence(check: GateCheck, comparison: Comparison) -> str:
    """Return a check's estimate, its interval, and how that stands to its limit."""
    if check.kind == "difference" and not check.pair.has_reference:
        return _without_labels(check.pair)
    if check.worst_case_interval is None or check.estimate.value is None:
        why = next(e.reason for e in (check.estimate, *check.imputed) if e.reason)
        name = "difference in κ" if check.full_name == "difference" else check.full_name
        return f"The {name.replace('kappa', 'κ')} cannot be tested: {why}."
    reference = Wording.of(comparison.dataset.gold).reference
    write = _SENTENCES[check.kind]
    sentence = write(check, check.estimate.value, *check.worst_case_interval, reference)
    return f"In {check.part}, {sentence}" if check.part else sentence[0].upper() + sentence[1:]


def _without_labels(pair: JudgePair) -> str:
    measure = measures_of(pair)[0]
    opening = f"{plural(int(pair.flipped.sum()), 'verdict')} flipped"
    if (value := shift(pair, measure).value) is not None:
        opening += f" and the {measure.name} moves by {signed(measure, value)}{unit(measure)}"
    return f"{opening}, but with no reference labels nothing says which judge is right."


def _difference(check: GateCheck, value: float, low: float, high: float, reference: str) -> str:
    margin = margin_text(check.margin, -check.lower, "the baseline's κ")
    if check.outcome == "fail":
        bound = f"at best {decimal(-high)} lower, beyond the margin of {margin}"
    elif check.outcome == "pass" and low < 0:
        bound = f"at worst {decimal(-low)} lower, within the margin of {margin}"
    elif check.outcome == "pass":
        bound = f"at worst {decimal(low)} higher"
    elif high < 0:
        bound = f"shown to be lower, though not yet by more than the margin of {margin}"
    else:
        bound = f"at worst {decimal(-low)} lower, where the margin allows {margin}"
    return (
        f"the candidate's κ with {reference} differs from the baseline's by "
        f"{decimal(value, signed=True)} {_interval(check, decimal(low), decimal(high))}: "
        f"it is {bound}."
    )


def _floor(check: GateCheck, value: float, low: float, high: float, reference: str) -> str:
    relation = {"pass": "above", "fail": "below", "inconclusive": "not shown to be above"}
    name = f"κ with {reference}" if check.name == "kappa" else check.name
    return (
        f"its {name} is {decimal(value)} {_interval(check, decimal(low), decimal(high))}, "
        f"{relation[check.outcome]} the floor of {decimal(check.lower)}."
    )


def _drift(check: GateCheck, value: float, low: float, high: float, reference: str) -> str:
    measure = check.measure
    assert measure is not None
    if check.outcome == "fail":
        bound = f"at least {_magnitude(measure, low)}, beyond"
    else:
        relation = "within" if check.outcome == "pass" else "more than"
        bound = f"at worst {_magnitude(measure, max(high, 0))} further, {relation}"
    direction = "further from" if value > 0 else "nearer to"
    return (
        f"its {measure.name} is {_magnitude(measure, value)} {direction} that of {reference} "
        f"than the baseline's: {bound} the tolerance of {_magnitude(measure, check.upper)}."
    )


def _shift(check: GateCheck, value: float, low: float, high: float, _reference: str) -> str:
    measure = check.measure
    assert measure is not None
    relation = {"pass": "inside", "fail": "outside", "inconclusive": "not shown to be inside"}
    subject = f"the {measure.name}"
    if check.kind == "order":
        subject = f"the {check.name} is reversed, and the first's lead"
    return (
        f"{subject} moves by {signed(measure, value)}{unit(measure)} "
        f"{_interval(check, signed(measure, low), signed(measure, high))}, "
        f"{relation[check.outcome]} the limit of ±{_magnitude(measure, check.upper)}."
    )


def _side(check: GateCheck, value: float, low: float, high: float, reference: str) -> str:
    measure = check.measure
    assert measure is not None
    outcome = "shows" if check.outcome == "pass" else "does not yet show"
    return (
        f"the candidate reverses the {check.name}. By {reference}, that lead is "
        f"{signed(measure, value)}{unit(measure)} "
        f"{_interval(check, signed(measure, low), signed(measure, high))}, which {outcome} that "
        "the candidate is right to."
    )


_SENTENCES = {
    "difference": _difference,
    "floor": _floor,
    "drift": _drift,
    "shift": _shift,
    "order": _shift,
    "side": _side,
}


def confidence_level(check: GateCheck) -> str:
    """Return the level of a check's interval."""
    return level_text(check.pair.confidence)


def _interval(check: GateCheck, low: str, high: str) -> str:
    return f"({confidence_level(check)} interval {low} to {high})"


def signed(measure: Measure, value: float) -> str:
    """Return a change in a measure, with its sign and without its `unit`."""
    return points(value) if measure.is_share else decimal(value, signed=True)


def unit(measure: Measure) -> str:
    """Return what follows a change in a measure."""
    return " points" if measure.is_share else ""


def _magnitude(measure: Measure, value: float) -> str:
    return f"{decimal(100 * abs(value), 1)} points" if measure.is_share else decimal(abs(value))


# The gate as a whole


def _missing_verdicts(comparison: Comparison, assessment: Assessment) -> Iterator[str]:
    items, allowed = comparison.dataset.gold.design.size, comparison.options.acceptance.max_failed
    if comparison.pool and comparison.boundary:
        items = comparison.pool.size
    elif (pooled := PooledPair.of(comparison)) and pooled.unlabelled_gaps:
        gaps = plural(pooled.unlabelled_gaps, "unlabelled item")
        yield f"A verdict is missing for {gaps}; the bounds on κ count those at their worst."
    for role, counts in zip(ROLES, map(failures, assessment.missing), strict=True):
        if total := sum(counts.values()):
            kinds = listing(f"{count:,} {status}" for status, count in counts.items())
            effect = "the bounds here count those at their best and worst"
            if total / items > allowed:
                effect = f"that is {percent(total / items)}, over the {100 * allowed:g}% allowed"
            yield f"The {role} has no label for {total:,} of {items:,} items ({kinds}); {effect}."


def inapplicable_verdicts(comparison: Comparison, assessment: Assessment) -> Iterator[str]:
    """Say how often each judge answered "n/a", and how that was counted."""
    if declined := len(comparison.declined):
        yield (
            f"The candidate alone says n/a of {plural(declined, 'labelled item')}, where every "
            "figure counts it as having given the worst answer."
        )
    if left_out := assessment.missing[0].get("not_applicable"):
        yield f"The baseline says n/a of {plural(left_out, 'item')}, where κ is not compared."


def _look(comparison: Comparison) -> Iterator[str]:
    if comparison.labelling:
        yield comparison.labelling.describe()
    elif sentence := look_sentence(comparison.look, comparison.options.rules.looks):
        yield sentence


def _without_pool(comparison: Comparison, assessment: Assessment) -> Iterator[str]:
    """A sample drawn on disagreement already knows the pool's flips, but not how large they are."""
    for check in assessment.unsettled if comparison.pool is None else ():
        study = check.pair.study
        could_gain = study.scale.graded or study.gold.design.weights is None
        if check.kind == "difference" and check.worst_case_interval and could_gain:
            yield (
                "Running both judges on more items would narrow the interval, with no more labels: "
                "their verdicts on the pool that these came from show which flips exist."
            )


def _what_would_settle(
    comparison: Comparison, assessment: Assessment, next_round: NextRound | None
) -> Iterator[str]:
    checks, pair = assessment.unsettled, comparison.pair
    needed, limit = (next_round.needed, next_round.pool_limit) if next_round else (None, None)
    if comparison.labelling:
        yield comparison.labelling.forecast()
    elif needed or limit is not None:
        yield from _more_items(needed, comparison) if needed else ()
        if limit is not None:
            yield pool_limit(limit, may_settle=needed is not None)
            yield from _conclusion(assessment)
    elif pair and not pair.has_reference and comparison.options.rules.max_shift is None:
        yield "Label some items, or limit the shift with --max-shift."
    elif any(check.imputed and check.limiting_outcome == "inconclusive" for check in checks):
        yield "More labels will not settle it until every item has both verdicts."
    elif all(check.worst_case_interval for check in checks):
        yield NO_FORECAST


def _more_items(needed: SampleNeeded, comparison: Comparison) -> Iterator[str]:
    """Give the range for the cheaper way to draw the items, and the forecast for each way."""
    if needed.clusters and is_practical(needed.clusters):
        clusters = Wording.of(comparison.dataset.gold).clusters
        yield f"It needs about {needed.clusters:,} more {clusters}, not just more items."
    work = "labelling" if needed.labels else "having both judge"
    sentence = f"Settling it would probably take {work} {forecast(*needed.least_range)} more items"
    likely = needed.items or needed.items_by_disagreement
    at_random = ""
    if needed.items_by_disagreement < likely or not needed.items:
        sentence += ", drawn mostly where the judges disagree"
        if needed.items and needed.items_range and is_practical(needed.items):
            at_random = f" At random it would take {forecast(*needed.items_range)}."
        likely = needed.items_by_disagreement
    if is_practical(likely) and not (needed.is_capped and likely == needed.least_range[1]):
        sentence += f" ({likely:,}, if the estimate holds)"
    yield f"{sentence}.{at_random}"


def _conclusion(assessment: Assessment) -> Iterator[str]:
    """Say what is shown with no more labels."""
    for check in assessment.unsettled:
        if check.kind == "difference" and check.worst_case_interval:
            yield (
                "With no more labels, what can be claimed is that the candidate's κ is at most "
                f"{decimal(-check.worst_case_interval[0])} lower."
            )
