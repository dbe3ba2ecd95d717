"""The agreement pilot of MemUse, which ``gold download`` fetches and imports."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from judgekit.annotation.gold.importing import import_table
from judgekit.annotation.options import ImportOptions
from judgekit.errors import InputError
from judgekit.formats.read import read
from judgekit.formats.text import read_text
from judgekit.formats.writing import write_text

PILOT_NAME = "memuse-pilot"
PILOT_ITEMS = 56
_PILOT_COMMIT = "912cdab754b42b4d9762b1b67a0786962ded80af"
PILOT_URL = (
    f"https://raw.githubusercontent.com/ryuichi-sumida/memuse/{_PILOT_COMMIT}"
    "/eval/human_validation/ni_pilot.jsonl"
)
PILOT_CREDIT = (
    "The agreement pilot of MemUse, by Sumida, Inoue and Kawahara (arXiv 2608.24189): 56 replies, "
    "each labelled by two of their annotators and by gpt-5.4-nano."
)
PILOT_LICENCE = (
    "Its licence is CC BY-NC 4.0 (https://creativecommons.org/licenses/by-nc/4.0/): for "
    "non-commercial use only, with credit to its authors. It holds people's pseudonymised diaries."
)
_PILOT_RATERS, _PILOT_JUDGE, _PILOT_PERSON = (
    ("label_human1", "label_human2"),
    "label_gpt54nano",
    "user_id",
)

_PILOT_COLUMNS = {
    "item_id",
    _PILOT_PERSON,
    "trigger",
    "expected",
    "response",
    *_PILOT_RATERS,
    _PILOT_JUDGE,
}
#: The items with each pattern of labels, from the two humans and the judge.
_PILOT_PATTERNS = {"yyy": 16, "nnn": 15, "yyn": 8, "yny": 6, "nny": 5, "nyn": 3, "nyy": 2, "ynn": 1}
_PILOT_PEOPLE = 18
_MAX_DOWNLOAD_BYTES = 1 << 20


def import_pilot(source: str, output: Path) -> list[str]:
    """Write the MemUse pilot as a gold set, from an address or a file. Return any warnings."""
    keywords = {
        "output": output,
        "rubric": "natural-integration",
        "item": "item_id",
        "raters": _PILOT_RATERS,
        "judges": [_PILOT_JUDGE],
        "cluster": _PILOT_PERSON,
        "description": f"{PILOT_CREDIT} CC BY-NC 4.0.",
    }
    readme = (
        f"# {PILOT_NAME}\n\n{PILOT_CREDIT}\n\n{PILOT_LICENCE}\n\n"
        "Its annotators answered the study's own wording of the question, not judgekit's "
        "rubric. The labels are unchanged; the layout and the split are judgekit's.\n\n"
        f"Source: {PILOT_URL}\n"
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "ni_pilot.jsonl")
        if source.startswith(("http://", "https://")):
            _download(source, path)
        else:
            write_text(path, read_text(Path(source)))
        if not _is_pilot(path):
            raise _not_the_pilot(source)
        _, warnings = import_table(path, ImportOptions.parse(keywords), readme)
    return warnings


def _download(url: str, path: Path) -> None:
    import httpx2

    content = b""
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=60) as reply:
            reply.raise_for_status()
            for chunk in reply.iter_bytes():
                if len(content := content + chunk) > _MAX_DOWNLOAD_BYTES:
                    raise _not_the_pilot(url)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        reason = (
            reply.status_code if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
        )
        raise InputError(
            f"cannot be downloaded ({reason})",
            "Check the connection, or fetch the file some other way and pass --from FILE",
            where=url,
        ) from None
    write_text(path, content.decode(errors="replace"))


def _is_pilot(path: Path) -> bool:
    """Return whether a file has the pilot's columns, people and counts of labels."""
    try:
        columns = read(path).columns
    except InputError:
        return False
    if not columns.keys() >= _PILOT_COLUMNS:
        return False
    rows = zip(*(columns[name] for name in (*_PILOT_RATERS, _PILOT_JUDGE)), strict=True)
    patterns = Counter("".join(label[:1] for label in row) for row in rows)
    return patterns == _PILOT_PATTERNS and len(set(columns[_PILOT_PERSON])) == _PILOT_PEOPLE


def _not_the_pilot(source: object) -> InputError:
    return InputError(
        "this is not the MemUse pilot: its columns or its counts of labels differ",
        f"Use ni_pilot.jsonl of commit {_PILOT_COMMIT[:7]}",
        where=source,
    )
