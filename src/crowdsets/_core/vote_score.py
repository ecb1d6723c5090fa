"""Predicting each answer from its item's other ticks, for aggregators that have no model."""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

from crowdsets._core.blocks import Block
from crowdsets._core.rows import row_sums
from crowdsets._core.voting import tally
from crowdsets._engine.answers import Array


def vote_scores(block: Block, rate: float, single: bool) -> Array:
    """For each item, the summed log-probability of each of its answers given the others.

    A box is ticked as often as in the other answers and in one more that ticks at `rate`. With
    `single`, an answer is one draw among the classes.
    """
    ticks, n_answers = tally(block), np.diff(block.answers.item_ptr)[:, None]
    divisor = np.maximum(n_answers, 1)
    if single:
        return row_sums(xlogy(ticks, (ticks - 1 + 1 / block.shape[1]) / divisor))
    blanks = n_answers - ticks
    ticked = xlogy(ticks, (ticks - 1 + rate) / divisor)
    return row_sums(ticked + xlogy(blanks, (blanks - rate) / divisor))
