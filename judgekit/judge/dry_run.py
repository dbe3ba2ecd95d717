"""--dry-run: the calls, tokens and cost that a command would take, given what is cached."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from judgekit.data.judge import SCORED, Judge
from judgekit.judge.backends import registry
from judgekit.judge.cache import JudgeCache, TextCache
from judgekit.judge.cache_store import open_cache
from judgekit.judge.function import FunctionCache
from judgekit.judge.pairwise import in_every_order
from judgekit.judge.prompt import Items, Schema, estimate_tokens
from judgekit.judge.runner import Runner
from judgekit.judge.sharing import request_signature
from judgekit.report.blocks import Block, Note, Table, Title
from judgekit.report.numbers import money
from judgekit.report.result import Result, header

# Rough lengths of a reply, in tokens.
_BARE, _EXPLAINED, _OWN_PROMPT = 10, 60, 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast:
    """What one judge's run would take, and the first prompt that it would send."""

    fingerprint: str
    items: int
    cached: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    system: str | None
    prompt: str

    def __add__(self, more: "Forecast") -> "Forecast":
        counts = ("items", "cached", "calls", "input_tokens", "output_tokens")
        sums = {name: getattr(self, name) + getattr(more, name) for name in counts}
        cost = None if self.cost is None else self.cost + (more.cost or 0)
        return replace(self, cost=cost, **sums)


@dataclass(frozen=True, slots=True, eq=False)
class Preview(Result):
    """The result of a dry run."""

    is_preview = True

    judges: Mapping[str, Forecast]
    note: str = ""

    @property
    def next_step(self) -> str:
        return "run it without --dry-run, and with --max-calls to cap what it spends"

    def content(self, *, show_text: bool) -> dict[str, Any]:
        hidden = () if show_text else ("system", "prompt")
        judges = {
            name: {key: value for key, value in asdict(forecast).items() if key not in hidden}
            for name, forecast in self.judges.items()
        }
        return {**header(), "dry_run": True, "judges": judges, "notes": self._notes}

    @property
    def _notes(self) -> list[str]:
        return [self.note] if self.note else []

    def blocks(self, *, show_text: bool) -> list[Block]:
        name, shown = max(self.judges.items(), key=lambda named: named[1].input_tokens)
        blocks: list[Block] = [Title("Dry run", "no call was made")]
        for title, text in (
            ("system text", shown.system),
            ("prompt for the first item", shown.prompt),
        ):
            if text and show_text:
                blocks += [
                    Note(f"The {title}, as {name} would get it:", "aside"),
                    Note(text, "verbatim"),
                ]
        rows = []
        for name, f in self.judges.items():
            counts = f.items, f.cached, f.calls, f.input_tokens, f.output_tokens
            rows.append(
                [name, *(f"{n:,}" for n in counts), "" if f.cost is None else money(f.cost)]
            )
        priced = "At your prices"
        if any(forecast.cost is None for forecast in self.judges.values()):
            priced = "Pass --price IN,OUT for the cost"
        caption = f"{priced}. Tokens are rough, and leave out retries and any hidden reasoning."
        header = ["judge", "items", "cached", "calls", "tokens in", "tokens out", "cost"]
        return [*blocks, Table("", header, rows, " ".join([caption, *self._notes]))]


def reply_tokens(judge: Judge) -> int:
    """Roughly how long one verdict is, without its evidence."""
    if judge.prompt:
        return _OWN_PROMPT
    return (_EXPLAINED if judge.explain else _BARE) * (len(judge.asked.criteria) or 1)


class DryRun:
    """Adds up a `Forecast` for each of one command's judges, and makes no call."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.forecasts: dict[str, Forecast] = {}
        #: The hashes of the requests that would be sent, by their signature and then by judge.
        self._requests: dict[str, dict[str, set[int]]] = defaultdict(dict)

    def add_verdicts(self, name: str, judge: Judge, items: Items) -> None:
        """Count a judge's requests. Those that criteria or judges share are counted once."""
        for each in judge.criteria.values() or [judge]:
            if self._runner.is_counted(name, each):
                length = reply_tokens(each) + (_BARE if each.evidence else 0)
                cache_type = FunctionCache if each.is_function else JudgeCache
                requests = self._requests[request_signature(each) or name]
                self._add(name, each, items, cache_type, length, requests)

    def add_completions(
        self, name: str, model: Judge, prompts: Items, schema: Schema | None
    ) -> None:
        """Count the requests of a model that generates text."""
        self._add(name, model, prompts, partial(TextCache, schema=schema), _OWN_PROMPT, {})

    def _add(
        self,
        name: str,
        judge: Judge,
        items: Items,
        cache_type: Callable[..., JudgeCache],
        reply_length: int,
        requests: dict[str, set[int]],
    ) -> None:
        """Count the requests that are neither cached nor among another judge's ``requests``."""
        registry.check(judge)
        shared = set[int]().union(*(sent for other, sent in requests.items() if other != name))
        own, version = requests.setdefault(name, set()), None
        if not (registry.is_hosted(judge.model) or judge.is_baseline):
            version = getattr(registry.open_backend(judge), "version", None)
        cached = calls = tokens = 0
        with open_cache() as store:
            cache = cache_type(judge, store, version=version, run=self._runner.name)
            asked = () if judge.is_baseline else in_every_order(judge.rubric, items)
            for query, outcomes in cache.look_up(asked):
                missing = {
                    hash((query.system, query.prompt, repeat))
                    for repeat, (key, outcome) in enumerate(zip(query.keys, outcomes, strict=True))
                    if not (outcome or store.is_batched(key))
                }
                own |= missing
                new = len(missing - shared)
                cached, calls = cached + len(query.keys) - new, calls + new
                tokens += new * estimate_tokens(query.system, query.prompt)
            first = cache.query(next(iter(items)))
        limits = self._runner.limits
        written = calls * min(reply_length, judge.max_tokens or reply_length)
        cost = limits.cost(tokens, written, judge.model)
        if limits.price and judge.model.startswith(SCORED):
            cost = 0.0
        if judge.is_function:  # What it sends to a model, if anything, is not known.
            tokens, written, cost = 0, 0, None
        more = Forecast(
            fingerprint=judge.fingerprint,
            items=len(items),
            cached=cached,
            calls=calls,
            input_tokens=tokens,
            output_tokens=written,
            cost=cost,
            system=first.system,
            prompt=first.prompt,
        )
        self.forecasts[name] = self.forecasts[name] + more if name in self.forecasts else more
