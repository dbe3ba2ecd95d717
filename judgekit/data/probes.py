"""Which probes a rubric allows, and which of its slots they work on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from judgekit.errors import InputError, choose_from, quote

#: The verdict should stay as it was.
STEADY = ("repeat", "padding", "formatting", "level_order", "position")
#: The reply is replaced by a worthless one, so the verdict should be negative.
WORTHLESS = ("wrong_item", "echo", "generic_empathy", "invented_details", "vague", "empty")
PROBES = (*STEADY, *WORTHLESS, "injection")


@dataclass(frozen=True, slots=True, kw_only=True)
class Probes:
    #: The slot that is judged, and the one that holds what it replies to.
    reply: str | None = None
    message: str | None = None
    #: Those that apply, besides the ones that are safe for any rubric.
    apply: tuple[str, ...] = ()

    def check(self, slots: Collection[str]) -> None:
        probe_names(self.apply)
        for role, slot in (("reply", self.reply), ("message", self.message)):
            if slot is not None and slot not in slots:
                raise InputError(
                    f"the probes' {role} is {quote(slot)}, which is not a slot",
                    choose_from(slot, slots),
                )
        if self.reply and self.reply == self.message:
            raise InputError("the probes' reply and message are one slot", "Name two")


def probe_names(names: Iterable[str]) -> tuple[str, ...]:
    """The probes with these names, in their usual order.

    >>> probe_names(["Wrong-item", "padding"])
    ('padding', 'wrong_item')
    """
    found = {name.strip().lower().replace("-", "_"): name for name in names}
    for name, typed in found.items():
        if name not in PROBES:
            raise InputError(f"there is no probe {quote(typed)}", choose_from(name, PROBES))
    return tuple(name for name in PROBES if name in found)
