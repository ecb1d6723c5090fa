"""What each answer counts for: by its confidence, its size and its copies."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import entries
from crowdsets._fit.confidence import ConfidenceCurve


def _alike_on_item(answers: Answers, likeness: sparse.csr_array) -> Array:
    """For each answer, the summed likeness of its annotator to the others on its item."""
    column, n = np.minimum(answers.annotator, likeness.shape[0] - 1), likeness.shape[0]
    present = sparse.csr_array(
        (np.ones(len(column)), column, answers.item_ptr), (answers.n_items, n)
    )
    small = max(answers.n_items, n) * n <= 4 * len(column)
    product, alike = present @ (likeness.toarray() if small else likeness), np.zeros(len(column))
    some = np.flatnonzero(np.diff(likeness.indptr)[column])
    alike[some] = entries(product, answers.items()[some], column[some])
    return alike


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
