"""Finding the rows that summarise the items, such as totals, means and tallies, in any language.

Three things can mark such a row:

- its id is unlike the items' ids, or it has none;
- its values are off the scale of their columns;
- its values are one statistic of the other rows.

Any two of them settle it, with more care where the values are on the scale, since an item on which
all agree often equals the median. A caption such as "Total" only stands in for an unusual id.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import filterfalse, groupby

import numpy as np

from judgekit.dataset.column_scale import figure_in, label_in
from judgekit.dataset.table_rows import END, LARGE, NO_DIGITS, TableRows, matching, statistics
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import Table

#: At most this many rows are compared with statistics of the rest, which takes a pass each.
_MOST_CHECKED = 200
_AVERAGES = {"mean", "share", "percent", "sd", "variance", "se"}


def without_summary_rows(rows: TableRows) -> Table:
    """Return the table less its summary rows, with a note that names them.

    Raises
    ------
    InputError
        If a row at the end is neither like the items nor recognisable as a summary.
    """
    table, summaries = rows.table, _off_scale_summaries(rows)
    summaries |= _closing_block(rows, summaries)
    summaries |= _on_scale_summaries(rows, summaries)
    summaries |= _summaries_of_raters(rows, summaries)
    _refuse_unexplained(rows, summaries)
    if not summaries or len(summaries) == len(table):
        return table
    shown = listing(map(rows.name, sorted(summaries)), 4)
    were = "was left out as a summary" if len(summaries) == 1 else "were left out as summaries"
    return table.without(summaries, f"{table.path}, {shown} {were}.")


def _bodies(row: int, marked: Collection[int], size: int) -> Iterator[range]:
    """Yield what a row might summarise: all the items, those above, or the group beside it."""
    start, stop = row, row
    while start - 1 in marked:
        start -= 1
    while stop in marked:
        stop += 1
    group = range(max((at for at in marked if at < start), default=-1) + 1, start)
    following = range(stop, min((at for at in marked if at > stop), default=size))
    yield from dict.fromkeys([group, range(start), range(size), following])


def _statistic_nearby(rows: TableRows, row: int, marked: Collection[int]) -> set[str]:
    excluded = frozenset([*marked, row])
    bodies = _bodies(row, excluded, len(rows.table))
    return next(filter(None, (rows.statistic(row, body, excluded) for body in bodies)), set())


def _families(rows: TableRows) -> list[list[int]]:
    """Group the rows with odd ids by the id less its digits, as "Total 1" and "Total 2" are."""
    families = defaultdict(list)
    for row in sorted(rows.odd):
        families[rows.caption(row).translate(NO_DIGITS)].append(row)
    return list(families.values())


def _off_scale_summaries(rows: TableRows) -> set[int]:
    """Return the rows that have values off the scale, and an odd id or a statistic's values."""
    summaries: set[int] = set()
    for family in _families(rows):
        off_scale = [row for row in family if rows.is_off_scale(row) and not rows.has_prose(row)]
        # A second series of ids is items, though some have error codes or another scale.
        is_series = len(family) > 1 and any(map(str.isdigit, rows.caption(family[0])))
        if not is_series or (len(off_scale) > len(family) / 2 and min(np.diff(family)) > 1):
            summaries.update(off_scale)
        summaries.update(row for row in family if rows.is_captioned(row))
    suspects = [row for row in rows.examined if rows.count(row, "off scale")]
    markings = [
        {*summaries, *filter(rows.is_off_scale, suspects)},
        {*summaries, *suspects, *rows.odd},
    ]
    checks = min(_MOST_CHECKED, 1 + _MOST_CHECKED * LARGE // len(rows.table))
    for row in [row for row in suspects if row not in summaries][-checks:]:
        values = rows.count(row, "off scale") + rows.count(row, "on scale")
        if values < 2 and not (row in rows.odd or rows.is_captioned(row)):
            continue
        names = (_statistic_nearby(rows, row, marked) for marked in markings)
        if not rows.has_prose(row) and any(_is_conclusive(rows, row, each) for each in names):
            summaries.add(row)
    return summaries


def _is_conclusive(rows: TableRows, row: int, names: Collection[str]) -> bool:
    """Return whether a row with unusual values cannot be these statistics by chance.

    Raters who agree on an unusual label, such as an error code, make a row that is a maximum and
    may be a count. So with nothing in its id to go by, a row must be a total or the like, and its
    values must differ from each other or stand at the end and be new.
    """
    if row in rows.odd or rows.is_captioned(row):
        return bool(names)
    columns = [rows.table.columns[name] for name, fit in rows.fits(row).items() if fit != "empty"]
    labels = [label_in(cells[row]) for cells in columns]
    kinds = {name.partition(" ")[0] for name in names}
    # A mean that is also the mode only repeats its neighbours, as an item's weight does.
    figures = () if "mode" in kinds else filter(None, map(figure_in, labels))
    is_fraction = any(figure.value % 0.5 for figure in figures)
    if not kinds & ({"sum", "count", *_AVERAGES} if is_fraction else {"sum", "count"}):
        return False
    size, differ = len(rows.table), len(set(labels)) > 1
    if differ and (is_fraction or (size > 10 and not rows.count(row, "on scale"))):
        return True
    is_last = row == size - 1 > 10 and (differ or not rows.conforms(row))
    return is_last and not any(cells[row] in cells[:row] for cells in columns)


def _closing_block(rows: TableRows, summaries: set[int]) -> set[int]:
    """Return the last rows, if each is a statistic of all before them and one is surely no item.

    The block's totals show where the items end, even if no row has a caption.
    """
    size = len(rows.table)
    candidates = []
    for row in range(size - 1, max(size - END, 3), -1):
        is_plain = not rows.count(row, "off scale") and row not in summaries
        candidates.append((row, is_plain))
        if sum(plain for _, plain in candidates) > 6 or rows.has_prose(row):
            break
    block: set[int] = set()
    for start, _ in candidates:
        tail, excluded = range(start, size), frozenset(row for row in summaries if row < start)
        marks = [row for row in tail if row not in block and _is_marked(rows, row)]
        body = range(start)
        if any(
            _is_conclusive(rows, row, rows.statistic(row, body, excluded)) for row in marks
        ) and all(r in summaries or _belongs_in_block(rows, r, body, excluded) for r in tail):
            block = set(tail)
    return block


def _is_marked(rows: TableRows, row: int) -> bool:
    """Return whether a row would surely be a summary, if its values were a statistic."""
    if rows.is_captioned(row):
        return True
    figures = [figure_in(label_in(rows.table.columns[name][row])) for name in rows.scales]
    precise = sum(figure is not None and figure.decimals > 1 for figure in figures)
    unusual = rows.count(row, "off scale") or (precise > 1 and not rows.conforms(row))
    return bool(unusual) and rows.count(row, "off scale") + rows.count(row, "on scale") > 1


def _belongs_in_block(rows: TableRows, row: int, body: range, excluded: frozenset[int]) -> bool:
    if not (rows.count(row, "off scale") or rows.count(row, "on scale")):
        return not rows.conforms(row)  # A heading or a remark.
    if rows.has_prose(row):
        return False
    names = rows.statistic(row, body, excluded)
    if rows.conforms(row) and not rows.count(row, "off scale"):
        return any(name.startswith("count of") for name in names)
    return bool(names)


def _on_scale_summaries(rows: TableRows, summaries: set[int]) -> set[int]:
    """Return the rows with odd ids whose values are on the scale, but are a statistic of the rest.

    As an item can be so by chance, more is needed: it stands next to a summary, or every odd row
    is a summary too and it stands at an end or is one of several that are named alike.
    """
    rest, size = sorted(rows.odd - summaries), len(rows.table)
    if len(rest) > _MOST_CHECKED * min(1, LARGE / size):
        rest = [row for row in rest if {row - 1, row + 1} & summaries][-END:]
    marked = {*summaries, *rest}

    def is_empty(row: int) -> bool:
        return not (rows.count(row, "on scale") or rows.count(row, "off scale"))

    @cache
    def is_statistic(row: int) -> bool:
        return not rows.has_prose(row) and bool(_statistic_nearby(rows, row, marked))

    def is_explained(row: int) -> bool:
        return row in summaries or (is_empty(row) and not rows.has_prose(row)) or is_statistic(row)

    more: set[int] = set()
    for run in _runs(marked):
        # A row with neither an id nor a caption may be an item whose id was forgotten.
        at_end = (run[0] == 0 or run[-1] == size - 1) and any(map(rows.caption, run))
        if summaries.intersection(run):
            more.update(filter(is_explained, run))
        elif at_end and any(map(is_statistic, run)) and all(map(is_explained, rows.odd)):
            more.update(run if _could_be_only_summaries(rows, run) else ())
    for family in _families(rows):
        is_spread = len(family) > 1 and min(np.diff(family)) > 1 and marked.issuperset(family)
        if (
            is_spread
            and rows.caption(family[0]).strip()
            and len(summaries & {*family}) > len(family) / 2
        ):
            # A small group's total is on the scale.
            more.update(filterfalse(rows.has_prose, family))
        is_series = rows.caption(family[0]) and (size - 1 in family or len(family) > 2)
        is_known = is_series or summaries.intersection(family)
        if is_spread and is_known and all(r in summaries or is_statistic(r) for r in family):
            more.update(family)
    return more


def _could_be_only_summaries(rows: TableRows, run: Sequence[int]) -> bool:
    """Return whether rows on the scale are likelier to be summaries than items that were added.

    Nobody sums up labels by their maximum alone, or gives every caption a number.
    """
    if all(any(map(str.isdigit, rows.caption(row))) for row in run):
        return False
    kinds = {name.partition(" ")[0] for name in _statistic_nearby(rows, run[0], run)}
    return len(run) > 1 or not kinds.isdisjoint({"sum", "count", "median", "mode", *_AVERAGES})


def _summaries_of_raters(rows: TableRows, summaries: set[int]) -> set[int]:
    """In a long table, return the rows of a supposed rater who is all the others' mean or sum."""
    table, key, rater = rows.table, rows.key, rows.rater
    suspects = [r for r in rows.examined if rows.count(r, "off scale") and r not in summaries]
    if not (key and rater and suspects):
        return set()
    name = Counter(table.columns[rater][suspects].tolist()).most_common(1)[0][0]
    own, ids = table.columns[rater] == name, table.columns[key]
    label = next(column for column, fit in rows.fits(suspects[0]).items() if fit == "off scale")
    shared, cells = {"mean", "sum", "sd", "variance"}, table.columns[label]
    # The check takes a pass for each item, so a few of those with unusual values stand for all.
    for row in (checked := [row for row in suspects if own[row]][:8]):
        others = cells[(ids == ids[row]) & ~own]
        if cells[row] in others:  # Another rater gave it too, so it is a label on a second scale.
            return set()
        if len(others) < 2 or not (shared := shared & matching(cells[row], statistics(others))):
            return set()
    return set(np.flatnonzero(own).tolist()) if len(checked) > 2 else set()


def _runs(rows: Iterable[int]) -> Iterator[list[int]]:
    """Split some rows into runs of consecutive ones."""
    for _, run in groupby(enumerate(sorted(rows)), key=lambda pair: pair[1] - pair[0]):
        yield [row for _, row in run]


def _refuse_unexplained(rows: TableRows, summaries: set[int]) -> None:
    """Raise on a row that would count as an item, in a footer or as the only one like it."""
    table, size = rows.table, len(rows.table)
    closing = next((run for run in _runs({*summaries, *rows.odd}) if run[-1] == size - 1), [])
    after = [row for row in closing if row > min(summaries.intersection(closing), default=size)]
    is_alone = rows.odd <= {*closing, *summaries} and len(closing) < END
    outliers = [r for r in rows.examined if rows.count(r, "off scale") and r not in summaries]
    if outliers == [size - 1] and size > 10 and not rows.conforms(size - 1):  # A stale total.
        figures = {table.columns[name][-1] for name in rows.scales} - {""}
        if len(figures) > 1 and not rows.count(size - 1, "on scale"):
            closing, after = [*closing, size - 1], [*after, size - 1]
    for row in closing:
        labels = [name for name, fit in rows.fits(row).items() if fit != "empty"]
        if row in summaries or not labels or rows.has_prose(row):
            continue
        is_text = is_alone and len(labels) > 1 and not rows.count(row, "on scale")
        if row in after or is_text:
            raise InputError(
                f"this row, with {quote(table.columns[labels[0]][row])} under "
                f"{quote(labels[0])}, is unlike the items and may be a summary",
                "Delete it. If it is an item, move it among the others and give it an id like "
                "theirs",
                where=table.where(row),
            )
