"""An audit's report leads with precision, then recall and prevalence, then the false alarms."""

import re

import numpy as np
import pandas as pd
import pytest

import judgekit
from tests.support.helpers import agree, run, run_json, words

FLAGS = ("--judge", "detector", "--raters", "ann,bo", "--cluster", "user")


def corpus(unchecked_flags=0):
    """5,882 turns of ten people. Of 41 flags 13 are true, and of 40 other turns none is."""
    turn = np.arange(5882)
    checked = np.where(turn < 13, "yes", np.where(turn < 81, "no", None))
    checked[41 - unchecked_flags : 41] = None
    return pd.DataFrame(
        {
            "item": [f"turn{at}" for at in turn],
            "user": turn % 10,
            "detector": np.where(turn < 41, "yes", "no"),
            "type": np.where(turn < 41, np.where(turn % 4, "probe", "recall"), None),
            "ann": checked,
            "bo": checked,
        }
    )


@pytest.mark.parametrize("given_as", ["rows", "weights", "gold"])
def test_with_every_flag_checked_precision_leads_and_is_exact(given_as):
    turns, data = corpus(), ["turns.csv", *FLAGS]
    if given_as == "weights":
        turns = turns.dropna(subset="ann").assign(w=[1] * 41 + [5841 / 40] * 40)
        data += ["--weight", "w"]
    turns.to_csv("turns.csv", index=False)
    if given_as == "gold":
        run_json("gold", "import", *data, "-o", "gold")
        data = ["gold"]
    found = run_json("agree", *data)
    judge, exact = found["judges"]["detector"], pytest.approx(13 / 41)
    assert judge["precision"]["corpus"] == {
        "value": exact,
        "low": exact,
        "high": exact,
        "exact": True,
    }
    assert judge["precision"]["low"] < 0.25
    assert (judge["decision"], found["commands"]) == ("inconclusive", [])

    text = words(run("agree", *data))
    answers = re.findall(r"(\w+): how many .*?\? ([^,]*, \w+)", text)
    assert answers == [
        ("Precision", "31.7%, exact"),
        ("Recall", "UNKNOWN, in"),
        ("Prevalence", "0.2%, as"),
    ]
    assert (
        text.index("Prevalence") < text.index("False alarms") < text.index("Next: read the false")
    )
    assert not re.search("INCONCLUSIVE|lt-test", text)
    assert int(re.search(r"Checking (\S+) more", text)[1].replace(",", "")) <= 5801


def test_false_alarms_are_listed_by_type_with_their_text():
    turns = corpus().assign(
        said=lambda rows: "I told you of <b>" + rows["item"] + "</b> last week."
    )
    result = judgekit.agree(turns, judges=["detector"], raters=["ann", "bo"])
    judge = result.to_dict()["judges"]["detector"]
    false = turns[13:41]
    assert judge["audit"]["false_alarms"] == dict(zip(false["item"], false["type"], strict=True))
    assert judge["by_type"]["recall"]["precision"]["corpus"]["high"] == pytest.approx(4 / 11)
    page = result.to_html()
    assert page.index("of the type probe (21)") < page.index("of the type recall (7)")
    assert all(page.count(f"&lt;b&gt;{item}&lt;") == 1 for item in false["item"])
    assert "lt-test" not in page


def test_one_unchecked_flag_leaves_only_its_own_doubt():
    judge = agree(corpus(1), judges=["detector"], raters=["ann", "bo"])["judges"]["detector"]
    here = judge["precision"]["corpus"]
    assert (here["low"], here["high"]) == pytest.approx((13 / 41, 14 / 41))
    assert "exact" not in here


def test_flags_alone_are_not_taken_for_all_the_flags():
    judge = agree(corpus()[:41], judges=["detector"], raters=["ann", "bo"])["judges"]["detector"]
    assert "corpus" not in judge["precision"]


@pytest.mark.parametrize(
    ("rows", "weights"), [(90, [50] * 81 + [None] * 9), (5882, [0.5, 1.5] * 2941)]
)
def test_precision_is_not_exact_if_the_rows_are_a_weighted_sample_of_more(rows, weights):
    turns = corpus()[:rows].assign(w=weights)
    result = judgekit.agree(turns, judges=["detector"], raters=["ann", "bo"], weight="w")
    assert "corpus" not in result.to_dict()["judges"]["detector"]["precision"]


def test_the_types_that_annotators_confirmed_are_counted():
    turns = corpus().assign(confirmed_type=np.where(np.arange(5882) < 13, "probe", None))
    types = agree(turns, judges=["detector"], raters=["ann", "bo"])["judges"]["detector"]["by_type"]
    confirmed = {kind: (each["type_confirmed"], each["typed"]) for kind, each in types.items()}
    assert confirmed == {"probe": (9, 9), "recall": (0, 4)}


def test_a_floor_gets_its_decision_after_the_figures():
    corpus().to_csv("turns.csv", index=False)
    text = words(run("agree", "turns.csv", *FLAGS, "--min-precision", 0.9))
    assert text.index("Precision: how") < text.index("Agrees like a human? FAIL")


def test_several_detectors_are_set_side_by_side():
    turns = corpus().assign(strict=np.where(np.arange(5882) < 10, "yes", "no")).drop(columns="type")
    turns.to_csv("turns.csv", index=False)
    text = words(run("agree", "turns.csv", *FLAGS, "--judge", "strict"))
    assert re.search(r"detector 31.7% \[exact\] unknown 28 of 41 .* strict 100.0% \[exact\]", text)
    assert "INCONCLUSIVE" not in text
