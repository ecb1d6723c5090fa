"""Random numbers that depend only on a seed and the item, however items are ordered or cut."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from crowdsets._engine.answers import Array
from crowdsets._engine.hashing import mix

CHUNK_CELLS = 2**14  # the temporary arrays then stay in the processor's cache

# Sixteen bits choose one of these quantiles, which is faster than transforming a uniform number.
# Single precision is ample for that.
_LEVELS = (np.arange(2**16) + 0.5) / 2**16
_NORMAL, _LOG_UNIFORM = np.array([ndtri(_LEVELS), np.log(_LEVELS)], dtype=np.float32)


def _attempt(shape: Array, bits: Array) -> tuple[Array, Array]:
    """One round of Marsaglia and Tsang's method, and where it was rejected.

    It draws from Gamma(shape + 1), which a power of a uniform number turns into Gamma(shape).
    """
    words = bits.view(np.uint16).reshape(-1, 4)
    normal, d = _NORMAL.take(words[:, 0]), shape + 2 / 3
    root = np.maximum(1 + normal / np.sqrt(9 * d), 1e-10)
    cube = root * root * root
    limit = 0.5 * normal * normal + d * (1 - cube + np.log(cube))
    draws = d * cube * np.exp(_LOG_UNIFORM.take(words[:, 1]) / shape)
    return draws, _LOG_UNIFORM.take(words[:, 2]) >= limit


def gamma(shape: Array, item_keys: Array, seed: int) -> Array:
    """Items x columns: standard gamma draws with these positive shapes."""
    (n, width), flat = shape.shape, shape.astype(np.float32).ravel()
    starts = mix(mix(item_keys) + np.uint64(seed))
    bits = (starts[:, None] + np.arange(width, dtype=np.uint64)).ravel()
    draws, rejected = np.empty(n * width), np.empty(n * width, dtype=bool)
    for at in range(0, n * width, CHUNK_CELLS):
        cells = slice(at, at + CHUNK_CELLS)
        bits[cells] = mix(bits[cells])
        draws[cells], rejected[cells] = _attempt(flat[cells], bits[cells])
    again = np.flatnonzero(rejected)
    while len(again):
        bits[again] = mix(bits[again])
        draws[again], rejected = _attempt(flat[again], bits[again])
        again = again[rejected]
    return draws.reshape(n, width)
