"""Power analysis: how many items, and from how many people, a study needs.

Our intervals are wider than normal ones in small samples, so a textbook formula would ask for too
few. Instead the real interval is computed on a few simulated samples, a regression learns where its
ends fall, and a normal model adds sampling error, people and looks.

The method is ours. `tests.benchmarks.plan` compares it, with the constants in this module, to whole
simulated studies.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.special import chdtri, ndtri

from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.decisions import TARGET_POWER, critical_value
from judgekit.agreement.design_effect import degrees_of_freedom, effective_fraction, kish_size
from judgekit.agreement.paired import PairedBootstrap
from judgekit.agreement.panel import Panel
from judgekit.agreement.population import People, Population, SamplingScheme
from judgekit.agreement.statistic import Statistic
from judgekit.agreement.verdict_strata import (
    DISAGREEMENT_SHARE,
    find_verdict_strata,
    flip_indicator,
)
from judgekit.data.arrays import Floats
from judgekit.data.options import IntervalOptions

#: Says whether so many items from these people would do.
SizeCriterion: TypeAlias = Callable[[float, People | None], bool]
_IntervalMethod: TypeAlias = type[PairedBootstrap] | type[BayesianBootstrap]

#: Past this many items, an aim is out of reach.
MAX_ITEMS = 100_000

#: Counts with two significant digits, which is already more than they are known to.
_ROUND_COUNTS = (*(n * 10**zeros for zeros in range(4) for n in range(10, 100)), MAX_ITEMS)
#: People are too few if they need this many times the items that independent ones would.
_MAX_INFLATION = 3
_SIMULATED_STUDIES = 4000
#: The quantiles at which the sampling distribution of an estimated design effect is taken.
_QUANTILES = (np.arange(40) + 0.5) / 40
#: The samples on which real intervals are computed, by size. Small ones are the least linear.
_SAMPLES_BY_SIZE = {10: 16, 16: 24, 24: 32, 36: 40, 56: 40, 110: 32, 250: 24, 700: 16, 2500: 12}
_SAMPLES_AT_ONE_SIZE = 10
_BOOTSTRAP_DRAWS = 1000
#: The factors by which the fit is extrapolated to sizes smaller and larger than those.
_EXTRAPOLATION = np.geomspace(1.5, 10_000, 20)


@dataclass(frozen=True, slots=True, kw_only=True)
class Hypothesis:
    """That a figure lies between two limits, to be tested where its true value is ``truth``."""

    truth: float
    lower: float
    upper: float = math.inf
    #: The number of equal rounds of labelling, each followed by a look.
    looks: int = 1
    #: The effective number of items already labelled. They are taken to show just the truth.
    existing_items: float = 0.0


class PowerAnalysis:
    """Forecasts the width of an interval, and the power of a test, at any size of study.

    ``paired`` chooses the gate's interval. ``clustered`` says whether the study will have people,
    which leaves the sizes of its strata unfixed. Given the size that the answer is ``near``, only
    that size is simulated, which is far quicker.
    """

    def __init__(
        self,
        scheme: SamplingScheme,
        intervals: IntervalOptions,
        *,
        paired: bool,
        clustered: bool,
        near: float | None = None,
    ):
        self._intervals, self._variance = intervals, scheme.variance
        self._population_variance = scheme.population.variance
        self._unstratified_variance = scheme.unstratified_variance
        method = PairedBootstrap if paired else BayesianBootstrap
        self._bounds = _BoundModel.fit(
            scheme, method, intervals, stratified=not clustered, near=near
        )

    def half_width(self, size: float, people: People | None) -> float:
        """Return the half-width of the interval in a typical study of ``size`` items."""
        fractions = self._effective_fractions(size, people, conservative=False)
        low, high = self._bounds.predict(size * fractions)
        return float(np.mean(high - low) / 2)

    def power(self, size: float, people: People | None, hypothesis: Hypothesis) -> float:
        """Return the chance that ``size`` further items give the right answer at some look."""
        rng, looks = np.random.default_rng(self._intervals.seed), hypothesis.looks
        people_error, noise, *round_errors = rng.normal(size=(2 + looks, _SIMULATED_STUDIES))
        settled = np.zeros(_SIMULATED_STUDIES, dtype=bool)
        for look, item_error in enumerate(np.cumsum(round_errors, axis=0), start=1):
            total = hypothesis.existing_items + size * look / looks
            still_random = math.sqrt(1 - hypothesis.existing_items / total)
            error = item_error * math.sqrt(self._variance * size / looks) / total
            error += people_error * math.sqrt(self._between_people(total, people)) * still_random
            fractions = self._effective_fractions(total, people, conservative=True)
            sizes = total * np.resize(fractions, _SIMULATED_STUDIES)
            bounds = self._bounds.predict(sizes, error, noise * still_random / math.sqrt(total))
            low, high = (hypothesis.truth + bound for bound in bounds)
            if hypothesis.lower < hypothesis.truth < hypothesis.upper:
                settled |= (hypothesis.lower < low) & (high < hypothesis.upper)
            else:
                settled |= (high < hypothesis.lower) | (hypothesis.upper < low)
        return float(settled.mean())

    def _between_people(self, size: float, people: People | None) -> float:
        """Return the variance that comes of having these people and not others."""
        if people is None:
            return 0.0
        clusters = people.effective_clusters(size)
        return people.correlation * self._population_variance * (1 / clusters - 1 / size)

    def _effective_fractions(
        self, size: float, people: People | None, *, conservative: bool
    ) -> Floats:
        """Return what an item would count as, across the design effects that studies would see.

        An estimated design effect varies about the true one as chi-squared over its mean.
        """
        if people is None:
            return np.ones(1)
        clusters, tail = people.effective_clusters(size), (1 - self._intervals.confidence) / 2
        effect = 1 + self._between_people(size, people) * size / (self._unstratified_variance or 1)
        freedom = degrees_of_freedom(clusters)
        estimated = effect * chdtri(freedom, _QUANTILES) / freedom
        return effective_fraction(1 / estimated, clusters, tail, conservative=conservative)


def items_needed(enough: SizeCriterion, people: People | None) -> int | None:
    """Return the least round number of items that is enough, or None if none is within reach."""
    return _smallest(_ROUND_COUNTS, lambda size: enough(size, people))


def people_needed(
    enough: SizeCriterion, people: People | None, *, existing_items: float = 0
) -> People | None:
    """Return these people, or as many more like them as keep the items within reason."""
    independent = items_needed(enough, None)
    if people is None or independent is None:
        return people
    budget = min(_MAX_INFLATION * (independent + existing_items) - existing_items, MAX_ITEMS)
    counts = [n for n in (people.count, *range(3, 10), *_ROUND_COUNTS) if n >= max(people.count, 2)]
    count = _smallest(sorted(counts), lambda n: enough(budget, replace(people, count=n)))
    return replace(people, count=count or people.count)


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelsNeeded:
    """Further items to label, each by as many people as now. None where no number would do."""

    #: Drawn at random.
    random: int | None
    #: Drawn mostly where the two judges disagree, from a pool large enough to hold them. With few
    #: clusters this can be None, or the greater, and then a random sample is the one to draw.
    disagreement: int | None
    #: How many further clusters (people) those items must come from; None if these will do.
    clusters: int | None = None


def labels_needed(
    panel: Panel, difference: Statistic, *, margin: float, confidence: float
) -> LabelsNeeded:
    """Estimate how much more would settle a gate with 80% power, were its estimate the truth.

    The panel's last two raters are the baseline and the candidate, ``difference`` is its
    `kappa_difference`, and ``confidence`` is the level of the look that is to settle it. It is
    found as a plan is, but from a few simulated samples at one size.
    """
    population = Population.from_panel(panel, difference, paired=True)
    if population is None or not (effect_size := population.value + margin):
        return LabelsNeeded(random=None, disagreement=None)
    present, flips = population.people, int(flip_indicator(panel).sum())

    def criterion(scheme: SamplingScheme, existing_items: float) -> SizeCriterion:
        z_sum = critical_value(confidence) + ndtri(TARGET_POWER)
        textbook_size = scheme.variance * z_sum**2 / effect_size**2
        analysis = PowerAnalysis(
            scheme,
            IntervalOptions(confidence),
            paired=True,
            clustered=bool(present),
            near=max(textbook_size, existing_items),
        )
        passes = Hypothesis(truth=population.value, lower=-margin, existing_items=existing_items)
        return lambda size, people: analysis.power(size, people, passes) >= TARGET_POWER

    # The flips carry the evidence, so a sample counts as the random one that would hold as many.
    existing = flips / population.flip_rate if flips else kish_size(panel.design.shares())
    at_random = criterion(SamplingScheme.at_random(population), existing)
    people = people_needed(at_random, present, existing_items=existing)
    random, disagreement = items_needed(at_random, people), None
    if scheme := SamplingScheme.on_disagreement(population):
        # Earlier random labels count for little beside a large pool.
        existing = flips / DISAGREEMENT_SHARE if find_verdict_strata(panel) else 0
        disagreement = items_needed(criterion(scheme, existing), people)
    more_people = people.count - present.count if people and present else 0
    return LabelsNeeded(random=random, disagreement=disagreement, clusters=more_people or None)


@dataclass(frozen=True, slots=True, eq=False)
class _BoundModel:
    """A linear model of where the ends of an interval fall, at each size of sample.

    An end lies at the truth + offset + slope * the sample's error + scatter * noise.
    """

    sizes: Floats
    #: By size, by end, and then those three. Offset and scatter are times the root of the size.
    coefficients: Floats

    @staticmethod
    def fit(
        scheme: SamplingScheme,
        method: _IntervalMethod,
        intervals: IntervalOptions,
        *,
        stratified: bool,
        near: float | None,
    ) -> "_BoundModel":
        """Fit it. ``stratified`` says whether the method may take the strata's sizes as fixed."""
        samples = _SAMPLES_BY_SIZE
        if near is not None:
            samples = {int(np.clip(near, 20, max(samples))): _SAMPLES_AT_ONE_SIZE}
        fitted = [
            _regress_bounds(scheme, method, intervals, size, count, stratified=stratified)
            for size, count in samples.items()
        ]
        variance = scheme.variance if stratified else scheme.unstratified_variance
        half_width = critical_value(intervals.confidence) * variance**0.5
        normal = np.array([[-half_width, 1, 0], [half_width, 1, 0]])
        # What an interval has beyond the normal one fades as the size grows.
        root = _EXTRAPOLATION[:, None, None] ** 0.5
        larger = normal + (fitted[-1] - normal) / root
        smaller = fitted[0] + np.abs(fitted[0] - normal) * (root - 1) * [[-1, 0, 0], [1, 0, 0]]
        below, above = min(samples) / _EXTRAPOLATION[::-1], max(samples) * _EXTRAPOLATION
        sizes = np.r_[below, list(samples), above]
        return _BoundModel(sizes, np.concatenate([smaller[::-1], fitted, larger]))

    def predict(
        self, size: Floats, error: Floats | float = 0, noise: Floats | float = 0
    ) -> list[Floats]:
        """Return how far the low and the high end lie from the truth, at this effective size.

        The ``noise`` is a standard normal one over the root of the number of items.
        """
        size, bounds = np.maximum(size, 1e-6), []
        for end in self.coefficients.transpose(1, 2, 0):
            offset, slope, scatter = (np.interp(np.log(size), np.log(self.sizes), x) for x in end)
            bounds.append(offset / np.sqrt(size) + slope * error + scatter * noise)
        return bounds


def _regress_bounds(
    scheme: SamplingScheme,
    method: _IntervalMethod,
    intervals: IntervalOptions,
    size: int,
    samples: int,
    *,
    stratified: bool,
) -> Floats:
    """Return the coefficients of `_BoundModel` at one size, from real intervals on samples."""
    rng, population, rows = np.random.default_rng([intervals.seed, size]), scheme.population, []
    for seed in range(samples):
        sample, error = scheme.draw(size, rng, stratified=stratified)
        bootstrap = method(sample, replace(intervals, seed=seed, draws=_BOOTSTRAP_DRAWS))
        estimate = bootstrap.estimate(population.statistic)
        rows.append([1.0, error, estimate.low, estimate.high])
    table = np.array(rows, dtype=float)
    predictors, bounds = table[:, :2], table[:, 2:]
    # With no interval, the figure could be anything.
    bounds = np.where(np.isnan(bounds), population.statistic.bounds, bounds) - population.value
    offset, slope = fitted = np.linalg.lstsq(predictors, bounds, rcond=1e-8)[0]
    # The residuals are summed up by quantiles, so that a few outliers do not speak for the rest.
    below, median, above = np.quantile(bounds - predictors @ fitted, [0.16, 0.5, 0.84], axis=0)
    root = size**0.5
    return np.column_stack([(offset + median) * root, slope, (above - below) / 2 * root])


def _smallest(counts: Sequence[int], is_enough: Callable[[int], bool]) -> int | None:
    index = bisect_left(counts, True, key=is_enough)
    return counts[index] if index < len(counts) else None
