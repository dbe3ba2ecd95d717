"""The one-sided test by which a probe raises an alarm: does an error rate exceed the noise?

Each item's excess is its error under a probe minus its error when it is merely asked again, so the
test compares paired proportions.
"""

import math

import numpy as np

from judgekit.agreement.design_effect import DesignEffect, effective_fraction
from judgekit.agreement.rates import jeffreys_bound
from judgekit.data.arrays import Floats
from judgekit.data.design import SamplingDesign

#: A sample that would miss a flaw this far above the limit has tested nothing.
_GROSS_EXCESS = 0.4


def mean_exceeds(excess: Floats, design: SamplingDesign, limit: float, tail: float) -> bool:
    """Test whether the mean of ``excess``, each from -1 to 1, is above the limit.

    The test is one-sided at ``tail``, and allows for clusters. `tests.benchmarks.probe` measures
    its error rates.
    """
    gains, losses = (float(np.maximum(side, 0).mean()) for side in (excess, -excess))
    return _paired_lower_bound(gains, losses, _effective_size(excess, design, tail), tail) > limit


def could_detect_gross_excess(design: SamplingDesign, limit: float, tail: float) -> bool:
    """Say whether there are items and people enough for `mean_exceeds` to show a gross flaw."""
    size = _effective_size(np.zeros(design.size), design, tail)
    return _paired_lower_bound(min(limit + _GROSS_EXCESS, 1), 0, size, tail) > limit


def _effective_size(excess: Floats, design: SamplingDesign, tail: float) -> float:
    if (design.cluster_count or 1) == 1:
        return design.size
    effect = DesignEffect.from_influence(design, excess - excess.mean(), by_count=True)
    clusters = effect.effective_clusters
    fraction = float(effective_fraction(min(effect.precision_ratio, 1), clusters, tail))
    return max(design.size * fraction, clusters)


def _paired_lower_bound(gains: float, losses: float, size: float, tail: float) -> float:
    """Return the lower bound on a difference of two shares of one sample.

    Their Jeffreys bounds are combined as in Newcombe's (1998) interval for paired proportions.
    """
    below = max(gains - jeffreys_bound(gains, size, tail), 0)
    above = max(jeffreys_bound(losses, size, 1 - tail) - losses, 0)
    # An item cannot be both a gain and a loss, so the two shares are negatively correlated.
    anticorrelation = math.sqrt(gains * losses / max((1 - gains) * (1 - losses), 1e-12))
    return gains - losses - math.sqrt(below**2 + above**2 + 2 * anticorrelation * below * above)
