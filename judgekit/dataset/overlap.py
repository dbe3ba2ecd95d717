"""Whether the raters overlap: agreement is measured only on shared items, in shared labels.

A rater whose ids or labels match nobody's would otherwise be counted in a report's heading, and
then enter no figure or drag them all down. `check_overlap` refuses that where it can name the
cause, and otherwise warns. `refuse_mixed_encodings` finds one cause before any label is coded.
"""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Mask
from judgekit.data.options import TableOptions
from judgekit.data.ratings import Rater, Ratings
from judgekit.data.scale import fold
from judgekit.dataset.error_codes import spreadsheet_errors
from judgekit.dataset.heuristics import polarity, suggests_metadata, suggests_model
from judgekit.dataset.infer_columns import RaterCells
from judgekit.dataset.item_ids import plain_ids
from judgekit.dataset.join import JoinedTables
from judgekit.errors import InputError, listing, plural, quote
from judgekit.formats.provenance import encoding_of
from judgekit.formats.table import Table

_Cells = Mapping[str, Sequence[RaterCells]]

#: How many rows are looked at to tell what a column holds.
_SAMPLE = 2000
#: Two files that each lack this share of the other's items may have ids that do not match.
_LARGE_SHARE = 0.25
#: With fewer labels than this, a rater may have only labels of their own by chance.
_ENOUGH_LABELS = 8
#: What spreadsheets save in, on systems that are not set to a Western European language.
_ENCODINGS = (
    *("cp932", "gbk", "cp949", "big5", "euc-jp", "cp874", "cp1250", "cp1251", "cp1252", "cp1253"),
    *("cp1254", "cp1255", "cp1256", "cp1257", "mac-roman", "cp850", "cp866", "koi8-r", "latin2"),
)


def check_overlap(
    joined: JoinedTables,
    ratings: Ratings,
    sampled: Mask,
    cells: _Cells,
    options: TableOptions,
    *,
    from_label_studio: bool,
) -> list[str]:
    """Return warnings of the files, raters and items that enter no figure.

    Raises
    ------
    InputError
        If a judge has no verdict on any of the ``sampled`` items, another key would join a rater
        who shares no item, or some raters share no label with the rest.
    """
    _refuse_unjoined_judges(joined, ratings, sampled, cells)
    panel = ratings.having("reference") or ratings.having("judge")
    return [
        *(_incomplete_round(ratings) if from_label_studio else ()),
        *_unshared_items(joined, ratings, cells, options),
        *_partly_joined_files(ratings, cells, options),
        *_unshared_labels(ratings, panel, cells, options),
        *_unshared_range(ratings),
        *_unread_columns(joined, ratings, cells, options),
        *_unread_files(joined, ratings, cells, options),
    ]


# Items


def _refuse_unjoined_judges(
    joined: JoinedTables, ratings: Ratings, sampled: Mask, cells: _Cells
) -> None:
    for name, rater in ratings.having("judge").items():
        if sampled[rater.items].any():
            continue
        table = cells[name][0].table
        if not len(rater.items):
            raise InputError(
                f"the judge {quote(name)} has no labels",
                "Fill them in, or leave it out",
                where=table.path,
            )
        raise InputError(
            f"none of the items of {quote(name)} has a reference label: its ids look like "
            f"{quote(ratings.items[rater.items[0]])}, "
            f"and theirs like {quote(ratings.items[sampled][0])}",
            _other_key(joined, table)
            or "Use the same ids in every file, or name the key with --item",
            where=table.path,
        )


def _other_key(joined: JoinedTables, table: Table) -> str | None:
    """Return the remedy, if a column that every table has would join this one to the rest."""
    others = [other for other in joined.item_of if other is not table]
    key = next(layout.key for layout in joined.layouts if layout.table is table)
    best, most = None, 0
    for name in table.columns if others else ():
        if (name,) == key or not all(other.find(name) for other in others):
            continue
        own, *theirs = (
            set(plain_ids(each.cells(name)).tolist()) - {""} for each in (table, *others)
        )
        # A key tells the items apart, and numbers that count rows match whatever the items are.
        is_key = len(own) == len(np.unique(joined.item_of[table])) > 2
        shared = len(own & set().union(*theirs))
        if is_key and 2 * shared >= len(own) and shared > most and not _are_numbers(own):
            best, most = name, shared
    return best and f"The files match in {quote(best)}: pass --item {shlex.quote(best)}"


def _are_numbers(values: set[str]) -> bool:
    """Return whether the values are short numbers or times, which match by chance."""
    return not any(map(str.isalpha, "".join(values).replace("T", "").replace("Z", "")))


def _incomplete_round(ratings: Ratings) -> Iterator[str]:
    """Yield a warning if no item has two people's labels."""
    items = [i for r in ratings.having("reference").values() for i in r.items[r.codes >= 0]]
    if items and len(set(items)) == len(items):
        yield (
            f"The round is incomplete: {plural(len(items), 'label')} and 0 pairs, so there is no κ "
            "between annotators. Label Studio gives each task to one person, unless the project's "
            "maximum_annotations is 2 or more."
        )


def _unshared_items(
    joined: JoinedTables, ratings: Ratings, cells: _Cells, options: TableOptions
) -> Iterator[str]:
    """Yield warnings of raters who have no label, or no item in common with another."""
    if empty := [name for name, rater in ratings.having("reference").items() if not rater.ok.any()]:
        yield f"There is no label from {listing(empty)}, so the figures are of the other raters."
    raters = {name: rater for name, rater in ratings.raters.items() if len(rater.items)}
    people = {name: rater for name, rater in raters.items() if rater.role == "reference"}
    alone, unpaired = _without_shared_items(raters), _without_shared_items(people)
    nobody_paired = len(unpaired) == len(people)
    if len(raters) < 2:
        return
    by_table = Counter(part.table for name in raters for part in cells[name])
    for name in [] if options.item else [*alone, *(unpaired if len(people) > 1 else ())][:5]:
        table = cells[name][0].table
        if by_table[table] == 1 and (remedy := _other_key(joined, table)):
            problem = f"{quote(name)} shares no item with the other people, going by their ids"
            raise InputError(problem, remedy, where=table.path)
    # Where the raters of one table each took other items, the report says that there is no pair.
    if alone and (len(by_table) > 1 or len(alone) < len(raters)):
        own = ratings.items[raters[alone[0]].items[0]]
        other = next(rater for name, rater in raters.items() if name != alone[0])
        yield (
            f"No other rater has any item of {listing(alone)}, so those labels are compared with "
            f"nobody's. Their ids look like {quote(own)}, and others like "
            f"{quote(ratings.items[other.items[0]])}. If the items are the same, use the same ids."
        )
    unpaired = [name for name in unpaired if name not in alone]
    if unpaired and not nobody_paired and not options.whole_pool:
        yield (
            f"No other person labelled any item of {listing(unpaired)}, so those labels are not "
            "part of the agreement between people."
        )


def _without_shared_items(raters: Mapping[str, Rater]) -> list[str]:
    """Return the raters who have no item that another of them has."""
    if not raters:
        return []
    counts = np.bincount(np.concatenate([rater.items for rater in raters.values()]))
    return [name for name, rater in raters.items() if counts[rater.items].max() == 1]


def _partly_joined_files(ratings: Ratings, cells: _Cells, options: TableOptions) -> Iterator[str]:
    """Yield a warning if a person's file has many items that nobody else has, and lacks theirs.

    Where one person's items are a sample of another's, only the first of those is so.
    """
    tables = {part.table for name in ratings.raters for part in cells[name]}
    if len(tables) < 2 or options.whole_pool:
        return
    counts = np.bincount(np.concatenate([rater.items for rater in ratings.raters.values()]))
    single = {name: counts[rater.items] == 1 for name, rater in ratings.raters.items()}
    apart = {
        name: ratings.items[ratings.raters[name].items[mask.argmax()]]
        for name, mask in single.items()
        if len(mask) and _LARGE_SHARE <= mask.mean() < 1
    }
    if len({cells[name][0].table for name in apart}) > 1:
        examples = (f"{quote(item)} of {name}" for name, item in apart.items())
        yield (
            f"{(counts == 1).sum():,} of {plural(int((counts > 0).sum()), 'item')} have only one "
            f"rater's label, which is compared with nobody's: {listing(examples, 3)}. If the "
            "raters had the same items, their ids do not match."
        )


# Labels


def _unshared_labels(
    ratings: Ratings, panel: Mapping[str, Rater], cells: _Cells, options: TableOptions
) -> Iterator[str]:
    """Yield a warning, or raise, if some raters have a vocabulary of their own."""
    levels = ratings.scale.levels
    if len(levels) < 4 or len(panel) < 2:
        return
    names = list(panel)
    counts = np.array([np.bincount(r.codes[r.ok], minlength=len(levels)) for r in panel.values()])
    groups = [_linked(counts > 0, int(counts.sum(axis=1).argmax()))]
    groups += list(np.eye(len(names), dtype=bool)[::-1]) if len(names) <= 20 else []
    for inside in groups:
        own, rest = sorted((inside, ~inside), key=np.count_nonzero)
        sides = counts[own].sum(axis=0), counts[rest].sum(axis=0)
        only = [np.where(other == 0, side, 0) for side, other in (sides, sides[::-1])]
        if not all(
            np.count_nonzero(unshared) > 1
            and unshared.sum()
            >= max(side.sum() / 2, _ENOUGH_LABELS, 2 * np.count_nonzero(unshared))
            for unshared, side in zip(only, sides, strict=True)
        ):
            continue
        who = [name for name, is_in in zip(names, own, strict=True) if is_in]
        these, those = (listing((quote(levels[c]) for c in np.flatnonzero(x)), 4) for x in only)
        problem = f"{listing(who)} used {these} where the other raters used {those}"
        is_disjoint = not (sides[0] * sides[1]).any()
        if is_disjoint and not (options.levels or options.scale or ratings.scale.graded):
            paths = [part.table.path for name in names for part in cells[name]]
            encoding = "check --encoding, or " if any(map(encoding_of, paths)) else ""
            raise InputError(
                f"{problem}, so they share no label",
                f"To compare them, {encoding}write the labels alike. If they are all different "
                "levels, pass --scale nominal",
                where=cells[who[0]][0].table.path,
            )
        yield (
            f"The raters may not be on one scale: {problem}. Each of those counts as a "
            "disagreement, which lowers the agreement that a judge has to match."
        )
        return


def _linked(used: Mask, start: int) -> Mask:
    """Return the raters whom shared labels connect with one. ``used`` is raters by levels."""
    inside: Mask = np.arange(len(used)) == start
    while (wider := inside | used[:, used[inside].any(axis=0)].any(axis=1)).sum() > inside.sum():
        inside = wider
    return inside


def _unshared_range(ratings: Ratings) -> Iterator[str]:
    """Yield a warning if, on a continuous scale, a person's numbers lie beyond all the others'."""
    people = ratings.having("reference") if ratings.scale.continuous else {}
    numbers = {name: ratings.values[rater.codes] for name, rater in people.items()}
    numbers = {name: own for name, own in numbers.items() if len(own) >= _ENOUGH_LABELS}
    ends = np.array([(own.min(), own.max()) for own in numbers.values()])
    for at, (name, own) in enumerate(numbers.items() if len(numbers) > 1 else ()):
        others = np.delete(ends, at, axis=0)
        if np.mean((own < others.min()) | (own > others.max())) > 0.75:
            yield (
                f"The raters may not be on one scale: {name} gave {own.min():g} to {own.max():g}, "
                f"and the others {others.min():g} to {others.max():g}."
            )
            return


def _unread_columns(
    joined: JoinedTables, ratings: Ratings, cells: _Cells, options: TableOptions
) -> Iterator[str]:
    """Yield a warning for each column that may be a rater's, but has none of the raters' labels.

    It may be if it holds only a spreadsheet's errors, or follows the labels in words of its own.
    """
    people, levels = ratings.having("reference"), set(map(fold, ratings.scale.levels))
    if options.raters or not people or not levels:
        return
    name = max(people, key=lambda name: len(people[name].items))
    codes = np.full(len(ratings.items) + 1, -1)  # The last is for rows with no id.
    codes[people[name].items] = people[name].codes
    read = {(part.table, part.label) for parts in cells.values() for part in parts}
    for layout in joined.layouts:
        table = layout.table
        if layout.rater or not any(table is other for other, _ in read):
            continue
        taken = (*layout.key, *map(table.find, options.other_columns))
        labels = codes[joined.item_of[table][:_SAMPLE]]
        for column, values in table.columns.items():
            if (table, column) in read or column in taken or suggests_metadata(column):
                continue
            rows = (labels >= 0) & (values[:_SAMPLE] != "")
            indices, words = pd.factorize(values[:_SAMPLE][rows])
            if len(words) > len(levels) or not len(words):
                continue
            if len(spreadsheet_errors(words)) == len(words):
                yield f"The column {quote(column)} was not read: it holds {quote(words[0])}."
                continue
            folded = set(map(fold, words))
            if len(levels) == 2 and suggests_model(column) and polarity(folded):
                if not polarity(levels):
                    yield (
                        f"The column {quote(column)} was not read, as it has "
                        f"{listing(map(quote, words))} where the raters have "
                        f"{listing(map(quote, ratings.scale.levels))}. If it is a judge, write "
                        "the labels alike."
                    )
            elif not (folded & levels or polarity(folded)) and _are_paired(indices, labels[rows]):
                yield (
                    f"The column {quote(column)} was not read, as it shares no label with the "
                    f"raters: it has {listing(map(quote, words), 4)}. But it follows the labels "
                    f"of {name}. If it is a rater, write the labels alike."
                )


def _are_paired(one: Ints, other: Ints) -> bool:
    """Return whether two codings agree well beyond chance, once their codes are paired off."""
    table = np.zeros((one.max() + 1, other.max() + 1))
    np.add.at(table, (one, other), 1 / len(one))
    partner = table.argmax(axis=1)
    chance = table.sum(axis=1) @ table.sum(axis=0)[partner]
    if len(set(partner)) < max(len(partner), 2):
        return False
    kappa = (table.max(axis=1).sum() - chance) / (1 - chance)
    return bool(kappa >= max(0.5, 3 / np.sqrt(len(one))))


def _unread_files(
    joined: JoinedTables, ratings: Ratings, cells: _Cells, options: TableOptions
) -> Iterator[str]:
    """Yield a warning for each file that gave no rater, though it is laid out as one that did."""
    read = Counter(part.table for parts in cells.values() for part in parts)
    labels = {part.label for name in ratings.raters for part in cells[name]}
    for layout in joined.layouts if not options.raters else ():
        table = layout.table
        if table in read or not table.holds_labels:
            continue
        taken = (*layout.key, *map(table.find, options.other_columns))
        free = [name for name in table.columns if name not in taken]
        columns = [name for name in free if name in map(table.find, labels)] or [
            name
            for other in read
            if read[other] == 1
            and len(own := [name for name in free if not other.find(name)]) == 1
            and len(other.columns) == len(table.columns)
            for name in own
            if not suggests_metadata(name) and _has_few_values(table, name)
        ]
        if columns:
            yield (
                f"No labels were read from {table.path}, as those in {quote(columns[0])} are not "
                "like the other raters'. If it is a rater's file, write the labels alike."
            )


def _has_few_values(table: Table, name: str) -> bool:
    filled = list(filter(None, table.columns[name][:_SAMPLE]))
    return 0 < len(set(filled)) <= len(filled) / 2


# Encodings


def refuse_mixed_encodings(joined: JoinedTables, cells: _Cells) -> None:
    """Raise if a file's labels or ids would match another file's, were it in another encoding."""
    if len(joined.layouts) < 2:
        return
    columns = {layout.table: set[str]() for layout in joined.layouts}
    for part in (part for parts in cells.values() for part in parts):
        columns[part.table].add(part.label)
    words = {
        layout.table: {
            cell
            for name in (*layout.key, *(columns[layout.table] or layout.table.columns))
            for cell in layout.table.columns[name][:_SAMPLE].tolist()
            if not cell.isascii() and len(cell) < 200
        }
        for layout in joined.layouts
    }
    files_with = Counter(word for own in words.values() for word in set(map(fold, own)))
    for table, own in words.items():
        read_as, folded = encoding_of(table.path), set(map(fold, own))
        elsewhere = {word for word, count in files_with.items() if count > (word in folded)}
        unmatched = sorted(word for word in own if fold(word) not in elsewhere)[:50]
        matches = {
            encoding: [
                (word, recoded)
                for word in unmatched
                if fold(recoded := _recoded(word, read_as or "cp1252", encoding)) in elsewhere
            ]
            for encoding in (_ENCODINGS if read_as else ["utf-8"])
        }
        encoding = max(matches, key=lambda encoding: len(matches[encoding]))
        if matches[encoding]:
            word, recoded = matches[encoding][0]
            raise InputError(
                f"it has {quote(word)} where another file has {quote(recoded)}, as "
                + (f"it is not in {read_as}" if read_as else "it was opened in the wrong encoding"),
                f"Pass --encoding {encoding}" if read_as else "Mend it, and save it as UTF-8",
                where=table.path,
            )


def _recoded(text: str, read_as: str, encoding: str) -> str:
    """Return what the bytes of a text say in another encoding, or else nothing."""
    with suppress(UnicodeError):
        return text.encode(read_as).decode(encoding)
    return ""
