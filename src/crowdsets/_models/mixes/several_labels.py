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
from crowdsets._models.defaults import OWN, WEAK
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

    def start(self, block: Block) -> Array:
        """A vote where those who tick a label far more or less often than others count little.

        Few blanks tell against an annotator too: ticking everything raises the crowd's own share.
        """
        tick, shown, all_ticks, boxes = box_statistics(self.per_class)
        own, crowd = self.counts[all_ticks] + 1, self.counts[shown] + 1
        usual = own * crowd / (own**2 + crowd**2)
        blank, expected = (row_sums(self.counts[boxes] + 1 - n) + 1 for n in (own, crowd))
        usual *= np.minimum(blank / expected, 1)[:, None] ** 2
        return block.evidence({tick: usual}) / (block.evidence({shown: usual}) + TINY)

    @cached_property
    def _lifts(self) -> Array:
        voted, shown = (self.counts[statistic] for statistic in box_statistics(True)[1::2])
        return logit((voted + OWN * self.prior) / (shown + OWN)) - logit(self.prior)

    def offset(self, block: Block) -> Array | None:
        if not self.per_class:
            return None
        offset = block.evidence({box_statistics(True)[1]: self._lifts})
        return np.divide(offset, np.maximum(block.shown(), 1e-9), out=offset)
