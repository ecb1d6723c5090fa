"""What each answer counts for: by its confidence, its size and its copies."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, gather, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.priors import normalised
from crowdsets._engine.rows import TINY
from crowdsets._models.constants import FEW

LEVELS = 32  # the resolution of the ranks


@dataclass(frozen=True, eq=False)
class ConfidenceCurve:
    """An answer weighs 1 + slope x its confidence's rank among its annotator's, from -1 to 1.

    So any scale will do, a missing confidence weighs 1, and so does a constant one. The slope,
    from 0 to 1, is the rise in agreement with the item's other answers from the lowest rank to the
    highest, over the usual agreement. So no answer confirms itself. Each annotator's ranks and
    slope are shrunk towards the crowd's, which have a last row.
    """

    knots: Array  # the quantiles between the levels
    ranks: Array  # annotators x levels, from -1 to 1
    slopes: Array

    @classmethod
    def fit(cls, data: Data, sample: Answers, tick_rate: float) -> Self | None:
        """`tick_rate` is the share of all boxes that got a tick."""
        given = np.empty(0) if sample.confidence is None else sample.confidence
        if not len(given := given[np.isfinite(given)]):
            return None
        knots = np.quantile(given, np.arange(1, LEVELS) / LEVELS, method="inverted_cdf")
        curve = cls(knots, np.zeros((1, LEVELS)), np.zeros(1))
        sums = data.sum(curve._usual, tick_rate)
        used = np.vstack([sums["levels"], np.zeros(LEVELS)])
        used = normalised((used + FEW * normalised(used.sum(axis=0))).T).T
        curve = replace(curve, ranks=2 * used.cumsum(axis=1) - used - 1)
        n_checked = sums["checked"].sum() + 2
        usual = sums["agreement"] + FEW * sums["agreement"].sum() / n_checked
        sums = data.sum(curve._rise, tick_rate, usual / (sums["checked"] + FEW))
        rise, spread = (np.append(sums[name], 0) for name in ("rise", "spread"))
        noise = sums["noise"] / n_checked + 1e-9
        crowd, prior = rise.sum() / (spread.sum() + noise), FEW * noise
        return replace(curve, slopes=((rise + prior * crowd) / (spread + prior)).clip(0, 1))

    def _levels(self, answers: Answers) -> tuple[Array, Array]:
        """Which answers have a confidence, and its level."""
        if answers.confidence is None:
            return np.arange(0), np.arange(0)
        values = answers.confidence[given := np.flatnonzero(np.isfinite(answers.confidence))]
        below, above = (self.knots.searchsorted(values, side) for side in ("left", "right"))
        return given, (below + above) // 2

    def _rank(self, answers: Answers) -> Array:
        rank, (given, level) = np.zeros(answers.n_answers), self._levels(answers)
        rank[given] = self.ranks[np.minimum(answers.annotator[given], len(self.ranks) - 1), level]
        return rank

    def _usual(self, block: Block, tick_rate: float) -> Sums:
        who, m = block.answers.annotator, block.answers.n_annotators
        given, level = self._levels(block.answers)
        agreement, checked = _agreement(block, tick_rate)
        levels = np.bincount(who[given] * LEVELS + level, block.answer_copies()[given], m * LEVELS)
        return {
            "levels": levels.reshape(m, LEVELS),
            "checked": np.bincount(who, checked, m),
            "agreement": np.bincount(who, checked * agreement, m),
        }

    def _rise(self, block: Block, tick_rate: float, usual: Array) -> Sums:
        who, m = block.answers.annotator, block.answers.n_annotators
        agreement, checked = _agreement(block, tick_rate)
        lever, excess = self._rank(block.answers) / 2 * usual[who], agreement - usual[who]
        return {
            "rise": np.bincount(who, checked * lever * excess, m),
            "spread": np.bincount(who, checked * lever**2, m),
            "noise": checked @ excess**2,
        }

    def __call__(self, answers: Answers) -> Array:
        """Each answer's weight."""
        return 1 + self.slopes.take(answers.annotator, mode="clip") * self._rank(answers)


def _agreement(block: Block, rate: float) -> tuple[Array, Array]:
    """The regression of the others' ticks on each answer's own, and whether there are others."""
    votes, others = block.votes(), block.shown() - 1
    ticked, blank = ((votes - own - rate * others) / np.maximum(others, 1) for own in (1, 0))
    along = block.per_answer((1 - rate) * ticked + rate * blank, "tick")
    along -= rate * block.per_answer(blank, "shown")
    size, n_shown = block.layout.sizes, block.layout.n_shown
    length = size * (1 - rate) ** 2 + (n_shown - size) * rate**2
    checked = np.repeat(block.n_answers > 1, block.n_answers) * block.answer_copies()
    return along / (length + TINY), checked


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
    order = np.argsort(keys, kind="stable")
    wanted = items[own] * np.int64(n) + upward.indices[partners]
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
