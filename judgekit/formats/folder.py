"""Several files of one folder, changed together or not at all."""

import csv
import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from judgekit.data.judge import digest
from judgekit.errors import InputError
from judgekit.formats.files import check_writable, write_text
from judgekit.formats.home import home

_DRAFT, _READY = ".update.tmp", ".update"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other judgekit commands from changing the folder."""
    from filelock import FileLock, Timeout

    path = home() / "locks" / f"{digest(os.path.realpath(folder))[:16]}.lock"
    check_writable(path)
    try:
        lock = FileLock(path).acquire(timeout=2)
    except Timeout:
        raise InputError(
            "another judgekit command is changing this folder", "Wait for it to end", where=folder
        ) from None
    with lock:
        finish_update(folder)
        yield


def update(folder: Path, files: Mapping[str, str]) -> None:
    """Write the files aside, and then move them in. The folder should be `locked`."""
    shutil.rmtree(folder / _DRAFT, ignore_errors=True)
    for name, text in files.items():
        write_text(folder / _DRAFT / name, text)
    (folder / _DRAFT).rename(folder / _READY)
    finish_update(folder)


def finish_update(folder: Path) -> None:
    """Complete an update that was cut short. Whatever reads the folder calls this first."""
    ready = folder / _READY
    if not ready.is_dir():
        return
    try:
        for path in [path for path in ready.rglob("*") if path.is_file()]:
            target = folder / path.relative_to(ready)
            target.parent.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):  # A reader may be doing the same.
                path.replace(target)
    except OSError as error:
        raise InputError(
            f"an update cannot be completed ({error.strerror})",
            "Make the folder writable, and run this again",
            where=folder,
        ) from None
    shutil.rmtree(ready, ignore_errors=True)


def is_vacant(folder: Path) -> bool:
    """Whether nothing is there, or only a folder with no files in sight."""
    return not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*")))


def as_csv(rows: Iterable[Mapping[str, object]]) -> str:
    rows, text = list(rows), io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_json_lines(rows: Iterable[Mapping[str, object]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
