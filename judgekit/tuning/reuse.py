"""Counting the tuned judges that have been tried on a test split, since each one wears it out."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from filelock import FileLock
from pydantic import Field

from judgekit.data.judge import Judge, digest
from judgekit.errors import InputError
from judgekit.formats.paths import home
from judgekit.formats.toml import Schema, as_toml, read_toml
from judgekit.formats.writing import write_text
from judgekit.gating.history import PolicyFolder, SplitReuse, Trial
from judgekit.gating.options import DEFAULT_POLICY
from judgekit.gating.policy_file import read_policy


class _Tried(Schema):
    """The contents of tuned.toml in judgekit's home."""

    tried: list[Trial] = Field(default_factory=list)


class TrialLog:
    """The tuned judges that have been tried on a test split.

    They are kept in judgekit's home, and in the history of a policy here that has the same data.
    """

    def __init__(self, data: Sequence[Any], items: Sequence[str], texts: Sequence[object]) -> None:
        self._path, self._folder, self._items = home() / "tuned.toml", _policy_folder(data), items
        # All projects share the home, and their items' ids may well be alike.
        self._reuse = SplitReuse(map(digest, zip(items, texts, strict=True)))
        self._read()  # A damaged file is then refused before any call is spent.

    def count(self, judge: Judge | None) -> int:
        """Add the judge, unless it is known, and return how many have been tried."""
        key = judge and f"judge-{judge.fingerprint}"
        with FileLock(self._path.with_suffix(".lock")):
            log = self._read()
            if key and self._reuse.add(log.tried, key):
                write_text(self._path, as_toml(log))
        if not self._folder:
            return self._reuse.count(log.tried)
        history, reuse = self._folder.read_history(), SplitReuse(self._items)
        if key and reuse.add(history.tried, key):
            self._folder.write_history(history)
        return max(self._reuse.count(log.tried), reuse.count(history.tried))

    def _read(self) -> _Tried:
        return read_toml(self._path, _Tried) if self._path.is_file() else _Tried()


def _policy_folder(data: Sequence[Any]) -> PolicyFolder | None:
    """Return the folder of the policy here, if it can be read and is about this data."""
    paths = {os.path.realpath(source) for source in data if isinstance(source, str | os.PathLike)}
    with suppress(InputError):
        if paths & {*map(os.path.realpath, read_policy(DEFAULT_POLICY).data)}:
            folder = PolicyFolder.beside(DEFAULT_POLICY)
            folder.read_history()
            return folder
    return None
