"""`derive`, and the reading of the flagged turns and the profile that may come with a corpus."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.data.conversation import Turn
from judgekit.data.judge import Judge
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.read import Source, read
from judgekit.formats.table import Table
from judgekit.formats.writing import check_outputs, write_text
from judgekit.judge.dry_run import Preview
from judgekit.memory.corpus import locate_corpus, open_corpus
from judgekit.memory.derivation.messages import sample_messages, summarise
from judgekit.memory.derivation.report import DerivationResult
from judgekit.memory.derivation.stages import QUESTIONS, Labeller
from judgekit.memory.options import DeriveOptions
from judgekit.memory.readers.columns import required_column, stripped_cells, word_in, yes_or_no
from judgekit.memory.readers.id_lists import read_ids
from judgekit.memory.retrievers import histories
from judgekit.memory.scoring.questions import answer_files, read_judge_files
from judgekit.memory.scoring.session import InstrumentSession
from judgekit.report.entry_point import entry_point


@entry_point(DeriveOptions)
def derive(corpus: Source | Sequence[Source], **keywords: Any) -> DerivationResult | Preview:
    """Have a model label what each of a user's messages needs from their past.

    It writes the model-labelled items to ``labels.jsonl`` in the folder ``output``. The whole
    corpus is held in memory. ``enriched`` is a table of turn ids under ``item``; if it has a
    ``label``, as the verdicts of `detect` do, only the positive rows count. ``profile`` is a table
    of ``person``, ``claim`` and ``evidence``, the ids of the turns that support the claim.

    Parameters
    ----------
    corpus : path, DataFrame, or a list of them
        Conversations: MemUse's corpus, LoCoMo, OpenAI-style messages, a table of turns, or the
        name of a bundled set.
    **keywords
        The fields of `DeriveOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    DerivationResult
        The share of messages that need memory, their tiers, and what was spent.
        With ``dry_run``, it is a `Preview` of what the run would send and spend.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge cannot be run. Whatever was judged by then stays in the cache.
    """
    options = DeriveOptions.parse(keywords)
    sources = locate_corpus(corpus)
    path = Path() if options.limits.dry_run else _labels_path(options, sources)
    session, writer = _open_session(options)

    with open_corpus(sources, options.conversations.columns) as opened:
        people = histories(opened)
    turns = {turn.id: turn for history in people.values() for turn in history.turns}
    flagged, flag_warnings = _read_flags(options.enriched, turns)
    claims, claim_warnings = _read_claims(options.profile, turns)

    messages = sample_messages(people, flagged, options)
    Labeller(session, writer, claims).label(messages)
    if options.limits.dry_run:
        return session.preview()

    write_text(path, (json.dumps(message.as_row()) + "\n" for message in messages))
    return DerivationResult(
        path=path,
        options=options,
        user_turns=opened.roles["user"],
        labels=summarise(messages, options.intervals),
        unexplained=[name for name, judge in session.judges.items() if not judge.explain],
        reading_notes=opened.notes,
        reading_warnings=[*opened.warnings, *flag_warnings, *claim_warnings],
        run=session.finish(),
    )


def _labels_path(options: DeriveOptions, corpus: Sequence[Source]) -> Path:
    folder = options.output
    if folder is None or folder.suffix in (".jsonl", ".json", ".csv"):
        raise InputError("there is no folder to write labels.jsonl in", "Pass -o FOLDER")
    path = folder / "labels.jsonl"
    answers = (file for question in QUESTIONS for file in answer_files(folder, question.name))
    check_outputs([path, *answers], [*corpus, options.enriched, options.profile])
    return path


def _open_session(options: DeriveOptions) -> tuple[InstrumentSession, Judge]:
    """Return the session and its writer.

    A judge file is run as it was calibrated, and the model's own verdicts are given reasons.
    """
    if not options.model:
        raise InputError("there is no model to label with", "Pass --model, such as openai/NAME")
    session = InstrumentSession("derive", QUESTIONS, options)
    writer = session.resolve_writer()
    for name in session.judges.keys() - read_judge_files(QUESTIONS, options.judges).keys():
        session.judges[name] = replace(session.judges[name], explain=True)
    return session, writer


def _read_flags(source: Source | None, turns: Mapping[str, Turn]) -> tuple[set[str], list[str]]:
    """Return the user's turns that it names, and warnings. With a ``label``, only a yes counts."""
    if source is None:
        return set(), []
    table = read(source)
    layout = "a row for each turn, with its id under item"
    names = stripped_cells(table, required_column(table, "item", layout=layout))
    labels = table.columns.get(table.find("label") or "", ["yes"] * len(names))
    flagged = [name for at, name in enumerate(names) if _is_flag(labels[at], table, at)]
    if "" in flagged:
        raise InputError("the item is blank", "Fill it in", where=table.where(names.index("")))
    if not any(name in turns for name in names):
        raise InputError(
            f"no item, such as {quote(names[0])}, is the id of a turn in the corpus",
            f"Use the corpus's ids, which are like {quote(next(iter(turns)))}",
            where=table.path,
        )
    roles = {name: turns[name].role if name in turns else None for name in flagged}
    warnings = [
        f"Left out {plural(len(left), 'flagged item')} {what}: {listing(left, 5)}."
        for role, what in ((None, "not in the corpus"), ("assistant", "spoken by the assistant"))
        if (left := [name for name in roles if roles[name] == role])
    ]
    return {name for name in roles if roles[name] == "user"}, warnings


def _is_flag(label: str, table: Table, row: int) -> bool:
    if not (word := word_in(label)):
        return False
    if (is_flag := yes_or_no(word)) is None:
        raise InputError(
            f"the label {quote(label)} does not say whether the turn is flagged",
            "Write yes or no, or list only the flagged turns and remove the column",
            where=table.where(row),
        )
    return is_flag


def _read_claims(
    source: Source | None, turns: Mapping[str, Turn]
) -> tuple[dict[str, str], list[str]]:
    """Return the first claim that each turn supports, and warnings."""
    if source is None:
        return {}, []
    table = read(source)
    layout = "the columns person, claim and evidence"
    columns = (
        stripped_cells(table, required_column(table, name, layout=layout))
        for name in ("person", "claim", "evidence")
    )
    claims, broken, bare = dict[str, str](), list[str](), list[str]()
    for at, (person, claim, evidence) in enumerate(zip(*columns, strict=True)):
        if not (person and claim):
            blank = "claim" if person else "person"
            raise InputError(f"the {blank} is blank", "Fill it in", where=table.where(at))
        if not (names := read_ids(evidence, table.where(at), turns)):
            bare.append(table.place(at))
        for name in names:
            if name in turns and turns[name].person == person:
                claims.setdefault(name, claim)
            else:
                broken.append(f"{name} ({table.place(at)})")
    if not claims:
        example = next(iter(turns.values()))
        raise InputError(
            "no claim's evidence is a turn of its person",
            f"Use the corpus's ids, such as {quote(example.id)} of {quote(example.person)}",
            where=table.path,
        )
    unused = (("id", "naming no turn of its person", broken), ("claim", "with no evidence", bare))
    return claims, [
        f"Left out of the profile {plural(len(left), noun)} {what}: {listing(left, 5)}."
        for noun, what, left in unused
        if left
    ]
