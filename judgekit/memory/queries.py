"""The queries that are put to a memory, each with the earlier turns that it needs.

They come from LoCoMo's questions, or from a labels file with its corpus. A labels file is a table
with a row for each message that is to be answered, as `derive` writes it.

Only ``item``, the message's id in the corpus, and ``evidence``, a list of turn ids, are required.
`derivation.messages.Message.as_row` describes the optional columns, of which ``tier`` may also be
called ``category``. Withdrawn and failed rows are left out and counted.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from judgekit.data.conversation import join_ids
from judgekit.errors import InputError, choose_from, listing, plural, quote
from judgekit.formats.opening import display_path, open_input
from judgekit.formats.read import Source, pieces_of, read
from judgekit.formats.table import Table
from judgekit.memory.corpus import Corpus, corpus_of, open_corpus
from judgekit.memory.options import WINDOW
from judgekit.memory.readers import locomo, membench
from judgekit.memory.readers.columns import required_column, word_in, yes_or_no
from judgekit.memory.readers.id_lists import read_ids
from judgekit.memory.readers.records import Record, records_of
from judgekit.memory.retrievers import History, histories

LABELS_FORMAT = 1
#: The stratum that is a simple random sample, and so the only one that stands for all messages.
PROPORTIONAL = "proportional"
STRATA = (PROPORTIONAL, "enriched", "abstention")
#: The outcomes of a row that has labels, and all outcomes.
LABELLED = ("kept", "demoted")
OUTCOMES = (*LABELLED, "withdrawn", "failed")
_OPTIONAL = (
    *("tier", "category", "stratum", "reference", "needs_memory", "needs_memory_strict"),
    *("outcome", "labelled_by", "format"),
)
_CHOICES = {"outcome": OUTCOMES, "stratum": STRATA}


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """A message or question, at a point in a person's history."""

    item: str
    person: str = ""
    #: Without its speaker. It and the next two are empty until the history is known.
    text: str = ""
    #: Only the person's turns before this position may be seen. A message is itself at it.
    position: int = 0
    #: The positions of the turns that it needs, each once. Broken pointers are not among them.
    evidence: tuple[int, ...] = ()
    #: A benchmark's category or a label's tier. It and the next two are empty if not given.
    category: str = ""
    stratum: str = ""
    reference: str = ""
    needs_memory: bool | None = None
    needs_memory_strict: bool | None = None

    def beyond(self, window: int) -> list[bool]:
        """Return whether each turn of its evidence is more than ``window`` turns back."""
        return [self.position - at > window for at in self.evidence]

    def requires_memory(self, window: int = WINDOW) -> bool:
        """Return what its label says or, failing that, whether any evidence is `beyond`."""
        return any(self.beyond(window)) if self.needs_memory is None else self.needs_memory


class BrokenPointer(NamedTuple):
    """An id that names no earlier turn of an item's person."""

    item: str
    pointer: str
    reason: str


class Label(NamedTuple):
    """A checked row of a labels file, whose query is not yet joined to the corpus."""

    query: Query
    #: Turn ids, as written.
    evidence: list[str]
    outcome: str
    by_model: bool


class BenchmarkFile(NamedTuple):
    """A published benchmark's own file, which holds its conversations."""

    kind: Literal["locomo", "membench"]
    path: Path
    records: list[Record]


@dataclass(slots=True)
class Queries:
    """Queries with their histories, and an account of what could not be used."""

    #: By person.
    histories: dict[str, History] = field(default_factory=dict)
    queries: list[Query] = field(default_factory=list)
    #: Evidence that cannot be followed. It is never repaired.
    broken_pointers: list[BrokenPointer] = field(default_factory=list)
    #: The number of rows that are not queries because they were "withdrawn" or "failed".
    left_out: Counter[str] = field(default_factory=Counter)
    #: The items that are not queries because the corpus has no turn with their id.
    unjoined: list[str] = field(default_factory=list)
    model_labelled: bool = False
    #: For a report. They cover `left_out` and `unjoined`, but not `broken_pointers`.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def accept(self, label: Label) -> bool:
        """Return whether a label can be a query, and count it as left out if not."""
        self.model_labelled |= label.by_model
        if is_void := label.outcome not in ("", *LABELLED):
            self.left_out[label.outcome] += 1
        return not is_void

    def note_exclusions(self, path: Path, example_id: str = "") -> None:
        """Note the labels that are not queries, or raise InputError if none is."""
        if self.unjoined and not self.queries:
            raise InputError(
                f"no item, such as {quote(self.unjoined[0])}, is the id of a turn in the corpus",
                f"Check --corpus, whose ids are like {quote(example_id)}",
                where=path,
            )
        if not self.queries:
            raise InputError("every row was withdrawn or failed", "Label more messages", where=path)
        if self.left_out:
            counts = (f"{n:,} {outcome}" for outcome, n in sorted(self.left_out.items()))
            self.notes.append(f"Labels left out: {' and '.join(counts)}.")
        if self.unjoined:
            self.warnings.append(
                f"The corpus has no turn for {plural(len(self.unjoined), 'labelled item')}, left "
                f"out: {listing(self.unjoined, 5)}."
            )


def read_queries(
    source: Source,
    corpus: Sequence[Source] = (),
    columns: Mapping[str, str] | None = None,
) -> Queries:
    """Read LoCoMo, or a labels file with its ``corpus``. ``columns`` is as in `open_corpus`."""
    file = read_source(source)
    if isinstance(file, Table):
        return queries_of_labels(file, corpus, columns)
    if file.kind != "locomo":
        raise InputError("MemBench serves only score retrieval", "Name labels", where=file.path)
    refuse_corpus(file, corpus)
    return queries_of_locomo(file)


def read_source(source: Source) -> BenchmarkFile | Table:
    """Read a file of queries, whichever its kind. It is opened once, as a named pipe must be."""
    if isinstance(source, pd.DataFrame):
        return read(source)
    with open_input(Path(source)) as file:
        with closing(records_of(path := display_path(Path(source)), file)) as records:
            first = next(records, None)
            if first and membench.recognises(first):
                return BenchmarkFile("membench", path, [first, *records])
            if first and locomo.recognises(first):
                return BenchmarkFile("locomo", path, [first, *records])
        if not (pieces := list(filter(len, pieces_of(path, file)))):
            raise InputError("there are no rows of data", "Check that it is whole", where=path)
    return pieces[0] if len(pieces) == 1 else _concatenate(pieces)


def refuse_corpus(file: BenchmarkFile, corpus: Sequence[object]) -> None:
    """Raise InputError if a corpus is given beside a benchmark's own file."""
    if corpus:
        raise InputError("it holds its own conversations", "Leave out --corpus", where=file.path)


def queries_of_locomo(file: BenchmarkFile) -> Queries:
    """Return LoCoMo's questions, each of which may see all of its conversation."""
    with corpus_of(locomo.read_turns(file.records), [file.path.stem], [locomo.ROLES_NOTE]) as turns:
        queries = _with_histories(turns)
    for question in locomo.read_questions(file.records):
        item, person = question.item, question.person
        history = queries.histories.setdefault(person, History(()))
        positions = {n: history.positions.get(join_ids(person, n)) for n in question.evidence}
        broken = [name for name, at in positions.items() if at is None]
        queries.broken_pointers += [BrokenPointer(item, name, "no such turn") for name in broken]
        queries.queries.append(
            Query(
                item=item,
                person=person,
                text=question.text,
                position=len(history.turns),
                evidence=tuple(at for at in positions.values() if at is not None),
                category=question.category,
                reference=question.answer,
            )
        )
    return queries


def queries_of_labels(
    table: Table, corpus: Sequence[Source], columns: Mapping[str, str] | None
) -> Queries:
    """Join a labels file to its corpus. Each message may see only the turns before it."""
    if not corpus:
        raise InputError(
            "a labels file needs the conversations that it labels",
            "Pass --corpus FILE",
            where=table.path,
        )
    with open_corpus(corpus, columns) as turns:
        queries = _with_histories(turns)
    person_of = {turn.id: turn.person for each in queries.histories.values() for turn in each.turns}
    queries.notes += table.notes
    for label in filter(queries.accept, read_labels(table, person_of)):
        if label.query.item in person_of:
            queries.queries.append(_join(label, queries, person_of))
        else:
            queries.unjoined.append(label.query.item)
    queries.note_exclusions(table.path, next(iter(person_of)))
    return queries


def read_labels(table: Table, turn_ids: Collection[str]) -> Iterator[Label]:
    """Yield the rows of a labels file. Only ``item`` and ``evidence`` are required."""
    columns = {name: table.find(name) for name in _OPTIONAL}
    for name in ("item", "evidence"):
        columns[name] = required_column(table, name, layout="labels the columns item and evidence")
    seen: dict[str, int] = {}
    for at in range(len(table)):
        row = {name: table.columns[c][at].strip() if c else "" for name, c in columns.items()}
        label = _label(row, table.where(at), turn_ids)
        if seen.setdefault(item := row["item"], at) != at:
            raise InputError(
                f"duplicate item: {quote(item)} is also at {table.place(seen[item])}",
                "Keep one row, with all its evidence",
                where=table.where(at),
            )
        yield label


def _concatenate(pieces: Sequence[Table]) -> Table:
    """Join the pieces of a streamed table. Each row keeps its place in the file."""
    rows = pd.concat([pd.DataFrame(piece.columns, dtype=object) for piece in pieces])
    piece_of = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    columns = {name: rows[name].to_numpy(na_value="") for name in rows.columns}
    return replace(
        pieces[0], columns=columns, place=lambda at: pieces[piece_of[at]].place(int(rows.index[at]))
    )


def _with_histories(corpus: Corpus) -> Queries:
    return Queries(histories(corpus), notes=corpus.notes, warnings=corpus.warnings)


def _join(label: Label, queries: Queries, person_of: Mapping[str, str]) -> Query:
    """Place a label in its person's history, and record the pointers that cannot be followed."""
    person = person_of[item := label.query.item]
    history = queries.histories[person]
    position, evidence = history.positions[item], []
    for name in dict.fromkeys(label.evidence):
        if (at := history.positions.get(name)) is None:
            reason = "another person's turn" if name in person_of else "no such turn"
            queries.broken_pointers.append(BrokenPointer(item, name, reason))
        elif at >= position:
            queries.broken_pointers.append(BrokenPointer(item, name, "not an earlier turn"))
        else:
            evidence.append(at)
    text = history.turns[position].text
    return replace(label.query, person=person, text=text, position=position, evidence=(*evidence,))


def _label(row: Mapping[str, str], where: str, turn_ids: Collection[str]) -> Label:
    if not row["item"]:
        raise InputError("'item' is blank", "Give the id of the message", where=where)
    if word_in(row["format"]) not in ("", str(LABELS_FORMAT)):
        raise InputError(
            f"this has format {quote(row['format'])}, and only {LABELS_FORMAT} can be read",
            "Upgrade judgekit, or remove the column if it is your own",
            where=where,
        )
    evidence = read_ids(row["evidence"], where, turn_ids)
    query = Query(
        item=row["item"],
        category=word_in(row["tier"] or row["category"]),
        stratum=_choice(row, "stratum", where),
        reference=row["reference"],
        needs_memory=_boolean(row, "needs_memory", where),
        needs_memory_strict=_boolean(row, "needs_memory_strict", where),
    )
    by_model = word_in(row["labelled_by"]) == "model"
    return Label(query, evidence, _choice(row, "outcome", where), by_model)


def _choice(row: Mapping[str, str], name: str, where: str) -> str:
    if (word := word_in(row[name])) and word not in _CHOICES[name]:
        raise InputError(
            f"the {name} {quote(row[name])} is not known",
            choose_from(word, _CHOICES[name]) + "; or rename the column, if it is your own",
            where=where,
        )
    return word


def _boolean(row: Mapping[str, str], name: str, where: str) -> bool | None:
    if not (word := word_in(row[name])):
        return None
    if (value := yes_or_no(word)) is not None:
        return value
    raise InputError(f"{name} is {quote(row[name])}", "Write yes or no", where=where)
