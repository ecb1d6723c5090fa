"""The promise that a prior alone never overturns reliable annotators who all agree.

A class too rare to have been seen has a prior that mostly reflects the size of the data, and
nobody wants to lose its only examples to that.
"""

from __future__ import annotations

import numpy as np
from scipy.special import logit

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import TINY, row_maxima, row_sums

RELIABLE_ODDS = 4.0  # an answer is reliable if it is right four times in five at even priors
LEAD = 0.01  # by which the agreed answer is put ahead


def keep_agreement(
    proba: Array, posterior: Array, prior: Array, multilabel: bool, block: Block
) -> Array:
    """Change `proba` in place, as little as it takes. `posterior` is `proba` uncalibrated."""
    n_answers, n_classes = block.n_answers, block.shape[1]
    needed = n_answers * np.log(RELIABLE_ODDS * max(n_classes - 1, 1))
    # Only items whose answers weigh less than the prior can are at risk.
    reach = np.abs(logit(prior)).max() if multilabel else np.ptp(np.log(prior))
    rows = np.flatnonzero((n_answers > 0) & (needed < reach))
    if not len(rows):
        return proba
    votes = block.votes()[rows]
    agreed = votes == n_answers[rows, None]
    unanimous = row_sums(agreed | (votes == 0)) == n_classes
    rows, agreed = rows[unanimous], agreed[unanimous]
    keep = _keep_labels if multilabel else _keep_class
    proba[rows] = keep(proba[rows], posterior[rows], prior, agreed, needed[rows, None])
    return proba


def _keep_labels(
    proba: Array, posterior: Array, prior: Array, agreed: Array, needed: Array
) -> Array:
    sign = np.where(agreed, 1, -1)
    lost = (sign * (logit(posterior) - logit(prior)) >= needed) & (sign * (proba - 0.5) <= 0)
    return np.where(lost, 0.5 + sign * LEAD, proba)


def _keep_class(
    proba: Array, posterior: Array, prior: Array, agreed: Array, needed: Array
) -> Array:
    evidence = np.log(posterior + TINY) - np.log(prior)
    rival = row_maxima(np.where(agreed, -np.inf, evidence))[:, None]
    best, best_agreed = row_maxima(proba)[:, None], row_maxima(proba * agreed)[:, None]
    lost = agreed & (proba == best_agreed) & (best_agreed < best) & (evidence - rival >= needed)
    proba = np.where(lost, best * (1 + LEAD), proba)
    return proba / row_sums(proba)[:, None]
