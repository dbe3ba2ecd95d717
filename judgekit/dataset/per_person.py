"""Files that have the same columns and the same items: one file for each person.

Elsewhere a column's name is its rater's, and files with the same columns are batches of items.
When the items repeat too, a column is one of two things. If the files differ in it, it holds the
answers of each file's owner. If they are alike, it came with the items, as a judge's verdicts do.
"""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.data.scale import fold
from judgekit.dataset.heuristics import LABEL_COLUMNS, suggests_model, suggests_rater
from judgekit.dataset.infer_columns import RaterCells
from judgekit.dataset.join import JoinedTables
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import map_distinct, name_after_file, normalise_name


def split_by_file(
    joined: JoinedTables,
    raters: Mapping[str, list[RaterCells]],
    options: TableOptions,
    declared_names: Collection[str],
) -> tuple[dict[str, list[RaterCells]], list[str]]:
    """Return the raters with each person's file as one, and the columns that are no longer read.

    Raises
    ------
    InputError
        If it is ambiguous which of the files' columns holds the labels.
    """
    repeats = {
        name: compared
        for name, parts in raters.items()
        if len(parts) > 1 and all(part.label == name for part in parts)
        if (compared := _compare(joined, parts))[0]
    }
    if not repeats:
        return dict(raters), []
    declared = set(map(normalise_name, declared_names))
    generic = set(map(normalise_name, [options.label_column or "", *LABEL_COLUMNS])) - declared
    answers = [name for name in repeats if normalise_name(name) in generic]
    if options.label_column:
        answers = [n for n in answers if normalise_name(n) == normalise_name(options.label_column)]
    own = {name: parts for name, parts in raters.items() if name not in repeats}
    with_people = {part.table for name in own if not suggests_model(name) for part in own[name]}
    people_are_named = not answers and all(
        part.table in with_people for name in repeats for part in raters[name]
    )
    copies = [
        name
        for name, (_, differs) in repeats.items()
        if not differs and name not in answers
        if people_are_named or suggests_rater(name) or normalise_name(name) in declared
    ]
    others = [name for name in repeats if name not in (*answers, *copies)]
    same_items = any(share >= 0.5 and differs for share, differs in repeats.values())
    if not (same_items or ((answers or people_are_named) and not others)):
        return dict(raters), []  # Batches that overlap, or a file twice: the labels are duplicates.
    # Beside the people's labels, another column matters only if the user named it.
    are_known = answers or (people_are_named and options.raters)
    questions = answers + [n for n in others if not are_known or normalise_name(n) in declared]
    if len(questions) > 1 or declared.intersection(map(normalise_name, questions)):
        raise _ambiguous(raters, questions, declared)
    if questions and people_are_named:
        return dict(raters), []  # One of the named people labelled the items twice.

    for part in (part for name in questions for part in raters[name]):
        name = name_after_file(part.table, joined.label_tables)
        own[name] = [*own.get(name, ()), part]
    own |= {name: _without_repeats(joined, raters[name]) for name in copies}
    return own, [name for name in others if name not in questions]


def _labels(joined: JoinedTables, cells: RaterCells) -> "pd.Series[str]":
    """Return the folded labels by item."""
    labels = map_distinct(fold, cells.read(cells.label), object)
    items = joined.item_of[cells.table][cells.rows]
    rows = np.flatnonzero((labels != "") & (items >= 0))
    rows = rows[~pd.Index(items[rows]).duplicated()]
    return pd.Series(labels[rows], items[rows], dtype=object)


def _compare(joined: JoinedTables, parts: Sequence[RaterCells]) -> tuple[float, bool]:
    """Return the share of a column's labels that repeat an item, and whether any of those differ.

    The share is of the labels outside the fullest file.
    """
    items = np.concatenate([joined.item_of[part.table][part.rows] for part in parts])
    if np.bincount(items + 1)[1:].max(initial=0) < 2:
        return 0, False
    per_file = [_labels(joined, part) for part in parts]
    labels = pd.concat(per_file)
    repeated = labels.index.duplicated()
    earliest = labels[~repeated].reindex(labels.index[repeated])
    differs = (earliest.to_numpy() != labels.to_numpy()[repeated]).any()
    return repeated.sum() / max(len(labels) - max(map(len, per_file)), 1), bool(differs)


def _without_repeats(joined: JoinedTables, parts: Sequence[RaterCells]) -> list[RaterCells]:
    """Keep of a copied column only the rows whose item has no label in an earlier file."""
    seen, kept = np.zeros(len(joined.items) + 1, dtype=bool), []
    for part in parts:
        items = joined.item_of[part.table][part.rows]
        if (new := ~seen[items]).any():
            kept.append(replace(part, rows=part.rows[new]))
        seen[items[part.read(part.label) != ""]] = True
    return kept


def _ambiguous(
    raters: Mapping[str, Sequence[RaterCells]], questions: Sequence[str], declared: Collection[str]
) -> InputError:
    named = [name for name in questions if normalise_name(name) in declared]
    column = (named or questions)[0]
    flag = f"--label-column {shlex.quote(column)}"
    return InputError(
        f"these files label the same items in {listing(map(quote, named or questions))}, so each "
        "file seems to be one rater's, and a column one question",
        f"Pass {flag}, and do not name it as a rater or judge"
        if named
        else f"Pass {as_flag('--criteria', tuple(questions))}, or choose one, as with {flag}",
        where=listing(part.table.path for part in raters[column]),
    )
