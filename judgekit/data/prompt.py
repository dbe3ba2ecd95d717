"""A prompt that the user already has, and how to read the replies to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from judgekit.errors import InputError

#: {name}, {{ name }} or ${name}. Any other brace is text.
PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}|\$?\{([^\W\d]\w*)\}")


@dataclass(frozen=True, slots=True, kw_only=True)
class OwnPrompt:
    """Sent as it is, with only its placeholders filled."""

    template: str
    system: str | None = None
    #: The reader: the key (dots go into objects) under which a JSON reply holds the verdict...
    json_key: str | None = None
    #: ...or a regular expression for a reply's whole last line, whose one group is the verdict.
    pattern: str | None = None
    #: The level that each of the prompt's own words for a verdict stands for.
    labels: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.json_key and self.pattern:
            raise InputError("the prompt has two readers", "Keep json_key or pattern")
        if not self.placeholders:
            raise InputError(
                "the prompt has no place for an item's text", "Mark each place like {answer}"
            )
        try:
            groups = 1 if self.pattern is None else re.compile(self.pattern).groups
        except re.error as error:
            raise InputError(f"the pattern is not valid ({error})", "Mend it") from None
        if groups != 1:
            raise InputError(
                f"the pattern has {groups} groups",
                r"Put one pair of brackets around the verdict, as in 'Verdict: (\w+)'",
            )

    @property
    def placeholders(self) -> tuple[str, ...]:
        found = PLACEHOLDER.findall(f"{self.system or ''}\n{self.template}")
        return tuple(dict.fromkeys(double or single for double, single in found))
