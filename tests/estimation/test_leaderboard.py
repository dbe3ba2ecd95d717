"""``estimate --system``: corrected scores in order, with intervals for the ranks."""

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit import InputError
from tests.support import system_worlds as worlds
from tests.support.helpers import run, words
from tests.support.system_worlds import World

FORMS = ["rate", "grades", "votes"]


def sampled(form, prompts=1500):
    """The judge puts the worst system first, and a fifth of the items have a label."""
    rng = np.random.default_rng(0)
    rows, keywords = World((0, 0.9, -0.9), (0, 0.9, 1.5), prompts, form).table(rng)
    rows["human"] = rows["human"].where(rng.random(len(rows)) < 0.2)
    return rows, keywords | {"judge": "judge"}


def lines(rows, keywords):
    return {
        each["group"]: each for each in judgekit.estimate(rows, **keywords).to_dict()["estimates"]
    }


def ranks(found):
    return {
        name: [each["rank"][part] for part in ("value", "low", "high")]
        for name, each in found.items()
    }


@pytest.mark.parametrize("form", FORMS)
def test_the_labels_put_right_an_order_that_the_judge_has_wrong(form):
    found = lines(*sampled(form))
    assert [*ranks(found).items()] == [("s01", [1, 1, 1]), ("s00", [2, 2, 2]), ("s02", [3, 3, 3])]
    assert max(found, key=lambda name: found[name]["judge"]["value"]) == "s02"
    assert {each["basis"] for each in found.values()} == {"corrected"}


@pytest.mark.parametrize("form", FORMS)
def test_a_system_with_no_labels_rests_on_the_judge_alone_and_could_have_any_rank(form):
    rows, keywords = sampled(form)
    rows["human"] = rows["human"].mask((rows == "s02").any(axis=1))
    found = lines(rows, keywords)
    assert [*ranks(found).items()] == [("s02", [1, 1, 3]), ("s01", [2, 1, 2]), ("s00", [3, 2, 3])]
    assert (found["s02"]["basis"], found["s02"]["corrected"]["value"]) == ("judge", None)
    rows.to_csv("t.csv", index=False)
    flags = "--system", keywords["system"], "--raters", "human", "--judge", "judge"
    printed = words(run("estimate", "t.csv", *flags))
    assert "INCOMPLETE" in printed
    assert "s02 cannot be corrected, and rests on the judge alone" in printed


@pytest.mark.parametrize("form", ["rate", "votes"])
def test_with_no_labels_every_system_is_marked(form):
    rows, keywords = sampled(form)
    result = judgekit.estimate(rows.drop(columns="human"), **keywords | {"raters": None})
    found = result.to_dict()
    assert (found["decision"], found["estimates"][0]["group"]) == ("uncorrected", "s02")
    assert {each["basis"] for each in found["estimates"]} == {"judge"}
    assert "s02 (judge alone)" in next(iter(result.to_svg().values()))


def test_the_scores_and_comparisons_are_those_of_by():
    rows, keywords = sampled("rate", 300)
    keywords |= {"item": "prompt,system"}
    ranked = judgekit.estimate(rows, **keywords).to_dict()
    grouped = judgekit.estimate(rows, **keywords | {"system": None, "by": "system"}).to_dict()
    assert ranked["comparisons"] == grouped["comparisons"]
    assert {e["group"]: e["corrected"] for e in ranked["estimates"]} == {
        e["group"]: e["corrected"] for e in grouped["estimates"]
    }


def test_votes_that_were_labelled_by_verdict_are_weighted_back():
    world, rng = World((0.5, -0.5), prompts=3000, form="votes"), np.random.default_rng(0)
    rows, keywords = world.table(rng)
    rows = rows[rows["first"] == "s00"].copy()
    rows["human"] = rows["human"].where(
        rng.random(len(rows)) < np.where(rows["judge"] == "2", 0.5, 0.05)
    )
    best = lines(rows, keywords | {"judge": "judge"})["s00"]
    assert best["corrected"]["low"] < world.truth[0, 0] < best["corrected"]["high"]
    assert best["corrected"]["low"] > 0.2


def test_votes_of_which_one_kind_was_never_labelled_are_not_corrected():
    rows, keywords = sampled("votes")
    found = lines(rows.assign(human=rows["human"].mask(rows["judge"] == "2")), keywords)
    assert {each["corrected"]["value"] for each in found.values()} == {None}


def test_each_criterion_has_a_leaderboard():
    rows, keywords = sampled("rate", 200)
    both = pd.concat(
        [
            rows.assign(criterion="facts"),
            rows.replace({"0": "1", "1": "0"}).assign(criterion="style"),
        ]
    )
    result = judgekit.estimate(both, item="prompt", criterion="criterion", **keywords)
    firsts = [part["estimates"][0]["group"] for part in result.to_dict()["per_criterion"].values()]
    assert firsts == ["s01", "s02"]
    assert "rank" in result.to_markdown().partition("## facts")[0]


@pytest.mark.slow
def test_more_systems_than_are_listed_in_pairs_still_have_ranks():
    rng = np.random.default_rng(0)
    rows, keywords = World((2.5, *[0.0] * 24), prompts=80).table(rng)
    found = judgekit.estimate(rows, judge="judge", **keywords).to_dict()
    assert (found["comparisons"], found["estimates"][0]["rank"]["high"]) == ([], 1)


def test_what_cannot_make_a_leaderboard_is_refused():
    rows, keywords = sampled("rate", 30)
    with pytest.raises(InputError, match="Leave out --by or --system"):
        judgekit.estimate(rows, by="prompt", **keywords)
    with pytest.raises(InputError, match="has no system, which --system needs"):
        judgekit.estimate(rows.assign(system=rows["system"].mask(rows.index == 3)), **keywords)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hidden", "judge"), [(worlds.hidden_pandalm, "gpt35"), (worlds.hidden_xstest, "gpt4_label")]
)
def test_a_tenth_of_the_labels_gives_intervals_that_hold_the_whole_figure(hidden, judge):
    found = hidden(judge, 30).mean()
    assert min(found["held"], found["rank held"]) >= 0.93
    assert found["corrected"] < found["human"]


def test_a_system_on_the_judge_alone_has_the_same_zero_as_the_corrected_ones():
    world = World((2.5, 1.5, 0.5, -1.5, -3), prompts=2000, form="votes")
    rows, keywords = world.table(np.random.default_rng(0))
    among_best = rows[["first", "second"]].isin(["s00", "s01"]).all(axis=1)
    found = lines(rows.assign(human=rows["human"].where(among_best)), keywords | {"judge": "judge"})
    assert tuple(found) == world.names


@pytest.mark.slow
@pytest.mark.parametrize("design", ["by pair", "by winner"])
def test_corrected_strengths_hold_however_unevenly_votes_are_labelled(design):
    assert worlds.uneven_labels(design, 60)["held"].min() >= 0.88
