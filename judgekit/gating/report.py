"""A gate's report: its tables, plots and lists, its JUnit tests, and its methods for a paper.

A figure has one interval throughout a report. If a check tests it, that is the check's interval,
and otherwise it is the one at ``--confidence``. The JSON has both.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from judgekit.agreement.sequential import alpha_spending
from judgekit.calibration.report.methods import intervals_sentence, sample
from judgekit.data.estimate import Estimate
from judgekit.dataset.methods import LabelSource
from judgekit.errors import plural
from judgekit.gating.checks import PROBE_DECISIONS, GateCheck, slice_name
from judgekit.gating.comparison import Comparison
from judgekit.gating.figures import FLIP_KINDS, PairedFigure
from judgekit.gating.pair import ROUNDING_ERROR
from judgekit.gating.pool import PooledPair
from judgekit.gating.reasons import check_sentence, confidence_level, signed, unit
from judgekit.probing.report import describe_finding
from judgekit.report import junit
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
from judgekit.report.numbers import cell, decimal, marks, why_undefined
from judgekit.report.paper import fingerprinted
from judgekit.report.systems import ScoreForm, why_unscored
from judgekit.report.wording import AGREEMENT, Wording

if TYPE_CHECKING:
    from judgekit.gating.result import Gate, GateResult

QUESTION = "May the candidate replace the baseline?"
BADGES = AGREEMENT | {"broken": Badge("BROKEN", "bad")}
_NO_ALARM = "no alarm"
_FLIP_TITLES = {"broken": "Broken", "fixed": "Fixed", "other": "Flipped, neither fixed nor broken"}
_JUNIT_STATUSES: dict[str, junit.Status] = {"pass": "passed", "fail": "failure", "broken": "error"}

_MAX_FLIPS = 25
_MAX_REVERSALS = 5
#: With more figures than this, as on a scale of many levels, the rates are not plotted.
_MAX_PLOTTED_FIGURES = 4
#: A candidate that passes with a kappa below this gets a warning.
_WEAK_KAPPA = 0.2
#: So many candidates tried on one test split get a warning.
_MANY_CANDIDATES = 10


def blocks(gate: "Gate", *, show_text: bool) -> list[Block]:
    """Return the whole report, from its title on."""
    comparison, assessment = gate.comparison, gate.assessment
    report: list[Block] = [
        title(comparison),
        *comparison.roles.blocks(),
        Verdict(QUESTION, BADGES[gate.decision], gloss(gate), gate.reasons),
    ]
    if gate.figures:
        report.append(figure_table(comparison, gate.figures, assessment.checks))
    notes = [note for note in gate.policy_notes if note.kind != "warning"]
    notes += [Note(warning, "warning") for warning in gate.warnings]
    return report + evidence(gate, notes, show_text=show_text)


def gloss(gate: "Gate") -> str:
    """Return what the headline must add to the decision."""
    if gate.shown_loss:
        return f"but shown to be worse, by {gate.shown_loss}"
    return "which only warns" if gate.only_warns else ""


def evidence(gate: "Gate", notes: Sequence[Note] = (), *, show_text: bool) -> list[Block]:
    """Return what follows the decision and its table, with ``notes`` after the summary."""
    comparison, assessment = gate.comparison, gate.assessment
    report: list[Block] = [*map(Note, _summary(gate)), *notes, *_plots(gate)]
    if assessment.slices:
        report.append(_slice_table(gate))
    if assessment.systems:
        report += _system_blocks(gate)
    if comparison.notes:
        report.append(Note(" ".join(comparison.notes), "aside"))
    if gate.flips:
        report.append(Section("Flips", [*_flip_lists(gate, show_text=show_text)]))
    if assessment.checks:
        report.append(Section("Checks", [_check_table(gate)], "folded"))
    return report


def title(comparison: Comparison) -> Title:
    """Name the two judges, and say what they were compared on."""
    gold, (baseline, candidate) = comparison.dataset.gold, comparison.sides
    wording, facts = Wording.of(gold), [plural(gold.design.size, "item")]
    if clusters := gold.design.cluster_count:
        facts[0] += f" from {clusters:,} {wording.clusters}"
    facts.append(f"against {wording.counted}" if gold.ratings.having("reference") else "unlabelled")
    if gold.design.weights is not None:
        facts.append("weighted")
    return Title(f"{candidate.name} in place of {baseline.name}", ", ".join(facts))


def weak_pass_warning(gate: "Gate") -> Iterator[str]:
    """Warn where a candidate passes only because the baseline is as poor."""
    kappa = gate.figures["kappa"].candidate.value if "kappa" in gate.figures else None
    if gate.decision == "pass" and kappa is not None and kappa < _WEAK_KAPPA:
        yield (
            f"The candidate's κ is only {decimal(kappa)}, so being no worse than the baseline "
            "proves little. Set a floor with --min-kappa."
        )


def reuse_note(tried: int) -> Note:
    """Say how many candidates a test split has seen. Each is another chance of a false pass."""
    if tried < _MANY_CANDIDATES:
        return Note(f"{plural(tried, 'candidate')} tried on these items so far.")
    false_pass = 1 - (1 - alpha_spending(look=1, planned=1)) ** tried
    return Note(
        f"{tried:,} candidates have been tried on these items, which wears them out: were each "
        f"worse by the margin, the chance that one passed could be {false_pass:.0%}. "
        "Label a fresh test split, and tune on dev.",
        "warning",
    )


def _summary(gate: "Gate") -> Iterator[str]:
    if pair := gate.comparison.pair:
        counts = gate.flip_counts
        flipped = f"{len(gate.flips):,} of {plural(int(pair.judged.sum()), 'verdict')} flipped"
        if pair.has_reference and gate.flips:
            flipped += f": {counts['fixed']:,} fixed and {counts['broken']:,} broken"
        yield f"{flipped}."
    if pool := gate.comparison.pool:
        name, figure = next(iter(gate.pool_figures.items()))
        shifts = [check for check in gate.assessment.checks if check.kind == "shift"]
        suffix = " points" if figure.is_share else ""
        change = _Tested.of(gate.comparison, shifts).change_cell(name, figure, suffix)
        yield (
            f"With the unlabelled items, {pool.flipped.sum():,} of {pool.judged.sum():,} flipped, "
            f"and the {name} moves by {change}."
        )
    if gate.changes:
        yield f"Changed: {'; '.join(gate.changes)}."


# Tables and plots


def _value_form(is_share: bool) -> str:
    return "share" if is_share else "coefficient"


def _change_form(is_share: bool) -> str:
    return "points" if is_share else "difference"


@dataclass(frozen=True, slots=True)
class _Tested:
    """The checks on one set of items, by name, whose intervals a table of those items shows."""

    checks: Mapping[str, GateCheck]
    #: The level of the report's other intervals. An interval at any other level is marked.
    confidence: float

    @staticmethod
    def of(comparison: Comparison, checks: Iterable[GateCheck], part: str = "") -> "_Tested":
        by_name = {check.name: check for check in checks if check.part == part}
        return _Tested(by_name, comparison.options.intervals.confidence)

    def cell(self, name: str, estimate: Estimate, form: str, suffix: str = "") -> str:
        """Return an estimate, with the interval of the check of this name if there is one."""
        check = self.checks.get(name)
        if not (check and check.worst_case_interval and _same_value(check.estimate, estimate)):
            return cell(estimate, form) + suffix
        is_usual = math.isclose(check.pair.confidence, self.confidence)
        level = "" if is_usual else f" at {confidence_level(check)}"
        return cell(check.worst_case_estimate, form) + suffix + level

    def change_cell(self, name: str, figure: PairedFigure, suffix: str = "") -> str:
        check_name = "difference" if name == "kappa" else f"shift in the {name}"
        return self.cell(check_name, figure.change, _change_form(figure.is_share), suffix)


def _same_value(a: Estimate, b: Estimate) -> bool:
    """A floor may count other items than the table does, and is then about another figure."""
    return a.value is not None and b.value is not None and abs(a.value - b.value) < ROUNDING_ERROR


def _intervals_label(comparison: Comparison) -> str:
    return f"[{comparison.options.intervals.percent} intervals]"


def figure_table(
    comparison: Comparison, figures: Mapping[str, PairedFigure], checks: Sequence[GateCheck]
) -> Table:
    """Return each figure for both judges and its change, with the reference's in the caption."""
    kappa = "quadratic κ" if comparison.pair and comparison.pair.study.scale.graded else "κ"
    # Where there is a pool, it is the pool's shift that is tested.
    checks = [check for check in checks if not (comparison.pool and check.kind == "shift")]
    tested = _Tested.of(comparison, checks)
    rows, of_reference = [], []
    for name, figure in figures.items():
        form = _value_form(figure.is_share)
        candidate = tested.cell(name, figure.candidate, form)
        cells = cell(figure.baseline, form), candidate, tested.change_cell(name, figure)
        rows.append([kappa if name == "kappa" else name, *cells])
        if figure.reference and figure.reference.value is not None:
            of_reference.append(f"the {name} is {cell(figure.reference, form)}")
    reference = Wording.of(comparison.dataset.gold).reference
    caption = f"For {reference}, {', '.join(of_reference)}. " if of_reference else ""
    if (pooled := PooledPair.of(comparison)) and pooled.by_regression and not pooled.is_queue:
        caption += "The change in κ uses the unlabelled items too, so its row need not add up. "
    estimates = (e for f in figures.values() for e in (f.baseline, f.candidate, f.change))
    header = [_intervals_label(comparison), "baseline", "candidate", "change"]
    return Table("", header, rows, (caption + why_undefined(*estimates)).strip())


def kappa_cells(gate: "Gate") -> list[str]:
    """Return each judge's kappa, and its change with the interval that decides."""
    if not (kappa := gate.figures.get("kappa")):
        return ["", "", "unchanged" if gate.is_unchanged else "no labels"]
    values = (kappa.baseline.value, kappa.candidate.value)
    change = _Tested.of(gate.comparison, gate.assessment.checks).change_cell("kappa", kappa)
    return [*("undefined" if value is None else decimal(value) for value in values), change]


def _plots(gate: "Gate") -> Iterator[IntervalPlot]:
    comparison = gate.comparison
    differences = {
        check.part or "all items": check.worst_case_estimate
        for check in gate.assessment.checks
        if check.kind == "difference"
    }
    if marked := marks(differences):
        limit = next(check.lower for check in gate.assessment.checks if check.kind == "difference")
        yield IntervalPlot(
            title="The change in agreement",
            axis="the candidate's κ minus the baseline's, with the interval that decides",
            marks=marked,
            lines={"no change": 0, "margin": limit},
        )
    for name, figure in gate.figures.items():
        if figure.reference is None or len(gate.figures) > _MAX_PLOTTED_FIGURES:
            continue
        reference = {Wording.of(comparison.dataset.gold).reference: figure.reference}
        judges = {"baseline": figure.baseline, "candidate": figure.candidate}
        if marked := marks(reference, is_reference=True) + marks(judges):
            axis = f"{name} {_intervals_label(comparison)}"
            yield IntervalPlot(
                title=f"The {name}", axis=axis, marks=marked, percent=figure.is_share
            )


def _check_table(gate: "Gate") -> Table:
    rows: list[list[str | Badge]] = [
        [
            AGREEMENT[check.outcome] if check.is_binding else _NO_ALARM,
            check_sentence(check, gate.comparison),
        ]
        for check in gate.assessment.checks
    ]
    return Table("", ["outcome", "check"], rows)


def _slice_table(gate: "Gate") -> Table:
    options, rows = gate.comparison.options, list[list[str | Badge]]()
    every_name = dict.fromkeys(name for figures in gate.slice_figures.values() for name in figures)
    names = [name for name in every_name if name not in ("precision", "recall")][:2]
    failed = {check.part for check in gate.assessment.checks if check.outcome == "fail"}
    for value, pair in gate.assessment.slices.items():
        figures, part = gate.slice_figures[value], slice_name(options, value)
        tested = _Tested.of(gate.comparison, gate.assessment.checks, part)
        rows.append(
            [
                *(value, f"{pair.size:,}", f"{pair.flipped.sum():,}"),
                *(tested.change_cell(n, figures[n]) if n in figures else "" for n in names),
                AGREEMENT["fail"] if part in failed else _NO_ALARM,
            ]
        )
    by, changes = options.table.by, [f"change in {name.replace('kappa', 'κ')}" for name in names]
    caption = "A slice fails the gate only if it is shown to, allowing for the number of slices."
    return Table(f"By {by}", [by or "", "items", "flips", *changes, ""], rows, caption)


def _system_blocks(gate: "Gate") -> Iterator[Block]:
    comparison, systems = gate.comparison, gate.assessment.systems
    assert comparison.pair is not None
    gold, reversals = comparison.pair.study.gold, gate.assessment.reversals
    measure, form = next(iter(systems.values())).check.measure, ScoreForm.of(gold)
    assert measure is not None
    assert gold.systems is not None
    survives = {"pass": "yes", "fail": "no", "inconclusive": "not shown"}
    ranked = sorted(systems.items(), key=lambda named: -(named[1].baseline.value or 0))
    rows = []
    for name, score in ranked:
        tested = _Tested.of(comparison, [score.check], score.check.part)
        scores = form.score(score.baseline), form.score(score.candidate)
        change = tested.cell(score.check.name, score.change, _change_form(form.is_share))
        rows.append([name, f"{score.items:,}", *scores, change, survives[score.check.outcome]])
    header = [gold.systems.heading, "items", "baseline", "candidate", "change"]
    limit = signed(measure, ranked[0][1].check.upper).replace("+", "±") + unit(measure)
    caption = f"A score survives if it is shown to move by less than {limit}."
    if unscored := why_unscored((name, score.change) for name, score in ranked):
        caption += f" {unscored}"
    yield Table(f"Each system's {measure.name}", [*header, "survives?"], rows, caption)
    if not reversals:
        yield Note("No two systems change places.")
    nearer = f", which is nearer to what {Wording.of(comparison.dataset.gold).reference} found"
    for reversal in reversals[:_MAX_REVERSALS]:
        yield Note(
            f"{reversal.ahead} and {reversal.behind} change places: the lead of {reversal.ahead} "
            f"goes from {signed(measure, reversal.baseline)} "
            f"to {signed(measure, reversal.candidate)}{unit(measure)}"
            f"{nearer if reversal.towards_reference else ''}.",
            "warning",
        )
    if (more := len(reversals) - _MAX_REVERSALS) > 0:
        yield Note(f"So do {plural(more, 'more pair')}.", "warning")


def _flip_lists(gate: "Gate", *, show_text: bool) -> Iterator[Cases]:
    texts = gate.flip_texts() if show_text else {}
    for kind in FLIP_KINDS:
        if flips := [flip for flip in gate.flips.values() if flip.change == kind]:
            cases = [
                Case(
                    flip.item,
                    f"{flip.baseline} became {flip.candidate}"
                    + (f"; the reference says {flip.reference}" if flip.reference else ""),
                    texts.get(flip.item, {}),
                )
                for flip in flips[:_MAX_FLIPS]
            ]
            more = len(flips) - len(cases)
            caption = f"And {more:,} more, which --json lists." if more else ""
            yield Cases(f"{_FLIP_TITLES[kind]} ({len(flips):,})", cases, caption)


# For CI, and for a paper


def _undecided(gate: "GateResult") -> junit.Status:
    return "skipped" if gate.only_warns else "failure"


def decision_test(gate: "GateResult", detail: Sequence[str]) -> junit.Test:
    """Return the test that stands for the whole decision."""
    status = _JUNIT_STATUSES.get(gate.decision, _undecided(gate))
    return junit.Test("decision", status, f"{gate.decision}: {gate.reasons[0]}", detail)


def junit_tests(gate: "Gate") -> Iterator[junit.Test]:
    """Return one test for the decision, and one for each check and each probe."""
    undecided = _undecided(gate)
    detail = [*gate.reasons, *gate.changes, *gate.warnings, *gate.commands]
    detail += [f"{flip.change}: {flip.item}" for flip in gate.flips.values()]
    yield decision_test(gate, detail)
    for check in () if gate.broken else gate.assessment.checks:
        status = _JUNIT_STATUSES.get(check.outcome, undecided if check.is_binding else "passed")
        yield junit.Test(check.full_name, status, check_sentence(check, gate.comparison))
    for name, finding in gate.probes.items():
        status = _JUNIT_STATUSES.get(PROBE_DECISIONS[finding.status], undecided)
        yield junit.Test(f"probe {name}", status, describe_finding(name, finding))


def methods(comparison: Comparison) -> list[str]:
    """Return the sentences of a paper's methods."""
    if (pair := comparison.pair) is None:
        return ["The judge was unchanged, so nothing was measured."]
    gold, options, rules = pair.study.gold, comparison.options, comparison.options.rules
    old, new = (fingerprinted(side.name, side.fingerprints) for side in comparison.sides)
    sentences = [sample(gold), *LabelSource.of(comparison.dataset).methods()]
    sentences.append(f"The judge {new} was compared with {old}, paired on items.")
    if pair.has_reference:
        kappa = "quadratically weighted κ" if gold.ratings.scale.graded else "κ"
        margin = options.acceptance.kappa_margin
        allowed = margin.percent or f"{margin.amount:g}"
        sentences.append(
            f"It passed only if a one-sided test showed its {kappa} with the labels to be at most "
            f"{allowed} lower, and its rate was not shown to have moved away "
            "from theirs."
        )
        looks = f"{plural(rules.looks, 'planned look')} at the data"
        if max(rules.looks, comparison.look) > 1:
            looks += f"; this was look {comparison.look}"
        rate = f"The test's error rate was 5%, over {looks}."
        sentences.append(comparison.labelling.methods() if comparison.labelling else rate)
    if rules.max_shift:
        sentences.append(f"Its rate was allowed to move by {100 * rules.max_shift:g} points.")
    sentences.append("Failed judgements were counted at their best and worst.")
    sentences.append(intervals_sentence(gold, options.intervals))
    if (pooled := PooledPair.of(comparison)) and pooled.by_regression:
        sentences.append(
            "The difference in κ and its interval come instead from a regression estimator, which "
            f"uses both judges' verdicts on a pool of {plural(pooled.pool.size, 'item')}."
        )
    return sentences
