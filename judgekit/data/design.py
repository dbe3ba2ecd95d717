"""How a sample of items was drawn."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.data.arrays import Floats, Ints, Mask

_ON_PURPOSE = re.compile(
    r"[^=,;]*(?<![a-z])(?<!no.)(?<!no[nt].)(?<!without.)(enriched|abstention|purposive)[^=,;]*(?![^,;])",
    re.I,
)
#: A gold set's stratum for items that were labelled and never drawn. They enter no rate.
PICKED = "picked by hand (purposive)"
#: With fewer clusters than this, 90% intervals are too often wrong for a pass to rest on one.
FEW_CLUSTERS = 15
_MAX_WEIGHT_CLASSES = 20
#: In a sample on disagreement, over this share of the weight of the flips, and of the rest, lies
#: in groups that hold only one kind of item; and the rest outweigh the flips, each for each, by
#: more than this factor. tests/benchmarks/gate.py measures the error rates that result.
_MIN_NESTED_SHARE, MIN_OVERSAMPLING = 0.75, 1.5


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """Each item's cluster, stratum and weight, and what is known of how the sample was drawn.

    `judgekit.dataset.design` decides it once, for a whole pool of which only some items may be in
    the sample. `of_sample` is the design of those items alone, which is what statistics read.
    """

    size: int
    #: Each is None where there are none. Outside the sample, -1 stands for an unknown one.
    clusters: Ints | None = None
    strata: Ints | None = None
    #: How many items of the population each sampled item stands for; None where all stand for
    #: equally many. Outside the sample it is 0.
    weights: Floats | None = None
    _: KW_ONLY
    #: The items in the sample; None where all are.
    sampled: Mask | None = None
    #: How many items each one stands for, if the pool is itself a weighted sample.
    pool_weights: Floats | None = None
    #: The columns that it came from, under "cluster", "stratum" and "weight".
    columns: Mapping[str, str] = field(default_factory=dict)
    clusters_are_people: bool = False
    #: Whether the sample was drawn by the judges' verdicts, and so has been weighted by them.
    by_verdict: bool = False
    #: Whether it was drawn by the flips of two other judges, which can look like those at hand.
    by_other_flips: bool = False
    #: Whether it was drawn from some clusters more than from others.
    by_cluster: bool = False
    #: If the only items checked are those that one judge flagged, that judge's name; and the
    #: fingerprint by which it is known under another.
    flagged_by: str | None = None
    flagged_by_fingerprint: str | None = None
    #: Why no decision can rest on the sample, if it may be biased in a way that weights cannot
    #: mend.
    unresolved: str | None = None

    @cached_property
    def cluster_count(self) -> int | None:
        if self.clusters is None:
            return None
        return int(np.count_nonzero(np.bincount(self.clusters)))

    @property
    def has_few_clusters(self) -> bool:
        """Whether the clusters are so few that a pass is allowed only half the usual error."""
        return 0 < (self.cluster_count or 0) < FEW_CLUSTERS

    @cached_property
    def in_sample(self) -> Mask:
        return np.ones(self.size, dtype=bool) if self.sampled is None else self.sampled

    @property
    def is_undeclared(self) -> bool:
        """Whether it is unresolved until the user says how it was drawn. Labels will not help."""
        return bool(self.unresolved) and not self.by_other_flips

    def sample_weights(self) -> Floats:
        """Each item's weight, which is 0 outside the sample."""
        return 1.0 * self.in_sample if self.weights is None else self.weights

    def pool_sizes(self) -> Floats:
        """How many items each one of the pool stands for."""
        return np.ones(self.size) if self.pool_weights is None else self.pool_weights

    def shares(self) -> Floats:
        """Each item's weight as a share of the whole."""
        if self.weights is None or not self.size:
            return np.full(self.size, 1 / max(self.size, 1))
        scaled = self.weights / self.weights.max()
        shares: Floats = scaled / scaled.sum()
        return shares

    def take(self, keep: Mask | Ints) -> "SamplingDesign":
        """The design of the items that are marked, or that are at these positions."""
        arrays = ("clusters", "strata", "weights", "sampled", "pool_weights")
        taken = {name: each[keep] for name in arrays if (each := getattr(self, name)) is not None}
        size = int(np.count_nonzero(keep)) if keep.dtype == bool else len(keep)
        return replace(self, size=size, **taken)

    def domain(self, keep: Mask | Ints) -> "SamplingDesign":
        """The design of the items that share some trait.

        A domain that cuts through strata holds a random number of items from each, so their sizes
        are no longer fixed and it has none.
        """
        taken = self.take(keep)
        if self.strata is None:
            return taken
        inside = self.strata[keep]
        is_cut = np.isin(np.delete(self.strata, keep), inside[inside >= 0]).any()
        return replace(taken, strata=None) if is_cut else taken

    def of_sample(self) -> "SamplingDesign":
        """The design of the sampled items alone, with their clusters numbered from 0."""
        if self.sampled is None:
            return self
        sample = replace(self.take(self.sampled), sampled=None, pool_weights=None)
        if sample.clusters is None:
            return sample
        return replace(sample, clusters=pd.factorize(sample.clusters, sort=True)[0])

    @cached_property
    def sampling_groups(self) -> Ints | None:
        """Each item's stratum, or else its class of equal weights.

        It is None if there are neither, or too many groups to show a pattern.
        """
        groups = self.strata
        if groups is None:
            if self.weights is None:
                return None
            groups, classes = pd.factorize(self.weights)
            if len(classes) > _MAX_WEIGHT_CLASSES:
                return None
        return groups if self.size >= 2 * np.count_nonzero(np.bincount(groups)) else None

    def is_stratified_by(self, trait: Ints) -> bool:
        """Whether a trait, such as a verdict, varies between sampling groups and never within one.

        An error that the sample missed could then lie only in certain groups, and would carry
        their weight, which an interval must allow for.
        """
        groups = self.sampling_groups
        return groups is not None and bool(constant_within(groups, trait).all() and np.ptp(trait))

    def oversampled_flips(self, flipped: Mask, trait: Ints) -> Mask | None:
        """If the sample was drawn on two judges' disagreements, the items that were drawn so.

        Those are the items whose whole sampling group has one value of ``trait``, which divides
        the flips from the rest. A group may hold no flip by chance, so it takes groups of flips
        that were also sampled at a higher rate to show such a design. Earlier random labels, which
        stand for themselves alone, are no evidence either way.
        """
        if self.by_other_flips:
            return None
        if (groups := self.sampling_groups) is None:
            if self.weights is None:
                return None
            groups = _split_at_widest_gap(self.weights)
        nested, shares = constant_within(groups, trait), self.shares()
        informative = nested | (shares > shares.min())
        for kind in (flipped, ~flipped):
            if shares[kind & nested].sum() <= _MIN_NESTED_SHARE * shares[kind & informative].sum():
                return None
        of_flips, of_rest = shares[flipped & nested].mean(), shares[~flipped & nested].mean()
        return nested if MIN_OVERSAMPLING * of_flips < of_rest else None


def constant_within(groups: Ints, trait: Ints) -> Mask:
    """Mark the items whose whole group has the same trait."""
    example = np.zeros(groups.max() + 1, dtype=np.intp)
    example[groups] = trait
    return np.isin(groups, groups[example[groups] != trait], invert=True)


def _split_at_widest_gap(weights: Floats) -> Ints:
    """Cut weights that vary freely into light (0) and heavy (1), on the log scale."""
    ranked = np.unique(weights)
    widest = np.argmax(np.diff(np.log(ranked), append=np.log(ranked[-1])))
    return np.where(weights > ranked[widest], 1, 0)


def purpose(stratum: str) -> str | None:
    """If its name says that a stratum was gathered on purpose, the part of the name that does.

    >>> purpose("stratum=Enriched, judge=yes"), purpose("openers (purposive)"), purpose("flagged")
    ('Enriched', 'openers (purposive)', None)
    """
    match = _ON_PURPOSE.search(stratum)
    return match[0].strip() if match else None
