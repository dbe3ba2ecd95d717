"""``gold import``: a gold set from a table of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from judgekit.data.arrays import Texts
from judgekit.data.judge import digest
from judgekit.data.ratings import Ratings
from judgekit.data.rubric import Rubric
from judgekit.data.scale import fold, spell
from judgekit.errors import InputError, listing, quote
from judgekit.formats.folder import is_vacant, locked
from judgekit.formats.gold_folder import Addition, Card
from judgekit.formats.rubric_file import locate, read_rubric
from judgekit.formats.verdicts import holds_verdicts
from judgekit.intake import sampling
from judgekit.intake.load import Loaded
from judgekit.rounds import accumulate
from judgekit.rounds.gold_set import GoldSet, Row
from judgekit.workflows.annotation.gold import describe
from judgekit.workflows.annotation.people import ADJUDICATED
from judgekit.workflows.annotation.pool import Pool, slot_columns, slot_texts
from judgekit.workflows.annotation.verdicts import Verdicts
from judgekit.workflows.inputs import Data, resolve
from judgekit.workflows.options import Options, Settings
from judgekit.workflows.outline import Outline

_SIDES = {"test": "test"} | dict.fromkeys(("dev", "train", "training", "val", "validation"), "dev")
#: A gold set's own columns, which its copy works out anew.
_OF_GOLD = ("stratum", "inclusion", "split", "round", "settled_by")


def import_gold(
    data: Data,
    output: Path,
    *,
    rubric: str | None = None,
    map: Mapping[str, str] = {},
    judges: Sequence[str] = (),
    test_share: float = 0.5,
    description: str = "",
    readme: str = "",
    **options: Unpack[Options],
) -> Outline:
    """Rows with no label are the pool that the labelled ones are taken to be drawn from."""
    settings = Settings.of(options)
    inputs = resolve(data, judges, settings.reading)
    if inputs.to_run:
        raise InputError("a gold set keeps verdicts, and runs no judge", "Run judgekit judge first")
    rubric = rubric or inputs.rubric
    question = read_rubric(rubric) if rubric else None
    columns = slot_columns(question, map) if question else {}
    inputs.reading = replace(inputs.reading, slots=tuple(columns.values()))
    if question and not inputs.reading.positive:
        inputs.reading = replace(
            inputs.reading, scale=question.scale.kind, levels=question.scale.levels
        )
    loaded = inputs.load()
    ratings, sheet = _on_final_scale(loaded, question), loaded.sheet
    has_text = any(sheet.has(column) for column in columns.values())
    pool = Pool(
        sheet=sheet,
        columns=columns,
        slots=slot_texts(sheet, columns, loaded.kept) if has_text else {},
        person_column=loaded.person_column,
        people=_people(loaded),
        notes=[],
    )
    frame, drawn = _frame(pool, loaded, inputs.reading.stratum)
    items = pool.items(loaded.kept, without=[*_spent(loaded), *_OF_GOLD * bool(inputs.card)])
    judged = [Verdicts.of(ratings, name, sheet.item_of) for name in ratings.having("judge")]
    batch = accumulate.Batch(
        added=Addition(
            id=digest(ratings.items.tolist())[:12],
            name="imported",
            items=len(items),
            drawn=drawn,
            annotators=tuple(ratings.having("reference")),
        ),
        card=Card(
            labelled_by=loaded.gold.labelled_by,
            synthetic=bool(inputs.card and inputs.card.synthetic),
            scale=ratings.scale.kind,
            levels=ratings.scale.levels,
            description=description or (inputs.card.description if inputs.card else ""),
        ),
        rubric_file=locate(rubric) if rubric else None,
        items=items,
        ratings=_rows(ratings, "human" if loaded.gold.labelled_by == "human" else "reference"),
        frame=frame,
        lists_pool=not _is_weighted(loaded),
        verdicts={judge.name: judge.lines(ratings.items) for judge in judged},
        sides=_sides(loaded),
        test_share=test_share,
        seed=settings.precision.seed,
        files={"README.md": readme} if readme else {},
    )
    with locked(output):
        if not is_vacant(output):
            raise InputError("this already exists", "Name a new folder with -o", where=output)
        accumulate.add(GoldSet(output), batch)
    found = describe(output)
    notes = [note for note in loaded.notes if "left out" not in note]
    if loaded.person_column and not inputs.reading.cluster:
        notes.append(f"Inferred --cluster {loaded.person_column}.")
    warnings = [warning for warning in loaded.warnings if "pass --cluster" not in warning]
    return replace(found, notes=notes, warnings=[*warnings, *found.warnings])


def _on_final_scale(loaded: Loaded, rubric: Rubric | None) -> Ratings:
    ratings = loaded.gold.ratings
    if not ratings.having("reference"):
        raise InputError("there are no labels to keep", "Name the raters with --raters")
    if loaded.positive:
        if rubric and rubric.scale.kind != "binary":
            raise InputError("--positive needs a binary rubric", "Leave out one of the two")
        ratings = ratings.binary(loaded.positive)
        return replace(ratings, scale=rubric.scale) if rubric else ratings
    if ratings.scale.kind == "binary" and not ratings.scale.has_positive:
        raise InputError(
            f"it is not known which of {listing(ratings.scale.levels)} is positive",
            "Pass --positive",
        )
    return ratings


def _is_weighted(loaded: Loaded) -> bool:
    return "weight" in loaded.gold.design_columns and loaded.gold.design.weights is not None


def _frame(pool: Pool, loaded: Loaded, stratum: str | None) -> tuple[pd.DataFrame, str]:
    everything, size = np.ones_like(loaded.kept), loaded.gold.design.size
    frame = pool.frame(everything).assign(stratum="all", chance=loaded.kept)
    if stratum:
        frame["stratum"] = sampling.required(pool.sheet, stratum, "--stratum", everything)
    if _is_weighted(loaded) and (weights := loaded.gold.design.weights) is not None:
        chances = min(weights.min(), 1) / weights
        return frame[frame["chance"]].assign(chance=chances), "with the table's own weights"
    frame["chance"] = frame.groupby("stratum")["chance"].transform("mean")
    if size == len(frame):
        return frame, "every row of a table"
    within = f" within each {stratum}" if stratum else ""
    return frame, f"{size:,} rows of {len(frame):,}, taken to be chosen at random{within}"


def _people(loaded: Loaded) -> Texts | None:
    if not loaded.person_column:
        return None
    named = loaded.sheet.attribute(loaded.person_column, "--cluster").values
    return np.where(named.astype(bool), named, loaded.sheet.items)


def _sides(loaded: Loaded) -> dict[str, str]:
    """The table's own split, where it has one."""
    if not loaded.sheet.has("split"):
        return {}
    found, sides = loaded.sheet.attribute("split", "the split"), dict[str, str]()
    for at, person in zip(np.flatnonzero(loaded.kept), loaded.people(), strict=True):
        side = _SIDES.get(fold(found.values[at] or ""))
        if side and sides.setdefault(person, side) != side:
            raise InputError(
                f"{quote(person)} has items in both dev and test",
                "Keep each person on one side, or remove the column split",
                where=found.where(at),
            )
    return sides


def _spent(loaded: Loaded) -> list[str]:
    """The columns that the gold set holds in another form."""
    layouts = loaded.sheet.layouts
    own = [name for each in layouts if holds_verdicts(each.table) for name in each.table.columns]
    own += [name for each in layouts for name in (each.rater, each.label) if name]
    return [*own, *loaded.gold.ratings.raters, "role"]


def _rows(ratings: Ratings, role: str) -> list[Row]:
    found = [
        (at, ADJUDICATED if rater.role == ADJUDICATED else role, name, code)
        for name, rater in ratings.raters.items()
        if rater.role != "judge"
        for at, code in zip(rater.items[rater.ok].tolist(), rater.codes[rater.ok], strict=True)
    ]
    return [
        {"item": ratings.items[at], "rater": name, "label": _label(ratings, code), "role": its}
        for at, its, name, code in sorted(found, key=lambda row: row[0])
    ]


def _label(ratings: Ratings, code: int) -> str:
    return ratings.label(code) if ratings.scale.levels else spell(ratings.values[code])
