"""The similarity of two sets of ticks, which is one minus their distance."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from crowdsets._engine.answers import Answers, Array, owners
from crowdsets._engine.hashing import mix, set_keys

# From the number of shared ticks and the two sets' sizes.
Similarity = Callable[[Array, Array, Array], Array]

_WORDS_AT_ONCE = 2**19


def jaccard(shared: Array, first: Array, second: Array) -> Array:
    """Intersection over union; 1 for two empty sets."""
    union = first + second - shared
    return np.where(union == 0, 1.0, shared / np.maximum(union, 1))


def masi(shared: Array, first: Array, second: Array) -> Array:
    """Jaccard times 1 for equal sets, 2/3 if one holds the other, and otherwise 1/3."""
    return jaccard(shared, first, second) * (1.0 + (shared == first) + (shared == second)) / 3


def exact(shared: Array, first: Array, second: Array) -> Array:
    """1 for equal sets, otherwise 0."""
    return ((shared == first) & (shared == second)).astype(float)


class DistinctSets:
    """The distinct sets among some answers, numbered, and ways to compare them by number."""

    def __init__(self, answers: Answers) -> None:
        keys = set_keys(mix(np.arange(answers.n_classes))[answers.tick], answers.tick_ptr)
        self.of_answer, distinct = pd.factorize(keys)
        example = np.empty(len(distinct), dtype=np.int64)
        example[self.of_answer] = np.arange(answers.n_answers)
        self.matrix = answers.tick_matrix()[example].astype(np.int32)
        self.sizes = np.diff(self.matrix.indptr).astype(np.int32)

    def __len__(self) -> int:
        return len(self.sizes)

    def table(self, similarity: Similarity) -> Array:
        """The similarity of every set to every set."""
        shared = (self.matrix @ self.matrix.T).toarray()
        return similarity(shared, self.sizes[:, None], self.sizes)

    def compare(self, similarity: Similarity, first: Array, second: Array) -> Array:
        """The similarity of each set in `first` to the set at the same place in `second`."""
        step = max(1, _WORDS_AT_ONCE * len(self) // self.matrix.nnz)
        shared = [
            self._shared(first.ravel()[start : start + step], second.ravel()[start : start + step])
            for start in range(0, first.size, step)
        ]
        counts = np.concatenate(shared).reshape(first.shape)
        return similarity(counts, self.sizes[first], self.sizes[second])

    def _shared(self, first: Array, second: Array) -> Array:
        if self._bits is None:
            return np.diff(self.matrix[first].multiply(self.matrix[second]).indptr)
        shared = np.zeros(len(first), dtype=np.int32)
        for word in self._bits:
            shared += np.bitwise_count(word[first] & word[second])
        return shared

    @cached_property
    def _bits(self) -> Array | None:
        """Words x sets, a bit for each class; None if that would take far more room than ticks."""
        n_words = -(-self.matrix.shape[1] // 64)
        if n_words > 4 + 2 * self.sizes.mean():
            return None
        word, bit = np.divmod(self.matrix.indices, 64)
        bits = np.zeros((n_words, len(self)), dtype=np.uint64)
        np.add.at(bits, (word, owners(self.matrix.indptr)), np.uint64(1) << bit.astype(np.uint64))
        return bits
