"""The experiment: what a model is shown in each condition, its replies, and their grades.

Turns are shown whole, with their dates. Each of `_CONTRASTS` changes one thing between two
conditions, except ``unmatched``, which changes the retrieval, the heading and the order at once.
A reply that ``--max-tokens`` cuts short is a failure.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgekit.data.arrays import Floats, Mask, Texts
from judgekit.data.conversation import Turn, join_ids
from judgekit.data.judge import Judge
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.table import text_array
from judgekit.memory.options import WINDOW, ContextOptions
from judgekit.memory.queries import Queries, Query
from judgekit.memory.retrievers import History
from judgekit.memory.scoring.questions import Question, Row
from judgekit.memory.scoring.session import InstrumentSession
from judgekit.memory.transcripts import format_dated_turn, transcript

CONTENT, USE = "content_match", "memory_use"
QUESTIONS = (Question(CONTENT, "content-match"), Question(USE, "memory-use"))

#: By condition, and then by item.
Replies = dict[str, dict[str, str]]

_SYSTEM = (
    "You are an assistant in a long-running conversation with one person. Reply to their new "
    "message in one to three sentences. Write only the reply."
)
#: The turns shown by BM25, and by the conditions of recency that it is compared with.
_DEPTH = 10


@dataclass(frozen=True, slots=True)
class Condition:
    """One way of showing earlier turns to the model that replies."""

    #: Returns the positions of the turns to show.
    select: Callable[[History, Query], Iterable[int]]
    heading: str = "Earlier turns"
    in_time_order: bool = True

    def prompt(self, history: History, query: Query) -> str:
        shown = self.select(history, query)
        turns = [history.turns[at] for at in (sorted(shown) if self.in_time_order else shown)]
        before = f"{self.heading}:\n{transcript(turns)}\n\n" if turns else ""
        # A benchmark's question comes after the last turn, and is not one itself.
        asked = history.turns[query.position : query.position + 1]
        message = asked[0] if asked else Turn(query.person, "", "user", query.text)
        return f"{before}The new message:\n{format_dated_turn(message)}"


def _latest(count: int) -> Callable[[History, Query], list[int]]:
    return lambda history, query: history.recency(query.position, count)


def _bm25(history: History, query: Query) -> list[int]:
    return history.bm25(query.text, query.position, _DEPTH)


CONDITIONS = {
    "none": Condition(_latest(0)),
    "recent-3": Condition(_latest(WINDOW)),
    "labelled": Condition(lambda _, query: query.evidence),
    "recent-10": Condition(_latest(_DEPTH)),
    "recent-10-memories": Condition(_latest(_DEPTH), "Memories"),
    "bm25": Condition(_bm25),
    "bm25-memories": Condition(_bm25, "Memories"),
    "bm25-ranked": Condition(_bm25, "Memories", in_time_order=False),
}


class Contrast(NamedTuple):
    """Two conditions that are compared, named for what differs between them."""

    name: str
    candidate: str
    baseline: str

    @property
    def pair(self) -> tuple[str, str]:
        return self.candidate, self.baseline


_CONTRASTS = (
    Contrast("context", "recent-3", "none"),
    Contrast("evidence", "labelled", "recent-3"),
    Contrast("retrieval", "bm25", "recent-10"),
    Contrast("unmatched", "bm25-ranked", "recent-10"),
    Contrast("heading", "bm25-memories", "bm25"),
    Contrast("heading", "recent-10-memories", "recent-10"),
    Contrast("order", "bm25-ranked", "bm25-memories"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Experiment:
    """The conditions of one run, and the contrasts between them."""

    conditions: list[str]
    #: Those whose replies a model is to write.
    generated: list[str]
    contrasts: list[Contrast]
    #: The contrast whose gain is split. None with one condition.
    primary: Contrast | None


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Grades:
    """The judges' verdicts on all the replies. Every array has an entry for each item."""

    people: Texts
    strata: Texts
    needs_memory: Mask
    #: By question: the items that it applies to.
    asked: dict[str, Mask]
    #: By question and condition. NaN where there is no reply or no verdict.
    values: dict[str, dict[str, Floats]]


def plan_experiment(options: ContextOptions, supplied: Collection[str]) -> Experiment:
    """Choose the conditions and contrasts. ``supplied`` has those of the user's own replies.

    With none supplied and no ``condition``, all the built-in ones are run.
    """
    baseline, candidate = options.baseline, options.candidate
    named = [*options.condition, *filter(None, (baseline, candidate))]
    for name in named:
        if name not in CONDITIONS and name not in supplied:
            known = [*supplied, *CONDITIONS]
            raise InputError(f"there is no condition {quote(name)}", choose_from(name, known))
    if baseline and baseline == candidate:
        raise InputError("--baseline and --candidate are the same", "Name two conditions")
    built_in = [name for name in CONDITIONS if name in named or not (options.condition or supplied)]
    names = list(dict.fromkeys([*built_in, *supplied]))
    generated = [name for name in names if name not in supplied]
    if (options.reply_model or options.reply_base_url) and not generated:
        raise InputError("the reply model has nothing to write", "Name a --condition for it")

    contrasts = {each.pair: each for each in _CONTRASTS if set(each.pair) <= set(names)}
    primary = None
    if len(names) > 1:
        rest = [name for name in names if name not in (baseline, candidate)]
        baseline = baseline or ("recent-3" if "recent-3" in rest else rest[0])
        rest = [name for name in rest if name != baseline]
        candidate = candidate or ("labelled" if "labelled" in rest else rest[-1])
        primary = Contrast("chosen", candidate, baseline)
        for name in (candidate, *supplied):
            if name != baseline:
                contrasts.setdefault((name, baseline), Contrast("chosen", name, baseline))
    return Experiment(
        conditions=names, generated=generated, contrasts=list(contrasts.values()), primary=primary
    )


def check_gold(
    session: InstrumentSession, queries: Queries, conditions: Sequence[str], replies: Replies
) -> None:
    """Check that the gold sets are of these items. A reply yet to be written is checked later."""
    asked, rows = _applicable(session, queries.queries), dict[str, list[Row]]()
    for at, query in enumerate(queries.queries):
        shared = _row(queries.histories[query.person], query)
        for name in conditions:
            row = {"item": _item_id(name, query), **shared}
            if reply := replies.get(name, {}).get(query.item):
                row["response"] = reply
            for question in (question for question in asked if asked[question][at]):
                rows.setdefault(question, []).append(row)
    session.corrections.check(rows)


def generate_replies(
    session: InstrumentSession, writer: Judge, queries: Queries, conditions: Sequence[str]
) -> Replies:
    """Have each item answered in all conditions in a row, so that a drifting model favours none."""
    pairs = [(name, query) for query in queries.queries for name in conditions]
    prompts = [
        (_item_id(name, query), CONDITIONS[name].prompt(queries.histories[query.person], query))
        for name, query in pairs
    ]
    outcomes = session.generate("reply", writer, prompts, system=_SYSTEM)
    replies: Replies = {name: {} for name in conditions}
    for (name, query), outcome in zip(pairs, outcomes, strict=True):
        if outcome.status == "ok" and outcome.reason:
            replies[name][query.item] = outcome.reason
    return replies


def grade_replies(session: InstrumentSession, queries: Queries, replies: Replies) -> Grades:
    """Put each reply to the judge of every question that applies to its item."""
    items = queries.queries
    shared = [_row(queries.histories[query.person], query) for query in items]
    asked = _applicable(session, items)
    values = {q: {name: np.full(len(items), np.nan) for name in replies} for q in asked}
    for question in session.judges:
        pairs = [
            (name, int(at))
            for at in np.flatnonzero(asked[question])
            for name in replies
            if replies[name].get(items[at].item)
        ]
        rows = [
            {"item": _item_id(name, items[at]), "condition": name, **shared[at]}
            | {"response": replies[name][items[at].item]}
            for name, at in pairs
        ]
        for (name, at), value in zip(pairs, session.ask(question, rows).values, strict=True):
            values[question][name][at] = value
    return Grades(
        people=text_array(query.person for query in items),
        strata=text_array(query.stratum for query in items),
        needs_memory=np.array([query.requires_memory() for query in items]),
        asked=asked,
        values=values,
    )


def _applicable(session: InstrumentSession, queries: Sequence[Query]) -> dict[str, Mask]:
    applies = {
        CONTENT: np.array([bool(query.reference) for query in queries]),
        USE: np.ones(len(queries), dtype=bool),
    }
    return {question: mask & (question in session.judges) for question, mask in applies.items()}


def _item_id(condition: str, query: Query) -> str:
    return f"{join_ids(condition)}/{query.item}"


def _row(history: History, query: Query) -> dict[str, str]:
    """What the judges may read is the same in every condition, so they cannot tell which."""
    return {
        "person": query.person,
        **({"stratum": query.stratum} if query.stratum else {}),
        "needs_memory": "yes" if query.requires_memory() else "no",
        "context": _thread(history, query),
        "message": query.text,
        "reference": query.reference,
    }


def _thread(history: History, query: Query) -> str:
    """Return the latest turns, less those of an earlier session: to bring those up uses memory.

    They stay if the label cites them and yet says that no memory is needed.
    """
    turns, at = history.turns, query.position
    session = turns[at].session if at < len(turns) else None
    cited = () if query.requires_memory() else query.evidence
    latest = sorted(history.recency(at, WINDOW))
    return transcript([turns[n] for n in latest if turns[n].session == session or n in cited])
