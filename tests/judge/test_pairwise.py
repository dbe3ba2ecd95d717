"""A rubric with two candidates is judged in both orders."""

import json
import re

import pandas as pd
import pytest

from judgekit.formats.rubric_file import find_rubric
from tests.support.helpers import run, run_json, words, write
from tests.support.judging import rows as written
from tests.support.probing import PAIR_TITLES, chooses_well, pair_rows, save, served, slots
from tests.support.shared import expected, shared

RUBRIC = "pairwise-preference"
EVALUATORS = ("GPT-4", "ChatGPT")


def judged(server, *flags, rubric=RUBRIC):
    return run("judge", "items.jsonl", *served(server, rubric), "-o", "out.jsonl", *flags)


def recorded(name):
    """LLMBar's figures, recomputed.

    Its published kappa with the labels is lower (0.268 for GPT-4), because its scorer recodes the
    verdict 2 but not the label 2.
    """
    figures = expected("llmbar")["evaluators"][name]
    return {key: each.get("recomputed") for key, each in figures.items()}


@pytest.mark.slow
@pytest.mark.parametrize("name", EVALUATORS)
def test_a_column_for_each_order_gives_llmbar_its_consistency_and_kappa(name):
    results = json.loads(shared(f"data/llmbar/{name}.Vanilla.result.json").read_bytes())
    pd.json_normalize(results, "results", "label").to_csv("llmbar.csv")
    original, swapped, published = "swap = False.winner", "swap = True.winner", recorded(name)
    judges = "--judge", original, "--judge", swapped
    report = run_json("agree", "llmbar.csv", "--raters", "label", *judges)
    pairs = {frozenset((p["a"], p["b"])): p for p in report["pairs"]}
    assert 100 * pairs[frozenset((original, swapped))]["agreement"]["value"] == pytest.approx(
        published["equal"]
    )
    for key, raters in {
        "kappa_agreement": (original, swapped),
        "kappa_False": (original, "label"),
        "kappa_True": (swapped, "label"),
    }.items():
        assert pairs[frozenset(raters)]["kappa"]["value"] == pytest.approx(published[key])


@pytest.mark.slow
def test_llmbar_replayed_in_both_orders_gives_its_consistency_and_accuracy(server):
    path, replies_by_item = shared("data/llmbar/ChatGPT.Vanilla.result.json"), {}
    for row in json.loads(path.read_text("utf-8")):
        for order, outputs in (("False", (1, 2)), ("True", (2, 1))):
            completion, _ = row["results"][-1][f"swap = {order}"]["completion"]
            asked = row["input"], *(row[f"output_{n}"] for n in outputs)
            replies_by_item[asked] = {"Output (a)": "1", "Output (b)": "2"}[completion]
    server.script = lambda call: replies_by_item[tuple(slots(call.prompt, PAIR_TITLES))]
    mapped = ("request=input", "response_1=output_1", "response_2=output_2")
    flags = shared("data/llmbar/dataset.json"), *served(server, RUBRIC)
    flags, published = (*flags, *(f"--map={each}" for each in mapped)), recorded("ChatGPT")

    report = run_json("judge", *flags, "-o", "out.jsonl")["judges"]["openai/m"]
    assert 100 * report["order_consistency"]["value"] == pytest.approx(published["equal"])
    assert report["labels"]["tie"] == 100 - published["equal"]
    report = run_json("calibrate", *flags)
    assert 100 * report["pairs"][0]["agreement"]["value"] == pytest.approx(
        published["correct_both"]
    )
    assert "order consistency 71.0%" in " ".join(report["warnings"])
    report = run_json("probe", *flags, "--probes", "position")
    assert report["probes"]["position"]["flagged"]
    assert "25 to the first shown, 4 to the second" in report["reasons"][0]
    assert report["length_bias"]["excess"]["value"] is not None


def test_both_orders_are_asked_counted_and_kept(server):
    save(pair_rows(2))
    server.script = chooses_well
    assert (
        json.loads(judged(server, "--dry-run", "--json").stdout)["judges"]["openai/m"]["calls"] == 4
    )
    assert "Order consistency of openai/m: 100.0%" in words(judged(server, "--repeats", 3))
    assert len(server.calls) == 12
    assert [(row["label"], row["orders"], row["repeats"]) for row in written()] == [
        (label, [label] * 2, [label] * 3) for label in "12"
    ]


@pytest.mark.parametrize(
    ("replies", "label", "status"),
    [(("1", "1"), "tie", "ok"), (("1", "tie"), "tie", "ok"), (("1", ""), None, "unparsable")],
)
def test_a_preference_needs_both_orders(server, replies, label, status):
    save(pair_rows(1))
    server.script = lambda call: replies["toy" in slots(call.prompt, PAIR_TITLES)[2]]
    judged(server)
    assert (written()[0]["label"], written()[0]["status"]) == (label, status)


def test_with_no_tie_two_orders_that_disagree_give_no_label(server):
    save(pair_rows(1))
    text = find_rubric(RUBRIC).read_text("utf-8")
    write("forced.toml", re.sub(r'\[\[levels]]\nname = "tie"\n.*\n', "", text))
    server.script = lambda call: "1"
    judged(server, rubric="forced.toml")
    assert (written()[0]["label"], written()[0]["orders"]) == (None, ["1", "2"])


def test_a_tie_that_is_not_in_the_middle_is_refused():
    text = find_rubric(RUBRIC).read_text("utf-8")
    swapped = re.sub(
        r'name = "(tie|2)"', lambda m: f'name = "{"2" if m[1] == "tie" else "tie"}"', text
    )
    assert "not the middle level" in words(run("rubric", "check", write("r.toml", swapped)))
