"""What it says about an item that just these annotators answered it.

Teams get items of their own, and a rule fires on those of its class. Without that in the prior,
such annotators would look biased.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.statistics import Statistic, box_statistics, padded
from crowdsets._fit.vote import SharpVote
from crowdsets._models.constants import FEW, STEEP
from crowdsets._models.pooled import clip


def box_totals(block: Block, per_class: bool) -> Sums:
    """Each annotator's boxes that got a tick, and that were shown."""
    totals = block.totals(box_statistics(per_class)[2:])
    return dict(zip(("ticks", "shown"), totals.values(), strict=True))


def tally(block: Block, vote: SharpVote, per_class: bool) -> Sums:
    """The `vote` on each annotator's boxes, and on all boxes that were shown."""
    proba, own = vote(block), box_statistics(per_class)[1]
    seen = np.broadcast_to(block.shown() > 0, block.shape) * 1.0
    return {
        "voted": block.expected_counts([own], proba)[own],
        "all_voted": block.class_sums(proba * seen),
        "all_shown": block.class_sums(seen),
    }


def tick_rates(sums: Sums) -> Array:
    """Annotators x (classes or 1): the share of the boxes that got a tick."""
    return sums["ticks"] / np.maximum(sums["shown"], 1)


def _constancy(sums: Sums) -> Array:
    """Annotators x 1: near 1 for those who always give the same answer."""
    rates = tick_rates(sums)
    return (1 - 4 * (rates * (1 - rates)).max(axis=1, keepdims=True)) ** STEEP


def _always(sums: Sums) -> Array:
    """Annotators x 1: near 1 for those who have many answers, all with the same ticks."""
    rates = sums["ticks"] / (sums["shown"] + 2)
    return _constancy(sums) * rates.max(axis=1, keepdims=True) ** STEEP


def rule_likeness(sums: Sums) -> Array:
    """The same, except for those who tick everything."""
    return _always(sums) * (1 - tick_rates(sums).min(axis=1, keepdims=True))


def heard_boxes(sums: Sums) -> Array | None:
    """Annotators x labels, and a row for newcomers: what a box is worth in the vote, if not 1.

    A constant answer says nothing, except that a rule speaks for its label whenever it answers.
    """
    silent = _always(sums) - rule_likeness(sums) * tick_rates(sums)
    return 1 - padded(silent.clip(0, 1), len(silent) + 1) if silent.max() > 1e-3 else None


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
        rule = _constancy(sums)
        return cls(*(padded(share * shift, len(shift) + 1) for share in (rule, 1 - rule)))

    def __call__(self, block: Block, multilabel: bool) -> Array:
        """Items x columns. A label is moved by those who were shown it."""
        return block.cached_array("offset", self, lambda: self._offset(block, multilabel))

    def _offset(self, block: Block, multilabel: bool) -> Array:
        block, statistic = block.weighted(None), Statistic("shown" if multilabel else "answer")
        n = np.maximum(block.shown() if multilabel else block.n_answers[:, None], 1)
        if n.size and n.min() == n.max():
            return block.evidence({statistic: self.summed + self.averaged / n.max()})
        averaged = block.evidence({statistic: self.averaged}) / n
        return averaged + block.evidence({statistic: self.summed})
