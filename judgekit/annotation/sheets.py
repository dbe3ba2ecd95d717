"""A round without a server: one workbook for each annotator, and one for a review."""

import fnmatch
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from judgekit.annotation.disputes import CONSENSUS, HOW_TO_SETTLE, REASON, Dispute
from judgekit.annotation.label_studio import form
from judgekit.annotation.presentation import as_stored, shown_rubric, shown_slots, types_asked
from judgekit.annotation.rounds import Answer, Fetched, Round, Task, questions_of
from judgekit.data.rubric import NOT_APPLICABLE, Rubric
from judgekit.data.scale import fold
from judgekit.dataset.coding import LabelEncoder
from judgekit.errors import InputError, quote
from judgekit.formats.export import cells_of
from judgekit.formats.paths import unused_name
from judgekit.formats.read import read
from judgekit.formats.table import Table, normalise_name
from judgekit.formats.writing import scratch_error, using_scratch, write_bytes
from judgekit.report.blocks import printable
from judgekit.report.wording import confused

SKIP = "skip"
#: What an adjudicator's sheet has in place of a criterion that is not disputed.
_NOT_ASKED = "(not asked)"
_SKIP_MEANS = "You cannot answer. This is not a label."
#: A cell holds 32,767 units of UTF-16, of which an emoji takes two.
_MAX_CELL_LENGTH = 16_000
#: A column's title, its width and its cells.
_Column = tuple[str, int, Sequence[str]]


def in_folder(folder: Path) -> list[Path]:
    """Return the sheets in a folder, without a spreadsheet program's temporary files."""
    paths = sorted(folder.glob("[!.~]*"))
    return [path for path in paths if path.suffix.lower() in (".xlsx", ".csv", ".tsv")]


def new_path(folder: Path, stem: str) -> Path:
    """Return a name for a workbook that no file has. An existing one may hold labels."""
    return Path(unused_name(str(folder / stem), ".xlsx", numbering=" ({})"))


def tasks_in(path: Path) -> set[str]:
    """Return the ids of the tasks in a sheet."""
    table = read(path)
    return {cell.strip() for cell in _column(table, form.TOKEN)}


def write_sheet(path: Path, round_: Round, tasks: Sequence[Task]) -> None:
    """Write a workbook: a row for each task, a column for each question, and the instructions."""
    from openpyxl.styles import Alignment, Font

    rubric, book = shown_rubric(round_), _new_book()
    sheet, guide = book.worksheets
    label_columns = _label_columns(rubric)
    columns: list[_Column] = [(form.TOKEN, 17, [task.id for task in tasks])]
    for title in round_.plan.presentation.context:
        texts = [round_.items[task.item].context.get(title, "") for task in tasks]
        columns += _text_columns(f"{title} (context)", 18, texts)
    context = range(2, len(columns) + 1)
    answered = [form.COMMENT, *label_columns.values(), *map(_type_column, label_columns)]
    shown = [shown_slots(round_, task) for task in tasks]
    columns += _slot_columns(rubric, shown, [form.TOKEN, *answered])
    instructions: list[tuple[str, str]] = []
    for name, question in round_.questions.items():
        cells = ["" if task.asks(name) else _NOT_ASKED for task in tasks]
        columns.append((label_columns[name], 14, cells))
        heading = len(instructions) + 1
        instructions += [(name or "Question", question.question), *form.meanings(question)]
        instructions.append((SKIP, _SKIP_MEANS))
        choices = heading + 1, len(instructions)
        _add_menu(sheet, len(columns), range(len(tasks)), choices, question.question)
        if types := types_asked(question, round_.plan.presentation):
            columns.append((_type_column(name), 14, [""] * len(tasks)))
            prompt = f"If {question.scale.levels[-1]}: {form.TYPE_QUESTION}"
            instructions += [(_type_column(name), prompt), *types.items()]
            choices = len(instructions) - len(types) + 1, len(instructions)
            _add_menu(sheet, len(columns), range(len(tasks)), choices, prompt)
        if name:
            instructions += [("Guidance", question.guidance)] if question.guidance else []
            instructions.append(("", ""))
            guide.cell(heading, 1).font = guide.cell(heading, 2).font = Font(bold=True)
    _fill(sheet, [*columns, (form.COMMENT, 35, [""] * len(tasks))])
    for column in context:  # Wrapped, it would make every row as tall as the window.
        for row in range(2, len(tasks) + 2):
            sheet.cell(row, column).alignment = Alignment(horizontal="fill", vertical="top")
    _save(path, book, [*instructions, *_general_instructions(rubric)])


def send_disputes(round_: Round, disputes: Sequence[Dispute]) -> list[Path]:
    """Write the disputes that are in none of the review's sheets to a new one. Return them all."""
    sent = {token for path in in_folder(round_.review_folder) for token in tasks_in(path)}
    if new := [dispute for dispute in disputes if dispute.id not in sent]:
        _write_disputes(new_path(round_.review_folder, CONSENSUS), round_.rubric, new)
    return in_folder(round_.review_folder)


def _write_disputes(path: Path, rubric: Rubric, disputes: Sequence[Dispute]) -> None:
    """Write a row for each dispute, in their order, which keeps each question's together."""
    book = _new_book()
    sheet = book.worksheets[0]
    before: list[_Column] = [
        (form.TOKEN, 17, [dispute.id for dispute in disputes]),
        ("item", 14, [dispute.item.item for dispute in disputes]),
        *([("criterion", 14, [each.criterion for each in disputes])] if rubric.criteria else []),
        ("levels confused", 16, [confused(dispute.levels) for dispute in disputes]),
    ]
    blank = [""] * len(disputes)
    after = [
        *_text_columns("what each person said", 40, [each.opinions_text for each in disputes]),
        (CONSENSUS, 14, blank),
        (REASON, 40, blank),
    ]
    taken = [title for title, _, _ in [*before, *after]]
    slots = _slot_columns(rubric, [each.item.slots for each in disputes], taken)
    _fill(sheet, [*before, *slots, *after])
    instructions, row = [("How", HOW_TO_SETTLE)], 0
    for name, size in Counter(dispute.criterion for dispute in disputes).items():
        question, heading = disputes[row].question, len(instructions) + 1
        instructions += [(name or "Question", question.question), *form.meanings(question)]
        choices = heading + 1, len(instructions)
        _add_menu(sheet, sheet.max_column - 1, range(row, row + size), choices, question.question)
        instructions += [("Guidance", question.guidance)] if name and question.guidance else []
        row += size
    _save(
        path, book, [*instructions, *([("Guidance", rubric.guidance)] if rubric.guidance else [])]
    )


def _new_book() -> Any:
    from openpyxl import Workbook

    book = Workbook()
    book.worksheets[0].title = "Items"
    book.create_sheet("Instructions")
    return book


def _save(path: Path, book: Any, instructions: Sequence[tuple[str, str]]) -> None:
    sheet, guide = book.worksheets
    sheet.freeze_panes = "A2"
    left, right = zip(*instructions, strict=True)
    _fill(guide, [(left[0], 20, left[1:]), (right[0], 110, right[1:])])
    saved = io.BytesIO()
    with using_scratch(path):  # openpyxl drafts each sheet in a temporary file.
        book.save(saved)
    with ZipFile(saved) as archive:  # If only a draft's last write fails, lxml does not say so.
        drafts = fnmatch.filter(archive.namelist(), "xl/worksheets/sheet*.xml")
        if not all(archive.read(name).endswith(b"</worksheet>") for name in drafts):
            raise scratch_error(path, "its draft was cut short for lack of room")
    write_bytes(path, saved.getvalue())


def _slot_columns(
    rubric: Rubric, rows: Sequence[Mapping[str, str]], taken: Sequence[str]
) -> Iterator[_Column]:
    """Yield the columns of the slots' text, under titles other than those that are ``taken``."""
    for slot, title in rubric.slots.items():
        clashes = normalise_name(title) in map(normalise_name, taken)
        texts = [slots[slot] for slots in rows]
        yield from _text_columns(f"{title} (text)" if clashes else title, 55, texts)


def _text_columns(title: str, width: int, texts: Sequence[str]) -> list[_Column]:
    """Return as many columns as the longest of these texts needs."""
    texts = list(map(form.display, texts))
    return [
        (
            f"{title}, part {at // _MAX_CELL_LENGTH + 1}" if at else title,
            width,
            [text[at : at + _MAX_CELL_LENGTH] for text in texts],
        )
        for at in range(0, max(map(len, texts)) or 1, _MAX_CELL_LENGTH)
    ]


def _type_column(criterion: str) -> str:
    return f"{criterion} ({form.TYPE})" if criterion else form.TYPE


def _label_columns(rubric: Rubric) -> dict[str, str]:
    """Return the title of each question's column."""
    taken = set(map(normalise_name, [form.TOKEN, form.COMMENT]))
    return {
        name: f"{name} ({form.LABEL})" if normalise_name(name) in taken else name or form.LABEL
        for name in questions_of(rubric)
    }


def _add_menu(sheet: Any, column: int, rows: range, choices: tuple[int, int], prompt: str) -> None:
    """Give some cells a menu. ``choices`` are the first and last of its rows in Instructions."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    source = "Instructions!$A${}:$A${}".format(*choices)
    menu = DataValidation(type="list", formula1=source, allow_blank=True, showErrorMessage=True)
    menu.showInputMessage, menu.prompt = True, printable(prompt)[:250]
    letter = get_column_letter(column)
    menu.add(f"{letter}{rows.start + 2}:{letter}{rows.stop + 1}")
    sheet.add_data_validation(menu)


def _general_instructions(rubric: Rubric) -> list[tuple[str, str]]:
    where = "each question's column" if rubric.criteria else "the label column"
    return [
        ("How", f"Choose one of the above in {where} of Items. Work alone, from the top."),
        *([("Guidance", rubric.guidance)] if rubric.guidance else []),
        *(("Example", example) for example in form.examples(rubric)),
    ]


def _fill(sheet: Any, columns: Sequence[_Column]) -> None:
    """Write columns of text, each of which comes with its title and width."""
    from openpyxl.styles import Alignment, Font

    wrapped = Alignment(wrap_text=True, vertical="top")
    for column, (title, width, texts) in enumerate(columns, start=1):
        for row, text in enumerate([title, *texts], start=1):
            cell = sheet.cell(row, column, printable(text) or None)
            cell.alignment = wrapped
            if text:  # Text that starts with = must not become a formula, even after an edit.
                cell.data_type, cell.quotePrefix = "s", True
        sheet.cell(1, column).font = Font(bold=True)
        sheet.column_dimensions[sheet.cell(1, column).column_letter].width = width


def read_sheet(path: Path, round_: Round, fetched: Fetched) -> None:
    """Add a returned sheet's new answers to ``fetched``, dated by when the file was saved."""
    name = (
        path.relative_to(round_.folder).as_posix() if round_.folder in path.parents else path.name
    )
    before = {
        (a.task, a.criterion): (a.label, a.type, a.comment)
        for a in round_.answers
        if a.sheet == name
    }
    table, saved = read(path), datetime.fromtimestamp(path.stat().st_mtime, UTC)
    tokens = {token.strip().lower() for token in _column(table, form.TOKEN)}
    is_review = table.find(CONSENSUS) and tokens.isdisjoint(task.id for task in round_.tasks)
    reader = _read_consensus if is_review else _read_labels
    for a in reader(table, round_, fetched, at=saved, sheet=name):
        if before.get((a.task, a.criterion)) != (a.label, a.type, a.comment):
            fetched.answers.append(a)


def _read_labels(
    table: Table, round_: Round, fetched: Fetched, *, at: datetime, sheet: str
) -> Iterable[Answer]:
    """Yield the answers in an annotator's sheet, and add those that are refused to ``fetched``."""
    tasks, tokens = {task.id: task for task in round_.tasks}, _column(table, form.TOKEN)
    comments = table.columns.get(table.find(form.COMMENT) or "", [""] * len(table))
    for criterion, title in _label_columns(round_.rubric).items():
        entries = [entry.strip() for entry in _column(table, title)]
        labels = {entry: _label(entry, round_.questions[criterion]) for entry in set(entries)}
        types = {
            fold(t): t for t in types_asked(round_.questions[criterion], round_.plan.presentation)
        }
        typed = cells_of(table, _type_column(criterion)) if types else [""] * len(table)
        first, about = dict[str, str | None](), criterion and f" for {criterion}"
        for row, (token, entry, comment) in enumerate(zip(tokens, entries, comments, strict=True)):
            if not entry or (criterion and entry == _NOT_ASKED):
                continue
            task, label, problem = tasks.get(token.strip().lower()), labels[entry], ""
            if task is None:
                problem = f"{quote(token)} is no task of this round"
            elif label is None and entry.casefold() != SKIP:
                problem = f"{task.annotator} answered {quote(entry)}{about}"
            elif label and not task.asks(criterion):
                problem = f"{task.annotator} was not asked {criterion}"
            elif first.setdefault(task.id, label) != label:
                problem = f"{task.id} has another label{about} above"
            else:
                if typed[row] and fold(typed[row]) not in types:  # The label counts all the same.
                    problem = f"{task.annotator} gave the type {quote(typed[row])}{about}"
                answer = Answer(
                    task=task.id,
                    by=task.annotator,
                    criterion=criterion,
                    label=label,
                    type=types.get(fold(typed[row]), ""),
                    comment=comment,
                    at=at,
                    sheet=sheet,
                )
                yield as_stored(round_, task, answer)
            if problem:
                fetched.refused.append(f"{table.where(row)}: {problem}")


def _read_consensus(
    table: Table, round_: Round, fetched: Fetched, *, at: datetime, sheet: str
) -> Iterable[Answer]:
    """Return the answers in a review's sheet, and add those that are refused to ``fetched``."""
    tasks, answers = {task.id: task for task in round_.review}, dict[str, Answer]()
    label_of = cache(lambda entry, criterion: _label(entry, round_.questions[criterion]))
    cells = zip(*(_column(table, name) for name in (form.TOKEN, CONSENSUS, REASON)), strict=True)
    for row, (token, entry, reason) in enumerate(cells):
        if (entry := entry.strip()).casefold() in ("", SKIP):
            continue
        if (task := tasks.get(token.strip().lower())) is None:
            problem = f"{quote(token)} is no dispute of this round"
        elif (label := label_of(entry, task.criterion)) is None:
            problem = f"the consensus on {quote(task.item)} is {quote(entry)}"
        else:
            answer = task.answer(label, reason, at=at, sheet=sheet)
            if answers.setdefault(task.id, answer).label == label:
                continue
            problem = f"{quote(task.item)} has another consensus above"
        fetched.refused.append(f"{table.where(row)}: {problem}")
    return answers.values()


def _label(entry: str, question: Rubric) -> str | None:
    """Return the answer that a cell stands for, however it is spelt, or None."""
    scale = question.scale
    if (code := LabelEncoder(scale, np.array(scale.values)).code(fold(entry))) is not None:
        return scale.levels[code]
    is_inapplicable = fold(entry) in (NOT_APPLICABLE, "na", "not applicable")
    return NOT_APPLICABLE if is_inapplicable and question.not_applicable else None


def _column(table: Table, name: str) -> list[str]:
    if not (column := table.find(name)):
        raise InputError(
            f"there is no column {quote(name)}",
            "Use the sheet that judgekit wrote, with its first row as it was",
            where=table.path,
        )
    return list(table.columns[column])
