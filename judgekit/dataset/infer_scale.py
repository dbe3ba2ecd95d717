"""Inferring the scale from the labels that were used.

`infer_scale` first chooses whose labels define the scale, and then takes the first of these that
fits them:

1. a known binary scale, such as fail and pass;
2. numbers: binary, ordinal on an evenly spaced grid, or else interval;
3. words: binary if there are two, and otherwise nominal.

A stray label would become a level of its own and change every figure, so a number far from the
rest, a word among numbers and a near miss of a common label are refused.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np

from judgekit.data.arrays import Floats
from judgekit.data.options import TableOptions
from judgekit.data.scale import MAX_LEVELS, Kind, Scale, fold, format_number, parse_number
from judgekit.dataset.heuristics import (
    BLANKS,
    BLANKS_OR_NONE,
    opposite,
    polarity,
    vote_outcomes,
)
from judgekit.errors import InputError, listing, quote

#: The most levels that an inferred grid of numbers may have, which allows 0 to 100 in fives.
_MAX_GRADES = 21


@dataclass(frozen=True, slots=True)
class LabelCounts:
    """The labels that some raters used. Every field is keyed by the folded label."""

    counts: Counter[str]
    #: How each is to be shown.
    spelling: Mapping[str, str]
    #: Gives the file and row where a label first occurs.
    where: Callable[[str], str]

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        return LabelCounts(
            self.counts + other.counts,
            {**other.spelling, **self.spelling},
            lambda label: (self if label in self.counts else other).where(label),
        )


def missing_markers(used: Collection[str], declared: Sequence[str]) -> frozenset[str]:
    """Return the folded spellings that stand for no label. A declared level is never among them."""
    levels = set(map(fold, declared))
    rest = levels or set(used) - BLANKS_OR_NONE
    closed = levels or polarity(rest) or all(parse_number(label) is not None for label in rest)
    return (BLANKS_OR_NONE if closed else BLANKS) - levels


def infer_scale(reference: LabelCounts, judges: LabelCounts, options: TableOptions) -> Scale:
    """Return the scale that --levels declares, or else the one that the labels suggest.

    Raises
    ------
    InputError
        If the labels do not fit --scale, or one of them looks like a slip.
    """
    kind = options.scale
    if options.levels:
        if len(options.levels) < 2:
            raise InputError(
                "--levels lists fewer than two", "List them all, in order, with commas"
            )
        return Scale.listed(options.levels, kind)
    if not (reference.counts or judges.counts):
        return Scale("nominal")
    if len(options.systems) == 2 and kind is None:
        return _vote_scale(reference, judges, options.systems)
    labels = _defining_labels(reference, judges, options)
    numeric = [label for label in labels.counts if parse_number(label) is not None]
    sides = polarity(labels.counts)
    if sides and kind not in ("interval", "ratio") and (kind != "ordinal" or not numeric):
        return _known_binary_scale(labels, sides, kind or "binary")
    if len(numeric) == len(labels.counts) and kind not in ("binary", "nominal"):
        return _numeric_scale(labels, judges, kind)
    return _categorical_scale(labels, options, numeric)


# Whose labels define the scale


def _defining_labels(
    reference: LabelCounts, judges: LabelCounts, options: TableOptions
) -> LabelCounts:
    """Return the reference's labels, so that a judge's stray label is a failure and not a level.

    The judges' labels are added only where the reference's are too few to show the scale.
    """
    if not reference.counts:
        # Numbers or a known binary scale, if the judges mostly gave those, whatever else they said.
        usable = Counter(
            {w: n for w, n in judges.counts.items() if parse_number(w) is not None or polarity([w])}
        )
        mostly_usable = usable.total() >= judges.counts.total() / 2
        use_all = options.scale == "nominal" or not mostly_usable
        return judges if use_all else replace(judges, counts=usable)
    is_known_binary = polarity(reference.counts) is not None
    if len(reference.counts) == 1 and not is_known_binary:
        return reference + judges
    if set(reference.counts) in ({"0"}, {"1"}) and not polarity(judges.counts or ["0"]):
        # A lone 0 or 1 is one grade of several, if the judges gave other whole numbers.
        return reference + judges if all(map(_is_integer, judges.counts)) else reference
    if options.whole_pool and not is_known_binary:
        return reference + _adjacent_grades(reference, judges)
    return reference


def _adjacent_grades(reference: LabelCounts, judges: LabelCounts) -> LabelCounts:
    """Return the judges' usual grades next to the reference's, which a small sample may lack.

    A mean that lies past one grade is evidence of the next.
    """
    adjacent: Counter[str] = Counter()
    if all(map(_is_integer, reference.counts)):
        numbers = np.array([*map(parse_number, judges.counts)], dtype=float)
        counts = np.array([*judges.counts.values()])
        for end, step, outwards in ((min, -1, np.floor), (max, 1, np.ceil)):
            grade, grades = end(map(float, reference.counts)) + step, outwards(numbers)
            # Below a scale that starts at 0, a -1 is more often a code than a grade.
            while grade != -1 and (count := counts[grades == grade].sum()) > counts.sum() / 200:
                adjacent[format_number(grade)] = int(count)
                grade += step
    return replace(judges, counts=adjacent)


def _is_integer(label: str) -> bool:
    value = parse_number(label)
    return value is not None and value.is_integer()


# Pairwise votes


def _vote_scale(reference: LabelCounts, judges: LabelCounts, systems: Sequence[str]) -> Scale:
    """Return the votes for the first system, the ties, and the votes for the second.

    A small sample may lack one of those. It is added if a judge gave it, or has yet to be run.
    """
    labels = reference + judges
    known, used = (vote_outcomes(each.counts, systems) for each in (labels, reference))
    if strays := [label for label in (reference if known else labels).counts if label not in known]:
        stray = min(strays, key=labels.counts.__getitem__)
        raise InputError(
            f"it is not known which system the label {quote(labels.spelling[stray])} votes for",
            "Use 1, 2 and tie; or list the labels with --levels, from a win for the first system "
            "to one for the second",
            where=labels.where(stray),
        )
    levels = {labels.spelling[label]: won for label, won in used.items()}
    to_come = {} if judges.counts else vote_outcomes(["1", "tie", "2"], systems)
    for label, won in (known | to_come).items():
        if won not in levels.values():
            levels[labels.spelling.get(label, label)] = won
    return Scale("nominal", tuple(sorted(levels, key=lambda level: (-levels[level], level))))


# Known binary scales


def _known_binary_scale(labels: LabelCounts, sides: Mapping[str, int], kind: Kind) -> Scale:
    """Name each level by its commonest spelling, and an unused one as the other's opposite."""
    commonest = {sides[label]: label for label, _ in reversed(labels.counts.most_common())}
    levels = []
    for side in (0, 1):
        if side in commonest:
            levels.append(labels.spelling[commonest[side]])
        else:
            used = commonest[1 - side]
            unused = opposite(used)
            levels.append(unused.upper() if labels.spelling[used].isupper() else unused)
    return Scale(kind, tuple(levels), has_positive=kind == "binary")


# Numbers


def _numeric_scale(labels: LabelCounts, judges: LabelCounts, kind: Kind | None) -> Scale:
    values = np.array(sorted(map(float, labels.counts)))
    judged = np.array([n for label in judges.counts if (n := parse_number(label)) is not None])
    if kind is None:
        _refuse_outlier(labels, values)
    if kind == "ratio" and values[0] < 0:
        raise InputError(
            "a ratio scale has no negative values",
            "Use --scale interval",
            where=labels.where(format_number(values[0])),
        )
    if kind in ("interval", "ratio"):
        judged = judged[judged >= 0] if kind == "ratio" else judged
        return Scale(kind, _grid(np.union1d(values, judged)))
    in_range = judged[(judged >= values[0]) & (judged <= values[-1])]
    if kind is None and len(np.union1d(values, in_range)) == 2:
        return Scale("binary", tuple(map(format_number, values)))
    levels = _grid(values)
    off_grid = sum(
        judges.counts[format_number(value)]
        for value in in_range
        if format_number(value) not in levels
    )
    # Beside whole grades, a judge's fractions are means. Beside others, all may be measurements.
    are_grades = kind or (len(values) > 1 and not (values % 1).any())
    if levels and (are_grades or off_grid <= 0.2 * judges.counts.total()):
        return Scale("ordinal", levels)
    if kind is None:
        return Scale("interval")
    return Scale("ordinal", tuple(map(format_number, np.union1d(values, in_range))))


def _grid(values: Floats) -> tuple[str, ...]:
    """Return evenly spaced levels with these sorted values and the unused ones between, or ()."""
    if len(values) > _MAX_GRADES:
        return ()
    span = values[-1] - values[0]
    for step in (1, 0.5, 0.25, 0.1, 10, 5, 25, 0.05):
        places = (values - values[0]) / step
        if span / step < _MAX_GRADES and np.allclose(places, places.round(), rtol=0, atol=1e-9):
            steps = np.arange(round(span / step) + 1)
            levels = tuple(format_number(round(value, 9)) for value in values[0] + step * steps)
            return levels if {*map(format_number, values)} <= {*levels} else ()
    return ()


def _refuse_outlier(labels: LabelCounts, values: Floats) -> None:
    """Raise on a 99 among grades from 1 to 5: a slip or a code, it would swamp weighted figures."""
    if labels.counts.total() < 10 or not 3 <= len(values) <= _MAX_GRADES:
        return
    for below, above in ((0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (0, 3)):
        rest = values[below : len(values) - above]
        extremes = np.setdiff1d(values, rest)
        outliers = list(map(format_number, extremes))
        count, total = sum(map(labels.counts.__getitem__, outliers)), labels.counts.total()
        if len(outliers) > 1 and (len(rest) < 3 or count > total / 4):
            continue
        rare = len(outliers) == 1 and count <= max(1, total / 20)
        relative_gap = np.abs(rest - extremes[:, None]).min() / max(np.ptp(rest), 1)
        if _grid(rest) and relative_gap > (1 if rare else 5):
            raise outlier_error(labels, outliers[0], outliers)


def outlier_error(labels: LabelCounts, label: str, outliers: Collection[str]) -> InputError:
    """Return the error for a number, one of the ``outliers``, that lies far from the rest."""
    rest = [n for w in labels.counts if w not in outliers and (n := parse_number(w)) is not None]
    return InputError(
        f"{quote(label)} lies far from the other labels"
        + (f" ({min(rest):g} to {max(rest):g})" if rest else ""),
        "Mend or blank it; if it is right, pass --levels or --scale interval",
        where=labels.where(label),
    )


# Words


def _categorical_scale(labels: LabelCounts, options: TableOptions, numeric: Sequence[str]) -> Scale:
    kind, ordered = options.scale, sorted(labels.counts, key=lambda w: (parse_number(w) or 0, w))
    words = [label for label in ordered if parse_number(label) is None]
    levels = [labels.spelling[label] for label in ordered]
    mostly_numbers = sum(labels.counts[label] for label in numeric) >= labels.counts.total() / 2
    needs_numbers = kind in ("interval", "ratio") or (mostly_numbers and kind in (None, "ordinal"))
    if words and needs_numbers:
        raise InputError(
            f"the label {quote(labels.spelling[words[0]])} is not a number",
            "Mend it; or list the levels with --levels, or pass --scale nominal",
            where=labels.where(words[0]),
        )
    if kind == "ordinal":
        raise InputError(
            f"the levels {listing(levels)} are text with no known order",
            "List them from lowest to highest with --levels",
            where=labels.where(words[0]),
        )
    if len(levels) > (2 if kind == "binary" else MAX_LEVELS):
        raise InputError(
            f"there are {len(levels):,} different labels ({listing(levels)}), and "
            + ("a binary scale has two" if kind == "binary" else f"the limit is {MAX_LEVELS}"),
            "Mend the stray ones, or name the positive ones with --positive and drop --scale"
            if kind == "binary"
            else "Check that --raters names columns of labels",
            where=labels.where(min(ordered, key=labels.counts.__getitem__)),
        )
    if kind is None and len(levels) > 2:
        _refuse_misspelling(labels, ordered)
    if len(levels) == 1 and len(options.positive) == 1 and fold(options.positive[0]) != ordered[0]:
        levels.append(options.positive[0])
    if len(levels) == 1 and kind == "binary":
        levels.insert(0, f"not {levels[0]}")
    return Scale(kind or ("binary" if len(levels) == 2 else "nominal"), tuple(levels))


def _refuse_misspelling(labels: LabelCounts, ordered: Sequence[str]) -> None:
    """Raise on a rare label that nearly spells a common one, lest it become a level of its own.

    The test is more sensitive when the other labels make a known binary scale.
    """
    for label in ordered:
        rest = [other for other in ordered if other != label]
        is_binary = polarity(rest) is not None
        ratio, cutoff = (1, 0.6) if is_binary else (8, 0.85)
        common = [other for other in rest if labels.counts[other] >= ratio * labels.counts[label]]
        for close in get_close_matches(label, common, n=1, cutoff=cutoff):
            numbered = not is_binary and (label[-1].isdigit() or label[:-1] == close[:-1])
            if not numbered and abs(len(label) - len(close)) <= 2:
                raise InputError(
                    f"the label {quote(labels.spelling[label])} looks like a misspelling of "
                    f"{quote(labels.spelling[close])}",
                    "Mend it; if it is a level of its own, list them all with --levels",
                    where=labels.where(label),
                )
