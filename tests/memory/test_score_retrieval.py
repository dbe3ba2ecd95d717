"""``score retrieval``, against published figures and cases small enough to count by hand."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from judgekit import InputError
from judgekit.memory.retrieval.api import score_retrieval
from tests.support.helpers import estimates, run, run_json, words, write
from tests.support.shared import ROOT, expected, shared

EXAMPLES = ROOT / "examples/retrieval"
LABELS, CORPUS = EXAMPLES / "labels.jsonl", EXAMPLES / "corpus.csv"


def score(data, **options):
    return score_retrieval(data, **options).to_dict()


def labelled(*retrievers, **options):
    return score(LABELS, corpus=CORPUS, retrievers=retrievers, **options)


def values(result, measure="hit"):
    return [result[measure][k]["value"] for k in ("1", "3", "5", "10")]


def membench(turns, targets, name="simple.json"):
    item = {"tid": 0, "message_list": turns, "QA": {"question": "cat", "target_step_id": targets}}
    return write(name, json.dumps({"roles": [item]}))


@pytest.mark.slow
def test_the_published_membench_figures():
    result = run_json("score", "retrieval", shared("data/membench/mempalace-results.csv"))
    published = expected("membench")
    counted, keys = published["counted"], result["keys"]
    assert (result["items"], result["hits"]["5"]) == (8500, published["hits"]["published"])
    assert result["hit"]["5"]["low"] < 6828 / 8500 < result["hit"]["5"]["high"]
    assert keys["id"]["hits"]["5"] == counted["sid_only"]
    assert keys["position"]["hits"]["5"] == counted["position_only"]
    assert keys["id"]["recall"]["5"]["value"] == pytest.approx(
        counted["mean_recall_by_sid_over_items_with_targets"]
    )
    for name, figure in published["category_pct"].items():
        assert 100 * values(result["categories"][name])[2] == pytest.approx(figure["published"])
    assert values(result)[3] is None
    assert "no list is longer than 5" in result["hit"]["10"]["reason"]
    assert (result["without_target"]["rule"], result["without_target"]["count"]) == ("miss", 4)
    assert result["hit"]["5"]["by_person"]["value"] is None


@pytest.mark.slow
def test_locomo():
    names = ["bm25", "recency", "oracle", "broken-oracle"]
    result, known = score(shared("data/locomo/locomo10.json"), retrievers=names), expected("locomo")
    each, sanity = result["retrievers"], known["hit_at_5_unpublished"]["results"]
    assert result["items"] == sanity["all"]["questions"]
    assert result["hit"] == each["bm25"]["hit"]
    assert values(result)[2] >= 0.47
    assert each["recency"]["hits"]["5"] == sanity["all"]["recency_hits"]
    assert (values(each["oracle"]), values(each["broken-oracle"])) == ([1] * 4, [0] * 4)
    assert [(b["item"], b["pointer"]) for b in result["broken_pointers"]] == [
        (f"{b['sample_id']}/{b['qa_index']}", b["evidence"])
        for b in known["counted"]["broken_evidence"]
    ]
    for name, group in result["categories"].items():
        assert group["items"] == sanity[f"category_{name}"]["questions"]
    assert result["without_target"]["rule"] == "left_out"
    assert result["differences"]["recency"]["distant"]["hit"]["5"]["low"] > 0.4


@pytest.mark.slow
def test_locomo_results_may_name_turns_by_dia_id():
    rows = pd.DataFrame({"item": ["conv-26/0"], "retrieved": [["D1:1", "D1:3"]]})
    result = score(shared("data/locomo/locomo10.json"), retrievers=rows, depth=3)
    assert (result["hits"]["1"], result["hits"]["3"], len(result["missing"])) == (0, 1, 1976)


@pytest.mark.parametrize("name", ["first", "third"])
def test_membench_samples_whose_targets_are_absent_score_nothing(name):
    result = score(shared(f"data/membench/samples-abridged/{name}-agent-simple.json"))
    assert (values(result), len(result["broken_pointers"])) == ([None] * 4, 1)


@pytest.mark.parametrize(
    ("turns", "targets"),
    [
        ([[{"sid": 0, "user_message": "dog"}], [{"sid": 1, "user_message": "cat"}]], [[1, 1]]),
        ([[{"mid": 7, "user": "a", "assistant": "b"}, {"mid": 8, "user": "cat"}]], [[8, 0]]),
        ([{"mid": 0, "message": "dog"}, {"mid": 1, "message": "cat"}], [1]),
        ([{"user": "dog", "agent": "oh"}, {"user": "guess", "agent": "a cat"}], [1]),
        (["dog", "cat"], [1]),
    ],
)
def test_every_membench_layout(turns, targets):
    result = score(membench(turns, targets), retrievers=["bm25", "oracle", "broken-oracle"])
    assert [values(each) for each in result["retrievers"].values()] == [[1] * 4, [1] * 4, [0] * 4]


def test_membench_items_may_be_listed_grouped_twice_or_in_several_files():
    item = {"tid": 0, "message_list": ["cat"], "QA": {"question": "cat", "target_step_id": []}}
    files = [
        write("listed.json", json.dumps([item])),
        write("data2test.json", json.dumps({"noisy": {"roles": [item], "events": [item]}})),
        membench(["cat"], [0]),
    ]
    result = score(files)
    assert result["without_target"]["items"] == ["listed/0", "noisy/roles/0", "noisy/events/0"]
    assert (values(result)[0], values(result, "recall")[0]) == (0.25, 1)


def test_either_key_matches_and_the_broken_oracle_avoids_both():
    turns = [
        {"mid": mid, "message": text} for mid, text in [(0, "a"), (0, "cat"), (1, "b"), (1, "c")]
    ]
    result = score(membench(turns, [1]), retrievers=["bm25", "broken-oracle"])
    assert [values(each)[0] for each in (result, *result["keys"].values())] == [1, 0, 1]
    assert values(result["retrievers"]["broken-oracle"]) == [0] * 4


@pytest.mark.parametrize(
    ("turns", "targets", "message"),
    [
        ([{"mid": 0}], [0], "message_list entry 1: the turn has no text"),
        (["a"], ["x"], "QA, target 1: 'x' is not a whole number"),
        (["a"], 0, "QA: 'target_step_id' is not a list"),
    ],
)
def test_a_malformed_membench_item_is_named(turns, targets, message):
    with pytest.raises(InputError, match=f"simple.json, roles, item 1, {message}"):
        score(membench(turns, targets))


def test_results_score_the_same_alone_and_joined():
    alone = score(EXAMPLES / "results.csv")
    joined = score(EXAMPLES / "simple.json", retrievers=EXAMPLES / "results.csv")
    assert alone["hits"] == joined["hits"] == {"1": 1, "3": 2, "5": 2, "10": None}
    assert values(alone, "recall")[:3] == pytest.approx([0.5 / 3, 1.5 / 3, 2 / 3])


def test_results_for_other_targets_are_refused():
    with pytest.raises(InputError, match="not those in the benchmark"):
        score(membench(["a", "b", "c"], [2]), retrievers=EXAMPLES / "results.csv")


def test_a_row_that_is_not_a_result_does_not_count_as_a_miss():
    with pytest.raises(InputError, match="row 2: the row has neither targets nor results"):
        score(write("mine.csv", "tid,target_sids,retrieved_sids\n(number),,\n0,1,1 2\n"))


def test_one_key_is_scored_alone_and_said_to_be():
    result = score(pd.read_csv(EXAMPLES / "results.csv").drop(columns="retrieved_global"))
    assert (result["hits"]["5"], result["keys"]["position"]["hits"]["5"]) == (2, None)
    assert "positions are not given" in result["warnings"][0]


@pytest.mark.parametrize(
    ("lengths", "depth", "defined"),
    [
        ([5, 5, 5], None, 3),
        ([5, 5, 10], None, 3),  # One long list does not make the others whole.
        ([10, 10, 2], None, 4),
        ([5, 0, 0], None, 3),
        ([2, 2, 5], None, 1),
        ([2, 2, 5], 10, 4),
        ([0, 0, 0], None, 0),
    ],
)
def test_a_k_beyond_what_was_retrieved_is_undefined(lengths, depth, defined):
    lists = [[f"t{n}" for n in range(length)] for length in lengths]
    result = score(pd.DataFrame({"evidence": "t1", "retrieved": lists}), depth=depth)
    hits = sum(length > 1 for length in lengths) / 3
    assert values(result) == pytest.approx([0, hits, hits, hits][:defined] + [None] * (4 - defined))
    assert all(each["reason"] for _, each in estimates(result) if each["value"] is None)


def test_a_list_that_holds_a_whole_short_history_is_not_cut():
    result = score(membench(["a", "b"], [1]), retrievers=lambda query, turns, k: turns)
    assert values(result) == [0, 1, 1, 1]


def test_ids_with_spaces_do_not_match_by_their_parts():
    rows = {"evidence": ["Ann Lee/1", "Ann Lee/2"], "retrieved": ["Ann Lee/2; Ann Lee/3"] * 2}
    assert score(pd.DataFrame(rows))["hits"]["1"] == 1


def test_pooled_and_by_person():
    rows = {"person": list("aaab"), "evidence": "x", "retrieved": list("xxxy")}
    result = score(pd.DataFrame(rows))["hit"]["1"]
    assert (result["value"], result["by_person"]["value"]) == (0.75, 0.5)


def test_a_question_with_no_result_stays_in_the_denominator():
    rows = "item,retrieved\nkofi-17,kofi-17 kofi-5 mei-1\nines-13,ines-1 ines-2 ines-3\nzed,x\n"
    result = labelled(write("mine.csv", rows))
    assert (result["items"], values(result)[:2]) == (5, [0.2, 0.4])
    assert result["hit"]["3"]["bounds"] == pytest.approx({"low": 0.4, "high": 1})
    assert (result["missing"], result["unjoined"]) == (["ines-17", "kofi-11", "mei-17"], ["zed"])
    assert [stray["pointer"] for stray in result["strays"]] == ["kofi-17", "mei-1"]
    assert len(result["warnings"]) == 3


def test_missing_results_cannot_decide_a_comparison():
    rows = pd.DataFrame({"item": range(200), "evidence": "x", "retrieved": "x"})
    assert "NOT SHOWN" in score_retrieval(rows, retrievers=rows[:100]).to_markdown()
    assert "YES" in score_retrieval(rows, retrievers=rows.assign(retrieved="y")).to_markdown()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("item,retrieved\n1,mei-1\n", "no item, such as '1'"),
        ("item,retrieved\nmei-17,1 2\n", "nothing retrieved, such as '1'"),
        ("item,retrieved\nmei-17,mei-1\nmei-17,mei-2\n", "row 3: duplicate item"),
        ("item,turns\nmei-17,mei-1\n", "no column 'retrieved'"),
    ],
)
def test_results_that_would_pass_for_zero_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        labelled(write("mine.csv", rows))


@pytest.mark.slow
def test_the_distant_subset_and_how_far_back_it_reaches():
    result = labelled("recency")
    assert [(s["items"], s["hits"]["5"]) for s in result["subsets"].values()] == [
        (3, 0),
        (3, 0),
        (2, 2),
    ]
    assert result["distance"]["nearest"] == {"median": 12, "upper_quartile": 13, "max": 14}
    assert result["distance"]["furthest"]["max"] == 16


def test_without_labels_the_window_decides_what_is_distant():
    turns = pd.DataFrame({"item": list("abcdef"), "role": "user", "text": "x" * 3000})
    labels = pd.DataFrame({"item": list("def"), "evidence": ["c", "a d", "b"]})
    result = score(labels, corpus=turns)
    assert [each["items"] for each in result["subsets"].values()] == [2, 1, 1]
    assert [result["coverage"][size]["value"] for size in ("2000", "8000")] == [0, 1]
    assert score(labels, corpus=turns, window=4)["subsets"]["distant"]["items"] == 0


def test_labels_with_no_evidence_score_nothing():
    write("labels.csv", "item,evidence\nmei-3,\nmei-5,mei-9\n")
    result = run("score", "retrieval", "labels.csv", "--corpus", CORPUS, "--html", "out.html")
    assert "UNDEFINED" in words(result)
    assert "2 items without a target (1 because every pointer is broken)" in words(result)


@pytest.mark.slow
@pytest.mark.parametrize("data", [[EXAMPLES / "simple.json"], [LABELS, "--corpus", CORPUS]])
def test_a_system_that_works_from_the_export_scores_as_the_same_built_in_does(data):
    assert run("score", "retrieval", *data, "--export", "out").exit_code == 0
    turns, questions = (pd.read_json(f"out/{n}.jsonl", lines=True) for n in ("turns", "questions"))
    assert set(questions) == {"item", "person", "text", "before", "format"}
    questions["retrieved"] = [
        turns.item[(turns.person == q.person) & (turns.position < q.before)][::-1].tolist()
        for q in questions.itertuples()
    ]
    questions[["item", "retrieved"]].to_csv("mine.csv", index=False)
    result = run_json("score", "retrieval", *data, "--retriever=mine.csv", "--retriever=recency")
    assert result["hit"] == result["retrievers"]["recency"]["hit"]
    assert values(result["differences"]["recency"]["all"]) == [0] * 4


def test_an_export_never_overwrites_its_corpus():
    write("out/turns.jsonl", pd.read_csv(CORPUS).to_json(orient="records", lines=True))
    with pytest.raises(InputError, match="would overwrite"):
        score(LABELS, corpus="out/turns.jsonl", export="out")


@pytest.mark.slow
@pytest.mark.parametrize("named", ["own_retriever.py:latest", "own_retriever:latest"])
def test_a_function_is_loaded_and_may_print(named, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    write("own_retriever.py", "def latest(query, turns, k):\n print(query)\n return turns[::-1]\n")
    result = run_json("score", "retrieval", LABELS, "--corpus", CORPUS, "--retriever", named)
    assert (result["retriever"], result["hit"]) == ("latest", labelled("recency")["hit"])


def test_two_retrievers_each_import_their_own_neighbour(monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    for folder, step in (("new", -1), ("old", 1)):
        Path(folder).mkdir()
        write(f"{folder}/search_settings.py", f"STEP = {step}\n")
        function = f"def {folder}(query, turns, k): return turns[::STEP]"
        write(f"{folder}/search.py", f"from search_settings import STEP\n{function}")
    scores = labelled("new/search.py:new", "old/search.py:old", "recency")["retrievers"]
    assert scores["new"]["hit"] == scores["recency"]["hit"] != scores["old"]["hit"]


@pytest.mark.parametrize(
    ("retriever", "message"),
    [
        (lambda query, turns, k: 1 / 0, "on 'ines-13': ZeroDivisionError"),
        (lambda query, turns, k: [0, 1], "neither a turn nor an id"),
        (lambda query, turns, k: {turns[0].id}, "not a ranked list"),
        (lambda query, turns, k: [turns[0].text], "nothing retrieved"),
        ("absent.py:f", "there is no such file"),
        ("bm52", "Did you mean 'bm25'"),
    ],
)
def test_a_retriever_that_cannot_be_used_is_an_error(retriever, message):
    with pytest.raises(InputError, match=message):
        labelled(retriever)


def test_results_alone_have_no_turns_to_retrieve():
    result = run("score", "retrieval", EXAMPLES / "results.csv", "--retriever", "bm25")
    assert (result.exit_code, "only results" in result.stderr) == (2, True)


@pytest.mark.slow
def test_reports_hold_no_text_and_repeat():
    arguments = ["score", "retrieval", LABELS, "--corpus", CORPUS, "--retriever", "random"]
    first, second = run_json(*arguments, "--markdown", "out.md"), run_json(*arguments)
    assert first["hit"] == second["hit"]
    assert "recital" not in json.dumps(first) + Path("out.md").read_text("utf-8")
