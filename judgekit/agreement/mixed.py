"""A linear mixed model (Laird and Ware, 1982) with a random intercept and slope for each person.

statsmodels fits it. It is reported beside `within_person.associate`, and enters no decision.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from judgekit.agreement.design_effect import degrees_of_freedom, kish_size
from judgekit.agreement.within_person import (
    MIN_PEOPLE,
    TOO_FEW_PEOPLE,
    centre_within,
    person_sds,
    pooled_within_sd,
)
from judgekit.data.arrays import Floats, Ints, sum_by
from judgekit.data.estimate import Estimate, undefined

_MAX_PEOPLE = 2000
#: The optimiser's limit on iterations.
_MOST_STEPS = 300
#: A variance below this share of the residual variance is taken for zero.
_SINGULAR_VARIANCE = 1e-3
#: Stands in for a fit that statsmodels gave up because a variance reached zero.
_SINGULAR_FIT = object()


@dataclass(frozen=True, slots=True)
class MixedFit:
    """The model's fixed slope, with its two-sided test."""

    #: "singular" means that the slopes' variance is zero, so the model has one slope for everyone.
    status: Literal["ok", "singular", "not_converged", "not_fitted"]
    slope: Estimate
    p: float | None = None


def mixed_model(x: Floats, y: Floats, people: Ints, confidence: float) -> MixedFit:
    """Fit ``y ~ x + (1 + x || person)`` by REML, with ``x`` centred within each person.

    statsmodels tests the slope against a normal distribution, which finds too much with few
    people. Here it is tested against t, on the effective number of people under the fit's weights;
    `tests.benchmarks.effects` measures the error rate. The slope is undefined with too few people
    or too many, if the fit does not converge, and if it is singular even with one slope.
    """
    if not len(x) or (person_sds(x, people) > 0).sum() < MIN_PEOPLE:
        return MixedFit("not_fitted", undefined(TOO_FEW_PEOPLE))
    if people.max() >= _MAX_PEOPLE:
        return MixedFit("not_fitted", undefined(f"there are more than {_MAX_PEOPLE:,} people"))
    x_sd = pooled_within_sd(x, people)
    x = centre_within(x, people) / x_sd
    fit, slope_variance = _fit(x, y, people, random_slopes=True), 0.0
    if fit is _SINGULAR_FIT:
        fit = _fit(x, y, people, random_slopes=False)
    elif fit is not None and fit.vcomp[0] > _SINGULAR_VARIANCE * fit.scale:
        slope_variance = float(fit.vcomp[0])
    if fit is None:
        return MixedFit("not_converged", undefined("the mixed model did not converge"))
    if fit is _SINGULAR_FIT or fit.scale < _SINGULAR_VARIANCE:
        return MixedFit("singular", undefined("the mixed model is singular even with one slope"))
    squares, slope = sum_by(people, x * x), float(fit.fe_params[1])
    precisions = squares / (fit.scale + slope_variance * squares)
    error, shares = float(precisions.sum() ** -0.5), precisions / precisions.sum()
    freedom = degrees_of_freedom(kish_size(shares))
    half_width = float(stdtrit(freedom, (1 + confidence) / 2)) * error
    estimate = Estimate(slope / x_sd, (slope - half_width) / x_sd, (slope + half_width) / x_sd)
    p = 2 * float(stdtr(freedom, -abs(slope) / error))
    return MixedFit("ok" if slope_variance else "singular", estimate, p)


def _fit(x: Floats, y: Floats, people: Ints, *, random_slopes: bool) -> Any:
    """Return statsmodels' result, or `_SINGULAR_FIT`, or None if it does not converge."""
    from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

    terms = np.column_stack([np.ones(len(x)), x])
    in_order = x[np.argsort(people, kind="stable"), None]
    by_person = np.split(in_order, np.cumsum(np.bincount(people))[:-1])
    slopes = VCSpec(["slope"], [[["x"]] * len(by_person)], [by_person]) if random_slopes else None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # What they warn of is read from the fit.
        model = MixedLM(y - y.mean(), terms, people, exog_re=terms[:, :1], exog_vc=slopes)
        try:
            # Near a variance of zero, the gradient methods stop early and report success.
            fit = model.fit(method="nm", maxiter=_MOST_STEPS)
        except np.linalg.LinAlgError:
            return _SINGULAR_FIT
    return fit if fit.converged and np.isfinite(fit.params).all() else None
