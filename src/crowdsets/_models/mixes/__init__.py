"""What the vote alone says: where a fit starts, and the mix of classes on each annotator's items.

Who answered an item says something about it. Teams get items of their own, and a rule fires on
those of its class. Without that in the prior, such annotators would look biased.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums, add_batch


@dataclass(frozen=True, eq=False)
class Mixes(ABC):
    """It follows from `counts`, which add over blocks and batches.

    Entries named by a `Statistic` have a row per annotator, and a last one for newcomers.
    """

    per_class: bool  # if not, annotators have no mixes of their own
    counts: Sums = field(default_factory=dict, kw_only=True)

    def plus(self, counts: Sums) -> Self:
        return replace(self, counts=add_batch(self.counts, counts, spare_rows=1))

    @property
    @abstractmethod
    def prior(self) -> Array:
        """The share of each class in the vote."""

    @abstractmethod
    def tally(self, block: Block) -> Sums:
        """The counts that `start` needs."""

    @abstractmethod
    def start(self, block: Block) -> Array:
        """The posterior that a fit starts from."""

    def count(self, block: Block, start: Array) -> Sums:
        """The counts that need `start`."""
        return {}

    @abstractmethod
    def offset(self, block: Block) -> Array | None:
        """Items x columns: what who answered adds to the log prior."""
