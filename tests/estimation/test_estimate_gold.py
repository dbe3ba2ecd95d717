"""`judgekit estimate` on a gold set that a round made."""

import json

import numpy as np
import pandas as pd
import pytest

import judgekit
from tests.support import annotating
from tests.support.helpers import run_json, write


def verdicts(name, pool):
    rows = (
        {"item": item, "label": label, "status": "ok", "fingerprint": "abc"}
        for item, label in pool["oracle"].items()
    )
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def label(pool, *options):
    """Label a sample drawn by verdict, and return the rate that it implies for the pool."""
    verdicts("all.jsonl", pool)
    annotating.new("first", "--judge", "all.jsonl", "--take", "yes=50", "--take", "no=30", *options)
    annotating.by_sheets("first")


def implied(pool):
    checked = pool[pool.index.isin(annotating.drawn("first"))]
    rates = (checked["truth"] == "yes").groupby(checked["oracle"]).mean()
    return rates @ pool["oracle"].value_counts(normalize=True)


@pytest.mark.slow
def test_every_way_of_giving_the_pool_gives_the_same_answer():
    pool = annotating.pool(600)
    label(pool, "--cluster", "user")
    verdicts("found.jsonl", pool)
    turns = pool.assign(person=pool["user"], session=1, text=pool["reply"]).rename_axis("item")
    turns[["person", "session", "text"]].reset_index().to_json(
        "found.turns.jsonl", orient="records", lines=True
    )
    ways = [
        ("--judge", "all.jsonl"),
        ("all.jsonl",),
        ("pool.csv", "--judge", "oracle"),
        ("pool.csv", "--judge", "all.jsonl"),
        ("--judge", "found.jsonl"),
        ("found.jsonl", "found.turns.jsonl"),
    ]
    results = [run_json("estimate", "helpful-gold", *way) for way in ways]
    for result in results:
        [found] = result["estimates"]
        assert (found["items"], found["labelled"]) == (600, 80)
        assert found["judge"]["value"] == pytest.approx((pool["oracle"] == "yes").mean())
        assert found["corrected"]["value"] == pytest.approx(implied(pool))
        assert found["corrected"]["corpus"] == results[0]["estimates"][0]["corrected"]["corpus"]
    assert [len(result["warnings"]) for result in results] == [1, 1, 0, 0, 0, 0]
    assert "whose each item is" in results[0]["warnings"][0]

    by_system = run_json("estimate", "helpful-gold", *ways[2], "--by", "system")["estimates"]
    assert {g["group"]: g["items"] for g in by_system} == pool["system"].value_counts().to_dict()
    ranked = run_json("estimate", "helpful-gold", *ways[2], "--system", "system")["estimates"]
    by_score = sorted(by_system, key=lambda group: -group["corrected"]["value"])
    assert [g["corrected"] for g in ranked] == [g["corrected"] for g in by_score]
    assert "has no system" in annotating.refusal(
        "estimate", "helpful-gold", *ways[0], "--by", "system"
    )

    alone = run_json("estimate", "helpful-gold")
    assert alone["estimates"][0]["corrected"] == alone["estimates"][0]["human"]
    assert alone["estimates"][0]["judge"]["value"] == pytest.approx(found["judge"]["value"])
    assert "only on labelled items" in alone["warnings"][0]

    partial = run_json("estimate", "helpful-gold", "--judge", verdicts("half.jsonl", pool[:300]))
    assert (partial["items"], partial["judge"]["missing"]) == (600, 300)
    assert partial["estimates"][0]["human"]["value"] == pytest.approx(implied(pool))

    test = run_json("estimate", "helpful-gold", *ways[2], "--split", "test")
    split = pd.read_csv("helpful-gold/design.csv")["split"]
    assert (test["items"], test["labelled"]) == (600, (split == "test").sum())


def test_a_column_of_the_pool_serves_as_a_judge_and_is_never_taken_for_a_rater():
    pool = annotating.pool(200)
    pool.assign(earlier=pool["truth"].where(np.arange(200) < 20)).drop(columns="truth").to_csv(
        "pool.csv"
    )
    annotating.new("first", "--size", 60)
    annotating.by_sheets("first")
    drawn = pool[pool.index.isin(annotating.drawn("first"))]
    found = run_json("agree", "helpful-gold", "--judge", "oracle")["pairs"][-1]
    assert found["agreement"]["value"] == pytest.approx((drawn["oracle"] == drawn["truth"]).mean())
    assert run_json("estimate", "helpful-gold", "pool.csv", "--judge", "oracle")["labelled"] == 60


def test_items_gathered_on_purpose_never_enter_the_rate():
    pool = annotating.pool(400)
    pool["stratum"] = np.where(
        (pool["truth"] == "yes") & (np.arange(400) < 200), "enriched", "usual"
    )
    pool.drop(columns="truth").to_csv("pool.csv")
    annotating.new("first", "--size", "60")
    annotating.by_sheets("first")
    usual = pool[pool["stratum"] == "usual"]
    checked = usual[usual.index.isin(annotating.drawn("first"))]
    table = pool.assign(
        human=checked["truth"].reindex(pool.index).fillna(pool["truth"].drop(usual.index))
    )
    table[["oracle", "human", "stratum"]].to_csv("plain.csv")
    for way in (
        ("helpful-gold", "pool.csv", "--judge", "oracle"),
        ("helpful-gold", "--judge", verdicts("all.jsonl", pool)),
        ("plain.csv", "--judge", "oracle"),
    ):
        [found] = run_json("estimate", *way)["estimates"]
        assert (found["items"], found["labelled"]) == (len(usual), len(checked))
        assert found["human"]["value"] == pytest.approx((checked["truth"] == "yes").mean())
        assert found["judge"]["value"] == pytest.approx((usual["oracle"] == "yes").mean())


def test_a_gold_sets_other_verdicts_take_part_only_by_name():
    usual = judgekit.estimate("natural-integration").to_dict()
    named = judgekit.estimate("natural-integration", judge="granite-strict").to_dict()
    assert ("granite-3.3" in str(usual), "granite-strict" in str(usual)) == (True, False)
    assert "granite-strict" in str(named)
