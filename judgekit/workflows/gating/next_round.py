"""What would settle an inconclusive gate, and the commands that get it."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from judgekit.agreement.looks import look_confidence
from judgekit.agreement.needed import labels_needed
from judgekit.workflows.analysis.decide import round_up
from judgekit.workflows.gating.evidence import Evidence
from judgekit.workflows.gating.pair import kappa_problem
from judgekit.workflows.gating.ruling import Finding, Ruling
from judgekit.workflows.options import names_in

#: A round's size where nothing says how many labels are needed.
FIRST_ROUND = 60
#: These need only more verdicts.
UNLABELLED = ("shift", "order")
POOL, RUBRIC = "UNLABELLED_ITEMS", "RUBRIC"
_LISTS = ("item", "raters", "levels", "positive")
_OF_TABLE = (*_LISTS, "adjudicated", "rater_column", "label_column", "question", "labelled_by")
_OF_DESIGN = ("off_scale", "cluster", "stratum", "weight")


@dataclass(frozen=True, slots=True, kw_only=True)
class Needed:
    """About how much more would settle the gate four times in five."""

    #: Drawn at random, and the labels that they would take.
    items: int
    labels: int
    #: Drawn mostly where the two judges disagree.
    items_by_disagreement: int
    #: The further clusters that they must come from, if these will not do.
    clusters: int | None


def needed(evidence: Evidence, ruling: Ruling) -> Needed | None:
    """A check that leans towards failing settles it alone. A pass takes them all."""
    failing = [finding for finding in ruling.unsettled if finding.check.leaning == "fail"]
    each = [_needed_for(finding, evidence) for finding in failing or ruling.unsettled]
    known = [found for found in each if found]
    if ruling.outcome != "inconclusive" or not known or (None in each and not failing):
        return None
    return (min if failing else max)(known, key=lambda found: (bool(found.labels), found.items))


def _needed_for(finding: Finding, evidence: Evidence) -> Needed | None:
    check, pair = finding.check, finding.pair
    if check.span is None or (check.extremes and check.leaning == "inconclusive"):
        return None
    size, clusters = len(pair.judged), pair.study.gold.design.cluster_count
    if finding.kind == "difference":
        confidence = look_confidence(evidence.look + 1, evidence.asked.rules.looks)
        found = labels_needed(*kappa_problem(pair), margin=-check.least, confidence=confidence)
        items, focused, clusters = found.random, found.disagreement, found.clusters
    else:
        more = check.growth and check.growth - 1
        items = focused = None if more is None else round_up(more * size)
        clusters = round_up(more * clusters) if more and clusters else None
    if items is None:
        return None
    if check.extremes and check.growth:  # The failures widen the bound that has to clear the limit.
        stretch = max(1, (check.growth - 1) * size / max(items, 1))
        items, focused = round_up(items * stretch), focused and round_up(focused * stretch)
    depth = 0 if finding.kind in UNLABELLED else pair.study.depth.mean()
    return Needed(
        items=items,
        labels=round(items * depth),
        items_by_disagreement=focused or items,
        clusters=clusters,
    )


def commands(
    evidence: Evidence, data: Sequence[Any], options: Mapping[str, Any], size: int
) -> list[str]:
    """The next round, after making a gold folder for it to add to if the data was not one."""
    inputs, loaded = evidence.inputs, evidence.loaded
    typed = [str(part) if isinstance(part, str | os.PathLike) else "DATA" for part in data]
    references = list(loaded.gold.ratings.having("reference"))
    judged = (side.judge.rubric.source for side in evidence.sides if side.judge)
    rubric = inputs.rubric or next(filter(None, judged), RUBRIC)
    asking = ["--rubric", os.path.relpath(rubric) if os.path.isabs(rubric) else rubric]
    found, pool = [], typed[0] if evidence.pool or not references else POOL
    if len(typed) == 1 and os.path.isdir(typed[0]):
        gold, asking = typed[0], [] if inputs.rubric else asking
    else:
        gold = _unused("gold")
    if references and gold != typed[0]:
        judges = [word for s in evidence.sides if not s.judge for word in ("--judge", s.source)]
        table = _flags(options, (*_OF_TABLE, "scale", *_OF_DESIGN))
        found.append(["gold", "import", *typed, "-o", gold, *asking, *judges, *table])
        asking = []
    depth = max(1, round(evidence.pair.study.depth.mean())) if evidence.pair else 1
    annotators = references[: max(depth, 2)] if loaded.gold.labelled_by == "human" else []
    baseline, candidate = (side.source for side in evidence.sides)
    found.append(
        [
            *("round", "new", _unused("round"), pool, "--gold", gold, *asking),
            *("--baseline", baseline, "--candidate", candidate),
            *_flags(options, ("item", "cluster")),
            *("--size", str(size), "--annotators", _joined(annotators) or "A,B"),
        ]
    )
    return [shlex.join(["judgekit", *words]) for words in found]


def _unused(stem: str) -> str:
    names = (stem if stem == "gold" and n == 1 else f"{stem}-{n}" for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _flags(options: Mapping[str, Any], keys: Sequence[str]) -> Iterator[str]:
    for key in keys:
        if (value := options.get(key)) is not None:
            yield f"--{key.replace('_', '-')}"
            yield _joined(names_in(value)) if key in _LISTS else str(value)


def _joined(names: Sequence[str]) -> str:
    """The inverse of `names_in`."""
    return ",".join('"' + n.replace('"', '""') + '"' if set(n) & set(',"') else n for n in names)
