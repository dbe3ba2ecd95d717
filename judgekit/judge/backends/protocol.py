"""What a back end is given, what it gives back, and how it says that an attempt failed."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, get_args, runtime_checkable

from judgekit.errors import JudgeError

#: What the runner asks for unbidden, and does without if the model lacks it.
Feature = Literal["logprobs", "schema"]
FEATURES: tuple[Feature, ...] = get_args(Feature)
#: "error" is for an item that no further attempt could judge, such as one that is too long.
Stop = Literal["complete", "truncated", "refused", "error"]
#: How many candidates to ask for at each token: the most that providers give.
CANDIDATES = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """One question. The model and its settings are those of the judge that made the back end."""

    prompt: str
    system: str | None = None
    slots: Mapping[str, str] = field(default_factory=dict)
    #: A JSON schema that the reply should follow, if the model can be held to one.
    schema: Mapping[str, Any] | None = None
    #: Whether to return `Reply.tokens`, if the model can.
    logprobs: bool = False


@dataclass(frozen=True, slots=True)
class Token:
    """A token of the reply, and the log-probability of each candidate for its place."""

    text: str
    candidates: Mapping[str, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """Text to be read; or else each level's probability, or a score that rises with the scale."""

    text: str = ""
    stop: Stop = "complete"
    problem: str | None = None
    tokens: Sequence[Token] = ()
    probabilities: Sequence[float] | None = None
    score: float | None = None
    model_version: str | None = None
    input_tokens: int = 0
    #: Reasoning tokens included.
    output_tokens: int = 0


class Retryable(Exception):
    """Another attempt could succeed. ``wait`` is the server's own delay in seconds, if any."""

    def __init__(self, problem: str, *, wait: float | None = None, rate_limit: bool = False):
        super().__init__(problem)
        self.wait, self.rate_limit = wait, rate_limit


class Unreachable(Retryable):
    """No connection could be made."""


class BadRequest(Exception):
    """The server would not take the request. ``feature`` is what it objected to, if it said."""

    def __init__(self, problem: str, feature: Feature | None = None) -> None:
        super().__init__(problem)
        self.feature = feature


class Backend(Protocol):
    """A back end makes one attempt. Retries, caching and reading belong to the runner.

    It may also have ``async def aclose()``, which is called when a run ends, and a ``version``
    string that names its weights, so that a changed model is never answered from the cache.
    One that answers sooner than the cache could sets ``instant``, and is never cached.
    """

    async def complete(self, request: Request) -> Reply:
        """Raise `Retryable` if another attempt could succeed, and `JudgeError` to stop the run."""
        ...


#: What became of one request of a batch.
Answer = Reply | Retryable | BadRequest | JudgeError


class QueueFull(JudgeError):
    """A batch was turned away because too much is already waiting."""


@runtime_checkable
class BatchBackend(Protocol):
    """A provider's Batch API. Each method makes one attempt."""

    most_requests: int
    most_bytes: int

    def batch_line(self, key: str, request: Request) -> dict[str, Any]: ...

    async def upload(self, path: Path) -> str:
        """Send a file of lines, and return its id."""
        ...

    async def submit(self, file: str, tag: str) -> str:
        """Start a job that `find` can know by its tag, and return its id."""
        ...

    async def find(self, tag: str) -> str | None: ...

    async def finished(self, job: str) -> bool: ...

    def results(self, job: str) -> AsyncIterator[tuple[str, Answer]]:
        """The answers, by key, to whichever of its requests a finished job got to."""
        ...
