"""The public `cohen_kappa` and `krippendorff_alpha`, for labels that are already in memory."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from judgekit.agreement import coefficients
from judgekit.agreement.bootstrap import BayesianBootstrap
from judgekit.agreement.coefficients import MEASUREMENT_LEVELS
from judgekit.agreement.panel import Labels, Panel
from judgekit.data.arrays import Floats, Ints
from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate, undefined
from judgekit.data.options import IntervalOptions
from judgekit.data.scale import MAX_LEVELS
from judgekit.errors import InputError, choose_from, listing, quote

_WEIGHTINGS = {
    None: coefficients.nominal_distance,
    "linear": coefficients.linear_distance,
    "quadratic": coefficients.quadratic_distance,
}


def cohen_kappa(
    a: Iterable[Any],
    b: Iterable[Any],
    *,
    levels: Iterable[Any] | None = None,
    weights: Literal["linear", "quadratic"] | None = None,
    clusters: Iterable[Any] | None = None,
    strata: Iterable[Any] | None = None,
    sample_weight: Iterable[float] | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """Compute Cohen's kappa between two raters, with its interval.

    Kappa is ``(observed - chance) / (1 - chance)``, where chance is the agreement of two raters
    who label independently at these raters' rates [1]_. Weighted kappa gives near misses part
    credit [2]_.

    Parameters
    ----------
    a, b : iterable
        The two raters' labels for the same items, in the same order. None or NaN is a missing
        label, and an item that lacks either label is left out.
    levels : iterable, optional
        Every label on the scale, in order. With ``weights``, the levels are a step apart whether
        or not they were used. Without ``levels``, numbers stand at their own values.
    weights : {"linear", "quadratic"}, optional
        Count a disagreement by the distance between its two labels, or by the square of that. Text
        labels then need ``levels``. By default all disagreements count alike.
    clusters : iterable, optional
        Each item's cluster, such as the person or conversation that it came from. The interval is
        then for new clusters like these.
    strata : iterable, optional
        Each item's stratum, if the sample was stratified.
    sample_weight : iterable of float, optional
        Each item's weight, usually one over its chance of being sampled. All must be positive.
    confidence : float, default 0.95
        The level of the interval, from 0.5 to just under 1.
    seed : int, default 0
        The seed of the random draws behind the interval. It does not affect the value.

    Returns
    -------
    Estimate
        Kappa as ``value``, and its interval as ``low`` and ``high``. All three are None if only
        one label occurs, or if no item has both labels. With a single cluster there is a value and
        no interval. In each case ``reason`` says why.

    Raises
    ------
    InputError
        If ``a`` and ``b`` differ in length; a label is not in ``levels``; text labels are weighted
        with no ``levels``; there are over 200 levels and the weights are not quadratic; an item
        lacks a cluster, stratum or positive weight that others have; or an option is out of range.

    See Also
    --------
    krippendorff_alpha : Agreement among any number of raters, who may skip items.

    Notes
    -----
    The interval is a Bayesian bootstrap [3]_ with a weak prior, and allows for clusters by their
    design effect. docs/reference/methods.md gives the method, and accuracy.md its coverage.

    References
    ----------
    .. [1] Cohen, J. (1960). A coefficient of agreement for nominal scales. Educational and
       Psychological Measurement, 20(1), 37-46.
    .. [2] Cohen, J. (1968). Weighted kappa: nominal scale agreement with provision for scaled
       disagreement or partial credit. Psychological Bulletin, 70(4), 213-220.
    .. [3] Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1), 130-134.

    Examples
    --------
    >>> kappa = cohen_kappa([1, 2, 5, 5, 1, 2], [2, 5, 5, 2, 1, 1], weights="quadratic")
    >>> round(kappa.value, 4)
    0.4231
    >>> cohen_kappa(["pass"] * 3, ["pass"] * 3).value is None
    True
    """
    if not (weights is None or (isinstance(weights, str) and weights in _WEIGHTINGS)):
        raise InputError(
            "weights is not 'linear', 'quadratic' or None", "Give items' weights as sample_weight"
        )
    first, second = _vector(a), _vector(b)
    if len(first) != len(second):
        raise InputError(
            f"a has {len(first)} labels and b has {len(second)}",
            "Give both a label for every item, with None where there is none",
        )
    if first.dtype != second.dtype:
        first, second = first.astype(object), second.astype(object)
    codes, values, continuous = _encode(
        np.concatenate([first, second]),
        levels,
        ordered=weights is not None,
        needs_table=weights != "quadratic",
    )
    raters = [Labels(np.flatnonzero(row >= 0), row[row >= 0]) for row in codes.reshape(2, -1)]
    design = _design(len(first), clusters, strata, sample_weight)
    panel = Panel.of(raters, values, design, continuous=continuous)
    bootstrap = BayesianBootstrap(panel, IntervalOptions(confidence, seed))
    return bootstrap.estimate(coefficients.kappa(_WEIGHTINGS[weights](panel)))


def krippendorff_alpha(
    items_by_raters: Any,
    *,
    level: Literal["nominal", "ordinal", "interval", "ratio"] = "nominal",
    levels: Iterable[Any] | None = None,
    clusters: Iterable[Any] | None = None,
    strata: Iterable[Any] | None = None,
    sample_weight: Iterable[float] | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """Compute Krippendorff's alpha among any number of raters, with its interval.

    Alpha is ``1 - observed / expected``: the mean distance between two labels of one item, over
    that between any two labels [1]_.

    Parameters
    ----------
    items_by_raters : array, DataFrame or list of rows
        A row for each item and a column for each rater. None or NaN is a missing label. Items
        with fewer than two labels are left out.
    level : {"nominal", "ordinal", "interval", "ratio"}, default "nominal"
        The level of measurement, which sets the distance between two labels.
    levels : iterable, optional
        Every label on the scale, in order. Text labels need it at any ``level`` but nominal, and
        are then a step apart. At the interval and ratio levels, numbers keep their own values.
    clusters : iterable, optional
        Each item's cluster, such as the person or conversation that it came from. The interval is
        then for new clusters like these.
    strata : iterable, optional
        Each item's stratum, if the sample was stratified.
    sample_weight : iterable of float, optional
        Each item's weight, usually one over its chance of being sampled. All must be positive.
    confidence : float, default 0.95
        The level of the interval, from 0.5 to just under 1.
    seed : int, default 0
        The seed of the random draws behind the interval. It does not affect the value.

    Returns
    -------
    Estimate
        Alpha as ``value``, and its interval as ``low`` and ``high``. All three are None if no item
        has two labels, or if only one label occurs among those that do. With a single cluster
        there is a value and no interval. In each case ``reason`` says why.

    Raises
    ------
    InputError
        If the labels are not a table; a label is not in ``levels``; text labels need an order and
        have none; a ratio is negative; there are over 200 nominal levels; an item lacks a cluster,
        stratum or positive weight that others have; or an option is out of range.

    See Also
    --------
    cohen_kappa : Agreement between two raters, each with their own rates.

    Notes
    -----
    The interval is a Bayesian bootstrap [2]_ with a weak prior, and allows for clusters by their
    design effect. docs/reference/methods.md gives the method, and accuracy.md its coverage.

    References
    ----------
    .. [1] Krippendorff, K. (2011). Computing Krippendorff's alpha-reliability. Annenberg School
       for Communication, University of Pennsylvania.
    .. [2] Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1), 130-134.

    Examples
    --------
    >>> table = [["P", "P", None], ["F", None, "F"], ["P", "F", "F"], [None, None, "P"]]
    >>> krippendorff_alpha(table).value
    0.5
    """
    if level not in MEASUREMENT_LEVELS:
        raise InputError(f"{quote(level)} is not a level", choose_from(level, MEASUREMENT_LEVELS))
    table = items_by_raters
    if not isinstance(table, np.ndarray | pd.DataFrame):
        table = pd.DataFrame(table, dtype=object)
    table = np.asarray(table)
    if table.ndim != 2:
        raise InputError("the labels are not a table", "Give a row of labels for each item")
    item, rater = np.nonzero(pd.notna(table))
    codes, values, continuous = _encode(
        table[item, rater],
        levels,
        ordered=level != "nominal",
        needs_table=level == "nominal",
        metric=level in ("interval", "ratio"),
    )
    if level == "ratio" and (values < 0).any():
        raise InputError("a ratio scale has no negative values", "Use level='interval'")
    design = _design(len(table), clusters, strata, sample_weight)
    panel = Panel.of([Labels(item, codes)], values, design, continuous=continuous)
    panel = panel.keep(panel.count() > 1)
    if not panel.size:
        return undefined("no item has two labels")
    statistic = coefficients.alpha(MEASUREMENT_LEVELS[level](panel), panel)
    return BayesianBootstrap(panel, IntervalOptions(confidence, seed)).estimate(statistic)


def _vector(values: Iterable[Any]) -> Any:
    if isinstance(values, np.ndarray | pd.Series | pd.Index):
        array = np.asarray(values)
    else:
        array = np.fromiter(values, dtype=object)
    if array.ndim != 1:
        raise InputError("expected one value for each item", "Give a flat sequence")
    return array


def _encode(
    labels: Any,
    levels: Iterable[Any] | None,
    *,
    ordered: bool,
    needs_table: bool,
    metric: bool = False,
) -> tuple[Ints, Floats, bool]:
    """Return each label's code (-1 if missing), each code's value, and if they are continuous.

    ``ordered`` says that the distance needs an order, ``needs_table`` that it is held as a table of
    levels by levels, and ``metric`` that numbers keep their own values even when given ``levels``.
    """
    codes, distinct = pd.factorize(labels)
    seen = distinct.tolist()
    numeric = all(isinstance(label, int | float | np.number | np.bool_) for label in seen)
    if levels is not None:
        order = list(levels)
        if len(set(order)) < len(order):
            raise InputError("a level is listed twice", "List each level once")
        if unknown := [label for label in seen if label not in set(order)]:
            raise InputError(
                f"{unknown[0]!r} is not on the scale", f"Use one of: {listing(map(repr, order))}"
            )
    elif numeric:
        order = sorted(seen)
    elif ordered:
        raise InputError("the labels are text with no known order", "List them in order as levels")
    else:
        order = sorted(seen, key=str)
        if len(set(map(str, seen))) < len(seen):
            raise InputError("a label occurs both as text and as a number", "Use one type for all")
    if needs_table and len(order) > MAX_LEVELS:
        raise InputError(
            f"there are {len(order):,} different labels, and the limit is {MAX_LEVELS}",
            "For measurements use quadratic weights, or alpha at the interval level",
        )
    own_values = ordered and numeric and (levels is None or metric)
    values = np.array(order if own_values else range(len(order)), dtype=float)
    if not np.isfinite(values).all():
        raise InputError("a label is infinite", "Use None for a missing label")
    position = {label: code for code, label in enumerate(order)}
    recode = np.array([position[label] for label in seen] + [-1])
    continuous = not needs_table and levels is None and (len(order) > 21 or (values % 0.5).any())
    return recode[codes], values, bool(continuous)


def _design(
    size: int,
    clusters: Iterable[Any] | None,
    strata: Iterable[Any] | None,
    weights: Iterable[float] | None,
) -> SamplingDesign:
    """Check the caller's clusters, strata and weights, and return the design that they describe."""

    def column(name: str, values: Iterable[Any]) -> Any:
        array = _vector(values)
        if len(array) != size or pd.isna(array).any():
            raise InputError(f"{name} lacks a value for some of the {size} items", "Give one each")
        return array

    def groups(name: str, values: Iterable[Any] | None) -> Ints | None:
        return None if values is None else pd.factorize(column(name, values), sort=True)[0]

    numbers = None
    if weights is not None:
        numbers = pd.to_numeric(column("sample_weight", weights), errors="coerce").astype(float)
        if not (np.isfinite(numbers) & (numbers > 0)).all():
            raise InputError("a sample weight is not a positive number", "Mend it or drop its item")
    return SamplingDesign(size, groups("clusters", clusters), groups("strata", strata), numbers)
