"""``calibrate``: run judges over a gold set, then `agree`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from judgekit.data.judge import Judge
from judgekit.data.rubric import Rubric
from judgekit.errors import InputError, listing
from judgekit.formats import bundled
from judgekit.formats.files import check_writable
from judgekit.formats.rubric_file import read_rubric
from judgekit.workflows.agree import agree, report
from judgekit.workflows.inputs import Data, JudgeSource, resolve
from judgekit.workflows.judging import run_judges
from judgekit.workflows.options import Options, Settings, several
from judgekit.workflows.result import Agreement


def calibrate(
    data: Data,
    *,
    rubric: str | os.PathLike[str] | Rubric | None = None,
    models: str | Sequence[str] = (),
    judges: JudgeSource | Sequence[JudgeSource] = (),
    map: Mapping[str, str] | None = None,
    fit_threshold: bool = False,
    save: str | os.PathLike[str] | None = None,
    verdicts: str | os.PathLike[str] | None = None,
    **options: Unpack[Options],
) -> Agreement:
    """Run each of ``models`` with ``rubric``, and each of ``judges``, and report as `agree` does.

    The keywords are the flags of ``judgekit calibrate``. A gold folder's own rubric is the
    default. Raises `InputError` for unusable input, and `JudgeError` if a judge cannot be run.

    >>> result = calibrate("natural-integration", models=["baseline/overlap"])
    >>> result.to_dict()["judges"]["baseline/overlap"]["decision"]
    'fail'
    """
    settings = Settings.of(options)
    inputs = resolve(data, judges, settings.reading)
    if rubric and not models:
        raise InputError(
            "a rubric was given with no model to answer it", "Add --model, such as baseline/overlap"
        )
    for name, judge in inputs.to_run.items() if map else ():
        inputs.to_run[name] = replace(judge, mapping={**judge.mapping, **(map or {})})
    if models:
        if not (rubric := rubric or inputs.rubric):
            raise InputError(
                "a model needs a rubric",
                f"Pass --rubric with a file, or one of: {listing(bundled.rubrics())}",
            )
        rubric = rubric if isinstance(rubric, Rubric) else read_rubric(rubric)
        for model in several(models):
            inputs.add_runnable(model, Judge(rubric=rubric, model=model, mapping=map or {}))
    if not inputs.to_run:
        if not judges or save or verdicts or fit_threshold:
            raise InputError(
                "there is no judge to run", "Pass --model, or --judge with a judge file"
            )
        return agree(data, judges=judges, **options)
    if save:
        if len(inputs.to_run) > 1 or Path(save).suffix != ".toml":
            raise InputError(
                "--save writes one judge, to a .toml file", "Run one model, and name such a file"
            )
        check_writable(Path(save))
    if verdicts:
        check_writable(Path(verdicts) / "verdicts.jsonl")
    loaded, runs = run_judges(
        inputs,
        settings,
        fit=fit_threshold,
        save=Path(save) if save else None,
        verdicts=Path(verdicts) if verdicts else None,
    )
    return report(loaded, settings, runs)
