"""A fitted model: a plain value of arrays and settings, which predicts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.protocols import Rates
from crowdsets._models.model import Model
from crowdsets._models.targets import Target
from crowdsets._selection.agreement import keep_agreement


@dataclass(frozen=True)
class Temperature:
    """How much an item's log-posterior is flattened, by its number of answers.

    Answers on one item share their mistakes, so each further one says less than the model thinks.
    And a whole crowd can be wrong, so the `hedge` takes more from the highest odds.
    """

    growth: float = 0.0
    scale: float = 1.0
    hedge: float = 0.0

    def __call__(self, n_answers: Array) -> tuple[Array, Array]:
        """Each item's temperature and hedge. Without answers it keeps the prior."""
        counts = np.arange(1, n_answers.max(initial=0) + 1)
        by_count = np.append(1.0, self.scale * (1.0 + counts) ** self.growth)
        return by_count[n_answers], self.hedge * (n_answers > 0)


@dataclass(frozen=True, eq=False)
class Fitted:
    """Its members' probabilities add: each decides some of the labels, or one decides all."""

    name: str
    target: Target
    members: tuple[Model, ...]
    prior: Array
    temperature: Temperature = Temperature()
    bounds: tuple[float, ...] = ()
    converged: bool = True

    def rates(self) -> Rates | None:
        """The hit and false-tick rates, if those are the parameters."""
        return self.members[0].rates()

    def posterior(self, block: Block) -> Array:
        """The members' own probabilities for a block's items, from their answers alone."""
        width = max(table.shape[-1] for table in self.members[0].tables.values())
        parts = [
            reduce(np.add, (member.posterior(piece) for member in self.members))
            for piece in block.pieces(width)
        ]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def proba(self, block: Block, soften: bool = True) -> Array:
        """The calibrated probabilities. Unless softened, they serve only to decide by."""
        proba = posterior = self.posterior(block)
        if self.temperature == Temperature():
            return posterior
        if soften:
            proba = self.target.soften(posterior, self.prior)(*self.temperature(block.n_answers))
        return keep_agreement(proba, posterior, self.prior, self.target.multilabel, block)
