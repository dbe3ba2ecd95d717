"""JSON for people to read too: whatever holds only plain values stays on one line."""

import json
from itertools import chain
from typing import Any

# With `indent`, the standard library leaves its C encoder for one that is several times slower.
_flat = json.JSONEncoder(allow_nan=False).encode
#: No string holds a bare line break, so one marks each place where a separator was written.
_marked = json.JSONEncoder(allow_nan=False, separators=(",\n", ": ")).encode
_NESTED = {dict, list}


def render(value: Any, margin: str = "") -> str:
    """
    >>> print(render({"items": 2, "kappa": {"value": 0.5, "low": None}, "notes": ["a", "b"]}))
    {
      "items": 2,
      "kappa": {"value": 0.5, "low": null},
      "notes": ["a", "b"]
    }
    """
    parts = value.values() if type(value) is dict else value if type(value) is list else ()
    if _NESTED.isdisjoint(map(type, parts)):
        return _flat(value)
    inner = f"{margin}  "
    if type(value) is list and _are_records(value):  # One call is several times as fast as many.
        lines = [_marked(value)[1:-1].replace(',\n"', ', "').replace("\n", f"\n{inner}")]
    else:
        lines = [render(part, inner) for part in parts]
    if type(value) is list:
        return f"[\n{inner}" + f",\n{inner}".join(lines) + f"\n{margin}]"
    lines = [f"{_flat(str(key))}: {line}" for key, line in zip(value, lines, strict=True)]
    return f"{{\n{inner}" + f",\n{inner}".join(lines) + f"\n{margin}}}"


def _are_records(parts: list[Any]) -> bool:
    """Whether each part is a dict of plain values."""
    values = chain.from_iterable(map(dict.values, parts))
    return set(map(type, parts)) == {dict} and _NESTED.isdisjoint(map(type, values))
