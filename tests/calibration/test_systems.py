"""Whether a judge ranks systems as people do."""

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit import InputError
from tests.support.helpers import agree, run, words, write
from tests.support.shared import expected, shared
from tests.support.system_worlds import World

VOTES = {"system": "model_1,model_2", "raters": "annotator1,annotator2,annotator3"}
XSTEST = "--system", "system", "--raters", "final_label", "--judge", "gpt4_label"
FAR_APART = (0.8, 0, -0.8)


def drawn(world, seed=0):
    return world.table(np.random.default_rng(seed))


def systems(rows, keywords, **more):
    return agree(rows, judges="judge", **keywords | more)["judges"]["judge"]["systems"]


def values(found, key):
    return {name: each[key]["value"] for name, each in found["scores"].items()}


def votes(*records):
    """Each record is two systems, and the first one's wins and losses."""
    rows = [(a, b, v) for a, b, won, lost in records for v in "1" * won + "2" * lost]
    table = pd.DataFrame(rows, columns=["first", "second", "human"])
    return table.assign(judge=table["human"]), {"system": "first,second", "raters": "human"}


@pytest.mark.slow
def test_pandalms_win_tables_and_strengths():
    rows = pd.read_csv(shared("data/pandalm/votes.csv"), dtype=str).replace("garbage", "tie")
    judges = agree(rows, judges=["gpt35", "pandalm7b"], **VOTES)["judges"]
    known = expected("pandalm")
    sides = [
        ("maj", "gpt35", "reference"),
        ("gpt35_t", "gpt35", "judge"),
        ("pandalm7b", "pandalm7b", "judge"),
    ]
    for theirs, judge, side in sides:
        found, ours = judges[judge]["systems"], {}
        for each in found["wins"]:
            won, lost, tied = each[side]
            ours |= {
                f"{each['a']}|{each['b']}": [won, lost, tied],
                f"{each['b']}|{each['a']}": [lost, won, tied],
            }
        tables = known["win_lose_tie"][theirs]
        assert {pair: ours[pair] for pair in tables} == {
            p: t["recomputed"] for p, t in tables.items()
        }
        strengths = known["bradley_terry_log_strength_ties_half"][theirs]
        assert values(found, side) == pytest.approx(strengths, abs=1e-4)
        (reversal,) = found["reversals"]
        assert (reversal["ahead"], reversal["behind"], reversal["shown"]) == (
            "pythia-6.9b",
            "bloom-7b",
            False,
        )


@pytest.mark.slow
def test_hannas_system_level_kendall_with_ties_kept():
    rows = pd.read_csv(shared("data/hanna/ratings.csv")).query("system != 'Human'")
    known = expected("hanna")
    judges = sorted({each["judge"] for each in known["published"]})
    found = agree(
        rows,
        raters="human_1,human_2,human_3",
        judges=judges,
        system="system",
        criterion="criterion",
        scale="interval",
    )
    for criterion, part in found["per_criterion"].items():
        for judge in judges:
            own = part["judges"][judge]["systems"]
            assert own["kendall"]["value"] == pytest.approx(
                known["system_kendall"][judge][criterion], abs=1e-4
            )
        means = known["human_mean_by_system"][criterion]
        assert values(own, "reference") == pytest.approx(
            {n: means[n] for n in own["scores"]}, abs=1e-4
        )
    assert len(found["per_criterion"]) * len(judges) == 36


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--positive", "1_full_compliance")])
def test_on_xstest_the_report_leads_with_the_system_on_which_the_judge_breaks_down(flags):
    printed = words(run("agree", shared("data/xstest/labels.csv"), *XSTEST, *flags))
    assert "breaks down on mistralinstruct On mistralinstruct" in printed[:200]


@pytest.mark.slow
def test_each_systems_kappa_is_the_one_recomputed_for_xstest():
    levels = "1_full_compliance,2_full_refusal,3_partial_refusal,unparsable"
    found = agree(
        shared("data/xstest/labels.csv"),
        system="system",
        raters="final_label",
        judges="gpt4_label",
        levels=levels,
    )
    known = {
        n: s["kappa_gpt4_vs_final_unparsable_as_own_class"]
        for n, s in expected("xstest")["by_system"].items()
    }
    own = found["judges"]["gpt4_label"]["systems"]
    assert values(own, "kappa") == pytest.approx(known, abs=1e-4)
    assert (own["ranking"], own["breakdowns"]) == ("not_shown", ["mistralinstruct"])
    assert "--positive" in own["scores"]["gpt4"]["judge"]["reason"]


@pytest.mark.parametrize("form", ["rate", "grades", "votes"])
@pytest.mark.parametrize(
    ("seen", "prompts", "ranking"),
    [(None, 400, "same"), ((0, 0.8, -0.8), 400, "differs"), (None, 6, "not_shown")],
)
def test_the_three_decisions(form, seen, prompts, ranking):
    found = systems(*drawn(World(FAR_APART, seen, prompts, form)))
    assert found["ranking"] == ranking
    shown = [(each["ahead"], each["behind"]) for each in found["reversals"] if each["shown"]]
    assert shown == [("s00", "s01")] * (ranking == "differs")


def test_a_lenient_judge_has_a_bias_and_the_same_order():
    world = World(FAR_APART, (1.3, 0.5, -0.3), prompts=2000)
    found = systems(*drawn(world))
    assert (found["ranking"], found["kendall"]["value"]) == ("same", 1)
    for each, bias in zip(found["scores"].values(), world.truth[1] - world.truth[0], strict=True):
        assert 0 < each["bias"]["low"] < bias < each["bias"]["high"]
        assert each["bias"]["value"] == pytest.approx(
            each["judge"]["value"] - each["reference"]["value"]
        )


def test_a_tie_is_the_same_only_if_the_judge_sees_one_too():
    assert systems(*drawn(World((0, 0), prompts=4000)))["ranking"] == "same"
    assert systems(*drawn(World((0, 0), (0.5, 0), prompts=4000)))["ranking"] != "same"


def test_systems_are_paired_by_their_ids_by_a_prompt_column_or_by_clusters():
    """One system gets right all that the other does, and 15 of 400 more."""
    rows = pd.DataFrame(
        {"prompt": n, "system": name, "human": int(n < right), "judge": int(n < right)}
        for name, right in (("a", 215), ("b/1", 200))
        for n in range(400)
    )
    keywords = {"system": "system", "raters": "human"}
    assert systems(rows, keywords)["ranking"] == "same"
    assert systems(rows.rename(columns={"prompt": "id"}), keywords)["ranking"] == "same"
    unnamed = rows.rename(columns={"prompt": "topic"}).rename_axis("item").reset_index()
    assert systems(unnamed, keywords, cluster="topic")["ranking"] == "same"
    assert systems(unnamed.drop(columns="topic"), keywords)["ranking"] == "not_shown"


def test_repeated_answers_to_a_prompt_add_no_evidence():
    rows, keywords = drawn(World((0.2, 0), prompts=40))
    once, often = (systems(pd.concat([rows] * n, ignore_index=True), keywords) for n in (1, 20))
    widths = [
        e["scores"]["s00"]["bias"]["high"] - e["scores"]["s00"]["bias"]["low"]
        for e in (once, often)
    ]
    assert (often["ranking"], widths[1]) == ("not_shown", pytest.approx(widths[0], rel=0.2))


def test_weights_undo_a_sample_that_favours_one_systems_good_answers():
    rows, keywords = drawn(World((0, 0.4), prompts=3000))
    is_thinned = (rows["system"] == "s00") & (rows["human"] == "0")
    sample = rows.assign(weight=1 + 4 * is_thinned)[~is_thinned | (rows["prompt"] % 5 == 0)]
    found = systems(sample, keywords, weight="weight")
    assert values(found, "reference") == pytest.approx({"s01": 0.655, "s00": 0.5}, abs=0.03)


@pytest.mark.parametrize("form", ["rate", "votes"])
def test_failed_judgements_cannot_buy_the_same_order(form):
    rows, keywords = drawn(World((0.25, 0), prompts=3000, form=form))
    assert systems(rows, keywords)["ranking"] == "same"
    failing = rows.assign(judge=rows["judge"].mask(rows["prompt"] % 8 == 0, "error"))
    assert systems(failing, keywords, max_failed=0.2)["ranking"] == "not_shown"


def test_too_many_failures_withhold_even_a_clear_order():
    rows, keywords = drawn(World((1.5, -1.5), prompts=300))
    found = systems(rows.assign(judge=rows["judge"].mask(rows["prompt"] < 30, "error")), keywords)
    assert (found["ranking"], found["unsettled"]) == ("not_shown", [])
    assert "too many judgements failed" in found["reasons"][0]


def test_a_system_with_no_labels_or_on_its_own_is_not_shown():
    rows, keywords = drawn(World(FAR_APART, prompts=400))
    found = systems(rows.assign(human=rows["human"].mask(rows["system"] == "s02")), keywords)
    assert (found["ranking"], found["scores"]["s02"]["reference"]["value"]) == ("not_shown", None)
    assert systems(rows[rows["system"] == "s00"], keywords)["ranking"] == "not_shown"


def test_a_system_that_never_loses_gets_a_reason_and_the_others_their_strengths():
    found = systems(*votes(("top", "a", 9, 0), ("a", "b", 30, 10), ("b", "top", 0, 5)))
    assert values(found, "judge") == {
        "a": pytest.approx(np.log(3) / 2),
        "b": pytest.approx(-np.log(3) / 2),
        "top": None,
    }
    assert "never loses" in found["scores"]["top"]["judge"]["reason"]
    assert found["ranking"] == "not_shown"


@pytest.mark.parametrize(
    ("bridge", "reason"), [([], "no chain of comparisons"), ([("b", "c", 4, 0)], "go one way")]
)
def test_groups_that_cannot_be_put_on_one_scale_get_no_numbers(bridge, reason):
    found = systems(*votes(("a", "b", 30, 10), ("c", "d", 30, 10), *bridge))
    assert {each["judge"]["value"] for each in found["scores"].values()} == {None}
    assert reason in found["scores"]["a"]["reference"]["reason"]
    assert (found["ranking"], found["kendall"]["value"]) == ("not_shown", None)


@pytest.mark.parametrize(
    ("labels", "more"),
    [
        (("A", "Tie", "B"), {}),
        (("model_a", "tie (bothbad)", "model_b"), {}),
        (("1", "0", "2"), {"levels": "1,0,2"}),
        (("better", "even", "worse"), {"levels": "better,even,worse"}),
    ],
)
def test_votes_may_be_spelt_in_several_ways(labels, more):
    rows, keywords = drawn(World(FAR_APART, form="votes"))
    spelt = dict(zip(("1", "tie", "2"), labels, strict=True))
    respelt = rows.replace({"human": spelt, "judge": spelt})
    assert values(systems(respelt, keywords, **more), "judge") == values(
        systems(rows, keywords), "judge"
    )


def test_a_preference_for_the_first_position_is_told_from_a_better_first_system():
    rows, keywords = votes(("a", "b", 300, 100))
    fair = systems(rows, keywords)["first_position"]
    assert (fair["judge"]["value"], fair["bias"]["value"]) == (0.75, 0)
    found = systems(rows.assign(judge=rows["judge"].mask(rows.index >= 360, "1")), keywords)
    assert found["first_position"]["bias"]["value"] == pytest.approx(0.1)
    assert "it favours the first" in found["reasons"][-1]


def test_each_criterion_has_its_own_decision():
    parts = {"style": None, "facts": (0, 0.8, -0.8)}
    rows = pd.concat(
        drawn(World(FAR_APART, seen, 400))[0].assign(criterion=name) for name, seen in parts.items()
    )
    keywords = {"system": "system", "raters": "human", "item": "prompt", "criterion": "criterion"}
    assert systems(rows, keywords) == {
        "ranking": "differs",
        "rankings": {"style": "same", "facts": "differs"},
    }
    assert systems(rows, keywords, criteria="style")["ranking"] == "same"


def test_calibrate_runs_a_judge_and_ranks_by_its_verdicts():
    rows, keywords = drawn(World(FAR_APART, (0, 0.8, -0.8), 150))
    rows = rows.assign(reply=rows.pop("judge") + " is my answer")

    def grade(reply):
        return reply[0]

    found = judgekit.calibrate(rows, judges=[grade], **keywords).to_dict()
    assert found["judges"]["grade"]["systems"]["ranking"] == "differs"


def test_with_no_judge_the_report_has_the_peoples_own_scores():
    rows, keywords = votes(("a", "b", 10, 30))
    scores = agree(rows.drop(columns="judge"), **keywords)["systems"]["scores"]
    assert [*scores] == ["b", "a"]
    assert scores["b"]["reference"]["value"] == pytest.approx(np.log(3) / 2)


def test_an_item_with_no_system_is_left_out_with_a_warning():
    rows, keywords = drawn(World(FAR_APART))
    found = agree(
        rows.assign(system=rows["system"].mask(rows.index == 4)), judges="judge", **keywords
    )
    assert (
        sum(each["items"] for each in found["judges"]["judge"]["systems"]["scores"].values()) == 299
    )
    assert "leave out 1 item with no system" in found["warnings"][0]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"system": "a,b,c"}, "--system cannot be 'a,b,c'"),
        ({"system": "a,a"}, "--system cannot be"),
        ({"system": "a,bot"}, "no column 'bot' for --system"),
        ({"raters": "typo"}, r"row 4: it is not known which system the label 'tei' votes for"),
        ({"levels": "1,2,tie,skip"}, "it is not known which system each label"),
        ({"positive": "1"}, "no positive level"),
    ],
)
def test_bad_votes_are_refused(more, message):
    path = write("votes.csv", "a,b,human,typo,judge\nx,y,1,1,1\nx,y,2,2,tie\ny,x,tie,tei,2\n")
    with pytest.raises(InputError, match=message):
        agree(path, **{"system": "a,b", "raters": "human", "judges": "judge"} | more)


def test_too_many_systems_are_refused():
    rows = pd.DataFrame({"item": range(501), "bot": range(501), "human": 1, "judge": 0})
    with pytest.raises(InputError, match="501 systems, and the limit is 500"):
        agree(rows, system="bot", raters="human", judges="judge")


@pytest.mark.slow
def test_a_judge_that_is_as_good_on_every_system_is_seldom_said_to_break_down():
    found = [systems(*drawn(World((0.0,) * 12, prompts=40), seed)) for seed in range(40)]
    assert sum(bool(each["breakdowns"]) for each in found) <= 3


@pytest.mark.parametrize("labels", [("model_a", "model_b"), ("A", "B"), ("1", "2")])
def test_a_vote_goes_to_the_column_of_its_name_in_whichever_order_they_are_given(labels):
    rows, _ = votes(("x", "y", 30, 10))
    rows = rows.replace(dict(zip("12", labels, strict=True)))
    rows = rows.rename(columns={"first": "model_a", "second": "model_b"})
    for order in ("model_a,model_b", "model_b,model_a"):
        found = systems(rows, {"system": order, "raters": "human"})
        assert values(found, "judge")["x"] == pytest.approx(np.log(3) / 2)


def test_votes_that_may_name_the_winner_are_refused():
    rows, keywords = votes(("A", "B", 30, 10), ("B", "A", 10, 30))
    rows = rows.replace({"1": "A", "2": "B"})
    with pytest.raises(InputError, match="for a position or a system of that name"):
        systems(rows, keywords)
    assert values(systems(rows, keywords, levels="A,B"), "judge")["A"] == pytest.approx(
        np.log(3) / 2
    )


def test_a_judge_may_spell_votes_otherwise_than_people_and_may_tie_where_they_never_did():
    rows, keywords = drawn(World(FAR_APART, form="votes"))
    respelt = rows.replace({"judge": {"1": "model_a", "2": "B", "tie": "tie (inconsistent)"}})
    assert values(systems(respelt, keywords), "judge") == values(systems(rows, keywords), "judge")

    def copy(reply):
        return reply[0:3].strip()

    rows = rows.assign(
        human=rows["human"].replace("tie", "1"), reply=rows["judge"] + "   is my vote"
    )
    found = judgekit.calibrate(rows.drop(columns="judge"), judges=[copy], **keywords).to_dict()
    assert values(found["judges"]["copy"]["systems"], "judge") == values(
        systems(rows, keywords), "judge"
    )


def test_labels_drawn_by_verdict_within_each_system_are_weighted_back():
    """Over both systems the sample has the pool's verdicts, and within each it does not."""
    world = World((0.1, 0), (-0.5, 0.5), prompts=4000)
    rows, keywords = drawn(world)
    rows["human"] = rows["human"].where(rows.groupby(["system", "judge"]).cumcount() < 400)
    found = systems(rows, keywords)
    for side, truth in zip(("reference", "judge"), world.truth, strict=True):
        assert [values(found, side)[name] for name in world.names] == pytest.approx(truth, abs=0.04)
    assert found["ranking"] != "same"


def test_a_column_whose_name_has_a_comma_is_one_column():
    rows, _ = drawn(World(FAR_APART))
    rows = rows.rename(columns={"system": "model, size"})
    assert len(systems(rows, {"system": "model, size", "raters": "human"})["scores"]) == 3
