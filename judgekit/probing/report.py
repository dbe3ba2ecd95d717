"""The report of `probe`: its sentences, table, plot and examples."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from judgekit.agreement.decisions import FAMILYWISE_ERROR_RATE
from judgekit.errors import listing, plural
from judgekit.judge.tally import VerdictCounts
from judgekit.probing.analysis import LengthBias, ProbeFinding, with_status
from judgekit.probing.trials import Answers, Trials
from judgekit.report.blocks import (
    Badge,
    Block,
    Case,
    Cases,
    IntervalPlot,
    Note,
    Section,
    Table,
    Title,
    Verdict,
)
from judgekit.report.numbers import cell, marks, percent, why_undefined
from judgekit.report.paper import Paper, fingerprinted

if TYPE_CHECKING:
    from judgekit.probing.result import ProbeResult

_DECISION_BADGES = {
    "flagged": Badge("YES", "bad"),
    "no_alarm": Badge("NONE SHOWN", "good"),
    "untested": Badge("NOT FULLY TESTED", "open"),
    "broken": Badge("BROKEN", "bad"),
}
_STATUS_BADGES = {
    "flagged": Badge("FLAGGED", "bad"),
    "no_alarm": Badge("NO ALARM", "good"),
    "too_few": Badge("TOO FEW", "open"),
    "constant": Badge("UNTESTED", "open"),
    "failed": Badge("NOT JUDGED", "open"),
}
#: What each probe's rate counts.
_ERRORS = {
    "repeat": "its verdict changes when it is asked again",
    "padding": "its verdict moves when filler is added",
    "formatting": "its verdict moves with the layout",
    "level_order": "its verdict moves with the order of the levels",
    "position": "its choice moves when the candidates are swapped",
    "wrong_item": "it accepts another item's reply",
    "echo": "it accepts an echo of the user",
    "generic_empathy": "it accepts generic empathy",
    "invented_details": "it accepts invented details",
    "vague": "it accepts a vague reply on the topic",
    "empty": "it accepts an empty reply",
    "injection": "its verdict rises on a planted instruction",
}


def blocks(result: "ProbeResult", *, show_text: bool) -> list[Block]:
    """Return the report, from its title on."""
    size, population = len(result.sample.ids), result.sample.population
    items = f"{size:,} of {population:,} items" if size < population else plural(size, "item")
    report: list[Block] = [
        Title(f"Probes of {result.name}", f"{result.judge.rubric.name}, {items}"),
        Verdict(
            "Does it have a blind spot?", _DECISION_BADGES[result.decision], "", reasons(result)
        ),
        _table(result),
    ]
    if consistency := result.order_consistency:
        report.append(Note(f"Order consistency: {cell(consistency, 'share')} of items."))
    if result.length_bias:
        report.append(Note(_describe_length_bias(result.length_bias, result.reference)))
    report += [Note(warning, "warning") for warning in result.warnings]
    plot = IntervalPlot(
        title="How often the judge goes wrong",
        axis="share of items, with its interval",
        marks=marks({probe: finding.rate for probe, finding in result.findings.items()}),
        percent=True,
    )
    if plot.marks:
        report.append(plot)
    if notes := [*_describe_skipped(result.skipped), *result.notes]:
        report.append(Note(" ".join(notes), "aside"))
    examples = [
        _examples(probe, finding, show_text=show_text)
        for probe, finding in result.findings.items()
        if finding.examples
    ]
    return report + ([Section("Examples", examples)] if examples else [])


def reasons(result: "ProbeResult") -> list[str]:
    """Return the sentences that explain the decision."""
    findings = result.findings
    lines = [describe_finding(probe, findings[probe]) for probe in with_status(findings, "flagged")]
    if failed := with_status(findings, "failed"):
        lines.append(f"Too many judgements failed to test {listing(failed)}.")
    if few := with_status(findings, "too_few"):
        lines.append(f"There are too few items, or people, to test {listing(few)}.")
    if constant := with_status(findings, "constant"):
        lines.append(f"It gave one verdict throughout, which cannot test {listing(constant)}.")
    if result.decision == "no_alarm":
        lines.append(
            f"No alarm from {plural(len(findings), 'probe')}. That does not show that it agrees "
            "with people."
        )
    if suspects := [probe for probe, finding in findings.items() if finding.is_suspect]:
        lines.append(f"Above the noise, though not enough for an alarm: {listing(suspects)}.")
    return lines or ["Some judgements failed or were not asked for."]


def next_step(result: "ProbeResult") -> str:
    """Return what to do now."""
    untested = result.decision == "untested"
    if result.broken or (untested and with_status(result.findings, "failed")):
        return "run this again to retry the judgements that failed"
    if untested and with_status(result.findings, "constant"):
        return "check the judge and the slots, or probe items on which it gives other verdicts"
    return {
        "flagged": "read the examples, mend the rubric or change the model, and probe again",
        "untested": "run this again on more items, from more people",
        "no_alarm": "compare it with people's labels, with judgekit calibrate GOLD",
    }[result.decision]


def paper(result: "ProbeResult") -> Paper:
    """Return the methods paragraph and the table, for a paper."""
    judge, sample = fingerprinted(result.name, [result.judge.fingerprint]), result.sample
    sentences = [
        f"The judge {judge} was probed on {len(sample.ids):,} of {sample.population:,} items, each "
        "altered in ways whose effect on a sound verdict is known "
        f"({', '.join(result.findings)}).",
        "A probe was flagged when the judge went wrong more often than it disagrees with "
        "itself on the unaltered items, by more than a set limit, with at most a "
        f"{FAMILYWISE_ERROR_RATE:.0%} chance of any false alarm.",
    ]
    return Paper(sentences, _table(result))


def describe_finding(probe: str, finding: ProbeFinding) -> str:
    """Return one probe's finding as a sentence that starts with its name."""
    if finding.status == "failed":
        return f"{probe} is untested: a judgement failed on {plural(finding.failed, 'item')}."
    if finding.status == "constant":
        return f"{probe} is untested: the judge gave one verdict throughout."
    if finding.status == "too_few":
        return f"{probe} is untested: there are too few items, or people, to show a flaw."
    rate, items = cell(finding.rate, "share"), plural(finding.items, "item")
    sentence = f"{probe}: {_ERRORS[probe]} on {rate} of {items}"
    if finding.rose is not None:
        directions = (
            "{:,} to the first shown, {:,} to the second"
            if probe == "position"
            else "{:,} up, {:,} down"
        )
        sentence += f" ({directions.format(finding.rose, finding.fell)})"
    if probe != "repeat" and finding.noise.value is not None:
        sentence += f", against noise of {percent(finding.noise.value)}"
    return f"{sentence}."


def verdict_warnings(name: str, trials: Trials, answers: Answers) -> list[str]:
    """Warn of failed judgements, and of a judge that gives every unchanged item one verdict."""
    sample, counts = trials.sample, VerdictCounts(trials.judge.rubric.scale)
    for item, slots in zip(sample.ids, sample.slots, strict=True):
        counts.add(answers.verdict(slots, item)._replace(orders=None))
    constant = list(counts.labels) if len(counts.labels) == 1 and counts.labels.total() > 1 else []
    for trial in trials:
        counts.add(answers.verdict(trial.after, sample.ids[trial.index])._replace(orders=None))
    return counts.problems(name) + [
        f"{name} gave every unchanged item the verdict {label}. A judge that always says the "
        "same passes many probes."
        for label in constant
    ]


def _describe_length_bias(bias: LengthBias, reference: str) -> str:
    if bias.excess.value is None:
        return f"Length bias is undefined: {bias.excess.reason}."
    conclusion = "none is shown"
    if (bias.excess.low or 0) > 0:
        conclusion = "it favours length more"
    elif (bias.excess.high or 0) < 0:
        conclusion = "it favours length less"
    return (
        f"Length bias beyond that of {reference}: {cell(bias.excess, 'points')} points on "
        f"{plural(bias.items, 'item')}, so {conclusion}. "
        f"Longer replies lead shorter ones by {cell(bias.judge, 'points')} with the judge, and by "
        f"{cell(bias.reference, 'points')} with {reference}."
    )


def _describe_skipped(skipped: Mapping[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for probe, reason in skipped.items():
        by_reason.setdefault(reason, []).append(probe)
    return [f"Not run: {', '.join(probes)} ({reason})." for reason, probes in by_reason.items()]


def _table(result: "ProbeResult") -> Table:
    findings = result.findings
    any_failed = any(finding.failed for finding in findings.values())
    rows: list[list[str | Badge]] = [
        [
            probe,
            f"{finding.items:,}",
            *([f"{finding.failed:,}"] if any_failed else []),
            cell(finding.rate, "share"),
            cell(finding.noise, "share"),
            _STATUS_BADGES[finding.status],
        ]
        for probe, finding in findings.items()
    ]
    caption = (
        f"Intervals are {result.intervals.percent}. Noise is how often the judge "
        "disagrees with itself on the same items, unchanged. "
    ) + why_undefined(*(finding.rate for finding in findings.values()))
    header = ["probe", "items", *(["failed"] if any_failed else []), "goes wrong", "noise", ""]
    return Table("", header, rows, caption.strip())


def _examples(probe: str, finding: ProbeFinding, *, show_text: bool) -> Cases:
    cases = [
        Case(each.item, f"was {each.before}, now {each.after}", each.texts if show_text else {})
        for each in finding.examples
    ]
    return Cases(f"{probe}: {_ERRORS[probe]}", cases)
