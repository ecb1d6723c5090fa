"""Distances between whole answers: two sets, two points of a scale, or the user's function."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import squareform

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers, Array, owners
from crowdsets._engine.hashing import mix, numbered, set_keys
from crowdsets.metrics._boxes import Boxes, Disagreement
from crowdsets.metrics._inputs import has_offers, is_single_choice, scale_points
from crowdsets.metrics._overlaps import Similarity, exact, jaccard, masi, overlap_sums

DistanceLike = str | Callable[[Any, Any], float]

SIMILARITIES = {"masi": masi, "jaccard": jaccard, "exact": exact, "nominal": exact}
SCALES = ("ordinal", "interval")

_MAX_TABLE_SETS = 2048  # all the sets of 11 classes
_CROWDED = 80  # up to so many answers on an item, listing its pairs is the quickest way
_AT_ONCE = 2**18
_SAMPLED_PAIRS = 4 * 10**6


@dataclass(eq=False)
class Distance(ABC):
    """Compares answers by their codes. `exact` turns false once it has sampled pairs."""

    answers: Answers
    codes: Array
    exact = True

    @abstractmethod
    def between(self, first: Array, second: Array) -> Array:
        """The distance of each code in `first` to the one at the same place in `second`."""

    @abstractmethod
    def totals(self, codes: Array) -> Array:
        """For each code of a matrix, its total distance to the others in its row."""

    def observed(self) -> Array:
        """For each item, the sum of each answer's mean distance to the item's other answers."""
        counts = self.answers.per_item()
        totals = np.empty(len(counts))
        for count, items in pd.Series(counts).groupby(counts).indices.items():
            pairs = np.triu_indices(min(count, _CROWDED), 1)
            for batch in np.array_split(items, 1 + (len(items) - 1) * len(pairs[0]) // _AT_ONCE):
                codes = self.codes[self.answers.item_ptr[batch, None] + np.arange(count)]
                if count > _CROWDED:
                    totals[batch] = self.totals(codes).sum(axis=1)
                else:
                    apart = self.between(codes.take(pairs[0], 1), codes.take(pairs[1], 1))
                    totals[batch] = apart @ np.full(apart.shape[1], 2.0)
        return totals / (counts - 1)

    def expected(self) -> Array:
        """Each item's part of the sum of each answer's mean distance to all other answers."""
        means = self.totals(self.codes[None])[0] / (len(self.codes) - 1)
        return np.add.reduceat(2 * means - means.mean(), self.answers.item_ptr[:-1])

    def by_item(self) -> Disagreement:
        return Disagreement(self.observed(), self.expected())


class SquaredDistance(Distance):
    """The squared difference of two numbers. On mid-ranks it is Krippendorff's ordinal one."""

    def between(self, first: Array, second: Array) -> Array:
        return (first - second) ** 2

    def totals(self, codes: Array) -> Array:
        squares = (codes - codes.mean(axis=1, keepdims=True)) ** 2
        return codes.shape[1] * squares + squares.sum(axis=1, keepdims=True)


@dataclass(eq=False)
class TableDistance(Distance):
    """Any distance among few distinct answers."""

    table: Array

    def between(self, first: Array, second: Array) -> Array:
        return self.table.take(first * len(self.table) + second)

    def totals(self, codes: Array) -> Array:
        cell = np.arange(len(codes))[:, None] * len(self.table) + codes
        counts = np.bincount(cell.ravel(), minlength=len(codes) * len(self.table))
        return (counts.reshape(len(codes), -1) @ self.table).take(cell)


class OverlapDistance(Distance):
    """One minus a similarity, among too many distinct sets for a table."""

    def __init__(self, answers: Answers, codes: Array, sets: Any, similarity: Similarity) -> None:
        super().__init__(answers, codes)
        self.sets, self.similarity = sets, similarity
        self.sizes = np.diff(sets.indptr).astype(np.int32)
        self.bits, n_words = None, -(-answers.n_classes // 64)
        if n_words <= 4 + 2 * self.sizes.mean():  # a bit for each class takes little more room
            word, bit = np.divmod(sets.indices, 64)
            self.bits = np.zeros((n_words, len(self.sizes)), dtype=np.uint64)
            np.add.at(self.bits, (word, owners(sets.indptr)), 1 << bit.astype(np.uint64))

    def between(self, first: Array, second: Array) -> Array:
        if self.bits is None:
            both = self.sets[first.ravel()] * self.sets[second.ravel()]
            shared = np.diff(both.indptr).reshape(first.shape)
        else:
            shared = np.zeros(first.shape, dtype=np.int32)
            for word in self.bits:
                shared += np.bitwise_count(word[first] & word[second])
        return 1 - self.similarity(shared, self.sizes[first], self.sizes[second])

    def totals(self, codes: Array) -> Array:
        n_sets, n_classes = self.sets.shape
        cell, keys = pd.factorize((np.arange(len(codes))[:, None] * n_sets + codes).ravel())
        sums = weight = np.bincount(cell).astype(float)
        if self.similarity is not exact:
            # Each row gets its own copy of the classes, so that sets overlap only within a row.
            row, sets = keys // n_sets, self.sets[keys % n_sets]
            boxes = row[owners(sets.indptr)] * n_classes + sets.indices
            column, used = pd.factorize(boxes, sort=True)
            apart = sparse.csr_array((sets.data, column, sets.indptr), (len(keys), len(used)))
            others = overlap_sums(apart, weight, self.similarity, codes.size / len(self.codes))
            if others is None:
                return self._sampled_totals(codes)
            sums = weight + others
        return codes.shape[1] - sums[cell].reshape(codes.shape)

    def _sampled_totals(self, codes: Array) -> Array:
        """Seat each row at a round table at random, and compare neighbours."""
        self.exact, n_others = False, codes.shape[1] - 1
        order = np.random.default_rng(0).random(codes.shape).argsort()
        seated, totals = np.take_along_axis(codes, order, 1), np.empty(codes.shape)
        turns = range(1, 1 + min(n_others, max(2, _SAMPLED_PAIRS // len(self.codes))))
        found = sum(self.between(seated, np.roll(seated, -turn, 1)) for turn in turns)
        np.put_along_axis(totals, order, found * n_others / len(turns), 1)
        return totals


def make_measure(
    distance: DistanceLike, answers: Answers, source: Annotations
) -> tuple[str, Distance | Boxes]:
    """The distance on `answers`, which are some of the items of `source`, and its name.

    Sets that were chosen from different boxes are compared box by box.
    """
    if callable(distance):
        return "custom", _from_function(distance, answers, source.classes)
    if (name := str(distance).lower()) in SCALES:
        points = scale_points(answers, source, f"distance={name!r}")
        points = pd.Series(points).rank().to_numpy() if name == "ordinal" else points
        return name, SquaredDistance(answers, points - points[0])
    if name not in SIMILARITIES:
        known = ", ".join(map(repr, (*SIMILARITIES, *SCALES)))
        raise ValueError(f"distance must be {known} or a function; got {distance!r}.")
    if has_offers(answers):
        return "box", Boxes(answers, by_answer=True, pool_rare=True)
    return name, set_distance(answers, SIMILARITIES[name])


def _distinct_sets(answers: Answers) -> tuple[Array, sparse.csr_array]:
    """A code for each answer, and the ticks of each code."""
    keys = set_keys(mix(np.arange(answers.n_classes))[answers.tick], answers.tick_ptr)
    codes, example = numbered(keys)
    return codes, answers.tick_matrix()[example].astype(np.float32)


def set_distance(answers: Answers, similarity: Similarity) -> Distance:
    codes, sets = _distinct_sets(answers)
    if len(sizes := np.diff(sets.indptr).astype(np.int32)) > _MAX_TABLE_SETS:
        return OverlapDistance(answers, codes, sets, similarity)
    shared = (sets @ sets.T).toarray().astype(np.int32)
    return TableDistance(answers, codes, 1.0 - similarity(shared, sizes[:, None], sizes))


def _from_function(function: Callable, answers: Answers, classes: Array) -> Distance:
    """Call the function once on each pair of distinct answers."""
    (codes, sets), single = _distinct_sets(answers), is_single_choice(answers)
    if has_offers(answers) and not single:
        raise ValueError(
            "A function of two sets cannot tell a box that was not shown from one that was left "
            "empty. Leave out distance=, and the boxes that both were shown are compared."
        )
    if sets.shape[0] > _MAX_TABLE_SETS:
        raise ValueError(
            f"The answers hold {sets.shape[0]:,} distinct values, and a function as distance= "
            f"takes up to {_MAX_TABLE_SETS:,}. Use a named distance, which has no such limit."
        )
    ticks = [classes[each].tolist() for each in np.split(sets.indices, sets.indptr[1:-1])]
    found = []
    for first, second in combinations([t[0] if single else frozenset(t) for t in ticks], 2):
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
    return TableDistance(answers, codes, squareform(found))
