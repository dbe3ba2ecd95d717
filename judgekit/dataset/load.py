"""From files to a `Dataset`.

`load_dataset` joins the tables (`join`, `layout`), finds the raters (`infer_columns`) and their
roles (`infer_roles`), codes their labels on one scale (`infer_scale`, `coding`), and decides how
the labelled items were drawn (`design`).
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.data.arrays import Mask
from judgekit.data.design import SamplingDesign
from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.data.ratings import Ratings, Role
from judgekit.data.scale import Scale, fold
from judgekit.dataset import exports
from judgekit.dataset.coding import LabelEncoder, code_ratings
from judgekit.dataset.corrections import with_corrections
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.design import (
    decide_design,
    person_column,
    purposive_name,
    purposive_strata,
    unused_design_columns,
)
from judgekit.dataset.files import DataFiles
from judgekit.dataset.heuristics import (
    MAX_INFERRED_CRITERIA,
    named_like_criteria,
    suggests_criterion,
    suggests_model,
    suggests_rater,
)
from judgekit.dataset.infer_columns import ColumnProfile, RaterCells, check_rater_count, find_raters
from judgekit.dataset.infer_long import infer_long_columns
from judgekit.dataset.infer_roles import assign_roles
from judgekit.dataset.item_ids import match_ids
from judgekit.dataset.join import JoinedTables, text_columns
from judgekit.dataset.layout import declared_raters, find_layouts
from judgekit.dataset.overlap import check_overlap, refuse_mixed_encodings
from judgekit.dataset.per_person import split_by_file
from judgekit.dataset.radio_buttons import merge_radio_buttons
from judgekit.dataset.rater_names import ShortNames, with_addresses
from judgekit.dataset.roles import with_role
from judgekit.dataset.systems import with_systems
from judgekit.errors import InputError, choose_from, listing, plural, quote
from judgekit.formats.table import Table, text_array
from judgekit.formats.verdicts import holds_verdicts


def load_dataset(
    files: DataFiles, judge_columns: Sequence[str] = (), judge_tables: Sequence[Table] = ()
) -> Dataset:
    """Find the ratings in some files, and how their items were drawn.

    ``judge_columns`` are columns or raters of the files that are known to be judges, and every
    rater in ``judge_tables`` is one too.
    """
    files = files.with_predictions(judge_columns).reshaped(judge_columns, judge_tables)
    whole, files = files, files.without_picked()
    dataset, own_tables = _read_ratings(files, judge_columns, judge_tables)
    stratum = files.options.stratum
    names_verdicts = stratum in ("verdict", *dataset.ratings.having("judge"))
    if by_verdict := names_verdicts and not dataset.joined.has(stratum or ""):
        dataset = replace(dataset, files=files.with_options(stratum=None))
    dataset = _set_apart(with_corrections(dataset))
    if whole is not files and not files.options.whole_pool:
        apart = _set_apart(_read_ratings(whole, judge_columns, judge_tables)[0]).apart
        dataset = replace(dataset, apart=apart)
    return _described(decide_design(with_systems(dataset), own_tables, by_verdict=by_verdict))


def load_unlabelled(files: DataFiles, scale: Scale) -> Dataset:
    """The items of files that hold no labels, for judges that answer on this scale."""
    joined = JoinedTables(find_layouts(dict.fromkeys(files.tables, ()), files.options))
    design = SamplingDesign(len(joined.items))
    notes = [*_key_notes(joined, files.options), *(n for t in files.tables for n in t.notes)]
    dataset = Dataset(
        files=files,
        joined=joined,
        ratings=Ratings(joined.items, scale, np.array(scale.values), {}),
        design=design,
        kept=design.in_sample,
        notes=[*files.notes, *notes],
    )
    return _described(decide_design(with_systems(_set_apart(dataset)), (), by_verdict=False))


def has_labels(files: DataFiles, scale: Scale) -> bool:
    """Whether some column may hold a reference's labels on this scale."""
    levels = replace(files.tables[0], columns={"label": text_array(scale.levels)})
    on_scale = ColumnProfile.of(levels, "label")
    columns = (
        ColumnProfile.of(table, name)
        for table in files.tables
        for name in table.columns
        if table.holds_labels and name not in map(table.find, files.options.other_columns)
    )
    return bool(files.options.raters) or any(
        column.could_be_labels
        and (column.resembles(on_scale) or suggests_rater(column.name))
        and column.shares
        and not suggests_model(column.name)
        for column in columns
    )


def _read_ratings(
    files: DataFiles, judges: Sequence[str], judge_tables: Sequence[Table]
) -> tuple[Dataset, list[Table]]:
    """The dataset with no design yet, and its tables that are not a judge's own."""
    options = with_addresses(files.options, files.tables)
    named = declared_raters(options, judges)
    unpacked = exports.convert_exports(
        list(dict.fromkeys([*files.tables, *judge_tables])), options, named, judge_tables
    )
    in_use = [*named, *options.item, *options.other_columns, options.label_column or ""]
    prepared = {
        table: merge_radio_buttons(unpacked.tables.get(table, table), in_use)
        for table in dict.fromkeys([*files.tables, *judge_tables])
    }
    tables, judge_tables = (
        [prepared[table] for table in some] for some in (files.tables, judge_tables)
    )
    tables += [unpacked.people[table] for table in files.tables if table in unpacked.people]
    everything = list(dict.fromkeys([*tables, *judge_tables]))
    of_judges = {*judge_tables, *(t for t in tables if holds_verdicts(t) and not t.long_columns)}
    declared = {table: () if table in of_judges else named for table in everything}
    layouts = find_layouts(declared, options)
    options, on_layout = infer_long_columns(layouts, options, named, of_judges)
    joined = JoinedTables(find_layouts(declared, options) if on_layout else layouts)
    joined, on_ids = match_ids(joined)
    for flag, name in (
        ("--rater-column", options.rater_column),
        ("--label-column", options.label_column),
    ):
        if name and not joined.has(name) and not unpacked.tables:
            joined.column(name, flag)
    cells, passed_over = find_raters(joined, options, named, of_judges)
    cells, other_questions = split_by_file(joined, cells, options, named)
    passed_over += other_questions
    refuse_mixed_encodings(joined, cells)

    assigned = assign_roles(joined, cells, options, judges, judge_tables)
    judged = with_role(assigned.roles, "judge")
    named_judges = [name for name in judged if name not in assigned.inference.inferred]
    chosen_names = [*named_judges, *options.score, *options.annotator.values()]
    names = ShortNames.of(cells, everything, keep=chosen_names)
    cells, roles = names.keys(cells), names.keys(assigned.roles)
    check_rater_count(len(roles), tables[0])
    scored = _with_scores(cells, roles, options)
    with _offering_criterion(tables):
        ratings, on_scale, on_values = code_ratings(joined, scored, roles, options)
    inferred, notes = [*on_layout, *assigned.notes, *on_scale], list(files.notes)

    sampled = ratings.rated_by("reference", "adjudicated")
    if not sampled.any():
        sampled = np.ones_like(sampled) if options.whole_pool else ratings.rated_by("judge")
    unjoined = check_overlap(
        joined, ratings, sampled, cells, options, from_label_studio=unpacked.from_label_studio
    )
    notes += _gathered([*_key_notes(joined, options), *unpacked.notes, *inferred])
    notes += [note for table in everything for note in table.notes]
    if passed_over and not options.raters:
        notes.append(
            f"Not read as raters: {listing(passed_over)}. Add one with --raters or --judge."
        )
    by_model = _by_model([cells[name] for name in ratings.having("reference")])
    dataset = Dataset(
        files=files,
        joined=joined,
        ratings=ratings,
        design=_drawn(ratings, sampled),
        # Where it was settled that the question does not apply, a dissenting label is no truth.
        kept=sampled & ~ratings.not_applicable_for("adjudicated"),
        role_inference=names.inference(assigned.inference),
        labelled_by=options.labelled_by or ("model" if by_model else "human"),
        label_columns={part.label for name in ratings.raters for part in cells[name]},
        notes=names.sentences(notes),
        warnings=names.sentences(
            [*unjoined, *on_ids, *assigned.warnings, *on_values, *unpacked.warnings]
        ),
    )
    return dataset, [table for table in everything if table not in of_judges]


@contextmanager
def _offering_criterion(tables: Sequence[Table]) -> Iterator[None]:
    """Labels that fit no one scale may be those of several criteria, if a column names some."""
    try:
        yield
    except InputError as error:
        columns = [
            name
            for table in tables
            for name in filter(suggests_criterion, table.columns)
            if 1 < len(set(table.columns[name])) <= MAX_INFERRED_CRITERIA
        ]
        if columns and "--criterion" not in str(error):
            flag = f"--criterion {shlex.quote(columns[0])}"
            error.args = (f"{error} If each row is one criterion, pass {flag}.",)
        raise


def _set_apart(dataset: Dataset) -> Dataset:
    """Move each stratum that was gathered on purpose, and so enters no rate, to ``apart``."""
    options, folder = dataset.files.options, dataset.files.folder
    strata = purposive_strata(dataset.joined, options)
    for frame in folder.frames.values() if folder and options.whole_pool else ():
        for stratum, ids in frame.groupby("stratum").groups.items():
            if name := purposive_name(str(stratum), options):
                strata[name] = pd.Index(dataset.joined.items).isin(ids) | strata.get(name, False)
    if not (strata := {name: items for name, items in strata.items() if items.any()}):
        return dataset
    rest = ~np.logical_or.reduce(list(strata.values()))
    if not (rest if options.whole_pool else rest & dataset.kept).any():
        warning = (
            f"Every item was gathered on purpose ({listing(strata)}), so no rate here is real."
        )
        return replace(dataset, warnings=[warning, *dataset.warnings])
    apart = {}
    for name, items in strata.items():
        part = _subset(dataset, items, np.ones(items.sum(), dtype=bool))
        if options.cluster:
            people = part.joined.column(options.cluster, "--cluster").values
            clusters = pd.factorize(people, use_na_sentinel=False)[0]
            part = replace(
                part,
                design=replace(
                    part.design, clusters=clusters, columns={"cluster": options.cluster}
                ),
            )
        apart[name] = _described(part)
    sampled = dataset.kept[rest]
    return replace(_subset(dataset, rest, sampled if sampled.any() else ~sampled), apart=apart)


def _subset(dataset: Dataset, items: Mask, sampled: Mask) -> Dataset:
    ratings, joined = dataset.ratings.take(items), dataset.joined.take(items)
    design = _drawn(ratings, sampled)
    return replace(dataset, joined=joined, ratings=ratings, design=design, kept=sampled)


def _drawn(ratings: Ratings, labelled: Mask) -> SamplingDesign:
    """An item to which the question does not apply was drawn too, and so enters the weights."""
    drawn = labelled | ratings.not_applicable_for("reference", "adjudicated")
    return SamplingDesign(len(drawn), sampled=None if drawn.all() else drawn)


def _described(dataset: Dataset) -> Dataset:
    """Add the items' text and groups, and the notes and warnings on what was not used."""
    joined, options, design = dataset.joined, dataset.files.options, dataset.design
    notes = list(dataset.notes)
    warnings = [*dataset.warnings, *unused_design_columns(joined, options)]
    warnings += _pooled_criteria(dataset)
    items = np.ones_like(dataset.kept) if options.whole_pool else dataset.kept
    if left_out := int((~items & ~design.in_sample).sum()):
        notes.append(f"Left out {plural(left_out, 'item')} with no reference label.")
    if design.unresolved and not options.whole_pool:
        warnings.append(f"No decision is made, as {design.unresolved}.")
    people = options.cluster
    if people is None and (suspect := person_column(joined, items, dataset.label_columns)):
        people, groups = suspect[0], len(set(filter(None, suspect[1])))
        warnings.append(
            f"The items fall into {groups:,} groups by {quote(people)}. If a group's items are "
            f"alike, these intervals are too narrow: pass --cluster {shlex.quote(people)}."
        )
    text = text_columns(joined, dataset.label_columns)
    dataset = replace(
        dataset,
        columns=text,
        text=tuple(text),
        person_column=people,
        positive=_positive_codes(dataset.ratings, options),
        notes=notes,
        warnings=warnings,
    )
    return dataset.with_groups(options.by, "--by") if options.by else dataset


def _pooled_criteria(dataset: Dataset) -> list[str]:
    """Warn if --by, a part of --item, or a column of a table with no key seems to name criteria."""
    options, joined = dataset.files.options, dataset.joined
    suspects = [name for name in options.item if options.item[1:] and suggests_criterion(name)]
    suspects += [
        name
        for layout in joined.layouts
        for name in filter(suggests_criterion, () if layout.key else layout.table.columns)
        if 1 < len(set(layout.table.columns[name])) <= MAX_INFERRED_CRITERIA
    ]
    if options.by:
        values = set(joined.column(options.by, "--by").values) - {""}
        is_key = options.by in options.item and 2 * len(named_like_criteria(values)) > len(values)
        suspects += [options.by] if is_key or suggests_criterion(options.by) else []
    return [
        f"{quote(name)} seems to name criteria, and the overall figures pool them, which flatters "
        f"a judge that gives each a constant. Pass --criterion {shlex.quote(name)} instead."
        for name in suspects[:1]
    ]


def _positive_codes(ratings: Ratings, options: TableOptions) -> tuple[int, ...]:
    scale = ratings.scale
    if not options.positive:
        return ()
    if scale.continuous:
        raise InputError("--positive needs levels, and this scale is continuous", "Pass --levels")
    coder, codes = LabelEncoder(scale, ratings.values), set()
    for level in options.positive:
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


def _by_model(raters: Sequence[Sequence[RaterCells]]) -> bool:
    """Whether a column ``labelled_by`` says "model" beside every one of these raters' labels."""

    def says_so(cells: RaterCells) -> bool:
        column = cells.table.find("labelled_by", "labeled_by")
        return column is not None and set(map(fold, set(cells.read(column)))) == {"model"}

    return bool(raters) and all(says_so(cells) for parts in raters for cells in parts)


def _with_scores(
    cells: Mapping[str, Sequence[RaterCells]], roles: Mapping[str, Role], options: TableOptions
) -> dict[str, Sequence[RaterCells]]:
    found, judges = dict(cells), with_role(roles, "judge")
    for judge, column in options.score.items():
        if judge not in judges:
            raise InputError(
                f"--score names {quote(judge)}, which is not a judge", choose_from(judge, judges)
            )
        cells[judge][0].table.require(column, "--score")
        found[judge] = [replace(part, score=part.table.find(column)) for part in cells[judge]]
    return found


def _gathered(notes: Sequence[str]) -> list[str]:
    """The notes, with all the flags that were inferred in the first."""
    flags = [note for note in notes if note.startswith("Inferred --")]
    together = "".join(note.removeprefix("Inferred")[:-1] for note in flags)
    rest = [note for note in notes if note not in flags]
    return [f"Inferred{together}.", *rest] if flags else rest


def _key_notes(joined: JoinedTables, options: TableOptions) -> list[str]:
    keys = list(dict.fromkeys(layout.key for layout in joined.layouts))
    if options.item or keys == [("item",)]:
        return []
    if () in keys:
        return ["Each row was taken as one item."]
    if keys[1:]:
        return [f"The files were joined on {listing(map(','.join, keys), between=' = ')}."]
    return [f"Inferred {as_flag('--item', keys[0])}."]
