"""What each answer counts for: by its confidence, its size and its copies."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, gather, owners
from crowdsets._engine.blocks import Block
from crowdsets._fit.confidence import ConfidenceCurve


def _alike_on_item(answers: Answers, likeness: sparse.csr_array) -> Array:
    """For each answer, the summed likeness of its annotator to the others on its item."""
    n, items = likeness.shape[0], answers.items()
    column = np.minimum(answers.annotator, n - 1)
    if max(answers.n_items, n) * n <= 4 * len(column):
        present = np.ones(len(column)), column, answers.item_ptr
        return (sparse.csr_array(present, (answers.n_items, n)) @ likeness.toarray())[items, column]
    # Each pair is looked for from the side that has fewer partners, since some have very many.
    pairs, rank = sparse.coo_array(likeness), np.diff(likeness.indptr) * np.int64(n) + np.arange(n)
    up = rank[pairs.row] < rank[pairs.col]
    upward = sparse.csr_array((pairs.data[up], (pairs.row[up], pairs.col[up])), (n, n))
    offsets, partners = gather(upward.indptr, column)
    own, keys = owners(offsets), items * np.int64(n) + column
    order, wanted = (
        np.argsort(keys, kind="stable"),
        items[own] * np.int64(n) + upward.indices[partners],
    )
    other = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    values = upward.data[partners] * (keys[other] == wanted)
    return np.bincount(own, values, len(keys)) + np.bincount(other, values, len(keys))


@dataclass(frozen=True, eq=False)
class AnswerWeights:
    """A product of factors, each 1 where it is None. A last row and column serve newcomers."""

    confidence: ConfidenceCurve | None = None
    by_size: Array | None = None  # for answers of 0, 1, ... ticks
    by_annotator: Array | None = None
    likeness: sparse.csr_array | None = None  # annotators x annotators: 1 for copies
    copy_power: float = 1.0  # of one over an answer's summed likeness to all on its item

    def _product(self, block: Block) -> Array | None:
        answers, factors = block.answers, []
        if self.confidence and answers.confidence is not None:
            factors.append(self.confidence(answers))
        if self.by_size is not None:
            factors.append(self.by_size.take(block.layout.sizes, mode="clip"))
        if self.by_annotator is not None:
            factors.append(self.by_annotator.take(answers.annotator, mode="clip"))
        if self.likeness is not None and self.likeness.nnz and answers.n_answers:
            factors.append((1 + _alike_on_item(answers, self.likeness)) ** -self.copy_power)
        return reduce(np.multiply, factors) if factors else None

    def __call__(self, block: Block) -> Block:
        return block.weighted(block.cached("weights", self, partial(self._product, block)))
