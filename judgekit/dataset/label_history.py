"""A gold set's history of labels, and which of them stand.

The history is the source, and ratings.csv is made from it. docs/annotating/gold-sets.md gives the
rules.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from judgekit.data.scale import fold
from judgekit.dataset.heuristics import suggests_adjudicated
from judgekit.errors import InputError, quote
from judgekit.formats.gold_checks import CARD, HISTORY, RATINGS, RESTORE
from judgekit.formats.gold_set import (
    ADJUDICATED,
    CORRECTION,
    IMPORTED,
    Addition,
    Card,
    LabelKind,
    LabelRecord,
)
from judgekit.formats.read import read
from judgekit.formats.table import Table, normalise_name
from judgekit.formats.toml import read_records

Row = dict[str, str]
#: An item and a criterion, which is empty if the set has one question.
Question = tuple[str, str]
_AMENDMENTS = (CORRECTION, "revision")


@dataclass(frozen=True, slots=True)
class Standing:
    """The labels of one item and question that are in the figures."""

    #: One for each rater. Agreement and the ceiling come from these.
    independent: Sequence[LabelRecord]
    #: The truth, if it is other than the majority of those.
    settled: LabelRecord | None

    @property
    def records(self) -> list[LabelRecord]:
        return [*self.independent, *filter(None, [self.settled])]

    @property
    def truth(self) -> str | None:
        return self.settled.label if self.settled else _majority(self.independent)


@dataclass(frozen=True, eq=False)
class LabelHistory:
    """Every label that a gold set was ever given, in the order in which it was recorded."""

    card: Card
    records: Sequence[LabelRecord]

    @staticmethod
    def read(folder: Path, card: Card) -> "LabelHistory":
        """Read a set's history or, if it has none yet, the one that its ratings amount to."""
        if card.checksums is None:
            return LabelHistory(card, records_in(read(folder / RATINGS), card))
        records = read_records(folder / HISTORY, LabelRecord)
        if unlisted := {each.round for each in records} - {"", *(r.name for r in card.rounds)}:
            problem = f"it does not list the round {quote(min(unlisted))}, which {HISTORY} has"
            raise InputError(problem, RESTORE, where=folder / CARD)
        return LabelHistory(card, records)

    @property
    def rounds(self) -> list[Addition]:
        """The rounds whose labels are in the figures."""
        return [each for each in self.card.rounds if each.retired is None]

    @property
    def retired(self) -> list[Addition]:
        return [each for each in self.card.rounds if each.retired is not None]

    def version_of(self, guidance: str | None) -> int:
        """Number a version of the guidance, from 1 for the oldest."""
        return self._versions.get(guidance or "", 1)

    def guidance_of(self, record: LabelRecord) -> int:
        """Return the number of the guidance under which a label was given."""
        added = self._rounds.get(record.round)
        return self.version_of(record.guidance or (added.guidance if added else None))

    @cached_property
    def live(self) -> list[LabelRecord]:
        """The records that are not a retired round's, nor about an item that only it had."""
        retired = {each.name for each in self.retired}
        gone = {each.item for each in self.records if each.round in retired}
        gone -= {each.item for each in self.records if each.round and each.round not in retired}
        return [r for r in self.records if r.round not in retired and r.item not in gone]

    @cached_property
    def standing(self) -> dict[Question, Standing]:
        """The labels that are in the figures, for each item and question."""
        by_question = defaultdict[Question, list[LabelRecord]](list)
        for record in self.live:
            by_question[record.item, record.criterion].append(record)
        standing = {key: self._standing(own) for key, own in by_question.items()}
        return {key: each for key, each in standing.items() if each.records}

    @cached_property
    def items(self) -> list[str]:
        """The items that are in the figures."""
        return list(dict.fromkeys(item for item, _ in self.standing))

    @cached_property
    def picked(self) -> list[str]:
        """The items that were picked by hand, and that no round drew."""
        drawn = {r.item for r in self.live if r.kind == "independent" and not r.picked}
        return list(dict.fromkeys(r.item for r in self.live if r.picked and r.item not in drawn))

    @property
    def corrections(self) -> list[LabelRecord]:
        return [record for record in self.live if record.kind == "corrected"]

    def kinds(self, criterion: str | None = None) -> Counter[LabelKind]:
        """Count the labels of each kind, superseded ones too, other than a retired round's."""
        return Counter(record.kind for record in _about(self.live, criterion))

    def settled_by(self, criterion: str | None = None) -> Counter[tuple[str, str]]:
        """Count the settled labels that stand, by how they were settled and by whom."""
        settled = filter(None, (each.settled for each in self.standing.values()))
        return Counter((each.how, each.settled_by) for each in _about(settled, criterion))

    def amended(self, criterion: str | None = None) -> dict[str, Standing]:
        """Return the items whose truth was put right, by a correction or by their own raters.

        Labels from before the set had a history are not known to be either.
        """
        settled = _about(filter(None, (each.settled for each in self.standing.values())), criterion)
        amendments = (each for each in settled if each.version and each.how in _AMENDMENTS)
        return {each.item: self.standing[each.item, each.criterion] for each in amendments}

    def guidance_in_use(self, criterion: str | None = None) -> dict[int, int]:
        """Count the independent labels that stand, by the number of their guidance."""
        labels = (record for each in self.standing.values() for record in each.independent)
        return dict(sorted(Counter(map(self.guidance_of, _about(labels, criterion))).items()))

    def overruled(self) -> list[Question]:
        """Return where a correction stands against a round's labels that were recorded after it."""
        later = {}
        for record in self.live:
            own = self.standing.get(key := (record.item, record.criterion))
            fixed = own.settled if own and own.settled and own.settled.kind == "corrected" else None
            if own and fixed and record.kind != "corrected" and record.version > fixed.version:
                said = record.label if record.settles else _majority(own.independent)
                later[key] = said not in (None, fixed.label)
        return [key for key, differs in later.items() if differs]

    def rows(self) -> list[Row]:
        """Return the rows of ratings.csv, without any column that is empty throughout."""
        rows = [self._row(record) for each in self.standing.values() for record in each.records]
        used = {column for row in rows for column, cell in row.items() if cell}
        return [{column: row[column] for column in row if column in used} for row in rows]

    def _row(self, record: LabelRecord) -> Row:
        return {
            "item": record.item,
            "criterion": record.criterion,
            "rater": record.rater,
            "label": record.label,
            "rater_role": ADJUDICATED if record.settles else _rater_role(self.card),
            "round": record.round,
            "settled_by": record.settled_by,
            **record.columns,
        }

    def _standing(self, records: Sequence[LabelRecord]) -> Standing:
        independent = [each for each in records if each.kind == "independent"]
        # A further label on an item that was picked for being hard would move the ceiling.
        independent = [each for each in independent if not each.picked] or independent
        newest = max(map(self._edition, independent), default=(0, 0))
        current = [each for each in independent if self._edition(each) == newest]
        by_rater = {each.rater: each for each in current}
        return Standing(list(by_rater.values()), self._settled(records, by_rater, newest))

    def _settled(
        self,
        records: Sequence[LabelRecord],
        independent: Mapping[str, LabelRecord],
        newest: tuple[int, int],
    ) -> LabelRecord | None:
        """Return a correction, else an agreed label, else what revisions make the majority."""
        settled, latest = list[LabelRecord](), dict(independent)
        for record in records:
            if record.settles:
                if record.kind == "corrected" or self._edition(record) >= newest:
                    settled.append(record)
            elif record.kind != "independent" and (own := latest.get(record.rater)):
                latest[record.rater] = record if record.round == own.round else own
                # What rested on the raters' concurring lasts only while they do.
                settled = [r for r in settled if r.how != "revision" or r.label == record.label]
        if settled:
            return max(settled[::-1], key=lambda r: (self.guidance_of(r), r.kind == "corrected"))
        changed = [each for each in latest.values() if each.kind != "independent"]
        label = _majority(latest.values()) if changed else None
        if label is None or label == _majority(independent.values()):
            return None
        how = {"kind": "agreed", "how": "revision", "settled_by": "revision", "columns": {}}
        return changed[-1].model_copy(update={"rater": self.settler, "label": label, **how})

    @cached_property
    def settler(self) -> str:
        """The rater under which the set keeps its settled labels."""
        return next((each.rater for each in self.records if each.settles), ADJUDICATED)

    def _edition(self, record: LabelRecord) -> tuple[int, int]:
        """Order the times that an item was labelled: by guidance, and then by relabelling."""
        return self.guidance_of(record), self._relabellings.get(record.round, 0)

    @cached_property
    def _relabellings(self) -> dict[str, int]:
        again = [each for each in self.card.rounds if each.relabels]
        again.sort(key=lambda each: each.drawn_at.timestamp() if each.drawn_at else 0)
        return {each.name: number for number, each in enumerate(again, start=1)}

    @cached_property
    def _rounds(self) -> dict[str, Addition]:
        return {each.name: each for each in self.card.rounds}

    @cached_property
    def _versions(self) -> dict[str, int]:
        return {each.id: number for number, each in enumerate(self.card.guidance, start=1)}


def records_in(table: Table, card: Card) -> list[LabelRecord]:
    """Return the labels in a ratings.csv as records. One that is not a long table has none."""
    known = {name: table.find(name) for name in ("item", "rater", "label")}
    if not all(known.values()):
        return []
    known |= {name: table.find(name) for name in ("rater_role", "settled_by")}
    known |= {"round": table.find("round")} if card.rounds else {}
    known |= {"criterion": table.find("criterion")} if card.criteria else {}
    names = {own: name for name, own in known.items() if own}
    columns = [names.get(own, own) for own in table.columns]
    rows = zip(*table.columns.values(), strict=True)
    criteria = {normalise_name(each.name): each.name for each in card.criteria or ()}
    records = (_record(dict(zip(columns, row, strict=True)), card, criteria) for row in rows)
    return [record for record in records if record.label]


def _record(row: Row, card: Card, criteria: Mapping[str, str]) -> LabelRecord:
    item, rater, label = row.pop("item"), row.pop("rater"), row.pop("label")
    role, by = row.pop("rater_role", ""), row.pop("settled_by", "")
    criterion = row.pop("criterion", "") if criteria else ""
    round_ = row.pop("round", "") if card.rounds else ""
    round_ = round_ if any(each.name == round_ for each in card.rounds) else ""
    settles = role == ADJUDICATED or (not role and suggests_adjudicated(rater))
    kind: LabelKind = "agreed" if settles else "independent"
    how = "" if not by else "majority" if by == "majority" else "blind adjudication"
    if settles and card.rounds and not by and round_ != IMPORTED:  # It was added by hand.
        kind, how, round_ = "corrected", CORRECTION, ""
    if role != (ADJUDICATED if settles else _rater_role(card)) and (role or not card.rounds):
        row["rater_role"] = role
    return LabelRecord(
        item=item,
        criterion=criteria.get(normalise_name(criterion), criterion),
        rater=rater,
        label=label,
        kind=kind,
        how=how,
        settled_by=by,
        round=round_,
        columns={name: cell for name, cell in row.items() if cell or name == "rater_role"},
    )


def _rater_role(card: Card) -> str:
    return "human" if card.labelled_by == "human" else "reference"


def _majority(records: Iterable[LabelRecord]) -> str | None:
    """Return the commonest label, unless there is a tie for it."""
    labels = [each.label for each in records]
    votes = Counter(map(fold, labels)).most_common(2)
    if not votes or (votes[1:] and votes[0][1] == votes[1][1]):
        return None
    return next(label for label in labels if fold(label) == votes[0][0])


def _about(records: Iterable[LabelRecord], criterion: str | None) -> Iterator[LabelRecord]:
    name = normalise_name(criterion or "")
    return (each for each in records if not name or normalise_name(each.criterion) == name)
