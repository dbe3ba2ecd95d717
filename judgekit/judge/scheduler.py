"""Answering a stream of items from the cache or by concurrent calls, and knowing when to stop."""

import asyncio
from collections import deque
from collections.abc import Callable

from judgekit.data.ratings import ANSWERED
from judgekit.errors import JudgeError
from judgekit.judge.backends.protocol import BadRequest, Reply, Retryable
from judgekit.judge.backends.redaction import redact
from judgekit.judge.cache import JudgeCache, Query
from judgekit.judge.first_replies import FirstReplies
from judgekit.judge.freshness import Freshness
from judgekit.judge.outcome import Outcome, total_usage, vote
from judgekit.judge.prompt import Items
from judgekit.judge.retry import OutOfCalls, RetryingClient

#: Starts the problem of an item whose call got no reply.
CALL_FAILED = "the call failed: "
RESUME_REMEDY = "Mend that or wait, then run the same command to resume"

#: How many items a run may get ahead of one that is being retried. It bounds memory.
_WINDOW = 4096
#: How many seconds the first call has to itself.
_FIRST_CALL_ALONE = 5
_MAX_CONSECUTIVE_ERRORS = 25
#: A loop that need not wait yields to the event loop after this many items, to let Ctrl-C in.
YIELD_EVERY = 256


class Scheduler:
    """Answers items from the cache or by concurrent calls, and emits the outcomes in order.

    Identical items share one call. With no ``client``, it only replays the cache. An item that is
    neither cached nor sent fails, with ``why_unasked`` as its problem.
    """

    def __init__(
        self,
        cache: JudgeCache,
        client: RetryingClient | None,
        freshness: Freshness,
        first: FirstReplies,
        why_unasked: str,
        concurrency: int,
        emit: Callable[[Outcome], None],
    ) -> None:
        self._cache, self._client, self._emit = cache, client, emit
        self._freshness, self._first = freshness, first
        self._why_unasked, self._semaphore = why_unasked, asyncio.Semaphore(concurrency)
        #: The outcomes that are not yet emitted, in the items' order.
        self._window: deque[Outcome | asyncio.Task[Outcome]] = deque()
        self._in_flight: dict[str, asyncio.Task[Outcome]] = {}
        self._consecutive_errors = 0
        self._last_success: Query | None = None
        self.cached = self.unasked = 0

    async def run(self, items: Items) -> None:
        """Emit an outcome for each item."""
        try:
            async with asyncio.TaskGroup() as group:
                await self._schedule(items, group)
        except BaseExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        finally:
            self._cache.flush()

    async def try_model(self, items: Items) -> int:
        """Call the model on uncached items, one at a time, until a reply can be read.

        That shows what it accepts before a batch is made. Return how many requests it answered.
        """
        assert self._client is not None
        answered = 0
        for query, cached in self._cache.look_up(items):
            if None not in cached:
                continue
            key = query.keys[cached.index(None)]
            try:
                reply = await self._client.complete(self._cache.request(query))
            except (Retryable, BadRequest, OutOfCalls):  # Some deployments serve only batches.
                break
            outcome, answered = self._record(query, key, reply), answered + 1
            self._first.see(query, outcome)
            self._first.check(len(items))
            if not self._first.are_failing:
                break
        return answered

    async def _schedule(self, items: Items, group: asyncio.TaskGroup) -> None:
        is_first_call, first = True, self._first
        for position, (query, cached) in enumerate(self._cache.look_up(items)):
            if cached[0] and cached[0].status in ANSWERED:
                self._last_success = query
                first.see(query, cached[0])
            for outcome in filter(None, cached):
                self._freshness.see(outcome, is_new=False)
            self.cached += len(cached) - cached.count(None)
            if duplicate := self._in_flight.get(query.keys[0]):
                self._window.append(duplicate)
            elif None not in cached or self._client is None or self._client.calls_left < 1:
                self._window.append(self._vote([each or self._unasked() for each in cached]))
            else:
                await self._semaphore.acquire()
                while first.should_wait(len(self._in_flight)):
                    await asyncio.wait(self._in_flight.values(), return_when="FIRST_COMPLETED")
                first.check(len(items))
                task = group.create_task(self._call(self._client, query, cached))
                self._in_flight[query.keys[0]] = task
                self._window.append(task)
                if is_first_call:  # A bad key or parameter then costs one call, not a burst.
                    is_first_call = False
                    await asyncio.wait([task], timeout=_FIRST_CALL_ALONE)
            if not position % YIELD_EVERY:
                await asyncio.sleep(0)
            await self._drain(keep=_WINDOW)
        await self._drain(keep=0)

    async def _call(
        self, client: RetryingClient, query: Query, cached: list[Outcome | None]
    ) -> Outcome:
        """Call the model for each of an item's repeats that is not cached."""
        request, outcomes = self._cache.request(query), []
        try:
            for key, outcome in zip(query.keys, cached, strict=True):
                try:
                    if outcome is None:
                        outcome = self._record(query, key, await client.complete(request))
                        self._first.see(query, outcome)
                    outcomes.append(outcome)
                except (Retryable, BadRequest) as error:
                    failed = Reply(stop="error", problem=CALL_FAILED + redact(error))
                    outcomes.append(self._cache.record(key, failed))
                except OutOfCalls:
                    outcomes.append(self._unasked())
        finally:
            del self._in_flight[query.keys[0]]
            self._semaphore.release()
        if outcomes[0].status in ANSWERED:
            self._last_success = query
        return self._vote(outcomes)

    def _record(self, query: Query, key: str, reply: Reply) -> Outcome:
        outcome = self._cache.verified(query, key, self._cache.record(key, reply))
        self._freshness.see(outcome, is_new=True)
        return outcome

    async def _drain(self, *, keep: int) -> None:
        """Emit the outcomes that are ready, and wait for more until at most ``keep`` are left."""
        while self._window:
            head = self._window[0]
            if isinstance(head, asyncio.Task):
                if not head.done() and len(self._window) <= keep:
                    return
                head = await head
            self._window.popleft()
            await self._circuit_breaker(head)
            self._emit(head)

    async def _circuit_breaker(self, outcome: Outcome) -> None:
        """Stop the run after many failed calls in a row, unless the server proves to be alive."""
        failed = outcome.status == "error" and (outcome.problem or "").startswith(CALL_FAILED)
        self._consecutive_errors = self._consecutive_errors + 1 if failed else 0
        if self._consecutive_errors < _MAX_CONSECUTIVE_ERRORS:
            return
        if await self._server_is_alive():
            self._consecutive_errors = 0
            return
        self._cache.store.forget_failures(self._cache.run, status="error")
        raise JudgeError(
            f"{self._cache.judge.model} failed on {self._consecutive_errors} items in a row "
            f"({(outcome.problem or '').removeprefix(CALL_FAILED)})",
            RESUME_REMEDY,
        )

    async def _server_is_alive(self) -> bool:
        """Return whether the server still answers an item that it answered before."""
        if self._client is None:  # With no calls to make, there are none to save by stopping.
            return True
        if self._last_success is None:
            return False
        try:
            async with self._semaphore:
                await self._client.complete(self._cache.request(self._last_success))
        except (Retryable, BadRequest, OutOfCalls) as error:
            return isinstance(error, OutOfCalls)
        return True

    def _unasked(self) -> Outcome:
        self.unasked += 1
        return Outcome("error", problem=self._why_unasked)

    def _vote(self, repeats: list[Outcome]) -> Outcome:
        if len(repeats) == 1:
            return repeats[0]
        voted = vote(self._cache.judge.rubric.scale, repeats)
        return voted._replace(
            repeats=[outcome.label for outcome in repeats], **total_usage(repeats)
        )
