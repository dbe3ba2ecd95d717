"""Sequential testing: how a decision's chance of error is shared among looks at a growing sample.

Looks at rounds of any size use alpha spending (Lan and DeMets, 1983) with Bonferroni's bound. Each
is tested at just the alpha that it spends, so the total holds however the looks are correlated.

The looks at a queue come at sizes that are known beforehand, so their correlation is known too, and
they all share one boundary (Pocock, 1977), which costs far less.

The schedules are ours. `tests.benchmarks.gate` and `tests.benchmarks.queue` measure their errors.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from judgekit.agreement.decisions import DECISION_CONFIDENCE
from judgekit.data.options import HIGHEST_CONFIDENCE

#: The numbers of items at which a queue is looked at. Each is about 1.4 times the last.
LOOK_SIZES = (20, 30, 40, 60, 80, 110, 150, 200, 280, 400)

#: A longer queue has further looks, each at this multiple of the size of the last.
_GROWTH = 1.4
_ALPHA = round((1 - DECISION_CONFIDENCE) / 2, 15)
#: What all the looks past the plan may add to the error at each end, however many they are.
_UNPLANNED_ALPHA = 0.02
#: The grid on which a test statistic's distribution is followed from one look to the next.
_GRID_FLOOR, _GRID_POINTS = -6.0, 150


def alpha_spending(look: int, planned: int) -> float:
    """Return the one-sided alpha that a look spends. Looks are counted from 1.

    Each planned look spends an equal part of 5%. The first look past the plan spends 1%, and each
    later one half as much.

    >>> [round(alpha_spending(look, planned=2), 3) for look in (1, 2, 3, 4)]
    [0.025, 0.025, 0.01, 0.005]
    """
    if look <= planned:
        return _ALPHA / planned
    return _UNPLANNED_ALPHA * 0.5 ** (look - planned)


def look_confidence(look: int, planned: int) -> float:
    """Return the level of the interval at a look, which spends `alpha_spending` at each end.

    It stops rising at the highest level that an interval can have.
    """
    return min(round(1 - 2 * alpha_spending(look, planned), 15), HIGHEST_CONFIDENCE)


def queue_alpha(look: int = 1, planned: int = 1) -> float:
    """Return the one-sided alpha of a queue that takes the place of this look and all later ones.

    The queue gets the alpha that the remaining planned looks would have spent. Past the plan, it
    gets what the remaining unplanned looks would have spent.

    >>> [round(queue_alpha(look, planned=2), 3) for look in (1, 2, 3, 4)]
    [0.05, 0.025, 0.02, 0.01]
    """
    return alpha_spending(look, planned) * (planned - look + 1 if look <= planned else 2)


def look_sizes(most: int = LOOK_SIZES[-1], first: int = LOOK_SIZES[0]) -> tuple[int, ...]:
    """Return the sizes at which a queue of ``most`` items is looked at, from ``first`` on.

    The last look is at its end. A look that would come just before that is left out.

    >>> look_sizes(100), look_sizes(12)
    ((20, 30, 40, 60, 80, 100), (12,))
    """
    sizes = list(LOOK_SIZES)
    while sizes[-1] < most:
        sizes.append(int(round(_GROWTH * sizes[-1], -1)))
    return (*(size for size in sizes if first <= size <= 0.9 * most), most)


@cache
def boundary_confidence(sizes: tuple[int, ...], alpha: float = _ALPHA) -> float:
    """Return the confidence level at which all the looks together err by ``alpha`` at each end.

    This is Pocock's (1977) constant boundary, for looks at these increasing sizes.

    >>> round(boundary_confidence(LOOK_SIZES), 3)
    0.981
    """
    low, high = -ndtri(alpha), -ndtri(alpha / len(sizes))
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if _crossing_chance(sizes, middle) > alpha else (low, middle)
    return min(round(float(2 * ndtr(high) - 1), 5), HIGHEST_CONFIDENCE)


def _crossing_chance(sizes: tuple[int, ...], z: float) -> float:
    """Return the chance that a standardised sum of normal terms exceeds ``z`` at any look.

    The recursive integration is that of Armitage, McPherson and Rowe (1969).
    """
    edges = np.linspace(_GRID_FLOOR, z, _GRID_POINTS + 1)
    centres, mass = (edges[:-1] + edges[1:]) / 2, np.diff(ndtr(edges))
    for before, now in pairwise(sizes):
        kept = np.sqrt(before / now)
        mass = mass @ np.diff(ndtr((edges - kept * centres[:, None]) / np.sqrt(1 - kept**2)))
    return float(1 - mass.sum())
