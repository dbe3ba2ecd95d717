"""Free text from a model, under a runner's limits and in its cache."""

from collections import Counter

from judgekit.data.judge import Judge, digest
from judgekit.errors import JudgeError
from judgekit.judge.backends import registry
from judgekit.judge.backends.faults import scrub
from judgekit.judge.backends.protocol import BadRequest, Reply, Request, Retryable
from judgekit.judge.cache import open_cache
from judgekit.judge.caller import Caller, OutOfCalls
from judgekit.judge.outcome import Outcome
from judgekit.judge.runner import Runner, close_backend, finish


class Writer:
    """Of the judge, only the model and its settings are used."""

    def __init__(self, runner: Runner, judge: Judge) -> None:
        self.model, self._runner, self._judge = judge.model, runner, judge
        self._times_asked = Counter[str]()

    def write(self, system: str, prompt: str) -> str:
        """The reply, which is empty if refused or cut short. Raises `OutOfCalls` if not asked.

        A prompt that is sent again gets a reply of its own, and so does a rerun's from the cache.
        """
        asked = digest(["text", self.model, self._judge.settings, system, prompt])
        self._times_asked[asked] += 1
        key = digest([asked, self._times_asked[asked]])
        with open_cache() as cache:
            if known := cache.verdicts([key]).get(key):
                self._runner.usage.cached += 1
                return known.reason or ""
            if self._runner.limits.offline:
                raise OutOfCalls
            replies: list[Reply] = []
            finish(self._call(Request(system=system, prompt=prompt), replies))
            text = replies[0].text.encode(errors="replace").decode()
            written = Outcome("ok", reason=text if replies[0].stop == "complete" else "")
            return cache.put(self._runner.name, key, self.model, written).reason or ""

    async def _call(self, request: Request, replies: list[Reply]) -> None:
        backend = registry.open_backend(self._judge)
        caller = Caller(self._judge, backend, self._runner.limits, self._runner.usage)
        try:
            reply = await caller.ask(request)
        except (Retryable, BadRequest) as error:
            reply = Reply(stop="error", problem=scrub(error))
        finally:
            await close_backend(backend)
        if reply.stop == "error":
            raise JudgeError(
                f"{self.model} gave no reply ({reply.problem})",
                "Mend that or wait, then run the same command to resume",
            )
        replies.append(reply)
