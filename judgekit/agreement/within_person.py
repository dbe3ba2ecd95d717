"""Comparisons within people: whether a metric moves with their ratings, and mean differences.

Each person gave many sessions. Every interval is the wider of two. One takes the person as the
unit, with a jackknife and Student's t, so it allows for people who differ. The other takes the
sessions as independent, and guards against a few people who happen to be alike. That rule is ours;
`tests.benchmarks.effects` measures its error rates.

Every ``people`` array numbers the people from 0, with no number skipped.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit
from scipy.stats import rankdata

from judgekit.agreement.design_effect import degrees_of_freedom, jackknife_variance, kish_size
from judgekit.data.arrays import Floats, Ints, sum_by
from judgekit.data.estimate import Estimate, clipped, undefined

#: An association has no interval unless the metric varies within this many people.
MIN_PEOPLE = 3
TOO_FEW_PEOPLE = f"it varies within fewer than {MIN_PEOPLE} people"
#: The variance of slopes between people that their weights allow for, in SDs per SD. A person's
#: weight levels off at about ten sessions, so that no one decides the matter alone.
_SLOPE_VARIANCE = 0.2
_ROUNDING_ERROR = 1e-12


@dataclass(frozen=True, slots=True)
class Effect:
    """An estimate with its test."""

    estimate: Estimate
    #: Two-sided, against no association.
    p: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Association:
    """How ratings move with one metric, with all sessions pooled and person by person."""

    spearman: Estimate
    spearman_by_person: Estimate
    #: The slope of all sessions together. Differences between people can confound it.
    effect: Estimate
    #: The mean of each person's own slope, which differences between people cannot confound.
    effect_by_person: Effect
    #: The number of people whose sessions differ in the metric.
    people: int


def associate(x: Floats, z: Floats, people: Ints, confidence: float) -> Association:
    """Estimate how ratings ``z``, standardised within each person, move with a metric ``x``.

    Effects are least-squares slopes, in SDs of the rating for one unit of ``x``. Nothing is defined
    unless both vary within some person, since standardising removed the differences between people.

    >>> x, z = np.tile([0.0, 1, 0, 1], 3), np.tile([-1, 0, 0, 1.0], 3)
    >>> associate(x, z, np.repeat([0, 1, 2], 4), 0.95).effect_by_person.estimate.value
    1.0
    """
    x_sd = pooled_within_sd(x, people) if len(x) else 0.0
    if not x_sd or not pooled_within_sd(z, people):
        constant = undefined(
            "the ratings of its sessions do not vary within any person"
            if x_sd
            else "it does not vary within any person"
        )
        return Association(
            spearman=constant,
            spearman_by_person=constant,
            effect=constant,
            effect_by_person=Effect(constant),
            people=0,
        )
    varying = int((person_sds(x, people) > _ROUNDING_ERROR).sum())
    pooled_confidence = confidence if varying >= MIN_PEOPLE else None
    return Association(
        spearman=_pooled_spearman(x, z, people, pooled_confidence),
        spearman_by_person=_spearman_by_person(x, z, people, confidence),
        effect=_pooled_slope(x, z, people, pooled_confidence),
        effect_by_person=_slope_by_person(x, z, people, x_sd, confidence),
        people=varying,
    )


def centre_within(values: Floats, people: Ints) -> Floats:
    """Return each value less its person's mean."""
    shifted = values - values[np.unique(people, return_index=True)[1]][people]  # Ties stay exact.
    centred: Floats = shifted - (sum_by(people, shifted) / np.bincount(people))[people]
    return centred


def person_sds(values: Floats, people: Ints) -> Floats:
    """Return each person's sample SD, which is 0 for a single value."""
    squares = sum_by(people, centre_within(values, people) ** 2)
    sds: Floats = np.sqrt(squares / np.maximum(np.bincount(people) - 1, 1))
    return sds


def pooled_within_sd(values: Floats, people: Ints) -> float:
    """Return the SD within people, pooled over those whose values differ; 0 if nobody's do."""
    squares = sum_by(people, centre_within(values, people) ** 2)
    freedom = (np.bincount(people) - 1)[squares > _ROUNDING_ERROR**2].sum()
    return float(np.sqrt(squares.sum() / freedom)) if freedom else 0.0


def _slope_by_person(x: Floats, z: Floats, people: Ints, x_sd: float, confidence: float) -> Effect:
    """Average people's own slopes, weighted as in a random-effects meta-analysis."""
    x = centre_within(x, people)
    squares = sum_by(people, x * x)
    varying = person_sds(x, people) > _ROUNDING_ERROR
    slopes, squares = sum_by(people, x * z)[varying] / squares[varying], squares[varying]
    weights = 1 / (_SLOPE_VARIANCE + x_sd**2 / squares)
    # A person's few sessions may all have one rating, though their others show that it varies.
    z_variances = np.maximum(person_sds(z, people)[varying] ** 2, pooled_within_sd(z, people) ** 2)
    return _mean_over_people(slopes, weights, z_variances / squares, confidence)


def _spearman_by_person(x: Floats, z: Floats, people: Ints, confidence: float) -> Estimate:
    """Average people's own rank correlations, each of which has a null variance of 1 / (n - 1)."""
    a, b = (centre_within(rankdata(people * len(v) + rankdata(v)), people) for v in (x, z))
    scale = np.sqrt(sum_by(people, a * a) * sum_by(people, b * b))
    if not (varying := scale > 0).any():
        return undefined("it and the rating do not both vary within any person")
    correlations = sum_by(people, a * b)[varying] / scale[varying]
    variances = 1 / (np.bincount(people)[varying] - 1)
    weights = 1 / (_SLOPE_VARIANCE + variances)
    return clipped(_mean_over_people(correlations, weights, variances, confidence).estimate, -1, 1)


def _mean_over_people(
    values: Floats, weights: Floats, variances: Floats, confidence: float
) -> Effect:
    """Test a weighted mean of values, which would have these ``variances`` by chance alone."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    if len(values) < MIN_PEOPLE:
        return Effect(Estimate(mean, reason=TOO_FEW_PEOPLE))
    left_out = (mean - shares * values) / (1 - shares)
    return _wider_test(mean, left_out, shares, float(shares**2 @ variances), confidence)


def _pooled_spearman(x: Floats, z: Floats, people: Ints, confidence: float | None) -> Estimate:
    """Return Spearman's (1904) rho of all sessions, with an interval on Fisher's z scale."""
    a, b = rankdata(x), rankdata(z)
    xy, xx, yy = _moments(a, b, people)
    value = float(np.clip(xy[0] / np.sqrt(xx[0] * yy[0]), -1, 1))
    if confidence is None or min(xx.min(), yy.min()) < _ROUNDING_ERROR * len(x):
        return Estimate(value, reason=TOO_FEW_PEOPLE)
    fisher = np.arctanh(np.clip(xy / np.sqrt(xx * yy), -1 + 1e-9, 1 - 1e-9))
    variance = 1 / max(len(x) - 3, 1)
    ends = _wider_test(fisher[0], fisher[1:], _leverage(a, people), variance, confidence).estimate
    low, high = np.tanh(np.array([ends.low, ends.high])).tolist()
    return Estimate(value, min(low, value), max(high, value))


def _pooled_slope(x: Floats, z: Floats, people: Ints, confidence: float | None) -> Estimate:
    xy, xx, yy = _moments(x, z, people)
    value = float(xy[0] / xx[0])
    if confidence is None or xx.min() <= 0:
        return Estimate(value, reason=TOO_FEW_PEOPLE)
    variance = yy[0] / (len(x) - 1) / xx[0]
    return _wider_test(value, xy[1:] / xx[1:], _leverage(x, people), variance, confidence).estimate


def _wider_test(
    value: float, left_out: Floats, shares: Floats, independent_variance: float, confidence: float
) -> Effect:
    """Take the wider interval and the greater p of the jackknife's t-test and a z-test.

    ``left_out`` has the value without each person, and ``shares`` their weights in it.
    """
    jackknife_se = max(float(np.sqrt(jackknife_variance(left_out))), _ROUNDING_ERROR)
    independent_se = float(np.sqrt(independent_variance))
    freedom = degrees_of_freedom(kish_size(shares))
    level = (1 + confidence) / 2
    half_width = float(max(stdtrit(freedom, level) * jackknife_se, ndtri(level) * independent_se))
    tails = stdtr(freedom, -abs(value) / jackknife_se), ndtr(-abs(value) / independent_se)
    return Effect(Estimate(value, value - half_width, value + half_width), 2 * float(max(tails)))


def _moments(x: Floats, y: Floats, people: Ints) -> tuple[Floats, Floats, Floats]:
    """Return centred sums of xy, xx and yy: of everyone, and then without each person in turn."""
    x, y = x - x.mean(), y - y.mean()
    n, sx, sy, xy, xx, yy = (
        terms.sum() - np.r_[0, sum_by(people, terms)]
        for terms in (np.ones(len(x)), x, y, x * y, x * x, y * y)
    )
    n = np.maximum(n, 1)
    return xy - sx * sy / n, xx - sx * sx / n, yy - sy * sy / n


def _leverage(x: Floats, people: Ints) -> Floats:
    """Return each person's share of the variation in ``x``."""
    squares = sum_by(people, (x - x.mean()) ** 2)
    return squares / float(squares.sum())
