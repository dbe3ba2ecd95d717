"""The labels that a round's history of answers amounts to, and its disagreements."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from judgekit.annotation.rounds import TEAM, Answer, Purpose, ReviewTask, Round, Task

#: How a dispute was settled. An adjudicator is blind unless a review had shown the labels.
SettledBy = Literal[
    "consensus", "informed adjudication", "blind adjudication", "revision", "majority"
]


@dataclass(frozen=True, slots=True)
class Settlement:
    """The label on which a dispute was settled, and how."""

    label: str
    how: SettledBy
    #: The answer that records it. A majority has none, and nor have revisions that concur.
    answer: Answer | None = None

    @property
    def by(self) -> str:
        return self.answer.by if self.answer else self.how

    @property
    def reason(self) -> str:
        return self.answer.comment if self.answer else ""


class QuestionLabels:
    """A round's labels for one of its questions.

    The latest answer to a task counts, but nobody else's answer displaces that of the task's own
    annotator. An answer that another person made or edited is flagged, and counts only once it is
    accepted.

    A review, an adjudication or closing the round freezes the labels that are on record: whatever
    changes one of them afterwards is a revision. That goes by the order of the record and not by
    the clock, since a sheet's time is only that of its file. A task's first label is still
    independent, unless it was given after a review had shown the others' labels of that item.
    """

    def __init__(self, round_: Round, criterion: str) -> None:
        self._round, self._criterion = round_, criterion
        self.rubric = round_.questions[criterion]
        self.tasks = {task.id: task for task in round_.tasks if task.asks(criterion)}
        own = [
            (number, answer)
            for number, answer in enumerate(round_.answers)
            if answer.criterion == criterion and answer.task in self.tasks
        ]
        frozen = len(round_.answers) if round_.plan.frozen is None else round_.plan.frozen
        early = _in_order(answer for number, answer in own if number < frozen)
        late = [(number, answer) for number, answer in own if number >= frozen]
        in_order = _in_order(answer for _, answer in own)
        #: For each task, its label as it was frozen, or else its first that is independent.
        self._first = self._latest(early)
        #: For each task, the label that counts as its answer, even if that is a revision.
        self.counted = dict(self._first)
        #: Each label that changed a frozen one or was given in sight of others, earliest first.
        self.revisions: list[Answer] = []
        self._add_late([(n, a) for n, a in late if a.label is not None and self._may_count(a)])
        latest = {(a.task, a.by): a for a in in_order if a.label is not None}
        #: Labels that do not count until they are accepted.
        self.flagged = [a for a in latest.values() if not self._may_count(a)]
        self.skipped = {
            answer.task for answer in in_order if answer.label is None and self._is_own(answer)
        } - self.counted.keys()

    def _latest(self, in_order: Iterable[Answer]) -> dict[str, Answer]:
        latest: dict[str, Answer] = {}
        for answer in in_order:
            if answer.label is None:
                if answer.sheet:  # Typed in place of a label, a skip withdraws it.
                    latest.pop(answer.task, None)
            elif self._may_count(answer) and self._displaces(answer, latest.get(answer.task)):
                latest[answer.task] = answer
        return latest

    def _add_late(self, late: Sequence[tuple[int, Answer]]) -> None:
        """Take in the labels recorded since the freeze, each with its place in the record."""
        for number, answer in late:
            if answer.task not in self._first and not self._had_seen_labels(number, answer):
                self._first[answer.task] = self.counted[answer.task] = answer
        for answer in _in_order(answer for _, answer in late):
            before = self.counted.get(answer.task)
            if (before and answer.at < before.at) or not self._displaces(answer, before):
                continue
            self.counted[answer.task] = answer
            if self.tasks[answer.task].purpose in ("label", "extra") and (
                before is None or before.label != answer.label
            ):
                self.revisions.append(answer)

    def _had_seen_labels(self, number: int, answer: Answer) -> bool:
        """Return whether a review had shown the item's labels before this answer was given."""
        review = self._reviewed.get(self.tasks[answer.task].item)
        return review is not None and number >= review.known_answers and answer.at >= review.shown

    @cached_property
    def _reviewed(self) -> dict[str, ReviewTask]:
        """For each item, the first review task that showed it, whichever the criterion."""
        return {task.item: task for task in reversed(self._round.review)}

    def _may_count(self, answer: Answer) -> bool:
        return answer.accepted or not self.flag(answer)

    def _displaces(self, answer: Answer, before: Answer | None) -> bool:
        return before is None or self._is_own(answer) or not self._is_own(before)

    def flag(self, answer: Answer) -> str | None:
        """Return why an answer is flagged, or None if it is not."""
        if not self._is_own(answer):
            return f"made by {answer.by} in the project of {self.tasks[answer.task].annotator}"
        return answer.edited_by and f"made by {answer.by} and edited by {answer.edited_by}"

    def _is_own(self, answer: Answer) -> bool:
        return answer.by == self.tasks[answer.task].annotator

    @property
    def waiting(self) -> list[Task]:
        """The tasks with neither a label nor a skip, unless they were withdrawn."""
        done = self.counted.keys() | self.skipped
        return [task for task in self.tasks.values() if not (task.id in done or task.withdrawn)]

    @cached_property
    def independent(self) -> dict[str, dict[str, Answer]]:
        """For each item, each annotator's label. One from their own project takes precedence."""
        by_item: dict[str, dict[str, Answer]] = defaultdict(dict)
        for task, answer in self._answered("label", self._first):
            if self._is_own(answer) or answer.by not in by_item[task.item]:
                by_item[task.item][answer.by] = answer
        return dict(by_item)

    @cached_property
    def revised(self) -> dict[str, dict[str, Answer]]:
        """For each item that has revisions, each annotator's latest."""
        by_item: dict[str, dict[str, Answer]] = defaultdict(dict)
        for answer in self.revisions:
            by_item[self.tasks[answer.task].item][answer.by] = answer
        return dict(by_item)

    @cached_property
    def extra(self) -> dict[str, dict[str, Answer]]:
        """For each item that was picked by hand, its extra labels. They vote, and enter no κ."""
        by_item: dict[str, dict[str, Answer]] = defaultdict(dict)
        for task, answer in self._answered("extra", self._first):
            by_item[task.item][answer.by] = answer
        return dict(by_item)

    def votes(self, item: str) -> dict[str, Answer]:
        """Return each annotator's label of an item, whether independent or extra."""
        return self.extra.get(item, {}) | self.independent.get(item, {})

    def latest_votes(self, item: str) -> dict[str, Answer]:
        """Return the same, with each annotator's latest revision in place of their label."""
        return self.votes(item) | self.revised.get(item, {})

    @cached_property
    def compared(self) -> list[str]:
        """The items that two annotators or more have labelled."""
        return [item for item in self.independent | self.extra if len(self.votes(item)) > 1]

    @cached_property
    def disputed(self) -> list[str]:
        """The items whose labels differ. ``n/a`` differs from every level."""
        return [item for item in self.compared if len(_tally(self.votes(item))) > 1]

    @cached_property
    def consensus(self) -> dict[str, Answer]:
        """For each item that has one, the latest label that was recorded in the review."""
        items = {t.id: t.item for t in self._round.review if t.criterion == self._criterion}
        answers = _in_order(a for a in self._round.answers if a.task in items and a.label)
        return {items[answer.task]: answer for answer in answers}

    @cached_property
    def adjudications(self) -> dict[str, Answer]:
        """For each item that has one, the review's answer, or else the adjudicator's."""
        answers = self._answered("adjudicate", self.counted)
        return {task.item: answer for task, answer in answers} | self.consensus

    @cached_property
    def settlements(self) -> dict[str, Settlement]:
        """How each dispute was settled, of those that are."""
        return {item: settled for item in self.disputed if (settled := self._settlement(item))}

    @cached_property
    def overruled(self) -> list[tuple[str, Settlement]]:
        """The adjudications that a consensus or a later one displaced, each with its item."""
        return [
            (task.item, self._settled_by(task.item, answer))
            for task, answer in self._answered("adjudicate", self.counted)
            if task.item in self.settlements and answer != self.adjudications[task.item]
        ]

    def _settled_by(self, item: str, answer: Answer) -> Settlement:
        is_reviews, review = answer.task not in self.tasks, self._reviewed.get(item)
        if is_reviews and answer.by == TEAM:
            return Settlement(str(answer.label), "consensus", answer)
        if is_reviews or (review and answer.at >= review.shown):
            return Settlement(str(answer.label), "informed adjudication", answer)
        return Settlement(str(answer.label), "blind adjudication", answer)

    def _settlement(self, item: str) -> Settlement | None:
        if answer := self.adjudications.get(item):
            return self._settled_by(item, answer)
        if len(current := _tally(self.latest_votes(item))) == 1:
            return Settlement(str(*current), "revision")
        if self._round.plan.by_majority and (label := self.majority(item)):
            return Settlement(label, "majority")
        return None

    @property
    def unsettled(self) -> list[str]:
        return [item for item in self.disputed if item not in self.settlements]

    @property
    def with_adjudicator(self) -> set[str]:
        """The items that are not settled, and that an adjudicator has yet to answer."""
        sent = {task.item for task in self.waiting if task.purpose == "adjudicate"}
        return sent - self.settlements.keys()

    def majority(self, item: str) -> str | None:
        """Return the label that more than half of the item's annotators now give, if any."""
        votes = _tally(self.latest_votes(item))
        ((label, count),) = votes.most_common(1)
        return label if 2 * count > votes.total() else None

    def checks(self, annotator: str) -> dict[str, bool]:
        """Return whether the annotator got each check item right, of those that they labelled."""
        return {
            task.item: answer.label == known
            for task, answer in self._answered("check", self._first)
            if answer.by == annotator == task.annotator
            and (known := self._round.items[task.item].known_answer(self._criterion))
        }

    def _answered(
        self, purpose: Purpose, answers: Mapping[str, Answer]
    ) -> list[tuple[Task, Answer]]:
        tasks = (task for task in self.tasks.values() if task.purpose == purpose)
        return [(task, answers[task.id]) for task in tasks if task.id in answers]


def _tally(votes: Mapping[str, Answer]) -> Counter[str | None]:
    return Counter(answer.label for answer in votes.values())


def _in_order(answers: Iterable[Answer]) -> list[Answer]:
    return sorted(answers, key=lambda answer: answer.at)


class RoundLabels:
    """A round's current labels for all of its questions, or for one criterion alone.

    A task is waiting until each question that it asks has a label or a skip. The labels that it
    has count meanwhile.
    """

    def __init__(self, round_: Round, criterion: str | None = None) -> None:
        names = list(round_.questions) if criterion is None else [criterion]
        self.questions = {name: QuestionLabels(round_, name) for name in names}
        parts = self.questions.values()
        self.tasks = {task.id: task for task in round_.tasks if any(map(task.asks, names))}
        #: The label that counts, by task and criterion.
        self.counted = {(a.task, a.criterion): a for part in parts for a in part.counted.values()}
        waiting = {task.id for part in parts for task in part.waiting}
        self.waiting = [task for task in self.tasks.values() if task.id in waiting]
        begun = {task for task, _ in self.counted}
        #: The tasks that are done and have a label, and those that are done and have none.
        self.labelled = begun - waiting
        self.skipped = {task for part in parts for task in part.skipped} - begun - waiting
        self.partly_answered = [task for task in self.waiting if task.id in begun]
        self.flagged = [answer for part in parts for answer in part.flagged]

    @cached_property
    def unfinished(self) -> list[Task]:
        """The tasks on sampled items that lack a label for some question, skipped or not."""
        return [
            task
            for task in self.tasks.values()
            if task.purpose == "label" and not task.withdrawn
            if any(task.id not in part.counted for part in self.questions.values())
        ]

    @cached_property
    def flags(self) -> list[tuple[Task, str]]:
        """The tasks with flagged labels, and why. The answers of one form are listed once."""
        flags = ((a.task, str(self.questions[a.criterion].flag(a))) for a in self.flagged)
        return [(self.tasks[task], why) for task, why in dict.fromkeys(flags)]

    @cached_property
    def items(self) -> list[str]:
        """The items that have a label, other than check items."""
        parts = self.questions.values()
        return list(dict.fromkeys(item for part in parts for item in part.independent | part.extra))

    @property
    def awaited_labels(self) -> int:
        """The number of tasks on sampled items that are still to do."""
        return sum(task.purpose == "label" for task in self.waiting)

    @property
    def disputed(self) -> int:
        """The number of disagreements, each of which is on one item and one question."""
        return sum(len(part.disputed) for part in self.questions.values())

    @property
    def revised(self) -> int:
        """The number of annotators' labels that have a revision."""
        return sum(len(own) for part in self.questions.values() for own in part.revised.values())

    @property
    def unsettled(self) -> int:
        return sum(len(part.unsettled) for part in self.questions.values())

    def unanswered(self, task: Task) -> list[str]:
        """Return the criteria of a task that have neither a label nor a skip."""
        return [
            name
            for name, part in self.questions.items()
            if task.asks(name) and task.id not in part.counted and task.id not in part.skipped
        ]

    def checks(self, annotator: str) -> list[bool]:
        """Return, for each check item that the annotator labelled, whether all of it is right."""
        right: dict[str, bool] = {}
        for part in self.questions.values():
            for item, is_right in part.checks(annotator).items():
                right[item] = right.get(item, True) and is_right
        return list(right.values())


def adjudication_tasks(round_: Round, labels: RoundLabels, names: Sequence[str]) -> list[Task]:
    """Give each item's open disputes to the least busy of those named who have not had them.

    A task asks only the criteria that are disputed.
    """
    open_criteria, seen = defaultdict[str, list[str]](list), defaultdict[str, set[str]](set)
    for criterion, part in labels.questions.items():
        assigned = {
            t.item for t in part.waiting if t.purpose == "adjudicate" and t.annotator in names
        }
        for item in part.unsettled:
            if item not in assigned:
                open_criteria[item].append(criterion)
    for task in round_.tasks:
        if any(map(task.asks, open_criteria.get(task.item, ()))):
            seen[task.item].add(task.annotator)
    for part in labels.questions.values():
        for item, answers in part.independent.items():
            seen[item].update(answers)
    items, load, tasks = list(open_criteria), Counter[str](), []
    for at in np.random.default_rng([round_.plan.seed, 2]).permutation(len(items)):
        item = items[at]
        if eligible := [name for name in names if name not in seen[item]]:
            name = min(eligible, key=load.__getitem__)
            load[name] += 1
            criteria = open_criteria[item] if round_.rubric.criteria else ()
            tasks.append(round_.task(name, item, "adjudicate", criteria))
    return tasks


def accept_flagged(round_: Round) -> None:
    """Make the labels that are now flagged count, and save the round."""
    flagged = set(RoundLabels(round_).flagged)
    round_.answers = [
        answer.model_copy(update={"accepted": True}) if answer in flagged else answer
        for answer in round_.answers
    ]
    round_.save()
