"""The command `judgekit rubric`: listing, showing, checking and starting rubrics."""

import tomllib
from pathlib import Path

from judgekit.data.judge import Judge
from judgekit.data.rubric import Rubric
from judgekit.errors import InputError, listing
from judgekit.formats.paths import bundled_rubrics
from judgekit.formats.rubric_file import TEMPLATE, TRANSCRIPT_KEY, find_rubric, read_rubric
from judgekit.formats.text import read_text
from judgekit.formats.writing import write_text
from judgekit.judge.prompt import prompt_builder
from judgekit.report.blocks import Block, Note, Table, Title


def catalogue() -> list[Block]:
    """Return a table of the bundled rubrics."""
    rubrics = map(read_rubric, bundled_rubrics())
    rows = [[r.name, f"{r.scale.kind}: {listing(r.scale.levels)}", r.question] for r in rubrics]
    return [Table("", ["rubric", "scale", "question"], rows)]


def show(name: str) -> list[Block]:
    """Return the rubric as a model reads it, with each slot's name in place of its text."""
    rubric = read_rubric(name)
    summary = f"{rubric.scale.kind} ({listing(rubric.scale.levels)})"
    if rubric.criteria:
        summary = f"criteria {listing(each.name for each in rubric.criteria)}"
    summary += f"; slots {listing(rubric.slots)}"
    builder = prompt_builder(Judge(rubric=rubric, model=""))
    _, prompt = builder.render({slot: f"<{slot}>" for slot in rubric.slots})
    return [Title(rubric.name, summary), Note(prompt, "verbatim")]


def check(name: str) -> list[Block]:
    """Validate a rubric by reading it, and return warnings of what is allowed but unwise."""
    rubric = read_rubric(name)
    questions = {f"{name}: {each.name}": each for each in rubric.criteria} or {name: rubric}
    return [note for title, each in questions.items() for note in _check_question(title, each)]


def _check_question(name: str, rubric: Rubric) -> list[Note]:
    levels, warnings = rubric.scale.levels, []
    if undescribed := [
        level for level, text in zip(levels, rubric.descriptions, strict=True) if not text
    ]:
        warnings.append(f"No description says what these levels mean: {listing(undescribed)}.")
    if len(rubric.examples) > 1 and len({example.label for example in rubric.examples}) == 1:
        warnings.append("Every example has the same label, which pulls a model towards it.")
    if not (rubric.compare or rubric.candidates or "context" in rubric.slots):
        warnings.append(
            'It has no compare = ["judged slot", "other slot"], so the baselines cannot run.'
        )
    if rubric.guidance and rubric.guidance in TEMPLATE:
        warnings.append("The guidance is still the template's.")
    positive = f", of which {levels[-1]} is positive" if rubric.scale.has_positive else ""
    valid = f"{name} is valid: slots {listing(rubric.slots)}; levels {listing(levels)}{positive}."
    return [Note(valid), *(Note(warning, "warning") for warning in warnings)]


def start(path: Path, like: str | None) -> Path:
    """Write a new rubric file, from the template or from another rubric, and return its path."""
    path = path if path.suffix else path.with_name(f"{path.name}.toml")
    if path.exists():
        raise InputError("this already exists", "Name a new file", where=path)
    text = TEMPLATE
    if like:
        read_rubric(like)
        text = read_text(find_rubric(like))
    write_text(path, text if "transcript" in tomllib.loads(text) else f"{TRANSCRIPT_KEY}\n{text}")
    return path
