"""Known truth, matched to the rows of some answers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array


@dataclass(frozen=True, eq=False)
class Gold:
    """Known truth: `labels[j]` is the boolean row of classes true of item `rows[j]`."""

    rows: Array  # ascending
    labels: Array
    known: Array | None = None  # like `labels`: the cells that were checked. None: all of them
    exclusive: bool = False  # one class is true, so ruling some out raises the others
    drawn: Array | None = None  # whether each item was drawn at random. None: there is no record
    n_blank: int = 0  # items that were drawn at random and left unchecked, and so are not here

    @property
    def mask(self) -> Array:
        return np.broadcast_to(True, self.labels.shape) if self.known is None else self.known

    @property
    def complete(self) -> Array:
        """Whether each item's truth is known in full."""
        return np.asarray(self.mask.all(axis=1))

    def only(self, kept: Array) -> Self | None:
        """Without the gold items that are false in `kept`."""
        taken = self.take(self.rows[kept])
        return taken and replace(taken, rows=self.rows[kept])

    def scorable(self) -> Self | None:
        """Without the items whose one class is only narrowed down."""
        return self.only(self.complete) if self.exclusive else self

    def random(self) -> Self | None:
        """Without the items that were picked. Gold with no record of its draw counts as random."""
        return self if self.drawn is None else self.only(self.drawn)

    def take(self, rows: Array) -> Self | None:
        """The gold of the items `rows`, renumbered by their place in it."""
        found = np.minimum(np.searchsorted(self.rows, rows), len(self.rows) - 1)
        held = self.rows[found] == rows
        kept = found[held]
        taken = replace(
            self,
            rows=np.flatnonzero(held),
            labels=self.labels[kept],
            known=None if self.known is None else self.known[kept],
            drawn=None if self.drawn is None else self.drawn[kept],
        )
        return taken if held.any() else None
