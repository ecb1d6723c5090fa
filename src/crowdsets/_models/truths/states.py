"""State spaces: what the truth of an item can be, and which classes each state makes true."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold


@dataclass(frozen=True)
class Classes:
    """Each class is a state."""

    def to_classes(self, by_state: Array) -> Array:
        """Probabilities of states, on the last axis, as probabilities of classes."""
        return by_state

    def to_states(self, by_class: Array) -> Array:
        return by_class

    def allowed(self, gold: Gold) -> Array:
        """Gold items x states: whether the state agrees with all that is known."""
        return np.where(gold.labels.any(axis=1, keepdims=True), gold.labels, ~gold.mask)


@dataclass(frozen=True, eq=False)
class Sets:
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


class ClearOrContested(Sets):
    """Two sub-types of each class. Annotators who go wrong together make an item contested."""
