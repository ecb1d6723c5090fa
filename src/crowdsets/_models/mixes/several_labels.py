"""The mixes of labels, where several can be true."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.rows import TINY, column_sums, row_sums
from crowdsets._engine.statistics import box_statistics
from crowdsets._engine.votes import label_shares
from crowdsets._models.defaults import OWN, STEEP, WEAK
from crowdsets._models.mixes import Mixes


def prevalence(present: Array, cells: Array) -> Array:
    """Each label's share of its cells, shrunk towards that of all labels."""
    return (present + WEAK * (present.sum() + 0.5) / (cells.sum() + 1)) / (cells + WEAK)


@dataclass(frozen=True, eq=False)
class LabelMixes(Mixes):
    """A label's prior log-odds move by the mean lift of the annotators who were shown it."""

    def tally(self, block: Block) -> Sums:
        (_, own, *totals), shares = box_statistics(self.per_class), label_shares(block)
        block = block.but(weights=None)
        cells = column_sums(1.0 * (block.shown() > 0)) + np.zeros(block.shape[1])
        sums = {"voted": column_sums(shares), "cells": cells}
        return sums | block.totals(totals) | block.expected_counts([own], shares)

    @cached_property
    def prior(self) -> Array:
        return prevalence(self.counts["voted"], self.counts["cells"])

    @cached_property
    def _usual(self) -> Array:
        """Annotators x (classes or 1): it falls as they tick more, or less, than the others do.

        Many who tick everything raise the others' share themselves, above the median annotator's.
        As far as that is so, they are known by their lack of blanks.
        """
        voted, ticks, shown = (self.counts[s] for s in box_statistics(self.per_class)[1:])
        own, crowd, boxes = (row_sums(table) + 1 for table in (ticks, voted, shown))
        raised = 1 - np.quantile(own / crowd, 0.5, weights=boxes, method="inverted_cdf")
        blanks = np.minimum((boxes + 1 - own) / (boxes + 1 - crowd), 1) ** (STEEP * max(raised, 0))
        ratio = (ticks + 1) / (voted + 1)
        return blanks[:, None] / (ratio + 1 / ratio)

    def start(self, block: Block) -> Array:
        """A vote in which unusual annotators count little."""
        tick, shown = box_statistics(self.per_class)[:2]
        return block.evidence({tick: self._usual}) / (block.evidence({shown: self._usual}) + TINY)

    @cached_property
    def _lifts(self) -> Array:
        voted, shown = (self.counts[statistic] for statistic in box_statistics(True)[1::2])
        return logit((voted + OWN * self.prior) / (shown + OWN)) - logit(self.prior)

    def offset(self, block: Block) -> Array | None:
        if not self.per_class:
            return None
        offset = block.evidence({box_statistics(True)[1]: self._lifts})
        return np.divide(offset, np.maximum(block.shown(), 1e-9), out=offset)
