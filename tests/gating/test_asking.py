"""`gate(ask=...)`: labels from a function, until the gate is decided."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.errors import InputError

pytestmark = pytest.mark.slow
LOOKS = (20, 30, 40, 60, 80, 110, 150, 200, 280, 400)


def world(breaks=0.05, mends=0.05, size=3000, seed=0):
    """The baseline errs on 15% of items. The candidate mends some of those, and breaks others."""
    rng = np.random.default_rng(seed)
    right, luck = rng.random(size) < 0.5, rng.random(size)
    wrong = {"old": luck < 0.15, "new": (luck >= mends) & (luck < 0.15 + breaks)}
    verdicts = {name: np.where(right ^ errs, "yes", "no") for name, errs in wrong.items()}
    pool = pd.DataFrame({"item": [f"case-{n}" for n in range(size)], **verdicts})
    return pool, dict(zip(pool["item"], np.where(right, "yes", "no"), strict=True))


class Person:
    def __init__(self, answer):
        self.answer, self.asked = answer, []

    def __call__(self, items):
        self.asked += items
        return {item: self.answer(item) for item in items}


def gate(pool, ask, **keywords):
    return judgekit.gate(pool, baseline="old", candidate="new", ask=ask, **keywords)


@pytest.mark.parametrize(("breaks", "mends", "decision"), [(0.03, 0.07, "pass"), (0.15, 0, "fail")])
def test_it_stops_at_the_first_look_that_decides(breaks, mends, decision):
    pool, truth = world(breaks, mends)
    result = gate(pool, person := Person(truth.get))
    used = result.to_dict()["labelling"]
    assert result.decision == used["decision"] == decision
    assert len(person.asked) == len(set(person.asked)) == used["labels_used"] <= 110
    assert LOOKS[used["looks_used"] - 1] == len(person.asked)
    assert result.labels == {item: truth[item] for item in person.asked}
    assert "of the queue's 10" in result.to_markdown()


def test_it_stops_at_max_labels():
    pool, truth = world(0.075, 0.025)  # The difference is at the margin.
    result = gate(pool, person := Person(truth.get), max_labels=35)
    assert (result.decision, len(person.asked)) == ("inconclusive", 35)
    assert "The queue is used up, and no look decided." in result.reasons


def test_the_labels_in_the_table_are_used_and_not_asked_again():
    pool, truth = world()
    pool["ann"] = pool["item"].map(truth).where(pool.index < 40)
    result = gate(pool, person := Person(truth.get)).to_dict()
    assert not {*person.asked} & {*pool["item"][:40]}
    assert (result["decision"], result["items"]) == ("pass", 40 + len(person.asked))

    pool["ann"] = pool["item"].map(truth).where(pool.index < 2000)
    assert gate(pool, lambda _: pytest.fail("These labels decide it.")).decision == "pass"


def test_passing_over_the_items_that_the_candidate_broke_gains_it_nothing():
    pool, truth = world(0.15, 0.02)
    broken = {
        *pool["item"][(pool["new"] != pool["item"].map(truth)) & (pool["old"] != pool["new"])]
    }
    person = Person(lambda item: None if item in broken else truth[item])
    result = gate(pool, person, max_labels=150)
    assert result.decision != "pass"
    assert len(person.asked) == len(set(person.asked))
    assert "no usable label" in result.to_dict()["warnings"][0]


def test_a_few_unusable_answers_only_delay_it():
    pool, truth = world(0.02, 0.08)
    answers = iter([None, "perhaps"])
    result = gate(pool, Person(lambda item: next(answers, truth[item]))).to_dict()
    assert result["decision"] == "pass"
    assert "1 label off the scale ('perhaps')" in result["warnings"][0]
    assert "no usable label for 2 items" in result["warnings"][1]


@pytest.mark.parametrize("reply", [None, {}, {"no such item": "yes"}])
def test_a_batch_with_no_answer_ends_it(reply):
    calls = []
    result = gate(world()[0], lambda items: calls.append(items) or reply, max_shift=0.2)
    assert (result.decision, len(calls)) == ("inconclusive", 1)
    assert "The asking stopped" in result.to_dict()["warnings"][0]


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, ConnectionError])
def test_answers_survive_an_interruption_and_are_not_asked_again(interruption):
    pool, truth = world()

    def tiring(items):
        for item in items:
            if len(person.asked) == 26:
                raise interruption
            yield from person([item]).items()

    person = Person(truth.get)
    with pytest.raises(interruption) as raised:
        gate(pool, tiring)
    assert list(raised.value.labels) == person.asked
    assert "answers='judgekit-answers.jsonl'" in raised.value.__notes__[0]

    resumed = gate(pool, person, answers="judgekit-answers.jsonl")
    assert len(person.asked) == len(set(person.asked))
    assert resumed.to_dict()["checks"] == gate(pool, Person(truth.get)).to_dict()["checks"]


def test_it_never_writes_over_a_file_that_is_not_its_own():
    Path("mine.jsonl").write_text('{"text": "precious"}\n')
    with pytest.raises(InputError, match="line 1: this is not a file of answers"):
        gate(world()[0], dict, answers="mine.jsonl")


def test_criteria_and_several_raters():
    (good, truth), (bad, other) = world(0.03, 0.07), world(0.15, 0, seed=1)
    pool = pd.concat([good.assign(criterion="clear"), bad.assign(criterion="true")])
    person = Person(lambda i: {"clear": [truth[i]] * 2, "true": {"ann": other[i], "bo": other[i]}})
    result = gate(pool, person, criterion="criterion").to_dict()
    assert result["decision"] == result["per_criterion"]["true"]["decision"] == "fail"
    assert result["per_criterion"]["clear"]["decision"] != "fail"
    assert len(person.asked) == result["labelling"]["labels_used"]


def test_earlier_labels_of_one_criterion_do_not_narrow_the_interval_of_another():
    pool, truth = world(0.08, 0.03)
    person = Person(lambda item: dict.fromkeys(["clear", "true"], truth[item]))

    def width(earlier):
        labels = pool["item"].map(truth)
        clear = pool.assign(criterion="clear", ann=labels[:earlier])
        table = pd.concat([clear, pool.assign(criterion="true", ann=labels[:2])])
        result = gate(table, person, criterion="criterion", margin=0.15, max_labels=20).to_dict()
        estimate = result["per_criterion"]["true"]["checks"][0]["estimate"]
        return estimate["high"] - estimate["low"]

    assert width(1000) > 0.8 * width(2)


def test_an_estimate_on_the_margin_still_gets_the_command():
    pool, truth = world(0, 0, size=500)
    pool["ann"] = pool["new"] = pool["old"] = pool["item"].map(truth)
    pool.loc[[0, 1], "new"] = pool["old"].map({"yes": "no", "no": "yes"})
    pool.loc[40:, "ann"] = None
    result = judgekit.gate(pool, baseline="old", candidate="new", raters=["ann"])
    margin = -result.to_dict()["difference"]["value"]
    result = judgekit.gate(pool, baseline="old", candidate="new", raters=["ann"], margin=margin)
    assert "too near the limit" in " ".join(result.reasons)
    assert "--until-decided" in result.commands[0]


def test_a_grade_that_neither_judge_uses_is_still_a_label():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 6, 2000)
    old, new = (np.clip(truth + rng.integers(-n, n + 1, 2000), 2, 5) for n in (2, 1))
    pool = pd.DataFrame({"item": range(2000), "old": old, "new": new})
    result = gate(pool, lambda items: {int(item): truth[int(item)] for item in items}).to_dict()
    assert (result["decision"], result["scale"]["levels"]) == ("pass", [*"12345"])


def test_judges_that_are_functions_are_run_on_the_pool():
    pool, truth = world(0.15, 0, size=300)
    pool = pd.DataFrame({"item": pool["item"], "text": pool["old"] + " or else " + pool["new"]})

    def old(text):
        return text.split()[0]

    def new(text):
        return text.split()[-1]

    result = judgekit.gate(
        pool, baseline=old, candidate=new, ask=Person(truth.get), levels="no,yes"
    )
    assert result.decision == "fail"


def test_nobody_is_asked_if_the_gate_is_broken_anyway():
    pool, _ = world()
    pool.loc[:600, "new"] = None
    assert gate(pool, lambda _: pytest.fail("No label would help.")).decision == "broken"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ask": "ann"}, "ask is not a function"),
        ({"ask": dict, "max_labels": 0}, "max_labels cannot be 0"),
        ({"ask": None, "max_labels": 50}, "no use without ask"),
        ({"ask": list}, "ask returned a list"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(InputError, match=message):
        gate(world(size=100)[0], **keywords)


def test_an_item_that_was_settled_as_not_applicable_stays_out():
    pool, truth = world()
    labels, place = pool["item"].map(truth), np.arange(len(pool))
    pool["ann"] = labels.where(place < 30)
    pool["final"] = pool["ann"].mask(place < 10, "n/a")
    roles = {"raters": ["ann"], "adjudicated": "final", "not_applicable": "n/a"}
    assert gate(pool, None, **roles).to_dict()["items"] == 20
    result = gate(pool, person := Person(truth.get), **roles)
    assert result.to_dict()["items"] == 20 + len(person.asked) > 20
