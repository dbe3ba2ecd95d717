"""From cells of text to `Ratings`: every label is placed on the scale, or is a failure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.data.arrays import Floats, Ints, Texts
from judgekit.data.ratings import STATUSES, Rater, Ratings, Role, failure_code
from judgekit.data.scale import Scale, fold, number
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.table import plain
from judgekit.formats.verdicts import holds_verdicts
from judgekit.intake import scales, words
from judgekit.intake.coder import Coder
from judgekit.intake.raters import Cells
from judgekit.intake.reading import Reading
from judgekit.intake.sheet import Sheet

_ABSENT = -100


@dataclass(frozen=True, slots=True, eq=False)
class _Labels:
    """Cells whose distinct spellings have each been folded once."""

    cells: Cells
    which: Ints
    spellings: Texts
    folded: list[str]
    #: Each cell's failure code, or 0.
    failure: Ints

    @staticmethod
    def of(cells: Cells) -> "_Labels":
        failure = _failures(cells)
        which, spellings = pd.factorize(np.where(failure < 0, "", cells.read(cells.label)))
        return _Labels(cells, which, spellings, list(map(fold, spellings)), failure)

    def where(self, word: str) -> str:
        return self.cells.where(np.argmax(self.which == self.folded.index(word)))


def code_ratings(
    sheet: Sheet, cells: Mapping[str, Sequence[Cells]], roles: Mapping[str, Role], reading: Reading
) -> tuple[Ratings, list[str]]:
    """The ratings, and notes on what was inferred."""
    labels = {name: list(map(_Labels.of, cells[name])) for name in roles}
    reference = [part for name in roles if roles[name] != "judge" for part in labels[name]]
    judged = [part for name in roles if roles[name] == "judge" for part in labels[name]]
    used = {word for part in reference or judged for word in part.folded}
    missing = scales.missing_markers(used, reading.levels)
    seen, by_judges = _seen(reference, missing), _seen(judged, missing)
    if not (seen if reference else by_judges).counts and (
        reference or not any(p.failure.any() for p in judged)
    ):
        part = (reference or judged)[0]
        raise InputError(
            f"the column {quote(part.cells.label)} holds no labels",
            "Fill it in, or name other columns with --raters",
            where=part.cells.table.path,
        )
    if reading.levels:
        scale = scales.declared_scale(reading.scale, reading.levels)
    elif seen.counts or by_judges.counts:
        scale = scales.infer_scale(seen, by_judges, reading)
    else:
        scale = Scale("nominal")
    values = np.array(scale.values)
    if scale.continuous:
        values = np.unique(
            [n for w in seen.counts + by_judges.counts if (n := number(w)) is not None]
        )
        values = values[values >= 0] if scale.kind == "ratio" else values
    coder = Coder(scale, values, clip=reading.off_scale == "clip")
    raters = {
        name: _rater(sheet, name, roles[name], labels[name], coder, missing) for name in roles
    }
    notes = _notes(coder, seen, by_judges, _seen([*reference, *judged], [""]), missing, reading)
    return Ratings(sheet.items, scale, values, raters), notes


def _seen(parts: Sequence[_Labels], missing: Iterable[str]) -> scales.Seen:
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for part in parts:
        for word, text, count in zip(
            part.folded, part.spellings, np.bincount(part.which).tolist(), strict=True
        ):
            counts[word] += count
            spelling.setdefault(
                word,
                word
                if word[-1:].isdigit() and number(word) is not None
                else " ".join(text.split()),
            )
    for word in missing:
        del counts[word]
    return scales.Seen(
        counts,
        spelling,
        lambda word: next(part for part in parts if word in part.folded).where(word),
    )


def _failures(cells: Cells) -> Ints:
    """A failure's status outweighs any label beside it. Success with no label is a failure too."""
    if cells.status is None:
        return np.zeros(len(cells.rows), dtype=np.intp)
    which, found = pd.factorize(cells.read(cells.status))
    statuses, blank = list(map(plain, found)), cells.read(cells.label) == ""
    known = {plain(status): failure_code(status) for status in STATUSES}
    known |= dict.fromkeys(("", *words.SUCCEEDED), 0)
    unknown = np.array([status not in (*known, *words.FAILED) for status in statuses])[which]
    for at in np.flatnonzero(unknown & ~blank)[:1]:
        raise InputError(
            f"it is unclear whether a label with the status {quote(found[which[at]])} counts",
            f"Use one of: {listing(STATUSES)}",
            where=cells.where(at),
        )
    failure = np.array([known.get(status, failure_code("error")) for status in statuses])[which]
    said_ok = np.array([status == "ok" for status in statuses])[which]
    return np.where(said_ok & blank, failure_code("unparsable"), failure)


def _rater(
    sheet: Sheet,
    name: str,
    role: Role,
    parts: Sequence[_Labels],
    coder: Coder,
    missing: frozenset[str],
) -> Rater:
    codes = np.concatenate([_codes(name, role, part, coder, missing) for part in parts])
    items = np.concatenate([sheet.item_of[part.cells.table][part.cells.rows] for part in parts])
    kept = np.flatnonzero(codes != _ABSENT)

    def where(at: int) -> str:
        for part in parts:
            if at < len(part.which):
                break
            at -= len(part.which)
        return part.cells.where(at)

    for at in kept[items[kept] < 0][:1]:
        raise InputError("a label has no item id", "Fill it in, or remove the row", where=where(at))
    for at in kept[pd.Index(items[kept]).duplicated()][:1]:
        raise InputError(
            f"duplicate rating: {quote(name)} already rated item {quote(sheet.items[items[at]])} "
            f"at {where(kept[np.argmax(items[kept] == items[at])])}",
            "Keep one. If these are different items, name their key columns with --item; if "
            "different raters, name the columns with --rater-column and --label-column",
            where=where(at),
        )
    scores = None
    if role == "judge" and any(part.cells.score for part in parts):
        scores = np.concatenate([_scores(part.cells) for part in parts])[kept]
    recorded = (
        [part.cells for part in parts if holds_verdicts(part.cells.table)]
        if role == "judge"
        else []
    )
    return Rater(
        role=role,
        items=items[kept],
        codes=codes[kept],
        scores=None if scores is None or np.isnan(scores).all() else scores,
        reasons=_reasons([part.cells for part in parts])[kept] if recorded else None,
        fingerprints=_distinct(recorded, "fingerprint"),
        is_baseline=any(model.startswith("baseline/") for model in _distinct(recorded, "model")),
    )


def _reasons(parts: Sequence[Cells]) -> Texts:
    blank = (np.full(len(cells.rows), "", dtype=object) for cells in parts)
    return np.concatenate(
        [
            c.read("reason") if "reason" in c.table.columns else b
            for c, b in zip(parts, blank, strict=True)
        ]
    )


def _distinct(parts: Sequence[Cells], column: str) -> tuple[str, ...]:
    found = (value for c in parts if (name := c.table.find(column)) for value in c.read(name))
    return tuple(filter(None, dict.fromkeys(found)))


def _codes(name: str, role: Role, part: _Labels, coder: Coder, missing: frozenset[str]) -> Ints:
    codes = []
    for word, text in zip(part.folded, part.spellings, strict=True):
        if role != "judge" and word[:1] + word[-1:] == "[]" and "," in word:
            raise InputError(
                f"{quote(name)} holds a list of labels in one cell",
                "Give each rater a column or a row of their own",
                where=part.where(word),
            )
        code = (
            _ABSENT
            if word in missing
            else coder.verdict(word)
            if role == "judge"
            else coder.code(word)
        )
        if code is None:
            raise InputError(
                f"{quote(name)} gave {quote(text)}, which is not on the scale",
                choose_from(text, coder.scale.levels) if coder.scale.levels else "Use a number",
                where=part.where(word),
            )
        codes.append(code)
    fractions = [w for w in part.folded if w not in missing and (number(w) or 0) % 1]
    if coder.scale.kind == "binary" and len(fractions) > max(2, len(part.folded) / 2):
        raise InputError(
            f"{quote(name)} holds scores such as {fractions[0]}, and the scale is binary",
            f"Add a column of its verdicts, and pass --judge COL --score COL={part.cells.label}",
            where=part.where(fractions[0]),
        )
    return np.where(part.failure < 0, part.failure, np.array(codes, dtype=np.intp)[part.which])


def _scores(cells: Cells) -> Floats:
    if cells.score is None:
        return np.full(len(cells.rows), np.nan)
    which, found = pd.factorize(cells.read(cells.score))
    scores = [number(text) for text in found]
    for at, (text, score) in enumerate(zip(found, scores, strict=True)):
        if score is None and fold(text) not in words.MISSING | {"", words.MAYBE_MISSING}:
            raise InputError(
                f"the score {quote(text)} in {cells.score} is not a number",
                "Mend or blank it",
                where=cells.where(np.argmax(which == at)),
            )
    return np.array(scores, dtype=float)[which]


def _notes(
    coder: Coder,
    seen: scales.Seen,
    by_judges: scales.Seen,
    everything: scales.Seen,
    missing: frozenset[str],
    reading: Reading,
) -> list[str]:
    scale, notes = coder.scale, []
    if not (reading.levels and reading.scale):
        levels = (
            f" --levels {listing(scale.levels, between=',')}"
            if scale.levels and not reading.levels
            else ""
        )
        kind = "" if reading.scale else f" --scale {scale.kind}"
        notes += [f"Inferred{kind}{levels}."] if kind or levels else []
        if scale.kind == "nominal" and reading.scale is None and len(scale.levels) > 2:
            notes.append(
                "If the levels have an order, pass --scale ordinal and --levels in that order."
            )
    if markers := [word for word in everything.counts if word in missing]:
        shown = listing(
            f"{quote(everything.spelling[w])} ({everything.counts[w]:,})" for w in markers
        )
        notes.append(f"Read as no label: {shown}. To count one as a label, list it in --levels.")
    if not reading.levels and words.MAYBE_MISSING in seen.counts:
        notes.append("'None' was read as a label. If it means no label, give --levels without it.")
    once = [word for word, count in seen.counts.items() if count == 1]
    if (
        not reading.levels
        and len(once) in (1, 2)
        and seen.counts.total() >= 30
        and len(scale.levels) > 2
    ):
        notes.append(
            f"Check {quote(seen.spelling[once[0]])} ({seen.where(once[0])}): it is used only once."
        )
    if off := [word for word in by_judges.counts if coder.code(word) is None]:
        # A longer one may be a reply that quotes its item.
        shown_off = (
            quote(by_judges.spelling[w]) if len(w.split()) < 3 else "free text" for w in off
        )
        fate = (
            "clipped where they lie beyond it"
            if reading.off_scale == "clip"
            else "counted as failures"
        )
        notes.append(
            f"Judges' labels off the scale were {fate}: "
            f"{listing(dict.fromkeys(shown_off), 4)} "
            f"(first at {by_judges.where(off[0])})."
            + ("" if reading.levels else " If they belong to it, pass --levels.")
        )
    return notes
