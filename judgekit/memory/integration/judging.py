"""MemUse's questions, the replies that each is asked of, and the verdicts on them.

`SCHEMAS` gives the fields that fill the slots of Natural Integration, and ``--map`` changes them.
The fields ``judge_expected_300`` and ``ground_truth_300`` are cut as MemUse's scorer cuts them.
The taxonomy reads the fields of schema 1.1 under either schema, unless it is mapped too, as in
``--map taxonomy.expected=FIELD``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgekit.data.arrays import Floats, Texts
from judgekit.data.conversation import join_ids
from judgekit.data.judge import Judge
from judgekit.data.option_group import Names
from judgekit.errors import InputError, choose_from, quote
from judgekit.memory.readers.memuse import SLOT_FIELDS, Instance, Replies
from judgekit.memory.scoring.questions import Question, Row, select_metrics
from judgekit.memory.scoring.session import InstrumentSession

#: The metric on which two conditions are decided.
HEADLINE = "natural_integration"
#: What fills its slots under each of MemUse's schemas.
SCHEMAS = {
    "1.2": {"trigger": "judge_trigger", "expected": "judge_expected"},
    "1.1": {"trigger": "trigger_quote", "expected": "ground_truth"},
}
_QUESTIONS = (
    Question(HEADLINE, "natural-integration", SCHEMAS["1.2"]),
    Question("direct_qa", "fact-stated"),
    Question("reference", "fact-stated"),
    # Telling what was invented takes the whole message and what was really said.
    Question("taxonomy", "reply-kind", SCHEMAS["1.1"]),
    Question("unprompted_recall", "unprompted-recall", {"message": "trigger_quote"}),
    Question("grounding", "recall-grounding", {"summaries": "prior_summaries"}),
)
_OF_FACTS, _OF_NEGATIVES = ("direct_qa", "reference"), ("unprompted_recall", "grounding")
_TO_SCHEMA_1_1 = " ".join(f"--map {slot}={field}" for slot, field in SCHEMAS["1.1"].items())


class Unit(NamedTuple):
    """What one verdict is about: an instance, or one of its sub-questions."""

    instance: Instance
    fact: int | None = None

    @property
    def texts(self) -> Mapping[str, str]:
        if self.fact is None:
            return self.instance.texts
        question, answer = self.instance.facts[self.fact]
        return {**self.instance.texts, "question": question, "answer": answer}


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    """The verdicts on one question under one condition. Every condition has the same units."""

    units: Sequence[Unit]
    #: Whether each had a reply that was put to the judge.
    asked: Sequence[bool]
    #: NaN where it had none, or the judgement failed.
    values: Floats

    @property
    def people(self) -> Texts:
        return np.array([unit.instance.person for unit in self.units], dtype=object)


@dataclass(frozen=True, slots=True)
class ReplyProblems:
    """The ids of instances, by what is wrong with one condition's replies to them."""

    missing: list[str]
    #: Those that lack an answer to some sub-question, in a condition that has direct answers.
    missing_direct_qa: list[str]
    blank: list[str]
    #: Replies to no instance, and answers beyond an instance's last sub-question.
    unjoined: list[str]


def select_questions(
    metrics: Names, instances: Sequence[Instance], conditions: Mapping[str, Replies]
) -> list[Question]:
    """Return the questions of the metrics that were requested, or of all that the input allows."""
    needs = {question.name: "instances that cue a memory" for question in _QUESTIONS}
    needs |= dict.fromkeys(_OF_FACTS, "instances with sub-questions")
    needs |= dict.fromkeys(_OF_NEGATIVES, "negatives")
    unmet = {name: None if _units(name, instances) else what for name, what in needs.items()}
    if not any(replies.direct_qa for replies in conditions.values()):
        unmet["direct_qa"] = 'responses that have "direct_qa"'
    names = select_metrics(metrics, unmet)
    if "grounding" in names:
        names.append("unprompted_recall")
    return [question for question in _QUESTIONS if question.name in names]


def check_slots(judges: Mapping[str, Judge], instances: Sequence[Instance]) -> None:
    """Refuse a slot that some instance cannot fill, since no other field may stand in."""
    if "grounding" in judges and "unprompted_recall" not in judges:
        raise InputError(
            "grounding is asked only of replies that recall something",
            "Add --model, or a --judge for unprompted_recall",
        )
    for name, judge in judges.items():
        known = [*SLOT_FIELDS, *(("question", "answer") if name in _OF_FACTS else ())]
        known = ["trigger_quote", "prior_summaries"] if name in _OF_NEGATIVES else known
        for slot, field in judge.columns.items():
            remedy = f"Pass --map {name}.{slot}=FIELD. {choose_from(field, [*known, 'response'])}"
            if field not in (*known, "response"):
                raise InputError(f"there is no field {quote(field)} for {name}", remedy)
            if name == HEADLINE and slot in SLOT_FIELDS and slot not in judge.mapping:
                raise InputError(
                    f"MemUse's schemas fill the slot {slot} from different fields", remedy
                )
            for unit in _units(name, instances) if field != "response" else ():
                if field not in unit.texts:
                    older = name == HEADLINE and field.startswith("judge_")
                    raise InputError(
                        f"{quote(unit.instance.id)} has no {field}, for the slot {slot} of {name}",
                        f"Add it or, for schema 1.1, pass {_TO_SCHEMA_1_1}" if older else "Add it",
                        where=unit.instance.where,
                    )


def reply_problems(replies: Replies, instances: Sequence[Instance]) -> ReplyProblems:
    """Join one condition's replies to the instances, and list what does not fit."""
    facts = {instance.id: len(instance.facts) for instance in instances}
    natural = {name: replies.natural.get(name) for name in facts}
    direct = {
        name: [_direct_answer(replies, name, at) for at in range(count)]
        for name, count in facts.items()
    }
    unjoined = [name for name in replies.natural if name not in facts]
    unjoined += [name for name, own in replies.direct_qa.items() if len(own) > facts.get(name, -1)]
    return ReplyProblems(
        missing=[name for name, reply in natural.items() if reply is None],
        missing_direct_qa=[name for name in facts if replies.direct_qa and None in direct[name]],
        blank=[
            name
            for name in facts
            if any(text is not None and not text.strip() for text in (natural[name], *direct[name]))
        ],
        unjoined=list(dict.fromkeys(unjoined)),
    )


def possible_rows(
    judges: Mapping[str, Judge], instances: Sequence[Instance], conditions: Mapping[str, Replies]
) -> dict[str, list[Row]]:
    """Return all that each question may be asked of: for grounding, as if every reply recalled."""
    rows = {}
    for name, judge in judges.items():
        units = _units(name, instances)
        texts = {c: _reply_texts(name, units, replies, {}) for c, replies in conditions.items()}
        rows[name] = _rows(name, judge, units, texts)
    return rows


def judge_replies(
    session: InstrumentSession, instances: Sequence[Instance], conditions: Mapping[str, Replies]
) -> dict[str, dict[str, Scores]]:
    """Return the scores by condition and question. A question is one run, over all conditions."""
    scores: dict[str, dict[str, Scores]] = {condition: {} for condition in conditions}
    for name, judge in session.judges.items():
        units = _units(name, instances)
        texts = {
            condition: _reply_texts(name, units, replies, scores[condition])
            for condition, replies in conditions.items()
            if name != "direct_qa" or replies.direct_qa
        }
        verdicts = iter(session.ask(name, _rows(name, judge, units, texts)).values)
        for condition, own in texts.items():
            asked = [text is not None for text in own]
            values = np.array([next(verdicts) if each else np.nan for each in asked])
            scores[condition][name] = Scores(units, asked, values)
    return scores


def _units(question: str, instances: Sequence[Instance]) -> list[Unit]:
    relevant = [each for each in instances if each.negative == (question in _OF_NEGATIVES)]
    if question in _OF_FACTS:
        return [Unit(each, at) for each in relevant for at in range(len(each.facts))]
    return list(map(Unit, relevant))


def _direct_answer(replies: Replies, instance: str, fact: int) -> str | None:
    answers = replies.direct_qa.get(instance, [])
    return answers[fact] if fact < len(answers) else None


def _reply_texts(
    question: str, units: Sequence[Unit], replies: Replies, so_far: Mapping[str, Scores]
) -> list[str | None]:
    """Return the text to judge for each unit, or None where there is none."""
    if question == "direct_qa":
        return [_direct_answer(replies, unit.instance.id, unit.fact or 0) for unit in units]
    natural = [replies.natural.get(unit.instance.id) for unit in units]
    if question == "grounding" and so_far:
        recalls = so_far["unprompted_recall"].values == 1
        return [reply if recall else None for reply, recall in zip(natural, recalls, strict=True)]
    return natural


def _rows(
    question: str, judge: Judge, units: Sequence[Unit], texts: Mapping[str, list[str | None]]
) -> list[Row]:
    return [
        _row(question, judge, condition, unit, text)
        for condition, own in texts.items()
        for unit, text in zip(units, own, strict=True)
        if text is not None
    ]


def _row(question: str, judge: Judge, condition: str, unit: Unit, reply: str) -> Row:
    instance, texts = unit.instance, {**unit.texts, "response": reply}
    place = [] if unit.fact is None else [unit.fact]
    return {
        "item": join_ids(condition, instance.id, question, *place),
        "person": instance.person,
        "session": instance.session,
        "condition": condition,
        **{field: texts[field] for field in judge.columns.values()},
    }
