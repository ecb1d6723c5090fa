"""Votes: the baselines' scores, and the models' starting points."""

from __future__ import annotations

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.draws import gamma
from crowdsets._engine.rows import row_maxima, row_sums


def class_shares(block: Block, weighting: str = "share") -> Array:
    """Each class's share of an item's votes; even shares where no vote was cast."""
    votes = block.votes(weighting)
    totals = row_sums(votes)
    votes[totals == 0] = 1
    votes /= np.where(totals == 0, votes.shape[1], totals)[:, None]
    return votes


def wins(block: Block) -> Sums:
    """How many items each class wins by candidate voting, with ties split."""
    shares = class_shares(block)[block.n_answers > 0]
    best = shares >= row_maxima(shares)[:, None] - 1e-9
    return {"wins": (1 / row_sums(best)) @ best}


def label_shares(block: Block, unseen: float = 0.0) -> Array:
    """The share of an item's answers that tick each label; `unseen` where there are none."""
    votes = block.votes()
    votes /= np.maximum(block.n_answers, 1)[:, None]
    votes[block.n_answers == 0] = unseen
    return votes


def dirichlet_start(block: Block, seed: int) -> Array:
    """The candidate paper's random start: a Dirichlet draw around smoothed candidate voting."""
    n_answers = np.maximum(block.n_answers, 1)[:, None]
    n_classes = block.shape[1]
    smoothed = block.votes("share") / n_answers + 1 / n_classes
    smoothed *= (n_classes / row_sums(smoothed))[:, None]
    draws = gamma(smoothed, block.item_keys, seed)
    return draws / row_sums(draws)[:, None]
