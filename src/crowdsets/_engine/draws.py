"""Random numbers that depend only on a seed and the item, however items are ordered or cut."""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.special import gammaincinv

from crowdsets._engine.answers import Array
from crowdsets._engine.hashing import mix
from crowdsets._engine.rows import TINY

LEVELS = 256  # a draw is one of this many quantiles, which is ample for a starting point


@cache
def _quantiles(shape: float) -> Array:
    return np.maximum(gammaincinv(shape, (np.arange(LEVELS) + 0.5) / LEVELS), TINY)


def gamma(shape: Array, item_keys: Array, seed: int) -> Array:
    """Items x columns: standard gamma draws with these positive shapes, in half precision."""
    codes = shape.astype(np.float16).view(np.uint16)
    used = np.bincount(codes.ravel()) > 0
    shapes = np.flatnonzero(used).astype(np.uint16).view(np.float16).tolist()
    words = np.arange(-(-shape.shape[1] // 8), dtype=np.uint64)  # each gives eight levels
    levels = mix(mix(mix(item_keys) + np.uint64(seed))[:, None] + words).view(np.uint8)
    cells = ((np.cumsum(used) - 1) * LEVELS).take(codes) + levels[:, : shape.shape[1]]
    return np.array([_quantiles(value) for value in shapes]).take(cells)
