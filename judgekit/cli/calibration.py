"""The commands that calibrate, probe and tune a judge."""

from pathlib import Path
from typing import Any

import click

import judgekit
from judgekit.calibration.options import AgreeOptions, CalibrateOptions
from judgekit.cli.command import command, output_file
from judgekit.demo.options import DemoOptions
from judgekit.probing.options import ProbeOptions
from judgekit.tuning.options import TuneOptions


@command(DemoOptions, example="judgekit demo", usual="models html", html=Path("judgekit-demo.html"))
def demo(**keywords: Any) -> Any:
    """See a real judge checked, and changes to one gated, with no key.

    Writes the full reports to judgekit-demo.html, unless --html names another file. --model adds a
    judge of your own, on the bundled gold sets.
    """
    from judgekit.demo.api import demo

    return demo(**keywords)


@command(
    AgreeOptions,
    example="judgekit agree labels.csv --raters ann,bo --judge gpt --cluster user_id",
    usual="raters judges cluster positive by system detail html as_json",
)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
def agree(files: tuple[str, ...], **keywords: Any) -> Any:
    """Measure agreement in any table of labels.

    Reads wide or long CSV, TSV, Excel, Parquet, JSON and JSON Lines, TREC qrels, gold sets, and the
    exports of Label Studio, MLflow, Phoenix, DeepEval, Inspect AI, promptfoo, MTurk and Prodigy; -
    is standard input. A Label Studio project's address serves too. Several files are joined on
    item. Whatever is not given is inferred, and the report says what was.
    """
    return judgekit.agree(files, **keywords)


@command(
    CalibrateOptions,
    example="judgekit calibrate natural-integration --model baseline/overlap",
    usual="models rubric judges raters cluster dry_run save html as_json",
)
@click.argument("gold", nargs=-1, required=True, metavar="GOLD...")
def calibrate(gold: tuple[str, ...], **keywords: Any) -> Any:
    """Run judges over labelled items, and say whether to trust them.

    GOLD is a table with the items' text and labels, a gold set's folder, or the name of a bundled
    set: natural-integration, content-match or memory-moments. A Label Studio project's address
    serves too.
    """
    return judgekit.calibrate(gold, **keywords)


@command(
    ProbeOptions,
    example="judgekit probe items.csv --judge judge.toml --max-items 30",
    usual="judge rubric model probes max_items dry_run html as_json",
)
@click.argument("items", nargs=-1, required=True)
def probe(items: tuple[str, ...], **keywords: Any) -> Any:
    """Find a judge's blind spots, with no labels.

    It changes the items of a table or gold set in ways whose right effect is known. That takes up
    to 13 judgements an item, which --dry-run counts. Exits with 0 whatever it finds.
    """
    return judgekit.probe(items, **keywords)


@command(
    TuneOptions,
    example="judgekit tune my-gold --judge judge.toml -o tuned.toml --max-calls 1500",
    usual="output judge rubric model optimiser max_calls dry_run as_json",
    writes=output_file,
)
@click.argument("gold", nargs=-1, required=True, metavar="GOLD...")
def tune(gold: tuple[str, ...], **keywords: Any) -> Any:
    """Improve a judge's guidance and examples with dspy.

    The search sees only the dev split of GOLD. Its best prompt is then gated against the untuned
    judge on the test split. "No improvement shown" is a normal outcome, and exits with 0.
    """
    return judgekit.tune(gold, **keywords)
