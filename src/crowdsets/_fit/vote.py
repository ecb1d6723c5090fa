"""The smoothed vote: where a fit starts, what doubt falls back on, and what gold corrects."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import Statistic
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import even_shares, only_possible
from crowdsets._fit.weights import AnswerWeights
from crowdsets._models.targets import Target

TICK, SHOWN = Statistic("tick"), Statistic("shown")


@dataclass(frozen=True, eq=False)
class Vote:
    """The shares of an item's weighted ticks, with a fraction of an answer added."""

    size: float  # one class: the mean ticks in an answer, since large sets make the shares flat
    rates: Array | None  # several labels: the crowd's share of ticks on each
    unshown: float = 0.0  # one class: the votes of a box that an answer was not shown
    smoothing: float = 0.5  # answers
    heard: Array | None = None  # see `heard_boxes`

    @classmethod
    def of(cls, summary: Summary, target: Target) -> Self:
        if target.multilabel:
            return cls(1.0, (summary.by_class + 0.5) / (summary.shown_by_class + 1))
        size = max(summary.by_class.sum() / max(summary.n_answers, 1), 1.0)
        return cls(size, None, summary.tick_rate)

    def _of_labels(self, block: Block, rates: Array) -> Array:
        if self.heard is None:
            ticks, shown = block.votes(), block.shown()
        else:  # a tick is worth as much as its annotator's best box
            tick = np.broadcast_to(self.heard.max(axis=1, keepdims=True), self.heard.shape)
            ticks = block.evidence({TICK: tick})
            shown = block.evidence({SHOWN: self.heard, TICK: tick - self.heard})
        ticks += self.smoothing * rates
        return np.multiply(ticks, 1 / (np.maximum(shown, 0) + self.smoothing), out=ticks)

    def __call__(self, block: Block) -> Array:
        """Items x columns."""
        if self.rates is not None:
            return only_possible(self._of_labels(block, self.rates), block)
        votes = np.maximum(votes := block.votes(), 0, out=votes)
        even: Array | float = 1 / block.shape[1]
        if block.answers.offers:
            hidden = np.maximum(block.total_weight() - block.shown(), 0)
            votes += only_possible(self.unshown * hidden, block)
            even = even_shares(block)
        votes += self.size * self.smoothing * even
        if self.size > 1:
            votes *= 1 / row_sums(votes)[:, None]
            votes **= self.size
        return np.multiply(votes, 1 / row_sums(votes)[:, None], out=votes)


@dataclass(frozen=True, eq=False)
class SharpVote:
    """The weighted vote, raised to a power."""

    target: Target
    weights: AnswerWeights
    vote: Vote
    power: int

    def _proba(self, block: Block) -> Array:
        proba = self.vote(self.weights(block))
        return self.target.sharpened(proba, self.power) if self.power > 1 else proba

    def __call__(self, block: Block) -> Array:
        return block.cached_array("scores", self, lambda: self._proba(block))
