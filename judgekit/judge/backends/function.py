"""Calling a Python function as a judge. Its reply is what it returned, as JSON."""

import asyncio
import inspect
import json
import math
import sys
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, redirect_stdout, suppress
from contextvars import copy_context
from enum import Enum
from functools import partial
from numbers import Integral, Real
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeAlias

import numpy as np

from judgekit.data.judge import Judge
from judgekit.errors import JudgeError, listing
from judgekit.formats.python_code import check_imports, restored
from judgekit.judge.backends.protocol import Reply, Request, Retryable
from judgekit.judge.backends.redaction import redact, redact_item
from judgekit.judge.outcome import LONGEST_REASON, valid_unicode

#: What a call returned, or else what it raised.
_Future: TypeAlias = asyncio.Future[tuple[object, BaseException | None]]


class WrongType(Exception):
    """A function returned something that is no verdict. The message says what, by its type."""


class Function:
    """Calls a function for each item: in a thread, or on the event loop if it is async.

    What it prints goes to standard error, so that a report's JSON stays whole.
    """

    def __init__(self, judge: Judge) -> None:
        assert judge.code is not None
        code = judge.code if judge.code.target else restored(judge.code)
        assert code.target is not None
        if judge.code.target:  # A record's source is not the file's, which may have new imports.
            check_imports(code)
        self._function, self.version = code.target, code.state
        parameters = inspect.signature(code.target).parameters.values()
        self._positional = [each.name for each in parameters if each.kind is each.POSITIONAL_ONLY]
        self._is_async = inspect.iscoroutinefunction(code.target)
        self._threads: _Threads | None = None
        self._resources = ExitStack()

    async def complete(self, request: Request) -> Reply:
        """Call the function. An exception fails the item, unless it is one of judgekit's own."""
        try:
            returned = await self._call(dict(request.slots))
        except (Retryable, JudgeError):
            raise
        except (Exception, SystemExit) as error:
            message = redact(redact_item(f"{type(error).__name__}: {error}", request))
            return Reply(stop="error", problem=f"it raised {message.removesuffix(':')}")
        try:
            return Reply(text=json.dumps(_plain(returned)))
        except WrongType as error:
            return Reply(text=json.dumps({"wrong_type": str(error)}))

    async def aclose(self) -> None:
        self._resources.close()

    async def _call(self, slots: dict[str, str]) -> object:
        if self._threads is None:
            self._threads = _Threads()
            self._resources.callback(self._threads.close)
            self._resources.enter_context(redirect_stdout(sys.stderr))
        positional = [slots.pop(name) for name in self._positional if name in slots]
        call = partial(self._function, *positional, **slots)
        if self._is_async:
            return await call()
        returned = await self._threads.run(call)
        return await returned if inspect.isawaitable(returned) else returned


class _Threads:
    """Runs plain functions for an event loop, with a thread for each call that is under way.

    Unlike an executor, it wakes the loop once for all the calls that have ended,
    and a call that has timed out does not keep the process from ending.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls: SimpleQueue[tuple[_Future, Callable[[], object]] | None] = SimpleQueue()
        self._ended: deque[tuple[_Future, tuple[object, BaseException | None]]] = deque()
        self._threads = self._under_way = 0
        self._is_waking = False

    async def run(self, call: Callable[[], object]) -> object:
        self._under_way += 1
        if self._under_way > self._threads:
            self._threads += 1
            Thread(target=self._work, daemon=True).start()
        future: _Future = self._loop.create_future()
        self._calls.put((future, partial(copy_context().run, call)))
        returned, error = await future
        if error:
            raise error
        return returned

    def close(self) -> None:
        for _ in range(self._threads):
            self._calls.put(None)

    def _work(self) -> None:
        for future, call in iter(self._calls.get, None):
            try:
                self._ended.append((future, (call(), None)))
            except BaseException as error:
                self._ended.append((future, (None, error)))
            if not self._is_waking:
                self._is_waking = True
                with suppress(RuntimeError):  # The run has ended without this call.
                    self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._is_waking = False
        while self._ended:
            future, ending = self._ended.popleft()
            self._under_way -= 1
            if not future.cancelled():
                future.set_result(ending)


def _plain(returned: object) -> dict[str, Any]:
    """Return one verdict's fields, or under ``criteria`` those of each criterion."""
    if not isinstance(returned, Mapping) or _is_one_verdict(returned):
        return _fields(returned)
    criteria: dict[str, Any] = {}
    shared = {"reason": _reason(returned.get("reason"))}
    for name in (key for key in returned if key != "reason"):
        try:
            fields = _fields(returned[name])
            criteria[str(name)] = fields if fields.get("reason") else fields | shared
        except WrongType as error:
            criteria[str(name)] = {"wrong_type": str(error)}
    if all("wrong_type" in fields for fields in criteria.values()):
        raise WrongType(f"a mapping with no label (its keys are {listing(returned) or 'none'})")
    return {"criteria": criteria}


def _is_one_verdict(returned: Mapping[Any, Any]) -> bool:
    return "label" in returned or "score" in returned


def _fields(returned: object) -> dict[str, Any]:
    if not isinstance(returned, Mapping):
        return {"label": _label(returned)}
    label, score, reason = map(returned.get, ("label", "score", "reason"))
    if label is None and score is None:
        raise WrongType("a mapping with no label and no score")
    if score is not None and not (isinstance(score, Real | np.bool_) and math.isfinite(score)):
        raise WrongType(f"a score that is not a finite number ({type(score).__name__})")
    return {
        "label": None if label is None else _label(label),
        "score": None if score is None else float(score),
        "reason": _reason(reason),
    }


def _reason(value: object) -> str | None:
    text = "" if value is None else str(value).strip()[:LONGEST_REASON]
    return valid_unicode(text) or None


def _label(value: object) -> str | bool | float:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return valid_unicode(value)
    if isinstance(value, Real):
        if math.isfinite(value):
            return int(value) if isinstance(value, Integral) else float(value)
        raise WrongType(str(value))
    raise WrongType("None" if value is None else f"a value of type {type(value).__name__}")
