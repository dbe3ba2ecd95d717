"""The public API, flags and JSON keys. Run it to add whatever is new to surface.json."""

import inspect
import json
import os
import shlex
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pytest

import judgekit
from tests.release.reference import commands
from tests.support.annotating import fill
from tests.support.desk import desk
from tests.support.helpers import run

FILE = Path(__file__).resolve().with_suffix(".json")

_MODEL = "--model openai/m"
_MEMORY = "examples/retrieval/labels.jsonl --corpus examples/retrieval/corpus.csv"
_VOTES = "examples/systems/votes.csv --system model_a,model_b --raters ann --judge gpt"
#: In order, since some make what later ones read.
RUNS = {
    "agree": "agree labels.csv --raters ann,bo --judge gpt --cluster user_id",
    "calibrate": f"calibrate my-gold {_MODEL}",
    "judge": "judge items.csv --judge judge.toml -o judged.jsonl",
    "judge --dry-run": "judge items.csv --judge judge.toml --dry-run",
    "probe": "probe my-gold --judge judge.toml --probes empty,echo --max-items 30",
    "tune": "tune my-gold --judge judge.toml --candidates 3 -o tuned.toml",
    "plan": "plan --for gate",
    "gate": "gate labels.csv --raters ann,bo --baseline old --candidate new --system system",
    "gate --init": "gate my-gold --baseline judge.toml --init",
    "estimate": "estimate labels.csv --raters ann,bo --judge gpt --by system",
    "agree on systems": "agree labels.csv --raters ann,bo --judge gpt --system system",
    "agree on votes": f"agree {_VOTES}",
    "estimate of systems": "estimate labels.csv --raters ann,bo --judge gpt --system system",
    "estimate of votes": f"estimate {_VOTES}",
    "round new": "round new first items.csv --gold my-gold --annotators ann,bo --size 6",
    "round push": "round push first --sheets",
    "round pull": "round pull first",
    "round status": "round status first",
    "round review": "round review first",
    "round adjudicate": "round adjudicate first --majority",
    "round close": "round close first",
    "gold list": "gold list",
    "gold check": "gold check my-gold",
    "detect": "detect examples/derive/turns.csv --model baseline/cues -o moments.jsonl",
    "derive": f"derive examples/derive/turns.csv {_MODEL} -o derived",
    "correlate": "correlate examples/correlate/metrics.csv examples/correlate/ratings.csv",
    "score retrieval": f"score retrieval {_MEMORY} --retriever bm25 --retriever recency",
    "score context": f"score context {_MEMORY} {_MODEL} --condition recent-3,labelled",
    "score integration": "score integration examples/integration/instances.jsonl "
    f"examples/integration/negatives.jsonl {_MODEL} --responses examples/integration/summary.json "
    "--responses examples/integration/full.json",
    "score persona": "score persona examples/persona/rebuilt.csv --reference "
    f"examples/persona/reference.json --corpus examples/persona/conversations.csv {_MODEL}",
}


def python():
    """Each public name's arguments, those that go by position with their number; and attributes."""
    return {name: sorted(_members(getattr(judgekit, name))) for name in judgekit.__all__}


def _members(public):
    if is_dataclass(public):
        yield from (f".{field.name}" for field in fields(public))
    if public is judgekit.Backend:
        public = public.complete
    for at, argument in enumerate(inspect.signature(public).parameters.values()):
        place = "" if argument.kind is argument.KEYWORD_ONLY else f"{at}: "
        yield place + argument.name + "=" * (argument.default is not argument.empty)


def flags():
    def spellings(flag):
        choices = flag.type.choices if isinstance(flag.type, click.Choice) else ()
        yield from (*flag.opts, *flag.secondary_opts)
        yield from (f"{flag.opts[0]} {choice}" for choice in choices)

    return {
        name: sorted(
            spelling
            for flag in command.params
            if isinstance(flag, click.Option)
            for spelling in spellings(flag)
        )
        for name, command in commands()
    }


def json_keys(monkeypatch):
    found = {}
    with desk(monkeypatch):
        for name, line in RUNS.items():
            for sheet in Path("first/sheets").glob("*.xlsx") if name == "round pull" else ():
                fill(sheet)
            result = run(*shlex.split(line), "--json")
            assert result.exit_code in (0, 1, 3), result.output
            found[name] = sorted(set(_paths(json.loads(result.stdout), "")))
    return found


def _paths(found, path):
    """The keys of an estimate are the same everywhere, so one stands as ``path: E``."""
    if isinstance(found, dict) and {"value", "low", "high"} <= found.keys():
        yield f"{path}: E"
        found = {key: found[key] for key in found.keys() & {"corpus", "by_person"}}
    elif path:
        yield path
    if isinstance(found, dict) and not path.endswith(_BY_DATA):
        for key, part in found.items():
            yield from _paths(part, f"{path}.{key}".lstrip("."))
    for part in found if isinstance(found, list) else ():
        yield from _paths(part, f"{path}[]") if isinstance(part, dict) else ()


#: Their keys are the data's, and what is under them is not ours to keep.
_BY_DATA = ("failures", "gaps")


if __name__ == "__main__":
    known = json.loads(FILE.read_text("utf-8")) if FILE.exists() else {}
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("JUDGEKIT_HOME", os.path.join(folder, "home"))
        now = {"python": python(), "flags": flags(), "json": json_keys(patch)}
    for kind, names in now.items():
        for name, members in names.items():
            old = known.setdefault(kind, {}).get(name, "").split(", ")
            known[kind][name] = ", ".join(sorted({*old, *members} - {""}))
    FILE.write_text(json.dumps(known, indent=1) + "\n", encoding="utf-8")
