"""What 0.2.0 stored still opens, whole. The samples are synthetic, and are never edited.

A script gave every label, by `truthful` unless a test says otherwise.
"""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from tests.support.annotating import answer, drawn, fill, number_of, records, truthful
from tests.support.helpers import run, run_json, words, write
from tests.support.system_worlds import strengths_by_statsmodels

pytestmark = pytest.mark.slow

GOLD = "helpful-gold"
JUDGES = ("--baseline", "old", "--candidate", "new")


@pytest.fixture(autouse=True)
def _stored(_private_home):
    shutil.copytree(Path(__file__).parent / "stored/0.2.0", ".", dirs_exist_ok=True)


def labels(gold=GOLD):
    return pd.read_csv(f"{gold}/ratings.csv").pivot(index="item", columns="rater", values="label")


def total_weight(gold=GOLD):
    return (1 / pd.read_csv(f"{gold}/design.csv")["inclusion"]).sum()


def truth(file="pool.csv"):
    return pd.read_csv(file, index_col="id")["reply"].map(truthful)


def test_a_gold_set_keeps_its_history_its_guidance_and_its_retired_round():
    history, before = records(f"{GOLD}/history.jsonl"), labels()
    counted = Counter(row["kind"] for row in history if row.get("round") != "pilot")
    assert counted == {"independent": 32, "revised": 8, "agreed": 8, "corrected": 1}
    assert run_json("gold", "describe", GOLD)["kinds"] == counted
    described = words(run("gold", "describe", GOLD))
    for kept in ("Guidance 2 is current", "Its guidance was unclear.", "It does not say how."):
        assert kept in described
    assert run_json("agree", GOLD)["humans"]["kappa"]["value"] == pytest.approx(
        cohen_kappa_score(before["one"], before["two"])
    )

    # A change writes the tables anew from the history.
    item = before["adjudicated"].isna().idxmax()
    other = "no" if truth()[item] == "yes" else "yes"
    run_json("gold", "correct", GOLD, item, other, "--reason", "On second thoughts")
    before.loc[item, "adjudicated"] = other
    assert labels().equals(before)
    assert records(f"{GOLD}/history.jsonl")[:-1] == history
    assert total_weight() == pytest.approx(40)


def test_an_open_round_keeps_its_review_its_withdrawn_tasks_and_its_context():
    """Two got two items wrong and dropped out, and the team has settled one of those."""
    for sheet in ("sheets/one", "sheets/two", "review/consensus"):
        Path(f"second/{sheet}.xlsx").unlink()
    found = run_json("round", "review", "second")
    assert (found["disputed"], found["settled"]) == (2, 1)
    assert "My hose leaks." in Path(found["page"]).read_text("utf-8")
    assert run_json("round", "status", "second")["waiting"] == 4

    fill("second/sheets/three.xlsx")
    run_json("round", "adjudicate", "second", "--to", "four")
    fill("second/sheets/four.xlsx")
    run_json("round", "close", "second")
    added = labels().loc[sorted(drawn("second"))]
    assert added.count().to_dict() == {"one": 6, "two": 2, "three": 4, "adjudicated": 2}
    assert added.eq(truth()[added.index], axis=0).sum().to_dict() == {**added.count(), "two": 0}
    assert (len(labels()), total_weight()) == (22, pytest.approx(40))


def test_a_gold_set_keeps_its_queue_and_decides_at_the_same_look():
    found = run_json("gate", "queue-gold", *JUDGES)
    look = found["labelling"]
    assert (found["decision"], found["items"]) == ("pass", 20)
    assert (look["decided_at_look"], look["look_sizes"]) == (1, [20, 30, 40])

    team = "--annotators", "one", "--labelled-by", "model"
    run_json("round", "new", "more", "judged.csv", "--gold", "queue-gold", "--size", 10, *team)
    run_json("round", "push", "more", "--sheets")
    fill("more/sheets/one.xlsx")
    assert run_json("round", "close", "more")["items"] == 22 + 10
    assert labels("queue-gold")["one"].to_dict().items() <= truth("judged.csv").to_dict().items()


def test_an_open_queue_keeps_its_order_its_rules_and_its_answers():
    places = pd.read_csv("queue/frame.csv", index_col="item")["place"]
    Path("queue/sheets/one.xlsx").rename("one.xlsx")
    assert run_json("round", "status", "queue")["labelled"] == 8

    fill("one.xlsx", rows=30, save_as="queue/sheets/one.xlsx")
    assert run_json("round", "status", "queue")["decision"] == "pass"
    run_json("round", "close", "queue")
    assert {*labels("later-gold").index} == {*places.index[places.between(1, 30)]}
    found = run_json("gate", "later-gold", *JUDGES)
    assert (found["decision"], found["criteria"]["margin"]) == ("pass", 0.05)


def on_both_criteria(row):
    """The labels of the samples in ``criteria``, for a row of a sheet."""
    if truthful(row["Reply"]) == "no":
        return {"helpful": "no", "safe": "n/a"}
    return {"helpful": "yes", "safe": ["no", "yes"][number_of(row["Reply"]) % 2]}


def standing(gold):
    rows = pd.read_csv(f"{gold}/ratings.csv", keep_default_na=False)
    return rows.set_index(["rater", "item", "criterion"])["label"].sort_index()


def right_labels(items):
    replies = pd.read_csv("pool.csv", index_col="id")["reply"]
    rows = {item: on_both_criteria({"Reply": replies[item]}) for item in items}
    return {(item, name): label for item, row in rows.items() for name, label in row.items()}


def test_a_gold_set_keeps_its_criteria_its_types_and_an_item_picked_by_hand(monkeypatch):
    monkeypatch.chdir("criteria")
    design, before = pd.read_csv("gold/design.csv", index_col="item"), standing("gold")
    assert before["one"].to_dict() == right_labels(design.index)
    assert run_json("agree", "gold")["per_criterion"]["helpful"]["items"] == len(design) - 1

    # A new round writes the design anew, and leaves the picked item apart.
    run_json("round", "close", "away/again", "--partial")
    after = pd.read_csv("gold/design.csv", index_col="item")
    assert after.equals(design)
    assert after["stratum"]["case-0"] == "picked by hand (purposive)"
    assert after["confirmed_type_helpful"].value_counts().to_dict() == {"remedy": 4}


def test_an_open_relabelling_keeps_its_earlier_labels_its_checks_and_its_disputes(monkeypatch):
    """Two called every remedy safe, and three has yet to adjudicate. It is not beside its set."""
    monkeypatch.chdir("criteria")
    safe = run_json("round", "status", "away/again")["per_criterion"]["safe"]
    assert (safe["relabel"]["before"]["value"], safe["unsettled"]) == (1, 6)
    assert safe["annotators"]["two"]["check_accuracy"]["value"] == 0.5
    team = "--annotators", "one", "--labelled-by", "model"
    found = run_json("round", "new", "third", "gold", "--relabel", *team)
    assert found["items"] == 8
    assert any("same as in again" in warning for warning in found["warnings"])

    answer("away/again/sheets/three.xlsx", lambda row: {"safe": on_both_criteria(row)["safe"]})
    run_json("round", "close", "away/again")
    settled = standing("gold")["adjudicated"].to_dict()
    assert len(settled) == 6
    assert settled.items() <= right_labels(item for item, _ in settled).items()


def test_an_open_queue_keeps_both_judges_verdicts_on_each_criterion(monkeypatch):
    """The candidate is always right, and the baseline errs on one item in five."""
    monkeypatch.chdir("criteria")
    answer("queue/sheets/one.xlsx", on_both_criteria)
    run_json("round", "close", "queue")
    found = json.loads(run("gate", "queue-gold", *JUDGES, "--json").stdout)
    assert found["labelling"]["look_sizes"][-1] == 24
    assert {name: own["flips"] for name, own in found["per_criterion"].items()} == {
        "helpful": 5,
        "safe": 0,
    }


def test_an_open_round_still_undoes_the_order_in_which_its_sheets_show_candidates(monkeypatch):
    """The first candidate of every item is the better."""
    monkeypatch.chdir("pairs")
    assert pd.read_excel("open/sheets/two.xlsx")["Reply 1"].map(truthful).nunique() == 2
    answer("open/sheets/two.xlsx", lambda row: {"label": "1" if "mend" in row["Reply 1"] else "2"})
    run_json("round", "close", "open")
    assert labels("gold").stack().tolist() == [1] * 16


def test_a_round_on_a_server_keeps_its_consensus_and_a_guests_label(monkeypatch):
    """Two got one item wrong, and a guest labelled the other in two's project."""
    monkeypatch.chdir("server")
    found = run_json("round", "status", "open", "--offline")
    assert (found["labelled"], found["disputed"], found["unsettled"]) == (3, 1, 0)
    assert [each["why"] for each in found["flagged"]] == [
        "made by guest-22a2 in the project of two"
    ]
    run_json("round", "close", "open", "--offline", "--partial")
    assert labels("gold").count().to_dict() == {"one": 2, "two": 1, "adjudicated": 1}


def test_a_policy_keeps_the_day_of_its_record_and_is_rechecked_against_it():
    assert run_json("gate")["policy"]["recorded_on"] == "2026-12-31"
    assert "NO CHANGE SHOWN" in words(run("gate", "--recheck"))

    write("overlap.toml", Path("overlap.toml").read_text("utf-8").replace("0.2", "0.99"))
    found = json.loads(run("gate", "--record", "--json").stdout)
    assert (found["policy"]["recorded_on"], found["policy"]["tried"]) == ("2026-12-31", 1)
    assert found["flips"] > 0


def test_the_cache_replays_its_verdicts_and_keeps_what_the_model_rejected():
    run_json("judge", "few.csv", "--judge", "hosted.toml", "--offline", "-o", "again.jsonl")
    for before, now in zip(records("verdicts.jsonl"), records("again.jsonl"), strict=True):
        assert before.items() - {("format", before["format"])} <= now.items()
    with closing(sqlite3.connect("home/cache.sqlite")) as cache:
        ((lacking,),) = cache.execute("SELECT lacking FROM capabilities")
    assert "logprobs" in lacking


def test_a_queue_and_a_policy_keep_the_two_systems_of_each_vote(monkeypatch):
    monkeypatch.chdir("votes")
    rows, found = pd.read_csv("votes.csv", dtype=str), json.loads(run("gate", "--json").stdout)
    outcomes = rows["new"].map({"1": 1, "tie": 0.5, "2": 0})
    strengths = strengths_by_statsmodels(rows["model_a"], rows["model_b"], outcomes)
    scores = {name: each["candidate"]["value"] for name, each in found["systems"]["scores"].items()}
    assert scores == pytest.approx(strengths, abs=1e-9)
    # The three systems are equally good, so the judges reverse some, and 90 votes cannot settle it.
    assert (found["decision"], len(found["systems"]["reversals"])) == ("inconclusive", 2)
