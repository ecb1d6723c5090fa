"""Confidence intervals for shares."""

import numpy as np
from scipy.special import betaincinv, ndtri

from crowdsets._engine.answers import Array


def wilson(successes: Array, failures: Array, confidence: float) -> tuple[Array, Array]:
    """Wilson's score interval for a share. It is 0 to 1 where nothing was counted."""
    z, n = ndtri(0.5 + confidence / 2), successes + failures
    centre = (successes + z * z / 2) / (n + z * z)
    margin = z * np.sqrt(successes * failures / (n + 1e-12) + z * z / 4) / (n + z * z)
    return np.maximum(centre - margin, 0), np.minimum(centre + margin, 1)


def exact(successes: Array, failures: Array, level: float) -> Array:
    """(low, high) of a share, after Clopper and Pearson. Under half a count is taken as none."""
    tail = (1 - level) / 2
    low = np.where(successes > 0.5, betaincinv(successes, failures + 1, tail), 0)
    high = np.where(failures > 0.5, betaincinv(successes + 1, failures, 1 - tail), 1)
    return np.array([low, high])
