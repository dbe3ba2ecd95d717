"""Stopping a run whose first replies all fail alike, before it pays for the rest."""

from judgekit.data.judge import Judge
from judgekit.data.ratings import ANSWERED
from judgekit.errors import JudgeError
from judgekit.judge.backends import registry
from judgekit.judge.backends.redaction import redact, redact_item
from judgekit.judge.cache import NO_PROBABILITIES, JudgeCache, Query
from judgekit.judge.outcome import Outcome
from judgekit.judge.parse import NO_KEY

#: So many failed items stop a run. A model that fails on half of them does so once in 256 runs.
_FAILURES_TO_STOP = 8


class FirstReplies:
    """Watches a run's replies until one is a verdict, or two fail in different ways.

    The first items may just be unlike the rest, so a run that was stopped goes on when it is run
    again. A refusal is about its item, and no setting mends it, so it ends the watch as a verdict
    does. A function and a model on this machine write no reply, and are not watched, and nor
    is a run whose failures are ``expected``.
    """

    def __init__(self, cache: JudgeCache, *, expected: bool) -> None:
        judge, self._cache = cache.judge, cache
        #: The key, among the run's failures, that records that it was stopped.
        self._mark = f"stopped/{cache.config_hash}"
        is_exempt = expected or judge.is_function or registry.runs_here(judge.model)
        #: Whether every reply so far, if any, has failed in the same way.
        self.are_failing = not (is_exempt or cache.store.failure(cache.run, self._mark))
        #: By each item's first key, so that its repeats count once.
        self._failures: dict[str, tuple[Query, Outcome]] = {}

    def see(self, query: Query, outcome: Outcome) -> None:
        """Take note of a reply's outcome."""
        if not self.are_failing:
            return
        self._failures.setdefault(query.keys[0], (query, outcome))
        # The same reply may hold verdicts on the other criteria.
        is_readable = outcome.status in (*ANSWERED, "refused") or (
            self._cache.judge.part_of is not None
            and (outcome.status == "off_scale" or (outcome.problem or "").startswith(NO_KEY))
        )
        self.are_failing = not is_readable and outcome.status == self._first[1].status

    @property
    def _first(self) -> tuple[Query, Outcome]:
        return next(iter(self._failures.values()))

    def should_wait(self, in_flight: int) -> bool:
        """Return whether the calls under way could stop the run, so that no more should start."""
        enough = max(_FAILURES_TO_STOP - len(self._failures), 1)
        return self.are_failing and in_flight >= enough

    def check(self, items: int) -> None:
        """Raise `JudgeError` if enough have failed, and the run has as many items again to go."""
        if not self.are_failing or len(self._failures) < _FAILURES_TO_STOP:
            return
        self.are_failing = False
        if items < 2 * _FAILURES_TO_STOP:
            return
        cache, (query, outcome) = self._cache, self._first
        for failed, _ in self._failures.values():  # The server may be mended before the next run.
            cache.store.forget_keys(cache.run, failed.keys)
        cache.store.put(cache.run, self._mark, cache.judge.model, Outcome("refused"))
        reply = outcome.reply and redact(redact_item(outcome.reply, cache.request(query)))
        raise JudgeError(
            f"the first {len(self._failures)} replies of {cache.judge.model} all failed: "
            f"{outcome.problem}" + (f". One reads: {reply!r}" if reply else ""),
            f"{_remedy(cache.judge, outcome)}. To go on regardless, run the same command again",
        )


def _remedy(judge: Judge, outcome: Outcome) -> str:
    if outcome.status == "truncated":
        return "Raise --max-tokens, or have it reason less, as with --param reasoning_effort=low"
    if outcome.problem == NO_PROBABILITIES:
        return "Pass --repeats, or use a --model that gives log-probabilities"
    if outcome.status == "error":
        return "Change the server's settings, or the --model"
    if "--label-only" in (outcome.problem or ""):
        return "Pass --label-only"
    if judge.prompt:
        return "Make pattern, json_key or labels in the judge file's [prompt] fit such a reply"
    if outcome.status == "off_scale" and judge.rubric.scale.graded:
        return "Pass --clip if its numbers are beyond the scale, or use another --model"
    if not judge.explain:
        return "Pass --explain, which gives its reasoning a place, or use another --model"
    return "Give it a [prompt] of your own with a pattern, or use another --model"
