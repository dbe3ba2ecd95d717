"""Versioned TOML files, and the JSON Lines of records beside them, checked against a schema."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from judgekit.errors import InputError, choose_from, quote, unknown_format
from judgekit.formats.limits import MAX_DEPTH, MAX_TOML_BYTES, check_depth, too_deep
from judgekit.formats.text import read_lines, read_text

FORMAT = 1
#: The time that tomllib takes over such a key grows with the square of its parts.
_DEEP_KEY = re.compile(rf"^[ \t\[]*+([\w\"'-]++ *+\. *+){{{MAX_DEPTH}}}.*[=\]]", re.MULTILINE)


class Schema(BaseModel):
    """The base of every file's schema.

    An unknown key is refused, since a misspelt one would otherwise be ignored in silence.
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    #: The format that is written. Every earlier one is still read.
    FORMAT: ClassVar[int] = FORMAT


SchemaT = TypeVar("SchemaT", bound=Schema)


def read_toml(path: Path, schema: type[SchemaT]) -> SchemaT:
    """Read a file, check its format version, and validate it. The first fault is an InputError."""
    content = _parse(path)
    if str(version := content.pop("format", 1)) not in map(str, range(1, schema.FORMAT + 1)):
        raise unknown_format(version, schema.FORMAT, path)
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        if first["type"] == "missing":
            problem, remedy = f"{quote(key)} is missing", "Add it"
        elif first["type"] == "extra_forbidden":
            problem = f"{quote(key)} is not a known key"
            nested = "Remove it, or if it is a top-level key move it above the first [table]"
            remedy = nested if "." in key else choose_from(key, schema.model_fields)
        else:
            problem, remedy = f"{quote(key)} cannot be {quote(first['input'])}", first["msg"]
        raise InputError(problem, remedy, where=path) from None


def as_toml(content: Schema) -> str:
    """Return the text of a file that `read_toml` reads back."""
    return tomli_w.dumps({"format": content.FORMAT, **content.model_dump(exclude_none=True)})


def as_records(records: Iterable[Schema]) -> str:
    """Return the text of a file that `read_records` reads back."""
    return "".join(record.model_dump_json(exclude_defaults=True) + "\n" for record in records)


def read_records(path: Path, schema: type[SchemaT]) -> list[SchemaT]:
    """Read a file with a record on each line."""
    records = []
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        try:
            records.append(schema.model_validate_json(line))
        except ValidationError:
            raise InputError(
                "this line is not as judgekit wrote it",
                "Undo the edit, or restore the file",
                where=f"{path}, line {number}",
            ) from None
    return records


@contextmanager
def errors_in(path: Path) -> Iterator[None]:
    """Put a file's name before any InputError that is raised about what it held."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).removesuffix("."), where=path) from None


def _parse(path: Path) -> dict[str, Any]:
    if _DEEP_KEY.search(text := read_text(path, MAX_TOML_BYTES)):
        raise too_deep(path)
    try:
        content = tomllib.loads(text)
    except RecursionError:
        raise too_deep(path) from None
    except ValueError as error:
        raise _syntax_error(path, text, error) from None
    check_depth(content, path)
    return content


def _syntax_error(path: Path, text: str, error: ValueError) -> InputError:
    """Give tomllib's message and position, and quote the character there: it may be invisible."""
    at = re.search(r"\(at line (\d+), column (\d+)\)$", str(error))
    character = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 : int(at[2])] if at else ""
    place = f" at {quote(character)}" if character else ""
    return InputError(
        f"this is not valid TOML: {error}",
        f'Mend that line{place}; text goes in straight double quotes, "like this"',
        where=path,
    )
