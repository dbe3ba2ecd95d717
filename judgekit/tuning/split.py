"""Which items are learnt from, which score the candidates, and which are held out for the gate.

The data's own split is used, or else its people are divided in half. About a third of the dev
people supply the items to learn from, and the others score the candidates. So no worked example is
scored on itself or on its person's other items. A dev item is left out if it has the text of a test
item or of an existing example.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from judgekit.agreement.study import Study
from judgekit.data.arrays import Floats, Ints, Mask, Texts
from judgekit.data.judge import Fitted, Judge, digest
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.split import split_people
from judgekit.errors import InputError, listing, plural, quote
from judgekit.judge import holdout
from judgekit.judge.run import slots_of

#: The share of people who are held out, and the share of the rest who score the candidates.
_TEST_SHARE, _SCORING_SHARE = 1 / 2, 2 / 3
_MIN_DEV, _MIN_TEST, _MIN_PEOPLE = 20, 20, 2
_MIN_LEARNING, _MIN_SCORING = 4, 10
_MAX_LEARNING, _MAX_SCORING = 40, 150
#: Of the items to learn from, a class has at most this many, or twice as many as the next class.
_MAX_PER_CLASS = 8
#: So many seeds are tried for a division of the dev split that leaves enough in both parts.
_MAX_SHUFFLES = 50
_LABEL_MORE = "Have more items labelled, from more people: see judgekit round new"


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class TuningSplit:
    """Three sets of positions in the gold set. No person, and no text, is in two of them."""

    #: Worked examples, and what the proposer is shown, come from these alone.
    learning: Sequence[int]
    scoring: Sequence[int]
    test: Sequence[int]
    #: For each scoring item, the share of its reference labels at each level, and its weight.
    scoring_labels: Floats
    scoring_weights: Floats
    #: Each level's value. With --positive, it is 1 or 0.
    level_values: Floats
    #: What the judge reads of each item.
    slots: Sequence[Mapping[str, str]]
    #: Each item's adjudicated or majority label, or -1 if it has neither.
    truth: Ints
    #: The people on whom the tuned judge will have been fitted.
    fitted: Fitted
    #: The seed that drew the test split, or None if the data has a split of its own.
    seed: int | None

    @property
    def is_drawn(self) -> bool:
        return self.seed is not None

    def to_dict(self) -> dict[str, Any]:
        return {
            "given": not self.is_drawn,
            "column": self.fitted.column,
            "learning": len(self.learning),
            "scoring": len(self.scoring),
            "test": len(self.test),
        }


def split_for_tuning(dataset: Dataset, judge: Judge, study: Study) -> TuningSplit:
    """Divide the items by person, and refuse data that leaves too little to tune or test on."""
    people, seed, slots = dataset.people(), study.intervals.seed, slots_of(dataset, judge)
    texts = np.array([holdout.text_key(each, judge.rubric) for each in slots])
    is_example = holdout.example_items(dataset, judge)
    dev, test, fitted = _dev_and_test(dataset, judge, seed, is_example=is_example)
    truth, values = np.full(len(people), -1), _level_values(dataset)
    truth[study.truth[0].items] = study.truth[0].codes
    # Levels that have one value, as they do with --positive, are one class.
    classes = np.where(truth < 0, -1, np.unique(values, return_inverse=True)[1][truth])
    labelled = study.reference_counts > 0
    dev &= labelled & ~is_example & ~np.isin(texts, texts[test])
    _check_size("dev", dev, _MIN_DEV, people, classes)
    _check_size("test", test & labelled, _MIN_TEST, people, classes)

    may_learn, may_score = _divide_dev(dev, people, classes, texts, seed)
    order = np.array(sorted(range(len(texts)), key=lambda at: digest([seed, texts[at]])))
    per_class = max(_MAX_PER_CLASS, 2 * np.sort(np.bincount(classes[may_learn]))[-2])
    learning = _balanced(order[may_learn[order]], classes, per_class)[:_MAX_LEARNING]
    scoring = np.sort(_balanced(order[may_score[order]], classes, _MAX_SCORING)[:_MAX_SCORING])

    # Balancing left some items out, so each class is weighted back up to its share.
    weights = dataset.gold.design.shares()
    for each in np.unique(classes[scoring]):
        total = weights[may_score & (classes == each)].sum()
        weights[classes == each] *= total / weights[scoring[classes[scoring] == each]].sum()
    labels, pool = np.zeros((len(people), len(values))), study.pool
    np.add.at(labels, (pool.items, pool.codes), 1 / study.reference_counts[pool.items])
    return TuningSplit(
        learning=learning.tolist(),
        scoring=scoring.tolist(),
        test=np.flatnonzero(test).tolist(),
        scoring_labels=labels[scoring],
        scoring_weights=weights[scoring],
        level_values=values,
        slots=slots,
        truth=truth,
        fitted=fitted,
        seed=None if dataset.joined.has("split") else seed,
    )


def _dev_and_test(
    dataset: Dataset, judge: Judge, seed: int, *, is_example: Mask
) -> tuple[Mask, Mask, Fitted]:
    """Return the dev items, the test items and the people whom the tuned judge will have seen.

    Anyone with an item that the rubric already shows as an example is kept out of the test.
    """
    people, column = dataset.people(), dataset.person_column
    before = judge.fitted or Fitted(column=column, people=())
    if before.column != column:
        raise InputError(
            f"the judge was fitted by {before.column or 'item'}, and these items go by "
            f"{column or 'item'}",
            "Name the same people with --cluster; if all are new, remove its [fitted] table",
        )
    if dataset.joined.has("split"):
        dev, test = dataset.in_split("dev"), dataset.in_split("test")
    else:
        sides = split_people(list(people), dict.fromkeys(before.people, "dev"), _TEST_SHARE, seed)
        test = np.array([sides[person] == "test" for person in people])
        dev = ~test
    if both := sorted(set(people[dev]) & set(people[test])):
        raise InputError(
            f"both the dev and the test split have items of {column} {listing(map(quote, both))}",
            "Put each person on one side, or remove the column split to have one drawn",
        )
    seen = sorted({*before.people, *people[dev | is_example]})
    fitted = Fitted(column=column, people=tuple(seen))
    unseen, _ = holdout.unseen_items(dataset, {"the judge": replace(judge, fitted=fitted)})
    return dev, test & unseen, fitted


def _level_values(dataset: Dataset) -> Floats:
    values = dataset.gold.ratings.values
    if dataset.positive:
        return np.isin(np.arange(len(values)), dataset.positive).astype(float)
    return values


def _check_size(name: str, items: Mask, minimum: int, people: Texts, classes: Ints) -> None:
    count = len(set(people[items]))
    if items.sum() < minimum or count < _MIN_PEOPLE:
        raise InputError(
            f"the {name} split has {plural(int(items.sum()), 'usable labelled item')} from "
            f"{plural(count, 'person')}, and tuning needs at least {minimum} from {_MIN_PEOPLE}",
            _LABEL_MORE,
        )
    if _minority_count(classes[items]) < 2:
        raise InputError(
            f"all or nearly all of the {name} split has one label, so κ says nothing there",
            _LABEL_MORE,
        )


def _minority_count(classes: Ints) -> int:
    """Return how many items are outside the commonest class."""
    counts = np.bincount(classes[classes >= 0], minlength=1)
    return int(counts.sum() - counts.max())


def _divide_dev(
    dev: Mask, people: Texts, classes: Ints, texts: Texts, seed: int
) -> tuple[Mask, Mask]:
    """Return the first seeded split by person that leaves both parts enough items and labels."""
    first_copy = np.zeros_like(dev)
    first_copy[np.flatnonzero(dev)[np.unique(texts[dev], return_index=True)[1]]] = True
    for shuffle in range(_MAX_SHUFFLES):
        sides = split_people(list(people[dev]), {}, _SCORING_SHARE, seed + 1 + shuffle)
        scoring = dev & np.array([sides.get(person) == "test" for person in people])
        learning = first_copy & (classes >= 0) & ~np.isin(texts, texts[scoring])
        enough = learning.sum() >= _MIN_LEARNING and scoring.sum() >= _MIN_SCORING
        varied = _minority_count(classes[learning]) >= 1 and _minority_count(classes[scoring]) >= 2
        if enough and varied:
            return learning, scoring
    raise InputError(
        "the dev split's people cannot be divided into some to learn from and others to score "
        "on, with enough items of two labels in each",
        _LABEL_MORE,
    )


def _balanced(items: Ints, classes: Ints, per_class: int) -> Ints:
    """Return one item of each class in turn, and at most ``per_class`` of any."""
    rank = np.zeros(len(items), dtype=int)
    for each in np.unique(classes[items]):
        rank[classes[items] == each] = np.arange((classes[items] == each).sum())
    kept = rank < per_class
    balanced: Ints = items[kept][np.argsort(rank[kept], kind="stable")]
    return balanced
