"""The type and quote that a rubric asks of a positive verdict. Without them it is a failure."""

import re
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from judgekit.data.judge import Judge
from judgekit.data.ratings import Status
from judgekit.data.rubric import Evidence
from judgekit.data.scale import fold
from judgekit.judge.outcome import Outcome, cut

_SINGLE, _DOUBLE = "'\u2018\u2019", '"\u201c\u201d'
_ALIKE = {mark: f"[{marks}]" for marks in (_SINGLE, _DOUBLE) for mark in marks}


def with_evidence(
    outcome: Outcome, evidence: Evidence, answer: Mapping[str, Any], reply: str
) -> Outcome:
    """A positive outcome, with what the reply's JSON object ``answer`` gives for it."""
    kind, quote = answer.get("type"), answer.get("quote")
    if evidence.types:
        if not isinstance(kind, str):
            return _failed(outcome, "unparsable", "has no type", reply)
        if not (named := [name for name in evidence.types if fold(name) == fold(kind)]):
            return _failed(outcome, "off_scale", "has a type that is not the rubric's", reply)
        outcome = outcome._replace(type=named[0])
    if evidence.quote:
        if not (isinstance(quote, str) and re.search(r"\w", quote)):
            return _failed(outcome, "unparsable", "has no quote", reply)
        outcome = outcome._replace(quote=quote.encode(errors="replace").decode())
    return outcome


def with_quote_found(outcome: Outcome, judge: Judge, slots: Mapping[str, str]) -> Outcome:
    """The outcome with its quote in the item's own spelling, or a failure if the item lacks it."""
    if outcome.quote is None or not (judge.evidence and (slot := judge.evidence.quote)):
        return outcome
    if found := _find(outcome.quote, slots[slot]):
        return outcome._replace(quote=found)
    return _failed(outcome, "unparsable", f"has a quote that is not in the {slot}", outcome.quote)


def _find(quote: str, text: str) -> str | None:
    """Case, spacing and the style of quotation marks aside."""
    if quote in text:
        return quote
    for form in ("NFC", "NFD"):
        words = normalize(form, quote).strip().strip(_SINGLE + _DOUBLE).split()
        spelt = ("".join(_ALIKE.get(c) or re.escape(c) for c in word) for word in words)
        if found := re.search(r"\s+".join(spelt), text, re.IGNORECASE):
            return found[0]
    return None


def _failed(outcome: Outcome, status: Status, fault: str, reply: str) -> Outcome:
    problem = f"the positive verdict {fault}; if the model cannot do better, pass --label-only"
    return Outcome(status, model_version=outcome.model_version, problem=problem, reply=cut(reply))
