"""Dividing data that holds several criteria into data for one question each.

A command runs its one-question analysis on each part, so no statistic knows of criteria. Each table
has its own shape: a row for each criterion (here), a column for each (`criteria_columns`), sets of
labels (`label_sets`), or the questions of an export (`export_criteria`).
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from judgekit.data.option_group import as_flag
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.dataset.criteria_columns import Parts, by_columns
from judgekit.dataset.export_criteria import by_questions
from judgekit.dataset.files import DataFiles
from judgekit.dataset.heuristics import ITEM_COLUMNS, MAX_INFERRED_CRITERIA, suggests_rater
from judgekit.dataset.infer_columns import ColumnProfile
from judgekit.dataset.label_sets import by_label_sets
from judgekit.dataset.layout import declared_raters
from judgekit.errors import InputError, JudgekitError, choose_from, listing, quote
from judgekit.formats.read import read
from judgekit.formats.table import Table, map_distinct, normalise_name
from judgekit.formats.verdicts import holds_verdicts

#: The column that names each row's criterion, in a gold set's ratings and in a file of verdicts.
CRITERION = "criterion"


def divide(
    files: DataFiles,
    judge_tables: Sequence[Table] = (),
    *,
    judges: Collection[str] = (),
    asked: Sequence[str] = (),
    slots: Collection[str] = (),
) -> dict[str, tuple[DataFiles, dict[Table, Table]]]:
    """Return each criterion's part of the files, and of each table. One question has no parts.

    Parameters
    ----------
    files, judge_tables
        The data, and the tables that were named as judges.
    judges
        The columns or raters that were named as judges.
    asked, slots
        The criteria that the judges to be run are asked, and the columns that they read.

    Raises
    ------
    InputError
        If a table of labels lacks a criterion that is to be taken.
    """
    if files.criterion:
        return {}
    files = files.with_predictions(judges)
    options, tables = files.options, list(dict.fromkeys([*files.tables, *judge_tables]))
    in_use = [*options.item, *options.other_columns, *slots, options.rater_column or ""]
    declared = declared_raters(options, judges)
    known = _distinct([*criteria_in(files, judge_tables), *asked, *options.criteria])
    shapes = {t: parts for t in tables if (parts := _by_rows(t, files, known, in_use))}
    labelled = [table for table in tables if table.holds_labels and table not in shapes]
    shapes |= by_questions(labelled, options, [*in_use, *declared], known)
    plain = [table for table in labelled if not table.export]
    shapes |= by_label_sets(plain, options, judges=judges, judge_tables=judge_tables, in_use=in_use)
    in_tables = [name for parts in shapes.values() for name in parts]
    known = _distinct([*known, *in_tables] if files.card else [*in_tables, *known])
    for table in (t for t in plain if known and t not in shapes and not holds_verdicts(t)):
        shapes |= {table: parts} if (parts := by_columns(table, known, in_use)) else {}

    held = _distinct([*(name for parts in shapes.values() for name in parts), *asked])
    spellings = {normalise_name(name): name for name in held}
    for name in options.criteria:
        if normalise_name(name) not in spellings:
            columns = (column for table in tables for column in table.columns)
            raise InputError(
                f"there is no criterion {quote(name)} for --criteria",
                choose_from(name, held if in_tables or asked else dict.fromkeys(columns)),
                where=tables[0].path,
            )
    if not (asked or files.card):  # Their order is then that of the first table.
        known = _distinct([*(name for table in tables for name in shapes.get(table, ())), *known])
    spellings |= {normalise_name(name): name for name in known}
    taken = [spellings[normalise_name(name)] for name in _distinct(options.criteria)] or known
    has_people = any(
        not (holds_verdicts(t) or (t.export and all(a.is_verdict for a in t.export.annotations)))
        for t in shapes
        if t not in judge_tables
    )
    undivided = {
        table: _as_items(
            table,
            taken,
            declared,
            in_use,
            is_judge=table in judge_tables,
            is_only_data=not has_people,
        )
        for table in tables
        if table not in shapes and len(taken) > 1
    }
    left_out = [name for name in known if name not in taken]
    notes = [f"Criteria left out: {listing(left_out)}."] if left_out else []
    divided = {}
    for name in taken:
        parts_of = {table: undivided.get(table, table) for table in tables}
        parts_of |= {table: _part(table, parts, name, taken) for table, parts in shapes.items()}
        part = _with_tables(files, name, [parts_of[table] for table in files.tables])
        if exports := [parts_of[table].export for table in shapes if table.export]:
            part = part.with_options(question=exports[0] and exports[0].questions[0])
        divided[name] = replace(part, notes=(*part.notes, *notes)), parts_of
    return divided


@contextmanager
def naming_criterion(criterion: str) -> Iterator[None]:
    """Make any error say which criterion it is about, if there is one."""
    try:
        yield
    except JudgekitError as error:
        if criterion:
            error.args = (f"{criterion}: {error}",)
        raise


def _part(table: Table, parts: Parts, criterion: str, taken: Sequence[str]) -> Table:
    by_name = {normalise_name(name): part for name, part in parts.items()}
    if normalise_name(criterion) not in by_name:
        shared = tuple(name for name in taken if normalise_name(name) in by_name)
        raise InputError(
            f"there is no row or column for the criterion {quote(criterion)}",
            f"Add it, or pass {as_flag('--criteria', shared or tuple(parts))}",
            where=table.path,
        )
    return by_name[normalise_name(criterion)]()


def _as_items(
    table: Table,
    criteria: Sequence[str],
    declared: Collection[str],
    in_use: Collection[str],
    *,
    is_judge: bool,
    is_only_data: bool,
) -> Table:
    """Return a table that has no criteria as one that only describes the items.

    Raises
    ------
    InputError
        If it has labels, since one label cannot answer several questions.
    """
    free = [name for name in table.columns if name not in map(table.find, (*in_use, "model"))]
    profiles = [ColumnProfile.of(table, name) for name in free if table.holds_labels]
    short = [
        each for each in profiles if each.could_be_labels and len(each.shares) < len(table) / 2
    ]
    has_labels = any(suggests_rater(each.name) for each in short) or bool(table.find(*declared))
    # Two columns on one scale are raters, whatever they are called.
    pairs = combinations(short, 2) if is_only_data else ()
    has_labels = has_labels or any(one.resembles(other) for one, other in pairs)
    has_ratings = table.long_columns or (table.export and table.export.annotations)
    if is_judge or has_labels or (table.holds_labels and (has_ratings or holds_verdicts(table))):
        raise InputError(
            f"its labels are for one question, and the criteria are {listing(criteria)}",
            "Name each criterion in a column's name, or its column with --criterion; or take "
            f"one, as with {as_flag('--criteria', (criteria[0],))}",
            where=table.path,
        )
    if table.export:
        return table
    unread = listing(each.name for each in short)
    notes = [f"Not read, as no criterion's: {unread}."] if unread else []
    return replace(table, holds_labels=False).with_notes(*notes)


def _with_tables(files: DataFiles, criterion: str, tables: Iterable[Table]) -> DataFiles:
    """Return the files with these tables, and with the options and the card of one question."""
    codes = (*files.options.not_applicable, NOT_APPLICABLE, "not applicable")
    options = replace(
        files.options, criterion=None, criteria=(), multi_label=None, not_applicable=codes
    )
    folder = files.folder
    if folder and folder.card.criteria:
        scales = {normalise_name(each.name): each for each in folder.card.criteria}
        if not (own := scales.get(normalise_name(criterion))):
            raise InputError(
                f"the gold set has no criterion {quote(criterion)}",
                choose_from(criterion, (each.name for each in scales.values())),
                where=folder.path,
            )
        changes = {"scale": own.scale, "levels": own.levels, "criteria": None}
        folder = replace(folder, card=folder.card.model_copy(update=changes))
        options = replace(options, scale=own.scale, levels=own.levels)
    return replace(files, tables=(*tables,), options=options, folder=folder, criterion=criterion)


# Tables with a row for each criterion


def _by_rows(
    table: Table, files: DataFiles, known: Collection[str], in_use: Collection[str]
) -> Parts:
    """Divide a long table. A column called criterion may need no flag."""
    column = _criterion_column(table, files)
    if not column and (usual := table.find(CRITERION)) and usual not in map(table.find, in_use):
        names = set(map(normalise_name, pd.unique(table.columns[usual])))
        is_known = not names.isdisjoint(map(normalise_name, known))
        if is_known or (table.holds_labels and _is_crossed(table, usual, files.options.item)):
            column = usual
            table = table if is_known else table.with_notes(f"Inferred --criterion {usual}.")
    if not column:
        return {}
    cells = table.columns[column]
    if len(blank := np.flatnonzero(cells == "")) not in (0, len(cells)):
        raise InputError("a row has no criterion", f"Fill in {column}", where=table.where(blank[0]))
    return {name: partial(_rows_of, table, column, name) for name in _distinct(pd.unique(cells))}


def _is_crossed(table: Table, column: str, key: Sequence[str]) -> bool:
    """Return whether a column has a few values, and most items have a row for more than one.

    Where each item has criteria of its own, as in a checklist, the rows are the items.
    """
    first_other = next((name for name in table.columns if name != column), column)
    item = table.find(*key, *ITEM_COLUMNS) or first_other
    if table.export or not 1 < len(pd.unique(table.columns[column])) <= MAX_INFERRED_CRITERIA:
        return False
    per_item = pd.Series(table.columns[column]).groupby(table.columns[item]).nunique()
    return len(per_item) > per_item.max() and bool((per_item > 1).mean() > 0.5)


def criteria_in(files: DataFiles, verdicts: Sequence[Table] = ()) -> list[str]:
    """Return the criteria that a gold set, long tables or these files of verdicts hold, if any."""
    if files.card and files.card.criteria:
        return [each.name for each in files.card.criteria]
    tables = [*files.tables, *verdicts]
    columns = [t.columns[name] for t in tables if (name := _criterion_column(t, files))]
    if files.options.criterion and not columns:
        tables[0].require(files.options.criterion, "--criterion")
    return _distinct(name for cells in columns for name in pd.unique(cells))


def files_for(files: DataFiles, criterion: str) -> DataFiles:
    """Return long tables, such as a gold set's, as if they held this criterion alone."""
    return _with_tables(files, criterion, (table_for(t, files, criterion) for t in files.tables))


def table_for(table: Table, files: DataFiles, criterion: str) -> Table:
    """Return a table's rows on one criterion. One that has no criteria is about them all."""
    column = _criterion_column(table, files)
    return _rows_of(table, column, criterion) if column else table


def recorded_tables(files: DataFiles) -> list[Table]:
    """Read a gold set's recorded verdicts: for one criterion's part, those on that criterion."""
    tables = [read(path) for path in files.recorded.values()]
    if not (files.criterion and files.folder):
        return tables
    wanted = normalise_name(files.criterion)
    divided = (_by_rows(table, files, (), ()).items() for table in tables)
    return [part() for parts in divided for name, part in parts if normalise_name(name) == wanted]


def _rows_of(table: Table, column: str, criterion: str) -> Table:
    cells, wanted = table.columns[column], normalise_name(criterion)
    matches = map_distinct(lambda name: normalise_name(name) == wanted, cells, bool)
    if not matches.any():
        raise InputError(
            f"there is no row for the criterion {quote(criterion)}",
            choose_from(criterion, pd.unique(cells)),
            where=table.path,
        )
    part = table.take(np.flatnonzero(matches))
    return replace(part, columns={n: own for n, own in part.columns.items() if n != column})


def _criterion_column(table: Table, files: DataFiles) -> str | None:
    is_ours = holds_verdicts(table) or (table.holds_labels and files.card and files.card.criteria)
    return table.find(files.options.criterion, CRITERION if is_ours else None)


def _distinct(names: Iterable[str]) -> list[str]:
    """Keep the first spelling of each name."""
    spellings: dict[str, str] = {}
    for name in filter(None, names):
        spellings.setdefault(normalise_name(name), name)
    return list(spellings.values())
