"""A gold set as it stands: its rows and history, and whether a round fits it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from judgekit.annotation.rounds import questions_of
from judgekit.data.options import LabelledBy
from judgekit.data.rubric import Rubric
from judgekit.data.scale import Kind, Scale
from judgekit.dataset.label_history import LabelHistory, Row
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.folder import finish_update, is_vacant, read_between_updates
from judgekit.formats.gold_checks import (
    CARD,
    DESIGN,
    EDITABLE,
    ITEMS,
    RATINGS,
    RETIRED,
    holds,
    is_unchanged,
)
from judgekit.formats.gold_set import (
    Addition,
    Card,
    CriterionScale,
    read_card,
    read_gold_set,
    read_unlabelled,
)
from judgekit.formats.pool import check_same_ids, frame_file, read_frame
from judgekit.formats.read import read
from judgekit.formats.rubric_file import read_rubric
from judgekit.formats.table import Table, normalise_name

#: The columns of design.csv that say how an item joined the set, and are not the item's own.
DRAW_COLUMNS = ("stratum", "inclusion", "split", "round")
#: The text of retired.csv once all of its items have been labelled again.
NO_ITEMS = "item\n"


def is_gold_set(folder: str | Path) -> bool:
    return Path(folder, CARD).is_file()


class GoldSet:
    """A gold set's card and rows. The folder need not exist yet.

    A damaged set is refused, though when ``adopting`` its tables may have been edited by hand.
    """

    def __init__(self, folder: Path, *, adopting: bool = False) -> None:
        finish_update(folder)
        self.folder = folder
        self.card: Card | None = None
        #: The rows of its items, by item. Those of retired items are among them.
        self.design: dict[str, Row] = {}
        self.items: dict[str, Row] = {}
        if not is_vacant(folder):
            read_between_updates(folder / CARD, lambda: self._read(adopting))
        self.rounds: Sequence[Addition] = self.card.rounds if self.card else ()

    def _read(self, adopting: bool) -> None:
        folder = self.folder
        self.card, tables = read_unlabelled(folder, EDITABLE) if adopting else read_gold_set(folder)
        retired = [] if holds(folder / RETIRED, NO_ITEMS) else self.rows(RETIRED)
        self.design = {row["item"]: row for row in [*_rows_of(tables[0]), *retired]}
        self.items = {row["item"]: row for row in self.rows(ITEMS)}
        self._history = LabelHistory.read(folder, self.card)

    @property
    def history(self) -> LabelHistory:
        self.required_card()
        return self._history

    @property
    def live_design(self) -> dict[str, Row]:
        """The design, less the items that only a retired round had."""
        if not (self.card and self.history.retired):
            return self.design
        return {item: self.design[item] for item in self.history.items}

    def required_card(self) -> Card:
        """Return the card, or raise the error that says that the folder is not a gold set."""
        return self.card or read_card(self.folder)

    def edited_files(self) -> list[str]:
        """Name those of its tables that are not as judgekit wrote them, if it can tell."""
        checksums = self.required_card().checksums or {}
        return [
            name
            for name in EDITABLE
            if name in checksums
            and (
                not is_unchanged(self.folder / name, checksums[name])
                if (self.folder / name).is_file()
                else name == RATINGS
            )
        ]

    def holds(self, round_id: str) -> bool:
        """Return whether this round has been added."""
        return any(added.id == round_id for added in self.rounds)

    @property
    def has_people(self) -> bool:
        return any("person" in row for row in self.design.values())

    def frame_path(self, added: Addition) -> Path:
        return self.folder / frame_file(added.name)

    @cached_property
    def frames(self) -> dict[str, pd.DataFrame]:
        """Each round's sampling frame, by the round's id."""
        return {added.id: read_frame(self.frame_path(added)) for added in self.rounds}

    def rows(self, file: str) -> list[Row]:
        """Return the rows of one of its files, or none if the file does not exist."""
        return _rows_of(read(self.folder / file)) if (self.folder / file).is_file() else []

    def current_rubric(self) -> Rubric | None:
        """Return the newest wording under which it has labels, if it has a rubric."""
        if self.card and self.card.guidance:
            return read_rubric(self.folder / self.card.guidance[-1].file)
        return read_rubric(self.card.rubric) if self.card and self.card.rubric else None

    def check_fit(self, rubric: Rubric, labelled_by: LabelledBy, *, has_people: bool) -> list[str]:
        """Refuse a round that cannot be combined with this set, or return any warnings."""
        if not (card := self.card):
            return []
        own = read_rubric(card.rubric) if card.rubric else rubric
        ours, theirs = questions_of(own), questions_of(rubric)
        pairs = [(ours[name], theirs[name]) for name in ours if name in theirs]
        if not card.rounds:
            reason, remedy = (
                "it does not record how it was drawn",
                "Copy it with judgekit gold import",
            )
        elif not all(self.frame_path(added).is_file() for added in card.rounds):
            reason, remedy = "its weights stand for a pool that it does not list", ""
        elif scales_in(card).keys() != theirs.keys():
            asked = listing(scales_in(card)) if card.criteria else "one question"
            reason, remedy = f"it is about {asked} and the round is not", "Use its rubric"
        elif scales_in(card) != _scales_of(rubric):
            reason, remedy = "its labels are on another scale", "Use its rubric"
        elif any(old.not_applicable and not new.not_applicable for old, new in pairs):
            reason, remedy = "it allows n/a where the round does not", "Use its rubric"
        elif any((a.question, set(a.slots)) != (b.question, set(b.slots)) for a, b in pairs):
            reason, remedy = "its labels answer another question", "Use its rubric"
        elif card.labelled_by != labelled_by:
            reason = f"it is {card.labelled_by}-labelled and the round is not"
            remedy = f"If the round is too, pass --labelled-by {card.labelled_by}"
        elif self.has_people != has_people:
            reason = "only one of the two says whose each item is"
            remedy = "Pass --cluster" if self.has_people else "Leave out --cluster"
        elif wording(self.current_rubric() or rubric) != wording(rubric):
            return [f"The earlier labels in {self.folder} were made with other guidance."]
        else:
            return []
        raise InputError(
            f"this gold set and the round cannot be combined, as {reason}",
            f"{f'{remedy}, or name' if remedy else 'Name'} a new gold set with --gold",
            where=self.folder,
        )

    def check_ids(self, frame: pd.DataFrame) -> None:
        """Refuse a pool whose ids do not match those of the earlier rounds."""
        for earlier in self.frames.values():
            check_same_ids(frame, earlier, self.folder)

    def check_same(self, item: str, slots: Mapping[str, str]) -> None:
        """Refuse an item whose text differs from that of the set's item with the same id."""
        known = self.items.get(item, {})
        if differing := [slot for slot, text in slots.items() if (known.get(slot) or text) != text]:
            raise InputError(
                f"its item {quote(item)} has another {differing[0]} than the round's item "
                "of that id",
                "Give different items different ids, or name a new gold set with --gold",
                where=self.folder,
            )


def _rows_of(table: Table) -> list[Row]:
    if "item" not in table.columns:
        raise InputError("there is no column 'item'", "Restore the file", where=table.path)
    cells = zip(*table.columns.values(), strict=True)
    return [dict(zip(table.columns, row, strict=True)) for row in cells]


def wording(rubric: Rubric) -> list[object]:
    """Return the parts of a rubric whose change makes a new version of the guidance."""
    return [
        (each.question, each.guidance, each.descriptions, each.not_applicable, each.examples)
        for each in (rubric, *rubric.criteria)
    ]


def scales_in(card: Card) -> dict[str, tuple[Kind, tuple[str, ...]]]:
    """Return each criterion's scale and levels, or the one question's under the empty name."""
    criteria = {each.name: (each.scale, each.levels) for each in card.criteria or ()}
    return criteria or {"": (card.scale, card.levels)}


def _scales_of(rubric: Rubric) -> dict[str, tuple[Kind, tuple[str, ...]]]:
    return {name: (q.scale.kind, q.scale.levels) for name, q in questions_of(rubric).items()}


def new_card(labelled_by: LabelledBy, scales: Mapping[str, Scale]) -> Card:
    """Return the card of a new gold set, given the scale of each question."""
    if scale := scales.get(""):
        return Card(labelled_by=labelled_by, scale=scale.kind, levels=scale.levels)
    criteria = (
        CriterionScale(name=name, scale=s.kind, levels=s.levels) for name, s in scales.items()
    )
    return Card(labelled_by=labelled_by, scale="nominal", levels=(), criteria=tuple(criteria))


def check_files(gold: GoldSet, card: Card, history: LabelHistory) -> None:
    """Raise for the errors in a gold set that loading it does not reveal."""

    def error(problem: str, remedy: str, file: str) -> InputError:
        return InputError(problem, remedy, where=gold.folder / file)

    sides = defaultdict(set)
    for item, row in gold.design.items():
        sides[row.get("person") or item].add(row.get("split", "dev"))
    for person, own_splits in sides.items():
        if len(own_splits) > 1 or not own_splits <= {"dev", "test"}:
            splits = listing(map(quote, sorted(own_splits)))
            raise error(f"{quote(person)} is in the splits {splits}", "Choose dev or test", DESIGN)
    rubric = read_rubric(card.rubric) if card.rubric else None
    if rubric and _scales_of(rubric) != scales_in(card):
        raise error("its scale and levels are not its rubric's", "Make them the same", CARD)
    named = {record.criterion for record in history.records} if card.criteria else ()
    known = set(map(normalise_name, scales_in(card)))
    if unknown := sorted(name for name in named if normalise_name(name) not in known):
        remedy = choose_from(unknown[0], scales_in(card))
        raise error(f"{quote(unknown[0])} is not one of its criteria", remedy, RATINGS)
    if rubric and gold.items:
        for item in gold.design:
            if missing := [slot for slot in rubric.slots if slot not in gold.items.get(item, {})]:
                raise error(f"the item {quote(item)} has no {missing[0]}", "Add it", ITEMS)
    for path in filter(Path.exists, map(gold.frame_path, card.rounds)):
        read_frame(path)


def split_warnings(gold: GoldSet, card: Card) -> Iterator[str]:
    """Yield warnings about the split: that it has one side only, or that text leaks across."""
    design = gold.live_design
    sides = {row.get("split") for row in design.values()}
    if len(sides) == 1 and sides <= {"dev", "test"}:
        yield f"Every item is in the {sides.pop()} split, so nothing can be held out."
    slots = list(read_rubric(card.rubric).slots) if card.rubric else []
    splits: dict[object, dict[str | None, str]] = defaultdict(dict)
    for item, row in gold.items.items():
        if item in design and any(texts := tuple(map(row.get, slots))):
            splits[texts][design[item].get("split")] = item
    if leaks := [
        listing(items.values(), between=" = ") for items in splits.values() if len(items) > 1
    ]:
        yield f"Some items have the same text in dev and in test: {listing(leaks, 5)}."
