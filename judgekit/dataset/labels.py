"""What each rater's cells say, before any scale is known.

`read_labels` takes out the cells that hold no label (`error_codes`), and gives one spelling to
labels that are one value (`spellings`). An error code is no label from a person, and a failure from
a judge. Cells are factorised first, so that the work in Python is done once for each distinct
spelling and not once for each of a million ratings.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Texts, first
from judgekit.data.options import TableOptions
from judgekit.data.ratings import STATUSES, Role, Status, failure_code
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.error_codes import error_codes, may_be_code, spreadsheet_errors
from judgekit.dataset.heuristics import FAILURE_STATUSES, SUCCESS_STATUSES
from judgekit.dataset.infer_columns import RaterCells
from judgekit.dataset.infer_scale import LabelCounts, missing_markers, outlier_error
from judgekit.dataset.spellings import Respelling, respell
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import normalise_name, text_array


@dataclass(frozen=True, slots=True, eq=False)
class FactorisedLabels:
    """A rater's cells as indices into their distinct spellings, before any scale is known."""

    cells: RaterCells
    #: Each cell's position in ``spellings``.
    indices: Ints
    spellings: Texts
    #: Each spelling, folded.
    folded: list[str]
    #: Each cell's failure code, or 0. A failed cell is read as blank.
    failures: Ints

    @staticmethod
    def of(cells: RaterCells) -> "FactorisedLabels":
        failures, labels = _failure_codes(cells), cells.read(cells.label)
        labels[failures < 0] = ""
        indices, spellings = pd.factorize(labels)
        indices = indices.astype(np.min_scalar_type(-len(spellings) - 1))  # To save memory.
        return FactorisedLabels(cells, indices, spellings, list(map(fold, spellings)), failures)

    def where(self, label: str) -> str:
        """Return the file and row where a folded label first occurs."""
        return self.cells.where(np.argmax(self.indices == self.folded.index(label)))

    def respelt(self, spellings: Mapping[str, str]) -> "FactorisedLabels":
        """Return the labels with some of their spellings replaced."""
        if not spellings:
            return self
        texts = text_array(spellings.get(text, text) for text in self.spellings)
        return replace(self, spellings=texts, folded=list(map(fold, texts)))

    def failing(self, labels: Collection[str], status: Status) -> "FactorisedLabels":
        """Return the labels with these folded ones as failures."""
        if not labels or not any(label in labels for label in self.folded):
            return self
        fails = np.array([label in labels for label in self.folded], dtype=bool)
        return replace(
            self,
            folded=["" if label in labels else label for label in self.folded],
            spellings=np.where(fails, "", self.spellings),
            failures=np.where(fails[self.indices], failure_code(status), self.failures),
        )


_Labels: TypeAlias = Mapping[str, Sequence[FactorisedLabels]]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class RaterLabels:
    """Every rater's labels, and how often the reference and the judges used each."""

    by_rater: _Labels
    reference: LabelCounts
    judges: LabelCounts
    #: The folded spellings that stand for no label, and those of them that were written.
    missing: frozenset[str]
    markers: LabelCounts
    #: If the labels are sets, those that make the scale. A judge's new combination of known
    #: members is among them, as it is a disagreement and not a failure.
    sets: LabelCounts | None
    notes: Sequence[str]
    warnings: Sequence[str]


def read_labels(
    cells: Mapping[str, Sequence[RaterCells]], roles: Mapping[str, Role], options: TableOptions
) -> RaterLabels:
    """Read the cells of every rater who has a role.

    Raises
    ------
    InputError
        If there are no labels, a status is unknown, or a number seems to be a slip.
    """
    labels: _Labels = {name: list(map(FactorisedLabels.of, cells[name])) for name in roles}
    declared = set(map(fold, options.levels))
    inapplicable = set(map(fold, options.not_applicable)) - declared
    labels = {
        n: [part.failing(inapplicable, "not_applicable") for part in labels[n]] for n in roles
    }
    errors = spreadsheet_errors(chain(*(p.spellings for parts in labels.values() for p in parts)))
    failed = set(map(fold, errors)) - declared
    labels, on_errors = _without(labels, roles, failed, failed, "error")
    respelling = _respelling(labels, roles, options)
    labels = {name: [part.respelt(respelling.spellings) for part in labels[name]] for name in roles}
    reference, judged = _by_role(labels, roles)
    used = {label for part in reference or judged for label in part.folded}
    missing = missing_markers(used, options.levels)

    def count(parts: Sequence[FactorisedLabels]) -> LabelCounts:
        return _count_labels(parts, lambda label: label not in missing)

    by_reference, by_judges = count(reference), count(judged)
    codes = (
        _error_codes(by_reference, by_judges, options) if not respelling.sets else (set(), set())
    )
    labels, on_codes = _without(labels, roles, *codes, "off_scale")
    if any(codes):
        reference, judged = _by_role(labels, roles)
        by_reference, by_judges = count(reference), count(judged)
    if reference:
        has_labels = bool(by_reference.counts)
    else:
        has_labels = bool(by_judges.counts) or any(part.failures.any() for part in judged)
    if not has_labels:
        empty = (reference or judged)[0].cells
        raise InputError(
            f"the column {quote(empty.label)} holds no labels",
            "Fill it in, or name other columns with --raters",
            where=empty.table.path,
        )

    everyone, sets = [*reference, *judged], set(respelling.sets) - missing
    warnings = [*on_errors, *on_codes, *respelling.warnings]
    if not options.levels:
        warnings += _possible_code(by_reference if reference else by_judges, everyone)
    return RaterLabels(
        by_rater=labels,
        reference=by_reference,
        judges=by_judges,
        missing=missing,
        markers=_count_labels(everyone, (missing - {""}).__contains__),
        sets=_count_labels(everyone, sets.__contains__) if sets else None,
        notes=respelling.notes,
        warnings=warnings,
    )


def _by_role(
    labels: _Labels, roles: Mapping[str, Role]
) -> tuple[list[FactorisedLabels], list[FactorisedLabels]]:
    """Return the reference's labels, and the judges'."""
    return (
        [part for name in roles if roles[name] != "judge" for part in labels[name]],
        [part for name in roles if roles[name] == "judge" for part in labels[name]],
    )


# Values that are not what they seem


def _respelling(labels: _Labels, roles: Mapping[str, Role], options: TableOptions) -> Respelling:
    texts = chain(options.levels, *(part.spellings for name in roles for part in labels[name]))
    if not "".join(texts).strip("0123456789.-"):  # There may be a million different numbers.
        return Respelling()
    counts: dict[str, Counter[str]] = {name: Counter() for name in roles}
    for name in roles:
        for part in labels[name]:
            for text, count in zip(part.spellings, np.bincount(part.indices).tolist(), strict=True):
                counts[name][text] += count
        del counts[name][""]
    reference = [counts[name] for name in roles if roles[name] != "judge"]
    return respell(reference, [counts[name] for name in roles if roles[name] == "judge"], options)


def _error_codes(
    reference: LabelCounts, judges: LabelCounts, options: TableOptions
) -> tuple[set[str], set[str]]:
    """Return the reference's error codes, and the judges'.

    Raises
    ------
    InputError
        If a person used a high code only once. That may be a slip, which they can mend.
    """
    if options.scale == "nominal":
        return set(), set()
    levels = set(map(fold, options.levels))
    codes = error_codes(reference.counts, levels)
    slips = {code for code in codes if reference.counts[code] == 1 and float(code) > 0}
    if slips and not levels and options.scale in (None, "interval", "ratio"):
        if options.scale is None:
            raise outlier_error(reference, min(slips), codes)
        codes -= slips
    of_judges = error_codes(judges.counts, levels or reference.counts.keys() - codes)
    # A judge's 9 is as often a grade out of 10, which is what --off-scale clip is for.
    return codes, of_judges - ({"9"} if options.off_scale == "clip" else set())


def _without(
    labels: _Labels,
    roles: Mapping[str, Role],
    of_reference: Collection[str],
    of_judges: Collection[str],
    status: Status,
) -> tuple[_Labels, list[str]]:
    """Blank these folded labels of the reference's, fail those of the judges', and warn of both."""
    if not (of_reference or of_judges):
        return labels, []
    reference, judged = _by_role(labels, roles)
    blanked = _count_labels(reference, of_reference.__contains__)
    failed = _count_labels(judged, of_judges.__contains__)
    what = "a spreadsheet's errors" if status == "error" else "error codes, off the scale"
    warnings = [
        f"{treatment}, as they seem to be {what}: "
        + listing((f"{quote(side.spelling[w])} ({n:,})" for w, n in side.counts.items()), 4)
        + f", first at {side.where(next(iter(side.counts)))}. To count one as a label, list it "
        "in --levels with the rest."
        for side, treatment in ((blanked, "Read as no label"), (failed, "Counted as failures"))
        if side.counts
    ]
    blanks = {
        text: ""
        for part in reference
        for text, label in zip(part.spellings, part.folded, strict=True)
        if label in of_reference
    }
    return {
        name: [
            part.failing(of_judges, status) if role == "judge" else part.respelt(blanks)
            for part in labels[name]
        ]
        for name, role in roles.items()
    }, warnings


def _possible_code(defining: LabelCounts, parts: Sequence[FactorisedLabels]) -> Iterator[str]:
    """Yield a warning of a -1 that was counted as a level, if it could as well be a code."""
    if "-1" in defining.counts and may_be_code(
        defining.counts, sum("-1" in part.folded for part in parts)
    ):
        rest = ",".join(sorted(defining.counts.keys() - {"-1"}))
        yield (
            f"'-1' was counted as a level ({defining.counts['-1']:,}, first at "
            f"{defining.where('-1')}). If it marks a failure or no label, pass --levels {rest}."
        )


# Reading the cells


def _failure_codes(cells: RaterCells) -> Ints:
    """Return each cell's failure code from its status, or 0.

    A failure's status outweighs any label beside it. The status ok with no label is a failure too.
    """
    if cells.status is None:
        return np.zeros(len(cells.rows), dtype=np.int8)
    indices, spellings = pd.factorize(cells.read(cells.status))
    statuses, blank = list(map(normalise_name, spellings)), cells.read(cells.label) == ""
    known = {normalise_name(status): failure_code(status) for status in STATUSES}
    known |= dict.fromkeys(("", *SUCCESS_STATUSES), 0)
    unknown = np.array([status not in (*known, *FAILURE_STATUSES) for status in statuses])[indices]
    if (at := first(np.flatnonzero(unknown & ~blank))) is not None:
        raise InputError(
            f"it is unclear whether a label with the status {quote(spellings[indices[at]])} counts",
            f"Use one of: {listing(STATUSES)}",
            where=cells.where(at),
        )
    codes = np.array([known.get(status, failure_code("error")) for status in statuses])[indices]
    is_ok = np.array([status == "ok" for status in statuses])[indices]
    return np.where(is_ok & blank, failure_code("unparsable"), codes)


def _count_labels(parts: Sequence[FactorisedLabels], keep: Callable[[str], bool]) -> LabelCounts:
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for part in parts:
        frequencies = np.bincount(part.indices).tolist()
        for label, text, count in zip(part.folded, part.spellings, frequencies, strict=True):
            if keep(label):
                counts[label] = counts.get(label, 0) + count
                is_number = label[-1:].isdigit() and parse_number(label) is not None
                spelling.setdefault(label, label if is_number else " ".join(text.split()))
    return LabelCounts(
        counts,
        spelling,
        lambda label: next(part for part in parts if label in part.folded).where(label),
    )
