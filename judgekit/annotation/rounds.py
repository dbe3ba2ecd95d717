"""A round: its stored records, its questions and its annotators."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import AwareDatetime, ConfigDict, Field

from judgekit.data.judge import digest
from judgekit.data.options import LabelledBy
from judgekit.data.rubric import Rubric
from judgekit.dataset.queue import Queue
from judgekit.errors import InputError, listing, quote
from judgekit.formats.folder import lock_folder, update_folder
from judgekit.formats.gold_set import ADJUDICATED, QueueRecord
from judgekit.formats.paths import bundled_rubrics, relative_path
from judgekit.formats.pool import read_frame, text_digest
from judgekit.formats.rubric_file import read_rubric, resolve_rubric
from judgekit.formats.toml import Schema, as_records, as_toml, read_records, read_toml

#: A task is an independent label of a sampled item, an extra label of an item that was picked by
#: hand, a check item with a known answer, or an adjudication.
Purpose = Literal["label", "extra", "check", "adjudicate"]
#: Who is said to have recorded a consensus, unless the review names one person to decide.
TEAM = "team"
MAX_ANNOTATORS = 200
PLAN_FILE, FRAME_FILE = "round.toml", "frame.csv"

_ANNOTATOR_ENTRY = re.compile(
    r"(?:(?P<name>\w[\w .'+-]*?) *(?:= *|$))?(?P<address>\w[\w.'+-]*@[\w.-]+)?"
)


class Item(Schema):
    """An item that a round shows to annotators: a row of ``items.jsonl``."""

    item: str
    person: str = ""
    slots: dict[str, str]
    #: What annotators may unfold beside the slots, by its title. No judge reads it.
    context: dict[str, str] = Field(default_factory=dict)
    #: The item's other columns in the pool. Annotators never see them.
    columns: dict[str, str] = Field(default_factory=dict)
    #: A check item's known answer.
    answer: str | None = None
    #: Or its known answers, by criterion.
    answers: dict[str, str] = Field(default_factory=dict)
    #: If it is being relabelled, each annotator's earlier label, by criterion.
    earlier: dict[str, dict[str, str]] = Field(default_factory=dict)

    @property
    def text_digest(self) -> str:
        """The digest of its slots, as a sampling frame records it."""
        return text_digest(self.slots[slot] for slot in sorted(self.slots))

    def known_answer(self, criterion: str) -> str | None:
        return self.answers.get(criterion) if criterion else self.answer


class Task(Schema):
    """One item assigned to one annotator: a row of ``tasks.jsonl``."""

    #: An opaque token. It is the only identifier sent out, which keeps annotators blind.
    id: str
    annotator: str
    item: str
    purpose: Purpose
    #: For an adjudication, the criteria that are disputed. A task with none asks every question.
    criteria: tuple[str, ...] = ()
    #: Whether it was handed to someone else. Nobody waits for it, but a label of it still counts.
    withdrawn: bool = False

    def asks(self, criterion: str) -> bool:
        return not self.criteria or criterion in self.criteria


class Answer(Schema):
    """A label or skip as it stood when it was fetched: a row of ``answers.jsonl``."""

    model_config = ConfigDict(frozen=True)

    task: str
    by: str
    #: Empty if the rubric has one question.
    criterion: str = ""
    #: None for a skip.
    label: str | None
    #: For a positive label, which of the rubric's types it is, if the annotator said.
    type: str = ""
    comment: str = ""
    seconds: float | None = None
    at: AwareDatetime
    #: The spreadsheet that it was read from, if any.
    sheet: str | None = None
    #: Who last saved it, if not its author.
    edited_by: str | None = None
    #: Whether it counts though it is flagged.
    accepted: bool = False


class ReviewTask(Schema):
    """A dispute whose labels a review has shown: a row of ``review.jsonl``."""

    #: An opaque token, under which the consensus is kept among the answers.
    id: str
    item: str
    criterion: str = ""
    #: Who is to settle it: the team, or an adjudicator.
    by: str = TEAM
    #: When the labels were first shown, and how many answers were on record by then.
    shown: AwareDatetime
    known_answers: int

    def answer(self, label: str, reason: str, *, at: datetime, sheet: str | None = None) -> Answer:
        """Return the record of how it was settled."""
        return Answer(
            task=self.id,
            by=self.by,
            criterion=self.criterion,
            label=label,
            comment=reason.strip(),
            at=at,
            sheet=sheet,
        )


class Project(Schema):
    """A reference to an annotator's project in Label Studio."""

    id: int
    #: The time of creation, which tells it from a project with the same id on another server.
    created: str


class PoolSource(Schema):
    """Where a round's pool was read from, and how."""

    #: Paths from the round's folder, or the names of bundled gold sets.
    files: tuple[str, ...]
    #: The columns of the items' ids, of their people, and of each slot.
    item: tuple[str, ...] = ()
    cluster: str | None = None
    columns: dict[str, str]


class Presentation(Schema):
    """What a round's tasks show and ask besides the rubric's slots and questions."""

    #: The titles of the items' context.
    context: tuple[str, ...] = ()
    #: Whether each task has the candidates of a pairwise comparison in a random order.
    random_order: bool = False
    #: Whether a positive answer may come with one of the rubric's types.
    asks_type: bool = False


class Plan(Schema):
    """A round's settings and state: the content of ``round.toml``."""

    FORMAT = 2

    #: A random value from which the ids of the round and of its tasks are derived.
    secret: str
    #: The gold set and the rubric's original, as paths from the round's folder.
    gold: str
    rubric: str
    #: If several rubrics were combined, their originals. ``rubric`` is then the round's own copy.
    combined: tuple[str, ...] | None = None
    labelled_by: LabelledBy = "human"
    seed: int
    #: How the sample was drawn, in words.
    drawn: str
    #: When it was drawn, which tells a newer guidance from an older. Format 1 did not say.
    drawn_at: AwareDatetime | None = None
    #: The name and the identity of the baseline and the candidate, if the round is for a gate.
    compared: dict[str, str] = Field(default_factory=dict)
    #: With several criteria, those are their identities for the first, and these for the others.
    compared_on_criteria: tuple[str, ...] | None = None
    #: The ids and folders of the open rounds whose items were left out of the draw.
    after: dict[str, str] = Field(default_factory=dict)
    #: The ids of the rounds whose items it takes again.
    relabels: tuple[str, ...] = ()
    pool: PoolSource | None = None
    #: If it is labelled until decided: what was fixed about that, its decision, and the
    #: number of items at the look that reached it.
    queue: QueueRecord | None = None
    decision: Literal["pass", "fail"] | None = None
    decided_on: int | None = None
    by_majority: bool = False
    on_server: bool = False
    closed: bool = False
    #: How many answers were on record when the independent labels were frozen.
    frozen: int | None = None
    #: The project in which a review's disputes are settled.
    review_project: Project | None = None
    #: Each annotator's address on the server, or "" until that is known.
    annotators: dict[str, str]
    #: The short names of any other accounts that have answered or edited, by address.
    guests: dict[str, str] = Field(default_factory=dict)
    projects: dict[str, Project] = Field(default_factory=dict)
    presentation: Presentation = Field(default_factory=Presentation)


@dataclass(eq=False)
class Round:
    """A round's folder, loaded. The format version in ``round.toml`` covers all of its files."""

    folder: Path
    plan: Plan
    #: In the order in which they are to be done.
    tasks: list[Task]
    #: Every answer that was ever fetched. None is removed.
    answers: list[Answer]
    review: list[ReviewTask] = field(default_factory=list)

    @staticmethod
    def read(folder: Path) -> "Round":
        if not is_round(folder):
            raise InputError(
                "this is not a round's folder",
                "Check the path, or draw one with judgekit round new",
                where=folder,
            )
        plan = read_toml(folder / PLAN_FILE, Plan)
        tasks = read_records(folder / "tasks.jsonl", Task)
        round_ = Round(folder, plan, tasks, read_records(folder / "answers.jsonl", Answer))
        if (folder / "review.jsonl").is_file():
            round_.review = read_records(folder / "review.jsonl", ReviewTask)
        round_._freeze_if_due()
        return round_

    def _freeze_if_due(self) -> None:
        """Freeze a round that has ended, or whose disputes are being settled, even in format 1."""
        is_settling = self.plan.by_majority or any(t.purpose == "adjudicate" for t in self.tasks)
        if self.plan.closed or self.plan.decision or is_settling:
            self.freeze()

    def freeze(self) -> None:
        """Make any later change to the labels that are on record a revision."""
        if self.plan.frozen is None:
            self.plan.frozen = len(self.answers)

    def save(self, other_files: Mapping[str, str] = {}) -> None:
        """Write the plan, tasks and answers, and any other files, as one atomic update."""
        self._freeze_if_due()
        files = {
            PLAN_FILE: as_toml(self.plan),
            "tasks.jsonl": as_records(self.tasks),
            "answers.jsonl": as_records(self.answers),
            **({"review.jsonl": as_records(self.review)} if self.review else {}),
        }
        update_folder(self.folder, files | dict(other_files))

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def id(self) -> str:
        return digest(self.plan.secret)[:12]

    @property
    def gold(self) -> Path:
        """The folder of the gold set to which the round's labels go."""
        return self.resolve_path(self.plan.gold)

    @property
    def sheets_folder(self) -> Path:
        return self.folder / "sheets"

    @property
    def review_folder(self) -> Path:
        return self.folder / "review"

    @property
    def is_pushed(self) -> bool:
        """Whether its tasks have been sent out, to a server or as sheets."""
        return self.plan.on_server or self.sheets_folder.is_dir()

    @property
    def sampled(self) -> set[str]:
        """The items that were drawn, as against check items and those picked by hand."""
        return {task.item for task in self.tasks if task.purpose == "label"}

    @cached_property
    def items(self) -> dict[str, Item]:
        return {item.item: item for item in read_records(self.folder / "items.jsonl", Item)}

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Its sampling frame: each item of the pool, with its stratum and inclusion probability."""
        return read_frame(self.folder / FRAME_FILE)

    @cached_property
    def queue(self) -> Queue | None:
        """Its queue, if it is labelled until decided."""
        if not (record := self.plan.queue):
            return None
        return Queue.stored(self.frame, record.sizes, record.confidence)

    @cached_property
    def rubric_file(self) -> Path:
        """The round's own copy of the rubric, which is the one that its annotators answer."""
        return self.folder / "rubric" / f"{Path(self.plan.rubric).name.removesuffix('.toml')}.toml"

    @cached_property
    def rubric(self) -> Rubric:
        return read_rubric(self.rubric_file)

    @cached_property
    def questions(self) -> dict[str, Rubric]:
        return questions_of(self.rubric)

    def original_rubrics(self) -> list[str]:
        """Return the names or files of the rubrics that it was drawn with, or else its own copy."""
        originals = self.plan.combined or [self.plan.rubric]
        sources = [r if r in bundled_rubrics() else str(self.resolve_path(r)) for r in originals]
        are_there = all(each in bundled_rubrics() or Path(each).is_file() for each in sources)
        return sources if are_there else [str(self.rubric_file)]

    def changed_rubric(self) -> str | None:
        """Name the original rubric's files if they were edited after the round was drawn."""
        sources = self.original_rubrics()
        same = as_asked(resolve_rubric(sources)) == as_asked(self.rubric)
        return None if same else listing(sources, between=" or ")

    def check_rubric(self, *, keep: bool) -> None:
        """Refuse to go on if the original rubric has changed, unless ``keep`` is set."""
        if not keep and (source := self.changed_rubric()):
            raise InputError(
                f"this rubric has changed since the round {self.name} was drawn, and a round has "
                "one wording throughout",
                f"Pass --keep-rubric to go on with the round's copy ({self.rubric_file}). For "
                "labels under the new wording, draw a new round, with --relabel for the same items",
                where=source,
            )

    def resolve_path(self, stored_path: str) -> Path:
        """Convert a path that the round stores to the one that the user would type."""
        path = (self.folder / stored_path).resolve()
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

    def task(
        self, annotator: str, item: str, purpose: Purpose, criteria: Sequence[str] = ()
    ) -> Task:
        """Make a task. Its id starts with a letter, so no spreadsheet reads it as a number."""
        token = "t" + digest([self.plan.secret, annotator, item, purpose, *criteria])[:13]
        return Task(
            id=token, annotator=annotator, item=item, purpose=purpose, criteria=tuple(criteria)
        )


def is_round(folder: str | Path) -> bool:
    return Path(folder, PLAN_FILE).is_file()


@contextmanager
def open_round(folder: Path) -> Iterator[Round]:
    """Read a round, and hold the lock on its folder until the block ends."""
    with lock_folder(folder):
        yield Round.read(folder)


def as_asked(rubric: Rubric) -> Rubric:
    """Return the part of a rubric that an annotator sees."""
    criteria = tuple(replace(each, compare=()) for each in rubric.criteria)
    return replace(rubric, name="", compare=(), criteria=criteria)


def questions_of(rubric: Rubric) -> dict[str, Rubric]:
    """Return a rubric's criteria by name, or its one question under the empty name."""
    return {each.name: each for each in rubric.criteria} or {"": rubric}


def stored_path(path: Path, folder: Path) -> str:
    """Return a path as a round stores it, relative to the round's folder."""
    return relative_path(path.resolve(), folder.resolve())


def parse_annotators(entries: Sequence[str], known: Mapping[str, str] = {}) -> dict[str, str]:
    """Return each annotator's name and email address.

    An entry is ``ann``, ``ann@example.com`` or ``ann=a@example.com``. One that matches a ``known``
    annotator takes that annotator's name and address.

    >>> parse_annotators(["Ann", "bo@example.com", "cy=c@example.com"])
    {'Ann': '', 'bo': 'bo@example.com', 'cy': 'c@example.com'}
    """
    by_name = {name.casefold(): name for name in known}
    by_address = {address: name for name, address in known.items() if address}
    parsed = []
    for entry in entries:
        if not (parts := _ANNOTATOR_ENTRY.fullmatch(entry)) or len(entry) > 120:
            raise InputError(
                f"{quote(entry)} cannot be an annotator",
                "Give a name, an email address, or both as ann=ann@example.com",
            )
        address = (parts["address"] or "").casefold()
        name = by_address.get(address) or parts["name"] or address.split("@")[0]
        if (same := by_name.get(name.casefold())) and address in ("", known[same] or address):
            name, address = same, address or known[same]
        parsed.append((name, address))
    everyone = [*parsed, *(pair for pair in known.items() if pair[0] not in dict(parsed))]
    everyone += [(n, a) for n, a in known.items() if a and dict(parsed).get(n, a) != a]
    counts = Counter(filter(None, (part.casefold() for pair in everyone for part in pair)))
    if taken := [word for word, count in counts.items() if count > 1 or word == ADJUDICATED]:
        raise InputError(
            f"the name or address {quote(taken[0])} is taken",
            "Give each annotator their own, as in ann2=ann@example.org",
        )
    if not 0 < len(parsed) <= MAX_ANNOTATORS:
        raise InputError(f"a round needs from 1 to {MAX_ANNOTATORS} annotators", "Name them")
    return dict(parsed)


@dataclass(slots=True)
class Fetched:
    """What one reading of the server and the spreadsheets returned."""

    answers: list[Answer] = field(default_factory=list)
    #: For each answer that the form does not allow: whose it is, where, and what it says.
    refused: list[str] = field(default_factory=list)
    #: The tasks on which someone has begun and not submitted an answer.
    drafts: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def unrecorded(known: Iterable[Answer], fetched: Iterable[Answer]) -> list[Answer]:
    """Return the fetched answers that are not yet on record, in order and without repeats."""
    seen = {answer.model_copy(update={"accepted": False}) for answer in known}
    return [answer for answer in dict.fromkeys(fetched) if answer not in seen]
