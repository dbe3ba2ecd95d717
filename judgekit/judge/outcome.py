"""The outcome of judging one item, votes among several, and the `Verdict` that is recorded."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from judgekit.data.judge import Judge, digest
from judgekit.data.ratings import USAGE, Status, Verdict
from judgekit.data.scale import Scale

#: The most versions of one model that a run keeps track of.
MOST_VERSIONS = 20
#: The most characters of a reason that are kept.
LONGEST_REASON = 500


class Outcome(NamedTuple):
    """A verdict before thresholds are applied. Its fields, but for the last, are `Verdict`'s.

    A baseline's has a score and no label. The cache stores a failure under these fields' names.
    """

    status: Status
    label: str | None = None
    score: float | None = None
    reason: str | None = None
    model_version: str | None = None
    problem: str | None = None
    reply: str | None = None
    repeats: Sequence[str | None] | None = None
    type: str | None = None
    quote: str | None = None
    orders: Sequence[str | None] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    #: When a verdict that comes from the cache was made, in seconds since the epoch.
    made: int | None = None


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which JSON allows and UTF-8 cannot store."""
    return text.encode(errors="replace").decode()


def total_usage(parts: Sequence[Outcome | Verdict]) -> dict[str, Any]:
    """Add up the tokens and the seconds of several calls. A total is unknown if a part is."""
    columns = {name: [getattr(part, name) for part in parts] for name in USAGE}
    return {name: None if None in each else round(sum(each), 3) for name, each in columns.items()}


def joint_version(parts: Iterable[Outcome | Verdict]) -> str | None:
    """Return the ``model_version`` of a verdict that is made from several."""
    return ", ".join(dict.fromkeys(filter(None, (part.model_version for part in parts)))) or None


def split_versions(joint: Iterable[str | None]) -> list[str]:
    """Return each model version in some results of `joint_version`."""
    return sorted({version for each in {*joint} if each for version in each.split(", ")})


def level_scores(scale: Scale) -> Sequence[float] | None:
    """Return each level's value as a score, rising with the scale. A nominal scale has none."""
    if scale.kind == "nominal":
        return None
    return [value * scale.direction for value in scale.values]


def vote(scale: Scale, voters: Sequence[Outcome | Verdict]) -> Outcome:
    """Combine repeats, or the judges of a panel, by the median level or a nominal scale's mode.

    The result is a failure if the failed votes could have changed it. The score is the mean of
    the voters' scores, and the reason and evidence are those of one who voted for the winner.
    """
    cast = [scale.levels.index(voter.label) for voter in voters if voter.label is not None]
    failed = [voter for voter in voters if voter.label is None]
    # "Not applicable" wins only by a majority, so any other reason for having no label goes first.
    is_inapplicable = 2 * sum(voter.status == "not_applicable" for voter in voters) > len(voters)
    failed.sort(key=lambda voter: (voter.status == "not_applicable") != is_inapplicable)
    winner = _winner(scale, cast, len(failed)) if cast else None
    version = joint_version(voters)
    score, scores = None, level_scores(scale)
    if scores and not failed:
        score = round(
            fmean(
                scores[code] if v.score is None else v.score
                for v, code in zip(voters, cast, strict=True)
            ),
            6,
        )
    if winner is not None:
        label = scale.levels[winner]
        agreeing = [voter for voter in voters if voter.label == label]
        types = Counter(voter.type for voter in agreeing if voter.type)
        representative = max(
            agreeing, key=lambda voter: (types[voter.type or ""], bool(voter.quote))
        )
        return Outcome(
            "ok",
            label,
            score,
            representative.reason,
            version,
            type=representative.type,
            quote=representative.quote,
        )
    if failed and (is_inapplicable or failed[0].status != "not_applicable"):
        first = failed[0]
        return Outcome(
            first.status, model_version=version, problem=first.problem, reply=first.reply
        )
    problem = "the votes are tied; use an odd number of them"
    return Outcome("error", score=score, model_version=version, problem=problem)


def _winner(scale: Scale, cast: list[int], failed: int) -> int | None:
    """Return the code that wins whatever the failed votes would have been, if there is one."""
    if scale.kind == "nominal":
        (leader, most), (_, next_most) = [*Counter(cast).most_common(2), (0, 0)][:2]
        return leader if most > next_most + failed else None
    size = len(cast) + failed
    lowest = sorted([*cast, *[0] * failed])[(size - 1) // 2]
    highest = sorted([*cast, *[len(scale.levels) - 1] * failed])[size // 2]
    return lowest if lowest == highest else None


def verdict(judge: Judge, item: str, outcome: Outcome) -> Verdict:
    """Return an item's verdict. If the judge has thresholds, its label comes from the score."""
    status, label, problem = outcome.status, outcome.label, outcome.problem
    if judge.thresholds is not None and outcome.score is not None:
        status, problem = "ok", None
        label = judge.rubric.scale.levels[bisect_right(judge.thresholds, outcome.score)]
    elif status == "ok" and (judge.thresholds is not None or label is None):
        missing = "thresholds for its score" if label is None else "score for its thresholds"
        status, label, problem = "error", None, f"the judge has no {missing}"
    keeps_evidence = label == outcome.label
    return Verdict(
        item=item,
        label=label,
        status=status,
        score=outcome.score,
        fingerprint=judge.fingerprint,
        model=judge.model,
        model_version=outcome.model_version,
        problem=problem,
        reason=outcome.reason,
        repeats=outcome.repeats,
        reply=outcome.reply,
        type=outcome.type if keeps_evidence else None,
        quote=outcome.quote if keeps_evidence else None,
        orders=outcome.orders,
        input_tokens=outcome.input_tokens,
        output_tokens=outcome.output_tokens,
        seconds=outcome.seconds,
    )


def panel_verdict(scale: Scale, members: Mapping[str, Verdict]) -> Verdict:
    """Return the verdict of a panel on one item, given each judge's by name.

    Judges' scores are not on one scale, so the panel's comes from their labels alone.
    """
    voters = [member._replace(score=None) for member in members.values()]
    voted = vote(scale, voters)
    return Verdict(
        item=voters[0].item,
        label=voted.label,
        status=voted.status,
        score=voted.score,
        fingerprint=digest(sorted(voter.fingerprint for voter in voters))[:16],
        model="panel",
        model_version=voted.model_version,
        problem=voted.problem,
        reason=voted.reason,
        votes={name: member.label for name, member in members.items()},
        reply=voted.reply,
        type=voted.type,
        quote=voted.quote,
        criterion=voters[0].criterion,
        **total_usage(voters),
    )
