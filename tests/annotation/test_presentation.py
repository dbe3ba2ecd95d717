"""What annotators are shown, and what becomes of their answers, on sheets."""

import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomli_w

from judgekit.annotation import context
from judgekit.formats.read import read
from tests.support.annotating import answer, new, pool, records, refusal
from tests.support.helpers import run, run_json, write

pytestmark = pytest.mark.slow


def test_context_is_shown_and_kept_apart_from_the_slots():
    table = pool(12).drop(columns="truth")
    table.assign(notes=[f"=Aside on {item}" for item in table.index]).to_csv("pool.csv")
    assert "no judge sees: notes." in " ".join(new("first", "--context", "notes")["notes"])
    items = records("first/items.jsonl")
    assert all(item["context"] == {"notes": f"=Aside on {item['item']}"} for item in items)
    assert all(item["slots"].keys() == {"request", "reply"} for item in items)
    run_json("round", "push", "first", "--sheets")
    shown = read("first/sheets/ann.xlsx").columns
    assert sorted(shown["notes (context)"]) == sorted(item["context"]["notes"] for item in items)


def test_context_that_would_mislead_is_refused_or_warned_of():
    pool(12)
    start = ["round", "new", "r", "pool.csv", "--rubric", "helpful.toml", "--annotators", "ann"]
    assert "Did you mean 'system'?" in refusal(*start, "--context", "sistem")
    assert "shown anyway" in refusal(*start, "--context", "reply")
    assert "must not see" in refusal(*start, "--context", "oracle", "--judge", "oracle")
    write("checks.csv", "request,reply,label\nHelp.,Mend it.,yes\nHelp.,No idea.,no\n")
    warnings = new("r", "--context", "system", "--checks", "checks.csv")["warnings"]
    assert any("annotators can tell them" in warning for warning in warnings)
    write("checks.csv", "request,reply,label,system\nHelp.,Mend it.,yes,a\nHelp.,No.,no,b\n")
    new("s", "--context", "system", "--checks", "checks.csv", "--gold", "other")
    checks = [item for item in records("s/items.jsonl") if "answer" in item]
    assert sorted(check["context"]["system"] for check in checks) == ["a", "b"]


def detected(*options):
    """Detect in two people's three sessions. Return every turn's text in order, by person."""
    said = {
        person: [
            (session, role, f"{start} Said {person}{session}{at}{role[0]}.")
            for session in "123"
            for at, start in enumerate(["Hello.", "Do you remember what I told you?"])
            for role in ("user", "assistant")
        ]
        for person in "ab"
    }
    rows = [(person, *turn) for person in said for turn in said[person]]
    pd.DataFrame(rows, columns=["person", "session", "role", "text"]).to_csv("c.csv", index=False)
    run_json("detect", "c.csv", "--model", "baseline/cues", "-o", "m.jsonl", *options)
    return {person: [text for *_, text in turns] for person, turns in said.items()}


def audit(*options):
    return run_json(
        "round", "new", "r", "m.jsonl", "--annotators", "ann,bo", "--gold", "g", *options
    )


@pytest.mark.parametrize("options", [(), ("--role", "user", "--window", 0)], ids=["all", "user"])
def test_an_audit_shows_every_earlier_turn_of_the_person_and_no_other(options):
    said = detected(*options)
    audit()
    items = records("r/items.jsonl")
    assert len(items) == (12 if options else 24)
    for item in items:
        own = said[item["person"]]
        before = own[: own.index(item["slots"]["turn"].partition(": ")[2])]
        lines = item["context"]["Earlier sessions"].splitlines()
        assert [line.partition(": ")[2] for line in lines if line[0] != "["] == before
        assert sum(line[0] == "[" for line in lines) == len(before) // 4 + 1
        assert "unjudged" not in item["columns"]


def test_earlier_sessions_are_cut_at_the_limit_and_can_be_left_out(monkeypatch):
    detected()
    monkeypatch.setattr(context, "MAX_HISTORY", 120)
    audit()
    last = records("r/items.jsonl")[-1]["context"]["Earlier sessions"]
    notice, _, kept = last.partition("\n")
    assert notice.startswith("[Only the last")
    assert len(kept) <= 120
    assert kept.endswith("Said b31u.")
    run_json("round", "new", "s", "m.jsonl", "--annotators", "ann", "--context", "none")
    assert not any("context" in item for item in records("s/items.jsonl"))


def test_a_confirmed_type_reaches_the_gold_set_and_a_later_close_updates_it():
    detected("--role", "user")
    audit()
    run_json("round", "push", "r", "--sheets")

    def typed(**by_person):
        return lambda row: {
            "label": "yes" if "remember" in row["The turn"] else "no",
            "type": by_person["a" if "Said a" in row["The turn"] else "b"],
        }

    def confirmed():
        design = pd.read_csv("g/design.csv", keep_default_na=False)
        return (
            design[design["confirmed_type"] != ""]
            .value_counts(["person", "confirmed_type"])
            .to_dict()
        )

    answer("r/sheets/ann.xlsx", typed(a="Probe", b="probe"))
    answer("r/sheets/bo.xlsx", typed(a=None, b="resupply"))
    run_json("round", "close", "r")
    assert confirmed() == {("a", "probe"): 3}
    answer("r/sheets/bo.xlsx", typed(a="nonsense", b="probe"))
    assert "bo gave the type 'nonsense'" in " ".join(run("round", "pull", "r").output.split())
    run_json("round", "close", "r")
    assert confirmed() == {("a", "probe"): 3, ("b", "probe"): 3}
    assert set(run_json("agree", "g")["raters"]) == {"ann", "bo", "m"}


def pairwise_round(*options):
    """Draw a round on pairs whose right label is known. Return those labels."""
    replies = {"1": ("good", "bad"), "2": ("bad", "good"), "tie": ("bad", "poor")}
    truth = {f"i{n}": list(replies)[n % 3] for n in range(60)}
    rows = [
        {"item": item, "request": item, "response_1": replies[x][0], "response_2": replies[x][1]}
        for item, x in truth.items()
    ]
    write("pairs.jsonl", "\n".join(map(json.dumps, rows)))
    rubric = ["--rubric", "pairwise-preference", "--gold", "g", "--annotators", "ann,bo"]
    run_json("round", "new", "r", "pairs.jsonl", *rubric, *options)
    return truth


def swapped_in(path):
    shown = read(path).columns
    first = dict(zip(shown["The request"], shown["Reply 1"], strict=True))
    return {
        item for item, text in first.items() if text != ("good", "bad", "bad")[int(item[1:]) % 3]
    }


def test_candidates_come_in_a_random_order_and_labels_in_the_items_own():
    truth = pairwise_round()
    run_json("round", "push", "r", "--sheets")
    ann, bo = map(swapped_in, sheets := sorted(Path("r/sheets").iterdir()))
    assert 5 < len(ann) < 55
    assert ann != bo

    def prefer_good(row):
        better = [number for number in "12" if row[f"Reply {number}"] == "good"]
        return {"label": (better or ["tie"])[0], "comment": "See reply 1."}

    for path in sheets:
        answer(path, prefer_good)
    run_json("round", "close", "r")
    ratings = pd.read_csv("g/ratings.csv", dtype=str)
    assert len(ratings) == 120
    assert (ratings["label"] == ratings["item"].map(truth)).all()
    comments = [row for row in records("g/comments.jsonl") if row["rater"] == "ann"]
    assert {row["item"] for row in comments if "other order" in row["comment"]} == ann
    assert run_json("round", "pull", "r")["changed"] == 0
    assert len(records("r/answers.jsonl")) == 120


@pytest.mark.parametrize("is_released", [False, True])
def test_the_order_stays_if_that_is_asked_or_the_round_is_of_the_first_format(is_released):
    pairwise_round(*(() if is_released else ["--fixed-order"]))
    if is_released:
        plan = tomllib.loads(Path("r/round.toml").read_text())
        del plan["presentation"]
        write("r/round.toml", tomli_w.dumps(plan | {"format": 1}))
    run_json("round", "push", "r", "--sheets")
    assert swapped_in("r/sheets/ann.xlsx") == set()
