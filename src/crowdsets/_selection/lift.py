"""A rise in log-odds at which corrected labels keep the F1 of the uncorrected ones.

Where few labels are ever likelier than not, truthful probabilities lose most of the true ones at a
threshold of one half. Gold would then make better probabilities and worse labels.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from crowdsets._engine.answers import Array

LIFTS = np.linspace(0, 2, 9)
MARGIN = 1.5  # F1 is expected by the regression itself, which flatters its own decisions
NO_COUNTS = np.zeros((2, 1 + len(LIFTS)))


def f1_counts(uncorrected: Array, corrected: Array) -> Array:
    """F1's expected numerator and denominator: without the correction, and then at each lift."""
    decisions = [uncorrected > 0.5, *(corrected > expit(-lift) for lift in LIFTS)]
    total = corrected.sum()
    return np.array([[2 * corrected[said].sum(), said.sum() + total] for said in decisions]).T


def lift_for(counts: Array) -> float:
    """From the sum of `f1_counts`. It is 0 wherever the correction costs no F1."""
    f1 = counts[0] / np.maximum(counts[1], 1)
    best = f1[1:].argmax() + 1
    least = np.interp(f1[0], np.maximum.accumulate(f1[1:])[:best], LIFTS[:best])
    return float(min(MARGIN * least, LIFTS[best - 1]))


def lifted(proba: Array, lift: float) -> Array:
    return proba / (proba + (1 - proba) * np.exp(-lift)) if lift else proba
