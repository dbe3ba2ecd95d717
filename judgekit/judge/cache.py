"""Replies kept in SQLite as they arrive, so that a run which is cut short resumes.

It holds hashes and numbers, and none of the items' text.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from platformdirs import user_data_path

from judgekit.errors import JudgeError
from judgekit.judge.backends.protocol import Reply

FORMAT = 1


def home() -> Path:
    """Where judgekit keeps its state."""
    return Path(os.environ.get("JUDGEKIT_HOME") or user_data_path("judgekit")).expanduser()


@dataclass(frozen=True, slots=True)
class Cache:
    database: sqlite3.Connection

    def get(self, key: str) -> Reply | None:
        row = self.database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
        return Reply(**json.loads(row[0])) if row else None

    def put(self, key: str, reply: Reply) -> None:
        row = key, json.dumps(asdict(reply))
        self.database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", row)


@contextmanager
def open_cache() -> Iterator[Cache]:
    path = home() / "cache.sqlite"
    remedy = "Delete it, or set JUDGEKIT_HOME to another folder"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise JudgeError(
            f"the cache cannot be made ({error.strerror})", remedy, where=path
        ) from None
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise JudgeError("the cache is from a later judgekit", remedy, where=path)
            database.executescript(
                f"""
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);
                PRAGMA user_version = {FORMAT};
                """
            )
            yield Cache(database)
    except sqlite3.Error as error:
        raise JudgeError(f"the cache cannot be used ({error})", remedy, where=path) from None
