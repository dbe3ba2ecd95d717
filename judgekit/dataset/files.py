"""The files that a user names as data: tables, and gold sets, which bring their design along."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from judgekit.data.design import PICKED
from judgekit.data.option_group import several
from judgekit.data.options import TableOptions
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.dataset.count_tables import with_counts_as_ratings
from judgekit.dataset.layout import declared_raters
from judgekit.dataset.predictions import with_predictions
from judgekit.dataset.raters_in_rows import with_items_in_rows
from judgekit.dataset.stray_rows import without_stray_rows
from judgekit.dataset.workbooks import check_sheets_were_read, choose_sheets
from judgekit.errors import InputError, listing
from judgekit.formats import opening
from judgekit.formats.paths import bundled_gold_sets
from judgekit.formats.pool import distinct_draws, frame_file, read_census, read_frame
from judgekit.formats.read import Source, read, read_table_or_sheets
from judgekit.formats.table import Table
from judgekit.formats.verdicts import holds_verdicts
from judgekit.studio.project_address import ProjectAddress

if TYPE_CHECKING:
    from judgekit.dataset.label_history import LabelHistory
    from judgekit.formats.gold_set import Card

#: A path, a DataFrame, a gold set's folder or name, a Label Studio project's address, or a list of
#: them to join on item.
Data: TypeAlias = Source | Sequence[Source]


@dataclass(frozen=True, eq=False, kw_only=True)
class GoldFolder:
    """What a gold set's folder holds besides its tables."""

    path: Path
    card: "Card"
    #: The column of each item's chance of being drawn.
    inclusion: str | None
    #: Its pool's items, sessions and unchecked items, by person.
    census: pd.DataFrame | None

    @property
    def unchecked(self) -> int:
        """How many items of its pool had no chance of a label."""
        return 0 if self.census is None else int(self.census["unchecked"].sum())

    @cached_property
    def frames(self) -> dict[Path, pd.DataFrame]:
        """The sampling frame of each round that counts: every item, its stratum and its chance."""
        rounds = distinct_draws([added for added in self.card.rounds if added.retired is None])
        paths = (self.path / frame_file(added.name) for added in rounds)
        return {path: read_frame(path) for path in paths if path.is_file()}

    @cached_property
    def history(self) -> "LabelHistory":
        """Every label that it was given, for all of its criteria: by whom, when and how."""
        from judgekit.dataset.label_history import LabelHistory
        from judgekit.formats.gold_set import read_card

        return LabelHistory.read(self.path, read_card(self.path))


@dataclass(frozen=True, eq=False, kw_only=True)
class DataFiles:
    """Tables that have been read but not yet interpreted, and how the user wants them read."""

    tables: tuple[Table, ...] = ()
    options: TableOptions
    folder: GoldFolder | None = None
    #: If these are one criterion's part of the files, its name. See `judgekit.dataset.criteria`.
    criterion: str | None = None
    #: Whether raters' labels stay as they gave them. See `judgekit.dataset.corrections`.
    as_given: bool = False
    #: The files of verdicts that a gold set keeps, by the judge's name.
    recorded: Mapping[str, Path] = field(default_factory=dict)
    #: Those and the ones in its ``verdicts/others``, which take part only if they are named.
    nameable: Mapping[str, Path] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    _read: dict[Path, list[Table]] = field(default_factory=dict)

    @property
    def card(self) -> "Card | None":
        return self.folder.card if self.folder else None

    @property
    def rubric(self) -> str | None:
        """A gold set's own rubric."""
        return self.folder.card.rubric if self.folder else None

    def read(self, path: Path) -> Table:
        """Read a file only once, so that one which is named twice is one table."""
        if path.resolve() not in self._read:
            self._read[path.resolve()] = [without_stray_rows(read(path), self.options)]
        return self._read[path.resolve()][0]

    def read_all(self, path: Path) -> list[Table]:
        """Do what `read` does, except that a workbook may give a table for each of its sheets."""
        if path.resolve() not in self._read:
            content = read_table_or_sheets(path)
            tables = (
                [content]
                if isinstance(content, Table)
                else choose_sheets(opening.display_path(path), content, self.options)
            )
            self._read[path.resolve()] = [without_stray_rows(t, self.options) for t in tables]
        return self._read[path.resolve()]

    def reshaped(self, judges: Sequence[str], judge_tables: Sequence[Table]) -> "DataFiles":
        """Turn any table of counts, or with a row for each rater, into a long table of ratings."""
        options, tables = self.options, []
        declared = declared_raters(options, judges)
        for table in self.tables:
            has_layout = table.key or table.long_columns or table.export or holds_verdicts(table)
            if table.holds_labels and not (has_layout or self.folder or table in judge_tables):
                table = with_items_in_rows(table, options, declared, alone=len(self.tables) == 1)
                table = with_counts_as_ratings(table, options, declared)
            tables.append(table)
        return replace(self, tables=tuple(tables))

    def with_predictions(self, judges: Collection[str]) -> "DataFiles":
        """Take the stored predictions of the model versions that are named as judges."""
        return replace(self, tables=tuple(with_predictions(each, judges) for each in self.tables))

    def without_picked(self) -> "DataFiles":
        """Drop a gold set's rows about items that were picked by hand, if it has any.

        Those items are then unlabelled ones of any pool that is given, as the weights suppose.
        """
        own = [t for t in self.tables if self.folder and t.path.parent == self.folder.path]
        designs = (t.columns for t in own if t.path.name == "design.csv" and "stratum" in t.columns)
        picked = {item for each in designs for item in each["item"][each["stratum"] == PICKED]}
        if not picked:
            return self
        kept = {
            t: np.flatnonzero(~pd.Index(t.columns["item"]).isin(picked))
            for t in own
            if "item" in t.columns
        }
        return replace(self, tables=tuple(t.take(kept[t]) if t in kept else t for t in self.tables))

    def has_column(self, name: str) -> bool:
        return any(table.find(name) for table in self.tables)

    def with_options(self, **changes: object) -> "DataFiles":
        return replace(self, options=replace(self.options, **changes))  # type: ignore[arg-type]


def open_data(data: Data, options: TableOptions, *, labelled: bool = True) -> DataFiles:
    """Read every table, gold set and project that ``data`` names.

    Unless the data is ``labelled``, a workbook gives its first table, and not its sheets of labels.
    """
    files = DataFiles(options=options)
    for source in several(data):
        if isinstance(source, pd.DataFrame):
            files = replace(
                files, tables=(*files.tables, without_stray_rows(read(source), options))
            )
        elif not isinstance(source, str | os.PathLike):
            raise InputError("the data is not a path or a DataFrame", "Put it in a DataFrame")
        elif not opening.exists(source) and (address := ProjectAddress.parse(os.fspath(source))):
            from judgekit.studio.project import read_project  # Only this needs the SDK.

            files = replace(files, tables=(*files.tables, read_project(address)))
        elif (path := locate(source)).is_dir():
            files = _with_gold_set(files, path)
        else:
            tables = files.read_all(path) if labelled else [files.read(path)]
            files = replace(files, tables=tuple(dict.fromkeys([*files.tables, *tables])))
    if not files.tables:
        raise InputError("there is no data", "Give a file of labels")
    check_sheets_were_read(files.tables, options)
    if options.systems[1:] and files.has_column(whole := ",".join(options.systems)):
        return files.with_options(systems=(whole,))  # The comma is part of one column's name.
    return files


def locate(source: str | os.PathLike[str]) -> Path:
    """The path of a file, a folder or a bundled gold set."""
    if opening.exists(source):
        return Path(source)
    if str(source) in bundled_gold_sets():
        return bundled_gold_sets()[str(source)]
    raise InputError(
        "there is no such file",
        f"Check the path, or name a bundled gold set: {listing(bundled_gold_sets())}",
        where=source,
    )


def _with_gold_set(files: DataFiles, path: Path) -> DataFiles:
    """The design travels with a gold set, so it needs no flags."""
    from judgekit.formats.gold_set import read_gold_set  # A plain table can do without pydantic.

    card, tables = read_gold_set(path)
    options, design, name = files.options, tables[0], path.resolve().name
    folder = GoldFolder(
        path=path, card=card, inclusion=design.find("inclusion"), census=read_census(path)
    )
    notes = [f"This is version {card.version} of {name}."] if card.rounds else []
    notes += [f"The items of {name} are synthetic."] if card.synthetic else []
    if card.guidance[1:] and len(in_use := folder.history.guidance_in_use()) > 1:
        notes.append(f"Its labels are under mixed guidance: versions {listing(in_use)}.")
    recorded = {each.stem: each for each in sorted(path.glob("verdicts/*.jsonl"))}
    others = {each.stem: each for each in path.glob("verdicts/others/*.jsonl")}
    if any(added.retired is not None for added in card.rounds):
        live = set(design.columns["item"])
        recorded = {
            judge: file
            for judge, file in recorded.items()
            if not live.isdisjoint(files.read(file).columns.get("item", live))
        }
    return replace(
        files,
        tables=(*files.tables, *tables),
        folder=folder,
        recorded={**files.recorded, **recorded},
        nameable={**files.nameable, **others, **recorded},
        notes=(*files.notes, *notes),
    ).with_options(
        labelled_by="model" if card.labelled_by == "model" else options.labelled_by,
        scale=options.scale or card.scale,
        levels=options.levels or card.levels,
        not_applicable=(*options.not_applicable, NOT_APPLICABLE),
        cluster=options.cluster or design.find("person"),
        stratum=options.stratum or design.find("stratum"),
    )
