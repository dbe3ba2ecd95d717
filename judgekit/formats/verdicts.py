"""A judge's verdicts, as JSON Lines. They are read back as any other table is."""

import json
from collections.abc import Iterable
from pathlib import Path

from judgekit.data.ratings import Verdict
from judgekit.errors import InputError, quote
from judgekit.formats.files import write_text
from judgekit.formats.table import Table

FORMAT = 1
_ALWAYS = Verdict._fields[: Verdict._fields.index("problem")]
_ENCODER = json.JSONEncoder(allow_nan=False)


def verdict_line(verdict: Verdict, *, show_text: bool = False) -> str:
    row: dict[str, object] = dict(zip(_ALWAYS, verdict, strict=False))
    for name in Verdict._fields[len(_ALWAYS) :]:
        if (value := getattr(verdict, name)) is not None and (show_text or name != "reply"):
            row[name] = value
    row["format"] = FORMAT
    return _ENCODER.encode(row) + "\n"


def parse_line(line: str) -> Verdict:
    """The inverse of `verdict_line`."""
    row = json.loads(line)
    del row["format"]
    return Verdict(**row)


def write_verdicts(path: Path, verdicts: Iterable[Verdict]) -> None:
    write_text(path, map(verdict_line, verdicts))


def holds_verdicts(table: Table) -> bool:
    """Whether a table is a judge's output. One in a later format is refused."""
    if not table.find("fingerprint") or not table.find("status"):
        return False
    for row, version in enumerate(table.columns.get("format", ())):
        if version not in ("", str(FORMAT)):
            raise InputError(
                f"its format is {quote(version)}, and this judgekit reads format {FORMAT}",
                "Upgrade judgekit",
                where=table.where(row),
            )
    return True
