"""What a change of judge does to the scores of some systems, and to their order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgekit.agreement.gaps import PairedScores, Scores
from judgekit.agreement.systems import LOG_ODDS_SPAN, SystemScorer
from judgekit.data.arrays import Floats, Mask
from judgekit.data.estimate import Estimate
from judgekit.data.gold import Gold
from judgekit.errors import InputError
from judgekit.gating.pair import INAPPLICABLE, JudgePair, Measure, measures_of

_STRENGTH = Measure("strength", (0, 0), is_share=False, span=LOG_ODDS_SPAN)
_NOT_BOTH = "no item has a verdict from both judges"


def scorer_of(gold: Gold) -> SystemScorer | None:
    """Return the scorer of the items' systems, if ``--system`` was given.

    Raises
    ------
    InputError
        If the labels give no score.
    """
    if gold.systems is None:
        return None
    if not (scorer := SystemScorer(gold.systems, gold.ratings, gold.design)).has_score:
        raise InputError(
            "--system needs a score, and these levels have no order",
            "Name the good ones with --positive, or order them with --scale ordinal and --levels",
        )
    return scorer


@dataclass(frozen=True, eq=False)
class JudgedSystems:
    """The systems as the baseline and the candidate score them, on the items that both judged."""

    pair: JudgePair
    scorer: SystemScorer

    @staticmethod
    def of(pair: JudgePair) -> "JudgedSystems | None":
        """Return the systems of a pair's items, if ``--system`` was given."""
        scorer = scorer_of(pair.study.gold)
        return JudgedSystems(pair, scorer) if scorer else None

    @property
    def measure(self) -> Measure:
        return _STRENGTH if self.scorer.systems.is_pairwise else measures_of(self.pair)[0]

    @cached_property
    def scores(self) -> PairedScores:
        """The baseline's and the candidate's. An item that both call "n/a" lacks nothing."""
        pair = self.pair
        counted = (pair.baseline != INAPPLICABLE) | (pair.candidate != INAPPLICABLE)
        old, new = (
            self.scorer.scores(own, counted, _NOT_BOTH, pair.judged) for own in self._verdicts
        )
        return PairedScores(old, new)

    def estimates(self) -> list[list[Estimate]]:
        """Return each system's score by the baseline, and then by the candidate."""
        sides = zip((self.scores.first, self.scores.second), self._verdicts, strict=True)
        intervals = self.pair.study.intervals
        return [self.scorer.estimates(*side, self.pair.judged, intervals) for side in sides]

    def items_of(self, system: int) -> Mask:
        items = np.zeros(self.pair.size, dtype=bool)
        items[self.scorer.systems.members[system]] = True
        return items

    @cached_property
    def _verdicts(self) -> list[Floats]:
        """Each judge's verdicts as numbers, with NaN where it has none."""
        pair, values, verdicts = self.pair, self.scorer.numeric.values, []
        for codes, unrounded in zip((pair.baseline, pair.candidate), pair.unrounded, strict=True):
            own = np.where(codes >= 0, values[np.maximum(codes, 0)], np.nan)
            if unrounded is not None and not self.scorer.systems.is_pairwise:
                own = np.where(np.isnan(own + unrounded), own, unrounded)
            verdicts.append(own)
        return verdicts


def reference_scores(labelled: JudgePair) -> tuple[Scores, dict[str, Estimate]]:
    """Score the systems by the reference, on the labelled items that both judges judged."""
    scorer = scorer_of(labelled.study.gold)
    assert scorer is not None
    scores, estimates = scorer.by_reference(labelled.study.intervals, among=labelled.judged)
    return scores, dict(zip(scores.names, estimates, strict=True))
