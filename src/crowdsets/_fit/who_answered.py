"""What it says about an item that just these annotators answered it.

Teams get items of their own, and a rule fires on those of its class. Without that in the prior,
such annotators would look biased.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.loop import Guess
from crowdsets._engine.statistics import Statistic, box_statistics, padded
from crowdsets._models.constants import FEW, STEEP
from crowdsets._models.pooled import clip


def tally(block: Block, vote: Guess, per_class: bool) -> Sums:
    """Each annotator's boxes, and the `vote` on them and on all boxes that were shown."""
    _, own, *totals = box_statistics(per_class)
    proba, seen = vote(block), np.broadcast_to(block.shown() > 0, block.shape) * 1.0
    ticks, shown = block.totals(totals).values()
    return {
        "ticks": ticks,
        "shown": shown,
        "voted": block.expected_counts([own], proba)[own],
        "all_voted": block.class_sums(proba * seen),
        "all_shown": block.class_sums(seen),
    }


def tick_rates(sums: Sums) -> Array:
    """Annotators x (classes or 1): the share of the boxes that got a tick."""
    return sums["ticks"] / np.maximum(sums["shown"], 1)


@dataclass(frozen=True, eq=False)
class PriorShift:
    """Tables of annotators x classes, with a last row for newcomers, that move the log prior."""

    summed: Array  # over the item's answers: each rule counts in full
    averaged: Array  # over them: a team counts once

    @classmethod
    def of(cls, sums: Sums, multilabel: bool) -> Self:
        """By how far the vote on an annotator's items differs from that on all items."""
        everyone = clip((sums["all_voted"] + 0.5) / (sums["all_shown"] + 1))
        own = (sums["voted"] + 2 * FEW * everyone) / (sums["shown"] + 2 * FEW)
        shift = logit(clip(own)) - logit(everyone) if multilabel else np.log(own / everyone)
        rates = tick_rates(sums)
        rule = (1 - 4 * (rates * (1 - rates)).max(axis=1, keepdims=True)) ** STEEP
        return cls(*(padded(share * shift, len(shift) + 1) for share in (rule, 1 - rule)))

    def __call__(self, block: Block, multilabel: bool) -> Array:
        """Items x columns. A label is moved by those who were shown it."""
        block, statistic = block.weighted(None), Statistic("shown" if multilabel else "answer")
        n = np.maximum(block.shown() if multilabel else block.n_answers[:, None], 1)
        if n.size and n.min() == n.max():
            return block.evidence({statistic: self.summed + self.averaged / n.max()})
        return block.evidence({statistic: self.averaged}) / n + block.evidence(
            {statistic: self.summed}
        )
