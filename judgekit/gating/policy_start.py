"""``gate --init``: writing a policy, with its baseline as the first accepted judge."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from judgekit.calibration.analysis import groups_by
from judgekit.data.arrays import Mask
from judgekit.data.code import split_address
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import DataFiles, open_data
from judgekit.dataset.roles import Roles
from judgekit.errors import InputError, JudgeError, listing, plural
from judgekit.formats.writing import check_writable
from judgekit.gating.comparison import (
    Question,
    counted_items,
    resolve_side,
    verdict_warnings,
)
from judgekit.gating.criteria import load_questions
from judgekit.gating.history import (
    History,
    PolicyFolder,
    Recording,
    complete_recordings,
    entry_for,
)
from judgekit.gating.options import DEFAULT_POLICY, GateCommandOptions, GateOptions
from judgekit.gating.pair import INAPPLICABLE
from judgekit.gating.policy import gate_command, name_of, refuse_judge_settings
from judgekit.gating.policy_file import POLICY_OPTIONS, PolicyFile, write_policy
from judgekit.gating.probes import RequiredProbes
from judgekit.gating.systems import scorer_of
from judgekit.judge.run import as_rater
from judgekit.judge.sources import JudgeSource, by_question
from judgekit.report.blocks import Block, Note, Title
from judgekit.report.criteria import gathered
from judgekit.report.numbers import percent
from judgekit.report.result import Result, header


@dataclass(frozen=True, kw_only=True)
class PolicyStarted(Result):
    """The outcome of ``judgekit gate --init``."""

    policy: Path
    folder: Path
    baseline: JudgeSource
    candidate: str
    items: int
    criteria: Sequence[str]
    roles: Roles
    notes: Sequence[str]
    warnings: Sequence[str]

    @property
    def next_step(self) -> str:
        step = f"commit both and have CI run {gate_command(self.policy)}"
        if self.candidate.endswith(".toml") or split_address(self.candidate):
            record = gate_command(self.policy, "--record")
            step += f"; after changing {self.candidate}, run {record}"
        return step

    def content(self, *, show_text: bool) -> dict[str, Any]:
        return {
            **header(),
            "policy": str(self.policy),
            "folder": str(self.folder),
            "baseline": {"name": self.baseline.name, "fingerprints": [*self.baseline.fingerprints]},
            "items": self.items,
            **({"criteria": [*self.criteria]} if self.criteria else {}),
            "roles": self.roles.to_dict(),
            "notes": [*self.notes],
            "warnings": [*self.warnings],
        }

    def blocks(self, *, show_text: bool) -> list[Block]:
        return [
            Title(f"{self.baseline.name} is the accepted baseline", plural(self.items, "item")),
            *self.roles.blocks(),
            Note(f"Wrote the policy to {self.policy}, and the verdicts to {self.folder}."),
            *([Note(f"It gates {listing(self.criteria)}.")] if self.criteria else []),
            *(Note(warning, "warning") for warning in self.warnings),
            *([Note(" ".join(self.notes), "aside")] if self.notes else []),
        ]


def start_policy(sources: Sequence[object], options: GateCommandOptions) -> PolicyStarted:
    """Write a policy, with the baseline and its verdicts as the first accepted judge."""
    decides = options.junit or options.accept or options.force or options.recheck
    if not sources or options.baseline is None or decides:
        raise InputError(
            "--init takes the data and a baseline, and decides nothing",
            "Write it like: judgekit gate GOLD --baseline judge.toml --init",
        )
    refuse_judge_settings(options)
    path, baseline = options.policy or DEFAULT_POLICY, name_of(options.baseline, "baseline")
    candidate = baseline if options.candidate is None else name_of(options.candidate, "candidate")
    data = [name_of(source, "data") for source in sources]
    folder = PolicyFolder.beside(path)
    _check_paths(path, folder, [*data, baseline, candidate])

    files = open_data(list(data), options.table)
    sides = [resolve_side(baseline, "baseline", files, options)]
    watched = sides[0]
    if candidate != baseline:
        watched = resolve_side(candidate, "candidate", files, options)
        if not watched.judge:
            sides.append(watched)  # Or a column of its verdicts could be taken for a person's.
    questions = load_questions(by_question(files, sides), watched, options)
    counted = {n: counted_items(q.dataset, q.sides[:1], options) for n, q in questions.items()}
    _check_gates_can_run(files, questions, watched, options)
    entry = entry_for(sides[0], questions, side=0)
    history = History(accepted=[entry])
    earlier = folder.read_history() if folder.history_path.exists() else history
    if [each.key for each in earlier.accepted] != [entry.key]:
        raise InputError(
            "another policy's history is here", "Move it away, or pass --policy", where=folder.path
        )

    recordings = {
        name: Recording.read(folder.for_criterion(name), entry, judge, question.dataset)
        for name, question in questions.items()
        if (judge := question.sides[0].judge)
    }
    complete_recordings([*recordings.values()], options, retry=recordings.values())
    notes, warnings, items = {}, {}, set[str]()
    for name, question in questions.items():
        dataset, side, (is_counted, left_out) = question.dataset, question.sides[0], counted[name]
        side = side.with_verdicts(recordings[name].verdicts) if side.judge else side
        notes[name] = [*left_out, *dataset.notes]
        warnings[name] = [
            *question.warnings,
            *_check_few_failed(side, dataset, is_counted, options.acceptance.max_failed),
            *dataset.warnings,
            *_suspects_in(path, dataset.roles),
        ]
        items.update(dataset.gold.ratings.items[is_counted])

    if judge := sides[0].judge:
        folder.write_judge(entry, judge)
        for recording in recordings.values():
            recording.write()
    else:
        folder.copy_verdicts(entry, questions, side=0)
    folder.write_history(history)
    keywords, criteria = _initial_keywords(questions, options), list(filter(None, questions))
    write_policy(path, PolicyFile(data, candidate, keywords, {name: {} for name in criteria}))
    first = next(iter(questions.values()))
    return PolicyStarted(
        policy=path,
        folder=folder.path,
        baseline=sides[0] if sides[0].judge else first.sides[0],
        candidate=candidate,
        items=len(items),
        criteria=criteria,
        roles=first.dataset.roles,
        notes=gathered(notes),
        warnings=gathered(warnings),
    )


def _check_gates_can_run(
    files: DataFiles, questions: Mapping[str, Question], watched: JudgeSource, options: GateOptions
) -> None:
    """Refuse now what a later gate would refuse."""
    for question in questions.values():
        scorer_of(question.dataset.counted())
        if options.table.by:
            groups_by(question.dataset.gold, options.table.by, "--by")
    if watched.judge:
        parts = by_question(files, [watched])
        questions = {n: replace(q, sides=parts[n][1]) for n, q in questions.items() if n in parts}
    RequiredProbes.of(questions)


def _check_few_failed(
    side: JudgeSource, dataset: Dataset, counted: Mask, max_failed: float
) -> list[str]:
    """Refuse a baseline that lacks too many verdicts, and return the warnings about the rest."""
    ratings = dataset.gold.ratings
    rater = as_rater(ratings.scale, side.verdicts) if side.verdicts else ratings.raters[side.rater]
    answered = counted[rater.items[rater.ok | (rater.codes == INAPPLICABLE)]].sum()
    warnings, items = list(verdict_warnings(dataset, [side])), counted.sum()
    if (share := float((items - answered) / items)) > max_failed:
        about = f" on {criterion}" if (criterion := dataset.files.criterion) else ""
        raise JudgeError(
            f"{side.name} has no label{about} for {percent(share)} of the items, so nothing was "
            "written",
            " ".join([*warnings, "Mend that, or raise --max-failed"]),
        )
    return warnings


def _suspects_in(policy: Path, roles: Roles) -> list[str]:
    return [
        f"{name} {how}. If it is not a person, take it out of the raters in {policy}."
        for name, how in roles.suspects.items()
    ]


def _check_paths(policy: Path, folder: PolicyFolder, inputs: Sequence[str]) -> None:
    if os.path.lexists(policy):
        raise InputError("there is a policy already", "Edit it, or pass --policy", where=policy)
    for name in inputs:
        is_stored = os.path.isfile(name) or os.path.isdir(name)
        if name == "-" or (os.path.exists(name) and not is_stored):
            raise InputError("a policy cannot read a pipe again", "Save it to a file", where=name)
    check_writable(policy)
    check_writable(folder.history_path)


def _initial_keywords(questions: Mapping[str, Question], options: GateOptions) -> dict[str, Any]:
    """Return the options that were passed, and the defaults that a policy always spells out."""
    keywords, *others = map(_people_of, questions.values())
    if any({*other.get("raters", ())} != {*keywords.get("raters", ())} for other in others):
        keywords = {}  # One list cannot name the people of criteria that have different ones.
    keywords |= {name: options.given[name] for name in options.given.keys() & POLICY_OPTIONS}
    return keywords | {
        "margin": options.acceptance.margin,
        "max_failed": options.acceptance.max_failed,
        "inconclusive": options.rules.inconclusive,
        "looks": options.rules.looks,
    }


def _people_of(question: Question) -> dict[str, Any]:
    """Return the raters to fix in the policy, so that a later column is not taken for a person."""
    dataset, roles = question.dataset, question.dataset.roles
    judges_are_columns = not all(side.judge or side.table for side in question.sides)
    people = tuple(roles.having("reference"))
    is_open = judges_are_columns or {*people} & {*roles.inference.guessed, *dataset.label_columns}
    if not is_open or dataset.files.card:
        return {}
    settled = next(iter(roles.having("adjudicated")), None)
    return {"adjudicated": settled} | ({"raters": people} if people else {})
