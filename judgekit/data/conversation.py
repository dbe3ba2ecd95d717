"""What people and an assistant said to each other, and how a turn is written out to be read."""

import re
from datetime import datetime
from typing import Literal, NamedTuple

#: "other" is a system message, a tool's output or the like, which is no part of the talk.
Party = Literal["user", "assistant", "other"]

_LEAD = re.compile(r"(User|Assistant)(?: \([^()\n]*\))?: ")


class Turn(NamedTuple):
    #: Whose history it is part of. The assistant's turns belong to the person too.
    person: str
    #: The session's name among that person's sessions.
    session: str
    role: Party
    text: str
    #: Unique in a corpus. Where a file gives none, it is empty until the turns are put in order.
    id: str = ""
    #: The speaker's name, if the file gives one.
    speaker: str = ""
    #: When it was said, or when its session began.
    time: datetime | None = None
    #: Its number in its session, if the file says.
    position: float | None = None

    @property
    def spoken(self) -> str:
        """The text after its speaker, as in ``User (Ann): Hello``."""
        name = self.speaker and f" ({' '.join(re.sub('[()]', ' ', self.speaker).split())})"
        return f"{self.role.capitalize()}{name}: {self.text}"


def split_spoken(spoken: str) -> tuple[Party, str]:
    """The role and the text of `Turn.spoken`. Text that names no speaker is the user's."""
    if lead := _LEAD.match(spoken):
        return "user" if lead[1] == "User" else "assistant", spoken[lead.end() :]
    return "user", spoken


def joined(*names: object) -> str:
    """One id from several names. Different names never give the same id."""
    return "/".join([str(name).replace("%", "%25").replace("/", "%2F") for name in names])
