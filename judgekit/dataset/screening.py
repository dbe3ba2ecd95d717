"""Checking the supposed people, before their labels are coded, for columns that are not people.

What is certain is mended: a column that is derived from others, is constant, or covers a pool of
which people labelled a sample. What is only likely is refused, with the flags for either reading.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from judgekit.data.option_group import as_flag
from judgekit.data.ratings import Role
from judgekit.data.scale import fold
from judgekit.dataset.heuristics import (
    BLANKS_OR_NONE,
    RATER_COLUMNS,
    named_like_criteria,
    series_stem,
    suggests_model,
    suggests_person,
    suggests_settled,
)
from judgekit.dataset.infer_columns import RaterCells
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.roles import RoleInference, role_flags, with_role
from judgekit.dataset.suspects import (
    MAX_PANEL,
    Derivation,
    LabelSample,
    derived_columns,
    unrelated_columns,
)
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import map_distinct, normalise_name

#: Beside raters who labelled a sample, a column that is fuller than this is not a person's.
_FULL = 0.9


class Screening:
    """The roles of some raters, as each check revises them.

    Attributes
    ----------
    roles
        The role of each rater who still takes part.
    inference
        What was inferred, with the columns that turned out not to be people.
    notes, warnings
        A sentence on each of those. It is a warning if the column may yet be a person's.
    """

    def __init__(
        self,
        joined: JoinedTables,
        raters: Mapping[str, Sequence[RaterCells]],
        roles: Mapping[str, Role],
        inference: RoleInference,
    ) -> None:
        self._joined, self._raters = joined, raters
        self.roles, self.inference = dict(roles), inference
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def run(self, *, whole_pool: bool, models: Sequence[str]) -> None:
        """Make every check. ``models`` are the judges, and any models that take no part.

        Raises
        ------
        InputError
            If some of the people seem to be criteria, or one seems to be a flag.
        """
        self._refuse_criteria()
        if whole_pool:
            self._leave_out_full_columns()
        people, models = self._people, models[:MAX_PANEL]
        stems = Counter(map(series_stem, people))
        # Numbered raters are of one kind, however their labels stand to each other.
        candidates = [
            name
            for name in people
            if name in self.inference.inferred
            and (series_stem(name) is None or stems[series_stem(name)] == 1)
        ]
        if not candidates or len(people) > MAX_PANEL or len(people) + len(models) < 3:
            return
        sample = LabelSample.of_cells(
            self._joined, {name: self._raters[name] for name in (*people, *models)}
        )
        # A name in a column of annotators is a person's, unless it says that it is not.
        unsure = [
            name
            for name in candidates
            if name in self.inference.guessed or self._is_column(name) or suggests_settled(name)
        ]
        self._set_aside(derived_columns(sample, unsure, people))
        guessed = [n for n in candidates if n in self.inference.guessed and n in self._people]
        by_models = derived_columns(sample, guessed, models, strict=True)
        self._set_aside({n: replace(how, settles=False) for n, how in by_models.items()})
        # Beside human_1 and human_2, human_checked is no surer than a guess. Nor is a lone
        # "annotator", which may hold people's numbers.
        is_numbered = any(stem is not None and count > 1 for stem, count in stems.items())
        doubtful = [
            name
            for name in candidates
            if name in guessed
            or normalise_name(name) in RATER_COLUMNS
            or (is_numbered and not name.isalpha())
        ]
        self._check_unrelated(sample, [name for name in doubtful if name in self._people], models)

    @property
    def _people(self) -> list[str]:
        return with_role(self.roles, "reference")

    def _is_column(self, name: str) -> bool:
        return self._raters[name][0].label == name

    def _flags(self, people: Sequence[str]) -> str:
        return self.inference.flags(self.roles, people)

    def _set_aside(self, derived: Mapping[str, Derivation]) -> None:
        for name, how in derived.items():
            as_person = self._flags(self._people)
            if how.settles and "adjudicated" not in self.roles.values():
                self.roles[name], outcome = "adjudicated", "was read as settled labels"
            else:
                del self.roles[name]
                outcome = "was left out"
            (self.warnings if how.may_be_a_person else self.notes).append(
                f"{name} is {how}, so it {outcome}. If it is a person, pass {as_person}."
            )
        self.inference = replace(self.inference, derived={**self.inference.derived, **derived})

    def _leave_out(self, names: Sequence[str]) -> None:
        self.roles = {name: role for name, role in self.roles.items() if name not in names}
        self.inference = replace(self.inference, left_out=(*self.inference.left_out, *names))

    def _leave_out_full_columns(self) -> None:
        """Leave out those who labelled the whole pool, beside others who labelled a sample."""
        people, size = self._people, len(self._joined.items)
        if len(people) < 2 or all(map(suggests_person, people)):
            return
        counts = {name: sum(map(_count_labels, self._raters[name])) for name in people}
        full = [n for n in people if counts[n] > _FULL * size and not suggests_person(n)]
        rest = [count for name, count in counts.items() if name not in full]
        if full and rest and 2 * max(rest) <= size:
            self._leave_out(full)
            self.notes.append(
                f"Not read as people's labels, as nearly every item has one: {listing(full)}."
            )

    def _check_unrelated(
        self, sample: LabelSample, candidates: Sequence[str], models: Sequence[str]
    ) -> None:
        columns = list(filter(self._is_column, candidates))
        unrelated = unrelated_columns(sample, columns, [*self._people, *models])
        unrelated += [n for n in columns if n not in unrelated and self._is_foreign(n, sample)]
        if len(unrelated) == len(self._people):
            return  # The judges agree with each other and with no person, which is a finding.
        if constant := list(filter(sample.is_constant, unrelated)):
            self.warnings.append(
                f"{listing(constant)} agreed with no other rater and never varied, so that was "
                f"taken for a workflow field. To count it, pass {self._flags(self._people)}."
            )
            self._leave_out(constant)
        if doubtful := [name for name in unrelated if name not in constant]:
            rest = [name for name in self._people if name not in doubtful]
            raise InputError(
                f"{quote(doubtful[0])} agrees with {listing(rest)} no better than by chance, so it "
                "may be a flag or another question, and not a rater",
                f"Pass {self._flags(rest)}; or to count it, {self._flags(self._people)}",
                where=self._raters[doubtful[0]][0].table.path,
            )

    def _is_foreign(self, name: str, sample: LabelSample) -> bool:
        """Return whether a column hardly agrees with the others, and alone is spelt differently.

        That marks TRUE and FALSE beside 1 and 0 as a flag, on too few items for a test.
        """
        others = [other for other in sample.labels if other != name]
        own, *rest = (
            {*map(fold, cells.table.columns[cells.label][cells.rows[:200]])} - {""}
            for cells in (self._raters[each][0] for each in (name, *others))
        )
        is_apart = len(rest) > 2 and set.intersection(*rest) and own.isdisjoint(set.union(*rest))
        return bool(is_apart) and sample.mean_kappa((name, other) for other in others) < 0.3

    def _refuse_criteria(self) -> None:
        """Raise on columns that are named like criteria, or that each have a judge of their own."""
        columns = [n for n in self._people if n in self.inference.inferred and self._is_column(n)]
        if len(columns) < 2:
            return
        where = self._raters[columns[0]][0].table.path
        judges = with_role(self.roles, "judge")
        own_judge = {
            name: judge
            for judge in filter(suggests_model, judges)
            for name in columns
            if name in self.inference.guessed
            and len(name) > 2
            and re.search(rf"(^|[\W_]){re.escape(name)}($|[\W_])", judge, re.I)
        }
        marked = {*own_judge, *named_like_criteria(columns)}
        criteria = [name for name in columns if name in marked]
        if len(criteria) > 1 and 2 * len(criteria) >= len(columns):
            one: dict[str, Role] = {criteria[0]: "reference"}
            for judge in [own_judge[criteria[0]]] if criteria[0] in own_judge else judges:
                if judge in self.inference.inferred:
                    one[judge] = "judge"
            raise InputError(
                f"{listing(criteria)} seem to be criteria, and not people who answer one question",
                f"Pass {as_flag('--criteria', tuple(criteria))}; or take one, as with "
                f"{role_flags(one)}; or if they are people, pass {self._flags(self._people)}",
                where=where,
            )


def _count_labels(cells: RaterCells) -> int:
    labels = cells.read(cells.label)
    return int(map_distinct(lambda text: fold(text) not in BLANKS_OR_NONE, labels, bool).sum())
