"""How many further labels would make a gate conclusive."""

import math
from dataclasses import dataclass

from judgekit.agreement.decisions import Check
from judgekit.agreement.paired import Paired
from judgekit.agreement.panel import Panel
from judgekit.agreement.precision import Precision
from judgekit.agreement.statistic import Statistic


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelsNeeded:
    """Further items to label, each by as many people as now. None where no number would do."""

    #: Drawn at random.
    random: int | None
    #: Drawn mostly where the two judges disagree, from a pool large enough to hold them.
    disagreement: int | None
    #: How many further clusters (people) those items must come from; None if these will do.
    clusters: int | None = None


def labels_needed(
    panel: Panel, difference: Statistic, *, margin: float, confidence: float
) -> LabelsNeeded:
    """About how much more would settle a gate four times in five.

    The panel's last two raters are the baseline and the candidate, ``difference`` is its
    `kappa_difference`, and ``confidence`` is the level of the look that is to settle it.
    """
    found = Paired(panel, Precision(confidence)).estimate(difference)
    growth = Check(name="difference", estimate=found, least=-margin).growth
    more = None if growth is None else math.ceil((growth - 1) * panel.size)
    return LabelsNeeded(random=more, disagreement=more)
