"""``openai/NAME``: chat completions, from OpenAI or from any server that imitates it."""

import json
from asyncio import sleep
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from judgekit.data.judge import Judge
from judgekit.errors import JudgeError
from judgekit.judge.backends import hosted
from judgekit.judge.backends.http import BoundedClient
from judgekit.judge.backends.protocol import (
    CallResult,
    QueueFull,
    Reply,
    Request,
    Retryable,
    Stop,
    Token,
)
from judgekit.judge.backends.redaction import redact
from judgekit.judge.backends.registry import may_give_logprobs

#: Hosts whose key has a variable of its own, which is tried first.
_KEY_VARIABLES = {"openrouter.ai": "OPENROUTER_API_KEY", "azure.com": "AZURE_OPENAI_API_KEY"}
_FINAL_STATUSES = ("completed", "expired", "cancelled", "failed")
#: The statuses of an uploaded file that Azure has yet to check.
_PENDING = ("pending", "running")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "complete"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "truncated"),
    "content_filter": "refused",
}


class OpenAIChat:
    """A `Backend` and `BatchBackend` for the chat completions API."""

    max_requests, max_bytes = 50_000, 190_000_000

    def __init__(self, judge: Judge) -> None:
        self._judge, self._model = judge, judge.model.removeprefix("openai/")
        address = urlsplit(judge.base_url or "")
        variables = [
            name
            for host, name in _KEY_VARIABLES.items()
            if f".{address.hostname}".endswith(f".{host}")
        ]
        key_name, key = hosted.read_key(judge, *variables, "OPENAI_API_KEY")
        self._classify = partial(hosted.classify_error, judge, key_name=key_name)
        self._client = openai.AsyncOpenAI(
            api_key=key,
            base_url=address._replace(query="").geturl() or None,
            default_query=dict(parse_qsl(address.query)),
            max_retries=0,
            http_client=BoundedClient(),
        )

    async def aclose(self) -> None:
        await self._client.close()

    async def complete(self, request: Request) -> Reply:
        try:
            with self._translating_errors(request):
                # Untyped, since a batch takes the same body and gives the same reply.
                completion = await self._client.post(
                    "/chat/completions", body=self._body(request), cast_to=object
                )
        except hosted.ItemFailed as failure:
            return failure.reply
        return hosted.unwrap(self._parse_completion(completion, request))

    def _body(self, request: Request) -> dict[str, Any]:
        judge = self._judge
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages.append({"role": "user", "content": request.prompt})
        body: dict[str, Any] = {"model": self._model, "messages": messages}
        if request.schema:
            schema = {"name": "verdict", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.logprobs and may_give_logprobs(judge) and "logprobs" not in judge.params:
            body |= {"logprobs": True, "top_logprobs": request.top_logprobs}
        if judge.temperature is not None:
            body["temperature"] = judge.temperature
        body.update(dict.fromkeys(hosted.cap_names(judge, request), judge.max_tokens))
        return body | dict(judge.params)

    def _parse_completion(self, completion: Any, request: Request | None = None) -> CallResult:
        no_choices = isinstance(completion, dict) and not completion.get("choices")
        if no_choices and (error := completion.get("error")):
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) else 500
            return self._classify(status, completion, request=request)
        try:
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            message, finish = choice.get("message") or {}, choice.get("finish_reason")
            content = message.get("content") or ""
            stop = (
                "refused" if message.get("refusal") else _STOPS.get(str(finish or "stop").lower())
            )
            if stop is None:
                return Retryable(f"the model stopped with {redact(finish)}")
            if not isinstance(content, str):
                content = "".join(part.get("text", "") for part in content)
            reasoning = message.get("reasoning_content") or message.get("reasoning")
            return hosted.misplaced_json(content, reasoning, request) or Reply(
                text=content,
                stop=stop,
                tokens=_tokens(choice.get("logprobs")),
                model_version=completion.get("model") and str(completion["model"]),
                input_tokens=int(usage.get("prompt_tokens") or 0),
                output_tokens=int(usage.get("completion_tokens") or 0),
            )
        except (AttributeError, LookupError, TypeError, ValueError):
            return Retryable("the server's answer is not a chat completion")

    @contextmanager
    def _translating_errors(self, request: Request | None = None) -> Iterator[None]:
        """Turn the SDK's exceptions into those of the protocol."""
        try:
            yield
        except openai.APIStatusError as error:
            result = self._classify(
                error.status_code, error.body or "", headers=error.response.headers, request=request
            )
            raise hosted.ItemFailed(hosted.unwrap(result)) from None
        except (
            openai.APIError,
            httpx2.HTTPError,
            json.JSONDecodeError,
            UnicodeDecodeError,
            AttributeError,  # The SDK hands over an answer that is not JSON as a string.
        ) as error:
            raise hosted.transport_error(error) from None

    def batch_line(self, key: str, request: Request) -> dict[str, Any]:
        return {
            "custom_id": key,
            "method": "POST",
            "url": "/v1/chat/completions",
            "body": self._body(request),
        }

    async def upload(self, path: Path) -> str:
        with self._translating_errors(), path.open("rb") as file:
            uploaded = await self._client.files.create(file=file, purpose="batch")
            while uploaded.status in _PENDING:
                await sleep(1)
                uploaded = await self._client.files.retrieve(uploaded.id)
        if uploaded.status == "error":
            why = redact(uploaded.status_details or "no reason given")
            raise JudgeError(f"the batch's file was rejected ({why})", "Leave out --batch")
        return uploaded.id

    async def submit(self, file: str, tag: str) -> str:
        with self._translating_errors():
            job = await self._client.batches.create(
                input_file_id=file,
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={"judgekit": tag},
            )
        return job.id

    async def find(self, tag: str) -> str | None:
        with self._translating_errors():
            async for job in self._client.batches.list(limit=100):
                if (job.metadata or {}).get("judgekit") == tag:
                    return job.id
        return None

    async def finished(self, job: str) -> bool:
        with self._translating_errors():
            return (await self._client.batches.retrieve(job)).status in _FINAL_STATUSES

    async def results(self, job: str) -> AsyncIterator[tuple[str, CallResult]]:
        with self._translating_errors():
            batch = await self._client.batches.retrieve(job)
            files = list(filter(None, (batch.output_file_id, batch.error_file_id)))
            if batch.status == "failed" and not files:
                first = next(iter((batch.errors and batch.errors.data) or ()), None)
                why = redact(first.message if first else "no reason given")
                if first and first.code == "token_limit_exceeded":
                    yield (
                        "",
                        QueueFull(f"batch {job} failed ({why})", "Pass a smaller --batch-size"),
                    )
                else:
                    yield "", hosted.batch_failed(job, why)
            for file in files:
                async with self._client.files.with_streaming_response.content(file) as response:
                    async for row in _json_lines(response.iter_bytes()):
                        if result := row.get("response"):
                            yield row["custom_id"], self._parse_batch_result(result)

    def _parse_batch_result(self, result: dict[str, Any]) -> CallResult:
        status, body = result.get("status_code") or 200, result.get("body")
        return self._parse_completion(body) if status == 200 else self._classify(status, body)


def _tokens(logprobs: Any) -> list[Token]:
    """Return a choice's tokens, or none if they are malformed, which costs only the score."""
    try:
        return [
            hosted.token(
                str(t["token"]),
                float(t["logprob"]),
                ((str(c["token"]), float(c["logprob"])) for c in t.get("top_logprobs") or ()),
            )
            for t in logprobs["content"]
        ]
    except (AttributeError, LookupError, TypeError, ValueError):
        return []


async def _json_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[Any]:
    """Parse JSON Lines. The SDK's own lines also end at U+2028, which JSON allows in a string."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in filter(bytes.strip, lines):
            yield json.loads(line)
    if rest.strip():
        yield json.loads(rest)
