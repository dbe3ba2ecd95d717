"""A judge's verdicts, as JSON Lines. They are read back as any other table is."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from judgekit.data.ratings import Verdict
from judgekit.errors import InputError, quote
from judgekit.formats.files import write_text
from judgekit.formats.table import Table

FORMAT = 1


def write_verdicts(path: Path, verdicts: Iterable[Verdict]) -> None:
    lines = []
    for verdict in verdicts:
        row = asdict(verdict) | {"format": FORMAT}
        if verdict.problem is None:
            del row["problem"]
        lines.append(json.dumps(row, ensure_ascii=False, allow_nan=False) + "\n")
    write_text(path, "".join(lines))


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
