"""Writes the parts of the manual that come from the code: the commands, and the limits."""

from collections import defaultdict
from inspect import cleandoc

import click

from judgekit.cli.command import OWN
from judgekit.cli.main import JOBS, main
from judgekit.data.rubric import MAX_CRITERIA
from judgekit.data.scale import MAX_LEVELS
from judgekit.dataset.systems import MAX_SYSTEMS
from judgekit.formats import limits
from tests.support.shared import ROOT

COMMANDS, INPUT = ROOT / "docs/reference/commands.md", ROOT / "docs/reference/input.md"
INTRODUCTION = """\
Each command lists its own flags, and links to the [shared flags](#shared-flags) that it takes.
Where it rewords one of those, its own wording holds. `make reference` writes this page.\
"""


def pages():
    """The text that each page should have. The table of limits ends its page."""
    before_limits = INPUT.read_text("utf-8").partition("| input | limit |")[0]
    return {COMMANDS: command_reference(), INPUT: before_limits + limits_table()}


def commands(group=main, path=()):
    """Every command that does something, with the words that name it."""
    for word, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*path, word))
        else:
            yield " ".join((*path, word)), command


def command_reference():
    jobs = {job: dict(commands(click.Group(commands=members))) for job, members in JOBS.items()}
    shared = defaultdict(dict)  # calibrate takes every group of shared flags, whole.
    for flag, title, row in _flags(main.commands["calibrate"]):
        shared[title][flag] = row
    listed_under = dict.fromkeys(shared.pop(OWN).values(), "calibrate")
    index = (f"- {job}: {', '.join(map(_link, named))}" for job, named in jobs.items())
    parts = ["# Commands", INTRODUCTION, "\n".join(index)]
    for job, named in jobs.items():
        parts.append(f"## {job}")
        for name, command in named.items():
            parts += _describe(name, command, shared, listed_under)
    parts.append("## Shared flags")
    for title, rows in shared.items():
        parts += [f"### {title}", _listed(rows.values())]
    return "\n\n".join(parts) + "\n"


def _flags(command):
    """Each flag with its section and its row of help."""
    for title, rows in command.sections(click.Context(command, help_option_names=[])).items():
        for row in (row for name, row in rows.items() if name != "help_all"):
            yield row[0].split()[0].rstrip(","), title, row


def _describe(name, command, shared, listed_under):
    """A command's section. ``listed_under`` has the command that lists each row."""
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    yield f"### {name}"
    yield from [f"`judgekit {name} {' '.join(arguments)}`"] if arguments else []
    yield click.formatting.wrap_text(cleandoc(command.help), 100, preserve_paragraphs=True)
    group_of = {row: title for title, rows in shared.items() for row in rows.values()}
    own, borrowed, taken = [], defaultdict(list), defaultdict(list)
    for flag, _, row in _flags(command):
        if row in group_of:
            taken[group_of[row]].append(flag)
        elif listed_under.setdefault(row, name) == name:
            own.append(row)
        else:
            borrowed[listed_under[row]].append(flag)
    yield from [_listed(own)] if own else []
    every = {flag for flag, _, _ in _flags(command)}
    lines = [f"As for {_link(other)}: {_code(flags)}." for other, flags in borrowed.items()]
    if groups := [_part_of(t, rows, taken[t], every) for t, rows in shared.items() if taken[t]]:
        lines.append(f"Shared flags: {'; '.join(groups)}.")
    yield from ["\n".join(lines)] if lines else []


def _part_of(title, group, taken, every):
    """Name the flags that a command takes from a group or, if fewer, those that it lacks."""
    lacking = [flag for flag in group if flag not in every]
    if len(taken) <= max(len(lacking), 1):
        return ", ".join(_link(title, f"`{flag}`") for flag in taken)
    return _link(title.lower()) + (f" except {_code(lacking)}" if lacking else "")


def _link(heading, text=""):
    return f"[{text or heading}](#{heading.lower().replace(' ', '-')})"


def _code(flags):
    return ", ".join(f"`{flag}`" for flag in flags)


def _listed(rows):
    formatter = click.HelpFormatter(width=100)
    formatter.write_dl(list(rows))
    return f"```\n{formatter.getvalue()}```"


def limits_table():
    size = limits.format_size
    rows = {
        "a file or pipe, or a streamed line or row group": size(limits.MAX_BYTES),
        "a table": f"{limits.MAX_CELLS:,} cells, {limits.MAX_COLUMNS:,} columns",
        "a workbook": f"{limits.MAX_WORKBOOK_CELLS:,} cells, "
        f"{size(limits.MAX_WORKBOOK_BYTES)} unpacked",
        "an Inspect `.eval` log": f"{size(limits.MAX_LOG_BYTES)} unpacked",
        "a TOML file": size(limits.MAX_TOML_BYTES),
        "JSON or TOML nesting": f"{limits.MAX_DEPTH} levels",
        "raters": f"{limits.MAX_RATERS:,}",
        "systems": f"{MAX_SYSTEMS:,}",
        "levels of a scale": MAX_LEVELS,
        "criteria": MAX_CRITERIA,
    }
    return "| input | limit |\n|---|---|\n" + "".join(f"| {k} | {v} |\n" for k, v in rows.items())


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
