"""How intervals are to be drawn."""

from dataclasses import dataclass

from judgekit.errors import InputError

DRAWS = 4000
HIGHEST_CONFIDENCE = 1 - 1e-12


@dataclass(frozen=True, slots=True)
class Precision:
    """The level of an interval, and the seed of the draws behind it."""

    confidence: float = 0.95
    seed: int = 0
    draws: int = DRAWS

    def __post_init__(self) -> None:
        if not 0.5 <= self.confidence <= HIGHEST_CONFIDENCE:
            raise InputError(
                f"a confidence of {self.confidence:g} is out of range",
                "Give a fraction from 0.5 to just under 1, such as 0.95",
            )
        if self.seed < 0:
            raise InputError("the seed is negative", "Give a whole number, zero or more")
