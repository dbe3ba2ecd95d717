"""`score_integration`, and the reading of each condition's replies."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from judgekit.data.option_group import several
from judgekit.errors import InputError, listing, quote
from judgekit.formats.writing import check_writable
from judgekit.judge.dry_run import Preview
from judgekit.memory.integration import judging
from judgekit.memory.integration.memuse_files import memuse_paths, write_memuse_files
from judgekit.memory.integration.metrics import compare_conditions, measure
from judgekit.memory.integration.report import IntegrationResult, shortened_by_cut
from judgekit.memory.options import IntegrationOptions, Named
from judgekit.memory.readers.memuse import Instance, Replies, read_instances, read_replies
from judgekit.memory.scoring.questions import named_sources
from judgekit.memory.scoring.session import InstrumentSession
from judgekit.report.entry_point import entry_point

Files: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

#: Files with these names are told apart by their folders.
_USUAL_STEMS = ("responses", "responses_negatives")


@entry_point(IntegrationOptions)
def score_integration(instances: Files, **keywords: Any) -> IntegrationResult | Preview:
    """Score replies on Natural Integration, Direct QA, Reference and unprompted recall.

    The metrics are those of MemUse (Sumida, Inoue and Kawahara, 2026). A condition is named after
    its file or, for ``responses.json`` and ``responses_negatives.json``, after its folder. Files
    with the same name make one condition.

    Parameters
    ----------
    instances : path, or a list of them
        MemUse's instances, its negatives, or both.
    **keywords
        The fields of `IntegrationOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    IntegrationResult
        Each condition's metrics, and its differences from the first condition.
        With ``dry_run``, it is a `Preview` of what the run would send and spend.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge cannot be run. Whatever was judged by then stays in the cache.
    """
    options = IntegrationOptions.parse(keywords)
    benchmark = read_instances(list(map(Path, several(instances))))
    conditions = _read_conditions(options.responses, benchmark)
    questions = judging.select_questions(options.metric, benchmark, conditions)

    session = InstrumentSession("score integration", questions, options)
    judging.check_slots(session.judges, benchmark)
    for path in memuse_paths(options.output, conditions) if options.output else ():
        check_writable(path)
    if options.gold:
        session.corrections.check(judging.possible_rows(session.judges, benchmark, conditions))
    scores = judging.judge_replies(session, benchmark, conditions)
    if options.limits.dry_run:
        return session.preview()

    metrics = {name: measure(own, options.intervals) for name, own in scores.items()}
    if options.output and not session.broken:
        write_memuse_files(options.output, benchmark, scores, metrics, session.judges)
    cued = sum(not instance.negative for instance in benchmark)
    return IntegrationResult(
        instances=cued,
        negatives=len(benchmark) - cued,
        people=len({instance.person for instance in benchmark}),
        conditions=metrics,
        problems={name: judging.reply_problems(own, benchmark) for name, own in conditions.items()},
        comparisons=compare_conditions(scores, cued, session.corrections, options.intervals),
        headline_judge=session.judges.get(judging.HEADLINE),
        shortened=shortened_by_cut(benchmark),
        unjudged=[question.name for question in questions if question.name not in session.judges],
        run=session.finish(),
    )


def _read_conditions(responses: Named, instances: Sequence[Instance]) -> dict[str, Replies]:
    files: dict[str, list[Path]] = {}
    for name, file in named_sources(responses):
        files.setdefault(name or _default_name(Path(file)), []).append(Path(file))
    if not files:
        raise InputError("there are no replies to score", "Pass --responses FILE")
    conditions, ids = {}, [instance.id for instance in instances]
    for name, paths in files.items():
        if not (name.isprintable() and re.fullmatch(r"[^./\\][^/\\]*", name)):
            raise InputError(
                f"{quote(name)} cannot name a condition, whose reports go in a folder of that name",
                "Pass --responses NAME=FILE, with a plain word for NAME",
            )
        conditions[name] = replies = read_replies(paths)
        if (answered := {*replies.natural, *replies.direct_qa}).isdisjoint(ids):
            raise InputError(
                f"none of its ids ({listing(sorted(answered), 3)}) is an instance's",
                f"Use the ids of the instances: {listing(ids, 3)}",
                where=listing(paths),
            )
    return conditions


def _default_name(path: Path) -> str:
    folder = Path(os.path.abspath(path)).parent.name
    return folder if folder and path.stem in _USUAL_STEMS else path.stem
