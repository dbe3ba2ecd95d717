"""The whole analysis of a gold set, and of each of its slices."""

from dataclasses import dataclass

import pandas as pd

from judgekit.agreement.decisions import Criteria
from judgekit.agreement.precision import Precision
from judgekit.data.arrays import Mask
from judgekit.data.gold import Gold
from judgekit.data.scale import number
from judgekit.errors import InputError, quote
from judgekit.workflows.analysis import judges, raters
from judgekit.workflows.analysis.decide import Decisions, decide
from judgekit.workflows.analysis.raters import Figures
from judgekit.workflows.analysis.study import Study

MAX_SLICES = 100


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Analysis:
    study: Study
    criteria: Criteria
    raters: dict[str, Figures]
    pairs: list[Figures]
    #: How many more pairs of raters share items than are listed.
    unlisted_pairs: int
    reference: Figures
    judges: dict[str, Figures]
    decisions: dict[str, Decisions]


def analyse(gold: Gold, criteria: Criteria, precision: Precision) -> Analysis:
    study = Study(gold, precision)
    pairs, unlisted = raters.choose_pairs(study)
    judged = {
        name: judges.judge_figures(study, name, epsilon=criteria.epsilon)
        for name in gold.ratings.having("judge")
    }
    baselines = {
        name: found["kappa"].value
        for name, found in judged.items()
        if found["baseline"] and found["kappa"].value is not None
    }
    for name, found in judged.items():
        if baselines and not found["baseline"]:
            best = max(baselines, key=baselines.__getitem__)
            found["over_baseline"] = {"baseline": best, "kappa": judges.lead(study, name, best)}
    return Analysis(
        study=study,
        criteria=criteria,
        raters={name: raters.rater_figures(study, name) for name in gold.ratings.raters},
        pairs=[raters.pair_figures(study, a, b) for a, b in pairs],
        unlisted_pairs=unlisted,
        reference=raters.reference_figures(study),
        judges=judged,
        decisions={name: decide(study, name, criteria) for name in judged},
    )


def analyse_slices(
    gold: Gold, column: str, criteria: Criteria, precision: Precision
) -> dict[str, Analysis]:
    groups = groups_by(gold, column, "--by")
    return {value: analyse(gold.slice(groups[value]), criteria, precision) for value in groups}


def groups_by(gold: Gold, column: str, flag: str) -> dict[str, Mask]:
    """The items that have each value of a column, in the order of the values."""
    which, found = pd.factorize(gold.columns[column])
    values: list[str] = found.tolist()
    if len(values) > MAX_SLICES:
        raise InputError(
            f"{quote(column)} has {len(values):,} values, and {flag} allows {MAX_SLICES}",
            "Use a coarser column",
        )
    order = sorted(range(len(values)), key=lambda at: (number(values[at]) or 0, values[at]))
    return {values[at]: which == at for at in order}
