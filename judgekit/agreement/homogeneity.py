"""Whether some groups' estimates of one figure differ by more than their intervals allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from judgekit.agreement.decisions import critical_value
from judgekit.data.estimate import Estimate

_GRID = 501


@dataclass(frozen=True, slots=True)
class Homogeneity:
    """A test that some groups share one value. With no ``p_value``, ``reason`` says why."""

    #: The number of groups that have an interval, and so were tested.
    groups: int
    p_value: float | None = None
    reason: str | None = None


def homogeneity_test(estimates: Sequence[Estimate], confidence: float) -> Homogeneity:
    """Test that all groups have the same true value, by Cochran's (1954) Q.

    Each group's standard error is recovered from the end of its interval that faces the common
    value (Zou and Donner, 2008), and that value is the one that makes Q least. So the test allows
    for whatever the intervals do: skew, weights and clusters. It takes the groups as independent,
    which is conservative where they share clusters.

    >>> far = [Estimate(0.2, 0.1, 0.3), Estimate(0.6, 0.5, 0.7)]
    >>> homogeneity_test(far, 0.95).p_value < 0.001
    True
    """
    rows = [(e.value, e.low, e.high) for e in estimates if None not in (e.value, e.low, e.high)]
    if len(rows) < 2:
        return Homogeneity(len(rows), reason="fewer than two groups have an interval")
    value, low, high = np.array(rows, dtype=float).T
    common = np.linspace(value.min(), value.max(), _GRID)[:, None]
    errors = np.where(common < value, value - low, high - value) / critical_value(confidence)
    q = (((value - common) / np.maximum(errors, 1e-9)) ** 2).sum(axis=1).min()
    return Homogeneity(len(rows), float(chdtrc(len(rows) - 1, q)))
