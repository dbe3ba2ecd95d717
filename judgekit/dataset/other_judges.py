"""Detecting a sample that was drawn to compare two judges, and is now used for other judges.

A *flip* is an item on which two judges disagree. A sample for a gate is mostly flips, and holds few
of the items on which its two judges agree. That costs those two nothing, since neither gains on the
other there. A third judge may differ on many such items without differing on any in the sample, so
its interval would be too narrow. The sample alone cannot reveal this, but the gold set's record and
the verdicts on the whole pool can. `tests.benchmarks.other_judges` measures the error rates.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import replace

import pandas as pd

from judgekit.data.design import MIN_OVERSAMPLING
from judgekit.data.ratings import Ratings
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.design import NO_VERDICT
from judgekit.dataset.queue import chances_in
from judgekit.formats.pool import frame_file

#: The share of a pool's flips that a sample need not account for, as when its weights are rounded.
_MAX_UNACCOUNTED = 0.02
#: The share of a round's pool that both judges must have judged, for their flips to be known.
_MIN_JUDGED = 0.95
#: A gate's queue speaks for other judges once it is expected to be worth so many random items. With
#: fewer, it may well hold none of the agreements, and nothing in the sample would show that.
_MIN_EFFECTIVE_SIZE = 16
_MOSTLY_FLIPS = (
    "the labels come from a queue for two other sets of verdicts, and nearly all are on the few "
    "items where those differed"
)


def is_by_other_flips(
    dataset: Dataset,
    judges: Sequence[Set[str | None]],
    sample: "pd.Series[bool]",
    pool: "pd.Series[bool]",
) -> bool:
    """Say whether two judges may differ on items that the sample passed over as agreements.

    Each judge is given as what it may be known by. ``sample`` and ``pool`` say, by id, whether the
    two differ on each item that both judged. Verdicts count for more than names, which can be
    changed or used again.
    """
    folder = dataset.files.folder
    rounds = [r for r in folder.card.rounds if r.compared and not r.retired] if folder else []
    if not (folder and rounds):
        return len(pool) > len(sample) > 0 and _outnumber_weights(dataset, sample, pool)
    for added in rounds:
        is_own = all(judge & {*added.compared} for judge in judges)
        frame = folder.frames.get(folder.path / frame_file(added.name))
        if frame is not None and not added.queue:
            if frame.index.isin(pool.index).mean() >= _MIN_JUDGED:
                is_own = not _lie_in_thin_strata(frame, sample, pool)
            elif is_own:
                is_own = not any(_was_replaced(dataset.ratings, frame, each) for each in judges)
        if is_own:
            return False
    return True


def _outnumber_weights(
    dataset: Dataset, sample: "pd.Series[bool]", pool: "pd.Series[bool]"
) -> bool:
    """Whether the rows have more flips than those of the sample stand for.

    Weights that add up to less than the rows are scaled to them.
    """
    weights = pd.Series(dataset.design.sample_weights(), dataset.ratings.items)[sample.index]
    stood_for = weights[sample].sum() * max(1, len(pool) / weights.sum())
    return bool(stood_for < (1 - _MAX_UNACCOUNTED) * pool.sum())


def _lie_in_thin_strata(
    frame: pd.DataFrame, sample: "pd.Series[bool]", pool: "pd.Series[bool]"
) -> bool:
    """Whether the pool has flips in strata that a round drew thinly, and whose labels show none.

    Items that lacked a verdict at the draw were not taken for agreements.
    """
    strata = frame["stratum"]
    chances = frame["chance"].groupby(strata).transform("mean")
    seen, flipped = (frame.index.isin(each.index[each]) for each in (sample, pool))
    is_thin = ~strata.isin(strata[seen]) & (MIN_OVERSAMPLING * chances < chances[seen].median())
    missed = strata[flipped & is_thin]
    return bool(sum(NO_VERDICT not in name for name in missed) > _MAX_UNACCOUNTED * flipped.sum())


def _was_replaced(ratings: Ratings, frame: pd.DataFrame, judge: Set[str | None]) -> bool:
    """Whether a judge has other verdicts than a round's strata, such as "v2=yes", say it had."""
    names, levels = [name for name in judge if name], ratings.scale.levels
    drawn_on = frame["stratum"].str.extract(
        f"(?:^|, )(?:{'|'.join(map(re.escape, names))})=([^,]*)"
    )
    recorded = pd.Index(levels).get_indexer(pd.Index(drawn_on[0].reindex(ratings.items)))
    return any(
        (rater.ok & (recorded[rater.items] >= 0) & (recorded[rater.items] != rater.codes)).any()
        for rater in filter(None, map(ratings.raters.get, names))
    )


def for_other_judges(dataset: Dataset) -> Dataset:
    """Return the dataset for a decision that was not the aim of any gate's queue in its gold set.

    Such a queue is mostly the flips of its own two judges, and may say next to nothing of the rest
    of the pool. Its worth is Kish's effective size, taken over the pool and not over the sample.
    """
    if not (folder := dataset.files.folder):
        return dataset
    queues = (added.queue for added in folder.card.rounds if added.queue and not added.retired)
    if not (any(queue.judges[1:] for queue in queues) and (frames := [*folder.frames.values()])):
        return dataset
    items = pd.concat(frame[frame["chance"] > 0] for frame in frames).index.unique()
    effective_size = len(items) ** 2 / (1 / chances_in(frames, items.to_numpy(object))).sum()
    design, warnings = replace(dataset.design, by_other_flips=True), dataset.warnings
    if effective_size < min(_MIN_EFFECTIVE_SIZE, len(items) / 2) and not design.unresolved:
        design = replace(design, unresolved=_MOSTLY_FLIPS)
        warnings = [f"No decision is made, as {_MOSTLY_FLIPS}.", *warnings]
    return replace(dataset, design=design, warnings=warnings)
