"""Running judges over a gold set, and fitting thresholds on the people who are not evaluated."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.progress import track

from judgekit.agreement.panel import Labels, Panel
from judgekit.agreement.scores import fit_thresholds
from judgekit.data.arrays import Mask, Texts
from judgekit.data.gold import Gold
from judgekit.data.judge import Fitted, Judge
from judgekit.data.ratings import Rater, Verdict, failure_code
from judgekit.errors import InputError, JudgeError, choose_from, quote
from judgekit.formats.judge_file import write_judge
from judgekit.formats.verdicts import write_verdicts
from judgekit.intake.load import Loaded
from judgekit.judge import runner
from judgekit.judge.backends import registry
from judgekit.judge.backends.protocol import Reply
from judgekit.workflows import folds
from judgekit.workflows.folds import Fold
from judgekit.workflows.inputs import Inputs
from judgekit.workflows.options import Settings
from judgekit.workflows.telling.phrases import Voice, plural


@dataclass(frozen=True, slots=True, eq=False)
class _Run:
    """One judge's replies, by the position of their items."""

    judge: Judge
    version: str
    replies: Mapping[int, Reply]

    def fitted_on(self, gold: Gold, items: Mask) -> Judge:
        """The judge, with the thresholds that give these items the reference's rates."""
        scores = np.full(gold.design.size, np.nan)
        for at, reply in self.replies.items():
            scores[at] = np.nan if reply.score is None else reply.score
        usable = items & ~np.isnan(scores) & gold.ratings.rated_by("reference")
        if not usable.any():
            raise JudgeError(
                f"{self.judge.model} scored no item that its threshold could be fitted on",
                "Run it without --fit-threshold to see why",
            )
        part = gold.take(usable)
        raters = [
            Labels(r.items[r.ok], r.codes[r.ok]) for r in part.ratings.having("reference").values()
        ]
        panel, weights = (
            Panel.of([Labels.pool(raters)], part.ratings.values, part.design),
            part.design.shares(),
        )
        shares = weights @ (panel.total(0, np.eye(panel.levels)) / panel.count()[:, None])
        return replace(self.judge, thresholds=fit_thresholds(scores[usable], weights, shares))


def run_judges(
    inputs: Inputs,
    settings: Settings,
    *,
    fit: bool = False,
    save: Path | None = None,
    verdicts: Path | None = None,
) -> tuple[Loaded, dict[str, dict[str, Any]]]:
    """The evaluated items with every judge's verdicts added, and what to record of each run."""
    judges = inputs.to_run
    for judge in judges.values():
        registry.check(judge)
        if fit and judge.rubric.scale.kind == "nominal":
            raise InputError("a nominal scale has no order to cut", "Leave out --fit-threshold")
    loaded = inputs.load()
    gold, to_fit = (
        loaded.gold,
        [n for n, j in judges.items() if fit or (j.is_baseline and j.thresholds is None)],
    )
    if not gold.ratings.having("reference"):
        raise InputError(
            "there are no reference labels to calibrate against", "Name them with --raters"
        )
    for name in judges.keys() & gold.ratings.raters.keys():
        raise InputError(
            f"the data already has a rater named {quote(name)}", "Rename the judge file"
        )
    slots = {name: _slots(loaded, judge) for name, judge in judges.items()}
    people = loaded.people()
    unseen, notes = _unseen(loaded, {n: j for n, j in judges.items() if n not in to_fit})
    evaluated, plan = loaded.in_split(settings.reading.split) & unseen, []
    if not evaluated.any():
        raise InputError(
            "every item is from someone on whom the judge was fitted", "Evaluate it on other people"
        )
    if to_fit:
        plan = _plan(loaded, evaluated, settings, saving=save is not None)
        evaluated = np.any([fold.held_out for fold in plan], axis=0)
        notes.append(_describe(plan, loaded))

    raters, records = dict(gold.ratings.raters), {}
    for name, judge in judges.items():
        mine = plan if name in to_fit else []
        run = _run(
            name, judge, slots[name], np.any([evaluated, *(fold.fit for fold in mine)], axis=0)
        )
        staged = [(run.fitted_on(gold, fold.fit), fold.held_out) for fold in mine] or [
            (judge, evaluated)
        ]
        found = {
            at: runner.verdict(
                staged_judge, gold.ratings.items[at], run.replies[at], version=run.version
            )
            for staged_judge, items in staged
            for at in np.flatnonzero(items).tolist()
        }
        found = dict(sorted(found.items()))
        raters[name] = _rater(judge, found)
        records[name] = {
            "model": judge.model,
            "model_version": run.version,
            "rubric": judge.rubric.name,
        }
        records[name]["thresholds"] = [j.thresholds for j, _ in staged if j.thresholds is not None]
        notes += _problems(name, found.values())
        if verdicts:
            write_verdicts(
                verdicts / f"{re.sub(r'[^A-Za-z0-9_.]+', '-', name).strip('-.')}.jsonl",
                found.values(),
            )
        if save:
            if mine:
                used = np.any([fold.fit for fold in mine], axis=0)
                fitted = Fitted(
                    column=loaded.person_column, people=tuple(sorted(set(people[used])))
                )
                judge = replace(run.fitted_on(gold, used), fitted=fitted)
            write_judge(save, judge)
            notes.append(f"Saved the judge to {save}.")

    shown = {
        column: slots[name][slot]
        for name, j in judges.items()
        for slot, column in j.columns.items()
    }
    gold = replace(
        gold, ratings=replace(gold.ratings, raters=raters), columns={**shown, **gold.columns}
    )
    loaded = replace(loaded, gold=gold, text=tuple(shown), notes=[*notes, *loaded.notes])
    return loaded.take(evaluated), records


def _slots(loaded: Loaded, judge: Judge) -> dict[str, Texts]:
    for slot, column in judge.columns.items():
        if not loaded.sheet.has(column):
            raise InputError(
                f"there is no column {quote(column)} to fill the slot {slot} of {judge.rubric.name}",
                f"Pass --map {slot}=COLUMN. " + choose_from(column, loaded.sheet.column_names()),
                where=loaded.sheet.layouts[0].table.path,
            )
    return {
        slot: loaded.column(column, "the judge", text=True)
        for slot, column in judge.columns.items()
    }


def _unseen(loaded: Loaded, judges: Mapping[str, Judge]) -> tuple[Mask, list[str]]:
    """The items of people on whom no judge was fitted. All judges are evaluated on the same ones."""
    unseen, notes = np.ones(loaded.gold.design.size, dtype=bool), []
    for name, judge in judges.items():
        if judge.fitted is None:
            continue
        column, known = judge.fitted.column, set(judge.fitted.people)
        if column is None:
            people = loaded.gold.ratings.items
        else:
            people = loaded.column(column, name) if loaded.sheet.has(column) else loaded.people()
        seen = np.array([person in known for person in people])
        unseen &= ~seen
        notes.append(
            f"{plural(int(seen.sum()), 'item')} left out, as {name} was fitted on their {column or 'labels'}."
        )
    return unseen, notes


def _plan(loaded: Loaded, evaluated: Mask, settings: Settings, *, saving: bool) -> list[Fold]:
    """Cross-fit, unless one threshold has to stand for itself: on the test split, or to be saved."""
    people, split, seed = loaded.people(), settings.reading.split, settings.precision.seed
    if split == "dev" or (split == "all" and not saving):
        return folds.cross_fitted(people, evaluated, seed)
    if split == "all" and not loaded.sheet.has("split"):
        return [folds.halved(people, evaluated, seed)]
    return [
        folds.dev_then_test(people, loaded.in_split("dev"), evaluated & loaded.in_split("test"))
    ]


def _describe(plan: Sequence[Fold], loaded: Loaded) -> str:
    reference, column = Voice.of(loaded.gold).reference, loaded.person_column
    held_out = (
        f"held out by {column}" if column else "held out item by item, as no --cluster names people"
    )
    if len(plan) > 1:
        return (
            f"Thresholds were fitted to the rates of {reference} in {len(plan)} folds, {held_out}."
        )
    return (
        f"Thresholds were fitted to the rates of {reference} on {plural(int(plan[0].fit.sum()), 'item')}; "
        f"these figures are from {int(plan[0].held_out.sum()):,} others, {held_out}."
    )


def _run(name: str, judge: Judge, slots: Mapping[str, Texts], items: Mask) -> _Run:
    backend, positions = registry.open_backend(judge.model), np.flatnonzero(items).tolist()
    replies = runner.replies(judge, backend, ({s: slots[s][at] for s in slots} for at in positions))
    console = Console(stderr=True)
    shown = track(
        replies,
        escape(name),
        len(positions),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    return _Run(judge, backend.version, dict(zip(positions, shown, strict=True)))


def _rater(judge: Judge, verdicts: Mapping[int, Verdict]) -> Rater:
    levels, found = judge.rubric.scale.levels, verdicts.values()
    scores = np.array([verdict.score for verdict in found], dtype=float)
    return Rater(
        role="judge",
        items=np.array(list(verdicts)),
        codes=np.array(
            [failure_code(v.status) if v.label is None else levels.index(v.label) for v in found]
        ),
        scores=None if np.isnan(scores).all() else scores,
        fingerprints=tuple(dict.fromkeys(verdict.fingerprint for verdict in found)),
        is_baseline=judge.is_baseline,
    )


def _problems(name: str, verdicts: Iterable[Verdict]) -> list[str]:
    first = next((verdict for verdict in verdicts if verdict.problem), None)
    return [f"{name} first failed on item {quote(first.item)}: {first.problem}."] if first else []
