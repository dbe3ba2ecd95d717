"""Intervals for a candidate against a baseline, which is what a gate decides on."""

from judgekit.agreement.estimate import Estimate
from judgekit.agreement.panel import Panel
from judgekit.agreement.precision import Precision
from judgekit.agreement.sampler import Sampler
from judgekit.agreement.statistic import Statistic


class Paired:
    """Estimates any statistic of a panel whose last two raters are a baseline and a candidate.

    Each end of an interval is a one-sided test at half of ``1 - precision.confidence``. Few
    clusters and far tails are allowed for here, so a caller need not raise the level or the draws.
    """

    def __init__(self, panel: Panel, precision: Precision):
        self._sampler = Sampler(panel, precision)

    def estimate(self, statistic: Statistic) -> Estimate:
        return self._sampler.estimate(statistic)
