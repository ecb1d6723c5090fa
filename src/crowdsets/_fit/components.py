"""Mixtures of label sets, grown by splitting components: on a sample, and with no randomness."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit, softmax

from crowdsets._engine.answers import Array
from crowdsets._engine.data import Sums
from crowdsets._engine.protocols import TruthModel
from crowdsets._engine.rows import logistic
from crowdsets._models.constants import SWEEPS
from crowdsets._models.truths.labels import Labels
from crowdsets._models.truths.mixture_step import MixtureStep, tiles

SLIGHT = 0.01  # a weight that is not worth a mixture's time


def _main_axis(centred: Array, shares: Array) -> tuple[float, Array]:
    """The weighted rows' variance along their first principal axis, and their place on it."""
    _, sizes, axes = np.linalg.svd(np.sqrt(shares)[:, None] * centred, full_matrices=False)
    return float(sizes[0] ** 2), centred @ axes[0]


def _split(truth: Labels, evidence: Array, unseen: Array | None, n_components: int) -> Sums:
    """Counts for more components: the most varied ones are each cut in two."""
    proba = truth.infer(evidence.copy()).proba
    shares, seen = truth.responsibilities(proba, unseen)[0].T, 1.0 if unseen is None else ~unseen
    axes = [_main_axis((proba - own @ proba / (own.sum() + 1e-12)) * seen, own) for own in shares]
    widest = np.argsort([-variance for variance, _ in axes], kind="stable")
    halves = []
    for k in widest[: n_components - len(shares)]:
        place = axes[k][1]
        halves.append(shares[k] * expit(4 * place / (place.std() + 1e-12)))
        shares[k] -= halves[-1]
    shares = np.vstack([shares, *halves])
    hidden = 0 if unseen is None else shares @ unseen
    return {"labels": shares @ (proba * seen), "unseen": hidden, "components": shares.sum(axis=1)}


def _sweep(truth: Labels, sample: list[tuple[slice, Array]], unseen: Array | None) -> MixtureStep:
    step = MixtureStep(truth.rates, truth.weights)
    for rows, tile in sample:
        step.add(tile, None if unseen is None else unseen[rows])
    return step


def grow(
    truth: Labels, evidence: Array, unseen: Array | None, limit: int, make: Callable[[int], Labels]
) -> Iterator[tuple[Labels, float]]:
    """`truth`, then mixtures of 2, 4, 8, ... and `limit` components, with their log-likelihoods."""
    sample = list(tiles(logistic(evidence.copy())[0]))

    def fit(counts: Sums) -> tuple[Labels, float]:
        truth = make(len(counts["components"]))
        for _ in range(SWEEPS):
            truth = truth.m_step(counts)
            counts = (step := _sweep(truth, sample, unseen)).counts
        return truth, step.log_likelihood

    # Fitted like its rivals, or a better prevalence alone would pass for a second component.
    yield truth, fit(_sweep(truth, sample, unseen).counts)[1]
    while (k := len(truth.weights)) < limit:
        truth, log_likelihood = fit(_split(truth, evidence, unseen, min(2 * k, limit)))
        yield truth, log_likelihood


def refitted(truth: TruthModel, n_items: float, evidence: Array, unseen: Array | None) -> Labels:
    """A mixture that rests on `n_items`, after one step of EM with further items added."""
    held = Labels.held(*truth.components(), n_items)
    return held.m_step(held.infer(evidence, unseen).counts)


def averaged(
    mixtures: Iterator[tuple[Labels, float]], softness: float, share: float
) -> tuple[Labels, Labels]:
    """The mixtures while they gain, as one, and the heaviest of them.

    They are weighted by Akaike's criterion over `softness`, and all but `share` of that weight goes
    to the first, which has one component.
    """
    found, fits = [], []
    for truth, log_likelihood in mixtures:
        found.append(truth)
        fits.append((log_likelihood - truth.rates.size) / softness)
        if fits[-1] < max(fits) or share < SLIGHT:
            break
    shares = np.maximum(share * softmax(fits) + (1 - share) * np.eye(len(fits))[0] - SLIGHT, 0)
    kept = [(own, truth) for own, truth in zip(shares, found, strict=True) if own > 0]
    weights = np.concatenate([own / shares.sum() * truth.weights for own, truth in kept])
    rates = np.vstack([truth.rates for _, truth in kept])
    return Labels.held(weights, rates, 1.0), found[shares.argmax()]
