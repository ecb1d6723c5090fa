"""Finding the items of the gold among the shards, without bringing their ids to the driver."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from crowdsets._annotations import positions
from crowdsets._annotations.ids import objects, shown
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._estimators.inputs import is_distributed
from crowdsets._gold.forms import _entries, as_gold, as_sheet
from crowdsets._gold.matching import find
from crowdsets.distributed._loading import DistributedAnnotations
from crowdsets.distributed._shuffle import Shard
from crowdsets.distributed._tasks import broadcast, gather, submit


def _held(shard: Shard, wanted: tuple[Callable[..., Array], Array]) -> tuple[Array, Array]:
    """Which of some ids the shard holds, and in which rows."""
    match, ids = wanted
    rows = match(ids, objects(shard.item_ids))
    return np.flatnonzero(rows >= 0), rows[rows >= 0]


def _locate(X: DistributedAnnotations, ids: Array) -> tuple[Array, Array]:
    """The shard and the row of each id. Other spellings are slow to try, so they come second."""
    shard, row = np.full(len(ids), -1), np.zeros(len(ids), dtype=int)
    for match in (positions, find):
        if not len(lost := np.flatnonzero(shard < 0)):
            break
        wanted = broadcast(X.client, (match, ids[lost]))
        found = gather(X.client, [submit(X.client, None, _held, s, wanted) for s in X._shards])
        for number, (which, rows) in enumerate(found):
            shard[lost[which]], row[lost[which]] = number, rows
    if len(missing := ids[shard < 0]):
        raise ValueError(
            f"y holds gold for {len(missing):,} items that X does not have: {shown(missing)}. "
            f"The ids of X look like {shown(X._example_ids)}. Correct the ids, or leave these "
            "items out of y."
        )
    if (repeated := pd.Index(row * X.npartitions + shard).duplicated()).any():
        raise ValueError(f"y lists {shown(ids[repeated])} twice. Keep one.")
    return shard, row


def gold_by_shard(
    X: DistributedAnnotations, y: Any, classes: Array, multilabel: bool
) -> tuple[list[Gold | None], Array]:
    """The gold of each shard, and the ids of the items whose gold was not picked."""
    each: list[Gold | None] = [None] * X.npartitions
    if y is None:
        return each, objects([])
    if is_distributed(y):
        raise ValueError("y must be in memory, with the item ids. Pass y.compute().")
    values, ids, by_index = _entries(y, classes)
    index = getattr(y, "index", None) if by_index else None
    numbered = isinstance(index, pd.RangeIndex) and index.name is None and len(index) == X.n_items
    if ids is None or numbered:
        raise ValueError(
            "Items on a cluster have no order, so y must name them. Give a dict from item id to "
            "truth, or a pandas Series with the item ids as its named index."
        )
    shard, row = _locate(X, ids)
    truth = values if as_sheet(y, classes) is None else y
    if not len(ids) or (gold := as_gold(truth, ids, classes, multilabel)) is None:
        return each, objects([])
    shard, row = shard[gold.rows], row[gold.rows]
    for number in np.unique(shard):
        own = np.flatnonzero(shard == number)
        own = own[np.argsort(row[own])]
        known = None if gold.known is None else gold.known[own]
        drawn = None if gold.drawn is None else gold.drawn[own]
        each[number] = Gold(row[own], gold.labels[own], known, gold.exclusive, drawn)
    return each, ids[gold.rows if gold.drawn is None else gold.rows[gold.drawn]]
