"""One measure of how far a model is to be doubted, and what that does to its probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import row_maxima
from crowdsets._fit import moments
from crowdsets._fit.vote import Vote
from crowdsets._models.constants import (
    FAINT,
    HALF_VOTE,
    LEAST_VARIANCE,
    LEAST_VOTE,
    TYPICAL_CORRELATION,
)


def doubt_moments(
    sample: Block, proba: Array, rates: Rates, usual: tuple[Array, Array], multilabel: bool
) -> Sums:
    """Of the errors given the truth, and of the ticks beyond the `usual` own and crowd's rates."""
    states = [(proba, rates.hit), *[(1 - proba, rates.false_tick)] * multilabel]
    return {
        "errors": moments.of_boxes(sample, states, LEAST_VARIANCE),
        "beyond_own": moments.of_boxes(sample, [(1.0, usual[0])]),
        "beyond_crowd": moments.of_boxes(sample, [(1.0, usual[1])]),
    }


def doubt(sums: Sums) -> float:
    """0 where the model surely fits. It grows as errors may go together, or agreement is faint."""
    shared, error = moments.correlation(sums["errors"])
    agreement, noise = min(moments.correlation(sums[k]) for k in ("beyond_own", "beyond_crowd"))
    together = max(shared + 2 * error, 0) / TYPICAL_CORRELATION
    return float(together**2 + (FAINT * max(noise, error) / max(agreement, 1e-9)) ** 2)


class Calibration(Protocol):
    """From a model's scores to the probabilities that are given. Blocks carry their weights."""

    vote_share: float

    def damping(self, block: Block) -> Array | None:
        """Items x (columns or 1): a factor on the evidence."""
        return None

    def temper(self, block: Block) -> Array | None:
        """Items x (columns or 1): a factor on the scores."""

    def vote(self, block: Block) -> Array:
        """The probabilities that get the share `vote_share`."""


@dataclass(frozen=True, eq=False)
class Doubt(Calibration):
    """The scores are softened, more so with more answers, and the result averaged with the vote."""

    softening: float
    vote_share: float
    smoothed: Vote

    @classmethod
    def of(cls, doubt: float, vote: Vote) -> Self:
        share = LEAST_VOTE + (1 - LEAST_VOTE) * doubt / (doubt + HALF_VOTE)
        return cls(doubt / (doubt + 1), share, vote)

    def temper(self, block: Block) -> Array:
        return 1 / (1 + self.softening * np.maximum(row_maxima(block.shown()), 0))[:, None]

    def vote(self, block: Block) -> Array:
        return self.smoothed(block)
