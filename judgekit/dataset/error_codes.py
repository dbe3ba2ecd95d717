"""Values that stand in a column of labels to say that there is no label.

A script that fails writes a number such as -1, 99 or -999, and a formula that fails leaves an
error such as ``#DIV/0!``. Counted as a level, either would change every figure. Both are known by
their form, and a number only where it lies off the scale of the other labels: -1 is a code beside
1 to 5, and a label beside 0 and 1.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from judgekit.data.scale import parse_number
from judgekit.dataset.heuristics import BLANKS_OR_NONE, polarity

#: The numbers that are customary as codes: -1, and runs of a high digit, as in 99, 998 and -888.
_CUSTOMARY = frozenset(
    ["-1", "-7", "-8", "-9", "9"]
    + [
        sign + run * length + last
        for sign in ("", "-")
        for run, last in ("77", "88", "97", "98", "99")
        for length in range(1, 7)
    ]
)
#: How many times the size of the largest label a number must be, to be far from the labels.
_FAR = 4
#: With fewer labels than this, a 9 may be a grade from a scale whose middle nobody has used yet.
_ENOUGH_LABELS = 20
#: With more different labels than this, they are measurements.
_MOST_GRADES = 12

#: Excel's errors in any language, its mark of a narrow column, and LibreOffice's ``Err:502``.
_FORMULA_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w./ ]*[!?]|#\w/\w|#{3,}|[^\W\d]{3,8} ?: ?5[0-4]\d")
#: "Not available" has no closing mark in most languages: ``#NV``, ``#YOK``, ``#HIÁNYZIK``.
_UNMARKED_ERROR = re.compile(r"#[^\W\d][^\W\d]+")


def spreadsheet_errors(spellings: Iterable[str]) -> set[str]:
    """Return those of the distinct cells of some columns that are a spreadsheet's errors.

    >>> sorted(spreadsheet_errors(["4", "#¡DIV/0!", "#NV"]))
    ['#NV', '#¡DIV/0!']
    >>> spreadsheet_errors(["#SPORT", "#NEWS", "#1"])
    set()
    """
    marked = {text for text in spellings if "#" in text or ":" in text}
    upper = {text for text in marked if text == text.upper() or ":" in text}
    errors = {text for text in upper if _FORMULA_ERROR.fullmatch(text.strip())}
    hashtags = [text for text in marked - errors if text.lstrip().startswith("#")]
    if len(hashtags) == 1 and hashtags[0] in upper:
        errors.update(text for text in hashtags if _UNMARKED_ERROR.fullmatch(text.strip()))
    return errors


def error_codes(counts: Mapping[str, int], levels: Collection[str] = ()) -> set[str]:
    """Return the folded labels that are codes, given how often each label was used.

    ``levels`` are labels that are known to be on the scale.

    >>> sorted(error_codes({"-1": 3, "1": 9, "2": 8, "5": 7, "99": 2}))
    ['-1', '99']
    >>> error_codes({"-1": 3, "0": 9, "1": 8}), error_codes({"10": 3, "60": 9, "99": 8})
    (set(), set())
    """
    candidates = {label for label in _CUSTOMARY if counts.get(label) and label not in levels}
    negative = [label for label in counts if label[:1] == "-" and label not in _CUSTOMARY]
    if len(negative) == 1 and not {"-1", "0"} & counts.keys() and 3 < len(counts) <= _MOST_GRADES:
        # No scale passes from its one negative number to the rest with neither -1 nor 0.
        candidates |= {w for w in negative if w[1:].isdecimal()} - {*levels}
    if not candidates:
        return set()
    rest = {*counts, *levels} - candidates - BLANKS_OR_NONE
    numbers = {n for label in rest if (n := parse_number(label)) is not None}
    if len(numbers) < 2:
        among_words = len(rest) > 1 and (not numbers or polarity(rest))
        return candidates - {"9"} if among_words else set()
    codes, total = set(), sum(counts.values())
    for label in sorted(candidates, key=lambda label: (abs(float(label)), label)):
        is_below_levels = len(levels) > 1 and float(label) < 0 <= min(numbers)
        if is_below_levels or _is_off_scale(float(label), numbers, total):
            codes.add(label)
        else:
            numbers.add(float(label))
    return codes


def _is_off_scale(value: float, numbers: Collection[float], total: int) -> bool:
    """Return whether a customary code cannot be on the scale that has these numbers."""
    low, high = min(numbers), max(numbers)
    if value == 9:
        consecutive = sorted(numbers) == list(range(int(low), int(high) + 1))
        return consecutive and low in (0, 1) and high <= 5 and total >= _ENOUGH_LABELS
    if value == -1 and low == 0:
        # Scales from -1 to 1 and from -2 to 2 are common, but none has many steps on one side only.
        return high > 2 or len(numbers) > 5
    if value < 0 <= low:
        return value != -high or (low > 0 and len(numbers) > 2)
    return abs(value) >= _FAR * max(-low, high) and not low <= value <= high


def may_be_code(counts: Mapping[str, int], users: int) -> bool:
    """Return whether a -1 that could be on the scale could as well be a code.

    It could if it is the rarest label and the only negative one, and the scale is lopsided, or it
    is under a tenth of the labels, or only one rater used it. ``users`` is the number who did.
    """
    if "-1" not in counts or not {"0", "1"} <= counts.keys() <= {"-1", "0", "1", "2"}:
        return False
    is_rare = 10 * counts["-1"] < sum(counts.values())
    return counts["-1"] == min(counts.values()) and ("2" in counts or is_rare or users == 1)
