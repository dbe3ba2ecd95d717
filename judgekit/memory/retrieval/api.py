"""``score retrieval``: how often a retriever finds the turns that a question needs."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.agreement.decisions import bonferroni
from judgekit.data.option_group import several
from judgekit.errors import InputError
from judgekit.formats.read import Source
from judgekit.formats.writing import check_outputs, write_text
from judgekit.memory.options import RetrievalOptions
from judgekit.memory.retrieval.benchmark import Benchmark, read_benchmark
from judgekit.memory.retrieval.metrics import Scorer
from judgekit.memory.retrieval.report import RetrievalExport, RetrievalResult, notes_on, warnings_on
from judgekit.memory.retrieval.runs import run_retrievers
from judgekit.memory.scoring.report import bonferroni_note
from judgekit.report.entry_point import entry_point
from judgekit.report.result import Result, command

_EXPORT_FORMAT = 1


@entry_point(RetrievalOptions)
def score_retrieval(data: Source | Sequence[Source], **keywords: Any) -> Result:
    """Measure Hit@k and recall for each retriever, paired with the first.

    A retriever may also be a DataFrame of results, or a function ``f(query, turns, k)`` that
    returns the best ``k`` of ``turns`` or their ids as text, best first, alone or with scores.
    A turn has ``id``, ``text``, ``role``, ``speaker``, ``person``, ``session`` and ``time``.

    Parameters
    ----------
    data : path, DataFrame, or a list of them
        LoCoMo, MemBench's files, a labels file with its ``corpus``, or ranked results that hold
        their own targets.
    **keywords
        The fields of `RetrievalOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    RetrievalResult
        Each retriever's figures at each k, for all items and for groups of them.
        With ``export``, it is a `RetrievalExport`, which lists the files that were written.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    """
    options = RetrievalOptions.parse(keywords)
    sources, corpus = several(data), options.conversations.corpus
    table, columns, folder = options.table, options.conversations.columns, options.export
    files = None if folder is None else (folder / "turns.jsonl", folder / "questions.jsonl")
    if files:
        check_outputs(files, [*sources, *corpus])
    benchmark = read_benchmark(sources, corpus, columns, item=table.item, cluster=table.cluster)
    if files:
        return _export(benchmark, files, _command(sources, corpus, options))
    return _score(benchmark, options)


def _score(benchmark: Benchmark, options: RetrievalOptions) -> RetrievalResult:
    runs = run_retrievers(benchmark, options)
    scorer = Scorer(benchmark, options.window, options.intervals)
    scores = {name: scorer.score(run) for name, run in runs.items()}
    first, *others = scores
    # The comparisons share one chance of a false alarm.
    comparer = Scorer(benchmark, options.window, bonferroni(options.intervals, len(others)))
    return RetrievalResult(
        benchmark=benchmark,
        retrievers=scores,
        differences={name: comparer.compare(scores[first], scores[name]) for name in others},
        distance=scorer.distance() if benchmark.histories else None,
        coverage=scorer.coverage() if benchmark.histories else None,
        window=options.window,
        intervals=options.intervals,
        notes=[*notes_on(benchmark, scores), *bonferroni_note(len(others))],
        warnings=warnings_on(benchmark, scores),
    )


def _export(benchmark: Benchmark, files: tuple[Path, Path], rerun: str) -> RetrievalExport:
    """Write the turns and the questions, without the evidence."""
    if not benchmark.histories:
        raise InputError("there are only results here, and no turns", "Export the benchmark itself")
    questions = [
        {"item": query.item, "person": query.person, "text": query.text, "before": query.position}
        for query in benchmark.scored
    ]
    _write_rows(files[0], _turn_rows(benchmark))
    _write_rows(files[1], questions)
    return RetrievalExport(
        turns=sum(len(history.turns) for history in benchmark.histories.values()),
        questions=len(questions),
        files=files,
        is_membench=benchmark.is_membench,
        command=rerun,
        notes=benchmark.source.notes,
        warnings=warnings_on(benchmark, {}),
    )


def _turn_rows(benchmark: Benchmark) -> Iterator[dict[str, object]]:
    for person, history in benchmark.histories.items():
        for at, turn in enumerate(history.turns):
            row: dict[str, object] = {"item": turn.id, "person": person, "session": turn.session}
            row |= {"position": at, "time": turn.time and turn.time.isoformat(), "text": turn.text}
            if benchmark.is_membench:
                pair = benchmark.pairs[person][at]
                yield row | {"sid": int(pair.sid), "place": pair.place}
            else:
                yield row | {"role": turn.role, "speaker": turn.speaker}


def _write_rows(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    write_text(path, (json.dumps({**row, "format": _EXPORT_FORMAT}) + "\n" for row in rows))


def _command(sources: Sequence[object], corpus: Sequence[object], options: RetrievalOptions) -> str:
    """Return the command that reads the same benchmark, with FILE for any DataFrame."""
    words = [*sources, *options.as_flags(["item"])]
    words += [word for each in corpus for word in ("--corpus", each)]
    words += options.as_flags(["columns"])
    words = ["FILE" if isinstance(word, pd.DataFrame) else word for word in words]
    return command("score", "retrieval", *words)
