"""The result of `score_integration`, and its report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from judgekit.agreement.means import ClusteredMean, direction
from judgekit.data.judge import Judge
from judgekit.errors import listing, plural
from judgekit.memory.integration.judging import HEADLINE, SCHEMAS, ReplyProblems
from judgekit.memory.integration.metrics import (
    GROUNDS,
    KINDS,
    Comparison,
    ConditionMetrics,
)
from judgekit.memory.readers.memuse import MAX_EXPECTED_CHARS, Instance
from judgekit.memory.scoring.report import (
    DIRECTIONS,
    NOT_SHOWN,
    UNCORRECTED,
    bonferroni_note,
    means_plot,
    means_table,
    missing_caveat,
)
from judgekit.memory.scoring.result import InstrumentResult
from judgekit.report.blocks import Badge, Block, Section, Table, Title, Verdict
from judgekit.report.numbers import cell, why_undefined
from judgekit.report.paper import fingerprinted

_CUED = (HEADLINE, "direct_qa", "reference")
_TABLES = {
    "When the user cues a memory": (*_CUED, "gap"),
    "Kinds of reply": KINDS,
    "When there is no cue": ("unprompted_recall", *GROUNDS, "grounding"),
}
_TITLES = {
    HEADLINE: "Natural Integration",
    "direct_qa": "Direct QA",
    "reference": "Reference",
    "gap": "gap, in points",
    "fabricated_recall": "fabricated",
    "partially_grounded_recall": "partly grounded",
    "grounded_recall": "grounded",
    "grounding": "grounding, 0 to 2",
}
_FORMS = {"gap": "points", "grounding": "coefficient"}
_GAP_BADGES = {"higher": Badge("YES", "bad"), "lower": Badge("NO", "good"), "not_shown": NOT_SHOWN}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class IntegrationResult(InstrumentResult):
    """Each condition's metrics, and how the others compare with the first.

    In JSON, ``conditions`` has each one's metrics (see `metrics`) and the ids of `ReplyProblems`.
    Each of ``comparisons`` has the ``differences`` of ``a`` less ``b``, and a ``decision`` on
    Natural Integration whose ``basis`` is ``corrected`` or ``judge``.
    """

    #: The instances that cue a memory, and those that do not.
    instances: int
    negatives: int
    people: int
    conditions: Mapping[str, ConditionMetrics]
    problems: Mapping[str, ReplyProblems]
    comparisons: Sequence[Comparison]
    #: The judge of Natural Integration, if that was scored.
    headline_judge: Judge | None
    #: By field, how many instances' text MemUse's scorer would cut short.
    shortened: Mapping[str, int]
    #: The questions that had input, but no judge.
    unjudged: Sequence[str]

    @property
    def schema(self) -> str | None:
        """MemUse's schema whose fields, whole or cut, fill the slots of Natural Integration."""
        columns = self.headline_judge.columns.values() if self.headline_judge else ()
        fields = {field.removesuffix(f"_{MAX_EXPECTED_CHARS}") for field in columns}
        return next(
            (k for k, own in SCHEMAS.items() if fields == {*own.values(), "response"}), None
        )

    def own_figures(self) -> Mapping[str, object]:
        return {
            "instances": self.instances,
            "negatives": self.negatives,
            "people": self.people,
            "schema": self.schema,
            "conditions": {
                name: metrics.to_dict() | asdict(self.problems[name])
                for name, metrics in self.conditions.items()
            },
            "comparisons": self.comparisons,
        }

    def own_findings(self) -> Iterator[Block]:
        counts = f"{plural(self.instances, 'instance')} and {plural(self.negatives, 'negative')}"
        yield Title("Integration", f"{counts}, from {plural(self.people, 'person')}")
        caveat = [UNCORRECTED] if self.run.corrections.requested else []
        if decided := [each for each in self.comparisons if HEADLINE in each.differences]:
            yield from (_comparison_verdict(each, caveat) for each in decided)
        else:
            for name, metrics in self.conditions.items():
                yield _gap_verdict(name, metrics.means["gap"], caveat)
        yield from _overview(self.conditions)
        yield _detail(self.conditions)
        if self.comparisons:
            yield Section("Paired differences, in points", list(map(_paired, self.comparisons)))

    def own_notes(self) -> Iterator[str]:
        if self.headline_judge:
            yield " ".join(self._slot_sentences(self.headline_judge))
        if self.unjudged:
            yield f"No judge was given for {', '.join(self.unjudged)}."
        yield from bonferroni_note(len(self.comparisons))
        yield "These figures are pooled by item; the detail has their averages by person."

    def _slot_sentences(self, judge: Judge) -> Iterator[str]:
        slots = {slot: field for slot, field in judge.columns.items() if field != "response"}
        schema = f"MemUse's schema {self.schema}" if self.schema else "neither of MemUse's schemas"
        filled = listing(f"{slot}={field}" for slot, field in slots.items())
        yield f"Natural Integration has {filled}, as in {schema}."
        for slot, field in slots.items():
            if count := self.shortened.get(field):
                yield (
                    f"MemUse cuts {field} to {MAX_EXPECTED_CHARS} characters, which would shorten "
                    f"{count:,}; to do so, pass --map {slot}={field}_{MAX_EXPECTED_CHARS}."
                )

    def own_warnings(self) -> Iterator[str]:
        bounded = "They enter no rate; --detail gives the bounds."
        judged, dropped = "It is judged; write null for no reply.", "They are left out."
        for name, own in self.problems.items():
            for ids, what, noun, then in (
                (own.missing, "no reply to", "instance", bounded),
                (own.missing_direct_qa, "direct answers missing from", "instance", bounded),
                (own.blank, "a blank reply to", "instance", judged),
                (own.unjoined, "replies that answer nothing here, under", "id", dropped),
            ):
                if ids:
                    yield f"{name} has {what} {plural(len(ids), noun)} ({listing(ids, 5)}). {then}"
        if self.run.folder and self.broken:
            yield (
                "The run is broken, so MemUse's reports and instances.csv were not written. Any "
                "that are in the folder come from an earlier run."
            )

    def methods(self) -> str:
        judges = "; ".join(
            f"{question} by {fingerprinted(each.model, [each.fingerprint])}"
            + (f", with the rubric {each.judge.rubric.name}" if each.judge else "")
            for question, each in self.run.judges.items()
        )
        return (
            f"Replies were judged as follows: {judges or 'by no model'}. The measures are modelled "
            "on those of MemUse (Sumida et al., 2026), but depend on these judges and rubrics, so "
            "the figures are not comparable with the published ones. Missing replies and failed "
            "judgements were left out and bounded. Conditions were compared on the same items, and "
            "intervals were clustered by person."
        )


def shortened_by_cut(instances: Sequence[Instance]) -> Counter[str]:
    """Count, by field, the instances whose text MemUse's scorer would cut short."""
    return Counter(
        field
        for instance in instances
        for field, text in instance.texts.items()
        if instance.texts.get(f"{field}_{MAX_EXPECTED_CHARS}", text) != text
    )


def _gap_verdict(name: str, gap: ClusteredMean, caveat: Sequence[str]) -> Verdict:
    question = f"Does {name} recall more when asked than it says in conversation?"
    if gap.pooled.value is None:
        return Verdict(question, NOT_SHOWN, reasons=[f"It is undefined: {gap.pooled.reason}."])
    size = f"Direct QA less Reference is {cell(gap.pooled, 'points')} points, on the same facts."
    reasons = [size, *missing_caveat(gap), *caveat]
    return Verdict(question, _GAP_BADGES[direction(gap)], reasons=reasons)


def _comparison_verdict(comparison: Comparison, caveat: Sequence[str]) -> Verdict:
    judged, corrected = comparison.differences[HEADLINE], comparison.corrected
    by_judge = cell(judged.pooled, "points")
    if corrected:
        reasons = [f"The corrected difference is {cell(corrected.pooled, 'points')} points."]
        if judged.pooled.value is not None:
            reasons.append(f"By the judge alone it is {by_judge}.")
    elif judged.pooled.value is None:
        reasons = [why_undefined(judged.pooled)]
    else:
        reasons = [f"The difference is {by_judge} points, on the same instances.", *caveat]
    reasons += missing_caveat(corrected or judged)
    question = f"Natural Integration of {comparison.condition} against {comparison.baseline}:"
    return Verdict(question, DIRECTIONS[comparison.decision], reasons=reasons)


def _title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " "))


def _overview(conditions: Mapping[str, ConditionMetrics]) -> Iterator[Table]:
    """Each table has a row for each condition, pooled by item."""
    for title, names in _TABLES.items():
        scored = [n for n in names if any(m.means[n].is_scored for m in conditions.values())]
        header = ["", *map(_title, scored), *(["Spearman"] if "gap" in scored else [])]
        rows, estimates = [], []
        for condition, metrics in conditions.items():
            cells = [(metrics.means[name].pooled, _FORMS.get(name, "share")) for name in scored]
            cells += [(metrics.spearman, "coefficient")] if "gap" in scored else []
            rows.append([condition, *(cell(*pair) for pair in cells)])
            estimates += [estimate for estimate, _ in cells]
        if scored:
            yield Table(title, header, rows, why_undefined(*estimates))


def _detail(conditions: Mapping[str, ConditionMetrics]) -> Section:
    """It has each metric with its counts, bounds and average by person."""
    cued = {
        f"{_title(name)}: {condition}": metrics.means[name]
        for name in _CUED
        for condition, metrics in conditions.items()
        if metrics.means[name].items
    }
    blocks: list[Block] = [means_plot("When the user cues a memory", "share", cued)] if cued else []
    for name in (name for names in _TABLES.values() for name in names):
        means = {condition: metrics.means[name] for condition, metrics in conditions.items()}
        if any(mean.is_scored for mean in means.values()):
            blocks.append(means_table(_title(name), means, _FORMS.get(name, "share")))
    return Section("Pooled and by person", blocks)


def _paired(comparison: Comparison) -> Table:
    means = {_title(name): mean for name, mean in comparison.differences.items()}
    return means_table(f"{comparison.condition} less {comparison.baseline}", means, "points")
