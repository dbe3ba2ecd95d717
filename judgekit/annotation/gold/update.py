"""Adding a round's labels, or an imported table's, to a gold set."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from judgekit.annotation.gold.gold_set import DRAW_COLUMNS, GoldSet
from judgekit.annotation.gold.version import NextVersion
from judgekit.annotation.rounds import Item
from judgekit.dataset.criteria import CRITERION
from judgekit.dataset.label_history import LabelHistory, Row
from judgekit.dataset.split import split_people
from judgekit.errors import plural, quote
from judgekit.formats.gold_checks import ITEMS
from judgekit.formats.gold_set import Addition, Card, LabelRecord
from judgekit.formats.json import as_json_lines
from judgekit.formats.pool import frame_file, frame_text
from judgekit.formats.table import normalise_name
from judgekit.formats.text import read_lines

_OWN_COLUMNS = {"item", "person", *DRAW_COLUMNS, "rater", "label", "raterrole", "settledby"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    """The labelled items that a round or an import adds to a gold set."""

    added: Addition
    #: The card for a gold set that has none yet.
    card: Card
    #: The name and the text of the rubric's file.
    rubric_file: tuple[str, str] | None
    #: False if that wording may be out of date, so that it should not displace a known one.
    is_newest: bool = True
    items: Sequence[Item]
    #: All of its labels, each rater's in order. Those that the history has are not added again.
    labels: Sequence[LabelRecord]
    comments: Sequence[Row] = ()
    #: By item, the columns of design.csv that annotators filled in, which a later close updates.
    findings: Mapping[str, Row] = field(default_factory=dict)
    #: The sampling frame, by item, with each one's stratum and inclusion probability.
    frame: pd.DataFrame
    #: False if the frame holds only the sample, whose probabilities are then used as they are.
    lists_pool: bool = True
    #: Each judge's verdicts, as lines of JSON.
    verdicts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: People whose side of the split is already fixed.
    sides: Mapping[str, str] = field(default_factory=dict)
    test_share: float = 0.5
    seed: int = 0
    #: Any other files, such as a README.
    files: Mapping[str, str] = field(default_factory=dict)


def add_batch(gold: GoldSet, batch: Batch) -> list[str]:
    """Write the gold set's next version, unless nothing would change. Return any warnings.

    The caller holds the folder's lock. A round that is added again adds only what is new.
    """
    version = NextVersion(gold, batch.card)
    before = next((each for each in version.card.rounds if each.id == batch.added.id), None)
    added = batch.added.model_copy(
        update={"name": _unique_name(gold, batch.added), "retired": before and before.retired}
    )
    if batch.rubric_file:
        added.guidance = version.use_guidance(
            *batch.rubric_file, added.drawn_at, is_newest=batch.is_newest, is_first=not before
        )
    version.set_round(added)
    known = [record for record in version.records if record.round == added.name]
    origin = {"round": added.name, "guidance": added.guidance or ""}
    new = version.record(
        each.model_copy(update=origin) for each in _unrecorded(known, batch.labels)
    )

    design, items = _item_rows(gold, batch, added.name)
    _set_split(design, gold, batch)
    if batch.lists_pool:
        version.files[frame_file(added.name)] = frame_text(batch.frame)
        version.set_design(design, {**gold.frames, added.id: batch.frame})
    else:
        version.set_weighted_design(design, batch.frame)
    version.files |= batch.files
    if any(len(row) > 1 for row in items.values()):
        version.files[ITEMS] = as_json_lines(items.get(item, {"item": item}) for item in design)
    if comments := _with_comments(gold.rows("comments.jsonl"), batch.comments, added.name):
        version.files["comments.jsonl"] = as_json_lines(comments)
    for name, lines in batch.verdicts.items():
        criteria = _merge_verdicts(gold.folder / "verdicts" / f"{name}.jsonl", lines)
        if kept := [rows[item] for item in design for rows in criteria if item in rows]:
            version.files[f"verdicts/{name}.jsonl"] = as_json_lines(kept)
    version.save()
    return list(_warnings(version.history, added, new))


def _unrecorded(known: Sequence[LabelRecord], given: Sequence[LabelRecord]) -> list[LabelRecord]:
    """Return those of a round's labels that its records in the history lack.

    A rater has one independent label in a round, so whatever follows it is a revision.
    """
    earlier, now = _by_rater(known), _by_rater(given)
    new = []
    for key, own in now.items():
        if not (recorded := earlier.get(key)):
            new += own
            continue
        rest = iter(recorded)  # The search goes on from its last match.
        lacking = [each for each in own if not any(_is_same(old, each) for old in rest)]
        if not lacking and not _is_same(recorded[-1], own[-1]):
            lacking = own[-1:]
        new += [r if r.settles else r.model_copy(update={"kind": "revised"}) for r in lacking]
    return new


def _by_rater(
    records: Iterable[LabelRecord],
) -> dict[tuple[str, str, str, bool], list[LabelRecord]]:
    by_rater = defaultdict(list)
    for record in records:
        if record.kind != "corrected":
            by_rater[record.item, record.criterion, record.rater, record.picked].append(record)
    return by_rater


def _is_same(old: LabelRecord, new: LabelRecord) -> bool:
    """Compare two records. Their reasons count only for settled labels that the history took in."""
    same_reason = old.reason == new.reason or not (old.version and old.settles)
    return same_reason and (old.label, old.settled_by) == (new.label, new.settled_by)


def _with_comments(old: Sequence[Row], new: Sequence[Row], name: str) -> list[Row]:
    rows = [*old, *({**row, "round": name} for row in new)]
    return list({tuple(sorted(row.items())): row for row in rows}.values())


def _warnings(history: LabelHistory, added: Addition, new: Sequence[LabelRecord]) -> Iterator[str]:
    """Say which of a round's new labels are not in the figures as one might expect."""
    if added.retired is not None:
        yield f"The round {added.name} is retired, so its labels are kept and enter no figure."
        return
    if (own := history.version_of(added.guidance)) < (current := len(history.card.guidance)):
        yield f"This round was labelled under guidance {own}. Guidance {current} stays current."
    others = {
        (each.item, each.criterion, each.rater)
        for each in history.live
        if each.kind == "independent" and each.round != added.name
    }
    repeats = sum(r.kind == "independent" and (r.item, r.criterion, r.rater) in others for r in new)
    if repeats and not any(each.relabels for each in history.rounds):
        yield (
            f"In {plural(repeats, 'case')} an annotator labelled one item in two rounds. The "
            "figures use the label under the newer guidance, or else the one that came in later."
        )
    touched = {(record.item, record.criterion) for record in new}
    if overruled := [key for key in history.overruled() if key in touched]:
        yield (
            f"An earlier correction still settles {plural(len(overruled), 'item')}, such as "
            f"{quote(overruled[0][0])}, on which the labels say otherwise. To change that, "
            "correct it again."
        )


def _unique_name(gold: GoldSet, added: Addition) -> str:
    """Return the name that the round was added under before, or one that no other round has."""
    names = {each.id: each.name for each in gold.rounds}
    is_taken = added.name.casefold() in map(str.casefold, names.values())
    return names.get(added.id, f"{added.name}-{added.id}" if is_taken else added.name)


def _item_rows(gold: GoldSet, batch: Batch, name: str) -> tuple[dict[str, Row], dict[str, Row]]:
    """Return the rows of design.csv and of items.jsonl. Columns of prose go in the latter."""
    design, items = {item: dict(row) for item, row in gold.design.items()}, dict(gold.items)
    new, own_columns = batch.items, _OWN_COLUMNS | ({CRITERION} if batch.card.criteria else set())
    prose = {column for row in items.values() for column in row}
    long = {column for item in new for column, text in item.columns.items() if _is_prose(text)}
    for item in new:
        if item.item in design:
            continue
        person = {"person": item.person} if item.person else {}
        design[item.item] = {
            "item": item.item,
            **person,
            **dict.fromkeys(DRAW_COLUMNS, ""),
            "round": name,
        }
        items[item.item] = {"item": item.item, **item.slots}
        taken = own_columns | set(map(normalise_name, item.slots))
        for column, text in item.columns.items():
            own = f"source_{column}" if normalise_name(column) in taken else column
            (items if own in prose or column in long else design)[item.item][own] = text
    for key, findings in batch.findings.items():
        row = design[key]
        is_own = row.get("round") == name  # A blank replaces only what the same round found before.
        row |= {k: text for k, text in findings.items() if text or (is_own and k in row)}
    return design, items


def _is_prose(text: str) -> bool:
    return len(text) > 40 or len(text.split()) > 3 or not text.isprintable()


def _set_split(design: Mapping[str, Row], gold: GoldSet, batch: Batch) -> None:
    people = [row.get("person", item) for item, row in design.items()]
    known = {
        row.get("person", item): row["split"]
        for item, row in gold.design.items()
        if row.get("split")
    }
    sides = split_people(people, {**batch.sides, **known}, batch.test_share, batch.seed)
    for row, person in zip(design.values(), people, strict=True):
        row["split"] = sides[person]


def _merge_verdicts(path: Path, lines: Sequence[str]) -> list[dict[str, Row]]:
    """Merge a judge's new verdicts with its stored ones, unless the judge has changed.

    Returns each question's verdicts, by item.
    """
    old, new = (
        {(row.get(CRITERION), row["item"]): row for row in map(json.loads, filter(str.strip, each))}
        for each in (read_lines(path) if path.is_file() else (), lines)
    )
    rows = [*old.values(), *new.values()]
    fingerprints = {(row.get(CRITERION), row.get("fingerprint")) for row in rows}
    agree = all(old[key]["label"] == new[key]["label"] for key in old.keys() & new.keys())
    is_same = agree and len(fingerprints) == len(dict(fingerprints))
    merged = defaultdict[str | None, dict[str, Row]](dict)
    for (criterion, item), row in ((old if is_same else {}) | new).items():
        merged[criterion][item] = row
    return list(merged.values())
