"""Precision, recall, F1 and the audit's shares, as means over fields that are clustered by person.

F1 is 2m / (a + b) for m matches between a and b fields (Dice, 1945), which is the share of all the
fields of both profiles that are matched. A person's runs repeat one another, so they count as one.
`tests.memory.test_profile_coverage` measures the coverage of the intervals.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from judgekit.agreement.decisions import bonferroni
from judgekit.agreement.means import (
    ClusteredMean,
    clustered_mean,
    collapse_repeats,
    per_person_difference,
    undefined_mean,
)
from judgekit.data.arrays import Floats
from judgekit.data.options import IntervalOptions
from judgekit.memory.persona.judging import (
    FINDINGS,
    Audit,
    ProfileMatch,
    Profiles,
    Systems,
    people_of,
)

MEASURES = ("precision", "recall", "f1")

_UNSCORED = undefined_mean("it was not scored")


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfileScore:
    """One rebuilt profile against the reference. These are counts, so they have no interval."""

    person: str
    run: str
    fields: int
    reference_fields: int
    matched: int
    undecided: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class SystemScores:
    """The figures of all of one system's runs."""

    runs: int
    #: Each of `MEASURES`, and the ``agreement`` between its runs.
    matching: Mapping[str, ClusteredMean]
    #: The share of its claims that have each of `FINDINGS`.
    audit: Mapping[str, ClusteredMean]
    profiles: Sequence[ProfileScore]
    #: The people of the reference whom some run lacks.
    missing: Sequence[str]
    #: Its people who are not in the reference, and those who are not in the corpus.
    unjoined: Sequence[str]
    unaudited: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": self.runs,
            **self.matching,
            "audit": self.audit,
            "profiles": list(map(asdict, self.profiles)),
            "missing": self.missing,
            "unjoined": self.unjoined,
            "unaudited": self.unaudited,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class ShortlistCounts:
    """All the pairs of fields, and then the sums of the counts of `ProfileMatch`."""

    pairs: int
    considered: int
    matched: int
    marginal: int


@dataclass(frozen=True, slots=True, kw_only=True)
class PersonaMetrics:
    """All the figures of the systems that were scored."""

    people: int
    systems: Mapping[str, SystemScores]
    #: Each further system's F1 less the first's, and the level of those intervals.
    f1_differences: Mapping[str, ClusteredMean]
    confidence: float
    #: The F1 between the first runs of two systems.
    agreement: Mapping[tuple[str, str], ClusteredMean]
    #: Whether any two profiles were matched, and what that took.
    has_matches: bool
    shortlist: ShortlistCounts


def measure(
    systems: Systems,
    matches: Sequence[ProfileMatch],
    reference: Collection[str],
    audit: Audit,
    corpus: Collection[str],
    intervals: IntervalOptions,
) -> PersonaMetrics:
    """Score every system. ``reference`` and ``corpus`` are their people: none, if not used."""
    # By the two systems, of which the second is None for the reference.
    groups: dict[tuple[str, str | None], list[ProfileMatch]] = {}
    for match in matches:
        run, against = match.pair.run, match.pair.against
        groups.setdefault((run.system, against.system if against else None), []).append(match)

    def score(a: str, b: str | None, name: str, default: ClusteredMean) -> ClusteredMean:
        return matched_share(groups[a, b], name, intervals) if (a, b) in groups else default

    scores = {}
    for system, runs in systems.items():
        unpaired = _UNSCORED if len(runs) > 1 else undefined_mean("there is one run")
        scores[system] = SystemScores(
            runs=len(runs),
            matching={name: score(system, None, name, _UNSCORED) for name in MEASURES}
            | {"agreement": score(system, system, "f1", unpaired)},
            audit=_audit_shares(runs, audit, intervals)
            if corpus
            else dict.fromkeys(FINDINGS, _UNSCORED),
            profiles=list(map(_score_profile, groups.get((system, None), ()))),
            missing=[who for who in reference if any(who not in run for run in runs.values())],
            unjoined=[who for who in people_of(runs) if reference and who not in reference],
            unaudited=[who for who in people_of(runs) if corpus and who not in corpus],
        )
    first, *others = systems
    simultaneous = bonferroni(intervals, len(others))
    return PersonaMetrics(
        people=len({person for runs in systems.values() for person in people_of(runs)}),
        systems=scores,
        f1_differences={
            system: f1_difference(groups[system, None], groups[first, None], simultaneous)
            for system in (others if reference else ())
        },
        confidence=simultaneous.confidence,
        agreement={
            pair: matched_share(groups[pair], "f1", intervals)
            for pair in combinations(systems, 2)
            if pair in groups
        },
        has_matches=bool(matches),
        shortlist=ShortlistCounts(
            pairs=sum(len(each.pair.fields) * len(each.pair.others) for each in matches),
            considered=sum(each.considered for each in matches),
            matched=sum(each.matching.matched for each in matches),
            marginal=sum(each.marginal for each in matches),
        ),
    )


def matched_share(
    matches: Sequence[ProfileMatch], name: str, intervals: IntervalOptions
) -> ClusteredMean:
    """Return the precision, recall or F1 of these matchings, with the failed judgements imputed."""
    parts = [_field_values(each, name) for each in matches]
    values, owners = np.concatenate(parts), [each.pair.person for each in matches]
    people = np.repeat(np.array(owners, dtype=object), list(map(len, parts)))
    imputed = np.concatenate([_imputed_values(each, name) for each in matches])
    # With no match settled, the fields that are left would make it 0.
    if np.isnan(imputed).any() or (np.isnan(values).any() and np.nansum(values) == 0):
        low, high = (float(np.nan_to_num(values, nan=end).mean()) for end in (0, 1))
        return replace(undefined_mean("judgements failed"), lacking=len(values), bounds=(low, high))
    # In F1 a match is seen twice, once from either profile.
    repeats = Counter(owners * 2 if name == "f1" else owners)
    mean = clustered_mean(values, people, intervals, if_none="there are no fields")
    return collapse_repeats(mean, imputed, people, repeats, intervals)


def _field_values(match: ProfileMatch, name: str) -> Floats:
    first, second = match.matching.first, match.matching.second
    return {"precision": first, "recall": second, "f1": np.append(first, second)}[name]


def _imputed_values(match: ProfileMatch, name: str) -> Floats:
    """The undecided fields share the matches that the failed judgements are expected to hold."""
    values = _field_values(match, name)
    return np.where(np.isnan(values), match.imputed / max(match.matching.undecided, 1), values)


def _score_profile(match: ProfileMatch) -> ProfileScore:
    matching = match.matching

    def share(name: str) -> float | None:
        values = _imputed_values(match, name)
        settled = matching.matched or not matching.undecided
        known = len(values) and settled and not np.isnan(values).any()
        return float(values.mean()) if known else None

    return ProfileScore(
        person=match.pair.person,
        run=match.pair.run.name,
        fields=len(matching.first),
        reference_fields=len(matching.second),
        matched=matching.matched,
        undecided=matching.undecided,
        **{name: share(name) for name in MEASURES},
    )


def f1_difference(
    ours: Sequence[ProfileMatch], theirs: Sequence[ProfileMatch], intervals: IntervalOptions
) -> ClusteredMean:
    """Return the mean difference in F1 over the people whom both systems rebuilt."""
    a, b = _f1_by_person(ours).align(_f1_by_person(theirs), join="inner", axis=0)
    known = (a["f1"] - b["f1"]).notna()
    shares = a["f1"], b["f1"], a["variance"] + b["variance"]
    first, second, variances = (each[known].to_numpy(float) for each in shares)
    estimate = per_person_difference(first, second, variances, intervals.confidence)
    worst, best = float((a["low"] - b["high"]).mean()), float((a["high"] - b["low"]).mean())
    return ClusteredMean(
        pooled=estimate,
        by_person=estimate,
        items=int(known.sum()),
        lacking=int((~known).sum()),
        people=int(known.sum()),
        bounds=(worst, best) if worst < best else None,
    )


def _f1_by_person(matches: Sequence[ProfileMatch]) -> pd.DataFrame:
    """Return each person's F1 over their runs, with its bounds and its sampling variance."""
    rows = pd.DataFrame(list(map(_score_profile, matches)))
    rows["size"] = rows["fields"] + rows["reference_fields"]
    rows["imputed"] = [each.imputed for each in matches]
    sums = rows.groupby("person")[["matched", "undecided", "imputed", "size"]].sum()
    sums.loc[rows["person"][rows["imputed"].isna()].unique(), "imputed"] = np.nan
    sums = sums[sums["size"] > 0]
    matched, undecided, size = 2 * sums["matched"], 2 * sums["undecided"], sums["size"]
    runs = rows["person"].value_counts()[size.index]
    smoothed = (matched + runs) / (size + 2 * runs)
    return pd.DataFrame(
        {
            "f1": ((matched + 2 * sums["imputed"]) / size).where((matched > 0) | (undecided == 0)),
            "low": matched / size,
            "high": (matched + undecided) / size,
            # A match counts twice, and further runs repeat much of the first.
            "variance": 2 * smoothed * (1 - smoothed) * runs / size,
        }
    )


def _audit_shares(
    runs: Mapping[str, Profiles], audit: Audit, intervals: IntervalOptions
) -> dict[str, ClusteredMean]:
    claims = [
        (person, claim)
        for profiles in runs.values()
        for person, fields in profiles.items()
        for claim in fields
        if (person, claim) in audit
    ]
    levels = np.array([audit[claim] for claim in claims])
    people = np.array([person for person, _ in claims], dtype=object)
    repeats = Counter(person for profiles in runs.values() for person in profiles)
    shares = {}
    for at, name in enumerate(FINDINGS):
        values = np.where(np.isnan(levels), np.nan, levels == at)
        mean = clustered_mean(values, people, intervals, if_none="no claim has a verdict")
        shares[name] = collapse_repeats(mean, values, people, repeats, intervals)
    return shares
