"""``gemini/NAME``: Google's Gemini API or Vertex AI, through google-genai."""

import json
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError
from google.genai import errors, types
from pydantic import ValidationError

from judgekit.data.judge import Judge
from judgekit.errors import JudgeError
from judgekit.judge.backends import hosted
from judgekit.judge.backends.http import BoundedClient
from judgekit.judge.backends.protocol import CallResult, Reply, Request, Retryable
from judgekit.judge.backends.redaction import redact

_BLOCKED_REASONS = {
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "MODEL_ARMOR",
}
#: The settings that go beside generationConfig in a request, and not inside it.
_TOP_LEVEL_FIELDS = (
    "safetySettings",
    "cachedContent",
    "serviceTier",
    "store",
    "tools",
    "toolConfig",
)
_KEY_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
#: The SDK's own switches for Vertex AI. The first that is set decides.
_VERTEX_VARIABLES = ("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
_VERTEX_REMEDY = "Set GOOGLE_CLOUD_PROJECT and run: gcloud auth application-default login"
_FINAL_STATES = ("SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED")
# The status of one request in a batch is a gRPC code.
_HTTP_STATUS = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 16: 401}


class Gemini:
    """A `Backend` and `BatchBackend` for the Gemini API."""

    max_requests, max_bytes = 50_000, 1_900_000_000

    def __init__(self, judge: Judge) -> None:
        self._judge, self._model = judge, judge.model.removeprefix("gemini/")
        switch = next((os.environ[name] for name in _VERTEX_VARIABLES if name in os.environ), "")
        self._is_vertex = switch.lower() in ("true", "1")
        # On Vertex AI, the SDK chooses between a key and the account that is logged in.
        key_name, key = (
            ("the account and GOOGLE_CLOUD_PROJECT", None)
            if self._is_vertex
            else hosted.read_key(judge, *_KEY_VARIABLES)
        )
        self._classify = partial(hosted.classify_error, judge, key_name=key_name)
        settings = {"temperature": judge.temperature, "max_output_tokens": judge.max_tokens}
        try:
            self._settings = types.GenerateContentConfig.model_validate(
                settings | dict(judge.params)
            )
        except ValidationError as error:
            name = ".".join(map(str, error.errors()[0]["loc"]))
            raise JudgeError(
                f"Gemini has no parameter {name}, or not with that value",
                "Change it or leave it out",
            ) from None
        logging.getLogger("google_genai").setLevel(logging.ERROR)
        # Given a client, the SDK uses it even where aiohttp is installed, so its errors are known.
        self._http = BoundedClient()
        self._key, self._clients = key, dict[tuple[str, bool, int], genai.Client]()
        self._client = self._connect(None)

    def _connect(self, body: dict[str, Any] | None) -> genai.Client:
        options = types.HttpOptions(
            base_url=self._judge.base_url, httpx_async_client=self._http, extra_body=body
        )
        is_chosen = self._is_vertex or os.environ.get("GOOGLE_GENAI_API_VERSION")
        if self._model.endswith("-latest") and not is_chosen:  # The SDK's default has no aliases.
            options.api_version = "v1beta"
        try:
            return genai.Client(api_key=self._key, vertexai=self._is_vertex, http_options=options)
        except (GoogleAuthError, ValueError) as error:
            raise _no_account(error) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def complete(self, request: Request) -> Reply:
        # The SDK takes longer to convert a config than to make a call, so the settings are
        # converted once and kept in a client.
        features = json.dumps(request.schema), request.logprobs, request.top_logprobs
        if features not in self._clients:
            self._clients[features] = self._connect(self._body(request))
        try:
            with self._translating_errors(request):
                response = await self._clients[features].aio.models.generate_content(
                    model=self._model,
                    contents=request.prompt,
                    config={"system_instruction": request.system} if request.system else None,
                )
        except hosted.ItemFailed as failure:
            return failure.reply
        return hosted.unwrap(_parse_response(_to_json(response)))

    def _body(self, request: Request) -> dict[str, Any]:
        """Return the part of a request that is the same for every item."""
        features: dict[str, Any] = {}
        if request.schema:
            features |= {
                "response_mime_type": "application/json",
                "response_json_schema": request.schema,
            }
        if request.logprobs and self._settings.response_logprobs is None:
            features |= {"response_logprobs": True, "logprobs": request.top_logprobs}
        config = _to_json(self._settings.model_copy(update=features))
        top_level = {name: config.pop(name) for name in _TOP_LEVEL_FIELDS if name in config}
        return top_level | {"generationConfig": config}

    @contextmanager
    def _translating_errors(self, request: Request | None = None) -> Iterator[None]:
        """Turn the SDK's exceptions into those of the protocol."""
        try:
            yield
        except errors.APIError as error:
            headers = getattr(error.response, "headers", None)
            result = self._classify(error.code, error.details, headers=headers, request=request)
            raise hosted.ItemFailed(hosted.unwrap(result)) from None
        except GoogleAuthError as error:
            raise _no_account(error) from None
        except (
            httpx2.HTTPError,
            json.JSONDecodeError,
            UnicodeDecodeError,
            ValidationError,
            errors.UnknownApiResponseError,
        ) as error:
            raise hosted.transport_error(error) from None

    def batch_line(self, key: str, request: Request) -> dict[str, Any]:
        body = self._body(request)
        body["contents"] = [{"role": "user", "parts": [{"text": request.prompt}]}]
        if request.system:
            body["systemInstruction"] = {"parts": [{"text": request.system}]}
        return {"key": key, "request": body}

    async def upload(self, path: Path) -> str:
        if self._is_vertex:
            raise JudgeError("Vertex AI takes batches only from Cloud Storage", "Leave out --batch")
        with self._translating_errors():
            file = await self._client.aio.files.upload(
                file=path, config={"mime_type": "application/jsonl"}
            )
        return str(file.name)

    async def submit(self, file: str, tag: str) -> str:
        with self._translating_errors():
            job = await self._client.aio.batches.create(
                model=self._model, src=file, config={"display_name": tag}
            )
        return str(job.name)

    async def find(self, tag: str) -> str | None:
        with self._translating_errors():
            async for job in await self._client.aio.batches.list(config={"page_size": 100}):
                if job.display_name == tag:
                    return job.name
        return None

    async def finished(self, job: str) -> bool:
        with self._translating_errors():
            state = (await self._client.aio.batches.get(name=job)).state
        return state is not None and state.name.endswith(_FINAL_STATES)

    async def results(self, job: str) -> AsyncIterator[tuple[str, CallResult]]:
        with self._translating_errors():
            batch = await self._client.aio.batches.get(name=job)
            file = batch.dest and batch.dest.file_name
            content = await self._client.aio.files.download(file=file) if file else b""
            rows = [json.loads(line) for line in content.split(b"\n") if line.strip()]
        if not file and batch.state == types.JobState.JOB_STATE_FAILED:
            why = redact(batch.error.message if batch.error else "no reason given")
            yield "", hosted.batch_failed(job, why)
        for row in rows:
            if error := row.get("error") or row.get("status"):
                code = error.get("code", 500)
                status = code if code >= 400 else _HTTP_STATUS.get(code, 500)
                yield row["key"], self._classify(status, error)
            else:
                yield row["key"], _parse_response(row.get("response"))


def _no_account(error: Exception) -> JudgeError:
    return JudgeError(f"Vertex AI cannot be used ({redact(error)})", _VERTEX_REMEDY)


def _to_json(value: Any) -> dict[str, Any]:
    """Return one of the SDK's objects in its JSON form, which is what a batch holds."""
    dumped: dict[str, Any] = value.model_dump(
        mode="json", by_alias=True, exclude_none=True, warnings=False
    )
    return dumped


def _candidate(fields: Any) -> tuple[str, float]:
    return fields.get("token", ""), fields.get("logProbability", 0)


def _parse_response(response: Any) -> CallResult:
    try:
        usage = response.get("usageMetadata", {})
        metadata: dict[str, Any] = {
            "model_version": response.get("modelVersion"),
            "input_tokens": usage.get("promptTokenCount", 0),
            "output_tokens": usage.get("candidatesTokenCount", 0)
            + usage.get("thoughtsTokenCount", 0),
        }
        if response.get("promptFeedback", {}).get("blockReason"):
            return Reply(stop="refused", **metadata)
        candidate = response["candidates"][0]
        finish = candidate.get("finishReason", "STOP")
        parts = candidate.get("content", {}).get("parts", [])
        if finish in _BLOCKED_REASONS or finish in ("MAX_TOKENS", "CONTINUATION"):
            return Reply(stop="refused" if finish in _BLOCKED_REASONS else "truncated", **metadata)
        if finish != "STOP":
            return Reply(
                stop="error", problem=f"the model stopped with {redact(finish)}", **metadata
            )
        logprobs = candidate.get("logprobsResult", {})
        positions = zip(
            logprobs.get("chosenCandidates", []), logprobs.get("topCandidates", []), strict=False
        )
        tokens = [
            hosted.token(*_candidate(chosen), map(_candidate, top.get("candidates", [])))
            for chosen, top in positions
        ]
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        return Reply(text=text, tokens=tokens, **metadata)
    except (AttributeError, LookupError, TypeError):
        return Retryable("the server's answer holds no candidate")
