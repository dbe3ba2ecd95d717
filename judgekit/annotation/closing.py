"""Closing a round: what it adds to its gold set, and whether it is ready to."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from judgekit.annotation.gold.gold_set import GoldSet, new_card
from judgekit.annotation.gold.update import Batch, add_batch
from judgekit.annotation.labels import QuestionLabels, RoundLabels
from judgekit.annotation.open_rounds import added_rounds
from judgekit.annotation.presentation import confirmed_types
from judgekit.annotation.rounds import Answer, Round, is_round
from judgekit.annotation.weights import adjust_for_nonresponse, check_strata_answered
from judgekit.errors import InputError, listing, plural
from judgekit.formats.gold_set import ADJUDICATED, Addition, LabelKind, LabelRecord
from judgekit.formats.rubric_file import rubric_copy
from judgekit.formats.text import read_lines
from judgekit.report.result import command


def add_round(round_: Round, labels: RoundLabels, gold: GoldSet, test_share: float) -> list[str]:
    """Add a round's labels to a gold set, whose lock the caller holds. Return any warnings."""
    items = [round_.items[item] for item in labels.items]
    gold.check_fit(round_.rubric, round_.plan.labelled_by, has_people=bool(items[0].person))
    warnings: list[str] = []  # The set's own summary says if this leaves its guidance mixed.
    for item in items:
        gold.check_same(item.item, item.slots)
    drawn = round_.sampled
    sampled = {item for part in labels.questions.values() for item in part.independent}
    frame = _round_frame(round_, gold, warnings)
    if queue := round_.queue:  # What was drawn is the queue as far as anyone went.
        reached = int(queue.frame["place"].loc[list(sampled)].max()) if sampled else 0
        drawn = set(queue.order[:reached])
        frame = frame.assign(chance=queue.chance_of_start(reached))
    frame = adjust_for_nonresponse(frame, drawn, sampled)
    for name, part in labels.questions.items():
        if lacking := len(sampled) - len(part.independent):
            check_strata_answered(frame, drawn, part.independent, name)
            warnings.append(
                f"{plural(lacking, 'item')} got no answer for {name}, so the figures for {name} "
                "will leave that part of the pool out."
            )
    gold.check_ids(frame)
    batch = replace(_round_batch(round_, labels, frame), test_share=test_share)
    warnings += add_batch(gold, batch)
    if unlabelled := len(drawn) - len(sampled):
        warnings.append(
            f"{plural(unlabelled, 'item')} got no label. The others of each stratum stand in for "
            "them, which is fair unless they were passed over for being hard."
        )
    if labels.unsettled:
        warnings.append(
            f"{plural(labels.unsettled, 'disagreement')} left unsettled. Precision and recall "
            "leave out those that are ties."
        )
    return warnings


def check_complete(round_: Round, labels: RoundLabels, *, partial: bool) -> None:
    """Refuse to close a round that has no label or, unless ``partial``, has work left."""
    waiting = sum(task.purpose in ("label", "extra") for task in labels.waiting)
    if empty := [name for name, part in labels.questions.items() if not part.independent]:
        which = f" for {listing(empty)}" if labels.items else ""
        problem, step = f"no item has a label{which} yet", "status"
    elif waiting and not partial:
        problem, step = f"{plural(waiting, 'task')} not yet done", "status"
    elif labels.unsettled and not partial:
        problem = f"{plural(labels.unsettled, 'disagreement')} not yet settled"
        step = "review"
    else:
        return
    anyway = "" if empty else ", or pass --partial to close with what there is"
    raise InputError(
        problem, f"Run {command('round', step, round_.folder)}{anyway}", where=round_.folder
    )


def unadded_labels(gold: GoldSet) -> Iterator[str]:
    """Yield a warning for each closed round in sight that has labels which its gold set lacks.

    For a set with no history, nothing else can show that some of an item's labels were lost.
    """

    def key(record: LabelRecord) -> tuple[str, str, str]:
        return record.item, record.criterion, ADJUDICATED if record.settles else record.rater

    known = set(map(key, gold.history.records))
    for round_ in added_rounds(gold):
        parts = RoundLabels(round_).questions.items()
        given = {key(record) for name, part in parts for record, _ in _question_labels(part, name)}
        if lacking := given - known:
            yield (
                f"The round {round_.name} has {plural(len(lacking), 'label')} that this set lacks: "
                "they came after it was closed, or were lost from ratings.csv. To add them, run "
                f"{command('round', 'close', round_.folder)}."
            )


def _round_frame(round_: Round, gold: GoldSet, warnings: list[str]) -> pd.DataFrame:
    """Return the round's sampling frame, less any items left to an abandoned round."""
    frame = round_.frame
    for other, path in round_.plan.after.items():
        if gold.holds(other) or any(other in added.relabels for added in gold.rounds):
            continue
        folder = round_.resolve_path(path)
        if is_round(folder) and Round.read(folder).id == other:
            raise InputError(
                f"this round left out the items of {folder}, so its weights need that round",
                "Close that one first, or delete it if it is abandoned",
                where=round_.folder,
            )
        held = frame["held_by"] == other
        warnings.append(
            f"The gold set does not stand for the {plural(held.sum(), 'item')} left to "
            f"{folder}, which was never closed."
        )
        frame = frame[~held]
    return frame.drop(columns="held_by")


def _question_labels(
    labels: QuestionLabels, criterion: str
) -> Iterator[tuple[LabelRecord, Answer | None]]:
    """Yield the records of one question's labels, each with the answer behind it, if any."""

    def record(item: str, answer: Answer, kind: LabelKind, *, picked: bool = False) -> LabelRecord:
        reason = answer.comment if kind == "revised" else ""
        return LabelRecord(
            item=item,
            criterion=criterion,
            rater=answer.by,
            label=str(answer.label),
            kind=kind,
            reason=reason,
            picked=picked,
            at=answer.at,
        )

    for item, answers in labels.independent.items():
        for _, answer in sorted(answers.items()):
            yield record(item, answer, "independent"), answer
    for item, answers in labels.extra.items():
        for _, answer in sorted(answers.items()):
            yield record(item, answer, "independent", picked=True), answer
    for answer in labels.revisions:
        yield record(labels.tasks[answer.task].item, answer, "revised"), answer
    for item, settled in (*labels.overruled, *labels.settlements.items()):
        agreed = LabelRecord(
            item=item,
            criterion=criterion,
            rater=ADJUDICATED,
            label=settled.label,
            kind="agreed",
            how=settled.how,
            settled_by=settled.by,
            reason=settled.reason,
            at=settled.answer.at if settled.answer else None,
        )
        yield agreed, settled.answer


def _round_batch(round_: Round, labels: RoundLabels, frame: pd.DataFrame) -> Batch:
    plan, labelled = round_.plan, set(labels.items)
    items = [item for item in round_.items.values() if item.item in labelled]
    place = {item: at for at, item in enumerate(round_.items)}
    given = [
        pair for name, part in labels.questions.items() for pair in _question_labels(part, name)
    ]
    given.sort(key=lambda pair: place[pair[0].item])
    remarks = [(record.item, a.by, a.comment) for record, a in given if a and a.comment]
    # A task has one comment, which is kept with each of its answers.
    comments = [{"item": i, "rater": by, "comment": text} for i, by, text in dict.fromkeys(remarks)]
    return Batch(
        added=Addition(
            id=round_.id,
            name=round_.name,
            items=len(items),
            drawn=plan.drawn,
            drawn_at=plan.drawn_at,
            relabels=plan.relabels,
            context=plan.presentation.context,
            random_order=plan.presentation.random_order,
            queue=plan.queue,
            annotators=tuple(plan.annotators),
            compared=(*plan.compared.values(), *(plan.compared_on_criteria or ())),
        ),
        card=new_card(plan.labelled_by, {name: q.scale for name, q in round_.questions.items()}),
        rubric_file=rubric_copy([round_.rubric_file]),
        is_newest=_chose_its_rubric(round_),
        items=items,
        labels=[record for record, _ in given],
        comments=comments,
        findings=confirmed_types(labels),
        frame=frame,
        verdicts={
            p.stem: list(read_lines(p)) for p in sorted(round_.folder.glob("verdicts/*.jsonl"))
        },
        seed=plan.seed,
    )


def _chose_its_rubric(round_: Round) -> bool:
    """Return whether a round's guidance may become its gold set's current guidance.

    It may not if the rubric's file has since been edited, or was only the gold set's own copy.
    """
    original = round_.resolve_path(round_.plan.rubric).resolve()
    return not (round_.changed_rubric() or original.is_relative_to(round_.gold.resolve()))
