"""A rubric as the text of its file."""

from dataclasses import asdict
from typing import Any

import tomli_w

from judgekit.data.rubric import Rubric
from judgekit.formats.tomlfile import FORMAT


def rubric_text(rubric: Rubric) -> str:
    """`read_rubric` gives the same rubric back."""
    head = {
        "format": FORMAT,
        "name": rubric.name,
        "question": rubric.question,
        "guidance": rubric.guidance,
        "scale": rubric.scale.kind,
        "compare": rubric.compare,
        "candidates": rubric.candidates,
        "slots": dict(rubric.slots),
        "probes": _filled(asdict(rubric.probes)),
        "evidence": rubric.evidence and _filled(asdict(rubric.evidence)),
    }
    parts = [_toml(_filled(head))]
    for name, description in zip(rubric.scale.levels, rubric.descriptions, strict=True):
        parts.append("[[levels]]\n" + _toml(_filled({"name": name, "description": description})))
    for example in rubric.examples:
        slots = [f"slots.{_toml({slot: example.slots[slot]})}" for slot in rubric.slots]
        rest = _toml(_filled(asdict(example) | {"slots": None}))
        parts.append("".join(["[[examples]]\n", rest, *slots]))
    return "\n".join(parts)


def _filled(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value}


def _toml(table: dict[str, Any]) -> str:
    """A string on several lines would lose its carriage returns."""
    return tomli_w.dumps(table, multiline_strings="\\r" not in tomli_w.dumps(table))
