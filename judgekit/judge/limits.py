"""How a run may spend calls and time, and what it has spent."""

import math
from dataclasses import dataclass, fields

from judgekit.errors import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Each field is the command-line flag of the same name. None of them changes a verdict."""

    concurrency: int = 8
    rpm: float | None = None
    tpm: float | None = None
    timeout: float = 300
    retries: int = 5
    max_calls: int | None = None
    offline: bool = False
    batch: bool = False
    batch_size: int | None = None
    #: Of a million input tokens, and of a million output tokens.
    price: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value, flag = getattr(self, field.name), f"--{field.name.replace('_', '-')}"
            if isinstance(value, bool | tuple | list) or value is None:
                continue
            if not 0 <= value < math.inf or (
                value == 0 and field.name not in ("retries", "max_calls")
            ):
                raise InputError(f"{flag} cannot be {value:g}", "Give a number above 0")
        if self.price and (len(self.price) != 2 or not all(0 <= p < math.inf for p in self.price)):
            raise InputError("--price is not two numbers", "Give IN,OUT for a million tokens each")

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        if not self.price:
            return None
        return (self.price[0] * input_tokens + self.price[1] * output_tokens) / 1e6


@dataclass(slots=True)
class Usage:
    """Every attempt is a call, whether or not it succeeds."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    #: Questions left unasked because of --max-calls or --offline, or that a batch did not answer.
    unasked: int = 0


def estimate_tokens(*texts: str | None) -> int:
    """About four bytes of UTF-8 make a token, in most scripts."""
    return sum(len(text.encode(errors="replace")) for text in texts if text) // 4 + 8
