"""A forecast of the further sample that would settle an inconclusive decision."""

from dataclasses import dataclass, replace
from typing import Self

from judgekit.agreement.decisions import capped_range


@dataclass(frozen=True, kw_only=True)
class SampleNeeded:
    """About how many more labels, items and clusters would settle a decision."""

    labels: int
    #: The items to draw at random. It is None if only another way of drawing them would do.
    items: int | None
    #: The further clusters that they must come from, if the present ones will not do.
    clusters: int | None
    #: Where the true need probably lies, given that the estimate is itself uncertain.
    labels_range: tuple[int, int]
    items_range: tuple[int, int] | None
    #: Whether the counts stop at what the pool has, which may then not be enough.
    is_capped: bool = False

    @property
    def least_range(self) -> tuple[int, int]:
        """The range of items for the cheapest way to draw them."""
        assert self.items_range is not None
        return self.items_range

    def within_pool(self, available: int, labels_per_item: float) -> Self | None:
        """Return the forecast capped at the ``available`` items, or None if they are too few."""
        if self.least_range[0] > available:
            return None
        most_labels, items, items_range = int(available * labels_per_item), None, None
        if self.items is not None and self.items_range and self.items_range[0] <= available:
            items = min(self.items, available)
            items_range = capped_range(self.items_range, available)
        return replace(
            self,
            labels=min(self.labels, most_labels),
            items=items,
            labels_range=capped_range(self.labels_range, most_labels),
            items_range=items_range,
            is_capped=self.least_range[1] > available,
        )
