"""What 0.1.0 stored still opens, whole. The samples are synthetic, and are never edited."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import judgekit
from judgekit.annotation.label_studio.server import owner
from judgekit.tuning.reuse import TrialLog
from tests.support import annotating
from tests.support.annotating import records
from tests.support.helpers import run, run_json


@pytest.fixture(autouse=True)
def _stored(_private_home):
    shutil.copytree(Path(__file__).parent / "stored/0.1.0", ".", dirs_exist_ok=True)
    assert Path(os.environ["JUDGEKIT_HOME"], "cache.sqlite").is_file()


@pytest.mark.parametrize(("judge", "verdicts"), [("old", "verdicts"), ("own", "own")])
def test_a_judge_file_keeps_its_fingerprint_and_replays_the_cache(judge, verdicts):
    run_json("judge", "pool.csv", "--judge", f"{judge}.toml", "--offline", "-o", "again.jsonl")
    for before, now in zip(records(f"{verdicts}.jsonl"), records("again.jsonl"), strict=True):
        assert before.items() - {("format", before["format"])} <= now.items()


def test_a_gold_set_keeps_its_labels_weights_people_and_verdicts():
    design = pd.read_csv("helpful-gold/design.csv", index_col="item")
    labels = pd.read_csv("helpful-gold/ratings.csv").pivot(
        index="item", columns="rater", values="label"
    )
    weights = 1 / design["inclusion"][labels.index]
    found = run_json("agree", "helpful-gold")
    assert (found["items"], found["design"]["clusters"]) == (30, design["person"].nunique())
    assert found["raters"]["one"]["rate"]["value"] == pytest.approx(
        (labels["one"] == "yes") @ weights / weights.sum()
    )
    assert found["judges"]["verdicts"]["kappa"]["value"] == cohen_kappa_score(*labels.T.to_numpy())
    assert run_json("estimate", "helpful-gold", "--judge", "verdicts.jsonl")["items"] == 48


def test_a_fitted_judge_still_leaves_out_the_people_that_it_was_fitted_on():
    fitted = judgekit.read_judge("fitted.toml").fitted.people
    others = ~pd.read_csv("helpful-gold/design.csv")["person"].isin(fitted)
    assert run_json("agree", "helpful-gold", "--judge", "fitted.toml")["items"] == others.sum() < 30


def test_an_open_round_keeps_its_answers_and_adds_to_its_gold_set():
    Path("second/sheets/one.xlsx").unlink()
    annotating.fill("second/sheets/two.xlsx")
    run_json("round", "close", "second")
    found = run_json("agree", "helpful-gold")
    assert [found["raters"][name]["rated"] for name in ("one", "two")] == [36, 36]


def test_a_policy_decides_from_its_recorded_verdicts_and_probes():
    found = json.loads(run("gate", "--json").stdout)
    assert (found["items"], found["flips"], found["policy"]["tried"]) == (30, 0, 1)
    assert found["probes"]["empty"]["status"] == "too_few"


def test_a_detectors_turns_are_drawn_into_a_round():
    run_json("round", "new", "audit", "moments.jsonl", "--annotators", "one,two")
    assert annotating.drawn("audit") == {row["item"] for row in records("moments.turns.jsonl")}


def test_derived_labels_are_scored():
    labels = "derived/labels.jsonl", "--corpus", "turns.csv", "--retriever", "oracle"
    found = run_json("score", "retrieval", *labels)
    assert found["items"] == sum(bool(row["evidence"]) for row in records(labels[0])) > 0
    assert found["hit"]["1"]["value"] == 1


def test_the_home_keeps_its_count_of_tuned_judges_and_the_studios_owner():
    assert TrialLog([], ["a", "b"], ["one", "two"]).count(None) == 1
    assert owner().password == "not-a-real-password"
