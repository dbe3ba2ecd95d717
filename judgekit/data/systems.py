"""Which system produced each item or, for pairwise votes, which two systems it compares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgekit.data.arrays import Floats, Ints, Mask, positions_by
from judgekit.data.design import SamplingDesign


@dataclass(frozen=True, eq=False, kw_only=True)
class Systems:
    """The systems that ``--system`` names, and the prompts that they share."""

    #: One column, or for pairwise votes those of the first system and the second.
    columns: tuple[str, ...]
    names: tuple[str, ...]
    #: For each column and item, a position in ``names``. An item that lacks a system has only -1.
    codes: Ints
    #: Items that answer the same prompt have the same number. None if no prompt is known to recur.
    prompts: Ints | None = None
    #: For pairwise votes, what each level of the scale gives the first system: 1, a half or 0.
    outcomes: Floats | None = None

    @property
    def is_pairwise(self) -> bool:
        return len(self.columns) == 2

    @property
    def heading(self) -> str:
        """What a system is called in a report."""
        return "system" if self.is_pairwise else self.columns[0]

    @cached_property
    def members(self) -> list[Ints]:
        """The positions of each system's items. A vote belongs to both of its systems."""
        codes = self.codes.T.copy()
        codes[codes[:, 0] == codes[:, -1], 1:] = -1
        return [at // len(self.columns) for at in positions_by(codes.ravel(), len(self.names))]

    def take(self, keep: Mask) -> "Systems":
        """Return the systems of some items. A system that is left with no item keeps its place."""
        if keep.all():
            return self
        prompts = None if self.prompts is None else self.prompts[keep]
        return replace(self, codes=self.codes[:, keep], prompts=prompts)

    def clustered(self, design: SamplingDesign) -> SamplingDesign:
        """Return the design, with prompts as its clusters if it has none and a system repeats one.

        Two answers of one system to one prompt are not independent, and nor are two votes on it.
        """
        if design.clusters is not None or self.prompts is None or not self.repeats_prompts:
            return design
        return replace(
            design, clusters=self.prompts, columns={**design.columns, "cluster": "prompt"}
        )

    def units(self, design: SamplingDesign) -> Ints | None:
        """Return each item's unit of sampling: its cluster or else its prompt, if it has either."""
        return self.prompts if design.clusters is None else design.clusters

    @cached_property
    def repeats_prompts(self) -> bool:
        assert self.prompts is not None
        if self.is_pairwise:
            return True
        known = self.codes[0] >= 0
        answers = self.prompts[known] * len(self.names) + self.codes[0, known]
        return len(np.unique(answers)) < len(answers)
