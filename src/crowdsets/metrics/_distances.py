"""Distances between whole answers: two sets, two points of a scale, or the user's function."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import squareform

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers, Array, owners
from crowdsets.metrics._inputs import has_offers, is_single_choice, scale_points
from crowdsets.metrics._overlaps import overlap_sums
from crowdsets.metrics._sets import DistinctSets, Similarity, exact, jaccard, masi

DistanceLike = str | Callable[[Any, Any], float]

SIMILARITIES = {"masi": masi, "jaccard": jaccard, "exact": exact, "nominal": exact}
SCALES = ("ordinal", "interval")

_MAX_TABLE_SETS = 2048  # all the sets of 11 classes
_AT_ONCE = 2**18
_SAMPLED_PAIRS = 4 * 10**6


class Distance(Protocol):
    """Compares answers by their codes. `exact` turns false once it has sampled pairs."""

    codes: Array  # one for each answer
    exact: bool

    def between(self, first: Array, second: Array) -> Array:
        """The distance of each code in `first` to the one at the same place in `second`."""

    def totals(self, codes: Array, offsets: Array) -> Array:
        """For each code, its total distance to the others in its run."""


def distance_name(distance: DistanceLike, answers: Answers) -> str:
    """The distance's name, checked; "box" for sets that were chosen from different boxes."""
    if callable(distance):
        return "custom"
    if (name := str(distance).lower()) not in (*SIMILARITIES, *SCALES):
        known = ", ".join(map(repr, (*SIMILARITIES, *SCALES)))
        raise ValueError(f"distance must be {known} or a function; got {distance!r}.")
    return "box" if name in SIMILARITIES and has_offers(answers) else name


def make_distance(distance: DistanceLike, answers: Answers, source: Annotations) -> Distance:
    """The distance on `answers`, which are some of the items of `source`."""
    if callable(distance):
        return _from_function(distance, answers, source.classes)
    if (name := distance.lower()) in SCALES:
        points = scale_points(answers, source, f"distance={name!r}")
        return SquaredDistance(pd.Series(points).rank().to_numpy() if name == "ordinal" else points)
    sets, similarity = DistinctSets(answers), SIMILARITIES[name]
    if len(sets) <= _MAX_TABLE_SETS:
        return TableDistance(sets.of_answer, 1 - sets.table(similarity))
    return OverlapDistance(sets, similarity)


def _from_function(function: Callable, answers: Answers, classes: Array) -> Distance:
    """Call the function once on each pair of distinct answers."""
    sets, single = DistinctSets(answers), is_single_choice(answers)
    if has_offers(answers) and not single:
        raise ValueError(
            "A function of two sets cannot tell a box that was not shown from one that was left "
            "empty. Leave out distance=, and the boxes that both were shown are compared."
        )
    if len(sets) > _MAX_TABLE_SETS:
        raise ValueError(
            f"The answers hold {len(sets):,} distinct values, and a function as distance= takes "
            f"up to {_MAX_TABLE_SETS:,}. Use a named distance, which has no such limit."
        )
    ticks = [classes[codes].tolist() for codes in np.split(sets.matrix.indices, sets.matrix.indptr)]
    values = [labels[0] if single else frozenset(labels) for labels in ticks[1:-1]]
    found = []
    for first, second in combinations(values, 2):
        try:
            found.append(float(function(first, second)))
        except Exception as error:
            error.add_note(
                f"distance= was called with {first!r:.80} and {second!r:.80}. It gets two classes "
                "if every answer has one tick, and otherwise two frozensets. Classes read from a "
                "file are text: convert them with float()."
            )
            raise
        if not 0 <= found[-1] < np.inf:
            raise ValueError(
                f"distance= gave {found[-1]} for {first!r:.80} and {second!r:.80}. It must give a "
                "finite number that is not negative, whichever comes first."
            )
    return TableDistance(sets.of_answer, squareform(found))


class SquaredDistance:
    """The squared difference of two numbers. On mid-ranks it is Krippendorff's ordinal one."""

    exact = True

    def __init__(self, points: Array) -> None:
        self.codes = points - points[0]

    def between(self, first: Array, second: Array) -> Array:
        return (first - second) ** 2

    def totals(self, codes: Array, offsets: Array) -> Array:
        run, counts = owners(offsets), np.diff(offsets)
        squares = (codes - (np.bincount(run, codes) / counts)[run]) ** 2
        return counts[run] * squares + np.bincount(run, squares)[run]


class TableDistance:
    """Any distance among few distinct answers."""

    exact = True

    def __init__(self, codes: Array, table: Array) -> None:
        self.codes, self.table = codes, table

    def between(self, first: Array, second: Array) -> Array:
        return self.table.take(first * len(self.table) + second)

    def totals(self, codes: Array, offsets: Array) -> Array:
        run, width = owners(offsets).astype(np.int64), len(self.table)
        totals, n_runs, step = np.empty(len(codes)), len(offsets) - 1, _AT_ONCE // width
        for start in range(0, n_runs, step):
            stop = min(start + step, n_runs)
            part = slice(offsets[start], offsets[stop])
            cell = (run[part] - start) * width + codes[part]
            counts = np.bincount(cell, minlength=(stop - start) * width).reshape(-1, width)
            totals[part] = (counts.astype(float) @ self.table).take(cell)
        return totals


class OverlapDistance:
    """One minus a similarity, among too many distinct sets for a table."""

    def __init__(self, sets: DistinctSets, similarity: Similarity) -> None:
        self.sets, self.similarity = sets, similarity
        self.codes, self.exact = sets.of_answer, True

    def between(self, first: Array, second: Array) -> Array:
        return 1 - self.sets.compare(self.similarity, first, second)

    def totals(self, codes: Array, offsets: Array) -> Array:
        run = owners(offsets).astype(np.int64)
        count = np.diff(offsets)[run]
        row, keys = pd.factorize(run * len(self.sets) + codes)
        weight = np.bincount(row).astype(float)
        if self.similarity is exact:
            return count - weight[row]
        # Each run gets its own copy of the classes, so that sets overlap only within a run.
        row_run, row_set = np.divmod(keys, len(self.sets))
        sets = self.sets.matrix[row_set]
        column, _ = pd.factorize(row_run[owners(sets.indptr)] * sets.shape[1] + sets.indices)
        shape = (len(keys), column.max(initial=0) + 1)
        apart = sparse.csr_array((sets.data, column, sets.indptr), shape=shape)
        apart.sort_indices()
        sums = overlap_sums(apart, weight, self.similarity)
        if sums is None:
            self.exact = False
            return self._sampled_means(codes, run, offsets[run], count) * (count - 1)
        return count - (sums + weight)[row]

    def _sampled_means(self, codes: Array, run: Array, start: Array, count: Array) -> Array:
        """Seat each run at a round table at random, and compare neighbours."""
        order = np.argsort(run + np.random.default_rng(0).random(len(codes)) / 2)
        seated, seat = codes[order], np.arange(len(codes)) - start
        n_rounds = max(2, _SAMPLED_PAIRS // len(codes))
        means = np.empty(len(codes))
        neighbours = (start + (seat + 1 + turn % (count - 1)) % count for turn in range(n_rounds))
        means[order] = sum(self.between(seated, seated[each]) for each in neighbours) / n_rounds
        return means
