"""Observed and expected disagreement, box by box: each class of an item is a yes-or-no question.

Alpha, Fleiss' kappa and Gwet's AC1 differ only in how they weigh a box that n answers were shown,
and in the disagreement that they expect of a class. With one tick an answer, two answers that
differ do so on two boxes, so the sums over classes give the coefficients for categories.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, owners
from crowdsets.metrics._inputs import NothingToCompareError

_FEW_ITEMS = 10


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


def too_rare(times_shown: Array, n_items: Array | int) -> Array:
    """The classes that were shown too seldom to have a chance rate of their own.

    A rate taken from one item explains all the agreement on it, so such classes share a rate.
    """
    return times_shown < np.minimum(_FEW_ITEMS, n_items / 2)


def class_counts(answers: Answers, offsets: Array, classes: Array) -> sparse.csr_array:
    """Items x classes: how many answers list the class."""
    parts = np.ones(len(classes)), classes.copy(), offsets[answers.item_ptr]
    counts = sparse.csr_array(parts, shape=(answers.n_items, answers.n_classes))
    counts.sum_duplicates()
    return counts


class Boxes:
    """The boxes of all items, weighed by their answers, as in alpha, or alike, as in kappa.

    Only the ticked ones are listed. Sums over the others come from `shown`, which without offers
    has a single column that stands for every class.

    Attributes
    ----------
    weight, observed : ndarray of shape (n_classes,)
        The boxes that two or more answers were shown, and their summed disagreement.
    rate : ndarray of shape (n_classes,)
        The chance of a tick.
    chance : ndarray of shape (n_classes,)
        The disagreement expected of a box. Among `n_options` it is Gwet's; without, that of two
        draws from the class's answers.
    leverage : ndarray of shape (n_classes,)
        What a tick adds to the total expected disagreement by raising its class's rate.
    """

    exact = True

    def __init__(
        self, answers: Answers, *, by_answer: bool, pool_rare: bool = False, n_options: float = 0
    ) -> None:
        self.by_answer, group = by_answer, np.arange(answers.n_classes)
        self.ticks = ticks = class_counts(answers, answers.tick_ptr, answers.tick)
        if answers.offers is None:
            self.shown = sparse.csr_array(answers.per_item()[:, None].astype(float))
            self.n = n = answers.per_item()[owners(ticks.indptr)]
        else:
            self.shown = class_counts(answers, answers.offers.ptr, answers.offers.box)
            self.n = n = (self.shown * ticks.astype(bool)).data
        if not (self.shown.data > 1).any() and answers.n_classes:
            raise NothingToCompareError(
                "No box was shown to two annotators on the same item, so agreement cannot be "
                "measured. Have some questions answered twice."
            )
        paired, counted = self._weights(n)
        self.apart = paired * 2 * ticks.data * (n - ticks.data) / np.maximum(n * (n - 1), 1)
        self.ticked = counted * ticks.data / n
        self.observed, self.n_ticks = (self._by_class(ticks, v) for v in (self.apart, self.ticked))
        self.weight, counted = (self._shown(v) for v in self._weights(self.shown.data))
        if pool_rare and answers.offers:
            rare = too_rare(self._shown(self.shown.data > 1), int(np.sum(answers.per_item() > 1)))
            group[rare] = rare.argmax()
        n_ticks, size, weight = (
            np.bincount(group, values)[group] for values in (self.n_ticks, counted, self.weight)
        )
        self.rate = rate = np.nan_to_num(share(n_ticks, size))
        factor = size / np.maximum(size - 1, 1) if by_answer else 1  # draws without replacement
        base, scale = (2 / n_options, 1 / (1 - n_options)) if n_options else (0, factor)
        self.chance = base + scale * 2 * rate * (1 - rate)
        self.leverage = np.nan_to_num(share(scale * (2 - 4 * rate) * weight, size))

    def _weights(self, n: Array) -> tuple[Array, Array]:
        """A box's weight in the disagreement, and in the rate, where kappa counts lone answers."""
        return (n * (n > 1.0),) * 2 if self.by_answer else (1.0 * (n > 1), np.ones(len(n)))

    def _by_class(self, boxes: sparse.csr_array, values: Array) -> Array:
        sums = np.bincount(boxes.indices, values, boxes.shape[1])
        return np.broadcast_to(sums, self.ticks.shape[1])

    def _shown(self, values: Array) -> Array:
        return self._by_class(self.shown, values)

    def _by_item(self, boxes: sparse.csr_array, values: Array, by_class: Array) -> Array:
        factors = by_class.sum(keepdims=True) if boxes.shape[1] == 1 else by_class
        return sparse.csr_array((values, boxes.indices, boxes.indptr), boxes.shape) @ factors

    def by_item(self) -> Disagreement:
        """The disagreement on all classes together."""
        paired, counted = self._weights(self.shown.data)
        expected = (
            self._by_item(self.shown, paired, self.chance)
            + self._by_item(self.ticks, self.ticked, self.leverage)
            - self._by_item(self.shown, counted, self.leverage * self.rate)
        )
        observed = self._by_item(self.ticks, self.apart, np.ones_like(self.rate))
        return Disagreement(observed, expected)

    def by_class(self) -> tuple[Array, Array, Array, Array]:
        """For each class of a kappa, the first three arguments of `with_bounds`, and its items."""
        expected, label = self.weight * self.chance, self.ticks.indices
        ratio, n_items = share(self.observed, expected), self._shown(self.shown.data > 0)
        a, b = ratio * self.chance, ratio * self.leverage * self.rate
        # First as if no box had a tick, and then what the ticks change.
        squares = self.weight * (b - a) ** 2 + (n_items - self.weight) * b**2
        unticked = b[label] - a[label] * (self.n > 1)
        change = self.apart - (ratio * self.leverage)[label] * self.ticked
        squares += self._by_class(self.ticks, change * (change + 2 * unticked))
        return ratio, expected, np.maximum(squares, 0), n_items
