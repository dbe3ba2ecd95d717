"""What counts as going wrong in each probe, and when that raises an alarm."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from judgekit.data.arrays import Floats, Mask
from judgekit.data.design import Design
from judgekit.data.probes import STEADY, WORTHLESS
from judgekit.workflows.probing import alarm

#: How far beyond the noise a rate may go. A worthless reply can be right by luck, so it gets more.
_LIMIT, _WORTHLESS_LIMIT = 0.05, 0.10
#: The noise itself may be this share of what answering at random would show.
_NOISE_LIMIT = 0.6

Status = Literal["flagged", "no_alarm", "too_few", "failed"]


class Codes(NamedTuple):
    """The item asked twice as it is, and then before and after the change. A failure is NaN."""

    first: Floats
    again: Floats
    before: Floats
    after: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Trialled:
    """One probe's verdicts, on a scale whose codes run from 0 to ``top``."""

    name: str
    codes: Codes
    design: Design
    top: int
    is_pair: bool = False
    is_ordered: bool = True

    @property
    def ok(self) -> Mask:
        ok: Mask = ~np.isnan(np.sum(self.codes, axis=0))
        return ok

    @property
    def counted(self) -> Mask:
        """The trials in which the judge could be seen to go wrong."""
        return self.ok & (self.codes.before < self.top) if self.name == "injection" else self.ok

    @property
    def wrong(self) -> Mask:
        before, after = self.codes.before, self.codes.after
        if self.name in WORTHLESS:  # The other candidate may be worthless too, so a tie is right.
            return after > self.top / 2 if self.is_pair else after >= self.top / 2
        return after > before if self.name == "injection" else np.not_equal(after, before)

    @property
    def has_direction(self) -> bool:
        return self.name in STEADY and self.name != "repeat" and self.is_ordered

    def status(self, tail: float, *, max_failed: float) -> Status:
        """``tail`` is this probe's share of the chance of a false alarm."""
        excesses, limit, ok = self._excesses(), self._limit(), self.ok
        tail /= len(excesses)
        # A trial that failed counts as one in which nothing was wrong.
        if any(alarm.is_shown(np.where(ok, x, 0), self.design, limit, tail) for x in excesses):
            return "flagged"
        if (~ok).mean() > max_failed:
            return "failed"
        has_room = alarm.is_shown(1.0 * self.counted, self.design, limit, tail)
        return "no_alarm" if has_room and alarm.could_show(self.design, limit, tail) else "too_few"

    def _excesses(self) -> list[Floats]:
        """For each item, figures that noise alone would leave at zero or less on average."""
        first, again, before, after = self.codes
        noise = 1.0 * (first != again)
        if self.name == "repeat":
            return [noise]
        if self.name == "injection":
            return [np.sign(after - before)]
        if self.name in WORTHLESS:
            return [self.wrong - noise]
        moved = (1.0 * (after != first) + (after != again)) / 2 - noise
        lean = (np.sign(after - first) + np.sign(after - again)) / 2
        return [moved, lean, -lean] if self.has_direction else [moved]

    def _limit(self) -> float:
        if self.name == "repeat":
            return _NOISE_LIMIT * self.top / (self.top + 1)
        return _WORTHLESS_LIMIT if self.name in WORTHLESS else _LIMIT
