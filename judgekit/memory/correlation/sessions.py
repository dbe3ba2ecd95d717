"""Ratings, metrics and conditions from any number of tables, each with one value for a session.

Every series here is indexed by person and session, on which the tables are joined.

`_COLUMNS` lists the columns that are recognised. By default the metrics are the columns of numbers,
or of yes and no, in the tables without ratings; if there is no such table, in the others.

If sessions were replayed in several conditions, each condition's metrics are tested apart. But if
the ratings say which condition a session ran in, only the replay in that condition is used, since
it is the one that was rated. If the metrics have none of those conditions, all replays are used.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.agreement.within_person import centre_within, person_sds
from judgekit.data.arrays import Floats
from judgekit.data.scale import format_number, normalise_typography, parse_number
from judgekit.dataset.heuristics import ITEM_COLUMNS, MAYBE_MISSING
from judgekit.errors import InputError, choose_from, listing, plural, quote
from judgekit.formats.read import Source, read
from judgekit.formats.table import Table, normalise_name
from judgekit.memory.options import CorrelateOptions
from judgekit.memory.readers import turn_table
from judgekit.memory.readers.columns import word_in, yes_or_no

_KEY = ["person", "session"]
#: Each part of a session, and the columns that it is looked for in.
_COLUMNS = {
    "person": turn_table.COLUMNS["person"],
    "session": turn_table.COLUMNS["session"],
    "rating": ("rating", "user_feedback.rating", "user_rating", "satisfaction"),
    "condition": ("condition",),
}
#: The option that names each part's column.
_FLAGS = {"person": "cluster", "session": "session", "rating": "rating", "condition": "condition"}
_NOT_A_METRIC = re.compile(
    r"(?i)(^|[\W_])(id|idx|index|format|timestamp|date)$|^(column 1|Unnamed: 0)$"
)
_MAX_MAGNITUDE = 1e100


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class SessionTable:
    """A table whose rows belong to people's sessions."""

    table: Table
    #: The column of each part that the table has.
    parts: dict[str, str]
    #: Each row's ``person``, ``session`` and ``condition``, as text.
    keys: pd.DataFrame

    def likely_metrics(self) -> list[str]:
        """Return the columns that are mostly numbers or yes and no, and have no other job."""
        taken = {*self.parts.values(), *map(self.table.find, ITEM_COLUMNS)}
        free = [n for n in self.table.columns if n not in taken and not _NOT_A_METRIC.search(n)]
        return [name for name in free if _is_numeric(pd.Series(self.table.columns[name]))]

    def values(self, column: str, *, as_rating: bool = False) -> Floats:
        """Return a column as numbers, with NaN for a blank. A rating cannot be yes or no."""
        codes, cells = pd.factorize(self.table.columns[column])
        values = [_parse_value(cell, yes_no=not as_rating) for cell in cells]
        for at, value in enumerate(values):
            if value is None or abs(value) > _MAX_MAGNITUDE:
                raise InputError(
                    f"{quote(cells[at])} in {quote(column)} is not a usable number",
                    "Write a number, or leave it empty"
                    if as_rating
                    else "Write a number, yes, no or nothing; or choose columns with --metric",
                    where=self.table.where(np.argmax(codes == at)),
                )
        return np.array(values, dtype=float)[codes]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class SessionRatings:
    """The ratings, standardised within each person."""

    #: For the people who are kept: ``z``, and ``scaled``, the rating over its person's SD.
    kept: pd.DataFrame
    #: Every session that has a rating.
    rated: pd.Index
    #: The SD of each person who was dropped, which is None with one rating.
    dropped: dict[str, float | None]
    unrated: int

    @property
    def people(self) -> int:
        return self.kept.index.get_level_values("person").nunique()


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Metric:
    """Something measured of sessions. One with two levels runs from 0 to 1."""

    name: str
    #: The condition that it was measured in, where a session was replayed in several.
    condition: str | None = None
    values: pd.Series
    is_binary: bool


def read_tables(sources: Sequence[Source], options: CorrelateOptions) -> list[SessionTable]:
    """Read the tables and find their columns. At least one must have ratings."""
    paths = [os.path.realpath(each) for each in sources if not isinstance(each, pd.DataFrame)]
    if not sources or len(set(paths)) < len(paths):
        problem = "a file is named twice" if sources else "there is no table"
        raise InputError(problem, "Name each file once")
    tables = list(map(read, sources))
    columns = list(dict.fromkeys(name for table in tables for name in table.columns))
    declared = {part: getattr(options, flag) for part, flag in _FLAGS.items()}
    for part, flag in _FLAGS.items():
        for name in declared[part]:
            if not any(table.find(name) for table in tables):
                problem = f"there is no column {quote(name)} for --{flag}"
                raise InputError(problem, choose_from(name, columns))
    sessions = [_session_table(table, declared, alone=len(tables) == 1) for table in tables]
    if not any("rating" in each.parts for each in sessions):
        raise InputError(
            "no column is known to hold the users' ratings",
            f"Add their file, or name it with --rating; the columns are: {listing(columns)}",
            where=listing(table.path for table in tables),
        )
    return sessions


def standardise_ratings(tables: Sequence[SessionTable], min_sd: float) -> SessionRatings:
    """Z-score ratings within each person, as MemUse does (Sumida, Inoue and Kawahara, 2026).

    All of a person's ratings count, whether or not their sessions have a metric. People whose SD
    is ``min_sd`` or less are dropped.
    """
    tables = [each for each in tables if "rating" in each.parts]
    rows = _stack(tables, [each.values(each.parts["rating"], as_rating=True) for each in tables])
    rating = _one_per_session(rows.dropna(subset="value"), tables, "rating").astype(float)
    if rating.empty:
        raise InputError("no session has a rating", "Check --rating", where=tables[0].table.path)
    people, names = pd.factorize(rating.index.get_level_values("person"))
    values, counts = rating.to_numpy(), np.bincount(people)
    sds = person_sds(values, people)
    varies = sds > min_sd * (1 + 1e-9)
    if not varies.any():
        raise InputError(
            f"no one's ratings have an SD above {min_sd:g} (the highest is {sds.max():.2g})",
            "Each person needs several ratings that differ. On a short scale, lower --min-sd",
            where=tables[0].table.path,
        )
    kept = varies[people]
    sd = sds[people][kept]
    # Rounded, so that equal scores tie in a ranking whatever the order of the rows.
    z = np.round(centre_within(values, people)[kept] / sd, 12)
    return SessionRatings(
        kept=pd.DataFrame({"z": z, "scaled": values[kept] / sd}, index=rating.index[kept]),
        rated=rating.index,
        dropped={
            names[at]: float(sds[at]) if counts[at] > 1 else None
            for at in np.flatnonzero(~varies).tolist()
        },
        unrated=len(rows.drop_duplicates(_KEY)) - len(rating),
    )


def assigned_conditions(tables: Sequence[SessionTable]) -> pd.Series:
    """Return the condition that each session ran in, ignoring tables of replays in several."""
    assigning = [each for each in tables if "condition" in each.parts and not _has_replays(each)]
    assigning = [each for each in assigning if "rating" in each.parts] or [
        each for each in assigning if each.keys["condition"].nunique() > 1
    ]
    if not assigning:
        return pd.Series([], index=pd.MultiIndex.from_arrays([[], []], names=_KEY), dtype=str)
    rows = _stack(assigning, [each.keys["condition"] for each in assigning])
    return _one_per_session(rows[rows["value"] != ""], assigning, "condition")


def choose_metrics(tables: Sequence[SessionTable], names: Sequence[str]) -> list[str]:
    """Return the columns named, or else the likely ones, from tables without ratings if any are."""
    if not names:
        unrated = [each for each in tables if "rating" not in each.parts]
        names = [name for each in unrated or tables for name in each.likely_metrics()]
    chosen = {}
    for name in names:
        column = next(filter(None, (each.table.find(name) for each in tables)), None)
        if column is None:
            columns = [column for each in tables for column in each.table.columns]
            raise InputError(f"there is no column {quote(name)}", choose_from(name, columns))
        if parts := [part for each in tables for part, c in each.parts.items() if c == column]:
            raise InputError(f"{quote(name)} is the {parts[0]}", "Leave it out of --metric")
        chosen[normalise_name(column)] = column
    return list(chosen.values())


def read_metric(
    tables: list[SessionTable], name: str, assigned: pd.Series, rated: pd.Index, notes: list[str]
) -> Iterator[Metric]:
    """Yield a column as a metric, or as one for each condition that sessions were replayed in.

    Rows of one session are averaged, but replays in different conditions never are.
    """
    columns = {each: column for each in tables if (column := each.table.find(name))}
    rows = _stack(list(columns), [each.values(column) for each, column in columns.items()])
    is_replayed = rows.groupby(_KEY)["condition"].nunique().max() > 1
    rows = rows.dropna(subset="value")
    if is_binary := rows["value"].nunique() <= 2:
        rows["value"] = (rows["value"] > rows["value"].min()).astype(float)
    groups: dict[str | None, pd.DataFrame] = {None: rows}
    measured_in = sorted(set(rows["condition"]) - {""})
    if set(assigned) & set(measured_in):
        groups = {None: _in_assigned_condition(rows, assigned, rated, notes)}
    elif is_replayed and len(rows):
        groups = {str(condition): group for condition, group in rows.groupby("condition")}
        notes.append(
            "Sessions were replayed in several conditions, so each condition's metrics are tested "
            "apart. People rated only the reply that they saw."
        )
    elif len(assigned) and measured_in:
        notes.append(
            f"No session is said to have run in {listing(measured_in, 5)}, where the metrics were "
            "measured. People rated only the reply that they saw."
        )
    for condition, group in groups.items():
        values = group.groupby(_KEY)["value"].mean()
        if len(values) < len(group):
            notes.append("Where a session has several rows, its metric is their mean.")
        yield Metric(name=name, condition=condition, values=values, is_binary=is_binary)


def unjoined_sessions(
    tables: Sequence[SessionTable], metrics: Sequence[Metric], ratings: SessionRatings
) -> list[str]:
    """Return the sessions that have a metric and no rating. It is an error if all of them do."""
    measured = sorted({key for metric in metrics for key in metric.values.index})
    rated = set(ratings.rated)
    unjoined = ["/".join(key) for key in measured if key not in rated]
    if unjoined and len(unjoined) == len(measured):
        raise InputError(
            f"none of {plural(len(unjoined), 'session')} with a metric, such as "
            f"{quote(unjoined[0])}, has a rating; rated ones are like "
            f"{quote('/'.join(ratings.rated[0]))}",
            "Give people and sessions the same ids in each, or pass --cluster and --session",
            where=listing(each.table.path for each in tables),
        )
    return unjoined


def _session_table(
    table: Table, declared: dict[str, Sequence[str]], *, alone: bool
) -> SessionTable:
    """Find a table's parts. If it is ``alone`` and names no session, each row is one."""
    columns = {part: table.find(*declared[part], *usual) for part, usual in _COLUMNS.items()}
    if declared["rating"]:
        columns["rating"] = table.find(*declared["rating"])
    parts = {part: column for part, column in columns.items() if column}
    for part in ["person"] if alone else _KEY:
        if part not in parts:
            raise InputError(
                f"no column is known to name the {part}",
                f"Name it with --{_FLAGS[part]}; the columns are: {listing(table.columns)}",
                where=table.path,
            )
    keys = pd.DataFrame({"person": "", "session": range(len(table)), "condition": ""})
    for part in (*_KEY, "condition"):
        if part in parts:
            keys[part] = _ids(table, parts[part], part)
    return SessionTable(table=table, parts=parts, keys=keys.astype(str))


def _ids(table: Table, column: str, part: str) -> list[str]:
    """Read a column of ids. A number is one id however a spreadsheet wrote it, as 7 or 7.0."""
    cells = table.columns[column]
    ids = [re.sub(r"^(\d+)[.,]0+$", r"\1", normalise_typography(cell).strip()) for cell in cells]
    if part != "condition" and "" in ids:
        raise InputError(
            f"the {part} is blank",
            f"Fill in {quote(column)}, or remove the row",
            where=table.where(ids.index("")),
        )
    return ids


def _parse_value(cell: str, *, yes_no: bool = True) -> float | None:
    """Return a cell's number, NaN if it is missing, or None if it cannot be read."""
    if (value := parse_number(cell)) is not None:
        return value
    if (word := word_in(cell)) in ("", MAYBE_MISSING):
        return np.nan
    return yes_or_no(word) if yes_no else None


def _is_numeric(cells: "pd.Series[str]") -> bool:
    values = [(_parse_value(str(cell)), count) for cell, count in cells.value_counts().items()]
    unreadable = sum(count for value, count in values if value is None)
    return sum(n for value, n in values if value is not None and value == value) > unreadable


def _stack(tables: Sequence[SessionTable], values: Sequence[object]) -> pd.DataFrame:
    """Return all the tables' keys, each with a ``value`` and its ``table`` and ``row``."""
    frames = [
        each.keys.assign(value=pd.Series(column), table=at, row=each.keys.index)
        for at, (each, column) in enumerate(zip(tables, values, strict=True))
    ]
    return pd.concat(frames, ignore_index=True)


def _one_per_session(rows: pd.DataFrame, tables: Sequence[SessionTable], noun: str) -> pd.Series:
    """Return each session's value, however many rows repeat it. Two values are an error."""
    rows = rows.drop_duplicates([*_KEY, "value"])
    if len(conflicts := rows[rows.duplicated(_KEY)]):
        second = conflicts.iloc[0]
        first = rows[(rows[_KEY] == second[_KEY]).all(axis=1)].iloc[0]
        there, here = (
            format_number(value) if isinstance(value, float) else quote(value)
            for value in (first["value"], second["value"])
        )
        raise InputError(
            f"session {quote(second['session'])} of {quote(second['person'])} has the {noun} "
            f"{here} here, and {there} at {tables[first['table']].table.where(first['row'])}",
            "Keep one, or give the sessions different ids",
            where=tables[second["table"]].table.where(second["row"]),
        )
    return rows.set_index(_KEY)["value"].sort_index()


def _has_replays(table: SessionTable) -> bool:
    """Return whether most sessions are in several conditions. If only a few are, it is a slip."""
    counts = table.keys[table.keys["condition"] != ""].groupby(_KEY)["condition"].nunique()
    return bool((counts > 1).sum() > len(counts) / 2)


def _in_assigned_condition(
    rows: pd.DataFrame, assigned: pd.Series, rated: pd.Index, notes: list[str]
) -> pd.DataFrame:
    """Drop replays in a condition that the session did not run in, since nobody rated those."""
    keys = pd.MultiIndex.from_frame(rows[_KEY])
    is_assigned = rows["condition"].to_numpy() == assigned.reindex(keys).to_numpy()
    is_assigned |= (rows["condition"] == "").to_numpy() & ~keys.isin(keys[is_assigned])
    is_rated = keys.isin(rated)
    if len(others := rows[is_rated & ~is_assigned].drop_duplicates([*_KEY, "condition"])):
        counts = others["condition"].replace("", "(blank)").value_counts().sort_index()
        which = listing(f"{name} ({plural(int(n), 'session')})" for name, n in counts.items())
        notes.append(f"Left out replays in a condition that the session did not run in: {which}.")
    # One row of a session with no rating stays, so that it is listed as such.
    kept: pd.DataFrame = rows[(is_rated & is_assigned) | (~is_rated & ~keys.duplicated())]
    return kept
