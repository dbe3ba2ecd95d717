"""A gold set as the statistics see it: panels of labels.

The reference is the raters, usually people, against whom a judge is measured.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from judgekit.agreement import rates
from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.coefficients import Distance, nominal_distance, quadratic_distance
from judgekit.agreement.decisions import DECISION_CONFIDENCE
from judgekit.agreement.panel import Labels, Panel
from judgekit.data.arrays import Ints
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.gold import Gold
from judgekit.data.options import DRAWS, IntervalOptions
from judgekit.data.scale import Scale

#: Past this many reference raters, their pairs are pooled even when nobody skipped an item.
_MAX_UNPOOLED_RATERS = 20
_MAX_CACHED_PANELS = 8

#: These stand in for a figure that the scale or the sample does not allow.
UNORDERED = undefined("the levels have no order; give one with --scale ordinal and --levels")
CONTINUOUS = undefined("the scale is continuous; give it --levels to compare exact labels")
NO_POSITIVE = undefined("no level is known to be the positive one; name it with --positive")
ONLY_FLAGS = undefined("only flagged items were checked, so what was missed is unknown")
DESIGN_IN_DOUBT = "how the sample was drawn is in doubt"


@dataclass(frozen=True, eq=False)
class Study:
    """A gold set and the options for its intervals. It makes panels, and caches them."""

    gold: Gold
    intervals: IntervalOptions
    #: The panels that were last used. Most figures of a judge come from the same few.
    _panels: dict[Hashable, Panel] = field(default_factory=dict, init=False)

    @property
    def scale(self) -> Scale:
        return self.gold.ratings.scale

    @cached_property
    def labels(self) -> dict[str, Labels]:
        """Each rater's labels, less the failures."""
        return {
            name: Labels(
                rater.items[rater.ok],
                rater.codes[rater.ok],
                rater.role == "judge",
                None if rater.unrounded is None else rater.unrounded[rater.ok],
            )
            for name, rater in self.gold.ratings.raters.items()
        }

    @cached_property
    def references(self) -> dict[str, Labels]:
        """The labels of each of the reference's raters."""
        return {name: self.labels[name] for name in self.gold.ratings.having("reference")}

    @cached_property
    def sorted_references(self) -> list[Labels]:
        """The reference's raters by name, so that the order of a file's columns changes no draw."""
        return [self.labels[name] for name in sorted(self.references)]

    @cached_property
    def pool(self) -> Labels:
        """All the reference's independent labels together."""
        if len(self.references) == 1:  # Being the same object, it shares that rater's panels.
            return self.sorted_references[0]
        empty = Labels(np.arange(0), np.arange(0))
        return Labels.pool([empty, *self.sorted_references])

    @cached_property
    def reference_counts(self) -> Ints:
        """The number of reference labels that each item has."""
        return self.pool.count(self.gold.design.size)

    @cached_property
    def majority(self) -> tuple[Labels, Ints, Ints]:
        """The reference's majority labels, their votes, and the items on which it is tied."""
        return rates.majority(self.pool, max(len(self.gold.ratings.values), 1))

    @cached_property
    def truth(self) -> tuple[Labels, int]:
        """Each item's adjudicated label, else its majority; and how many ties that leaves out."""
        if len(self.references) == 1 and not self.gold.ratings.having("adjudicated"):
            return self.pool, 0
        majority, _, tied = self.majority
        codes = majority.by_item(self.gold.design.size)
        for name in self.gold.ratings.having("adjudicated"):
            codes[self.labels[name].items] = self.labels[name].codes
        return Labels(np.flatnonzero(codes >= 0), codes[codes >= 0]), int((codes[tied] < 0).sum())

    @cached_property
    def reference_mean(self) -> Labels:
        """The mean of each item's reference labels, in ``unrounded``. Its codes mean nothing."""
        items, size = np.flatnonzero(self.reference_counts), self.gold.design.size
        totals = np.bincount(self.pool.items, self.gold.ratings.values[self.pool.codes], size)
        means = totals[items] / self.reference_counts[items]
        # Equal means must stay tied, whatever the order in which their labels were added.
        means = means.round(12 - int(np.log10(np.abs(means).max(initial=0) or 1)))
        return Labels(items, np.zeros_like(items), unrounded=means)

    def unrounded_panel(self, *raters: Labels) -> Panel:
        """Return `panel`, with any verdict that was rounded to a level as it was before."""
        if all(rater.unrounded is None for rater in raters):
            return self.panel(*raters)
        values, design = self.gold.ratings.values, self.gold.design
        return self._cached(("unrounded", *raters), lambda: Panel.unrounded(raters, values, design))

    def panel(self, *raters: Labels) -> Panel:
        """Return the panel of the items that all these raters labelled."""
        values, design = self.gold.ratings.values, self.gold.design
        continuous = self.scale.continuous
        return self._cached(raters, lambda: Panel.of(raters, values, design, continuous=continuous))

    def with_reference(self, *judges: Labels, at_least: int = 1) -> Panel:
        """Return the panel of the reference and then the judges.

        It holds the items that have every judge's verdict and ``at_least`` so many reference
        labels. The reference's raters stay apart if each labelled all those items, and otherwise
        are pooled as rater 0.
        """
        return self._cached((at_least, *judges), lambda: self._with_reference(judges, at_least))

    def _with_reference(self, judges: tuple[Labels, ...], at_least: int) -> Panel:
        size = self.gold.design.size
        shared = self.reference_counts >= at_least
        for judge in judges:
            shared &= judge.covers(size)
        counts = [int(shared[rater.items].sum()) for rater in self.sorted_references]
        present = [rater for rater, n in zip(self.sorted_references, counts, strict=True) if n]
        if 0 < len(present) <= _MAX_UNPOOLED_RATERS and sum(counts) == len(present) * shared.sum():
            return self.panel(*present, *judges)
        panel = self.panel(self.pool, *judges)
        return panel.keep(panel.count() >= at_least)

    def headline_distance(self, panel: Panel) -> Distance:
        """Return the distance of the headline kappa: quadratic on a graded scale, else nominal."""
        return quadratic_distance(panel) if self.scale.graded else nominal_distance(panel)

    def bootstrap(self, panel: Panel) -> BayesianBootstrap:
        """Return the bootstrap of a panel, with this study's options for intervals."""
        return BayesianBootstrap(panel, self.intervals)

    def withhold_if_biased(self, estimate: Estimate) -> Estimate:
        """Drop the interval, and so any outcome, if it is not known how the sample was drawn."""
        if self.gold.design.unresolved and estimate.value is not None:
            return Estimate(estimate.value, reason=DESIGN_IN_DOUBT)
        return estimate

    def for_decisions(self, confidence: float = DECISION_CONFIDENCE) -> "Study":
        """Return the same study with the intervals that decisions use, and more draws for them."""
        study = Study(self.gold, replace(self.intervals, confidence=confidence, draws=4 * DRAWS))
        vars(study).update(vars(self) | {"intervals": study.intervals})  # Nothing else differs.
        return study

    def _cached(self, key: Hashable, make: Callable[[], Panel]) -> Panel:
        """Look a panel up in the least-recently-used cache, and make it if it is not there."""
        self._panels[key] = panel = self._panels.pop(key, None) or make()
        if len(self._panels) > _MAX_CACHED_PANELS:
            del self._panels[next(iter(self._panels))]
        return panel
