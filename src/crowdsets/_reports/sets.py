"""Whole sets of labels from an item's posterior."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.rows import TIE, logistic, row_sums, softmax_rows

MAX_BRANCHES = 256  # partial sets that the search keeps for one item
CHUNK_CELLS = 2**18


def _by_probability(proba: Array) -> Array:
    """Each row's classes, likeliest first. Single precision makes ties of rounding errors."""
    return np.argsort(-proba.astype(np.float32), axis=1, kind="stable")


def covering_sets(proba: Array, least: int, most: int, coverage: float) -> tuple[Array, Array]:
    """For one true class, the smallest set that holds `coverage`, and what it holds."""
    order = _by_probability(proba)
    ranked = np.take_along_axis(proba, order, axis=1)
    needed = np.cumsum(ranked, axis=1) - ranked < coverage - TIE
    if coverage == 1:
        needed = ranked > 0
    chosen = np.empty_like(needed)
    needed[:, : max(least, 1)], needed[:, most:] = True, False
    np.put_along_axis(chosen, order, needed, axis=1)
    return chosen, np.minimum(row_sums(ranked * needed), 1)


def independent_sets(proba: Array, least: int, most: int) -> tuple[Array, Array]:
    """The likeliest set of `least` to `most` independent labels, and its probability."""
    chosen = proba > 0.5 + TIE
    sizes = np.count_nonzero(chosen, axis=1)
    rows = np.flatnonzero((sizes < least) | (sizes > most))
    rank = np.argsort(_by_probability(proba[rows]), axis=1)
    chosen[rows] = rank < np.clip(sizes[rows], least, most)[:, None]
    return chosen, np.where(chosen, proba, 1 - proba).prod(axis=1)


class Mixture(NamedTuple):
    """A posterior over sets for each item: labels are independent within a component."""

    weights: Array  # items x components
    rates: Array  # labels x items x components

    @classmethod
    def of(cls, prior: tuple[Array, Array], evidence: Array, proba: Array) -> Mixture:
        """The exact posterior, moved just so far that each label has its calibrated `proba`."""
        flat = logistic(evidence)[0].T[:, :, None]
        components = prior[1].T[:, None, :]
        rates = flat * components
        fit = rates + (1 - flat) * (1 - components)
        rates /= fit
        weights = softmax_rows(np.log(fit, out=fit).sum(axis=0) + np.log(prior[0]))[0]
        raw, proba = np.einsum("jik,ik->ji", rates, weights), proba.T
        lower = proba < raw
        factor = np.where(lower, proba, 1 - proba) / np.maximum(np.where(lower, raw, 1 - raw), TIE)
        factor = np.minimum(factor, 1)
        rates *= factor[:, :, None]
        rates += np.where(lower, 0, 1 - factor)[:, :, None]
        return cls(weights, np.minimum(rates, 1, out=rates))

    def probability(self, sets: Array) -> Array:
        each = np.abs(self.rates - ~sets.T[:, :, None]).prod(axis=0)
        return row_sums(self.weights * each)

    def search(self, floor: Array, least: int, most: int) -> tuple[Array, Array, Array]:
        """Branch and bound: the items that have a set likelier than `floor`, and their best."""
        c = len(self.rates)
        ahead = np.cumprod(np.maximum(self.rates, 1 - self.rates)[::-1], axis=0)[::-1]
        item, weights = np.arange(len(floor)), self.weights
        size, steps = np.zeros(len(floor), dtype=int), []
        for label in range(c):
            present = weights * self.rates[label][item]
            weights = np.concatenate([weights - present, present])
            item, size = np.tile(item, 2), np.concatenate([size, size + 1])
            bound = row_sums(weights * ahead[label + 1][item] if label + 1 < c else weights)
            feasible = (size <= most) & (size + c - 1 - label >= least)
            kept = np.flatnonzero(feasible & (bound > floor[item] * (1 + 1e-9)))
            limit = MAX_BRANCHES if label < c - 1 else 1
            kept = kept[_best_of_each(item[kept], bound[kept], limit)]
            steps.append((kept, len(present)))
            item, size, weights = item[kept], size[kept], weights[kept]
        sets, node = np.empty((len(item), c), dtype=bool), np.arange(len(item))
        for label, (kept, n_parents) in reversed(list(enumerate(steps))):
            sets[:, label], node = np.divmod(kept[node], max(n_parents, 1))
        return item, sets, row_sums(weights)


def _best_of_each(item: Array, value: Array, limit: int) -> Array:
    """Positions of at most `limit` highest values for each item."""
    if np.bincount(item, minlength=1).max() <= limit:
        return np.arange(len(item))
    order = np.lexsort((-value, item))
    return order[np.arange(len(item)) - np.searchsorted(item[order], item[order]) < limit]


def mixture_sets(
    prior: tuple[Array, Array], evidence: Array, proba: Array, least: int, most: int
) -> tuple[Array, Array]:
    """The likeliest set of `least` to `most` labels that go together, and its probability.

    `prior` has the components' weights, and their rates for each label.
    """
    chosen, chance = independent_sets(proba, least, most)
    step = max(CHUNK_CELLS // prior[1].size, 1)
    for start in range(0, len(proba), step):
        rows = slice(start, start + step)
        mixture = Mixture.of(prior, evidence[rows], proba[rows])
        chance[rows] = mixture.probability(chosen[rows])
        # A set that differs in a label is no likelier than that label's other value.
        rival = np.abs(proba[rows] - chosen[rows]).max(axis=1)
        open_ = np.flatnonzero(rival > chance[rows])
        mixture = Mixture(mixture.weights[open_], mixture.rates[:, open_])
        better, sets, chances = mixture.search(chance[start + open_], least, most)
        chosen[start + open_[better]], chance[start + open_[better]] = sets, chances
    return chosen, chance
