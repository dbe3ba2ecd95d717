"""One command's dealings with models: its checks, its budget, its dry run and its accounts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

from judgekit.data.judge import Judge, digest
from judgekit.data.options import RunLimits
from judgekit.errors import InputError, plural
from judgekit.judge.backends import registry
from judgekit.judge.cache_store import open_cache
from judgekit.judge.dry_run import DryRun, Preview
from judgekit.judge.outcome import Outcome
from judgekit.judge.progress import Usage, print_status
from judgekit.judge.prompt import Items, Schema, raw_messages_note
from judgekit.judge.runner import Runner, TextGenerator
from judgekit.report.numbers import money


class Session:
    """Runs the judges of one command under one budget.

    Call `check` on every judge before running any, so that no call is spent on a command that
    could not finish, and `close` once the results are safely written.

    ``identity`` says which run this is, such as the command and the file that it writes. It must
    be the same when an interrupted command is run again, since that is how the run resumes.
    """

    def __init__(self, limits: RunLimits, *identity: object) -> None:
        self.runner = Runner(limits, digest(identity))
        self._dry_run = DryRun(self.runner)
        #: What a report should say of how the judges were asked.
        self.notes: list[str] = []

    @property
    def limits(self) -> RunLimits:
        return self.runner.limits

    @property
    def usage(self) -> Usage:
        return self.runner.usage

    def check(self, *judges: Judge, opening: bool = False) -> None:
        """Refuse whatever can be known not to work. A dry run needs no key, and so checks less.

        A model that runs on this machine is opened, and so downloaded, only if ``opening``.
        """
        for judge in judges:
            if self.limits.dry_run:
                registry.check(judge)
            else:
                self.runner.check(judge, opening=opening)

    def check_gives_verdicts(self, *judges: Judge) -> None:
        """As `check`, and refuse too a judge that gives only a score, with no threshold."""
        for judge in judges:
            registry.check_gives_verdicts(judge, "--judge")
            self.check(judge)

    def try_functions(self, work: Sequence[tuple[Judge, Items]]) -> None:
        """Call each function on its first item, so that a wrong return wastes no other's run."""
        for judge, items in work if len({judge.model for judge, _ in work}) > 1 else ():
            if judge.is_function and not self.limits.offline:
                self.outcomes(judge, list(islice(items, 1)))

    def stream(self, judge: Judge, items: Items, emit: Callable[[Outcome], None]) -> None:
        """Call ``emit`` with each item's outcome, in order, and keep none of them."""
        if note := self._note_raw_messages(judge, items):
            print_status(note)
        self.runner.run(judge, items, emit)

    def _note_raw_messages(self, judge: Judge, items: Items) -> str | None:
        """Add the note on messages that are sent as JSON, and return it if it is new."""
        if not (note := raw_messages_note(judge, items)) or note in self.notes:
            return None
        self.notes.append(note)
        return note

    def outcomes(self, judge: Judge, items: Items) -> list[Outcome]:
        """Each item's outcome, in order."""
        outcomes: list[Outcome] = []
        self.stream(judge, items, outcomes.append)
        return outcomes

    def completions(self, model: Judge, prompts: Items, schema: Schema | None) -> list[Outcome]:
        """Free text in place of verdicts: each prompt's reply is its outcome's ``reason``."""
        outcomes: list[Outcome] = []
        self.runner.write(model, prompts, outcomes.append, schema=schema)
        return outcomes

    def text_generator(self, model: Judge) -> TextGenerator:
        """As `completions`, for a caller that needs each reply before it writes the next prompt."""
        return TextGenerator(self.runner, model)

    @contextmanager
    def reserving(self, calls: int) -> Iterator[None]:
        """Hold back so many of ``max_calls`` for whatever follows the block."""
        limits = self.limits
        if limits.max_calls is not None:
            self.runner.limits = replace(limits, max_calls=limits.max_calls - calls)
        try:
            yield
        finally:
            self.runner.limits = limits

    def retry_failed_calls(self) -> None:
        """Have a resumed run ask again wherever a call got no reply."""
        with open_cache() as cache:
            cache.forget_failures(self.runner.name, status="error")

    def close(self) -> None:
        """End the run, so that running the command again retries its failures."""
        self.runner.close()

    def forecast(self, name: str, judge: Judge, items: Items) -> None:
        """In a dry run, count what judging these items would take."""
        self._note_raw_messages(judge, items)
        self._dry_run.add_verdicts(name, judge, items)

    def forecast_completions(
        self, name: str, model: Judge, prompts: Items, schema: Schema | None
    ) -> None:
        """In a dry run, count what `completions` would take."""
        self._dry_run.add_completions(name, model, prompts, schema)

    def preview(self, note: str = "") -> Preview:
        """The result of a dry run: all that was forecast."""
        if not self._dry_run.forecasts:
            raise InputError("there is nothing to ask a model", "Leave out --dry-run")
        return Preview(self._dry_run.forecasts, " ".join(filter(None, [note, *self.notes])))

    def is_broken(self, failed_share: float, max_failed: float) -> bool:
        """Whether too many judgements failed, or some were never asked for."""
        return bool(self.usage.unasked or failed_share > max_failed)

    @property
    def cost(self) -> float | None:
        """What the calls so far cost, or None if a model that used tokens has no price."""
        used = {model: tokens for model, tokens in self.runner.tokens.items() if any(tokens)}
        costs = [self.limits.cost(*tokens, model) for model, tokens in used.items()]
        return sum(filter(None, costs), 0.0) if self.limits.price and None not in costs else None

    def usage_dict(self) -> dict[str, Any]:
        """The calls, tokens and cost so far, for a result's JSON."""
        return asdict(self.usage) | {"cost": self.cost}

    def spending(self) -> str:
        """The calls, tokens and cost so far, as a sentence."""
        usage = self.usage
        return (
            f"Made {plural(usage.calls, 'call')} and replayed {usage.cached:,}, using "
            f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
            + ("." if self.cost is None else f", which cost {money(self.cost)} at your prices.")
        )

    def log_spending(self) -> None:
        """Print `spending` on standard error, so that the report does not vary with the cache."""
        if self.usage.input_tokens:
            print_status(self.spending())
