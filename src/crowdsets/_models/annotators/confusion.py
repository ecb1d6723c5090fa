"""Which wrong classes get ticked, as a factor on a model that takes them as equally likely."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.priors import USUAL_STRENGTH, estimate, fit_strength, normalised
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import Statistic, Tables


@dataclass(frozen=True, eq=False)
class Confusion(AnnotatorModel):
    """The crowd's matrix is shrunk towards even mistakes, and any annotator's own towards that."""

    personal: bool  # whether each annotator has a matrix
    weighting: str
    crowd: Array = None  # type: ignore[assignment]  # ticked x 1 x classes; set by `learn`
    crowd_strength: float = USUAL_STRENGTH
    strength: float = USUAL_STRENGTH

    @property
    def statistics(self) -> tuple[Statistic]:
        return (Statistic("pair" if self.personal else "crowd_pair", self.weighting),)

    @property
    def pooled(self) -> bool:
        return True

    def _mistakes(self, counts: Tables) -> tuple[Array, Array]:
        """Ticked x annotators x classes: the wrong ticks, and even chances for them.

        The diagonal has next to no chance, which leaves it out of every sum.
        """
        ticks = np.maximum(counts[self.statistics[0]], 0).swapaxes(0, 1)
        wrong = 1 - np.eye(len(ticks))[:, None, :]
        return ticks * wrong, wrong / (len(ticks) - 1) + 1e-100

    def learn(self, counts: Tables, strengths: bool) -> Self:
        mistakes, even = self._mistakes(counts)
        pooled = mistakes.sum(axis=1, keepdims=True)
        crowd_strength = fit_strength(pooled, even) if strengths else self.crowd_strength
        crowd = normalised(pooled + crowd_strength * even)
        strength = fit_strength(mistakes, crowd) if strengths and self.personal else self.strength
        return replace(self, crowd=crowd, crowd_strength=crowd_strength, strength=strength)

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        log_p, penalty = np.log(self.crowd), 0.0
        if self.personal:
            log_p, penalty = estimate(self._mistakes(counts)[0], self.strength * self.crowd)
        log_p += np.log(len(log_p) - 1)
        log_p *= 1 - np.eye(len(log_p))[:, None, :]
        return {self.statistics[0]: np.ascontiguousarray(log_p.swapaxes(0, 1))}, penalty
