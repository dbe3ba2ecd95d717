"""`score_context`, and the reading of its labels and of the user's own replies."""

from collections.abc import Sequence
from typing import Any

from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.read import Source, read
from judgekit.judge.dry_run import Preview
from judgekit.memory.context import judging
from judgekit.memory.context.judging import Replies
from judgekit.memory.context.metrics import measure
from judgekit.memory.context.report import ContextResult, label_notes
from judgekit.memory.options import ContextOptions, CorpusOptions, Named
from judgekit.memory.queries import Queries, read_queries
from judgekit.memory.readers.columns import required_column, stripped_cells
from judgekit.memory.scoring.questions import named_sources
from judgekit.memory.scoring.session import InstrumentSession
from judgekit.report.entry_point import entry_point

_MAX_CONDITIONS = 20


@entry_point(ContextOptions)
def score_context(labels: Source, **keywords: Any) -> ContextResult | Preview:
    """Have each labelled message answered with each kind of context, and judge the replies.

    Parameters
    ----------
    labels : path or DataFrame
        A labels file, with its ``corpus``, or LoCoMo.
    **keywords
        The fields of `ContextOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    ContextResult
        Each condition's content match and use of memory, and how much of the gain is from memory.
        With ``dry_run``, it is a `Preview` of what the run would send and spend.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge cannot be run. Whatever was judged by then stays in the cache.
    """
    options = ContextOptions.parse(keywords)
    replies = _read_replies(options.responses)
    experiment = judging.plan_experiment(options, replies)
    queries = _read_labels(labels, options.conversations)
    join_warnings = _check_replies(replies, [query.item for query in queries.queries])

    session, writer = InstrumentSession("score context", judging.QUESTIONS, options), None
    if options.gold:
        judging.check_gold(session, queries, experiment.conditions, replies)
    if experiment.generated:
        writer = session.resolve_writer(options.reply_model, options.reply_base_url)
        replies |= judging.generate_replies(session, writer, queries, experiment.generated)
    grades = judging.grade_replies(session, queries, {c: replies[c] for c in experiment.conditions})
    if options.limits.dry_run:
        return session.preview()

    return ContextResult(
        metrics=measure(grades, experiment, session.corrections, options.intervals),
        self_graded=bool(writer and writer.model in {j.model for j in session.judges.values()}),
        model_labelled=queries.model_labelled,
        left_out=queries.left_out,
        unjoined=queries.unjoined,
        broken_pointers=queries.broken_pointers,
        reading_notes=[*queries.notes, *label_notes(queries)],
        reading_warnings=[*queries.warnings, *join_warnings],
        run=session.finish(),
    )


def _read_labels(labels: Source, conversations: CorpusOptions) -> Queries:
    """Leave out an item with broken evidence, whose labelled condition would lack some of it."""
    queries = read_queries(labels, conversations.corpus, conversations.columns)
    broken = {each.item for each in queries.broken_pointers}
    queries.queries = [query for query in queries.queries if query.item not in broken]
    pointers = listing((f"{each.item} to {each.pointer}" for each in queries.broken_pointers), 5)
    if not queries.queries:
        raise InputError(
            f"every item has a broken evidence pointer: {pointers}",
            "Give the ids of earlier turns of the same person",
        )
    if broken:
        warning = f"Left out {plural(len(broken), 'item')} with broken evidence: {pointers}."
        queries.warnings = [*queries.warnings, warning]
    return queries


def _read_replies(sources: Named) -> Replies:
    """A reply's condition is its file's given name, its own ``condition``, or its file's stem."""
    replies: Replies = {}
    places: dict[tuple[str, str], str] = {}
    for name, source in named_sources(sources):
        table = read(source)
        layout = "replies the columns item and response"
        items = required_column(table, "item", layout=layout)
        texts = required_column(table, "response", "reply", layout=layout)
        column = table.find("condition")
        for at, item in enumerate(stripped_cells(table, items)):
            condition = name or (table.columns[column][at].strip() if column else table.path.stem)
            where = table.where(at)
            if not (condition and item):
                raise InputError("the item or its condition is blank", "Fill it in", where=where)
            if (condition, item) in places:
                raise InputError(
                    f"duplicate reply: {quote(item)} in {quote(condition)} is also at "
                    f"{places[condition, item]}",
                    "Keep one, or give them different conditions",
                    where=where,
                )
            places[condition, item] = where
            replies.setdefault(condition, {})[item] = table.columns[texts][at].strip()
    if len(replies) > _MAX_CONDITIONS:
        raise InputError(
            f"the replies have {len(replies):,} conditions, and the limit is {_MAX_CONDITIONS}",
            "Check the column condition, or score them in parts",
        )
    return replies


def _check_replies(replies: Replies, items: Sequence[str]) -> list[str]:
    """Return warnings of items with no reply, and of replies to no item."""
    warnings, labelled = [], set(items)
    for condition, by_item in replies.items():
        missing = [item for item in items if not by_item.get(item)]
        if len(missing) == len(items):
            raise InputError(
                f"{quote(condition)} has a reply to none of the labelled items",
                f"Give each reply its text, and its item's id, such as {quote(items[0])}",
            )
        if missing:
            warnings.append(
                f"{condition} has no reply to {len(missing):,} of {len(items):,} items: "
                f"{listing(missing, 5)}."
            )
        if unjoined := [item for item in by_item if item not in labelled]:
            warnings.append(
                f"{len(unjoined):,} of {condition}'s replies are to no item that is scored: "
                f"{listing(unjoined, 5)}."
            )
    return warnings
