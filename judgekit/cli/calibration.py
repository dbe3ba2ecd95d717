"""The commands that calibrate a judge."""

from pathlib import Path
from typing import Any

import click

from judgekit.cli import flags
from judgekit.cli.output import Output

_model = click.option(
    "--model",
    "models",
    multiple=True,
    metavar="MODEL",
    help="baseline/overlap, baseline/similarity or local/HUB_NAME_OR_FOLDER. May be repeated.",
)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@flags.table
@flags.decision
@flags.result
def agree(files: tuple[str, ...], **options: Any) -> None:
    """Measure agreement in any table of labels.

    Reads wide or long CSV, TSV, JSON and JSON Lines, TREC qrels and gold sets. Several files are
    joined on item. Whatever is not given is inferred, and the report says what was.
    """
    from judgekit.workflows.agree import agree
    from judgekit.workflows.telling.summary import next_step

    output = Output.take_from(options, [*files, *options["judges"]])
    result = agree(files, **options)
    output.show(result, next_step(result.analysis))


@click.command()
@click.argument("gold", nargs=-1, required=True, metavar="GOLD...")
@click.option("--rubric", metavar="NAME_OR_FILE", help="The question. [default: a gold set's own]")
@_model
@click.option(
    "--map",
    multiple=True,
    callback=flags.pairs,
    metavar="SLOT=COL",
    help="Fill a slot from a column.",
)
@click.option(
    "--fit-threshold", is_flag=True, help="Fit thresholds for every judge, not only baselines."
)
@click.option("--save", type=Path, metavar="FILE.toml", help="Save the judge, with its thresholds.")
@click.option("--verdicts", type=Path, metavar="FOLDER", help="Write each judge's verdicts there.")
@flags.table
@flags.decision
@flags.result
def calibrate(gold: tuple[str, ...], **options: Any) -> None:
    """Run judges over labelled items, and say whether to trust them.

    GOLD is a table with the items' text and labels, a gold set's folder, or the name of a bundled
    set: natural-integration or content-match.
    """
    from judgekit.workflows.calibrate import calibrate
    from judgekit.workflows.telling.summary import next_step

    output = Output.take_from(options, [*gold, *options["judges"], options["rubric"] or ""])
    result = calibrate(gold, **options)
    output.show(result, next_step(result.analysis))


@click.command()
@_model
@flags.result
def demo(**options: Any) -> None:
    """Calibrate three judges on the bundled gold, with no key.

    Writes judgekit-demo.html, unless --html names another file.
    """
    from judgekit.workflows.demo import demo

    options["html"] = options["html"] or Path("judgekit-demo.html")
    output = Output.take_from(options)
    output.show(demo(**options), "run judgekit agree on a table of your own labels")
