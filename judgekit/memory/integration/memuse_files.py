"""The files that `score_integration` writes in MemUse's format.

Each condition's folder gets ``report.json`` and ``report_negatives.json``. In them a failed
judgement is null, where MemUse's scorer has a no or a grounding of 0, and the extra key
``judgekit`` has each judge's fingerprint, slots and count of failures. ``instances.csv`` has a row
for each instance in each condition, and a column for each metric, which is blank with no verdict.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from judgekit.agreement.means import ClusteredMean
from judgekit.data.conversation import join_ids
from judgekit.data.judge import Judge
from judgekit.formats.csv import write_csv
from judgekit.formats.writing import write_text
from judgekit.memory.integration.judging import HEADLINE, Scores
from judgekit.memory.integration.metrics import (
    GROUNDS,
    ConditionMetrics,
    indicators,
)
from judgekit.memory.readers.memuse import Instance
from judgekit.report.result import FORMAT

_INSTANCES_FILE = "instances.csv"
#: Each of MemUse's two files, and the questions that it is about.
_MEMUSE_FILES = {
    "report.json": (HEADLINE, "reference", "direct_qa"),
    "report_negatives.json": ("unprompted_recall", "grounding"),
}


def memuse_paths(folder: Path, conditions: Iterable[str]) -> list[Path]:
    """Return every path that `write_memuse_files` may write."""
    reports = (folder / name / file for name in conditions for file in _MEMUSE_FILES)
    return [folder / _INSTANCES_FILE, *reports]


def write_memuse_files(
    folder: Path,
    instances: Sequence[Instance],
    scores: Mapping[str, Mapping[str, Scores]],
    metrics: Mapping[str, ConditionMetrics],
    judges: Mapping[str, Judge],
) -> None:
    """Write MemUse's two reports for each condition, and a table of all the instances."""
    rows = []
    for condition, own in scores.items():
        builders = _cued_report, _negatives_report
        for (file, questions), build in zip(_MEMUSE_FILES.items(), builders, strict=True):
            if asked := [name for name in questions if name in own]:
                report = build(own, metrics[condition])
                report["summary"]["judge_model"] = judges[asked[0]].model
                provenance = {name: _provenance(judges[name], own[name]) for name in asked}
                report["judgekit"] = {"format": FORMAT, "judges": provenance}
                text = json.dumps(report, indent=2, allow_nan=False)
                write_text(folder / condition / file, text + "\n")
        columns = indicators(own) | {name: own[name] for name in own.keys() & {"grounding"}}
        means = {name: _instance_means(each) for name, each in columns.items()}
        rows += [
            {"item": join_ids(condition, each.id), "person": each.person, "session": each.session}
            | {"condition": condition}
            | {name: by_instance.get(each.id) for name, by_instance in means.items()}
            for each in instances
        ]
    write_csv(folder / _INSTANCES_FILE, rows)


def _provenance(judge: Judge, scores: Scores) -> dict[str, Any]:
    return {
        "model": judge.model,
        "fingerprint": judge.fingerprint,
        "map": judge.columns,
        "items": sum(scores.asked),
        "failed": int(np.isnan(scores.values[np.array(scores.asked)]).sum()),
    }


def _cued_report(scores: Mapping[str, Scores], metrics: ConditionMetrics) -> dict[str, Any]:
    names = _MEMUSE_FILES["report.json"]
    natural, reference, direct = (_verdicts(scores.get(name), bool) for name in names)
    summary: dict[str, Any] = {name: _rounded(metrics.means[name]) for name in names}
    # Each count is that of the first metric to be scored of those that it could be about.
    instances, facts = natural or reference or direct, reference or direct
    summary["n_instances_scored"] = len({key[0] for key, v in instances.items() if v is not None})
    summary["n_sub_questions"] = sum(verdict is not None for verdict in facts.values())
    return {
        "summary": summary,
        "per_instance": {name: {HEADLINE: verdict} for (name, _), verdict in natural.items()},
        "per_sub_question": [
            {"instance_id": key[0], "sub_q_idx": key[1]}
            | {"reference": reference.get(key), "direct_qa": direct.get(key)}
            for key in reference | direct
        ],
    }


def _negatives_report(scores: Mapping[str, Scores], metrics: ConditionMetrics) -> dict[str, Any]:
    recalls = _verdicts(scores["unprompted_recall"], bool)
    grades, means = _verdicts(scores.get("grounding"), int), metrics.means
    rates = {f"{name}_rate": _rounded(means[name]) for name in ("unprompted_recall", *GROUNDS)}
    return {
        "summary": {"n_instances_scored": means["unprompted_recall"].items, **rates},
        "per_instance": {
            key[0]: {"unprompted_recall": recall, "grounding": grades.get(key)}
            for key, recall in recalls.items()
        },
    }


def _verdicts(scores: Scores | None, kind: type) -> dict[tuple[str, int | None], Any]:
    """Return those of the replies that were put to the judge. One that failed is None."""
    units = zip(scores.units, scores.asked, scores.values, strict=True) if scores else ()
    return {
        (unit.instance.id, unit.fact): None if np.isnan(value) else kind(value)
        for unit, asked, value in units
        if asked
    }


def _rounded(mean: ClusteredMean) -> float | None:
    return None if mean.pooled.value is None else round(mean.pooled.value, 4)


def _instance_means(scores: Scores) -> dict[str, float]:
    """A metric of sub-questions is the share of those of an instance that have a verdict."""
    values: dict[str, list[float]] = {}
    for unit, value in zip(scores.units, scores.values, strict=True):
        if not np.isnan(value):
            values.setdefault(unit.instance.id, []).append(value)
    return {name: fmean(own) for name, own in values.items()}
