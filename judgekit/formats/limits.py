"""How large and how deep an input may be. docs/reference/input.md states the same figures."""

from judgekit.errors import InputError

MAX_BYTES = 1 << 30
MAX_CELLS = 200_000_000
MAX_COLUMNS = 5000
MAX_DEPTH = 100


def check_size(size: int, max_bytes: int, where: object, what: str = "the file") -> None:
    """Refuse a size in bytes that is over a limit."""
    if size > max_bytes:
        limit = f"{max_bytes >> 30} GiB" if max_bytes >> 30 else f"{max_bytes >> 20} MiB"
        raise InputError(f"{what} is over the limit of {limit}", "Split it", where=where)


def check_cells(cells: int, where: object) -> None:
    """Refuse a table with more than `MAX_CELLS` cells."""
    if cells > MAX_CELLS:
        raise InputError(
            f"the table has {cells:,} cells, and the limit is {MAX_CELLS:,}",
            "Leave out the columns that are not needed",
            where=where,
        )


def check_depth(value: object, where: object) -> None:
    """Refuse lists and mappings that are nested more than `MAX_DEPTH` deep."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise too_deep(where)


def too_deep(where: object) -> InputError:
    """Return the error for a value that is nested past the limit."""
    return InputError(
        f"a value is nested too deeply, past the limit of {MAX_DEPTH} levels",
        "Flatten it",
        where=where,
    )
