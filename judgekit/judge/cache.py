"""One judge's view of the cache of outcomes, so that no call is paid for twice.

`JudgeCache` owns the cache keys. Users' caches outlive a release, so the keys may not change.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from judgekit.data.judge import METHOD_VERSION, Judge, digest
from judgekit.data.ratings import ANSWERED
from judgekit.judge.backends.protocol import Reply, Request
from judgekit.judge.cache_store import CacheStore
from judgekit.judge.outcome import Outcome
from judgekit.judge.parse import ReplyParser, read_generated_text, verify_quote
from judgekit.judge.prompt import Schema, prompt_builder, variant_flags, wants_logprobs

NO_PROBABILITIES = "the model gave no probabilities, which the judge's thresholds need"
_KEYS_PER_SELECT = 256


class Query(NamedTuple):
    """An item, rendered as a prompt, with the keys that its outcomes are cached under."""

    slots: Mapping[str, str]
    system: str | None
    prompt: str
    #: One for each repeat.
    keys: list[str]


class JudgeCache:
    """Turns one judge's items into cache keys and requests, and its replies into stored outcomes.

    ``version`` is the back end's, and ``run`` is the name of the run that owns the failures.

    The judges of a rubric's criteria send one request. Its reply is stored for all of them, each
    under the request's key and the criterion's number, so only the first to be run makes calls.
    """

    def __init__(self, judge: Judge, store: CacheStore, *, version: str | None, run: str) -> None:
        self.judge, self.store, self.run, self._version = judge, store, run, version
        self._builders = {way: prompt_builder(judge, levels_reversed=way) for way in (False, True)}
        self._parser = ReplyParser(judge)
        #: The ``config_hash`` of each judge whose replies this one can read, if it shares any.
        self.readers: Sequence[str] = ()
        self._needs_score = judge.thresholds is not None and judge.repeats == 1
        custom, scale, criteria = judge.prompt, judge.asked.scale, judge.asked.criteria
        #: The parsers of the other criteria in a reply, by the ending of their keys.
        self._siblings = {
            f"/{number}": ReplyParser(
                replace(judge, rubric=each, thresholds=None, part_of=judge.asked)
            )
            for number, each in enumerate(criteria)
        }
        self._ending = f"/{criteria.index(judge.rubric)}" if judge.part_of else ""
        self._siblings.pop(self._ending, None)
        self._logprobs = wants_logprobs(judge)
        optional = {
            "evidence": judge.evidence and asdict(judge.evidence),
            "not_applicable": bool(judge.asked.not_applicable),
            "criteria": [[each.name, each.scale.kind, each.answers] for each in criteria],
            "json_keys": custom and dict(custom.json_keys),
            "code": judge.code and [judge.code.identity, judge.code.state],
        }
        #: Stands for all that can change an outcome, besides the prompt and the repeat's number.
        self.config_hash = digest(
            {
                "method": METHOD_VERSION,
                "model": judge.model,
                "version": version,
                "settings": judge.settings,
                "scale": [scale.kind, scale.levels],
                "compare": judge.rubric.compare if judge.is_baseline else None,
                "reader": custom and [custom.json_key, custom.pattern, dict(custom.labels)],
            }
            | {name: part for name, part in optional.items() if part}
        )

    def query(self, slots: Mapping[str, str]) -> Query:
        """Render an item's prompt, and compute its keys."""
        _, levels_reversed = variant_flags(slots)
        system, prompt = self._builders[levels_reversed].render(slots)
        keys = self._keys(self.config_hash, Query(slots, system, prompt, []))
        return Query(slots, system, prompt, [key + self._ending for key in keys])

    def _keys(self, config_hash: str, query: Query) -> list[str]:
        # Canonical JSON, with each text standing as its hash: escaping it would take far longer.
        prefix = f'["{config_hash}","{_sha256(query.system or "")}","{_sha256(query.prompt)}",'
        return [_sha256(f"{prefix}{repeat}]") for repeat in self._repeat_numbers(query.slots)]

    def _repeat_numbers(self, slots: Mapping[str, str]) -> range:
        """Number an item's repeats. One that is asked again takes the next numbers."""
        (again, _), count = variant_flags(slots), self.judge.repeats
        return range(again * count, (again + 1) * count)

    def request(self, query: Query) -> Request:
        """Return what the back end is to be sent."""
        _, levels_reversed = variant_flags(query.slots)
        return Request(
            prompt=query.prompt,
            system=query.system,
            slots=query.slots,
            schema=self._builders[levels_reversed].schema,
            logprobs=self._logprobs,
        )

    def look_up(
        self, items: Iterable[Mapping[str, str]]
    ) -> Iterator[tuple[Query, list[Outcome | None]]]:
        """Yield each item's query, and the cached outcome of each repeat or None.

        That is a verdict from any run, or a failure from this one. Keys are fetched many at a
        time, and a miss is looked up again when its item is reached, as it may be stored by then.
        """
        queries = map(self.query, items)
        while chunk := list(islice(queries, max(_KEYS_PER_SELECT // self.judge.repeats, 1))):
            hits = self._verdicts([key for query in chunk for key in query.keys])
            for query in chunk:
                cached = [
                    (key, hits.get(key) or self._get(key) or self._from_shared_reply(query, key))
                    for key in query.keys
                ]
                yield query, [each and self.verified(query, key, each) for key, each in cached]

    def record(self, key: str, reply: Reply) -> Outcome:
        """Parse a reply and store its outcome. Return the outcome that the cache then holds."""
        if self.readers and reply.stop != "error":
            self.store.keep_reply(self.run, key.partition("/")[0], self.judge.model, reply)
        return self._store_outcomes(key, reply)

    def flush(self) -> None:
        """Store whatever `record` has held back. This cache holds back nothing."""

    def _from_shared_reply(self, query: Query, key: str) -> Outcome | None:
        """Read the reply that another judge of this run got to the same request, if one did."""
        for config_hash in self.readers:
            their_key = self._keys(config_hash, query)[query.keys.index(key)]
            if reply := self.store.reply(self.run, their_key):
                return self._store_outcomes(key, reply)
        return None

    def _store_outcomes(self, key: str, reply: Reply) -> Outcome:
        def put(key: str, outcome: Outcome) -> Outcome:
            return self.store.put(self.run, key, self.judge.model, _with_usage(outcome, reply))

        # A back end's own score is about only the criterion that the back end was made for.
        if not self._siblings or reply.probabilities or reply.score is not None:
            return put(key, outcome=self._parse(reply))
        if not key.endswith(self._ending):  # A batch job that another criterion submitted.
            key = key.partition("/")[0] + self._ending
        with self.store.transaction():
            for ending, parser in self._siblings.items():
                outcome = self._versioned(parser.read(reply))
                put(key.removesuffix(self._ending) + ending, outcome=outcome)
            return put(key, outcome=self._parse(reply))

    def verified(self, query: Query, key: str, outcome: Outcome) -> Outcome:
        """Check an outcome's quote against its item, and store a failure if it is not there.

        `record` cannot do this, since a batch's replies come without their items.
        """
        if outcome.quote is None:
            return outcome
        tokens = outcome.input_tokens, outcome.output_tokens
        outcome = verify_quote(outcome, self.judge, query.slots)
        if outcome.status != "ok":
            outcome = outcome._replace(
                input_tokens=tokens[0], output_tokens=tokens[1], seconds=None
            )
            self.store.invalidate(self.run, key, self.judge.model, outcome)
        return outcome

    def _parse(self, reply: Reply) -> Outcome:
        outcome = self._parser.read(reply)
        if self._needs_score and outcome.status == "ok" and outcome.score is None:
            outcome = Outcome(
                "error", model_version=outcome.model_version, problem=NO_PROBABILITIES
            )
        return self._versioned(outcome)

    def _versioned(self, outcome: Outcome) -> Outcome:
        if outcome.model_version is None:
            return outcome._replace(model_version=self._version)
        return outcome

    def _get(self, key: str) -> Outcome | None:
        return self._verdicts([key]).get(key) or self.store.failure(self.run, key)

    def _verdicts(self, keys: list[str]) -> dict[str, Outcome]:
        verdicts = self.store.verdicts(keys)
        if self._needs_score:
            return {k: v for k, v in verdicts.items() if v.score is not None or v.status != "ok"}
        return verdicts


class TextCache(JudgeCache):
    """The cache of a model that generates text, in place of judging.

    An item is a ``system`` text and a ``prompt``, and its outcome's ``reason`` is the text. With
    a ``schema``, the text is a JSON object that has the keys which the schema requires. Of the
    judge, only the model and its settings are used.
    """

    def __init__(
        self,
        judge: Judge,
        store: CacheStore,
        *,
        version: str | None,
        run: str,
        schema: Schema | None,
    ) -> None:
        super().__init__(judge, store, version=version, run=run)
        self._schema, self._needs_score = schema, False
        self.config_hash = digest(["text", judge.model, version, judge.settings, schema])
        if judge.code:
            self.config_hash = digest([self.config_hash, judge.code.identity, judge.code.state])

    def query(self, slots: Mapping[str, str]) -> Query:
        key = digest([self.config_hash, dict(slots)])
        return Query({}, slots["system"] or None, slots["prompt"], [key])

    def request(self, query: Query) -> Request:
        return Request(prompt=query.prompt, system=query.system, schema=self._schema)

    def _parse(self, reply: Reply) -> Outcome:
        return read_generated_text(reply, self._schema)


def _with_usage(outcome: Outcome, reply: Reply) -> Outcome:
    """Add a reply's usage. A back end that counts no token has left the tokens unknown.

    A failure is asked again by the next run, so its time is left out, or no report would repeat.
    """
    is_counted = bool(reply.input_tokens or reply.output_tokens)
    return outcome._replace(
        input_tokens=int(reply.input_tokens) if is_counted else None,
        output_tokens=int(reply.output_tokens) if is_counted else None,
        seconds=reply.seconds if outcome.status in ANSWERED else None,
    )


def _sha256(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()
