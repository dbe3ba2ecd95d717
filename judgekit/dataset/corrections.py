"""Using a gold set's corrections in a judge's κ, where that cannot change the ceiling.

The ceiling is the raters' κ with each other. A judge's κ is computed against the same independent
labels, so that the two are comparable. An item with only one label does not enter the ceiling. So
if that label was later corrected, or revised by its own rater, the new label replaces it here. An
adjudication never replaces a label, since it settles a dispute and does not correct an error.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.dataset.dataset import Dataset
from judgekit.errors import plural


def with_corrections(dataset: Dataset) -> Dataset:
    """Return the dataset in which each item's only reference label is as it was last corrected."""
    files, ratings = dataset.files, dataset.ratings
    references, settlers = ratings.having("reference"), ratings.having("adjudicated")
    if files.as_given or not (files.folder and references and settlers):
        return dataset
    truth = np.full(len(ratings.items), -1)
    for settler in settlers.values():
        truth[settler.items] = settler.codes
    labelled = np.concatenate([rater.items for rater in references.values()])
    is_lone = (np.bincount(labelled, minlength=len(truth)) == 1) & (truth >= 0)
    if is_lone.any():  # Only then is the history worth reading.
        amended = files.folder.history.amended(files.criterion)
        is_lone &= pd.Index(ratings.items).isin(list(amended))

    raters, changed = dict(ratings.raters), 0
    for name, rater in references.items():
        codes = np.where(is_lone[rater.items], truth[rater.items], rater.codes)
        changed += int(np.count_nonzero(codes != rater.codes))
        raters[name] = replace(rater, codes=codes)
    if not changed:
        return dataset
    warning = (
        f"The figures use {plural(changed, 'corrected label')} in place of an item's only label. "
        "If errors were looked for only where a judge disagreed, that flatters the judge."
    )
    return replace(
        dataset, ratings=replace(ratings, raters=raters), warnings=[*dataset.warnings, warning]
    )
