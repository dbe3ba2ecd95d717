"""Reading ``--system``: each item's system or pair of systems, and the prompts that they share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.data.arrays import Floats, Ints, Mask, Texts, first
from judgekit.data.option_group import as_flag
from judgekit.data.options import TableOptions
from judgekit.data.scale import Scale, fold
from judgekit.data.systems import Systems
from judgekit.dataset.dataset import Dataset
from judgekit.dataset.heuristics import PROMPT_COLUMNS, vote_outcomes
from judgekit.dataset.join import ItemColumn, JoinedTables
from judgekit.errors import InputError, listing, plural, quote

MAX_SYSTEMS = 500
#: Fewer values than this, if a system repeats them, more likely name kinds or versions of prompt.
_MIN_REPEATED_PROMPTS = 20
#: The columns of a sampling frame for an item's system and, in a vote, the second system.
_FRAME_COLUMNS = ("system", "second_system")


def with_systems(dataset: Dataset) -> Dataset:
    """Return the dataset with the systems of its items, if ``--system`` was given."""
    options = dataset.files.options
    if not options.systems:
        return dataset
    columns = [dataset.joined.column(name, "--system") for name in options.systems]
    systems = _coded(options.systems, [column.values for column in columns])
    notes, warnings = [], [*_lacking(dataset, systems, columns)]
    if len({name.casefold() for name in systems.names}) < len(systems.names):
        warnings.append("Some systems' names differ only in case, and they count as two systems.")
    if systems.is_pairwise:
        scale = dataset.ratings.scale
        outcomes = _outcomes(scale, options)
        if not options.levels and {*map(fold, scale.levels)} & {*map(fold, systems.names)}:
            _check_votes_are_positions(systems, scale, outcomes, columns)
        systems = replace(systems, outcomes=outcomes)
        won = listing(
            level for level, part in zip(scale.levels, outcomes, strict=True) if part == 1
        )
        notes += [f"A vote of {won} was read as a win for {options.systems[0]}."] * bool(won)
    cells = [column.values for column in columns]
    prompts, source = _prompts(dataset.joined, systems, cells, guess=not options.cluster)
    notes += [f"The column {source} was taken to say which items share a prompt."] * bool(source)
    return replace(
        dataset,
        systems=replace(systems, prompts=prompts),
        notes=[*dataset.notes, *notes],
        warnings=[*dataset.warnings, *warnings],
    )


def frame_columns(
    joined: JoinedTables, columns: tuple[str, ...], items: Mask
) -> dict[str, Texts | Ints]:
    """Return what a queue's sampling frame keeps of these items' systems and prompts."""
    joined = joined.take(items)
    cells = [joined.required(name, "--system", items[items]) for name in columns]
    prompts = _prompts(joined, _coded(columns, cells), cells)[0]
    return dict(zip(_FRAME_COLUMNS, cells, strict=False)) | (
        {} if prompts is None else {"prompt": prompts}
    )


def systems_in_frame(frame: pd.DataFrame, labelled: Systems) -> Systems:
    """Return the systems of a queue's whole pool, given those of its labelled items."""
    if (stored := [name for name in _FRAME_COLUMNS if name in frame]) != [
        *_FRAME_COLUMNS[: len(labelled.columns)]
    ]:
        raise InputError(
            "the gold set's queue was drawn without this --system, so it does not know its pool's",
            "Leave that out, and check the systems with a gate on the pool",
        )
    systems = _coded(labelled.columns, [frame[name].to_numpy(object) for name in stored])
    prompts = pd.factorize(frame["prompt"])[0] if "prompt" in frame else None
    return replace(systems, prompts=prompts, outcomes=labelled.outcomes)


def _coded(columns: tuple[str, ...], cells: Sequence[Texts]) -> Systems:
    """Number the systems in the order of their names. An item with a blank cell has none."""
    codes, found = pd.factorize(np.concatenate(cells))
    names = tuple(sorted(filter(None, found)))
    if len(names) > MAX_SYSTEMS:
        raise InputError(
            f"--system finds {len(names):,} systems, and the limit is {MAX_SYSTEMS}",
            "Check that it names the column of systems",
        )
    places = pd.Index(names, dtype=object).get_indexer(pd.Index(found, dtype=object))
    codes = np.r_[places, -1][codes].reshape(len(cells), -1)
    codes[:, (codes < 0).any(axis=0)] = -1
    return Systems(columns=columns, names=names, codes=codes)


def shared_prompts(ids: Texts, groups: Sequence[Texts]) -> Ints | None:
    """Number the items so that ids which differ only in their groups (a/1, b/1) have one number.

    Return None unless the ids hold the groups, and some of them then share a number.
    """
    if not len(ids) or "/" not in ids[0]:
        return None
    split = (each.replace("\\/", "\0").split("/", 8) for each in ids.tolist())
    parts = pd.DataFrame(list(split), dtype=object).fillna("")
    for names in groups:
        named = names.astype(bool)
        for part in parts:
            codes, texts = pd.factorize(parts[part])
            plain = np.array([text.replace("\0", "/") for text in texts], dtype=object)
            if (plain[codes] == names)[named].all():
                parts = parts.drop(columns=part)
                break
        else:
            return None
    if parts.columns.empty:
        return None
    prompts: Ints = parts.groupby(list(parts.columns)).ngroup().to_numpy().astype(np.intp)
    return prompts if prompts.max() + 1 < len(prompts) else None


def _prompts(
    joined: JoinedTables, systems: Systems, cells: Sequence[Texts], *, guess: bool = True
) -> tuple[Ints | None, str]:
    """Number the prompts by the ids, or else by a column that is named like one; and name that."""
    if (shared := shared_prompts(joined.items, cells)) is not None or not guess:
        return shared, ""
    for name in filter(joined.has, PROMPT_COLUMNS):
        with suppress(InputError):  # A column that nobody asked for must not stop the analysis.
            prompts, texts = pd.factorize(joined.column(name, "").values)
            unknown = np.r_[texts == "", True][prompts]
            prompts[unknown] = len(texts) + np.arange(unknown.sum())
            too_few = len(texts) < _MIN_REPEATED_PROMPTS
            if len(texts) < len(prompts) - unknown.sum() and not (
                too_few and replace(systems, prompts=prompts).repeats_prompts
            ):
                return prompts, name
    return None, ""


def _lacking(dataset: Dataset, systems: Systems, columns: Sequence[ItemColumn]) -> list[str]:
    """Warn of items that count and have no system. A corrected score needs every item's."""
    whole_pool = dataset.files.options.whole_pool
    lacking = np.flatnonzero((systems.codes[0] < 0) & (dataset.kept | whole_pool))
    if (item := first(lacking)) is None:
        return []
    column = next(each for each in columns if not each.values[item])
    if whole_pool or len(lacking) == dataset.kept.sum():
        raise InputError(
            f"item {quote(dataset.joined.items[item])} has no {column.name}, which --system needs",
            "Give it for every item, labelled or not",
            where=column.where(item),
        )
    return [
        f"The systems' scores leave out {plural(len(lacking), 'item')} with no {column.name} "
        f"(the first is at {column.where(item)})."
    ]


def _check_votes_are_positions(
    systems: Systems, scale: Scale, outcomes: Floats, columns: Sequence[ItemColumn]
) -> None:
    """Refuse a vote such as B if a system of that name is ever in the other position."""
    names = [*map(fold, systems.names)]
    for level, outcome in zip(scale.levels, outcomes, strict=True):
        other = int(outcome)  # The position that the vote is not for.
        if outcome != 0.5 and fold(level) in names:
            misplaced = np.flatnonzero(systems.codes[other] == names.index(fold(level)))
            if (item := first(misplaced)) is not None:
                raise InputError(
                    f"a vote of {quote(level)} could be for a position or a system of that name",
                    f"For positions, pass {as_flag('--levels', scale.levels)}; otherwise "
                    "change the votes to first and second",
                    where=columns[other].where(item),
                )


def _outcomes(scale: Scale, options: TableOptions) -> Floats:
    """Return what each level gives the first system, by its name or by its place in --levels."""
    if options.positive:
        raise InputError("pairwise votes have no positive level", "Leave out --positive")
    levels = [*map(fold, scale.levels)]
    named = vote_outcomes(levels, options.systems)
    if levels and len(named) == len(levels):
        return np.array([named[level] for level in levels])
    in_order: Floats = 0.5 + np.sign((len(levels) - 1) / 2 - np.arange(len(levels))) / 2
    is_contradicted = any(
        named.get(level, outcome) != outcome and not level.isdigit()
        for level, outcome in zip(levels, in_order, strict=True)
    )
    if is_contradicted or not options.levels:
        raise InputError(
            f"it is not known which system each label ({listing(scale.levels)}) votes for",
            "Use 1, 2 and tie; or list them with --levels, from a win for the first to one for the "
            "second",
        )
    return in_order
