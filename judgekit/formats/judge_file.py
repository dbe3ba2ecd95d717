"""A judge's TOML file."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from judgekit.data.judge import Fitted, Judge
from judgekit.errors import InputError
from judgekit.formats import bundled
from judgekit.formats.files import write_text
from judgekit.formats.rubric_file import locate, read_rubric
from judgekit.formats.tomlfile import FORMAT, Schema, read_toml


class _Fitted(Schema):
    column: str | None = None
    people: tuple[str, ...]


class _Judge(Schema):
    rubric: str
    model: str
    thresholds: tuple[float, ...] | None = None
    map: dict[str, str] | None = None
    fitted: _Fitted | None = None


def read_judge(path: Path) -> Judge:
    """A rubric's path is taken from the judge file's own folder."""
    found = read_toml(path, _Judge)
    try:
        return Judge(
            rubric=read_rubric(locate(found.rubric, path.parent)),
            model=found.model,
            mapping=found.map or {},
            thresholds=found.thresholds,
            fitted=Fitted(**dict(found.fitted)) if found.fitted else None,
        )
    except InputError as error:
        raise InputError(str(error).removesuffix("."), where=path) from None


def write_judge(path: Path, judge: Judge) -> None:
    rubric = judge.rubric.source
    if not rubric or read_rubric(rubric) != judge.rubric:
        raise InputError("the judge's rubric is not in a file", "Put it in one first", where=path)
    if rubric not in bundled.rubrics() and Path(rubric).drive == path.resolve().drive:
        rubric = "./" + Path(os.path.relpath(rubric, path.resolve().parent)).as_posix()
    content: dict[str, Any] = {"format": FORMAT, "rubric": rubric, "model": judge.model}
    if judge.thresholds is not None:
        content["thresholds"] = judge.thresholds
    if judge.mapping:
        content["map"] = dict(judge.mapping)
    if fitted := judge.fitted:
        content["fitted"] = {"column": fitted.column} if fitted.column else {}
        content["fitted"]["people"] = fitted.people
    write_text(path, tomli_w.dumps(content))
