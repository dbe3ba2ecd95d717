"""The report of `estimate`: its answer, tables, plot, warnings and methods paragraph."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from judgekit.agreement.ppi import NO_VERDICT
from judgekit.data.estimate import Estimate
from judgekit.dataset.heuristics import run_stem
from judgekit.errors import listing, plural
from judgekit.estimation.analysis import MAX_GROUPS_COMPARED, GroupEstimates
from judgekit.estimation.leaderboard import Standing
from judgekit.report.blocks import (
    Badge,
    Block,
    IntervalPlot,
    Note,
    Table,
    Title,
    Verdict,
    is_detail,
)
from judgekit.report.numbers import decimal, marks, percent, why_undefined
from judgekit.report.paper import Paper, fingerprinted, scale_of
from judgekit.report.systems import ScoreForm
from judgekit.report.wording import Wording

if TYPE_CHECKING:
    from judgekit.estimation.result import EstimateResult

BADGES = {
    "corrected": Badge("CORRECTED", "good"),
    "uncorrected": Badge("UNCORRECTED", "open"),
    "incomplete": Badge("INCOMPLETE", "bad"),
}
_NEXT_STEPS = {
    "corrected": "quote the corrected figure; to narrow it, label more with judgekit round",
    "uncorrected": "have people label a sample, with judgekit round new",
    "incomplete": "label the items that nothing speaks for, with judgekit round new",
}
_HIGHER, _NOT_SHOWN = Badge("HIGHER", "good"), Badge("NOT SHOWN", "open")
FEW_LABELS = 20
MAX_GROUPS_NAMED = 4
_MAX_COVERAGE_WARNINGS = 12


class Report:
    """Puts one result into words."""

    def __init__(self, result: "EstimateResult") -> None:
        self._result, self._estimates = result, result.estimates
        self._wording = Wording.of(result.gold)
        self._form = ScoreForm.of(result.gold)
        self._is_rate, self._subject = self._form.is_share, self._form.name
        self._is_clustered = result.estimates[0].pool.clusters is not None
        if self._is_clustered and result.gold.systems and result.gold.design.clusters is None:
            self._wording = replace(self._wording, clusters="prompts")
        self._level = result.intervals.percent

    def blocks(self) -> list[Block]:
        """Return the report, from its title on."""
        result, runs = self._result, self._result.runs
        labels = "no labels"
        if result.labelled:
            labels = f"{result.labelled:,} labelled by {self._wording.counted}"
        name = listing(runs, 3) + "".join(f" ({each})" for each in result.fingerprints[:1])
        notes = list(result.notes)
        if counts := listing(f"{who} ({n:,})" for who, n in result.not_applicable.items()):
            notes.append(
                f"Answered not applicable: {counts}. The figures are for where it applies."
            )
        if len(runs) > 1:
            notes.append(f"An item's verdict is the mean of the judge's {len(runs)} runs.")
        comparisons = self._comparisons() if result.comparisons else []
        return [
            Title(f"Estimate from {name}", f"{plural(result.items, 'item')}, {labels}"),
            *(result.roles.blocks() if result.roles else ()),
            self._answer(),
            *self._tables(),
            self._plot(),
            *(block for block in comparisons if not is_detail(block)),
            *(Note(warning, "warning") for warning in self.warnings()),
            *(Note(note, "aside") for note in notes),
            *filter(is_detail, comparisons),
        ]

    def lines(self) -> list[dict[str, str]]:
        """Return each group's figures by heading, for a table that has several criteria."""
        by = self._result.by
        return [
            {
                **({by: each.name or ""} if by else {}),
                "figure": self._subject,
                "labelled": f"{each.labelled:,}",
                **{name: self._cell(figure) for name, figure in self._columns(each).items()},
            }
            for each in self._estimates
        ]

    def next_step(self) -> str:
        """Return what to do now."""
        if self._result.broken:
            return "mend the failed judgements, and run the judge again"
        return _NEXT_STEPS[self._result.decision]

    def paper(self) -> Paper:
        """Return the methods paragraph and the main table, for a paper."""
        result, wording = self._result, self._wording
        judge, items = fingerprinted(listing(result.runs), result.fingerprints), result.items
        sentences = [
            f"The judge {judge} was asked about {plural(items, 'item')} on {scale_of(result.gold)}."
        ]
        if no_verdict := result.judgements.failed + result.judgements.missing:
            sentences.append(f"Of its judgements, {no_verdict:,} failed or were missing.")
        if result.labelled:
            sentences.append(
                f"Its {self._subject} was corrected by prediction-powered inference, from "
                f"{result.labelled:,} items labelled by {wording.counted}, weighted as they were "
                "drawn."
            )
            sentences += result.source.methods()
        else:
            sentences.append(f"Its {self._subject} is reported without correction for its errors.")
        return Paper([*sentences, *self._intervals_sentences()], self._tables()[0])

    def _intervals_sentences(self) -> Iterator[str]:
        design = "taking items as independent"
        if self._is_clustered:
            design = f"allowing for differences between {self._wording.clusters}"
        method = "a Bayesian bootstrap with a weak prior"
        yield f"Intervals ({self._level}) come from {method}, {design}."
        if (count := len(self._result.comparisons)) > 1:
            yield f"The {count} differences have simultaneous intervals (Bonferroni)."

    def warnings(self) -> list[str]:
        """Return all that a reader must know before trusting the figures."""
        result = self._result
        unlabelled = filter(None, map(self._unlabelled_verdicts, self._estimates))
        warnings = [
            *result.design_warnings,
            *self._missing_verdicts(),
            *self._mixed_judges(),
            *list(unlabelled)[:_MAX_COVERAGE_WARNINGS],
            *self._weak_samples(),
        ]
        if len(self._estimates) > MAX_GROUPS_COMPARED:
            warnings.append(
                f"Pairs of groups are listed only where there are at most {MAX_GROUPS_COMPARED}."
            )
        return warnings

    def _answer(self) -> Verdict:
        result, first, reference = self._result, self._estimates[0], self._wording.reference
        reasons = []
        if result.decision == "uncorrected":
            if not result.by:
                reasons.append(f"By the judge's own count it is {self._cell(first.judge)}.")
            reasons.append(
                "No item has a reference label, so the judge's errors are in every figure here, "
                "and in no interval."
            )
        elif result.decision == "incomplete":
            lacking = [each for each in self._estimates if each.corrected.value is None]
            where = f" for {listing(each.name for each in lacking)}" if result.by else ""
            reasons.append(f"It cannot be corrected{where}: {lacking[0].corrected.reason}.")
        elif result.by:
            reasons.append(
                f"Each corrected figure is what {reference} would find on all its items."
            )
        else:
            population = f"new {self._wording.clusters}" if first.corrected.corpus else "items"
            reasons.append(
                f"On {population} like these, {reference} would find {self._cell(first.corrected)}."
            )
            if first.judge.value is not None:
                reasons.append(f"The judge's own count is {self._number(first.judge.value)}.")
        reasons += self._labels_saved()
        return Verdict(f"What is the {self._subject}?", BADGES[result.decision], "", reasons)

    def _labels_saved(self) -> list[str]:
        known = [each for each in self._estimates if each.labels_saved is not None]
        if not known:
            return []
        if all(each.pool.labelled.all() for each in known):
            return ["Every item here has a label, so the judge adds nothing."]
        labels = sum(each.labelled for each in known)
        saved = sum(each.labels_saved or 0 for each in known)
        if saved < labels / 20:
            return [f"The judge was worth almost no labels: the {labels:,} do about as well alone."]
        return [
            f"The judge was worth about {_two_digits(saved)} more labelled items: without it, it "
            f"would take about {_two_digits(labels + saved)} random ones, not {labels:,}, to do as "
            "well."
        ]

    def _columns(self, estimates: GroupEstimates | Standing) -> dict[str, Estimate]:
        """Return a group's figures under their headings, which are the same for every group."""
        if self._result.decision == "uncorrected":
            return {"judge": estimates.judge}
        alone = "humans alone" if self._result.gold.labelled_by == "human" else "reference alone"
        return {"judge": estimates.judge, alone: estimates.human, "corrected": estimates.corrected}

    def _tables(self) -> list[Table]:
        if not self._is_clustered:
            return [self._table(f"With {self._level} intervals")]
        title = f"For new {self._wording.clusters} like these, with {self._level} intervals"
        return [self._table(title), self._table("For this corpus", for_corpus=True)]

    def _table(self, title: str, *, for_corpus: bool = False) -> Table:
        rows, every_figure = [], []
        for each in self._estimates:
            figures = list(self._columns(each).values())
            if for_corpus:
                figures = [figure.corpus or figure for figure in figures]
            counts = f"{each.pool.size:,}", f"{each.labelled:,}"
            rows.append([each.name or "all", *counts, *map(self._cell, figures)])
            every_figure += figures
        header = [self._result.by or "", "items", "labelled", *self._columns(self._estimates[0])]
        return Table(title, header, rows, why_undefined(*every_figure))

    def _plot(self) -> IntervalPlot:
        points = [
            mark
            for each in self._estimates
            for heading, figure in self._columns(each).items()
            for mark in marks(
                {f"{each.name}: {heading}" if self._result.by else heading: figure},
                is_reference=heading.endswith("alone"),
            )
        ]
        return IntervalPlot(
            title=f"The {self._subject}", axis=self._subject, marks=points, percent=self._is_rate
        )

    def _comparisons(self) -> list[Block]:
        comparisons, clusters = self._result.comparisons, self._wording.clusters
        first, count = comparisons[0], len(comparisons)
        differing = sum(each.differs for each in comparisons)
        basis = "corrected" if first.basis == "corrected" else "judge's uncorrected"
        if count == 1:
            verb = "is" if differing else "is not shown to be"
            reasons = [f"On the {basis} figures, {first.a} {verb} higher than {first.b}."]
        else:
            reasons = [
                f"On the {basis} figures, {differing} of the {count} pairs are shown to differ. "
                f"The intervals are widened so that all {count} hold at once, "
                f"{self._level} of the time."
            ]
        if differing < count:
            reasons.append("A difference that is not shown may still exist.")
        if any(each.shared for each in comparisons):
            reasons.append("Groups are paired on the items that they share.")
        answer = Badge("YES" if differing == count else "SOME", "good") if differing else _NOT_SHOWN
        gloss = f"for new {clusters}" if self._is_clustered else ""

        rows: list[list[str | Badge]] = [
            [
                f"{each.a} over {each.b}",
                *(self._form.gap(gap) for gap in (each.difference, each.difference.corpus) if gap),
                _HIGHER if each.differs else _NOT_SHOWN,
            ]
            for each in comparisons
        ]
        header = [f"new {clusters}", "this corpus"] if first.difference.corpus else ["difference"]
        title = "Differences, in points" if self._is_rate else "Differences"
        caption = why_undefined(*(each.difference for each in comparisons))
        return [
            Verdict(
                f"Do the {'systems' if self._result.gold.systems else 'groups'} differ?",
                answer,
                gloss,
                reasons,
            ),
            Table(title, ["", *header, ""], rows, caption),
        ]

    def _missing_verdicts(self) -> list[str]:
        result, judgements = self._result, self._result.judgements
        causes = dict([*judgements.failures.items(), ("missing", judgements.missing)])
        if not (total := sum(causes.values())):
            return []
        counts = listing(f"{count:,} {cause}" for cause, count in causes.items() if count)
        limit = f"; over the {100 * result.max_failed:g}% allowed to fail" if result.broken else ""
        text = (
            f"{total:,} of {plural(judgements.expected, 'judgement')} gave no verdict "
            f"({counts}{limit}). The judge's figure is over the rest"
        )
        ranges = [
            f"{self._number(ends[0])} to {self._number(ends[1])}"
            + (f" for {each.name}" if result.by else "")
            for each in self._estimates
            if (ends := each.judge_bounds) and self._number(ends[0]) != self._number(ends[1])
        ]
        if ranges:
            text += f"; with them it could be {listing(ranges, MAX_GROUPS_NAMED)}"
        if any(each.value is not None for each in result.corrected):
            text += ". The corrected figure covers those items too"
        return [f"{text}."]

    def _mixed_judges(self) -> list[str]:
        runs, fingerprints = self._result.runs, self._result.fingerprints
        if len(fingerprints) > 1:
            return [f"The verdicts come from {len(fingerprints)} different judges' fingerprints."]
        if len(set(map(run_stem, runs))) > 1:
            return [f"{listing(runs)} were averaged, as runs of one judge."]
        return []

    def _unlabelled_verdicts(self, estimates: GroupEstimates) -> str | None:
        """Warn of the kinds of verdict on which a group with labels has none."""
        if not estimates.labelled:
            return None
        pool, kinds = estimates.pool, []
        for code in np.setdiff1d(pool.classes, pool.classes[pool.labelled]):
            if not estimates.has_coverage_gap and (code == NO_VERDICT or not self._is_rate):
                continue
            verdicts = pool.verdicts[pool.classes == code]
            if code == NO_VERDICT:
                kind = "with no verdict"
            elif self._is_rate:
                kind = f"judged {self._result.gold.ratings.scale.levels[code - 1]}"
            else:
                extremes = np.unique([min(verdicts), max(verdicts)])
                kind = "judged " + " to ".join(f"{value:g}" for value in extremes)
            kinds.append(f"the {plural(len(verdicts), 'item')} {kind}")
        if not kinds:
            return None
        if estimates.corrected_bounds:
            low, high = map(self._number, estimates.corrected_bounds)
            outcome = f"the labels show only that it is {low} to {high}"
        elif estimates.has_coverage_gap:
            outcome = "nothing speaks for them"
        else:
            outcome = "the corrected interval counts them at their best and worst"
        return self._about(estimates.name, f"nobody labelled {' or '.join(kinds)}, so {outcome}.")

    def _weak_samples(self) -> Iterator[str]:
        """Warn of labels that are few or bunched in clusters, and of items with no cluster."""
        clusters, column = self._wording.clusters, self._result.gold.design.columns.get("cluster")
        checks: list[tuple[Callable[[GroupEstimates], object], str]] = [
            (
                lambda each: each.labelled and each.pool.design.by_cluster,
                f"the labels come from some {clusters} more than from others, so the intervals for "
                f"this corpus count {clusters} too. Unless those were chosen at random, pass "
                "--weight.",
            ),
            (
                lambda each: each.pool.clusters is not None and (each.pool.clusters < 0).any(),
                f"some unlabelled items have no {column}, so the intervals for new {clusters} may "
                "be wider than they need be. Add a file that says whose each item is.",
            ),
            (
                lambda each: 0 < each.labelled < min(FEW_LABELS, each.pool.size),
                f"with under {FEW_LABELS} labelled items, the correction is rough.",
            ),
        ]
        for applies, text in checks:
            if names := [each.name for each in self._estimates if applies(each)]:
                yield self._about(listing(names, MAX_GROUPS_NAMED), text)

    def _about(self, groups: str | None, text: str) -> str:
        """Start a sentence with the groups that it is about, or else with a capital letter."""
        return f"{groups}: {text}" if self._result.by else text[0].upper() + text[1:]

    def _number(self, value: float) -> str:
        return percent(value) if self._is_rate else decimal(value)

    def _cell(self, estimate: Estimate) -> str:
        return self._form.score(estimate)


def _two_digits(count: int) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
