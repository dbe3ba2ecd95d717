"""What an analysis means, in words: each decision and its reasons, the warnings, the next step.

A decision's reasons say first what is established, and then what would settle the rest.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from statistics import median

import numpy as np

from judgekit.agreement.decisions import CONVENTIONAL_KAPPA, Check
from judgekit.calibration.analysis import Analysis
from judgekit.calibration.decisions import Decision
from judgekit.calibration.judges import JudgeFigures
from judgekit.data.estimate import Estimate
from judgekit.dataset.roles import NAME_THE_PEOPLE, Reading
from judgekit.errors import listing, plural
from judgekit.report.blocks import Verdict
from judgekit.report.numbers import cell, decimal, level_text, margin_text, percent, points
from judgekit.report.wording import (
    AGREEMENT,
    NO_FORECAST,
    RATES,
    RATES_QUESTION,
    Wording,
    forecast,
    is_practical,
    look_sentence,
    pool_limit,
    share_lost,
)

_WEAK_CEILING = 0.4
#: No warning is drawn from a rater, or a pair of raters, with fewer items.
_MIN_ITEMS = 30

_AGREES = {"pass": "it passes", "fail": "it fails"}
_MATCHES = {"pass": "they match", "fail": "they differ"}
_GUESSED = "as it rests on a guess"
_BY_CHANCE = "But it and the ceiling are not both shown to beat chance, so that proves nothing."


def value_of(estimate: Estimate | None) -> float:
    """Return the value of an estimate that is known to be defined."""
    assert estimate is not None
    assert estimate.value is not None
    return estimate.value


def rule(analysis: Analysis) -> str:
    """Say what a judge must show to pass."""
    wording, acceptance = Wording.of(analysis.study.gold), analysis.acceptance
    if not analysis.study.references:
        return "There are no reference labels to compare them with; name those with --raters."
    if any(decided.agreement.checks[0].name == "gap" for decided in analysis.decisions.values()):
        margin = acceptance.kappa_margin
        within = margin.percent or f"{margin.amount:.2f}"
        return (
            f"To pass, a judge must be shown to be within {within} of the ceiling, "
            f"{cell(analysis.reference.kappa)} ({wording.ceiling})."
        )
    if acceptance.min_kappa is None:
        return f"To pass, κ must be shown to exceed {CONVENTIONAL_KAPPA}, which is a convention."
    return f"To pass, κ must be shown to exceed {acceptance.min_kappa:g}."


def look_note(analysis: Analysis) -> str:
    """Say which look at the data this is, unless it is the only one."""
    look = analysis.look
    return "" if look.is_queue else look_sentence(look.number, look.planned)


def shown_loss(analysis: Analysis, name: str) -> str:
    """Say by how much a judge that passes is worse than the reference, if that is shown."""
    decision, judge = analysis.decisions[name].agreement, analysis.judges[name]
    if decision.outcome != "pass" or not (decision.shows_loss and judge.gap_basis):
        return ""
    lost = share_lost(value_of(judge.gap), judge.gap_basis.ceiling.value, "the ceiling")
    return f"shown to be worse than {Wording.of(analysis.study.gold).reference}, by {lost}"


def agreement_verdict(analysis: Analysis, name: str) -> Verdict:
    """Say whether a judge agrees with the reference, and why."""
    judge, decided = analysis.judges[name], analysis.decisions[name]
    wording, decision = Wording.of(analysis.study.gold), decided.agreement
    reasons, gloss = _failures(analysis, name), ""
    if not analysis.study.references:
        reasons.append("There are no reference labels to compare it with; name them with --raters.")
        return Verdict(wording.question, AGREEMENT["inconclusive"], "", reasons)
    for check in decision.checks:
        if check.worst_case_interval is None:
            why = next(e.reason for e in (check.estimate, *check.imputed) if e.reason)
            reasons.append(f"Its {check.name.replace('kappa', 'κ')} cannot be tested: {why}.")
        elif check.name == "gap":
            reasons += _gap(check, decision, analysis, judge)
            if check.outcome == "inconclusive" and check.worst_case_interval[1] < 0:
                gloss = f"but probably worse than {wording.reference}"
            elif check.outcome == "inconclusive" and check.limiting_outcome == "fail":
                gloss = f"leaning worse than {wording.reference}"
        else:
            conventional = check.name == "kappa" and analysis.acceptance.min_kappa is None
            reasons.append(_floor(check, decision, wording, conventional=conventional))
    if declined := analysis.study.gold.ratings.raters[name].not_applicable:
        reasons.append(
            f"It said not applicable on {plural(declined, 'labelled item')}; the bounds here "
            "count those at their best and worst."
        )
    if judge.missing:
        reasons.append(f"It gave no verdict on {plural(judge.missing, 'labelled item')}.")
    reasons += filter(None, [look_note(analysis)])
    if decided.broken:
        gloss = "and too many judgements failed"
    elif decision.overturned_by:
        gloss = _GUESSED
        reasons.insert(0, _overturned(decision.overturned_by, "passes"))
        reasons.append(decision.overturned_by.remedy)
    elif decision.outcome == "inconclusive":
        reasons += _to_settle(decision, analysis)
        if decision.is_beyond_pool or (decision.needed and decision.needed.is_capped):
            reasons += _conclusion(decision)
        if name in analysis.this_pool:
            reasons += _for_this_pool(analysis.this_pool[name].agreement, analysis, _AGREES)
    else:
        gloss = f"but {loss}" if (loss := shown_loss(analysis, name)) else ""
    return Verdict(wording.question, AGREEMENT[decision.outcome], gloss, reasons)


def rates_verdict(analysis: Analysis, name: str) -> Verdict:
    """Say whether a judge's rates match the reference's, and why."""
    judge, rater, decided = analysis.judges[name], analysis.raters[name], analysis.decisions[name]
    wording, decision, scale = Wording.of(analysis.study.gold), decided.rates, analysis.study.scale
    reasons, gloss = [], ""
    if rater.rate_bounds and rater.rate.value is not None:
        reasons.append(
            f"Its rate is {percent(rater.rate.value)} over {rater.rated:,} of "
            f"{rater.rated + rater.failed:,} items; with the failures it could be "
            f"{percent(rater.rate_bounds.low)} to {percent(rater.rate_bounds.high)}."
        )
    tested = [check for check in decision.checks if check.worst_case_interval]
    if not tested:
        checks = decision.checks
        why = checks[0].estimate.reason if checks else "there are no reference labels"
        reasons.append(f"They cannot be tested: {why}.")
    elif scale.has_positive:
        reasons.append(
            f"It says {scale.levels[1]} on {percent(value_of(judge.judge_rate))} of items, and "
            f"{wording.reference} on {percent(value_of(judge.reference_rate))}."
        )
        reasons.append(_equivalence(tested[0], decision, "The gap"))
        if decision.outcome == "inconclusive" and tested[0].limiting_outcome == "pass":
            gloss = "though they look alike"
    else:
        reasons += _distribution(tested, judge, wording, decision, scale.levels)
        gloss = f"in {levels}" if (levels := differing_levels(analysis, name)) else ""
    if decision.overturned_by:
        reasons.insert(0, _overturned(decision.overturned_by, "matches"))
        if not decided.agreement.overturned_by:
            reasons.append(decision.overturned_by.remedy)
        return Verdict(RATES_QUESTION, RATES[decision.outcome], _GUESSED, reasons)
    if decision.outcome == "inconclusive" and tested and not decided.broken:
        reasons += _to_settle(decision, analysis)
        if (here := analysis.this_pool.get(name)) and here.rates.outcome != "inconclusive":
            reasons += _for_this_pool(here.rates, analysis, _MATCHES)
    if decision.outcome != "pass" and tested:
        reasons.append("Do not quote its raw rates: judgekit estimate corrects them.")
    return Verdict(RATES_QUESTION, RATES[decision.outcome], gloss, reasons)


def differing_levels(analysis: Analysis, name: str) -> str:
    """Name what is shown to differ, on a scale where that could be the mean or any level."""
    decision = analysis.decisions[name].rates
    failed = [check.name for check in decision.checks if check.outcome == "fail"]
    levels = [each.removeprefix("share of ") for each in failed if each.startswith("share of ")]
    parts = ["the mean"] if "mean" in failed else []
    if levels:
        parts.append(f"the {'shares' if levels[1:] else 'share'} of {listing(levels, 5)}")
    return " and ".join(parts)


def _overturned(reading: Reading, verb: str) -> str:
    return f"It {verb} as the columns were read, but would not if {reading.change}."


def _failures(analysis: Analysis, name: str) -> list[str]:
    decided, rater = analysis.decisions[name], analysis.raters[name]
    if not decided.failed:
        return []
    kinds = listing(f"{count:,} {status}" for status, count in rater.failures.items())
    limit = (
        f", over the {100 * analysis.acceptance.max_failed:g}% allowed" if decided.broken else ""
    )
    return [
        f"It failed on {decided.failed:,} of {decided.failed + rater.rated:,} items "
        f"({kinds}{limit}); the bounds here count those at their best and worst."
    ]


def _gap(check: Check, decision: Decision, analysis: Analysis, judge: JudgeFigures) -> list[str]:
    assert check.worst_case_interval is not None
    assert judge.gap_basis is not None
    (low, high), basis = check.worst_case_interval, judge.gap_basis
    margin = margin_text(analysis.acceptance.kappa_margin, -check.lower, "the ceiling")
    wording = Wording.of(analysis.study.gold)
    is_subset = basis.items < judge.items
    its = f"On the {basis.items:,} items labelled twice, its" if is_subset else "Its"
    reasons = [
        f"{its} κ with {wording.reference} is {decimal(value_of(basis.kappa))}, against a "
        f"ceiling of {decimal(value_of(basis.ceiling))} ({wording.ceiling}): a gap of "
        f"{decimal(value_of(check.estimate), signed=True)} "
        f"({level_text(decision.confidence)} interval {decimal(low)} to {decimal(high)})."
    ]
    if check.outcome == "pass":
        side = f"below, within the margin of {margin}" if low < 0 else "above"
        reasons.append(f"At worst it is {decimal(abs(low))} {side}.")
    elif check.outcome == "fail":
        reasons.append(f"At best it is {decimal(-high)} below, beyond the margin of {margin}.")
    elif high < 0:
        reasons.append(
            f"So it is below the ceiling, at worst by {decimal(-low)}, but is not yet shown to "
            f"miss the margin of {margin}."
        )
    else:
        reasons.append(f"At worst it is {decimal(-low)} below, and the margin allows {margin}.")
    return reasons


def _floor(check: Check, decision: Decision, wording: Wording, *, conventional: bool) -> str:
    assert check.worst_case_interval is not None
    low, high = map(decimal, check.worst_case_interval)
    figure = f"κ with {wording.reference}" if check.name == "kappa" else check.name
    relation = {"pass": "above", "fail": "below", "inconclusive": "on either side of"}
    why = " (a convention, used where there is no ceiling)" if conventional else ""
    return (
        f"Its {figure} is {decimal(value_of(check.estimate))}: at worst {low} and at best {high} "
        f"({level_text(decision.confidence)} interval), {relation[check.outcome]} the floor "
        f"of {decimal(check.lower)}{why}."
    )


def _equivalence(check: Check, decision: Decision, subject: str) -> str:
    assert check.worst_case_interval is not None
    if check.name == "mean":
        (low, high), unit = (decimal(end, signed=True) for end in check.worst_case_interval), ""
        tolerance = f"{check.upper:.2g}"
    else:
        (low, high), unit = map(points, check.worst_case_interval), " points"
        tolerance = f"{100 * check.upper:.2g}"
    relations = {"pass": "inside", "fail": "outside", "inconclusive": "not all inside"}
    return (
        f"{subject} could be {low} to {high}{unit} ({level_text(decision.confidence)} interval), "
        f"{relations[check.outcome]} the tolerance of ±{tolerance}."
    )


def _distribution(
    checks: Sequence[Check],
    judge: JudgeFigures,
    wording: Wording,
    decision: Decision,
    levels: Sequence[str],
) -> list[str]:
    """Compare the means, and then the widest gap in share among the levels that decided."""
    reasons = []
    if checks[0].name == "mean":
        mean, *checks = checks
        reasons.append(
            f"Its mean is {decimal(value_of(judge.judge_mean))}, against "
            f"{decimal(value_of(judge.reference_mean))} for {wording.reference}."
        )
        reasons.append(_equivalence(mean, decision, "That gap"))
    if deciding := [check for check in checks if check.outcome == decision.outcome]:
        widest = max(deciding, key=lambda check: abs(check.estimate.value or 0))
        name = f"share of {levels[1]}" if widest.name == "rate" else widest.name
        of_levels = [_equivalence(widest, decision, f"The gap in the {name}")]
        if len(deciding) > 1:
            of_levels.append(f"The same goes for {plural(len(deciding) - 1, 'other level')}.")
        return of_levels + reasons if decision.outcome == "fail" else reasons + of_levels
    return reasons


def _to_settle(decision: Decision, analysis: Analysis) -> list[str]:
    """Say what would settle an inconclusive decision."""
    if decision.withheld_because == "chance":
        return [_BY_CHANCE]
    if decision.stricter_confidence:
        clusters = Wording.of(analysis.study.gold).clusters
        few = "items" if decision.withheld_because == "few items" else clusters
        level = level_text(decision.stricter_confidence)
        withheld = f"But with so few {few} a pass must also hold at {level}, and it does not."
        return [withheld, *_more_labels(decision, analysis)]
    if decision.needed or decision.is_beyond_pool or analysis.look.is_queue:
        return [*_more_labels(decision, analysis)]
    unsettled = [check for check in decision.checks if check.outcome == "inconclusive"]
    if not all(check.worst_case_interval for check in unsettled):
        return []
    if any(check.imputed for check in unsettled):
        return ["More labels will not settle it until the failed judgements are mended."]
    return [NO_FORECAST]


def _more_labels(decision: Decision, analysis: Analysis) -> Iterator[str]:
    """Give the range of labels that are needed, and say where the pool falls short of it."""
    remainder, clusters = analysis.remainder, Wording.of(analysis.study.gold).clusters
    if analysis.look.is_queue:
        return
    if needed := decision.needed:
        people, more = "", f"{forecast(*needed.labels_range)} more labels"
        if needed.clusters and is_practical(needed.labels):
            people = f" from {needed.clusters:,} new {clusters}"
        if is_practical(needed.labels) and needed.items != remainder.items:
            more += f" ({needed.labels:,}{people}, if the estimate holds)"
        yield f"Settling it would probably take {more}."
    if decision.is_beyond_pool or (needed and needed.is_capped):
        yield pool_limit(remainder.items or 0, may_settle=needed is not None)
    if needed and remainder.clusters is not None and (needed.clusters or 0) > remainder.clusters:
        few = f"only {remainder.clusters:,}" if remainder.clusters else "no"
        yield f"The pool has {few} other {clusters}, and more items from the same ones add less."


def _conclusion(decision: Decision) -> Iterator[str]:
    """Say what is shown with no more labels: the least that each open figure can be."""
    bounds = []
    for check in decision.checks:
        if check.outcome == "inconclusive" and check.worst_case_interval:
            low, name = check.worst_case_interval[0], check.name.replace("kappa", "κ")
            below = f"its κ is at most {decimal(-low)} below the ceiling"
            bounds.append(below if name == "gap" else f"its {name} is at least {decimal(low)}")
    if bounds:
        yield f"With no more labels, what can be claimed is that {' and '.join(bounds)}."


def _for_this_pool(decision: Decision, analysis: Analysis, verbs: Mapping[str, str]) -> list[str]:
    """Give the decision that leaves new clusters out of the claim."""
    if decision.outcome != "inconclusive":
        clusters = Wording.of(analysis.study.gold).clusters
        return [f"For this pool alone, and not for new {clusters}, {verbs[decision.outcome]}."]
    more = ""
    if decision.needed and analysis.remainder.items:
        more = f"; {forecast(*decision.needed.labels_range)} more labels from it may settle that"
    return [f"For this pool alone it is inconclusive too{more}."]


def obstacle(analysis: Analysis) -> str:
    """Say what must be mended before any figure about a judge is relied on, if anything."""
    decisions = analysis.decisions
    if broken := [name for name in decisions if decisions[name].broken]:
        return f"mend the failed judgements of {listing(broken)} and run this again"
    if analysis.study.gold.design.is_undeclared:
        return "say how the labelled items were chosen, and run this again"
    if not analysis.study.references:
        return "have people label some of the items (judgekit round new), to test the judges"
    if any(d.agreement.overturned_by or d.rates.overturned_by for d in decisions.values()):
        return NAME_THE_PEOPLE
    return ""


def wants_labels(analysis: Analysis) -> bool:
    """Say whether the next step is to label more items, because no judge passes yet."""
    decisions = [decided.agreement for decided in analysis.decisions.values()]
    if analysis.is_audit or obstacle(analysis) or any(d.outcome == "pass" for d in decisions):
        return False
    is_open = any(d.outcome == "inconclusive" and not d.is_beyond_pool for d in decisions)
    return is_open and analysis.remainder.items != 0


def next_step(analysis: Analysis, after_pass: str | None = None) -> str:
    """Say what to do now, in a few words. ``after_pass`` is the advice if a judge passes."""
    decisions = analysis.decisions
    if not decisions and len(analysis.study.references) > 1 and not analysis.reference.items:
        return "have two raters label the same items, and run this again"
    if not decisions:
        return "name a judge with --judge to get a decision on it"
    if step := obstacle(analysis):
        return step
    look, outcomes = analysis.look, {decided.agreement.outcome for decided in decisions.values()}
    plan = f"--looks {look.planned} " if look.planned > 1 else ""
    again = f"run this again with {plan}--look {look.number + 1}"
    if "pass" in outcomes:
        return after_pass or "check that it holds in each part of your data with --by COLUMN"
    if wants_labels(analysis):
        return f"label more items, and {again}"
    if "inconclusive" in outcomes:
        return f"settle for the bound above; or add items to the pool, label them, and {again}"
    return "mend the rubric or try another model"


def warnings(analysis: Analysis, *, were_run: Collection[str] = ()) -> list[str]:
    """List the signs that a figure, though rightly computed, may not mean what it seems to."""
    copied = partial(_copied_labels, were_run=were_run)
    signs = (_weak_ceiling, _outlying_raters, _uneven_strata, copied, _missing_verdicts)
    return [warning for sign in signs for warning in sign(analysis)]


def _weak_ceiling(analysis: Analysis) -> Iterator[str]:
    ceiling = analysis.reference.kappa.value
    passed = any(decided.agreement.outcome == "pass" for decided in analysis.decisions.values())
    if passed and ceiling is not None and ceiling < _WEAK_CEILING:
        yield (
            f"The ceiling is only {decimal(ceiling)}, so matching it proves little. "
            "Sharpen the rubric, or set a floor with --min-kappa."
        )


def _outlying_raters(analysis: Analysis) -> Iterator[str]:
    study, kappas = analysis.study, defaultdict[str, list[Estimate]](list)
    for pair in analysis.pairs:
        kappa = pair.headline_kappa(study.scale)
        if pair.b in study.references and pair.items >= _MIN_ITEMS and kappa.value is not None:
            kappas[pair.a].append(kappa)
            kappas[pair.b].append(kappa)
    typical_best = median([max(map(value_of, own)) for own in kappas.values()] or [0])
    if outlying := [
        name for name, own in kappas.items() if all((k.high or 1) < typical_best / 2 for k in own)
    ]:
        yield (
            f"{listing(outlying)} agreed with no other rater half as well as they did with each "
            "other, which lowers the ceiling. Check those labels, or leave them out with --raters."
        )


def _uneven_strata(analysis: Analysis) -> Iterator[str]:
    """The weights are right for all the labelled items, but not for a rater's part of them."""
    study, design = analysis.study, analysis.study.gold.design
    if design.strata is None:
        return
    shares, uneven = design.shares(), []
    whole = np.bincount(design.strata, shares)
    for name, labels in study.labels.items():
        if len(labels.items) < _MIN_ITEMS or study.gold.ratings.raters[name].role == "adjudicated":
            continue
        own = np.bincount(design.strata[labels.items], shares[labels.items], len(whole))
        covered = own[whole > 0] / whole[whole > 0]
        lopsided = np.abs(own / own.sum() - whole).max() > len(labels.items) ** -0.5
        if lopsided and covered.min() < covered.max() / 2:
            uneven.append(name)
    if uneven:
        yield (
            f"{listing(uneven)} labelled some strata far more fully than others, so figures that "
            "use those labels, the ceiling among them, lean towards those strata."
        )


def _copied_labels(analysis: Analysis, *, were_run: Collection[str]) -> Iterator[str]:
    """Only a column can be a copy. Verdicts that have a fingerprint came from a run."""
    columns = {name for name, judge in analysis.judges.items() if not judge.fingerprints}
    for pair in analysis.pairs:
        identical = pair.items >= _MIN_ITEMS and pair.alpha.value == 1
        if identical and pair.a in analysis.study.references and pair.b in columns - {*were_run}:
            yield (
                f"{pair.b} matches {pair.a} on every item. Check that its column is not a "
                "copy of those labels."
            )


def _missing_verdicts(analysis: Analysis) -> Iterator[str]:
    for name, judge in analysis.judges.items():
        share = judge.missing / max(judge.missing + judge.items, 1)
        if share > analysis.acceptance.max_failed:
            yield (
                f"{name} has no verdict on {percent(share)} of the labelled items. If that is "
                "because it failed on them, these figures flatter it: give those the status error."
            )
