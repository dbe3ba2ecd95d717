"""``estimate``: a judge's rate or mean, corrected by the labels that people gave a sample."""

from dataclasses import replace
from typing import Any

from judgekit.dataset.criteria import naming_criterion
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import Data
from judgekit.dataset.methods import LabelSource
from judgekit.estimation.analysis import DRAWS, compare_groups, count_votes, estimate_group
from judgekit.estimation.criteria import CriteriaEstimates
from judgekit.estimation.leaderboard import Standings, rank_groups, rank_votes
from judgekit.estimation.options import EstimateOptions
from judgekit.estimation.pool import group_pool, load_pool, open_pool
from judgekit.estimation.result import EstimateResult, Leaderboard
from judgekit.judge.sources import by_criterion
from judgekit.report.entry_point import entry_point


@entry_point(EstimateOptions)
def estimate(data: Data, **keywords: Any) -> EstimateResult | CriteriaEstimates:
    """Give a judge's own rate or mean, the humans' alone, and the judge's corrected by theirs.

    The judge has a verdict on every item, and the raters a label on a random or weighted sample.
    The correction is prediction-powered inference (PPI++; Angelopoulos, Duchi and Zrnic, 2023).

    Parameters
    ----------
    data : path, DataFrame, or a list of them
        Tables of verdicts and labels, which are joined on item, or a gold set's folder.
    **keywords
        The fields of `EstimateOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    EstimateResult
        The three figures with their intervals, for all the items or for each value of ``by``.
        With ``system`` they make a leaderboard. With several criteria, each has its own.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.

    Examples
    --------
    >>> import pandas as pd
    >>> items = pd.DataFrame({"gpt": list("yyynnyyynn"), "ann": [*"yynnn", *[None] * 5]})
    >>> overall = estimate(items, judge="gpt", raters="ann").to_dict()["estimates"][0]
    >>> overall["judge"]["value"], overall["corrected"]["value"]
    (0.6, 0.4)
    """
    options = EstimateOptions.parse(keywords)
    files, runs = open_pool(data, options)
    if not (parts := by_criterion(files, runs)):
        return _estimate(load_pool(files, runs), options)
    datasets, results = {}, {}
    for criterion, part in parts.items():
        with naming_criterion(criterion):
            datasets[criterion] = load_pool(*part)
    nominal = [name for name, dataset in datasets.items() if _has_no_mean(dataset)]
    for criterion in [name for name in datasets if name not in nominal] or nominal:
        with naming_criterion(criterion):
            results[criterion] = _estimate(datasets[criterion], options)
    return CriteriaEstimates(results=results, without_mean=nominal)


def _has_no_mean(dataset: Dataset) -> bool:
    scale, are_votes = dataset.ratings.scale, dataset.systems and dataset.systems.is_pairwise
    has_score = dataset.positive or scale.has_positive or scale.graded or are_votes
    return bool(scale.levels) and not has_score


def _estimate(dataset: Dataset, options: EstimateOptions) -> EstimateResult:
    pool = group_pool(dataset)
    intervals = replace(options.intervals, draws=DRAWS)
    if pool.votes:
        estimates = [count_votes(pool.groups[0])]
        standings: Standings | None = rank_votes(pool.votes, estimates[0], intervals)
    else:
        estimates = [estimate_group(group, intervals) for group in pool.groups]
        standings = rank_groups(estimates, intervals) if dataset.systems else None
    result = EstimateResult(
        gold=dataset.counted(),
        by=dataset.files.options.by,
        estimates=estimates,
        comparisons=standings.comparisons if standings else compare_groups(estimates, intervals),
        judgements=pool.judgements,
        intervals=intervals,
        max_failed=options.acceptance.max_failed,
        roles=dataset.roles,
        source=LabelSource.of(dataset),
        not_applicable=dataset.not_applicable(),
        notes=dataset.notes,
        design_warnings=[*pool.warnings, *dataset.roles.warnings],
    )
    return Leaderboard(**vars(result), standings=standings) if standings else result
