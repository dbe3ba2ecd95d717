"""Labelled items together with how they were drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from judgekit.data.arrays import Mask, Texts
from judgekit.data.design import SamplingDesign
from judgekit.data.options import LabelledBy
from judgekit.data.ratings import Ratings
from judgekit.data.systems import Systems


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Gold:
    """The labelled view of a `Dataset`: what the statistics of agreement work on."""

    ratings: Ratings
    design: SamplingDesign
    labelled_by: LabelledBy = "human"
    #: Other things known about each item, by column.
    columns: Mapping[str, Texts] = field(default_factory=dict)
    systems: Systems | None = None

    def take(self, keep: Mask) -> "Gold":
        """The items that are marked, with their part of the design."""
        if keep.all():
            return self
        return replace(
            self,
            ratings=self.ratings.take(keep),
            design=self.design.take(keep),
            columns={name: values[keep] for name, values in self.columns.items()},
            systems=self.systems and self.systems.take(keep),
        )

    def slice(self, keep: Mask) -> "Gold":
        """The items that share some trait, as a population of their own."""
        return replace(self.take(keep), design=self.design.domain(keep))
