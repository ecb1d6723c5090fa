"""Observed and expected disagreement, item by item: what every coefficient is made of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdsets._engine.answers import Array, gather
from crowdsets.metrics._distances import Distance

_CROWDED = 80  # up to so many answers on an item, listing its pairs is the quickest way
_AT_ONCE = 2**18


class Disagreement(NamedTuple):
    """Each item's part of the two totals whose ratio is one minus the coefficient.

    Expected disagreement is not a sum over items. An item's part is what the total gains, to first
    order, from one more such item, so that the parts add up and items can be resampled.
    """

    observed: Array
    expected: Array


def alpha_from(observed: Array | float, expected: Array | float) -> Array:
    """One minus observed over expected disagreement; 1 where all answers are the same (0/0)."""
    return 1 - observed / np.where(np.greater(expected, 0), expected, np.inf)


def share(part: Array | float, whole: Array | float) -> Array:
    """The ratio, or NaN of nothing."""
    return part / np.where(np.greater(whole, 0), whole, np.nan)


def with_margin(estimate: Array, margin: Array) -> tuple[Array, Array, Array]:
    """A coefficient and its bounds, which stay from -1 to 1 if it does."""
    low = np.maximum(estimate - margin, np.where(estimate < -1, -np.inf, -1))
    return estimate, low, np.minimum(estimate + margin, 1)


def observed_distances(distance: Distance, item_ptr: Array) -> Array:
    """For each item, the sum of each answer's mean distance to the item's other answers."""
    counts = np.diff(item_ptr)
    totals = np.empty(len(counts))
    for count, items in pd.Series(counts).groupby(np.minimum(counts, _CROWDED + 1)).indices.items():
        if count > _CROWDED:
            offsets, answers = gather(item_ptr, items)
            each = distance.totals(distance.codes[answers], offsets)
            totals[items] = np.add.reduceat(each, offsets[:-1])
            continue
        first, second = np.triu_indices(count, 1)
        for batch in np.array_split(items, -(-len(items) // max(1, _AT_ONCE // len(first)))):
            codes = distance.codes[item_ptr[batch, None] + np.arange(count)]
            pairs = distance.between(codes.take(first, 1), codes.take(second, 1))
            totals[batch] = pairs @ np.full(len(first), 2.0)
    return totals / (counts - 1)


def expected_distances(distance: Distance, item_ptr: Array) -> Array:
    """Each item's part of the sum of each answer's mean distance to all other answers."""
    means = distance.totals(distance.codes, item_ptr[[0, -1]]) / (item_ptr[-1] - 1)
    return np.add.reduceat(2 * means - means.mean(), item_ptr[:-1])
