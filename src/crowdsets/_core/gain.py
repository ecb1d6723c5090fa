"""What one more answer on an item is expected to be worth."""

from __future__ import annotations

import numpy as np

from crowdsets._core.answers import Array
from crowdsets._core.features import row_sums
from crowdsets._core.truth import logistic, softmax_rows


def expected_gain(proba: Array, rates: Array, multilabel: bool) -> Array:
    """The expected fall of each item's Brier score after an answer with these rates.

    That is the variance of the next posterior. It is exact for independent labels and for single
    choices. A set of candidates is valued as one of its ticks, drawn at random.
    """
    hit, false_tick = rates
    if multilabel:
        ticked = false_tick + (hit - false_tick) * proba
        return row_sums((proba * (1 - proba) * (hit - false_tick)) ** 2 / (ticked * (1 - ticked)))
    size = hit.mean() + (proba.shape[1] - 1) * false_tick.mean()
    right, wrong = hit.mean() / size, false_tick.mean() / size
    squares = proba**2
    # If class k is chosen, the posterior moves a fixed share of the way towards certainty of k.
    distance = np.maximum(1 - 2 * proba + row_sums(squares)[:, None], 0)
    return (right - wrong) ** 2 * row_sums(squares * distance / (wrong + (right - wrong) * proba))


def belief_from_votes(
    votes: Array, n_answers: Array, rates: Array, prior: Array, multilabel: bool
) -> Array:
    """The posterior if every answer came from an annotator with these rates."""
    hit, false_tick = rates if multilabel else rates.mean(axis=1)
    blank = np.log1p(-hit) - np.log1p(-false_tick)
    evidence = votes * (np.log(hit / false_tick) - blank)
    if not multilabel:
        return softmax_rows(evidence)[0]
    return logistic(evidence + n_answers[:, None] * blank + np.log(prior / (1 - prior)))[0]
