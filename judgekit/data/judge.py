"""A model, set up to answer a rubric."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from judgekit.data.rubric import Rubric
from judgekit.errors import InputError, choose_from, quote

#: Raised whenever the wording around a rubric, or the way that a back end scores, changes.
METHOD_VERSION = 1


def digest(value: object) -> str:
    """SHA-256 of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode("ascii")).hexdigest()


@dataclass(frozen=True, slots=True, kw_only=True)
class Fitted:
    """The people on whose labels a judge was fitted, and the column that names them."""

    #: None when the items had no people, and each stood for itself.
    column: str | None
    people: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Judge:
    """A rubric and a model, with all else that can change a verdict."""

    rubric: Rubric
    model: str
    #: The column that fills each slot, where that is not the slot's own name.
    mapping: Mapping[str, str] = field(default_factory=dict)
    #: A score at or above the first earns the second level, and so on.
    thresholds: tuple[float, ...] | None = None
    fitted: Fitted | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.rubric, Rubric):
            raise InputError("a judge needs a Rubric", "Get one from judgekit.read_rubric")
        for slot in self.mapping:
            if slot not in self.rubric.slots:
                raise InputError(
                    f"{quote(slot)} is not a slot of {self.rubric.name}",
                    choose_from(slot, self.rubric.slots),
                )
        if self.thresholds is None:
            return
        if self.rubric.scale.kind == "nominal":
            raise InputError("a nominal scale has no order to cut", "Remove the thresholds")
        wanted, cuts = len(self.rubric.scale.levels) - 1, list(self.thresholds)
        if len(cuts) != wanted or cuts != sorted(cuts) or not all(map(math.isfinite, cuts)):
            raise InputError(
                "the thresholds do not fit the scale", f"Give {wanted}, finite and in rising order"
            )

    @property
    def is_baseline(self) -> bool:
        return self.model.startswith("baseline/")

    @property
    def columns(self) -> dict[str, str]:
        """The column for every slot."""
        return {slot: self.mapping.get(slot, slot) for slot in self.rubric.slots}

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever something that can change a verdict does."""
        rubric = self.rubric
        parts = {
            "method": METHOD_VERSION,
            "model": self.model,
            "question": rubric.question,
            "guidance": rubric.guidance,
            "slots": list(rubric.slots.items()),
            "scale": [rubric.scale.kind, rubric.scale.levels, rubric.descriptions],
            "examples": [[dict(e.slots), e.label, e.reason] for e in rubric.examples],
            "compare": rubric.compare if self.is_baseline else None,
            "columns": self.columns,
            "thresholds": self.thresholds and [float(cut) for cut in self.thresholds],
        }
        # Unset parts are left out, so that a new optional setting keeps old fingerprints valid.
        return digest({key: part for key, part in parts.items() if part})[:16]
