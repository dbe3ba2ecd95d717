"""How large and how deep an input may be. docs/reference/input.md has a table made from these."""

from judgekit.errors import InputError

#: A file that is read whole, a Parquet file when unpacked, and anything that is piped in. Of a file
#: that is streamed, it limits only each line, row group or sample of a log.
MAX_BYTES = 1 << 30
#: An Inspect log and a workbook, when they are unpacked.
MAX_LOG_BYTES = 8 << 30
MAX_WORKBOOK_BYTES = 256 << 20
MAX_TOML_BYTES = 16 << 20
MAX_CELLS = 200_000_000
MAX_WORKBOOK_CELLS = 20_000_000
MAX_COLUMNS = 5000
MAX_RATERS = 5000
MAX_DEPTH = 100


def format_size(size: int) -> str:
    """Return a size in bytes as whole GiB, or else as whole MiB."""
    return f"{size >> 30} GiB" if size >> 30 else f"{size >> 20} MiB"


def check_size(size: int, max_bytes: int, where: object, what: str = "the file") -> None:
    """Refuse a size in bytes that is over a limit."""
    if size > max_bytes:
        limit = format_size(max_bytes)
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
