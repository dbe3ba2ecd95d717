"""Tables with a row for each rater and a column for each item, as survey tools export them.

Such a table is turned into a long one, with a row for each rating. That is done unasked only if its
rows are marked as raters and its columns as items. With one of the two signs, the user is asked.
"""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from judgekit.data.arrays import Texts
from judgekit.data.options import TableOptions
from judgekit.data.scale import parse_number
from judgekit.dataset.column_scale import ColumnScale, label_in, sample_rows
from judgekit.dataset.heuristics import (
    ITEM_COLUMNS,
    suggests_comment,
    suggests_rater,
)
from judgekit.dataset.layout import item_column, label_column, normalise_ids, rater_column
from judgekit.dataset.summary_rows import without_summary_rows
from judgekit.dataset.table_rows import TableRows, is_caption, shared_statistics, statistics
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.table import Table, normalise_name, text_array

#: The columns in which survey tools name a respondent, the most readable first.
_RESPONDENT_COLUMNS = (
    *("respondent", "participant", "name", "your name", "username", "email", "email address"),
    *("RecipientEmail", "prolific_pid", "participant id", "respondent id", "ResponseId"),
)
#: What Qualtrics, Google Forms, Microsoft Forms and SurveyMonkey record about a response.
_BOOKKEEPING = re.compile(
    r"(start|end|recorded|completion|lastmodified)(date|time)|timestamp|respon(se|dent)id"
    r"|status|progress|duration\(inseconds\)|finished|ipaddress|recipient\w+|externalreference"
    r"|location(lat|long)itude|distributionchannel|userlanguage|collectorid|(total)?(score|points)"
    r"|id|q.*(recaptchascore|(first|last)click|pagesubmit|clickcount)"
)
_SURVEY_COLUMNS = ("ResponseId", "Respondent ID", "Completion time")
_ITEM_NAME = re.compile(
    r"(item|q|question|sample|example|text|reply|response|answer|output|doc|case|task|unit)\W?\d.*"
)
_QUESTION = re.compile(r"(q|question|item)\d+")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b.*")
_TIME = re.compile(_DATE.pattern + r"\d:\d\d.*")
_FEWEST_ITEMS = 4

Evidence = Literal["certain", "possible"] | None


def may_have_raters_in_rows(table: Table, options: TableOptions) -> bool:
    """Return whether a table is declared to have a row for each rater, or shows signs of it."""
    if options.raters_in_rows and not _has_items_in_rows(table, options):
        return True
    return _evidence(table, options, options.raters) is not None


def with_items_in_rows(
    table: Table, options: TableOptions, declared: Collection[str], *, alone: bool
) -> Table:
    """Return a table with a row for each rater as a long table, and any other as it is.

    ``declared`` are the raters and judges whom the user named. Unless the table is ``alone``,
    --raters-in-rows may be meant for another.

    Raises
    ------
    InputError
        If it is ambiguous what the rows are, or two of them have one rater.
    """
    if options.raters_in_rows and (alone or not _has_items_in_rows(table, options)):
        return _long_table(table, options)
    if (evidence := _evidence(table, options, declared)) is None:
        return table
    if evidence == "certain" or options.raters_in_rows:
        turned = _long_table(table, options)
        return (
            turned
            if options.raters_in_rows
            else turned.with_notes(f"{table.path} was read with --raters-in-rows.")
        )
    first, items = next(iter(table.columns)), _item_columns(table, None)
    key = _respondent_column(table, options) or first
    raise InputError(
        f"it is ambiguous whether its {plural(len(table), 'row')} are items or raters: the first "
        f"is {quote(table.columns[key][0])}, and the columns are {listing(items, 3)}",
        "If each row is a rater, pass --raters-in-rows. If each is an item, pass "
        f"--item {shlex.quote(key)}",
        where=table.path,
    )


# What the rows are


def _has_items_in_rows(table: Table, options: TableOptions) -> bool:
    """Return whether a table is plainly of items, as a judge's labels beside a survey are."""
    item = item_column(table, options)
    is_named = item is not None and not table.find(*_SURVEY_COLUMNS)
    return is_named or len(table.columns) <= min(len(table), 3)


def _evidence(table: Table, options: TableOptions, declared: Collection[str]) -> Evidence:
    """Weigh the signs that the rows are raters and that the columns are items."""
    if len(table.columns) <= _FEWEST_ITEMS or any(map(table.find, [*declared, *options.item])):
        return None
    first = next(iter(table.columns))
    is_survey = bool(table.find(*_SURVEY_COLUMNS))
    is_wide = len(table.columns) > len(table)
    named = rater_column(table, options)
    if named and label_column(table, options):
        return None
    questions = sum(bool(_QUESTION.fullmatch(normalise_name(name))) for name in table.columns)
    if not (
        is_survey
        or is_wide
        or named
        or questions > 0.7 * len(table.columns)
        or normalise_name(first) == "timestamp"
    ):
        return None
    rater = _respondent_column(table, options)
    items = _item_columns(table, rater)
    if len(items) < _FEWEST_ITEMS or 2 * sum(map(_names_a_rater, items)) >= len(items):
        return None
    item = table.find(*ITEM_COLUMNS)
    names = [] if rater is None else table.columns[rater].tolist()
    if (named and len(set(table.columns[named].tolist())) < len(table) / 2) or (
        item not in (None, first) and not is_survey
    ):
        return None

    rows_are_raters = (
        is_survey
        or (named is not None and item is None)
        or (normalise_name(first) == "timestamp" and item is None)
        or (is_wide and item is None and all(map(_TIME.fullmatch, table.columns[first])))
        or 2 * sum(map(suggests_rater, names)) > len(table)
    )
    named_items = sum(bool(_ITEM_NAME.fullmatch(normalise_name(name))) for name in items)
    columns_are_items = 2 * max(named_items, sum(len(n.split()) > 3 for n in items)) > len(items)
    is_flat = len(items) >= max(8, 2 * len(table))
    if declared and set(map(normalise_name, declared)) <= set(map(normalise_name, names)):
        return "certain"
    if rows_are_raters and (columns_are_items or (is_flat and (is_survey or named))):
        return "certain"
    has_ids = item is not None and 2 * sum(map(_has_digit, table.columns[item])) > len(table)
    if columns_are_items or (rows_are_raters and (is_wide or is_survey)):
        return "possible"
    return "possible" if is_flat and not has_ids and (item is None or _numbered(items)) else None


def _names_a_rater(name: str) -> bool:
    """A question may mention a model or a rating, and does not name a rater for that."""
    return len(name.split()) <= 3 and suggests_rater(name)


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def _numbered(names: Sequence[str]) -> bool:
    return sum(map(_has_digit, names)) >= 0.75 * len(names)


def _stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _respondent_column(table: Table, options: TableOptions) -> str | None:
    """Return the column that names each row's rater, if there is one."""
    if named := rater_column(table, options):
        return named
    known = [name for name in map(table.find, _RESPONDENT_COLUMNS) if name]
    leading = [n for n in list(table.columns)[:3] if not _BOOKKEEPING.fullmatch(normalise_name(n))]
    others = {label_in(cell) for cells in list(table.columns.values())[3:23] for cell in cells[:50]}
    for name in [*known, *leading]:
        labels = list(map(label_in, table.columns[name][sample_rows(len(table))]))
        if not all(labels) or any(_DATE.fullmatch(x) or len(x.split()) > 4 for x in labels):
            continue
        # A few names may repeat, which is an error to report. Numbers may be labels as well.
        are_distinct = 3 * len(set(labels)) > 2 * len(labels)
        is_first = name == next(iter(table.columns)) and not _ITEM_NAME.match(normalise_name(name))
        counts_rows = labels == [str(number + 1) for number in range(len(labels))]
        if are_distinct and (others.isdisjoint(labels) or (is_first and counts_rows)):
            return name
    return None


def _item_columns(table: Table, rater: str | None) -> list[str]:
    """Return the columns whose answers are on the scale that most columns share."""
    rows = sample_rows(len(table))
    answers = {
        name: labels
        for name, cells in table.columns.items()
        if name != rater and not _BOOKKEEPING.fullmatch(normalise_name(name))
        if (labels := list(filter(label_in, cells[rows])))
    }
    scale = ColumnScale.of(cell for cells in answers.values() for cell in cells[:20])
    if scale is None:
        return []
    columns_with = Counter(label for cells in answers.values() for label in {*map(label_in, cells)})

    def is_on_scale(cells: list[str]) -> bool:
        shared = (
            scale.fit(cell) == "on scale" and (scale.span or columns_with[label_in(cell)] > 1)
            for cell in cells
        )
        return 2 * sum(map(bool, shared)) >= len(cells)

    on_scale = {name for name, cells in answers.items() if is_on_scale(cells)}
    stems = Counter(map(_stem, on_scale))

    def is_one_of_a_series(name: str) -> bool:
        """An item with rare labels is named like the others, and its answers are not free text."""
        labels = list(map(label_in, answers[name]))
        numbers = any(parse_number(label) is not None for label in labels)
        is_short = all(len(label.split()) <= 3 for label in labels)
        recur = len(set(labels)) < len(labels) or any(columns_with[label] > 1 for label in labels)
        return stems[_stem(name)] > 1 and numbers == bool(scale.span) and is_short and recur

    items = [name for name in answers if name in on_scale or is_one_of_a_series(name)]
    if _numbered(items):  # A respondent's years of experience may be on the scale by chance.
        return list(filter(_has_digit, items))
    return [name for name in items if not (is_caption(name) or _is_remark(name))]


def _is_remark(name: str) -> bool:
    return len(name.split()) <= 3 and suggests_comment(name)


# Turning the table


def _long_table(table: Table, options: TableOptions) -> Table:
    if options.rater_column and not table.find(options.rater_column):
        return table  # Loading names the columns that there are.
    rater = _respondent_column(table, options)
    if not (items := _item_columns(table, rater)):
        raise InputError(
            "--raters-in-rows needs a column for each item, and no columns share a scale",
            f"Leave it out if each row is an item; the columns are: {listing(table.columns)}",
            where=table.path,
        )
    table = _without_summary_raters(table, rater, items)
    names = _rater_names(table, rater)
    notes = [] if rater else [f"{table.path}: no column names the raters, so they are numbered."]
    unread = [
        name
        for name, cells in table.columns.items()
        if name not in (rater, *items) and not _BOOKKEEPING.fullmatch(normalise_name(name))
        if any(map(label_in, cells))
    ]
    if unread:
        notes.append(f"{table.path}: not read as items: {listing(map(quote, unread))}.")

    grid = np.stack([table.columns[name] for name in items])
    wide = replace(
        table,
        columns={"item": text_array(items)} | {str(at): grid[:, at] for at in range(len(table))},
        place=lambda at: f"column {list(table.columns).index(items[at]) + 1}",
        header_assumed=False,
    )
    wide = without_summary_rows(TableRows(wide, TableOptions()))
    ids, *columns = wide.columns.values()
    item_of, row_of = np.nonzero((grid := np.stack(columns, axis=1)) != "")
    key = options.item[0] if len(options.item) == 1 else "item"
    return Table(
        path=table.path,
        columns={
            key: ids[item_of],
            options.rater_column or "rater": names[row_of],
            options.label_column or "label": grid[item_of, row_of],
        },
        place=lambda at: f"{table.place(row_of[at])}, {wide.place(item_of[at])}",
        key=(key,),
        sheet=table.sheet,
        notes=(*wide.notes, *notes),
    )


def _rater_names(table: Table, rater: str | None) -> Texts:
    if rater is None:
        return text_array(f"respondent {number}" for number in range(1, len(table) + 1))
    names, seen = normalise_ids(table.columns[rater]), dict[str, int]()
    for row, name in enumerate(names):
        if name and (earlier := seen.setdefault(name.casefold(), row)) != row:
            raise InputError(
                f"{quote(name)} already answered in {table.place(earlier)}",
                "Keep one of the rows, or name the column of raters with --rater-column",
                where=table.where(row),
            )
    return names


def _without_summary_raters(table: Table, rater: str | None, items: Sequence[str]) -> Table:
    """Leave out the last rows, if each holds one statistic of the raters above for every item.

    A rater may equal the others' median, so such a row also needs a caption, no name, or values
    that are off the scale.
    """
    columns = [table.columns[name] for name in items[:30]]
    captions = table.columns[rater or next(iter(table.columns))]

    def is_marked(row: int, start: int) -> bool:
        scale = ColumnScale.of(cell for cells in columns for cell in cells[:start][:20])
        off_scale = scale and any(scale.fit(cells[row]) == "off scale" for cells in columns)
        return bool(off_scale) or is_caption(captions[row]) or not (rater is None or captions[row])

    def is_statistic(row: int, start: int) -> bool:
        filled = [cells for cells in columns if label_in(cells[row])]
        candidates = ((cells[row], statistics(cells[:start])) for cells in filled)
        return not filled or bool(shared_statistics(candidates))

    for start in range(max(2, len(table) - 12), len(table)):
        rows = range(start, len(table))
        is_footer = any(is_marked(row, start) for row in (rows if start > 2 else rows[:1]))
        if is_footer and all(is_statistic(row, start) for row in rows):
            places = listing(map(table.place, rows), 4)
            return table.without(rows, f"{table.path}: left out as summaries: {places}.")
    return table
