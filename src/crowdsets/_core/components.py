"""The exact posterior under a mixture of independent labels.

A component's fit to an item is a product over labels. Taken a few labels at a time, that product
is a sum over those labels' patterns, so most of the work becomes matrix products.
"""

from __future__ import annotations

import numpy as np

from crowdsets._core.answers import Array

GROUP = 3  # labels taken together
GROUPS_PER_LOG = 6  # their product cannot underflow, so one logarithm serves them all
TILE_CELLS = 2**16  # patterns x items handled at once

_BITS = ((np.arange(2**GROUP) >> np.arange(GROUP)[:, None]) & 1).astype(float)  # labels x patterns


def _patterns(chances: Array) -> Array:
    """From labels x columns, the chance of each pattern: groups x patterns x columns.

    The last group is filled up with labels that are never present.
    """
    present = np.zeros((-(-len(chances) // GROUP), GROUP, chances.shape[1]))
    present.reshape(-1, chances.shape[1])[: len(chances)] = chances
    absent = 1 - present
    patterns = np.empty((len(present), 2**GROUP, chances.shape[1]))
    patterns[:, 0], patterns[:, 1] = absent[:, 0], present[:, 0]
    for bit in range(1, GROUP):
        known = patterns[:, : 2**bit]
        np.multiply(known, present[:, bit, None], out=patterns[:, 2**bit : 2 ** (bit + 1)])
        known *= absent[:, bit, None]
    return patterns


def mix(flat: Array, components: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Turn `flat`, the labels' posterior under even odds, into the mixture's, in place.

    Returns each item's log-likelihood relative to the normaliser of `flat`, and the expected
    counts of components x labels and of components.
    """
    n, c = flat.shape
    prior = _patterns(components.T)
    by_component = np.ascontiguousarray(prior.swapaxes(1, 2))
    log_weights = np.log(weights)[:, None]
    log_likelihood, counts = np.empty(n), np.zeros_like(by_component)
    step = max(TILE_CELLS // prior[:, :, 0].size, 64)
    for start in range(0, n, step):
        rows = slice(start, start + step)
        tile = _patterns(flat[rows].T)
        fit = by_component @ tile  # groups x components x items
        shares = log_weights
        for first in range(0, len(fit), GROUPS_PER_LOG):
            shares = shares + np.log(fit[first : first + GROUPS_PER_LOG].prod(axis=0))
        top = shares.max(axis=0)
        shares = np.exp(shares - top)
        total = shares.sum(axis=0)
        shares *= 1 / total
        log_likelihood[rows] = top + np.log(total)
        np.divide(shares, fit, out=fit)
        counts += fit @ tile.swapaxes(1, 2)
        tile *= prior @ fit
        flat[rows] = (_BITS @ tile).reshape(-1, tile.shape[2])[:c].T
    np.minimum(flat, 1, out=flat)
    counts *= by_component
    labels = (counts @ _BITS.T).swapaxes(0, 1).reshape(len(weights), -1)[:, :c]
    return log_likelihood, labels, counts[0].sum(axis=1)
