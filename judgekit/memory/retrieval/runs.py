"""Runs: what a retriever returned for each query of a benchmark.

A retriever is built in, a user's Python function, or a table of a system's results.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from judgekit.data.code import split_address, with_path
from judgekit.data.conversation import Turn, join_ids
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.opening import display_path, exists
from judgekit.formats.python_code import load_function
from judgekit.formats.read import Source, read
from judgekit.formats.table import Table
from judgekit.memory.options import RetrievalOptions
from judgekit.memory.queries import BrokenPointer, Query
from judgekit.memory.readers.id_lists import normalise_id, without_scores
from judgekit.memory.readers.rankings import Ranking, read_rankings, to_wide
from judgekit.memory.retrieval.benchmark import MEMBENCH_KEYS, Benchmark, TurnKeys
from judgekit.memory.retrievers import History

#: The values of k that are scored.
CUTOFFS = (1, 3, 5, 10)
MAX_K = CUTOFFS[-1]

#: From a query, the turns before it and k, to the best k turns or their ids, perhaps with scores.
RetrieverFunction: TypeAlias = Callable[
    [str, Sequence[Turn], int], Iterable[Turn | str | tuple[Turn | str, float] | Mapping[str, Any]]
]
Retriever: TypeAlias = Source | RetrieverFunction

_BUILT_IN: dict[str, Callable[[Benchmark, History, Query, int], list[int]]] = {
    "bm25": lambda b, history, q, seed: history.bm25(q.text, q.position, MAX_K),
    "recency": lambda b, history, q, seed: history.recency(q.position, MAX_K),
    "user-recency": lambda b, history, q, seed: history.user_recency(q.position, MAX_K),
    "random": lambda b, history, q, seed: history.random(f"{seed} {q.item}", q.position, MAX_K),
    "oracle": lambda b, history, q, seed: history.oracle(q.evidence, q.position, MAX_K),
    "broken-oracle": lambda b, history, q, seed: history.broken_oracle(
        _matching_turns(b, q), q.position, MAX_K
    ),
}
_CONTRACT = "Write it as f(query, turns, k), returning a list of turns or their ids, best first"


@dataclass(slots=True)
class Run:
    """One retriever's rankings."""

    #: By item, best first. An item that is not here has no result.
    rankings: dict[str, list[TurnKeys]] = field(default_factory=dict)
    #: How many turns it is known to have been asked for. Up to that, a short list is its choice.
    depth: int = 0
    is_built_in: bool = False
    #: Results for items that the benchmark does not have.
    unjoined: list[str] = field(default_factory=list)
    #: Retrieved ids that are not earlier turns of the person. Each keeps its rank, with no keys.
    strays: list[BrokenPointer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lacks_key(self, key: str) -> bool:
        """Return whether some retrieved turn is without one of MemBench's keys."""
        index = MEMBENCH_KEYS[key]
        return any(keys and not keys[index] for each in self.rankings.values() for keys in each)


def run_retrievers(benchmark: Benchmark, options: RetrievalOptions) -> dict[str, Run]:
    """Run each retriever, after the benchmark's own results. With neither, run BM25."""
    own, retrievers = benchmark.results, options.retrievers
    runs = {own.path.stem: _run_table(benchmark, own)} if own else {}
    if isinstance(retrievers, Mapping):
        chosen = list(retrievers.items())
    else:
        chosen = [(_name_of(retriever), retriever) for retriever in retrievers]
    chosen = chosen or ([] if runs else [("bm25", "bm25")])
    for _, retriever in chosen:
        _check_usable(benchmark, retriever)
    for name, retriever in chosen:
        unique, count = name, 1
        while unique in runs:
            unique = f"{name} {(count := count + 1)}"
        runs[unique] = _run(benchmark, retriever, unique, options)
    for run in runs.values():
        run.depth = max(run.depth, options.depth or 0)
    return runs


def _is_table(retriever: Retriever) -> bool:
    if isinstance(retriever, str):
        return retriever not in _BUILT_IN and exists(retriever) and not retriever.endswith(".py")
    return isinstance(retriever, pd.DataFrame | os.PathLike)


def _name_of(retriever: Retriever) -> str:
    if isinstance(retriever, pd.DataFrame):
        return "results"
    if not isinstance(retriever, str | os.PathLike):
        return getattr(retriever, "__name__", type(retriever).__name__)
    if _is_table(retriever):
        return display_path(Path(retriever)).stem
    return str(retriever).rpartition(":")[2]


def _check_usable(benchmark: Benchmark, retriever: Retriever) -> None:
    if _is_table(retriever):
        return
    is_name = isinstance(retriever, str) and not split_address(retriever)
    if is_name and retriever not in _BUILT_IN:
        raise InputError(
            f"{quote(retriever)} is not a retriever, a file of results or FILE.py:FUNCTION",
            choose_from(str(retriever), _BUILT_IN),
        )
    if not benchmark.histories:
        raise InputError(
            f"there are only results here, and no turns for {_name_of(retriever)} to retrieve",
            "Leave out --retriever, or name the benchmark and pass the results with --retriever",
        )


def _run(benchmark: Benchmark, retriever: Retriever, name: str, options: RetrievalOptions) -> Run:
    if isinstance(retriever, str) and not _is_table(retriever):
        if retriever in _BUILT_IN:
            return _run_built_in(benchmark, retriever, options.intervals.seed)
        retriever = load_function(with_path(retriever, os.path.abspath), Path())
    if isinstance(retriever, str | os.PathLike | pd.DataFrame):
        return _run_table(benchmark, to_wide(read(retriever), options.table.item))
    return _run_function(benchmark, retriever, name)


# Built-in retrievers


def _run_built_in(benchmark: Benchmark, name: str, seed: int) -> Run:
    run, by_person = Run(depth=MAX_K, is_built_in=True), defaultdict(list)
    for query in benchmark.scored:
        by_person[query.person].append(query)
    for person, queries in by_person.items():
        history = History(benchmark.histories[person].turns)  # Its index is freed with it.
        for query in queries:
            positions = _BUILT_IN[name](benchmark, history, query, seed)
            run.rankings[query.item] = [benchmark.keys(query, at) for at in positions]
    return run


def _matching_turns(benchmark: Benchmark, query: Query) -> set[int]:
    """Return the positions that would count as hits. In MemBench a target can match several."""
    if not benchmark.is_membench:
        return set(query.evidence)
    targets = benchmark.targets[query.item]
    return {at for at in range(query.position) if targets & {*benchmark.keys(query, at)}}


# A user's function


def _run_function(benchmark: Benchmark, function: RetrieverFunction, name: str) -> Run:
    run = Run()
    for query in benchmark.scored:
        history = benchmark.histories[query.person]
        earlier = history.turns[: query.position]
        try:
            with redirect_stdout(sys.stderr):  # What it prints must stay out of --json.
                ids = _returned_ids(function(query.text, earlier, MAX_K), history.positions)
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            where = f"the retriever {name}, on {quote(query.item)}"
            raise InputError(problem, _CONTRACT, where=where) from error
        run.rankings[query.item] = _resolve_ids(benchmark, query, ids, run)
    _check_some_resolved(benchmark, run, f"the retriever {name}")
    return run


def _returned_ids(returned: object, known: Collection[str]) -> list[str]:
    if isinstance(returned, str | Turn | Set | Mapping) or not isinstance(returned, Iterable):
        raise TypeError(f"it returned a {type(returned).__name__}, which is not a ranked list")
    members = list(map(_turns_to_ids, islice(returned, MAX_K)))
    try:
        ids = without_scores(members, known, ranked=True)
    except ValueError as error:
        raise ValueError(f"it returned a list that cannot be read: {error}") from None
    for member, name in zip(members, ids, strict=True):
        if not isinstance(name, str) and not isinstance(member, Mapping):
            # A number may be an index into the turns as well as an id.
            raise TypeError(f"it returned {quote(name)}, which is neither a turn nor an id as text")
    return [normalise_id(name, known) for name in ids]


def _turns_to_ids(member: object) -> object:
    if isinstance(member, Turn):
        return member.id
    return list(map(_turns_to_ids, member)) if isinstance(member, list | tuple) else member


# A table of results


def _run_table(benchmark: Benchmark, table: Table) -> Run:
    queries = {query.item: query for query in benchmark.source.queries}

    def turn_ids(item: str) -> Collection[str]:
        return benchmark.histories[queries[item].person].positions if item in queries else ()

    run = Run(notes=list(table.notes))
    for row in read_rankings(table, turn_ids if benchmark.histories else None):
        if query := queries.get(row.item):
            run.rankings[row.item] = _resolve_row(benchmark, query, row, run)
        elif table is not benchmark.results:  # There, it is a label that was left out and counted.
            run.unjoined.append(row.item)
    if not run.rankings:
        raise InputError(
            f"no item, such as {quote(run.unjoined[0])}, is one of the questions",
            f"Give the column 'item' ids like {quote(next(iter(queries)))}, as --export does",
            where=table.path,
        )
    _check_some_resolved(benchmark, run, table.path)
    return run


def _resolve_row(benchmark: Benchmark, query: Query, row: Ranking, run: Run) -> list[TurnKeys]:
    is_membench, stated = benchmark.is_membench, {key for key, _ in row.targets or ()}
    if is_membench and row.targets is not None and stated != benchmark.targets[row.item]:
        raise InputError(
            f"the targets of {quote(row.item)} are not those in the benchmark",
            "Name the files that the system was run on",
            where=row.where,
        )
    if row.retrieved is not None and (benchmark.histories or not is_membench):
        return _resolve_ids(benchmark, query, row.retrieved, run)
    if not is_membench or (row.sids is None and row.positions is None):
        columns = "retrieved_sids or retrieved_global" if is_membench else "retrieved"
        raise InputError(
            "the turns are not named as the targets are",
            f"List them under {columns}",
            where=row.where,
        )
    keys = zip_longest(row.sids or (), row.positions or (), fillvalue="")
    return list(_resolve_membench_keys(benchmark, query, keys, run) if benchmark.pairs else keys)


def _resolve_membench_keys(
    benchmark: Benchmark, query: Query, keys: Iterable[TurnKeys], run: Run
) -> Iterator[TurnKeys]:
    """Check each turn's keys. A position gives the ``sid`` too, but turns can share a ``sid``."""
    sids = [pair.sid for pair in benchmark.pairs[query.item]]
    for sid, position in keys:
        if position and 0 <= int(position) < len(sids) and sid in ("", sids[int(position)]):
            yield benchmark.keys(query, int(position))
        elif not position and sid in sids:
            yield sid, ""
        else:
            pointer = " at ".join(filter(None, (sid, position)))
            run.strays.append(BrokenPointer(query.item, pointer, "no such turn"))
            yield ()


def _resolve_ids(benchmark: Benchmark, query: Query, ids: list[str], run: Run) -> list[TurnKeys]:
    """Return the keys of the turns with these ids. LoCoMo's may go by their ``dia_id`` alone."""
    if not benchmark.histories:
        return [(name,) for name in ids]
    positions, ranking = benchmark.histories[query.person].positions, list[TurnKeys]()
    for name in ids:
        at = positions.get(name)
        if at is None and benchmark.kind == "locomo":
            at = positions.get(join_ids(query.person, name))
        if at is not None and at < query.position:
            ranking.append(benchmark.keys(query, at))
        else:
            reason = "no such turn of this person" if at is None else "not an earlier turn"
            run.strays.append(BrokenPointer(query.item, name, reason))
            ranking.append(())
    return ranking


def _check_some_resolved(benchmark: Benchmark, run: Run, where: object) -> None:
    """Refuse ids of another form, which would all miss and pass for a score of 0."""
    if not run.strays or any(keys for ranking in run.rankings.values() for keys in ranking):
        return
    example = next((each.turns[0].id for each in benchmark.histories.values() if each.turns), "")
    others = ", or the columns retrieved_sids and retrieved_global" if benchmark.is_membench else ""
    raise InputError(
        f"nothing retrieved, such as {quote(run.strays[0].pointer)}, is an earlier turn",
        f"Use ids like {quote(example)}, as --export writes them{others}",
        where=where,
    )
