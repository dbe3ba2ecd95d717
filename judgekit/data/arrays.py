"""The array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]


def sum_by(groups: Ints, values: Floats, size: int = 0) -> Floats:
    """The sum of the values in each group."""
    return np.bincount(groups, values, size).astype(float, copy=False)


def first(places: Ints) -> int | None:
    """The first of some positions, or None if there are none."""
    return int(places[0]) if len(places) else None


def positions_by(groups: Ints, size: int) -> list[Ints]:
    """The positions that are in each of ``size`` groups, in order. The group -1 is left out.

    >>> [at.tolist() for at in positions_by(np.array([1, -1, 0, 1]), 3)]
    [[2], [0, 3], []]
    """
    small = (groups + 1).astype(np.min_scalar_type(size))  # Numpy sorts those in linear time.
    ends = np.cumsum(np.bincount(small, minlength=size + 1))
    return np.split(np.argsort(small, kind="stable"), ends)[1:-1]
