"""Agreement on several criteria: on which can a judge be trusted, and can it be on them all?

A pass needs every criterion to pass, which is an intersection-union test (Berger, 1982) and needs
no correction. A fail needs only one to fail, so that has a Bonferroni correction.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from judgekit.agreement.decisions import Outcome
from judgekit.agreement.ranking import Ranking
from judgekit.calibration.analysis import Analysis
from judgekit.calibration.cost import Cost, cheapest, over_criteria
from judgekit.calibration.decisions import fails_among
from judgekit.calibration.next_round import Settling
from judgekit.calibration.raters import ReferenceFigures
from judgekit.calibration.report import cost, disagreements
from judgekit.calibration.report.summary import (
    compact_table,
    confidence_label,
    judge_remarks,
    title,
)
from judgekit.calibration.report.systems import RANKINGS
from judgekit.calibration.report.verdicts import look_note, shown_loss
from judgekit.calibration.result import Agreement
from judgekit.calibration.systems import SystemsAgreement
from judgekit.errors import listing
from judgekit.report.blocks import Badge, Block, Note, Table, Title, Verdict
from judgekit.report.criteria import PerCriterion
from judgekit.report.numbers import cell, decimal, why_undefined
from judgekit.report.result import header
from judgekit.report.wording import AGREEMENT, RATES, Wording

_OUTCOMES: Mapping[Outcome, str] = {
    "fail": "It fails on {}.",
    "inconclusive": "It is not yet shown to pass or fail on {}.",
    "pass": "It passes on {}.",
}
_RANKINGS: Mapping[Ranking, str] = {
    "differs": "The order differs on {}.",
    "not_shown": "It is not shown to be the same or to differ on {}.",
    "same": "It is the same on {}.",
}
_GRADED = "κ is quadratic on a graded scale."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CriteriaAgreement(PerCriterion[Agreement], Settling):
    """An `Agreement` for each criterion, and one decision about each judge."""

    def __repr__(self) -> str:
        outcomes = "".join(f"; {name}: {outcome}" for name, outcome in self.decisions.items())
        return f"<Agreement on {listing(self.results)}{outcomes}>"

    @cached_property
    def decisions(self) -> dict[str, Outcome]:
        """Whether each judge agrees with the reference on every criterion."""
        judges = (name for analysis in self._analyses.values() for name in analysis.decisions)
        return {name: self._decide(name) for name in dict.fromkeys(judges)}

    @cached_property
    def costs(self) -> dict[str, Cost]:
        """Each judge's tokens, cost and latency for all the criteria, if any judge has them."""
        return over_criteria([result.costs for result in self.results.values()])

    @property
    def passing(self) -> list[str]:
        """The judges that pass on every criterion."""
        parts = [result.passing for result in self.results.values()]
        return [name for name in self.decisions if all(name in part for part in parts)]

    @property
    def _analyses(self) -> dict[str, Analysis]:
        return {criterion: result.analysis for criterion, result in self.results.items()}

    def _outcomes(self, judge: str) -> dict[str, Outcome]:
        """Each criterion's own decision. One that the judge did not answer is inconclusive."""
        return {
            criterion: a.decisions[judge].agreement.outcome if judge in a.judges else "inconclusive"
            for criterion, a in self._analyses.items()
        }

    def _decide(self, judge: str) -> Outcome:
        outcomes = self._outcomes(judge)
        if set(outcomes.values()) == {"pass"}:
            return "pass"
        failing = (a for criterion, a in self._analyses.items() if outcomes[criterion] == "fail")
        fails = any(
            fails_among(a.study, judge, a.acceptance, a.look, len(outcomes)) for a in failing
        )
        return "fail" if fails else "inconclusive"

    def _systems(self, judge: str) -> dict[str, SystemsAgreement]:
        """A judge's comparison of the systems on each criterion that it answered, with --system."""
        parts = {name: each.systems.judges for name, each in self.results.items() if each.systems}
        return {criterion: judges[judge] for criterion, judges in parts.items() if judge in judges}

    def _ranking(self, judge: str) -> Ranking:
        parts, count = self._systems(judge).values(), len(self.results)
        if sum(each.ranking == "same" for each in parts) == count:
            return "same"
        return "differs" if any(each.differs_among(count) for each in parts) else "not_shown"

    def _systems_json(self, judge: str) -> dict[str, object]:
        rankings = {criterion: each.ranking for criterion, each in self._systems(judge).items()}
        return (
            {"systems": {"ranking": self._ranking(judge), "rankings": rankings}} if rankings else {}
        )

    def _systems_blocks(self, judge: str, who: str) -> list[Block]:
        """Say whether a judge ranks the systems as the reference does, with a line a criterion."""
        parts = self._systems(judge)
        report = next((r for each in self.results.values() if (r := each.systems_report)), None)
        if not (parts and report):
            return []
        overall = self._ranking(judge)
        reasons = [
            sentence.format(listing(names))
            for ranking, sentence in _RANKINGS.items()
            if (names := [name for name, each in parts.items() if each.ranking == ranking])
        ]
        if overall != "differs" and any(each.ranking == "differs" for each in parts.values()):
            reasons.append(
                f"Among {len(self.results)} criteria, so narrow a difference may be a false alarm."
            )
        rows: list[list[str | Badge]] = [
            [
                name,
                RANKINGS[each.ranking],
                cell(each.kendall),
                f"{len(each.reversals):,}",
                listing(each.breakdowns, 3),
            ]
            for name, each in parts.items()
        ]
        columns = ["criterion", "same order?", "systems' τ-b", "pairs reversed", "breaks down on"]
        question = report.question.removesuffix("?")
        return [
            Verdict(f"{who}{question} on every criterion?", RANKINGS[overall], "", reasons),
            compact_table("", columns, rows, why_undefined(*(e.kendall for e in parts.values()))),
        ]

    def agreement_reasons(self, judge: str) -> list[str]:
        """Say on which criteria a judge passes, fails or is undecided."""
        return list(self._reasons(judge))

    def _reasons(self, judge: str) -> Iterator[str]:
        outcomes = self._outcomes(judge)
        absent = [name for name, analysis in self._analyses.items() if judge not in analysis.judges]
        for outcome, sentence in _OUTCOMES.items():
            if names := [n for n in outcomes if outcomes[n] == outcome and n not in absent]:
                yield sentence.format(listing(names))
        if absent:
            yield f"It has no verdicts on {listing(absent)}."
        if "fail" in outcomes.values() and self.decisions[judge] != "fail":
            yield f"Among {len(outcomes)} criteria, so narrow a fail may be a false alarm."

    def summary(self) -> Mapping[str, object]:
        study = next(iter(self._analyses.values())).study
        judges = {
            name: {
                "decision": outcome,
                "decisions": self._outcomes(name),
                "reasons": list(self._reasons(name)),
                "broken": any(
                    a.decisions[name].broken for a in self._analyses.values() if name in a.judges
                ),
            }
            | ({"cost": asdict(self.costs[name])} if name in self.costs else {})
            | self._systems_json(name)
            for name, outcome in self.decisions.items()
        }
        return {
            **header(study.intervals),
            "labelled_by": study.gold.labelled_by,
            "judges": judges,
            **self.settling_json(),
            **({"cheapest_passing": cheapest(self.costs, self.passing)} if self.costs else {}),
        }

    def lead(self) -> Sequence[Block]:
        fullest = max(self._analyses.values(), key=lambda a: a.study.gold.design.size)
        heading, count = title(fullest), len(self.results)
        criteria = f"{count} criteria" if count > 1 else listing(self.results)
        blocks: list[Block] = [Title(f"{heading.text}, on {criteria}", heading.subtitle)]
        blocks += dict.fromkeys(b for each in self.results.values() for b in each.roles.blocks())
        if not self.decisions or fullest.among_judges:
            blocks.append(self._among_raters(fullest))
            for name, result in self.results.items():
                blocks += disagreements.summary(result.disputes, name)
        else:
            question = Wording.of(fullest.study.gold).question.removesuffix("?")
            for judge, outcome in self.decisions.items():
                who = f"{judge}: " if len(self.decisions) > 1 else ""
                asked = f"{who}{question} on {'every criterion' if count > 1 else criteria}?"
                gloss = self._losses(judge) if outcome == "pass" else ""
                blocks += self._systems_blocks(judge, who)
                blocks.append(Verdict(asked, AGREEMENT[outcome], gloss, [*self._reasons(judge)]))
                blocks.append(self._of_judge(judge, fullest))
                blocks += self._remarks(judge)
        blocks += self.queue_blocks()
        if fullest.among_judges:
            blocks.append(Note("No rater is a person: judges can agree and all be wrong."))
        blocks += cost.blocks(self.costs, self.passing)
        first, *others = (each.notes for each in self.results.values())
        if shared := [note for note in first if all(note in notes for notes in others)]:
            blocks.append(Note(" ".join(shared), "aside"))
        return blocks + cost.plot([*self._analyses.values()], self.costs, self.passing)

    def _losses(self, judge: str) -> str:
        losses = {name: shown_loss(analysis, judge) for name, analysis in self._analyses.items()}
        said = "; ".join(f"on {name} {loss}" for name, loss in losses.items() if loss)
        return f"but {said}" if said else ""

    def _remarks(self, judge: str) -> Iterator[Note]:
        """Say what stands in the way of each criterion that is inconclusive."""
        for criterion, outcome in self._outcomes(judge).items():
            analysis = self._analyses[criterion]
            is_open = outcome == "inconclusive" and judge in analysis.judges
            if is_open and (note := judge_remarks(analysis, judge)):
                yield Note(f"On {criterion}, {note.text}")

    def _of_judge(self, judge: str, fullest: Analysis) -> Table:
        rows, kappas = list[list[str | Badge]](), []
        for criterion, result in self.results.items():
            if not (figures := result.analysis.judges.get(judge)):
                continue
            decided, ceiling = result.analysis.decisions[judge], figures.gap_basis
            kappas.append(figures.kappa)
            tau = figures.correlation.kendall.value if figures.correlation else None
            rows.append(
                [
                    criterion,
                    AGREEMENT[decided.agreement.outcome],
                    cell(figures.kappa),
                    cell(ceiling.ceiling) if ceiling else "",
                    RATES[decided.rates.outcome],
                    decimal(tau) if tau is not None else "",
                    _not_applicable(result, judge),
                    f"{decided.failed:,}" if decided.failed else "",
                ]
            )
        columns = ["criterion", "agrees?", "κ", "ceiling", "rates?", "τ-b", "n/a", "failed"]
        return compact_table("", columns, rows, self._caption(fullest, why_undefined(*kappas)))

    def _among_raters(self, fullest: Analysis) -> Table:
        figures: dict[str, ReferenceFigures] = {
            criterion: a.among_judges or a.reference for criterion, a in self._analyses.items()
        }
        rows = [
            [
                name,
                f"{f.items:,}",
                cell(f.kappa),
                cell(f.alpha),
                _not_applicable(self.results[name]),
            ]
            for name, f in figures.items()
        ]
        columns = ["criterion", "labelled twice", "κ", "Krippendorff's α", "n/a"]
        undefined = why_undefined(*(each.kappa for each in figures.values()))
        return compact_table("", columns, rows, self._caption(fullest, undefined))

    def _caption(self, fullest: Analysis, undefined: str) -> str:
        sentences = [f"Intervals are {confidence_label(fullest)}."]
        sentences += filter(None, [look_note(fullest)])
        if any(analysis.study.scale.graded for analysis in self._analyses.values()):
            sentences.append(_GRADED)
        return " ".join([*sentences, undefined])

    @property
    def usual_step(self) -> str:
        """That of the criterion which is furthest from a pass."""

        def distance(criterion: str) -> tuple[bool, int]:
            result = self.results[criterion]
            outcomes = (d.agreement.outcome for d in result.analysis.decisions.values())
            return result.broken, min(map(list(_OUTCOMES)[::-1].index, outcomes), default=0)

        worst = max(self.results, key=distance)
        step = self.results[worst].next_step
        alike = [name for name, result in self.results.items() if result.next_step == step]
        return step if len(alike) == len(self.results) else f"for {listing(alike)}, {step}"


def _not_applicable(result: Agreement, judge: str | None = None) -> str:
    """Count the reference's answers of "not applicable", and then a judge's."""
    counts = result.not_applicable
    by_reference = sum(n for name, n in counts.items() if name not in result.analysis.judges)
    if not counts:
        return ""
    if not judge:
        return f"{sum(counts.values()):,}"
    parts = {"reference": by_reference, "judge": counts.get(judge, 0)}
    return listing(f"{who} {count:,}" for who, count in parts.items() if count)
