"""Label Studio's exports. The table holds the tasks' data, and its `export` the annotations."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from judgekit.errors import InputError
from judgekit.formats.annotations import Annotation, Export, order
from judgekit.formats.table import Table, as_text

#: The keys under which the controls that give one label store it.
_LABELS = ("choices", "rating", "number", "taxonomy", "selected")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def are_tasks(rows: Sequence[Any]) -> bool:
    """Whether these JSON values are tasks, as in a JSON export, a snapshot or the API's list."""
    return any(
        isinstance(row, dict)
        and isinstance(row.get("data"), dict)
        and isinstance(made := row.get("annotations"), list)
        and ("drafts" in row or any(isinstance(one, dict) and "result" in one for one in made))
        for row in rows
    )


def from_tasks(
    tasks: Sequence[Any], tabulate: Callable[[list[Any]], Table], where: Callable[[int], str]
) -> Table:
    """A row for each task. Its number is the column ``id``, or ``task.id`` if the data has one."""
    rows, annotations, questions, drafts, predictions = [], [], dict[str, None](), 0, 0
    for at, task in enumerate(tasks):
        try:
            rows.append({"meta": task.get("meta") or {}, **task["data"]})
            for made in task.get("annotations") or ():
                annotations.append(_annotation(at, made))
                questions |= dict.fromkeys(_questions(made))
            drafts += len(task.get("drafts") or ())
            predictions += len(task.get("predictions") or ())
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                "this task is not as Label Studio writes one", "Export it again", where=where(at)
            ) from None
    column = "task.id" if any("id" in row for row in rows) else "id"
    for at, (row, task) in enumerate(zip(rows, tasks, strict=True), start=1):
        row[column] = task.get("id", at)
    table = tabulate(rows)
    export = Export(
        annotations=annotations,
        task=column,
        fields=[name for name in table.columns if name != column],
        questions=list(questions),
        drafts=drafts,
        predictions=predictions,
    )
    numbers, place = table.columns[column], table.place
    return replace(table, export=export, place=lambda row: f"{place(row)} (task {numbers[row]})")


def _annotation(row: int, made: dict[str, Any]) -> Annotation:
    results = made["result"] or ()
    values: dict[str, list[Any]] = {}
    for result in results:
        if "from_name" in result:  # A relation between regions has none.
            values.setdefault(str(result["from_name"]), []).append(result["value"])
    annotator, email = _account(made.get("completed_by"))
    editor, created = _account(made.get("updated_by"))[0], as_text(made.get("created_at"))
    return Annotation(
        row=row,
        annotator=annotator,
        email=email,
        created=created,
        order=order(as_text(made.get("updated_at")) or created, as_text(made.get("id"))),
        answers={name: as_text(found) for name, found in values.items()},
        skipped=bool(made.get("was_cancelled") or made.get("skipped")),
        editor="" if editor in (annotator, email) else editor,
        prefilled=bool(made.get("parent_prediction"))
        or any(str(result.get("origin")).startswith("prediction") for result in results),
    )


def _account(who: Any) -> tuple[str, str]:
    if not isinstance(who, dict):
        return as_text(who), ""
    return as_text(who.get("id", who.get("email"))), as_text(who.get("email"))


def _questions(made: dict[str, Any]) -> Iterator[str]:
    for result in made["result"] or ():
        if "from_name" in result and result["value"].keys() & _LABELS:
            yield str(result["from_name"])


def with_flat_export(table: Table) -> Table:
    """The same table, and its annotations if it is JSON_MIN, CSV or TSV: one on each row."""
    found = {name: table.find(name) for name in _BOOKKEEPING}
    task, annotator, number, created, updated, seconds = found.values()
    if table.export or not (task and annotator and number and (seconds or (created and updated))):
        return table
    names = list(table.columns)
    fields = [name for name in names if name not in found.values()]
    annotations = []
    for row, cells in enumerate(zip(*table.columns.values(), strict=True)):
        cell: dict[str | None, str] = dict(zip(names, cells, strict=True))
        answers = {name: cell[name] for name in fields if cell[name].strip()}
        for name in [name for name in answers if name.endswith(".choices")]:
            answers[name.removesuffix(".choices")] = f'{{"choices": {answers.pop(name)}}}'
        if (who := cell[annotator].strip()) not in ("", "{}") or cell[number].strip():
            annotations.append(
                Annotation(
                    row=row,
                    annotator="" if who in ("{}", "None") else who.removesuffix(".0"),
                    created=cell.get(created, ""),
                    order=order(cell.get(updated, ""), cell[number]),
                    answers=answers,
                )
            )
    questions = dict.fromkeys(
        name
        for made in annotations
        for name, text in made.answers.items()
        if text.startswith(("[", "{")) and _values(text, _LABELS)
    )
    # JSON_MIN has the data, the task's number, the answers and the annotator, in that order.
    in_order = names.index(task) < names.index(annotator) < names.index(number)
    before = names[: names.index(task)] if in_order else []
    export = Export(
        annotations=annotations,
        task=task,
        fields=fields,
        questions=list(questions),
        unsure=[name for name in fields if name not in before],
        is_flat=True,
    )
    return replace(table, export=export)


def selections(answer: str) -> list[str]:
    """What was chosen in one control: nothing, one label or several."""
    keys = (*_LABELS, "text")
    if not (values := _values(answer, keys)):
        return [answer] if answer.strip() not in ("", "[]") else []
    chosen = [next(value[key] for key in keys if key in value) for value in values]
    every = [one for each in chosen for one in (each if isinstance(each, list) else [each])]
    # A choice in a taxonomy is the path to it.
    labels = (
        "/".join(map(as_text, one)) if isinstance(one, list) else as_text(one) for one in every
    )
    return list(filter(str.strip, labels))


def _values(answer: str, keys: Sequence[str]) -> list[dict[str, Any]]:
    """The values in a cell such as ``[{"rating": 4}]``. A plain label has none."""
    with suppress(ValueError, RecursionError):
        found = json.loads(answer)
        values = found if isinstance(found, list) else [found]
        if all(isinstance(value, dict) and value.keys() & keys for value in values):
            return values
    return []
