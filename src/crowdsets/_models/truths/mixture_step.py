"""The exact posterior under a mixture of independent labels.

A component's fit to an item is a product over labels. Taken a few labels at a time, that product
is a sum over those labels' patterns, so most of the work becomes matrix products.
"""

from collections.abc import Iterator

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.data import Sums

GROUP = 3  # labels taken together
GROUPS_PER_LOG = 6  # their product cannot underflow, so one logarithm serves them all
TILE_CELLS = 50_000  # patterns x items handled at once

_BITS = ((np.arange(2**GROUP) >> np.arange(GROUP)[:, None]) & 1).astype(float)  # labels x patterns


def _patterns(chances: Array) -> Array:
    """From rows x labels, the chance of each pattern: groups x patterns x rows.

    Label ``j`` is in group ``j % groups``. Labels that are never present fill up the groups.
    """
    n, c = chances.shape
    present = np.zeros((GROUP, -(-c // GROUP), n))
    present.reshape(-1, n)[:c] = chances.T
    absent = 1 - present
    patterns = np.empty((2**GROUP, *present.shape[1:]))
    patterns[0], patterns[1] = absent[0], present[0]
    for bit in range(1, GROUP):
        known = patterns[: 2**bit]
        np.multiply(known, present[bit], out=patterns[2**bit : 2 ** (bit + 1)])
        known *= absent[bit]
    return patterns.swapaxes(0, 1)


def _by_label(patterns: Array, n_labels: int, bits: Array = _BITS) -> Array:
    """From groups x patterns x rows, the sum over the patterns that hold each label."""
    sums = bits @ patterns.swapaxes(0, 1).reshape(2**GROUP, -1)
    return sums.reshape(-1, patterns.shape[2])[:n_labels].T


def tiles(flat: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of items and their patterns, given the labels' posterior under even odds."""
    step = max(TILE_CELLS * GROUP // (2**GROUP * max(flat.shape[1], GROUP)), 64)
    for start in range(0, len(flat), step):
        rows = slice(start, start + step)
        yield rows, _patterns(flat[rows])


class MixtureStep:
    """The expected counts and the log-likelihood of a mixture, as tiles of items are added.

    The log-likelihood is relative to the normaliser of the posterior under even odds.
    """

    def __init__(self, components: Array, weights: Array) -> None:
        self.n_labels, self.weights = components.shape[1], weights[:, None]
        self.prior = np.ascontiguousarray(_patterns(components))
        self.rates, self.unseen = components, np.zeros_like(components)
        self.pairs, self.log_likelihood = np.zeros_like(self.prior), 0.0

    def _weigh(self, tile: Array, unseen: Array | None = None) -> Array:
        """Groups x components x items: each component's share of the item, over its fit."""
        fit = self.prior.swapaxes(1, 2) @ tile
        first, *further = (
            fit[at : at + GROUPS_PER_LOG].prod(axis=0) for at in range(0, len(fit), GROUPS_PER_LOG)
        )
        shares = first * self.weights
        if further:
            logs = np.log(further).sum(axis=0)
            top = logs.max(axis=0)
            shares *= np.exp(logs - top)
            self.log_likelihood += top.sum()
        total = shares.sum(axis=0)
        shares /= total
        self.log_likelihood += np.log(total).sum()
        if unseen is not None:
            self.unseen += shares @ unseen
        return np.divide(shares, fit, out=fit)

    def add(self, tile: Array, unseen: Array | None = None) -> Array:
        """Count the tile, and give `_weigh` of it."""
        ratios = self._weigh(tile, unseen)
        self.pairs += tile @ ratios.swapaxes(1, 2)
        return ratios

    def label(self, tile: Array, unseen: Array | None = None) -> Array:
        """Add the tile, which is overwritten, and give its posterior: items x labels."""
        ratio = self.prior @ self.add(tile, unseen)
        tile *= ratio
        return np.minimum(_by_label(tile, self.n_labels), 1)

    def prior_log_odds(self, tile: Array, flat: Array) -> Array:
        """Items x labels: each label's log-odds, given the evidence on the others alone.

        `tile`, which is overwritten, has the patterns of `flat`.
        """
        tile *= self.prior @ self._weigh(tile)
        present, absent = (_by_label(tile, self.n_labels, bits) for bits in (_BITS, 1 - _BITS))
        return np.log(present * (1 - flat) / (absent * flat))

    @property
    def counts(self) -> Sums:
        joint = self.pairs * self.prior
        present = _by_label(joint, self.n_labels) - self.unseen * self.rates
        return {"labels": present, "unseen": self.unseen, "components": joint[0].sum(axis=0)}
