"""The results of the ``round`` commands. Their wording is in `report`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from judgekit.annotation import report
from judgekit.annotation.exchange import Delivery
from judgekit.annotation.progress import (
    AgreementChange,
    AnnotatorAgreement,
    AnnotatorProgress,
    RoundProgress,
    Stage,
)
from judgekit.annotation.queue import report as queue_report
from judgekit.annotation.queue.status import QueueStatus
from judgekit.annotation.rounds import Round
from judgekit.errors import InputError
from judgekit.report.blocks import Block
from judgekit.report.result import FORMAT, StandardResult, command


class StepResult(StandardResult):
    """The result of a ``round`` or ``gold`` command."""

    def header(self) -> dict[str, Any]:
        """The key ``version`` is left out, since in these results it is the gold set's."""
        return {"format": FORMAT}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RoundResult(StepResult):
    """The result of one step of a round."""

    round: Round

    @property
    def name(self) -> str:
        return self.round.name

    def step(self, name: str, *flags: object) -> str:
        """Return the command for another step of this round, such that it will not be refused."""
        if name in ("push", "assign", "adjudicate", "close") and self.round.changed_rubric():
            flags = ("--keep-rubric", *flags)
        return command("round", name, self.round.folder, *flags)


@dataclass(frozen=True, kw_only=True)
class StratumSize:
    """The number of a stratum's items in the sampling frame and in the sample."""

    pool: int
    drawn: int


@dataclass(frozen=True, kw_only=True)
class Workload:
    """The number of sampled items and of check items that one annotator has."""

    items: int
    checks: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NewRoundResult(RoundResult):
    """The sample that was drawn, and how it is shared among the annotators."""

    #: How the sample was drawn, in words.
    description: str
    items: int
    strata: Mapping[str, StratumSize]
    annotators: Mapping[str, Workload]

    def figures(self) -> Mapping[str, object]:
        return {
            "round": self.name,
            "items": self.items,
            "strata": by_name(self.strata),
            "annotators": by_name(self.annotators),
        }

    def findings(self) -> Sequence[Block]:
        return report.new_round(self)

    @property
    def next_step(self) -> str:
        return report.after_new_round(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PushResult(RoundResult):
    """What each annotator was sent."""

    annotators: Mapping[str, Delivery]
    #: Those who have tasks, and have yet to sign up on the server.
    awaited: Sequence[str]
    #: Where the workbooks are, or None if the tasks went to a server.
    sheets_folder: Path | None

    @property
    def sent(self) -> int:
        return sum(delivery.sent for delivery in self.annotators.values())

    def figures(self) -> Mapping[str, object]:
        return {
            "round": self.name,
            "sent": self.sent,
            "annotators": by_name(self.annotators),
            "awaited": self.awaited,
        }

    def findings(self) -> Sequence[Block]:
        return report.push(self)

    @property
    def next_step(self) -> str:
        return report.after_push(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AssignResult(RoundResult):
    """The tasks that were handed over or added, and what was sent."""

    #: Whose tasks were handed over, or None if the items were picked by hand.
    leaver: str | None
    #: The number of items that each annotator was given.
    assigned: Mapping[str, int]
    #: How many of those are for extra labels, and how many of these are not in the sample.
    extra: int
    outside_sample: int
    #: The items that everyone named has had already.
    unassigned: Sequence[str]
    annotators: Mapping[str, Delivery]
    awaited: Sequence[str]

    def figures(self) -> Mapping[str, object]:
        return {
            "round": self.name,
            "from": self.leaver,
            "assigned": self.assigned,
            "extra": self.extra,
            "outside_sample": self.outside_sample,
            "unassigned": self.unassigned,
            "annotators": by_name(self.annotators),
            "awaited": self.awaited,
        }

    def findings(self) -> Sequence[Block]:
        return report.assignment(self)

    @property
    def next_step(self) -> str:
        return report.after_assignment(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ProgressResult(RoundResult):
    """How far a round has come."""

    progress: RoundProgress
    stage: Stage
    #: Those who have tasks that the server does not have yet.
    awaited: Sequence[str]

    def figures(self) -> Mapping[str, object]:
        return {"round": self.name, **asdict(self.progress), "awaited": self.awaited}

    @property
    def next_step(self) -> str:
        return report.after_progress(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PullResult(ProgressResult):
    """The labels that a pull added or changed."""

    new: int
    changed: int

    def figures(self) -> Mapping[str, object]:
        return {**super().figures(), "new": self.new, "changed": self.changed}

    def findings(self) -> Sequence[Block]:
        return report.pull(self)

    @property
    def exit_status(self) -> int:
        """A refused answer is an error in the input, though the other answers were taken."""
        return InputError.exit_status if self.progress.refused else 0


@dataclass(frozen=True, kw_only=True)
class QuestionStatus:
    """The progress and the agreement on one question. No κ is pooled over criteria."""

    progress: RoundProgress
    annotators: Mapping[str, AnnotatorProgress]
    agreement: AnnotatorAgreement
    #: Whether the scale is graded, so that κ has quadratic weights.
    graded: bool
    #: The number of answers that are ``n/a``, or None if the rubric does not allow that.
    not_applicable: int | None
    #: None unless the round is a relabelling.
    change: AgreementChange | None = None

    def to_dict(self) -> dict[str, object]:
        figures = {
            **asdict(self.progress),
            "annotators": by_name(self.annotators),
            "agreement": vars(self.agreement),
        }
        if self.not_applicable is not None:
            figures["not_applicable"] = self.not_applicable
        if self.change:
            figures["relabel"] = self.change
        return figures


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StatusResult(ProgressResult):
    """Each annotator's progress, and their agreement so far."""

    annotators: Mapping[str, AnnotatorProgress]
    #: By criterion, or under the empty name for a rubric's one question.
    questions: Mapping[str, QuestionStatus]
    #: The annotators who differ from the rest.
    outliers: Sequence[str]
    #: What its looks have come to, if the round is labelled until decided.
    queue: QueueStatus | None = None

    def figures(self) -> Mapping[str, object]:
        whole = {**super().figures(), "annotators": by_name(self.annotators)}
        whole |= {"decision": self.queue.decision, "labelling": self.queue} if self.queue else {}
        parts = {name: question.to_dict() for name, question in self.questions.items()}
        return whole | parts.get("", {"per_criterion": parts}) | {"apart": self.outliers}

    def findings(self) -> Sequence[Block]:
        title, *progress = report.status(self)
        return [title, *(queue_report.queue_blocks(self.queue) if self.queue else ()), *progress]

    @property
    def next_step(self) -> str:
        return self._queue_step[0] or super().next_step

    def next_commands(self) -> Sequence[str]:
        return self._queue_step[1] or super().next_commands()

    @property
    def _queue_step(self) -> tuple[str, list[str]]:
        return queue_report.after_status(self.queue, self.step) if self.queue else ("", [])


@dataclass(frozen=True, kw_only=True)
class Disputes:
    """The counts of the disagreements on one question."""

    disputed: int
    settled: int
    with_adjudicator: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AdjudicationResult(RoundResult):
    """The state of a round's disagreements, and what the adjudicators were sent."""

    disputed: int
    settled: int
    with_adjudicator: int
    #: The disagreements that are neither settled nor with an adjudicator.
    unassigned: int
    annotators: Mapping[str, Delivery]
    #: Each criterion's part of the counts, if there are several.
    per_criterion: Mapping[str, Disputes] = field(default_factory=dict)

    def figures(self) -> Mapping[str, object]:
        return {
            "round": self.name,
            "disputed": self.disputed,
            "settled": self.settled,
            "with_adjudicator": self.with_adjudicator,
            "annotators": by_name(self.annotators),
            **({"per_criterion": by_name(self.per_criterion)} if self.per_criterion else {}),
        }

    def findings(self) -> Sequence[Block]:
        return report.adjudication(self)

    @property
    def next_step(self) -> str:
        return report.after_adjudication(self)


def by_name(records: Mapping[str, object]) -> dict[str, object]:
    return {name: vars(record) for name, record in records.items()}
