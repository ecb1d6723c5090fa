"""Disagreement box by box: each class of each item is a yes-or-no question.

Alpha, Fleiss' kappa and Gwet's AC1 differ only in how they weigh a box that n answers were shown,
and in the disagreement that they expect of a class. With one tick an answer, two answers that
differ do so on two boxes, so the sums over classes give the coefficients for categories.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, owners
from crowdsets.metrics._disagreement import Disagreement, share
from crowdsets.metrics._inputs import NothingToCompareError

_FEW_ITEMS = 10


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
    """

    def __init__(self, answers: Answers, *, by_answer: bool, pool_rare: bool = False) -> None:
        self.by_answer, self.group = by_answer, np.arange(answers.n_classes)
        ticks = class_counts(answers, answers.tick_ptr, answers.tick)
        self.item, self.label = owners(ticks.indptr), ticks.indices
        if answers.offers is None:
            self.shown = sparse.csr_array(answers.per_item()[:, None].astype(float))
            self.column, n = np.zeros_like(self.group), answers.per_item()[self.item]
        else:
            self.shown = class_counts(answers, answers.offers.ptr, answers.offers.box)
            self.column = np.arange(answers.n_classes)
            n = (self.shown * ticks.astype(bool)).data
        if not (self.shown.data > 1).any() and answers.n_classes:
            raise NothingToCompareError(
                "No box was shown to two annotators on the same item, so agreement cannot be "
                "measured. Have some questions answered twice."
            )
        self.paired, self.counted = self._weights(n)
        self.apart = self.paired * 2 * ticks.data * (n - ticks.data) / np.maximum(n * (n - 1), 1)
        self.ticked = self.counted * ticks.data / n

        self.weight, counted = map(self._over_items, self._weights(self.shown.data))
        self.n_items = self._over_items(self.shown.data > 1)
        if pool_rare and answers.offers:
            rare = too_rare(self.n_items, int(np.sum(answers.per_item() > 1)))
            self.group[rare] = rare.argmax()
        self.observed, self.n_ticks = self._by_class(self.apart), self._by_class(self.ticked)
        self.size = self._pooled(counted)
        self.rate = np.nan_to_num(share(self._pooled(self.n_ticks), self.size))

    def _weights(self, n: Array) -> tuple[Array, Array]:
        """A box's weight in the disagreement, and in the rate, where kappa counts lone answers."""
        return (n * (n > 1.0),) * 2 if self.by_answer else (1.0 * (n > 1), np.ones(len(n)))

    def _by_class(self, values: Array) -> Array:
        return np.bincount(self.label, values, len(self.group))

    def _pooled(self, values: Array) -> Array:
        return np.bincount(self.group, values)[self.group]

    def _over_items(self, values: Array) -> Array:
        return np.bincount(self.shown.indices, values, self.shown.shape[1])[self.column]

    def _over_classes(self, values: Array, factors: Array) -> Array:
        by_column = np.bincount(self.column, factors, self.shown.shape[1])
        weighted = values * by_column[self.shown.indices]
        return np.bincount(owners(self.shown.indptr), weighted, self.shown.shape[0])

    def chance(self, n_categories: float | None = None) -> tuple[Array, Array]:
        """The disagreement expected of each class's box, and its slope in the rate.

        With `n_categories` it is Gwet's; without, that of two draws from the class's answers.
        """
        mixed, slope = 2 * self.rate * (1 - self.rate), 2 - 4 * self.rate
        if n_categories:
            return 2 / n_categories - mixed / (n_categories - 1), -slope / (n_categories - 1)
        without_replacement = self.size / np.maximum(self.size - 1, 1) if self.by_answer else 1
        return mixed * without_replacement, slope * without_replacement

    def _leverage(self, slope: Array) -> Array:
        """What a tick adds to the total expected disagreement by raising its class's rate."""
        return np.nan_to_num(share(slope * self._pooled(self.weight), self.size))

    def by_item(self, chance: Array, slope: Array) -> Disagreement:
        """The disagreement on all classes together."""
        leverage, n_items = self._leverage(slope), self.shown.shape[0]
        paired, counted = self._weights(self.shown.data)
        expected = (
            self._over_classes(paired, chance)
            + np.bincount(self.item, self.ticked * leverage[self.label], n_items)
            - self._over_classes(counted, leverage * self.rate)
        )
        return Disagreement(np.bincount(self.item, self.apart, n_items), expected)

    def by_class(self, chance: Array, slope: Array) -> tuple[Array, Array, Array]:
        """Each class's expected disagreement, its items, and their sum of squared residuals.

        A residual is an item's observed disagreement less its expected one times their ratio.
        """
        expected, leverage = self.weight * chance, self._leverage(slope)
        ratio = share(self.observed, expected)
        a, b = ratio * chance, ratio * leverage * self.rate
        paired, counted = self._weights(self.shown.data)
        # First as if no box had a tick, and then what the ticks change.
        squares = a**2 * self._over_items(paired**2) + b**2 * self._over_items(counted**2)
        squares -= 2 * a * b * self._over_items(paired * counted)
        unticked = b[self.label] * self.counted - a[self.label] * self.paired
        change = self.apart - (ratio * leverage)[self.label] * self.ticked
        squares += self._by_class(change * (change + 2 * unticked))
        return expected, self._over_items(counted > 0), np.maximum(squares, 0)
