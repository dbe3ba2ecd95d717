"""What is left of a pool outside its labelled sample.

That bounds the labels that a report may ask for, and what the unchecked flags could change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from judgekit.data.ratings import Rater
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.design import population_size, stands_for

#: Unlabelled rows that are no more than this share of the labelled ones were skipped, and are not a
#: pool to draw from.
_MAX_SKIPPED_SHARE = 0.05


@dataclass(frozen=True, slots=True, kw_only=True)
class Remainder:
    """The unlabelled part of a pool. Whatever is not known of it is None, or has no entry."""

    items: int | None = None
    #: The clusters that have no labelled item.
    clusters: int | None = None
    #: For each judge, how many of these items it flagged.
    flags: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def of(dataset: Dataset) -> "Remainder":
        """Count a table's unlabelled rows, or what a gold set's census has beyond its labels."""
        design, folder = dataset.design, dataset.files.folder
        labelled, clusters = int(design.in_sample.sum()), None
        items, is_drawn = design.size - labelled, False
        if folder and folder.census is not None:
            items = max(int(folder.census["items"].sum()) - labelled, 0)
            is_drawn = any(added.annotators for added in folder.card.rounds)
            if design.clusters is not None:
                clusters = max(len(folder.census) - (design.of_sample().cluster_count or 0), 0)
        elif design.clusters is not None and (design.clusters >= 0).all():
            clusters = len(np.setdiff1d(design.clusters, design.clusters[design.in_sample]))
        ratings = dataset.ratings.binary(dataset.positive) if dataset.positive else dataset.ratings
        judges = ratings.having("judge") if ratings.scale.has_positive else {}
        counts = {name: _unchecked_flags(dataset, name, judges[name]) for name in judges}
        flags = {name: count for name, count in counts.items() if count is not None}
        if not is_drawn and items <= _MAX_SKIPPED_SHARE * labelled:
            return Remainder(flags=flags)
        return Remainder(items=items, clusters=clusters, flags=flags)


UNKNOWN_POOL = Remainder()


def _rows_are_the_pool(dataset: Dataset) -> bool:
    """Say whether a table has a row for every item that its declared weights stand for."""
    design, population = dataset.design, population_size(dataset)
    if population is None or stands_for(dataset, design.size):
        return True
    # Equal weights may stand for a part of the rows, such as the flags.
    return design.weights is None and design.pool_weights is None and population < design.size


def _unchecked_flags(dataset: Dataset, name: str, judge: Rater) -> int | None:
    """Count a judge's flags outside the sample, if its verdicts or the design tell."""
    design, folder, sampled = dataset.design, dataset.files.folder, dataset.design.in_sample
    flagged = np.zeros(design.size, dtype=bool)
    flagged[judge.items[judge.codes == 1]] = True
    is_flagger = design.flagged_by == name or design.flagged_by_fingerprint in judge.fingerprints
    if folder and folder.census is not None and is_flagger:
        return max(int(folder.census["items"].sum() - folder.unchecked - sampled.sum()), 0)
    judged_the_rest = 0 < (~sampled).sum() == (~sampled[judge.items]).sum()
    if not folder and judged_the_rest and _rows_are_the_pool(dataset):
        return int((flagged & ~sampled).sum())
    if design.weights is None or (flagged & ~sampled).any() or (folder and folder.unchecked):
        return None
    # Where the sample was drawn by these verdicts, a flag that stands for itself had to be drawn.
    is_by_verdict = design.of_sample().is_stratified_by(flagged[sampled].astype(np.intp))
    return 0 if is_by_verdict and np.allclose(design.weights[flagged], 1) else None
