"""Running a judge over a stream of items. Every command that calls a model goes through here.

For each item, a `JudgeCache` renders the prompt and looks up its cache keys. On a miss, the
`Scheduler` has a `RetryingClient` call the back end, and the reply is parsed and stored. With
--batch, a `BatchRunner` fills the cache first, and the scheduler only replays it.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from judgekit.data.judge import Judge
from judgekit.data.options import RunLimits
from judgekit.data.ratings import ANSWERED
from judgekit.errors import InputError, JudgeError
from judgekit.judge.backends import registry
from judgekit.judge.backends.protocol import (
    Backend,
    BatchBackend,
    Request,
)
from judgekit.judge.batch import BatchRunner
from judgekit.judge.cache import JudgeCache, Query, TextCache
from judgekit.judge.cache_store import CacheStore, open_cache
from judgekit.judge.cache_upgrade import adopt_earlier_verdicts
from judgekit.judge.capabilities import Capabilities
from judgekit.judge.first_replies import FirstReplies
from judgekit.judge.freshness import Freshness
from judgekit.judge.function import FunctionCache
from judgekit.judge.outcome import Outcome
from judgekit.judge.pairwise import combining_orders, in_every_order
from judgekit.judge.parse import ReplyParser, verify_quote
from judgekit.judge.progress import Usage, show_progress
from judgekit.judge.prompt import Items, Schema
from judgekit.judge.retry import OutOfCalls, RetryingClient
from judgekit.judge.scheduler import CALL_FAILED, RESUME_REMEDY, YIELD_EVERY, Scheduler
from judgekit.judge.sharing import SharedRequests

# Why an item was not sent to the model.
_OFFLINE = "it is not in the cache, and --offline makes no calls"
_OUT_OF_CALLS = "--max-calls was reached; run again to go on"
_NOT_IN_BATCH = "its batch ended without it; run again to submit what is left"


@dataclass(slots=True)
class Runner:
    """Runs the judges of one command, under one set of limits."""

    limits: RunLimits
    #: Identifies the run in the cache. It must be the same when the command is resumed.
    name: str
    #: What all the judges have spent so far.
    usage: Usage = field(default_factory=Usage)
    #: The tokens that each model has read and written so far.
    tokens: dict[str, tuple[int, int]] = field(default_factory=dict)
    #: A cache to use in place of the usual one.
    cache_file: Path | None = None
    #: Whether a judge whose every reply fails is still to be run, as in a search for a better one.
    expects_failures: bool = False
    _judges_run: set[str] = field(default_factory=set)
    _freshness: dict[str, Freshness] = field(default_factory=dict)
    #: What has been said of the features that models lack.
    _told: set[str] = field(default_factory=set)
    _shared: SharedRequests = field(default_factory=SharedRequests)
    #: For each set-up that asks several criteria at once, the one that is counted.
    _counted: dict[str, str] = field(default_factory=dict)

    def check(self, judge: Judge, *, opening: bool = False) -> None:
        """Raise for whatever can be known not to work, before any call is spent on any judge.

        A model that runs on this machine is opened, and so downloaded, only if ``opening``.
        """
        registry.check(judge)
        self._shared.expect(judge)
        opens = opening if registry.runs_here(judge.model) else not self.limits.offline
        if opens:
            _run_sync(self._check_backend(next(iter(judge.criteria.values()), judge)))

    def run(self, judge: Judge, items: Items, emit: Callable[[Outcome], None]) -> None:
        """Judge the items, and call ``emit`` with each one's outcome, in the items' order.

        An item that cannot be judged has a failed outcome. `JudgeError` is raised only if the
        run cannot go on, as with a bad key or a dead server.
        """
        rubric = judge.rubric
        judge.check_one_question()
        items, emit = in_every_order(rubric, items), combining_orders(rubric, emit)
        _run_sync(self._run(judge, items, emit, FunctionCache if judge.is_function else JudgeCache))

    def write(
        self,
        model: Judge,
        prompts: Items,
        emit: Callable[[Outcome], None],
        *,
        schema: Schema | None = None,
    ) -> None:
        """Generate free text, as `run` does verdicts. `TextCache` gives the form of each."""
        _run_sync(self._run(model, prompts, emit, partial(TextCache, schema=schema)))

    def close(self) -> None:
        """End the run, once its results are safely written. A rerun then retries the failures."""
        if not self.usage.unasked or self.limits.batch:
            with open_cache(self.cache_file) as cache:
                cache.forget_failures(self.name)
                cache.forget_replies(self.name)

    def is_counted(self, setup: str, judge: Judge) -> bool:
        """Return whether to count a judge's requests.

        Criteria that share a call are each run as a judge, so only the first of them is counted.
        """
        criterion = judge.rubric.name if judge.part_of else ""
        return self._counted.setdefault(setup, criterion) == criterion

    async def _check_backend(self, judge: Judge) -> None:
        backend = registry.open_backend(judge)
        await _close(backend)
        if self.limits.batch and not (
            isinstance(backend, BatchBackend)
            or registry.runs_here(judge.model)
            or judge.is_function
        ):
            raise InputError(
                f"{judge.model} has no Batch API", "Use openai/ or gemini/, or leave out --batch"
            )

    async def _run(
        self,
        judge: Judge,
        items: Items,
        emit: Callable[[Outcome], None],
        cache_type: Callable[..., JudgeCache] = JudgeCache,
    ) -> None:
        # A baseline costs nothing, so it runs offline, spends no budget and waits no turn.
        limits = RunLimits() if judge.is_baseline else self.limits
        usage = Usage() if judge.is_baseline else self.usage
        replay_only = limits.offline and registry.is_hosted(judge.model)
        backend = None if replay_only else registry.open_backend(judge)
        why_unasked = _OFFLINE if limits.offline else _OUT_OF_CALLS
        before = usage.input_tokens, usage.output_tokens
        try:
            if backend and getattr(backend, "instant", False) and cache_type is JudgeCache:
                return await _run_uncached(judge, backend, items, emit)
            with (
                open_cache(self.cache_file) as store,
                show_progress(judge.model, len(items), usage) as progress,
            ):
                version = getattr(backend, "version", None)
                cache = cache_type(judge, store, version=version, run=self.name)
                if cache_type is JudgeCache:
                    cache.readers = self._shared.readers(judge, cache.config_hash)
                    adopt_earlier_verdicts(cache, version, items)
                client, submitted, freshness = None, 0, self._freshness_of(judge, store)
                if backend and not limits.offline:
                    request = cache.request(Query({}, None, "", []))
                    capabilities = Capabilities(judge, store, request, self._told)
                    client = RetryingClient(judge, backend, capabilities, limits, usage)
                # A judge's later items, such as a probe's, may be meant to trip it.
                is_known = judge.fingerprint in self._judges_run
                first = FirstReplies(cache, expected=self.expects_failures or is_known)
                if client and limits.batch and isinstance(backend, BatchBackend):
                    submitted = await _fill_by_batch(cache, client, freshness, first, items)
                    why_unasked = _NOT_IN_BATCH if client.calls_left > 0 else _OUT_OF_CALLS
                    client = None
                elif client and store.jobs(cache.config_hash):
                    raise JudgeError(
                        f"{judge.model} has batch jobs under way, so this could pay twice",
                        "Pass --batch to collect them, or run: judgekit cache clear --jobs",
                    )

                def emit_and_count(outcome: Outcome) -> None:
                    emit(outcome)
                    progress.advance(failed=outcome.status not in ANSWERED)

                concurrency = limits.concurrency
                if registry.runs_here(judge.model):
                    concurrency = getattr(backend, "batch_size", 1)
                scheduler = Scheduler(
                    cache, client, freshness, first, why_unasked, concurrency, emit_and_count
                )
                await scheduler.run(items)
                if not first.are_failing:
                    self._judges_run.add(judge.fingerprint)
                if not judge.is_baseline:
                    freshness.report()
                if self.is_counted(cache.config_hash, judge):
                    usage.cached += max(scheduler.cached - submitted, 0)
                self.usage.unasked += scheduler.unasked
        finally:
            read, written = self.tokens.get(judge.model, (0, 0))
            self.tokens[judge.model] = (
                read + usage.input_tokens - before[0],
                written + usage.output_tokens - before[1],
            )
            await _close(backend)

    def _freshness_of(self, judge: Judge, store: CacheStore) -> Freshness:
        if judge.model not in self._freshness:
            earlier = None if self.limits.offline else store.latest_version(judge.model)
            self._freshness[judge.model] = Freshness(judge.model, earlier)
        return self._freshness[judge.model]


class TextGenerator:
    """Gets free text from a model, one reply at a time, under a runner's limits and in its cache.

    Of the judge, only the model and its settings are used.
    """

    def __init__(self, runner: Runner, judge: Judge) -> None:
        self.model, self._runner, self._judge = judge.model, runner, judge
        self._times_sent = Counter[tuple[str, str]]()

    def write(self, system: str, prompt: str) -> str:
        """Return the reply, which is empty if it was refused or truncated.

        A prompt that is sent again gets a new reply, and a rerun gets the same series of replies
        from the cache. Raise `OutOfCalls` if the limits allow no call, and `JudgeError` if the
        call fails.
        """
        self._times_sent[system, prompt] += 1
        item = {"system": system, "prompt": prompt, "time": str(self._times_sent[system, prompt])}
        outcomes: list[Outcome] = []
        self._runner.write(self._judge, [item], outcomes.append)
        if self._runner.usage.unasked:
            raise OutOfCalls
        (outcome,) = outcomes
        if outcome.status == "error":
            raise JudgeError(
                f"{self.model} gave no reply ({str(outcome.problem).removeprefix(CALL_FAILED)})",
                RESUME_REMEDY,
            )
        return outcome.reason or ""


async def _fill_by_batch(
    cache: JudgeCache,
    client: RetryingClient,
    freshness: Freshness,
    first: FirstReplies,
    items: Items,
) -> int:
    """Fill the cache, after a call that shows what the model accepts. Count the requests made."""
    answered = 0
    if not (client.capabilities.are_known or cache.store.jobs(cache.config_hash)):
        scheduler = Scheduler(cache, client, freshness, first, _OUT_OF_CALLS, 1, lambda _: None)
        answered = await scheduler.try_model(items)
    return answered + await BatchRunner(cache, client, freshness).fill_cache(items)


async def _run_uncached(
    judge: Judge, backend: Backend, items: Items, emit: Callable[[Outcome], None]
) -> None:
    """Run a back end that answers sooner than the cache could, and needs no prompt."""
    parser = ReplyParser(judge)
    with show_progress(judge.model, len(items), Usage()) as progress:
        for position, slots in enumerate(items):
            outcome = parser.read(await backend.complete(Request(prompt="", slots=slots)))
            emit(verify_quote(outcome, judge, slots))
            progress.advance(failed=outcome.status not in ANSWERED)
            if not position % YIELD_EVERY:
                await asyncio.sleep(0)


async def _close(backend: Backend | None) -> None:
    if close := getattr(backend, "aclose", None):
        await close()


def _run_sync(coroutine: Coroutine[Any, Any, None]) -> None:
    """Run a coroutine to its end, in a new thread if a loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        loop = asyncio.new_event_loop()
        task = loop.create_task(coroutine)
        try:
            with ThreadPoolExecutor(1) as thread:
                try:
                    return thread.submit(loop.run_until_complete, task).result()
                except KeyboardInterrupt:
                    loop.call_soon_threadsafe(task.cancel)
                    raise
        finally:
            loop.close()
    asyncio.run(coroutine)
