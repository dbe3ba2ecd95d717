"""All that is known of how the labelled items were drawn, and from what pool."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from judgekit.data.arrays import Mask, Texts
from judgekit.data.design import Design
from judgekit.data.ratings import Ratings
from judgekit.formats import census
from judgekit.intake import sampling, selection
from judgekit.intake.reading import Reading
from judgekit.intake.sheet import Sheet

#: How near the sum of the weights must come to the number of rows, for the rows to be the pool.
_SAME_SIZE = 0.02


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Drawn:
    design: Design
    flagged_by: str | None = None
    #: Each of the sheet's items' verdicts, in words, if the labelled ones were chosen by those.
    verdict_strata: Texts | None = None
    #: The pool's items and sessions, by person.
    census: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def how_drawn(
    sheet: Sheet,
    ratings: Ratings,
    reading: Reading,
    kept: Mask,
    *,
    inclusion: str | None,
    counted: pd.DataFrame | None,
) -> Drawn:
    """``inclusion`` and ``counted`` are a gold set's column of chances, and its census."""
    design, notes = sampling.read_design(sheet, reading, kept, inclusion=inclusion)
    found = Drawn(design=design, census=counted, notes=notes)
    if counted is not None or not ratings.rated_by("reference", "adjudicated").any():
        return found
    if judge := selection.only_flags_of(ratings, kept):
        found = replace(
            found, flagged_by=judge, verdict_strata=selection.in_words(ratings, [judge])
        )
    elif not (reading.stratum or reading.weight or inclusion):
        weighted, warnings = selection.weigh_by_verdict(ratings, kept, design)
        strata = (
            None if weighted is design else selection.in_words(ratings, ratings.having("judge"))
        )
        found = replace(found, design=weighted, verdict_strata=strata, warnings=warnings)
    if ratings.scale.has_positive:
        return replace(found, census=_count_rows(sheet, ratings, reading, kept, found, inclusion))
    return found


def _count_rows(
    sheet: Sheet,
    ratings: Ratings,
    reading: Reading,
    kept: Mask,
    found: Drawn,
    inclusion: str | None,
) -> pd.DataFrame | None:
    """The census of the sheet's rows, if they are the pool and a figure may need it."""
    sessions, unchecked = selection.sessions(sheet), np.zeros(len(kept), dtype=bool)
    if found.flagged_by:
        judge = ratings.raters[found.flagged_by]
        unchecked = ~np.isin(np.arange(len(kept)), judge.items[judge.codes == 1])
        if not unchecked.any():
            return None
    elif sessions is None and found.design.weights is None:
        return None
    weights = sampling.stated_weights(sheet, reading, kept, inclusion=inclusion)
    if weights is not None and abs(weights.sum() / (~unchecked).sum() - 1) > _SAME_SIZE:
        return None
    people = sheet.attribute(reading.cluster, "--cluster").values if reading.cluster else ""
    return census.count(
        pd.DataFrame({"unchecked": unchecked, "person": people, "session": sessions})
    )
