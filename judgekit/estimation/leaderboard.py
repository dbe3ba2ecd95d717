"""The leaderboard of ``estimate --system``: each system's corrected score, and its rank.

A system whose score cannot be corrected is placed by the judge's own figure. Nothing bounds the
judge's error on it, so it could have any rank, and could push any other system down by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from judgekit.agreement.bradley_terry import corrected_strengths
from judgekit.agreement.gaps import EstimateArray
from judgekit.agreement.ranking import confidence_for_pairs, rank_bounds
from judgekit.agreement.systems import NO_LABEL, NO_VERDICT, FirstPosition, SystemScorer
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions
from judgekit.estimation.analysis import (
    NOT_COVERED,
    Basis,
    Comparison,
    GroupEstimates,
    GroupGaps,
    list_comparisons,
)

_JUDGE_ALONE = "it rests on the judge alone"
_UNRANKED = undefined("it has no score")


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """One system's line in a leaderboard."""

    name: str
    items: int
    judged: int
    labelled: int
    judge: Estimate
    human: Estimate
    corrected: Estimate
    rank: Estimate = _UNRANKED

    @property
    def basis(self) -> Basis:
        return "judge" if self.corrected.value is None else "corrected"

    @property
    def score(self) -> Estimate:
        """The figure that it is placed by."""
        return self.judge if self.basis == "judge" else self.corrected

    def to_dict(self) -> dict[str, Any]:
        counts = {"items": self.items, "judged": self.judged, "labelled": self.labelled}
        figures = {"judge": self.judge, "human": self.human, "corrected": self.corrected}
        return {"group": self.name, **counts, **figures, "rank": self.rank, "basis": self.basis}


@dataclass(frozen=True, slots=True, kw_only=True)
class Standings:
    """The systems from the highest score down, with the gaps between them."""

    systems: Sequence[Standing]
    comparisons: Sequence[Comparison]
    #: For pairwise votes.
    first_position: FirstPosition | None = None


def rank_groups(estimates: Sequence[GroupEstimates], intervals: IntervalOptions) -> Standings:
    """Rank systems by their rates or means."""
    systems = [
        Standing(
            name=each.name or "",
            items=each.pool.size,
            judged=int(each.pool.judged.sum()),
            labelled=each.labelled,
            judge=each.judge,
            human=each.human,
            corrected=each.corrected,
        )
        for each in estimates
    ]
    gaps = GroupGaps.of(estimates, intervals)
    compared = [each.name or "" for each in gaps.groups]
    ranked = _ranked(systems, compared, gaps.gaps[0] if compared else None)
    return Standings(systems=ranked, comparisons=gaps.comparisons())


def rank_votes(
    scorer: SystemScorer, votes: GroupEstimates, intervals: IntervalOptions
) -> Standings:
    """Rank systems by their Bradley-Terry strengths. ``votes`` is the group of all the votes."""
    pool, names, confidence = votes.pool, scorer.systems.names, intervals.confidence
    no_label = NOT_COVERED.reason if votes.has_coverage_gap else None
    human, judge, corrected = corrected_strengths(
        scorer.votes(pool.labels, pool.label_weights * (not votes.has_coverage_gap)),
        scorer.votes(pool.verdicts, pool.item_weights),
        (no_label or NO_LABEL, NO_VERDICT),
    )
    judge = judge.centred(~np.isnan(corrected.values))  # So that the two have the same zero.
    figures = [each.estimates(confidence) for each in (judge, human, corrected)]
    systems = [
        Standing(
            name=names[at],
            items=len(items),
            judged=int(pool.judged[items].sum()),
            labelled=int(pool.labelled[items].sum()),
            judge=figures[0][at],
            human=figures[1][at],
            corrected=figures[2][at],
        )
        for at, items in enumerate(scorer.systems.members)
        if len(items)
    ]
    scores = corrected if votes.labelled else judge
    order = scores.order[: np.count_nonzero(~np.isnan(scores.values))]
    gaps = scores.gaps(confidence_for_pairs(confidence, len(order))).among(order)
    compared = [names[at] for at in order]
    return Standings(
        systems=_ranked(systems, compared, gaps),
        comparisons=list_comparisons(compared, "corrected" if votes.labelled else "judge", [gaps]),
        first_position=scorer.first_position(pool.verdicts, confidence),
    )


def _ranked(
    systems: Sequence[Standing], compared: Sequence[str], gaps: EstimateArray | None
) -> list[Standing]:
    """Sort the systems and give them ranks. ``gaps`` are between those that can be ``compared``."""
    bounds = dict(zip(compared, zip(*rank_bounds(gaps), strict=True), strict=True)) if gaps else {}
    scores = np.array([each.score.value for each in systems], dtype=float)
    ranked = []
    for at in np.argsort(-scores, kind="stable"):
        system, place = systems[at], 1 + int((scores > scores[at]).sum())
        if np.isnan(scores[at]):
            rank = _UNRANKED
        elif system.name in bounds:
            best, worst = map(int, bounds[system.name])
            rank = Estimate(place, min(best, place), max(worst + len(systems) - len(bounds), place))
        else:
            rank = Estimate(place, 1, len(systems), _JUDGE_ALONE)
        ranked.append(replace(system, rank=rank))
    return ranked
