"""Dawid and Skene's confusion matrix per annotator. A set is one answer, shared by its ticks."""

from dataclasses import dataclass

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.priors import estimate, normalised
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import Statistic, Tables

PAIRS = Statistic("pair", "share")


@dataclass(frozen=True, eq=False)
class Matrix(AnnotatorModel):
    """Under a fixed Dirichlet prior."""

    pseudo: Array  # ticked x 1 x states
    variational: bool = False
    power: float = 1.0  # of the likelihood
    statistics = (PAIRS,)

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        ticks = np.maximum(counts[PAIRS], 0).swapaxes(0, 1)
        log_p, penalty = estimate(ticks, self.pseudo, self.variational)
        log_p *= self.power
        return {PAIRS: np.ascontiguousarray(log_p.swapaxes(0, 1))}, self.power * penalty

    def matrices(self, counts: Tables) -> Array:
        """Annotators x true x ticked classes."""
        return normalised(counts[PAIRS].swapaxes(0, 1) + self.pseudo).transpose(1, 2, 0)
