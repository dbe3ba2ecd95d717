"""A round's progress: counts of tasks, annotators' pace and accuracy, and their agreement."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot
from statistics import median
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.agreement import coefficients, rates
from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.coefficients import nominal_distance
from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.study import Study
from judgekit.annotation.labels import QuestionLabels, RoundLabels
from judgekit.annotation.rounds import Fetched, Round
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.gold import Gold
from judgekit.data.options import IntervalOptions
from judgekit.data.ratings import Rater, Ratings
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.data.scale import Scale
from judgekit.formats.table import text_array
from judgekit.report.numbers import decimal, percent

#: An annotator is reported as hasty if the others' median time is this many times theirs.
_HASTE_RATIO = 4
#: The fewest timed labels, theirs and the others', on which that is judged.
_MIN_TIMED = 10

#: What a round is waiting for. At "flagged", every task that is left has a flagged label.
Stage = Literal["unsent", "flagged", "labelling", "disputed", "complete", "closed"]


@dataclass(frozen=True)
class FlaggedLabel:
    """A label that someone other than the task's annotator made or edited."""

    item: str
    why: str


@dataclass(frozen=True, kw_only=True)
class RoundProgress:
    """The counts of a round's tasks and disagreements."""

    tasks: int
    labelled: int
    skipped: int
    waiting: int
    disputed: int
    unsettled: int
    flagged: Sequence[FlaggedLabel]
    #: A description of each answer that the form does not allow.
    refused: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class AnnotatorProgress:
    """One annotator's counts of tasks, pace, and accuracy on check items."""

    assigned: int
    labelled: int
    skipped: int
    drafts: int
    flagged: int
    median_seconds: float | None
    checks: int
    check_accuracy: Estimate


@dataclass(frozen=True, kw_only=True)
class AnnotatorAgreement:
    """Agreement on the items that have labels from at least two annotators."""

    items: int
    kappa: Estimate
    #: The share of pairs of labels that are the same.
    agreement: Estimate


@dataclass(frozen=True, kw_only=True)
class AgreementChange:
    """The annotators' κ before and after relabelling, on the items with two labels both times."""

    items: int
    before: Estimate
    after: Estimate
    #: After minus before. Its interval is paired: each item is weighted alike in both.
    change: Estimate

    @property
    def outcome(self) -> Literal["rose", "fell", "not_shown"]:
        if (self.change.low or 0) > 0:
            return "rose"
        return "fell" if (self.change.high or 0) < 0 else "not_shown"

    def to_dict(self) -> dict[str, object]:
        return {"outcome": self.outcome, **vars(self)}


def _assigned(labels: RoundLabels) -> set[str]:
    """Return every task but those that were handed to someone else and never done."""
    return labels.labelled | labels.skipped | {task.id for task in labels.waiting}


def awaited(round_: Round, labels: RoundLabels) -> list[str]:
    """Return who has tasks waiting in a round that is on a server, and no project there.

    If there are sheets too, those may have been sent in its place, so nobody is named.
    """
    if not round_.plan.on_server or round_.sheets_folder.is_dir():
        return []
    served = round_.plan.projects.keys() | {answer.by for answer in round_.answers}
    return list(dict.fromkeys(t.annotator for t in labels.waiting if t.annotator not in served))


def round_progress(labels: RoundLabels, fetched: Fetched) -> RoundProgress:
    return RoundProgress(
        tasks=len(_assigned(labels)),
        labelled=len(labels.labelled),
        skipped=len(labels.skipped),
        waiting=len(labels.waiting),
        disputed=labels.disputed,
        unsettled=labels.unsettled,
        flagged=[FlaggedLabel(task.item, why) for task, why in labels.flags],
        refused=fetched.refused,
    )


def stage_of(round_: Round, labels: RoundLabels) -> Stage:
    """Return what the round is waiting for. Check items that are not done do not hold it up."""
    if not (round_.is_pushed or labels.counted):
        return "unsent"
    waiting = {task.id for task in labels.waiting if task.purpose != "check"}
    if round_.plan.decision:
        return "closed" if round_.plan.closed else "complete"
    if waiting:
        return "flagged" if waiting <= {answer.task for answer in labels.flagged} else "labelling"
    if labels.unsettled:
        return "disputed"
    return "closed" if round_.plan.closed else "complete"


def annotator_progress(
    round_: Round, labels: RoundLabels, fetched: Fetched
) -> dict[str, AnnotatorProgress]:
    def by_annotator(tasks: Iterable[str]) -> Counter[str]:
        return Counter(labels.tasks[task].annotator for task in tasks)

    assigned, labelled = by_annotator(_assigned(labels)), by_annotator(labels.labelled)
    skipped = by_annotator(labels.skipped)
    drafts = by_annotator((fetched.drafts & labels.tasks.keys()) - labels.labelled)
    flagged = by_annotator(task.id for task, _ in labels.flags)
    return {
        name: AnnotatorProgress(
            assigned=assigned[name],
            labelled=labelled[name],
            skipped=skipped[name],
            drafts=drafts[name],
            flagged=flagged[name],
            median_seconds=median(times) if (times := _times(labels, name)) else None,
            checks=len(labels.checks(name)),
            check_accuracy=_accuracy(labels.checks(name), IntervalOptions()),
        )
        for name in round_.plan.annotators
    }


def not_applicable(labels: QuestionLabels) -> int | None:
    """Count the independent answers that are ``n/a``, or return None if that is not an answer."""
    answers = (answer for own in labels.independent.values() for answer in own.values())
    return sum(a.label == NOT_APPLICABLE for a in answers) if labels.rubric.not_applicable else None


def study_of(round_: Round, labels: QuestionLabels) -> Study:
    """Return the independent labels so far, weighted to represent the pool. ``n/a`` is no label."""
    return _study(round_, labels.rubric.scale, _codes(_independent(labels), labels.rubric.scale))


def _independent(labels: QuestionLabels) -> dict[str, dict[str, str]]:
    return {
        item: {by: str(answer.label) for by, answer in own.items()}
        for item, own in labels.independent.items()
    }


def _codes(labels: Mapping[str, Mapping[str, str]], scale: Scale) -> dict[str, dict[str, int]]:
    """Code each annotator's label of each item, and leave out those that are no level."""
    code = {level: at for at, level in enumerate(scale.levels)}
    return {
        item: {by: code[label] for by, label in own.items() if label in code}
        for item, own in labels.items()
    }


def _study(round_: Round, scale: Scale, codes: Mapping[str, Mapping[str, int]]) -> Study:
    items = [item for item in codes if codes[item]]
    by_rater: dict[str, list[tuple[int, int]]] = {}
    for at, item in enumerate(items):
        for name, code in codes[item].items():
            by_rater.setdefault(name, []).append((at, code))
    raters = {
        name: Rater(role="reference", items=(pairs := np.array(coded))[:, 0], codes=pairs[:, 1])
        for name, coded in by_rater.items()
    }
    frame = round_.frame.loc[items]
    people = text_array(round_.items[item].person for item in items)
    design = SamplingDesign(
        len(items),
        pd.factorize(people)[0] if any(people) else None,
        pd.factorize(frame["stratum"])[0] if frame["stratum"].nunique() > 1 else None,
        1 / frame["chance"].to_numpy() if frame["chance"].nunique() > 1 else None,
    )
    ratings = Ratings(text_array(items), scale, np.array(scale.values), raters)
    return Study(Gold(ratings=ratings, design=design), IntervalOptions())


def annotator_agreement(study: Study) -> AnnotatorAgreement:
    """Return the annotators' mean pairwise κ, which `agree` will report as the ceiling."""
    if not (paired := int((study.reference_counts > 1).sum())):
        reason = undefined("no item has labels from two annotators yet")
        return AnnotatorAgreement(items=0, kappa=reason, agreement=reason)
    panel = study.with_reference(at_least=2)
    estimate = study.bootstrap(panel).estimate
    return AnnotatorAgreement(
        items=paired,
        kappa=estimate(coefficients.mean_kappa(study.headline_distance(panel), panel.raters)),
        agreement=estimate(coefficients.raw_agreement(nominal_distance(panel))),
    )


def agreement_changes(round_: Round, labels: RoundLabels) -> dict[str, AgreementChange]:
    """Return how the agreement on each question has changed, if the round is a relabelling."""
    if not round_.plan.relabels:
        return {}
    return {name: _agreement_change(round_, part, name) for name, part in labels.questions.items()}


def _agreement_change(round_: Round, labels: QuestionLabels, criterion: str) -> AgreementChange:
    scale = labels.rubric.scale
    new = _codes(_independent(labels), scale)
    old = _codes({item: round_.items[item].earlier.get(criterion, {}) for item in new}, scale)
    items = [item for item in new if min(len(old[item]), len(new[item])) > 1]
    before = after = change = undefined("no item has two labels from each time yet")
    if items:
        first, second = (_study(round_, scale, {i: own[i] for i in items}) for own in (old, new))
        before, after = annotator_agreement(first).kappa, annotator_agreement(second).kappa
        change = kappa_change(first, second)
    return AgreementChange(items=len(items), before=before, after=after, change=change)


def kappa_change(before: Study, after: Study) -> Estimate:
    """Return the change in the annotators' κ between two studies of the same items.

    Every item has two or more labels in each. The interval is a paired Bayesian bootstrap's, whose
    coverage `tests.benchmarks.relabelling` measures.
    """
    old, new = (study.with_reference(at_least=2) for study in (before, after))
    both = replace(
        old,
        item=np.r_[old.item, new.item],
        rater=np.r_[old.rater, new.rater + old.raters],
        code=np.r_[old.code, new.code],
        raters=old.raters + new.raters,
    )
    statistic = coefficients.kappa_change(after.headline_distance(both), old.raters, new.raters)
    return after.bootstrap(both).estimate(statistic)


def outlying_annotators(
    round_: Round, labels: RoundLabels, studies: Mapping[str, Study]
) -> dict[str, list[str]]:
    """Return the annotators who differ from the rest in a question's κ, accuracy or pace."""
    names = list(round_.plan.annotators)
    # Bonferroni: with a one-sided test for each κ and one for accuracy, at most about a tenth of
    # rounds get a false alarm.
    intervals = IntervalOptions(min(1 - 0.2 / (len(studies) + 1) / len(names), 0.999))
    differences = {
        name: list(_differences(name, names, labels, studies, intervals)) for name in names
    }
    return {name: own for name, own in differences.items() if own}


def _differences(
    name: str,
    names: list[str],
    labels: RoundLabels,
    studies: Mapping[str, Study],
    intervals: IntervalOptions,
) -> Iterator[str]:
    others = [other for other in names if other != name]
    for criterion, study in studies.items():
        own, rest = _kappas(study.references, name, study, intervals)
        if _is_below(own, rest):
            yield (
                f"agrees with the others{criterion and f' on {criterion}'} at κ "
                f"{decimal(own.value or 0)}, and they with each other at {decimal(rest.value or 0)}"
            )
    own = _accuracy(labels.checks(name), intervals)
    rest = _accuracy([right for other in others for right in labels.checks(other)], intervals)
    if _is_below(own, rest):
        yield (
            f"got {percent(own.value or 0)} of the check items right, and the others "
            f"{percent(rest.value or 0)}"
        )
    mine, theirs = _times(labels, name), [t for other in others for t in _times(labels, other)]
    if min(len(mine), len(theirs)) >= _MIN_TIMED and _HASTE_RATIO * median(mine) < median(theirs):
        yield f"takes {median(mine):.1f} s an item, and the others {median(theirs):.1f} s"


def _kappas(
    raters: Mapping[str, Labels], name: str, study: Study, intervals: IntervalOptions
) -> tuple[Estimate, Estimate]:
    """Return an annotator's κ with the others, and theirs with each other, without weights."""
    if name not in raters or len(raters) < 3:
        return undefined("too few annotators"), undefined("too few annotators")
    pool = Labels.pool([codes for other, codes in raters.items() if other != name])
    values, design = study.gold.ratings.values, SamplingDesign(study.gold.design.size)
    against, among = (
        Panel.of([pool, raters[name]], values, design),
        Panel.of([pool], values, design),
    )
    among = among.keep(among.count() > 1)
    return (
        BayesianBootstrap(against, intervals).estimate(
            coefficients.judge_kappa(study.headline_distance(against), 1)
        ),
        BayesianBootstrap(among, intervals).estimate(
            coefficients.mean_kappa(study.headline_distance(among), 1)
        ),
    )


def _is_below(own: Estimate, rest: Estimate) -> bool:
    """Return whether the interval of the difference lies below zero.

    The interval is built from the two separate ones by the method of variance estimates recovery
    (Zou and Donner, 2008).
    """
    if own.value is None or own.high is None or rest.value is None or rest.low is None:
        return False
    return rest.value - own.value > hypot(own.high - own.value, rest.value - rest.low)


def _accuracy(right: list[bool], intervals: IntervalOptions) -> Estimate:
    if not right:
        return undefined("no check item has been labelled")
    codes = Labels(np.arange(len(right)), np.array(right, dtype=np.intp))
    panel = Panel.of([codes], np.arange(2.0), SamplingDesign(len(right)))
    return BayesianBootstrap(panel, intervals).estimate(rates.rate())


def _times(labels: RoundLabels, name: str) -> list[float]:
    by_task = {a.task: a.seconds for a in labels.counted.values() if a.by == name}
    return [seconds for seconds in by_task.values() if seconds is not None]
