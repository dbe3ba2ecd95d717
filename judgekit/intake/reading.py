"""What the user says about their tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from judgekit.data.gold import LabelledBy
from judgekit.data.scale import KINDS, Kind
from judgekit.errors import InputError, choose_from, quote


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """Each field is the command-line flag of the same name. What is not given is inferred."""

    item: tuple[str, ...] = ()
    raters: tuple[str, ...] = ()
    adjudicated: str | None = None
    rater_column: str | None = None
    label_column: str | None = None
    question: str | None = None
    annotator: Mapping[str, str] = field(default_factory=dict)
    score: Mapping[str, str] = field(default_factory=dict)
    labelled_by: LabelledBy | None = None
    scale: Kind | None = None
    levels: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    off_scale: Literal["fail", "clip"] = "fail"
    cluster: str | None = None
    stratum: str | None = None
    apart: tuple[str, ...] = ()
    only_flagged: bool | None = None
    weight: str | None = None
    by: str | None = None
    split: Literal["all", "dev", "test"] = "all"
    #: Not a flag: the columns that a judge is to read, which therefore hold no labels or ids.
    slots: tuple[str, ...] = ()
    #: Not a flag: keep items that have no reference label too, and leave the design to `read_pool`.
    whole_pool: bool = False

    @property
    def other_columns(self) -> list[str]:
        """The columns that are known to be neither the item's id nor a rater's labels."""
        design = (self.cluster, self.stratum, self.weight, self.by)
        return [*filter(None, design), *self.score.values(), *self.slots]

    def __post_init__(self) -> None:
        allowed = {
            "scale": KINDS,
            "off_scale": ("fail", "clip"),
            "split": ("all", "dev", "test"),
            "labelled_by": ("human", "model"),
        }
        for name, choices in allowed.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} cannot be {quote(value)}", choose_from(value, choices))
