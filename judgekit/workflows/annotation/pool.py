"""The items that a round is drawn from."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from judgekit.data.arrays import Mask, Texts
from judgekit.data.rubric import Rubric
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.table import Table, plain
from judgekit.intake import sampling
from judgekit.intake.layout import find_layouts
from judgekit.intake.reading import Reading
from judgekit.intake.sheet import Sheet
from judgekit.rounds.records import Item
from judgekit.workflows.inputs import Inputs


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool:
    """Every array has an entry for each of the sheet's items."""

    sheet: Sheet
    slots: Mapping[str, Texts]
    #: The column that says whose item each is, and its values.
    person_column: str | None
    people: Texts | None
    notes: list[str]

    @staticmethod
    def of(inputs: Inputs, columns: Mapping[str, str], *, find_people: bool) -> "Pool":
        """``columns`` names each slot's column. A gold set's own labels are not read."""
        tables = [t for t in inputs.tables if not (inputs.card and t.path.name == "ratings.csv")]
        sheet = described(tables, inputs.reading)
        everything = np.ones(len(sheet.items), dtype=bool)
        keys = {",".join(layout.key) for layout in sheet.layouts}
        notes = [note for table in tables for note in table.notes]
        if not inputs.reading.item and keys != {"item"}:
            key = min(keys)
            notes.append(f"Inferred --item {key}." if key else "Each item is named by its row.")
        person, people = inputs.reading.cluster, None
        if person:
            people = sampling.required(sheet, person, "--cluster", everything)
        elif find_people and (found := sampling.person_column(sheet, everything, columns.values())):
            person, people = found[0], np.where(found[1].astype(bool), found[1], sheet.items)
            notes.append(f"Inferred --cluster {person}.")
        slots = slot_texts(sheet, columns, everything)
        return Pool(sheet=sheet, slots=slots, person_column=person, people=people, notes=notes)

    def items(self, chosen: Mask, *, without: Collection[str] = ()) -> list[Item]:
        """The chosen items, with each column that has one value for an item."""
        keys = {
            name for layout in self.sheet.layouts if len(layout.key) == 1 for name in layout.key
        }
        omitted = set(map(plain, [*without, *self.slots, *keys & {"item"}]))
        omitted |= {"person"} if plain(self.person_column or "") == "person" else set()
        columns = {}
        for name in (name for name in self.sheet.column_names() if plain(name) not in omitted):
            with suppress(InputError):
                columns[name] = self.sheet.attribute(name, "", verbatim=True).values
        return [
            Item(
                item=self.sheet.items[at],
                person="" if self.people is None else self.people[at],
                slots={slot: texts[at] or "" for slot, texts in self.slots.items()},
                columns={name: texts[at] for name, texts in columns.items() if texts[at]},
            )
            for at in np.flatnonzero(chosen)
        ]


def described(tables: Sequence[Table], reading: Reading) -> Sheet:
    """The tables joined on item, with no search for labels."""
    sheet = Sheet(find_layouts({replace(t, holds_labels=False): () for t in tables}, reading))
    for table, items in sheet.item_of.items():
        for row in np.flatnonzero(items < 0)[:1]:
            raise InputError(
                "an item has no id", "Fill it in, or remove the row", where=table.where(row)
            )
    return sheet


def slot_columns(rubric: Rubric, mapping: Mapping[str, str]) -> dict[str, str]:
    for slot in mapping.keys() - rubric.slots.keys():
        raise InputError(
            f"{rubric.name} has no slot {quote(slot)}", choose_from(slot, rubric.slots)
        )
    if "item" in map(plain, rubric.slots):
        raise InputError("a gold set names its ids item, so no slot can", "Rename the slot")
    return {slot: mapping.get(slot, slot) for slot in rubric.slots}


def slot_texts(sheet: Sheet, columns: Mapping[str, str], needed: Mask) -> dict[str, Texts]:
    for slot, column in columns.items():
        if not sheet.has(column):
            raise InputError(
                f"there is no column {quote(column)} for the slot {slot}",
                f"Pass --map {slot}=COLUMN. {choose_from(column, sheet.column_names())}",
                where=sheet.layouts[0].table.path,
            )
        sampling.required(sheet, column, f"the slot {slot}", needed, blank_ok=True)
    return {slot: sheet.attribute(name, "", verbatim=True).values for slot, name in columns.items()}
