"""Check items: those whose answer is known, which are mixed in to score the annotators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from judgekit.agreement.study import Study
from judgekit.annotation.context import read_context
from judgekit.annotation.pool import slot_texts
from judgekit.annotation.rounds import Item, questions_of
from judgekit.data.options import IntervalOptions, TableOptions
from judgekit.data.rubric import Rubric
from judgekit.data.scale import Scale
from judgekit.dataset.criteria import CRITERION, criteria_in, files_for
from judgekit.dataset.files import DataFiles, open_data
from judgekit.errors import InputError, listing
from judgekit.formats.pool import text_digest
from judgekit.formats.table import normalise_name
from judgekit.judge.sources import load_with_judges


def read_checks(
    source: Path, rubric: Rubric, columns: Mapping[str, str], context: Sequence[str] = ()
) -> list[Item]:
    """Read check items: those of a table or gold set whose answer is known.

    A slot is read from the column of its own name if there is one, and otherwise from the column
    that ``columns`` gives it. With criteria, an item is scored on those that it has answers for.
    """
    files = open_data(source, TableOptions(slots=(*columns, *columns.values(), *context)))
    if not rubric.criteria:
        return _known_items(files, rubric.scale, columns, source, context)
    if not (files.card or files.has_column(CRITERION)):
        parts = {
            each.name: files.with_options(raters=(each.name,))
            for each in rubric.criteria
            if files.has_column(each.name)
        }
    else:
        files = files if files.card else files.with_options(criterion=CRITERION)
        held = {normalise_name(name): name for name in criteria_in(files)}
        parts = {
            each.name: files_for(files, name)
            for each in rubric.criteria
            if (name := held.get(normalise_name(each.name)))
        }
    if not parts:
        raise InputError(
            "no check item has a known answer for any criterion",
            f"Add a column for each of {listing(questions_of(rubric))}",
            where=source,
        )
    checks: dict[str, Item] = {}
    for name, own in parts.items():
        for item in _known_items(own, questions_of(rubric)[name].scale, columns, source, context):
            # Its text identifies it, since the ids that are inferred may differ between criteria.
            key = f"check: {text_digest(item.slots.values())}"
            check = checks.setdefault(key, Item(item=key, slots=item.slots, context=item.context))
            check.answers[name] = str(item.answer)
    return list(checks.values())


def _known_items(
    files: DataFiles, scale: Scale, columns: Mapping[str, str], source: Path, context: Sequence[str]
) -> list[Item]:
    """Return the items whose answer to one question is known."""
    files = replace(files, recorded={}).with_options(scale=scale.kind, levels=scale.levels)
    dataset = load_with_judges(files)
    truth, _ = Study(dataset.gold, IntervalOptions()).truth
    if not len(truth.items):
        raise InputError("no check item has a known answer", "Add a column label", where=source)
    columns = {slot: slot if dataset.joined.has(slot) else name for slot, name in columns.items()}
    slots, rows = slot_texts(dataset.joined, columns, dataset.kept), np.flatnonzero(dataset.kept)
    contexts = read_context(dataset.joined, context, rows[truth.items])
    return [
        Item(
            item=f"check: {dataset.joined.items[at]}",
            slots={slot: texts[at] for slot, texts in slots.items()},
            context=own,
            answer=scale.levels[code],
        )
        for at, code, own in zip(rows[truth.items], truth.codes, contexts, strict=True)
    ]
