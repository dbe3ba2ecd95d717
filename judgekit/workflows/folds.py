"""Whose labels fit a threshold, and on whom it is then evaluated. Never the same person's."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, GroupShuffleSplit

from judgekit.data.arrays import Mask, Texts
from judgekit.errors import InputError

_FOLDS = 5


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    fit: Mask
    held_out: Mask


def cross_fitted(people: Texts, items: Mask, seed: int) -> list[Fold]:
    """Folds in which each of the items is held out once."""
    folds = min(_FOLDS, _count(people[items]))
    return _folds(GroupKFold(folds, shuffle=True, random_state=seed % 2**32), people, items)


def halved(people: Texts, items: Mask, seed: int) -> Fold:
    _count(people[items])
    return _folds(GroupShuffleSplit(1, test_size=0.5, random_state=seed % 2**32), people, items)[0]


def dev_then_test(people: Texts, dev: Mask, test: Mask) -> Fold:
    """Anyone who has items on both sides is kept out of the fit."""
    tested = set(people[test])
    fit = dev & np.array([person not in tested for person in people])
    if not fit.any():
        raise InputError(
            "everyone in the dev split is in the test split too", "Split the items by person"
        )
    return Fold(fit, test)


def _count(people: Texts) -> int:
    if (count := len(set(people))) < 2:
        raise InputError(
            "a threshold needs one person's items to fit it and another's to evaluate it",
            "Add items from more people, or give thresholds in a judge file",
        )
    return count


def _folds(splitter: GroupKFold | GroupShuffleSplit, people: Texts, items: Mask) -> list[Fold]:
    positions, folds = np.flatnonzero(items), []
    for _, held in splitter.split(positions, groups=people[items].astype(str)):
        held_out = np.isin(np.arange(len(people)), positions[held])
        folds.append(Fold(items & ~held_out, held_out))
    return folds
