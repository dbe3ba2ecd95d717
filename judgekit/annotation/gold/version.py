"""A gold set's next version: every change to a set is gathered here, and written at once."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from judgekit.annotation.gold.gold_set import NO_ITEMS, GoldSet, wording
from judgekit.annotation.weights import combine_rounds
from judgekit.data.design import purpose
from judgekit.data.judge import digest
from judgekit.data.rubric import Rubric
from judgekit.dataset.label_history import LabelHistory, Row
from judgekit.errors import InputError
from judgekit.formats.csv import as_csv
from judgekit.formats.folder import update_folder
from judgekit.formats.gold_checks import (
    CARD,
    DESIGN,
    EDITABLE,
    HISTORY,
    RATINGS,
    RETIRED,
    checksum,
    has_checksum,
    holds,
)
from judgekit.formats.gold_set import Addition, Card, Guidance, LabelRecord
from judgekit.formats.pool import (
    CENSUS_FILE,
    census_text,
    distinct_draws,
    frame_file,
    take_census,
)
from judgekit.formats.rubric_file import find_rubric, read_rubric
from judgekit.formats.text import read_text
from judgekit.formats.toml import as_records, as_toml, read_toml
from judgekit.formats.writing import write_text


class NextVersion:
    """The changes to a gold set whose lock is held. A set with no history is given one.

    ``card`` is for a set that does not exist yet.
    """

    def __init__(self, gold: GoldSet, card: Card | None = None) -> None:
        self._gold = gold
        #: The card as it is on disk, where its rubric is a path from its own folder.
        self._stored = read_toml(gold.folder / CARD, Card) if gold.card else None
        self.card = (self._stored or card or gold.required_card()).model_copy(deep=True)
        self.records = list(gold.history.records) if gold.card else []
        #: The text of each file to write, by its path in the folder.
        self.files: dict[str, str] = {}
        self._number = self.card.version + bool(gold.card)
        if gold.card and gold.card.checksums is None:
            self._start_history(gold.card.rubric)
        self._changed()

    def _start_history(self, rubric: str | None) -> None:
        """Give a history to a set that has none.

        Format 1 kept only one wording of the rubric. Every round is taken to have had that wording,
        until the round is closed again.
        """
        if not self.records:
            raise InputError(
                "a history needs a row for each label, with the columns item, rater and label",
                "Make a copy in that form with judgekit gold import",
                where=self._gold.folder / RATINGS,
            )
        if rubric:
            first = self._keep_guidance(read_text(find_rubric(rubric)), None)
            self.card.guidance = (first,)
            for added in self.card.rounds:
                added.guidance = first.id
            self.records = [
                each if each.round else each.model_copy(update={"guidance": first.id})
                for each in self.records
            ]

    def _changed(self) -> None:
        """Start the history afresh, since it caches what follows from the card and the records."""
        self.history = LabelHistory(self.card, self.records)

    def record(self, labels: Iterable[LabelRecord]) -> list[LabelRecord]:
        """Append labels to the history, and return them."""
        new = [each.model_copy(update={"version": self._number}) for each in labels]
        self.records = [*self.records, *new]
        self._changed()
        return new

    def set_round(self, added: Addition) -> None:
        """Add a round to the card, or replace its entry."""
        rounds = {each.id: each for each in self.card.rounds} | {added.id: added}
        self.card.rounds = tuple(rounds.values())
        self._changed()

    def use_guidance(
        self, name: str, text: str, drawn_at: datetime | None, *, is_newest: bool, is_first: bool
    ) -> str:
        """Take in the rubric of a round that is being added, and return its guidance's id.

        Versions are in the order in which their rounds were drawn, however late those are closed.
        """
        asked, others = wording(_parse_rubric(text)), list(self.card.guidance)
        own = next((each for each in others if wording(self._rubric_of(each)) == asked), None)
        if own is None:
            own = self._keep_guidance(text, drawn_at)
            # A round that does not say when it was drawn is the older if its rubric has moved on.
            others.insert(len(others) - (not is_newest), own)
        elif is_first and is_newest and drawn_at and drawn_at.timestamp() > _since(own):
            own.since = drawn_at
        before, self.card.guidance = self.card.guidance[-1:], tuple(sorted(others, key=_since))
        if self.card.guidance[-1] is own and (is_first or before != (own,)):
            self.card.rubric = f"rubric/{name}"
            self.files[self.card.rubric] = text
        self._changed()
        return own.id

    def _keep_guidance(self, text: str, since: datetime | None) -> Guidance:
        guidance = Guidance(id=digest(text)[:8], since=since)
        self.files[guidance.file] = text
        return guidance

    def _rubric_of(self, guidance: Guidance) -> Rubric:
        text = self.files.get(guidance.file)
        return _parse_rubric(text) if text else read_rubric(self._gold.folder / guidance.file)

    def set_design(self, design: Mapping[str, Row], frames: Mapping[str, pd.DataFrame]) -> None:
        """Weight the items that count, given every item's row and each round's frame by its id.

        Later rounds were drawn from what a retired round left. The retired round's strata therefore
        still divide the pool, although its inclusion probabilities are set to zero.
        """
        history = self.history
        drawn = {each.name: frames[each.id] for each in distinct_draws(history.rounds)}
        emptied = {each.name: frames[each.id].assign(chance=0.0) for each in history.retired}
        self.set_weighted_design(
            design, combine_rounds(emptied | drawn, history.items, history.picked)
        )
        self.files[CENSUS_FILE] = census_text(_census(drawn.values()))

    def set_weighted_design(self, design: Mapping[str, Row], drawn: pd.DataFrame) -> None:
        """Do what `set_design` does, given the stratum and chance of each item that counts."""
        live, labelled = set(self.history.items), {record.item for record in self.records}
        drawn = drawn.loc[[item for item in design if item in live]]
        self.files[DESIGN] = as_csv(
            {**design[item], "stratum": stratum, "inclusion": f"{chance:.12g}"}
            for item, stratum, chance in zip(
                drawn.index, drawn["stratum"], drawn["chance"], strict=True
            )
        )
        gone = [row for item, row in design.items() if item in labelled and item not in live]
        if gone:
            self.files[RETIRED] = as_csv({**row, "stratum": "", "inclusion": ""} for row in gone)
        elif (self._gold.folder / RETIRED).exists():
            self.files[RETIRED] = NO_ITEMS

    def save(self, *, adopted: Collection[str] = ()) -> None:
        """Write what has changed, as one update. The ``adopted`` files are taken as they are."""
        folder, card = self._gold.folder, self.card
        files = self.files | {HISTORY: as_records(self.records)}
        files[RATINGS] = as_csv(self.history.rows())
        files = {name: text for name, text in files.items() if not holds(folder / name, text)}
        if card.checksums is None:
            adopted = [*EDITABLE, CENSUS_FILE, *(frame_file(each.name) for each in card.rounds)]
        kept = (name for name in adopted if name not in files and (folder / name).is_file())
        texts = {name: read_text(folder / name) for name in kept} | files
        checksums = (card.checksums or {}) | {
            name: checksum(name, text) for name, text in texts.items() if has_checksum(name)
        }
        # Files that every set has come last, so that a card which is cut short lacks one.
        order = sorted(checksums, key=lambda name: (name in (HISTORY, RATINGS), name))
        card.checksums = {name: checksums[name] for name in order}
        if files or card != self._stored:
            card.version = self._number
            update_folder(folder, files | {CARD: as_toml(card)})


def _since(guidance: Guidance) -> float:
    return guidance.since.timestamp() if guidance.since else 0


def _parse_rubric(text: str) -> Rubric:
    with TemporaryDirectory() as folder:
        write_text(path := Path(folder, "rubric.toml"), text)
        return read_rubric(path)


def _census(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Summarise the items of all the frames, other than the purposive ones."""
    rows = pd.concat(frames).reindex(columns=["person", "session", "stratum", "chance"])
    rows = rows[~rows["stratum"].isin(set(filter(purpose, set(rows["stratum"]))))]
    items = rows.groupby(level=0).agg({"person": "first", "session": "first", "chance": "max"})
    return take_census(items.assign(unchecked=items["chance"] == 0))
