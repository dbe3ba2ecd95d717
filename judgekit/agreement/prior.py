"""The few imaginary items that keep an interval honest about what a sample happened not to show."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from judgekit.agreement.panel import Panel
from judgekit.data.arrays import Floats, Ints, Mask
from judgekit.data.design import Design

_MOST_CELLS = 128
_PSEUDO_ITEMS = 60
_MOST_WEIGHT_CLASSES = 20


@dataclass(frozen=True, slots=True, eq=False)
class Prior:
    """Pseudo-items with independent uniform labels."""

    items: Panel
    #: How many real items each pseudo-item counts as.
    mass: float
    #: The weight of each, on the scale of `Design.shares`.
    weights: Floats
    #: Whether the sample was stratified on the judge's verdicts.
    stratified_on_judge: bool


def prior_for(panel: Panel, patterns: Panel, mass: float | None = None) -> Prior:
    """Build the prior for a panel, given one item for each of its patterns.

    The total mass is two items for binary labels, which makes a proportion's interval Jeffreys'.
    It is less on finer scales, where a random label is a grosser error.
    """
    items = _pseudo_items(patterns)
    if mass is None:
        alone = len(panel.item) == panel.size
        mass = 0.2 if panel.continuous else 2.0 if panel.levels == 2 and not alone else 1.0
    # An unseen item would weigh what a unit of the population typically does: sum(w^2) / sum(w).
    shares = panel.design.shares()
    weights = np.full(items.size, shares @ shares)
    on_judge = panel.judge is not None and fixed_by_strata(panel.column(panel.judge), panel.design)
    if on_judge and panel.judge is not None:
        # A false alarm can only turn up among flagged items, so it would carry their weight.
        verdict, imagined = panel.column(panel.judge), items.column(panel.judge)
        total = np.bincount(verdict, shares, panel.levels)[imagined]
        square = np.bincount(verdict, shares**2, panel.levels)[imagined]
        np.divide(square, total, out=weights, where=total > 0)
    return Prior(items, mass / items.size, weights, on_judge)


def _pseudo_items(patterns: Panel) -> Panel:
    """Every possible pattern if there are few; else random ones, ragged as the real ones are."""
    counts = np.bincount(patterns.item)
    width = int(counts[0])
    if (counts == width).all() and width <= 7 and patterns.levels**width <= _MOST_CELLS:
        code = np.array(list(product(range(patterns.levels), repeat=width))).ravel()
        copied = np.zeros(len(code) // width, dtype=np.intp)
    else:
        telling = np.flatnonzero(counts >= min(2, counts.max()))  # One label cannot disagree.
        copied = telling[np.arange(_PSEUDO_ITEMS) * len(telling) // _PSEUDO_ITEMS]
        code = np.random.default_rng(0).integers(patterns.levels, size=counts[copied].sum())
    return replace(patterns.copies(copied, Design(len(copied))), code=code)


def fixed_by_strata(verdict: Ints, design: Design) -> bool:
    """Whether the verdict varies between strata (or classes of weight) and never within one."""
    layer = sampled_groups(design)
    return layer is not None and bool(uniform_within(layer, verdict).all() and np.ptp(verdict) > 0)


def sampled_groups(design: Design) -> Ints | None:
    """The strata, else the classes of weight; None if there are too many to show a pattern."""
    groups = design.strata
    if groups is None:
        if design.weights is None:
            return None
        groups, classes = pd.factorize(design.weights)
        if len(classes) > _MOST_WEIGHT_CLASSES:
            return None
    return groups if design.size >= 2 * np.count_nonzero(np.bincount(groups)) else None


def uniform_within(groups: Ints, trait: Ints) -> Mask:
    """For each item, whether all of its group have the same trait."""
    seen = np.zeros(groups.max() + 1, dtype=np.intp)
    seen[groups] = trait
    return np.isin(groups, groups[seen[groups] != trait], invert=True)
