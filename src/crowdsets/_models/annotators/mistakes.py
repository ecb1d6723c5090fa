"""Which wrong classes get ticked, beyond what the annotators' habits foretell."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.priors import USUAL_STRENGTH, fit_strength, normalised
from crowdsets._engine.statistics import Statistic, Tables
from crowdsets._models.defaults import BELIEF

CROWD, PERSONAL = Statistic("crowd_pair"), Statistic("pair")


def _wrong(n_classes: int) -> Array:
    """Ticked x 1 x true classes. The diagonal is next to 0, which leaves it out of every sum."""
    return 1 - np.eye(n_classes)[:, None, :] + 1e-100


@dataclass(frozen=True, eq=False)
class Mistakes:
    """The crowd's confusions are shrunk towards its habits, and each annotator's towards both.

    A free matrix per annotator lets the classes drift from their meaning. So until the truth is
    learned, the annotators' own confusions are left out and only part of the crowd's is believed.

    `ticks` are annotators (or 1) x ticked x true classes, and `habits` the crowd's false ticks.
    """

    personal: bool  # whether there is room for a matrix per annotator
    in_full: bool = False
    crowd_strength: float = USUAL_STRENGTH
    own_strength: float = USUAL_STRENGTH

    @property
    def statistic(self) -> Statistic:
        return PERSONAL if self.personal else CROWD

    @staticmethod
    def _crowd(ticks: Array, habits: Array) -> tuple[Array, Array]:
        """Ticked x 1 x true classes: the wrong ticks, and the shares that the habits foretell."""
        wrong = _wrong(len(habits))
        foretold = normalised(wrong * (habits[:, None, None] + 1e-9))
        return wrong * ticks.sum(axis=0)[:, None], foretold

    def _lift(self, ticks: Array, habits: Array) -> Array:
        found, foretold = self._crowd(ticks, habits)
        return normalised(found + self.crowd_strength * foretold) / foretold

    @staticmethod
    def _own(ticks: Array, foil: Array, lift: Array) -> tuple[Array, Array]:
        """As `_crowd`, for each annotator: their rates of ticking, times the crowd's lift."""
        wrong = _wrong(len(lift))
        return wrong * ticks.swapaxes(0, 1), normalised(wrong * lift * foil.T[:, :, None])

    def learn(self, ticks: Array, habits: Array) -> Self:
        strength = fit_strength(*self._crowd(ticks, habits))
        return replace(self, in_full=False, crowd_strength=strength)

    def believed(self, ticks: Array, habits: Array, foil: Array) -> Self:
        """In full, for counts that will not change any more."""
        if not self.personal:
            return replace(self, in_full=True)
        strength = fit_strength(*self._own(ticks, foil, self._lift(ticks, habits)))
        return replace(self, in_full=True, own_strength=strength)

    def tables(self, ticks: Array, habits: Array, foil: Array) -> Tables:
        """The evidence of each tick for each other class."""
        lift, statistic = self._lift(ticks, habits), CROWD
        if self.in_full and self.personal:
            found, foretold = self._own(ticks, foil, lift)
            lift, statistic = (
                lift * normalised(found + self.own_strength * foretold) / foretold,
                PERSONAL,
            )
        table = np.log(lift) * (_wrong(len(lift)) * (1 if self.in_full else BELIEF))
        return {statistic: np.ascontiguousarray(table.swapaxes(0, 1))}
