"""A round's pool on disk: every item's stratum and chance, from which weights are worked out."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.errors import InputError


def frame_text(frame: pd.DataFrame) -> str:
    return frame.to_csv(index_label="item", lineterminator="\n", float_format="%.12g")


def read_frame(path: Path) -> pd.DataFrame:
    kinds: Any = defaultdict(lambda: str, chance=float)
    try:
        frame = pd.read_csv(path, dtype=kinds, keep_default_na=False).set_index("item")
        if "stratum" in frame and frame["chance"].between(0, 1).all() and frame.index.is_unique:
            return frame
    except (OSError, ValueError, KeyError):
        pass
    raise InputError("this list of a round's pool is missing or damaged", "Restore it", where=path)
