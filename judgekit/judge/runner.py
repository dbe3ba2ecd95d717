"""Putting items to a judge, and turning its replies into verdicts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from judgekit.data.judge import METHOD_VERSION, Judge, digest
from judgekit.data.ratings import Verdict
from judgekit.judge.backends.protocol import Backend, Reply, Request
from judgekit.judge.cache import open_cache
from judgekit.judge.prompt import render


def replies(judge: Judge, backend: Backend, items: Iterable[Mapping[str, str]]) -> Iterator[Reply]:
    """A reply for each item's slots. Only a success is cached."""
    rubric = judge.rubric
    with open_cache() as cache:
        for slots in items:
            request = Request(rubric=rubric, slots=slots, prompt=render(rubric, slots))
            asked = [request.prompt, rubric.scale.levels, [slots[slot] for slot in rubric.compare]]
            key = digest([METHOD_VERSION, judge.model, backend.version, *asked])
            if (reply := cache.get(key)) is None:
                reply = backend.complete(request)
                if reply.status == "ok":
                    cache.put(key, reply)
            yield _scored(judge, reply)


def _scored(judge: Judge, reply: Reply) -> Reply:
    """A model's score is its chance of the positive level, or on a graded scale its mean grade."""
    scale = judge.rubric.scale
    if reply.probabilities is None or scale.kind == "nominal":
        return reply
    rising = np.array(scale.values) * (1 if scale.values[0] < scale.values[-1] else -1)
    return replace(reply, score=round(float(rising @ reply.probabilities), 6))


def verdict(judge: Judge, item: str, reply: Reply, *, version: str) -> Verdict:
    """The level that the score earns under the judge's thresholds, else the likeliest one."""
    label = None
    if reply.status == "ok":
        if judge.thresholds is not None and reply.score is not None:
            code = np.searchsorted(judge.thresholds, reply.score, side="right")
        else:
            assert reply.probabilities, "a bare score needs thresholds"
            code = np.argmax(reply.probabilities)
        label = judge.rubric.scale.levels[code]
    return Verdict(
        item=item,
        label=label,
        status=reply.status,
        score=reply.score,
        fingerprint=judge.fingerprint,
        model=judge.model,
        model_version=version,
        problem=reply.problem,
    )
