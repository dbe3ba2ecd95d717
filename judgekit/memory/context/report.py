"""The result of `score_context`, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from judgekit.agreement.means import ClusteredMean
from judgekit.errors import listing, plural
from judgekit.memory.context.judging import CONTENT, USE, Contrast
from judgekit.memory.context.metrics import MISFIRE, ContextMetrics, GainSplit, StratumScores
from judgekit.memory.options import WINDOW
from judgekit.memory.queries import BrokenPointer, Queries
from judgekit.memory.scoring.report import (
    DIRECTIONS,
    UNCORRECTED,
    means_plot,
    means_table,
    missing_caveat,
)
from judgekit.memory.scoring.result import InstrumentResult
from judgekit.report.blocks import Block, Section, Table, Title, Verdict
from judgekit.report.numbers import cell, why_undefined

#: Each measure's heading, and how a level and a difference of it are written.
_MEASURES = {
    CONTENT: ("content match", "coefficient", "difference"),
    USE: ("uses memory", "share", "points"),
    MISFIRE: ("misfires", "share", "points"),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContextResult(InstrumentResult):
    """What each way of supplying earlier turns did to the replies.

    In JSON, ``conditions`` and ``comparisons`` have ``content_match``, ``memory_use`` and
    ``misfire`` for the proportional stratum, and ``strata`` has the same for the others. ``gain``
    is a `GainSplit`. Under ``corrected``, a gold set of content-match gives ``content_match`` and,
    on the items that need memory, ``needs_memory``, which then decides the gain. One of memory-use
    gives ``memory_use`` and ``misfire``. Only the proportional stratum is corrected.
    """

    metrics: ContextMetrics
    #: Whether a judge is the model that wrote the replies.
    self_graded: bool
    model_labelled: bool
    #: The labels that were not scored, as in `Queries`.
    left_out: Mapping[str, int]
    unjoined: Sequence[str]
    broken_pointers: Sequence[BrokenPointer]

    def own_figures(self) -> Mapping[str, object]:
        metrics, gain = self.metrics, None
        if metrics.primary:
            (_, candidate, baseline), split = metrics.primary
            gain = {"candidate": candidate, "baseline": baseline, **split.to_dict()}
        return {
            "stratum": metrics.stratum,
            "people": metrics.main.people,
            **metrics.main.to_dict(),
            "gain": gain,
            "strata": metrics.others,
            "labelled_by": "model" if self.model_labelled else None,
            "left_out": self.left_out,
            "unjoined": self.unjoined,
            "broken_pointers": [each._asdict() for each in self.broken_pointers],
        }

    def own_findings(self) -> Iterator[Block]:
        main = self.metrics.main
        size = f"{plural(main.items, 'item')} from {plural(main.people, 'person')}"
        yield Title("Context conditions", size if main.items else "")
        if self.metrics.primary:
            yield from _gain_blocks(*self.metrics.primary, has_gold=self.run.corrections.requested)
        if main.items:
            yield from _stratum_blocks(main)
        for name, each in self.metrics.others.items():
            title = f"The {name} stratum: {plural(each.items, 'item')}, which are no random sample"
            yield Section(title, _stratum_blocks(each), "page" if main.items else "first_screen")

    def own_notes(self) -> Iterator[str]:
        yield from self.reading_notes
        if self.self_graded:
            yield "A judge graded its own model's replies; see --reply-model."
        if (others := self.metrics.others) and self.metrics.main.items:
            sizes = listing(f"{each.items:,} {name}" for name, each in others.items())
            yield f"These figures are the proportional stratum's. --detail has the others: {sizes}."

    def own_warnings(self) -> Iterator[str]:
        yield from self.reading_warnings
        if self.run.corrections.requested and not self.metrics.main.items:
            yield "Nothing is corrected, as no item is in the proportional stratum."

    def methods(self) -> str:
        return (
            "Each item was answered in each condition, and the judges were not told which. "
            "Differences are paired by item. Intervals are clustered by person, and are not "
            "corrected for the number of comparisons. A part's contribution is the sum of its "
            "items' gains over the number of all items; its share is that over the whole gain, "
            "with Fieller's interval."
        )


def label_notes(queries: Queries) -> Iterator[str]:
    """Say who made the labels, and what was done where they leave something out."""
    if queries.model_labelled:
        yield "The references, and which items need memory, are model-labelled."
    if unstated := sum(query.needs_memory is None for query in queries.queries):
        yield (
            f"With no needs_memory ({plural(unstated, 'item')}), an item needs it if any evidence "
            f"is more than {WINDOW} turns back."
        )
    if unreferenced := sum(not query.reference for query in queries.queries):
        yield f"Content match leaves out {plural(unreferenced, 'item')} with no reference."


def _gain_blocks(contrast: Contrast, split: GainSplit, *, has_gold: bool) -> list[Block]:
    _, candidate, baseline = contrast
    question = f"Where memory is needed, how does {candidate} compare with {baseline}?"
    reasons = list(_gain_reasons(split, has_gold=has_gold))
    verdict = Verdict(question, DIRECTIONS[split.decision], "", reasons)
    if not split.total.items:
        return [verdict]
    parts = {"need memory": split.needs_memory, "need none": split.no_memory}
    rows = [
        [
            name,
            f"{part.gain.items:,}",
            cell(part.gain.pooled, "difference"),
            cell(part.contribution.pooled, "difference"),
            cell(part.share, "share"),
        ]
        for name, part in parts.items()
    ]
    total = cell(split.total.pooled, "difference")
    rows.append(["all", f"{split.total.items:,}", total, total, ""])
    header = ["items that", "items", "gain on each", "contribution", "share of the gain"]
    caption = why_undefined(*(e for part in parts.values() for e in (part.gain.pooled, part.share)))
    title = "The gain in content match" + (", by the judge alone" if has_gold else "")
    return [verdict, Table(title, header, rows, caption)]


def _gain_reasons(split: GainSplit, *, has_gold: bool) -> Iterator[str]:
    judged, share = split.needs_memory.gain, split.no_memory.share
    gain = split.corrected or judged
    opening = f"With memory needed ({plural(gain.items, 'item')}),"
    if split.corrected:
        yield f"{opening} the corrected content match moves by {cell(gain.pooled, 'difference')}."
        if judged.pooled.value is not None:
            yield f"By the judge alone it moves by {cell(judged.pooled, 'difference')}."
        yield from missing_caveat(gain)
    elif gain.pooled.value is None:
        yield f"It cannot be measured, as {gain.pooled.reason}."
    else:
        yield f"{opening} content match moves by {cell(gain.pooled, 'difference')}."
        if gain.people == 1:
            yield "They are all one person's, and say nothing of other people."
        yield from missing_caveat(gain)
        if share.value is not None and split.no_memory.gain.items:
            yield f"Of the whole change, {cell(share, 'share')} is on items that need no memory."
        if has_gold:
            yield UNCORRECTED


def _stratum_blocks(scores: StratumScores) -> list[Block]:
    pairs = {f"{c.name}: {c.candidate} - {c.baseline}": m for c, m in scores.contrasts.items()}
    caption = "Content match is 0 to 2. A misfire is a use of memory on an item that needs none."
    blocks: list[Block] = [_overview("Conditions", scores.conditions, caption, paired=False)]
    if pairs:
        caption = "Rates differ in points."
        blocks.append(_overview("Paired differences", pairs, caption, paired=True))
    content = {name: means[CONTENT] for name, means in scores.conditions.items()}
    blocks.append(means_plot("Content match", "mean, 0 to 2", content, percent=False))
    detail = [
        means_table(heading.capitalize() + suffix, {n: m[key] for n, m in rows.items()}, form)
        for key, (heading, level, change) in _MEASURES.items()
        for rows, suffix, form in ((scores.conditions, "", level), (pairs, ": paired", change))
        if any(means[key].items for means in rows.values())
    ]
    return [*blocks, Section("Pooled and by person", detail)]


def _overview(
    title: str, rows: Mapping[str, Mapping[str, ClusteredMean]], caption: str, *, paired: bool
) -> Table:
    forms = {key: change if paired else level for key, (_, level, change) in _MEASURES.items()}
    cells = [
        [name, *(cell(means[key].pooled, form) for key, form in forms.items())]
        for name, means in rows.items()
    ]
    reasons = why_undefined(*(mean.pooled for means in rows.values() for mean in means.values()))
    header = ["", *(heading for heading, *_ in _MEASURES.values())]
    return Table(title, header, cells, f"{caption} {reasons}".strip())
