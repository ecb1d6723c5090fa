"""The pairs of annotators who share items, and the correlation of their residuals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, Offers, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.rows import entries, row_sums

LEAST_SHARED = 5  # items, below which a correlation says nothing
MAX_COMPANY = 256  # a limit on time: the annotators of a larger item are compared within groups

# From a block, and the annotator, class and cell of each of its boxes, to the boxes' means.
Means = Callable[[Block, Array, Array, Array], Array]


def _groups(answers: Answers) -> Array:
    """A group for each annotator. Those who gave the same answers share one."""
    m, n_groups = answers.n_annotators, -(-answers.per_item().max(initial=1) // MAX_COMPANY)
    if n_groups <= 1:
        return np.zeros(m, dtype=int)
    mixed = np.sqrt(answers.items()[owners(answers.tick_ptr)] + np.sqrt(answers.tick + 2))
    said = np.bincount(np.repeat(answers.annotator, answers.sizes()), mixed, m)
    order = np.lexsort((said, np.bincount(answers.annotator, minlength=m)))
    return np.argsort(order) * n_groups // m


def _spread(rows: Array, annotator: Array, groups: Array) -> Callable[[Array], sparse.csr_array]:
    """From a value for each entry to a matrix of rows, each split by group, x annotators."""
    rows = rows * (groups.max() + 1) + groups[annotator] if groups.any() else rows
    shape = rows.max(initial=0) + 1, len(groups)
    places = sparse.csr_array((np.arange(len(rows)), (rows, annotator)), shape)
    return lambda values: sparse.csr_array(
        (values[places.data], places.indices, places.indptr), shape
    )


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each pair is listed in both orders."""

    first: Array
    second: Array
    n_shared: Array
    groups: Array

    @classmethod
    def of(cls, answers: Answers) -> Self:
        groups, busy = _groups(answers), np.bincount(answers.annotator) >= LEAST_SHARED
        kept = np.flatnonzero(busy[answers.annotator])
        present = _spread(answers.items()[kept], answers.annotator[kept], groups)(
            np.ones(len(kept))
        )
        shared = sparse.coo_array(present.T @ present)
        regular = np.flatnonzero((shared.data >= LEAST_SHARED) & (shared.row != shared.col))
        return cls(shared.row[regular], shared.col[regular], shared.data[regular], groups)

    def matrix(self, values: Array) -> sparse.csr_array:
        return sparse.csr_array((values, (self.first, self.second)), (len(self.groups),) * 2)

    def _inner(self, left: sparse.csr_array, right: sparse.csr_array) -> Array:
        dense = 32 * left.nnz > left.shape[0] * left.shape[1]
        product = left.toarray().T @ right.toarray() if dense else left.T @ right
        return entries(product, self.first, self.second)

    def sums(self, block: Block, means: list[Means]) -> Sums:
        """The items shared and contested, and for each of `means` what `correlation` takes."""
        votes = block.votes()
        contested = row_sums((votes > 0) & (votes < block.shown())) > 0  # elsewhere all agree
        answers = block.answers.keep(np.isin(block.answers.annotator, self.first))
        offers = answers.offers or Offers.of_everything(answers.n_answers, answers.n_classes)
        who, items = np.repeat(answers.annotator, np.diff(offers.ptr)), answers.items()
        cells = block.layout.cells(offers.ptr[answers.item_ptr], offers.box)
        ticks = (answers.offer_matrix() + answers.tick_matrix()).data - 1
        by_box, by_item = (
            _spread(cells, who, self.groups),
            _spread(items, answers.annotator, self.groups),
        )
        copies = block.counted(np.ones(block.shape[0]))[items]
        present, per_box = by_item(copies), np.repeat(np.sqrt(copies), np.diff(offers.ptr))
        sums: Sums = {"met": self._inner(by_item(1.0 * contested[items]), present)}
        for number, mean in enumerate(means):
            residuals = ticks - mean(block, who, offers.box, cells)
            signed = by_box(residuals * per_box)
            if answers.offers:
                squares = self._inner(by_box(residuals**2), by_box(per_box**2))
            else:
                squares = self._inner(
                    by_item(row_sums(residuals.reshape(len(items), -1) ** 2)), present
                )
            sums[number] = np.array([self._inner(signed, signed), squares])
        return sums

    def correlation(self, sums: Array, guard: float) -> Array:
        """From 0 to 1."""
        products, squares = sums
        others = entries(self.matrix(squares), self.second, self.first)
        return np.clip(products / (np.sqrt(squares * others) + guard), 0, 1)
