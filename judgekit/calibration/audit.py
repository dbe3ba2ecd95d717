"""What an audit of a detector adds to agreement.

That is what the checks of its flags found, the prevalence of the positive label in the whole pool,
the precision of each type of flag, and the figures of strata that were gathered on purpose and so
enter no other figure.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import mul

import numpy as np
import pandas as pd

from judgekit.agreement import rates
from judgekit.agreement.decisions import round_up
from judgekit.agreement.panel import Labels
from judgekit.agreement.statistic import proportion
from judgekit.agreement.study import Study
from judgekit.calibration import judges
from judgekit.calibration.raters import FigureSet, mean_panel
from judgekit.calibration.remainder import Remainder
from judgekit.data.arrays import Floats, Mask, Texts
from judgekit.data.estimate import Estimate, transformed, undefined
from judgekit.dataset.dataset import Dataset
from judgekit.errors import InputError
from judgekit.formats.verdicts import CONFIRMED_TYPE

NO_TYPE = "(no type)"

_MAX_TYPES = 30
#: A judge that flags no more than this share of the pool is looking for something rare.
_RARE = 0.15
#: A sample was drawn to check flags if it holds this many times their share of the pool.
_MIN_OVERSAMPLING = 2
#: With fewer, a column named session means something else, such as a wave of labelling.
_MIN_SESSIONS = 10

_NO_POOL = undefined("the pool's size is not known; keep its unlabelled rows in the table")
_NO_SESSIONS = undefined("the pool's sessions are not known; give every row a session")
_NO_PEOPLE = undefined("it is not known whose the items are; pass --cluster")

#: FP / (FP + TN), in a panel of the reference and a judge.
_FALSE_POSITIVE_RATE = proportion(
    lambda panel: (
        np.column_stack([panel.column(1), np.ones(panel.size)]) * (1 - panel.column(0))[:, None]
    ),
    "the reference has no negative here",
)


@dataclass(frozen=True, kw_only=True)
class Prevalence(FigureSet):
    """How many positives the pool has for each item and for each session."""

    #: Whether only flagged items were checked, so that all the others count as negative.
    lower_bound: bool
    #: The size of the pool, where it is known.
    items: int | None = None
    sessions: int | None = None
    per_item: Estimate
    per_session: Estimate = _NO_POOL
    #: The mean of each person's own figure, in which every person counts alike.
    per_item_by_person: Estimate = _NO_POOL
    per_session_by_person: Estimate = _NO_POOL

    def to_dict(self) -> dict[str, object]:
        """Return the figures. A pool whose size is known has the key ``sessions``, even if null."""
        pool = {} if self.items is None else {"items": self.items, "sessions": self.sessions}
        return {"lower_bound": self.lower_bound, **pool, **super().to_dict()}


@dataclass(frozen=True, kw_only=True)
class TypeFigures(FigureSet):
    """How many flags of one type were checked, and their precision."""

    items: int
    precision: Estimate
    #: How many of its true flags annotators gave a type, and how many of those they gave this one.
    typed: int | None = None
    type_confirmed: int | None = None


@dataclass(frozen=True, kw_only=True)
class Detector(FigureSet):
    """What the checks of a detector's verdicts found. The counts are of items, unweighted."""

    flags_checked: int
    true_flags: int
    #: The flags that nobody checked or that the reference is tied on, if those are known.
    flags_unchecked: int | None
    others_checked: int
    misses: int
    #: If no miss was found, the further unflagged items that could show a recall of a half.
    others_needed: int | None
    #: The type of each false alarm, by its item.
    false_alarms: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class StratumJudgeFigures(FigureSet):
    """A judge's figures in a purposive stratum. All but kappa need a positive level."""

    items: int
    kappa: Estimate
    rate: Estimate | None = None
    precision: Estimate | None = None
    recall: Estimate | None = None
    false_alarms: Estimate | None = None


@dataclass(frozen=True, kw_only=True)
class PurposiveStratum(FigureSet):
    """A stratum that was gathered on purpose, and each judge's unweighted figures in it."""

    items: int
    judges: Mapping[str, StratumJudgeFigures]


@dataclass(frozen=True, slots=True, kw_only=True)
class Audit:
    """The figures of an audit. In a plain study of agreement, all are empty."""

    prevalence: Prevalence | None
    #: For each judge that gives its flags a type, the figures of each type.
    by_type: Mapping[str, Mapping[str, TypeFigures]]
    apart: Mapping[str, PurposiveStratum]
    #: Every judge, if any of them is a detector.
    detectors: Mapping[str, Detector]


def audit(dataset: Dataset, study: Study, remainder: Remainder) -> Audit:
    """Compute whichever figures of an audit the data allows."""
    pool_prevalence, by_type, detectors = None, {}, {}
    if study.scale.has_positive and len(study.pool.items):
        gold, census = study.gold, dataset.census
        types = {name: _flag_types(dataset, study, name) for name in gold.ratings.having("judge")}
        confirmed = _confirmed_types(dataset)
        for name, own in types.items():
            if own is not None:
                by_type[name] = _by_type(study, name, own, confirmed, remainder.flags.get(name))
        if any(_is_detector(study, name, has_types=name in by_type) for name in types):
            detectors = {name: _detector(study, name, types[name], remainder) for name in types}
        has_sessions = census is not None and census["sessions"].sum() >= _MIN_SESSIONS
        if has_sessions or detectors or gold.design.flagged_by or gold.design.weights is not None:
            pool_prevalence = prevalence(study, census, dataset.people())
    apart = {
        name: _purposive_stratum(Study(stratum.counted(), study.intervals))
        for name, stratum in dataset.apart.items()
    }
    return Audit(prevalence=pool_prevalence, by_type=by_type, apart=apart, detectors=detectors)


def _is_detector(study: Study, name: str, *, has_types: bool) -> bool:
    """Say whether a judge's flags have types, or are rare and were sought out to be checked."""
    design, judge = study.gold.design, study.labels[name]
    if has_types or design.flagged_by:
        return True
    flags = judge.items[judge.codes == 1]
    in_pool = design.shares()[flags].sum()
    return bool(0 < in_pool <= min(_RARE, len(flags) / design.size / _MIN_OVERSAMPLING))


def _detector(study: Study, name: str, types: Texts | None, remainder: Remainder) -> Detector:
    judge, ids = study.labels[name], study.gold.ratings.items
    of_others, of_flags = (judges.checked_labels(study, name, verdict) for verdict in (0, 1))
    others, flags = (judge.items[judge.codes == verdict] for verdict in (0, 1))
    unchecked, shares, needed = remainder.flags.get(name), study.gold.design.shares(), None
    if (found := shares[flags[of_flags == 1]].sum()) and len(others) and 1 not in of_others:
        # By the rule of three, so many clean items leave room for no more misses than were found.
        tail = (1 - study.intervals.confidence) / 2
        more = -math.log(tail) * shares[others].sum() / found - len(others)
        left = math.inf if remainder.items is None else remainder.items - (unchecked or 0)
        needed = int(min(round_up(more), left)) if more > 0 and left > 0 else None
    return Detector(
        flags_checked=int((of_flags >= 0).sum()),
        true_flags=int((of_flags == 1).sum()),
        flags_unchecked=None if unchecked is None else unchecked + int((of_flags < 0).sum()),
        others_checked=int((of_others >= 0).sum()),
        misses=int((of_others == 1).sum()),
        others_needed=needed,
        false_alarms={
            ids[at]: (types is not None and types[at]) or NO_TYPE for at in flags[of_flags == 0]
        },
    )


def prevalence(study: Study, census: pd.DataFrame | None, people: Texts) -> Prevalence:
    """Estimate the prevalence in the pool, counting items that could not be drawn as negative.

    Parameters
    ----------
    study : Study
        The labelled sample, on a scale that has a positive level.
    census : DataFrame or None
        The pool's ``items``, ``sessions`` and ``unchecked`` items, with a row for each person.
    people : array of str
        Whose each labelled item is.

    Returns
    -------
    Prevalence
    """
    lower_bound = study.gold.design.flagged_by is not None
    if census is None:
        per_item = _NO_POOL if lower_bound else _positive_share(study)
        return Prevalence(lower_bound=lower_bound, per_item=per_item)
    items, sessions = census["items"], census["sessions"]
    checked, share = items - census["unchecked"], _positive_share(study)

    def overall(units: "pd.Series[int]") -> Estimate:
        return transformed(share, partial(mul, float(checked.sum() / units.sum())))

    def by_person(units: "pd.Series[int]") -> Estimate:
        if study.gold.design.clusters is None or not np.isin(people, census.index).all():
            return _NO_PEOPLE
        if not units.all():
            return _NO_SESSIONS
        reweighted = _positive_share(study, 1 / units.reindex(people).to_numpy(float))
        return transformed(reweighted, partial(mul, float((checked / units).mean())))

    return Prevalence(
        lower_bound=lower_bound,
        items=int(items.sum()),
        sessions=int(sessions.sum()) or None,
        per_item=overall(items),
        per_session=overall(sessions) if sessions.all() else _NO_SESSIONS,
        per_item_by_person=by_person(items),
        per_session_by_person=by_person(sessions),
    )


def _positive_share(study: Study, factors: Floats | None = None) -> Estimate:
    """Estimate the share of positives, with the items' weights multiplied by ``factors``."""
    labels = _settled_labels(study)
    panel = mean_panel(study, labels)
    if factors is not None and np.ptp(factors):
        weights = panel.design.shares() * factors[labels.covers(len(factors))]
        # The strata's shares of these weights were not fixed by the draw.
        panel = replace(panel, design=replace(panel.design, strata=None, weights=weights))
    return study.bootstrap(panel).estimate_with_corpus(rates.rate())


def _settled_labels(study: Study) -> Labels:
    """Return `Study.truth`, and for a tied item all its labels, so that it counts as their mean.

    If that overrules no label, the share of positives is the reference's own rate. The reference's
    labels are then returned, so that the two have one interval.
    """
    truth, pool = study.truth[0], study.pool
    settled = truth.by_item(study.gold.design.size)
    tied: Mask = settled[pool.items] < 0
    overruled = ~tied & (settled[pool.items] != pool.codes)
    if not overruled.any() and study.reference_counts[truth.items].all():
        return pool
    return Labels.pool([truth, Labels(pool.items[tied], pool.codes[tied])])


def type_column(judge: str) -> str:
    """Return the name of the column that holds the type of each of a judge's flags."""
    return f"{judge}_type"


def _flag_types(dataset: Dataset, study: Study, name: str) -> Texts | None:
    """Find the judge's `type_column`, or else a column named type that only its flags fill."""
    if type_column(name) in study.gold.columns:
        return study.gold.columns[type_column(name)]
    joined, judge = dataset.joined, study.labels[name]
    own = [table for table in joined.item_of if table.path.stem == name and table.find("type")]
    for column in filter(joined.has, (type_column(name), "type")):
        try:
            values = joined.column(column, "", among=own if column == "type" else ()).values
        except InputError:
            continue
        typed = values[dataset.kept].astype(bool)
        if typed.any() and not typed[judge.items[judge.codes == 0]].any():
            return values[dataset.kept] if len(set(values)) <= _MAX_TYPES else None
    return None


def _confirmed_types(dataset: Dataset) -> Texts | None:
    """Return the type that annotators gave each item, if they were asked for one."""
    columns = f"{CONFIRMED_TYPE}_{dataset.files.criterion}", CONFIRMED_TYPE
    column = next(filter(dataset.joined.has, columns), None)
    return dataset.joined.column(column, "").values[dataset.kept] if column else None


def _by_type(
    study: Study, name: str, types: Texts, confirmed: Texts | None, unchecked: int | None
) -> dict[str, TypeFigures]:
    judge, by_type = study.labels[name], {}
    flagged = np.isin(np.arange(len(types)), judge.items[judge.codes == 1])
    types = np.where(types.astype(bool), types, NO_TYPE)
    kinds = sorted(set(types[flagged]))
    for kind in kinds:
        of_kind = flagged & (types == kind)
        # The precision of a sole type is the judge's own, and must have the same interval.
        part = study if len(kinds) == 1 else replace(study, gold=study.gold.slice(of_kind))
        precision = judges.retrieval(part, part.labels[name], "precision")
        answers = [] if confirmed is None else [*filter(None, confirmed[of_kind])]
        by_type[kind] = TypeFigures(
            items=int(of_kind.sum()),
            precision=judges.bound_by_flags(precision, part, name, unchecked),
            typed=len(answers) or None,
            type_confirmed=answers.count(kind) if answers else None,
        )
    return by_type


def _purposive_stratum(study: Study) -> PurposiveStratum:
    by_judge = {}
    for name in study.gold.ratings.having("judge"):
        judge = study.labels[name]
        verdicts = study.panel(judge)
        figures = StratumJudgeFigures(items=verdicts.size, kappa=judges.kappa(study, judge))
        if study.scale.has_positive:
            against_truth = study.bootstrap(study.panel(study.truth[0], judge))
            figures = replace(
                figures,
                rate=study.bootstrap(verdicts).estimate(rates.rate()),
                precision=judges.retrieval(study, judge, "precision"),
                recall=judges.retrieval(study, judge, "recall"),
                false_alarms=against_truth.estimate(_FALSE_POSITIVE_RATE),
            )
        by_judge[name] = figures
    return PurposiveStratum(items=study.gold.design.size, judges=by_judge)
