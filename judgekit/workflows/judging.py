"""Adding to a gold set the verdicts of the judges that have to be run."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from judgekit.data.arrays import Texts
from judgekit.data.judge import Fitted, Judge
from judgekit.errors import InputError, quote
from judgekit.formats.judge_file import write_judge
from judgekit.formats.verdicts import write_verdicts
from judgekit.intake.load import Loaded
from judgekit.judge.backends import registry
from judgekit.workflows import holdout
from judgekit.workflows.inputs import Inputs
from judgekit.workflows.options import Settings
from judgekit.workflows.run import Run, as_rater


def run_judges(
    inputs: Inputs,
    settings: Settings,
    *,
    fit: bool = False,
    save: Path | None = None,
    verdicts: Path | None = None,
) -> tuple[Loaded, dict[str, dict[str, Any]]]:
    """The items that all judges are evaluated on, with their verdicts; and a record of each run."""
    judges, loaded = inputs.to_run, _load_for_running(inputs, fit=fit)
    gold, slots = loaded.gold, {name: _slots(loaded, judge) for name, judge in judges.items()}
    fixed = {
        name: judge
        for name, judge in judges.items()
        if not (fit or (judge.is_baseline and judge.thresholds is None))
    }
    evaluated, notes = holdout.unseen_items(loaded, fixed)
    evaluated &= loaded.in_split(settings.reading.split)
    if not evaluated.any():
        raise InputError(
            "every item is from someone on whom the judge was fitted", "Evaluate it on other people"
        )
    folds, fitting = [], np.zeros_like(evaluated)
    if len(fixed) < len(judges):
        folds = holdout.plan_folds(loaded, evaluated, settings, saving=save is not None)
        evaluated = np.logical_or.reduce([fold.held_out for fold in folds])
        fitting = np.logical_or.reduce([fold.fit for fold in folds])
        notes.append(holdout.describe(folds, loaded))

    raters, records = dict(gold.ratings.raters), dict[str, dict[str, Any]]()
    for name, judge in judges.items():
        if name in fixed:
            run = Run.of(gold, judge, slots[name], evaluated)
            stages = [(run, evaluated)]
        else:
            run = Run.of(gold, judge, slots[name], evaluated | fitting)
            stages = [(run.fitted_on(fold.fit), fold.held_out) for fold in folds]
            people = tuple(sorted(set(loaded.people()[fitting])))
            fitted = Fitted(column=loaded.person_column, people=people)
            judge = replace(run.fitted_on(fitting).judge, fitted=fitted)
        found = dict(sorted(v for stage, items in stages for v in stage.verdicts(items).items()))
        raters[name] = as_rater(judge, found)
        records[name] = {
            "model": judge.model,
            "model_version": run.version,
            "rubric": judge.rubric.name,
            "thresholds": [stage.judge.thresholds for stage, _ in stages if judge.thresholds],
        }
        if failed := next((verdict for verdict in found.values() if verdict.problem), None):
            notes.append(f"{name} first failed on item {quote(failed.item)}: {failed.problem}.")
        if verdicts:
            stem = re.sub(r"[^\w.]+", "-", name).strip("-.")
            write_verdicts(verdicts / f"{stem}.jsonl", found.values())
        if save:
            write_judge(save, judge)
            notes.append(f"Saved the judge to {save}.")

    shown = {
        col: slots[name][slot] for name, j in judges.items() for slot, col in j.columns.items()
    }
    gold = replace(
        gold, ratings=replace(gold.ratings, raters=raters), columns=shown | {**gold.columns}
    )
    loaded = replace(loaded, gold=gold, text=tuple(shown), notes=[*notes, *loaded.notes])
    return loaded.take(evaluated), records


def _load_for_running(inputs: Inputs, *, fit: bool) -> Loaded:
    """Whatever would stop the calibration is found before any model is loaded."""
    for judge in inputs.to_run.values():
        registry.check(judge)
        if fit and judge.rubric.scale.kind == "nominal":
            raise InputError("a nominal scale has no order to cut", "Leave out --fit-threshold")
    loaded = inputs.load()
    if not loaded.gold.ratings.having("reference"):
        raise InputError("there are no labels to calibrate against", "Name them with --raters")
    for name in inputs.to_run.keys() & loaded.gold.ratings.raters.keys():
        raise InputError(f"the data already has a rater {quote(name)}", "Rename the judge file")
    return loaded


def _slots(loaded: Loaded, judge: Judge) -> dict[str, Texts]:
    return {slot: loaded.column(col, "the judge", text=True) for slot, col in judge.columns.items()}
