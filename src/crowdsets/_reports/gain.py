"""What one more answer on an item is expected to be worth."""

from __future__ import annotations

import numpy as np

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.rows import row_sums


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
