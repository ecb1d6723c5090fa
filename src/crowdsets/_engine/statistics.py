"""Sufficient statistics: the sums over answers that every annotator model is linear in.

A model's log-likelihood for item ``i`` and class ``c`` is a sum of table entries, one table per
`Statistic`. The E-step multiplies a sparse matrix by each table; the M-step's counts are the
transposed products with the posterior.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.rows import row_sums

Kind = Literal["answer", "tick", "pair", "crowd_pair"]

# What an answer, or each of its ticks, counts for, given the size of its set.
WEIGHTINGS: dict[str, Callable[[Array], Array]] = {
    "one": np.ones_like,
    "size": lambda size: size,
    "any": np.sign,
    "share": lambda size: 1 / size,  # for ticks only, whose sets are never empty
}


class Statistic(NamedTuple):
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

    @property
    def per_tick(self) -> bool:
        return self.kind != "answer"


Tables = dict[Statistic, Array]


def varying(tables: Tables) -> Tables:
    """The tables whose sum is the evidence. The others add a constant to the log-likelihood."""
    return {statistic: table for statistic, table in tables.items() if not statistic.total}


def by_annotator(counts: dict[Any, Array]) -> Tables:
    """The counts that have a row for each annotator."""
    return {s: c for s, c in counts.items() if isinstance(s, Statistic) and s.kind != "crowd_pair"}


def padded(count: Array, n_rows: int) -> Array:
    """A copy of `count`, with zeros for further annotators."""
    return np.concatenate([count, np.zeros((n_rows - len(count), *count.shape[1:]), count.dtype)])


class Layout:
    """The index arrays of one block, built once and shared by its matrices."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        largest = max(answers.n_items, answers.n_annotators) * answers.n_classes
        self.index = np.int32 if max(largest, len(answers.tick)) < 2**31 else np.int64
        sizes = answers.sizes()
        self.distinct_sizes = np.flatnonzero(np.bincount(sizes, minlength=1))
        self.sizes = sizes.astype(np.min_scalar_type(answers.n_classes))
        self._weights: WeakValueDictionary[tuple[str, bool], Array] = WeakValueDictionary()

    def per_tick(self, values: Array) -> Array:
        """Each answer's value, once for each of its ticks."""
        return values if self.distinct_sizes.tolist() == [1] else np.repeat(values, self.sizes)

    @cached_property
    def tick_sizes(self) -> Array:
        return self.per_tick(self.sizes)

    @cached_property
    def annotator(self) -> Array:
        """A copy, or SciPy would make one for each matrix: it keeps no view of a larger array."""
        return self.answers.annotator.astype(self.index)

    @cached_property
    def answer_offsets(self) -> Array:
        return self.answers.item_ptr.astype(self.index)

    @cached_property
    def tick_offsets(self) -> Array:
        return self.answers.tick_ptr[self.answers.item_ptr].astype(self.index)

    @cached_property
    def item_cells(self) -> Array:
        """Each tick's place in a flattened items x classes array."""
        n, c = self.answers.n_items, self.answers.n_classes
        starts = np.arange(n, dtype=self.index) * c
        return np.repeat(starts, np.diff(self.tick_offsets)) + self.answers.tick

    @cached_property
    def annotator_cells(self) -> Array:
        """Each tick's place in a flattened annotators x classes array."""
        return self.per_tick(self.annotator * self.answers.n_classes) + self.answers.tick

    def weights(self, weighting: str, per_tick: bool) -> Array:
        """They last only while in use: they are quick to make, and as large as all the indices."""
        if weighting == "one":
            return _ones(len(self.answers.tick) if per_tick else self.answers.n_answers)
        weights = self._weights.get((weighting, per_tick))
        if weights is None:
            weights = WEIGHTINGS[weighting](self.tick_sizes if per_tick else self.sizes)
            weights = self._weights[weighting, per_tick] = weights.astype(float, copy=False)
        return weights

    def constant(self, statistic: Statistic) -> float | None:
        """The statistic's weight, if it is the same throughout the block."""
        sizes = self.distinct_sizes
        values = set(
            WEIGHTINGS[statistic.weighting](sizes[sizes > 0] if statistic.per_tick else sizes)
        )
        return float(sum(values)) if len(values) <= 1 else None


_ONES: WeakValueDictionary[int, Array] = WeakValueDictionary()


def _ones(n: int) -> Array:
    """Ones that blocks share while any needs them. SciPy would copy less than half a buffer."""
    length = 1 << max(n - 1, 0).bit_length()
    buffer = _ONES.get(length)
    if buffer is None:
        buffer = _ONES[length] = np.ones(length)
    return buffer[:n]


class Operator:
    """The sparse matrix of one statistic on one block of items, with weights of one."""

    def __init__(self, layout: Layout, statistic: Statistic) -> None:
        answers = layout.answers
        n, m, c = answers.n_items, answers.n_annotators, answers.n_classes
        self.kind, self.per_class, self.n_classes = statistic.kind, statistic.per_class, c
        width = c if statistic.per_class else 1
        self.table_shape = {"pair": (m, c, c), "crowd_pair": (1, c, c)}.get(self.kind, (m, width))
        data = layout.weights("one", statistic.per_tick)
        if self.kind == "answer":
            self.matrix = sparse.csr_array((data, layout.annotator, layout.answer_offsets), (n, m))
        elif self.kind == "tick":
            column = layout.annotator_cells if width > 1 else layout.per_tick(layout.annotator)
            self.matrix = sparse.coo_array((data, (layout.item_cells, column)), (n * c, m * width))
        else:
            column = layout.annotator_cells if self.kind == "pair" else answers.tick
            shape = (n, self.table_shape[0] * c)
            self.matrix = sparse.csr_array((data, column, layout.tick_offsets), shape)
        self.transposed = self.matrix.T

    def weighted(self, weights: Array) -> Self:
        """The same with other weights, which shares the indices."""
        new = copy(self)
        new.matrix, new.transposed = copy(self.matrix), copy(self.transposed)
        new.matrix.data = new.transposed.data = weights
        return new

    def evidence(self, table: Array) -> Array:
        """Items x classes: what each receives from `table`. May have a single column."""
        table = table[: self.table_shape[0]]  # a fitted model has a further row, for newcomers
        if self.kind == "tick":
            return (self.matrix @ table.ravel()).reshape(-1, self.n_classes)
        return self.matrix @ table.reshape(-1, table.shape[-1])

    def expected_counts(self, posterior: Array) -> Array:
        """How often each entry of the table was used, in expectation."""
        shape = self.table_shape
        if self.kind == "pair":
            shape = (*shape[:2], posterior.shape[1])  # the truth may have more states than classes
        elif self.kind == "tick":
            posterior = posterior.ravel()
        elif not self.per_class:
            posterior = row_sums(posterior)
        return np.reshape(self.transposed @ posterior, shape)
