"""Weights for the items of several rounds together. docs/rounds.md explains the method."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from judgekit.data.arrays import Ints, Mask, Texts
from judgekit.errors import InputError, quote
from judgekit.formats.table import texts

#: Scaling the unequal weights of a small cell to its size would bias them.
_LEAST_IF_CAPPED = 20


def combine(frames: Mapping[str, pd.DataFrame], labelled: Sequence[str]) -> pd.DataFrame:
    """The ``stratum`` and the ``chance`` of inclusion of each labelled item.

    A frame is a round's whole pool, indexed by item, with the columns ``stratum`` and ``chance``.
    The labelled items then stand for every item that was in any pool.
    """
    pools = list(frames.values())
    items = pools[0].index.append([pool.index for pool in pools[1:]]).unique()
    has_label = items.isin(labelled)
    missed, layers = np.ones(len(items)), []
    for name, frame in frames.items():
        frame = frame.reindex(items)
        missed *= 1 - frame["chance"].fillna(0).to_numpy()
        strata = frame["stratum"].replace("all", f"in {name}").fillna(f"not in {name}")
        if lacking := sorted(set(frame["stratum"].dropna()) - set(frame["stratum"][has_label])):
            raise InputError(
                f"no item of the stratum {quote(lacking[0])} of {name} has a label, so nothing "
                "can speak for that part of the pool",
                "Have some of its items labelled first",
            )
        layers.append(strata)
    capped = any(pool.groupby("stratum")["chance"].nunique().max() > 1 for pool in pools)
    cell, names = _cross(layers, has_label, _LEAST_IF_CAPPED if capped else 1)
    weight = 1 / (1 - missed[has_label])
    # Within a cell, no round could tell items apart, but for whose they are.
    weight *= (np.bincount(cell) / np.bincount(cell[has_label], weight))[cell[has_label]]
    return pd.DataFrame(
        {"stratum": names[cell[has_label]], "chance": np.minimum(1 / weight, 1)},
        index=items[has_label],
    )


def _cross(layers: Sequence["pd.Series[str]"], has_label: Mask, least: int) -> tuple[Ints, Texts]:
    """Cross the rounds' strata, newest first, as far as that leaves each cell ``least`` labels."""
    cell, names = np.zeros(len(has_label), dtype=np.intp), texts(["all"])
    for layer in reversed(layers):
        codes, labels = pd.factorize(layer, sort=True)
        finer, keys = pd.factorize(cell * len(labels) + codes, sort=True)
        enough = np.bincount(finer, has_label).min() >= (1 if layer is layers[-1] else least)
        if len(keys) > len(names) and enough:
            pairs = zip(*np.divmod(keys, len(labels)), strict=True)
            before = names if len(names) > 1 else None
            cell = finer
            names = texts(
                labels[new] if before is None else f"{before[old]}; {labels[new]}"
                for old, new in pairs
            )
    return cell, names
