"""Where judgekit keeps its state."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    return Path(os.environ.get("JUDGEKIT_HOME") or user_data_path("judgekit")).expanduser()
