"""Confidence intervals for shares."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from crowdsets._engine.answers import Array


def wilson(successes: Array, failures: Array, confidence: float) -> tuple[Array, Array]:
    """Wilson's score interval for a share. It is 0 to 1 where nothing was counted."""
    z, n = ndtri(0.5 + confidence / 2), successes + failures
    centre = (successes + z * z / 2) / (n + z * z)
    reach = z * np.sqrt(successes * failures / (n + 1e-12) + z * z / 4) / (n + z * z)
    return np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)
