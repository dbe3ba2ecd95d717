"""From labels to systems' scores: a rate, a mean or, for pairwise votes, a strength."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgekit.agreement.bradley_terry import Votes, strengths
from judgekit.agreement.gaps import RATE, LinearScores, PairedScores, Scores, mean_scores
from judgekit.agreement.ppi import Pool, ppi_estimate
from judgekit.data.arrays import Floats, Mask
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, clipped, undefined
from judgekit.data.options import IntervalOptions
from judgekit.data.ratings import Rater, Ratings
from judgekit.data.systems import Systems

NO_LABEL, NO_VERDICT = "no item has a reference label", "the judge gave no verdict"
NO_SCORE = "the levels have no order; name the good ones with --positive"
#: At even odds, a strength moves this many times as far as the chance of a win does.
LOG_ODDS_SPAN = 4.0


@dataclass(frozen=True, slots=True, kw_only=True)
class FirstPosition:
    """The share of the votes that goes to whichever system is shown first. A tie counts half."""

    judge: Estimate
    reference: Estimate
    #: The judge's share less the reference's. The first may be the better system, and this allows
    #: for that.
    bias: Estimate

    def to_dict(self) -> dict[str, Estimate]:
        return {"judge": self.judge, "reference": self.reference, "bias": self.bias}


@dataclass(frozen=True, eq=False)
class SystemScorer:
    """Scores systems by anyone's labels on some items, allowing for how those were drawn."""

    systems: Systems
    ratings: Ratings
    sample: SamplingDesign

    @cached_property
    def design(self) -> SamplingDesign:
        return self.systems.clustered(self.sample)

    @property
    def has_score(self) -> bool:
        """Whether the labels give a score, which three or more levels with no order do not."""
        scale = self.ratings.scale
        return self.systems.is_pairwise or scale.graded or scale.kind == "binary"

    @cached_property
    def numeric(self) -> Ratings:
        """The ratings, with each vote's value being what it gives the first system."""
        if self.systems.outcomes is None:
            return self.ratings
        raters = {name: replace(r, unrounded=None) for name, r in self.ratings.raters.items()}
        return replace(self.ratings, values=self.systems.outcomes, raters=raters)

    def verdicts(self, judge: str) -> Floats:
        """Return a judge's verdict on each item as a number, or NaN."""
        return self.numeric.mean_of([self.numeric.raters[judge]])[0]

    @cached_property
    def labels(self) -> Floats:
        """Each item's settled label or else the reference's, or NaN.

        That is the mean of its labels or, for votes, the median: the majority's, if there is one.
        """
        ratings, labels = self.numeric, self.numeric.reference_labels()
        if not self.systems.is_pairwise or len(people := ratings.having("reference")) < 3:
            return labels
        won, lost = (self._share_of(people.values(), outcome) for outcome in (1, 0))
        median = 0.5 + (np.sign(won - 0.5) - np.sign(lost - 0.5)) / 4
        return np.where(ratings.rated_by("adjudicated"), labels, median)

    def _share_of(self, raters: Iterable[Rater], outcome: float) -> Floats:
        is_outcome = 1.0 * (self.numeric.values == outcome)
        return replace(self.numeric, values=is_outcome).mean_of(raters)[0]

    def votes(self, outcomes: Floats, weights: Floats, used: Mask | None = None) -> Votes:
        """Return the votes that have these outcomes and weights."""
        return Votes(
            names=self.systems.names,
            pairs=np.maximum(self.systems.codes, 0),
            outcomes=outcomes,
            weights=weights,
            units=self.systems.units(self.design),
            used=used,
        )

    def scores(
        self, values: Floats, counted: Mask, if_none: str, used: Mask | None = None
    ) -> LinearScores:
        """Score each system on the ``counted`` items, of which those with NaN failed.

        An item that failed, or is not ``used``, enters only the score's worst-case bounds.
        """
        weights = self.design.sample_weights() * counted
        if self.systems.is_pairwise:
            return strengths(self.votes(values, weights, used), if_none)
        return mean_scores(
            values,
            self.systems.codes[0],
            self.systems.units(self.design),
            weights * self.has_score,
            names=self.systems.names,
            span=self.ratings.span,
            if_none=if_none if self.has_score else NO_SCORE,
            used=used,
        )

    def estimates(
        self, scores: Scores, values: Floats, counted: Mask, intervals: IntervalOptions
    ) -> list[Estimate]:
        """Return each score with its own interval, which for a rate or mean is that of `ppi`."""
        if self.systems.is_pairwise:
            return scores.estimates(intervals.confidence)
        known, estimates = counted & ~np.isnan(values), []
        for items, reason in zip(self.systems.members, scores.reasons, strict=True):
            if reason:
                estimates.append(undefined(reason))
                continue
            own = items[known[items]]
            design = self.design.domain(own)
            design = replace(design, pool_weights=design.weights)
            pool = Pool.of(self.ratings, np.zeros(len(own)), values[own], design)
            estimates.append(ppi_estimate(pool, intervals))
        return estimates

    def by_reference(
        self, intervals: IntervalOptions, among: Mask | bool = True
    ) -> tuple[Scores, list[Estimate]]:
        """Return the `scores` and `estimates` of the reference alone, on the labelled items."""
        counted = among & ~np.isnan(self.labels)
        scores = self.scores(self.labels, counted, NO_LABEL)
        return scores, self.estimates(scores, self.labels, counted, intervals)

    def changes(self, scores: PairedScores, confidence: float) -> list[Estimate]:
        """Return each system's second score less its first.

        Strengths mean something only against each other, so their changes are centred too.
        """
        if self.systems.is_pairwise:
            return scores.change.centred().estimates(confidence)
        low, high = self.ratings.span
        return [
            clipped(each, low - high, high - low) for each in scores.change.estimates(confidence)
        ]

    def first_position(self, verdicts: Floats, confidence: float) -> FirstPosition | None:
        """Estimate how a judge and any reference lean to the first system, on the same votes."""
        if not self.systems.is_pairwise:
            return None
        both = self.design.sample_weights() * ~np.isnan(verdicts + self.labels)
        both = both if both.any() else self.design.pool_sizes() * ~np.isnan(verdicts)
        one, units = np.zeros(len(both), dtype=np.intp), self.systems.units(self.design)
        reference, judge = (
            mean_scores(values, one, units, both, names=["first"], span=RATE, if_none=NO_LABEL)
            for values in (self.labels, verdicts)
        )
        change = PairedScores(reference, judge).change
        (judged,), (labelled,), (bias,) = (
            each.estimates(confidence) for each in (judge, reference, change)
        )
        return FirstPosition(
            judge=clipped(judged, *RATE),
            reference=clipped(labelled, *RATE),
            bias=clipped(bias, -1, 1),
        )
