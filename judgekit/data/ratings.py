"""Ratings: the labels of people and the verdicts of models, held in one form."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from judgekit.data.arrays import Floats, Ints, Mask, Texts
from judgekit.data.scale import Scale

#: "not_applicable" is neither a label nor a failure. All the others but "ok" are failures.
Status = Literal["ok", "unparsable", "off_scale", "refused", "truncated", "error", "not_applicable"]
STATUSES: tuple[Status, ...] = get_args(Status)
#: The statuses of a judgement that did not fail.
ANSWERED: tuple[Status, ...] = ("ok", "not_applicable")

#: A reference rater is one that judges are measured against: a person, or a model standing in.
Role = Literal["reference", "adjudicated", "judge"]


def failure_code(status: Status) -> int:
    """What stands in place of a label's code for a judgement that failed. It is negative."""
    return -STATUSES.index(status)


class Verdict(NamedTuple):
    """One judgement. It has a label only when its status is ok."""

    item: str
    label: str | None
    status: Status
    score: float | None
    fingerprint: str
    model: str
    model_version: str | None
    #: The rest are None where they do not apply.
    problem: str | None = None
    reason: str | None = None
    #: The label from each repeat, or from each judge of a panel; None for one that failed.
    repeats: Sequence[str | None] | None = None
    votes: Mapping[str, str | None] | None = None
    #: A reply that could not be read. It may quote the item.
    reply: str | None = None
    #: The evidence for a positive verdict, where the rubric asks for it. The quote is item text.
    type: str | None = None
    quote: str | None = None
    #: With two candidates: the label as given and when swapped, both in the item's own order.
    orders: Sequence[str | None] | None = None
    #: Which of a rubric's criteria it is about.
    criterion: str | None = None
    #: What its calls took, where that is known. Criteria that share a call each have all of it.
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None


#: The last fields of a verdict.
USAGE = ("input_tokens", "output_tokens", "seconds")


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Rater:
    """One rater's labels: positions among the items, and among the scale's levels."""

    role: Role
    items: Ints
    codes: Ints
    scores: Floats | None = None
    #: If a judge gave numbers between levels, each verdict's value before it was rounded to one.
    unrounded: Floats | None = None
    #: What a judge's verdicts say of the set-ups, models and model versions that gave them.
    fingerprints: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    is_baseline: bool = False
    #: A judge's reason for each verdict, where it gave any.
    reasons: Texts | None = None
    #: A row of `USAGE` for each verdict, with NaN for what is unknown, if any of it is known.
    usage: Floats | None = None

    @property
    def ok(self) -> Mask:
        return self.codes >= 0

    @property
    def not_applicable(self) -> int:
        """How often the rater said that the question does not apply."""
        return int(np.count_nonzero(self.codes == failure_code("not_applicable")))

    def failures(self) -> dict[Status, int]:
        """Count the failed judgements by status."""
        return dict(Counter(STATUSES[-code] for code in np.sort(self.codes[~self.ok])[::-1]))


@dataclass(frozen=True, slots=True, eq=False)
class Ratings:
    """Several raters' labels for one question, on one scale.

    ``values`` gives each code its number: that of its level or, on a continuous scale, the number
    that was seen.
    """

    items: Texts
    scale: Scale
    values: Floats
    raters: Mapping[str, Rater]

    def having(self, role: Role) -> dict[str, Rater]:
        """Return the raters who have this role, by name."""
        return {name: rater for name, rater in self.raters.items() if rater.role == role}

    def rated_by(self, *roles: Role) -> Mask:
        """Mark the items that a rater in one of these roles labelled, or a judge attempted."""
        rated = np.zeros(len(self.items), dtype=bool)
        for rater in self.raters.values():
            if rater.role in roles:
                rated[rater.items if rater.role == "judge" else rater.items[rater.ok]] = True
        return rated

    def values_of(self, rater: Rater) -> Floats:
        """The number that each of a rater's labels counts as in a mean. Failures are left out."""
        if rater.unrounded is None:
            return self.values[rater.codes[rater.ok]]
        return rater.unrounded[rater.ok]

    @property
    def span(self) -> tuple[float, float]:
        """The lowest value that a label has, and the highest."""
        return float(self.values.min(initial=np.inf)), float(self.values.max(initial=-np.inf))

    def mean_of(self, raters: Iterable[Rater]) -> tuple[Floats, Floats]:
        """Return each item's mean label from these raters, or NaN; and how many gave it one."""
        total, count = np.zeros((2, len(self.items)))
        for rater in raters:
            items = rater.items[rater.ok]
            total[items] += self.values_of(rater)
            count[items] += 1
        return total / np.where(count > 0, count, np.nan), count

    def reference_labels(self) -> Floats:
        """Return each item's adjudicated label, or else the mean of the reference's, or NaN."""
        labels, settled = (
            self.mean_of(self.having(r).values())[0] for r in ("reference", "adjudicated")
        )
        return np.where(np.isnan(settled), labels, settled)

    def not_applicable_for(self, *roles: Role) -> Mask:
        """Mark the items to which a rater in one of these roles said that it does not apply."""
        marked = np.zeros(len(self.items), dtype=bool)
        for rater in self.raters.values():
            if rater.role in roles:
                marked[rater.items[rater.codes == failure_code("not_applicable")]] = True
        return marked

    def label(self, code: int) -> str:
        """A code in words; for a failed judgement, its status in brackets."""
        if code < 0:
            return f"({STATUSES[-code]})"
        return self.scale.levels[code] if self.scale.levels else f"{self.values[code]:g}"

    def judgements(self, name: str) -> Iterator[tuple[str, str | None, Status]]:
        """A rater's items, each with its label and status, as a `Verdict` starts."""
        rater = self.raters[name]
        for item, code in zip(self.items[rater.items], rater.codes.tolist(), strict=True):
            yield item, self.label(code) if code >= 0 else None, STATUSES[max(-code, 0)]

    def take(self, keep: Mask) -> "Ratings":
        """Return the ratings of the marked items."""
        position, raters = np.cumsum(keep) - 1, {}
        for name, rater in self.raters.items():
            kept = keep[rater.items]
            raters[name] = replace(
                rater,
                items=position[rater.items[kept]],
                codes=rater.codes[kept],
                scores=None if rater.scores is None else rater.scores[kept],
                unrounded=None if rater.unrounded is None else rater.unrounded[kept],
                reasons=None if rater.reasons is None else rater.reasons[kept],
                usage=None if rater.usage is None else rater.usage[kept],
            )
        return replace(self, items=self.items[keep], raters=raters)

    def binary(self, positive: Collection[int]) -> "Ratings":
        """Merge the levels with these codes into a positive one, and the others into a negative."""
        side = np.isin(np.arange(len(self.values)), list(positive)).astype(np.intp)
        names = tuple(" or ".join(np.array(self.scale.levels)[side == s]) for s in (0, 1))
        # Scores rise with the scale, so they serve only if the positive levels lie at one end.
        steps, ordered = np.diff(side), self.scale.kind != "nominal"
        raters = {}
        for name, rater in self.raters.items():
            scores = rater.scores if ordered and np.count_nonzero(steps) == 1 else None
            if scores is not None and steps.sum() < 0:
                scores = 1 - scores
            codes = np.where(rater.ok, side[np.maximum(rater.codes, 0)], rater.codes)
            raters[name] = replace(rater, codes=codes, scores=scores, unrounded=None)
        return Ratings(self.items, Scale("binary", names, True), np.arange(2.0), raters)
