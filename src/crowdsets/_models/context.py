"""All that bears on an item apart from which boxes were ticked: who answered, and how surely."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import entries
from crowdsets._models.confidence import ConfidenceCurve
from crowdsets._models.mixes import Mixes


def _alike_on_item(answers: Answers, likeness: sparse.csr_array) -> Array:
    """For each answer, the summed likeness of its annotator to the others on its item."""
    column, n = np.minimum(answers.annotator, likeness.shape[0] - 1), likeness.shape[0]
    present = sparse.csr_array(
        (np.ones(len(column)), column, answers.item_ptr), (answers.n_items, n)
    )
    small = max(answers.n_items, n) * n <= 4 * len(column)
    return entries(present @ (likeness.toarray() if small else likeness), answers.items(), column)


@dataclass(frozen=True, eq=False)
class AnswerWeights:
    """What each answer counts for. Arrays have a last row, and column, for newcomers."""

    confidence: ConfidenceCurve | None = None
    likeness: sparse.csr_array | None = None  # annotators x annotators: 1 for copies
    novelty: Array | None = None  # the part of what each annotator says that the prior does not
    copy_power: float = 1.0  # how far the likeness is believed
    size_power: float = 0.0  # how far a larger set means more doubt
    size_scale: float = 1.0  # keeps the mean weight of sizes at 1

    def once(self, block: Block) -> Array | None:
        """Weights by which copies count as one."""
        answers, likeness = block.answers, self.likeness
        once = None if self.novelty is None else self.novelty.take(answers.annotator, mode="clip")
        if likeness is not None and likeness.nnz and answers.n_answers:
            shared = block.cached(
                "shared", self, lambda: (1 + _alike_on_item(answers, likeness)) ** -self.copy_power
            )
            once = shared if once is None else once * shared
        return once

    def __call__(self, block: Block) -> Block:
        factors = [self.once(block)]
        if (curve := self.confidence) and block.answers.confidence is not None:
            factors.append(block.cached("confidence", curve, lambda: curve(block.answers)))
        if self.size_power:
            sizes = np.maximum(np.arange(block.answers.n_classes + 1), 1)
            factors.append((self.size_scale * sizes**-self.size_power)[block.layout.sizes])
        weights = None
        for factor in (factor for factor in factors if factor is not None):
            weights = factor if weights is None else weights * factor
        return block.but(weights=weights)


@dataclass(frozen=True, eq=False)
class Context:
    """Without its parts, every answer counts in full and all items have the same prior."""

    weights: AnswerWeights = AnswerWeights()
    mixes: Mixes | None = None
    dependence: float = 0.0  # evidence from many answers on a box is divided by 1 plus this

    def __call__(self, block: Block) -> Block:
        """The block with the weights, offset and temper that the models heed."""
        weighted, temper = self.weights(block), None
        if self.dependence:
            others = 1 - 1 / np.maximum(block.shown(), 1)
            temper = 1 / (1 + self.dependence * others)
        mixes = self.mixes
        offset = mixes and block.cached_array("offset", mixes, lambda: mixes.offset(block))
        return weighted.but(offset=offset, temper=temper)
