"""Inferring which columns hold labels, and whose labels they are.

`find_raters` takes three steps:

1. `_classify_columns` sets aside the columns that have another job. The rest are declared by the
   user, implied by the layout, or candidates.
2. `_choose_candidates` groups the columns by the labels that they share. It keeps the candidates in
   a group with a declared or implied column or, if there is none, the likeliest group.
3. `_cells_by_rater` names each rater and collects their cells from every table.

Whether a rater is a person or a judge is decided afterwards, in `infer_roles`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from unicodedata import normalize

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Texts, first
from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.data.ratings import STATUSES
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.error_codes import error_codes, spreadsheet_errors
from judgekit.dataset.heuristics import (
    BLANKS,
    LABEL_COLUMNS,
    LONGEST_LABEL,
    MISSING_MARKERS,
    criteria_joined_to_raters,
    polarity,
    suggests_adjudicated,
    suggests_metadata,
    suggests_model,
    suggests_rater,
)
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.layout import Layout, label_column, normalise_ids
from judgekit.dataset.spellings import comparable
from judgekit.errors import InputError, listing, quote
from judgekit.formats.limits import MAX_RATERS
from judgekit.formats.table import (
    DATAFRAME_PATH,
    Table,
    map_distinct,
    name_after_file,
    normalise_name,
    text_array,
)
from judgekit.formats.verdicts import holds_verdicts

#: How many filled cells are looked at to profile a column.
_SAMPLE = 1000


@dataclass(frozen=True, slots=True, eq=False)
class RaterCells:
    """The cells of one table that hold one rater's labels."""

    table: Table
    rows: Ints
    #: The column of labels, and the columns that hold each label's status and score.
    label: str
    status: str | None = None
    score: str | None = None

    def read(self, column: str) -> Texts:
        """Return a column's cells in this rater's rows."""
        return self.table.columns[column][self.rows]

    def where(self, at: int | np.integer) -> str:
        """Return the file and row of the cell at this position among the rater's."""
        return self.table.where(self.rows[at])


@dataclass(frozen=True, slots=True, eq=False)
class ColumnProfile:
    """A summary of the values in a column, by which columns are compared."""

    table: Table
    name: str
    #: The share of its filled cells that each folded value has.
    shares: dict[str, float]
    #: If it holds mostly numbers, the 90th percentile of their absolute values, and at least 1.
    magnitude: float | None
    #: Whether it holds mostly the spellings of known binary scales.
    is_binary: bool

    @staticmethod
    def of(table: Table, name: str) -> "ColumnProfile":
        """Profile a column from its first filled cells."""
        filled = Counter(islice(filter(str.strip, filter(None, table.columns[name])), _SAMPLE))
        counts: Counter[str] = Counter()
        errors = spreadsheet_errors(filled)
        for cell, count in filled.items():
            if len(cell) > 4 * LONGEST_LABEL:
                counts[cell] += count
            elif (value := fold(cell)) not in MISSING_MARKERS and cell not in errors:
                counts[comparable(value)] += count
        for code in error_codes(counts):
            del counts[code]
        sizes = {value: abs(n) for value in counts if (n := parse_number(value)) is not None}
        numbers = np.repeat(list(sizes.values()), [counts[value] for value in sizes] or 0)
        numeric = len(numbers) > counts.total() / 2
        binary = sum(count for value, count in counts.items() if polarity([value]))
        return ColumnProfile(
            table,
            name,
            shares={value: count / counts.total() for value, count in counts.items()},
            magnitude=max(float(np.quantile(numbers, 0.9)), 1) if numeric else None,
            is_binary=binary > counts.total() * (0.9 if numeric else 0.5),
        )

    @property
    def could_be_labels(self) -> bool:
        """Whether most values are short, and the name does not suggest something else."""
        short = sum(share for value, share in self.shares.items() if len(value) <= LONGEST_LABEL)
        return short > 0.5 and not suggests_metadata(self.name)

    def resembles(self, other: "ColumnProfile") -> bool:
        """Return whether the two could be labels on one scale.

        They could if both are binary, if their values overlap, or if both are numbers of about
        the same size.
        """
        if self.is_binary and other.is_binary:
            return True
        least, most = sorted((self._overlap(other), other._overlap(self)))
        if self.magnitude and other.magnitude and least < 0.7:
            graded = other if self.is_binary else self
            if (self.is_binary or other.is_binary) and "0" not in graded.shares:
                return suggests_rater(self.name) and suggests_rater(other.name)
            return 1 / 5 <= self.magnitude / other.magnitude <= 5
        return least >= 0.3 or most >= 0.9

    def _overlap(self, other: "ColumnProfile") -> float:
        """Return the share of this column's cells whose value the other has too."""
        return sum(share for value, share in self.shares.items() if value in other.shares)


def find_raters(
    joined: JoinedTables,
    options: TableOptions,
    declared_names: Collection[str],
    judge_tables: Collection[Table],
) -> tuple[dict[str, list[RaterCells]], list[str]]:
    """Find every rater in the tables.

    Parameters
    ----------
    joined
        The tables.
    options
        What the user said about them.
    declared_names
        The names passed to --raters, --judge and --adjudicated.
    judge_tables
        The tables that hold only judges' verdicts.

    Returns
    -------
    raters
        Each rater's cells, by name.
    passed_over
        The columns that might hold labels, but were not read as raters.

    Raises
    ------
    InputError
        If no column holds labels, or it is ambiguous which do.
    """
    layouts = [layout for layout in joined.layouts if layout.table.holds_labels]
    declared, implied, candidates = _classify_columns(
        layouts, options, declared_names, judge_tables
    )
    scores = _score_columns(declared, implied, candidates, judge_tables, options)
    chosen, passed_over = _choose_candidates(
        [column for column in (*declared, *implied) if column not in scores],
        [column for column in candidates if column not in scores],
        judge_tables,
        strict=not options.raters,
    )
    chosen += [column for column in candidates if column in scores]
    raters = _cells_by_rater(joined, layouts, [*chosen, *implied], declared, options)
    raters |= _declared_in_item_tables(joined, declared_names, raters)
    if not raters:
        raise InputError(
            "no column was recognised as holding labels",
            "Name the raters with --raters (or in a long table use --rater-column and "
            f"--label-column); the columns are: {listing(joined.column_names())}",
            where=layouts[0].table.path,
        )
    with_labels = {cells.table for parts in raters.values() for cells in parts}
    if unread := [t for t in joined.item_of if t in judge_tables and t not in with_labels]:
        raise InputError(
            "no column was recognised as holding the judge's labels",
            f"Name it with --label-column; the columns are: {listing(unread[0].columns)}",
            where=unread[0].path,
        )
    return raters, [column.name for column in passed_over]


def criteria_remedy(table: Table, in_each_file: Sequence[str] = ()) -> str:
    """Return a sentence to start a remedy with, if the table's columns seem to name criteria."""
    if len(criteria := criteria_joined_to_raters(table.columns) or in_each_file) < 2:
        return ""
    return f"For a report on each criterion, pass {as_flag('--criteria', criteria)}. "


def check_rater_count(count: int | np.integer, table: Table) -> None:
    """Raise `InputError` if there are more than `MAX_RATERS` raters."""
    if count > MAX_RATERS:
        raise InputError(
            f"there are {count:,} raters, and the limit is {MAX_RATERS:,}",
            "Check that --rater-column is right, or choose some with --raters",
            where=table.path,
        )


# Step 1: the columns that hold labels, and those that might


def _classify_columns(
    layouts: Sequence[Layout],
    options: TableOptions,
    declared_names: Collection[str],
    judge_tables: Collection[Table],
) -> tuple[list[ColumnProfile], list[ColumnProfile], list[ColumnProfile]]:
    """Return the label columns that are declared, those that layouts imply, and the candidates."""
    declared: list[ColumnProfile] = []
    implied: list[ColumnProfile] = []
    candidates: list[ColumnProfile] = []
    for layout in layouts:
        table = layout.table
        names = [] if table in judge_tables else list(filter(None, map(table.find, declared_names)))
        declared += [ColumnProfile.of(table, name) for name in dict.fromkeys(names)]
        free = _free_columns(layout, options, names)
        if layout.label:
            implied.append(ColumnProfile.of(table, layout.label))
            free = list(filter(suggests_model, free))
        elif not names and (label := _single_label_column(table, free, options)):
            implied.append(ColumnProfile.of(table, label))
            continue
        if not _is_derived_items(table):
            candidates += [ColumnProfile.of(table, name) for name in free]
    return declared, implied, candidates


def _score_columns(
    declared: Sequence[ColumnProfile],
    implied: Sequence[ColumnProfile],
    candidates: Sequence[ColumnProfile],
    judge_tables: Collection[Table],
    options: TableOptions,
) -> list[ColumnProfile]:
    """Return the judges' columns that thresholds will cut, which need not resemble the labels."""
    if not options.fits_thresholds:
        return []
    people = [*options.raters, options.adjudicated or ""]
    columns = [c for c in declared if c.name not in map(c.table.find, people)]
    for table in judge_tables:
        own = [c for c in implied if c.table is table]
        own = own or [c for c in candidates if c.table is table and c.magnitude]
        columns += own if len(own) == 1 else []
    return [column for column in columns if column.magnitude and len(column.shares) > 2]


def _free_columns(layout: Layout, options: TableOptions, declared: Sequence[str]) -> list[str]:
    """Return the columns that have no other job."""
    table = layout.table
    taken = {*layout.key, layout.rater, layout.label, *declared}
    taken.update(map(table.find, options.other_columns))
    for name in table.columns:
        taken.update(_status_and_score(table, name))
    return [name for name in table.columns if name not in taken]


def _single_label_column(table: Table, free: Sequence[str], options: TableOptions) -> str | None:
    """Return the label column of a table that holds a single rater, and None for any other."""
    label = label_column(table, options)
    if label is None or label not in free:
        return None
    if holds_verdicts(table) or label == table.find(options.label_column):
        return label
    if normalise_name(label) in ("answer", "value") and len(free) > 1:
        return None
    own = ColumnProfile.of(table, label)
    for other in (ColumnProfile.of(table, name) for name in free if name != label):
        if other.could_be_labels and (other.resembles(own) or suggests_rater(other.name)):
            return None
    return label if own.could_be_labels or not own.shares or len(free) == 1 else None


def _is_derived_items(table: Table) -> bool:
    """Return whether `derive` wrote the table.

    Its yes/no columns answer different questions, and are nobody's labels.
    """
    return all(map(table.find, ("format", "labelled_by", "evidence")))


def _status_and_score(
    table: Table, label: str, *, unprefixed: bool = True
) -> tuple[str | None, str | None]:
    """Return the columns with a label column's status and score, such as ``gpt_score`` for ``gpt``.

    With ``unprefixed``, plain ``status`` and ``score`` belong to a column named like ``label``.
    """
    stem = normalise_name(label).removeprefix("label").removesuffix("label").removesuffix("verdict")
    prefixes = list(filter(None, (label, stem.strip("."))))
    is_generic = normalise_name(label) in set(LABEL_COLUMNS) - {"score", "answer"}

    def find(kind: str) -> str | None:
        forms = [form for name in prefixes for form in (name + kind, f"{name}.{kind}", kind + name)]
        column = table.find(*forms, *([kind] if unprefixed and is_generic else []))
        return None if column == label else column

    if status := find("status"):
        values = set(map(normalise_name, set(table.columns[status].tolist())))
        if values.isdisjoint(map(normalise_name, STATUSES)):
            status = None  # Some other tool's status, such as "submitted".
    return status, find("score")


# Step 2: the candidates that share a scale


def _choose_candidates(
    certain: Sequence[ColumnProfile],
    candidates: Sequence[ColumnProfile],
    judge_tables: Collection[Table],
    *,
    strict: bool,
) -> tuple[list[ColumnProfile], list[ColumnProfile]]:
    """Return the candidates that hold labels, and those that might but are passed over.

    The ``certain`` columns are known to hold labels. When ``strict``, an ambiguity is an error.
    """
    plausible = [column for column in candidates if column.could_be_labels]
    implausible = [column for column in candidates if not column.could_be_labels]
    groups = _connected_components([*certain, *plausible])
    if certain:
        groups = [group for group in groups if any(column in certain for column in group)]
    else:
        groups = _likeliest_groups(groups, strict=strict)
    similar = [column for group in groups for column in group if column not in certain]
    on_scale = [*certain, *similar]
    lookalikes = _lookalikes(
        on_scale, [column for column in similar if column.table not in judge_tables], strict=strict
    )
    passed_over = [
        *lookalikes,
        *(c for c in plausible if suggests_rater(c.name) and c not in similar),
        *(c for c in implausible if suggests_rater(c.name) and any(map(c.resembles, on_scale))),
    ]
    return [column for column in similar if column not in lookalikes], passed_over


def _connected_components(columns: Sequence[ColumnProfile]) -> list[list[ColumnProfile]]:
    """Group the columns, so that any two that resemble each other are in one group."""
    groups: list[list[ColumnProfile]] = []
    for column in columns:
        linked = [group for group in groups if any(map(column.resembles, group))]
        groups = [group for group in groups if all(group is not other for other in linked)]
        groups.append([*(member for group in linked for member in group), column])
    return groups


def _likeliest_groups(
    groups: list[list[ColumnProfile]], *, strict: bool
) -> list[list[ColumnProfile]]:
    """Return the groups that are raters, where no column is certain to hold labels.

    Those are the groups of several columns or, if there are only one or two columns, all. Among
    them, a largest group is preferred if it alone has a column named like a rater.
    """
    likeliest = [group for group in groups if len(group) > 1]
    if not likeliest and len(groups) <= 2:
        likeliest = groups
    named = [group for group in likeliest if any(suggests_rater(column.name) for column in group)]
    if len(named) == 1 and len(named[0]) == max(map(len, likeliest)):
        return named
    if strict and len(likeliest) > 1:
        in_each_file = [g[0].name for g in likeliest if len({column.name for column in g}) == 1]
        choices = " or ".join(f"({listing(c.name for c in group)})" for group in likeliest[:4])
        raise InputError(
            f"it is ambiguous which columns are the raters: {choices}",
            criteria_remedy(likeliest[0][0].table, in_each_file)
            + "Name them with --raters, and judges with --judge",
            where=likeliest[0][0].table.path,
        )
    return likeliest


def _lookalikes(
    on_scale: Sequence[ColumnProfile], uncertain: Sequence[ColumnProfile], *, strict: bool
) -> list[ColumnProfile]:
    """Return the uncertain columns whose values resemble labels, but that are not raters.

    Beside ``human_1`` and ``human_2``, a column such as ``flagged`` is something else, however
    alike. Beside a lone human and a judge it could be either, which is an error when ``strict``.
    """
    not_models = [column for column in on_scale if not suggests_model(column.name)]
    people = [c for c in not_models if suggests_rater(c.name) and not suggests_adjudicated(c.name)]
    per_table, per_name = Counter(c.table for c in not_models), Counter(c.name for c in on_scale)
    lookalikes = []
    for column in uncertain:
        if suggests_rater(column.name):
            continue
        beside = [other for other in people if other.table is column.table]
        if len(beside) > 1 or (strict and _raters_are_elsewhere(column, per_table, per_name)):
            lookalikes.append(column)
        elif strict and beside and len(on_scale) > 2 and beside[0] in uncertain:
            raise InputError(
                f"it is ambiguous whether {quote(column.name)} is a rater like "
                f"{quote(beside[0].name)}, a judge, or neither",
                "Name the raters with --raters, and judges with --judge",
                where=column.table.path,
            )
    return lookalikes


def _raters_are_elsewhere(
    column: ColumnProfile, per_table: Counter[Table], per_name: Counter[str]
) -> bool:
    """Return whether this is the one such column of its file, and another file has the raters."""
    shares_name = per_name[column.name] > 1
    named_after_file = column.name.casefold() == column.table.path.stem.casefold()
    is_alone = per_table[column.table] == 1 < max(per_table.values())
    return is_alone and not (shares_name or named_after_file)


# Step 3: each rater's name and cells


def _cells_by_rater(
    joined: JoinedTables,
    layouts: Sequence[Layout],
    inferred: Sequence[ColumnProfile],
    declared: Sequence[ColumnProfile],
    options: TableOptions,
) -> dict[str, list[RaterCells]]:
    """Collect the raters of the long tables and of these columns. Equal names are one rater."""
    raters: dict[str, list[RaterCells]] = defaultdict(list)
    earlier: dict[str, list[tuple[Ints, Texts]]] = defaultdict(list)
    for layout in layouts:
        table = layout.table
        if layout.rater and layout.label:
            for name, cells in _long_table_raters(table, layout.rater, layout.label, options):
                raters[name].append(cells)
        columns = {c.name: c for c in (*inferred, *declared) if c.table is table}
        columns.pop(layout.label or "", None)
        every_row = np.arange(len(table))
        for column in filter(columns.__contains__, table.columns):
            name, rows = column, every_row
            # A DataFrame has no name of its own, so its column's is kept unless that is generic.
            prefers_file = table.path != DATAFRAME_PATH or normalise_name(column) in LABEL_COLUMNS
            if layout.rater:  # A judge's column in a long table repeats on each rater's row.
                rows = _distinct_rows(joined.item_of[table], table.columns[column], earlier[column])
            elif len(columns) == 1 and columns[column] not in declared and prefers_file:
                name = name_after_file(table, joined.label_tables)
            extras = _status_and_score(table, column, unprefixed=not layout.rater)
            raters[name].append(RaterCells(table, rows, column, *extras))
    return dict(raters)


def _long_table_raters(
    table: Table, rater: str, label: str, options: TableOptions
) -> Iterator[tuple[str, RaterCells]]:
    """Split the rows of a long table by rater."""
    template = RaterCells(table, np.arange(0), label, *_status_and_score(table, label))
    spelling_of, spellings = pd.factorize(table.columns[rater])
    first_spelling: dict[str, str] = {}  # Ann and ann are one rater, under whichever comes first.
    merged = [
        first_spelling.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        for name in normalise_ids(spellings)
    ]
    codes, names = pd.factorize(text_array(merged))
    if not options.raters:
        check_rater_count(np.count_nonzero(names), table)
    rater_of = codes.astype(np.min_scalar_type(len(names)))[spelling_of]  # Small types sort faster.
    groups = np.split(np.argsort(rater_of, kind="stable"), np.cumsum(np.bincount(rater_of))[:-1])
    for name, rows in zip(names, groups, strict=True):
        if name:
            yield name, replace(template, rows=rows)
            continue
        is_label = map_distinct(lambda c: fold(c) not in BLANKS, table.columns[label][rows], bool)
        if (row := first(rows[is_label])) is not None:
            raise InputError("a label has no rater", f"Fill in {rater}", where=table.where(row))


def _distinct_rows(items: Ints, cells: Texts, earlier: list[tuple[Ints, Texts]]) -> Ints:
    """Return the rows whose pair of item and value is new, and add the table to ``earlier``."""
    earlier.append((items, cells))
    all_items, all_cells = map(np.concatenate, zip(*earlier, strict=True))
    codes, values = pd.factorize(all_cells)
    repeats = pd.Index(all_items * len(values) + codes).duplicated()
    return np.flatnonzero(~repeats[len(all_items) - len(items) :])


def _declared_in_item_tables(
    joined: JoinedTables, declared_names: Collection[str], raters: Collection[str]
) -> dict[str, list[RaterCells]]:
    """Find the remaining declared raters in the tables that only describe items.

    One such table has the columns that a gold set kept from its pool.
    """
    remaining = set(map(normalise_name, declared_names)) - set(map(normalise_name, raters))
    return {
        name: [RaterCells(table, np.arange(len(table)), name, *_status_and_score(table, name))]
        for table in (layout.table for layout in joined.layouts if not layout.table.holds_labels)
        for name in filter(None, map(table.find, sorted(remaining)))
    }
