"""Inferring each rater's role: a judge, or the reference that judges are measured against.

A role comes from the first of three sources that has one:

1. It is *declared* with --raters, --judge or --adjudicated.
2. It is *stated* by the file, through its format or a column of roles.
3. It is *guessed* from the name of the rater or the file, and then revised in the light of the
   other raters. A rater about whom nothing is known is a reference rater.

Declaring some raters leaves others out (`_takes_part`). The labels of those who were taken for
people are then checked (`screening`), and every guess is reported in a note.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from judgekit.data.names import address_of
from judgekit.data.options import TableOptions
from judgekit.data.ratings import Role
from judgekit.dataset.heuristics import (
    LABEL_COLUMNS,
    RATER_COLUMNS,
    run_stem,
    suggests_adjudicated,
    suggests_model,
    suggests_person,
    suggests_rater_names,
)
from judgekit.dataset.infer_columns import RaterCells, criteria_remedy
from judgekit.dataset.join import JoinedTables
from judgekit.dataset.roles import RoleInference, role_flags, with_role
from judgekit.dataset.screening import Screening
from judgekit.errors import InputError, choose_from, listing, quote
from judgekit.formats.table import Table, normalise_name
from judgekit.formats.verdicts import holds_verdicts

_Raters: TypeAlias = Mapping[str, Sequence[RaterCells]]

#: The flag that declares each role.
_FLAGS: dict[Role, str] = {
    "reference": "--raters",
    "judge": "--judge",
    "adjudicated": "--adjudicated",
}
#: What a column of roles may hold.
_ROLE_VALUES: dict[str, Role] = {
    "human": "reference",
    "reference": "reference",
    "adjudicated": "adjudicated",
    "judge": "judge",
    "llm": "judge",
    "model": "judge",
}


def assign_roles(
    joined: JoinedTables,
    raters: _Raters,
    options: TableOptions,
    judges: Sequence[str],
    judge_files: Collection[Table],
) -> Screening:
    """Return the role of each rater who takes part, what was inferred, and notes on that.

    ``judges`` are the names passed to --judge, and ``judge_files`` the files.

    Raises
    ------
    InputError
        If a declared rater is not there or has two roles, or the raters seem to answer
        different questions, or one of them seems to be no rater.
    """
    declared = _declared_roles(joined, raters, options, judges, judge_files)
    declared_judges = with_role(declared, "judge")

    rest = {name: parts[0] for name, parts in raters.items() if name not in declared}
    stated = {name: role for name, cells in rest.items() if (role := _stated_role(cells))}
    inferred = {name: stated.get(name) or _guessed_role(name, rest[name]) for name in rest}
    if len(joined.layouts) > 1:
        inferred |= dict.fromkeys(_in_files_of_models(rest, inferred, stated), "judge")
    if not options.raters and "reference" not in inferred.values():
        inferred |= dict.fromkeys(_fallback_reference(inferred, declared_judges), "reference")
    if options.whole_pool and not options.raters:
        inferred |= dict.fromkeys(_repeated_runs(inferred, stated, declared_judges), "judge")

    included = {
        name: role
        for name, role in inferred.items()
        if _takes_part(name, role, options, stated=name in stated, has_judges=bool(declared_judges))
    }
    roles = declared | included
    left_out = []
    if not options.raters:
        left_out = [name for name in inferred if name not in included]
        _refuse_several_questions(with_role(roles, "reference"), raters)
        if not declared_judges:
            _refuse_several_questions(list(filter(_ends_in_a_word, roles)), raters)
    unstated = [name for name in included if name not in stated and name != "reference"]
    people = [name for name in unstated if roles[name] == "reference"]
    inference = RoleInference(
        inferred=tuple(unstated),
        guessed=tuple(_unmarked(joined, people, raters, declared | inferred)),
        judges_are_runs=options.whole_pool,
    )
    screening = Screening(joined, raters, roles, inference)
    if not options.raters:
        models = with_role(declared | inferred, "judge")
        screening.run(whole_pool=options.whole_pool, models=models)
    flagged = {name: role for name, role in screening.roles.items() if name in unstated}
    screening.notes[:0] = _notes(role_flags(flagged, judges_are_runs=options.whole_pool), left_out)
    return screening


# Declared and stated roles


def _declared_roles(
    joined: JoinedTables,
    raters: _Raters,
    options: TableOptions,
    judges: Sequence[str],
    judge_files: Collection[Table],
) -> dict[str, Role]:
    declared: dict[Role, Sequence[str]] = {
        "reference": options.raters,
        "adjudicated": [options.adjudicated] if options.adjudicated else [],
        "judge": [*judges, *(name for name in raters if raters[name][0].table in judge_files)],
    }
    roles: dict[str, Role] = {}
    for role, names in declared.items():
        for name in (_resolve_name(joined, raters, name, _FLAGS[role]) for name in names):
            if roles.setdefault(name, role) != role:
                raise InputError(
                    f"{quote(name)} is given two roles, so it would be compared with itself",
                    "Name it under only one of --raters, --judge and --adjudicated",
                )
    return roles


def _resolve_name(joined: JoinedTables, raters: _Raters, declared: str, flag: str) -> str:
    """Return the rater whom the user meant by a name or a path, whatever its case and spacing."""
    for form in (declared, address_of(declared, raters), Path(declared).stem):
        if form in raters:
            return form
        if matches := [name for name in raters if normalise_name(name) == normalise_name(form)]:
            return matches[0]
    what = "column, rater or file" if flag == "--judge" else "column or rater"
    columns = [
        name
        for layout in joined.layouts
        if not layout.rater or layout.table.long_columns
        for name in layout.table.columns
        if name not in (layout.table.long_columns or ())
    ]
    raise InputError(
        f"there is no {what} {quote(declared)} for {flag}",
        choose_from(declared, dict.fromkeys([*raters, *columns])),
        where=listing(table.path for table in joined.item_of),
    )


def _stated_role(cells: RaterCells) -> Role | None:
    table = cells.table
    if table.long_columns and cells.label in table.long_columns:
        name = table.columns[table.long_columns[0]][cells.rows[0]]
        return "judge" if name in table.judges else "reference"
    if holds_verdicts(table):
        return "judge"
    column = table.find("role", "rater_type", "annotator_type", "rater_role")
    if column and table.find(*RATER_COLUMNS) and normalise_name(cells.label) in LABEL_COLUMNS:
        return _ROLE_VALUES.get(normalise_name(cells.read(column)[0]))
    return None


# Guessed roles


def _guessed_role(name: str, cells: RaterCells) -> Role:
    """Guess from the rater's name or, for one named after a file, also its column and folder."""
    path = cells.table.path
    named_after_file = name in (path.stem, path.with_suffix("").as_posix())
    if suggests_adjudicated(name) and (
        not named_after_file or normalise_name(name) == "adjudicated"
    ):
        return "adjudicated"
    for clue in [Path(name).name, cells.label] if named_after_file else [name]:
        if suggests_person(clue):
            return "reference"
        if suggests_model(clue):
            return "judge"
    in_judges_folder = named_after_file and path.parent.name in ("judges", "verdicts")
    return "judge" if in_judges_folder else "reference"


def _unmarked(
    joined: JoinedTables, people: Sequence[str], raters: _Raters, roles: Mapping[str, Role]
) -> list[str]:
    """Return the supposed people whom neither their own name nor their column's marks as such.

    A column such as ``annotator`` marks the names in it, unless one of them is a judge's.
    """
    with_judges = {
        cells.table
        for name in with_role(roles, "judge")
        for cells in raters[name]
        if cells.label != name
    }
    of_people = {
        layout.table
        for layout in joined.layouts
        if layout.rater and suggests_rater_names(layout.rater) and layout.table not in with_judges
    }
    return [
        name
        for name in people
        if not (suggests_person(name) or suggests_person(raters[name][0].label))
        and raters[name][0].table not in of_people
    ]


def _in_files_of_models(
    raters: Mapping[str, RaterCells], inferred: Mapping[str, Role], stated: Collection[str]
) -> list[str]:
    """Return the unmarked raters of a file such as llm_labels.json that is mostly known models."""
    models: list[str] = []
    for table in {cells.table for cells in raters.values()}:
        names = [name for name, cells in raters.items() if cells.table is table]
        judges = sum(inferred[name] == "judge" for name in names)
        if suggests_model(table.path.stem) and 2 * judges >= len(names):
            models += [name for name in names if not (name in stated or suggests_person(name))]
    return models


def _fallback_reference(inferred: Mapping[str, Role], declared_judges: Sequence[str]) -> list[str]:
    """Return the raters who serve as the reference where nobody else does.

    A lone "final" is the only reference there is, and "judge 1" to "judge 4" are a panel of people.
    """
    if adjudicated := with_role(inferred, "adjudicated"):
        return adjudicated
    numbered = all(re.fullmatch(r"judge(\d+|[a-z])", normalise_name(name)) for name in inferred)
    return list(inferred) if numbered and not declared_judges else []


def _repeated_runs(
    inferred: Mapping[str, Role], stated: Collection[str], declared_judges: Sequence[str]
) -> list[str]:
    """Return the raters who are runs of one judge, in a table that is sure to have a judge.

    There, ``verdict_1`` to ``verdict_3`` are three runs and not three people.
    """
    judges = [*declared_judges, *with_role(inferred, "judge")]
    unmarked = [
        name
        for name in inferred
        if not (name in stated or suggests_person(name) or suggests_adjudicated(name))
    ]
    stems = set(map(run_stem, judges or unmarked))
    if not judges and len(stems) > 1:
        return []
    return [name for name in unmarked if run_stem(name) in stems]


# Who takes part


def _takes_part(
    name: str, role: Role, options: TableOptions, *, stated: bool, has_judges: bool
) -> bool:
    """Return whether a rater whom the user did not declare is analysed.

    Declaring anyone in a role leaves out the others in that role. Passing --raters also leaves
    out everyone whose role is only a guess.
    """
    if role == "judge":
        return not has_judges and (not options.raters or stated)
    if role == "adjudicated":
        certain = stated or normalise_name(name) == "adjudicated"
        return not options.adjudicated and (not options.raters or certain)
    return not options.raters


def _refuse_several_questions(names: Sequence[str], raters: _Raters) -> None:
    """Raise on names such as fluency_ann, fluency_bo, tone_ann and tone_bo: two questions."""
    suffixes = defaultdict(set)
    for name in names:
        if parts := re.fullmatch(r"(.+)[_. ]([^_. ]+)", name):
            suffixes[parts[1]].add(parts[2])
    panels = Counter(frozenset(panel) for panel in suffixes.values() if len(panel) > 1)
    if max(panels.values(), default=0) > 1:
        table = raters[names[0]][0].table
        raise InputError(
            f"it is ambiguous whether {listing(names)} all answer one question",
            f"{criteria_remedy(table)}Name the raters of one question with --raters",
            where=table.path,
        )


def _ends_in_a_word(name: str) -> bool:
    """Return whether the name ends in neither a digit nor a lone letter, as numbered raters do."""
    return not name[-1].isdigit() and len(re.split("[_. ]", name)[-1]) > 1


def _notes(flags: str, left_out: Sequence[str]) -> list[str]:
    notes = [f"Inferred {flags}."] if flags else []
    if left_out:
        notes.append(f"Left out, as they seem to be models or settled labels: {listing(left_out)}.")
    return notes
