"""How a task is put to an annotator, on a form or a sheet, and how the answer is taken back.

People favour one position as models do, so each task has its pairwise candidates in an order of its
own. The order follows from the round's secret, and answers are stored in the item's own order.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from judgekit.annotation.labels import QuestionLabels, RoundLabels
from judgekit.annotation.rounds import Answer, Presentation, Round, Task
from judgekit.data.judge import digest
from judgekit.data.rubric import Rubric
from judgekit.errors import listing
from judgekit.formats.verdicts import CONFIRMED_TYPE
from judgekit.judge.holdout import text_key
from judgekit.judge.pairwise import mirrored, swap_candidates

_SWAPPED = "[The candidates were shown in the other order.]"


def presentation_notes(round_: Round) -> Iterator[str]:
    """Yield what the person who draws a round should know of how it is shown."""
    presentation = round_.plan.presentation
    if shown_rubric(round_) != round_.rubric:
        yield "Annotators will not see those of the rubric's examples that are among these items."
    if presentation.context:
        yield f"Annotators can also unfold what no judge sees: {listing(presentation.context)}."
    if presentation.random_order:
        yield "Each task shows the candidates in a random order, which is undone in the labels."


def shown_rubric(round_: Round) -> Rubric:
    """Return the rubric without any example that would give away one of the round's own items."""

    def without_items(question: Rubric) -> Rubric:
        items = round_.items.values() if question.examples else ()
        own = {text_key(item.slots, question) for item in items}
        examples = (each for each in question.examples if text_key(each.slots, question) not in own)
        criteria = tuple(map(without_items, question.criteria))
        return replace(question, examples=tuple(examples), criteria=criteria)

    return without_items(round_.rubric)


def shown_slots(round_: Round, task: Task) -> Mapping[str, str]:
    """Return the text of each slot as the task shows it."""
    slots = round_.items[task.item].slots
    return swap_candidates(slots, round_.rubric.candidates) if _is_swapped(round_, task) else slots


def types_asked(question: Rubric, presentation: Presentation) -> Mapping[str, str]:
    """Return the types that may go with a positive answer, with what each means.

    They are offered on every item alike, so they do not reveal which ones a detector flagged.
    """
    return question.evidence.types if question.evidence and presentation.asks_type else {}


def as_stored(round_: Round, task: Task, answer: Answer) -> Answer:
    """Return an answer in the item's own order of candidates. Only a positive one has a type."""
    levels = round_.questions[answer.criterion].scale.levels
    if answer.type and answer.label != levels[-1]:
        return answer.model_copy(update={"type": ""})
    if not _is_swapped(round_, task):
        return answer
    label = mirrored(levels).get(answer.label, answer.label)
    comment = answer.comment and f"{_SWAPPED} {answer.comment}"
    return answer.model_copy(update={"label": label, "comment": comment})


def _is_swapped(round_: Round, task: Task) -> bool:
    plan = round_.plan
    return plan.presentation.random_order and int(digest([plan.secret, task.id]), 16) % 2 == 1


def confirmed_types(labels: RoundLabels) -> dict[str, dict[str, str]]:
    """Return each labelled item's type for each question that has types, by the column for it."""
    columns = {
        f"{CONFIRMED_TYPE}_{name}" if name else CONFIRMED_TYPE: part
        for name, part in labels.questions.items()
        if part.rubric.evidence
    }
    return {
        item: {column: _confirmed_type(part, item) for column, part in columns.items()}
        for item in (labels.items if columns else ())
    }


def _confirmed_type(labels: QuestionLabels, item: str) -> str:
    """Return an item's type: its adjudicator's, or else the one that most annotators chose.

    It is empty for a tie, and for an item that was not found to be positive.
    """
    if not (answers := labels.latest_votes(item)):
        return ""
    settlement = labels.settlements.get(item)
    truth = settlement.label if settlement else labels.majority(item)
    if truth != labels.rubric.scale.levels[-1]:
        return ""
    if settlement and settlement.answer and settlement.answer.type:
        return settlement.answer.type
    current = (labels.counted.get(answer.task, answer) for answer in answers.values())
    ranked = Counter(answer.type for answer in current if answer.type).most_common(2)
    is_tie = len(ranked) == 2 and ranked[0][1] == ranked[1][1]
    return ranked[0][0] if ranked and not is_tie else ""
