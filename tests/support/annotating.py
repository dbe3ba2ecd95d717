"""A simulated pool, and scripted annotators who label it through Label Studio or a spreadsheet."""

import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

from tests.support.helpers import run, run_json, write

RUBRIC = """\
question = "Is the reply helpful?"
scale = "binary"
compare = ["reply", "request"]
[slots]
request = "Request"
reply = "Reply"
[[levels]]
name = "no"
[[levels]]
name = "yes"
"""


def pool(size=60, name="pool.csv", seed=0, start=0):
    """Each reply holds its number, by which an annotator can look up the truth."""
    rng, numbers = np.random.default_rng(seed), np.arange(start, start + size)
    truth = rng.random(size) < 0.4
    table = pd.DataFrame(
        {
            "id": [f"case-{n}" for n in numbers],
            "user": [f"writer-{n}" for n in rng.integers(0, max(size // 4, 2), size)],
            "system": rng.choice(["zephyrus", "boreas"], size),
            "oracle": np.where(truth ^ (rng.random(size) < 0.1), "yes", "no"),
            "request": "Please help with my garden hose.",
            "reply": [
                f"Number {n}: {'mend the garden hose' if good else 'no idea at all'}."
                for n, good in zip(numbers, truth, strict=True)
            ],
        }
    )
    table.to_csv(name, index=False)
    write("helpful.toml", RUBRIC)
    return table.assign(truth=np.where(truth, "yes", "no")).set_index("id")


def truthful(reply):
    return "yes" if "mend" in reply else "no"


def contrary(reply):
    return "no" if "mend" in reply else "yes"


def number_of(reply):
    return int(re.search(r"\d+", reply)[0])


def new(name="first", *options, annotators="ann,bo", items="pool.csv"):
    return run_json(
        "round",
        "new",
        name,
        items,
        "--rubric",
        "helpful.toml",
        "--annotators",
        annotators,
        *options,
    )


def records(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def drawn(name):
    return {row["item"] for row in records(f"{name}/items.jsonl") if "answer" not in row}


def fill(path, answer=truthful, rows=None, save_as=None):
    """Fill in a sheet as its annotator would: the last text is the reply."""
    book = openpyxl.load_workbook(path)
    headings, *body = book["Items"].iter_rows()
    at = -3 if headings[-2].value == "type" else -2
    for row in body[:rows]:
        row[at].value = answer(row[at - 1].value)
    book.save(save_as or path)


def answer(path, cells):
    """Fill in a sheet. ``cells`` gives, for a row by its headings, what to type under which."""
    book = openpyxl.load_workbook(path)
    headings, *rows = book["Items"].iter_rows()
    for row in rows:
        by_heading = {heading.value: cell for heading, cell in zip(headings, row, strict=True)}
        for heading, text in cells({k: cell.value for k, cell in by_heading.items()}).items():
            by_heading[heading].value = text
    book.save(path)


def by_sheets(name, answer=truthful):
    """Send a round out as spreadsheets, fill them in and close it."""
    run_json("round", "push", name, "--sheets")
    for path in Path(name).glob("sheets/*.xlsx"):
        fill(path, answer)
    return run_json("round", "close", name)


def refusal(*arguments):
    result = run(*arguments)
    assert result.exit_code == 2, result.output
    return " ".join(result.output.split())


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class Desk:
    """One person at one project's page."""

    def __init__(self, server, email, link):
        self.client, self.project = (
            server.account(email),
            int(re.search(r"projects/(\d+)", link)[1]),
        )

    def tasks(self):
        return sorted(self.client.tasks.list(project=self.project), key=lambda task: task.id)

    def label(self, task, label, comment=None, **more):
        return self.client.annotations.create(task.id, result=result(label, comment), **more)

    def revise(self, annotation, label):
        return self.client.annotations.update(annotation.id, result=result(label))

    def label_all(self, answer=truthful):
        for task in self.tasks():
            self.label(task, answer(task.data["text_2"]), lead_time=12.0)


def result(label, comment=None):
    parts = [
        ("label", "choices", {"choices": [label]}),
        ("comment", "textarea", {"text": [comment]}),
    ]
    return [
        {"from_name": name, "to_name": "text_1", "type": kind, "value": value}
        for name, kind, value in parts[: 1 + bool(comment)]
    ]
