"""Votes: the baselines' scores, and the models' starting points."""

from __future__ import annotations

import numpy as np

from crowdsets._core.blocks import Block, Sums
from crowdsets._core.draws import gamma
from crowdsets._core.rows import row_maxima, row_sums
from crowdsets._engine.answers import Array


def tally(block: Block, weighting: str = "one") -> Array:
    """Items x classes: the ticks, each weighted by the size of its set."""
    layout = block.layout
    plain = weighting == "one" or layout.distinct_sizes.max(initial=0) <= 1
    weights = None if plain else layout.weights(weighting, per_tick=True)
    votes = np.bincount(layout.item_cells, weights, minlength=block.shape[0] * block.shape[1])
    return votes.reshape(block.shape).astype(float, copy=False)


def class_shares(block: Block, weighting: str = "share") -> Array:
    """Each class's share of an item's votes; even shares where no vote was cast."""
    votes = tally(block, weighting)
    totals = row_sums(votes)
    votes[totals == 0] = 1
    votes /= np.where(totals == 0, votes.shape[1], totals)[:, None]
    return votes


def wins(block: Block) -> Sums:
    """How many items each class wins by candidate voting, with ties split."""
    shares = class_shares(block)[np.diff(block.answers.item_ptr) > 0]
    best = shares >= row_maxima(shares)[:, None] - 1e-9
    return {"wins": (1 / row_sums(best)) @ best}


def label_shares(block: Block) -> Array:
    """The share of an item's answers that tick each label; 0 where there are no answers."""
    votes = tally(block)
    votes /= np.maximum(np.diff(block.answers.item_ptr), 1)[:, None]
    return votes


def dirichlet_start(block: Block, seed: int) -> Array:
    """The candidate paper's random start: a Dirichlet draw around smoothed candidate voting."""
    n_answers = np.maximum(np.diff(block.answers.item_ptr), 1)[:, None]
    n_classes = block.shape[1]
    smoothed = tally(block, "share") / n_answers + 1 / n_classes
    smoothed *= (n_classes / row_sums(smoothed))[:, None]
    draws = gamma(smoothed, block.item_keys, seed)
    return draws / row_sums(draws)[:, None]
