"""What annotators wrote beside their labels, which GEPA is given as feedback."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pandas as pd

from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import locate
from judgekit.dataset.heuristics import suggests_comment, suggests_model
from judgekit.errors import InputError
from judgekit.formats.read import read
from judgekit.formats.table import Table
from judgekit.formats.verdicts import holds_verdicts


def annotator_comments(
    data: Sequence[Any], dataset: Dataset, items: Sequence[int], slots: Collection[str]
) -> dict[int, list[str]]:
    """Return the comments on these items, from a gold set's file and from comment columns."""
    position = {dataset.gold.ratings.items[at]: at for at in items}
    comments: dict[int, list[str]] = {}
    for item, comment in dict.fromkeys([*_in_gold_sets(data), *_in_columns(dataset, slots)]):
        if item in position and comment.strip():
            comments.setdefault(position[item], []).append(comment.strip())
    return comments


def _in_gold_sets(data: Sequence[Any]) -> Iterator[tuple[str, str]]:
    for source in data:
        if isinstance(source, pd.DataFrame):
            continue
        path = locate(source) / "comments.jsonl"
        if path.is_file() and path.stat().st_size:
            table = read(path)
            yield from zip(_column(table, "item"), _column(table, "comment"), strict=True)


def _column(table: Table, name: str) -> list[str]:
    if not (column := table.find(name)):
        raise InputError(
            f"there is no {name}", "Give each line an item, a rater and a comment", where=table.path
        )
    return [cell.strip() for cell in table.columns[column]]


def _in_columns(dataset: Dataset, slots: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the cells of comment columns, but for slots and those named after a model."""
    for table, positions in dataset.joined.item_of.items():
        if holds_verdicts(table):
            continue
        judged = {table.find(slot) for slot in slots}
        for name, cells in table.columns.items():
            if suggests_comment(name) and not (name in judged or suggests_model(name)):
                joined = positions >= 0
                yield from zip(dataset.joined.items[positions[joined]], cells[joined], strict=True)
