"""Coding cells of text as `Ratings`: each label gets its position on the scale.

A reference label that is off the scale is an error. A judge's is a failed judgement, which has a
negative code. A judge's number between two levels, such as the mean of several tries, is a score:
its label is the nearest level, and the number is kept.
"""

import shlex
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from judgekit.data.arrays import Floats, Ints, Texts, first
from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.data.ratings import USAGE, Rater, Ratings, Role, failure_code
from judgekit.data.scale import Scale, fold, format_number, parse_number
from judgekit.dataset.error_codes import spreadsheet_errors
from judgekit.dataset.heuristics import (
    BLANKS_OR_NONE,
    MAYBE_MISSING,
    polarity,
    suggests_criterion,
    vote_outcomes,
)
from judgekit.dataset.infer_columns import RaterCells
from judgekit.dataset.infer_scale import LabelCounts, infer_scale
from judgekit.dataset.item_ids import ROUNDED_REMEDY, is_rounded
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.labels import FactorisedLabels, read_labels
from judgekit.dataset.score_columns import ScoresNotVerdictsError, read_scores, score_columns
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.table import map_distinct
from judgekit.formats.verdicts import holds_verdicts

#: The code of a cell with no label, until such cells are dropped. It is below every failure code.
_NO_LABEL = -100
#: A note lists no more levels than this.
_MOST_LISTED = 12
_FIT_INSTEAD = " If they are scores on another scale, use judgekit calibrate --fit-threshold."


class LabelEncoder:
    """Gives a label its code on a scale, however it is spelt.

    The code is a position among the scale's levels or, on a continuous scale, among ``values``.
    A judge's number between two grades gets the code of the nearer, or if midway of the greater.
    With ``clip``, one beyond the scale gets the code of the nearer end. With two columns of
    ``systems``, any known spelling of a vote gets the code of the first level that means the same.
    """

    def __init__(
        self, scale: Scale, values: Floats, *, clip: bool = False, systems: Sequence[str] = ()
    ) -> None:
        self.scale, self._clip = scale, clip
        self._levels = list(
            map(fold, scale.levels) if scale.levels else map(format_number, values.tolist())
        )
        self._codes = {level: code for code, level in enumerate(self._levels)}
        self._systems = systems if len(systems) == 2 else ()
        self._code_of_side: dict[int, int] = {}
        sides = polarity(self._levels) if len(self._levels) == 2 and not scale.numeric else None
        if sides and sides[self._levels[0]] != sides[self._levels[1]]:
            self._code_of_side = {sides[level]: code for level, code in self._codes.items()}

    def code(self, label: str) -> int | None:
        """Return the code of a folded label, or None. On a yes/no scale, TRUE and 1 mean yes."""
        if label in self._codes:
            return self._codes[label]
        if self._systems:
            votes = vote_outcomes([*self._levels, label], self._systems)
            alike = (code for level, code in self._codes.items() if votes[level] == votes[label])
            return next(alike, None) if len(votes) > len(self._levels) else None
        if self._code_of_side and (sides := polarity([*self._levels, label])):
            return self._code_of_side[sides[label]]
        return None

    def code_verdict(self, label: str) -> int:
        """Return the code of a judge's folded label, or a failure code if it is off the scale."""
        if (code := self.code(label)) is not None:
            return code
        if (value := self.between_grades(label)) is not None:
            return self._code_of_number[self._grades[bisect_right(self._midpoints, value)]]
        if self._clip and self._code_of_number and (value := parse_number(label)) is not None:
            clipped = min(max(value, self._range[0]), self._range[1])
            if clipped != value:
                return self._code_of_number[clipped]
        return failure_code("off_scale")

    def between_grades(self, label: str) -> float | None:
        """Return the number in a folded label, if it lies between two levels of a graded scale."""
        if not self._grades or label in self._codes or (value := parse_number(label)) is None:
            return None
        return value if self._grades[0] < value < self._grades[-1] else None

    def unrounded(self, parts: Sequence[FactorisedLabels], codes: Ints) -> Floats | None:
        """Return each cell's place among `Scale.values`, or None if all are levels or failures."""
        if not self._grades:
            return None
        between = [np.array([*map(self.between_grades, part.folded)], float) for part in parts]
        if all(np.isnan(numbers).all() for numbers in between):
            return None
        numbers = np.concatenate([n[part.indices] for n, part in zip(between, parts, strict=True)])
        values = np.array(self.scale.values)
        at_grades = values[[self._code_of_number[grade] for grade in self._grades]]
        of_levels = np.where(codes >= 0, values[np.maximum(codes, 0)], np.nan)
        return np.where(np.isnan(numbers), of_levels, np.interp(numbers, self._grades, at_grades))

    @cached_property
    def _grades(self) -> list[float]:
        """The levels from the least, if they are numbers in order on a graded scale."""
        if not self.scale.graded or self.scale.continuous:
            return []
        numbers = list(self._code_of_number)
        in_order = len(numbers) == len(self._levels) and sorted(numbers) in (numbers, numbers[::-1])
        return sorted(numbers) if in_order else []

    @cached_property
    def _midpoints(self) -> list[float]:
        return [round((low + high) / 2, 12) for low, high in pairwise(self._grades)]

    @cached_property
    def _code_of_number(self) -> dict[float, int]:
        return {
            n: code for level, code in self._codes.items() if (n := parse_number(level)) is not None
        }

    @cached_property
    def _range(self) -> tuple[float, float]:
        return min(self._code_of_number), max(self._code_of_number)


def code_ratings(
    joined: JoinedTables,
    cells: Mapping[str, Sequence[RaterCells]],
    roles: Mapping[str, Role],
    options: TableOptions,
) -> tuple[Ratings, list[str], list[str]]:
    """Settle the scale, and code on it the labels of every rater who has a role.

    Return the ratings, notes on what was inferred, and warnings.

    Raises
    ------
    InputError
        If there are no labels, a reference label is off the scale, a label has no item, or a
        rater labelled an item twice.
    """
    scored = {}
    if options.fits_thresholds and "reference" in roles.values():
        scored = score_columns({n: cells[n] for n in roles if roles[n] == "judge"}, options)
    labels = read_labels(cells, {n: role for n, role in roles.items() if n not in scored}, options)
    by_reference, by_judges = labels.reference, labels.judges
    if labels.sets and len(labels.sets.counts) > 2 and not options.scale and not options.levels:
        scale = infer_scale(labels.sets, by_judges, replace(options, scale="nominal"))
    else:
        scale = infer_scale(by_reference, by_judges, options)
    values = np.array(scale.values)
    if scale.continuous:
        numbers = map(parse_number, by_reference.counts + by_judges.counts)
        values = np.unique([n for n in numbers if n is not None])
        values = values[values >= 0] if scale.kind == "ratio" else values
    encoder = LabelEncoder(scale, values, clip=options.off_scale == "clip", systems=options.systems)
    raters = {
        name: _code_rater(joined, name, role, scored[name], encoder, None)
        if name in scored
        else _code_rater(joined, name, role, labels.by_rater[name], encoder, labels.missing)
        for name, role in roles.items()
    }
    notes = [
        *_scale_notes(scale, options, are_sets=bool(labels.sets)),
        *labels.notes,
        *_unused_level_notes(encoder, by_reference, by_judges, options),
        *_label_notes(scale, by_reference, labels.markers, options),
        *_off_scale_notes(encoder, by_judges, options),
    ]
    return Ratings(joined.items, scale, values, raters), notes, list(labels.warnings)


# Coding one rater


def _code_rater(
    joined: JoinedTables,
    name: str,
    role: Role,
    parts: Sequence[FactorisedLabels],
    encoder: LabelEncoder,
    missing: frozenset[str] | None,
) -> Rater:
    """Code one rater. ``missing`` has the spellings of no label, or is None for a score column."""
    sources, scores, unrounded = [part.cells for part in parts], None, None
    if missing is None:
        codes, scores = read_scores(parts, len(encoder.scale.levels), _NO_LABEL)
    else:
        codes = np.concatenate([_label_codes(name, role, part, encoder, missing) for part in parts])
        unrounded = encoder.unrounded(parts, codes) if role == "judge" else None
    items = np.concatenate([joined.item_of[cells.table][cells.rows] for cells in sources])
    kept = np.flatnonzero(codes != _NO_LABEL)

    def where(at: int) -> str:
        for cells in sources:
            if at < len(cells.rows):
                break
            at -= len(cells.rows)
        return cells.where(at)

    if (at := first(kept[items[kept] < 0])) is not None:
        raise InputError("a label has no item id", "Fill it in, or remove the row", where=where(at))
    if (at := first(kept[pd.Index(items[kept]).duplicated()])) is not None:
        if is_rounded(item := joined.items[items[at]]):
            problem = f"a spreadsheet has rounded the ids, so that several are {quote(item)}"
            raise InputError(problem, ROUNDED_REMEDY, where=where(at))
        column = next(filter(suggests_criterion, sources[0].table.columns), None)
        raise InputError(
            f"duplicate rating: {quote(name)} already rated item {quote(joined.items[items[at]])} "
            f"at {where(kept[np.argmax(items[kept] == items[at])])}",
            (
                f"If each row is one criterion, pass --criterion {shlex.quote(column)}. "
                if column
                else ""
            )
            + "Keep one. If these are different items, name their key columns with --item; if "
            "different raters, name the columns with --rater-column and --label-column",
            where=where(at),
        )
    if role != "judge":
        return Rater(role=role, items=items[kept], codes=codes[kept])
    if any(cells.score for cells in sources):
        scores = np.concatenate(list(map(_scores, sources)))
        scores = None if np.isnan(scores[kept]).all() else scores
    if scores is None and unrounded is not None:
        scores = unrounded * encoder.scale.direction
    verdict_files = [cells for cells in sources if holds_verdicts(cells.table)]
    models = _distinct_values(verdict_files, "model")
    has_usage = any(name in cells.table.columns for cells in verdict_files for name in USAGE)
    return Rater(
        role=role,
        items=items[kept],
        codes=codes[kept],
        scores=None if scores is None else scores[kept],
        unrounded=None if unrounded is None else unrounded[kept],
        reasons=np.concatenate(list(map(_reasons, sources)))[kept] if verdict_files else None,
        fingerprints=_distinct_values(verdict_files, "fingerprint"),
        usage=np.concatenate(list(map(_usage, sources)))[kept] if has_usage else None,
        models=models,
        versions=_distinct_values(verdict_files, "model_version"),
        is_baseline=any(model.startswith("baseline/") for model in models),
    )


def _label_codes(
    name: str, role: Role, part: FactorisedLabels, encoder: LabelEncoder, missing: frozenset[str]
) -> Ints:
    """Return each cell's code: a level's, a failure's or `_NO_LABEL`."""
    scale, encode = encoder.scale, encoder.code_verdict if role == "judge" else encoder.code
    codes = []
    for label, text in zip(part.folded, part.spellings, strict=True):
        if role != "judge" and label[:1] + label[-1:] == "[]" and "," in label:
            raise InputError(
                f"{quote(name)} holds a list of labels in one cell",
                "Give each rater a column or a row of their own",
                where=part.where(label),
            )
        code = _NO_LABEL if label in missing else encode(label)
        if code is None:
            raise InputError(
                f"{quote(name)} gave {quote(text)}, which is not on the scale",
                choose_from(text, scale.levels) if scale.levels else "Use a number",
                where=part.where(label),
            )
        codes.append(code)
    if scale.kind == "binary":
        fractions = [w for w in part.folded if w not in missing and (parse_number(w) or 0) % 1]
        if len(fractions) > max(2, len(part.folded) / 2):
            raise ScoresNotVerdictsError.of(name, part, fractions[0])
    return np.where(part.failures < 0, part.failures, np.array(codes, dtype=np.intp)[part.indices])


def _scores(cells: RaterCells) -> Floats:
    """Return the score beside each label, or NaN where there is none."""
    if cells.score is None:
        return np.full(len(cells.rows), np.nan)
    indices, spellings = pd.factorize(cells.read(cells.score))
    scores = [parse_number(text) for text in spellings]
    blanks = BLANKS_OR_NONE | set(map(fold, spreadsheet_errors(spellings)))
    for at, (text, score) in enumerate(zip(spellings, scores, strict=True)):
        if score is None and fold(text) not in blanks:
            raise InputError(
                f"the score {quote(text)} in {cells.score} is not a number",
                "Mend or blank it",
                where=cells.where(np.argmax(indices == at)),
            )
    return np.array(scores, dtype=float)[indices]


def _reasons(cells: RaterCells) -> Texts:
    if "reason" in cells.table.columns:
        return cells.read("reason")
    return np.full(len(cells.rows), "", dtype=object)


def _usage(cells: RaterCells) -> Floats:
    usage = np.full((len(cells.rows), len(USAGE)), np.nan)
    for at, name in enumerate(USAGE):
        if name in cells.table.columns:
            usage[:, at] = map_distinct(parse_number, cells.read(name), float)
    return usage


def _distinct_values(parts: Sequence[RaterCells], column: str) -> tuple[str, ...]:
    columns = (cells.read(name).tolist() for cells in parts if (name := cells.table.find(column)))
    return tuple(filter(None, dict.fromkeys(chain.from_iterable(columns))))


# Notes for the report


def _scale_notes(scale: Scale, options: TableOptions, *, are_sets: bool) -> Iterator[str]:
    """Yield the flags that would declare whatever was inferred of the scale."""
    flags = [] if options.scale else [f"--scale {scale.kind}"]
    if scale.levels and not options.levels:
        shown = (*scale.levels[:_MOST_LISTED], "...")[: len(scale.levels)]
        flags.append(as_flag("--levels", shown))
    if flags:
        yield f"Inferred {' '.join(flags)}."
    may_be_ordered = options.scale is None and not are_sets and len(options.systems) < 2
    if scale.kind == "nominal" and len(scale.levels) > 2 and may_be_ordered:
        yield "If the levels have an order, pass --scale ordinal and --levels in that order."


def _unused_level_notes(
    encoder: LabelEncoder, reference: LabelCounts, judges: LabelCounts, options: TableOptions
) -> Iterator[str]:
    """Yield a note on the levels that were inferred though nobody used them."""
    levels = () if options.levels else encoder.scale.levels
    used = set(map(encoder.code, chain(reference.counts, judges.counts))) if levels else set()
    if unused := [level for code, level in enumerate(levels) if code not in used]:
        rest = [level for level in levels if level not in unused]
        note = f"Nobody used {listing(map(quote, unused))}, which the inferred scale includes."
        if len(rest) > 1:
            note += f" If the scale has no such level, pass {as_flag('--levels', rest)}."
        yield note


def _label_notes(
    scale: Scale, reference: LabelCounts, markers: LabelCounts, options: TableOptions
) -> Iterator[str]:
    """Yield notes on the ``markers`` that were read as no label, and on labels that may be none."""
    if markers.counts:
        shown = listing(f"{quote(markers.spelling[w])} ({n:,})" for w, n in markers.counts.items())
        yield f"Read as no label: {shown}. To count one as a label, list it in --levels."
    if options.levels:
        return
    if MAYBE_MISSING in reference.counts:
        yield "'None' was read as a label. If it means no label, give --levels without it."
    once = [label for label, count in reference.counts.items() if count == 1]
    if len(once) in (1, 2) and reference.counts.total() >= 30 and len(scale.levels) > 2:
        shown, place = quote(reference.spelling[once[0]]), reference.where(once[0])
        yield f"Check {shown} ({place}): it is used only once."


def _off_scale_notes(
    encoder: LabelEncoder, judges: LabelCounts, options: TableOptions
) -> Iterator[str]:
    others = [label for label in judges.counts if encoder.code(label) is None]
    between = {w: judges.counts[w] for w in others if encoder.between_grades(w) is not None}
    if example := next(iter(between), None):
        yield (
            f"Judges' numbers between two levels were read as scores ({sum(between.values()):,}, "
            f"first {float(example):.3g} at {judges.where(example)}). The label is the nearest "
            "level; means, correlations and AUROC use the number itself."
        )
    if not (off_scale := [label for label in others if label not in between]):
        return
    # A label of several words may be a reply that quotes its item, so it is not shown.
    shown = (quote(judges.spelling[w]) if len(w.split()) < 3 else "free text" for w in off_scale)
    clip = options.off_scale == "clip"
    treatment = "clipped where they lie beyond it" if clip else "counted as failures"
    yield (
        f"Judges' labels off the scale were {treatment}: {listing(dict.fromkeys(shown), 4)} "
        f"(first at {judges.where(off_scale[0])})."
        + ("" if options.levels else " If they belong to it, pass --levels.")
        + (_FIT_INSTEAD if sum(parse_number(w) is not None for w in off_scale) > 4 else "")
    )
