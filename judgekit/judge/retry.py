"""Getting one reply from a back end: rate limits, time-outs, retries and unsupported features."""

import asyncio
import random
from asyncio import sleep
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from time import monotonic, perf_counter
from typing import TypeVar

from judgekit.data.judge import Judge
from judgekit.data.options import RunLimits
from judgekit.errors import JudgeError
from judgekit.judge.backends.protocol import (
    SUSPECTS,
    Backend,
    BadRequest,
    Feature,
    Reply,
    Request,
    Retryable,
    Unreachable,
)
from judgekit.judge.backends.redaction import redact, secrets_in_environment, without_secrets
from judgekit.judge.capabilities import Capabilities
from judgekit.judge.cut_prompts import CutDetector
from judgekit.judge.progress import Usage
from judgekit.judge.prompt import estimate_tokens

T = TypeVar("T")

#: In seconds: the longest wait of our own choosing, and the longest that a server may ask for.
_MAX_BACKOFF, _MAX_RETRY_AFTER = 60, 900
#: With the default retries, enough to outlast a limit that is counted by the minute.
_EXTRA_RATE_LIMIT_RETRIES = 4
_MAX_FAILED_CONNECTIONS = 3


class OutOfCalls(Exception):
    """The budget of --max-calls is spent."""


class RetryingClient:
    """Calls one judge's back end within a run's limits, and counts what that spends."""

    def __init__(
        self,
        judge: Judge,
        backend: Backend,
        capabilities: Capabilities,
        limits: RunLimits,
        usage: Usage,
    ) -> None:
        self.judge, self.backend, self.limits, self.usage = judge, backend, limits, usage
        self.capabilities, self._cuts = capabilities, CutDetector(judge)
        self._secrets = secrets_in_environment()
        self._has_succeeded = self._has_connected = False
        #: The time at which each rate limit allows the next call.
        self._allowed_at = {"requests": 0.0, "tokens": 0.0}

    @property
    def calls_left(self) -> float:
        """How many more calls --max-calls allows, which without it is infinity."""
        budget = self.limits.max_calls
        return float("inf") if budget is None else budget - self.usage.calls

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply, doing without any optional feature that it rejects.

        Raises
        ------
        Retryable
            If the retries run out.
        BadRequest
            If the request is rejected, and no feature is left to drop.
        OutOfCalls
            If --max-calls is reached.
        JudgeError
            If the run cannot go on.
        """
        capabilities, suspected, rejected_before = self.capabilities, set[Feature](), False
        while True:
            sent = capabilities.adapt(request, suspected)
            try:
                reply = await self._cuts.checked(sent, await self._send(sent), self._send)
            except BadRequest as error:
                in_use = [feature for feature in SUSPECTS if sent.asks_for(feature)]
                if error.feature and sent.asks_for(error.feature):
                    # It is remembered at once, in case --max-calls allows no further call.
                    suspected.add(error.feature)
                    capabilities.give_up(() if self._has_succeeded else [error.feature])
                elif in_use and not self._has_succeeded:
                    # It may object to a feature without naming it, if it does so twice.
                    if rejected_before:
                        suspected.add(in_use[0])
                    rejected_before = True
                else:
                    capabilities.take_back(() if self._has_succeeded else suspected)
                    raise
            else:
                if reply.stop != "error":
                    capabilities.learn(sent)
                    capabilities.tell_losses(reply)
                    self._has_succeeded = True
                return reply

    async def with_retries(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Retry transient failures, with exponential backoff and jitter.

        Each wait is at least as long as the server asks.
        """
        failures = 0
        while True:
            try:
                result = await attempt()
            except Retryable as error:
                failures += 1
                self._raise_if_fatal(error, failures)
                retries = self.limits.retries
                if retries and error.rate_limit:
                    retries += _EXTRA_RATE_LIMIT_RETRIES
                if failures > retries:
                    raise
                backoff = min(0.5 * 2 ** min(failures - 1, 10), _MAX_BACKOFF)
                await sleep(max(error.wait or 0, backoff / 2) + random.uniform(0, backoff / 2))
            else:
                self._has_connected = True
                return result

    async def with_timeout(self, call: Awaitable[T], multiple: int = 1) -> T:
        """Await a call, and raise `Retryable` after this multiple of --timeout."""
        try:
            async with asyncio.timeout(self.limits.timeout * multiple):
                return await call
        except TimeoutError:
            raise Retryable(f"no reply within --timeout, {self.limits.timeout:g} s") from None

    def receive(self, reply: Reply) -> Reply:
        """Add a reply's tokens to the run's usage, and return it with any key masked."""
        self.usage.input_tokens += reply.input_tokens
        self.usage.output_tokens += reply.output_tokens
        return without_secrets(reply, self._secrets)

    async def _send(self, request: Request) -> Reply:
        return await self.with_retries(partial(self._attempt, request))

    async def _attempt(self, request: Request) -> Reply:
        if self.calls_left < 1:
            raise OutOfCalls
        self.usage.calls += 1
        estimated = estimate_tokens(request.system, request.prompt)
        await self._throttle(estimated)
        start = perf_counter()
        reply = await self.with_timeout(self.backend.complete(request))
        if not self.judge.is_baseline:  # Its verdicts stay the same, to the byte, on any machine.
            reply = replace(reply, seconds=round(perf_counter() - start, 3))
        reply = self.receive(reply)
        if self.limits.tpm and reply.input_tokens:
            excess = reply.input_tokens + reply.output_tokens - estimated
            self._allowed_at["tokens"] += 60 * excess / self.limits.tpm
        return reply

    async def _throttle(self, tokens: int) -> None:
        """Space calls evenly, since providers enforce a minute's limit over shorter spans too."""
        now = monotonic()
        start = max(now, *self._allowed_at.values())
        if self.limits.rpm:
            self._allowed_at["requests"] = start + 60 / self.limits.rpm
        if self.limits.tpm:
            self._allowed_at["tokens"] = start + 60 * tokens / self.limits.tpm
        if start > now:
            await sleep(start - now)

    def _raise_if_fatal(self, error: Retryable, failures: int) -> None:
        """Stop the run if the server has never been reached, or asks for too long a wait."""
        model = self.judge.model
        self._has_connected |= not isinstance(error, Unreachable)
        attempts = min(_MAX_FAILED_CONNECTIONS, self.limits.retries + 1)
        if not self._has_connected and failures >= attempts:
            raise JudgeError(
                f"the server for {model} cannot be reached ({redact(error)})",
                "Check that it is running at --base-url"
                if self.judge.base_url
                else "Check the network",
            )
        if error.wait and error.wait > _MAX_RETRY_AFTER:
            raise JudgeError(
                f"{model} asks for a wait of {error.wait / 60:.0f} minutes ({redact(error)})",
                "Run the same command after that to resume",
            )
