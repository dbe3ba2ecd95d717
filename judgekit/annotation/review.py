"""``round review``: a page of a round's disputes, and a place to record how they were settled."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from judgekit.annotation import report, sheets
from judgekit.annotation.disputes import Dispute, disputes_in, open_review
from judgekit.annotation.exchange import fetch
from judgekit.annotation.labels import RoundLabels
from judgekit.annotation.options import ReviewOptions
from judgekit.annotation.review_report import ExamplesAdded, ReviewResult, review_warnings
from judgekit.annotation.rounds import TEAM, Round, open_round, parse_annotators, questions_of
from judgekit.data.rubric import Example
from judgekit.errors import InputError, quote
from judgekit.formats.paths import bundled_rubrics
from judgekit.formats.rubric_file import read_rubric, with_examples
from judgekit.formats.writing import check_writable, write_text
from judgekit.report.entry_point import entry_point
from judgekit.report.result import command


@entry_point(ReviewOptions)
def review(folder: Path, **keywords: Any) -> ReviewResult:
    """Write a page of a round's disputed items, and send them out to be settled.

    This freezes the independent labels. It is safe to repeat: it then fetches what has been agreed,
    and sends only the disputes that are new.

    Parameters
    ----------
    folder : Path
        The round's folder.
    **keywords
        The fields of `ReviewOptions`.

    Returns
    -------
    ReviewResult

    Raises
    ------
    InputError
        If no item has two labels yet, the server or a sheet cannot be read, or the settled items
        cannot be examples in the rubric that is named.
    """
    options = ReviewOptions.parse(keywords)
    with open_round(folder) as round_:
        decider = _decider(round_, options.to)
        fetched = fetch(round_, offline=options.step.offline)
        labels = RoundLabels(round_)
        _check_comparable(round_, labels)
        disputes = disputes_in(round_, labels)
        added = None
        if options.examples:
            added = _add_examples(round_, _settled(disputes, options.items), options.examples)
        open_review(round_, disputes, decider)
        result = ReviewResult(
            round=round_,
            disputes=disputes,
            compared={name: len(part.compared) for name, part in labels.questions.items()},
            page=round_.review_folder / "disputes.html",
            record_at=_send(round_, disputes, options),
            examples=added,
            waiting=labels.awaited_labels,
            warnings=[
                *review_warnings(disputes, added),
                *report.round_warnings(round_, labels, fetched),
            ],
        )
        write_text(result.page, result.to_html())
    return result


def _decider(round_: Round, named: str | None) -> str | None:
    if named is None or named.casefold() == TEAM:
        return named and TEAM
    (name,) = parse_annotators([named], round_.plan.annotators)
    return name


def _check_comparable(round_: Round, labels: RoundLabels) -> None:
    if not any(part.compared for part in labels.questions.values()):
        step = "status" if round_.is_pushed else "push"
        raise InputError(
            "no item has labels from two annotators yet, so there is nothing to review",
            f"Run {command('round', step, round_.folder)}",
            where=round_.folder,
        )


def _send(round_: Round, disputes: Sequence[Dispute], options: ReviewOptions) -> list[str]:
    """Send out the disputes that have not been sent, and return where they can be settled."""
    if not disputes:
        return []
    if options.as_sheets or not round_.plan.on_server or sheets.in_folder(round_.review_folder):
        return list(map(str, sheets.send_disputes(round_, disputes)))
    if options.step.offline:
        return []

    from judgekit.annotation.label_studio.review import ReviewProject
    from judgekit.studio.connection import connect

    with connect() as connection:
        return [ReviewProject(connection, round_).send(disputes)]


def _settled(disputes: Sequence[Dispute], chosen: Sequence[str]) -> list[Dispute]:
    """Return the disputes on the chosen items, or else all that a person settled."""
    settled = [dispute for dispute in disputes if dispute.settlement]
    if not chosen:
        settled = [d for d in settled if d.settlement and d.settlement.answer]
    known = {dispute.item.item for dispute in settled}
    if unknown := [item for item in chosen if item not in known]:
        raise InputError(
            f"{quote(unknown[0])} is not a dispute that has been settled",
            "Name items as the review's page does",
        )
    if not settled:
        raise InputError(
            "no consensus has been recorded yet, so there are no examples",
            "Run the review without --examples, and record some",
        )
    wanted = set(chosen) or known
    return [dispute for dispute in settled if dispute.item.item in wanted]


def _add_examples(round_: Round, disputes: Sequence[Dispute], path: Path) -> ExamplesAdded:
    """Add settled items to a rubric's file. A new file starts as the round's own rubric."""
    check_writable(path)
    inside = (round_.folder, round_.gold, *bundled_rubrics().values())
    if path.suffix != ".toml" or any(path.resolve().is_relative_to(p.resolve()) for p in inside):
        raise InputError(
            "the examples cannot be written here",
            "Name your rubric's .toml file, or a new one, outside the round and the gold set",
            where=path,
        )
    source = path if path.exists() else round_.rubric_file
    questions = questions_of(read_rubric(source))
    examples: dict[str, list[Example]] = {name: [] for name in questions}
    lack_evidence = 0
    for dispute in disputes:
        question, settled = questions.get(dispute.criterion), dispute.settlement
        assert settled
        if not (
            question
            and question.answers == dispute.question.answers
            and question.slots.keys() == dispute.question.slots.keys()
        ):
            raise InputError(
                "this rubric has other criteria, levels or slots than the round's",
                "Name the round's rubric, or a new file",
                where=path,
            )
        if question.evidence and settled.label == question.scale.levels[-1]:
            lack_evidence += 1
            continue
        slots = {slot: dispute.item.slots[slot] for slot in question.slots}
        example = Example(slots=slots, label=settled.label, reason=settled.reason)
        examples[dispute.criterion].append(example)
    known = {
        (name, frozenset(example.slots.items())): example.label
        for name, question in questions.items()
        for example in question.examples
    }
    new: dict[str, list[Example]] = {name: [] for name in questions}
    differing = 0
    for name, own in examples.items():
        for example in own:
            if (key := (name, frozenset(example.slots.items()))) not in known:
                new[name].append(example)
            differing += known.setdefault(key, example.label) != example.label
    write_text(path, with_examples(source, new))
    return ExamplesAdded(
        file=path,
        added=sum(map(len, new.values())),
        total=len(known),
        lack_evidence=lack_evidence,
        differing=differing,
    )
