"""Caching and reading what a Python function returns as a judge.

The cache holds each return as it is, under a key of the code and its arguments. It is put on a
scale only when it is read, so one call serves every criterion and every command.

A return that is not a verdict fails its item. If it is the first return, it stops the run instead,
as the function is then more likely to be at fault than the item.
"""

import json
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise
from typing import Any

from judgekit.data.judge import METHOD_VERSION, Judge, digest
from judgekit.data.ratings import ANSWERED
from judgekit.data.rubric import NOT_APPLICABLE
from judgekit.data.scale import Scale, fold, format_number, parse_number
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import normalise_name
from judgekit.judge.backends.protocol import Reply, Request
from judgekit.judge.cache import JudgeCache, Query
from judgekit.judge.cache_store import CacheStore
from judgekit.judge.outcome import Outcome

_LONGEST_LABEL = 200
#: A commit takes longer than a trivial call, so the returns of calls that took at most so many
#: seconds are stored so many at a time. A run that is killed loses about a second's work at most.
_QUICK, _RETURNS_PER_COMMIT = 0.005, 256
#: It covers the returns that are not yet stored, and all that `look_up` fetches at a time.
_RECENT = 2048


class ReturnsCriteria(InputError):
    """A function that was asked one question answered on several criteria."""

    def __init__(self, function: str, names: Sequence[str]) -> None:
        super().__init__(
            f"{function} returned a mapping of {listing(names)}, and there is one question",
            'Return the verdict under "label"; or, if these are criteria, name them in the labels '
            "with --criterion or --criteria",
        )
        self.names = names


class FunctionCache(JudgeCache):
    """The cache of a function. ``version`` is the state of its loaded code.

    A stored outcome's ``reason`` is the JSON from `judgekit.judge.backends.function`.
    """

    def __init__(self, judge: Judge, store: CacheStore, *, version: str | None, run: str) -> None:
        assert judge.code is not None
        # What is stored is the same for any rubric: one row a call, with no criteria or thresholds.
        plain = Judge.of_function(judge.code).on_scale(Scale.listed(("no", "yes")))
        super().__init__(plain, store, version=None, run=run)
        self.judge, self._name, self._scale = judge, judge.code.name, judge.rubric.scale
        self._level_of = {fold(level): level for level in self._scale.levels}
        self._level = lru_cache(1024, typed=True)(self._to_level)
        self._unstored: dict[str, Outcome] = {}
        #: The latest returns, which `look_up` may have sought before they were made.
        self._recent = OrderedDict[str, Outcome]()
        self._has_failures = store.has_failures(run)
        self._has_answered, self._asks_several = False, len(judge.asked.criteria) > 1
        self.config_hash = digest(["function", METHOD_VERSION, judge.code.identity, version])

    def query(self, slots: Mapping[str, str]) -> Query:
        arguments = json.dumps(dict(sorted(slots.items())))
        keys = [
            sha256(f"{self.config_hash}{arguments}{repeat}".encode()).hexdigest()
            for repeat in self._repeat_numbers(slots)
        ]
        return Query(slots, None, arguments, keys)

    def request(self, query: Query) -> Request:
        return Request(prompt="", slots=query.slots)

    def record(self, key: str, reply: Reply) -> Outcome:
        if reply.stop != "complete":
            failure, self._has_failures = Outcome("error", problem=reply.problem), True
            return self.store.put(self.run, key, self.judge.model, failure)
        outcome = self._unstored[key] = Outcome("ok", reason=reply.text, seconds=reply.seconds)
        self._recent[key] = outcome
        if len(self._recent) > _RECENT:
            self._recent.popitem(last=False)
        if (reply.seconds or 0) > _QUICK or len(self._unstored) >= _RETURNS_PER_COMMIT:
            self.flush()
        return outcome

    def flush(self) -> None:
        if self._unstored:
            with self.store.transaction():
                for key, outcome in self._unstored.items():
                    self.store.put(self.run, key, self.judge.model, outcome)
            self._unstored.clear()

    def _get(self, key: str) -> Outcome | None:
        if (outcome := self._recent.get(key)) or not self._has_failures:
            return outcome
        return self.store.failure(self.run, key)

    def verified(self, query: Query, key: str, outcome: Outcome) -> Outcome:
        """Read the verdict in a stored return. One that is no answer is asked again next time."""
        if outcome.status != "ok":
            return outcome
        returned = json.loads(outcome.reason or "")
        fields = self._own_part(returned)
        outcome = Outcome(**self._read(fields), seconds=outcome.seconds, made=outcome.made)
        if outcome.status not in ANSWERED:  # As for any failure, so that a report repeats.
            outcome = outcome._replace(seconds=None)
        fault = None if self._has_answered else self._fault(returned, fields)
        if isinstance(fault, ReturnsCriteria):
            raise fault
        # The other criteria may have answers in this return.
        if fault or (outcome.status not in ANSWERED and "criteria" not in returned):
            failure = Outcome("unparsable", problem=str(fault).rstrip(".")) if fault else outcome
            self._unstored.pop(key, None)
            self._recent.pop(key, None)
            self._has_failures = True
            self.store.invalidate(self.run, key, self.judge.model, failure)
        if fault:
            raise fault
        self._has_answered = True
        return outcome

    def _own_part(self, returned: dict[str, Any]) -> dict[str, Any] | None:
        """Return the fields on this judge's question, if there are any."""
        if "criteria" not in returned:
            return None if self._asks_several and "label" in returned else returned
        if self.judge.rubric.is_open and not self.judge.part_of:
            return None
        parts = {normalise_name(name): fields for name, fields in returned["criteria"].items()}
        return parts.get(normalise_name(self.judge.rubric.name))

    def _fault(self, returned: dict[str, Any], fields: object) -> InputError | None:
        """Return what is wrong with the shape of the first return, which stops the run."""
        if "wrong_type" in returned:
            return InputError(
                f"{self._name} returned {returned['wrong_type']}, which is not a verdict",
                "Return a label, a mapping with label, score and reason, or a mapping of criteria; "
                "to fail an item, raise an exception",
            )
        answered = list(returned.get("criteria", ()))
        asked = [each.name for each in self.judge.asked.criteria]
        for name in asked if answered or self._asks_several else ():
            if normalise_name(name) not in map(normalise_name, answered):
                return InputError(
                    f"{self._name} returned nothing for the criterion {quote(name)}",
                    f"Return a mapping with the keys {listing(asked)}",
                )
        return None if fields else ReturnsCriteria(self._name, answered)

    def _read(self, fields: dict[str, Any] | None) -> dict[str, Any]:
        """Return the outcome's fields. A bare float is a score, and a label if on the scale."""
        if not fields or "wrong_type" in fields:
            what = fields["wrong_type"] if fields else "no verdict on this question"
            return {"status": "unparsable", "problem": f"it returned {what}"}
        value, rubric = fields["label"], self.judge.rubric
        label = None if value is None else self._level(value)
        score, reason = fields.get("score"), fields.get("reason")
        is_cut = type(value) is int and self.judge.thresholds is not None
        is_score = "score" not in fields and (isinstance(value, float) or is_cut)
        if label is not None or value is None or is_score:
            score = value if is_score else score
            return {"status": "ok", "label": label, "score": score, "reason": reason}
        if fold(str(value)) == NOT_APPLICABLE and (rubric.not_applicable or rubric.is_open):
            return {"status": "not_applicable", "reason": reason}
        levels = listing(self._scale.levels)
        problem = f"its label is not a level ({levels})" if levels else "its text is not a label"
        return {"status": "off_scale", "problem": problem, "reply": str(value)[:_LONGEST_LABEL]}

    def _to_level(self, value: str | bool | float) -> str | None:
        scale = self._scale
        text = format_number(value) if isinstance(value, float) else str(value).strip()
        if not scale.levels:
            is_label = 0 < len(text) <= _LONGEST_LABEL and fold(text) != NOT_APPLICABLE
            return (text.lower() if isinstance(value, bool) else text) if is_label else None
        if level := self._level_of.get(fold(text)):
            return level
        if isinstance(value, bool) and scale.kind == "binary" and scale.has_positive:
            return scale.levels[value]
        if nearest := _nearest_grade(scale, value):
            return nearest
        if self.judge.clip and scale.graded and not isinstance(value, str | bool):
            numbered = sorted(zip(scale.values, scale.levels, strict=True))
            (least, lowest), (most, highest) = numbered[0], numbered[-1]
            if fold(lowest) == format_number(least) and not least <= value <= most:
                return lowest if value < least else highest
        return None


def _nearest_grade(scale: Scale, value: object) -> str | None:
    """Return the level nearest to a mean among rising grades (midway, the greater)."""
    if not (scale.graded and isinstance(value, float)):
        return None
    grades = [number for level in scale.levels if (number := parse_number(level)) is not None]
    if len(grades) < len(scale.levels) or grades != sorted(grades):
        return None
    midpoints = [round((low + high) / 2, 12) for low, high in pairwise(grades)]
    return scale.levels[bisect_right(midpoints, value)] if grades[0] < value < grades[-1] else None
