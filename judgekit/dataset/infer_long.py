"""Recognising a long table by its structure, where its columns do not have the usual names.

A long table has a column of a few names that recur over the items, each at most once for an item.
Were that column missed, the names would be read as labels, or each person's label as an item of its
own. Systems and criteria have the same structure as raters, so unless the column is also named like
a rater the table is refused, with the flags for either reading.
"""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints
from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.data.scale import fold
from judgekit.dataset.heuristics import (
    LONGEST_LABEL,
    RATER_COLUMNS,
    named_like_criteria,
    suggests_criterion,
    suggests_model,
    suggests_person,
    suggests_rater_names,
)
from judgekit.dataset.infer_columns import ColumnProfile
from judgekit.dataset.layout import Layout, label_column, often_repeats
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import Table, normalise_name

#: A longer table is searched only if its first rows show that it could be long.
_SAMPLE = 2000
#: A wider table has its raters in columns.
_MAX_COLUMNS = 60
#: Items repeat by design, and not by a slip, if this share of the rows repeat one.
_MIN_REPEATS = 0.2
#: Without a key that repeats, fewer rows than this could have the structure by chance.
_MIN_ROWS = 20


def infer_long_columns(
    layouts: Sequence[Layout],
    options: TableOptions,
    declared: Collection[str],
    judge_tables: Collection[Table],
) -> tuple[TableOptions, list[str]]:
    """Return the options with any --rater-column and --label-column that is certain, and a note.

    Raises
    ------
    InputError
        If a table seems to be long but its raters or its labels are uncertain.
    """
    for layout in layouts:
        table = layout.table
        if table in judge_tables or table.long_columns or not table.holds_labels:
            continue
        if len(table.columns) > _MAX_COLUMNS or any(map(table.find, options.raters)):
            continue
        search = _Search(layout, layouts, options, declared)
        if layout.rater and layout.label:
            search.refuse_workflow_field(layout.rater, layout.label)
        elif not options.rater_column and (columns := search.long_columns()):
            note = f"Inferred {_flags(*columns, options)}."
            return replace(options, rater_column=columns[0], label_column=columns[1]), [note]
    return options, []


def _flags(rater: str, label: str, options: TableOptions) -> str:
    flags = f"--rater-column {shlex.quote(rater)}"
    return flags if options.label_column else f"{flags} --label-column {shlex.quote(label)}"


class _Search:
    """One table's columns, profiled and factorised only as they are needed."""

    def __init__(
        self,
        layout: Layout,
        layouts: Sequence[Layout],
        options: TableOptions,
        declared: Collection[str],
    ) -> None:
        self.layout, self.table, self.options = layout, layout.table, options
        self.layouts = [each for each in layouts if each.table.holds_labels]
        self.is_alone = len(layouts) == 1
        self.declared = set(filter(None, map(self.table.find, declared)))
        taken = {*layout.key, *self.declared, *map(self.table.find, options.other_columns)}
        self.free = [name for name in self.table.columns if name not in taken]
        self._codes: dict[str, Ints] = {}

    @cached_property
    def profiles(self) -> dict[str, ColumnProfile]:
        return {name: ColumnProfile.of(self.table, name) for name in (*self.free, *self.declared)}

    def distinct(self, *columns: str) -> int:
        """Count the distinct combinations of these columns' values."""
        combined = np.zeros(len(self.table), dtype=np.intp)
        for name in columns:
            if name not in self._codes:
                self._codes[name] = pd.factorize(self.table.columns[name])[0]
            combined = pd.factorize(combined * len(self.table) + self._codes[name])[0]
        return int(combined.max(initial=-1)) + 1

    def repeats(self, item: Sequence[str]) -> bool:
        if not (item and often_repeats(*(self.table.columns[name] for name in item))):
            return False
        return self.distinct(*item) <= (1 - _MIN_REPEATS) * len(self.table)

    def describes(self, item: Sequence[str], name: str) -> bool:
        """Return whether a column has one value for each item."""
        return self.distinct(*item, name) == self.distinct(*item)

    def could_be_names(self, name: str) -> bool:
        """Return whether a column has a few short values that are not the scale's."""
        cells = self.table.columns[name][:_SAMPLE].tolist()
        values = set(cells)
        is_few = len(values) <= max(len(cells) / 2, 3)
        if "" in values or not is_few or max(map(len, values)) > LONGEST_LABEL:
            return False
        own = self.profiles[name]
        return not own.is_binary and own.shares.keys().isdisjoint(map(fold, self.options.levels))

    def is_like_another(self, name: str) -> bool:
        """Return whether a column of any table shares its values, as raters' columns do."""
        others = (
            self.profiles.get(other) if table is self.table else ColumnProfile.of(table, other)
            for table, key in ((each.table, each.key) for each in self.layouts)
            for other in table.columns
            if other not in (name, *key)
        )
        own = self.profiles[name]
        return any(other and other.could_be_labels and own.resembles(other) for other in others)

    def labels(self, rater: str, item: Sequence[str]) -> list[str]:
        """Return the columns that could hold the labels of the raters in this one."""
        if (usual := label_column(self.table, self.options)) in self.free and usual != rater:
            return [usual] if usual else []
        possible = [
            name
            for name in self.free
            if name not in (rater, *item)
            and self.profiles[name].could_be_labels
            and not suggests_model(name)
            and (self.profiles[name].magnitude or len(self.profiles[name].shares) <= 50)
        ]
        return [name for name in possible if not (item and self.describes(item, name))] or possible

    def long_columns(self) -> tuple[str, str] | None:
        """Return the rater and label columns of a table that was taken to be wide, if it is not."""
        names = sorted(
            filter(self.could_be_names, self.free if len(self.table) else ()),
            key=lambda name: (not suggests_rater_names(name), bool(self.profiles[name].magnitude)),
        )
        key = self.layout.key
        if names and self.repeats(key):
            rater = next((name for name in names if self._has_one_row_each(key, name)), None)
            return self._read_or_refuse(rater, key) if rater else None
        # A column such as annotator_id holds names even if they are numbers like the grades.
        names = [
            name
            for name in names
            if (suggests_rater_names(name) and not self.profiles[name].could_be_labels)
            or not self.is_like_another(name)
        ]
        for rater in names:
            if item := self._hidden_item(rater):
                return self._read_or_refuse(rater, [item])
        for rater in filter(suggests_rater_names, names):
            labels = self.labels(rater, ())
            self._refuse_several_questions(rater, labels)
            is_only_rater = len(labels) == 1 and not any(map(suggests_model, self.free))
            if is_only_rater and not self.declared and self.profiles[rater].could_be_labels:
                return rater, labels[0]
        return None

    def _refuse_several_questions(self, rater: str, labels: Sequence[str]) -> None:
        """Raise if each row says who filled it in, so that its columns cannot be raters too."""
        if any(map(suggests_person, labels)) or self.distinct(rater) > len(self.table) / 2:
            return
        for own in labels:
            alike = [name for name in labels if self.profiles[name].resembles(self.profiles[own])]
            if len(alike) > 1:
                raise InputError(
                    f"{quote(rater)} says who labelled each row, so {listing(alike)} seem to be "
                    "questions and not raters",
                    f"Pass {as_flag('--criteria', alike)} --rater-column {shlex.quote(rater)}; "
                    "or choose one, as with "
                    f"{_flags(rater, own, self.options)}; or if they are "
                    f"raters, pass {as_flag('--raters', alike)}",
                    where=self.table.path,
                )

    def _has_one_row_each(self, item: Sequence[str], rater: str) -> bool:
        """Return whether a rater has one row for an item, but for a few duplicates to report."""
        repeated = len(self.table) - self.distinct(*item)
        return len(self.table) - self.distinct(*item, rater) <= repeated / 50

    def _hidden_item(self, rater: str) -> str | None:
        """Return a column such as the text, if it is the item and the key only numbers the rows."""
        if self.options.item or not self.is_alone or len(self.table) < _MIN_ROWS:
            return None
        if suggests_model(rater) or normalise_name(rater) == "system":
            return None
        labels = self.labels(rater, ())
        people = [name for name in self.free if not suggests_model(name) and name != rater]
        if not labels or any(
            self.profiles[name].could_be_labels
            and self.profiles[name].resembles(self.profiles[own])
            for own in labels
            for name in people
            if name != own
        ):
            return None
        slots = list(filter(None, map(self.table.find, self.options.slots)))
        of_the_item = [*self.declared, *filter(suggests_model, self.free), *slots]
        return next(
            (
                name
                for name in (*people, *slots)
                if self.repeats([name])
                and self.distinct(name) >= _MIN_ROWS / 4
                and self._has_one_row_each([name], rater)
                and all(self.describes([name], other) for other in of_the_item)
            ),
            None,
        )

    def _read_or_refuse(self, rater: str, item: Sequence[str]) -> tuple[str, str] | None:
        labels, is_key = self.labels(rater, item), tuple(item) == self.layout.key
        if not labels or not all(
            self.table.columns[name].astype(bool).mean() > 0.5 for name in labels
        ):
            return None  # Each row fills in another rater's column, so the table is wide after all.
        if is_key and len(labels) == 1 and suggests_rater_names(rater):
            return rater, labels[0]
        as_raters = _flags(rater, labels[0], self.options)
        if labels[1:]:
            as_raters += f" (or another of {listing(labels[1:])})"
        if is_key:
            otherwise = as_flag("--item", [*item, rater])
        else:
            as_raters = f"{as_flag('--item', item)} {as_raters}"
            otherwise = as_flag("--item", self.layout.key or [*item, rater])
        values = dict.fromkeys(self.table.columns[rater][:_SAMPLE])
        remedies = [f"those are raters, pass {as_raters}", f"each row is an item, pass {otherwise}"]
        if labels[1:] and not suggests_rater_names(rater):
            remedies.reverse()  # The likelier comes first.
        if labels[1:] and is_key and rater in map(self.table.find, RATER_COLUMNS):
            remedies.append(f"the columns are criteria, pass {as_flag('--criteria', labels)}")
        if suggests_criterion(rater) or 2 * len(named_like_criteria(values)) > len(values):
            remedies.insert(0, f"those are criteria, pass --criterion {shlex.quote(rater)}")
        raise InputError(
            f"each {quote(','.join(item))} is on several rows, one for each {quote(rater)} "
            f"({listing(values, 4)})",
            f"If {'; if '.join(remedies)}",
            where=self.table.path,
        )

    def refuse_workflow_field(self, rater: str, label: str) -> None:
        """Raise if the supposed label hardly varies, and another column differs between raters.

        A real label may be lopsided too, so it must be constant unless its name is a vague one.
        """
        if self.options.label_column or len(self.table) < _MIN_ROWS or label not in self.free:
            return
        cells = self.table.columns[label][:: len(self.table) // _SAMPLE + 1]
        ((usual, count),) = Counter(cells.tolist()).most_common(1)
        is_vague, key = normalise_name(label) in ("answer", "value"), self.layout.key
        if not usual or count < (0.8 if is_vague else 1) * len(cells) or not self.repeats(key):
            return
        for name in self.free:
            profile = self.profiles[name]
            is_candidate = profile.could_be_labels and 1 < len(profile.shares) <= 20
            is_candidate &= name not in (rater, label) and not suggests_model(name)
            if is_candidate and not (self.describes(key, name) or self.describes([rater], name)):
                raise InputError(
                    f"{quote(label)} is {quote(usual)} on {count / len(cells):.0%} of the rows, so "
                    f"it may only record that the work was done, and {quote(name)} hold the labels",
                    f"Pass --label-column {shlex.quote(name)}, or --label-column "
                    f"{shlex.quote(label)} if that is right",
                    where=self.table.path,
                )
