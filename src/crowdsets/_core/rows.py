"""Row-wise arithmetic on items x classes arrays, where NumPy's own is slow along a short axis."""

from __future__ import annotations

from functools import reduce

import numpy as np

from crowdsets._core.answers import Array

CERTAIN = 600.0  # log-odds that no answers outweigh, and whose exponential is still finite
TINY = 1e-300


def row_sums(matrix: Array) -> Array:
    return matrix @ np.ones(matrix.shape[-1])


def column_sums(matrix: Array) -> Array:
    return np.ones(len(matrix)) @ matrix


def row_maxima(matrix: Array) -> Array:
    return matrix.max(axis=1) if matrix.shape[1] > 24 else reduce(np.maximum, matrix.T).copy()


def softmax_rows(scores: Array) -> tuple[Array, Array]:
    """Normalised exponentials of each row, in place, and the log of each row's sum."""
    shift: Array | float = 0.0
    if scores.size and not -CERTAIN < scores.min() <= scores.max() < CERTAIN:
        shift = row_maxima(scores)
        scores -= shift[:, None]
    total = row_sums(np.exp(scores, out=scores))
    scores *= (1 / total)[:, None]
    return scores, np.log(total) + shift


def logistic(log_odds: Array) -> tuple[Array, Array]:
    """Probabilities, in place, and each row's sum of ``log(1 + odds)``."""
    excess: Array | float = 0.0
    if log_odds.size and log_odds.max() > CERTAIN:
        excess = row_sums(np.maximum(log_odds - CERTAIN, 0))
        np.minimum(log_odds, CERTAIN, out=log_odds)
    odds = np.exp(log_odds, out=log_odds)
    total = odds + 1
    odds /= total
    return odds, row_sums(np.log(total, out=total)) + excess
