"""Finding the items that someone picked by hand, in a round or in the pool that it came from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.annotation.pool import Pool, join_items
from judgekit.annotation.rounds import Item, Round
from judgekit.data.options import TableOptions
from judgekit.dataset.files import open_data
from judgekit.errors import InputError, listing, quote
from judgekit.formats.opening import exists
from judgekit.formats.paths import bundled_gold_sets
from judgekit.formats.text import read_lines


def pick_items(round_: Round, entries: Sequence[str]) -> list[Item]:
    """Return the items that ``entries`` name, each of which is an id or a file of them.

    The text of an item that the round does not hold comes from such a file if that has it, and
    otherwise from the round's pool.
    """
    frame, ids, tables = round_.frame, list[str](), []
    for entry in entries:
        if entry in frame.index or entry in round_.items or not exists(entry):
            ids.append(entry)
        elif Path(entry).suffix.lower() == ".txt":
            ids += filter(None, map(str.strip, read_lines(Path(entry))))
        else:
            listed, has_text = _ids_in(entry, round_)
            ids += listed
            tables += [entry] if has_text else []
    if not ids:
        raise InputError("--items names no item", "Give their ids, or a file that lists them")
    checks = {task.item for task in round_.tasks if task.purpose == "check"}
    known = {name: item for name, item in round_.items.items() if name not in checks}
    for table in tables:
        known |= _read_items([table], set(ids) - known.keys(), round_)
    if unknown := [name for name in ids if name not in known and name not in frame.index]:
        raise InputError(
            f"{quote(unknown[0])} is neither an item of this round's pool nor a file",
            f"Give ids such as {quote(frame.index[0])}, or a table with the items' ids and text",
            where=round_.folder,
        )
    if wanted := set(ids) - known.keys():
        known |= _read_items(_pool_files(round_), wanted, round_)
    if lacking := [name for name in ids if name not in known]:
        raise InputError(
            f"{quote(lacking[0])} is outside the sample, and its text is not where the pool was",
            f"Give --items a table with the items' ids and {listing(_columns(round_).values())}",
            where=round_.folder,
        )
    return [known[name] for name in dict.fromkeys(ids)]


def _columns(round_: Round) -> dict[str, str]:
    """Return the column from which each slot was read."""
    source = round_.plan.pool
    return source.columns if source else {slot: slot for slot in round_.rubric.slots}


def _pool_files(round_: Round) -> list[str]:
    """Return the files that the pool was read from, or none unless they are all still there."""
    stored = round_.plan.pool.files if round_.plan.pool else ()
    paths = [bundled_gold_sets().get(each) or round_.resolve_path(each) for each in stored]
    return list(map(str, paths)) if all(map(Path.exists, paths)) else []


def _ids_in(file: str, round_: Round) -> tuple[list[str], bool]:
    """Return the ids in a table, and whether it has the items' text as well."""
    table = open_data(file, TableOptions(), labelled=False).tables[0]
    key, columns = round_.plan.pool.item if round_.plan.pool else (), _columns(round_).values()
    if not (key and all(map(table.find, key))):
        key = tuple(table.columns) if len(table.columns) == 1 else ()
    joined = join_items([table], TableOptions(item=key, slots=tuple(columns)))
    if not joined.layouts[0].key:
        raise InputError("no column holds the items' ids", "Name one item", where=table.path)
    return list(joined.items), all(map(table.find, columns))


def _read_items(files: Sequence[str], wanted: set[str], round_: Round) -> dict[str, Item]:
    """Read those of the wanted items that the files hold, as the round's own were read."""
    if not (files and wanted):
        return {}
    source, columns, frame = round_.plan.pool, _columns(round_), round_.frame
    shown = (*columns.values(), *round_.plan.presentation.context)
    data = open_data(files, TableOptions(slots=shown), labelled=False)
    if source:
        key = source.item if all(map(data.has_column, source.item)) else ()
        cluster = source.cluster if source.cluster and data.has_column(source.cluster) else None
        data = replace(data, options=replace(data.options, item=key, cluster=cluster))
    pool = Pool.of(data, columns, find_people="person" in frame)
    kept = {column for item in round_.items.values() for column in item.columns}
    items = pool.items(
        np.asarray(pd.Index(pool.joined.items).isin(wanted)),
        without=[name for name in pool.joined.column_names() if name not in kept],
        context=round_.plan.presentation.context,
    )
    for item in items:
        row = frame.loc[[item.item]].to_dict("records")[0] if item.item in frame.index else {}
        if "text" in row and row["text"] != item.text_digest:
            raise InputError(
                f"its item {quote(item.item)} has another text than when the round was drawn",
                "Restore the text, or give the item a new id",
                where=files[0],
            )
        item.person = row.get("person", item.person or item.item) if "person" in frame else ""
    return {item.item: item for item in items}
