"""Distances between answers: within each item, and across all items."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers, Array, gather, owners
from crowdsets.metrics._overlaps import overlap_sums
from crowdsets.metrics._similarity import DistinctSets, Similarity, exact

_CROWDED = 80  # up to so many answers on an item, listing its pairs is the quickest way
_AT_ONCE = 2**18
_SAMPLED_PAIRS = 4 * 10**6


def pairable(annotations: Annotations) -> Answers:
    """The items with two or more answers: only they say anything about agreement."""
    if not isinstance(annotations, Annotations):
        raise ValueError(
            f"answers must be an Annotations, not {type(annotations).__name__}. Make one with "
            "Annotations.from_long, from_wide, from_indicators or from_sparse."
        )
    answers = annotations._answers
    rows = np.flatnonzero(np.diff(answers.item_ptr) > 1)
    if not len(rows):
        raise ValueError(
            "No item has answers from two annotators, so agreement cannot be measured. "
            "Have some items answered twice."
        )
    return answers if len(rows) == answers.n_items else answers.take(rows)


def alpha_from(observed: Array | float, expected: Array | float) -> Array:
    """One minus observed over expected disagreement; 1 where all answers are the same (0/0)."""
    return 1 - observed / np.where(np.greater(expected, 0), expected, np.inf)


def answer_pairs(item_ptr: Array, items: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Batches of the given items that have equally many answers, and the pairs among those.

    Yields the items, their answers (items x answers), and the two columns of each pair.
    """
    counts = np.diff(item_ptr)[items]
    for count, places in pd.Series(counts).groupby(counts).indices.items():
        first, second = np.triu_indices(count, 1)
        step = max(1, _AT_ONCE // max(1, len(first)))
        for start in range(0, len(places) if count > 1 else 0, step):
            batch = items[places[start : start + step]]
            yield batch, item_ptr[batch, None] + np.arange(count), first, second


class Comparison:
    """Compares answers on items that have at least two.

    `exact` turns false once a result has been estimated from a sample of pairs.
    """

    def __init__(self, answers: Answers) -> None:
        self.item_ptr = answers.item_ptr
        self.counts = np.diff(answers.item_ptr)
        self.sets = DistinctSets(answers)
        self.exact = True

    def observed(self, similarity: Similarity) -> Array:
        """For each item, the sum of each answer's mean distance to the item's other answers."""
        totals, crowded = np.empty(len(self.counts)), self.counts > _CROWDED
        for items, answers, first, second in answer_pairs(self.item_ptr, np.flatnonzero(~crowded)):
            ids = self.sets.of_answer[answers]
            pairs = self.sets.compare(similarity, ids.take(first, 1), ids.take(second, 1))
            totals[items] = pairs @ np.full(len(first), 2.0)
        if crowded.any():
            offsets, answers = gather(self.item_ptr, np.flatnonzero(crowded))
            sums = self._sums(similarity, self.sets.of_answer[answers], offsets)
            totals[crowded] = np.add.reduceat(sums, offsets[:-1])
        return self.counts - totals / (self.counts - 1)

    def expected(self, similarity: Similarity) -> Array:
        """For each item, the sum of each answer's mean distance to all other answers."""
        sums = self._sums(similarity, self.sets.of_answer, self.item_ptr[[0, -1]])
        return np.add.reduceat(1 - sums / (len(sums) - 1), self.item_ptr[:-1])

    def _sums(self, similarity: Similarity, ids: Array, offsets: Array) -> Array:
        """For each of the sets `ids`, its total similarity to the others in its run."""
        group = owners(offsets).astype(np.int64)
        if self.sets.are_few:
            return _from_table(self.sets.table(similarity), ids, group, offsets)
        row, keys = pd.factorize(group * len(self.sets) + ids)
        weight = np.bincount(row).astype(float)
        if similarity is exact:
            return weight[row] - 1
        # Each run gets its own copy of the classes, so that sets overlap only within a run.
        row_group, row_set = np.divmod(keys, len(self.sets))
        sets = self.sets.matrix[row_set]
        column, _ = pd.factorize(row_group[owners(sets.indptr)] * sets.shape[1] + sets.indices)
        shape = (len(keys), column.max(initial=0) + 1)
        apart = sparse.csr_array((sets.data, column, sets.indptr), shape=shape)
        apart.sort_indices()
        sums = overlap_sums(apart, weight, similarity)
        if sums is None:
            self.exact = False
            return self._from_sample(similarity, ids, group, offsets)
        return (sums + weight - 1)[row]

    def _from_sample(
        self, similarity: Similarity, ids: Array, group: Array, offsets: Array
    ) -> Array:
        """Estimate `_sums`: seat each run at a round table at random, and compare neighbours."""
        order = np.argsort(group + np.random.default_rng(0).random(len(ids)) / 2)
        seated, start, count = ids[order], offsets[group], np.diff(offsets)[group]
        seat = np.arange(len(ids)) - start
        n_rounds = max(2, _SAMPLED_PAIRS // len(ids))
        totals = np.zeros(len(ids))
        for turn in range(n_rounds):
            neighbour = start + (seat + 1 + turn % (count - 1)) % count
            totals += self.sets.compare(similarity, seated, seated[neighbour])
        sums = np.empty(len(ids))
        sums[order] = totals * (count - 1) / n_rounds
        return sums


def _from_table(table: Array, ids: Array, group: Array, offsets: Array) -> Array:
    """`Comparison._sums` by products of each run's counts with the table of all similarities."""
    sums, n_runs, step = np.empty(len(ids)), len(offsets) - 1, _AT_ONCE // len(table)
    for start in range(0, n_runs, step):
        stop = min(start + step, n_runs)
        part = slice(offsets[start], offsets[stop])
        cell = (group[part] - start) * len(table) + ids[part]
        counts = np.bincount(cell, minlength=(stop - start) * len(table)).reshape(-1, len(table))
        sums[part] = (counts.astype(float) @ table).take(cell) - 1
    return sums
