"""What differs between two judges' set-ups: the model, rubric, prompt, slots and settings."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from judgekit.data.judge import Judge
from judgekit.data.rubric import Rubric
from judgekit.errors import listing, plural, quote
from judgekit.judge.sources import JudgeSource


def source_changes(baseline: JudgeSource, candidate: JudgeSource) -> list[str]:
    """List what is known to differ. A verdict file names its model, and a column says nothing."""
    changes = []
    if baseline.judge and candidate.judge:
        changes += judge_changes(baseline.judge, candidate.judge)
    elif baseline.models and candidate.models and baseline.models != candidate.models:
        changes.append(f"model: {listing(baseline.models)} to {listing(candidate.models)}")
    elif baseline.fingerprint and candidate.fingerprint not in (None, baseline.fingerprint):
        changes.append("the rubric, slot mapping or settings; only judge files can say which")
    old, new = baseline.versions, candidate.versions
    if old and new and set(old) != set(new) and baseline.models == candidate.models:
        changes.append(f"model version: {listing(old)} to {listing(new)}")
    return changes


def judge_changes(old: Judge, new: Judge) -> list[str]:
    """List the differences in model, rubric, prompt, slots and settings."""
    changes = [f"model: {old.model} to {new.model}"] if old.model != new.model else []
    if old.code and new.code and old.model == new.model:
        changes += new.code.changes_from(old.code)
    elif old.model == new.model and (old.code or new.code):
        changes.append("code: only one was recorded with it")
    before, after = _texts(old), _texts(new)
    changes += [
        f"{name}: {_edit_size(before.get(name, ''), after.get(name, ''))}"
        for name in before | after
        if before.get(name, "") != after.get(name, "")
    ]
    changes += _changed_values("slot", old.columns, new.columns)
    changes += _changed_values("setting", _settings(old), _settings(new))
    if not changes and old.fingerprint != new.fingerprint:
        changes.append("something in the rubric other than its text")
    return changes


def _texts(judge: Judge) -> dict[str, str]:
    rubric, prompt = judge.asked, judge.prompt
    texts = _rubric_texts(rubric, "rubric")
    for criterion in rubric.criteria:
        texts |= _rubric_texts(criterion, criterion.name)
    return texts | {
        "prompt": prompt.template if prompt else "",
        "system prompt": (prompt and prompt.system) or "",
    }


def _rubric_texts(rubric: Rubric, name: str) -> dict[str, str]:
    levels = zip(rubric.scale.levels, rubric.descriptions, strict=True)
    examples = (part for e in rubric.examples for part in (*e.slots.values(), e.label, e.reason))
    types = rubric.evidence.types if rubric.evidence else {}
    return {
        f"{name} question": rubric.question,
        f"{name} guidance": rubric.guidance,
        f"{name} levels": "\n".join([*map(" ".join, levels), rubric.not_applicable]).strip(),
        f"{name} slots": "\n".join(map(" ".join, rubric.slots.items())),
        f"{name} evidence": " ".join(map(" ".join, types.items())),
        f"{name} examples": "\n".join(examples),
    }


def _edit_size(old: str, new: str) -> str:
    """Count the words that changed. None is quoted, as a worked example may be a private item."""
    before, after = Counter(old.split()), Counter(new.split())
    if before == after:
        return "reordered or respaced"
    return f"{plural((after - before).total(), 'word')} added, {(before - after).total():,} removed"


def _settings(judge: Judge) -> dict[str, Any]:
    settings = judge.settings | dict(judge.params)
    settings["repeats"] = judge.repeats
    settings["transcript"] = judge.transcript or None
    settings["thresholds"] = judge.thresholds and list(judge.thresholds)
    settings |= {f"thresholds of {n}": [*cuts] for n, cuts in judge.criterion_thresholds.items()}
    if own := judge.prompt:
        settings["json_keys"] = dict(own.json_keys) or None
        settings |= {"json_key": own.json_key, "pattern": own.pattern, "labels": own.labels}
    return {name: value for name, value in settings.items() if name != "params"}


def _changed_values(kind: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    def as_text(value: Any) -> str:
        return "unset" if value is None else quote(value) if isinstance(value, str) else str(value)

    for name in dict.fromkeys([*old, *new]):
        if old.get(name) != new.get(name):
            yield f"{kind} {name}: {as_text(old.get(name))} to {as_text(new.get(name))}"
