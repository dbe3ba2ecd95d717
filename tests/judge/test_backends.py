"""The back ends, on real models."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from judgekit import JudgeError, read_rubric
from judgekit.data.scale import Scale
from judgekit.formats import bundled
from judgekit.judge.backends import hub
from judgekit.judge.backends.protocol import Request
from judgekit.judge.backends.registry import open_backend
from judgekit.judge.prompt import render
from tests.helpers import need_model

RUBRIC = read_rubric("natural-integration")
T5, CHAT = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"


def likeness(backend, a, b):
    slots = {"trigger": "", "response": a, "expected": b}
    return backend.complete(Request(rubric=RUBRIC, slots=slots, prompt="")).score


def ask(backend, prompt, levels=("no", "yes")):
    rubric = replace(RUBRIC, scale=Scale("nominal", levels), examples=())
    return backend.complete(Request(rubric=rubric, slots={}, prompt=prompt))


def local(name):
    need_model(name, torch=True)
    return open_backend(f"local/{name}")


@pytest.mark.parametrize(
    ("a", "b", "score"),
    [
        ("The red kayaks", "a RED kayak!", 1),
        ("red kayak", "red canoe", 0.5),
        ("猫犬", "猫鳥", 0.5),
        ("", "", 0),
    ],
)
def test_overlap(a, b, score):
    assert likeness(open_backend("baseline/overlap"), a, b) == score


def test_similarity_knows_a_paraphrase_and_reads_to_the_end():
    need_model("Xenova/all-MiniLM-L6-v2")
    backend, memory = open_backend("baseline/similarity"), "Her dog is ill."
    assert likeness(backend, "The puppy got sick.", memory) > likeness(
        backend, "Her tax is due.", memory
    )
    assert likeness(backend, "", memory) == 0
    padding = "Interest rates rose again. " * 150
    assert (
        likeness(backend, padding + memory * 60, memory) > likeness(backend, padding, memory) + 0.1
    )
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_an_encoder_decoder_model_answers_plain_questions():
    backend = local(T5)
    question = "Tom's cat is black. Is Tom's cat {}? Answer yes or no."
    assert ask(backend, question.format("black")).probabilities[1] > 0.5
    assert ask(backend, question.format("white")).probabilities[1] < 0.5
    levels = ("1", "10", "a hundred")
    assert np.argmax(ask(backend, "Repeat this number: 10", levels).probabilities) == 1
    assert (
        ask(backend, "Translate to German: good morning", ("zebra", "tulip")).status == "unparsable"
    )
    too_long = ask(backend, "word " * 3000)
    assert (too_long.status, too_long.probabilities) == ("error", None)
    assert "room for" in too_long.problem


def test_a_chat_model_matches_a_plain_forward_pass():
    backend, prompt = local(CHAT), "Is Paris in France? Answer with only no or yes."
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    model = AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32")
    chat = tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}],
        add_generation_prompt=True,
        return_tensors="pt",
        return_dict=True,
    )
    chances = model(**chat).logits[0, -1].softmax(-1).detach()
    no, yes = (
        sum(
            float(chances[tokenizer.encode(space + word)[0]])
            for word in words
            for space in ("", " ")
        )
        for words in (("no", "No"), ("yes", "Yes"))
    )
    assert ask(backend, prompt).probabilities[1] == pytest.approx(yes / (no + yes), abs=1e-3)
    end = tokenizer.eos_token_id
    assert backend._encode(f"a {tokenizer.eos_token} b").count(end) == backend._encode("a b").count(
        end
    )


def test_a_model_in_a_folder_and_one_without_its_tokenizer(tmp_path):
    wanted = ask(local(CHAT), "Is ice cold?")
    folder = shutil.copytree(hub.fetch(CHAT, "config.json").parent, tmp_path / "model")
    assert ask(open_backend(f"local/{folder}"), "Is ice cold?") == wanted
    for path in folder.iterdir():
        if path.name not in ("config.json", "model.safetensors"):
            path.unlink()
    with pytest.raises(JudgeError, match="could not be loaded"):
        ask(open_backend(f"local/{folder}"), "Is ice cold?")


@pytest.mark.parametrize("name", ["natural-integration", "content-match"])
def test_the_recorded_verdicts_are_the_models(name):
    backend, rubric, folder = local(T5), read_rubric(name), bundled.gold_sets()[name]
    items, recorded = (
        list(map(json.loads, (folder / file).read_text("utf-8").splitlines()[:3]))
        for file in ("items.jsonl", "verdicts/local-google-flan-t5-base.jsonl")
    )
    for item, row in zip(items, recorded, strict=True):
        reply = backend.complete(Request(rubric=rubric, slots=item, prompt=render(rubric, item)))
        mean_grade = np.dot(reply.probabilities, range(len(rubric.scale.levels)))
        assert mean_grade == pytest.approx(row["score"], abs=1e-3)
