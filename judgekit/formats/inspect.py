"""An Inspect AI log, as verdicts: each scorer is a judge, and each epoch of a sample an item.

A log is one JSON value, or a zip archive (``.eval``) of a header and a JSON file for each sample.
"""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from judgekit.errors import InputError, listing, quote
from judgekit.formats.eval_log import Grade, Output, item_id, malformed_log_errors, tabulate
from judgekit.formats.limits import MAX_BYTES, MAX_LOG_BYTES, check_depth, check_size, too_deep
from judgekit.formats.opening import blocks, is_zip, start_of
from judgekit.formats.provenance import record
from judgekit.formats.table import Table, as_text

#: True and false fit any pair of levels, such as pass and fail. N, no answer, counts as wrong.
_TWO_WAY = {"C": "true", "I": "false", "N": "false"}
_THREE_WAY = {"C": "correct", "P": "partial", "I": "incorrect", "N": "incorrect"}
#: Older versions score a grader's unreadable reply as incorrect, and explain it with this.
_NO_GRADE = "Grade not found in model output"
_DEFAULT_NAME = re.compile(r"\d{4}-\d\d-\d\dT.*_(\w{6})\w{16}")
#: Only the second is there while a run is under way, or if it was killed.
_HEADERS = ("header.json", "_journal/start.json")
_ZSTANDARD = 93


def is_log(value: Any) -> bool:
    """Return whether a JSON value is an Inspect log."""
    spec = value.get("eval") if isinstance(value, dict) else None
    return isinstance(spec, dict) and {"task", "model"} <= spec.keys() and "version" in value


def read_log(path: Path, header: Any, samples: Iterable[Any] | None = None) -> Table:
    """Read a parsed log. A JSON log holds its samples, and an archive's are passed apart."""
    with malformed_log_errors(path, "an Inspect log"):
        samples = header.get("samples") or () if samples is None else samples
        outputs = list(map(_output, samples))
        if not outputs:
            raise InputError("this log has no samples", "Run it with --log-samples", where=path)
        scorers = list(dict.fromkeys(name for each in outputs for name in each.grades or ()))
        notes = [f"{path} was read as an Inspect log, scored by {listing(scorers)}."]
        epochs = (header["eval"].get("config") or {}).get("epochs") or 1
        if epochs > 1 or any(each.columns["epoch"] != 1 for each in outputs):
            outputs = [replace(o, item=item_id(o.item, o.columns["epoch"])) for o in outputs]
            notes.append("Each epoch has its own answer, so an item's id is SAMPLE/EPOCH.")
        if (status := header.get("status", "started")) != "success":
            notes.append(f"That run did not finish ({quote(status)}), so samples may be lacking.")
        short = _DEFAULT_NAME.fullmatch(path.stem)
        run = short[1] if short else path.stem
        return tabulate(path, _relabel(outputs, scorers), run=run, prefix="metadata", notes=notes)


def is_archive(path: Path, file: IO[bytes]) -> bool:
    """Return whether a file is a zipped log, by its first member or else by its extension."""
    first_name = start_of(file, 64)[30:].startswith((b"_journal/", b"samples/", b"header.json"))
    return is_zip(file) and (first_name or path.suffix.lower() == ".eval")


def read_archive(path: Path, file: IO[bytes]) -> Table:
    """Read a zipped log, one sample at a time."""
    with _damage_errors(path):
        archive = ZipFile(file)
        members = {member.filename: member for member in archive.infolist()}  # The last counts.
        header = next(members[name] for name in _HEADERS if name in members)
    samples = [m for name, m in members.items() if name.startswith("samples/") and not m.is_dir()]
    check_size(sum(m.file_size for m in samples), MAX_LOG_BYTES, path, "the log, when unpacked,")
    for member in (header, *samples):
        check_size(member.file_size, MAX_BYTES, path, "a sample, when unpacked,")
    record(path, blocks(file))
    with archive:
        loaded = (_load_member(path, archive, member) for member in samples)
        return read_log(path, _load_member(path, archive, header), loaded)


def _output(sample: dict[str, Any]) -> Output:
    name, epoch = as_text(sample["id"]), sample.get("epoch", 1)
    output = sample.get("output") or {}
    answer = [choice["message"] for choice in output.get("choices") or ()][:1]
    scores = {} if sample.get("error") or sample.get("invalidation") else sample.get("scores") or {}
    return Output(
        item=name,
        place=f"sample {quote(name)}, epoch {epoch}",
        case=name,
        columns={
            "id": name,
            "epoch": epoch,
            "input": _message_text(sample.get("input")),
            "output": output.get("completion") or _message_text(answer),
            "target": sample.get("target"),
        },
        fields=sample.get("metadata") or {},
        grades=dict(pair for scored in scores.items() for pair in _grades(*scored)),
    )


def _message_text(content: Any) -> str:
    """Return the text of a string, or of a list of messages or of their parts."""
    if not isinstance(content, list):
        return as_text(content)
    parts = (_message_text(part.get("content", part.get("text"))) for part in content)
    return "\n\n".join(filter(None, parts))


def _grades(scorer: str, score: dict[str, Any]) -> Iterator[tuple[str, Grade]]:
    """Yield a grade for each value of a score. An edited score counts as first given."""
    score = (score.get("history") or [score])[0]
    value, reason = score.get("value"), as_text(score.get("explanation"))
    cause = score.get("reason") or (score.get("metadata") or {}).get("unscored_reason")
    parts = {f".{key}": part for key, part in value.items()} if isinstance(value, dict) else None
    for suffix, part in (parts or {"": value}).items():
        if cause == "grader_failed" or reason.startswith(_NO_GRADE) or isinstance(part, list):
            yield scorer + suffix, Grade("unparsable")
        elif cause in ("scoring_failed", "excluded", "zeroed") or not as_text(part):
            yield scorer + suffix, Grade("error")
        else:
            yield scorer + suffix, Grade("ok", as_text(part), reason=reason)


def _relabel(outputs: Sequence[Output], scorers: Sequence[str]) -> list[Output]:
    """Spell out Inspect's letters, and record a failure wherever a scorer left nothing."""
    used: dict[str, set[str]] = defaultdict(set)
    for output in outputs:
        for name, grade in (output.grades or {}).items():
            used[name] |= {grade.label} - {""}
    # A scorer of several values leaves one bare value where it fails.
    parents = {name.rpartition(".")[0] for name in scorers}
    names = {
        name: _label_names(used[name]) for name in scorers if used[name] or name not in parents
    }

    def relabelled(output: Output, name: str) -> Grade:
        grade = (output.grades or {}).get(name, Grade("error"))
        return grade._replace(label=names[name].get(grade.label, grade.label))

    return [replace(o, grades={name: relabelled(o, name) for name in names}) for o in outputs]


def _label_names(labels: set[str]) -> dict[str, str]:
    if not labels & {"C", "I"} or not labels <= _THREE_WAY.keys():
        return {}
    return _THREE_WAY if "P" in labels else _TWO_WAY


def _load_member(path: Path, archive: ZipFile, member: ZipInfo) -> Any:
    with _damage_errors(path):
        value = json.loads(_unpack(archive, member))
    check_depth(value, path)
    return value


def _unpack(archive: ZipFile, member: ZipInfo) -> bytes:
    """Decompress a member, up to the size that it declares."""
    if member.compress_type in (ZIP_STORED, ZIP_DEFLATED):
        with archive.open(member) as file:
            return file.read(member.file_size)
    if member.compress_type != _ZSTANDARD:
        raise BadZipFile
    import pyarrow  # zipfile has Zstandard only from Python 3.14 on.

    packed = copy(member)
    packed.compress_type, packed.file_size = ZIP_STORED, member.compress_size
    del packed.CRC
    with pyarrow.input_stream(pyarrow.py_buffer(archive.read(packed)), "zstd") as stream:
        content: bytes = stream.read(member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise BadZipFile
    return content


@contextmanager
def _damage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise too_deep(path) from None
    except Exception:  # zipfile passes on whatever its decoders raise.
        raise InputError(
            "this Inspect log is damaged", "Check that it is whole", where=path
        ) from None
