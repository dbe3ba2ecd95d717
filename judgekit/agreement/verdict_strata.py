"""The ways in which two judges' verdicts can stratify a sample, for the intervals of a gate.

A gate's sample may oversample the flips, which are the items on which the baseline and the
candidate differ. That is recognised from the declared strata or, if there are none, from the
weights. On a binary scale the strata are then the four pairs of verdicts. On other scales they are
the items on which the candidate's verdict is lower, the same and higher. A sample that was drawn on
the disagreements of other judges gets no such strata.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from judgekit.agreement.panel import Panel
from judgekit.data.arrays import Ints, Mask

#: The share of a sample on disagreement that goes to the flips.
DISAGREEMENT_SHARE = 0.85
#: On a scale with more levels, one judge's verdicts are not taken for strata.
_MAX_LEVELS = 10


@dataclass(frozen=True, slots=True, eq=False)
class VerdictStrata:
    """Kinds of item that were sampled at different rates, and that the verdicts tell apart."""

    #: Gives the stratum of each item of any panel, from the verdicts of its last two raters.
    classify: Callable[[Panel], Ints]
    #: The items whose sampling group lies within one of these strata.
    nested: Mask


def find_verdict_strata(panel: Panel) -> VerdictStrata | None:
    """Return the finest division by two judges' verdicts that the sampling groups follow, if any.

    The panel's last two raters are the baseline and the candidate.
    """
    design = panel.design
    if design.strata is None and design.weights is None:
        return None
    flipped = flip_indicator(panel) > 0
    for classify in (verdict_change, flip_indicator):
        if (nested := design.oversampled_flips(flipped, classify(panel))) is not None:
            return VerdictStrata(classify, nested)
    for classify in (baseline_verdicts, candidate_verdicts) if panel.levels <= _MAX_LEVELS else ():
        if design.is_stratified_by(classify(panel)):
            return VerdictStrata(classify, np.ones(panel.size, dtype=bool))
    return None


def baseline_verdicts(panel: Panel) -> Ints:
    """Return the codes of the last rater but one."""
    return panel.column(panel.raters - 2)


def candidate_verdicts(panel: Panel) -> Ints:
    """Return the codes of the last rater."""
    return panel.column(panel.raters - 1)


def flip_indicator(panel: Panel) -> Ints:
    """Return 1 for each item on which the baseline and the candidate differ, and else 0."""
    return np.not_equal(baseline_verdicts(panel), candidate_verdicts(panel)).astype(np.intp)


def verdict_change(panel: Panel) -> Ints:
    """Number each pair of binary verdicts; on other scales, lower (0), same (1) or higher (2)."""
    baseline, candidate = baseline_verdicts(panel), candidate_verdicts(panel)
    if panel.levels == 2:
        return 2 * baseline + candidate
    return (np.sign(panel.values[candidate] - panel.values[baseline]) + 1).astype(np.intp)
