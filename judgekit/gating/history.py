"""The folder beside a gate's policy: the judges that it knows, their verdicts, and its history.

A judge's files are named after what they hold, and the history names the judges. So a change
takes effect all at once, when the history is written. The folder is committed, so nothing in it
may quote an item. Each criterion has a file of verdicts of its own.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from judgekit.data.judge import Judge, digest
from judgekit.data.ratings import ANSWERED, STATUSES, Verdict
from judgekit.dataset.dataset import Dataset
from judgekit.errors import InputError, quote
from judgekit.formats.judge_file import read_judge, write_judge
from judgekit.formats.read import read
from judgekit.formats.rubric_file import find_rubric, read_rubric, rubric_text
from judgekit.formats.table import normalise_name
from judgekit.formats.text import read_text
from judgekit.formats.toml import Schema, as_toml, read_toml
from judgekit.formats.verdicts import FORMAT, holds_verdicts
from judgekit.formats.writing import write_text
from judgekit.gating.comparison import Question, run_judges
from judgekit.gating.options import GateOptions
from judgekit.judge.outcome import split_versions
from judgekit.judge.run import slots_of
from judgekit.judge.sources import JudgeSource, resolve_judge

_KEY = r"(judge|verdicts)-[0-9a-f]{16}"
_STORED_FIELDS = ("item", "label", "status", "fingerprint", "model", "model_version")
_RESTORE = "Restore it from version control"
#: How many of its items' hashes a trial keeps.
_SKETCH_SIZE = 24
#: How many letters of a criterion's name go into the names of its files.
_MAX_INFIX = 30


# The history file


class Entry(Schema):
    """A judge that the policy has accepted or recorded."""

    #: The stem of its files. It starts with "judge" if there is a judge file among them.
    key: Annotated[str, Field(pattern=f"^{_KEY}$")]
    name: str
    is_column: bool | None = None
    #: Whether its server came from --base-url or the environment, and not from its file.
    address_given: bool | None = None
    #: A digest of the judge's copy. An edited one would make any candidate look unchanged.
    files: str | None = None
    #: The day on which its verdicts were recorded, or were last renewed by a recheck.
    recorded_on: date | None = None
    #: Once accepted: what the gate decided, and how many had been tried on that split by then.
    decision: str | None = None
    tried: int | None = None


class Trial(Schema):
    """A candidate, and enough about the items that it was tried on to recognise them."""

    key: str
    items: int
    sample: Annotated[str, Field(pattern=r"^[0-9a-f]+( [0-9a-f]+)*$")]


class History(Schema):
    """The contents of history.toml."""

    #: The last is the baseline.
    accepted: Annotated[list[Entry], Field(min_length=1)]
    #: The candidate whose verdicts were last recorded.
    recorded: Entry | None = None
    tried: list[Trial] = Field(default_factory=list)


def entry_for(whole: JudgeSource, questions: Mapping[str, Question], side: int) -> Entry:
    """Return a new entry, keyed by a judge's fingerprint or else by a digest of its verdicts.

    ``whole`` is the judge of all the criteria, and ``side`` its position among a question's sides.
    """
    first = next(iter(questions.values()))
    name = first.sides[side].name
    if whole.judge:
        is_served = whole.judge.base_url is not None
        as_written = resolve_judge(whole.spec, first.dataset.files).judge if is_served else None
        address_given = as_written is not None and as_written.base_url != whole.judge.base_url
        key = f"judge-{whole.judge.fingerprint}"
        return Entry(key=key, name=name, address_given=address_given or None)
    contents = {
        criterion: [
            each.sides[side].fingerprint,
            sorted(verdict[:3] for verdict in _verdicts_in(each.sides[side], each.dataset)),
        ]
        for criterion, each in questions.items()
    }
    key = f"verdicts-{digest(contents.get('', contents))[:16]}"
    return Entry(key=key, name=name, is_column=whole.table is None or None)


def _verdicts_in(side: JudgeSource, dataset: Dataset) -> list[Verdict]:
    origin = side.fingerprint or "", ", ".join(side.models), ", ".join(side.versions) or None
    return [Verdict(*each, None, *origin) for each in dataset.gold.ratings.judgements(side.rater)]


class SplitReuse:
    """Counts the candidates that were tried on a test split.

    A split is the same one until half of its items are new. The overlap with an earlier trial is
    estimated from the smallest of that trial's hashes, which are a random sample of its items.
    """

    def __init__(self, items: Iterable[str]) -> None:
        self._hashes = {digest(item)[-10:] for item in items}

    def add(self, trials: list[Trial], key: str) -> bool:
        """Add a candidate's trial on this split to ``trials``, and say whether it was new."""
        sketch = " ".join(sorted(self._hashes)[:_SKETCH_SIZE])
        trial = Trial(key=key, items=len(self._hashes), sample=sketch)
        if is_new := trial not in trials:
            trials.append(trial)
        return is_new

    def count(self, trials: Iterable[Trial]) -> int:
        """Return how many different candidates among ``trials`` were tried on this split."""
        return len({trial.key for trial in trials if self._overlap(trial) > len(self._hashes) / 2})

    def _overlap(self, trial: Trial) -> float:
        sketch = trial.sample.split()
        return trial.items * len(self._hashes.intersection(sketch)) / len(sketch)


# The folder


@dataclass(frozen=True, slots=True)
class PolicyFolder:
    """Reads and writes the files beside a policy."""

    path: Path
    #: What marks the names of one criterion's files.
    infix: str = ""

    def for_criterion(self, name: str) -> "PolicyFolder":
        """Return the folder as one criterion sees it. A gate's only question has no name."""
        name = normalise_name(name)
        letters = re.sub("[^a-z0-9]", "", name)[:_MAX_INFIX]
        return replace(self, infix=f".{letters}-{digest(name)[:6]}" if name else "")

    @staticmethod
    def beside(policy: Path) -> "PolicyFolder":
        if policy.suffix != ".toml":
            raise InputError("a policy is a .toml file", "Name it so", where=policy)
        return PolicyFolder(policy.with_suffix(""))

    @property
    def history_path(self) -> Path:
        return self.path / "history.toml"

    @property
    def probes_path(self) -> Path:
        return self.path / f"probes{self.infix}.toml"

    def verdicts_path(self, entry: Entry) -> Path:
        return self.path / f"{entry.key}{self.infix}.jsonl"

    def judge_path(self, entry: Entry) -> Path | None:
        return self.path / f"{entry.key}.toml" if entry.key.startswith("judge") else None

    def read_history(self) -> History:
        if not self.history_path.is_file():
            raise InputError(
                "the policy's accepted baseline is missing",
                f"Commit the folder {self.path} with the policy",
                where=self.history_path,
            )
        return read_toml(self.history_path, History)

    def write_history(self, history: History) -> None:
        """Write the history, and then remove the files of the judges that it no longer needs."""
        write_text(self.history_path, as_toml(history))
        needed = {entry.key for entry in (history.accepted[-1], history.recorded) if entry}
        for path in self.path.iterdir():
            match = re.fullmatch(rf"({_KEY})\.((\w*-\w+\.)?jsonl|toml|rubric\.toml)", path.name)
            if match and match[1] not in needed:
                path.unlink()

    def read_judge(self, entry: Entry) -> Judge | None:
        """Return the copy of an entry's judge, or None if it has only verdicts."""
        if not (path := self.judge_path(entry)):
            return None
        judge = read_judge(path)
        if entry.files and entry.files != self._digest_of_copy(entry):
            raise InputError("this recorded judge, or its rubric, was edited", _RESTORE, where=path)
        return judge

    def write_judge(self, entry: Entry, judge: Judge) -> None:
        """Copy a judge and its rubric, so that the originals are free to change."""
        rubric, copy = judge.rubric, self.path / f"{entry.key}.rubric.toml"
        if rubric.source or any(each.source for each in rubric.criteria):
            text = read_text(find_rubric(rubric.source)) if rubric.source else rubric_text(rubric)
            write_text(copy, text)
            judge = replace(judge, rubric=read_rubric(copy))
        write_judge(self.path / f"{entry.key}.toml", judge, recorded=True)
        entry.files = self._digest_of_copy(entry)
        entry.recorded_on = entry.recorded_on or date.today()

    def _digest_of_copy(self, entry: Entry) -> str:
        paths = sorted(self.path.glob(f"{entry.key}*.toml"))
        return digest([read_text(path) for path in paths])[:16]

    def read_verdicts(self, entry: Entry, judge: Judge) -> Iterator[tuple[Verdict, str]]:
        """Return each verdict, with the digest of the text that it was about."""
        table, seen = read(self.verdicts_path(entry)), set()
        names = "item", "label", "status", "fingerprint", "model_version", "text_digest"
        if not holds_verdicts(table) or not {*names} <= table.columns.keys():
            raise InputError("these are not a gate's recorded verdicts", _RESTORE, where=table.path)
        rows: Iterable[Any] = zip(*(table.columns[name] for name in names), strict=True)
        for row, (item, label, status, fingerprint, version, text_digest) in enumerate(rows):
            usable = status in STATUSES and (status != "ok" or label in judge.rubric.scale.levels)
            if not usable or item in seen:
                raise InputError(
                    f"the verdict on {quote(item)} is damaged or repeated",
                    _RESTORE,
                    where=table.where(row),
                )
            seen.add(item)
            label = label if status == "ok" else None
            origin = fingerprint, judge.model, version or None, "the cause is not recorded"
            yield Verdict(item, label, status, None, *origin), text_digest

    def write_verdicts(self, entry: Entry, verdicts: Iterable[tuple[Verdict, str | None]]) -> None:
        """Write verdicts with their texts' digests, and without their reasons."""
        rows = (
            {name: getattr(verdict, name) for name in _STORED_FIELDS}
            | {"text_digest": text_digest, "format": FORMAT}
            for verdict, text_digest in verdicts
        )
        write_text(self.verdicts_path(entry), (json.dumps(row) + "\n" for row in rows))

    def copy_verdicts(self, entry: Entry, questions: Mapping[str, Question], side: int) -> None:
        """Copy one side's column or verdict file, with the unlabelled items, for later rounds."""
        for name, question in questions.items():
            dataset = question.dataset
            if unkeyed := [layout.table for layout in dataset.joined.layouts if not layout.key]:
                raise InputError(
                    "the items have no ids, so recorded verdicts would go astray if a row were "
                    "moved",
                    "Add a column item, or name one with --item",
                    where=unkeyed[0].path,
                )
            verdicts = _verdicts_in(question.sides[side], dataset.judged_pool())
            self.for_criterion(name).write_verdicts(entry, ((each, None) for each in verdicts))


# A judge file's verdicts


@dataclass(slots=True, eq=False, kw_only=True)
class Recording:
    """The recorded verdicts of a judge file, matched to the items of a dataset."""

    folder: PolicyFolder
    entry: Entry
    judge: Judge
    dataset: Dataset
    #: Those that still hold, by the position of their items.
    verdicts: dict[int, Verdict]
    #: The items whose verdicts were about another text, or came from another fingerprint.
    stale: list[int]
    #: A digest of each item's text. None if the data holds no text, so that changes go unseen.
    digests: list[str] | None

    @staticmethod
    def read(folder: PolicyFolder, entry: Entry, judge: Judge, dataset: Dataset) -> "Recording":
        """Return what is recorded for a judge, which may be nothing yet."""
        digests = None
        if has_text(dataset, judge):
            digests = [digest(slots)[:16] for slots in slots_of(dataset, judge)]
        recording = Recording(
            folder=folder,
            entry=entry,
            judge=judge,
            dataset=dataset,
            verdicts={},
            stale=[],
            digests=digests,
        )
        if not folder.verdicts_path(entry).exists():
            return recording
        position = {item: at for at, item in enumerate(dataset.gold.ratings.items)}
        for verdict, text_digest in folder.read_verdicts(entry, judge):
            if (at := position.get(verdict.item)) is None:
                continue
            same_text = not digests or digests[at] == text_digest
            if same_text and verdict.fingerprint == judge.fingerprint:
                recording.verdicts[at] = verdict
            else:
                recording.stale.append(at)
        return recording

    @property
    def versions(self) -> list[str]:
        """The versions of the model that gave the verdicts."""
        return split_versions(verdict.model_version for verdict in self.verdicts.values())

    def unjudged(self, split: str, *, or_failed: bool = False) -> list[int]:
        """Return the items of a split that have no verdict that still holds."""
        known = {at for at, v in self.verdicts.items() if v.status in ANSWERED or not or_failed}
        items = np.flatnonzero(self.dataset.in_split(split)).tolist()
        return [at for at in items if at not in known]

    def write(self) -> None:
        assert self.digests is not None
        rows = [(self.verdicts[at], self.digests[at]) for at in sorted(self.verdicts)]
        self.folder.write_verdicts(self.entry, rows)


def has_text(dataset: Dataset, judge: Judge) -> bool:
    """Say whether the data holds any column that the judge reads."""
    return any(map(dataset.joined.has, judge.columns.values()))


def complete_recordings(
    recordings: Sequence[Recording], options: GateOptions, *, retry: Collection[Recording]
) -> list[Recording]:
    """Ask for the verdicts that are absent or stale, and return the recordings that changed.

    Only ``retry`` is asked again where it failed, since the accepted baseline's model may be gone.
    """
    work = [
        (each.dataset, each.judge, each.unjudged(options.table.split, or_failed=each in retry))
        for each in recordings
    ]
    changed = []
    for recording, new in zip(recordings, run_judges(work, options.limits), strict=True):
        recording.verdicts |= new
        recording.stale = []
        if new:
            changed.append(recording)
    return changed
