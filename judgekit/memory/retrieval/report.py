"""What `score_retrieval` returns, and its report."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Literal

from judgekit.agreement.means import ClusteredMean, direction
from judgekit.data.options import IntervalOptions
from judgekit.errors import listing, plural, quote
from judgekit.memory.readers import locomo
from judgekit.memory.retrieval.benchmark import MEMBENCH_KEYS, Benchmark
from judgekit.memory.retrieval.metrics import (
    BYTES_PER_TOKEN,
    EvidenceDistance,
    RetrieverScores,
    Scores,
)
from judgekit.memory.retrieval.runs import CUTOFFS
from judgekit.memory.scoring.report import NOT_SHOWN, YES_IF_HIGHER, means_plot, means_table
from judgekit.report.blocks import Badge, Block, Note, Section, Table, Title, Verdict
from judgekit.report.numbers import cell, percent, why_undefined
from judgekit.report.result import StandardResult

_Measure = Literal["hit", "recall"]
#: MemBench and RealCompanion both lead with this k.
_HEADLINE_K = 5
_SUBSETS = {"distant": "distant", "distant_strict": "strictly distant", "thread": "current thread"}
_KINDS = {"membench": "MemBench", "locomo": "LoCoMo", "labels": "labelled"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RetrievalResult(StandardResult):
    """Each retriever's Hit@k and recall@k, and how the first differs from the others.

    In JSON, ``retrievers`` has these keys for each retriever, and the first one's are also at the
    top:

    - ``items``, and by k ``hit``, ``hits`` (a count) and ``recall``.
    - The same for each of ``categories``, ``strata``, MemBench's two ``keys``, and ``subsets``:
      ``distant``, ``distant_strict`` (no evidence is in the window) and ``thread`` (the rest).
    - ``missing``, the questions with no result, which count as misses and give figures ``bounds``;
      ``unjoined``, the results with no question; ``strays``, the retrieved ids that are not earlier
      turns of the person; and ``short``, how many lists stop short of each k.

    ``distance`` says how far back the distant items' evidence lies, and ``coverage`` is the share
    of them whose evidence all fits in a context of each size, in tokens.
    """

    benchmark: Benchmark
    retrievers: Mapping[str, RetrieverScores]
    #: The first retriever less each of the others, by subset.
    differences: Mapping[str, Mapping[str, Scores]]
    #: These two are of the distant items, and None if the benchmark has no turns.
    distance: EvidenceDistance | None
    coverage: Mapping[int, ClusteredMean] | None
    window: int
    intervals: IntervalOptions

    def figures(self) -> dict[str, object]:
        benchmark, source = self.benchmark, self.benchmark.source
        name, first = next(iter(self.retrievers.items()))
        return {
            "retriever": name,
            **first.to_dict(),
            "retrievers": self.retrievers,
            "differences": self.differences,
            "distance": self.distance and asdict(self.distance),
            "coverage": self.coverage and {str(size): f for size, f in self.coverage.items()},
            "without_target": {
                "rule": "miss" if benchmark.is_membench else "left_out",
                "count": len(benchmark.without_target),
                "items": benchmark.without_target,
            },
            "broken_pointers": [each._asdict() for each in source.broken_pointers],
            "left_out": {**source.left_out, "unjoined": len(source.unjoined)},
            "window": self.window,
            "confidence": self.intervals.confidence,
            "seed": self.intervals.seed,
        }

    def findings(self) -> list[Block]:
        """Return the report. It leads with a smaller k if some lists are too short."""
        benchmark, retrievers = self.benchmark, self.retrievers
        undefined = {k for scores in retrievers.values() for k in scores.per_item.undefined}
        k = max({k for k in CUTOFFS if k <= _HEADLINE_K} - undefined, default=_HEADLINE_K)
        size = plural(len(benchmark.scored), f"{_KINDS[benchmark.kind]} item")
        if benchmark.has_people:
            size += f" from {plural(len({query.person for query in benchmark.scored}), 'person')}"
        comparisons = [_comparison_verdict(self, other, k) for other in self.differences]
        hits = {name: scores.overall.hit[k] for name, scores in retrievers.items()}
        recall = [_table_by_k(self, "recall", "Recall"), *_group_tables(self, "recall", k)]
        blocks: list[Block] = [
            Title("Retrieval", size),
            *(comparisons or [_single_verdict(self, k)]),
            means_plot(f"Hit@{k}", "share of all items", hits),
            _table_by_k(self, "hit", "Hit@k"),
            *_group_tables(self, "hit", k),
            *_distance_section(self),
            Section("Recall", recall),
        ]
        if self.differences:
            blocks.append(Section("Differences", list(_difference_tables(self, k))))
        if broken := benchmark.source.broken_pointers:
            table = Table("", ["item", "pointer", "what is wrong"], broken)
            blocks.append(Section("Broken evidence pointers", [table], "folded"))
        return blocks

    def methods(self) -> str:
        benchmark = self.benchmark
        sentences = [
            "Hit@k is the share of items with at least one target among the first k turns "
            "retrieved, and recall the mean share of an item's distinct targets among them.",
            "A target may match a turn's id or its position, and an item without one is a miss."
            if benchmark.is_membench
            else "Items without a target were left out.",
            f"Intervals are at {self.intervals.percent},",
            "clustered by person." if benchmark.has_people else "with items taken as independent.",
        ]
        if benchmark.histories:
            sentences.append(
                "An item is distant if it is labelled as needing memory or, with no such label, if "
                f"some of its evidence is more than {plural(self.window, 'turn')} back."
            )
        return " ".join(sentences)

    @property
    def next_step(self) -> str:
        benchmark, scores = self.benchmark, self.retrievers.values()
        if any(each.missing for each in scores):
            return "run the system on the questions that have no result, and score it again"
        if not benchmark.scored:
            return "give the items evidence that names earlier turns"
        if any(each.per_item.short[k] for each in scores for k in each.per_item.undefined):
            return "retrieve 10 turns for each question or, if that was asked for, pass --depth 10"
        if benchmark.histories and all(each.run.is_built_in for each in scores):
            return "pass --export FOLDER, to get the turns and questions for your own system"
        if benchmark.histories and "bm25" not in self.retrievers:
            return "add --retriever bm25, to see whether it beats a word search"
        return "quote each figure with its k, its items and its interval"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RetrievalExport(StandardResult):
    """A benchmark's turns and questions, written out for a system to ingest and answer."""

    turns: int
    questions: int
    #: The file of turns, and that of questions.
    files: tuple[Path, Path]
    is_membench: bool
    #: The command that reads the same benchmark again.
    command: str

    def figures(self) -> dict[str, object]:
        return {"turns": self.turns, "questions": self.questions, "files": [*map(str, self.files)]}

    def findings(self) -> list[Block]:
        turns = plural(self.turns, "turn pair" if self.is_membench else "turn")
        text = (
            f"Wrote {turns} to {self.files[0]}, and {plural(self.questions, 'question')} to "
            f"{self.files[1]}. For each question, have the system rank that person's turns whose "
            "position is less than 'before', and write a row with the question's 'item' and, under "
            "'retrieved', the turns' items, best first."
        )
        return [Note(text)]

    @property
    def next_step(self) -> str:
        return f"{self.command} --retriever RESULTS.jsonl --retriever bm25"


def notes_on(benchmark: Benchmark, retrievers: Mapping[str, RetrieverScores]) -> list[str]:
    """Return how the items were counted, and what was inferred from the files."""
    source, is_membench = benchmark.source, benchmark.is_membench
    untargeted = benchmark.without_target
    rule = "Counted as misses, by MemBench's rule" if is_membench else "Left out, by LoCoMo's rule"
    all_broken = len({each.item for each in source.broken_pointers}.intersection(untargeted))
    cause = f" ({all_broken:,} because every pointer is broken)" if all_broken else ""
    texts = [f"{rule}: {plural(len(untargeted), 'item')} without a target{cause}."]
    if not benchmark.has_people:
        texts.append(
            "Each MemBench item has its own history, so the intervals take items as independent."
            if is_membench
            else "No column is known to name a person, so the intervals take items as independent. "
            "If one does, pass --cluster COL."
        )
    if source.model_labelled:
        texts.append("The evidence is model-labelled.")
    texts += [*source.notes, *(note for each in retrievers.values() for note in each.run.notes)]
    return list(dict.fromkeys(texts))


def warnings_on(benchmark: Benchmark, retrievers: Mapping[str, RetrieverScores]) -> list[str]:
    """Return what a reader must know of the items and the runs before quoting a figure."""
    texts = list(benchmark.source.warnings)
    if broken := benchmark.source.broken_pointers:
        effect = "can never be found" if benchmark.is_membench else "were ignored"
        examples = listing((f"{quote(each.pointer)} in {each.item}" for each in broken), 10)
        texts.append(
            f"{plural(len(broken), 'broken evidence pointer')} {effect}, not repaired: {examples}."
        )
    if len({query.stratum for query in benchmark.scored} - {""}) > 1:
        texts.append(
            "The strata were sampled differently, so a pooled figure follows their mix. Only the "
            "proportional stratum stands for all messages."
        )
    for name, scores in retrievers.items():
        texts += [f"{name}: {problem}" for problem in _run_problems(benchmark, scores)]
    return texts


def _run_problems(benchmark: Benchmark, scores: RetrieverScores) -> Iterator[str]:
    run, per_item = scores.run, scores.per_item
    if scores.missing:
        yield (
            f"no result for {plural(len(scores.missing), 'question')}, counted as misses: "
            f"{listing(scores.missing, 5)}."
        )
    if run.unjoined:
        yield (
            f"no question for {plural(len(run.unjoined), 'result')}, left out: "
            f"{listing(run.unjoined, 5)}."
        )
    if run.strays:
        examples = listing((f"{quote(each.pointer)} for {each.item}" for each in run.strays), 3)
        yield (
            f"no earlier turn of the person for {plural(len(run.strays), 'retrieved id')}; each "
            f"keeps its rank and matches nothing: {examples}."
        )
    if short := [(k, n) for k, n in per_item.short.items() if n and k not in per_item.undefined]:
        k, count = short[-1]
        yield f"{plural(count, 'list')} stopped short of {k}, taken as the system's choice."
    if empty := sum(run.rankings.get(item) == [] for item, t in benchmark.targets.items() if t):
        yield f"nothing was retrieved for {plural(empty, 'question')}."
    if not benchmark.histories and not any(each.any() for each in per_item.recall.values()):
        yield "no retrieved id is ever a target. Check that both are written in the same way."
    for key in filter(run.lacks_key, MEMBENCH_KEYS if benchmark.is_membench else ()):
        yield f"the turns' {key}s are not given, so it is scored by the other key alone."


def _single_verdict(result: RetrievalResult, k: int) -> Verdict:
    ((name, scores),) = result.retrievers.items()
    overall, categories = scores.overall, scores.categories
    question, hit = f"How often is a needed turn in the top {k} of {name}?", overall.hit[k]
    if hit.pooled.value is None:
        return Verdict(question, Badge("UNDEFINED", "open"), hit.pooled.reason or "")
    reasons = [f"That is {overall.hits(k):,} of {overall.items:,}."]
    if hit.bounds:
        reasons.append(f"With the missing results it could be {percent(hit.bounds[1])}.")
    if 0 < (distant := scores.subsets.get("distant", overall)).items < overall.items:
        reasons.append(f"On distant items it is {cell(distant.hit[k].pooled, 'share')}.")
    if len(categories) > 1:
        worst = min(categories, key=lambda name: categories[name].hit[k].pooled.value or 0)
        lowest = cell(categories[worst].hit[k].pooled, "share")
        reasons.append(f"It is lowest on {_category_label(result, worst)}, at {lowest}.")
    return Verdict(question, Badge(cell(hit.pooled, "share"), "open"), reasons=reasons)


def _comparison_verdict(result: RetrievalResult, other: str, k: int) -> Verdict:
    """Decide on the distant items if there are any, since recency wins the rest with no memory."""
    groups = result.differences[other]
    group = "distant" if "distant" in groups and groups["distant"].items else "all"
    difference, what = groups[group].hit[k], "evidence" if group == "all" else "distant evidence"
    question = f"Does {next(iter(result.retrievers))} find {what} more often than {other}?"
    if difference.pooled.low is None or difference.pooled.high is None:
        return Verdict(question, NOT_SHOWN, difference.pooled.reason or "")
    reasons = [
        f"Its Hit@{k} differs by {cell(difference.pooled, 'points')} points, paired on "
        f"{plural(difference.items, 'item')}."
    ]
    if difference.bounds:
        reasons.append("The answer allows for missing results going either way.")
    return Verdict(question, YES_IF_HIGHER[direction(difference)], reasons=reasons)


def _table_by_k(result: RetrievalResult, measure: _Measure, title: str) -> Table:
    rows = {name: getattr(scores.overall, measure) for name, scores in result.retrievers.items()}
    return Table(
        f"{title}, pooled by item",
        ["", *(f"k = {k}" for k in CUTOFFS)],
        [[name, *(cell(row[k].pooled, "share") for k in CUTOFFS)] for name, row in rows.items()],
        why_undefined(*(each.pooled for row in rows.values() for each in row.values())),
    )


def _group_tables(result: RetrievalResult, measure: _Measure, k: int) -> list[Block]:
    """Tabulate subsets and categories. With several retrievers, categories go in the detail."""

    def table(subject: str, groups: Mapping[str, Scores]) -> Table:
        figures = {label: getattr(each, measure)[k] for label, each in groups.items()}
        return means_table(f"{measure.title()}@{k} of {subject}", figures)

    by_subset, by_category = [], []
    for name, scores in result.retrievers.items():
        by_subset.append(table(name, _subset_rows(scores)))
        if len(scores.categories) > 1:
            rows = {_category_label(result, c): each for c, each in scores.categories.items()}
            by_category.append(table(f"{name} by category", rows))
    return [*by_subset, *([Section("", by_category)] if result.differences else by_category)]


def _subset_rows(scores: RetrieverScores) -> dict[str, Scores]:
    subsets, rows = scores.subsets, {"all": scores.overall}
    rows |= {_SUBSETS[name]: each for name, each in subsets.items() if each.items}
    if subsets and subsets["distant_strict"].items == subsets["distant"].items:
        rows.pop(_SUBSETS["distant_strict"], None)
    if len(scores.strata) > 1:
        rows |= {f"{name} stratum": each for name, each in scores.strata.items()}
    return rows | {f"by {key} alone": each for key, each in scores.keys.items()}


def _category_label(result: RetrievalResult, name: str) -> str:
    is_known = result.benchmark.kind == "locomo" and name in locomo.CATEGORIES
    return f"{name} ({locomo.CATEGORIES[name]})" if is_known else name


def _difference_tables(result: RetrievalResult, k: int) -> Iterator[Table]:
    first = next(iter(result.retrievers))
    for other, groups in result.differences.items():
        rows = {_SUBSETS.get(name, name): g.hit[k] for name, g in groups.items() if g.items}
        yield means_table(f"Hit@{k} of {first} less {other}", rows, "points")


def _distance_section(result: RetrievalResult) -> Iterator[Section]:
    if not ((distance := result.distance) and result.coverage and distance.items):
        return
    rows = [
        [f"{name} needed turn", *(f"{turns:,.0f}" for turns in astuple(quantiles))]
        for name, quantiles in (("nearest", distance.nearest), ("furthest", distance.furthest))
    ]
    sizes = {f"{size:,} tokens": each for size, each in result.coverage.items()}
    caption = f"A token is taken as {BYTES_PER_TOKEN} bytes of text."
    tables = [
        Table("Turns back", ["", "median", "upper quartile", "most"], rows),
        means_table("All the evidence fits in a context of", sizes, caption=caption),
    ]
    yield Section("How far back the distant items reach", tables)
