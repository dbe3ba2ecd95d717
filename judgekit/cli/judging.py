"""The commands that put a judge to work, and those for its rubrics and its cache."""

import shlex
from pathlib import Path
from typing import Any

import click

import judgekit
from judgekit.cli.command import Group, command, output_file
from judgekit.estimation.options import EstimateOptions
from judgekit.judge.options import JudgeItemsOptions


@command(
    JudgeItemsOptions,
    example="judgekit judge items.csv --judge judge.toml -o verdicts.jsonl",
    usual="output judges rubric models map dry_run concurrency max_calls",
    writes=output_file,
)
@click.argument("items")
def judge(items: str, **keywords: Any) -> Any:
    """Give every item of a table a verdict.

    Several judges vote as a panel. If it is interrupted, the same command resumes it.
    """
    return judgekit.judge_items(items, **keywords)


@command(
    EstimateOptions,
    example="judgekit estimate labels.csv --judge gpt --raters ann,bo",
    usual="judge raters cluster by system html as_json",
)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
def estimate(files: tuple[str, ...], **keywords: Any) -> Any:
    """Correct a judge's rate or mean by people's labels on a sample.

    The judge has a verdict on every item, and the raters a label on some. FILE is a table or a
    gold set; several are joined on item. With no raters, it gives the uncorrected figure.
    """
    return judgekit.estimate(files, **keywords)


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def rubric(context: click.Context) -> None:
    """List, show and check rubrics, or start your own."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@rubric.command("list")
def list_() -> None:
    """List the bundled rubrics."""
    from judgekit.judge import rubrics
    from judgekit.report import terminal

    terminal.show(rubrics.catalogue())


@rubric.command()
@click.argument("name", metavar="NAME_OR_FILE")
def show(name: str) -> None:
    """Show a rubric as a model reads it."""
    from judgekit.judge import rubrics
    from judgekit.report import terminal

    terminal.show(rubrics.show(name))


@rubric.command()
@click.argument("name", metavar="NAME_OR_FILE")
def check(name: str) -> None:
    """Check a rubric for errors and weak spots."""
    from judgekit.judge import rubrics
    from judgekit.report import terminal

    terminal.show(rubrics.check(name))


@rubric.command()
@click.argument("file", type=Path)
@click.option("--from", "like", metavar="NAME_OR_FILE", help="Copy this rubric, not the template.")
def new(file: Path, like: str | None) -> None:
    """Start a rubric of your own in FILE."""
    from judgekit.judge import rubrics

    path = rubrics.start(file, like)
    click.echo(f"Wrote {path}. Edit it, then run: judgekit rubric check {shlex.quote(str(path))}")


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def cache(context: click.Context) -> None:
    """Show or clear the stored verdicts."""
    if context.invoked_subcommand is None:
        context.invoke(show_cache)


@cache.command("show")
def show_cache() -> None:
    """Show where the cache is, and what it holds."""
    from judgekit.judge.cache_store import describe_cache
    from judgekit.report import terminal

    terminal.show(describe_cache())


@cache.command()
@click.option("--model", metavar="MODEL", help="Only this model's.")
@click.option("--jobs", is_flag=True, help="Forget uncollected batch jobs, and keep the verdicts.")
def clear(model: str | None, jobs: bool) -> None:
    """Remove stored verdicts. Making them again may cost money."""
    from judgekit.judge.cache_store import clear_cache

    click.echo(clear_cache(model, jobs=jobs))
