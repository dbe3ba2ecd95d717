"""Thresholds for a judge whose scores are already in the data.

`judgekit.calibration.judging` plans the folds, and `judgekit.judge.run.thresholds_for` fits the
cuts, just as for a judge that is run.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from judgekit.calibration.options import AgreeOptions
from judgekit.data.arrays import Floats, Mask
from judgekit.data.option_group import options_of, several
from judgekit.data.options import AcceptanceOptions, TableOptions
from judgekit.data.ratings import Rater, failure_code
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.files import Data
from judgekit.dataset.score_columns import ScoresNotVerdictsError
from judgekit.errors import InputError, listing, plural, quote
from judgekit.report.result import command


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """The items that a threshold is fitted on, and those that it is then applied to."""

    fit: Mask
    held_out: Mask


def scored_judges(dataset: Dataset) -> list[str]:
    """Return the data's own judges that have scores. Their scale must have an order to cut."""
    scale = dataset.ratings.scale
    names = [n for n, rater in dataset.ratings.having("judge").items() if rater.scores is not None]
    if names and scale.continuous:
        raise InputError("a continuous scale has no levels to cut", "Leave out --fit-threshold")
    if names and not (scale.graded or scale.has_positive):
        raise InputError(
            f"the levels {listing(scale.levels)} have no known order for the scores to rise with",
            "List them from lowest to highest with --levels, and if there are more than two pass "
            "--scale ordinal",
        )
    return names


def cut_scores(
    dataset: Dataset, name: str, folds: Sequence[Fold]
) -> tuple[Dataset, list[Sequence[float]]]:
    """Return the dataset with a judge's held-out verdicts, and each fold's thresholds.

    A note gives the thresholds that all the folds' fitting items lead to, which are the ones to
    use on new items. They cut any stratum that was gathered on purpose.
    """
    from judgekit.judge.run import thresholds_for  # `agree` can do without the runner.

    gold = dataset.gold
    rater, scores = gold.ratings.raters[name], np.full(gold.design.size, np.nan)
    scores[rater.items] = _usable_scores(rater)

    def fitted_on(items: Mask) -> Sequence[float]:
        if (thresholds := thresholds_for(gold, scores, items)) is None:
            raise InputError(
                f"{quote(name)} has scores on too few labelled items to fit a threshold",
                "Score the items that people labelled",
            )
        return thresholds

    by_fold = [fitted_on(fold.fit) for fold in folds]
    fitting = np.logical_or.reduce([fold.fit for fold in folds])
    overall = fitted_on(fitting)
    held_out = _cut(rater, overall)
    for fold, thresholds in zip(folds, by_fold, strict=True):
        codes = np.where(fold.held_out[rater.items], _cut(rater, thresholds).codes, held_out.codes)
        held_out = replace(held_out, codes=codes)
    apart = {
        key: stratum.with_rater(name, _cut(stratum.gold.ratings.raters[name], overall))
        for key, stratum in dataset.apart.items()
    }
    note = _describe(name, gold.ratings.scale.levels, overall, by_fold, int(fitting.sum()))
    dataset = replace(dataset.with_rater(name, held_out), apart=apart)
    return replace(dataset, notes=[note, *dataset.notes]), by_fold


def _usable_scores(rater: Rater) -> Floats:
    assert rater.scores is not None
    return np.where(rater.ok, rater.scores, np.nan)


def _cut(rater: Rater, thresholds: Sequence[float]) -> Rater:
    """Label each score. A failure stays one, and a verdict with no score becomes one."""
    scores = _usable_scores(rater)
    codes = np.select(
        [~rater.ok, np.isnan(scores)],
        [rater.codes, failure_code("error")],
        np.searchsorted(thresholds, scores, side="right"),
    )
    # The fingerprint was of a judge with other thresholds, or none.
    return replace(rater, codes=codes, unrounded=None, fingerprints=())


def _describe(
    name: str,
    levels: Sequence[str],
    overall: Sequence[float],
    by_fold: Sequence[Sequence[float]],
    items: int,
) -> str:
    cuts = []
    for level, cut, in_folds in zip(levels[1:], overall, np.transpose(by_fold), strict=True):
        spread = f" (in the folds, {min(in_folds):.4g} to {max(in_folds):.4g})"
        cuts.append(f"{level} from {cut:.6g}{spread if np.ptp(in_folds) else ''}")
    return f"Fitted on {plural(items, 'item')}, a score of {name} is {', '.join(cuts)}."


@contextmanager
def offering_to_fit(data: Data, options: AgreeOptions) -> Iterator[None]:
    """Make the refusal of a column of scores give the user's own command, as one that fits them."""
    try:
        yield
    except ScoresNotVerdictsError as error:
        if options.choice.models or getattr(options, "fit_threshold", False):
            raise
        judges = options.choice.judges or [error.judge]
        words = [_as_word(source, "DATA") for source in several(data)]
        words += [word for judge in judges for word in ("--judge", _as_word(judge, "FILE"))]
        kept = [*options_of(TableOptions), *options_of(AcceptanceOptions), "system", "encoding"]
        error.offer(command("calibrate", *words, *options.as_flags(kept), "--fit-threshold"))
        raise


def _as_word(source: object, placeholder: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else placeholder
