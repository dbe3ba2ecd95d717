"""What a judge is asked of profiles: which fields match, and whether the turns support a claim.

Both methods are ours. Matching takes three steps:

1. `shortlist` pairs each field with the fields of the other profile that are spelled most like it.
2. The judge answers the rubric field-match for each pair. Identical fields match without a call.
3. `maximum_matching` pairs the fields one to one, so a repeated field counts against precision.

A failed judgement is not a mismatch. The matching is found once with every failure as a no, and
once as a yes. The fields by which the two differ are undecided, and give the figures their bounds.

In the audit, BM25 finds some of the person's turns for each distinct claim, and the judge answers
the rubric claim-support on them, in one call.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from sklearn.feature_extraction.text import TfidfVectorizer

from judgekit.data.arrays import Floats, Ints, Mask
from judgekit.data.conversation import join_ids
from judgekit.data.judge import digest
from judgekit.data.scale import fold
from judgekit.memory.retrievers import History
from judgekit.memory.scoring.questions import Question, Row
from judgekit.memory.scoring.session import InstrumentSession
from judgekit.memory.transcripts import format_turn

MATCH, AUDIT = Question("match", "field-match"), Question("audit", "claim-support")
#: The levels of the rubric claim-support.
FINDINGS = ("supported", "repairable", "unsupported", "to_review")

#: Each person's fields.
Profiles: TypeAlias = dict[str, list[str]]
#: The profiles of each run of each system.
Systems: TypeAlias = dict[str, dict[str, Profiles]]
#: The places of a field in one profile and of a field in another.
FieldPair: TypeAlias = tuple[int, int]
#: For a person and a claim, the place of its finding in `FINDINGS`; NaN if the judgement failed.
Audit: TypeAlias = Mapping[tuple[str, str], float]


class Run(NamedTuple):
    """One attempt by a system to rebuild everyone's profiles."""

    system: str
    name: str


@dataclass(frozen=True, slots=True)
class ProfilePair:
    """Two profiles of one person. Fields are sorted, so their order in a file changes nothing."""

    person: str
    run: Run
    #: None for the reference.
    against: Run | None
    fields: Sequence[str]
    others: Sequence[str]


@dataclass(frozen=True, slots=True, eq=False)
class Matching:
    """For each field of either profile: 1 if matched, 0 if not, NaN if a failure leaves it open."""

    first: Floats
    second: Floats

    @property
    def matched(self) -> int:
        return int(np.nansum(self.first))

    @property
    def undecided(self) -> int:
        return int(np.isnan(self.first).sum())


@dataclass(frozen=True, slots=True)
class ProfileMatch:
    """The judge's matching of the fields of two profiles."""

    pair: ProfilePair
    matching: Matching
    #: The pairs of fields that were put to the judge or are the same text.
    considered: int
    #: The matches that one candidate fewer would have lost.
    marginal: int
    #: The matches that its failed judgements are expected to hold, going by its other ones.
    imputed: float = 0.0


def people_of(runs: Mapping[str, Profiles]) -> list[str]:
    return list(dict.fromkeys(person for run in runs.values() for person in run))


def pairs_with_reference(systems: Systems, reference: Profiles) -> Iterator[ProfilePair]:
    """Pair each rebuilt profile with its person's in the reference."""
    for system, runs in systems.items():
        for name, profiles in runs.items():
            yield from _pairs(Run(system, name), None, profiles, reference)


def pairs_between_runs(systems: Systems) -> Iterator[ProfilePair]:
    """Pair every two runs of a system, and the first runs of every two systems."""
    by_system = [[Run(system, name) for name in runs] for system, runs in systems.items()]
    for group in [*by_system, [runs[0] for runs in by_system]]:
        for a, b in combinations(group, 2):
            yield from _pairs(a, b, systems[a.system][a.name], systems[b.system][b.name])


def _pairs(run: Run, against: Run | None, ours: Profiles, theirs: Profiles) -> list[ProfilePair]:
    return [
        ProfilePair(person, run, against, sorted(fields), sorted(theirs[person]))
        for person, fields in ours.items()
        if person in theirs
    ]


class FieldMatcher:
    """Matches fields one to one. Two fields are asked about once, however often they meet."""

    def __init__(self, pairs: Sequence[ProfilePair], candidates: int) -> None:
        self._candidates = candidates
        self._ranks = [(pair, shortlist(pair.fields, pair.others, candidates)) for pair in pairs]
        self._keys = dict.fromkeys(
            _key(pair, at) for pair, ranks in self._ranks for at, rank in ranks.items() if rank
        )
        #: What the judge is to be asked.
        self.rows: list[Row] = [
            {"item": join_ids(person, "match", digest(texts)[:16]), "person": person}
            | dict(zip(("field", "other"), texts, strict=True))
            for person, *texts in self._keys
        ]

    def match(self, session: InstrumentSession) -> list[ProfileMatch]:
        """Ask the judge, and return the matching of each pair of profiles."""
        by_key = dict(zip(self._keys, session.ask(MATCH.name, self.rows).values, strict=True))
        answered = [verdict for verdict in by_key.values() if not np.isnan(verdict)]
        match_rate, matches = fmean(answered) if answered else np.nan, []
        for pair, ranks in self._ranks:
            sizes = len(pair.fields), len(pair.others)
            verdicts = {at: by_key[_key(pair, at)] if rank else 1.0 for at, rank in ranks.items()}
            matching = maximum_matching(sizes, verdicts)
            fewer = {at: value for at, value in verdicts.items() if ranks[at] < self._candidates}
            lost = matching.matched - maximum_matching(sizes, fewer).matched
            marginal = lost if len(ranks) < np.prod(sizes) else 0
            imputed = _impute_matches(matching, verdicts, ranks, match_rate)
            matches.append(ProfileMatch(pair, matching, len(ranks), marginal, imputed))
        return matches


def _key(pair: ProfilePair, at: FieldPair) -> tuple[str, ...]:
    return pair.person, *sorted([pair.fields[at[0]], pair.others[at[1]]])


def shortlist(first: Sequence[str], second: Sequence[str], size: int) -> dict[FieldPair, int]:
    """Return the pairs in which either field is among the ``size`` most like the other.

    Likeness is the cosine of TF-IDF vectors of character n-grams. Each pair comes with its better
    rank, from 1. Fields that are the same text have the rank 0.

    >>> shortlist(["job: baker", "pet: a cat"], ["pets: cat", "Job: baker"], 1)
    {(0, 1): 0, (1, 0): 1}
    """
    if not (first and second):
        return {}
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4))
    vectors = vectorizer.fit_transform([*first, *second])
    distances = -(vectors[: len(first)] @ vectors[len(first) :].T).toarray().round(12)
    by_axis = (distances.argsort(axis, kind="stable").argsort(axis) for axis in (0, 1))
    ranks = 1 + np.minimum(*by_axis)
    texts = np.unique([fold(text) for text in (*first, *second)], return_inverse=True)[1]
    ranks[texts[: len(first), None] == texts[len(first) :]] = 0
    return {(a, b): int(ranks[a, b]) for a, b in np.argwhere(ranks <= size).tolist()}


def maximum_matching(sizes: tuple[int, int], verdicts: Mapping[FieldPair, float]) -> Matching:
    """Return a maximum matching (Hopcroft and Karp, 1973) of the pairs whose verdict is 1.

    NaN is a judgement that failed. As many fields are left open on each side as the matching would
    gain if every such one were a yes, so counting them as 0 and as 1 bounds its size.

    >>> maximum_matching((2, 2), {(0, 0): 1, (0, 1): 1, (1, 0): 1}).first
    array([1., 1.])
    >>> maximum_matching((2, 2), {(0, 0): 1, (1, 0): np.nan, (1, 1): np.nan}).first
    array([ 1., nan])
    """
    table = np.zeros(sizes)
    for at, verdict in verdicts.items():
        table[at] = verdict
    certain, possible, sides = _matched_places(table == 1), _matched_places(table != 0), []
    for size, matched, reachable in zip(sizes, certain, possible, strict=True):
        side = np.zeros(size)
        side[matched] = 1
        side[np.setdiff1d(reachable, matched)[: len(reachable) - len(matched)]] = np.nan
        sides.append(side)
    return Matching(*sides)


def _matched_places(edges: Mask) -> tuple[Ints, Ints]:
    """Return the rows and the columns of a maximum matching."""
    partner = maximum_bipartite_matching(csr_array(edges), perm_type="column")
    return np.flatnonzero(partner >= 0), partner[partner >= 0]


def _impute_matches(
    matching: Matching,
    verdicts: Mapping[FieldPair, float],
    ranks: Mapping[FieldPair, int],
    match_rate: float,
) -> float:
    """Return the number of matches that the failed judgements are expected to hold.

    A failed pair adds a match as often as the answered pairs of the same two profiles did. If none
    was answered, it does so at ``match_rate``, which is that of the whole run.

    To leave the undecided fields out would raise every figure, since a field that has found its
    match is not undecided by the failure of its other pairs.
    """
    if not matching.undecided:
        return 0.0
    asked = np.array([verdict for at, verdict in verdicts.items() if ranks[at]])
    failed = int(np.isnan(asked).sum())
    if failed == len(asked):
        return float(np.minimum(match_rate * failed, matching.undecided))
    identical = {at: 1.0 for at, rank in ranks.items() if not rank}
    sizes = len(matching.first), len(matching.second)
    judged = matching.matched - maximum_matching(sizes, identical).matched
    return min(judged * failed / (len(asked) - failed), matching.undecided)


def claim_rows(
    systems: Systems, people: Mapping[str, History], turns: int
) -> dict[tuple[str, str], Row]:
    """Return a row for each person and claim, however many profiles of the person make it."""
    claims = dict.fromkeys(
        (person, claim)
        for runs in systems.values()
        for profiles in runs.values()
        for person, fields in profiles.items()
        if person in people
        for claim in fields
    )
    return {
        (person, claim): {
            "item": join_ids(person, "audit", digest(claim)[:16]),
            "person": person,
            "claim": claim,
            "turns": _evidence(people[person], claim, turns),
        }
        for person, claim in claims
    }


def audit_claims(session: InstrumentSession, rows: Mapping[tuple[str, str], Row]) -> Audit:
    """Have the judge hold each claim against its turns."""
    return dict(zip(rows, session.ask(AUDIT.name, list(rows.values())).values, strict=True))


def _evidence(history: History, claim: str, count: int) -> str:
    """Return the turns that BM25 finds and, after one of the assistant's, the user's answer."""
    turns = history.turns
    retrieved = set(history.bm25(claim, len(turns), count))
    retrieved |= {
        at + 1
        for at in retrieved
        if turns[at].role == "assistant" and at + 1 < len(turns) and turns[at + 1].role == "user"
    }
    return "\n".join(format_turn(turns[at]) for at in sorted(retrieved))
