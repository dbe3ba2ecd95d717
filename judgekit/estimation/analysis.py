"""Each group's three estimates, and the differences between groups.

The statistics are in `judgekit.agreement.ppi`. This module decides which of them a group can have.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

import numpy as np

from judgekit.agreement.decisions import critical_value
from judgekit.agreement.gaps import EstimateArray
from judgekit.agreement.ppi import (
    Pool,
    fit_populations,
    narrower_if_coincident,
    ppi_estimate,
    ppi_gaps,
    with_corpus,
)
from judgekit.agreement.ranking import confidence_for_pairs
from judgekit.agreement.systems import NO_LABEL, NO_VERDICT
from judgekit.data.arrays import Ints, sum_by
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions
from judgekit.estimation.pool import Group

Basis = Literal["corrected", "judge"]

MAX_GROUPS_COMPARED = 20
#: The widths of intervals are compared with each other, which takes more draws than usual.
DRAWS = 16_000

_NO_VERDICTS = undefined(NO_VERDICT)
_NO_LABELS = undefined(NO_LABEL)
NOT_COVERED = undefined("one kind of verdict was left out of the labelled items")


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class GroupEstimates:
    """A group's rate or mean: by the judge, by the labels alone, and the judge's corrected."""

    group: Group
    judge: Estimate
    #: The judge's figure with all its missing verdicts at their lowest, and at their highest.
    judge_bounds: tuple[float, float] | None
    human: Estimate = _NO_LABELS
    corrected: Estimate = _NO_LABELS
    #: For a rate that cannot be corrected, what the labels do establish.
    corrected_bounds: tuple[float, float] | None = None
    #: Whether a verdict that has no label is too common to have been missed by chance.
    has_coverage_gap: bool = False
    #: How many more labels it would take to do as well with no judge.
    labels_saved: int | None = None

    @property
    def name(self) -> str | None:
        return self.group.name

    @property
    def pool(self) -> Pool:
        return self.group.pool

    @property
    def labelled(self) -> int:
        """How many of its items have a label."""
        return int(self.pool.labelled.sum())

    def to_dict(self) -> dict[str, Any]:
        """Return its JSON."""
        bounds = {"judge_bounds": self.judge_bounds, "corrected_bounds": self.corrected_bounds}
        return {
            "group": self.name,
            "items": self.pool.size,
            "judged": int(self.pool.judged.sum()),
            "labelled": self.labelled,
            "judge": self.judge,
            "human": self.human,
            "corrected": self.corrected,
            "labels_worth": self.labels_saved,
            **{key: {"low": ends[0], "high": ends[1]} for key, ends in bounds.items() if ends},
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """The ``difference`` of group ``a`` less group ``b``, where ``a`` is the higher."""

    a: str | None
    b: str | None
    basis: Basis
    #: How many items they share, on which they are paired.
    shared: int
    difference: Estimate

    @property
    def differs(self) -> bool:
        """Whether the interval excludes zero."""
        return (self.difference.low or 0) > 0

    def to_dict(self) -> dict[str, Any]:
        """Return its JSON."""
        return {
            "a": self.a,
            "b": self.b,
            "basis": self.basis,
            "shared": self.shared,
            "difference": self.difference,
            "differs": self.differs,
        }


def estimate_group(group: Group, intervals: IntervalOptions) -> GroupEstimates:
    """Estimate a group's rate or mean in each of the three ways that its data allow.

    The corrected one is by PPI++ (Angelopoulos, Duchi and Zrnic, 2023). It and the humans' own
    are undefined if there are no labels, or if the labels leave out a common kind of verdict.
    """
    pool = group.pool
    judge = ppi_estimate(pool.by_judge(), intervals) if pool.judged.any() else _NO_VERDICTS
    estimates = GroupEstimates(group=group, judge=judge, judge_bounds=_judge_bounds(group))
    if not pool.labelled.any():
        return estimates
    corrected = ppi_estimate(_pool_to_correct(pool), intervals)
    if pool.cells.avoids_a_cell():
        return replace(
            estimates,
            human=NOT_COVERED,
            corrected=NOT_COVERED,
            corrected_bounds=_ends(corrected) if pool.form == "rate" else None,
            has_coverage_gap=True,
        )
    human = ppi_estimate(pool.by_humans(), intervals)
    corrected = narrower_if_coincident(corrected, human)
    saved = _labels_saved(pool, human.corpus or human, corrected.corpus or corrected, intervals)
    if _is_post_stratified(pool) and np.isclose(human.value or 0, corrected.value or 0):
        human = corrected  # They are one estimator, so they have one interval.
    return replace(estimates, human=human, corrected=corrected, labels_saved=saved)


def count_votes(group: Group) -> GroupEstimates:
    """Count and check a group of pairwise votes, which has no rate or mean of its own."""
    has_gap = bool(group.pool.labelled.any()) and group.pool.cells.avoids_a_cell()
    return GroupEstimates(
        group=group, judge=_NO_VERDICTS, judge_bounds=None, has_coverage_gap=has_gap
    )


@dataclass(frozen=True, slots=True, eq=False)
class GroupGaps:
    """The gaps between the groups that have a figure, with intervals that all hold at once."""

    #: The highest comes first. The figures are corrected or, if no group has a label, the judge's.
    groups: Sequence[GroupEstimates]
    basis: Basis
    #: For new items or clusters and then, with clusters, for this corpus.
    gaps: Sequence[EstimateArray]

    @staticmethod
    def of(estimates: Sequence[GroupEstimates], intervals: IntervalOptions) -> "GroupGaps":
        is_corrected = any(each.labelled for each in estimates)
        figures = zip(estimates, _figures(estimates), strict=True)
        values = {each: figure.value for each, figure in figures if figure.value is not None}
        groups = sorted(values, key=lambda each: -values[each])
        confidence = confidence_for_pairs(intervals.confidence, len(groups))
        per_pair = replace(intervals, confidence=confidence, draws=4 * intervals.draws)
        pools = (_pool_to_correct(g.pool) if is_corrected else g.pool.by_judge() for g in groups)
        fits = [fit_populations(pool, per_pair) for pool in pools]
        prompts = [each.group.pairing for each in groups]
        gaps = [ppi_gaps(population, prompts, confidence) for population in zip(*fits, strict=True)]
        return GroupGaps(groups, "corrected" if is_corrected else "judge", gaps)

    def comparisons(self) -> list[Comparison]:
        names, prompts = [g.name for g in self.groups], [g.group.pairing for g in self.groups]
        return list_comparisons(names, self.basis, self.gaps, prompts)


def list_comparisons(
    names: Sequence[str | None],
    basis: Basis,
    gaps: Sequence[EstimateArray],
    prompts: Sequence[Ints] = (),
) -> list[Comparison]:
    """Return every pair of some groups, which are in order, unless there are too many to list."""
    if len(names) > MAX_GROUPS_COMPARED:
        return []
    return [
        Comparison(
            a=names[a],
            b=names[b],
            basis=basis,
            shared=len(np.intersect1d(prompts[a], prompts[b])) if prompts else 0,
            difference=with_corpus([population.at(a, b) for population in gaps]),
        )
        for a, b in combinations(range(len(names)), 2)
    ]


def compare_groups(
    estimates: Sequence[GroupEstimates], intervals: IntervalOptions
) -> list[Comparison]:
    """Compare every pair of groups that have a figure, unless there are too many groups."""
    if not 2 <= sum(each.value is not None for each in _figures(estimates)) <= MAX_GROUPS_COMPARED:
        return []
    return GroupGaps.of(estimates, intervals).comparisons()


def _figures(estimates: Sequence[GroupEstimates]) -> list[Estimate]:
    """Return the corrected figures or, if no group has a label, the judge's."""
    is_corrected = any(each.labelled for each in estimates)
    return [each.corrected if is_corrected else each.judge for each in estimates]


def _pool_to_correct(pool: Pool) -> Pool:
    """Where every item has a label, the judge has nothing to add."""
    return pool.by_humans() if pool.labelled.all() else pool


def _is_post_stratified(pool: Pool) -> bool:
    """Whether the labels' design already gives each class of verdict its share of the pool."""
    if not (np.ptp(pool.label_weights[pool.labelled]) or np.ptp(pool.strata[pool.labelled])):
        return False
    of_labels, of_pool = (
        sum_by(pool.classes, weights) / weights.sum()
        for weights in (pool.label_weights, pool.item_weights)
    )
    return np.allclose(of_labels, of_pool)


def _ends(estimate: Estimate) -> tuple[float, float] | None:
    """Return the ends of the interval or, if it has none, of that for this corpus."""
    if estimate.low is None and estimate.corpus:
        estimate = estimate.corpus
    return None if estimate.low is None or estimate.high is None else (estimate.low, estimate.high)


def _judge_bounds(group: Group) -> tuple[float, float] | None:
    """Return the worst-case bounds for missing data (Manski, 1989), if any verdict is missing."""
    pool = group.pool
    if (group.answered == 1).all() or pool.form == "continuous":
        return None
    observed = np.average(np.nan_to_num(pool.verdicts) * group.answered, weights=pool.item_weights)
    missing = np.average(1 - group.answered, weights=pool.item_weights)
    return float(observed + missing * pool.span[0]), float(observed + missing * pool.span[1])


def _labels_saved(
    pool: Pool, human: Estimate, corrected: Estimate, intervals: IntervalOptions
) -> int | None:
    """Count the further random labels that would make the humans' interval as narrow."""
    if human.low is None or human.high is None or corrected.low is None or corrected.high is None:
        return None
    count, width = int(pool.labelled.sum()), corrected.high - corrected.low
    weights, labels = pool.label_weights[pool.labelled], pool.labels[pool.labelled]
    needed = count * ((human.high - human.low) / width) ** 2
    if np.ptp(weights) > 0 and not pool.design.by_cluster:
        # The judge may have helped to choose a weighted sample, so compare with a random one.
        variance = np.average((labels - np.average(labels, weights=weights)) ** 2, weights=weights)
        needed = variance * (2 * critical_value(intervals.confidence) / width) ** 2
    return round(float(np.clip(needed, count, pool.size))) - count
