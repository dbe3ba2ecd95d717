"""The pool from which a round is drawn: its items, and which of them may be drawn."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.annotation.context import read_context
from judgekit.annotation.gold.gold_set import GoldSet
from judgekit.annotation.open_rounds import open_rounds
from judgekit.annotation.rounds import Item, stored_path
from judgekit.data.arrays import Mask, Texts
from judgekit.data.options import TableOptions
from judgekit.data.rubric import Rubric
from judgekit.data.scale import fold
from judgekit.dataset.design import person_column, sessions
from judgekit.dataset.files import DataFiles, open_data
from judgekit.dataset.heuristics import MISSING_MARKERS
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.layout import find_layouts
from judgekit.errors import InputError, choose_from, plural, quote
from judgekit.formats.pool import check_same_ids, text_digest
from judgekit.formats.table import Table, normalise_name, text_array


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool:
    """The items from which a sample is drawn. Each array has an entry for every item."""

    joined: JoinedTables
    #: Each slot's column, and its texts.
    columns: Mapping[str, str]
    slots: Mapping[str, Texts]
    #: The column that says whose item each is, and its values.
    person_column: str | None
    people: Texts | None
    notes: list[str]

    @staticmethod
    def of(files: DataFiles, columns: Mapping[str, str], *, find_people: bool) -> "Pool":
        """Read a pool. ``columns`` names each slot's column. A gold set's labels are not read."""
        tables = [t for t in files.tables if not (files.card and t.path.name == "ratings.csv")]
        joined = join_items(tables, files.options)
        everything = np.ones(len(joined.items), dtype=bool)
        keys = {",".join(layout.key) for layout in joined.layouts}
        notes = [note for table in tables for note in table.notes]
        if not files.options.item and keys != {"item"}:
            key = min(keys)
            notes.append(
                f"Inferred --item {shlex.quote(key)}." if key else "Each item is named by its row."
            )
        person, people = files.options.cluster, None
        if person:
            people = joined.required(person, "--cluster", everything)
        elif find_people and (inferred := person_column(joined, everything, columns.values())):
            person, people = (
                inferred[0],
                np.where(inferred[1].astype(bool), inferred[1], joined.items),
            )
            notes.append(f"Inferred --cluster {shlex.quote(person)}.")
        slots = slot_texts(joined, columns, everything)
        return Pool(
            joined=joined,
            columns=columns,
            slots=slots,
            person_column=person,
            people=people,
            notes=notes,
        )

    @cached_property
    def digests(self) -> Texts:
        """A digest of each item's text, which identifies it when ids cannot."""
        return _text_digests(self.slots)

    def frame(self, chosen: Mask) -> pd.DataFrame:
        """Return the chosen items' person, session and text digest, where those are known."""
        known = {"person": self.people, "session": sessions(self.joined)}
        known["text"] = self.digests if self.slots else None
        columns = {name: values for name, values in known.items() if values is not None}
        return pd.DataFrame(columns, index=self.joined.items)[chosen]

    def items(
        self, chosen: Mask, *, without: Collection[str] = (), context: Sequence[str] = ()
    ) -> list[Item]:
        """Return the chosen items, with every column that has one value for an item.

        ``context`` has the titles of what annotators are to be shown besides the slots.
        """
        rows = np.flatnonzero(chosen)
        keys = {
            name for layout in self.joined.layouts if len(layout.key) == 1 for name in layout.key
        }
        omitted = set(map(normalise_name, [*without, *self.slots, *keys & {"item"}]))
        if normalise_name(self.person_column or "") == "person":
            omitted.add("person")
        columns = {}
        for name in (
            name for name in self.joined.column_names() if normalise_name(name) not in omitted
        ):
            with suppress(InputError):
                columns[name] = self.joined.column(name, "", verbatim=True).values
        return [
            Item(
                item=self.joined.items[at],
                person="" if self.people is None else self.people[at],
                slots={slot: cells[at] or "" for slot, cells in self.slots.items()},
                context=own,
                columns={name: cells[at] for name, cells in columns.items() if cells[at]},
            )
            for at, own in zip(rows, read_context(self.joined, context, rows), strict=True)
        ]


def _text_digests(slots: Mapping[str, Texts]) -> Texts:
    return text_array(map(text_digest, zip(*(slots[slot] for slot in sorted(slots)), strict=True)))


def join_items(tables: Sequence[Table], options: TableOptions) -> JoinedTables:
    """Join tables on their items, without looking for labels in them."""
    joined = JoinedTables(
        find_layouts({replace(t, holds_labels=False): () for t in tables}, options)
    )
    for table, items in joined.item_of.items():
        if (unnamed := np.flatnonzero(items < 0)).size:
            raise InputError(
                "an item has no id", "Fill it in, or remove the row", where=table.where(unnamed[0])
            )
    return joined


def slot_columns(rubric: Rubric, mapping: Mapping[str, str]) -> dict[str, str]:
    """Return the column for each of a rubric's slots: the one mapped to it, or its namesake."""
    if unknown := [slot for slot in mapping if slot not in rubric.slots]:
        raise InputError(
            f"{rubric.name} has no slot {quote(unknown[0])}", choose_from(unknown[0], rubric.slots)
        )
    if "item" in map(normalise_name, rubric.slots):
        raise InputError("a gold set names its ids item, so no slot can", "Rename the slot")
    return {slot: mapping.get(slot, slot) for slot in rubric.slots}


def slot_texts(joined: JoinedTables, columns: Mapping[str, str], needed: Mask) -> dict[str, Texts]:
    """Return each slot's texts, which must be present for the ``needed`` items."""
    for slot, column in columns.items():
        if not joined.has(column):
            raise InputError(
                f"there is no column {quote(column)} for the slot {slot}",
                f"Pass --map {slot}=COLUMN. {choose_from(column, joined.column_names())}",
                where=joined.layouts[0].table.path,
            )
        joined.required(column, f"the slot {slot}", needed, text=True)
    return {slot: joined.column(name, "", verbatim=True).values for slot, name in columns.items()}


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Eligibility:
    """Which items of a pool a new round represents, and which of them it may draw."""

    #: The items in the sampling frame, and those of them that may be drawn.
    in_frame: Mask
    available: Mask
    #: For each item, the id of the open round that has it, or "". And those rounds' folders.
    held_by: Texts
    after: dict[str, str]
    notes: list[str]


def find_eligible(
    pool: Pool,
    folder: Path,
    gold: GoldSet,
    *,
    checks: Sequence[Item],
    exclude: Sequence[str],
    raters: Sequence[str],
    is_queue: bool,
) -> Eligibility:
    """Decide which items a new round in ``folder`` may draw.

    Items that are in the gold set or in another open round cannot be drawn, but stay in the
    sampling frame. Check items and items labelled elsewhere leave the frame. An item that was only
    picked by hand can still be drawn, since a sample of the others would lean the opposite way.
    """
    ids, notes = pd.Index(pool.joined.items), []
    in_gold = ids.isin(gold.design)
    labelled = in_gold & ~ids.isin(gold.history.picked if gold.card else [])
    for at in np.flatnonzero(in_gold).tolist():
        gold.check_same(
            pool.joined.items[at], {slot: texts[at] for slot, texts in pool.slots.items()}
        )
    frame = pool.frame(np.ones(len(ids), dtype=bool))
    gold.check_ids(frame)
    if labelled.any():
        notes.append(f"Left out {plural(labelled.sum(), 'item')} already in {gold.folder}.")

    held_by, after = np.full(len(ids), "", dtype=object), {}
    for other in sorted(open_rounds(gold, folder), key=lambda each: bool(each.plan.relabels)):
        check_same_ids(frame, other.frame, other.folder)
        if (held := ids.isin(other.sampled) & ~labelled & (held_by == "")).any():
            if is_queue or other.plan.queue:  # Nobody knows yet which of a queue's items it takes.
                raise InputError(
                    "this round is open, and a queue cannot share its pool with another round",
                    "Close it first, or delete it if it is abandoned",
                    where=other.folder,
                )
            held_by[held], after[other.id] = other.id, stored_path(other.folder, folder)
            notes.append(f"Left out {plural(held.sum(), 'item')} of the open round {other.name}.")

    excluded = _excluded(pool, checks, exclude, raters) & ~labelled
    if excluded.any():
        notes.append(
            f"Left out {plural(excluded.sum(), 'item')} labelled elsewhere. The sample stands for "
            "the rest of the pool."
        )
    available = ~(labelled | excluded | held_by.astype(bool))
    if not available.any():
        raise InputError(
            "every item is already labelled, or in an open round",
            "Give new items, or name another gold set with --gold",
            where=pool.joined.layouts[0].table.path,
        )
    return Eligibility(
        in_frame=~excluded, available=available, held_by=held_by, after=after, notes=notes
    )


def _excluded(
    pool: Pool, checks: Sequence[Item], files: Sequence[str], raters: Sequence[str]
) -> Mask:
    excluded = pd.Index(pool.digests).isin([check.text_digest for check in checks])
    for file in files:
        excluded |= _listed_in(file, pool)
    for name in raters:
        cells = pool.joined.column(name, "--raters").values
        excluded |= [bool(cell) and fold(cell) not in MISSING_MARKERS for cell in cells]
    return excluded


def _listed_in(file: str, pool: Pool) -> Mask:
    """Return the items that a file lists by id or, where rows have no ids, by their text."""
    table, key = (
        open_data(file, TableOptions(), labelled=False).tables[0],
        pool.joined.layouts[0].key,
    )
    columns = tuple(pool.columns.values())
    joined = join_items(
        [table], TableOptions(item=key if all(map(table.find, key)) else (), slots=columns)
    )
    ours, theirs = pool.joined.items, joined.items
    if not (key and joined.layouts[0].key):
        everything = np.ones(len(theirs), dtype=bool)
        ours, theirs = pool.digests, _text_digests(slot_texts(joined, pool.columns, everything))
    if not (listed := pd.Index(ours).isin(theirs)).any():
        raise InputError(
            f"none of its items (such as {quote(joined.items[0])}) is in the pool",
            "Use the same ids in both, or leave out --exclude",
            where=table.path,
        )
    return listed
