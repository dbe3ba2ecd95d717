"""Sampling weights for a gold set, which represents every item in the pool of any of its rounds.

An item's inclusion probability is 1 - prod(1 - p), where p is its probability of being drawn and
labelled in each round. The rounds' strata are crossed, and the weights in each cell are scaled to
the cell's size. A cell with no label first joins its largest neighbour, and so does one with few
labels if a round had a cap on each person's items. With no cap, a weight is the size of its cell
over the cell's number of labels. With one, the weights still give a prolific person their full
share of the pool.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Mask, Texts
from judgekit.data.design import PICKED, purpose
from judgekit.errors import InputError, quote
from judgekit.formats.table import text_array

#: Scaling the unequal weights of a small cell to its size would bias them.
_MIN_CELL_IF_CAPPED = 20


def adjust_for_nonresponse(
    frame: pd.DataFrame, drawn: Collection[str], labelled: Collection[str]
) -> pd.DataFrame:
    """Return the frame with each item's probability of being drawn and then labelled.

    This is a weighting-class adjustment: each inclusion probability is multiplied by the response
    rate of its stratum.
    """
    check_strata_answered(frame, drawn, labelled)
    counts = [frame["stratum"].loc[list(items)].value_counts() for items in (labelled, drawn)]
    response_rate = frame["stratum"].map(counts[0] / counts[1]).fillna(1)
    return frame.assign(chance=frame["chance"] * response_rate)


def check_strata_answered(
    frame: pd.DataFrame, drawn: Collection[str], labelled: Collection[str], criterion: str = ""
) -> None:
    """Refuse labels that leave out the whole of a stratum that was sampled."""
    sampled, answered = (set(frame["stratum"].loc[list(items)]) for items in (drawn, labelled))
    if unlabelled := sorted(sampled - answered):
        raise InputError(
            f"no item of the stratum {quote(unlabelled[0])} has a label"
            f"{criterion and f' for {criterion}'}, so nothing can speak for that part of the pool",
            "Have some of its items labelled first",
        )


def merge_frames(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return one frame for several rounds: their strata crossed, and the chance of any draw."""
    if len(frames) == 1:
        return next(iter(frames.values())).copy()
    rows = pd.concat(frames.values())
    merged = rows.mask(rows == "").groupby(level=0, sort=False).first().fillna("")
    missed, strata = pd.Series(1.0, merged.index), []
    for name, frame in frames.items():
        missed *= 1 - frame["chance"].reindex(merged.index).fillna(0)
        strata.append(frame["stratum"].reindex(merged.index).fillna(f"not in {name}"))
    crossed = (dict.fromkeys(own) for own in zip(*strata, strict=True))
    names = ["; ".join(name for name in own if name != "all") or "all" for own in crossed]
    return merged.assign(stratum=names, chance=1 - missed)


def combine_rounds(
    frames: Mapping[str, pd.DataFrame], labelled: Sequence[str], picked: Collection[str] = ()
) -> pd.DataFrame:
    """Return the ``stratum`` and inclusion probability (``chance``) of each labelled item.

    A frame is a round's whole pool, indexed by item, with those two columns. An item's probability
    is that of being drawn in any round. The weights are then post-stratified on the rounds' strata
    crossed, so that they sum to the number of items that could be drawn. A purposive item keeps its
    own stratum and a weight of 1, unless another pool has it. So do the items that were ``picked``
    by hand and never drawn, for which the sample stands as it does for the rest of the pool.
    """
    by_hand = pd.DataFrame({"stratum": PICKED, "chance": 1.0}, index=list(picked))
    purposes = {name: frame["stratum"].map(cache(purpose)) for name, frame in frames.items()}
    pools = [frame[purposes[name].isna()] for name, frame in frames.items()]
    items = pd.concat(pool[pool["chance"] > 0] for pool in pools).index.unique()
    has_label = items.isin(labelled) & ~items.isin(by_hand.index)
    purposive = pd.concat(purposes.values()).dropna().groupby(level=0).first()
    apart = pd.DataFrame({"stratum": purposive.drop(items, errors="ignore"), "chance": 1.0})
    apart = pd.concat([apart.drop(by_hand.index, errors="ignore"), by_hand])
    if not has_label.any():
        return apart
    capped = any(pool.groupby("stratum")["chance"].nunique().max() > 1 for pool in pools)
    missed, minimum = np.ones(len(items)), 1
    cell, names = np.zeros(len(items), dtype=np.intp), text_array([""])
    for name, frame in reversed(list(frames.items())):
        frame = frame.reindex(items)
        missed *= 1 - frame["chance"].fillna(0).to_numpy()
        unnamed = (frame["stratum"] == "all") | purposes[name].reindex(items).notna()
        stratum = frame["stratum"].mask(unnamed, f"in {name}").fillna(f"not in {name}")
        cell, names = _split_cells(cell, names, stratum, has_label, minimum)
        minimum = _MIN_CELL_IF_CAPPED if capped else 1
    weight = 1 / (1 - missed[has_label])
    # Within a cell, inclusion probabilities differ only through a cap on each person's items.
    weight *= (np.bincount(cell) / np.bincount(cell[has_label], weight))[cell[has_label]]
    strata = [name or "all" for name in names[cell[has_label]]]
    sampled = {"stratum": strata, "chance": np.minimum(1 / weight, 1)}
    return pd.concat([pd.DataFrame(sampled, index=items[has_label]), apart])


def _split_cells(
    cell: Ints, names: Texts, strata: "pd.Series[str]", has_label: Mask, minimum: int
) -> tuple[Ints, Texts]:
    """Split each cell by stratum. A part with under ``minimum`` labels joins the largest."""
    codes, labels = pd.factorize(strata, sort=True)
    part, keys = pd.factorize(cell * len(labels) + codes, sort=True)
    parent, label = np.divmod(keys, len(labels))
    counts = pd.Series(np.bincount(part, has_label))
    largest = counts.groupby(parent).transform("idxmax").to_numpy()
    finer, kept = pd.factorize(np.where(counts >= minimum, counts.index, largest)[part], sort=True)
    is_split = np.bincount(parent[kept])[parent] > 1
    return finer, text_array(
        "; ".join(filter(None, [names[parent[at]], labels[label[at]] if is_split[at] else ""]))
        for at in kept
    )
