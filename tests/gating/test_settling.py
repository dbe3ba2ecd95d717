"""The whole loop: an inconclusive decision, the one command that it prints, and an answer."""

import json
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.annotating import fill, pool, truthful
from tests.support.helpers import run, run_json, write

pytestmark = pytest.mark.slow
JUDGES = ["--baseline", "old", "--candidate", "new"]


def decide(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def judged(breaks=0.04, mends=0.06, size=2000, labelled=30):
    table, luck = pool(size), np.random.default_rng(1).random(size)
    errs = {"old": luck < 0.15, "new": (luck >= mends) & (luck < 0.15 + breaks)}
    for name, wrong in errs.items():
        table[name] = np.where((table["truth"] == "yes") ^ wrong, "yes", "no")
    table["ann"] = table["truth"].where(np.arange(size) < labelled)
    return table[["request", "reply", "old", "new", "ann"]]


def settle(found, rows=None, answer=fill, **placeholders):
    """Run the printed command, label the round, and close it. Return what status decided."""
    (command,) = found["commands"]
    words = [placeholders.get(word, word) for word in shlex.split(command)[1:]]
    run_json(*words)
    run_json("round", "push", words[2], "--sheets")
    for path in Path(words[2]).glob("sheets/*.xlsx"):
        answer(path, rows=rows)
    status = run_json("round", "status", words[2])
    run_json("round", "close", words[2])
    return status["decision"]


def test_a_plain_table_needs_nothing_but_the_command():
    table = judged()
    table.assign(new_thoughts="I say " + table["new"] + " of: " + table["reply"]).to_csv(
        "labels.csv"
    )
    found = decide("gate", "labels.csv", *JUDGES, "--margin", 0.12, "--looks", 2)
    assert settle(found, rows=150) == "pass"
    assert list(pd.read_excel("round-1/sheets/ann.xlsx"))[1:-2] == ["request", "reply"]
    gated = decide("gate", "gold", *JUDGES)
    assert (gated["decision"], gated["criteria"]["margin"]) == ("pass", 0.12)
    assert gated["labelling"]["labels_reused"] == 30


@pytest.mark.parametrize(("breaks", "mends", "decision"), [(0.05, 0.05, "pass"), (0.12, 0, "fail")])
def test_the_labels_are_apart_from_the_pool_and_the_verdicts_in_files(breaks, mends, decision):
    table = judged(breaks, mends)
    for name in ("old", "new"):
        rows = [
            {"item": item, "label": label, "status": "ok", "fingerprint": name}
            for item, label in table.pop(name).items()
        ]
        write(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
    table[:30].to_csv("labels.csv")
    table[30:].drop(columns="ann").to_csv("pool.csv")
    judges = ["--baseline", "old.jsonl", "--candidate", "new.jsonl"]
    found = decide("gate", "labels.csv", *judges)
    assert settle(found, UNLABELLED_ITEMS="pool.csv") == decision
    assert decide("gate", "gold", *judges)["decision"] == decision


def test_a_pool_with_no_labels():
    judged().drop(columns="ann").to_csv("pool.csv")
    assert settle(decide("gate", "pool.csv", *JUDGES), rows=75) == "pass"


def test_a_long_table_of_criteria():
    table = judged().reset_index().melt(["id", "request", "reply"], var_name="rater").dropna()
    table = pd.concat(table.assign(criterion=name) for name in ("useful", "kind"))
    table.rename(columns={"value": "label"}).to_csv("labels.csv", index=False)

    def both(path, rows):
        sheet = pd.read_excel(path)
        said = np.where(sheet["reply"].str.contains("mend"), "yes", "no")
        sheet.assign(useful=said, kind=said).to_excel(path, index=False)

    found = decide("gate", "labels.csv", *JUDGES, "--criterion", "criterion", "--item", "id")
    assert settle(found, answer=both) == decide("gate", "gold", *JUDGES)["decision"] == "pass"


def test_a_calibration_prints_it_too():
    table = judged(0, 0.03, labelled=25).drop(columns="old")
    table.assign(bo=table["ann"]).to_csv("labels.csv")
    found = run_json("agree", "labels.csv", "--judge", "new", "--margin", 0.42)
    assert found["judges"]["new"]["decision"] == "inconclusive"
    assert settle(found) == run_json("agree", "gold")["judges"]["new"]["decision"] == "pass"


@pytest.mark.parametrize("verb", ["gate", "agree"])
@pytest.mark.parametrize("system", ["bot", "bot,rival"])
def test_the_command_keeps_the_systems_and_their_prompts(verb, system):
    table, answer = judged(), fill
    table.insert(0, "id", np.arange(len(table)) // 2)
    table["bot"] = np.tile(["x", "y"], len(table) // 2)
    if "," in system:
        spelt = {"yes": "1", "no": "2"}
        table = table.assign(rival="z").replace(dict.fromkeys(["old", "new", "ann"], spelt))
        answer = partial(fill, answer=lambda reply: spelt[truthful(reply)])
    table.to_csv("labels.csv", index=False)
    judges = JUDGES if verb == "gate" else ["--judge", "new", "--min-kappa", 0.62]
    found = decide(verb, "labels.csv", *judges, "--raters", "ann", "--system", system)
    assert settle(found, answer=answer) == "pass"
    again = decide(verb, "gold", *judges)
    scores = (again if verb == "gate" else again["judges"]["new"])["systems"]["scores"]
    assert {*scores} == ({"x", "y", "z"} if "," in system else {"x", "y"})
    assert pd.read_csv("gold/frames/round-1.csv")["prompt"].nunique() == 1000
