"""The gold sets of ``--gold``: which question each one labels, and its pool for `estimate`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.agreement.ppi import Pool
from judgekit.data.arrays import Floats, Ints
from judgekit.data.conversation import join_ids
from judgekit.data.design import SamplingDesign
from judgekit.data.gold import Gold
from judgekit.data.judge import Judge
from judgekit.data.options import TableOptions
from judgekit.data.ratings import Status
from judgekit.dataset.files import locate, open_data
from judgekit.dataset.load import load_dataset
from judgekit.errors import InputError, listing, plural, quote
from judgekit.estimation.pool import (
    Group,
    GroupedPool,
    JudgementCounts,
)
from judgekit.formats.rubric_file import read_rubric
from judgekit.formats.table import Table
from judgekit.memory.scoring.questions import Answers, Row

_DRAW_FROM_THESE = "Write the items with -o FOLDER, and draw from them with judgekit round new"
_POST_STRATIFIED = (
    "The labelled items have other verdicts than their design would give, so they were weighted "
    "back to all the items by verdict."
)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class GoldSet:
    """People's labels on a sample of an instrument's items."""

    folder: Path
    gold: Gold
    #: The questions that its rubric fits.
    questions: list[str]
    #: Its items, with their text if it has that.
    items: Table
    #: The ids of the items that it was drawn from. It is empty if the gold set does not list them.
    frame: frozenset[str]

    @property
    def ids(self) -> list[str]:
        """The ids of its items."""
        return list(self.items.columns[self.items.find("item") or next(iter(self.items.columns))])

    def check_text(self, judge: Judge, rows: Sequence[Row]) -> None:
        """Refuse rows whose text is not what was labelled. A row may still lack a column."""
        by_id = {row["item"]: row for row in rows}
        for slot, column in judge.columns.items():
            texts = zip(self.ids, self.items.columns.get(slot, ()), strict=False)
            for index, (item, text) in enumerate(texts):
                if by_id.get(item, {}).get(column, text).split() != text.split():
                    raise InputError(
                        f"item {quote(item)} had another {slot} when it was labelled",
                        _DRAW_FROM_THESE,
                        where=self.items.where(index),
                    )

    def count_outside_frame(self, rows: Sequence[Row]) -> int:
        """Count the items that had no chance of a label, in the conditions that have labels."""
        ids = set(self.ids)
        conditions = {row.get("condition") for row in rows if row["item"] in ids}
        items = {row["item"] for row in rows if row.get("condition") in conditions}
        return len(items - self.frame) if self.frame else 0


def open_gold(source: str | os.PathLike[str], judges: Mapping[str, Judge]) -> GoldSet:
    """Read a gold set, and refuse it if it cannot correct any of these judges."""
    folder = locate(source)
    if not folder.is_dir():
        raise InputError(
            "--gold takes a gold set's folder",
            "Make one of this with judgekit gold import, or pass it to judgekit estimate",
            where=folder,
        )
    files = open_data(folder, TableOptions())
    assert files.folder is not None
    card = files.folder.card
    asked = read_rubric(card.rubric).question if card.rubric else None
    questions = [
        name
        for name, judge in judges.items()
        if judge.rubric.scale.levels == card.levels
        and (judge.prompt or asked in (None, judge.rubric.question))
    ]
    if not questions:
        raise InputError(
            "its labels answer none of the questions asked here",
            f"Label with the rubric of one of: {listing(judges)}",
            where=folder,
        )
    if unchecked := files.folder.unchecked:
        raise InputError(
            f"{plural(unchecked, 'item')} of its pool had no chance of a label, so no rate can be "
            "corrected",
            "Draw a round from those too",
            where=folder,
        )
    frames = files.folder.frames.values()
    return GoldSet(
        folder=folder,
        gold=load_dataset(files).gold,
        questions=questions,
        items=files.tables[-2],
        frame=frozenset(item for each in frames for item in each.index[each["chance"] > 0]),
    )


def match_questions(
    gold_sets: Sequence[GoldSet], rows: Mapping[str, Sequence[Row]], judges: Mapping[str, Judge]
) -> dict[str, GoldSet]:
    """Return each gold set under the question with which it shares most items."""
    matched: dict[str, GoldSet] = {}
    for gold_set in gold_sets:
        ids = set(gold_set.ids)
        shared = {
            question: sum(row["item"] in ids for row in rows.get(question, ()))
            for question in gold_set.questions
        }
        question = max(shared, key=shared.__getitem__)
        if not shared[question]:
            raise InputError(
                f"none of its items, such as {quote(gold_set.ids[0])}, is among those to be judged "
                "here, and a judge may err otherwise on other items",
                _DRAW_FROM_THESE,
                where=gold_set.folder,
            )
        if matched.setdefault(question, gold_set) is not gold_set:
            raise InputError(f"two gold sets are for {question}", "Add one's rounds to the other")
        gold_set.check_text(judges[question], rows[question])
    return matched


def pool_by_condition(gold: Gold, answers: Answers, verdicts: Floats) -> GroupedPool:
    """Join a question's verdicts, as numbers, to the labels, with a group for each condition.

    Labels of other items are ignored. A label keeps its weight, so those of a condition stand for
    that condition alone.
    """
    rows = answers.rows
    positions = pd.Index(gold.ratings.items).get_indexer(pd.Index([row["item"] for row in rows]))
    people, names = pd.factorize(np.array([row.get("person", "") for row in rows], dtype=object))
    conditions = np.array([row.get("condition", "") for row in rows], dtype=object)
    without_condition = [
        row["item"].removeprefix(f"{join_ids(row.get('condition', ''))}/") for row in rows
    ]
    pairing = pd.factorize(np.array(without_condition, dtype=object))[0]
    groups = []
    for name in dict.fromkeys(conditions):
        own = conditions == name
        pool = _pool(gold, positions[own], verdicts[own], people[own] if len(names) > 1 else None)
        groups.append(Group(name or None, pool, pairing[own], 1.0 * pool.judged))
    failures = Counter[Status](each.status for each in answers.verdicts if each.status != "ok")
    return GroupedPool(
        groups,
        JudgementCounts(expected=len(rows), failures=dict(failures)),
        [_POST_STRATIFIED] if any(group.pool.design.by_verdict for group in groups) else [],
    )


def _pool(gold: Gold, positions: Ints, verdicts: Floats, people: Ints | None) -> Pool:
    """``positions`` has each item's position in the gold set, or -1."""
    labels = np.where(positions >= 0, gold.ratings.reference_labels()[positions], np.nan)
    labelled, drawn = ~np.isnan(labels), gold.design
    design = SamplingDesign(len(positions), people, sampled=labelled)
    if not labelled.all():
        domain = drawn.domain(np.isin(np.arange(drawn.size), positions))
        if drawn.weights is not None:
            design = replace(design, weights=drawn.weights[positions] * labelled)
        if drawn.strata is not None and domain.strata is not None:
            design = replace(design, strata=np.where(labelled, drawn.strata[positions], -1))
    pool = Pool.of(gold.ratings, verdicts, labels, design)
    return replace(pool, design=pool.cells.fitted_design())
