"""What an annotator sees: a rubric as a Label Studio form, and an item as its fields."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, repeat
from string import ascii_lowercase, digits
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from judgekit.annotation.presentation import types_asked
from judgekit.annotation.rounds import Presentation, questions_of
from judgekit.data.rubric import Rubric
from judgekit.data.transcript import as_transcript
from judgekit.report.blocks import printable

TOKEN, LABEL, TYPE, COMMENT, LEFT = "item_id", "label", "type", "comment", "left"
TYPE_QUESTION = "Which type is it? (optional)"

#: The first rules hide the panels for regions, of which the form has none, and Label Studio's own
#: count, which is of the tasks seen so far.
STYLE = """
.lsf-sidepanels:has(.jk) { padding: 0 !important; }
.lsf-sidepanels:has(.jk) .lsf-sidepanels__wrapper, .lsf-sidepanels:has(.jk) .lsf-tabs-panel {
  display: none !important;
}
.lsf-sidepanels:has(.jk) .lsf-sidepanels__content { width: 100% !important; }
body:has(.jk) .lsf-current-task__task-count { display: none; }
.jk-left { opacity: 0.7; margin-left: -8px; }
.jk-context { margin-top: 16px; }
.jk-context .jk-text { max-height: 60vh; overflow-y: auto; }
.jk { display: flex; flex-wrap: wrap; gap: 8px 32px; align-items: flex-start; }
.jk-item { flex: 3 1 360px; min-width: 0; }
.jk-answer { flex: 2 1 300px; min-width: 0; position: sticky; top: 0; }
.jk-text, .jk-text * { white-space: pre-wrap !important; overflow-wrap: anywhere; }
.jk-text { padding: 8px 12px; border-left: 3px solid #8888; background: #8881; }
.jk-answer label { font-weight: normal; margin-bottom: 8px; }
"""
#: Several questions may be taller than the window, so it is the item that stays in view.
_CRITERIA_STYLE = """
.jk { flex-wrap: nowrap; }
.jk-answer { position: static; }
.jk-item { position: sticky; top: 0; }
.jk-answer .lsf-choices { margin: 0; }
.jk-answer label { margin-bottom: 2px; }
"""
#: The rows of a keyboard, less the keys that Label Studio has a use for.
_LETTER_ROWS = ("qwerty", "asdfghjkl", "zxcvbnm", "iop")
_KEY_ROWS = (
    tuple("1234567890"),
    *map(tuple, _LETTER_ROWS),
    *(tuple(f"shift+{key}" for key in row) for row in _LETTER_ROWS),
)
_INDEX_FLAG = "{{$index}}"
_SKIP_SOME = "If you cannot answer one question, answer the others and press Skip. They are kept."
_HEADING = "font-size: 16px; margin: 16px 0 6px"
_PROSE = (
    "font-size: 14px; font-weight: normal; line-height: 1.5; white-space: pre-wrap; margin: 6px 0"
)


def fields(
    rubric: Rubric,
    token: str,
    slots: Mapping[str, str],
    criteria: Collection[str] = (),
    *,
    context: Sequence[str] = (),
    left: int = 1,
) -> dict[str, Any]:
    """Return all that is uploaded for a task, which asks these criteria or else all of them.

    Slots are numbered, since a name could hint. ``context`` has a text for each of the form's
    titles, and ``left`` counts this task and the annotator's later ones.
    """
    texts = {f"text_{n}": display(slots[slot]) for n, slot in enumerate(rubric.slots, start=1)}
    asked = {
        f"ask_{number}": [True] if each.name in criteria or not criteria else []
        for number, each in enumerate(rubric.criteria, start=1)
    }
    folded: dict[str, Any] = {}
    for number, text in enumerate(context, start=1):
        folded |= {f"context_{number}": display(text), f"show_{number}": [True] if text else []}
    return {TOKEN: token, **texts, **folded, **asked, LEFT: items_left(left)}


def items_left(count: int) -> str:
    return "This is the last item." if count == 1 else f"{count:,} items left, with this one."


def controls(rubric: Rubric) -> dict[str, str]:
    """Return the name on the form of each question's choices."""
    numbered = enumerate(rubric.criteria, start=1)
    return {each.name: f"{LABEL}_{number}" for number, each in numbered} or {"": LABEL}


def display(text: str) -> str:
    """Return a slot's text for display. A list of messages becomes a transcript."""
    return printable(as_transcript(text))


def hotkeys(levels: tuple[str, ...]) -> list[str]:
    """Return each level's hotkey. A digit is its own key; the others take free keys from 1.

    >>> hotkeys(("no", "yes")), hotkeys(("1", "tie", "2"))
    (['1', '2'], ['1', '3', '2'])
    """
    free = (key for key in "123456789" + ascii_lowercase if key not in levels)
    return [level if level in tuple(digits) else next(free, "") for level in levels]


def hotkeys_for_all(questions: Sequence[tuple[str, ...]]) -> list[list[str]]:
    """Return the hotkeys for the answers to several questions. No key is used twice.

    The first question with digits for answers, or else the first of all, gets the digits. Each
    other one gets a row of the keyboard, or what is left of one, or failing that any free keys.

    >>> hotkeys_for_all([("no", "yes"), ("1", "2", "3"), ("a", "b")])
    [['q', 'w'], ['1', '2', '3'], ['a', 's']]
    """
    first = next((at for at, each in enumerate(questions) if {*each} & {*digits}), 0)
    keys = {first: hotkeys(questions[first])}
    for at, answers in enumerate(questions):
        if at != first:
            used = {key for own in keys.values() for key in own}
            # A free digit comes last, since it could be mistaken for the answer of that number.
            rows = sorted(_KEY_ROWS, key=lambda row: (len(row[0]) > 1, row[0] in used))
            rows.sort(key=lambda row: row[0].isdigit())
            free = [[key for key in row if key not in used] for row in rows]
            spare = [*(key for row in free for key in row), *[""] * len(answers)]
            keys[at] = next((row for row in free if len(row) >= len(answers)), spare)[
                : len(answers)
            ]
    return [keys[at] for at in range(len(questions))]


def meanings(question: Rubric) -> list[tuple[str, str]]:
    """Return each answer that a question allows, with what it means."""
    return list(
        zip(question.answers, [*question.descriptions, question.not_applicable], strict=False)
    )


def choices(meant: Iterable[tuple[str, str]], keys: Iterable[str]) -> list[dict[str, str]]:
    """Return the attributes of a choice for each answer and its meaning. Keys may run out."""
    return [
        {"value": literal(f"{label}: {meaning}" if meaning else label), "alias": label}
        | ({"hotkey": key} if key else {})
        for (label, meaning), key in zip(meant, chain(keys, repeat("")), strict=False)
    ]


def examples(rubric: Rubric) -> list[str]:
    """Return the examples of the rubric, or of all its criteria, as text."""
    return [
        "\n".join(
            [f"{title}: {display(example.slots[slot])}" for slot, title in question.slots.items()]
            + [f"Answer{name and f' for {name}'}: {example.label}. {example.reason}".strip()]
        )
        for name, question in questions_of(rubric).items()
        for example in question.examples
    ]


def form(rubric: Rubric, presentation: Presentation | None = None) -> str:
    """Return the labelling configuration: the item beside the questions and their guidance."""
    root, presentation = Element("View"), presentation or Presentation()
    SubElement(root, "Style").text = STYLE + (_CRITERIA_STYLE if rubric.criteria else "")
    page = SubElement(root, "View", className="jk")
    item = SubElement(page, "View", className="jk-item")
    for number, title in enumerate(rubric.slots.values(), start=1):
        _add_text(item, title, _HEADING)
        box = SubElement(item, "View", className="jk-text")
        SubElement(box, "Text", name=f"text_{number}", value=f"$text_{number}")
    for number, title in enumerate(presentation.context, start=1):
        _add_context(item, number, title)

    answer = SubElement(page, "View", className="jk-answer")
    SubElement(SubElement(answer, "View", className="jk-left"), "Text", name=LEFT, value=f"${LEFT}")
    if rubric.criteria:
        _add_criteria(answer, rubric, presentation)
    else:
        _add_text(answer, rubric.question, _HEADING)
        reminder = "Choose an answer, or skip this item."
        _add_choices(answer, LABEL, rubric, keys := hotkeys(rubric.answers), reminder)
        free = [key for key in "".join(_LETTER_ROWS) if key not in keys]
        _add_types(answer, LABEL, rubric, presentation, free)
    add_text_box(answer, COMMENT, "Comment (optional)", rows=2)
    for title, texts in (("Guidance", [rubric.guidance]), ("Examples", examples(rubric))):
        if any(texts):
            _add_text(answer, title, _HEADING)
            _add_text(answer, "\n\n".join(texts), _PROSE)
    indent(root)
    return tostring(root, encoding="unicode")


def _add_context(parent: Element, number: int, title: str) -> None:
    """Add a folded text, which a task that lacks it does not show."""
    box = SubElement(parent, "Repeater", on=f"$show_{number}", indexFlag=_INDEX_FLAG)
    folded = SubElement(
        SubElement(box, "View", className="jk-context"), "Collapse", bordered="true"
    )
    panel = SubElement(folded, "Panel", value=literal(title))
    text = SubElement(panel, "View", className="jk-text")
    SubElement(text, "Text", name=f"context_{number}", value=f"$context_{number}")


def _add_criteria(parent: Element, rubric: Rubric, presentation: Presentation) -> None:
    """Add each criterion, repeated once on a task that asks it and not at all on any other."""
    keys, names = hotkeys_for_all([each.answers for each in rubric.criteria]), controls(rubric)
    for number, (each, own_keys) in enumerate(zip(rubric.criteria, keys, strict=True), start=1):
        # Label Studio replaces the index flag in all the text, so it is one that no text can hold.
        box = SubElement(parent, "Repeater", on=f"$ask_{number}", indexFlag=_INDEX_FLAG)
        _add_text(box, f"{each.name}: {each.question}", _HEADING)
        if each.guidance:
            _add_text(box, each.guidance, _PROSE)
        reminder = literal(f"Choose an answer for {each.name}. {_SKIP_SOME}")
        group = _add_choices(box, names[each.name], each, own_keys, reminder)
        if not any(each.descriptions):
            group.set("showInline", "true")
        _add_types(box, names[each.name], each, presentation, ())
    _add_text(parent, _SKIP_SOME, f"{_PROSE}; margin-top: 16px; opacity: 0.7")


def _add_choices(
    parent: Element, name: str, question: Rubric, keys: Sequence[str], reminder: str
) -> Element:
    group = SubElement(
        parent,
        "Choices",
        name=name,
        toName="text_1",
        choice="single-radio",
        required="true",
        requiredMessage=reminder,
    )
    group.extend(Element("Choice", each) for each in choices(meanings(question), keys))
    return group


def _add_types(
    parent: Element, control: str, question: Rubric, presentation: Presentation, keys: Sequence[str]
) -> None:
    """Add the choice of a type, which appears once the positive answer is chosen."""
    if not (types := types_asked(question, presentation)):
        return
    box, positive = SubElement(parent, "View"), question.scale.levels[-1]
    if "," not in positive:  # Label Studio would take that for a list.
        box.attrib |= {"visibleWhen": "choice-selected", "whenTagName": control}
        box.set("whenChoiceValue", positive)
    _add_text(box, TYPE_QUESTION, _HEADING)
    group = SubElement(
        box, "Choices", name=_type_control(control), toName="text_1", choice="single-radio"
    )
    group.extend(Element("Choice", each) for each in choices(types.items(), keys))


def _type_control(control: str) -> str:
    return control.replace(LABEL, TYPE)


def add_text_box(parent: Element, name: str, placeholder: str, *, rows: int) -> None:
    """Add a box for one remark, which is saved along with the answer."""
    SubElement(
        parent,
        "TextArea",
        name=name,
        toName="text_1",
        placeholder=placeholder,
        rows=str(rows),
        maxSubmissions="1",
        editable="true",
        showSubmitButton="false",
    )


def _add_text(parent: Element, text: str, style: str) -> None:
    SubElement(parent, "Header", value=literal(text), style=style)


def literal(text: str) -> str:
    """Escape text with word joiners, since Label Studio would read $name as a field."""
    return printable(text).replace("$", "\N{WORD JOINER}$\N{WORD JOINER}")


def answers(config: str) -> list[str | None]:
    """Return the labels that a labelling configuration can store."""
    lists = (
        x for x in fromstring(config).iter("Choices") if not x.get("name", "").startswith(TYPE)
    )
    return [choice.get("alias") for group in lists for choice in group.iter("Choice")]


def read(result: Sequence[Mapping[str, Any]], rubric: Rubric) -> tuple[dict[str, list[str]], str]:
    """Return the choices for each question, and the comment, in an annotation's result."""
    chosen = {name: values(result, each, "choices") for name, each in controls(rubric).items()}
    return chosen, "\n".join(values(result, COMMENT, "text"))


def read_type(result: Sequence[Mapping[str, Any]], rubric: Rubric, criterion: str) -> str:
    """Return the type that was chosen for a question, if it is one of the rubric's."""
    evidence = questions_of(rubric)[criterion].evidence
    chosen = values(result, _type_control(controls(rubric)[criterion]), "choices")
    return chosen[0] if evidence and len(chosen) == 1 and chosen[0] in evidence.types else ""


def values(result: Sequence[Mapping[str, Any]], control: str, key: str) -> list[str]:
    """Return what was chosen or typed in one control of a form."""
    lists = [part.get("value", {}).get(key) for part in result if part.get("from_name") == control]
    return [str(one) for many in lists if isinstance(many, list) for one in many]
