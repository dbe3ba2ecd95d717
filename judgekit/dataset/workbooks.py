"""Choosing the sheets of a workbook that hold the labels.

Instructions, codebooks and summaries are told from labels by their content, since labels repeat.
Sheets that are alike, one for each person or batch, are read as that many files.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np

from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.dataset.column_scale import ColumnScale, label_in, sample_rows
from judgekit.dataset.heuristics import (
    ITEM_COLUMNS,
    RATER_COLUMNS,
    RATER_OR_LABEL_COLUMNS,
    suggests_metadata,
    suggests_model,
    suggests_rater,
)
from judgekit.dataset.layout import item_column, label_column
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.read import finish
from judgekit.formats.table import Table, normalise_name
from judgekit.formats.xlsx import Sheet

#: Beside a sheet that has over four times its rows, one with at most this many may be examples.
_FEW_ROWS = 10


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A sheet that could be read as a table."""

    sheet: Sheet
    table: Table
    options: TableOptions

    @cached_property
    def key(self) -> str:
        return item_column(self.table, self.options) or next(iter(self.table.columns))

    @cached_property
    def ids(self) -> set[str]:
        return set(self.table.columns[self.key].tolist()) - {""}

    @cached_property
    def is_long(self) -> bool:
        """Whether it has a row for each rating, which is so if a column names the raters."""
        rater = self.table.find(self.options.rater_column, *RATER_COLUMNS, *RATER_OR_LABEL_COLUMNS)
        if rater is None:  # Under any other name, it has few values, which recur for each item.
            return len(self.ids) <= len(self.table) / 2 and any(
                map(self._is_crossed, self.table.columns)
            )
        return label_column(self.table, self.options) is not None

    def _is_crossed(self, name: str) -> bool:
        ids, cells = (self.table.columns[column].tolist() for column in (self.key, name))
        is_few = len(set(cells)) <= len(cells) / 4 and not suggests_metadata(name)
        return is_few and len(set(zip(ids, cells, strict=True))) == len(cells) and all(cells)

    @cached_property
    def label_columns(self) -> list[str]:
        """The columns, other than the id and the likes of it, whose values could be labels."""
        rows, columns = sample_rows(len(self.table)), self.table.columns
        declared = set(map(self.table.find, [self.options.label_column, *self.options.raters]))
        names = [
            name
            for name in columns
            if name in declared or not suggests_metadata(name)
            if ColumnScale.of(columns[name][rows])
            if name != self.key or len(self.ids) < len(self.table) / 2
        ]
        named = list(filter(suggests_rater, names))
        if not all(map(suggests_model, named)):
            return named
        # A judge's name says nothing against the columns that have its labels too.
        labels = {label_in(cell) for name in named for cell in columns[name][rows]} - {""}
        return [
            n for n in names if not named or labels.intersection(map(label_in, columns[n][rows]))
        ]

    @cached_property
    def is_one_rater(self) -> bool:
        """Whether it has one person's labels: no two columns that could be theirs share values."""
        names = [name for name in self.label_columns if not suggests_model(name)]
        values = [set(self.table.columns[name].tolist()) - {""} for name in names]
        is_named = label_column(self.table, self.options) is not None
        return is_named or all(a.isdisjoint(b) for a, b in combinations(values, 2))

    def has_raters(self, sheets: Sequence["_Candidate"]) -> bool:
        """Return whether it is more than a codebook or a list of items with a column of kinds."""
        is_named = any(map(suggests_rater, self.label_columns))
        has_peer = any(other is not self and other.is_like(self) for other in sheets)
        return is_named or self.is_long or not self.is_one_rater or has_peer

    def adds_judges_to(self, other: "_Candidate") -> bool:
        """Return whether it has only judges that the other sheet lacks, for the same items."""
        names = list(filter(suggests_rater, self.label_columns)) or self.label_columns
        is_named = all(map(suggests_model, names)) or (
            len(names) == 1 and suggests_model(self.sheet.title)
        )
        is_new = not any(map(other.table.find, names)) and not other.table.find(self.sheet.title)
        return is_named and is_new and self.key == other.key and bool(self.ids & other.ids)

    def is_like(self, other: "_Candidate") -> bool:
        """Return whether the two have the same columns of labels, or each has one person's."""
        own, others = ({*map(normalise_name, c.label_columns)} for c in (self, other))
        if own == others or self.table.columns.keys() == other.table.columns.keys():
            return True
        if normalise_name(self.key) != normalise_name(other.key):
            return False
        if self.ids & other.ids:
            return len(own) == len(others) == 1
        return bool(own & others)

    def repeats(self, other: "_Candidate") -> bool:
        """Return whether its labels are all in the other sheet too, as a copy's are."""
        names = [self.key, *self.label_columns]
        if not all(name in other.table.columns for name in names):
            return False
        own, others = (
            set(zip(*(map(label_in, each.table.columns[name]) for name in names), strict=True))
            for each in (self, other)
        )
        return own <= others


def choose_sheets(path: Path, sheets: Sequence[Sheet], options: TableOptions) -> list[Table]:
    """Return a table for each sheet that --sheet names, or else for each that holds the labels.

    Raises
    ------
    InputError
        If a named sheet is not there, or it is ambiguous which sheets to read.
    """
    if options.sheet:
        named = dict.fromkeys(_find_sheet(path, sheets, title) for title in options.sheet)
        return [_table(_path_of(path, sheet), sheet, options) for sheet in named]
    visible = [sheet for sheet in sheets if sheet.visible]
    if len(visible) < 2:
        return [_table(path, visible[0] if visible else Sheet(title=""), options)]
    chosen = _label_sheets(path, visible, options)
    titles, others = _flag(chosen), [quote(s.title) for s in visible if s not in chosen]
    note = f"{path} was read with {titles}"
    note += f", and not its other sheets: {listing(others)}." if others else "."
    paths = [_path_of(path, sheet) for sheet in chosen] if len(chosen) > 1 else [path]
    first, *rest = (_table(at, sheet, options) for at, sheet in zip(paths, chosen, strict=True))
    return [first.with_notes(note), *rest]


def check_sheets_were_read(tables: Sequence[Table], options: TableOptions) -> None:
    """Raise `InputError` if --sheet was passed and no file is a workbook."""
    if options.sheet and not any(table.sheet for table in tables):
        raise InputError(
            "--sheet is for Excel workbooks, and this is not one",
            "Leave it out",
            where=tables[0].path,
        )


def _find_sheet(path: Path, sheets: Sequence[Sheet], title: str) -> Sheet:
    matches = [sheet for sheet in sheets if normalise_name(sheet.title) == normalise_name(title)]
    if not matches:
        raise InputError(
            f"there is no sheet {quote(title)} with data for --sheet",
            choose_from(title, (sheet.title for sheet in sheets)),
            where=path,
        )
    return next((sheet for sheet in matches if sheet.title == title), matches[0])


def _path_of(path: Path, sheet: Sheet) -> Path:
    """Return the path of a sheet as a file of the workbook. Its stem is the sheet's whole name."""
    title = sheet.title.replace("/", " ").strip() or "sheet"
    return path / (f"{title}.sheet" if "." in title else title)


def _flag(sheets: Sequence[Sheet]) -> str:
    return as_flag("--sheet", (sheet.title for sheet in sheets))


def _table(path: Path, sheet: Sheet, options: TableOptions) -> Table:
    """Read a sheet. A label that is merged over the lines of one item counts only once."""
    table = sheet.table(path)
    key = list(filter(None, [*map(table.find, options.item)] or [table.find(*ITEM_COLUMNS)]))
    has_merges = any(len(span.rows) > 1 for span in sheet.merged)
    if has_merges and len(table) and key and not _Candidate(sheet, table, options).is_long:
        once = sheet.table(path, fill_down=False)
        if once.columns.keys() == table.columns.keys() and len(once) == len(table):
            continues = np.all([once.columns[name] == "" for name in key], axis=0)
            columns = {
                name: cells if name in key else np.where(continues, once.columns[name], cells)
                for name, cells in table.columns.items()
            }
            table = replace(table, columns=columns)
    return replace(finish(table), sheet=sheet.title)


def _label_sheets(path: Path, sheets: Sequence[Sheet], options: TableOptions) -> list[Sheet]:
    """Return the first sheet that holds labels and is not a mere example, and those like it."""
    candidates, broken = [], []
    for sheet in sheets:
        try:
            candidates.append(_Candidate(sheet, _table(path, sheet, options), options))
        except InputError:
            broken.append(sheet)
    candidates = [each for each in candidates if each.sheet.width > 1 and each.label_columns]
    if not candidates:
        tables = [sheet for sheet in sheets if sheet.width > 1] or sheets[:1]
        tallest = max(sheet.height for sheet in tables)
        return [next(sheet for sheet in tables if sheet.height >= tallest / 4)]
    most = max(len(each.table) for each in candidates)
    small = [each for each in candidates if len(each.table) <= min(_FEW_ROWS, most / 4)]
    full = [each for each in candidates if each not in small]
    main = next((each for each in full if each.has_raters(full)), full[0])
    for sheet in broken:
        if sheet.width > 1 and sheet.height > main.sheet.height / 2:
            _table(_path_of(path, sheet), sheet, options)  # It may hold labels, so say why not.

    alike = [each for each in candidates if each is main or each.is_like(main)]
    if main.is_long or len(main.label_columns) > 1 or not main.is_one_rater:
        alike = [each for each in alike if each is main or not each.repeats(main)]
    chosen = [each.sheet for each in candidates if each in alike or each.adds_judges_to(main)]
    for at, each in enumerate(alike):
        for other in alike[:at]:
            shared = sorted(each.ids & other.ids)
            if not (main.is_one_rater or main.is_long) and shared:
                raise InputError(
                    f"the sheets {quote(other.sheet.title)} and {quote(each.sheet.title)} have "
                    f"different labels for the same items, such as {quote(shared[0])}",
                    f"Choose one, as with {_flag([main.sheet])}. If they are different items, "
                    "give them different ids",
                    where=path,
                )
            if each.repeats(other) and other.repeats(each):
                raise _ambiguous(path, each.sheet, "a copy of another", chosen)
        if each in small:
            raise _ambiguous(path, each.sheet, "only examples", chosen)
    return chosen


def _ambiguous(path: Path, sheet: Sheet, suspicion: str, alike: Sequence[Sheet]) -> InputError:
    return InputError(
        f"the sheet {quote(sheet.title)} may be {suspicion}",
        f"Pass {_flag([each for each in alike if each is not sheet])} to leave it out, or pass "
        f"{_flag(alike)} to count it",
        where=path,
    )
