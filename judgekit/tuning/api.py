"""``tune``: search for better guidance and examples on the dev split, then gate the best."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from judgekit.data.judge import Judge
from judgekit.data.option_group import several
from judgekit.dataset.files import Data, open_data
from judgekit.errors import InputError
from judgekit.formats.judge_file import read_judge
from judgekit.formats.writing import check_outputs
from judgekit.judge.backends import registry
from judgekit.judge.sources import resolve_judges
from judgekit.report.entry_point import entry_point
from judgekit.report.result import Result
from judgekit.tuning.criteria import Target
from judgekit.tuning.options import TuneOptions, rubric_beside
from judgekit.tuning.run import TuningRun


@entry_point(TuneOptions)
def tune(data: Data, **keywords: Any) -> Result:
    """Search for better guidance and examples for a judge, and write the judge file ``output``.

    The search sees only the dev split. Its best prompt is then gated against the untuned judge on
    the test split. Of a rubric's several criteria, it tunes the one that ``criteria`` names and
    gates them all. Unusable input is refused before any call is made.

    Parameters
    ----------
    data : path, DataFrame, or a list of them
        Tables with the items' text and labels, or a gold set's folder or name.
    **keywords
        The fields of `TuneOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    Tuned
        It has the ``decision``, the tuned ``judge`` and its ``gate``.
        With ``dry_run``, it is what the run would send and spend.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a model cannot be run, or the calls run out.

    Examples
    --------
    >>> tune("natural-integration", model="openai/any", dry_run=True).to_dict()["split"]["test"]
    84
    """
    options = TuneOptions.parse(keywords)
    optimiser, output, dry_run = options.optimiser, options.output, options.limits.dry_run
    _check_installed(optimiser)
    files, choice = open_data(data, options.table), options.single.choice
    sources = resolve_judges(choice, files, options.settings)
    if len(sources) != 1 or not sources[0].judge:
        raise InputError(
            "tune takes one judge at a time", "Pass one --model, or --judge with a judge file"
        )
    target = Target.of(files, _with_earlier_fit(sources[0].judge))
    untuned, rubric = _tunable(target.judge, optimiser), target.whole.rubric
    proposer = _proposer(untuned, optimiser, options.proposer, options.proposer_url)
    if output:
        if output.suffix != ".toml":
            raise InputError("a judge is written to a .toml file", "Name it so", where=output)
        inputs = [*several(data), *choice.judges, *(r.source for r in (rubric, *rubric.criteria))]
        check_outputs([output, rubric_beside(output)], inputs)
    elif not dry_run:
        raise InputError("the tuned judge needs a file", "Name one, as in -o tuned.toml")
    run = TuningRun(several(data), files, replace(target, judge=untuned), options)
    return run.tune(proposer, output) if output and not dry_run else run.preview()


def _check_installed(optimiser: str) -> None:
    if optimiser == "mipro" and not find_spec("optuna"):
        raise InputError(
            "--optimiser mipro needs the package optuna",
            'In judgekit\'s folder, run: pip install ".[mipro]"',
        )


def _with_earlier_fit(judge: Judge) -> Judge:
    """If an earlier tuning wrote the rubric, carry over the people on whom it was fitted."""
    tuned = Path(judge.rubric.source.removesuffix(".rubric.toml") + ".toml")
    if not judge.fitted and judge.rubric.source.endswith(".rubric.toml") and tuned.is_file():
        return replace(judge, fitted=read_judge(tuned).fitted)
    return judge


def _tunable(judge: Judge, optimiser: str) -> Judge:
    """Return the judge as the search will start from it, or refuse one that cannot be tuned.

    A judge that gives no evidence loses that part of its rubric, which examples would need.
    """
    if judge.is_function:
        raise InputError(f"{judge.model} is code, which cannot be tuned", "Name a language model")
    if judge.is_baseline:
        raise InputError(
            f"{judge.model} reads no prompt, so there is nothing to tune",
            "Name a language model, or fit its threshold with judgekit calibrate --save",
        )
    if judge.prompt:
        raise InputError(
            "the judge has its own prompt, which is sent as it is and so cannot be tuned",
            "Move its wording into a rubric (see judgekit rubric), and tune that",
        )
    if optimiser == "gepa" or not judge.rubric.evidence:
        return judge
    if judge.evidence:
        raise InputError(
            f"a worked example of {judge.rubric.name} needs a type or a quote, which labels lack",
            "Use --optimiser gepa, which adds no examples, or pass --label-only",
        )
    examples = tuple(replace(example, type="", quote="") for example in judge.rubric.examples)
    rubric = replace(judge.rubric, evidence=None, examples=examples)
    return replace(judge, rubric=rubric, label_only=judge.label_only and bool(judge.part_of))


def _proposer(judge: Judge, optimiser: str, model: str | None, url: str | None) -> Judge:
    """Return the model that writes guidance. One of the judge's provider shares its server."""
    if optimiser == "fewshot":
        if model or url:
            raise InputError(
                "--optimiser fewshot writes no instructions, so it needs no proposer",
                "Use --optimiser gepa or mipro, or leave the proposer out",
            )
        return judge
    if registry.runs_here(model := model or judge.model):
        raise InputError(
            f"{model} is scored and writes no text, so it cannot propose instructions",
            "Name another model with --proposer, or use --optimiser fewshot",
        )
    depth = 2 if registry.provider(model) == "dspy" else 1
    same_provider = model.split("/")[:depth] == judge.model.split("/")[:depth]
    proposer = Judge(
        rubric=judge.rubric,
        model=model,
        base_url=url or (judge.base_url if same_provider else None),
        params=judge.params if model == judge.model else {},
    )
    registry.check(proposer)
    return registry.with_address(proposer)
