"""A gate on the start of a queue, whether people label it in a round or `ask` does.

`judgekit.dataset.queue` says which labels a look may use, and `checks.assess` decides each look.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from judgekit.agreement.decisions import Check
from judgekit.agreement.study import Study
from judgekit.data.design import SamplingDesign
from judgekit.data.gold import Gold
from judgekit.data.ratings import Ratings
from judgekit.data.scale import fold
from judgekit.dataset.other_judges import for_other_judges
from judgekit.dataset.queue import Queue, RecordedQueue
from judgekit.dataset.systems import systems_in_frame
from judgekit.formats.paths import file_stem
from judgekit.formats.table import normalise_name
from judgekit.gating.checks import Assessment, assess
from judgekit.gating.comparison import ACCEPTED, ROLES, Comparison, Question
from judgekit.gating.criteria import overall_decision
from judgekit.gating.pair import NO_VERDICT, JudgePair, codes_of
from judgekit.gating.result import Gate


def verdict_column(role: str, criterion: str) -> str:
    """Return the column of a queue's frame that has one side's code for every item of the pool."""
    return f"{role}.{normalise_name(criterion)}" if criterion else role


def at_start(comparison: Comparison, pool: JudgePair, queue: Queue, size: int) -> Comparison:
    """Return the comparison on the earlier labels and the queue's first so many items."""
    assert comparison.pair is not None
    dataset, inside = queue.start_of(comparison.dataset, size)
    pair = comparison.pair.slice(inside)
    ratings = pair.study.gold.ratings
    raters = {name: rater for name, rater in ratings.raters.items() if len(rater.items)}
    positions = np.cumsum(inside) - 1
    return replace(
        comparison,
        dataset=dataset,
        pair=pair.with_gold(ratings=replace(ratings, raters=raters), design=dataset.gold.design),
        pool=pool,
        declined={int(positions[at]) for at in comparison.declined if inside[at]},
        boundary=queue.confidence,
        completions=[at_start(each, pool, queue, size) for each in comparison.completions],
    )


def follow(
    queue: Queue,
    comparisons_at: Callable[[int], Mapping[str, Comparison]],
    reach: Callable[[int], int],
    data: Sequence[Any],
) -> dict[str, Gate]:
    """Take a queue's looks, and return each criterion's gate at the one that it ends on.

    ``comparisons_at`` gives the comparisons on the queue's first so many items. ``reach`` is as for
    `Queue.follow`.
    """

    @cache
    def assessed(size: int) -> dict[str, tuple[Comparison, Assessment]]:
        return {name: (each, assess(each)) for name, each in comparisons_at(size).items()}

    def look_at(size: int) -> tuple[str, list[Check]]:
        binding = [of for each, of in assessed(size).values() if not each.is_advisory]
        checks: list[Check] = [check for each in binding for check in each.unsettled]
        return overall_decision(each.decision for each in binding), checks

    labelling = queue.follow(look_at, reach)
    return {
        name: Gate.of(replace(comparison, labelling=labelling), data, assessment)
        for name, (comparison, assessment) in assessed(labelling.items).items()
    }


def decide(comparisons: Mapping[str, Comparison], data: Sequence[Any]) -> dict[str, Gate]:
    """Decide each criterion, at the looks of the gold set's queue if it has one for the judges."""
    if recorded := recorded_queue(comparisons):
        pools = {
            name: _stored_pool(recorded.queue.frame, name, each)
            for name, each in comparisons.items()
            if each.pair
        }
        if all(_has_same_verdicts(comparisons[name], pool) for name, pool in pools.items()):

            def comparisons_at(size: int) -> dict[str, Comparison]:
                return {
                    name: at_start(each, pools[name], recorded.queue, size) if each.pair else each
                    for name, each in comparisons.items()
                }

            return follow(recorded.queue, comparisons_at, lambda _: recorded.labelled, data)
    return {
        name: Gate.of(_as_other_judges(each) if recorded or each.recorded_look == 1 else each, data)
        for name, each in comparisons.items()
    }


def _as_other_judges(comparison: Comparison) -> Comparison:
    """Return the comparison of two judges for whose verdicts none of the labels were drawn."""
    dataset, pair = for_other_judges(comparison.dataset), comparison.pair
    if pair is None or dataset is comparison.dataset:
        return comparison
    return replace(
        comparison,
        dataset=dataset,
        pair=pair.with_gold(design=dataset.gold.design),
        warnings=[*dict.fromkeys([*dataset.warnings, *comparison.warnings])],
    )


def recorded_queue(questions: Mapping[str, Question]) -> RecordedQueue | None:
    """Return the queue that a gold set ends with, if it was drawn for these two judges."""
    question = next(iter(questions.values()))
    recorded = RecordedQueue.of(question.dataset.files)
    sides = [
        (side.fingerprint, map(file_stem, (side.name, side.name.removeprefix(ACCEPTED))))
        for side in question.sides
    ]
    return recorded if recorded and recorded.is_for(sides) else None


def _stored_pool(frame: pd.DataFrame, criterion: str, comparison: Comparison) -> JudgePair:
    """Return both judges' verdicts on the queue's pool, on the scale of the comparison."""
    dataset, options = comparison.dataset, comparison.options
    assert comparison.pair is not None
    scale = dataset.ratings.scale
    known = [*map(fold, scale.levels)]
    levels = [fold(level) for level in (dataset.files.card or scale).levels]
    recoded = np.array([known.index(level) if level in known else -1 for level in levels])
    if dataset.positive:
        recoded = np.isin(recoded, dataset.positive).astype(int)
    stored = (frame[verdict_column(role, criterion)].astype(int).to_numpy() for role in ROLES)
    old, new = (np.where(codes < 0, codes, recoded[np.maximum(codes, 0)]) for codes in stored)

    sample = comparison.pair.study.gold
    is_clustered = sample.design.clusters is not None and "person" in frame
    design = SamplingDesign(
        len(frame),
        pd.factorize(frame["person"])[0] if is_clustered else None,
        clusters_are_people=sample.design.clusters_are_people,
    )
    ratings = Ratings(frame.index.to_numpy(object), sample.ratings.scale, sample.ratings.values, {})
    systems = sample.systems and systems_in_frame(frame, sample.systems)
    gold = Gold(ratings=ratings, design=design, systems=systems)
    return JudgePair(Study(gold, options.intervals), old, new)


def _has_same_verdicts(comparison: Comparison, pool: JudgePair) -> bool:
    """Say whether the judges' verdicts are still those that the queue was drawn for.

    A column has no fingerprint, and may have been replaced under the same name. The labelled items
    are too few to show that, so every verdict in the data is compared.
    """
    dataset = comparison.dataset
    ratings = dataset.ratings.binary(dataset.positive) if dataset.positive else dataset.ratings
    rows = pd.Index(pool.study.gold.ratings.items).get_indexer(pd.Index(ratings.items))
    for side, stored in zip(comparison.sides, (pool.baseline, pool.candidate), strict=True):
        given = codes_of(ratings.raters.get(side.rater), len(rows))
        compared = (rows >= 0) & (given != NO_VERDICT) & (stored[rows] >= 0)
        if not side.fingerprint and (given != stored[rows])[compared].any():
            return False
    return True
