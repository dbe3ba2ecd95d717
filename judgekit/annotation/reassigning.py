"""Changing who labels what in a round that has been drawn: the function behind ``round assign``.

Neither change touches the sample. A task that is handed over is one of the same item, and a label
of an item that was picked by hand is an extra one, which stays out of every rate and every κ.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from judgekit.annotation import report
from judgekit.annotation.exchange import Dispatch, fetch, send
from judgekit.annotation.labels import RoundLabels
from judgekit.annotation.options import AssignOptions
from judgekit.annotation.picking import pick_items
from judgekit.annotation.results import AssignResult
from judgekit.annotation.rounds import Round, Task, open_round, parse_annotators
from judgekit.errors import InputError, choose_from, listing, plural, quote
from judgekit.formats.toml import as_records
from judgekit.report.entry_point import entry_point


@entry_point(AssignOptions)
def assign(folder: Path, **keywords: Any) -> AssignResult:
    """Hand what one annotator has left to others, or ask for another label of chosen items.

    If the round has been sent out, so are the new tasks. It is safe to repeat.

    Parameters
    ----------
    folder : Path
        The round's folder.
    **keywords
        The fields of `AssignOptions`.

    Returns
    -------
    AssignResult

    Raises
    ------
    InputError
        If an annotator or an item is unknown, if those named have seen all the items already, or
        for any of the reasons of `push`.
    """
    options = AssignOptions.parse(keywords)
    with open_round(folder) as round_:
        round_.check_rubric(keep=options.step.keep_rubric)
        named = parse_annotators(options.to, round_.plan.annotators)
        leaver = _known_annotator(round_, options.leaver, named) if options.leaver else None
        fetched = fetch(round_, offline=options.step.offline)
        labels = RoundLabels(round_)
        team, outside, files = _Team(round_, labels, list(named)), [], {}
        # A queue cannot get past a skipped item, so there a skip is work that is still to be done.
        gaps = labels.unfinished if round_.plan.queue else []
        if leaver:
            undone = {task.id for task in (*labels.waiting, *gaps) if task.annotator == leaver}
            left = team.take_over([task for task in round_.tasks if task.id in undone])
        else:
            picked = pick_items(round_, options.items)
            wanted = {item.item for item in picked}
            gaps = [task for task in gaps if task.item in wanted]
            picked = [item for item in picked if item.item not in {task.item for task in gaps}]
            sampled = round_.sampled
            outside = [item.item for item in picked if item.item not in sampled]
            left = team.take_over([task for task in gaps if task.annotator not in named])
            left += team.label_again([item.item for item in picked])
            round_.items.update((item.item, item) for item in picked if item.item not in left)
            files["items.jsonl"] = as_records(round_.items.values())
        if left and not team.given:
            raise InputError(
                f"{listing(named)} cannot be given {plural(len(left), 'item')} again, such as "
                f"{quote(left[0])}",
                "Name someone else with --to",
                where=folder,
            )
        round_.plan.annotators |= {name: named[name] for name in named if team.given[name]}
        round_.save(files)
        dispatch = Dispatch()
        if round_.is_pushed and not (options.step.offline and round_.plan.on_server):
            members = [name for name in named if name in round_.plan.annotators]
            dispatch = send(round_, members, as_sheets=not round_.plan.on_server, needs="nobody")

    return AssignResult(
        round=round_,
        leaver=leaver,
        assigned=dict(team.given),
        extra=team.extra,
        outside_sample=len(set(outside) - set(left)),
        unassigned=left,
        annotators=dispatch.deliveries,
        awaited=list(dispatch.awaited),
        warnings=[
            *dispatch.awaited.values(),
            *report.assignment_warnings(leaver, left),
            *report.round_warnings(round_, RoundLabels(round_), fetched),
        ],
    )


def _known_annotator(round_: Round, entry: str, named: Collection[str]) -> str:
    """Return the name of the annotator whose tasks are to go to those ``named``."""
    (name,) = parse_annotators([entry], round_.plan.annotators)
    if name not in round_.plan.annotators:
        raise InputError(
            f"{quote(entry)} is not an annotator of this round",
            choose_from(entry, round_.plan.annotators),
            where=round_.folder,
        )
    if name in named:
        raise InputError(f"{name} is in both --from and --to", "Name someone else with --to")
    return name


class _Team:
    """Those who are to be given tasks. Each goes to the least busy who has not had its item."""

    def __init__(self, round_: Round, labels: RoundLabels, names: Sequence[str]) -> None:
        self._round, self._names, self._labels = round_, names, labels
        self._load = Counter(task.annotator for task in labels.waiting)
        self._tasks = {task.id: task for task in round_.tasks}
        self._seen = defaultdict[str, set[str]](set)
        answered = {answer.task for answer in round_.answers}
        for task in round_.tasks:
            if task.id in answered or not task.withdrawn:
                self._seen[task.item].add(task.annotator)
        for answer in labels.counted.values():
            self._seen[self._tasks[answer.task].item].add(answer.by)
        #: The number of tasks that each was given, other than check items.
        self.given = Counter[str]()
        #: How many of all those are for extra labels.
        self.extra = 0

    def take_over(self, tasks: Sequence[Task]) -> list[str]:
        """Withdraw these tasks and give out their like. Return the items that nobody could take."""
        left, first_new = [], len(self._round.tasks)
        for task in tasks:
            if task.purpose == "check":
                task.withdrawn = True
                for name in self._unseen_by(task.item):
                    self._add(self._round.task(name, task.item, "check"))
            elif taker := self._least_busy(task.item):
                task.withdrawn = True
                self._add(self._round.task(taker, task.item, task.purpose, task.criteria))
            else:
                left.append(task.item)
        # Check items are mixed in as they were, but only among real work.
        added = self._round.tasks[first_new:]
        self._round.tasks[first_new:] = [task for task in added if self.given[task.annotator]]
        return left

    def label_again(self, items: Iterable[str]) -> list[str]:
        """Ask for one more label of each item. Return those that nobody could be given.

        The label is an extra one, unless it takes the place of one that was planned: a task that
        was skipped or, in a queue, any that is not done.
        """
        handed_over = {task.item for task in self._round.tasks if task.withdrawn}
        asked = {
            task.item
            for task in self._labels.waiting
            if task.annotator in self._names
            if task.purpose == "extra" or task.item in handed_over
        }
        waiting = set() if self._round.plan.queue else {task.id for task in self._labels.waiting}
        gaps = {task.item: task for task in self._labels.unfinished if task.id not in waiting}
        left = []
        for item in (item for item in items if item not in asked):
            if not (name := self._least_busy(item)):
                left.append(item)
            elif gap := gaps.get(item):
                gap.withdrawn = True
                self._add(self._round.task(name, item, "label"))
            else:
                self._add(self._round.task(name, item, "extra"))
                self.extra += 1
        return left

    def _unseen_by(self, item: str) -> list[str]:
        return [name for name in self._names if name not in self._seen[item]]

    def _least_busy(self, item: str) -> str | None:
        return min(self._unseen_by(item), key=self._load.__getitem__, default=None)

    def _add(self, task: Task) -> None:
        """Add a task or, if it was once withdrawn from the same person, give it back."""
        if task.id in self._tasks:
            self._tasks[task.id].withdrawn = False
        else:
            self._round.tasks.append(task)
        self._seen[task.item].add(task.annotator)
        if task.purpose != "check":
            self._load[task.annotator] += 1
            self.given[task.annotator] += 1
