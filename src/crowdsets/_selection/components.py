"""Growing a mixture of label sets by splitting components, on a sample and with no randomness."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.data import Sums
from crowdsets._engine.rows import column_sums, logistic
from crowdsets._models.truths.labels import Labels
from crowdsets._models.truths.mixture_step import MixtureStep, tiles
from crowdsets._selection.fitted import Temperature
from crowdsets._selection.held_out import HeldOut

MAX_COMPONENTS = 16
SWEEPS = 20  # EM iterations on the sample after each split
COST = 0.5  # held-out log-likelihood that each added parameter must gain


def _main_axis(centred: Array, shares: Array) -> tuple[float, Array]:
    """The weighted rows' variance along their first principal axis, and their place on it."""
    _, sizes, axes = np.linalg.svd(np.sqrt(shares)[:, None] * centred, full_matrices=False)
    return float(sizes[0] ** 2), centred @ axes[0]


def _split(truth: Labels, proba: Array, n_components: int) -> Sums:
    """Counts for more components: the most varied ones are each cut in two."""
    shares = truth.responsibilities(proba)[0].T
    axes = [_main_axis(proba - own @ proba / max(own.sum(), 1e-12), own) for own in shares]
    widest = np.argsort([-variance for variance, _ in axes], kind="stable")
    halves = []
    for k in widest[: n_components - len(shares)]:
        place = axes[k][1]
        halves.append(shares[k] * (0.5 + 0.5 * np.tanh(2 * place / (place.std() + 1e-12))))
        shares[k] -= halves[-1]
    shares = np.vstack([shares, *halves])
    return {"labels": shares @ proba, "unseen": 0, "components": column_sums(shares.T)}


def grow(
    truth: Labels, evidence: Array, limit: int, make: Callable[[int], Labels]
) -> Iterator[tuple[Labels, Sums]]:
    """Mixtures of 2, 4, 8, ... and `limit` components fitted to `evidence`, with their counts."""
    sample = [tile for _, tile in tiles(logistic(evidence.copy())[0])]
    while (k := len(truth.weights)) < limit:
        counts = _split(truth, truth.infer(evidence.copy()).proba, min(2 * k, limit))
        truth = make(len(counts["components"]))
        for _ in range(SWEEPS):
            truth = truth.m_step(counts)
            step = MixtureStep(truth.rates, truth.weights)
            for tile in sample:
                step.add(tile)
            counts = step.counts
        yield truth, counts


def best_mixture(
    truth: Labels, held_out: HeldOut, make: Callable[[int], Labels]
) -> tuple[Labels, Sums] | None:
    """The mixture that best predicts held-out answers, if any earns its parameters."""
    n_labels = held_out.block.shape[1]

    def worth(mixture: Labels) -> float:
        fit = held_out.forecasts(mixture)(Temperature()).sum()
        return fit - COST * len(mixture.weights) * n_labels

    best, record = None, worth(truth)
    for mixture, counts in grow(truth, held_out.item_evidence(), MAX_COMPONENTS, make):
        if (value := worth(mixture)) <= record:
            break
        best, record = (mixture, counts), value
    return best
