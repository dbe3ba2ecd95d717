"""The one form that every statistic takes, so that one method gives them all intervals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from judgekit.agreement.panel import Panel
from judgekit.data.arrays import Floats

_ZERO = 1e-13


@dataclass(frozen=True, slots=True, kw_only=True)
class Statistic:
    """A function of the weighted means of some terms that are computed for each item."""

    #: One row of terms for each item of a panel.
    terms: Callable[[Panel], Floats]
    #: The statistic for each row of mean terms; NaN where it is undefined.
    combine: Callable[[Floats], Floats]
    #: Why it is undefined, when it is.
    undefined: str
    bounds: tuple[float, float] = (-1.0, 1.0)
    #: For a proportion, the term that is its denominator.
    denominator: int | None = None
    #: Whether it compares a judge with others, so that an unseen item could move it either way.
    is_difference: bool = False


def ratio(top: Floats, bottom: Floats) -> Floats:
    """``top / bottom``, and NaN where the bottom is zero to within rounding."""
    return top / np.where(bottom > _ZERO, bottom, np.nan)


def proportion(terms: Callable[[Panel], Floats], undefined: str) -> Statistic:
    """The statistic that is its first term over its second."""
    return Statistic(
        terms=terms,
        combine=lambda means: ratio(means[:, 0], means[:, 1]),
        undefined=undefined,
        bounds=(0.0, 1.0),
        denominator=1,
    )
