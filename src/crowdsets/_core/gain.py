"""What one more answer on an item is expected to be worth."""

from __future__ import annotations

import numpy as np

from crowdsets._core.answers import Array
from crowdsets._core.rows import logistic, row_sums, softmax_rows


def expected_gain(proba: Array, n_answers: Array) -> Array:
    """The expected fall of each item's squared error, for one true class or several labels.

    The error is taken to shrink like the variance of a mean of the prior and the answers. Looking
    one answer ahead under the model's own rates saved fewer answers on real crowds: it keeps
    asking about items on which people will always differ.
    """
    return row_sums(proba * (1 - proba)) / (n_answers + 2)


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
