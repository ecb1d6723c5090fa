"""The sums over answers that every annotator model is linear in.

A model's log-likelihood for item ``i`` and class ``c`` is a sum of table entries, one table per
`Feature`. The E-step multiplies a sparse matrix by each table; the M-step's counts are the
transposed products with the posterior.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from crowdsets._core.answers import Answers, Array, pointers

Kind = Literal["answer", "tick", "pair", "crowd_pair"]

# What an answer, or each of its ticks, counts for, given the size of its set.
WEIGHTINGS: dict[str, Callable[[Array], Array]] = {
    "one": np.ones_like,
    "size": lambda size: size,
    "any": lambda size: np.minimum(size, 1),
    "share": lambda size: np.minimum(size, 1) / np.maximum(size, 1),
}


class Feature(NamedTuple):
    """One sum over an item's answers, and the layout of its table.

    ============  ================================  ==========================================
    kind          table                             item ``i``, class ``c`` receives
    ============  ================================  ==========================================
    answer        annotators x classes              ``[a, c]`` for each answer
    tick          annotators x classes              ``[a, c]`` for each answer that ticks ``c``
    pair          annotators x ticked x classes     ``[a, k, c]`` for each tick ``k``
    crowd_pair    1 x ticked x classes              ``[0, k, c]`` for each tick ``k``
    ============  ================================  ==========================================
    """

    kind: Kind
    weighting: str = "one"
    per_class: bool = True  # if not, the table has one column that serves every class
    total: bool = False  # counted whatever the truth is, so constant during a fit


Tables = dict[Feature, Array]


def row_sums(matrix: Array) -> Array:
    """Sums along the last axis; several times faster than ``sum`` when that axis is short."""
    return matrix @ np.ones(matrix.shape[-1])


def row_maxima(matrix: Array) -> Array:
    """The maximum of each row; a column at a time where rows are short, which is faster."""
    return matrix.max(axis=1) if matrix.shape[1] > 24 else reduce(np.maximum, matrix.T).copy()


class Operator:
    """The sparse matrix of one feature on one block of items."""

    def __init__(self, answers: Answers, feature: Feature, weights: Array | None) -> None:
        n, m, c = answers.n_items, answers.n_annotators, answers.n_classes
        self.kind, self.per_class, self.n_classes = feature.kind, feature.per_class, c
        width = c if feature.per_class else 1
        index = np.int32 if max(n * c, m * c, len(answers.tick)) < 2**31 else np.int64
        self.table_shape = {"pair": (m, c, c), "crowd_pair": (1, c, c)}.get(self.kind, (m, width))
        annotator, sizes = answers.annotator.astype(index, copy=False), answers.sizes()
        if self.kind == "answer":
            data = np.ones(answers.n_answers) if weights is None else weights
            offsets = answers.item_ptr.astype(index)
            self.matrix = sparse.csr_array((data, annotator, offsets), shape=(n, m))
        else:
            data = np.ones(len(answers.tick)) if weights is None else np.repeat(weights, sizes)
            offsets = pointers(sizes)[answers.item_ptr].astype(index)
            column = np.repeat(annotator, sizes)
            if self.kind == "crowd_pair":
                column = answers.tick.astype(index)
            elif feature.per_class:
                column = column * c + answers.tick
            if self.kind == "tick":
                row: Array = np.repeat(np.arange(0, n * c, c, dtype=index), np.diff(offsets))
                row += answers.tick
                self.matrix = sparse.coo_array((data, (row, column)), shape=(n * c, m * width))
            else:
                shape = (n, self.table_shape[0] * c)
                self.matrix = sparse.csr_array((data, column, offsets), shape=shape)
        self.transposed = self.matrix.T

    def spread(self, table: Array) -> Array:
        """Items x classes: what each receives from `table`. May have a single column."""
        table = table[: self.table_shape[0]]  # a fitted model has a further row, for newcomers
        if self.kind == "tick":
            return (self.matrix @ table.ravel()).reshape(-1, self.n_classes)
        return self.matrix @ table.reshape(-1, table.shape[-1])

    def collect(self, posterior: Array) -> Array:
        """How often each entry of the table was used, in expectation."""
        shape = self.table_shape
        if self.kind == "pair":
            shape = (*shape[:2], posterior.shape[1])  # the truth may have more states than classes
        elif self.kind == "tick":
            posterior = posterior.ravel()
        elif not self.per_class:
            posterior = row_sums(posterior)
        return np.reshape(self.transposed @ posterior, shape)
