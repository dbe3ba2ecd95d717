"""Rounds that are labelled until decided."""

import json
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.support.annotating import Desk, fill, new, number_of, pool, records, refusal, truthful
from tests.support.helpers import run, run_json, write

pytestmark = pytest.mark.slow
JUDGES = ("--baseline", "old", "--candidate", "new")


def judged_pool(breaks=0.03, mends=0.07, size=1500):
    """The baseline errs on 15% of items. The candidate mends some of those, and breaks others."""
    table, luck = pool(size).drop(columns=["user", "oracle"]), np.random.default_rng(1).random(size)
    wrong = {"old": luck < 0.15, "new": (luck >= mends) & (luck < 0.15 + breaks)}
    for name, errs in wrong.items():
        table[name] = np.where((table["truth"] == "yes") ^ errs, "yes", "no")
    table.drop(columns="truth").to_csv("pool.csv")
    return table


def start(*flags, annotators="ann,bo"):
    created = new("first", "--until-decided", "--gold", "gold", *flags, annotators=annotators)
    run_json("round", "push", "first", "--sheets")
    return created


def label(rows, answer=truthful, who=("ann", "bo")):
    for name in who:
        fill(f"first/sheets/{name}.xlsx", answer, rows)
    return run_json("round", "status", "first")


def order():
    places = pd.read_csv("first/frame.csv", index_col="item")["place"]
    return list(places[places > 0].sort_values().index)


def gate(*arguments):
    return json.loads(run("gate", *arguments, "--json").stdout)


def text(*arguments):
    return " ".join(run(*arguments).output.split())


def test_what_the_labels_and_the_pool_have_in_common_is_noted_once():
    table = judged_pool(size=100)
    table.rename(columns={"truth": "ann"}).head(30).to_csv("labels.csv")
    created = new("first", "--until-decided", "--labels", "labels.csv", *JUDGES)
    assert created["notes"].count("Inferred --item id.") == 1


def test_annotators_take_turns_down_the_queue_and_see_no_verdict():
    judged_pool()
    assert start(*JUDGES, annotators="ann,bo,cy")["items"] == 400
    place, tops = {item: at for at, item in enumerate(order())}, []
    for path in Path("first/sheets").glob("*.xlsx"):
        header, *rows = openpyxl.load_workbook(path)["Items"].iter_rows(values_only=True)
        places = [place[f"case-{number_of(row[2])}"] for row in rows]
        assert places == sorted(places)
        assert not {"old", "new", "place"} & {*header}
        tops += places[:7]
    assert sorted(tops) == list(range(21))


@pytest.mark.parametrize(("breaks", "mends", "decision"), [(0.03, 0.07, "pass"), (0.15, 0, "fail")])
def test_status_says_when_to_stop_and_the_gold_set_agrees(breaks, mends, decision):
    table = judged_pool(breaks, mends)
    start(*JUDGES, "--margin", 0.08)
    assert label(4)["labelling"]["next_look"] == 20
    again = ["round", "new", "second", "pool.csv", "--rubric", "helpful.toml", "--gold", "gold"]
    assert "Close it first" in refusal(*again, "--annotators", "cy")
    assert "not yet done" in refusal("round", "close", "first")
    status = label(43)
    assert status["decision"] == decision
    assert "decided: stop" in text("round", "status", "first")[:150]

    assert run_json("round", "close", "first")["items"] == 86
    gated = gate("gold", *JUDGES)
    assert (gated["decision"], gated["criteria"]["margin"]) == (decision, 0.08)
    assert gated["labelling"].items() <= status["labelling"].items()
    design = pd.read_csv("gold/design.csv", index_col="item")
    weights, flipped = 1 / design["inclusion"], table["old"] != table["new"]
    assert weights.sum() == pytest.approx(len(table))
    assert weights[flipped[design.index]].sum() == pytest.approx(flipped.sum(), rel=0.5)


def test_label_studio_serves_the_queue_in_order(server):
    judged_pool(0.2, 0)
    ann = "ann@example.com"
    server.account(ann)
    new("first", "--until-decided", *JUDGES, "--max-labels", 40, annotators=ann)
    desk = Desk(server, ann, run_json("round", "push", "first")["annotators"]["ann"]["at"])
    assert desk.client.projects.get(desk.project).sampling == "Sequential sampling"
    assert [f"case-{number_of(task.data['text_2'])}" for task in desk.tasks()] == order()
    desk.label_all()
    assert run_json("round", "status", "first")["decision"] == "fail"


def test_a_task_that_is_handed_over_does_not_wait_behind_the_others(server):
    judged_pool(0.2, 0)
    ann, bo = "ann@example.com", "bo@example.com"
    server.account(ann), server.account(bo)
    new("first", "--until-decided", *JUDGES, "--max-labels", 6, annotators=f"{ann},{bo}")
    pushed = run_json("round", "push", "first")["annotators"]
    stuck = Desk(server, bo, pushed["bo"]["at"]).tasks()[0]
    item = f"case-{number_of(stuck.data['text_2'])}"
    assigned = run_json("round", "assign", "first", "--to", "ann", "--items", item)
    urgent = Desk(server, ann, assigned["annotators"]["ann"]["at"])
    assert [task.data["text_2"] for task in urgent.tasks()] == [stuck.data["text_2"]]
    assert run_json("round", "push", "first")["annotators"]["ann"]["sent"] == 0
    urgent.label_all()
    assert run_json("round", "pull", "first")["new"] == 1


def test_an_undecided_queue_forecasts_a_range():
    judged_pool(0.055, 0.045)
    start(*JUDGES, "--margin", 0.06)
    found = label(21)["labelling"]
    low, high = found["more_labels"]
    assert (found["looks_used"], found["unbroken_start"], found["next_look"]) == (3, 42, 60)
    assert 18 <= low < high


def test_a_skipped_item_holds_the_queue_until_someone_labels_it():
    judged_pool()
    start(*JUDGES)
    hard = order()[2]
    status = label(40, lambda r: "skip" if f"case-{number_of(r)}" == hard else truthful(r))
    (gap,) = status["labelling"]["held_up_by"]
    assert (status["decision"], gap["item"], gap["skipped"]) == ("inconclusive", hard, True)

    run_json("round", "close", "first", "--partial")
    assert gate("gold", *JUDGES)["decision"] == "inconclusive"

    printed = run("round", "status", "first").output
    (assign,) = (line for line in printed.splitlines() if "judgekit round assign" in line)
    run_json(*shlex.split(assign.replace("NAME", "cy"))[1:])
    assert label(None, who=["cy"])["decision"] == "pass"
    run_json("round", "close", "first")
    assert gate("gold", *JUDGES)["decision"] == "pass"


def test_a_queue_does_not_pass_a_candidate_that_differs_where_it_did_not_look():
    table = judged_pool(0, 0.03).drop(columns="truth")
    start(*JUDGES)
    assert label(10)["decision"] == "pass"
    run_json("round", "close", "first")
    is_broken = ~table.index.isin(order()) & (np.arange(len(table)) % 3 == 0)
    verdicts = table["new"].mask(is_broken, table["new"].map({"yes": "no", "no": "yes"}))
    verdicts.loc[order()[:20]].rename("third").to_csv("third.csv")
    gated = gate("gold", "--baseline", "old", "--candidate", "third.csv")
    assert gated["decision"] == "inconclusive"
    assert "--until-decided" in gated["commands"][0]
    verdicts.to_csv("new.csv")
    assert gate("gold", "--baseline", "old", "--candidate", "new.csv")["decision"] != "pass"
    assert run_json("agree", "gold", "--judge", "new")["judges"]["new"]["decision"] != "pass"


def test_a_decision_follows_revised_labels_and_stands_when_a_round_is_added():
    table = judged_pool()
    start(*JUDGES)
    assert label(40)["decision"] == "pass"
    revised = label(40, lambda r: table["old"].iloc[number_of(r)])
    assert (revised["decision"], revised["labelling"]["withdrawn_decision"]) == ("fail", "pass")
    assert label(40)["decision"] == "pass"
    run_json("round", "close", "first")
    assert gate("gold", *JUDGES)["decision"] == "pass"

    new("second", "--gold", "gold", *JUDGES, "--size", 20)
    run_json("round", "push", "second", "--sheets")
    for path in Path("second").glob("sheets/*.xlsx"):
        fill(path)
    run_json("round", "close", "second")
    assert run_json("round", "status", "first")["decision"] == "pass"
    assert "labelling" not in gate("gold", *JUDGES)


@pytest.mark.parametrize(("wrong", "decision"), [(0.01, "pass"), (0.4, "fail")])
def test_a_calibration_is_labelled_twice_at_random(wrong, decision):
    table = judged_pool()
    errs = np.random.default_rng(2).random(len(table)) < wrong
    table["bot"] = np.where((table["truth"] == "yes") ^ errs, "yes", "no")
    table.drop(columns="truth").to_csv("pool.csv")
    start("--judge", "bot", "--max-labels", 150)
    label(115, lambda r: "no" if number_of(r) % 5 == 0 else truthful(r), who=["ann"])
    status = label(115, who=["bo"])
    assert status["decision"] == decision
    assert run_json("round", "close", "first")["effective_items"] == 115
    agreed = run_json("agree", "gold")
    assert agreed["judges"]["bot"]["decision"] == decision
    assert agreed["judges"]["bot"]["checks"][0]["confidence"] > 0.97


def test_a_calibration_runs_its_judge_on_the_queue_alone():
    judged_pool()
    write("bot.py", 'def grade(reply):\n    return "yes" if "mend" in reply else "no"\n')
    start("--judge", "bot.py:grade", "--max-labels", 60)
    assert {row["item"] for row in records("first/verdicts/grade.jsonl")} == {*order()}
    label(None)
    run_json("round", "close", "first")
    assert run_json("agree", "gold", "--judge", "bot.py:grade")["labelling"]["labels_used"] == 60


def test_a_policy_gives_the_judges_and_the_rules():
    table = judged_pool()
    table["ann"] = table.pop("truth").where(np.arange(len(table)) < 12)
    table.to_csv("pool.csv")
    run_json("gate", "pool.csv", *JUDGES, "--margin", "20%", "--raters", "ann", "--init")
    start(annotators="ann")
    assert label(110, who=["ann"])["decision"] == "pass"
    run_json("round", "close", "first")
    policy = Path("judgekit-gate.toml")
    policy.write_text(policy.read_text().replace('"pool.csv"', '"gold"'))
    gated = gate()
    assert (gated["decision"], gated["labelling"]["labels_reused"]) == ("pass", 12)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--until-decided"], "one decision"),
        (["--until-decided", "--judge", "old", "--judge", "new"], "one decision"),
        (["--until-decided", "--judge", "old", "--max-shift", 0.1], "is for a gate"),
        (["--until-decided", *JUDGES, "--per-person", 2], "--per-person has no use"),
        (["--until-decided", *JUDGES, "--raters", "system", "--gold", "gold"], "not on the scale"),
        ([*JUDGES, "--margin", 0.2], "--margin needs --until-decided"),
    ],
)
def test_refusals_leave_nothing_behind(flags, message):
    judged_pool(size=60)
    command = ["round", "new", "first", "pool.csv", "--rubric", "helpful.toml", "--annotators", "a"]
    assert message in refusal(*command, *flags)
    assert not [*Path().glob("first*/*"), *Path().glob("gold/*")]
