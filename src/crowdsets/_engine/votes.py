"""Votes: the baselines' scores, and the models' starting points."""

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.hashing import gamma
from crowdsets._engine.rows import row_sums


def class_shares(block: Block, weighting: str = "share") -> Array:
    """Each class's share of an item's votes.

    Where no vote was cast, the possible classes that were least often turned down share evenly.
    """
    votes = block.votes(weighting)
    if len(silent := np.flatnonzero(row_sums(votes) == 0)):
        refused = block.shown()[silent]
        if (out := block.ruled_out()) is not None:
            refused[out[silent]] = np.inf
        votes[silent] = refused == refused.min(axis=1, keepdims=True)
    votes /= row_sums(votes)[:, None]
    return votes


def even_shares(block: Block) -> Array:
    """Items x columns: the same probability for each of an item's possible classes."""
    possible = only_possible(np.ones(block.shape), block)
    return np.divide(possible, row_sums(possible)[:, None], out=possible)


def label_shares(block: Block, unseen: float = 0.0) -> Array:
    """The share of the answers shown a label that tick it; `unseen` where none was shown it."""
    shown = block.shown()
    shares = np.divide(block.votes(), shown, out=np.full(block.shape, unseen), where=shown > 0)
    return only_possible(shares, block)


def only_possible(proba: Array, block: Block) -> Array:
    """`proba` with 0 for each class that is ruled out, in place."""
    if (out := block.ruled_out()) is not None:
        proba[out] = 0
    return proba


def dirichlet_start(block: Block, seed: int) -> Array:
    """The candidate paper's random start: a Dirichlet draw around smoothed candidate voting."""
    n_answers = np.maximum(block.n_answers, 1)[:, None]
    n_classes = block.shape[1]
    smoothed = block.votes("share") / n_answers + 1 / n_classes
    smoothed *= (n_classes / row_sums(smoothed))[:, None]
    draws = only_possible(gamma(smoothed, block.item_keys, seed), block)
    return draws / row_sums(draws)[:, None]
