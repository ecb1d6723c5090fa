"""What one more answer on an item is expected to be worth."""

from __future__ import annotations

import numpy as np

from crowdsets._core.rows import logistic, row_sums, softmax_rows
from crowdsets._engine.answers import Answers, Array


def answer_worth(bits: Array, n_answers: Array) -> Array:
    """Each annotator's answer in units of the average one, and last a newcomer's, which is 1."""
    total = bits @ n_answers
    return np.append(bits * n_answers.sum() / total if total > 0 else np.ones(len(bits)), 1)


def squared_error(proba: Array) -> Array:
    """What each item's probabilities are expected to be off by, for one class or several labels."""
    return row_sums(proba * (1 - proba))


def expected_gain(error: Array, answers: Answers, worth: Array) -> Array:
    """The expected fall of each item's `squared_error` with one more answer of average worth.

    The error is taken to shrink like the variance of a weighted mean of the prior and the answers.
    So doubt that is left by clickers is worth more to ask about than doubt left by experts. Looking
    one answer ahead under the model's own rates saved fewer answers on real crowds: it keeps
    asking about items on which people will always differ.
    """
    return error / (np.bincount(answers.items(), worth[answers.annotator], answers.n_items) + 2)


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
