"""What a Label Studio export holds besides its tasks' data, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Annotation:
    #: The row of the table that holds its task's data.
    row: int
    #: The account's number, or failing that its email address.
    annotator: str
    email: str = ""
    created: str
    #: Of two annotations, the later has the greater order.
    order: tuple[float, float]
    #: For each control, the text that a CSV export would hold.
    answers: Mapping[str, str]
    skipped: bool = False
    #: Who changed it last, if that was someone else.
    editor: str = ""
    #: Whether the form was filled in from a prediction before the annotator saw it.
    prefilled: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Export:
    annotations: Sequence[Annotation]
    #: The column of Label Studio's own number for each task.
    task: str
    #: The columns that may be the tasks' data.
    fields: Sequence[str]
    #: The controls that are known to take a choice, a rating or a number.
    questions: Sequence[str]
    #: JSON_MIN, CSV and TSV do not say which columns are answers: these may be.
    unsure: Sequence[str] = ()
    is_flat: bool = False
    drafts: int = 0
    predictions: int = 0


def order(time: str, number: str) -> tuple[float, float]:
    """By time, and by the annotation's number where a spreadsheet has mangled the time."""
    try:
        seconds = datetime.fromisoformat(time.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        seconds = 0
    return seconds, float(number) if number.strip().removesuffix(".0").isdecimal() else 0
