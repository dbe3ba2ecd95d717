"""LoCoMo (Maharana et al., 2024): long conversations of two named speakers, with questions.

The file is read as released. Each ``sample_id`` is a person, ``speaker_a`` is taken as the user,
and a photo's caption is added to its turn.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from judgekit.data.conversation import SpeakerRole, Turn, join_ids
from judgekit.errors import InputError, choose_from, quote
from judgekit.formats.table import as_text
from judgekit.memory.readers.records import Record

CATEGORIES = {
    "1": "multi-hop",
    "2": "temporal",
    "3": "open-domain",
    "4": "single-hop",
    "5": "adversarial",
}
ROLES_NOTE = "In LoCoMo's conversations, speaker_a is taken as the user."


class Question(NamedTuple):
    """A question about one conversation."""

    #: The ``sample_id`` and the question's index in ``qa``, from 0, joined.
    item: str
    person: str
    text: str
    #: As written: a ``dia_id`` each, unless it is broken.
    evidence: list[str]
    category: str
    answer: str


def recognises(first: Record) -> bool:
    """Return whether a file that starts with this record is LoCoMo."""
    return first.has("conversation") and Record(first.get("conversation"), "").has("speaker_a")


def read_turns(samples: Iterable[Record]) -> Iterator[tuple[Turn, str]]:
    """Yield each turn and its place. Its id is its ``sample_id`` and ``dia_id``, joined."""
    for sample in samples:
        person = sample.name("sample_id")
        conversation = Record(sample.get("conversation"), sample.where)
        roles: dict[str, SpeakerRole] = {
            conversation.name("speaker_a"): "user",
            conversation.name("speaker_b"): "assistant",
        }
        for key in filter(re.compile(r"session_\d+").fullmatch, conversation.value):
            session, time = key.removeprefix("session_"), conversation.time(f"{key}_date_time")
            for turn in conversation.members(key, f"{key}, turn"):
                if (speaker := turn.name("speaker")) not in roles:
                    raise InputError(
                        f"{quote(speaker)} is not one of the two speakers",
                        choose_from(speaker, roles),
                        where=turn.where,
                    )
                turn_id = join_ids(person, turn.name("dia_id"))
                caption = turn.optional("blip_caption")
                text = turn.text("text") + (f" [Shares {caption}]" if caption else "")
                yield (
                    Turn(person, session, roles[speaker], text, turn_id, speaker, time),
                    turn.where,
                )


def read_questions(samples: Iterable[Record]) -> Iterator[Question]:
    """Yield every conversation's questions, in the file's order."""
    for sample in samples:
        person = sample.name("sample_id")
        for index, qa in enumerate(sample.members("qa", "question")):
            yield Question(
                join_ids(person, index),
                person,
                qa.name("question"),
                [as_text(pointer.value) for pointer in qa.members("evidence", "pointer")],
                qa.optional("category"),
                qa.optional("answer"),
            )
