"""Where files are: judgekit's state, the bundled rubrics and gold sets, and portable names."""

import os
import re
from collections.abc import Callable
from itertools import count
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
#: A wheel holds the bundled files inside the package, and a checkout holds them beside it.
_BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=$|\.)", re.IGNORECASE)


def home() -> Path:
    """Return the folder in which judgekit keeps its state. ``JUDGEKIT_HOME`` moves it."""
    from platformdirs import user_data_path

    return Path(os.environ.get("JUDGEKIT_HOME") or user_data_path("judgekit")).expanduser()


def bundled_rubrics() -> dict[str, Path]:
    """Return the file of each rubric that ships with the package, by name."""
    return {path.stem: path for path in sorted((_BUNDLED / "prompts").glob("*.toml"))}


def bundled_gold_sets() -> dict[str, Path]:
    """Return the folder of each gold set that ships with the package, by name."""
    cards = sorted((_BUNDLED / "gold").glob("*/gold.toml"))
    return {card.parent.name: card.parent for card in cards}


def bundled_name(path: Path) -> str | None:
    """Return a bundled file's short path, such as ``prompts/content-match.toml``, or else None."""
    inside = any(path.is_relative_to(_BUNDLED / folder) for folder in ("prompts", "gold"))
    return path.relative_to(_BUNDLED).as_posix() if inside else None


def relative_path(path: str | Path, folder: str | Path = ".") -> str:
    """Return a path as seen from a folder, so that the two can be moved together."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # It is on another drive.
        return os.path.abspath(path)


def file_stem(name: str) -> str:
    """Turn a name into one that any system allows a file to have.

    >>> file_stem("mine/gpt-4.1"), file_stem("aux")
    ('mine-gpt-4.1', 'aux_')
    """
    return _WINDOWS_DEVICE.sub(r"\g<0>_", re.sub(r"[^\w.+ '-]+", "-", name).strip(". "))


def unused_name(
    stem: str,
    suffix: str = "",
    *,
    first: str = "",
    numbering: str = "-{}",
    is_taken: Callable[[str], bool] = os.path.lexists,
) -> str:
    """Return the ``first`` choice or the stem or, if that is taken, the stem with a number.

    >>> unused_name("plot", ".svg", is_taken={"plot.svg"}.__contains__)
    'plot-2.svg'
    """
    stems = (stem + numbering.format(n) if n > 1 else first or stem for n in count(1))
    return next(each + suffix for each in stems if not is_taken(each + suffix))
