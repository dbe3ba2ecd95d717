"""The population that a power analysis assumes, and the samples that it would give.

It is the distribution of patterns of labels in a pilot, or one that a few stated guesses describe.
"""

from dataclasses import dataclass

import numpy as np

from judgekit.agreement.design_effect import DesignEffect
from judgekit.agreement.panel import Panel
from judgekit.agreement.statistic import Statistic
from judgekit.agreement.verdict_strata import (
    DISAGREEMENT_SHARE,
    find_verdict_strata,
    flip_indicator,
    verdict_change,
)
from judgekit.data.arrays import Floats, Ints, sum_by
from judgekit.data.design import SamplingDesign

#: A guess at `People.correlation`, for where there are too few people to measure it.
DEFAULT_CORRELATION = 0.05

_MIN_PEOPLE_TO_MEASURE = 5
#: A sample on disagreement is taken to come from a pool with this many flips for each it holds.
_POOL_FLIPS_PER_SAMPLED = 4


@dataclass(frozen=True, slots=True, eq=False)
class Population:
    """Each pattern of labels, with its share and its influence on one statistic."""

    statistic: Statistic
    #: The statistic's true value.
    value: float
    patterns: Panel
    shares: Floats
    influence: Floats
    people: "People | None"

    @staticmethod
    def from_panel(panel: Panel, statistic: Statistic, *, paired: bool) -> "Population | None":
        """Take a panel as the population, or return None if the statistic is undefined on it.

        ``paired`` says that its last two raters are a baseline and a candidate.
        """
        if not panel.size:
            return None
        pattern, patterns = panel.patterns()
        shares, terms = panel.pattern_shares, statistic.terms(patterns)
        means = shares @ terms
        value = statistic.point_estimate(means)
        if value is None:
            return None
        influence = statistic.influence(means, terms)
        by_verdict = paired and find_verdict_strata(panel) is not None
        people = People.from_pilot(panel.design, influence[pattern], by_count=by_verdict)
        return Population(statistic, value, patterns, shares, influence, people)

    @property
    def flip_rate(self) -> float:
        """The share of items on which the last two raters differ."""
        return float(self.shares @ flip_indicator(self.patterns))

    @property
    def variance(self) -> float:
        """The statistic's variance in a simple random sample, times the sample's size."""
        return float(self.shares @ self.influence**2)


@dataclass(frozen=True, slots=True)
class People:
    """The clusters from which a future sample is to be drawn."""

    count: int
    #: The intraclass correlation of the influence of one person's items, from 0 to 1.
    correlation: float
    #: Their effective number as a share of the count, given how unevenly items fall among them.
    evenness: float = 1.0

    @staticmethod
    def from_pilot(design: SamplingDesign, influence: Floats, *, by_count: bool) -> "People | None":
        """Describe a pilot's people. None if it has no clusters, or most of them hold one item.

        The correlation is found from the design effect, as in Kish's (1965) 1 + (m - 1) * rho.
        """
        count = design.cluster_count
        if count is None or design.size < 1.5 * count or design.size < 2:
            return None
        shares, squares = design.shares(), influence**2
        effect = DesignEffect.from_influence(design, influence, by_count=by_count)
        excess = 1 / effect.precision_ratio - 1
        excess_variance = excess * (shares**2 @ squares) / (shares @ squares or 1)
        # The chance that two items are of one person.
        same_person = (1 / effect.effective_clusters - 1 / design.size) / (1 - 1 / design.size)
        same_person = max(same_person, 1e-9)
        floor = DEFAULT_CORRELATION if count < _MIN_PEOPLE_TO_MEASURE else 0
        correlation = float(np.clip(excess_variance / same_person, floor, 1))
        return People(count, correlation, min(1 / (same_person * count), 1))

    def effective_clusters(self, items: float) -> float:
        """Return the effective number of people in a random sample of so many items."""
        same_person = 1 / (self.count * self.evenness)
        return 1 / (same_person + (1 - same_person) / items)


@dataclass(frozen=True, slots=True, eq=False)
class SamplingScheme:
    """A way to draw from a population: each pattern's stratum, and its chance of being drawn."""

    population: Population
    stratum: Ints
    probability: Floats

    @staticmethod
    def at_random(population: Population) -> "SamplingScheme":
        """Return simple random sampling."""
        one_stratum = np.zeros(len(population.shares), np.intp)
        return SamplingScheme(population, one_stratum, population.shares)

    @staticmethod
    def on_disagreement(population: Population) -> "SamplingScheme | None":
        """Return sampling that is stratified on the verdicts, and goes mostly to the flips.

        It is None where the judges never differ, or differ so often that it would gain nothing.
        """
        flips, patterns = population.flip_rate, population.patterns
        if not 0 < flips < DISAGREEMENT_SHARE:
            return None
        oversampling = np.where(
            flip_indicator(patterns),
            DISAGREEMENT_SHARE / flips,
            (1 - DISAGREEMENT_SHARE) / (1 - flips),
        )
        stratum = np.unique(verdict_change(patterns), return_inverse=True)[1]
        return SamplingScheme(population, stratum, population.shares * oversampling)

    @property
    def variance(self) -> float:
        """The statistic's variance times the sample's size.

        The pool is a sample too, so this is two-phase sampling for stratification (Neyman, 1938).
        """
        shares, influence, stratum = self.population.shares, self.population.influence, self.stratum
        stratum_mean = (sum_by(stratum, shares * influence) / sum_by(stratum, shares))[stratum]
        weight = shares / self.probability
        within = self.probability @ (weight * (influence - stratum_mean)) ** 2
        return float(within + shares @ stratum_mean**2 * weight.min() / _POOL_FLIPS_PER_SAMPLED)

    @property
    def unstratified_variance(self) -> float:
        """The same, were the sizes of the strata left to chance."""
        population = self.population
        return float((population.shares * population.influence) ** 2 @ (1 / self.probability))

    def draw(self, size: int, rng: np.random.Generator, *, stratified: bool) -> tuple[Panel, float]:
        """Return a sample, and how far it puts the statistic from the truth, to first order.

        Unless ``stratified``, the sample's design has its weights and not its strata.
        """
        population, picks = self.population, []
        stratum_shares = sum_by(self.stratum, population.shares)
        allocation = np.round(size * sum_by(self.stratum, self.probability))
        counts = np.maximum(allocation, 2).astype(np.intp)
        for stratum, count in enumerate(counts):
            within = population.shares * (self.stratum == stratum) / stratum_shares[stratum]
            picks.append(rng.choice(len(within), count, p=within))
        items = np.concatenate(picks)
        design = SamplingDesign(len(items))
        if len(counts) > 1:
            pool_size = _POOL_FLIPS_PER_SAMPLED * DISAGREEMENT_SHARE * size / population.flip_rate
            pool_counts = rng.multinomial(round(pool_size), stratum_shares / stratum_shares.sum())
            strata = self.stratum[items]
            weights = (np.maximum(pool_counts, counts) / counts)[strata]
            design = SamplingDesign(len(items), None, strata if stratified else None, weights)
        error = float(design.shares() @ population.influence[items])
        return population.patterns.resample(items, design), error
