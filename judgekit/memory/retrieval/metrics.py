"""Hit@k and recall@k of runs, their paired differences, and how far back the evidence lies.

Hit@k is the share of items with a target among the first k turns. Recall@k is the mean share of an
item's distinct targets among them, as in MemBench (Tan et al., 2025). Distant items are scored
apart, as in RealCompanion (Behnam, Kim and Yang, 2026). The rules for short lists (`_short_lists`)
and for repeated targets (`_credit`) are ours.

Intervals are clustered by person. In MemBench, and in results that name no person, the items are
taken as independent and there is no average by person.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from judgekit.agreement.means import (
    ClusteredMean,
    clustered_difference,
    clustered_mean,
    undefined_mean,
)
from judgekit.data.arrays import Floats, Mask
from judgekit.data.options import IntervalOptions
from judgekit.formats.table import text_array
from judgekit.memory.retrieval.benchmark import MEMBENCH_KEYS, Benchmark, TurnKeys
from judgekit.memory.retrieval.runs import CUTOFFS, MAX_K, Run

BYTES_PER_TOKEN = 4
#: In tokens.
_CONTEXT_SIZES = (2_000, 8_000, 32_000, 128_000, 1_000_000)
_EMPTY_GROUP = "no item is of this kind"


@dataclass(frozen=True, slots=True, eq=False)
class ItemRecall:
    """A run's recall on each scored item. Mappings are by k."""

    #: It is 0 for an item with no target or no result.
    recall: dict[int, Floats]
    #: Why a k cannot be scored, if it cannot.
    undefined: dict[int, str]
    #: How many lists stop short of k though there were more turns to give.
    short: dict[int, int]
    missing: Mask


@dataclass(frozen=True, slots=True)
class Scores:
    """Hit@k and recall@k on a group of items, by k."""

    items: int
    hit: Mapping[int, ClusteredMean]
    recall: Mapping[int, ClusteredMean]

    def hits(self, k: int) -> int | None:
        """Return the number of items with a hit, or None if this k is undefined."""
        share = self.hit[k].pooled.value
        return None if share is None else round(share * self.items)

    def to_dict(self) -> dict[str, Any]:
        return {
            "items": self.items,
            "hit": {str(k): each for k, each in self.hit.items()},
            "hits": {str(k): self.hits(k) for k in CUTOFFS},
            "recall": {str(k): each for k, each in self.recall.items()},
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class RetrieverScores:
    """One retriever's scores, on all items and on each group of them."""

    run: Run
    per_item: ItemRecall
    overall: Scores
    subsets: Mapping[str, Scores]
    categories: Mapping[str, Scores]
    strata: Mapping[str, Scores]
    #: By each of MemBench's keys alone.
    keys: Mapping[str, Scores]
    #: The items that it has no result for.
    missing: list[str]

    def to_dict(self) -> dict[str, Any]:
        return self.overall.to_dict() | {
            "subsets": self.subsets,
            "categories": self.categories,
            "strata": self.strata,
            "keys": self.keys,
            "missing": self.missing,
            "unjoined": self.run.unjoined,
            "strays": [stray._asdict() for stray in self.run.strays],
            "short": {str(k): count for k, count in self.per_item.short.items()},
        }


@dataclass(frozen=True, slots=True)
class Quantiles:
    """A summary of some distances. Each is None if there are no items."""

    median: float | None = None
    upper_quartile: float | None = None
    max: float | None = None


@dataclass(frozen=True, slots=True)
class EvidenceDistance:
    """How many turns back the distant items' evidence lies, where the turn just before is 1.

    It describes these items, and so has no interval.
    """

    items: int
    nearest: Quantiles
    furthest: Quantiles


class Scorer:
    """Scores runs on one benchmark. The current thread is the last ``window`` turns."""

    def __init__(self, benchmark: Benchmark, window: int, intervals: IntervalOptions) -> None:
        queries = benchmark.scored
        self._benchmark, self._intervals = benchmark, intervals
        self._subsets = _subsets(benchmark, window) if benchmark.histories else {}
        self._distant = list(compress(queries, self._subsets.get("distant", ())))
        self._all = np.ones(len(queries), dtype=bool)
        self._has_target = np.array([bool(benchmark.targets[q.item]) for q in queries], dtype=bool)
        self._people = text_array(q.person for q in queries) if benchmark.has_people else None

    def score(self, run: Run) -> RetrieverScores:
        """Return a run's Hit@k and recall@k."""
        per_item, queries = _item_recall(self._benchmark, run), self._benchmark.scored

        def by_group(groups: Mapping[str, Mask]) -> dict[str, Scores]:
            return {name: self._scores(group, per_item) for name, group in groups.items()}

        return RetrieverScores(
            run=run,
            per_item=per_item,
            overall=self._scores(self._all, per_item),
            subsets=by_group(self._subsets),
            categories=by_group(_groups(query.category for query in queries)),
            strata=by_group(_groups(query.stratum for query in queries)),
            keys={
                key: self._scores(self._all, _item_recall(self._benchmark, run, key))
                for key in (MEMBENCH_KEYS if self._benchmark.is_membench else ())
            },
            missing=[query.item for query in compress(queries, per_item.missing)],
        )

    def compare(self, a: RetrieverScores, b: RetrieverScores) -> dict[str, Scores]:
        """Return ``a`` less ``b``, paired by item: on "all", and on each subset."""
        groups = {"all": self._all, **self._subsets}
        return {name: self._scores(group, a.per_item, b.per_item) for name, group in groups.items()}

    def distance(self) -> EvidenceDistance:
        """Return how far back the distant items' nearest and furthest evidence lies."""
        nearest = [query.position - max(query.evidence) for query in self._distant]
        furthest = [query.position - min(query.evidence) for query in self._distant]
        return EvidenceDistance(len(self._distant), _quantiles(nearest), _quantiles(furthest))

    def coverage(self) -> dict[int, ClusteredMean]:
        """Return, by size in tokens, the share of distant items whose evidence a context holds."""
        queries, histories = self._distant, self._benchmark.histories
        offsets = {
            person: np.cumsum([0, *(len(turn.text.encode()) for turn in histories[person].turns)])
            for person in {query.person for query in queries}
        }
        ends = np.array([offsets[query.person][query.position] for query in queries])
        starts = np.array([offsets[query.person][min(query.evidence)] for query in queries])
        tokens = (ends - starts) / BYTES_PER_TOKEN
        people = [query.person for query in queries] if self._benchmark.has_people else None
        return {
            size: clustered_mean(tokens <= size, people, self._intervals, if_none="none is distant")
            for size in _CONTEXT_SIZES
        }

    def _scores(self, group: Mask, *runs: ItemRecall) -> Scores:
        """Score one run, or the first less the second. Recall is over the items with a target."""
        hit, recall = {}, {}
        for k in CUTOFFS:
            if reason := next((run.undefined[k] for run in runs if k in run.undefined), None):
                hit[k] = recall[k] = undefined_mean(reason)
            else:
                hit[k] = self._mean([np.ceil(run.recall[k]) for run in runs], group, runs)
                recall[k] = self._mean([r.recall[k] for r in runs], group & self._has_target, runs)
        return Scores(int(group.sum()), hit, recall)

    def _mean(self, values: list[Floats], group: Mask, runs: Sequence[ItemRecall]) -> ClusteredMean:
        """Count a missing result as a miss, and give worst-case bounds (Manski, 1989) for those."""
        people = None if self._people is None else self._people[group]
        first, *second = (each[group] for each in values)
        if second:
            mean = clustered_difference(
                first, second[0], people, self._intervals, if_none=_EMPTY_GROUP
            )
        else:
            mean = clustered_mean(first, people, self._intervals, if_none=_EMPTY_GROUP)
        missing = [int((run.missing & self._has_target)[group].sum()) for run in runs]
        if (value := mean.pooled.value) is None or not any(missing):
            return mean
        low, high = value - sum(missing[1:]) / mean.items, value + missing[0] / mean.items
        return replace(mean, bounds=(low, high))


def _item_recall(benchmark: Benchmark, run: Run, key: str | None = None) -> ItemRecall:
    """Match targets against every key of a retrieved turn, or against MemBench's ``key`` alone."""
    queries = benchmark.scored
    recall = np.zeros((len(queries), MAX_K))
    used = slice(MEMBENCH_KEYS[key], MEMBENCH_KEYS[key] + 1) if key else slice(None)
    for row, query in enumerate(queries):
        targets = benchmark.targets[query.item]
        repeated = benchmark.repeated_targets.get(query.item, {})
        total = len(targets) + sum(len(positions) - 1 for positions in repeated.values())
        matches = defaultdict(list)
        for rank, keys in enumerate(run.rankings.get(query.item, [])[:MAX_K]):
            for target in targets.intersection(keys[used]):
                matches[target].append(keys)
                count = sum(_credit(turns, repeated.get(name)) for name, turns in matches.items())
                recall[row, rank:] = count / total
    short, undefined = _short_lists(benchmark, run)
    if key and run.lacks_key(key):
        undefined = dict.fromkeys(CUTOFFS, f"the results do not give the turns' {key}s")
    if benchmark.histories and not any(query.evidence for query in queries):
        undefined = dict.fromkeys(CUTOFFS, "no item's evidence names an earlier turn")
    elif not any(benchmark.targets.values()):
        undefined = dict.fromkeys(CUTOFFS, "no item has a target")
    missing = np.array([query.item not in run.rankings for query in queries], dtype=bool)
    return ItemRecall({k: recall[:, k - 1] for k in CUTOFFS}, undefined, short, missing)


def _credit(turns: Sequence[TurnKeys], repeats: Sequence[int | None] | None) -> int:
    """Count the targets with one id that are found by the turns that match it.

    Any match finds one, by MemBench's rule. Each further one needs its own turn or, where positions
    cannot show that, one more match.
    """
    if not repeats:
        return 1
    positions = [keys[MEMBENCH_KEYS["position"]] for keys in turns]
    if None in repeats or "" in positions:
        return min(len(repeats), len(set(positions) - {""}) + positions.count(""))
    return max(1, sum(str(at) in positions for at in repeats))


def _short_lists(benchmark: Benchmark, run: Run) -> tuple[dict[int, int], dict[int, str]]:
    """Count the lists that stop short of each k, and say why a k is undefined if it is.

    A short list was either cut off or the system's choice, and a file does not say which. It is
    taken as a choice where more lists reach k than stop short of it. An empty list, and one that
    holds all of a short history, count on neither side.
    """
    answered = [query for query in benchmark.scored if query.item in run.rankings]
    lengths = np.array([len(run.rankings[query.item]) for query in answered], dtype=int)
    available = np.array([query.position for query in answered]) if benchmark.histories else np.inf
    short, undefined = {}, {}
    for k in CUTOFFS:
        is_short = (lengths > 0) & (lengths < np.minimum(available, k)) & (not run.is_built_in)
        short[k], full = int(is_short.sum()), int((lengths >= k).sum())
        if k <= run.depth:
            continue
        if not lengths.any():
            undefined[k] = "nothing was retrieved"
        elif short[k] and not full:
            undefined[k] = f"k is {k} and no list is longer than {lengths.max()}"
        elif short[k] and short[k] >= full:
            undefined[k] = f"k is {k} and only {full:,} of {len(answered):,} lists are that long"
    return short, undefined


def _subsets(benchmark: Benchmark, window: int) -> dict[str, Mask]:
    """Tell distant items from those of the current thread.

    An item is distant if its label says that it needs memory or, with no such label, if some of its
    evidence is before the last ``window`` turns. It is strictly so if all of it is.
    """
    rows = []
    for query in benchmark.scored:
        beyond = query.beyond(window)
        distant = bool(beyond) and query.requires_memory(window)
        strict = distant and all(beyond) and query.needs_memory_strict is not False
        rows.append((distant, strict, bool(beyond) and not distant))
    columns = np.array(rows, dtype=bool).reshape(-1, 3).T
    return dict(zip(("distant", "distant_strict", "thread"), columns, strict=True))


def _groups(names: Iterable[str]) -> dict[str, Mask]:
    cells = text_array(names)
    groups = {name or "not given": cells == name for name in sorted(set(cells))}
    return groups if any(cells) else {}


def _quantiles(distances: Sequence[int]) -> Quantiles:
    return Quantiles(*np.quantile(distances, [0.5, 0.75, 1]).tolist()) if distances else Quantiles()
