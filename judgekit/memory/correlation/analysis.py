"""Each metric and condition tested against the ratings, with one correction over all the tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from judgekit.agreement.mixed import MixedFit, mixed_model
from judgekit.agreement.within_person import Association, Effect, associate, pooled_within_sd
from judgekit.data.scale import fold
from judgekit.errors import InputError, choose_from, quote
from judgekit.memory.correlation.sessions import Metric, SessionRatings
from judgekit.memory.options import Correction

#: The family-wise error rate.
_ALPHA = 0.05
_BASELINE_NAMES = ("baseline", "control", "none")


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricTest:
    """How the ratings move with one metric, or with one condition against the baseline.

    Effects are in SDs of a person's ratings. In JSON, ``spearman`` and ``effect`` pool all
    sessions, as MemUse does, so differences between people enter them. Their ``by_person`` is the
    mean of each person's own. ``p`` tests that of ``effect``, and ``decision`` is ``untested``
    unless the metric varies within three people. ``mixed`` is a `MixedFit`, which does not enter
    the decision.
    """

    metric: Metric
    sessions: int
    #: What one unit of the effect is, in the metric's own terms. None for one with two levels.
    unit: float | None
    association: Association
    mixed: MixedFit
    p_adjusted: float | None = None
    mixed_p_adjusted: float | None = None

    @property
    def within_person(self) -> Effect:
        """The mean of people's own slopes, on which the decision rests."""
        return self.association.effect_by_person

    @property
    def decision(self) -> Literal["higher", "lower", "not_shown", "untested"]:
        """How ratings run where the metric is higher."""
        effect = self.within_person.estimate.value
        if self.p_adjusted is None or effect is None:
            return "untested"
        return "not_shown" if self.p_adjusted > _ALPHA else "higher" if effect > 0 else "lower"

    def to_dict(self) -> dict[str, Any]:
        pooled = self.association
        return {
            "sessions": self.sessions,
            "people": pooled.people,
            "spearman": pooled.spearman.to_dict() | {"by_person": pooled.spearman_by_person},
            "effect": pooled.effect.to_dict() | {"by_person": self.within_person.estimate},
            "p": self.within_person.p,
            "p_adjusted": self.p_adjusted,
            "decision": self.decision,
            "mixed": {
                "status": self.mixed.status,
                "effect": self.mixed.slope,
                "p": self.mixed.p,
                "p_adjusted": self.mixed_p_adjusted,
            },
        }


def run_tests(
    metrics: Sequence[Metric], ratings: SessionRatings, confidence: float, correction: Correction
) -> list[MetricTest]:
    """Test each metric with `associate` and `mixed_model`, and adjust each method's p-values.

    The adjustment is Holm's (1979) step-down procedure, or Bonferroni's.
    """
    tests = [_unadjusted_test(metric, ratings, confidence) for metric in metrics]
    adjusted = _adjust([test.within_person.p for test in tests], correction)
    # A mixed model that failed was still a try, so it stays in the count.
    mixed = [
        None if p is None else 1.0 if test.mixed.p is None else test.mixed.p
        for test, p in zip(tests, adjusted, strict=True)
    ]
    return [
        replace(test, p_adjusted=p, mixed_p_adjusted=None if test.mixed.p is None else mixed_p)
        for test, p, mixed_p in zip(tests, adjusted, _adjust(mixed, correction), strict=True)
    ]


def choose_baseline(conditions: pd.Series, named: str | None) -> str | None:
    """Return the condition that is named, or is called like a baseline, or is the commonest.

    With fewer than two conditions there is none.
    """
    counts = conditions.value_counts().sort_index()
    names = [str(name) for name in counts.index]
    if named is not None and named not in names:
        remedy = choose_from(named, names) if names else "Name their column with --condition"
        raise InputError(f"no session ran in the condition {quote(named)}", remedy)
    if len(names) < 2:
        return None
    return named or next((n for n in names if fold(n) in _BASELINE_NAMES), str(counts.idxmax()))


def contrasts(conditions: pd.Series, baseline: str | None) -> list[Metric]:
    """Return each other condition as an indicator: 1 in its sessions, and 0 in the baseline's."""
    others = sorted(set(conditions) - {baseline}) if baseline else []
    return [
        Metric(
            name=name,
            values=(conditions[conditions.isin([name, baseline])] == name).astype(float),
            is_binary=True,
        )
        for name in others
    ]


def _unadjusted_test(metric: Metric, ratings: SessionRatings, confidence: float) -> MetricTest:
    """Test a binary metric as it is, and a graded one in units of its SD within people."""
    rows = ratings.kept.join(metric.values.rename("x"), how="inner").sort_index()
    people = pd.factorize(rows.index.get_level_values("person"))[0]
    x, z, scaled = (rows[name].to_numpy(dtype=float) for name in ("x", "z", "scaled"))
    x = np.round(x / (magnitude := float(np.abs(x).max(initial=0)) or 1.0), 12)
    sd = 0.0 if metric.is_binary or not len(x) else pooled_within_sd(x, people)
    x = x / sd if sd else x * magnitude
    return MetricTest(
        metric=metric,
        sessions=len(rows),
        unit=None if metric.is_binary else sd * magnitude,
        association=associate(x, z, people, confidence),
        mixed=mixed_model(x, scaled, people, confidence),
    )


def _adjust(p_values: Sequence[float | None], correction: Correction) -> list[float | None]:
    from statsmodels.stats.multitest import multipletests

    known = [p for p in p_values if p is not None]
    with np.errstate(divide="ignore"):
        adjusted = iter(multipletests(known, method=correction)[1].tolist() if known else ())
    return [None if p is None else next(adjusted) for p in p_values]
