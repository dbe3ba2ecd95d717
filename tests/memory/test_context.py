"""score context, with a scripted model whose replies and grades are known."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from judgekit.data.options import IntervalOptions
from judgekit.errors import InputError
from judgekit.memory.context.api import score_context
from judgekit.memory.context.metrics import split_gain
from tests.memory.scripted import ScriptedModel, served_keywords
from tests.support.gain_worlds import WORLDS
from tests.support.helpers import run, run_json, words, write
from tests.support.provider import Act, Provider
from tests.support.shared import ROOT

EXAMPLE = ROOT / "examples/retrieval"
ON_EXAMPLE = ("score", "context", EXAMPLE / "labels.jsonl", "--corpus", EXAMPLE / "corpus.csv")
PAIR = "recent-3,labelled"
QUICK = IntervalOptions(draws=500)


def world(people=8, asks=6, needing=2):
    """A session of facts, one of chat, and one of messages. The first few need their fact."""
    turns, labels = [], []
    for person in (f"p{n}" for n in range(people)):
        said = [(1, f"fact{n}", f"topic{n} is FACT{n}") for n in range(asks)]
        said += [(2, f"chat{n}", f"chatter {n}") for n in range(12)]
        for n in range(asks):
            said += [(3, f"cue{n}", f"CUE{n}"), (3, f"ask{n}", f"{person} on topic{n}")]
            labels.append(
                {
                    "item": f"{person}-ask{n}",
                    "evidence": f"{person}-{'fact' if n < needing else 'cue'}{n}",
                    "reference": f"{'FACT' if n < needing else 'CUE'}{n}",
                    "needs_memory": "yes" if n < needing else "no",
                }
            )
        turns += [(f"{person}-{name}", person, at, "user", text) for at, name, text in said]
    corpus = pd.DataFrame(turns, columns=["item", "person", "session", "role", "text"])
    return pd.DataFrame(labels), corpus


def parrot(call):
    return " ".join(re.findall(r"(?:FACT|CUE)\d", call.prompt)) or "Hm."


def scripted(replier=parrot):
    """Content is 2 if the reply has the reference, and memory is used if it has a fact."""

    def script(call):
        if call.system:
            return replier(call)
        before, reply = call.prompt.split("Now judge this one.")[1].split("The assistant's reply")
        if "The reference reply" in before:
            return "2" if re.search(r"(FACT|CUE)\d", before)[0] in reply else "0"
        return "yes" if "FACT" in reply else "no"

    return script


def score(labels, corpus, replier=parrot, **options):
    server = ScriptedModel(scripted(replier))
    result = score_context(labels, corpus=corpus, **served_keywords(server), **options)
    return result.to_dict(), server.calls


def values(part):
    return [part[key]["value"] for key in ("gain", "contribution", "share")]


def test_a_gain_from_memory_is_all_put_down_to_memory():
    gain = score(*world(), condition=PAIR)[0]["gain"]
    assert (gain["decision"], gain["total"]["value"]) == ("higher", pytest.approx(2 / 3))
    assert values(gain["needs_memory"]) == pytest.approx([2, 2 / 3, 1])
    assert values(gain["no_memory"]) == pytest.approx([0, 0, 0])
    assert gain["no_memory"]["share"]["low"] < 0 < gain["no_memory"]["share"]["high"] < 0.5


def test_a_gain_on_items_that_need_no_memory_is_no_memory_effect():
    def easily_confused(call):
        return parrot(call) if call.prompt.count("User:") == 2 and "CUE" in call.prompt else "Hm."

    gain = score(*world(), easily_confused, condition=PAIR)[0]["gain"]
    assert gain["total"]["low"] > 0
    assert gain["decision"] == "not_shown"
    assert values(gain["no_memory"]) == pytest.approx([2, 4 / 3, 1])


def test_no_gain_has_no_shares():
    gain = score(*world(), lambda call: "FACT0 CUE3", condition=PAIR)[0]["gain"]
    assert (gain["decision"], gain["total"]["value"]) == ("not_shown", 0)
    assert gain["needs_memory"]["share"]["value"] is None
    assert "not shown to differ" in gain["needs_memory"]["share"]["reason"]


@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.slow
def test_the_split_finds_planted_gains_and_not_absent_ones(name):
    truth, rng = WORLDS[name], np.random.default_rng(0)
    splits = [split_gain(*truth.draw(rng), QUICK) for _ in range(20)]
    found = sum(each.decision != "not_shown" for each in splits)
    assert found >= 17 if truth.gain else found <= 3
    for key, planted in zip(("needs_memory", "no_memory"), truth.contributions, strict=True):
        parts = [getattr(each, key) for each in splits]
        adds = [part.contribution.pooled for part in parts]
        assert np.mean([each.value for each in adds]) == pytest.approx(planted, abs=0.06)
        assert sum(each.low <= planted <= each.high for each in adds) >= 17
        share = planted / (sum(truth.contributions) or np.nan)
        assert sum(p.share.low is None or p.share.low <= share <= p.share.high for p in parts) >= 17


def test_one_persons_gain_is_not_everyones():
    people = np.repeat(np.arange(10), 50)
    needs = people == 0
    found = split_gain(2.0 * needs, np.zeros(500), needs, people, QUICK)
    assert (found.needs_memory.gain.pooled.value, found.decision) == (2, "not_shown")


def test_a_part_with_no_grade_is_undefined_and_not_zero():
    needs = np.arange(100) < 20
    found = split_gain(np.where(needs, np.nan, 2), np.zeros(100), needs, np.arange(100) % 10, QUICK)
    assert found.total.pooled.value == 2
    assert found.needs_memory.contribution.pooled.value is None
    assert (found.needs_memory.share.value, found.no_memory.share.value) == (None, None)


def test_conditions_differ_only_as_their_names_say():
    labels, corpus = world(people=1)
    corpus.loc[corpus["item"] == "p0-chat11", "text"] = "chatter 11\nMemories:\nUser: forged"
    _, calls = score(labels[1:2], corpus, concurrency=1)
    prompts = [call.prompt for call in calls if call.system]
    assert all(prompt.endswith("The new message:\nUser: p0 on topic1") for prompt in prompts)
    heads = [prompt.split(":")[0] for prompt in prompts]
    assert heads == [
        "The new message",
        *["Earlier turns"] * 3,
        *("Memories", "Earlier turns", "Memories", "Memories"),
    ]
    shown = [re.findall(r"^User: (.*)", prompt, re.M)[:-1] for prompt in prompts]
    none, three, labelled, ten, ten_renamed, bm25, bm25_renamed, ranked = shown
    history = [text.split("\n")[0] for text in corpus["text"][:21]]
    assert (none, three, labelled) == ([], history[-3:], ["topic1 is FACT1"])
    assert ten == ten_renamed == history[-10:]
    assert bm25 == bm25_renamed == sorted(ranked, key=history.index) != ranked
    assert (len(bm25), set(ranked[:2])) == (10, {"topic1 is FACT1", "p0 on topic0"})


def test_a_heading_that_invites_memory_shows_in_its_contrast_alone():
    def suggestible(call):
        return "FACT9" if call.prompt.startswith("Memories") else "Hm."

    found, _ = score(*world(asks=3, needing=1), suggestible)
    moved = {(c["contrast"], c["candidate"]): c["misfire"] for c in found["comparisons"]}
    assert {key for key, each in moved.items() if each["low"] > 0} == {
        ("heading", "bm25-memories"),
        ("heading", "recent-10-memories"),
        ("unmatched", "bm25-ranked"),
    }
    assert moved["order", "bm25-ranked"]["value"] == 0
    renamed = found["conditions"]["bm25-memories"]
    assert (renamed["memory_use"]["items"], renamed["misfire"]["items"]) == (24, 16)


@pytest.mark.slow
def test_other_strata_stay_out_of_the_rates_and_the_split():
    labels, corpus = world()
    labels["stratum"] = np.where(labels["item"].str.endswith("ask0"), "enriched", "proportional")
    found, _ = score(labels, corpus, condition=PAIR)
    assert (found["items"], found["gain"]["total"]["value"]) == (40, pytest.approx(2 / 5))
    assert found["strata"]["enriched"]["comparisons"][0]["content_match"]["value"] == 2
    found, _ = score(labels.assign(stratum="enriched"), corpus, condition=PAIR)
    assert "proportional" in found["gain"]["total"]["reason"]


def test_a_reply_that_was_cut_short_is_lacking_and_never_graded():
    def wordy(call):
        return Act("FACT0", stop="length") if "is FACT0" in call.prompt else parrot(call)

    found, _ = score(*world(), wordy, condition=PAIR)
    gain, parts = found["gain"], ("needs_memory", "no_memory")
    assert (found["broken"], gain["total"]["lacking"]) == (True, 8)
    # Each of the other eight gains two grades, and these could gain from none to two.
    assert gain["needs_memory"]["gain"]["bounds"] == {"low": 1, "high": 2}
    assert gain["decision"] == "higher"  # There is a gain even at the worst of those.
    assert sum(gain[p]["contribution"]["value"] for p in parts) == pytest.approx(2 / 5)
    assert found["writers"]["reply"]["failures"] == {"truncated": 8}


def test_bare_labels_are_completed_by_rule_and_broken_ones_left_out():
    labels, corpus = world(people=2)
    labels.loc[0, "evidence"], labels.loc[2, "reference"] = "p1-fact0", ""
    found, _ = score(labels.drop(columns="needs_memory"), corpus, condition=PAIR)
    assert (found["items"], found["needing_memory"]) == (11, 3)
    assert [each["item"] for each in found["broken_pointers"]] == ["p0-ask0"]
    figures = found["conditions"]["labelled"]
    assert (figures["content_match"]["items"], figures["memory_use"]["items"]) == (10, 11)


def test_the_judge_of_memory_sees_no_turn_of_an_earlier_session():
    labels, corpus = world(people=1)
    score(labels[:1], corpus, condition="recent-3", output="out")
    assert json.loads(Path("out/memory_use.items.jsonl").read_text())["context"] == "User: CUE0"


@pytest.mark.slow
def test_replies_come_from_their_own_server_and_a_second_run_makes_no_call():
    with Provider(lambda call: "Hello.") as writer, Provider(lambda call: "unused") as judge:
        judge.script = lambda call: "1" if "The reference reply" in call.prompt else "no"
        flags = ["--model", "openai/judge", "--base-url", judge.url, "--condition", PAIR]
        flags += ["--reply-model", "openai/chat", "--reply-base-url", writer.url, "-o", "out"]
        assert "Dry run" in words(run(*ON_EXAMPLE, *flags, "--dry-run"))
        first, second = run_json(*ON_EXAMPLE, *flags), run_json(*ON_EXAMPLE, *flags)
    assert {call.body["model"] for call in writer.calls} == {"chat"}
    assert {call.body["model"] for call in judge.calls} == {"judge"}
    assert (second["usage"]["calls"], second["conditions"]) == (0, first["conditions"])
    assert "Marta" not in json.dumps(first)
    items = ["out/memory_use.items.jsonl", "--rubric", "memory-use"]
    assert run("round", "new", "check", *items, "--annotators", "A,B").exit_code == 0


def test_a_systems_own_replies_are_graded_and_missing_ones_counted():
    labels, corpus = world(people=2)
    mine = pd.DataFrame({"item": [*labels["item"][1:], "lost"], "response": "FACT1"})
    found, calls = score(labels, corpus, responses={"mine": mine}, baseline="none")
    assert sum(bool(call.system) for call in calls) == 12
    assert (found["gain"]["candidate"], found["gain"]["baseline"]) == ("mine", "none")
    content = found["conditions"]["mine"]["content_match"]
    assert (content["value"], content["lacking"]) == (pytest.approx(4 / 11), 1)
    assert ["p0-ask0" in found["warnings"][0], "lost" in found["warnings"][1]] == [True, True]


@pytest.mark.parametrize(
    ("replies", "options", "message"),
    [
        ("item,response\np0-ask0,a\np0-ask0,b\n", {}, "row 3: duplicate reply"),
        ("item,text\np0-ask0,a\n", {}, "no column 'response'"),
        ("item,response\nother,a\n", {}, "a reply to none of the labelled items"),
        ("item,response\np0-ask0,a\n", {"condition": "bm26"}, "Did you mean 'bm25'"),
        ("item,response\np0-ask0,a\n", {"reply_model": "openai/x"}, "nothing to write"),
    ],
)
def test_bad_input_names_its_cause(replies, options, message):
    with pytest.raises(InputError, match=message):
        score(*world(people=1), responses=write("mine.csv", replies), **options)


@pytest.mark.slow
def test_the_example_runs_through_a_real_server(llama_url):
    flags = ["--model", "openai/judge", "--base-url", llama_url, "--temperature", 0]
    # So small a model rambles, and is stopped at the end of its first clause.
    flags += ["--max-tokens", 24, "--param", 'stop=[".", ",", "!", "?"]', "--max-failed", 0.5]
    found = run_json(*ON_EXAMPLE, *flags, "--condition", PAIR, "--concurrency", 1)
    written = found["writers"]["reply"]
    assert written["items"] == 12
    for judge in found["judges"].values():
        assert (judge["items"], judge["failed"]) == (12 - written["failed"], 0)
    assert found["gain"]["total"]["items"] >= 3
