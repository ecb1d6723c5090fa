"""Where two annotators meet: their two answers on one item, in batches of whole pairs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, pointers
from crowdsets._estimators.parameters import COUNT
from crowdsets._table import Table
from crowdsets.metrics._inputs import chosen_annotators, has_offers
from crowdsets.metrics._overlaps import batches

_MAX_ROWS = 5 * 10**7
_MAX_MEETINGS = 2 * 10**9
_AT_ONCE = 2**16


@dataclass(frozen=True)
class Meetings:
    """All the meetings of some pairs of annotators."""

    first: Array  # the position of one answer,
    second: Array  # of the other,
    pair: Array  # and their pair's number in this batch
    n_items: Array  # for each pair
    shown: sparse.csr_array | None  # the boxes that both answers were shown, if offers differ

    def total(self, values: Array) -> Array:
        """The sum over each pair's meetings."""
        return np.bincount(self.pair, values, len(self.n_items))

    def ticks(self, matrix: sparse.csr_array) -> list[sparse.csr_array]:
        """The first and the second answers' rows of the tick matrix, on the boxes of both."""
        both = [matrix[self.first], matrix[self.second]]
        return both if self.shown is None else [each * self.shown for each in both]


def _numbered(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in order, and the position of each key among them."""
    if not len(keys) or np.ptp(keys) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    lowest = keys.min()
    present = np.bincount(keys - lowest) > 0
    return np.flatnonzero(present) + lowest, (np.cumsum(present) - 1)[keys - lowest]


def pair_table(
    answers: Answers,
    ids: Array,
    columns: Callable[[Meetings], dict[str, Array]],
    min_items: int,
    annotators: Iterable[object] | None,
) -> pd.DataFrame:
    """A row for each pair: their ids, their items, and what `columns` makes of their meetings."""
    COUNT.check("min_items", min_items)
    wanted = np.bincount(answers.annotator, minlength=len(ids)) >= min_items
    if annotators is not None:
        wanted &= chosen_annotators(ids, annotators)
    offered = answers.offer_matrix().astype(bool) if has_offers(answers) else None
    parts, shown = [], None
    for first, second in _answer_pairs(answers, wanted):
        if offered is not None:
            shown = offered[first] * offered[second]
            met = np.diff(shown.indptr) > 0
            first, second, shown = first[met], second[met], shown[met]
        keys = answers.annotator[first].astype(np.int64) * len(ids) + answers.annotator[second]
        keys, pair = _numbered(keys)
        n_items = np.bincount(pair)
        part = {"pair": keys, "n_items": n_items}
        part |= columns(Meetings(first, second, pair, n_items, shown))
        enough = n_items >= min_items
        parts.append(part if enough.all() else {name: v[enough] for name, v in part.items()})
    table = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    a, b = (pd.Index(ids).take(each) for each in np.divmod(table.pop("pair"), len(ids)))
    return Table({"annotator_a": a, "annotator_b": b} | table, copy=False)


def _answer_pairs(answers: Answers, wanted: Array) -> Iterator[tuple[Array, Array]]:
    """The positions of two wanted answers on one item, for a few first annotators at a time."""
    kept = wanted[answers.annotator]
    position, item_ptr = np.flatnonzero(kept), pointers(kept)[answers.item_ptr]
    n_later = np.repeat(item_ptr[1:], np.diff(item_ptr)) - np.arange(len(position)) - 1
    n_meetings, n_wanted = int(n_later.sum()), int(wanted.sum())
    n_rows = min(n_meetings, n_wanted * (n_wanted - 1) // 2)
    if n_rows > _MAX_ROWS or n_meetings > _MAX_MEETINGS:
        raise ValueError(
            f"Up to {n_rows:,} pairs of annotators meet {n_meetings:,} times; the limits are "
            f"{_MAX_ROWS:,} and {_MAX_MEETINGS:,}. Choose some with annotators= or min_items=."
        )
    annotator = answers.annotator[position]
    order, own = np.argsort(annotator, kind="stable"), pointers(np.bincount(annotator))
    for start, stop in list(batches(pointers(n_later[order])[own], _AT_ONCE)) or [(0, 0)]:
        first = order[own[start] : own[stop]]
        counts = n_later[first]
        offsets = pointers(counts)
        second = np.arange(offsets[-1]) + np.repeat(first + 1 - offsets[:-1], counts)
        yield np.repeat(position[first], counts), position[second]
