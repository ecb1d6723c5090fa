"""Predicting each answer from its item's other answers, on one scale for every aggregator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.leave_one_out import LeaveOneOut
from crowdsets._engine.protocols import Rates
from crowdsets._models.targets import Target

WORKING_COPIES = 4  # of answers x classes, by which pieces are kept small enough for the cache


@dataclass(frozen=True, eq=False)
class Scorer:
    """An aggregator gives its `belief` about the truth, and the rates at which boxes are ticked."""

    target: Target
    belief: Callable[[Block], Array]
    rates: Rates
    single: float  # see `Target.answer_log_proba`

    def __call__(self, block: Block) -> Array:
        """For each item, the summed log-probability of each of its answers given the others."""
        scores = []
        for others in LeaveOneOut(block.answers).pieces(WORKING_COPIES * block.shape[1]):
            belief = self.belief(others)
            each = self.target.answer_log_proba(others.left_out, self.rates, self.single, belief)
            scores.append(np.bincount(others.items, each, others.answers.n_items))
        return np.concatenate(scores)
