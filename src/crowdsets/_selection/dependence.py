"""How annotators' errors go together, measured on a sample of the items."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._engine.answers import Array, Offers, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import entries
from crowdsets._models.defaults import CHANCE, STEEP, WEAK

MAX_DENSE = 256  # annotators up to which their products with each other are dense ones
NEGLIGIBLE = 1e-4
MAX_COMPANY = 100  # an item's answers that are paired: those of its busiest annotators

State = tuple[
    Array, Array
]  # the chance of a state by item and column, and each box's tick rate in it


def group_means(values: Array, groups: Array, weights: Array | None = None) -> Array:
    """For each value, the mean of its group."""
    sums = np.bincount(groups, values if weights is None else weights * values)
    return (sums / (np.bincount(groups, weights) + 1e-9))[groups]


def correlation_within(values: Array, groups: Array) -> float:
    """The mean correlation of two centred values of one group, from 0 up."""
    sums, squares, n = (np.bincount(groups, x) for x in (values, values**2, None))
    return float(max(sums @ sums - squares.sum(), 0) / (squares @ (n - 1) + WEAK))


class Pairs:
    """The pairs of annotators who share items of a block, and their boxes on those items."""

    def __init__(self, block: Block, workload: Array) -> None:
        self.block, answers = block, block.answers
        offers = answers.offers or Offers.of_everything(answers.n_answers, answers.n_classes)
        self.answer, self.label = owners(offers.ptr), offers.box  # of each box, like the next three
        self.cell = block.layout.cells(offers.ptr[answers.item_ptr], offers.box)
        self.annotator = answers.annotator[self.answer]
        self.tick = (answers.offer_matrix() + answers.tick_matrix()).data - 1
        item = answers.items()
        by_workload = np.lexsort((-workload[answers.annotator], item))
        self.paired = np.argsort(by_workload) - answers.item_ptr[item] < MAX_COMPANY
        self.ids, self.column = np.unique(answers.annotator, return_inverse=True)
        self.present = self._by_item(np.ones(answers.n_answers))
        together = sparse.coo_array(self.present.T @ self.present)
        others = together.row != together.col
        self.first, self.second = together.row[others], together.col[others]
        self.n_shared = together.data[others]
        self.chance = CHANCE * np.log(block.n_answers @ block.n_answers / max(len(item), 1) + 1e-9)

    @cached_property
    def _mirror(self) -> Array:
        """For each pair, the place of the same two annotators in the other order."""
        n, place = np.int64(len(self.ids)), np.empty(len(self.first), dtype=np.intp)
        place[np.argsort(self.first * n + self.second)] = np.argsort(self.second * n + self.first)
        return place

    def _by_item(self, values: Array) -> Array:
        """Items x annotators."""
        entries = values * self.paired, self.column, self.block.answers.item_ptr
        matrix = sparse.csr_array(entries, (self.block.shape[0], len(self.ids)), copy=True)
        matrix.eliminate_zeros()
        return matrix.toarray() if len(self.ids) <= MAX_DENSE else matrix

    @cached_property
    def _boxes(self) -> sparse.csr_array:
        """Cells x annotators: the number of each box that is paired."""
        boxes = np.flatnonzero(self.paired[self.answer])
        cells = (
            np.unique(self.cell[boxes], return_inverse=True)[1]
            if self.block.answers.offers
            else self.cell[boxes]
        )
        shape = cells.max(initial=0) + 1, len(self.ids)
        return sparse.csr_array((boxes, (cells, self.column[self.answer[boxes]])), shape)

    def _products(self, values: Array) -> Array:
        """For each pair, the sum of the products of their values on the same cell."""
        matrix = self._boxes.copy()
        matrix.data = values[matrix.data]
        dense = matrix.toarray() if len(self.ids) <= MAX_DENSE else matrix
        return entries(dense.T @ dense, self.first, self.second)

    def of(self, table: Array) -> Array:
        """Each box's entry in a table of annotators x (classes or 1)."""
        return table[self.annotator, self.label if table.shape[1] > 1 else 0]

    def correlate(
        self, states: Iterable[State], likeness: Callable[[Array], Array]
    ) -> tuple[Array, float]:
        """Each pair's correlation given the truth, and the mean one of those who are no copies.

        A pair's own is cut by what chance would give on their shared items.
        """
        products, squares = np.zeros(len(self.first)), np.zeros(len(self.paired))
        for chance, rates in states:
            residual = np.sqrt(chance).ravel()[self.cell] * (self.tick - rates)
            products += self._products(residual)
            squares += np.bincount(self.answer, residual**2, len(squares))
        shared = self._by_item(squares).T @ self.present
        own = entries(shared, self.first, self.second)
        other = own[self._mirror]
        measured = np.maximum(products / np.sqrt((own + WEAK) * (other + WEAK)), 1e-9)
        correlation = np.maximum(measured - self.chance / (self.n_shared * measured), 0)
        distinct = (1 - likeness(correlation)) ** STEEP
        return correlation, float(max(distinct @ products, 0) / (distinct @ own + WEAK))

    def bloc(self, agreement: Array) -> Array:
        """How far each pair is among the closest, if those stand apart as a bloc.

        Everyone agrees more with an expert than with each other, and less with a bloc of copies.
        """
        close = (agreement / agreement.max(initial=1e-9)) ** STEEP
        inside = np.zeros(len(self.ids))
        np.maximum.at(inside, self.first, close)
        first, other = inside[self.first], 1 - inside[self.second]
        shares = (self.n_shared * x**2 for x in ((1 - first) * other, first * other * (1 - close)))
        among, across = ((n @ agreement / (n.sum() + WEAK) + 1e-9) ** STEEP for n in shares)
        return close * among / (among + across)

    def matrix(self, values: Array, n_known: int = 0) -> sparse.csr_array:
        """Annotators x annotators, from a value for each pair, with a last row for newcomers.

        Pairs within the first `n_known` annotators are left out.
        """
        kept, n = values > NEGLIGIBLE, self.block.answers.n_annotators + 1
        kept &= self.ids[np.maximum(self.first, self.second)] >= n_known
        where = self.ids[self.first[kept]], self.ids[self.second[kept]]
        return sparse.csr_array((values[kept] - NEGLIGIBLE, where), (n, n))

    def by_annotator(self, values: Array) -> Array:
        """The sums of a value for each box, with a last entry for newcomers."""
        return np.bincount(self.annotator, values, self.block.answers.n_annotators + 1)

    @cached_property
    def own_label(self) -> Array:
        """For each box, the number of its (annotator, class) among those that occur."""
        return pd.factorize(self.annotator * np.int64(self.block.answers.n_classes) + self.label)[0]

    def squared_asymmetry(self) -> float:
        """The expected square of the crowd's hit rate plus false-tick rate less 1, by moments.

        That is the third moment of a cell's ticks over their second, less 1 - 2 x the tick rate.
        It needs no truth, but three answers on a cell.
        """
        rate = group_means(self.tick, self.label)
        n, one, two, three = (np.bincount(self.cell, (self.tick - rate) ** k) for k in range(4))
        per_pair = (n > 2) / np.maximum(n * (n - 1), 1)
        second = per_pair * (one**2 - two)
        third = per_pair * (one**3 - 3 * one * two + 2 * three) / np.maximum(n - 2, 1)
        gap = third - second * (1 - 2 * np.bincount(self.cell, rate) / np.maximum(n, 1))
        return float((gap.sum() ** 2 + gap @ gap + 1e-9) / (second.sum() ** 2 + 1e-9))

    def overdispersion(self, states: Iterable[State]) -> float:
        """1 if an answer's errors are independent; more with habits, less with one tick each."""
        residual = self.tick - sum(p.ravel()[self.cell] * rates for p, rates in states)
        residual -= group_means(residual, self.cell)
        together = np.bincount(self.answer, residual)
        return float((together @ together + WEAK) / (residual @ residual + WEAK))
