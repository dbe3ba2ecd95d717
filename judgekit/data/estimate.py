"""A point estimate with its confidence interval."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class Estimate:
    """A point estimate with its confidence interval.

    Whatever is undefined is None, and ``reason`` says why.

    Attributes
    ----------
    value : float or None
        The point estimate.
    low : float or None
        The lower end of the interval, at the confidence level that was asked for.
    high : float or None
        The upper end.
    reason : str or None
        Why the value or its interval is undefined.
    corpus : Estimate or None
        For a rate from clustered items, the estimate for this corpus alone. ``low`` and ``high``
        are then for new clusters, or new items.
    is_exact : bool
        Whether every item was counted, so that the interval is the value itself.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    corpus: "Estimate | None" = None
    is_exact: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the estimate as it appears in JSON.

        Returns
        -------
        dict
            ``value``, ``low`` and ``high``, with any ``reason``, ``corpus`` and ``exact``.
        """
        fields: dict[str, Any] = {"value": self.value, "low": self.low, "high": self.high}
        if self.reason:
            fields["reason"] = self.reason
        if self.corpus:
            fields["corpus"] = self.corpus.to_dict()
        if self.is_exact:
            fields["exact"] = True
        return fields


def undefined(reason: str) -> Estimate:
    """Return an estimate that has no value, for this reason."""
    return Estimate(reason=reason)


def transformed(estimate: Estimate, rising: Callable[[float], float]) -> Estimate:
    """Apply a function that never falls to an estimate's value and to the ends of its intervals."""
    parts = estimate.value, estimate.low, estimate.high
    value, low, high = (None if part is None else rising(part) for part in parts)
    corpus = estimate.corpus and transformed(estimate.corpus, rising)
    return replace(estimate, value=value, low=low, high=high, corpus=corpus)


def clipped(estimate: Estimate, lowest: float, highest: float) -> Estimate:
    """Keep an estimate and its intervals to the values that the figure can have."""
    return transformed(estimate, lambda part: float(min(max(part, lowest), highest)))
