"""The last step of a prediction: the model's probabilities, averaged with the vote's."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import row_sums
from crowdsets._engine.votes import even_shares, weighted_shares
from crowdsets._models.defaults import EVIDENCE, WEAK


def vote_share(n_checked: float) -> float:
    """How far a fit must keep to the vote, since too few answers have another to check them."""
    return float(np.exp(-n_checked / EVIDENCE))


@dataclass(frozen=True, eq=False)
class Blend(ABC):
    trust: float  # the model's share, given enough checked answers
    n_checked: float

    def tempered(self, block: Block) -> Block:
        """The block as the model is to see it."""
        return block

    @abstractmethod
    def vote(self, block: Block) -> tuple[Array, Array]:
        """The vote's probabilities, and where there is a vote: both broadcast to the block."""

    def __call__(self, proba: Array, block: Block) -> Array:
        """It overwrites `proba`."""
        vote, cast = self.vote(block)
        vote -= proba
        vote *= (1 - self.trust * (1 - vote_share(self.n_checked))) * cast
        return np.add(proba, vote, out=proba)

    def share_of(self, n_checked: float) -> float:
        """The weight of a batch with so many checked answers."""
        return n_checked / (self.n_checked + n_checked + 1e-9)

    def plus(self, batch: Self) -> Self:
        """The mean of this and a batch's, by their checked answers."""
        total, share = self.n_checked + batch.n_checked, self.share_of(batch.n_checked)
        pairs = {f.name: (vars(self)[f.name], vars(batch)[f.name]) for f in fields(self)}
        means = {name: old + share * (new - old) for name, (old, new) in pairs.items()}
        return replace(self, **means | {"n_checked": total})


@dataclass(frozen=True, eq=False)
class ClassBlend(Blend):
    growth: float  # the log-posterior of n answers is divided by (1 + n) to this power
    tick_rate: float
    mean_size: float  # the vote's power, or large sets would make it flat

    def tempered(self, block: Block) -> Block:
        return block.but(temper=(1 + np.maximum(block.total_weight(), 0)) ** -self.growth)

    def vote(self, block: Block) -> tuple[Array, Array]:
        """With half an answer that is spread over the possible classes."""
        vote, total = weighted_shares(block, self.tick_rate), np.maximum(block.total_weight(), 0)
        vote *= WEAK * total
        vote += even_shares(block) if block.answers.offers else 1 / block.shape[1]
        if self.mean_size > 1:
            vote **= self.mean_size
        return np.multiply(vote, 1 / row_sums(vote)[:, None], out=vote), block.n_answers[
            :, None
        ] > 0


@dataclass(frozen=True, eq=False)
class LabelBlend(Blend):
    lenience: float  # the votes that a tick has, against one for a blank
    sharpness: float  # the power of the vote's odds
    shares: Array  # of each label in the vote

    def vote(self, block: Block) -> tuple[Array, Array]:
        """With half an answer that ticks at the crowd's rates."""
        ticks, shown = block.votes(), block.shown()
        total = (self.lenience - 1) * ticks + (shown + 1 / WEAK)
        ticks *= self.lenience
        ticks += self.shares / WEAK
        against = np.maximum(np.divide(total, ticks, out=ticks) - 1, 0, out=ticks)
        against **= self.sharpness
        return 1 / (1 + against), shown > 1e-9
