"""The demo's story, which fits one screen, and behind it the full reports."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from judgekit.calibration.report.summary import confidence_label
from judgekit.calibration.report.verdicts import value_of
from judgekit.calibration.result import Agreement
from judgekit.data.estimate import Estimate
from judgekit.data.judge import CUES
from judgekit.demo.story import DETECTOR_GOLD, PILOT, PILOT_JUDGE, Change
from judgekit.gating.report import BADGES
from judgekit.gating.result import Gate
from judgekit.report.blocks import Badge, Block, Note, Section, Table, Title, Verdict
from judgekit.report.numbers import cell, decimal, percent
from judgekit.report.result import Result

if TYPE_CHECKING:
    from judgekit.demo.result import Demo


def blocks(demo: "Demo", *, show_text: bool) -> list[Block]:
    """Return the whole report, from its title on."""
    story = [
        Title("judgekit demo", "LLM judges say whether a chatbot remembered its user"),
        _against_people(demo.reports[PILOT]),
        _changes(demo.gates),
        *_named_models(demo),
    ]
    behind: dict[str, Result] = {PILOT: demo.reports[PILOT]}
    behind |= {f"Gate: {change.name}": gate for change, gate in demo.gates.items()}
    behind |= {f"Key-free judges on {n}": each for n, each in demo.reports.items() if n != PILOT}
    rest: list[Block] = [
        Note(f"Left out {model}: {why}", "warning")
        for model, why in demo.left_out.items()
        if model not in demo.named
    ]
    rest += [_folded(name, result, show_text=show_text) for name, result in behind.items()]
    rest.append(Section(f"A detector on {DETECTOR_GOLD}", [_detection(demo.detector)], "folded"))
    return [*story, Section("The full reports", rest)]


def _against_people(pilot: Agreement) -> Verdict:
    analysis = pilot.analysis
    judge, decision = analysis.judges[PILOT_JUDGE], analysis.decisions[PILOT_JUDGE].agreement
    reasons = [
        f"On the {judge.items} replies of the {PILOT}, it says yes about as often as two people "
        f"({percent(value_of(judge.judge_rate))} against "
        f"{percent(value_of(judge.reference_rate))}), but often to other replies.",
        f"Its κ with them is {_kappa(judge.kappa)}, and theirs with each other is "
        f"{_kappa(analysis.reference.kappa)}.",
    ]
    if decision.outcome == "inconclusive":
        reasons.append("So few labels cannot show whether it is close enough.")
    return Verdict(
        f"Can {PILOT_JUDGE} stand in for people?", BADGES[decision.outcome], reasons=reasons
    )


def _changes(gates: Mapping[Change, Gate]) -> Table:
    rows: list[list[str | Badge]] = []
    for change, gate in gates.items():
        kappa = gate.figures["kappa"]
        moved = f"{decimal(value_of(kappa.baseline))} to {decimal(value_of(kappa.candidate))}"
        rows.append([change.name, BADGES[gate.decision], moved, cell(kappa.change, "difference")])
    gate = next(iter(gates.values()))
    level = gate.options.intervals.percent
    return Table(
        "Someone changes a judge. Does the gate let the change through?",
        ["the change", "gate", "κ", "change in κ"],
        rows,
        f"Local models' recorded verdicts on {gate.comparison.dataset.gold.design.size} synthetic, "
        f"model-labelled items. The gate passes a change once κ is shown to fall by less than "
        f"{gate.options.acceptance.margin}; if the labels are too few to say, it asks for more. "
        f"Brackets hold {level} intervals.",
    )


def _named_models(demo: "Demo") -> Iterator[Block]:
    """Give the results of the models that the user added, or say why they have none."""
    rows: list[list[str | Badge]] = []
    for name, result in demo.reports.items():
        for model in demo.named if name != PILOT else ():
            if decided := result.analysis.decisions.get(model):
                badge = BADGES["broken" if decided.broken else decided.agreement.outcome]
                rows.append([model, name, badge, _kappa(result.analysis.judges[model].kappa)])
    if rows:
        header = ["model", "gold set", "agrees?", f"κ [{confidence_label(demo.detector.analysis)}]"]
        yield Table("Your models, against the model-labelled gold sets", header, rows)
    for model in demo.named:
        if model in demo.left_out:
            yield Note(f"Left out {model}: {demo.left_out[model]}", "warning")


def _folded(name: str, result: Result, *, show_text: bool) -> Section:
    title, *rest = result.blocks(show_text=show_text)
    assert isinstance(title, Title)
    rest = [replace(each, depth="folded") if isinstance(each, Section) else each for each in rest]
    return Section(name, [Note(f"{title.text}: {title.subtitle}."), *rest], "folded")


def _detection(detector: Agreement) -> Note:
    judge = detector.analysis.judges[CUES]
    return Note(
        f"Finding rare memory moments ({percent(value_of(judge.reference_rate))} of "
        f"{judge.items:,} synthetic, model-labelled turns), {CUES} has precision "
        f"{cell(judge.precision, 'share')} and recall {cell(judge.recall, 'share')}. "
        f"Try: judgekit detect {DETECTOR_GOLD} --model {CUES} -o moments.jsonl"
    )


def _kappa(kappa: Estimate) -> str:
    """Write a kappa to two places, as its change beside it is."""
    return cell(kappa, "difference").removeprefix("+")
