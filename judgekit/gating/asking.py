"""``gate(ask=...)``: asking a function for labels, in the order of a queue, until the gate decides.

An item that gets no usable answer is never replaced by another, which would let hard items drop
out. It keeps its place, and each look counts it at its worst and its best for the candidate.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from judgekit.agreement.allocation import draw_chances
from judgekit.data.arrays import Floats, Mask
from judgekit.data.options import MOST_LABELS
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.queue import Queue, chances_in
from judgekit.errors import InputError, listing, plural, quote
from judgekit.gating.answers import ASKED, Answers, has_answer, with_answers
from judgekit.gating.checks import assess
from judgekit.gating.comparison import Comparison, Question, compare, on_items
from judgekit.gating.criteria import combine, overall_decision
from judgekit.gating.options import AskOptions
from judgekit.gating.queue import at_start, decide, follow
from judgekit.gating.result import Gate
from judgekit.judge.run import as_rater

#: The most ids or answers that a warning quotes.
_MAX_QUOTED = 5


def ask_until_decided(
    questions: Mapping[str, Question], options: AskOptions, answers: Answers, data: Sequence[Any]
) -> dict[str, Gate]:
    """Return each criterion's gate, after asking for as few labels as will decide it.

    None is asked for if the data's own labels decide, or if the verdicts alone rule out a pass.
    """
    datasets = [question.dataset for question in questions.values()]
    if any(has_answer(dataset.ratings).any() for dataset in datasets):
        gates = decide(compare(questions), data)
        is_complete = all(has_answer(dataset.ratings).all() for dataset in datasets)
        if is_complete or combine(gates).decision in ("pass", "fail"):
            return gates
    pools = compare({name: _on_pool(question) for name, question in questions.items()})
    decision = overall_decision(assess(p).decision for p in pools.values() if not p.is_advisory)
    if decision in ("fail", "broken") or not any(pool.pair for pool in pools.values()):
        return {name: Gate.of(pool, data) for name, pool in pools.items()}
    asking = _Asking(questions, pools, options, answers)
    gates = follow(asking.queue, asking.comparisons, asking.reach, data)
    return {name: asking.warned(name, gate) for name, gate in gates.items()}


class _Asking:
    """One gate's queue, and how far `ask` has been taken along it."""

    def __init__(
        self,
        questions: Mapping[str, Question],
        pools: Mapping[str, Comparison],
        options: AskOptions,
        answers: Answers,
    ) -> None:
        assert options.ask is not None
        self._ask, self._answers, self._pools = options.ask, answers, pools
        #: The data of each criterion on which the judge has changed, with every verdict.
        self._datasets = {
            name: _with_verdicts(questions[name].dataset, pool)
            for name, pool in pools.items()
            if pool.pair
        }
        self.queue = self._draw(options.max_labels or MOST_LABELS)
        self._order = self.queue.order
        self._positions = {
            name: pd.Index(dataset.ratings.items).get_indexer(pd.Index(self._order)).tolist()
            for name, dataset in self._datasets.items()
        }
        self._reached, self._is_abandoned = 0, False

    def _draw(self, most: int) -> Queue:
        """Order the items that every criterion has."""
        pairs = [pool.pair for pool in self._pools.values() if pool.pair]
        ids = [pd.Index(pair.study.gold.ratings.items) for pair in pairs]
        items = ids[0][np.logical_and.reduce([each.get_indexer(ids[0]) >= 0 for each in ids])]
        rows = [each.get_indexer(items) for each in ids]
        verdicts = [
            replace(pair.verdicts, baseline=pair.baseline[at], candidate=pair.candidate[at])
            for pair, at in zip(pairs, rows, strict=True)
        ]
        datasets, first = list(self._datasets.values()), next(iter(self._pools.values()))
        answered = [each.ratings.items[has_answer(each.ratings)] for each in datasets]
        labelled = pd.Index(np.concatenate(answered)).unique().get_indexer(items) >= 0
        return Queue.draw(
            items.to_numpy(object),
            draw_chances(verdicts),
            labelled=labelled,
            earlier=_earlier_chances(datasets[0], items, labelled),
            most=most,
            look=first.look + any(map(len, answered)),
            looks=first.options.rules.looks,
            seed=first.options.intervals.seed,
        )

    def reach(self, size: int) -> int:
        """Ask for the items up to a look. A batch with no usable answer ends the asking."""
        batch = range(self._reached, size)
        if wanted := [
            self._order[at] for at in batch if self._order[at] not in self._answers.given
        ]:
            self._answers.add(self._ask(wanted))
        self._reached = size
        self._is_abandoned = all(
            len(self._labelled(name, batch)[1]) == len(batch) for name in self._datasets
        )
        return batch.start if self._is_abandoned else size

    def comparisons(self, size: int) -> dict[str, Comparison]:
        """Return each criterion's comparison on the queue's first so many items."""
        return {**self._pools} | {name: self._comparison(name, size) for name in self._datasets}

    def _comparison(self, name: str, size: int) -> Comparison:
        whole = self._pools[name]
        dataset, unanswered, _ = self._labelled(name, range(size))
        if not dataset.kept.any():  # Labels were wanted, so a limit on the shift cannot pass it.
            options = whole.options
            return replace(
                whole,
                options=replace(options, rules=replace(options.rules, require_rate_match=True)),
            )
        if len(dataset.ratings.values) > len(whole.dataset.ratings.values):
            whole = on_items(whole, replace(whole.dataset, ratings=dataset.judged_pool().ratings))
        assert whole.pair is not None
        completions = [
            on_items(whole, with_answers(dataset, labels)[0])
            for labels in (_extreme_labels(dataset, whole, unanswered) if unanswered else ())
        ]
        notes = [note for note in whole.notes if not note.endswith("with no reference label.")]
        comparison = replace(on_items(whole, dataset), completions=completions, notes=notes)
        return at_start(comparison, whole.pair, self.queue, size)

    def _labelled(self, name: str, places: range) -> tuple[Dataset, list[int], list[str]]:
        """Return a criterion's dataset with the answers at these places in the queue.

        Also return the positions of the items with no usable answer, and the off-scale answers.
        """
        positions = self._positions[name]
        labels = {positions[at]: self._answers.labels(self._order[at], name) for at in places}
        dataset, off_scale = with_answers(self._datasets[name], labels)
        return dataset, [at for at in labels if not dataset.design.in_sample[at]], off_scale

    def warned(self, name: str, gate: Gate) -> Gate:
        """Return a criterion's gate with warnings on the answers that could not be used."""
        warnings = [
            *(self._warnings(name) if name in self._datasets else ()),
            *gate.comparison.warnings,
        ]
        return replace(gate, comparison=replace(gate.comparison, warnings=warnings))

    def _warnings(self, name: str) -> Iterator[str]:
        dataset, unanswered, off_scale = self._labelled(name, range(self._reached))
        levels = dataset.ratings.scale.levels
        if self._is_abandoned:
            form = "{id: {criterion: label}}" if len(self._pools) > 1 else "{id: label}"
            yield f"The asking stopped at a batch with no usable answer. ask must return {form}."
        if off_scale:
            examples = listing(map(quote, dict.fromkeys(off_scale)), _MAX_QUOTED)
            yield (
                f"ask gave {plural(len(off_scale), 'label')} off the scale ({examples}). The scale "
                f"is: {listing(levels) or 'any number'}. If that is wrong, pass levels=."
            )
        if unanswered:
            examples = listing(map(quote, dataset.ratings.items[unanswered]), _MAX_QUOTED)
            yield (
                f"ask gave no usable label for {plural(len(unanswered), 'item')} ({examples}). "
                "So that passing over hard items cannot bias the gate, it counts such items at "
                "their worst and their best for the candidate, which takes more labels."
            )
        if levels != self._datasets[name].ratings.scale.levels:
            yield (
                "ask gave a number that no judge did, so the scale was taken to be: "
                f"{listing(levels)}. If that is wrong, pass levels=."
            )


def _with_verdicts(dataset: Dataset, pool: Comparison) -> Dataset:
    """Return the dataset with the verdicts of any judge that was run on its pool."""
    raters = dict(dataset.ratings.raters)
    for side in (side for side in pool.sides if side.verdicts):
        rater = as_rater(dataset.ratings.scale, side.verdicts or {})
        raters[side.rater] = replace(rater, items=np.flatnonzero(pool.dataset.kept)[rater.items])
    ratings = replace(dataset.ratings, raters=raters)
    return replace(dataset, ratings=ratings, columns=pool.dataset.columns)


def _on_pool(question: Question) -> Question:
    """Return the question about the whole pool: every item, unless neither judge was asked it."""
    dataset, pool = question.dataset, question.dataset.judged_pool()
    options = dataset.files.options
    is_weighted = options.weight and not has_answer(dataset.ratings).any()
    if is_weighted or dataset.design.pool_weights is not None:
        raise InputError(
            "ask draws from a pool whose items count alike, and these rows have weights",
            "Give it the pool that they were drawn from, or leave out weight=",
        )
    if options.cluster and pool.design.clusters is None:
        raise InputError(f"some items have no {options.cluster}", "Fill it in for every item")
    if not any(side.judge for side in question.sides):
        pool = pool.take(pool.ratings.rated_by("judge"))
    return replace(question, dataset=pool)


def _earlier_chances(dataset: Dataset, items: "pd.Index[str]", labelled: Mask) -> Floats | None:
    """Return the chance that each item had of the labels that the data has, if that is known."""
    design, folder = dataset.design, dataset.files.folder
    if folder:
        return chances_in(folder.frames.values(), items.to_numpy(object))
    if design.unresolved or design.flagged_by or "weight" in design.columns:
        return None
    if design.strata is None:
        return np.full(len(items), labelled.mean()) if design.weights is None else None
    strata = design.strata[pd.Index(dataset.ratings.items).get_indexer(items)]
    return pd.Series(labelled).groupby(strata).transform("mean").to_numpy(float)


def _extreme_labels(
    dataset: Dataset, comparison: Comparison, items: Sequence[int]
) -> Iterator[dict[int, dict[str, str]]]:
    """Yield labels for these items that do the candidate the most harm, and then the most good.

    Each is the label whose distance from the candidate's verdict most, or least, exceeds its
    distance from the baseline's. Where the judges agree, it is the furthest from both, or theirs.
    """
    ratings, values = dataset.ratings, dataset.ratings.values
    is_graded = ratings.scale.graded and not dataset.positive
    if dataset.positive:
        values = np.isin(np.arange(len(values)), dataset.positive).astype(float)
    distances = []
    for side in comparison.sides:
        rater = ratings.raters[side.rater]
        codes = pd.Series(rater.codes, rater.items).reindex([*items], fill_value=-1).to_numpy()
        gaps = np.where(codes[:, None] < 0, 0, values[np.maximum(codes, 0), None] - values)
        distances.append(gaps**2 if is_graded else 1.0 * (gaps != 0))
    harm = distances[1] - distances[0] + 1e-9 * distances[1]
    for codes in (harm.argmax(axis=1), harm.argmin(axis=1)):
        yield {at: {ASKED: ratings.label(code)} for at, code in zip(items, codes, strict=True)}
