"""A judge's TOML file: its schema, and how it is read and written."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from judgekit.data.code import Code
from judgekit.data.judge import CustomPrompt, Fitted, Judge
from judgekit.data.rubric import Rubric
from judgekit.data.scale import Kind, Scale
from judgekit.errors import InputError
from judgekit.formats.code_record import CodeRecord, code_keys
from judgekit.formats.paths import bundled_rubrics, relative_path
from judgekit.formats.python_code import declare, function_at
from judgekit.formats.rubric_file import resolve_rubric
from judgekit.formats.text import read_text
from judgekit.formats.toml import FORMAT, Schema, errors_in, read_toml
from judgekit.formats.writing import write_text

_OWN_QUESTION = "As the judge's own prompt asks."


class _Fitted(Schema):
    """The table ``[fitted]``: the people on whose items the judge was fitted."""

    column: str | None = None
    people: tuple[str, ...]


class _Prompt(Schema):
    """The table ``[prompt]``: the judge's own prompt, and how its replies are parsed."""

    system: str | None = None
    system_file: str | None = None
    template: str | None = None
    template_file: str | None = None
    json_key: str | None = None
    pattern: str | None = None
    labels: dict[str, str] | None = None
    json_keys: dict[str, str] | None = None


class _Judge(Schema):
    """The whole file."""

    model: str | None = None
    #: In place of a model: ``FILE.py:name`` or ``package.module:name``.
    function: str | None = None
    #: What a function, or a back end of the user's own, depends on besides its source.
    files: tuple[str, ...] = ()
    version: str | None = None
    #: Only in a gate's copy: the code as it was recorded.
    code: CodeRecord | None = None
    #: Several rubrics are asked together, as criteria.
    rubric: str | tuple[str, ...] | None = None
    #: A judge with its own prompt needs no rubric, if it has these.
    levels: tuple[str, ...] | None = None
    scale: Kind | None = None
    slots: tuple[str, ...] | None = None
    base_url: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    explain: bool = False
    repeats: int = 1
    clip: bool = False
    label_only: bool = False
    transcript: bool = False
    #: With several criteria, it is a table of those that have any.
    thresholds: tuple[float, ...] | dict[str, tuple[float, ...]] | None = None
    params: dict[str, Any] | None = None
    map: dict[str, str] | None = None
    prompt: _Prompt | None = None
    fitted: _Fitted | None = None


#: The keys that go to `Judge` as they are.
_DIRECT_KEYS = {
    "base_url",
    "temperature",
    "max_tokens",
    "explain",
    "repeats",
    "clip",
    "label_only",
    "transcript",
}


def read_judge(path: str | os.PathLike[str]) -> Judge:
    """Read and check a judge file.

    Parameters
    ----------
    path : str or path-like
        A TOML file. Paths in it are taken from its own folder. If it names a function, that is
        imported.

    Returns
    -------
    Judge
        The model, rubric, prompt and settings that the file describes.

    Raises
    ------
    InputError
        If the file, or a rubric or prompt that it names, cannot be read or is not valid.
    """
    path = Path(path)
    content = read_toml(path, _Judge)
    with errors_in(path):
        prompt = _own_prompt(content.prompt, path.parent) if content.prompt else None
        thresholds = content.thresholds
        code = _code(content, path.parent)
        make: Callable[..., Judge] = partial(Judge, model=content.model or "", code=code)
        if code and content.function:
            make = partial(Judge.of_function, code)
        return make(
            rubric=_rubric(content, prompt, path, code),
            thresholds=None if isinstance(thresholds, dict) else thresholds,
            criterion_thresholds=thresholds if isinstance(thresholds, dict) else {},
            prompt=prompt,
            mapping=content.map or {},
            params=content.params or {},
            fitted=Fitted(**dict(content.fitted)) if content.fitted else None,
            **content.model_dump(include=_DIRECT_KEYS),
        )


def write_judge(path: Path, judge: Judge, *, recorded: bool = False) -> None:
    """Write a file from which `read_judge` gives the same judge back.

    If ``recorded``, it holds any code as it is now, and does not follow later edits.
    """
    with errors_in(path):
        content = {"format": FORMAT, **code_keys(judge, path.parent, recorded=recorded)}
    assert judge.part_of is None, "A file holds the judge of all the criteria."
    rubric = judge.rubric
    first = rubric.criteria[0] if rubric.criteria else rubric
    sources = [rubric.source] if rubric.source else [each.source for each in rubric.criteria]
    if judge.is_function and (first.is_open or first.question == _OWN_QUESTION):
        if judge.thresholds or not first.is_open:
            content |= {"scale": first.scale.kind, "levels": first.scale.levels}
    elif judge.prompt and first.question == _OWN_QUESTION:
        content |= {
            "scale": first.scale.kind,
            "levels": first.scale.levels,
            "slots": [*first.slots],
        }
    elif not (sources and all(sources)) or resolve_rubric(sources) != rubric:
        raise InputError("the judge's rubric is not in a file", "Put it in one first", where=path)
    else:
        names = [_as_seen_from(path, source) for source in sources]
        content["rubric"] = names if len(names) > 1 else names[0]
    optional = {
        "transcript": judge.transcript,
        "repeats": judge.repeats > 1 and judge.repeats,
        "thresholds": judge.thresholds or dict(judge.criterion_thresholds),
        "map": dict(judge.mapping),
        "prompt": judge.prompt
        and {key: part for key, part in asdict(judge.prompt).items() if part},
    }
    content |= judge.settings | {key: part for key, part in optional.items() if part}
    if fitted := judge.fitted:
        content["fitted"] = {"column": fitted.column} if fitted.column else {}
        content["fitted"]["people"] = fitted.people
    try:
        text = tomli_w.dumps(content, multiline_strings=True)
    except TypeError:
        raise InputError(
            "a parameter is null, which TOML lacks", "Leave it out", where=path
        ) from None
    write_text(path, text)


def _as_seen_from(path: Path, source: str) -> str:
    """Name a rubric as the judge file at ``path`` must."""
    if source in bundled_rubrics() or Path(source).drive != path.resolve().drive:
        return source
    return f"./{relative_path(source, path.resolve().parent)}"


def _own_prompt(content: _Prompt, folder: Path) -> CustomPrompt:
    def text(name: str, inline: str | None, file: str | None) -> str | None:
        if inline is not None and file is not None:
            raise InputError(f"the prompt has both {name} and {name}_file", "Keep one")
        return read_text(folder / file) if file else inline

    return CustomPrompt(
        system=text("system", content.system, content.system_file),
        template=text("template", content.template, content.template_file) or "",
        json_key=content.json_key,
        pattern=content.pattern,
        labels=content.labels or {},
        json_keys=content.json_keys or {},
    )


def _code(content: _Judge, folder: Path) -> Code | None:
    """Find the file's function. Of a back end's code, only what the file declares is known yet."""
    if bool(content.model) == bool(content.function):
        problem = "it has both a model and a function" if content.model else "'model' is missing"
        raise InputError(problem, 'Give either model = "..." or function = "FILE.py:name"')
    if content.function and (content.prompt or content.slots):
        raise InputError("a function takes no [prompt] or slots", "Remove them")
    if content.code:
        return content.code.code(folder)
    listed = declare(content.files, content.version, folder)
    if content.function:
        return function_at(content.function, folder, listed)
    return Code(listed=listed) if listed.contents else None


def _rubric(
    content: _Judge, prompt: CustomPrompt | None, path: Path, code: Code | None
) -> Rubric | None:
    """Read the rubric that a judge names, or make one from its levels. A function needs neither."""
    if content.rubric and not (content.levels or content.scale or content.slots):
        return resolve_rubric(content.rubric, path.parent)
    if content.function and not (content.rubric or content.levels or content.scale):
        if content.thresholds:
            raise InputError("thresholds need levels to choose among", "Give levels, or a rubric")
        return None
    slots = prompt.placeholders if prompt else code.parameters if code else ()
    if content.rubric or not (slots and content.levels):
        raise InputError(
            "a judge needs either a rubric, or levels and a [prompt] of its own",
            'Give rubric = "...", or in its place levels = ["negative", "positive"]',
        )
    rubric = Rubric(
        name=path.stem,
        question=_OWN_QUESTION,
        slots={slot: slot for slot in content.slots or slots},
        scale=Scale.listed(content.levels, content.scale),
        descriptions=("",) * len(content.levels),
    )
    criteria = [replace(rubric, name=name) for name in (prompt.json_keys if prompt else ())]
    return Rubric.of_criteria(path.stem, criteria) if criteria else rubric
