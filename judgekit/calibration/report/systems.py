"""The part of a report that says whether a judge ranks the systems as the reference does."""

from collections.abc import Iterator, Mapping
from math import comb

from judgekit.agreement.ranking import Ranking, Reversal
from judgekit.agreement.systems import NO_SCORE
from judgekit.calibration.analysis import Analysis
from judgekit.calibration.report.summary import confidence_label, kappa_label
from judgekit.calibration.systems import SystemsAgreement, SystemsAnalysis
from judgekit.data.estimate import Estimate
from judgekit.data.option_group import as_flag
from judgekit.errors import listing, plural
from judgekit.report.blocks import Badge, Block, IntervalPlot, Note, Section, Table, Verdict
from judgekit.report.numbers import cell, decimal, level_text, marks, why_undefined
from judgekit.report.systems import (
    STRENGTHS,
    ScoreForm,
    pairs_text,
    position_sentence,
    why_unscored,
)
from judgekit.report.wording import Wording

RANKINGS: Mapping[Ranking, Badge] = {
    "same": Badge("SAME", "good"),
    "differs": Badge("DIFFERS", "bad"),
    "not_shown": Badge("NOT SHOWN", "open"),
}

#: The most pairs or systems that get a sentence each, and the most rows of a table of pairs.
_MAX_TOLD, _MAX_PAIR_ROWS = 3, 200
#: If one label is rarer than this, a few errors are enough for a low kappa.
_LOPSIDED = 0.05


class SystemsReport:
    """Puts the systems of one question into words."""

    def __init__(self, analysis: Analysis, systems: SystemsAnalysis) -> None:
        self._analysis, self._systems, self._judges = analysis, systems, systems.judges
        self._form, self._kappa = ScoreForm.of(analysis.study.gold), kappa_label(analysis)
        self._reference = Wording.of(analysis.study.gold).reference
        self._is_pairwise = systems.scorer.systems.is_pairwise
        self._level = confidence_label(analysis)
        self.question = f"Would {self._reference} rank the systems the same way?"

    def first_screen(self) -> list[Block]:
        """Give the decision and each system's figures, or with several judges a line for each."""
        if not self._judges:
            return self._reference_alone()
        if len(self._judges) == 1:
            return self._of_judge(*self._judges)
        rows: list[list[str | Badge]] = [
            [name, RANKINGS[own.ranking], cell(own.kendall), f"{len(own.reversals):,}"]
            for name, own in self._judges.items()
        ]
        header = [f"[{self._level} intervals]", "decision", "Kendall τ-b", "pairs reversed"]
        caption = why_undefined(*(own.kendall for own in self._judges.values()))
        notes = [Note(text) for name in self._judges if (text := self.breakdown(name))]
        return [*notes, Table(self.question, header, rows, caption)]

    def sections(self) -> list[Block]:
        """Give each judge's pairs and, where the first screen had no room for them, its figures."""
        sections: list[Block] = []
        for name, own in self._judges.items():
            figures = self._of_judge(name) if len(self._judges) > 1 else []
            if blocks := [*figures, *self._reversals(own), *self._wins(own)]:
                sections.append(Section(f"The systems under {name}", blocks))
        return sections

    def verdict(self, judge: str) -> Verdict:
        own = self._judges[judge]
        gloss = f"and it breaks down on {listing(own.breakdowns, _MAX_TOLD)}" * bool(own.breakdowns)
        if own.ranking == "same":
            gloss = gloss.replace("and", "but", 1)
        reasons = [*filter(None, [self.breakdown(judge)]), *self._reasons(own)]
        if own.kendall.value is not None:
            reasons.append(f"Kendall's τ-b between the two orders is {cell(own.kendall)}.")
        if own.first_position and own.first_position.judge.value is not None:
            reasons.append(position_sentence(own.first_position, self._reference))
        return Verdict(self.question, RANKINGS[own.ranking], gloss, reasons)

    def breakdown(self, judge: str) -> str:
        """Name the systems on which a judge agrees far less than it does on the others."""
        own = self._judges[judge]
        if not own.breakdowns:
            return ""
        (worst, ceiling), *others = own.breakdowns.items()
        kappas = {name: each.kappa for name, each in own.scores.items()}
        rest = [
            k.value for n, k in kappas.items() if n not in own.breakdowns and k.value is not None
        ]
        span = " to ".join(dict.fromkeys(map(decimal, (min(rest), max(rest)))))
        text = (
            f"On {worst}, {judge} breaks down: its {self._kappa} is {cell(kappas[worst])}, against "
            f"{span} on the {'others' if rest[1:] else 'other'}."
        )
        if ceiling.value is not None:
            text += f" There the raters agree with each other at {decimal(ceiling.value)}."
        rate = own.scores[worst].reference.value
        if self._form.is_share and rate is not None and min(rate, 1 - rate) < _LOPSIDED:
            text += " Nearly all its labels are the same, which lowers κ by itself."
        also = listing((f"{name} ({decimal(kappas[name].value or 0)})" for name, _ in others), 6)
        return f"{text} It also does on {also}." if others else text

    def next_step(self) -> str:
        """Say what to do about the systems, or nothing if some judge can be left to rank them."""
        if any(own.ranking == "same" and not own.breakdowns for own in self._judges.values()):
            return ""
        if not (self._judges and self._analysis.study.references):
            return ""
        if not self._systems.scorer.has_score:
            return "name the good labels with --positive, so that each system has a score"
        flag = as_flag("--system", self._systems.scorer.systems.columns)
        return f"correct the judge before you rank these systems, with judgekit estimate {flag}"

    def methods(self) -> Iterator[str]:
        """Describe the comparison of systems, for a paper."""
        scorer = self._systems.scorer
        score = f"their {self._form.name}"
        if self._is_pairwise:
            score = "Bradley-Terry strengths, with a tie as half a win and the raters' median vote"
        paired = "" if scorer.systems.prompts is None else ", pairing them on shared prompts"
        yield f"We compared {plural(len(scorer.systems.names), 'system')} by {score}{paired}."
        for name, own in self._judges.items():
            if own.kendall.value is not None:
                yield (
                    f"Between the orders of {name} and {self._reference}, Kendall's τ-b was "
                    f"{cell(own.kendall)}, and {plural(len(own.reversals), 'pair')} changed places "
                    f"({sum(each.is_shown for each in own.reversals):,} beyond chance, with "
                    "Bonferroni's correction)."
                )

    def _reasons(self, own: SystemsAgreement) -> Iterator[str]:
        if own.withheld_because:
            yield f"No decision is made, as {own.withheld_because}."
            return
        if not self._systems.scorer.has_score:
            yield f"The systems have no scores, as {NO_SCORE}."
            return
        count, tie = comb(len(own.scores), 2), self._form.size(own.test.tolerance)
        if own.ranking == "same":
            pairs = "The pair is" if count == 1 else f"Each of the {count:,} pairs is"
            yield f"{pairs} shown to keep its order, or to be within {tie} of a tie."
        told = [each for each in own.reversals if each.is_shown] or own.reversals
        yield from map(self._reversal, told[:_MAX_TOLD])
        if more := len(own.reversals) - len(told[:_MAX_TOLD]):
            yield f"{plural(more, 'more pair')} {'change' if more > 1 else 'changes'} places."
        sides = [(n, e) for n, each in own.scores.items() for e in (each.reference, each.judge)]
        if unscored := why_unscored(sides):
            yield unscored
        if own.ranking == "not_shown" and (own.kendall.value is not None or not unscored):
            which = (
                "The pair is" if count == 1 else f"Of the {count:,} pairs, {len(own.unsettled):,}"
            )
            verb = "" if count == 1 else " is" if len(own.unsettled) == 1 else " are"
            named = "" if count == 1 else f" ({pairs_text(own.unsettled)})"
            yield (
                f"{which}{verb} not shown to keep the same order, nor to be within {tie} of a "
                f"tie{named}. That takes more labels on those systems."
            )

    def _reversal(self, reversal: Reversal) -> str:
        first, second = (self._form.size(e.value or 0) for e in (reversal.first, reversal.second))
        if (reversal.first.low or 0) <= 0:
            first += ", which may be chance"
        elif not reversal.is_shown:
            second += ", which may be chance"
        return (
            f"By {self._reference}, {reversal.ahead} leads {reversal.behind} by {first}; by the "
            f"judge, it trails by {second}."
        )

    def _of_judge(self, judge: str) -> list[Block]:
        scores = self._judges[judge].scores
        kappas = Table(
            "",
            ["system", "votes" if self._is_pairwise else "items", f"{self._kappa} of {judge}"],
            [[name, f"{each.items:,}", cell(each.kappa)] for name, each in scores.items()],
            why_unscored((name, each.kappa) for name, each in scores.items()),
        )
        if not self._systems.scorer.has_score:
            return [self.verdict(judge), kappas]
        points = {
            (f"{name}: {who}", who != judge): estimate
            for name, each in scores.items()
            for who, estimate in ((self._reference, each.reference), (judge, each.judge))
        }
        return [self.verdict(judge), self._scores(judge), kappas, *self._plot(points)]

    def _scores(self, judge: str) -> Table:
        scores, form = self._judges[judge].scores, self._form
        rows = [
            [name, form.score(each.reference), form.score(each.judge), form.gap(each.bias)]
            for name, each in scores.items()
        ]
        header = [
            f"[{self._level} intervals]",
            self._reference,
            judge,
            "bias" + ", points" * form.is_share,
        ]
        caption = STRENGTHS * self._is_pairwise
        if caption and any(
            (e.judge.value is None) != (e.reference.value is None) for e in scores.values()
        ):
            caption += " The bias is centred on the systems that have both strengths."
        return Table(f"Each system's {form.name}", header, rows, caption)

    def _reference_alone(self) -> list[Block]:
        scores, form = self._systems.reference, self._form
        rows = [[name, form.score(estimate)] for name, estimate in scores.items()]
        caption = f"{STRENGTHS * self._is_pairwise} {why_unscored(scores.items())}".strip()
        header = ["system", f"by {self._reference} [{self._level} interval]"]
        points = {(name, True): estimate for name, estimate in scores.items()}
        return [Table(f"Each system's {form.name}", header, rows, caption), *self._plot(points)]

    def _plot(self, points: Mapping[tuple[str, bool], Estimate]) -> list[Block]:
        """``points`` are keyed by their label, and by whether they are the reference's."""
        drawn = [
            mark
            for (label, is_reference), estimate in points.items()
            for mark in marks({label: estimate}, is_reference=is_reference)
        ]
        axis = f"{self._form.name}, with its {self._level} interval"
        plot = IntervalPlot(title="Systems", axis=axis, marks=drawn, percent=self._form.is_share)
        return [plot] if drawn else []

    def _reversals(self, own: SystemsAgreement) -> list[Block]:
        rows = [
            [
                f"{each.ahead} over {each.behind}",
                *map(self._form.gap, (each.first, each.second, each.move)),
                "yes" if each.is_shown else "no",
            ]
            for each in sorted(own.reversals, key=lambda each: not each.is_shown)[:_MAX_PAIR_ROWS]
        ]
        header = [f"lead{', in points' * self._form.is_share}", self._reference, "judge", "move"]
        caption = (
            f"Intervals are {level_text(own.confidence)}, since all the pairs share the chance "
            f"of a false alarm.{_rest(len(own.reversals))}"
        )
        return [Table("Pairs that change places", [*header, "shown?"], rows, caption)] * bool(rows)

    def _wins(self, own: SystemsAgreement) -> list[Block]:
        rows = [
            [f"{each.a} against {each.b}"]
            + [" / ".join(f"{n:,}" for n in counts) for counts in (each.reference, each.judge)]
            for each in own.wins[:_MAX_PAIR_ROWS]
        ]
        caption = f"A judgement that failed is in no count.{_rest(len(own.wins))}"
        return [
            Table("Wins / losses / ties", ["", self._reference, "judge"], rows, caption)
        ] * bool(rows)


def _rest(pairs: int) -> str:
    return f" The JSON has all {pairs:,}." if pairs > _MAX_PAIR_ROWS else ""
