"""The queries that retrievers are scored on, with the target turns of each.

A benchmark is read from LoCoMo, MemBench, a labels file with its corpus, or a table of results
that holds its own targets.

In MemBench a turn is a message with its reply, and elsewhere it is one speaker's. A MemBench target
matches a turn's id (``sid`` or ``mid``) or its position, whatever session is named beside it. One
id in two sessions, as in ``[[0, 0], [0, 1]]``, is two targets.

A pointer that names no earlier turn of the person is listed and never repaired. In MemBench it
stays a target that cannot be found, and elsewhere it is ignored.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Literal

from judgekit.data.conversation import Turn
from judgekit.errors import InputError, listing, quote
from judgekit.formats.read import Source
from judgekit.formats.table import Table, text_array
from judgekit.memory.queries import (
    BenchmarkFile,
    BrokenPointer,
    Queries,
    Query,
    queries_of_labels,
    queries_of_locomo,
    read_labels,
    read_source,
    refuse_corpus,
)
from judgekit.memory.readers import membench, rankings
from judgekit.memory.retrievers import History

Kind = Literal["membench", "locomo", "labels"]
#: What a target can match in a turn: its id or, in MemBench, its ``sid`` and its position.
#: A key that is not known is empty.
TurnKeys = tuple[str, ...]
#: MemBench's keys, and the index of each in `TurnKeys`.
MEMBENCH_KEYS = {"id": 0, "position": 1}
#: The columns of a labels file that count in a table of results too.
_LABEL_COLUMNS = ("item", "outcome", "stratum", "labelled_by")


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Queries and their targets. Mappings are by item."""

    kind: Kind
    source: Queries
    targets: Mapping[str, frozenset[str]]
    has_people: bool = True
    #: MemBench's turns.
    pairs: Mapping[str, Sequence[membench.TurnPair]] = field(default_factory=dict)
    #: Each MemBench id that is a target in several sessions, and those turns' positions, if known.
    repeated_targets: Mapping[str, Mapping[str, Sequence[int | None]]] = field(default_factory=dict)
    #: The same file, if it holds a system's results too.
    results: Table | None = None

    @property
    def is_membench(self) -> bool:
        return self.kind == "membench"

    @property
    def histories(self) -> Mapping[str, History]:
        """Each person's turns. There are none if the benchmark is only a table of results."""
        return self.source.histories

    @cached_property
    def scored(self) -> list[Query]:
        """The queries that count. One with no target is a miss in MemBench, and else left out."""
        return [q for q in self.source.queries if self.is_membench or self.targets[q.item]]

    @cached_property
    def without_target(self) -> list[str]:
        return [item for item, targets in self.targets.items() if not targets]

    def keys(self, query: Query, position: int) -> TurnKeys:
        """Return the keys of the turn at a position in a query's history."""
        if self.is_membench:
            return self.pairs[query.item][position].sid, str(position)
        return (self.histories[query.person].turns[position].id,)


def read_benchmark(
    sources: Sequence[Source],
    corpus: Sequence[Source],
    columns: Mapping[str, str] | None,
    *,
    item: tuple[str, ...],
    cluster: str | None,
) -> Benchmark:
    """Read a benchmark of any kind. Only MemBench may be in several files."""
    if not sources:
        raise InputError("there is nothing to score", "Name a benchmark, labels or results")
    first = read_source(sources[0])
    if cluster and (corpus or isinstance(first, BenchmarkFile)):
        raise InputError(
            "--cluster is for results alone, and here the conversations say whose each item is",
            "Leave it out. A corpus's column is named with --column person=COL",
        )
    if isinstance(first, BenchmarkFile):
        refuse_corpus(first, corpus)
    if len(sources) > 1 or (isinstance(first, BenchmarkFile) and first.kind == "membench"):
        files = chain([first], map(read_source, sources[1:]))
        return _from_membench(chain.from_iterable(map(_membench_items, files)))
    if isinstance(first, BenchmarkFile):
        return _from_queries("locomo", queries_of_locomo(first))
    table = rankings.to_wide(first, item, cluster)
    if rankings.recognises(table) and not corpus:
        return _from_results(rankings.with_person(table, cluster))
    if not table.find("evidence"):
        raise InputError(
            "this is not LoCoMo or MemBench, and has no column 'evidence' or 'retrieved'",
            f"Name labels or ranked results. It has: {listing(first.columns)}",
            where=table.path,
        )
    labelled = _from_queries("labels", queries_of_labels(table, corpus, columns))
    return replace(labelled, results=table if rankings.recognises(table) else None)


def _from_queries(kind: Kind, source: Queries) -> Benchmark:
    targets = {
        query.item: frozenset(source.histories[query.person].turns[at].id for at in query.evidence)
        for query in source.queries
    }
    if not targets:
        raise InputError("there are conversations but no questions", "Check that it is whole")
    return Benchmark(kind, source, targets)


def _from_results(table: Table) -> Benchmark:
    columns = rankings.columns_of(table)
    is_membench = "target_sids" in columns
    if not is_membench and "evidence" not in columns:
        raise InputError(
            "these results do not say which turns were wanted",
            "Name the benchmark first and pass them with --retriever, or add a column 'evidence'",
            where=table.path,
        )
    source, targets, repeated = Queries(), {}, {}
    shared = {name: table.columns[c] for name in _LABEL_COLUMNS if (c := table.find(name))}
    labels = replace(table, columns={**shared, "evidence": text_array([""] * len(table))})
    for row, label in zip(rankings.read_rankings(table), read_labels(labels, ()), strict=True):
        if source.accept(label):
            sids = [sid for sid, _ in set(row.targets or ())]
            targets[row.item] = frozenset(sids if is_membench else row.evidence or ())
            repeated[row.item] = _repeated((sid, None) for sid in sids)
            source.queries.append(replace(label.query, person=row.person, category=row.category))
    source.note_exclusions(table.path)
    kind: Kind = "membench" if is_membench else "labels"
    has_people = "person" in columns
    return Benchmark(kind, source, targets, has_people, repeated_targets=repeated, results=table)


def _membench_items(file: BenchmarkFile | Table) -> Iterator[membench.Item]:
    if not (isinstance(file, BenchmarkFile) and file.kind == "membench"):
        raise InputError(
            "only MemBench's files can be scored together, and this is not one",
            "Pass results with --retriever, and conversations with --corpus",
            where=file.path,
        )
    return membench.read_items(file.path, file.records)


def _from_membench(items: Iterable[membench.Item]) -> Benchmark:
    """Make each item a person of its own, since no two share a history."""
    source, targets, repeated, pairs, seen = Queries(), {}, {}, {}, dict[str, str]()
    for item in items:
        if (name := item.item) in seen:
            raise InputError(
                f"duplicate item: {quote(name)} is also at {seen[name]}",
                "Keep one, or score the files apart",
                where=item.where,
            )
        seen[name], pairs[name] = item.where, item.pairs
        source.histories[name] = History(
            tuple(
                Turn(name, pair.session, "user", pair.text, f"{name}/{at}", time=pair.time)
                for at, pair in enumerate(item.pairs)
            )
        )
        located = list(dict.fromkeys((key, _locate(item.pairs, key, s)) for key, s in item.targets))
        targets[name], repeated[name] = frozenset(key for key, _ in located), _repeated(located)
        broken = [key for key, at in located if at is None]
        source.broken_pointers += [BrokenPointer(name, key, "no such turn") for key in broken]
        source.queries.append(
            Query(
                item=name,
                person=name,
                text=item.question,
                position=len(item.pairs),
                evidence=tuple(dict.fromkeys(at for _, at in located if at is not None)),
                category=item.category,
            )
        )
    return Benchmark(
        "membench", source, targets, has_people=False, pairs=pairs, repeated_targets=repeated
    )


def _locate(pairs: Sequence[membench.TurnPair], target: str, session: str) -> int | None:
    """Return the turn that a target most likely means: in the session named, by id if it can."""
    by_id = [at for at, pair in enumerate(pairs) if pair.sid == target]
    by_position = [int(target)] if 0 <= int(target) < len(pairs) else []
    return min(by_id + by_position, key=lambda at: pairs[at].session != session, default=None)


def _repeated(located: Iterable[tuple[str, int | None]]) -> dict[str, list[int | None]]:
    by_id = defaultdict(list)
    for key, position in located:
        by_id[key].append(position)
    return {key: positions for key, positions in by_id.items() if len(positions) > 1}
