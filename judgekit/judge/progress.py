"""A run's progress, on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from judgekit.judge.limits import Usage

_BAR_EVERY, _LINE_EVERY = 0.1, 30


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # A live bar moves down to make room.


class Meter:
    def __init__(self, bar: Progress, name: str, total: int, usage: Usage) -> None:
        self._bar, self._name, self._total, self._usage = bar, name, total, usage
        self._task = bar.add_task(name, total=total, facts="")
        self._every = _LINE_EVERY if bar.disable else _BAR_EVERY
        self._done = self._failed = 0
        self._shown = monotonic()

    def advance(self, *, failed: bool) -> None:
        self._done += 1
        self._failed += failed
        if monotonic() - self._shown >= self._every:
            self._show()

    def _show(self) -> None:
        self._shown = monotonic()
        self._bar.update(self._task, completed=self._done)
        task, tokens = self._bar.tasks[0], self._usage.input_tokens + self._usage.output_tokens
        rate = task.speed or self._done / (task.elapsed or 1)
        facts = f"{rate:,.1f}/s, {self._failed:,} failed, {tokens:,} tokens"
        self._bar.update(self._task, facts=facts)
        if self._bar.disable:
            left = (self._total - self._done) / rate / 60
            say(f"{self._name}: {self._done:,}/{self._total:,}, {facts}, {left:,.0f} min left")


@contextmanager
def meter(name: str, total: int, usage: Usage) -> Iterator[Meter]:
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        MofNCompleteColumn(),
        TextColumn("{task.fields[facts]},"),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bar:
        yield Meter(bar, name, total, usage)
