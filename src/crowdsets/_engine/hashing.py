"""64-bit keys of numbers and of sets, which stand in for them when grouping or drawing."""

from __future__ import annotations

import numpy as np

from crowdsets._engine.answers import Array


def mix(values: Array) -> Array:
    """Scramble integers into 64 well-spread bits."""
    values = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values ^= values >> np.uint64(31)
        values *= np.uint64(multiplier)
    return values ^ (values >> np.uint64(31))


def uniform(keys: Array) -> Array:
    """A number from 0 to 1 for each key."""
    return mix(keys) / 2.0**64


def set_keys(member_keys: Array, offsets: Array) -> Array:
    """A key for each run of `member_keys`, whatever their order. They should come from `mix`."""
    running = np.zeros(len(member_keys) + 1, dtype=np.uint64)
    np.cumsum(member_keys, out=running[1:])
    return mix(np.diff(running[offsets]))
