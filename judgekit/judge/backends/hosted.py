"""What the back ends of hosted models share: API keys, replies, and the meaning of errors.

An error means one of three things: try again (`Retryable`), fail this item (a `Reply` or
`BadRequest`), or stop the run (`JudgeError`).
"""

import json
import math
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import numpy as np

from judgekit.data.judge import Judge
from judgekit.errors import JudgeError
from judgekit.judge.backends.protocol import (
    BadRequest,
    CallResult,
    Feature,
    Reply,
    Request,
    Retryable,
    Token,
    Unreachable,
)
from judgekit.judge.backends.redaction import redact, redact_item
from judgekit.judge.backends.registry import is_reasoning_model

#: The most bytes that one reply may have. With log-probabilities, that is some 20,000 tokens.
MAX_REPLY_BYTES = 32_000_000

# What providers' errors say, in lower case.
_TOO_LONG = re.compile(
    r"context.{0,12}(length|size|window)|(prompt|input|string|request) (is )?too (long|large)"
    r"|input token count|too many (input )?tokens|maximum model length|string_above_max"
)
_FILTERED = re.compile(r"content_filter|content.(management.)?policy|invalid_prompt|flagged")
_BAD_KEY = re.compile(r"api.key.{0,12}(invalid|not valid|expired)|(invalid|incorrect).api.key")
_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard|credit balance|perday|limit: 0\b")
_NO_MODEL = re.compile(
    r"model_not_found|model.{0,80}(not found|not exist)|(invalid|unknown|valid) model"
)
_BAD_PARAMETER = re.compile(
    r"(unsupported|unknown|unrecognized)[ _](request )?(param|arg|value|name|field)"
)
_LOGPROBS = re.compile(r"log_?probs?")
_TOO_MANY_LOGPROBS = re.compile(r"log_?probs?[^{}]{0,120}\b(5|20)\b|top_?log_?probs")
_RAN_OUT = re.compile(
    r"could not finish the message|(max_tokens|output limit).{0,40}was reached"
    r"|max.completion.tokens reached"
)
_OTHER_API = re.compile(r"v1/responses|responses api|not a chat model")
_SCHEMA = re.compile(r"response_?(format|mime)|schema|json mode|structured output|grammar")


class ItemFailed(JudgeError):
    """An HTTP error that fails one item. Anywhere but in a call for an item, it stops the run."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.problem or reply.stop)
        self.reply = reply


def read_key(judge: Judge, *names: str) -> tuple[str, str]:
    """Return the first of these environment variables that is set, and the key in it.

    A judge with a base URL may have none, since one's own server may not need it.
    """
    for name in names:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise JudgeError(f"{name} holds characters that no key has", "Copy the key again")
            return name, key
    if judge.base_url:
        return names[0], "none"
    raise JudgeError(f"{judge.model} needs a key", f"Set {names[0]}")


# Replies


def token(text: str, logprob: float, candidates: Iterable[tuple[str, float]]) -> Token:
    """Return a token of a reply. Candidates that are spelt alike add their probabilities."""
    merged: dict[str, float] = {}
    for candidate, value in candidates:
        if candidate in merged:
            value = float(np.logaddexp(value, merged[candidate]))
        merged[candidate] = value
    return Token(text, {text: logprob} | merged)


def misplaced_json(text: str, reasoning: object, request: Request | None) -> BadRequest | None:
    """Return an error if a schema has sent the reply into the reasoning, as LM Studio's does."""
    if request and request.schema and not text.strip() and str(reasoning).lstrip().startswith("{"):
        return BadRequest("with a schema, the reply came as reasoning", "schema")
    return None


def too_large() -> Reply:
    """Return the failure that stands for a reply of more than `MAX_REPLY_BYTES`."""
    problem = f"the reply is over the limit of {MAX_REPLY_BYTES // 10**6} MB; set --max-tokens"
    return Reply(stop="error", problem=problem)


# Errors


def classify_error(
    judge: Judge,
    status: int,
    body: Any,
    *,
    headers: Mapping[str, str] | None = None,
    request: Request | None = None,
    key_name: str,
) -> CallResult:
    """Return what an HTTP error means, as a failed reply or as an exception to raise.

    ``key_name`` is the variable that holds the provider's key.
    """
    error = body.get("error", body) if isinstance(body, dict) else body
    message = error.get("message", error) if isinstance(error, dict) else error
    message, details = (
        redact_item(text, request)
        for text in (str(message), json.dumps(error, default=str, ensure_ascii=False))
    )
    summary, text = f"HTTP {status}: {redact(message)}", details.lower()
    if status in (408, 409, 425) or status >= 500:
        return Retryable(summary, wait=_retry_after(headers or {}, text))
    if status == 401 or _BAD_KEY.search(text):
        return JudgeError(f"{judge.model} refused the key ({summary})", f"Check {key_name}")
    if status == 402 or _NO_QUOTA.search(text):
        return JudgeError(
            f"the quota for {judge.model} is spent ({summary})",
            "Add credit or wait for it to renew, then run the same command to resume",
        )
    if _RAN_OUT.search(text):
        return Reply(stop="truncated")
    if status == 413 or (status == 429 and "request too large" in text):
        return too_long(summary)
    if status == 429:
        return Retryable(summary, wait=_retry_after(headers or {}, text), rate_limit=True)
    if _TOO_LONG.search(text) and not (judge.max_tokens and re.search("tokens.? is too", text)):
        return too_long(summary)
    if _FILTERED.search(text):
        return Reply(stop="refused", problem="the provider's content filter blocked the item")
    if status == 403 and not _LOGPROBS.search(text):
        return JudgeError(f"the key may not use {judge.model} ({summary})", f"Check {key_name}")
    return _classify_bad_request(judge, status, summary, text, request)


def transport_error(error: BaseException) -> Retryable | ItemFailed:
    """Return the error to raise for a failure below HTTP, or a response that is not JSON."""
    if isinstance(cause := error.__cause__ or error, ItemFailed):
        return cause
    kind = Unreachable if type(cause).__name__.startswith(("Connect", "Proxy")) else Retryable
    return kind(f"{type(cause).__name__}: {redact(cause)}".removesuffix(": "))


def too_long(detail: str) -> Reply:
    """Return the reply for an item that does not fit in the model's context."""
    return Reply(stop="error", problem=f"the item is too long for the model ({detail})")


def batch_failed(job: str, why: str) -> JudgeError:
    """Return the error for a batch job that failed as a whole."""
    return JudgeError(
        f"batch {job} failed ({why})", "Mend that and run again, or leave out --batch"
    )


def unwrap(result: CallResult) -> Reply:
    """Return a reply, and raise anything else."""
    if isinstance(result, Exception):
        raise result
    return result


def _classify_bad_request(
    judge: Judge, status: int, summary: str, text: str, request: Request | None
) -> CallResult:
    """Tell a rejected setting from an unsupported feature, an unknown model and a bad item."""
    omitted = request.omitted if request else ()
    if _OTHER_API.search(text) and not judge.model.startswith("dspy/openai/"):
        return JudgeError(
            f"{judge.model} is not served by the chat completions API ({summary})",
            f"Pass --model dspy/openai/{judge.model.rpartition('/')[2]}, which uses the Responses "
            "API",
        )
    caps = cap_names(judge, request)
    # If it is the value that is wrong, the other name is rejected too, and that is reported.
    if len(caps) > 1 and (named := [name for name in caps if name in text]):
        return BadRequest(summary, min(named, key=text.index))  # It may go on to offer the other.
    flags = {name: f"--param {name}" for name in judge.params}
    if judge.temperature is not None:
        flags["temperature"] = "--temperature"
    if judge.max_tokens is not None:
        flags["max_?(completion_|output_?)?tokens"] = "--max-tokens"
    if _LOGPROBS.search(text):  # An error that objects to them may name what they conflict with.
        flags = {name: flag for name, flag in flags.items() if _LOGPROBS.search(name)}
    for name, flag in flags.items():
        pattern = re.escape(name) if name in judge.params else name
        if re.search(rf"(?<![a-z]){pattern}(?![a-z])", text, re.I):
            return JudgeError(
                f"{judge.model} rejected {flag} ({summary})",
                "Change it or leave it out, there or in the judge file",
            )
    if _LOGPROBS.search(text):
        is_too_many = "top_logprobs" not in omitted and _TOO_MANY_LOGPROBS.search(text)
        return BadRequest(summary, "top_logprobs" if is_too_many else "logprobs")
    if _SCHEMA.search(text):
        return BadRequest(summary, "schema")
    if status < 400 or status in (404, 405) or _NO_MODEL.search(text):
        address = " and --base-url, which often ends in /v1" if judge.base_url else ""
        if judge.model.startswith("gemini/"):
            address += ". If it is a preview, set GOOGLE_GENAI_API_VERSION=v1beta"
        return JudgeError(
            f"the server does not know {judge.model} ({summary})",
            f"Check the model's name{address}",
        )
    if _BAD_PARAMETER.search(text):
        return JudgeError(f"{judge.model} rejected a parameter ({summary})", "Check its settings")
    return BadRequest(summary)


def cap_names(judge: Judge, request: Request | None) -> list[Feature]:
    """Return the parameters of a chat completion that are to carry --max-tokens.

    OpenAI's reasoning models reject the older name, and Ollama ignores the newer. So a server that
    is not known to be OpenAI's gets both, until it rejects one.
    """
    if judge.max_tokens is None or not judge.model.startswith("openai/"):
        return []
    if not judge.base_url or is_reasoning_model(judge):
        return ["max_completion_tokens"]
    both: tuple[Feature, ...] = ("max_tokens", "max_completion_tokens")
    return [name for name in both if not (request and name in request.omitted)] or [both[1]]


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    """Return the longest wait asked for by a header (as seconds or a date) or Gemini's body."""
    delays = [float(seconds) for seconds in re.findall(r'"retrydelay": "(\d+\.?\d*)s"', text)]
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if value := headers.get(name):
            try:
                delays.append(float(value) * unit)
            except ValueError:
                with suppress(ValueError):
                    delays.append(parsedate_to_datetime(value).timestamp() - time.time())
    return max((delay for delay in delays if 0 <= delay < math.inf), default=None)
