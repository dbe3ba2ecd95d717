"""The result of `score_persona`, its report, and its table of fields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from judgekit.agreement.means import ClusteredMean, direction
from judgekit.errors import listing, plural
from judgekit.formats.csv import write_csv
from judgekit.memory.persona.judging import FINDINGS, Audit, ProfileMatch, Systems
from judgekit.memory.persona.metrics import MEASURES, PersonaMetrics, ProfileScore, SystemScores
from judgekit.memory.scoring.report import (
    DIRECTIONS,
    UNCORRECTED,
    YES_IF_HIGHER,
    bonferroni_note,
    means_plot,
    means_table,
    missing_caveat,
)
from judgekit.memory.scoring.result import InstrumentResult
from judgekit.report.blocks import Block, Section, Table, Title, Verdict
from judgekit.report.numbers import cell, percent, why_undefined

FIELDS_FILE = "fields.csv"

_MAJORITY = 0.5
_TITLES = {"f1": "F1", "agreement": "agreement of runs", "to_review": "to review"}
#: The share of the matches that may hang on the last candidate before more are called for.
_MAX_MARGINAL = 0.01


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PersonaResult(InstrumentResult):
    """How each system's profiles stand against the reference, each other and the conversations.

    In JSON, each of ``systems`` is a `SystemScores`. ``comparisons`` has each further system's F1
    less the first's, paired and averaged by person, and ``agreement`` has the F1 between the first
    runs of every two systems.
    """

    metrics: PersonaMetrics
    #: The fields that each field was tried against, and the turns for each claim of an audit.
    candidates: int
    turns: int | None
    #: The metrics that had input, but no judge.
    unjudged: Sequence[str]

    def own_figures(self) -> Mapping[str, object]:
        metrics = self.metrics
        return {
            "people": metrics.people,
            "systems": metrics.systems,
            "comparisons": [
                {"a": name, "b": next(iter(metrics.systems)), "confidence": metrics.confidence}
                | {"differences": {"f1": difference}, "decision": direction(difference)}
                for name, difference in metrics.f1_differences.items()
            ],
            "agreement": [{"a": a, "b": b, "f1": f1} for (a, b), f1 in metrics.agreement.items()],
            "shortlist": {"candidates": self.candidates, **asdict(metrics.shortlist)},
            "turns": self.turns,
        }

    def own_findings(self) -> Iterator[Block]:
        metrics, systems = self.metrics, self.metrics.systems
        runs = plural(sum(scores.runs for scores in systems.values()), "run")
        yield Title("Personas", f"{runs}, of {plural(metrics.people, 'person')}")
        verdicts = [
            _comparison_verdict(name, next(iter(systems)), difference)
            for name, difference in metrics.f1_differences.items()
        ] or [_verdict(name, scores) for name, scores in systems.items()]
        caveat = [UNCORRECTED] if self.run.corrections.requested else []
        yield from (replace(each, reasons=[*each.reasons, *caveat]) for each in verdicts)
        yield from _tables(metrics)

    def own_notes(self) -> Iterator[str]:
        counts = self.metrics.shortlist
        if counts.considered < counts.pairs:
            yield (
                f"Each field was tried against the {self.candidates} spelled most like it: "
                f"{counts.considered:,} of {counts.pairs:,} pairs. A match among the rest is "
                "missed, so more --candidates can only raise the figures."
            )
        if self.unjudged:
            yield f"No judge was given for {', '.join(self.unjudged)}."
        yield from self.reading_notes
        if turns := self.turns:
            yield f"A claim is unsupported if the {turns} turns found for it do not bear it out."
        yield from bonferroni_note(len(self.metrics.f1_differences))
        if self.run.corrections.requested:
            yield "A gold set corrects the shares of all judged items, and no system's figure."
        yield "These figures are pooled over fields."

    def own_warnings(self) -> Iterator[str]:
        yield from self.reading_warnings
        for system, own in self.metrics.systems.items():
            for people, problem, figures in (
                (own.missing, "in the reference, and lacking from some run", "Those runs' figures"),
                (own.unjoined, "not in the reference", "Precision, recall and F1"),
                (own.unaudited, "not in the corpus", "The audit's shares"),
            ):
                if people:
                    yield (
                        f"People of {system} who are {problem}: {len(people):,} "
                        f"({listing(people, 5)}). {figures} leave them out."
                    )
        counts = self.metrics.shortlist
        if counts.marginal > _MAX_MARGINAL * counts.matched:
            yield (
                f"{counts.marginal:,} of {counts.matched:,} matches came from a field's last "
                "candidate, so others probably lie beyond it. "
                f"Pass --candidates {2 * self.candidates}."
            )

    def own_next_step(self) -> str:
        if self.run.corrections.requested:
            return "check the judge against the same labels: judgekit calibrate GOLD"
        return super().own_next_step()

    def methods(self) -> str:
        matching = (
            f"A judge compared each field with the {self.candidates} most alike in spelling, and "
            "fields were paired one to one by a maximum matching. "
        )
        audit = f"A judge held each claim against the {self.turns} turns that BM25 found for it. "
        used = (matching if self.metrics.has_matches else "") + (audit if self.turns else "")
        return f"{used}Intervals were clustered by person, whose runs counted as one."


def write_fields(
    folder: Path, systems: Systems, matches: Sequence[ProfileMatch], audit: Audit
) -> None:
    """Write each rebuilt field, with whether the reference matched it and what the audit found.

    ``matched`` is 1, 0 or blank. Where two fields compete for one match, either may get it.
    """
    matched = {
        (*m.pair.run, m.pair.person): m.matching.first for m in matches if not m.pair.against
    }
    rows = []
    for system, runs in systems.items():
        for run, person in [(name, who) for name in runs for who in runs[name]]:
            owner = {"person": person, "system": system, "run": run}
            fields = sorted(runs[run][person])
            values = matched.get((system, run, person), np.full(len(fields), np.nan))
            for field, value in zip(fields, values, strict=True):
                level = audit.get((person, field), np.nan)
                finding = None if np.isnan(level) else FINDINGS[int(level)]
                rows.append({**owner, "field": field, "matched": value, "audit": finding})
    write_csv(folder / FIELDS_FILE, rows)


def _verdict(system: str, scores: SystemScores) -> Verdict:
    """Decide on the best evidence there is: the reference, the conversations, or other runs."""
    if (mean := scores.matching["f1"]).is_scored:
        claim, size = "get more of a profile right than wrong", "F1 is {}, against a bar of 50%."
    elif (mean := scores.audit["supported"]).is_scored:
        claim, size = "have support for most of its claims", "The supported share is {}."
    else:
        mean = scores.matching["agreement"]
        claim, size = "repeat most of its fields", "F1 between its runs is {}."
    reasons = _reasons(size, mean, "share", _MAJORITY)
    if (share := scores.matching["precision"].pooled.value) and share < 1:
        reasons.append(f"It adds {100 * (1 / share - 1):.0f} fields for each 100 that it recovers.")
    badge = YES_IF_HIGHER[direction(mean, _MAJORITY)]
    return Verdict(f"Does {system} {claim}?", badge, reasons=reasons)


def _comparison_verdict(name: str, first: str, mean: ClusteredMean) -> Verdict:
    reasons = _reasons("The difference is {} points, averaged by person.", mean, "points", 0)
    return Verdict(f"F1 of {name} against {first}:", DIRECTIONS[direction(mean)], reasons=reasons)


def _reasons(template: str, mean: ClusteredMean, form: str, level: float) -> list[str]:
    if mean.pooled.value is None:
        return [f"It is undefined: {mean.pooled.reason}."]
    return [template.format(cell(mean.pooled, form)), *missing_caveat(mean, level)]


def _tables(metrics: PersonaMetrics) -> Iterator[Block]:
    """First a row for each system, pooled over fields; then each figure in full, and profiles."""
    systems, detail = metrics.systems, list[Block]()
    groups = {
        "Matched fields": {name: each.matching for name, each in systems.items()},
        "Claims against the conversations": {name: each.audit for name, each in systems.items()},
    }
    for title, by_system in groups.items():
        columns = {
            _TITLES.get(key, key): {name: means[key] for name, means in by_system.items()}
            for key in next(iter(by_system.values()))
            if any(means[key].is_scored for means in by_system.values())
        }
        rows = [[n, *(cell(c[n].pooled, "share") for c in columns.values())] for n in systems]
        caption = why_undefined(*(mean.pooled for c in columns.values() for mean in c.values()))
        if columns:
            yield Table(title, ["", *columns], rows, caption)
        detail += [means_table(label, column) for label, column in columns.items()]
    if between := {" and ".join(pair): f1 for pair, f1 in metrics.agreement.items()}:
        yield means_table("Agreement between systems' first runs", between)
    plotted = {
        f"{_TITLES.get(key, key)}: {name}": scores.matching[key]
        for key in MEASURES
        for name, scores in systems.items()
        if scores.matching[key].items
    }
    plots = [means_plot("Against the reference", "share", plotted)] if plotted else []
    yield Section("Pooled and by person", [*plots, *detail])
    if tables := [_profiles(name, own.profiles) for name, own in systems.items() if own.profiles]:
        yield Section("Each profile", tables, "folded")


def _profiles(system: str, profiles: Sequence[ProfileScore]) -> Table:
    rows = [
        [p.person, p.run]
        + [f"{count:,}" for count in (p.fields, p.reference_fields, p.matched, p.undecided)]
        + ["undefined" if x is None else percent(x) for x in (p.precision, p.recall, p.f1)]
        for p in profiles
    ]
    counts = ["fields", "in reference", "matched", "undecided"]
    return Table(system, ["person", "run", *counts, "precision", "recall", "F1"], rows)
