"""What a back end is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from judgekit.data.ratings import Status
from judgekit.data.rubric import Rubric


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    rubric: Rubric
    slots: Mapping[str, str]
    prompt: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """The probability of each level, or a bare score that rises with the scale, or a failure."""

    probabilities: list[float] | None = None
    score: float | None = None
    status: Status = "ok"
    problem: str | None = None


class Backend(Protocol):
    """A back end makes one attempt. Caching, thresholds and labels belong to the runner."""

    #: Names the weights in use, so that a changed model is never answered from the cache.
    version: str

    def complete(self, request: Request) -> Reply:
        """Judge one item. Raise `JudgeError` if no item could be judged."""
        ...
