"""A judge's column that holds scores on a scale of their own, and no verdicts.

Such a column can be read only by a command that will fit thresholds on it. It then takes no part
in finding the people or their scale.
"""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from judgekit.data.arrays import Floats, Ints
from judgekit.data.options import TableOptions
from judgekit.data.ratings import failure_code
from judgekit.data.scale import fold, parse_number
from judgekit.dataset.error_codes import error_codes
from judgekit.dataset.heuristics import BLANKS, BLANKS_OR_NONE
from judgekit.dataset.infer_columns import RaterCells
from judgekit.dataset.labels import FactorisedLabels
from judgekit.errors import InputError, quote

_BEFORE_COMMAND = "; or fit a threshold with: "


class ScoresNotVerdictsError(InputError):
    """A judge's column holds scores where verdicts are needed. It ends with a command to run."""

    judge: str

    @staticmethod
    def of(judge: str, part: FactorisedLabels, example: str) -> "ScoresNotVerdictsError":
        error = ScoresNotVerdictsError(
            f"{quote(judge)} holds scores such as {example}, and the scale is binary",
            f"Add a column of its verdicts, and pass --judge COL --score COL={part.cells.label}",
            where=part.where(example),
        )
        error.judge = judge
        error.offer(f"judgekit calibrate DATA --judge {shlex.quote(judge)} --fit-threshold")
        return error

    def offer(self, command: str) -> None:
        """End the message with this command."""
        start = str(self).partition(_BEFORE_COMMAND)[0].removesuffix(".")
        self.args = (start + _BEFORE_COMMAND + command,)


def score_columns(
    judges: Mapping[str, Sequence[RaterCells]], options: TableOptions
) -> dict[str, list[FactorisedLabels]]:
    """Return the cells of those judges that gave only scores."""
    inapplicable = {fold(word) for word in options.not_applicable if parse_number(word) is None}
    labels = {
        name: [
            FactorisedLabels.of(cells).failing(inapplicable, "not_applicable") for cells in parts
        ]
        for name, parts in judges.items()
    }
    return {name: parts for name, parts in labels.items() if _holds_only_scores(parts)}


def _holds_only_scores(parts: Sequence[FactorisedLabels]) -> bool:
    """Return whether a judge's cells are mostly numbers, more than two, with no score beside."""
    if any(part.cells.score for part in parts):
        return False
    labels = {label for part in parts for label in part.folded} - BLANKS
    numbers = sum(parse_number(label) is not None for label in labels)
    return numbers > max(2, len(labels) / 2)


def read_scores(
    parts: Sequence[FactorisedLabels], levels: int, no_label: int
) -> tuple[Ints, Floats]:
    """Return each cell's provisional code, and its score.

    An empty cell has the code ``no_label``. A word, or an error code such as -999, is a failure.
    The other codes cut the scores into ``levels`` equal parts. They stand until thresholds are
    fitted, so that a sample which was drawn by score is noticed as one drawn by verdict is.
    """
    all_codes, all_scores = [], []
    for part in parts:
        errors = error_codes(dict(zip(part.folded, np.bincount(part.indices), strict=True)))
        numbers = np.array([None if w in errors else parse_number(w) for w in part.folded], float)
        is_blank = [label in BLANKS_OR_NONE for label in part.folded]
        codes = np.select([is_blank, np.isnan(numbers)], [no_label, failure_code("off_scale")], 0)
        all_codes.append(np.where(part.failures < 0, part.failures, codes[part.indices]))
        all_scores.append(numbers[part.indices])
    codes, scores = np.concatenate(all_codes), np.concatenate(all_scores)
    if (ok := codes == 0).any():
        cuts = np.quantile(scores[ok], np.arange(1, max(levels, 1)) / max(levels, 1))
        codes[ok] = np.searchsorted(cuts, scores[ok])
    return codes, scores
