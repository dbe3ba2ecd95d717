"""Calibrating until decided: the round that starts a queue, and the looks at a gold set's own."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from judgekit.agreement.decisions import Check
from judgekit.calibration.criteria import CriteriaAgreement
from judgekit.calibration.decisions import Look
from judgekit.calibration.next_round import until_decided_advice, until_decided_command
from judgekit.calibration.options import AgreeOptions
from judgekit.calibration.report.verdicts import wants_labels
from judgekit.calibration.result import Agreement
from judgekit.data.option_group import several
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import DataFiles
from judgekit.dataset.queue import RecordedQueue
from judgekit.formats.paths import bundled_gold_sets, file_stem
from judgekit.judge.sources import JudgeSource

Report = Agreement | CriteriaAgreement


def queue_for(files: DataFiles, sources: Sequence[JudgeSource]) -> RecordedQueue | None:
    """Return the gold set's queue, if it was drawn for one of these judges or none is named."""
    recorded = RecordedQueue.of(files)
    if not recorded or recorded.judges[1:]:
        return None
    is_named = any(recorded.is_for([(s.fingerprint, [file_stem(s.name)])]) for s in sources)
    return recorded if is_named or not sources else None


def at_last_look(
    recorded: RecordedQueue,
    datasets: Mapping[str, Dataset],
    report: Callable[[Mapping[str, Dataset], Look], Report],
) -> Report | None:
    """Take the queue's looks, and return the report at the one that it ends on.

    There is none if the queue's judge is not among those of the data.
    """
    queue, raters = recorded.queue, next(iter(datasets.values())).ratings.having("judge")
    judges = (
        name
        for name, rater in raters.items()
        if recorded.is_for([(next(iter(rater.fingerprints), None), [file_stem(name)])])
    )
    if (judge := next(judges, None)) is None:
        return None

    @cache
    def report_at(size: int) -> Report:
        number = max(sum(each <= size for each in queue.sizes), 1)
        look = Look(
            number=number,
            planned=len(queue.sizes),
            confidence=queue.confidence,
            next_confidence=queue.confidence,
            is_queue=True,
        )
        return report(
            {name: queue.start_of(each, size)[0] for name, each in datasets.items()}, look
        )

    def look_at(size: int) -> tuple[str, list[Check]]:
        result = report_at(size)
        parts = (part.analysis.decisions[judge].agreement for part in _parts(result))
        return _outcome(result, judge), [check for part in parts for check in part.checks]

    labelling = recorded.follow(look_at)
    return replace(report_at(labelling.items), labelling=labelling)


def with_next_round(
    result: Report,
    dataset: Dataset,
    sources: Sequence[JudgeSource],
    options: AgreeOptions,
    data: Sequence[Any],
) -> Report:
    """Add the command that labels until decided, if more labels are what the result lacks.

    It is for the undecided judge that agrees best, and there is none if another judge passes.
    """
    parts = _parts(result)
    decided = [each for part in parts for each in part.analysis.decisions.values()]
    design, folder = dataset.gold.design, dataset.files.folder
    is_bundled = folder and folder.path in bundled_gold_sets().values()
    is_audit = all(part.analysis.is_audit for part in parts)
    has_other_need = result.broken or design.is_undeclared or is_audit or is_bundled
    if has_other_need or result.passing or any(each.agreement.overturned_by for each in decided):
        return result
    kappas = {
        name: judge.kappa.value or 0
        for name, judge in parts[0].analysis.judges.items()
        if _outcome(result, name) == "inconclusive" and parts[0].analysis.study.references
    }
    for name in sorted(kappas, key=lambda name: -kappas[name]):
        if aim := _flags_for(name, parts[0], sources, options):
            command = until_decided_command(dataset, options, data, aim)
            is_short = not any(wants_labels(part.analysis) for part in parts)
            has_rubric = bool(dataset.files.rubric or parts[0].runs)
            advice = until_decided_advice(command, has_rubric=has_rubric, pool_is_short=is_short)
            return replace(result, commands=[command], advice=advice)
    return result


def _parts(result: Report) -> list[Agreement]:
    return [result] if isinstance(result, Agreement) else list(result.results.values())


def _outcome(result: Report, judge: str) -> str:
    if isinstance(result, Agreement):
        return result.analysis.decisions[judge].agreement.outcome
    return result.decisions[judge]


def _flags_for(
    name: str, result: Agreement, sources: Sequence[JudgeSource], options: AgreeOptions
) -> list[object]:
    """Return the flags that name a judge, or none for one that exists only in this run."""
    source, run = next((s for s in sources if s.name == name), None), result.runs.get(name)
    if saved := options.given.get("save"):
        return ["--judge", saved]
    is_fitted = run and run.thresholds and not (source and source.judge and source.judge.thresholds)
    if is_fitted or (run and run.members):
        return []
    rubrics = several(options.choice.rubric)
    if not all(isinstance(each, str | os.PathLike) for each in rubrics):
        return []
    flags = [word for each in rubrics for word in ("--rubric", each)]
    if name in options.choice.models:
        return ["--model", name, *flags]
    spec = source.spec if source else name
    return ["--judge", spec, *flags] if spec else []
