"""MemUse (Sumida, Inoue and Kawahara, 2026): its corpus, its instances, and a system's replies.

The corpus has a row for each session, with ``user_id``, ``session_idx``, ``date`` and ``turns``.

Instances are JSON Lines, with ``instance_id``, ``user_id``, ``trigger_session_idx``,
``input.trigger_quote`` and a ``target``. The target has ``judge_trigger``, ``judge_expected``,
``ground_truth`` and ``sub_questions``, each with a ``question`` and an ``answer``. A negative has
the ``event_type`` ``no_memory_cue``, and ``target.prior_session_summaries``.

Replies are ``{"natural": {ID: REPLY}, "direct_qa": {ID: [REPLY, ...]}}``, where ``direct_qa`` is
optional. A reply that is absent or null is missing, but a blank one is judged.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.data.conversation import Turn
from judgekit.errors import InputError, quote
from judgekit.memory.readers.records import Record, read_records

#: MemUse's scorer cuts the expected memory to this many characters.
MAX_EXPECTED_CHARS = 300
_EXPECTED_FIELDS = ("judge_expected", "ground_truth")
_CUT_FIELDS = {f"{key}_{MAX_EXPECTED_CHARS}": key for key in _EXPECTED_FIELDS}
#: The fields of an instance that a slot can be filled from.
SLOT_FIELDS = ("judge_trigger", "trigger_quote", *_EXPECTED_FIELDS, *_CUT_FIELDS)


@dataclass(frozen=True, slots=True, kw_only=True)
class Instance:
    """A turn to be answered: one that cues a memory or, if negative, one that does not."""

    id: str
    person: str
    session: str
    negative: bool
    #: Those of `SLOT_FIELDS` that it has, and a negative's ``prior_summaries``.
    texts: Mapping[str, str]
    #: Each sub-question, with its answer.
    facts: Sequence[tuple[str, str]]
    where: str


@dataclass(frozen=True, slots=True)
class Replies:
    """One condition's replies, by the id of the instance. None is no reply."""

    natural: dict[str, str | None] = field(default_factory=dict)
    direct_qa: dict[str, list[str | None]] = field(default_factory=dict)


def recognises(first: Record) -> bool:
    """Return whether a file that starts with this record is MemUse's corpus."""
    return isinstance(first.value, dict) and isinstance(first.value.get("turns", ""), list | None)


def read_turns(rows: Iterable[Record]) -> Iterator[tuple[Turn, str]]:
    """Yield each turn of the corpus and its place."""
    for row in rows:
        person, session, time = row.name("user_id"), row.name("session_idx"), row.time("date")
        for position, turn in enumerate(row.members("turns", "turn"), start=1):
            role, text = turn.role("role"), turn.text("content")
            yield Turn(person, session, role, text, time=time, position=position), turn.where


def read_instances(paths: Sequence[Path]) -> list[Instance]:
    """Read the instances and negatives of several files. An id may occur only once."""
    instances: dict[str, Instance] = {}
    for path in paths:
        before = len(instances)
        for instance in map(_instance, read_records(path)):
            if (first := instances.setdefault(instance.id, instance)) is not instance:
                raise InputError(
                    f"the instance {quote(instance.id)} is a duplicate of the one at {first.where}",
                    "Keep one",
                    where=instance.where,
                )
        if len(instances) == before:
            raise InputError(
                "this holds no instances", "Give MemUse's instances as JSON Lines", where=path
            )
    return list(instances.values())


def read_replies(paths: Sequence[Path]) -> Replies:
    """Read one condition's ``responses.json``, which may be split over several files."""
    replies = Replies()
    for path in paths:
        records = list(read_records(path))
        if len(records) != 1 or not (records[0].has("natural") or records[0].has("direct_qa")):
            raise InputError(
                "this is not a file of responses",
                'Write it as {"natural": {INSTANCE_ID: REPLY}}, with "direct_qa" if you have it',
                where=path,
            )
        file = Record(records[0].value, str(path))
        for name, reply in _by_instance(file, "natural"):
            _refuse_duplicate(name, replies.natural, reply)
            replies.natural[name] = _reply(reply)
        for name, answers in _by_instance(file, "direct_qa"):
            _refuse_duplicate(name, replies.direct_qa, answers)
            replies.direct_qa[name] = list(map(_reply, answers.under(name).members(name, "reply")))
    return replies


def _instance(row: Record) -> Instance:
    if row.has("natural") or row.has("direct_qa"):
        raise InputError("these are replies", "Pass them with --responses", where=row.where)
    name = row.name("instance_id")
    inputs, target = (_object(row, key) for key in ("input", "target"))
    texts = {"trigger_quote": inputs.optional("trigger_quote")}
    texts |= {key: target.optional(key) for key in ("judge_trigger", *_EXPECTED_FIELDS)}
    texts |= {cut: texts[key][:MAX_EXPECTED_CHARS] for cut, key in _CUT_FIELDS.items()}
    negative = row.optional("event_type") == "no_memory_cue" or (
        target.optional("memory_needed").casefold() == "false"
    )
    if negative and "prior_session_summaries" in target.value:
        texts["prior_summaries"] = _summaries(target)
    facts = target.members("sub_questions", "sub-question") if target.has("sub_questions") else ()
    return Instance(
        id=name,
        person=row.name("user_id"),
        session=row.optional("trigger_session_idx"),
        negative=negative,
        texts={key: text for key, text in texts.items() if text},
        facts=[(fact.name("question"), fact.name("answer")) for fact in facts],
        where=row.where,
    )


def _object(row: Record, key: str) -> Record:
    if not isinstance(value := row.get(key), dict):
        raise InputError(f"{quote(key)} is not a JSON object", "Make it one", where=row.where)
    return Record(value, row.where)


def _summaries(target: Record) -> str:
    lines = []
    for each in target.members("prior_session_summaries", "summary"):
        summary = " ".join(each.text("summary").split())
        session = f"{each.optional('session_idx')} {each.optional('date')}".strip()
        lines.append(f"[session {session}] {summary}")
    return "\n".join(lines) or "(none)"


def _by_instance(file: Record, key: str) -> list[tuple[str, Record]]:
    replies = _object(file, key).value if file.has(key) else {}
    return [
        (name.strip(), Record(reply, f"{file.where}, {key} {quote(name)}"))
        for name, reply in replies.items()
    ]


def _refuse_duplicate(name: str, earlier: Mapping[str, object], reply: Record) -> None:
    if name in earlier:
        raise InputError(
            "the condition has a reply to this instance already",
            "Keep one, or give each file a condition of its own with NAME=FILE",
            where=reply.where,
        )


def _reply(reply: Record) -> str | None:
    return None if reply.value is None else reply.under("reply").text("reply")
