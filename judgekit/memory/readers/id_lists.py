"""Lists of turn ids: in a table's cell, or as a retriever returns them.

A list may be written as JSON, printed by Python or NumPy, or delimited, and its ids may come with
scores. Whatever could be read in two ways is refused, since a wrong reading would pass for a miss.

These are read::

    ["a", "b"]      [np.int64(3), 4.0]      [3 4]       as JSON, Python or NumPy prints them
    [("a", 0.9)]    [{"id": "a", "score": 0.9}]         with scores, in order if the list is ranked
    session 3; session 4                                between semicolons, lines, commas or bars
    D1:3 D2:7                                           between spaces, if they are known or alike
    [[4, 0]]                                            an id and its session, in MemBench's columns

``session 3`` alone is refused unless something shows it to be one id, and so is ``[[4, 0]]`` in any
other column. In every function, ``known`` holds the ids that exist, which are never split or
respelled.
"""

import ast
import json
import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from judgekit.data.scale import normalise_typography, parse_number
from judgekit.errors import InputError, listing, quote
from judgekit.formats.table import as_text, normalise_name

#: What the id of something retrieved is called, as a key or as a column.
ID_NAMES = (
    *("retrieved_id", "turn_id", "dia_id", "message_id", "memory_id", "doc_id", "document_id"),
    *("docno", "corpus_id", "chunk_id", "passage_id", "item", "item_id", "id"),
)
_ID_KEYS = {"sid", *map(normalise_name, ID_NAMES)}
_MISSING = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
#: In order of precedence: between semicolons, an id may hold a comma.
_DELIMITERS = ";\n,|"
_LITERAL_START = re.compile(r"[\[{(]|((np|numpy|torch)\.)?(array|tensor|list)\(")
_CONSTRUCTOR = re.compile(r"((np|numpy|torch)\.)?(array|tensor|list|str_|(u?int|float)\d*)")
#: The part of an id that counts: a hash, a UUID or a number.
_SERIAL = re.compile(r"[0-9a-f]{8,}(-[0-9a-f]{4,})*|-?\d+(\.\d*)?")
_REMEDY = 'Write it like ["a", "b"]'


def read_ids(
    cell: str, where: str, known: Collection[str] = (), *, ranked: bool = False
) -> list[str]:
    """Return the ids in a cell. In a ``ranked`` list, any scores must be in order.

    >>> read_ids("Ann Lee/1; doc 7; 8.0", ""), read_ids("[('a b', 0.9), (3, 0.2)]", "")
    (['Ann Lee/1', 'doc 7', '8'], ['a b', '3'])
    """
    if (cell := cell.strip()) in known:
        return [cell]
    if is_missing(cell):
        return []
    try:
        if _LITERAL_START.match(cell):
            ids = without_scores(_bracketed(cell, known), known, ranked=ranked)
        else:
            ids = _split(cell, known)
        return [normalise_id(name, known) for name in ids]
    except ValueError as error:
        raise InputError(
            f"{quote(cell)} is not a list of turn ids: {error}",
            f"{_REMEDY}, best first" if ranked else _REMEDY,
            where=where,
        ) from None


def read_membench_ids(cell: str, where: str) -> list[tuple[str, str]]:
    """Read a list of ``ID`` or ``[ID, SESSION]`` as pairs. A bare id has an empty session."""
    members = _parse_literal(cell) if _LITERAL_START.match(cell) else None
    if members and _are_pairs(members) and all(as_text(m[1]).isdigit() for m in members):
        return [(whole_number(as_text(name), where), as_text(part)) for name, part in members]
    return [(whole_number(name, where), "") for name in read_ids(cell, where, ranked=True)]


def whole_number(text: str, where: str) -> str:
    """Return a MemBench id or position in its canonical form."""
    if not (match := re.fullmatch(r"(-?\d{1,18})(\.0+)?", text.strip())):
        raise InputError(
            f"{quote(text)} is not a whole number", "Give a turn's id or position", where=where
        )
    return str(int(match[1]))


def is_missing(cell: str) -> bool:
    """Return whether a cell is blank or a marker such as ``n/a``."""
    return cell.casefold() in _MISSING


def is_list(cell: str) -> bool:
    """Return whether a cell plainly holds a list, and not one id."""
    words = re.split(r"[\s,|]+", cell)
    return bool(_LITERAL_START.match(cell)) or ";" in cell or (len(words) > 1 and _alike(words))


def unambiguous_ids(cells: Iterable[str]) -> set[str]:
    """Return the ids that a table leaves in no doubt. They show whether an id may hold a space."""
    ids, undelimited = set[str](), []
    for cell in map(str.strip, cells):
        if _LITERAL_START.match(cell) or any(delimiter in cell for delimiter in _DELIMITERS):
            with suppress(InputError):  # It is raised again, with its row.
                ids.update(read_ids(cell, ""))
        else:
            undelimited.append(cell)
    spaced = {_pattern(name) for name in ids if " " in name}
    return ids | {cell for cell in undelimited if spaced and _pattern(cell) in spaced}


def without_scores(members: Sequence[Any], known: Container[str], *, ranked: bool) -> list[Any]:
    """Return the ids of a list of ids, pairs or objects, or raise ValueError if it is ambiguous."""
    if members and all(isinstance(member, Mapping) for member in members):
        objects = [{normalise_name(str(key)): value for key, value in m.items()} for m in members]
        ids, scores = list(map(_id_of, objects)), [each.get("score") for each in objects]
        if ranked and not _is_ascending([each.get("rank") for each in objects]):
            raise ValueError("it is not in order of rank")
        if any("rank" in each for each in objects):
            return ids
    elif _are_pairs(members):
        ids, scores = _ids_and_scores(members, known)
    else:
        return list(members)
    if ranked and not (_is_ascending(scores) or _is_ascending(scores[::-1])):
        raise ValueError("it is not in order of score")
    return ids


def normalise_id(name: Any, known: Container[str]) -> str:
    """Return an id as text, with ``3.0`` as ``3``.

    A fraction raises ValueError: it is a score, or an id that may have lost a final zero.
    """
    if isinstance(name, str):
        name = name.strip()
        return name if name in known else re.sub(r"^(-?\d+)\.0*$", r"\1", name)
    if isinstance(name, Real) and not isinstance(name, bool) and name % 1 == 0:
        return as_text(name)
    raise ValueError(f"{quote(name)} is neither text nor a whole number")


# Delimited ids


def _split(text: str, known: Collection[str]) -> list[str]:
    if delimiter := next((each for each in _DELIMITERS if each in text), None):
        return [name for name in map(str.strip, re.split(f"[{delimiter}\n]", text)) if name]
    words = text.split()
    unknown = [word for word in words if word not in known]
    numbered = len(unknown) < len(words) and all(map(_SERIAL.search, unknown))
    if _alike(words) or numbered:
        return words
    starts_with_id = any(" ".join(words[:end]) in known for end in range(2, len(words)))
    if not starts_with_id and any(" " in name for name in known):
        return [text]
    raise ValueError("its spaces may be inside ids or between them")


def _alike(words: Iterable[str]) -> bool:
    """Return whether words differ only in their numbers, as ``D1:3`` and ``D12:4`` do."""
    return len(set(map(_pattern, words))) <= 1


def _pattern(name: str) -> str:
    return _SERIAL.sub("0", name)


# Literals


def _bracketed(cell: str, known: Collection[str]) -> list[Any]:
    """Return the members of a literal, or of unquoted ids between square brackets."""
    if (members := _parse_literal(cell)) is not None:
        if cell.startswith("(") and len(members) == 2 and isinstance(members[1], int):
            raise ValueError("it may be one id or two")
        return members
    if not re.fullmatch(r"\[[^\[\]{}()\"']*\]", cell):
        raise ValueError("it is not a list as JSON or Python writes one")
    inner = " ".join(cell[1:-1].split())
    if any(is_missing(word) or word == "..." for word in re.findall(r"[^\s,;]+", inner)):
        raise ValueError("some of it is missing")
    return [inner] if inner in known else _split(inner, known)


def _parse_literal(text: str) -> list[Any] | None:
    """Return the list that JSON, Python or NumPy wrote as this text, if it is one.

    >>> _parse_literal("[(np.int64(3), np.float32(0.5))]"), _parse_literal("[[4 0] [5 1]]")
    ([[3, 0.5]], [[4, 0], [5, 1]])
    """
    for parse in (json.loads, _parse_python):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := parse(text), list):
                return value
    return None


def _parse_python(text: str) -> Any:
    # NumPy prints a list without commas, and Python would read its strings as one.
    if re.fullmatch(r"[\[\]\d.e+\-\s]+", text):
        text = re.sub(r"(?<=[\d.\]])\s+(?=[-\d\[])", ",", text)
    text = re.sub(r"(?<=['\])}])\s+(?=['\[({])", ",", normalise_typography(text))
    return _evaluate(ast.parse(text, mode="eval").body)


def _evaluate(node: ast.expr | None) -> Any:
    """Do what `ast.literal_eval` does, looking through calls such as ``np.int64(3)``."""
    if isinstance(node, ast.Call) and node.args and _CONSTRUCTOR.fullmatch(ast.unparse(node.func)):
        return _evaluate(node.args[0])
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_evaluate, node.elts))
    if isinstance(node, ast.Dict):
        return dict(zip(map(_evaluate, node.keys), map(_evaluate, node.values), strict=True))
    return ast.literal_eval(node or "")


# Ids with scores


def _are_pairs(members: Sequence[Any]) -> bool:
    return bool(members) and all(isinstance(m, list | tuple) and len(m) == 2 for m in members)


def _id_of(member: Mapping[str, Any]) -> Any:
    keys = [key for key in member if key in _ID_KEYS]
    if not keys:
        raise ValueError("an object has no key 'id'")
    if len({as_text(member[key]) for key in keys}) > 1:
        raise ValueError(f"an object has several ids ({listing(keys)})")
    return member[keys[0]]


def _ids_and_scores(pairs: Sequence[Any], known: Container[str]) -> tuple[list[Any], list[Any]]:
    """Split pairs, in either order. Two whole numbers may also be a session and a turn, or ids."""
    first, second = map(list, zip(*pairs, strict=True))
    readings = [
        (ids, scores)
        for ids, scores in ((first, second), (second, first))
        if _are_scores(scores, ids, known) and not any((_number(i) or 0) % 1 for i in ids)
    ]
    if len(readings) != 1:
        raise ValueError(f"{quote(list(pairs[0]))} is not plainly an id and its score")
    return readings[0]


def _are_scores(scores: Sequence[Any], ids: Sequence[Any], known: Container[str]) -> bool:
    if None in map(_number, scores):
        return False
    if any(not isinstance(score, Integral) and not str(score).isdigit() for score in scores):
        return True
    return all(isinstance(name, str) and name in known and not name.isdigit() for name in ids)


def _is_ascending(values: Sequence[Any]) -> bool:
    numbers = [each for each in map(_number, values) if each is not None]
    return numbers == sorted(numbers)


def _number(value: Any) -> float | None:
    return parse_number(str(value)) if isinstance(value, str | Real) else None
