"""What a reader of the manual is taken to have: files with its usual names, and a model."""

import json
import re
import shutil
from contextlib import contextmanager
from zlib import crc32

import numpy as np
import pandas as pd

from tests.support.helpers import run, write
from tests.support.provider import Provider
from tests.support.shared import ROOT
from tests.support.tuning import proposal


@contextmanager
def desk(monkeypatch):
    """In the current folder. Every ``openai/`` model is a script on loopback."""
    shutil.copytree(ROOT / "examples", "examples")
    _write_files()
    with Provider(_answer, keep=False) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-test")
        yield provider


def _write_files():
    rng, size = np.random.default_rng(0), 400
    truth = rng.random(size) < 0.4

    def rater(errs):
        return np.where(truth ^ (rng.random(size) < errs), "yes", "no")

    replies = [f"Number {n}: {'mend the hose' if t else 'no idea'}." for n, t in enumerate(truth)]
    items = pd.DataFrame(
        {
            "item": [f"case-{n}" for n in range(size)],
            "user_id": [f"user-{n % 40}" for n in range(size)],
            "topic": rng.choice(["garden", "house"], size),
            "system": rng.choice(["first", "second"], size),
            "trigger": "The hose is at it again.",
            "expected": "They had said that they would mend the hose.",
            "response": replies,
        }
    )
    items.to_csv("items.csv", index=False)
    judged = items.assign(gpt=rater(0.15), old=rater(0.15), new=rater(0.15))
    sample = np.arange(size) < 120
    people = {name: np.where(sample, rater(0.08), "") for name in ("ann", "bo")}
    judged.assign(**people).to_csv("labels.csv", index=False)
    items[["item"]].assign(**{f"run_{n}": rater(0.15) for n in (1, 2, 3)}).to_csv(
        "runs.csv", index=False
    )
    _write_criteria(rng)
    scores = [
        pd.DataFrame({"traceId": items["item"], "source": source, "stringValue": rater(0.1)})
        for source in ("ANNOTATION", "EVAL")
    ]
    pd.concat(scores).to_csv("scores.csv", index=False)
    for name in ("judge", "next"):
        write(f"{name}.toml", f'rubric = "natural-integration"\nmodel = "openai/{name}"\n')
    rows = (
        {"item": item, "label": label, "status": "ok", "fingerprint": "0123456789abcdef"}
        for item, label in zip(items["item"], judged["gpt"], strict=True)
    )
    write("verdicts.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    flags = "--rubric", "natural-integration", "--raters", "ann,bo", "--cluster", "user_id"
    assert run("gold", "import", "labels.csv", "-o", "my-gold", *flags).exit_code == 0


def _write_criteria(rng, size=120):
    """The rubric that the page on criteria shows, and simulated labels for it."""
    page = (ROOT / "docs/calibrating/criteria.md").read_text("utf-8")
    write("summary.toml", re.search(r"```toml\n(.*?)```", page, re.S)[1])
    table = {"item": range(size), "article": "The council met on Monday."}
    table["summary"] = [f"The council met, as it has {n} times before." for n in range(size)]
    for name, levels in {"faithful": ["no", "yes"], "relevance": [1, 2, 3, 4, 5]}.items():
        truth = rng.choice(levels, size)
        for rater in ("ann", "bo", "gpt"):
            slips = rng.random(size) < 0.15
            table[f"{rater}_{name}"] = np.where(slips, rng.choice(levels, size), truth)
    pd.DataFrame(table).to_csv("summaries.csv", index=False)


def _answer(call):
    if "Your output fields are" in (call.system or ""):
        return proposal(call, "Read with care.")
    if not (form := call.body.get("response_format")):
        return "I remember that."
    item = call.prompt.rpartition("Now judge this one.")[2]
    says_yes = "mend the hose." in item.partition("Number")[2] or not crc32(item.encode()) % 4
    return json.dumps(_fill(form["json_schema"]["schema"], says_yes))


def _fill(schema, says_yes):
    if "properties" in schema:
        return {key: _fill(part, says_yes) for key, part in schema["properties"].items()}
    if "enum" in schema:
        return [level for level in schema["enum"] if level != "none"][-1 if says_yes else 0]
    return {"string": "User", "array": [], "boolean": says_yes}[schema["type"]]
