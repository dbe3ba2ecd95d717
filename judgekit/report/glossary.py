"""Explaining kappa and the ceiling where a report first uses them."""

from collections.abc import Sequence
from dataclasses import replace

from judgekit.report.blocks import Block, Note, Section, Table, Verdict

_KAPPA = "κ"
_KAPPA_PHRASE = "agreement beyond chance"
_CEILING = "ceiling"
#: A text that has one of these has said what the ceiling is, or that there is none.
_CEILING_PHRASES = ("with each other", "with itself", "there is no ceiling")


def with_terms_explained(blocks: Sequence[Block]) -> list[Block]:
    """Return the blocks with a phrase on each term, in the first one that uses it."""
    explained = list(blocks)
    for term, phrases in ((_KAPPA, (_KAPPA_PHRASE,)), (_CEILING, _CEILING_PHRASES)):
        at = next((at for at, block in enumerate(explained) if term in _text(block)), None)
        if at is not None and not any(phrase in _text(explained[at]) for phrase in phrases):
            explained[at] = _explained(explained[at], term)
    return explained


def _text(block: Block) -> str:
    """Return a block's own words. Items' text and commands are not searched."""
    match block:
        case Verdict():
            return " ".join(block.reasons)
        case Table():
            labels = (str(row[0]) for row in block.rows if row)
            return " ".join([block.title, *block.header, *labels, block.caption])
        case Section(_, inner, "first_screen"):
            return " ".join(map(_text, inner))
        case Note(text, "plain" | "warning"):
            return text
    return ""


def _explained(block: Block, term: str) -> Block:
    sentence = "The ceiling is the κ of the raters with each other."
    if term == _KAPPA:
        sentence = f"κ is {_KAPPA_PHRASE}: 0 is none, and 1 is perfect."
    if isinstance(block, Section):
        return replace(block, blocks=with_terms_explained(block.blocks))
    if isinstance(block, Table):
        return replace(block, caption=f"{block.caption} {sentence}".strip())
    if isinstance(block, Note):
        return replace(block, text=f"{block.text} {sentence}")
    assert isinstance(block, Verdict)
    reasons = list(block.reasons)
    at = next(at for at, reason in enumerate(reasons) if term in reason)
    if term == _KAPPA:
        reasons[at] = reasons[at].replace(_KAPPA, f"{_KAPPA} ({_KAPPA_PHRASE})", 1)
    else:
        reasons.insert(at + 1, sentence)
    return replace(block, reasons=reasons)
