"""Observed and expected disagreement: what every coefficient is made of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crowdsets._engine.answers import Array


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


def with_bounds(ratio: Array, expected: Array, squares: Array, quantile: Array) -> list[Array]:
    """One minus `ratio` and its bounds by the delta method, which stay from -1 to 1 if it does.

    `squares` sums the items' squared residuals: observed less `ratio` times expected disagreement.
    """
    estimate, margin = 1 - ratio, quantile * share(np.sqrt(squares), expected)
    low = np.maximum(estimate - margin, np.where(estimate < -1, -np.inf, -1))
    return [estimate, low, np.minimum(estimate + margin, 1)]
