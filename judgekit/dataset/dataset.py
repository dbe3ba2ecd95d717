"""The `Dataset`: every item, labelled or not, with its ratings, columns and design."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.data.arrays import Mask, Texts
from judgekit.data.design import SamplingDesign
from judgekit.data.gold import Gold
from judgekit.data.options import LabelledBy
from judgekit.data.ratings import Rater, Ratings
from judgekit.data.scale import Scale, fold
from judgekit.data.systems import Systems
from judgekit.dataset.files import DataFiles
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.roles import RoleInference, Roles
from judgekit.errors import InputError, listing
from judgekit.formats.table import text_array


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """All the items of some files, for one question.

    Its fields have an entry for every item. Most commands work on `gold`, the view of the items
    that count, and the methods here take and give positions in that view.
    """

    files: DataFiles
    joined: JoinedTables
    #: On the original scale, whatever --positive says.
    ratings: Ratings
    design: SamplingDesign
    #: The items in `gold`. At first these are the design's sample: those with a reference label
    #: or, if there are none, with a verdict.
    kept: Mask
    labelled_by: LabelledBy = "human"
    role_inference: RoleInference = field(default_factory=RoleInference)
    #: Other things known about each item, by column; and those columns that hold its text.
    columns: Mapping[str, Texts] = field(default_factory=dict)
    text: tuple[str, ...] = ()
    #: The columns that hold labels.
    label_columns: Collection[str] = ()
    #: The column that says whose item each is, declared or only suspected.
    person_column: str | None = None
    #: The systems that --system names, if it was given.
    systems: Systems | None = None
    #: The codes of the levels that --positive names.
    positive: tuple[int, ...] = ()
    #: The pool's items and sessions, by person, if those are known.
    census: pd.DataFrame | None = None
    #: Each item's verdicts in words, if those are the strata.
    stratum_names: Texts | None = None
    #: The strata that were gathered on purpose. Their items are in no other field.
    apart: Mapping[str, "Dataset"] = field(default_factory=dict)
    notes: Sequence[str] = ()
    #: Those of the notes that say which items were left out because a judge had seen them.
    held_out: Sequence[str] = ()
    #: Notes that cast doubt on the figures.
    warnings: Sequence[str] = ()

    @cached_property
    def gold(self) -> Gold:
        """The items that count, with the design of the sample that they are from."""
        sampled = self.design.in_sample
        sample = Gold(
            ratings=self.ratings if sampled.all() else self.ratings.take(sampled),
            design=self.design.of_sample(),
            labelled_by=self.labelled_by,
            columns={name: values[sampled] for name, values in self.columns.items()},
            systems=self.systems and self.systems.take(sampled),
        )
        return sample if self.kept[sampled].all() else sample.slice(self.kept[sampled])

    @cached_property
    def roles(self) -> Roles:
        """Who is a person and who a judge, which of that is a guess, and the other readings."""
        return self.roles_in(self.gold.ratings)

    def roles_in(self, ratings: Ratings) -> Roles:
        """The roles in these ratings, which may have more judges than the dataset's own."""
        return Roles.in_ratings(ratings, self.role_inference, by_people=self.labelled_by == "human")

    def not_applicable(self) -> dict[str, int]:
        """How often each rater said that the question does not apply, if ever."""
        counts = {name: rater.not_applicable for name, rater in self.ratings.raters.items()}
        return {name: count for name, count in counts.items() if count}

    def with_every_answer(self) -> "Dataset":
        """The dataset that also keeps the items to which the question was said not to apply."""
        inapplicable = self.ratings.not_applicable_for("reference", "adjudicated")
        return replace(self, kept=self.kept | inapplicable) if inapplicable.any() else self

    def counted(self) -> Gold:
        """`gold`, made binary if --positive asks."""
        if not self.positive:
            return self.gold
        return replace(self.gold, ratings=self.gold.ratings.binary(self.positive))

    def judged_pool(self) -> "Dataset":
        """Every item as if all were sampled, with only the judges' verdicts and the clusters."""
        clusters = self.design.clusters
        known = clusters is not None and (clusters >= 0).all()
        design = SamplingDesign(
            self.design.size,
            clusters if known else None,
            columns={part: name for part, name in self.design.columns.items() if part == "cluster"},
            clusters_are_people=self.design.clusters_are_people,
        )
        ratings = replace(self.ratings, raters=self.ratings.having("judge"))
        return replace(self, ratings=ratings, design=design, kept=design.in_sample, census=None)

    def take(self, items: Mask) -> "Dataset":
        """The dataset in which only these items of `gold` count."""
        if items.all():
            return self
        kept = self.kept.copy()
        kept[self.kept] = items
        taken = replace(self, kept=kept, census=None)
        if self.census is None or self.design.clusters is None:
            return taken
        return replace(taken, census=self.census[self.census.index.isin(taken.people())])

    def with_rater(self, name: str, rater: Rater) -> "Dataset":
        """The dataset with the verdicts that a judge gave to items of `gold`."""
        placed = replace(rater, items=np.flatnonzero(self.kept)[rater.items])
        raters = {**self.ratings.raters, name: placed}
        return replace(self, ratings=replace(self.ratings, raters=raters))

    def with_column(self, name: str, values: Texts) -> "Dataset":
        """The dataset with one more value for each item of `gold`."""
        column = np.full(len(self.kept), "", dtype=object)
        column[self.kept] = values
        return replace(self, columns={**self.columns, name: column})

    def with_groups(self, name: str, flag: str) -> "Dataset":
        """The dataset with a column that ``flag`` groups the items by."""
        groups = text_array(value or "(blank)" for value in self.joined.column(name, flag).values)
        return replace(self, columns={**self.columns, name: groups})

    def on_binary_scale(self, scale: Scale) -> "Dataset":
        """The dataset with its levels merged as --positive asks, into those of this scale."""
        return replace(
            self,
            ratings=replace(self.ratings.binary(self.positive), scale=scale),
            positive=(),
            apart={name: part.on_binary_scale(scale) for name, part in self.apart.items()},
        )

    def column(self, name: str, purpose: str, *, text: bool = False) -> Texts:
        """A column's value for each item of `gold`. Only a ``text`` may be empty."""
        return self.joined.required(name, purpose, self.kept, text=text)

    def people(self) -> Texts:
        """Whose item each one of `gold` is. One that is nobody's stands for itself."""
        items = self.ratings.items[self.kept]
        if self.person_column is None:
            return items
        named = self.joined.column(self.person_column, "--cluster").values[self.kept]
        return np.where(named.astype(bool), named, items)

    def in_split(self, split: str) -> Mask:
        """Which items of `gold` are in the split dev, test or all."""
        if split == "all":
            return np.ones(np.count_nonzero(self.kept), dtype=bool)
        values = self.column("split", "--split")
        if not (inside := np.array([fold(value) == split for value in values])).any():
            raise InputError(
                f"no labelled item is in the {split} split",
                f"Mark items dev or test in the column split, which has: {listing(set(values))}",
                where=self.joined.column("split", "--split").tables[0].path,
            )
        return inside
