"""The wording of the reports on rounds and the studio."""

from __future__ import annotations

import socket
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from judgekit.annotation.exchange import Delivery
from judgekit.annotation.label_studio.server import log_file, owner, owner_file
from judgekit.annotation.labels import RoundLabels
from judgekit.annotation.progress import AgreementChange, AnnotatorProgress, RoundProgress, Stage
from judgekit.annotation.rounds import Fetched, Round
from judgekit.errors import listing, plural, quote
from judgekit.report.blocks import Block, Note, Table, Title
from judgekit.report.numbers import cell, percent
from judgekit.studio.address import RunningServer, is_loopback

if TYPE_CHECKING:
    from judgekit.annotation.results import (
        AdjudicationResult,
        AssignResult,
        NewRoundResult,
        ProgressResult,
        PullResult,
        PushResult,
        QuestionStatus,
        RoundResult,
        StatusResult,
    )

#: The most refused answers or flagged labels that a warning lists.
_MAX_LISTED = 10
_NO_AGREEMENT = "No agreement yet: no item has labels from two annotators."


def new_round(result: NewRoundResult) -> list[Block]:
    strata = [
        [name, f"{size.pool:,}", f"{size.drawn:,}", percent(size.drawn / size.pool)]
        for name, size in result.strata.items()
    ]
    workloads = [
        [name, f"{load.items:,}", f"{load.checks:,}"] for name, load in result.annotators.items()
    ]
    return [
        Title(f"Round {result.name}", result.description),
        *([Table("", ["stratum", "pool", "drawn", "share"], strata)] if len(strata) > 1 else []),
        Table("", ["annotator", "items", "check items"], workloads),
    ]


def after_new_round(result: NewRoundResult) -> str:
    return f"{result.step('push')} (add --sheets to do without a server)"


def push(result: PushResult) -> list[Block]:
    if folder := result.sheets_folder:
        note = f"Send each annotator their file, and put it back in {folder} when filled."
    else:
        note = "Send each annotator their own link. Another's project would show them its labels."
    waiting = f"; waiting for {listing(result.awaited)} to sign up" if result.awaited else ""
    return [
        Title(f"Round {result.name}", f"sent {plural(result.sent, 'new task')}{waiting}"),
        *([_deliveries_table(result.annotators)] if result.annotators else []),
        Note(note),
    ]


def after_push(result: PushResult) -> str:
    if result.awaited:
        return _push_again(result, result.awaited)
    return result.step("status")


def _push_again(result: RoundResult, awaited: Sequence[str]) -> str:
    have = "has" if len(awaited) == 1 else "have"
    return f"once {listing(awaited)} {have} signed up, {result.step('push')}"


def assignment(result: AssignResult) -> list[Block]:
    shares = listing(f"{count:,} to {name}" for name, count in result.assigned.items())
    total = plural(sum(result.assigned.values()), "item")
    if result.leaver:
        summary = f"handed over {total} from {result.leaver}: {shares}"
        nothing = f"{result.leaver} has nothing left to do"
        note = f"Nobody waits for those from {result.leaver}. Any label that still comes counts."
    else:
        summary = f"asked for another label of {total}: {shares}"
        nothing = "another label of these items has already been asked for"
        note = "Each takes the place of a label that was skipped or not given."
        if result.extra:
            note = (
                f"Extra labels ({result.extra:,}) help to settle their items, and stay out of the "
                "annotators' κ."
            )
        if result.outside_sample:
            note += (
                f" The gold set will keep the {plural(result.outside_sample, 'item')} from outside "
                "the sample apart from every rate."
            )
    return [
        Title(f"Round {result.name}", summary if result.assigned else nothing),
        *([_deliveries_table(result.annotators)] if result.annotators else []),
        *([Note(note)] if result.assigned else []),
    ]


def assignment_warnings(leaver: str | None, left: Sequence[str]) -> list[str]:
    if not left:
        return []
    fate = f"left with {leaver}" if leaver else "left out"
    return [
        f"{plural(len(left), 'item')} {fate}, as everyone named has had them: "
        f"{listing(map(quote, left), 5)}. Name someone else for those."
    ]


def after_assignment(result: AssignResult) -> str:
    if result.awaited:
        return _push_again(result, result.awaited)
    is_unsent = result.assigned and not result.annotators
    return result.step("push" if is_unsent else "status")


def _deliveries_table(deliveries: Mapping[str, Delivery]) -> Table:
    rows = [[name, f"{delivery.sent:,}", delivery.at] for name, delivery in deliveries.items()]
    return Table("", ["annotator", "sent", "at"], rows)


def pull(result: PullResult) -> list[Block]:
    changes = f"{plural(result.new, 'new label')}, {result.changed:,} changed"
    return [Title(f"Round {result.name}", f"{changes}. {_task_counts(result.progress)}")]


def status(result: StatusResult) -> list[Block]:
    changes = {name: each.change for name, each in result.questions.items() if each.change}
    return [
        Title(f"Round {result.name}", _task_counts(result.progress)),
        *agreement_changes(changes),
        _annotators_table(result.annotators),
        *(
            [_agreement_note(result.questions[""])]
            if "" in result.questions
            else _agreement_by_criterion(result.questions)
        ),
    ]


def after_progress(result: ProgressResult) -> str:
    close = result.step("close")
    steps: dict[Stage, str] = {
        "unsent": result.step("push"),
        "flagged": "accept the flagged labels, or have those tasks done again",
        "labelling": f"wait for the rest, and run {result.step('status')}",
        "disputed": "discuss the disagreements, or have round adjudicate settle them blind: "
        + result.step("review"),
        "complete": close,
        "closed": f"it is closed; to bring any later labels into {result.round.gold}, run {close}",
    }
    return _push_again(result, result.awaited) if result.awaited else steps[result.stage]


def _task_counts(progress: RoundProgress) -> str:
    return (
        f"{progress.labelled:,} of {plural(progress.tasks, 'task')} labelled, "
        f"{progress.skipped:,} skipped, {progress.waiting:,} to do"
    )


def _annotators_table(annotators: Mapping[str, AnnotatorProgress]) -> Table:
    """Tabulate each annotator's progress, and leave out the columns that are empty."""
    rows = annotators.values()
    columns = {
        "labelled": [f"{row.labelled:,} of {row.assigned:,}" for row in rows],
        "skipped": [f"{row.skipped:,}" if row.skipped else "" for row in rows],
        "drafts": [f"{row.drafts:,}" if row.drafts else "" for row in rows],
        "flagged": [f"{row.flagged:,}" if row.flagged else "" for row in rows],
        "median time": [
            "" if row.median_seconds is None else f"{row.median_seconds:.1f} s" for row in rows
        ],
        "check items right": [
            f"{cell(row.check_accuracy, 'share')} of {row.checks}" if row.checks else ""
            for row in rows
        ],
    }
    return _table_of({"annotator": list(annotators), **columns})


def _table_of(columns: Mapping[str, Sequence[str]], title: str = "") -> Table:
    """Return a table of the columns that are not empty."""
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)))


def _agreement_by_criterion(criteria: Mapping[str, QuestionStatus]) -> list[Block]:
    rows = criteria.values()
    if not any(row.agreement.items or row.progress.disputed for row in rows):
        return [Note(_NO_AGREEMENT)]
    columns = {
        "criterion": list(criteria),
        "items": [f"{row.agreement.items:,}" for row in rows],
        "κ": [cell(row.agreement.kappa) for row in rows],
        "same label": [cell(row.agreement.agreement, "share") for row in rows],
        "n/a": ["" if row.not_applicable is None else f"{row.not_applicable:,}" for row in rows],
        "disputed": [f"{row.progress.disputed:,}" for row in rows],
        "unsettled": [f"{row.progress.unsettled:,}" for row in rows],
    }
    remarks = [
        f"κ for {name} is undefined, as {row.agreement.kappa.reason}."
        for name, row in criteria.items()
        if row.agreement.kappa.value is None
    ]
    if graded := [name for name, row in criteria.items() if row.graded]:
        remarks.append(f"κ is quadratic for {listing(graded)}.")
    if any(row.not_applicable for row in rows):
        remarks.append("An answer of n/a is left out of κ, and is in dispute with any label.")
    table = _table_of(columns, "Agreement so far, with 95% intervals")
    return [table, Note(" ".join(remarks))] if remarks else [table]


def _agreement_note(result: QuestionStatus) -> Note:
    items, kappa, progress = result.agreement.items, result.agreement.kappa, result.progress
    inapplicable = ""
    if result.not_applicable:
        inapplicable = f" Left out of agreement: {plural(result.not_applicable, 'answer')} of n/a."
    if not items:
        return Note(_NO_AGREEMENT + inapplicable)
    name = "quadratic κ" if result.graded else "κ"
    figure = cell(kappa) if kappa.value is not None else f"undefined, as {kappa.reason}"
    return Note(
        f"Agreement so far, on {plural(items, 'item')} and with 95% intervals: {name} "
        f"{figure}; same label {cell(result.agreement.agreement, 'share')}. "
        f"{plural(progress.disputed, 'disagreement')}, {progress.unsettled:,} unsettled."
        + inapplicable
    )


def agreement_changes(changes: Mapping[str, AgreementChange]) -> list[Block]:
    """Say for each question whether relabelling raised the agreement."""
    verbs = {"rose": "rose", "fell": "fell", "not_shown": "is not shown to have changed"}
    notes: list[Block] = []
    for name, each in changes.items():
        subject = f"Agreement{name and f' on {name}'}"
        if each.change.value is not None:
            notes.append(
                Note(
                    f"{subject} {verbs[each.outcome]}: on the same {plural(each.items, 'item')}, κ "
                    f"was {cell(each.before)} and is {cell(each.after)}, a change of "
                    f"{cell(each.change, 'difference')} with a paired 95% interval."
                )
            )
        elif each.items:
            notes.append(Note(f"{subject} cannot be compared, as {each.change.reason}."))
    return notes


def relabelling_warnings(changes: Mapping[str, AgreementChange]) -> list[str]:
    """Warn of what, besides better guidance, could have raised the agreement."""
    warnings = []
    if any(each.outcome == "rose" for each in changes.values()):
        warnings.append(
            "The guidance was written with these items in view, and people remember a discussion. "
            "A round of new items will show how much of the rise lasts."
        )
    return warnings


def outlier_warnings(outliers: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{name} stands apart: {'; '.join(ways)}." for name, ways in outliers.items()]


def round_warnings(round_: Round, labels: RoundLabels, fetched: Fetched) -> list[str]:
    """Return warnings about refused, missing and flagged answers, and an edited rubric."""
    warnings = list(fetched.warnings)
    if fetched.refused:
        allowed = "; ".join(
            (name and f"{name}: ") + listing(question.answers)
            for name, question in round_.questions.items()
        )
        warnings.append(
            f"Refused {plural(len(fetched.refused), 'answer')} that the form does not allow "
            f"({allowed}): {_first_few(fetched.refused)}. Have them corrected, and pull again."
        )
    if labels.partly_answered:
        gaps = [
            f"{task.annotator}'s {task.id} lacks {listing(labels.unanswered(task))}"
            for task in labels.partly_answered
        ]
        warnings.append(
            f"{plural(len(gaps), 'task')} only partly answered: {_first_few(gaps)}. The answers "
            "that were given count. Have the others answered or skipped."
        )
    if labels.flagged:
        flags = [f"{quote(task.item)}, {why}" for task, why in labels.flags]
        warnings.append(
            f"Flagged {plural(len(flags), 'label')}, kept and not counted: {_first_few(flags)}. "
            "To count them, pull with --accept-flagged. To have a task done again, delete its "
            "label in Label Studio."
        )
    if labels.revised:
        warnings.append(
            f"{plural(labels.revised, 'label')} came or changed after the review or the close. "
            "Such revisions are kept, and agreement is still that of the independent labels."
        )
    if source := round_.changed_rubric():
        warnings.append(
            f"{source} has changed since the round was drawn. The round keeps its copy."
        )
    return warnings


def _first_few(entries: Sequence[str]) -> str:
    more = len(entries) - _MAX_LISTED
    return "; ".join(entries[:_MAX_LISTED]) + (f"; and {more:,} more" if more > 0 else "")


def adjudication(result: AdjudicationResult) -> list[Block]:
    summary = (
        f"{plural(result.disputed, 'disagreement')}: {result.settled:,} settled, "
        f"{result.with_adjudicator:,} with an adjudicator"
    )
    criteria = [
        [name, *(f"{count:,}" for count in vars(disputes).values())]
        for name, disputes in result.per_criterion.items()
    ]
    headings = ["criterion", "disputed", "settled", "with an adjudicator"]
    return [
        Title(f"Round {result.name}", summary),
        *([Table("", headings, criteria)] if criteria else []),
        *([_deliveries_table(result.annotators)] if result.annotators else []),
    ]


def adjudication_warnings(
    labels: RoundLabels, unassigned: int, *, has_adjudicators: bool
) -> list[str]:
    warnings = []
    if unassigned:
        reason = "they have no majority"
        if has_adjudicators:
            reason = "everyone named has already been given them"
        warnings.append(f"{plural(unassigned, 'disagreement')} cannot be settled so, as {reason}.")
    if waiting := labels.awaited_labels:
        warnings.append(f"{plural(waiting, 'task')} still to do may bring more disagreements.")
    return warnings


def after_adjudication(result: AdjudicationResult) -> str:
    if result.unassigned:
        return result.step("adjudicate", "--to", "NAME")
    return result.step("status" if result.with_adjudicator else "close")


def studio_details(running: RunningServer, invitation: str) -> str:
    """Say how to sign in to a running studio, invite others and reach it from elsewhere."""
    rows = {
        "Address": running.public_url,
        "Sign in as": owner().email,
        "Password": f"in {owner_file()}",
        "Invitation": invitation,
        "Log": log_file(),
    }
    lines = [f"  {name:<12}{value}" for name, value in rows.items()]
    lines += ["", "Whoever has the invitation can make an account, and see and change everything."]
    local = urlsplit(running.url)
    if running.public_url == running.url and is_loopback(local.hostname or ""):
        lines += [
            "From another machine, the links work while this runs there (USER is a login here):",
            "",
            f"  ssh -N -L {local.port}:{local.netloc} USER@{socket.gethostname()}",
        ]
    return "\n".join(["", *lines, "", "Next, in another terminal: judgekit round new --help"])
