"""Writes docs/reference/commands.md from the commands' own help."""

from inspect import cleandoc

import click

from judgekit.cli.command import OWN
from judgekit.cli.main import JOBS, main
from tests.support.shared import ROOT

PAGE = ROOT / "docs/reference/commands.md"


def commands(group=main, path=()):
    """Every command that does something, with the words that name it."""
    for word, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*path, word))
        else:
            yield " ".join((*path, word)), command


def sections(command):
    found = command.sections(click.Context(command, help_option_names=[]))
    return {
        title: [row for name, row in rows.items() if name != "help_all"]
        for title, rows in found.items()
    }


def listed(rows):
    formatter = click.HelpFormatter(width=100)
    formatter.write_dl(rows)
    return f"```\n{formatter.getvalue()}```"


def describe(name, command, shared):
    usage = " ".join(command.collect_usage_pieces(click.Context(command)))
    help_ = click.formatting.wrap_text(cleandoc(command.help), 100, preserve_paragraphs=True)
    found, also = sections(command), []
    own = found.pop(OWN)
    for title, rows in found.items():
        own += [row for row in rows if row not in shared.get(title, ())]
        if title not in shared:
            continue
        lacking = [flag.split()[0] for flag, _ in shared[title] if flag not in dict(rows)]
        link = f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
        also.append(link + (f" (but not `{'`, `'.join(lacking)}`)" if lacking else ""))
    yield from (f"### {name}", f"`judgekit {name} {usage}`", help_)
    yield from [listed(own)] if own else []
    yield from [f"It also takes the flags for {'; '.join(also)}."] if also else []


def render():
    shared = sections(main.commands["calibrate"])
    del shared[OWN]
    parts = ["# Commands", "`make reference` writes this page from each command's `--help-all`."]
    for job, members in JOBS.items():
        parts.append(f"## {job}")
        for name, command in commands(click.Group(commands=members)):
            parts += describe(name, command, shared)
    parts.append("## Shared flags")
    for title, rows in shared.items():
        parts += [f"### {title}", listed(rows)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
