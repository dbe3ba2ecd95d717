"""Who was taken for a person and who for a judge, and how else the data could be read.

Two safeguards rest on this. A report shows any guess beside its answer (`Roles.blocks`). And a
command that would pass a judge first runs a sensitivity analysis: it decides again under each of
`Roles.readings`, the other plausible choices of people. The decision is inconclusive if the judge
then fails, stops passing because its estimate has dropped, or stops passing once a suspect is left
out. --raters leaves nothing to guess about the people.
"""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from judgekit.data.option_group import as_flag
from judgekit.data.ratings import Ratings, Role
from judgekit.dataset.heuristics import series_stem
from judgekit.dataset.suspects import MAX_PANEL, Derivation, LabelSample, model_like
from judgekit.errors import listing
from judgekit.report.blocks import Block, Note

#: The next step where a reading has overturned a pass.
NAME_THE_PEOPLE = "name the people with --raters, as above, and run this again"
#: The first lines of a report have room for this many names in one role.
_MAX_SHOWN = 8
#: Nobody names more raters than this on a command line, so a longer list is cut short.
_MAX_IN_FLAG = 40


@dataclass(frozen=True, slots=True, kw_only=True)
class RoleInference:
    """What loading inferred about the raters. It is empty if the user or the files said it all."""

    #: The raters whose role was neither declared with a flag nor stated by their file.
    inferred: tuple[str, ...] = ()
    #: Those of them who count as people only because nothing says otherwise.
    guessed: tuple[str, ...] = ()
    #: The columns that are functions of others, and so are not people.
    derived: Mapping[str, Derivation] = field(default_factory=dict)
    #: The other columns that turned out not to be people.
    left_out: tuple[str, ...] = ()
    #: Whether several judges are the runs of one, and so go under one --judge.
    judges_are_runs: bool = False

    def flags(self, roles: Mapping[str, Role], people: Sequence[str]) -> str:
        """Return the flags that make these the people, and keep the others in their ``roles``.

        Passing --raters leaves out whoever else was inferred, so those are named too.
        """
        others = {n: roles[n] for n in roles if roles[n] != "reference" and n in self.inferred}
        declared: dict[str, Role] = {**others, **dict.fromkeys(people, "reference")}
        return role_flags(declared, judges_are_runs=self.judges_are_runs)


def with_role(roles: Mapping[str, Role], role: Role) -> list[str]:
    """Return the names of the raters who have this role."""
    return [name for name in roles if roles[name] == role]


def role_flags(roles: Mapping[str, Role], *, judges_are_runs: bool = False) -> str:
    """Return the flags that declare these roles, as they can be pasted into a shell.

    >>> role_flags({"Rater 1": "reference", "bo": "reference", "gpt": "judge", "opus": "judge"})
    "--raters 'Rater 1,bo' --judge gpt --judge opus"
    """
    people, judges = with_role(roles, "reference"), with_role(roles, "judge")
    flags = [as_flag("--raters", people)] if people else []
    if len(people) > _MAX_IN_FLAG:
        flags = [as_flag("--raters", [*people[:MAX_PANEL], "..."])]
    if judges_are_runs and judges:
        flags.append(as_flag("--judge", judges))
    else:
        flags += [f"--judge {shlex.quote(name)}" for name in judges]
    flags += [f"--adjudicated {shlex.quote(name)}" for name in with_role(roles, "adjudicated")[:1]]
    return " ".join(flags)


def _outside_series(people: Sequence[str], guessed: Sequence[str]) -> list[str]:
    """Return a name such as ``strmatch`` beside ``label_1`` and ``label_2``."""
    stems = Counter(map(series_stem, people))
    numbered = max((count for stem, count in stems.items() if stem is not None), default=0)
    if numbered < 2 or 2 * numbered < len(people) or len(people) > MAX_PANEL:
        return []
    return [name for name in people if name in guessed and series_stem(name) is None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """Another plausible answer to who the people are."""

    people: tuple[str, ...]
    #: What it supposes, such as "nova is not a person", and so does, as "nova were left out".
    premise: str
    change: str
    #: Whether the labels themselves point to it. Otherwise it is only not ruled out.
    is_suspected: bool
    #: The flags that would declare it, and those for the roles as they were inferred.
    flags: str
    inferred_flags: str

    @property
    def remedy(self) -> str:
        """The sentence that says how to settle which reading is right."""
        return f"If {self.premise}, pass {self.flags}; otherwise pass {self.inferred_flags}."

    def of(self, ratings: Ratings) -> Ratings:
        """Return the ratings with these people as the reference, and no others."""
        raters = {
            name: replace(rater, role="reference") if name in self.people else rater
            for name, rater in ratings.raters.items()
            if name in self.people or rater.role != "reference"
        }
        return replace(ratings, raters=raters)


@dataclass(frozen=True, slots=True, kw_only=True)
class Roles:
    """Every rater's role, with what was inferred and what is in doubt."""

    of: Mapping[str, Role]
    inference: RoleInference
    #: The guessed people who stand out from the rest, each with how, as a predicate.
    suspects: Mapping[str, str]
    #: False where models stand in for the reference.
    by_people: bool = True
    #: Of two people, a guessed one who sides with a judge, if not by enough to be a suspect.
    near_a_judge: tuple[str, ...] = ()

    @staticmethod
    def in_ratings(ratings: Ratings, inference: RoleInference, *, by_people: bool) -> "Roles":
        """Collect the roles, and test the guessed people against each judge."""
        people, judges = list(ratings.having("reference")), list(ratings.having("judge"))
        suspects = dict.fromkeys(
            _outside_series(people, inference.guessed), "is not numbered like the other people"
        )
        near: list[str] = []
        if by_people and inference.guessed and judges and 1 < len(people) <= MAX_PANEL:
            sample = LabelSample.of_ratings(ratings, [*people, *judges[:MAX_PANEL]])
            for judge in reversed(judges[:MAX_PANEL]):
                suspects |= dict.fromkeys(
                    model_like(sample, inference.guessed, people, judge),
                    f"agrees far better with {judge} than with the people, as another model would",
                )
                if len(people) == 2:
                    near += model_like(sample, inference.guessed, people, judge, z=1)
        roles = {name: rater.role for name, rater in ratings.raters.items()}
        return Roles(
            of=roles,
            inference=inference,
            suspects=suspects,
            by_people=by_people,
            near_a_judge=tuple(near),
        )

    def having(self, role: Role) -> list[str]:
        return with_role(self.of, role)

    @property
    def flags(self) -> str:
        """The flags that would declare the roles as they were inferred."""
        return self._flags_for(self.having("reference"))

    @property
    def readings(self) -> list[Reading]:
        """The other plausible readings, the likeliest first.

        They leave out the suspects; or each guessed person in turn, of three or more; or the one
        of two who sides with a judge; or all the guessed people, if some others are known. Or they
        count a supposed majority as a person.
        """
        people, derived = self.having("reference"), self.inference.derived
        guessed = [name for name in people if name in self.inference.guessed]
        omissions = [[name for name in people if name in self.suspects]]
        omissions += [self._suspected_with(name) for name in self.suspects]
        omissions += [[name] for name in self.near_a_judge]
        if 3 <= len(people) <= MAX_PANEL:
            omissions += [[name] for name in guessed]
        if len(people) - len(guessed) >= 2:
            omissions.append(guessed)
        readings = []
        for omitted in dict.fromkeys(map(tuple, omissions)):
            if omitted and (rest := tuple(name for name in people if name not in omitted)):
                are_not = "are not people" if omitted[1:] else "is not a person"
                readings.append(
                    Reading(
                        people=rest,
                        premise=f"{listing(omitted)} {are_not}",
                        change=f"{listing(omitted)} were left out",
                        is_suspected=set(omitted) <= set(self.suspects),
                        flags=self._flags_for(rest),
                        inferred_flags=self.flags,
                    )
                )
        return readings + [
            Reading(
                people=(*people, name),
                premise=f"{name} is a person",
                change=f"{name} were counted as a person",
                is_suspected=False,
                flags=self._flags_for([*people, name]),
                inferred_flags=self.flags,
            )
            for name in self.having("adjudicated")
            if name in derived and derived[name].may_be_a_person
        ]

    def _flags_for(self, people: Sequence[str]) -> str:
        return self.inference.flags(self.of, people)

    @property
    def warnings(self) -> list[str]:
        """What the labels say against the roles."""
        warnings = []
        for name, how in self.suspects.items():
            rest = [n for n in self.having("reference") if n not in self._suspected_with(name)]
            warnings.append(f"{name} {how}. If it is not a person, pass {self._flags_for(rest)}.")
        return warnings

    def _suspected_with(self, name: str) -> list[str]:
        """Return the suspects who stand out in the same way as this one."""
        people = self.having("reference")
        return [other for other in people if self.suspects.get(other) == self.suspects[name]]

    def blocks(self) -> list[Block]:
        """Return the line that goes under a report's title, if any role was inferred."""
        if not self.inference.inferred:
            return []
        people, judges = self.having("reference"), self.having("judge")
        nouns = ("a person", "people") if self.by_people else ("the reference",) * 2
        parts = [
            f"{listing(names, _MAX_SHOWN)} as {noun}"
            for names, noun in (
                (people, nouns[len(people) > 1]),
                (judges, "judges" if judges[1:] else "the judge"),
                (self.having("adjudicated"), "settled labels"),
            )
            if names
        ]
        if left_out := self._left_out:
            parts.append(f"left out {listing(left_out, _MAX_SHOWN)}")
        return [Note(f"Read {'; '.join(parts)}.", "aside")]

    @property
    def _left_out(self) -> list[str]:
        inference = self.inference
        return [name for name in (*inference.derived, *inference.left_out) if name not in self.of]

    def to_dict(self) -> dict[str, Any]:
        return {
            "people": self.having("reference"),
            "judges": self.having("judge"),
            "adjudicated": self.having("adjudicated"),
            "left_out": self._left_out,
            "inferred": [name for name in self.of if name in self.inference.inferred],
            "guessed": [name for name in self.of if name in self.inference.guessed],
            "suspect": list(self.suspects),
            "flags": self.flags if self.inference.inferred else None,
        }
