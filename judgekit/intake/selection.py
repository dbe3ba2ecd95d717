"""What a table shows of how its labelled items were chosen, beyond what the flags say."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Mask, Texts
from judgekit.data.design import Design, purpose
from judgekit.data.ratings import Ratings
from judgekit.data.scale import fold
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.table import texts
from judgekit.intake.reading import Reading
from judgekit.intake.sheet import Sheet

#: How seldom a random sample is doubted, and how seldom it is weighted as if it were not one.
_DOUBT, _CERTAINTY = 1e-3, 1e-6
_MOST_CELLS = 128
#: The share of a pool that may lie in cells with no label, as a few failed verdicts do.
_NEGLIGIBLE = 0.01
#: A sample of which nothing else is known is all flags, if this much of it is truly positive.
_ALL_FLAGS = 0.9


def sessions(sheet: Sheet) -> Texts | None:
    """Each item's session, if a column gives one for all of them."""
    for name in filter(sheet.has, ("session", "session_id")):
        try:
            values = sheet.attribute(name, "").values
        except InputError:  # It varies within an item, so it is the rater's session.
            continue
        if values.astype(bool).all():
            return values
    return None


def gathered_on_purpose(sheet: Sheet, reading: Reading) -> dict[str, Mask]:
    """The strata that --apart names or whose names say so."""
    column = reading.stratum or "stratum"
    if not (reading.stratum or reading.apart or _may_name_one(sheet, column)):
        return {}
    which, values = pd.factorize(sheet.attribute(column, "--stratum").values, use_na_sentinel=False)
    names = [value if isinstance(value, str) else "" for value in values]
    for name in (name for name in reading.apart if fold(name) not in map(fold, names)):
        raise InputError(
            f"--apart names {quote(name)}, which is no stratum", choose_from(name, names)
        )
    named = set(map(fold, reading.apart))
    groups = np.array([name if fold(name) in named else purpose(name) or "" for name in names])
    return {str(name): (groups == name)[which] for name in sorted(set(groups) - {""})}


def _may_name_one(sheet: Sheet, column: str) -> bool:
    tables = (table for table in sheet.item_of if table.find(column))
    return any(purpose(cell) for t in tables for cell in set(t.columns[t.find(column) or column]))


def only_flags_of(ratings: Ratings, labelled: Mask) -> str | None:
    """The judge whose positive verdicts are all that was checked, if there is one."""
    judges = ratings.having("judge")
    for name, judge in judges.items() if ratings.scale.has_positive else ():
        checked, rest = (judge.codes[side[judge.items]] for side in (labelled, ~labelled))
        if not (len(checked) and (checked == 1).all() and ratings.having("reference")):
            continue
        if (judge.codes != 0).mean() ** len(checked) < _DOUBT:
            return name
        labels = [r.codes[labelled[r.items] & r.ok] for r in ratings.having("reference").values()]
        if len(judges) == 1 and not len(rest) and _ALL_FLAGS < np.concatenate(labels).mean() < 1:
            return name
    return None


def weigh_by_verdict(ratings: Ratings, labelled: Mask, design: Design) -> tuple[Design, list[str]]:
    """The design, stratified on the verdicts where labels plainly were; and a warning if so."""
    cell = _verdict_cells(ratings)
    if cell is None or not (rest := ~labelled & (cell >= 0)).any():
        return design, []
    size = cell.max() + 1
    ours, theirs = (
        np.bincount(cell[side & (cell >= 0)], minlength=size) for side in (labelled, rest)
    )
    if not ours.any() or (chance := _by_chance(ours, theirs)) > _DOUBT:
        return design, []
    judges = listing(ratings.having("judge"))
    problem = f"The labelled items have other verdicts from {judges} than a random sample would"
    plain = chance < _CERTAINTY and theirs.sum() >= 3 * ours.sum() and (cell[labelled] >= 0).all()
    if not plain or theirs[ours == 0].sum() > _NEGLIGIBLE * theirs.sum():
        return design, [
            f"{problem}. If they were chosen by verdict, these figures are biased: pass --stratum "
            "with a column that says how, and label some of every stratum."
        ]
    strata = pd.factorize(cell[labelled], sort=True)[0]
    weights = ((ours + theirs) / np.maximum(ours, 1))[cell[labelled]]
    return replace(design, strata=strata, weights=weights), [
        f"{problem}, so they were weighted back to all {ours.sum() + theirs.sum():,} items by "
        "verdict. If they were chosen some other way, pass --stratum or --weight."
    ]


def in_words(ratings: Ratings, judges: Iterable[str]) -> Texts:
    """Each item's verdicts, as the name of a stratum."""
    words = np.array(
        [*map(ratings.label, range(len(ratings.values))), "(no verdict)"], dtype=object
    )
    parts = []
    for name in judges:
        judge, codes = ratings.raters[name], np.full(len(ratings.items), -1)
        codes[judge.items] = np.maximum(judge.codes, -1)
        parts.append(f"{name}=" + words[codes])
    return texts(map(", ".join, zip(*parts, strict=True)))


def _verdict_cells(ratings: Ratings) -> Ints | None:
    """Each item's combination of verdicts, a failure being one more; -1 if any is lacking."""
    judges, width = ratings.having("judge").values(), len(ratings.values) + 1
    if not judges or ratings.scale.continuous or width ** len(judges) > _MOST_CELLS:
        return None
    cell, count = np.zeros((2, len(ratings.items)), dtype=np.intp)
    for judge in judges:
        cell *= width
        cell[judge.items] += np.maximum(judge.codes + 1, 0)
        count[judge.items] += 1
    return np.where(count == len(judges), cell, -1)


def _by_chance(ours: Ints, theirs: Ints) -> float:
    """How often a random sample is as lopsided in some cell, at most."""
    from scipy.special import bdtr, bdtrc

    used = ours + theirs > 0
    counts, shares = ours[used], (ours + theirs)[used] / (ours + theirs).sum()
    tails = bdtr(counts, ours.sum(), shares), bdtrc(counts - 1, ours.sum(), shares)
    return 2 * len(counts) * float(np.min(tails))
