"""What a gate writes: its reports, its looks and the commands to run next."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import judgekit
from tests.support.gating import alike, cells, check, command, gate, verdict_file
from tests.support.helpers import run, words, write
from tests.support.shared import ROOT

SECRET = "a private remark about kayaks"


@pytest.mark.slow
def test_text_stays_out_of_what_is_shared_unless_asked_for():
    frame = alike(40).assign(reply=SECRET)
    files = "--markdown", "gate.md", "--junit", "gate.xml", "--html", "gate.html"
    printed = command(frame, *files, "--json").output
    for text in (printed, *(Path(name).read_text("utf-8") for name in ("gate.md", "gate.xml"))):
        assert "i36" in text
        assert SECRET not in text
    assert SECRET in Path("gate.html").read_text("utf-8")
    assert SECRET in command(frame, *files, "--json", "--show-text").output
    markdown = Path("gate.md").read_text("utf-8")
    assert SECRET in markdown
    assert re.search(r"judgekit round new.*Broken \(2\).*i36.*Fixed \(2\).*i37", markdown, re.S)


@pytest.mark.parametrize(
    ("frame", "flags", "tag"),
    [
        (alike(1000), [], "system-out"),
        (cells(yyn=30, nny=30, yyy=9), [], "failure"),
        (alike(40), [], "failure"),
        (alike(40), ["--inconclusive", "warn"], "skipped"),
        (cells(yyy=9, nnn=9, yyx=9), [], "error"),
        (alike(40), ["--cluster", "nobody"], "error"),
    ],
)
def test_junit_fails_just_when_the_command_does(frame, flags, tag):
    result = command(frame, "--junit", "gate.xml", *flags)
    (suite,) = ElementTree.parse("gate.xml").getroot()
    assert (suite[0].get("name"), suite[0][0].tag) == ("decision", tag)
    for key, name in (("failures", "failure"), ("errors", "error"), ("tests", "testcase")):
        assert int(suite.get(key)) == len([*suite.iter(name)])
    assert bool(result.exit_code) == (suite.get("failures") + suite.get("errors") != "00")


def test_ids_and_slices_stay_text_in_xml():
    frame = alike(40).assign(topic='</testcase>"\x1b\uffff&')
    frame["item"] += "<b>\x07]]>"
    xml = judgekit.gate(frame, baseline="old", candidate="new", by="topic").to_junit()
    cases = [*ElementTree.fromstring(xml.encode()).iter("testcase")]
    assert "i36<b>" in cases[0][0].text
    assert '</testcase>"' in cases[-1].get("name")


@pytest.mark.slow
def test_assert_passed_gives_the_reasons():
    sides = {"baseline": "old", "candidate": "new"}
    assert judgekit.gate(alike(1000), **sides).assert_passed() is None
    with pytest.raises(AssertionError, match=r"(?s)inconclusive.*margin.*round new"):
        judgekit.gate(alike(40), **sides).assert_passed()
    with pytest.warns(UserWarning, match="inconclusive"):
        judgekit.gate(alike(40), **sides, inconclusive="warn").assert_passed()


@pytest.mark.parametrize("confidence", [0.9, 0.95])
def test_a_tested_figure_has_one_interval_throughout_the_report(confidence):
    frame = pd.concat([alike(80), cells(yyx=1).assign(item="failed")])
    frame["topic"] = ["law", "art", "law"] * 27
    options = {"by": "topic", "min_recall": 0.5, "max_shift": 0.3, "confidence": confidence}
    result = judgekit.gate(frame, baseline="old", candidate="new", **options)
    report, figures = result.to_markdown().replace("\\", ""), result.to_dict()
    for row, column, name, scale, level in (
        ("κ", 3, "difference", 1, "90"),
        ("recall", 2, "recall", 100, "90"),
        ("rate of yes", 3, "shift in the rate of yes", 100, "90"),
        ("art", 3, "difference in topic art", 1, "97.5"),
    ):
        line = next(line for line in report.splitlines() if line.startswith(f"| {row} |"))
        mark = "" if float(level) == 100 * confidence else f" at {level}%"
        cell = line.split(" | ")[column]
        ends = re.fullmatch(rf"\S+ \[(\S+), (\S+)\]{mark}( \|)?", cell).group(1, 2)
        decided = check(figures, name)["estimate"]
        expected = [decided["low"], decided["high"]]
        assert [float(end) / scale for end in ends] == pytest.approx(expected, abs=0.0051)


def test_the_next_commands_can_be_pasted():
    frame = alike(80).rename(columns={"human": "Lee, Ann", "new": "it's $new"})
    frame.to_csv("my labels.csv", index=False)
    flags = (
        "my labels.csv",
        "--baseline",
        "old",
        "--candidate",
        "it's $new",
        "--raters",
        '"Lee, Ann"',
    )
    found = json.loads(run("gate", *flags, "--json").stdout)
    printed = run("gate", *flags).output.splitlines()[-1].strip()
    assert [printed] == found["commands"]
    words = shlex.split(printed)
    assert dict(zip(words[6::2], words[7::2], strict=True)) == {
        "--baseline": "old",
        "--candidate": "it's $new",
        "--labels": "my labels.csv",
        "--gold": "gold",
        "--raters": '"Lee, Ann"',
        "--annotators": "A",
    }


def _gold(*compared):
    frame, card = alike(80), 'labelled_by = "human"\nscale = "binary"\nlevels = ["no", "yes"]\n'
    card += 'rubric = "natural-integration"\n'
    for n, pair in enumerate(compared):
        card += f'[[rounds]]\nid = "{n}"\nname = "r{n}"\nitems = 1\ndrawn = ""\ncompared = {pair}\n'
    write("gold/gold.toml", card)
    frame[["item"]].assign(inclusion=1).to_csv("gold/design.csv", index=False)
    ratings = frame[["item"]].assign(rater="ann", label=frame["human"])
    ratings.to_csv("gold/ratings.csv", index=False)
    verdict_file("gold/verdicts/old.jsonl", frame["item"], frame["old"])
    verdict_file("gold/verdicts/new.jsonl", frame["item"], frame["new"], "f00d")
    return "gold"


@pytest.mark.parametrize(
    ("rounds", "look"),
    [
        ([[]], 1),
        ([["old", "f00d"]], 1),
        ([[], ["old", "f00d"]], 2),
        ([["old", "f00d"], ["old", "beef"], [], ["old", "f00d"], ["f00d", "old"]], 3),
    ],
)
def test_looks_are_counted_from_the_rounds_drawn_for_this_comparison(rounds, look):
    found = gate(_gold(*rounds), looks=3)
    assert found["look"] == look
    assert check(found, "difference")["confidence"] == pytest.approx(1 - 0.1 / 3)
    (drawing,) = found["commands"]
    assert "--until-decided --baseline old --candidate new --gold gold --looks 3" in drawing


def test_a_look_past_the_plan_is_stricter_and_says_so():
    first, late = (check(gate(alike(400), look=n), "difference")["estimate"] for n in (1, 3))
    assert late["low"] < first["low"]
    assert "look 3, past the 1 planned" in words(command(alike(400), "--look", 3))


@pytest.mark.parametrize("page", ["ci.md", "recheck.md"])
def test_the_workflows_in_the_manual_pass_actionlint(page):
    program = os.environ.get("ACTIONLINT") or shutil.which("actionlint")
    if not program:
        pytest.skip("needs actionlint, on the PATH or named by ACTIONLINT")
    manual = (ROOT / "docs/gating" / page).read_text("utf-8")
    (workflow,) = re.findall(r"```yaml\n(.*?)```", manual, re.S)
    linted = subprocess.run([program, write("gate.yml", workflow)], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")
    (line,) = re.findall(r"run: (judgekit gate.*)", workflow)
    assert "there is no policy" in words(run(*shlex.split(line)[1:]))
