"""What `ask` has answered: reading each answer, keeping it safe, and coding it as ratings."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgekit.data.arrays import Mask
from judgekit.data.ratings import Rater, Ratings, Role, failure_code
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.data.scale import fold, format_number, parse_number
from judgekit.dataset.coding import LabelEncoder
from judgekit.dataset.dataset import Dataset
from judgekit.errors import InputError, plural
from judgekit.formats.json import as_json_lines
from judgekit.formats.paths import unused_name
from judgekit.formats.table import as_text, normalise_name
from judgekit.formats.text import read_lines
from judgekit.formats.writing import check_writable, write_text

#: The rater of a label that comes with no name.
ASKED = "asked"
_FORMAT = 1


class Answers:
    """Each item's answer, as it was given. With a file, they are read from it and kept there."""

    def __init__(self, path: Path | None, criteria: Sequence[str]) -> None:
        self._path, self._criteria = path, criteria
        self.given: dict[str, Any] = {}
        if path:
            check_writable(path)
            self.given = dict(_read_answers(path)) if path.exists() else {}

    def add(self, reply: object) -> None:
        """Keep all that one call of `ask` returned or yielded, before any of it is checked."""
        if isinstance(reply, pd.DataFrame):
            reply = reply.to_dict("index")
        if isinstance(reply, Mapping | pd.Series):
            reply = iter(reply.items())
        if not isinstance(reply, Iterator | None):
            raise InputError(
                f"ask returned a {type(reply).__name__}", "Return a dict of labels by item id"
            )
        for item, answer in reply or ():
            if not _is_blank(answer):
                self.given[as_text(item)] = answer
        if self._path:
            self._write(self._path)

    def rescue(self) -> Path:
        """Write the answers to their file, or to a new one if none was named, and return it."""
        self._write(path := self._path or Path(unused_name("judgekit-answers", ".jsonl")))
        return path

    def _write(self, path: Path) -> None:
        rows = (
            {"format": _FORMAT, "item": item, "answer": _as_json(answer)}
            for item, answer in self.given.items()
        )
        write_text(path, as_json_lines(rows))

    def labels(self, item: str, criterion: str) -> dict[str, str]:
        """Return each rater's label for an item, as text."""
        answer = _as_json(self.given.get(item))
        if criterion and isinstance(answer, dict):
            by_name = {normalise_name(name): part for name, part in answer.items()}
            if normalise_name(criterion) in by_name or len(self._criteria) > 1:
                answer = by_name.get(normalise_name(criterion))
        elif len(self._criteria) > 1:
            answer = None  # One label cannot answer several questions.
        if isinstance(answer, list):
            answer = {f"{ASKED} {at}": label for at, label in enumerate(answer, start=1)}
        named = answer if isinstance(answer, dict) else {ASKED: answer}
        return {name: as_text(label) for name, label in named.items() if not _is_blank(label)}


@contextmanager
def keeping_answers(path: Path | None, criteria: Sequence[str]) -> Iterator[Answers]:
    """Collect answers. Whatever interrupts the block is raised with them as its ``labels``."""
    answers = Answers(path, criteria)
    try:
        yield answers
    except BaseException as error:
        if answers.given:
            vars(error)["labels"] = answers.given
            note = f"This error's .labels has the {plural(len(answers.given), 'answer')} so far"
            with suppress(InputError):
                file = str(answers.rescue())
                note += f", as does {file}. To go on, call gate again with answers={file!r}"
            error.add_note(f"{note}.")
        raise


def _is_blank(answer: object) -> bool:
    return answer is pd.NA or not as_text(answer).strip()


def _as_json(answer: object) -> Any:
    if isinstance(answer, Mapping | pd.Series):
        return {str(name): _as_json(part) for name, part in answer.items()}
    if isinstance(answer, list | tuple) or (isinstance(answer, np.ndarray) and answer.ndim):
        return [_as_json(part) for part in answer]
    return None if _is_blank(answer) else as_text(answer)


def _read_answers(path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(read_lines(path), start=1):
        try:
            if line.strip() and (row := json.loads(line))["format"] == _FORMAT:
                yield str(row["item"]), row["answer"]
            elif line.strip():
                raise ValueError
        except (ValueError, KeyError, TypeError):
            raise InputError(
                "this is not a file of answers that this judgekit wrote",
                "Name another file with answers=",
                where=f"{path}, line {number}",
            ) from None


def with_answers(
    dataset: Dataset, labels: Mapping[int, Mapping[str, str]]
) -> tuple[Dataset, list[str]]:
    """Add raters' labels, given by the item's position, and make the labelled items the sample.

    Also return the labels that are off the scale, which are left out.
    """
    ratings = _widened(dataset, [label for own in labels.values() for label in own.values()])
    encoder, off_scale = LabelEncoder(ratings.scale, ratings.values), []
    inapplicable = {NOT_APPLICABLE, *map(fold, dataset.files.options.not_applicable)}
    coded = defaultdict[str, dict[int, int]](dict)
    for at, own in labels.items():
        for name, label in own.items():
            code = encoder.code(fold(label))
            if code is None and fold(label) in inapplicable:
                code = failure_code("not_applicable")
            if code is None:
                off_scale.append(label)
            else:
                coded[name][at] = code
    raters = dict(ratings.raters)
    for name, codes in coded.items():
        before = raters.get(name)
        if before and before.role != "reference":
            name, before = f"{name} ({ASKED})", None
        if before:
            codes = dict(zip(before.items.tolist(), before.codes.tolist(), strict=True)) | codes
        items, values = np.array(sorted(codes.items())).T
        raters[name] = Rater(role="reference", items=items, codes=values)
    ratings = replace(ratings, raters=raters)
    kept = ratings.rated_by("reference", "adjudicated") & ~ratings.not_applicable_for("adjudicated")
    design = replace(dataset.design, sampled=has_answer(ratings))
    return replace(dataset, ratings=ratings, design=design, kept=kept), off_scale


def has_answer(ratings: Ratings) -> Mask:
    """Mark the items that people labelled, or to which they said the question does not apply."""
    people: tuple[Role, ...] = "reference", "adjudicated"
    return ratings.rated_by(*people) | ratings.not_applicable_for(*people)


def _widened(dataset: Dataset, labels: Sequence[str]) -> Ratings:
    """Return the ratings with the numbers that people gave and that no judge did.

    Any number is on a continuous scale. A graded one that was inferred from the verdicts takes
    those within a step of its levels, since judges often leave the end of a scale unused.
    """
    ratings, scale = dataset.ratings, dataset.ratings.scale
    numbers = {number for label in labels if (number := parse_number(label)) is not None}
    known = ratings.values
    if not scale.continuous:
        is_open = scale.graded and not (dataset.files.options.levels or dataset.positive)
        if not is_open or [*map(parse_number, scale.levels)] != sorted(known):
            return ratings
        step = np.diff(known).min()
        numbers &= set(np.arange(known[0] - step, known[-1] + 1.5 * step, step))
    if len(values := np.union1d(known, sorted(numbers))) == len(known):
        return ratings
    recoded = np.searchsorted(values, known)
    raters = {
        name: replace(r, codes=np.where(r.ok, recoded[np.maximum(r.codes, 0)], r.codes))
        for name, r in ratings.raters.items()
    }
    levels = tuple(map(format_number, values)) if scale.levels else ()
    return Ratings(ratings.items, replace(scale, levels=levels), values, raters)
