"""Parsing a model's reply into an `Outcome`: its label, score, reason and evidence.

A reply is a verdict only if the whole of it is one (or, with a custom pattern, its whole last
line), so that a verdict quoted from the item never counts. A reply that cannot be parsed is a
failed outcome, and never a default label.
"""

import json
import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any
from unicodedata import normalize

from judgekit.data.judge import Judge
from judgekit.data.ratings import Status
from judgekit.data.rubric import NOT_APPLICABLE, Evidence
from judgekit.data.scale import fold, parse_number
from judgekit.judge.backends.protocol import Reply, Token
from judgekit.judge.outcome import LONGEST_REASON, Outcome, level_scores, valid_unicode
from judgekit.judge.prompt import Schema, reason_key

_LONGEST_LINE = 2000
_INAPPLICABLE = (NOT_APPLICABLE, "na", "not applicable", "not_applicable")
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale")
#: The status, and the default problem, of a reply that did not run to its end.
_INCOMPLETE: dict[str, tuple[Status, str]] = {
    "truncated": (
        "truncated",
        "the reply ran out of tokens, of which reasoning uses some; raise --max-tokens",
    ),
    "refused": ("refused", "the model or its provider refused the item"),
    "error": ("error", "the item could not be judged"),
}
#: What may surround a verdict in a reply, and what may surround its start in a token.
_VERDICT_PUNCTUATION = " \t\r\n*_`\"'.,:;!?()[]<>\u2018\u2019\u201c\u201d\u00ab\u00bb\u3002\uff01"
_TOKEN_PUNCTUATION = " \t\r\n*_`\"'.,:;!?()[]{}"
_CODE_FENCE = re.compile(
    r"(`{3,10}+|~{3,10}+)(?:json\b|(?:text|txt|plain|plaintext|markdown)\s)?(.*)\1", re.S | re.I
)
_THINKING = re.compile(r"\s*<think>.*?</think>", re.S)
#: Starts the problem of a reply that has verdicts on other criteria, as far as is known.
NO_KEY = "the reply has no verdict under the key"
#: A level that is not among a token's candidates may be guessed if it is below this share.
_NEGLIGIBLE = 0.05
_SINGLE_QUOTES, _DOUBLE_QUOTES = "'\u2018\u2019", '"\u201c\u201d'
_QUOTE_PATTERNS = {c: f"[{marks}]" for marks in (_SINGLE_QUOTES, _DOUBLE_QUOTES) for c in marks}


class ReplyParser:
    """Parses the replies to one judge."""

    def __init__(self, judge: Judge) -> None:
        custom, self._judge, self._levels = judge.prompt, judge, judge.rubric.scale.levels
        #: The level that each folded word stands for.
        self._level_of = {fold(level): level for level in self._levels}
        if custom:
            answers = judge.rubric.answers  # Some words may be for other criteria.
            self._level_of |= {
                fold(w): level for w, level in custom.labels.items() if level in answers
            }
        #: The same, with the words for "not applicable" where that is allowed.
        self._answer_of = self._level_of
        if judge.rubric.not_applicable:
            self._answer_of = dict.fromkeys(_INAPPLICABLE, NOT_APPLICABLE) | self._level_of
        self._json_key = judge.json_key
        self._pattern = re.compile(custom.pattern, re.I) if custom and custom.pattern else None
        self._level_scores, self._evidence = level_scores(judge.rubric.scale), judge.evidence

    def read(self, reply: Reply) -> Outcome:
        """Return the verdict in a reply, or a failure that says why there is none.

        A quote is not yet checked against the item: see `verify_quote`.
        """
        if reply.stop != "complete":
            return _incomplete(reply)
        if reply.probabilities or (reply.score is not None and not reply.text):
            return self._read_scored(reply)

        reply = _without_thinking(reply)
        version = reply.model_version and valid_unicode(reply.model_version)
        answer, reason = self._extract(reply.text)
        label = None if answer is None else self._to_level(answer)
        if answer is None or label is None:
            status, problem = self._diagnose(answer, reply)
            kept = _excerpt(reply.text)
            return Outcome(status, model_version=version, problem=problem, reply=kept)
        reason = valid_unicode(reason.strip()[:LONGEST_REASON]) if self._judge.explain else ""
        if label not in self._levels:
            return Outcome("not_applicable", reason=reason or None, model_version=version)
        score = reply.score
        if score is None:
            score = self._score_from_logprobs(reply.tokens, answer, label)
        outcome = Outcome("ok", label, _finite(score), reason or None, version)
        if self._evidence and label == self._levels[-1]:
            return _add_evidence(outcome, self._evidence, reply.text)
        return outcome

    def _read_scored(self, reply: Reply) -> Outcome:
        """Read a reply that has each level's probability, or only a score, in place of text."""
        p, label, score = list(reply.probabilities or ()), None, _finite(reply.score)
        if len(p) == len(self._levels) and min(p) >= 0 and 0 < sum(p) < math.inf:
            label, score = self._levels[p.index(max(p))], self._expected_score(p)
        if label is None and (score is None or p):
            return Outcome(
                "unparsable", problem="the back end's probabilities or score are unusable"
            )
        return Outcome("ok", label, score, None, reply.model_version)

    def _extract(self, reply: str) -> tuple[str | None, str]:
        """Return the text that the reply gives as its verdict, if any, and as its reason."""
        if self._pattern:
            return _match_last_line(_strip_code_fence(reply), self._pattern)
        fields = _json_object(reply)
        if fields is None:
            return None if self._json_key else _strip_code_fence(reply), ""
        key = self._json_key or "label"
        value: Any = fields
        for name in [key] if key.casefold() in fields else key.split("."):
            parent = value if isinstance(value, dict) and name else {}
            value = parent.get(name.casefold())
        reasons = [*map(fields.get, _REASON_KEYS)]
        if self._judge.part_of:
            reasons[:0] = map(parent.get, (reason_key(name.casefold()), *_REASON_KEYS))
        reason = next((text for text in reasons if isinstance(text, str)), "")
        if isinstance(value, str | int | float):
            return value if isinstance(value, str) else json.dumps(value), reason
        return None, ""

    def _to_level(self, answer: str) -> str | None:
        for spelling in _stripping_punctuation(answer):
            if level := self._answer_of.get(fold(spelling)):
                return level
        return self._clip(parse_number(spelling)) if self._judge.clip else None

    def _clip(self, value: float | None) -> str | None:
        """Return the end of a scale of numbers that the value lies beyond, if it does."""
        numbered = [(n, level) for level in self._levels if (n := parse_number(level)) is not None]
        if value is None or len(numbered) < len(self._levels):
            return None
        (least, lowest), (most, highest) = min(numbered), max(numbered)
        if value < least:
            return lowest
        return highest if value > most else None

    def _diagnose(self, answer: str | None, reply: Reply) -> tuple[Status, str]:
        """Return the status and problem of a reply that gave no level."""
        if not reply.text.strip():
            return "unparsable", reply.problem or "the reply is empty"
        if answer is None and self._pattern:
            return "unparsable", "the reply's last line does not match the pattern"
        structured = self._pattern or _json_object(reply.text) is not None
        if answer is None and structured and self._judge.part_of:
            return "unparsable", f"{NO_KEY} {self._json_key}"
        if answer is not None and (
            structured or re.fullmatch(r"[+-]?[\w.]+", answer.strip(_VERDICT_PUNCTUATION))
        ):
            hint = "; say what it means in [prompt.labels]" if self._judge.prompt else ""
            return "off_scale", f"the reply's verdict is not a level{hint}"
        expected = (
            f"one JSON object with {self._json_key}"
            if self._json_key
            else "one level, or one JSON object with a label"
        )
        return "unparsable", f"the reply is not, as a whole, {expected}"

    def _score_from_logprobs(
        self, tokens: Sequence[Token], answer: str, label: str
    ) -> float | None:
        key = None if self._pattern else (self._json_key or "label").rpartition(".")[2]
        text = "".join(token.text for token in tokens)
        offset = _verdict_offset(text, answer.strip(_VERDICT_PUNCTUATION), key, self._pattern)
        p = _level_probabilities(_token_at(tokens, offset), self._level_of)
        if not p.get(label):
            return None
        return self._expected_score([p.get(level, 0.0) for level in self._levels])

    def _expected_score(self, probabilities: Sequence[float]) -> float | None:
        """Return the probability of the positive level, or on a graded scale the mean grade.

        The latter is the probability-weighted score of G-Eval (Liu et al., 2023).
        """
        if not self._level_scores:
            return None
        weighted = zip(probabilities, self._level_scores, strict=True)
        return round(sum(p * score for p, score in weighted) / sum(probabilities), 6)


def read_generated_text(reply: Reply, schema: Schema | None) -> Outcome:
    """Return an outcome whose ``reason`` is a reply of free text.

    With a ``schema``, the text must be a JSON object that has the keys which the schema requires.
    """
    if reply.stop != "complete":
        return _incomplete(reply)
    reply = _without_thinking(reply)
    text, problem = valid_unicode(reply.text).strip(), "the reply is empty"
    if text and schema:
        fields, required = _json_object(text) or {}, schema.get("required", ())
        text = json.dumps(fields) if fields and fields.keys() >= set(required) else ""
        problem = f"the reply is not a JSON object with {', '.join(required)}"
    if not text:
        return Outcome("unparsable", problem=problem, reply=_excerpt(reply.text))
    return Outcome("ok", reason=text, model_version=reply.model_version)


def _without_thinking(reply: Reply) -> Reply:
    """Drop one closed ``<think>`` block from the start of the text, and the tokens before the rest.

    A server that takes the thinking out of the text itself may still list its tokens.
    """
    if block := _THINKING.match(reply.text):
        reply = replace(reply, text=reply.text[block.end() :])
    spelt = "".join(token.text for token in reply.tokens)
    start = spelt.rfind(reply.text.strip())
    if start < 0 and (block := _THINKING.match(spelt)):  # Tokens that split a letter misspell it.
        start = block.end()
    if start <= 0:
        return reply
    ends = list(accumulate(len(token.text) for token in reply.tokens))
    return replace(reply, tokens=reply.tokens[bisect_right(ends, start) :])


def _incomplete(reply: Reply) -> Outcome:
    status, problem = _INCOMPLETE[reply.stop]
    version = reply.model_version and valid_unicode(reply.model_version)
    return Outcome(status, model_version=version, problem=reply.problem or problem)


def _excerpt(reply: str) -> str | None:
    """Return as much of an unreadable reply as is kept."""
    return (reply if len(reply) <= 400 else f"{reply[:200]} ... {reply[-200:]}") or None


def _finite(score: float | None) -> float | None:
    return float(score) if score is not None and math.isfinite(score) else None


# The verdict in the text


def _strip_code_fence(reply: str) -> str:
    """Remove a Markdown code fence that is around the whole reply."""
    fenced = _CODE_FENCE.fullmatch(reply.strip())
    return (fenced[2] if fenced else reply).strip()


def _json_object(reply: str) -> dict[str, Any] | None:
    """Parse the reply as one object, with its keys in lower case. A repeated key gives None."""
    text = _strip_code_fence(reply).strip(" \t\r\n*_`.")
    if not text.startswith("{"):
        return None
    try:
        fields: dict[str, Any] = json.loads(text, object_pairs_hook=_unique_keys, strict=False)
    except (ValueError, RecursionError):
        return None
    return fields


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.casefold(): value for key, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


def _match_last_line(text: str, pattern: re.Pattern[str]) -> tuple[str | None, str]:
    """Return the pattern's group in the last line, Markdown aside, and the text before that."""
    rest, _, last = text.rpartition("\n")
    if len(last) > 2 * _LONGEST_LINE:
        return None, ""
    without_markdown = re.sub(r"[*`]|\b_+|_+\b", "", last).strip(" \t#").rstrip(".")
    for line in (last.strip(), without_markdown):
        if len(line) <= _LONGEST_LINE and (match := pattern.fullmatch(line)):
            return match[1], rest.strip()[-LONGEST_REASON:]
    return None, ""


def _stripping_punctuation(text: str) -> Iterator[str]:
    """Yield the text, with less and less of its outer punctuation. A number keeps its point."""
    text = text.strip()
    yield text[:_LONGEST_LINE]
    if len(text) > _LONGEST_LINE:
        return
    for _ in range(20):
        if text and text[-1] in _VERDICT_PUNCTUATION:
            text = text[:-1]
        elif text and text[0] in _VERDICT_PUNCTUATION and not re.match(r"[.,<>]\s?\d", text):
            text = text[1:]
        else:
            return
        yield text


# The levels' probabilities, from the token at which the verdict starts


def _verdict_offset(
    text: str, answer: str, json_key: str | None, pattern: re.Pattern[str] | None
) -> int:
    """Return where in the text the verdict starts, or -1 if that is at all ambiguous."""
    last_line = text.rstrip("`~ \t\r\n").rfind("\n") + 1
    if pattern and (match := pattern.fullmatch(text[last_line:].rstrip())):
        return last_line + match.start(1)
    if json_key and (keys := list(re.finditer(rf'(?i)(?<!\\)"{re.escape(json_key)}"\s*:', text))):
        return text.find(answer, keys[0].end()) if len(keys) == 1 else -1
    return text.find(answer, last_line) if text.count(answer, last_line) == 1 else -1


def _token_at(tokens: Sequence[Token], offset: int) -> Token | None:
    if offset < 0:
        return None
    for token in tokens:
        if offset < len(token.text):
            return token
        offset -= len(token.text)
    return None


def _level_probabilities(token: Token | None, level_of: Mapping[str, str]) -> Mapping[str, float]:
    """Sum the probabilities of the candidates that start each level. Empty if they cannot tell."""
    if token is None or not token.candidates:
        return {}
    probabilities = defaultdict[str, float](float)
    for candidate, logprob in token.candidates.items():
        start = candidate.casefold().strip(_TOKEN_PUNCTUATION)
        levels = {level for word, level in level_of.items() if start and word.startswith(start)}
        if len(levels) > 1:  # As 1 starts both 1 and 10: this token does not decide.
            return {}
        for level in levels:
            probabilities[level] += math.exp(min(logprob, 0))
    unseen = set(level_of.values()) - probabilities.keys()
    listed = [math.exp(min(logprob, 0)) for logprob in token.candidates.values()]
    negligible = _NEGLIGIBLE * sum(probabilities.values())
    if not unseen or min(listed) <= negligible:  # An unlisted token is rarer than any listed one.
        return probabilities
    # The unseen levels have between none and all of what is not listed, and are given half.
    if (unlisted := max(1 - sum(listed), 0)) <= negligible:
        return probabilities | dict.fromkeys(unseen, unlisted / 2 / len(unseen))
    return {}


# The type and quote that a rubric asks of a positive verdict, without which it is a failure


def verify_quote(outcome: Outcome, judge: Judge, slots: Mapping[str, str]) -> Outcome:
    """Return the outcome with its quote as the item spells it, or a failure if it is not there."""
    if outcome.quote is None or not (judge.evidence and (slot := judge.evidence.quote)):
        return outcome
    if passage := _find_quote(outcome.quote, judge.shown(slots)[slot]):
        return outcome._replace(quote=passage)
    defect = f"has a quote that is not in the {slot}"
    return _bad_evidence(outcome, "unparsable", defect, outcome.quote)


def _add_evidence(outcome: Outcome, evidence: Evidence, reply: str) -> Outcome:
    fields = _json_object(reply) or {}
    kind, quote = fields.get("type"), fields.get("quote")
    if evidence.types:
        if not isinstance(kind, str):
            return _bad_evidence(outcome, "unparsable", "has no type", reply)
        if not (matches := [name for name in evidence.types if fold(name) == fold(kind)]):
            return _bad_evidence(outcome, "off_scale", "has a type that is not the rubric's", reply)
        outcome = outcome._replace(type=matches[0])
    if evidence.quote:
        if not (isinstance(quote, str) and re.search(r"\w", quote)):
            return _bad_evidence(outcome, "unparsable", "has no quote", reply)
        outcome = outcome._replace(quote=valid_unicode(quote))
    return outcome


def _find_quote(quote: str, text: str) -> str | None:
    """Return the passage that matches the quote, whatever its case, spacing and quotation marks."""
    if quote in text:
        return quote
    for form in ("NFC", "NFD"):
        words = normalize(form, quote).strip().strip(_SINGLE_QUOTES + _DOUBLE_QUOTES).split()
        patterns = ("".join(_QUOTE_PATTERNS.get(c) or re.escape(c) for c in word) for word in words)
        if match := re.search(r"\s+".join(patterns), text, re.IGNORECASE):
            return match[0]
    return None


def _bad_evidence(outcome: Outcome, status: Status, defect: str, reply: str) -> Outcome:
    problem = f"the positive verdict {defect}; if the model cannot do better, pass --label-only"
    version = outcome.model_version
    return Outcome(status, model_version=version, problem=problem, reply=_excerpt(reply))
