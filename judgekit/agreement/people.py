"""What an item is worth when it comes with others from the same person, or any other cluster."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from judgekit.data.arrays import Floats, sum_by
from judgekit.data.design import Design

_FEW = 15


@dataclass(frozen=True, slots=True)
class Clustering:
    #: How many times greater a figure's variance is than it would be with independent items.
    effect: float
    #: The number of equal clusters that these are worth.
    people: float


def clustering(design: Design, pull: Floats, *, by_count: bool) -> Clustering:
    """Compare leaving out a cluster with leaving out an item, given each item's influence.

    ``by_count`` sizes clusters by their items, for where a few carry most of the weight.
    """
    assert design.clusters is not None
    shares = design.shares()
    sizes = sum_by(design.clusters, np.full(design.size, 1 / design.size) if by_count else shares)
    moved = sum_by(design.clusters, shares * pull)[sizes > 0]
    sizes = sizes[sizes > 0]
    between = (len(sizes) - 1) * np.var(moved / np.maximum(1 - sizes, 1e-12))
    within = shares**2 @ pull**2
    return Clustering(
        float(between / within) if within > 1e-16 else 1.0, float(1 / (sizes @ sizes))
    )


def worth(effect: float | Floats, people: float, tail: float) -> Floats:
    """What each item counts as, for a test that may be wrong with a chance of ``tail``.

    A few people often lack the rare one on whom a judge goes badly wrong, which Student's t does
    not allow for. So with few it is taken at half the tail, and that caution fades with more.
    """
    t = stdtrit(max(people - 1, 1), tail * (1 - min(1, _FEW / people) / 2))
    found: Floats = np.minimum(1, (ndtri(tail) / t) ** 2 / np.maximum(effect, 1e-9))
    return found
