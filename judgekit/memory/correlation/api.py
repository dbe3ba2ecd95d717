"""``correlate``: whether a metric tracks the ratings that users gave their sessions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from judgekit.data.option_group import several
from judgekit.errors import InputError
from judgekit.formats.read import Source
from judgekit.memory.correlation import analysis, sessions
from judgekit.memory.correlation.report import CorrelationResult, notes_on, warnings_on
from judgekit.memory.options import CorrelateOptions
from judgekit.report.entry_point import entry_point
from judgekit.report.result import Result

_MAX_TESTS = 200


@entry_point(CorrelateOptions)
def correlate(data: Source | Sequence[Source], **keywords: Any) -> Result:
    """Test each metric, and each condition, against ratings standardised within each person.

    Parameters
    ----------
    data : path, DataFrame, or a list of them
        Tables of people's sessions, with ratings, metrics or both. They are joined on person and
        session.
    **keywords
        The fields of `CorrelateOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    CorrelationResult
        Each metric's and condition's effect on the rating, with its interval and p-value.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.

    Examples
    --------
    >>> import pandas as pd
    >>> sessions = pd.DataFrame(
    ...     {"person": list("aaabbbccc"), "rating": [3, 4, 5] * 3, "recalled": [0, 0, 1] * 3}
    ... )
    >>> correlate(sessions).to_dict()["metrics"][0]["effect"]["value"]
    1.5
    """
    options = CorrelateOptions.parse(keywords)
    tables = sessions.read_tables(several(data), options)
    ratings = sessions.standardise_ratings(tables, options.min_sd)
    assigned = sessions.assigned_conditions(tables)
    names = sessions.choose_metrics(tables, options.metric)
    conditions = assigned[assigned.index.isin(ratings.kept.index)]
    named_baseline = None if options.baseline is None else str(options.baseline)
    baseline = analysis.choose_baseline(conditions, named_baseline)
    _check_count(len(names) + max(conditions.nunique() - 1, 0))

    metrics, metric_notes = list[sessions.Metric](), list[str]()
    for name in names:
        metrics += sessions.read_metric(tables, name, assigned, ratings.rated, metric_notes)
    unjoined = sessions.unjoined_sessions(tables, metrics, ratings)
    family = [*metrics, *analysis.contrasts(conditions, baseline)]
    _check_count(len(family))  # Replays make several metrics of one column.
    tests = analysis.run_tests(family, ratings, options.intervals.confidence, options.correction)

    result = CorrelationResult(
        ratings=ratings,
        metrics=tests[: len(metrics)],
        baseline=baseline,
        conditions=tests[len(metrics) :],
        unjoined=unjoined,
        min_sd=options.min_sd,
        correction=options.correction,
        confidence=options.intervals.confidence,
    )
    notes = list(dict.fromkeys(notes_on(result, tables, metric_notes)))
    return replace(result, notes=notes, warnings=list(warnings_on(result, tables)))


def _check_count(count: int) -> None:
    if not count:
        raise InputError(
            "there is no metric, and there are no conditions to compare",
            "Add a column of numbers or of yes and no, or name one with --metric or --condition",
        )
    if count > _MAX_TESTS:
        raise InputError(
            f"there are {count:,} metrics and conditions to test, and the limit is {_MAX_TESTS}",
            "Choose some with --metric, and check --condition",
        )
