"""The messages that are labelled: how they are sampled, what each holds, and their totals."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import Any

import numpy as np

from judgekit.agreement.means import ClusteredMean, clustered_mean
from judgekit.data.conversation import Turn, join_ids
from judgekit.data.judge import digest
from judgekit.data.options import IntervalOptions
from judgekit.data.ratings import Verdict
from judgekit.errors import InputError
from judgekit.judge.outcome import Outcome
from judgekit.memory.options import DeriveOptions
from judgekit.memory.queries import LABELLED, LABELS_FORMAT, OUTCOMES, PROPORTIONAL, STRATA
from judgekit.memory.retrievers import History
from judgekit.memory.transcripts import windows

#: So many turns before the window may be cited, whatever BM25 makes of them.
RECENT_TURNS = 10

_TIERS = ("basic", "intermediate", "hard", "edge")


@dataclass(slots=True, eq=False, kw_only=True)
class Message:
    """A user's message on its way through the stages.

    It holds no later turn, so none can reach a prompt. Its lists are in time order.
    """

    turn: Turn
    stratum: str
    #: The turns just before it, and the same as an annotator reads them.
    window: list[Turn]
    context: str
    #: All that may be cited, the window included, and whether that is its whole history.
    candidates: list[Turn]
    whole_history: bool
    referent: str = ""
    evidence: list[Turn] = field(default_factory=list)
    #: Whether what it points at is stated in the window.
    stated_in_window: bool = False
    tier: str = ""
    reference: str = ""
    outcome: str = "kept"
    #: The decision and reason of each stage that it reached.
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def labelled(self) -> bool:
        return self.outcome in LABELLED

    @property
    def thread(self) -> list[Turn]:
        """The part of the window that is in the same session."""
        return [turn for turn in self.window if turn.session == self.turn.session]

    @property
    def distant(self) -> list[Turn]:
        """The evidence that is outside the thread."""
        thread = self.thread
        return [turn for turn in self.evidence if turn not in thread]

    @property
    def needs_memory(self) -> bool:
        return bool(self.distant)

    @property
    def needs_memory_strict(self) -> bool:
        return self.needs_memory and not self.stated_in_window

    @property
    def assistant_only(self) -> bool:
        return self.needs_memory and all(turn.role == "assistant" for turn in self.distant)

    def record(self, stage: str, decision: object, reason: str | None, **more: object) -> None:
        """Keep a stage's decision and reason, for the labels file."""
        self.stages[stage] = {"decision": decision, "reason": reason, **more}

    def fail(self, stage: str, cause: Outcome | Verdict, **more: object) -> None:
        """Leave it with no label, and keep the cause."""
        self.outcome = "failed"
        self.record(stage, None, cause.problem, status=cause.status, **more)

    def as_item(self) -> dict[str, str]:
        """Return the columns that every row about it has."""
        return {
            "item": self.turn.id,
            "person": self.turn.person,
            "session": join_ids(self.turn.person, self.turn.session),
            "stratum": self.stratum,
            "message": self.turn.with_speaker,
        }

    def as_row(self) -> dict[str, Any]:
        """Return its row of ``labels.jsonl``.

        ``context`` and ``message`` are as the rubric needs-memory reads them. ``evidence`` lists
        the turns that a reply needs, and ``reference`` is that reply. ``needs_memory`` says whether
        any evidence is outside the thread, and ``needs_memory_strict`` whether, in addition, the
        window does not state the referent. ``assistant_only`` says that the assistant supplied all
        such evidence, so the user may never have said it.

        A withdrawn or failed ``outcome`` has no labels. ``stages`` has the decision and reason of
        each stage that was reached, with what it cited or checked, and the status of a failure.
        """
        labels = {
            "evidence": turn_ids(self.evidence),
            "tier": self.tier,
            "needs_memory": _yes_no(self.needs_memory),
            "needs_memory_strict": _yes_no(self.needs_memory_strict),
            "assistant_only": _yes_no(self.assistant_only),
            "reference": self.reference,
        }
        return {
            **self.as_item(),
            "context": self.context,
            **(labels if self.labelled else {**dict.fromkeys(labels), "evidence": []}),
            "outcome": self.outcome,
            "stages": [{"stage": name, **record} for name, record in self.stages.items()],
            "labelled_by": "model",
            "format": LABELS_FORMAT,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class StratumCounts:
    """The messages of one stratum. From ``tiers`` on, only those with a label count."""

    items: int
    outcomes: Mapping[str, int]
    tiers: Mapping[str, int]
    needs_memory: int
    needs_memory_strict: int
    assistant_only: int


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelSummary:
    """What the labels of all the messages add up to."""

    items: int
    #: The share of the proportional stratum that needs memory, as ``recorded`` and ``strict``.
    memory_rate: Mapping[str, ClusteredMean]
    strata: Mapping[str, StratumCounts]
    #: The ids of the messages that failed, by stage and status.
    failures: Mapping[tuple[str, str], Sequence[str]]
    #: The messages of which the first stage did not see the whole history.
    partial_history: int


def sample_messages(
    histories: Mapping[str, History], flagged: Collection[str], options: DeriveOptions
) -> list[Message]:
    """Draw the turns to label, each with the latest turns before it and BM25's best of the rest."""
    strata, window, messages = _draw_strata(histories, flagged, options), options.window, []
    for history in histories.values():
        for at, (turn, context) in enumerate(windows(history.turns, window)):
            if turn.id not in strata:
                continue
            older = max(at - window - RECENT_TURNS, 0)
            retrieved = history.bm25(turn.text, older, options.candidates) if older else []
            messages.append(
                Message(
                    turn=turn,
                    stratum=strata[turn.id],
                    window=list(history.turns[max(at - window, 0) : at]),
                    context=context,
                    candidates=[history.turns[n] for n in (*sorted(retrieved), *range(older, at))],
                    whole_history=len(retrieved) == older,
                )
            )
    return messages


def _draw_strata(
    histories: Mapping[str, History], flagged: Collection[str], options: DeriveOptions
) -> dict[str, str]:
    """Return each chosen turn's stratum, which is the first of these to take it.

    The proportional stratum is a simple random sample of the user's turns. The enriched one has the
    flagged turns. The abstention one is a random sample of the user's first turns in sessions after
    the first; a message of it that turns out to need memory is withdrawn.

    Turns are taken in the order of a hash, so a larger sample holds a smaller one of the same seed.
    """
    seed, abstention = options.intervals.seed, options.abstention or 0

    def sample(stratum: str, names: Iterable[str], count: int) -> dict[str, str]:
        chosen = nsmallest(count, names, key=lambda name: digest([seed, stratum, name]))
        return dict.fromkeys(chosen, stratum)

    turns = [turn for each in histories.values() for turn in each.turns if turn.role == "user"]
    if not turns:
        raise InputError("there are no turns of the user", "Check the turns' roles")
    strata = sample(PROPORTIONAL, (turn.id for turn in turns), options.size or len(turns))
    if len(strata) == len(turns) and (flagged or abstention):
        raise InputError(
            f"all {len(turns):,} of the user's turns are in the proportional stratum, which leaves "
            "none for another",
            "Pass a smaller --size, or leave out --enriched and --abstention",
        )
    strata = dict.fromkeys(flagged, "enriched") | strata
    openers = {(turn.person, turn.session): turn.id for turn in reversed(turns)}
    later = (
        name
        for (person, session), name in openers.items()
        if session != histories[person].turns[0].session and name not in strata
    )
    return strata | sample("abstention", later, abstention)


def summarise(messages: Sequence[Message], intervals: IntervalOptions) -> LabelSummary:
    """Count the labels, and estimate the memory rate from the proportional stratum alone."""
    strata = {name: [each for each in messages if each.stratum == name] for name in STRATA}

    def rate(needs: Callable[[Message], bool]) -> ClusteredMean:
        values = [needs(each) if each.labelled else np.nan for each in strata[PROPORTIONAL]]
        people = [each.turn.person for each in strata[PROPORTIONAL]]
        reason = "every message was withdrawn or failed"
        return clustered_mean(values, people, intervals, if_none=reason)

    failures: dict[tuple[str, str], list[str]] = {}
    for message in messages:
        if message.outcome == "failed":
            stage, record = list(message.stages.items())[-1]
            failures.setdefault((stage, record["status"]), []).append(message.turn.id)
    return LabelSummary(
        items=len(messages),
        memory_rate={
            "recorded": rate(lambda message: message.needs_memory),
            "strict": rate(lambda message: message.needs_memory_strict),
        },
        strata={name: _count(own) for name, own in strata.items() if own},
        failures=failures,
        partial_history=sum(not message.whole_history for message in messages),
    )


def _count(messages: Sequence[Message]) -> StratumCounts:
    labelled = [message for message in messages if message.labelled]
    outcomes, tiers = Counter(m.outcome for m in messages), Counter(m.tier for m in labelled)
    return StratumCounts(
        items=len(messages),
        outcomes={name: outcomes[name] for name in OUTCOMES},
        tiers={name: tiers[name] for name in _TIERS},
        needs_memory=sum(message.needs_memory for message in labelled),
        needs_memory_strict=sum(message.needs_memory_strict for message in labelled),
        assistant_only=sum(message.assistant_only for message in labelled),
    )


def turn_ids(turns: Iterable[Turn]) -> list[str]:
    return [turn.id for turn in turns]


def _yes_no(value: bool) -> str:
    return "yes" if value else "no"
