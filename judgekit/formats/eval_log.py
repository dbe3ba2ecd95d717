"""What the logs of other tools have in common: outputs, each with its graders' verdicts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.data.ratings import Status
from judgekit.errors import InputError
from judgekit.formats.limits import check_cells
from judgekit.formats.table import Table, as_text, compound_id, normalise_name, text_array

#: A user's field with such a name would be taken for a part of the verdicts.
_RESERVED = re.compile(
    "item|rater|annotator|coder|worker|label|reviewer|assessor|judge|grader|evaluator|status|score"
    "|reason|fingerprint|^(role|format|model|modelversion|cluster|source|who)$"
)


class Grade(NamedTuple):
    """One grader's verdict on one output, as cells of text."""

    status: Status
    label: str = ""
    score: str = ""
    reason: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Output:
    """One output of the system under test, with its grades."""

    item: str
    #: Where it stands in the log, for messages.
    place: str
    #: The sample or test. Its outputs are alike.
    case: str
    #: The tool's own columns, and those of the user's data.
    columns: Mapping[str, Any]
    fields: Mapping[str, Any]
    #: By grader; None if the run failed before any could grade.
    grades: Mapping[str, Grade] | None


@contextmanager
def malformed_log_errors(path: Path, kind: str) -> Iterator[None]:
    """Turn a failed look-up into an InputError. Readers use a log as its format defines it."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(
            f"this looks like {kind}, and a part of it is missing or of another type",
            "Use the file as the tool wrote it",
            where=path,
        ) from None


def tabulate(
    path: Path, outputs: Sequence[Output], *, run: str, prefix: str, notes: Sequence[str]
) -> Table:
    """Build a table of verdicts, with a row for each output and grader.

    A sole grader is named after the file, and several are ``grader@run``. A user's field whose name
    is reserved becomes ``prefix.name``.
    """
    graders = list(dict.fromkeys(name for output in outputs for name in output.grades or ()))
    if not graders:
        raise InputError("nothing in this log was graded", "Run it with a grader", where=path)
    fields = dict.fromkeys(name for output in outputs for name in output.fields)
    check_cells(len(outputs) * len(graders) * (len(fields) + len(Grade._fields)), path)
    failed = dict.fromkeys(graders, Grade("error"))
    rows = [
        (at, name, grade)
        for at, output in enumerate(outputs)
        for name, grade in (failed if output.grades is None else output.grades).items()
    ]
    positions, names, grades = map(list, zip(*rows, strict=True))

    # The item leads, since any other first column could be taken for the key.
    values: dict[str, list[Any]] = {"item": [output.item for output in outputs]}
    values |= {name: [output.columns[name] for output in outputs] for name in outputs[0].columns}
    own = set(map(normalise_name, values))
    for name in fields:
        is_taken = normalise_name(name) in own or _RESERVED.search(normalise_name(name))
        values[f"{prefix}.{name}" if is_taken else name] = [o.fields.get(name) for o in outputs]
    if len(set(cases := [output.case for output in outputs])) < len(cases):
        values["cluster"] = cases
    columns = {name: text_array(map(as_text, cells))[positions] for name, cells in values.items()}
    columns |= dict(zip(Grade._fields, map(text_array, zip(*grades, strict=True)), strict=True))
    # The column marks the table as verdicts. It is empty because the grader's set-up is unknown.
    columns["fingerprint"] = text_array("" for _ in rows)
    if len(graders) > 1:
        columns["rater"] = text_array(f"{name}@{run}" for name in names)
    return Table(
        path=path,
        columns=columns,
        place=lambda row: outputs[positions[row]].place,
        notes=tuple(notes),
    )


def item_id(*parts: object) -> str:
    """Return the same id as a table of labels gets from these parts."""
    cells = [as_text(part).strip() for part in parts]
    return cells[0] if len(cells) == 1 else compound_id(cells)
