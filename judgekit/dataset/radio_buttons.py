"""Reading a column for each option of a question, with one ticked in each row, as one column.

Forms export a radio button that way: ``ann_yes,ann_no``, or ``positive,neutral,negative`` with an
x under one of them. Taken for raters, such columns never agree.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Texts
from judgekit.data.scale import fold
from judgekit.dataset.heuristics import (
    BLANKS,
    RATER_COLUMNS,
    polarity,
    suggests_rater,
)
from judgekit.errors import listing, quote
from judgekit.formats.table import Table, text_array

_SAMPLE = 2000
#: In fewer rows than this, raters could take turns to say yes by chance.
_MIN_ROWS = 10
_BLANK, _OFF, _ON, _OTHER = range(4)
_TICKS = {
    **dict.fromkeys(BLANKS, _BLANK),
    **dict.fromkeys(("0", "false", "no", "n", "off", "unchecked", "\N{BALLOT BOX}"), _OFF),
    **dict.fromkeys(("1", "true", "yes", "y", "on", "checked", "x", *"✓✔☑☒○●"), _ON),
}
_SEPARATORS = r"[\s_.:/\-]+"
#: A name as a question and then an option, and the other way round.
_FORMS = (
    re.compile(r"(?P<question>.+?)\s*[\[(](?P<option>.+)[\])]"),
    re.compile(rf"(?P<question>.+?){_SEPARATORS}(?P<option>.+)"),
    re.compile(rf"(?P<question>.*[^\s_.:/\-]){_SEPARATORS}(?P<option>.+)"),
    re.compile(rf"(?P<option>.+){_SEPARATORS}(?P<question>.+)"),
)


@dataclass(frozen=True, slots=True)
class _Group:
    """The columns of one question, each with the option that it stands for."""

    question: str
    options: Mapping[str, str]


def merge_radio_buttons(table: Table, named: Collection[str]) -> Table:
    """Return the table with each group of such columns as one, or itself if it has none.

    The ``named`` columns have a job that the user gave them, and are left alone.
    """
    if len(table) < _MIN_ROWS or table.long_columns or not table.holds_labels:
        return table
    taken, step = set(map(table.find, named)), len(table) // _SAMPLE + 1
    sample = {
        name: ticks
        for name, cells in table.columns.items()
        if name not in taken and (ticks := _ticks(name, cells[::step])) is not None
    }
    columns, notes = dict(table.columns), list(table.notes)
    groups = [group for group in _groups(sample) if _is_one_choice(group, sample)]
    for group in groups:
        if not (columns.keys() >= group.options.keys() and _is_certain(group, groups, table)):
            continue
        if (chosen := _chosen(table, group)) is None:
            continue
        name, first = group.question, next(iter(group.options))
        if name in columns or any((chosen == cells).all() for cells in columns.values()):
            notes.append(f"Left out {listing(group.options)}, which have a column for each option.")
            columns = {n: cells for n, cells in columns.items() if n not in group.options}
            continue
        notes.append(f"Read {listing(group.options)} as the options of one column, {quote(name)}.")
        columns = {
            name if n == first else n: chosen if n == first else cells
            for n, cells in columns.items()
            if n == first or n not in group.options
        }
    if len(columns) == len(table.columns):
        return table
    return replace(table, columns=columns, notes=tuple(notes))


def _ticks(name: str, cells: Texts) -> Ints | None:
    """Return each cell's state, or None if some are not ticks. An option's own name is a tick."""
    indices, spellings = pd.factorize(cells)
    if len(spellings) > 6:
        return None
    folded = list(map(fold, spellings))
    states = [_TICKS.get(cell, _OTHER) for cell in folded]
    if len(words := set(filter(None, folded))) == 1 and fold(name).endswith(tuple(words)):
        states = [_ON if cell else _BLANK for cell in folded]
    return None if _OTHER in states else np.array(states)[indices]


def _groups(sample: Mapping[str, Ints]) -> Iterator[_Group]:
    """Yield the columns that share part of a name, and then runs that are never ticked together."""
    for form in _FORMS:
        by_question: dict[str, dict[str, str]] = defaultdict(dict)
        for name in sample:
            if parts := form.fullmatch(name):
                by_question[parts["question"]][name] = parts["option"]
        yield from (_Group(question, options) for question, options in by_question.items())
    names, start, count = [name for name in sample if not suggests_rater(name)], 0, 0
    while start < len(names) - 1:
        ticked, end = sample[names[start]] == _ON, start + 1
        while end < len(names) and not (ticked & (sample[names[end]] == _ON)).any():
            ticked, end = ticked | (sample[names[end]] == _ON), end + 1
        question = f"option {count + 1}" if count else "option"
        group = _Group(question, {name: name for name in names[start:end]})
        if is_group := _is_one_choice(group, sample):
            count += 1
            yield group
        start = end if is_group else start + 1


def _is_one_choice(group: _Group, sample: Mapping[str, Ints]) -> bool:
    """Return whether nearly every row that was answered has just one tick, in varying columns."""
    grid = np.array([sample[name] for name in group.options])
    ticks = (grid == _ON).sum(axis=0)[(grid != _BLANK).any(axis=0)]
    used = np.count_nonzero((grid == _ON).any(axis=1))
    return bool(used > 1 and len(ticks) >= _MIN_ROWS and (ticks == 1).mean() >= 0.9)


def _is_certain(group: _Group, groups: Sequence[_Group], table: Table) -> bool:
    """Two columns could also be raters who always disagree, so they need some other sign."""
    options = set(map(fold, group.options.values()))
    if any(map(suggests_rater, options)):
        return False
    recurs = any(
        other.options.keys().isdisjoint(group.options)
        and set(map(fold, other.options.values())) == options
        for other in groups
    )
    has_no_crosses = all(len(set(table.columns[n][:_SAMPLE]) - {""}) < 2 for n in group.options)
    return bool(
        len(options) > 2
        or recurs
        or has_no_crosses
        or polarity(options)
        or table.find(*RATER_COLUMNS)
    )


def _chosen(table: Table, group: _Group) -> Texts | None:
    """Return each row's option. Several make a list, which is refused if it is used as a label."""
    states = [_ticks(name, table.columns[name]) for name in group.options]
    if any(state is None for state in states):
        return None
    ticked, options = np.array(states) == _ON, text_array(group.options.values())
    chosen: Texts = np.where(ticked.any(axis=0), options[ticked.argmax(axis=0)], "")
    for row in np.flatnonzero(ticked.sum(axis=0) > 1):
        chosen[row] = json.dumps(options[ticked[:, row]].tolist(), ensure_ascii=False)
    return chosen
