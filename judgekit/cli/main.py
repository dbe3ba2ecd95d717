"""The ``judgekit`` command."""

import codecs
import io
import sys
from typing import Any

import click

from judgekit import __version__
from judgekit.cli.calibration import agree, calibrate, demo
from judgekit.cli.judge import cache, judge
from judgekit.cli.rubric import rubric
from judgekit.errors import JudgekitError
from judgekit.report.blocks import printable

_SPELT_OUT = {"κ": "kappa", "α": "alpha", "ε": "epsilon", "±": "+/-"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """For a console whose encoding lacks Greek."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_SPELT_OUT.get(letter, "?") for letter in lacking), error.end


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        codecs.register_error("judgekit", _spell_out)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="judgekit")
        try:
            return super().invoke(ctx)
        except JudgekitError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:  # click would exit 1, which means that a gate failed.
            click.echo("\nInterrupted. Run the same command to resume.", err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="judgekit")
def main() -> None:
    """Find out whether an LLM judge can be trusted. Start with: judgekit demo"""


for command in (agree, cache, calibrate, demo, judge, rubric):
    main.add_command(command)
