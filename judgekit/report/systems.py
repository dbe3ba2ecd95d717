"""How reports write a system's score: a rate, a mean or a Bradley-Terry strength."""

from collections.abc import Iterable
from dataclasses import dataclass

from judgekit.agreement.systems import FirstPosition
from judgekit.data.estimate import Estimate
from judgekit.data.gold import Gold
from judgekit.errors import listing
from judgekit.report.numbers import cell, decimal, points

STRENGTHS = (
    "A strength is in log-odds, from the Bradley-Terry model with a tie as half a win: a lead of "
    "0.4 wins 60% of the votes."
)
_MAX_NAMED = 4


@dataclass(frozen=True, slots=True)
class ScoreForm:
    """What a score is called, and how it and the gap between two are written."""

    name: str
    is_share: bool = False

    @staticmethod
    def of(gold: Gold) -> "ScoreForm":
        scale = gold.ratings.scale
        if gold.systems and gold.systems.is_pairwise:
            return ScoreForm("strength")
        if scale.kind == "binary":
            return ScoreForm(f"rate of {scale.levels[1]}", is_share=True)
        return ScoreForm("mean")

    @property
    def unit(self) -> str:
        return " points" if self.is_share else ""

    def score(self, estimate: Estimate) -> str:
        if self.name == "strength":
            return self.gap(estimate)
        return cell(estimate, "share" if self.is_share else "coefficient")

    def gap(self, estimate: Estimate) -> str:
        return cell(estimate, "points" if self.is_share else "difference")

    def size(self, gap: float) -> str:
        """Write how large a gap is, with no sign."""
        return (points(abs(gap))[1:] if self.is_share else decimal(abs(gap))) + self.unit


def why_unscored(figures: Iterable[tuple[str, Estimate]]) -> str:
    """Name the systems that lack a value or an interval, with the reason for each."""
    systems: dict[str, dict[str, None]] = {}
    for name, estimate in figures:
        if estimate.reason:
            systems.setdefault(estimate.reason, {})[name] = None
    return " ".join(f"For {listing(names, _MAX_NAMED)}, {why}." for why, names in systems.items())


def position_sentence(position: FirstPosition, reference: str) -> str:
    """Say whether a judge prefers whichever system it is shown first."""
    share = cell(position.judge, "share")
    if position.bias.value is None:
        return (
            f"The judge gives {share} of its votes to the first position, which may be for the "
            "position or for the systems in it."
        )
    low, high = position.bias.low or 0, position.bias.high or 0
    leaning = "it favours the first" if low > 0 else "it favours the second" if high < 0 else ""
    return (
        f"Of the labelled votes, the judge gives {share} to the first position and {reference} "
        f"{cell(position.reference, 'share')}: {leaning or 'no preference for a position is shown'}"
        f" ({cell(position.bias, 'points')} points)."
    )


def pairs_text(pairs: Iterable[tuple[str, str]]) -> str:
    return listing((f"{a} and {b}" for a, b in pairs), _MAX_NAMED, between="; ")
