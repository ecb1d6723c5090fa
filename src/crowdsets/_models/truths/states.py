"""State spaces: what the truth of an item can be, and which classes each state makes true."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold


class StateSpace(Protocol):
    def from_classes(self, guess: Array) -> Array:
        """A guess to start from, by state."""
        return guess

    def to_classes(self, by_state: Array) -> Array:
        """Probabilities of states, on the last axis, as probabilities of classes."""

    def to_states(self, by_class: Array) -> Array:
        """Evidence for classes as evidence for states."""

    def allowed(self, gold: Gold) -> Array:
        """Gold items x states: whether the state agrees with all that is known."""


@dataclass(frozen=True)
class Classes(StateSpace):
    """Each class is a state."""

    def to_classes(self, by_state: Array) -> Array:
        return by_state

    def to_states(self, by_class: Array) -> Array:
        return by_class

    def allowed(self, gold: Gold) -> Array:
        return np.where(gold.labels.any(axis=1, keepdims=True), gold.labels, ~gold.mask)


@dataclass(frozen=True, eq=False)
class Sets(StateSpace):
    """Each state is a set of classes: a sub-type of one, or some of the labels in `scope`."""

    members: sparse.csr_array  # states x classes
    scope: Array  # the classes that the states decide

    def to_classes(self, by_state: Array) -> Array:
        return np.minimum(by_state @ self.members, 1)

    def to_states(self, by_class: Array) -> Array:
        return by_class @ self.members.T

    def allowed(self, gold: Gold) -> Array:
        """Gold for a part of the labels may suit no state. Then those nearest to it are allowed."""
        mismatches = self.to_states(np.where(gold.labels, -1.0, gold.mask))
        return mismatches == mismatches.min(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class ClearOrContested(Sets):
    """Two sub-types of each class. Annotators who go wrong together make an item contested."""

    @classmethod
    def of(cls, n_classes: int) -> ClearOrContested:
        return cls(sparse.csr_array(np.tile(np.eye(n_classes), (2, 1))), np.arange(n_classes))

    def from_classes(self, guess: Array) -> Array:
        """An item starts as clear in the measure that its class is likely."""
        return np.hstack([guess**2, guess * (1 - guess)])
