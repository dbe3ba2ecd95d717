"""Labelling until decided: a group-sequential design over a queue of a pool's items.

A queue is an order in which to label the items. A *look* is an interim analysis. The order and the
sample size of each look are fixed before any item is labelled. A look of size n uses the labels
from before the queue and the queue's *start*, its first n items, and no others. So neither the
order in which people work nor the items that they pass over can bias it. The first look that
decides ends the labelling. The gate or the calibration supplies the rule for deciding.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from judgekit.agreement.allocation import draw_queue, inclusion
from judgekit.agreement.decisions import Check, deciding_check, round_up
from judgekit.agreement.sequential import boundary_confidence, look_sizes, queue_alpha
from judgekit.data.arrays import Floats, Ints, Mask, Texts
from judgekit.data.option_group import CommandOptions
from judgekit.data.ratings import Rater
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import DataFiles
from judgekit.errors import InputError, listing, plural
from judgekit.formats.pool import frame_file

#: What the looks at a queue have come to.
QueueOutcome = Literal["pass", "fail", "inconclusive"]
#: From the size of a start to its decision, and the checks that must hold for a pass.
LookAt = Callable[[int], tuple[str, Sequence[Check]]]

OptionsT = TypeVar("OptionsT", bound=CommandOptions)

#: The options that a queue is decided by, which are fixed when it is drawn.
RULES = (
    "margin tolerance min_kappa min_precision min_recall max_failed max_shift require_rate_match "
    "system by positive looks seed"
).split()

_DECISIVE = ("pass", "fail")
#: The columns that a queue adds to a sampling frame, with their types.
_COLUMNS = {"place": int, "draw_chance": float, "earlier_chance": float, "reused": int}
_TOO_SHORT = "the queue is not labelled without a gap as far as its first look"


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """How far a queue was followed, and what it came to."""

    outcome: QueueOutcome
    #: The sizes of all its looks, and the level of the intervals at each.
    sizes: tuple[int, ...]
    confidence: float
    #: The look whose figures are shown, and the first that decided. Looks count from 1.
    look: int
    decided_at: int | None
    #: Whether labelling went on after that, until a look came to the opposite decision.
    is_overturned: bool = False
    #: How many items of its start have their labels, and how many had them before the queue.
    labelled: int
    reused: int
    #: The range of further items that would probably decide it, if any number would.
    more: tuple[int, int] | None = None

    @property
    def items(self) -> int:
        """The items of the queue that the figures rest on."""
        return self.sizes[self.look - 1] if self.look else self.labelled

    @property
    def left(self) -> int:
        """The items from the end of its labelled start to the end of the queue."""
        return self.sizes[-1] - self.labelled

    @property
    def next_look(self) -> int | None:
        """The size of the next look, unless the queue is decided or used up."""
        later = () if self.decided_at else self.sizes[self.look :]
        return later[0] if later else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "decision": self.outcome,
            "labels_used": self.items,
            "labels_reused": self.reused,
            "looks_used": self.look,
            "decided_at_look": self.decided_at,
            "unbroken_start": self.labelled,
            "look_sizes": self.sizes,
            "next_look": self.next_look,
            "confidence": self.confidence,
            "more_labels": self.more,
        }

    def describe(self) -> str:
        """Say what the figures rest on."""
        if not self.look:
            return (
                f"The queue's first look is at {plural(self.sizes[0], 'item')}, and it is labelled "
                f"without a gap only as far as {self.labelled:,}."
            )
        reused = f" and {self.reused:,} labelled earlier" if self.reused else ""
        first = ""
        if self.is_overturned:
            first = f" It overturns look {self.decided_at}, which had fewer labels."
        elif self.decided_at not in (None, self.look):
            first = f" It was first decided at look {self.decided_at}."
        return (
            f"This is look {self.look} of the queue's {len(self.sizes)}, which share the error, on "
            f"its first {plural(self.items, 'item')}{reused}.{first}"
        )

    def methods(self) -> str:
        """Say how the labelling was stopped, for a paper."""
        return (
            "Items were labelled in an order that was drawn beforehand, with looks planned at "
            f"{listing(self.sizes, len(self.sizes))} items. Each used {100 * self.confidence:.4g}% "
            f"intervals (Pocock's boundary), and the figures are those at {self.items:,}."
        )

    def forecast(self) -> str:
        """Say how much more an undecided queue needs."""
        if not self.left:
            return "The queue is used up, and no look decided."
        if self.more is None:
            least = (self.next_look or self.labelled) - self.labelled
            amount = f"{least:,} to {self.left:,}" if least < self.left else f"{least:,}"
            why = "The estimate gives no forecast" if self.look else "There is no estimate yet"
            return f"{why}, so it may take {amount} more items, to the end of the queue."
        low, high = self.more
        if low > self.left:
            return f"The {plural(self.left, 'item')} left in the queue will probably not decide it."
        if high > self.left:
            amount = f"{low:,} to {self.left:,}" if low < self.left else f"{low:,}"
            return f"About {amount} more items may decide it, and the queue may end first."
        amount = f"{low:,} to {high:,}" if low < high else f"{low:,}"
        return f"About {amount} more items would probably decide it."


@dataclass(frozen=True, eq=False, kw_only=True)
class Queue:
    """The order in which a pool's items are to be labelled, and the looks that are planned."""

    #: A row for each item of the pool, by id: its place in the queue (from 1, or else 0), its
    #: chance at a draw, its chance of a label before the queue, and whether it had one.
    frame: pd.DataFrame
    sizes: tuple[int, ...]
    #: The level of the intervals at every look.
    confidence: float

    @staticmethod
    def draw(
        items: Texts,
        chances: Floats,
        *,
        labelled: Mask,
        earlier: Floats | None,
        most: int,
        look: int,
        looks: int,
        seed: int,
    ) -> "Queue":
        """Put up to ``most`` items in order, passing over those that are ``labelled``.

        ``earlier`` is the chance that each had of such a label. Where that is not known, a label
        stands for its own item alone. The queue takes the place of this ``look`` among the
        ``looks`` that were planned, and of all later ones.
        """
        if labelled.all():
            raise InputError(
                "every item has a label already, so there is none to ask for",
                "Add unlabelled items that the judges can judge",
            )
        rng = np.random.default_rng([seed, int(labelled.sum())])
        order, places = draw_queue(chances, rng, most, labelled=labelled), np.zeros(len(items), int)
        places[order] = np.arange(1, len(order) + 1)
        earlier = 1.0 * labelled if earlier is None else earlier
        earlier = np.where(labelled & (earlier == 0), 1, earlier)
        columns = dict(zip(_COLUMNS, (places, chances, earlier, labelled), strict=True))
        sizes = look_sizes(len(order))
        return Queue(
            frame=pd.DataFrame(columns, index=items).astype(_COLUMNS),
            sizes=sizes,
            confidence=boundary_confidence(sizes, queue_alpha(look, looks)),
        )

    @staticmethod
    def stored(frame: pd.DataFrame, sizes: Sequence[int], confidence: float) -> "Queue":
        """Return the queue that a round's sampling frame holds."""
        try:
            return Queue(frame=frame.astype(_COLUMNS), sizes=tuple(sizes), confidence=confidence)
        except (KeyError, ValueError):
            raise InputError("the list of a queue's pool is damaged", "Restore it") from None

    @property
    def order(self) -> list[str]:
        """Its items' ids, from the first."""
        places = self.frame["place"]
        return list(places[places > 0].sort_values().index)

    def chance_of_start(self, size: int) -> Floats:
        """Return the chance that each item would be among the first so many, were it unlabelled."""
        return self._inclusion(size, np.zeros(len(self.frame)))

    def _inclusion(self, size: int, earlier: Floats) -> Floats:
        chances = self.frame["draw_chance"].to_numpy()
        return inclusion(chances, size, labelled=self._is_reused, earlier=earlier)

    @property
    def _is_reused(self) -> Mask:
        return self.frame["reused"].to_numpy() > 0

    def _is_in_start(self, size: int) -> Mask:
        return self.frame["place"].between(1, size).to_numpy()

    def _chance_of_counting(self, size: int, counted: Ints) -> Floats:
        """Return each item's chance of a label that counts, if those in these rows are all that do.

        A split, or a criterion that earlier labels lack, leaves some out. So the chance of an
        earlier label, and that of one from the queue, are each multiplied by their response rate.
        """
        earlier = self.frame["earlier_chance"].to_numpy()
        before, since = (
            max(drawn[counted].sum(), 1) / max(drawn.sum(), 1)
            for drawn in (self._is_reused, self._is_in_start(size))
        )
        chances: Floats = before * earlier + since * (self._inclusion(size, earlier) - earlier)
        return chances

    def start_of(self, dataset: Dataset, size: int) -> tuple[Dataset, Mask]:
        """Return the dataset of the earlier labels and the first so many items, as a sample.

        Also mark those among the items of `Dataset.gold`. A start that falls short of the first
        look has its design marked as unresolved, so that nothing is decided on it.
        """
        rows = self.frame.index.get_indexer(pd.Index(dataset.ratings.items))
        is_inside = self._is_reused | self._is_in_start(size)
        sampled = dataset.design.in_sample & (rows >= 0) & is_inside[rows]
        counts = dataset.kept | dataset.ratings.not_applicable_for("reference", "adjudicated")
        chances = self._chance_of_counting(size, rows[sampled & counts])[rows[sampled]]
        weights = np.zeros(len(rows))
        weights[sampled] = 1 / chances
        design = replace(
            dataset.design,
            strata=None,
            weights=None if np.allclose(chances, chances[:1], atol=0) else weights,
            sampled=sampled,
            pool_weights=None,
            by_verdict=False,
            by_cluster=False,
            flagged_by=None,
            unresolved=None if size in self.sizes else _TOO_SHORT,
        )
        if not (sampled & dataset.kept).any():  # Any figures are then of the labels that there are.
            design, sampled = replace(dataset.design, unresolved=_TOO_SHORT), dataset.kept
        raters = {
            name: rater if rater.role == "judge" else _within(rater, sampled)
            for name, rater in dataset.ratings.raters.items()
            if rater.role == "judge" or sampled[rater.items].any()
        }
        start = replace(
            dataset,
            ratings=replace(dataset.ratings, raters=raters),
            design=design,
            kept=dataset.kept & sampled,
            stratum_names=None,
        )
        return start, sampled[dataset.kept]

    def follow(self, look_at: LookAt, labelled_up_to: Callable[[int], int]) -> Labelling:
        """Take the looks in order, until one decides or the labels run out.

        ``labelled_up_to`` is told the size of each look, and returns how far the queue is labelled
        without a gap. If that is past the look that decided, the latest look that decides is the
        one that counts. Pocock's boundary bounds the chance of an error at any of them.
        """
        look_at, labelled, taken = cache(look_at), 0, list[int]()
        outcome: Any = "inconclusive"
        for size in self.sizes:
            if (labelled := labelled_up_to(size)) < size:
                break
            taken.append(size)
            if (decision := look_at(size)[0]) in _DECISIVE:
                outcome = decision
                break
        labelling = Labelling(
            outcome=outcome,
            sizes=self.sizes,
            confidence=self.confidence,
            look=len(taken),
            decided_at=len(taken) if outcome in _DECISIVE else None,
            labelled=labelled,
            reused=int(self.frame["reused"].sum()),
        )
        if labelling.decided_at:
            reached = [size for size in self.sizes if size <= labelled]
            latest = next(size for size in reversed(reached) if look_at(size)[0] in _DECISIVE)
            first, outcome, look = outcome, look_at(latest)[0], self.sizes.index(latest) + 1
            return replace(labelling, outcome=outcome, look=look, is_overturned=outcome != first)
        if not (taken and labelling.left):
            return labelling
        return replace(labelling, more=self._more(look_at(taken[-1])[1], taken[-1], labelled))

    def _more(self, checks: Sequence[Check], size: int, labelled: int) -> tuple[int, int] | None:
        """Forecast from the look at ``size``. Each end is moved on to a look, where it can stop."""
        check = deciding_check(checks)
        if not (check and (multiple := check.sample_multiple(self.confidence))):
            return None
        sampled = size + int(self.frame["reused"][self.frame["earlier_chance"] < 1].sum())
        more = check.forecast_range(round_up((multiple - 1) * sampled), self.confidence)
        ahead = [each for each in self.sizes if each > labelled]
        low, high = (next((n for n in ahead if n >= size + end), size + end) for end in more)
        return low - labelled, high - labelled


def _within(person: Rater, items: Mask) -> Rater:
    kept = items[person.items]
    return Rater(role=person.role, items=person.items[kept], codes=person.codes[kept])


def chances_in(frames: Iterable[pd.DataFrame], items: Texts) -> Floats:
    """Return the chance that each item had of being drawn in any of these rounds."""
    missed = np.ones(len(items))
    for frame in frames:
        missed *= 1 - frame["chance"].reindex(items).fillna(0).to_numpy()
    return 1 - missed


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordedQueue:
    """The queue of a gold set's last round, and what was fixed with it."""

    queue: Queue
    #: How far it was labelled without a gap when the round was closed.
    labelled: int
    #: For each judge that it was drawn for, its name and its fingerprints.
    judges: Sequence[Sequence[str]]
    #: The keywords that it is decided by, for all criteria under "" and for any that has its own.
    rules: Mapping[str, Mapping[str, Any]]
    advisory: Sequence[str]

    @staticmethod
    def of(files: DataFiles) -> "RecordedQueue | None":
        """Return it, if the data is a gold set whose last round was a queue.

        Once a later round is added, or one whose labels it reused is retired, the queue's labels
        are a weighted sample like any other.
        """
        if not (files.folder and (rounds := files.folder.card.rounds)):
            return None
        added, path = rounds[-1], files.folder.path / frame_file(rounds[-1].name)
        if not (record := added.queue) or path not in files.folder.frames:
            return None
        frame = files.folder.frames[path]
        if any(each.retired for each in rounds):
            reused = frame.index[frame["reused"].astype(int) > 0]
            if not reused.isin(files.folder.history.items).all():
                return None
        return RecordedQueue(
            queue=Queue.stored(frame, record.sizes, record.confidence),
            labelled=record.labelled,
            judges=record.judges,
            rules={"": record.rules, **record.criteria},
            advisory=record.advisory,
        )

    def is_for(self, judges: Sequence[tuple[str | None, Iterable[str | None]]]) -> bool:
        """Say whether it was drawn for these judges, each given as a fingerprint and its names."""
        return len(judges) == len(self.judges) and all(
            fingerprint in known if fingerprint else known[0] in names
            for (fingerprint, names), known in zip(judges, self.judges, strict=True)
        )

    def options(self, given: OptionsT, criterion: str = "") -> OptionsT:
        """Return a command's options, with the queue's rules in place of any that are unset."""
        return given.parse({**self.rules[""], **self.rules.get(criterion, {}), **given.given})

    def follow(self, look_at: LookAt) -> Labelling:
        """Take the looks that its labelled start reaches."""
        return self.queue.follow(look_at, lambda _: self.labelled)
