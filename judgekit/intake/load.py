"""Read tables, join them, and make a `Gold` of them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.data.arrays import Mask, Texts
from judgekit.data.design import Design
from judgekit.data.gold import Gold
from judgekit.data.ratings import Ratings, Role
from judgekit.data.scale import fold
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.table import Table, texts
from judgekit.formats.verdicts import holds_verdicts
from judgekit.intake import exports, sampling, selection
from judgekit.intake.coder import Coder
from judgekit.intake.coding import code_ratings
from judgekit.intake.drawn import Drawn, how_drawn
from judgekit.intake.layout import find_layouts
from judgekit.intake.loaded import Loaded
from judgekit.intake.prose import text_columns
from judgekit.intake.raters import Cells, find_raters
from judgekit.intake.reading import Reading
from judgekit.intake.roles import assign_roles
from judgekit.intake.sheet import Sheet

MAX_RATERS = 5000


def load(
    tables: Sequence[Table],
    reading: Reading,
    *,
    judges: Sequence[str] = (),
    judge_files: Sequence[Table] = (),
    inclusion: str | None = None,
    census: pd.DataFrame | None = None,
) -> Loaded:
    """``judges`` are columns or raters of the tables; every rater in ``judge_files`` is a judge."""
    named = [*reading.raters, *judges, *filter(None, [reading.adjudicated])]
    unpacked = exports.unpack(list(dict.fromkeys([*tables, *judge_files])), reading, named)
    tables, judge_files = ([unpacked.tables.get(t, t) for t in ts] for ts in (tables, judge_files))
    everything = list(dict.fromkeys([*tables, *judge_files]))
    of_judges = {*judge_files, *(t for t in tables if holds_verdicts(t) and not t.long)}
    sheet = Sheet(find_layouts({t: () if t in of_judges else named for t in everything}, reading))
    for flag, name in (
        ("--rater-column", reading.rater_column),
        ("--label-column", reading.label_column),
    ):
        if name and not sheet.has(name) and not unpacked.tables:
            sheet.attribute(name, flag)
    cells, passed_over = find_raters(sheet, reading, named, of_judges)
    roles, notes = assign_roles(sheet, cells, reading, judges, judge_files)
    if len(roles) > MAX_RATERS:
        raise InputError(
            f"there are {len(roles):,} raters, and the limit is {MAX_RATERS:,}",
            "Check that --rater-column is right, or choose some with --raters",
            where=tables[0].path,
        )
    ratings, scale_notes = code_ratings(sheet, _with_scores(cells, roles, reading), roles, reading)

    kept = ratings.rated_by("reference", "adjudicated")
    kept = kept if kept.any() else ratings.rated_by("judge")
    _check_joins(ratings, kept, cells)
    named_so = reading.stratum in ("verdict", *ratings.having("judge"))
    if by_verdict := named_so and not sheet.has(reading.stratum or ""):
        reading = replace(reading, stratum=None)
    if reading.whole_pool:
        kept, apart, drawn = (
            np.ones_like(kept),
            dict[str, Loaded](),
            Drawn(design=Design(len(kept))),
        )
    else:
        sampled, apart, doubts = _set_apart(sheet, ratings, reading, kept)
        if apart:
            sheet, ratings, kept = sheet.take(sampled), ratings.take(sampled), kept[sampled]
        own = [table for table in everything if table not in of_judges]
        drawn = how_drawn(
            sheet,
            ratings,
            reading,
            kept,
            inclusion=inclusion,
            counted=census,
            by_verdict=by_verdict,
            own=own,
        )
        drawn.warnings.extend(
            doubts + [f"No decision is made, as {drawn.doubt}."] * bool(drawn.doubt)
        )
    notes = [*_key_notes(sheet, reading), *unpacked.notes, *notes, *scale_notes, *drawn.notes]
    notes = _gathered(notes)
    notes += [note for table in everything for note in table.notes]
    if left_out := int((~kept).sum()):
        notes.append(f"{left_out:,} item(s) with no reference label were left out.")
    if passed_over and not reading.raters:
        notes.append(
            f"Not read as raters: {listing(passed_over)}. Add one with --raters or --judge."
        )

    labels = {part.label for name in roles for part in cells[name]}
    columns: dict[str, Texts] = {}
    people, warnings = (
        reading.cluster,
        [*drawn.warnings, *unpacked.warnings, *sampling.undeclared(sheet, reading)],
    )
    if unpacked.tables:
        warnings = exports.incomplete(ratings) + warnings
    if people is None and (suspect := sampling.person_column(sheet, kept, labels)):
        people, groups = suspect[0], len(set(filter(None, suspect[1])))
        warnings.append(
            f"The items fall into {groups:,} groups by {quote(people)}. If a group's items are "
            f"alike, these intervals are too narrow: pass --cluster {shlex.quote(people)}."
        )
    if reading.by:
        found = sheet.attribute(reading.by, "--by").values[kept]
        columns[reading.by] = texts(value or "(blank)" for value in found)
    text = text_columns(sheet, labels)
    for name, values in text.items():
        columns.setdefault(name, values[kept])
    declared = {
        "cluster": reading.cluster,
        "stratum": reading.stratum,
        "weight": reading.weight or inclusion,
    }
    gold = Gold(
        ratings=ratings.take(kept),
        design=drawn.design,
        labelled_by=reading.labelled_by or "human",
        design_columns={part: name for part, name in declared.items() if name},
        columns=columns,
        flagged_by=drawn.flagged_by,
        doubt=drawn.doubt,
    )
    return Loaded(
        gold=gold,
        sheet=sheet,
        kept=kept,
        person_column=people,
        text=tuple(text),
        positive=_positive_codes(ratings, reading),
        notes=notes,
        warnings=warnings,
        census=drawn.census,
        verdict_strata=drawn.verdict_strata,
        apart=apart,
    )


def _set_apart(
    sheet: Sheet, ratings: Ratings, reading: Reading, kept: Mask
) -> tuple[Mask, dict[str, Loaded], list[str]]:
    """The items that were sampled, the strata that were gathered on purpose, and any warning."""
    strata = selection.gathered_on_purpose(sheet, reading)
    sampled = ~np.logical_or.reduce([np.zeros_like(kept), *strata.values()])
    if not (kept & sampled).any():
        doubt = f"Every item was gathered on purpose ({listing(strata)}), so no rate here is real."
        return sampled, {}, [doubt]
    parts = {}
    for name, items in strata.items():
        design = Design(int(items.sum()))
        if reading.cluster:
            people = sheet.attribute(reading.cluster, "--cluster").values[items]
            design = replace(design, clusters=pd.factorize(people, use_na_sentinel=False)[0])
        parts[name] = Loaded(
            gold=Gold(ratings=ratings.take(items), design=design),
            sheet=sheet.take(items),
            kept=np.ones(design.size, dtype=bool),
            person_column=reading.cluster,
            text=(),
            positive=_positive_codes(ratings, reading),
            notes=[],
            warnings=[],
        )
    return sampled, parts, []


def _with_scores(
    cells: Mapping[str, Sequence[Cells]], roles: Mapping[str, Role], reading: Reading
) -> dict[str, Sequence[Cells]]:
    found, judges = dict(cells), [name for name in roles if roles[name] == "judge"]
    for judge, column in reading.score.items():
        if judge not in judges:
            raise InputError(
                f"--score names {quote(judge)}, which is not a judge", choose_from(judge, judges)
            )
        table = cells[judge][0].table
        if not table.find(column):
            raise InputError(
                f"there is no column {quote(column)} for --score",
                choose_from(column, table.columns),
                where=table.path,
            )
        found[judge] = [replace(part, score=part.table.find(column)) for part in cells[judge]]
    return found


def _check_joins(ratings: Ratings, kept: Mask, cells: Mapping[str, Sequence[Cells]]) -> None:
    for name, rater in ratings.having("judge").items():
        if kept[rater.items].any():
            continue
        path = cells[name][0].table.path
        if not len(rater.items):
            raise InputError(
                f"the judge {quote(name)} has no labels",
                "Fill them in, or leave it out",
                where=path,
            )
        raise InputError(
            f"none of the items of {quote(name)} has a reference label: its ids look like "
            f"{quote(ratings.items[rater.items[0]])}, "
            f"and theirs like {quote(ratings.items[kept][0])}",
            "Use the same ids in every file, or name the key with --item",
            where=path,
        )


def _gathered(notes: Sequence[str]) -> list[str]:
    """The notes, with all the flags that were inferred in the first."""
    flags = [note for note in notes if note.startswith("Inferred --")]
    together = "".join(note.removeprefix("Inferred")[:-1] for note in flags)
    return [f"Inferred{together}."] * bool(flags) + [note for note in notes if note not in flags]


def _key_notes(sheet: Sheet, reading: Reading) -> list[str]:
    keys = dict.fromkeys(",".join(layout.key) for layout in sheet.layouts)
    if reading.item or list(keys) == ["item"]:
        return []
    return [
        f"Inferred --item {listing(keys, between='=')}."
        if "" not in keys
        else "Each row was taken as one item."
    ]


def _positive_codes(ratings: Ratings, reading: Reading) -> tuple[int, ...]:
    scale = ratings.scale
    if not reading.positive:
        return ()
    if scale.continuous:
        raise InputError("--positive needs levels, and this scale is continuous", "Pass --levels")
    coder, codes = Coder(scale, ratings.values), set()
    for level in reading.positive:
        if (code := coder.code(fold(level))) is None:
            raise InputError(
                f"--positive names {quote(level)}, which is not a level",
                choose_from(level, scale.levels) + "; or list them all with --levels",
            )
        codes.add(code)
    if len(codes) == len(scale.levels):
        raise InputError(
            "--positive leaves no negative level",
            "Name fewer, or list all the levels with --levels",
        )
    return tuple(sorted(codes))
