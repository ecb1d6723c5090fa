"""The items that a fit has met, remembered by hashes of their ids."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdsets._engine.answers import Array


@dataclass(frozen=True, eq=False)
class Seen:
    """A set of 64-bit keys. Adding and finding cost little more than the keys at hand."""

    runs: tuple[Array, ...] = ()  # each sorted, and over twice as long as the next

    @property
    def size(self) -> int:
        return sum(map(len, self.runs))

    def plus(self, keys: Array) -> Seen:
        runs = list(self.runs)
        while runs and len(runs[-1]) <= 2 * len(keys):
            keys = np.concatenate([runs.pop(), keys])
        return Seen((*runs, np.sort(keys))) if len(keys) else self

    def holds(self, keys: Array) -> Array:
        found = np.zeros(len(keys), dtype=bool)
        for run in self.runs:
            found |= run[np.minimum(np.searchsorted(run, keys), len(run) - 1)] == keys
        return found
