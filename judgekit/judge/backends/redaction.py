"""Removing API keys and items' text from messages and replies.

Servers echo what they were sent, so this is done before anything is shown or stored.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from judgekit.judge.backends.protocol import (
    Reply,
    Request,
)
from judgekit.judge.outcome import valid_unicode

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
# A word, where the n of an escaped line end is not the start of one.
_WORD = re.compile(r"(?<!\\)\w+")


def redact(text: object) -> str:
    """Return a server's or library's message on one short line, with no key in it."""
    text = str(text)
    for secret in secrets_in_environment(shortest=8):
        text = text.replace(secret, "[key]")
    text = re.sub(r"\b(sk-|AIza)[\w*-]{6,}", "[key]", " ".join(text.split()))
    return valid_unicode(text[:300].rstrip(". "))


def secrets_in_environment(*, shortest: int = 12) -> list[str]:
    """Return the keys that are set, without any so short that a reply could hold it by chance."""
    named = (v for name, v in os.environ.items() if _SECRET_NAME.search(name.upper()))
    return [part for value in named for part in value.split() if len(part) >= shortest]


def without_secrets(reply: Reply, secrets: Iterable[str]) -> Reply:
    """Mask any key in a reply. Its tokens would spell the key too, so they are then left out."""
    for secret in secrets:
        for name in ("text", "model_version", "problem"):
            if isinstance(text := getattr(reply, name), str) and secret in text:
                masked: dict[str, Any] = {name: text.replace(secret, "[key]")}
                reply = replace(reply, tokens=(), **masked)
    return reply


def redact_item(text: str, request: Request | None) -> str:
    """Replace each run of an item's words: they are private, and are not the server's own."""
    words = list(_WORD.finditer(text := text[:20_000]))
    folded, echoed = [word[0].casefold() for word in words], set[int]()
    for slot in request.slots.values() if request else ():
        slot_words = _WORD.findall(slot.casefold())
        if (size := min(len(slot_words), 3)) > 1:
            ngrams = {tuple(slot_words[at : at + size]) for at in range(len(slot_words) - size + 1)}
            starts = (at for at in range(len(folded)) if tuple(folded[at : at + size]) in ngrams)
            echoed.update(at for start in starts for at in range(start, start + size))
    hidden = {words[at].start() for at in echoed}
    text = _WORD.sub(lambda word: "\0" if word.start() in hidden else word[0], text)
    return re.sub(r"\0([^\w\0]*\0)*", "[item]", text)
