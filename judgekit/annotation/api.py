"""The functions behind ``studio`` and the commands on a round that has been drawn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.annotation import report
from judgekit.annotation.closing import add_round, check_complete
from judgekit.annotation.exchange import Dispatch, fetch, send
from judgekit.annotation.gold.api import describe_gold
from judgekit.annotation.gold.gold_set import GoldSet
from judgekit.annotation.gold.results import GoldSummary
from judgekit.annotation.label_studio.server import ServerAddress, serve
from judgekit.annotation.labels import RoundLabels, accept_flagged, adjudication_tasks
from judgekit.annotation.options import (
    AdjudicateOptions,
    CloseOptions,
    PullOptions,
    PushOptions,
    StatusOptions,
)
from judgekit.annotation.progress import (
    agreement_changes,
    annotator_agreement,
    annotator_progress,
    awaited,
    not_applicable,
    outlying_annotators,
    round_progress,
    stage_of,
    study_of,
)
from judgekit.annotation.queue.status import follow_queue
from judgekit.annotation.results import (
    AdjudicationResult,
    Disputes,
    PullResult,
    PushResult,
    QuestionStatus,
    StatusResult,
)
from judgekit.annotation.rounds import open_round, parse_annotators, stored_path
from judgekit.errors import InputError
from judgekit.formats.folder import is_vacant, lock_folder
from judgekit.report.entry_point import entry_point
from judgekit.report.result import command
from judgekit.studio.address import RunningServer


@entry_point(PushOptions)
def push(folder: Path, **keywords: Any) -> PushResult:
    """Send annotators the tasks that they do not have yet, in Label Studio or as workbooks.

    Those who have no account on the server yet are awaited, and a later push serves them.

    Parameters
    ----------
    folder : Path
        The round's folder.
    **keywords
        The fields of `PushOptions`.

    Returns
    -------
    PushResult

    Raises
    ------
    InputError
        If the rubric has changed, the server cannot be used, or no annotator has an account.
    """
    options = PushOptions.parse(keywords)
    with open_round(folder) as round_:
        round_.check_rubric(keep=options.step.keep_rubric)
        as_sheets = options.as_sheets or (round_.is_pushed and not round_.plan.on_server)
        dispatch = send(round_, list(round_.plan.annotators), as_sheets=as_sheets, needs="someone")
    return PushResult(
        round=round_,
        annotators=dispatch.deliveries,
        awaited=list(dispatch.awaited),
        sheets_folder=round_.sheets_folder if as_sheets else None,
        warnings=list(dispatch.awaited.values()),
    )


@entry_point(PullOptions)
def pull(folder: Path, files: Sequence[Path] = (), **keywords: Any) -> PullResult:
    """Fetch the labels made so far, from the server and the round's sheets.

    Parameters
    ----------
    folder : Path
        The round's folder.
    files : sequence of Path
        Other returned sheets, or folders of them.
    **keywords
        The fields of `PullOptions`.

    Returns
    -------
    PullResult

    Raises
    ------
    InputError
        If the round has not been sent out, or the server or a sheet cannot be read.
    """
    options = PullOptions.parse(keywords)
    with open_round(folder) as round_:
        if not (files or round_.is_pushed):
            raise InputError(
                "this round has not been sent out",
                f"Run {command('round', 'push', folder)}",
                where=folder,
            )
        before = {key: answer.label for key, answer in RoundLabels(round_).counted.items()}
        fetched = fetch(round_, files)
        if options.accept_flagged:
            accept_flagged(round_)
    labels = RoundLabels(round_)
    after = {key: answer.label for key, answer in labels.counted.items()}
    return PullResult(
        round=round_,
        progress=round_progress(labels, fetched),
        stage=stage_of(round_, labels),
        awaited=awaited(round_, labels),
        new=len(after.keys() - before.keys()),
        changed=len(before.items() - after.items()),
        warnings=report.round_warnings(round_, labels, fetched),
    )


@entry_point(StatusOptions)
def status(folder: Path, **keywords: Any) -> StatusResult:
    """Fetch the labels, and report each annotator's progress and their agreement.

    For a round that is labelled until decided, this takes the looks that its labels reach.

    Parameters
    ----------
    folder : Path
        The round's folder.
    **keywords
        The fields of `StatusOptions`.

    Returns
    -------
    StatusResult

    Raises
    ------
    InputError
        If the server or a sheet cannot be read.
    """
    with open_round(folder) as round_:
        fetched = fetch(round_, offline=StatusOptions.parse(keywords).step.offline)
        labels = RoundLabels(round_)
        queue = follow_queue(round_, labels)
    studies = {name: study_of(round_, part) for name, part in labels.questions.items()}
    outliers, questions = outlying_annotators(round_, labels, studies), {}
    changes = agreement_changes(round_, labels)
    for name, part in labels.questions.items():
        own = RoundLabels(round_, name) if name else labels
        questions[name] = QuestionStatus(
            progress=round_progress(own, fetched),
            annotators=annotator_progress(round_, own, fetched),
            agreement=annotator_agreement(studies[name]),
            graded=part.rubric.scale.graded,
            not_applicable=not_applicable(part),
            change=changes.get(name),
        )
    return StatusResult(
        round=round_,
        progress=round_progress(labels, fetched),
        stage=stage_of(round_, labels),
        awaited=awaited(round_, labels),
        annotators=annotator_progress(round_, labels, fetched),
        questions=questions,
        outliers=list(outliers),
        queue=queue,
        warnings=[
            *report.outlier_warnings(outliers),
            *report.relabelling_warnings(changes),
            *report.round_warnings(round_, labels, fetched),
        ],
    )


@entry_point(AdjudicateOptions)
def adjudicate(folder: Path, **keywords: Any) -> AdjudicationResult:
    """Send a round's disagreements to adjudicators, or settle them by majority.

    Parameters
    ----------
    folder : Path
        The round's folder.
    **keywords
        The fields of `AdjudicateOptions`.

    Returns
    -------
    AdjudicationResult

    Raises
    ------
    InputError
        If neither ``to`` nor ``majority`` is given, or for any of the reasons of `push`.
    """
    options = AdjudicateOptions.parse(keywords)
    if not (options.to or options.majority):
        raise InputError(
            "nobody is named to settle the disagreements", "Pass --to NAME or --majority"
        )
    with open_round(folder) as round_:
        round_.check_rubric(keep=options.step.keep_rubric)
        named = parse_annotators(options.to, round_.plan.annotators) if options.to else {}
        fetched = fetch(round_, offline=options.step.offline)
        round_.plan.by_majority |= options.majority
        round_.tasks += adjudication_tasks(round_, RoundLabels(round_), list(named))
        busy = {
            task.annotator for task in RoundLabels(round_).waiting if task.purpose == "adjudicate"
        }
        named = {name: address for name, address in named.items() if name in busy}
        round_.plan.annotators |= named
        # Sending checks the accounts before it saves, so an unknown one changes nothing.
        dispatch, as_sheets = Dispatch(), not round_.plan.on_server
        if named:
            dispatch = send(round_, list(named), as_sheets=as_sheets, needs="everyone")
        round_.save()

    labels = RoundLabels(round_)
    parts = labels.questions
    disputes = {
        name: Disputes(
            disputed=len(part.disputed),
            settled=len(part.settlements),
            with_adjudicator=len(part.with_adjudicator),
        )
        for name, part in parts.items()
    }
    unassigned = sum(len(set(part.unsettled) - part.with_adjudicator) for part in parts.values())
    return AdjudicationResult(
        round=round_,
        disputed=labels.disputed,
        settled=labels.disputed - labels.unsettled,
        with_adjudicator=sum(each.with_adjudicator for each in disputes.values()),
        per_criterion=disputes if round_.rubric.criteria else {},
        unassigned=unassigned,
        annotators=dispatch.deliveries,
        warnings=[
            *report.round_warnings(round_, labels, fetched),
            *report.adjudication_warnings(labels, unassigned, has_adjudicators=bool(options.to)),
        ],
    )


@entry_point(CloseOptions)
def close(folder: Path, **keywords: Any) -> GoldSummary:
    """Add a round's labels to its gold set, as that set's next version.

    Parameters
    ----------
    folder : Path
        The round's folder.
    **keywords
        The fields of `CloseOptions`.

    Returns
    -------
    GoldSummary

    Raises
    ------
    InputError
        If work is left and ``partial`` is not set, or the round does not fit the gold set.
    """
    options = CloseOptions.parse(keywords)
    with open_round(folder) as round_:
        round_.check_rubric(keep=options.step.keep_rubric)
        fetched = fetch(round_, offline=options.step.offline)
        labels = RoundLabels(round_)
        if options.gold:
            round_.plan.gold = stored_path(options.gold, folder)
        elif round_.plan.closed and is_vacant(round_.gold):
            raise InputError(
                "the gold set that this round was added to is gone",
                "Say where it is now, or name a new one, with --gold",
                where=round_.gold,
            )
        queue = follow_queue(round_, labels)
        check_complete(round_, labels, partial=options.partial or bool(round_.plan.decision))
        with lock_folder(round_.gold):
            warnings = add_round(round_, labels, GoldSet(round_.gold), options.test_share)
        round_.plan.closed = True
        round_.save()

    summary, changes = describe_gold(round_.gold), agreement_changes(round_, labels)
    warnings += report.relabelling_warnings(changes)
    return replace(
        summary,
        warnings=[*warnings, *report.round_warnings(round_, labels, fetched), *summary.warnings],
        next_command="gate" if round_.plan.compared else summary.next_command,
        compared=list(round_.plan.compared),
        queue=queue,
        changes=changes,
    )


def run_studio(address: ServerAddress, *, say: Callable[[str], None]) -> None:
    """Run Label Studio until interrupted, and install it first if need be.

    Parameters
    ----------
    address : ServerAddress
        Where it listens, and where annotators find it.
    say : callable
        Prints progress, and the details of the server once it is ready.

    Raises
    ------
    InputError
        If the port is taken, or Label Studio cannot be installed or started.
    """
    from judgekit.studio.connection import connect, own_studio

    is_ready = False

    def show(running: RunningServer) -> None:
        nonlocal is_ready
        with connect(own_studio()) as connection:
            invitation = connection.invitation()
        say(report.studio_details(running, invitation))
        is_ready = True

    try:
        serve(address, say=say, show=show)
    except KeyboardInterrupt:
        if not is_ready:
            raise
        say("\nLabel Studio has stopped. `judgekit studio` brings everything back.")
