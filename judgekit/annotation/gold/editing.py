"""Changing a gold set other than by a round: corrections, retirements and edits made by hand."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

import pandas as pd

from judgekit.annotation.gold.gold_set import GoldSet, check_files, scales_in
from judgekit.annotation.gold.version import NextVersion
from judgekit.annotation.rounds import questions_of
from judgekit.data.design import purpose
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.data.scale import fold, format_number, parse_number
from judgekit.dataset.label_history import LabelHistory, records_in
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.folder import lock_folder
from judgekit.formats.gold_checks import DESIGN, HISTORY, ITEMS, RATINGS, check_lists
from judgekit.formats.gold_set import CORRECTION, Addition, Card, LabelRecord
from judgekit.formats.paths import bundled_gold_sets
from judgekit.formats.read import read
from judgekit.formats.table import normalise_name
from judgekit.report.result import command


@contextmanager
def open_for_editing(folder: Path, *, adopting: bool = False) -> Iterator[GoldSet]:
    """Read a gold set, and hold the lock on its folder until the block ends."""
    for name, bundled in bundled_gold_sets().items():
        if folder.resolve() == bundled.resolve():
            copy = command("gold", "import", name, "-o", f"my-{name}")
            raise InputError("a bundled gold set cannot be changed", f"Run {copy}", where=name)
    with lock_folder(folder):
        yield GoldSet(folder, adopting=adopting)


def correct(
    gold: GoldSet, item: str, label: str, *, criterion: str | None, reason: str, by: str
) -> LabelRecord:
    """Record an item's true label, and return the record."""
    version = NextVersion(gold)
    history, criterion = version.history, _find_criterion(version.card, criterion)
    if item not in history.items:
        if item in gold.design and history.retired:
            problem = f"{quote(item)} is in no figure, since only a retired round labelled it"
            raise InputError(problem, "Have it labelled again with --relabel", where=gold.folder)
        remedy = choose_from(item, history.items)
        raise InputError(f"it has no labelled item {quote(item)}", remedy, where=gold.folder)
    if not (standing := history.standing.get((item, criterion))):
        problem = f"{quote(item)} has no label for {criterion} to correct"
        raise InputError(problem, "Have it labelled in a round", where=gold.folder)
    label = _spell_label(gold, criterion, label, gold.folder)
    record = _correction(history, item, criterion, label, reason, by)
    said = attrgetter("kind", "label", "reason", "settled_by")
    if standing.settled and said(standing.settled) == said(record):
        return standing.settled
    version.record([record])
    version.save()
    return record


def _correction(
    history: LabelHistory, item: str, criterion: str, label: str, reason: str, by: str
) -> LabelRecord:
    return LabelRecord(
        item=item,
        criterion=criterion,
        rater=history.settler,
        label=label,
        kind="corrected",
        how=CORRECTION,
        settled_by=by,
        reason=reason,
        at=datetime.now(UTC),
        guidance=history.card.guidance[-1].id if history.card.guidance else "",
    )


def _find_criterion(card: Card, name: str | None) -> str:
    names = {normalise_name(each): each for each in scales_in(card)}
    if (found := names.get(normalise_name(name or ""))) is not None:
        return found
    if not card.criteria:
        raise InputError("this gold set has one question", "Leave out --criterion")
    if not name:
        remedy = f"Pass --criterion with one of: {listing(names.values())}"
        raise InputError("this gold set has several criteria", remedy)
    raise InputError(f"{quote(name)} is not one of its criteria", choose_from(name, names.values()))


def _spell_label(gold: GoldSet, criterion: str, label: str, where: object) -> str:
    """Return a label as the set's scale spells it, or refuse one that is not on the scale."""
    _, levels = scales_in(gold.required_card())[criterion]
    if not levels and (number := parse_number(label)) is not None:
        return format_number(number)
    allowed = [*levels]
    if fold(label) not in map(fold, levels):
        rubric = gold.current_rubric()
        if not rubric or questions_of(rubric)[criterion].not_applicable:
            allowed.append(NOT_APPLICABLE)
    if spelt := {fold(each): each for each in allowed}.get(fold(label)):
        return spelt
    remedy = f"Use one of: {listing(allowed)}" if levels else "Give a number"
    raise InputError(f"{quote(label)} is not on the scale", remedy, where=where)


def retire(gold: GoldSet, name: str, reason: str) -> Addition:
    """Take a round out of the figures, weight the other items anew, and return its entry."""
    version = NextVersion(gold)
    rounds = {each.name: each for each in version.card.rounds}
    if not (added := rounds.get(name) or rounds.get(Path(name).name)):
        remedy = choose_from(name, rounds) if rounds else "It was not made from rounds"
        raise InputError(f"it has no round {quote(name)}", remedy, where=gold.folder)
    version.set_round(added := added.model_copy(update={"retired": reason}))
    history = version.history
    if len(history.items) == len(history.picked):
        raise InputError(
            f"without {added.name} it would have no sample left",
            "Close another round first, or start a new gold set",
            where=gold.folder,
        )
    _check_rest_stands_in(gold, added, history)
    version.set_design(gold.design, gold.frames)
    version.save()
    return added


def _check_rest_stands_in(gold: GoldSet, added: Addition, history: LabelHistory) -> None:
    """Refuse to retire a round that took all of a stratum: no later round could draw from it."""
    frames = (gold.frames[each.id] for each in history.rounds)
    pool = pd.concat(frame[frame["chance"] > 0] for frame in frames).index
    own = gold.frames[added.id]
    own = own[own.index.isin(pool)]
    is_gone = own.index.isin(gold.design.keys() - history.items)
    for stratum, all_gone in pd.Series(is_gone).groupby(own["stratum"].to_numpy()).all().items():
        if all_gone and not purpose(str(stratum)):
            raise InputError(
                f"{added.name} took every item of the stratum {quote(stratum)}, so nothing else "
                "can speak for that part of the pool",
                "First have its items labelled again, with judgekit round new --relabel",
                where=gold.folder,
            )


@dataclass(frozen=True, slots=True, kw_only=True)
class Adopted:
    """What became of the edits that were made by hand."""

    #: The files that had been edited.
    files: Sequence[str]
    #: The labels that were added to the history.
    recorded: Sequence[LabelRecord] = ()
    #: The labels that ratings.csv had lost, and has again.
    restored: Sequence[LabelRecord] = ()
    #: The items that left a set with no history, since they have no label.
    dropped: Sequence[str] = ()
    #: Whether the design's strata and chances were worked out again.
    reweighted: bool = False


def adopt(gold: GoldSet, reason: str, by: str) -> Adopted:
    """Take the edits that were made by hand into a set that was opened with ``adopting``.

    In ratings.csv, a new or changed settled label becomes a correction, and a new rater's label is
    recorded as independent. A rater's changed label counts as a revision does, and their
    independent label is put back, as are deleted rows. Edits to design.csv and items.jsonl are kept
    if no item is missing, but strata and inclusion probabilities are recomputed from the frames.
    No other file can be adopted.
    """
    card, folder = gold.required_card(), gold.folder
    version, edited = NextVersion(gold), gold.edited_files()
    recorded, restored = list[LabelRecord](), list[LabelRecord]()
    if RATINGS in edited:
        recorded, restored = _edits(gold, reason, by)
        version.record(recorded)
    live, known = version.history.items, {record.item for record in version.records}
    check_lists(read(folder / DESIGN), live, RATINGS if card.checksums is None else HISTORY)
    if (folder / ITEMS).is_file():
        check_lists(read(folder / ITEMS), live, DESIGN)
    check_files(gold, card, version.history)
    has_frames = card.rounds and all(gold.frame_path(each).is_file() for each in card.rounds)
    dropped = [item for item in gold.design if item not in known] if has_frames else []
    if reweighted := bool(has_frames and (dropped or DESIGN in edited)):
        version.set_design(gold.design, gold.frames)
    version.save(adopted=edited)
    return Adopted(
        files=edited, recorded=recorded, restored=restored, dropped=dropped, reweighted=reweighted
    )


def _edits(gold: GoldSet, reason: str, by: str) -> tuple[list[LabelRecord], list[LabelRecord]]:
    """Compare ratings.csv with the history. Return the new records, and the labels that it lost."""
    history, path = gold.history, gold.folder / RATINGS
    typed = records_in(read(path), history.card) if path.is_file() and path.stat().st_size else []
    standing = {_key(r): r for each in history.standing.values() for r in each.records}
    of_item, new = {item: each for (item, _), each in history.standing.items()}, {}
    for row in typed:
        before = standing.get(_key(row))
        if before and fold(before.label) == fold(row.label):
            continue
        where = f"{path}, the row of {quote(row.item)} and {quote(row.rater)}"
        if row.item not in of_item:
            remedy = "Remove the row: an item needs a round, which gives it its weight"
            raise InputError("this is not one of the set's items", remedy, where=where)
        criterion = _find_criterion(history.card, row.criterion)
        label = _spell_label(gold, criterion, row.label, where)
        record = _correction(history, row.item, criterion, label, reason, row.settled_by or by)
        if before and before.settles:
            record.settled_by = by
        if not row.settles:  # A rater's label goes with the others of its item.
            own = (
                before or history.standing.get((row.item, criterion), of_item[row.item]).records[0]
            )
            record = record.model_copy(
                update={
                    "rater": row.rater,
                    "kind": "corrected" if before else "independent",
                    "how": "",
                    "settled_by": "",
                    "round": own.round,
                    "guidance": own.guidance,
                    "picked": own.picked,
                    "columns": row.columns,
                }
            )
        new[_key(row)] = record
    present = set(map(_key, typed))
    return list(new.values()), [record for key, record in standing.items() if key not in present]


def _key(record: LabelRecord) -> tuple[str, str, str | None]:
    return record.item, record.criterion, None if record.settles else record.rater
