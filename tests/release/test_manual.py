"""The manual's commands run as they are typed, and print what it shows."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from tests.release import reference, surface
from tests.support.desk import desk
from tests.support.helpers import need_model, run
from tests.support.shared import ROOT, shared

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: `.ci/run` runs make, and tests/annotation runs the studio.
NOT_RUN = ("make ", "judgekit studio", "ssh ", "export ", "pip ", ". ")
PUBLIC = {
    "ni_pilot.jsonl": "data/memuse/ni_pilot.jsonl",
    "result.json": "data/llmbar/GPT-4.Vanilla.result.json",
}


def name(page):
    return page.relative_to(ROOT).as_posix()


def squeezed(text):
    return " ".join(re.sub("─+", "", text).split())


def follow(line, *, scripted):
    """Returns what it printed. Unless the page has a script for it, annotators answer no."""
    program, *arguments = shlex.split(line, comments=True)
    for file in (file for file in PUBLIC if file in line):
        shutil.copy(shared(PUBLIC[file]), file)
    for model in re.findall(r"local/(\S+)", line):
        need_model(model, torch=True)
    if program in ("mkdir", "cd"):
        return {"mkdir": os.makedirs, "cd": os.chdir}[program](arguments[-1]) or ""
    if program == "cp":
        shutil.copy(*arguments)
        return ""
    if program == "python":
        return subprocess.check_output([sys.executable, *arguments], encoding="utf-8")
    assert program == "judgekit"
    sends = arguments[:2] == ["round", "push"] and not scripted
    result = run(*arguments, *["--sheets"] * sends)
    assert result.exit_code in ((0, 1, 3) if arguments[0] == "gate" else (0,)), line + result.output
    for path in Path(arguments[2]).glob("sheets/*.xlsx") if sends else ():
        book = openpyxl.load_workbook(path)
        headings, *rows = book["Items"].iter_rows()
        for row in rows:
            row[-3 if headings[-2].value == "type" else -2].value = "no"
        book.save(path)
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if "```sh" in p.read_text("utf-8")], ids=name)
def test_a_page_can_be_followed(page, monkeypatch):
    text, printed = page.read_text("utf-8"), None
    with desk(monkeypatch):
        for kind, block in re.findall(r"^```(\w+)\n(.*?)^```|^#", text, re.S | re.M):
            if kind == "sh":
                lines = filter(None, block.replace("\\\n", "").splitlines())
                printed = "".join(
                    follow(line, scripted="sums.py" in text)
                    for line in lines
                    if not line.startswith(("#", *NOT_RUN))
                )
            elif kind == "text" and printed is not None:
                assert squeezed(block) in squeezed(printed)
            elif kind == "python" and page.name == "README.md":
                exec(block, {})
            elif not kind:  # What a later section shows is not this one's output.
                printed = None


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("[eg]*/*/README.md"))], ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if heading else ()
        anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
        assert not heading or heading in anchors, f"{file}#{heading}"


def test_the_generated_pages_are_current():
    for page, text in reference.pages().items():
        assert page.read_text("utf-8") == text, "Run: make reference"


@pytest.mark.parametrize("command", "agree calibrate gate estimate judge probe tune plan".split())
def test_the_json_reference_names_every_top_level_key(command):
    paths = json.loads(surface.FILE.read_text("utf-8"))["json"][command].split(", ")
    named = re.findall(r"\w+", (ROOT / "docs/reference/json.md").read_text("utf-8"))
    assert {re.match(r"\w+", path)[0] for path in paths} <= set(named)
