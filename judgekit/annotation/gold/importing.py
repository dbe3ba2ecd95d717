"""Making a gold set from a table of labels."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.annotation.gold.gold_set import DRAW_COLUMNS, GoldSet, new_card
from judgekit.annotation.gold.update import Batch, add_batch
from judgekit.annotation.options import ImportOptions
from judgekit.annotation.pool import Pool, slot_columns, slot_texts
from judgekit.annotation.rounds import Item
from judgekit.annotation.verdicts import PoolVerdicts
from judgekit.data.arrays import Texts
from judgekit.data.design import purpose
from judgekit.data.judge import digest
from judgekit.data.option_group import several
from judgekit.data.ratings import Ratings, failure_code
from judgekit.data.rubric import NOT_APPLICABLE, Rubric
from judgekit.data.scale import Scale, fold, format_number
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import Data, DataFiles, open_data
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.folder import is_vacant, lock_folder
from judgekit.formats.gold_set import ADJUDICATED, IMPORTED, Addition, Card, LabelRecord
from judgekit.formats.rubric_file import resolve_rubric, rubric_copy
from judgekit.formats.table import normalise_name
from judgekit.formats.verdicts import holds_verdicts
from judgekit.judge.sources import JudgeSource, by_criterion, load_with_judges, resolve_judge

_SPLIT_NAMES = {"test": "test"} | dict.fromkeys(
    ("dev", "train", "training", "val", "validation"), "dev"
)
#: A gold set's own columns, which are recomputed when it is copied.
_GOLD_COLUMNS = (*DRAW_COLUMNS, "settled_by")


def import_table(
    data: Data, options: ImportOptions, readme: str = ""
) -> tuple[list[str], list[str]]:
    """Write a new gold set from a table of labels. Return notes and warnings about the table."""
    output, description = options.output, options.description
    assert output
    files = replace(open_data(data, options.table), as_given=True)
    sources = [resolve_judge(judge, files) for judge in options.choice.judges]
    if any(source.judge for source in sources):
        raise InputError("a gold set keeps verdicts, and runs no judge", "Run judgekit judge first")
    originals = several(options.choice.rubric or files.rubric)
    rubric = resolve_rubric(originals) if originals else None
    columns = slot_columns(rubric, options.settings.map) if rubric else {}
    files = files.with_options(slots=tuple(columns.values()))
    if rubric and rubric.criteria and not (files.options.criteria or files.options.multi_label):
        files = files.with_options(criteria=tuple(each.name for each in rubric.criteria))
    parts, notes = _questions(files, sources, rubric)
    samples = []
    for name, (own, judges, question) in parts.items():
        if question and not own.options.positive:
            own = own.with_options(scale=question.scale.kind, levels=question.scale.levels)
        if question and question.not_applicable:
            own = own.with_options(not_applicable=(*own.options.not_applicable, NOT_APPLICABLE))
        dataset = load_with_judges(own, judges).with_every_answer()
        scale = _final_scale(dataset, question)
        samples.append(
            ImportedSample(dataset=dataset, scale=scale, columns=columns, criterion=name)
        )
    card = new_card(samples[0].dataset.gold.labelled_by, {s.criterion: s.scale for s in samples})
    card.synthetic = bool(files.card and files.card.synthetic)
    card.description = description or (files.card.description if files.card else "")
    batch = replace(
        _merged([_table_batch(each, card, from_gold=files.card is not None) for each in samples]),
        rubric_file=rubric_copy(originals) if originals else None,
        test_share=options.test_share,
        seed=options.random.seed,
        files={"README.md": readme} if readme else {},
    )
    with lock_folder(output):
        if not is_vacant(output):
            raise InputError("this already exists", "Name a new folder with -o", where=output)
        add_batch(GoldSet(output), batch)
    warnings = []
    for dataset in (each.dataset for each in samples):
        of_files = {note for table in dataset.files.tables for note in table.notes}
        notes += [note for note in dataset.notes if "left out" not in note or note in of_files]
        if dataset.person_column and not files.options.cluster:
            notes.append(f"Inferred --cluster {shlex.quote(dataset.person_column)}.")
        warnings += [warning for warning in dataset.warnings if "pass --cluster" not in warning]
    return list(dict.fromkeys(notes)), list(dict.fromkeys(warnings))


def _questions(
    files: DataFiles, sources: list[JudgeSource], rubric: Rubric | None
) -> tuple[dict[str, tuple[DataFiles, list[JudgeSource], Rubric | None]], list[str]]:
    """Return the labels, judges and rubric of each question to keep, and notes on any others."""
    if not (parts := by_criterion(files, sources)):
        if rubric and rubric.criteria:
            raise InputError("the rubric has several criteria, and the table has one question")
        return {"": (files, sources, rubric)}, []
    if not rubric:
        return {name: (*part, None) for name, part in parts.items()}, []
    unused, kept = {normalise_name(name): name for name in parts}, {}
    for question in rubric.criteria or [rubric]:
        if not (name := unused.pop(normalise_name(question.name), None)):
            raise InputError(
                f"there are no labels for the criterion {quote(question.name)}",
                choose_from(question.name, parts),
            )
        kept[question.name if rubric.criteria else ""] = (*parts[name], question)
    left_out = f"Left out {listing(unused.values())}, which the rubric does not ask."
    return dict(kept), [left_out] if unused else []


def _merged(batches: Sequence[Batch]) -> Batch:
    """Combine the criteria's batches. An item is labelled if it is for any of them."""
    if len(batches) == 1:
        return batches[0]
    items, verdicts = dict[str, Item](), dict[str, list[str]]()
    for batch in batches:
        for item in batch.items:
            # A column that differs between criteria is about the label, and not about the item.
            shared = items.get(item.item, item).columns.items()
            columns = {name: text for name, text in shared if item.columns.get(name) == text}
            items[item.item] = item.model_copy(update={"columns": columns})
        for name, lines in batch.verdicts.items():
            verdicts.setdefault(name, []).extend(lines)
    first, frames = batches[0], pd.concat(batch.frame for batch in batches)
    design = frames[["stratum"] if first.lists_pool else ["stratum", "chance"]].round(9)
    if (design.groupby(level=0).nunique() > 1).any(axis=None):
        raise InputError(
            "the criteria's labels were not drawn alike, and a gold set has one design",
            "Name the strata with --stratum, or import each criterion apart",
        )
    frame, drawn = frames[~frames.index.duplicated()], {b.added.drawn for b in batches}
    if first.lists_pool:
        frame = frame.assign(chance=frame.index.isin(items))
        frame = frame.assign(chance=frame.groupby("stratum")["chance"].transform("mean"))
    added = Addition(
        id=digest(list(items))[:12],
        name=first.added.name,
        items=len(items),
        drawn=first.added.drawn if len(drawn) == 1 else f"{len(items):,} items of {len(frame):,}",
        annotators=tuple(dict.fromkeys(name for b in batches for name in b.added.annotators)),
    )
    return replace(
        first,
        added=added,
        items=list(items.values()),
        labels=[record for batch in batches for record in batch.labels],
        frame=frame,
        verdicts=verdicts,
        sides={person: side for batch in batches for person, side in batch.sides.items()},
    )


def _final_scale(dataset: Dataset, rubric: Rubric | None) -> Scale:
    """Return the gold set's scale, or refuse a table that cannot become a gold set."""
    ratings = dataset.counted().ratings
    if not ratings.having("reference"):
        raise InputError("there are no labels to keep", "Name the raters with --raters")
    if dataset.gold.design.unresolved:
        raise InputError(f"a gold set needs a sound design, and {dataset.gold.design.unresolved}")
    if dataset.positive and rubric and rubric.scale.kind != "binary":
        raise InputError("--positive needs a binary rubric", "Leave out one of the two")
    if ratings.scale.kind == "binary" and not (ratings.scale.has_positive or rubric):
        raise InputError(
            f"it is not known which of {listing(ratings.scale.levels)} is positive",
            "Pass --positive",
        )
    return rubric.scale if rubric else ratings.scale


def _table_batch(sample: ImportedSample, card: Card, *, from_gold: bool) -> Batch:
    parts, sides, verdicts = sample.parts(), dict[str, str](), dict[str, list[str]]()
    items = [item for part in parts for item in part.items(from_gold=from_gold)]
    for part in parts:
        part.add_sides(sides)
        for name, lines in part.verdicts().items():
            verdicts.setdefault(name, []).extend(lines)
    return Batch(
        added=Addition(
            id=digest([item.item for item in items])[:12],
            name=IMPORTED,
            items=len(items),
            drawn=sample.description(),
            annotators=tuple(sample.dataset.gold.ratings.having("reference")),
        ),
        card=card,
        rubric_file=None,
        items=items,
        labels=[record for part in parts for record in part.labels()],
        frame=pd.concat(part.frame() for part in parts),
        lists_pool=not sample.is_weighted,
        verdicts=verdicts,
        sides=sides,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportedSample:
    """The rows of a table that become a gold set: its sample, or one purposive stratum."""

    dataset: Dataset
    scale: Scale
    #: Each slot's column.
    columns: Mapping[str, str]
    #: Empty if the gold set has one question.
    criterion: str = ""
    purpose: str | None = None

    def parts(self) -> list[ImportedSample]:
        """Return the sample, and the labelled items of each purposive stratum."""
        parts = [self]
        for name, part in self.dataset.apart.items():
            ratings = part.gold.ratings
            labelled = ratings.rated_by("reference", "adjudicated")
            labelled |= ratings.not_applicable_for("reference", "adjudicated")
            if labelled.any():
                part = replace(part.take(labelled), person_column=self.dataset.person_column)
                stratum = name if purpose(name) else f"{name} (purposive)"
                parts.append(replace(self, dataset=part, purpose=stratum))
        return parts

    @property
    def is_weighted(self) -> bool:
        gold = self.dataset.gold
        return "weight" in gold.design.columns and gold.design.weights is not None

    def items(self, *, from_gold: bool) -> list[Item]:
        """Return the labelled items, without the columns that hold labels or the design."""
        layouts, label_columns = self.dataset.joined.layouts, [*self._ratings.raters]
        label_columns += [
            name for each in layouts if holds_verdicts(each.table) for name in each.table.columns
        ]
        for each in layouts:
            if each.rater:
                label_columns += [each.rater, each.label or "", "role", "rater_role"]
        return self._pool.items(
            self.dataset.kept, without=[*label_columns, *(_GOLD_COLUMNS if from_gold else ())]
        )

    def labels(self) -> list[LabelRecord]:
        """Return the reference's labels, which are taken to be independent, and the settled."""
        ratings = self._ratings
        labels = dict(enumerate(ratings.scale.levels or map(format_number, ratings.values)))
        labels[failure_code("not_applicable")] = NOT_APPLICABLE
        rows = [
            (at, rater.role, name, labels[code])
            for name, rater in ratings.raters.items()
            if rater.role != "judge"
            for at, code in zip(rater.items.tolist(), rater.codes.tolist(), strict=True)
            if code in labels
        ]
        files = self.dataset.files
        amended = files.folder.history.amended(files.criterion) if files.folder else {}
        how = {item: each.settled.how for item, each in amended.items() if each.settled}
        return [
            LabelRecord(
                item=ratings.items[at],
                criterion=self.criterion,
                rater=name,
                label=label,
                kind="agreed" if role == ADJUDICATED else "independent",
                how=how.get(ratings.items[at], "") if role == ADJUDICATED else "",
            )
            for at, role, name, label in sorted(rows, key=lambda row: row[0])
        ]

    def verdicts(self) -> dict[str, list[str]]:
        """Return each judge's verdicts, as lines of a verdict file."""
        ratings, tables = self._ratings, self.dataset.joined.item_of
        names = [name for name, rater in ratings.having("judge").items() if len(rater.items)]
        judges = (PoolVerdicts.of(ratings, name, tables, self.criterion) for name in names)
        return {judge.name: judge.lines(ratings.items) for judge in judges}

    def frame(self) -> pd.DataFrame:
        """Return the sampling frame: every row, or only the labelled ones if they have weights."""
        dataset, weights = self.dataset, self.dataset.gold.design.weights
        rows = dataset.kept if self.is_weighted or self.purpose else np.ones_like(dataset.kept)
        frame = self._pool.frame(rows).assign(
            stratum=self.purpose or "all", chance=dataset.kept[rows]
        )
        if dataset.stratum_names is not None:
            frame["stratum"] = dataset.stratum_names[rows]
        elif column := dataset.gold.design.columns.get("stratum"):
            frame["stratum"] = dataset.joined.required(column, "--stratum", rows)
        if self.is_weighted and weights is not None:
            return frame.assign(chance=min(weights.min(), 1) / weights)
        return frame.assign(chance=frame.groupby("stratum")["chance"].transform("mean"))

    def description(self) -> str:
        """Say how the labelled rows are taken to have been drawn."""
        size, rows = self.dataset.gold.design.size, len(self.dataset.kept)
        if self.is_weighted:
            return "with the table's own weights"
        if size == rows:
            return "every row of a table"
        by = self.dataset.gold.design.columns.get("stratum")
        by = by or (None if self.dataset.stratum_names is None else "verdict")
        within = f" within each {by}" if by else ""
        return f"{size:,} rows of {rows:,}, taken to be chosen at random{within}"

    def add_sides(self, sides: dict[str, str]) -> None:
        """Record each person's side of the table's own split, if it has one."""
        if not self.dataset.joined.has("split"):
            return
        column = self.dataset.joined.column("split", "the split")
        for at, person in zip(
            np.flatnonzero(self.dataset.kept), self.dataset.people(), strict=True
        ):
            side = _SPLIT_NAMES.get(fold(column.values[at] or ""))
            if side and sides.setdefault(person, side) != side:
                raise InputError(
                    f"{quote(person)} has items in both dev and test",
                    "Keep each person on one side, or remove the column split",
                    where=column.where(at),
                )

    @property
    def _ratings(self) -> Ratings:
        return replace(self.dataset.counted().ratings, scale=self.scale)

    @cached_property
    def _pool(self) -> Pool:
        joined, person = self.dataset.joined, self.dataset.person_column
        people: Texts | None = None
        if person:
            named = joined.column(person, "--cluster").values
            people = np.where(named.astype(bool), named, joined.items)
        has_text = any(map(joined.has, self.columns.values()))
        slots = slot_texts(joined, self.columns, self.dataset.kept) if has_text else {}
        return Pool(
            joined=joined,
            columns=self.columns,
            slots=slots,
            person_column=person,
            people=people,
            notes=[],
        )
