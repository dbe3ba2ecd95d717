"""``detect``: a verdict for every turn of some conversations, however many."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.data.design import SamplingDesign
from judgekit.data.estimate import Estimate
from judgekit.data.judge import Judge
from judgekit.data.options import IntervalOptions
from judgekit.data.scale import Scale
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.read import Source
from judgekit.formats.table import text_array
from judgekit.formats.verdicts import turns_beside, verdict_line
from judgekit.formats.writing import check_outputs, scratch_file, write_text
from judgekit.judge.api import verdicts_path
from judgekit.judge.outcome import Outcome, verdict
from judgekit.judge.session import Session
from judgekit.judge.sources import judges_to_run
from judgekit.judge.tally import VerdictCounts
from judgekit.memory.corpus import locate_corpus, open_corpus
from judgekit.memory.detection.report import Detected, FlagCounts
from judgekit.memory.options import DetectOptions
from judgekit.memory.transcripts import SLOT_COLUMNS, TurnItems, item_line
from judgekit.report.entry_point import entry_point
from judgekit.report.result import Result


@entry_point(DetectOptions)
def detect(corpus: Source | Sequence[Source], **keywords: Any) -> Result:
    """Write a verdict for each turn to ``output``, and beside it the turns as items.

    The ``window`` of earlier turns reaches into the person's previous sessions, whose starts are
    marked. A rubric of your own must be binary, and can have the slots ``context``, ``turn``,
    ``role``, ``speaker`` and ``date``. With ``message`` in place of ``turn``, it is asked only of
    the user's turns.

    ``baseline/cues`` flags a score of 0.5 or more. Weaker phrases only rank the other turns, and
    the score is not a probability.

    Parameters
    ----------
    corpus : path, DataFrame, or a list of them
        Conversations: MemUse's corpus, LoCoMo, OpenAI-style messages, a table of turns, or the
        name of a bundled set.
    **keywords
        The fields of `DetectOptions`. Each is named like its flag, and None leaves it unset.

    Returns
    -------
    Detected
        The counts of flags, by type and role, and what was spent.
        With ``dry_run``, it is what the run would send and spend.

    Raises
    ------
    InputError
        If a file or an option cannot be used as it is.
    JudgeError
        If a judge cannot be run. Whatever was judged by then stays in the cache.
    """
    options = DetectOptions.parse(keywords)
    dry_run, choice = options.limits.dry_run, options.single.choice
    sources = locate_corpus(corpus)
    if not (choice.models or choice.judges):
        raise InputError("there is no judge to run", "Pass --model, such as baseline/cues")
    judges = judges_to_run(choice, options.settings, "memory-moment")
    if len(judges) > 1:
        raise InputError(
            "detect runs one judge", "For a panel, run judgekit judge on the turns that it writes"
        )
    ((name, judge),) = judges.items()
    judge = judge.with_columns(SLOT_COLUMNS.__contains__).on_scale(Scale.listed(("no", "yes")))
    roles, path = _roles(judge, options.role), verdicts_path(options)
    if not dry_run:
        files = [s / "items.jsonl" if isinstance(s, Path) and s.is_dir() else s for s in sources]
        check_outputs([path, turns_beside(path) if path.name else None], files)
    session = Session(options.limits, "detect", os.path.realpath(path))
    session.check_gives_verdicts(judge)

    with open_corpus(sources, options.conversations.columns) as turns:
        items = TurnItems(turns, options.window, roles, judge.columns)
        if not len(items):
            raise InputError(f"there are no turns of the {roles[0]}", "Check the turns' roles")
        if dry_run:
            session.forecast(name, judge, items)
            return session.preview()
        counts, flags = _run(session, judge, items, path, show_text=options.display.show_text)
        session.close()
        agreement = _self_agreement(counts, items, options.intervals)
    return Detected(
        output=path,
        tallies={name: counts},
        fingerprints={name: judge.fingerprint},
        self_agreement={name: agreement} if agreement else {},
        session=session,
        max_failed=options.acceptance.max_failed,
        intervals=options.intervals,
        notes=turns.notes,
        judge=judge,
        window=options.window,
        flags=flags,
        warnings=[*judge.warnings, *turns.warnings],
    )


def _roles(judge: Judge, role: str | None) -> tuple[str, ...]:
    """Return whose turns are to be judged, and refuse a rubric that cannot be asked of turns."""
    rubric, columns = judge.rubric, judge.columns.values()
    if rubric.scale.kind != "binary":
        raise InputError(f"{rubric.name} is not binary", "To flag turns, use a rubric that is")
    for slot, column in judge.columns.items():
        if column not in SLOT_COLUMNS:
            raise InputError(
                f"a turn has no {quote(column)} for the slot {slot} of {rubric.name}",
                f"Pass --map {slot}=PART. {choose_from(column, SLOT_COLUMNS)}",
            )
    if "message" in columns and role == "assistant":
        raise InputError(f"{rubric.name} reads the user's messages", "Leave out --role")
    return (role or "user",) if role or "message" in columns else ("user", "assistant")


def _run(
    session: Session, judge: Judge, items: TurnItems, path: Path, *, show_text: bool
) -> tuple[VerdictCounts, FlagCounts]:
    """Stream the turns past the judge, through temporary files so that no output is partial."""
    counts, flags, rows = VerdictCounts(judge.rubric.scale), FlagCounts(), items.rows()
    positive = judge.rubric.scale.levels[-1]

    def emit(outcome: Outcome) -> None:
        row = next(rows)
        judged = verdict(judge, row["item"], outcome)
        counts.add(judged)
        flags.add(row, judged, flagged=judged.label == positive)
        verdicts.write(verdict_line(judged, show_text=show_text))
        turns.write(item_line(row, judge.rubric.source))

    with scratch_file(path) as verdicts, scratch_file(path) as turns:
        session.stream(judge, items, emit)
        for target, lines in ((turns_beside(path), turns), (path, verdicts)):
            lines.seek(0)
            write_text(target, lines)
    return counts, flags


def _self_agreement(
    counts: VerdictCounts, items: TurnItems, intervals: IntervalOptions
) -> Estimate | None:
    """Return how often repeats agree, with an interval clustered by person."""
    if not counts.repeats:
        return None
    people, _ = pd.factorize(text_array(row["person"] for row in items.rows()))
    design = SamplingDesign(len(people), people)
    return counts.self_agreement(design, confidence=intervals.confidence, seed=intervals.seed)
