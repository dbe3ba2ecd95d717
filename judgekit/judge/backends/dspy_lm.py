"""``dspy/PROVIDER/NAME``: any provider that dspy can reach. Only its transport is used.

dspy itself reaches anthropic, azure, deepinfra, deepseek, fireworks_ai, gemini, groq, hosted_vllm,
moonshot, ollama, openai (through the Responses API where need be), openrouter, parasail,
together_ai and xai, with ``reasoning_effort`` and its common settings. Other providers and
parameters need LiteLLM. Unlike the other back ends, it reads all of a reply that is too large.
"""

import json
import os
from dataclasses import fields
from typing import Any

# Before the import, or dspy would download a table of prices from GitHub.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import dspy
from dspy import lm15
from dspy.utils import exceptions

from judgekit.data.judge import Judge
from judgekit.errors import JudgeError, listing
from judgekit.judge.backends import hosted
from judgekit.judge.backends.protocol import (
    BadRequest,
    Reply,
    Request,
    Retryable,
    Stop,
    Unreachable,
)
from judgekit.judge.backends.redaction import redact
from judgekit.judge.backends.registry import may_give_logprobs

_HTTP_STATUS: dict[type[Exception], int] = {
    exceptions.LMAuthError: 401,
    exceptions.LMBillingError: 402,
    exceptions.ContextWindowExceededError: 413,
    exceptions.LMUnsupportedModelError: 404,
    exceptions.LMRateLimitError: 429,
    exceptions.LMUnsupportedFeatureError: 400,
}
_STOPS: dict[str, Stop] = {"stop": "complete", "length": "truncated", "content_filter": "refused"}


class DspyLM:
    """A `Backend` over ``dspy.LM``, with dspy's own cache and retries turned off."""

    def __init__(self, judge: Judge) -> None:
        self._judge, name = judge, judge.model.removeprefix("dspy/")
        standard = {field.name for field in fields(lm15.Config)} - {"response_format", "logprobs"}
        self._settings: dict[str, Any] = {
            "temperature": judge.temperature,
            "max_tokens": judge.max_tokens,
        }
        params = dict(judge.params)
        effort = params.pop("reasoning_effort", None)
        self._settings |= {key: value for key, value in params.items() if key in standard}
        if extensions := {key: value for key, value in params.items() if key not in standard}:
            self._settings["extensions"] = extensions
        address = {"api_base": judge.base_url} if judge.base_url else {}
        try:
            if effort is not None:  # Under its usual name, dspy could send it only through LiteLLM.
                self._settings["reasoning"] = lm15.Reasoning("off" if effort == "none" else effort)
            lm15.Config(**self._settings)
            self._lm = dspy.LM(name, cache=False, num_retries=0, timeout=86_400, **address)
        except (exceptions.DSPyError, TypeError, ValueError) as error:
            raise JudgeError(
                f"dspy cannot set up {name} ({redact(error)})",
                "Check the name and the settings",
            ) from None

    async def aclose(self) -> None:
        await self._lm.aclose()

    async def complete(self, request: Request) -> Reply:
        schema = {
            "type": "json_schema",
            "name": "verdict",
            "strict": True,
            "schema": request.schema,
        }
        wants_logprobs = request.logprobs and may_give_logprobs(self._judge)
        config = lm15.Config(
            response_format=schema if request.schema else None,
            logprobs=request.top_logprobs if wants_logprobs else None,
            **self._settings,
        )
        lm_request = lm15.Request(
            model=self._lm.model,
            messages=(lm15.Message.user(request.prompt),),
            system=request.system or None,
            config=config,
        )
        try:
            with dspy.context(disable_history=True):  # Or it would keep every call in memory.
                response = await self._lm.acall(lm_request)
        except ImportError as error:
            raise self._needs_litellm(error) from None
        except exceptions.DSPyError as error:
            return self._translate_error(error, request)
        if response.finish_reason not in _STOPS:
            raise Retryable(f"the model stopped with {response.finish_reason}")
        if not (
            response.id or response.usage.input_tokens or any(map(_text, response.message.parts))
        ):
            raise Retryable("the server's answer is not a completion")
        parts = response.message.parts
        refused = any(isinstance(part, lm15.RefusalPart) for part in parts)
        text = "".join(map(_text, parts))
        reasoning = "".join(part.text for part in parts if isinstance(part, lm15.ThinkingPart))
        if misplaced := hosted.misplaced_json(text, reasoning, request):
            raise misplaced
        if len(text) > hosted.MAX_REPLY_BYTES:
            return hosted.too_large()
        return Reply(
            text=text,
            stop="refused" if refused else _STOPS[response.finish_reason],
            tokens=[
                hosted.token(t.token, t.logprob, ((c.token, c.logprob) for c in t.top))
                for t in response.logprobs or ()
            ],
            model_version=response.model,
            input_tokens=response.usage.input_tokens or 0,
            output_tokens=response.usage.output_tokens or 0,
        )

    def _needs_litellm(self, error: ImportError) -> JudgeError:
        """dspy sends some providers' requests, and most parameters, only through LiteLLM."""
        params = [f"--param {name}" for name in self._settings.get("extensions", ())]
        return JudgeError(
            f"dspy needs a package that is not installed for {listing([self._lm.model, *params])} "
            f"({redact(error)})",
            'Run pip install "dspy[litellm]", or use openai/NAME with the provider\'s --base-url',
        )

    def _translate_error(self, error: Any, request: Request) -> Reply:
        """Raise the protocol's exception for one of dspy's, or return the item's failure."""
        message = redact(error.message)
        if isinstance(error, exceptions.LMConfigurationError):
            # dspy turns to litellm for what it cannot send itself.
            if (request.logprobs or request.schema) and "litellm" in message.lower():
                raise BadRequest(message, "logprobs" if request.logprobs else "schema")
            raise JudgeError(
                f"dspy cannot run {self._lm.model} ({message})", "Check the provider's name and key"
            )
        if isinstance(error, exceptions.LMTransportError):
            raise Unreachable(message)
        known = (status for kind, status in _HTTP_STATUS.items() if isinstance(error, kind))
        status = next(known, error.status if error.status and error.status >= 400 else 500)
        # dspy takes "too many tokens" for too long an item, and any refusal for a bad key.
        status = error.status if (error.status, status) in ((429, 413), (403, 401)) else status
        body = {"message": error.message, "code": error.provider_code}
        headers = {} if error.retry_after is None else {"retry-after": str(error.retry_after)}
        return hosted.unwrap(
            hosted.classify_error(
                self._judge,
                status,
                body,
                headers=headers,
                request=request,
                key_name="the provider's key",
            )
        )


def _text(part: Any) -> str:
    """Return a part's text. dspy hands over a reply that follows the schema already parsed."""
    if isinstance(part, lm15.DataPart):
        return json.dumps(part.value, ensure_ascii=False)
    return part.text if isinstance(part, lm15.TextPart) else ""
