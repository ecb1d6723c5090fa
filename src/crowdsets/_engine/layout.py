"""Where each answer, box and tick of a block falls in its arrays, and the sparse matrices of that.

A block's arrays are items x columns. The columns are the classes or, where each item has few
options among many classes, that item's own options.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, owners
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import WEIGHTINGS, Statistic

T = TypeVar("T")

_ONES: WeakValueDictionary[int, Array] = WeakValueDictionary()


def twin(value: T) -> T:
    """A shallow copy. `copy.copy` takes longer than a pass over a small block."""
    new = object.__new__(type(value))
    vars(new).update(vars(value))
    return new


def _ones(n: int) -> Array:
    """Ones that blocks share while any needs them. SciPy would copy less than half a buffer."""
    length = 1 << max(n - 1, 0).bit_length()
    buffer = _ONES.get(length)
    if buffer is None:
        buffer = _ONES[length] = np.ones(length)
    return buffer[:n]


class Layout:
    """The index arrays of one block, built once and shared by its matrices."""

    def __init__(self, answers: Answers, options: sparse.csr_array | None = None) -> None:
        """With `options` (items x classes), the columns are each item's entries in it."""
        self.answers, self.options = answers, options
        self.width = answers.n_classes if options is None else int(np.diff(options.indptr).max())
        largest = max(answers.n_items, answers.n_annotators) * answers.n_classes
        self.index = np.int32 if max(largest, len(answers.tick)) < 2**31 else np.int64
        offers = answers.offers
        self.n_shown = np.diff(offers.ptr) if offers else np.array(answers.n_classes)
        self.operators: dict[Statistic, Operator] = {}
        self.cache: dict[object, tuple[object, Any]] = {}

    @cached_property
    def sizes(self) -> Array:
        return self.answers.sizes().astype(np.min_scalar_type(self.answers.n_classes))

    @cached_property
    def distinct_sizes(self) -> Array:
        low, high = self.sizes.min(initial=self.answers.n_classes), self.sizes.max(initial=0)
        if low == high:
            return np.array([high])
        return np.flatnonzero(np.bincount(self.sizes, minlength=1))

    def repeat(self, values: Array, kind: str) -> Array:
        """Each answer's value, once for each of its entries in the matrix of that kind."""
        if kind in ("shown", "shown_pair"):
            return np.repeat(values, self.n_shown)
        if kind == "answer" or self.distinct_sizes.tolist() == [1]:
            return values
        short = len(self.answers.tick) < 4 * len(self.sizes)  # np.repeat is slow on short runs
        return values.take(self._tick_owners) if short else np.repeat(values, self.sizes)

    @cached_property
    def _tick_owners(self) -> Array:
        return owners(self.answers.tick_ptr)

    @cached_property
    def annotator(self) -> Array:
        return self.answers.annotator.astype(self.index, copy=False)

    @cached_property
    def answer_offsets(self) -> Array:
        return self.answers.item_ptr.astype(self.index)

    @cached_property
    def tick_offsets(self) -> Array:
        return self.answers.tick_ptr[self.answers.item_ptr].astype(self.index)

    @cached_property
    def classes(self) -> Array | None:
        """Items x columns: the class of each, or -1 beyond the item's options."""
        if self.options is None:
            return None
        classes = np.full((self.answers.n_items, self.width), -1)
        listed = np.arange(self.width) < np.diff(self.options.indptr)[:, None]
        classes[listed] = self.options.indices
        return classes

    def cells(self, offsets: Array, classes: Array) -> Array:
        """The places in a flattened items x columns array of classes listed item by item."""
        rows, options = owners(offsets).astype(self.index, copy=False), self.options
        if options is not None:
            listed = owners(options.indptr).astype(np.int64) * options.shape[1] + options.indices
            found = np.searchsorted(listed, rows.astype(np.int64) * options.shape[1] + classes)
            classes = (found - options.indptr[rows]).astype(self.index)
        return rows * self.width + classes

    @cached_property
    def tick_cells(self) -> Array:
        return self.cells(self.tick_offsets, self.answers.tick)

    @cached_property
    def shown_cells(self) -> Array:
        offers = self.answers.offers
        assert offers
        return self.cells(offers.ptr[self.answers.item_ptr], offers.box)

    @cached_property
    def annotator_ticks(self) -> Array:
        """Each tick's place in a flattened annotators x classes array."""
        return self.repeat(self.annotator * self.answers.n_classes, "tick") + self.answers.tick

    def weights(self, weighting: str) -> Array:
        """For each answer."""
        return np.broadcast_to(WEIGHTINGS[weighting](self.sizes, self.n_shown), len(self.sizes))

    def constant(self, statistic: Statistic) -> float | None:
        """The statistic's weight, if it is the same throughout the block."""
        sizes, shown = self.distinct_sizes, self.n_shown
        if self.answers.offers:
            sizes = self.sizes
        elif statistic.kind not in ("answer", "shown"):
            sizes = sizes[sizes > 0]
        values = np.ravel(WEIGHTINGS[statistic.weighting](sizes, shown))
        return float(values[:1].sum()) if (values == values[:1]).all() else None

    @cached_property
    def narrowed(self) -> Layout:
        """By the items' own options, if those at least halve the columns."""
        answers, offers = self.answers, self.answers.offers
        if not (offers and offers.closed.all() and answers.n_items and answers.per_item().all()):
            return self
        listed = np.ones(len(offers.box)), offers.box.copy(), offers.ptr[answers.item_ptr]
        options = sparse.csr_array(listed, (answers.n_items, answers.n_classes))
        options.sum_duplicates()
        return min(self, Layout(answers, options), key=lambda by: by.width * (1 + (by is not self)))


class Operator:
    """The sparse matrix of one statistic on one block of items, with weights of one.

    Where all columns of an item receive the same rows of a table, it maps those rows to items.
    Otherwise it maps the table's cells to the cells of items x columns.
    """

    def __init__(self, layout: Layout, statistic: Statistic) -> None:
        answers, kind = layout.answers, statistic.kind
        n, m, c = answers.n_items, answers.n_annotators, answers.n_classes
        width = c if statistic.per_class else 1
        self.table_shape = statistic.shape(m, c)
        self.n_items, self.width, self.copies = n, layout.width, 1
        self.by_cell = kind in ("tick", "shown") or (layout.classes is not None and width > 1)
        if kind in ("tick", "shown"):
            cells = layout.tick_cells if kind == "tick" else layout.shown_cells
            entries = layout.repeat(layout.annotator * width, kind)
            if width > 1:
                boxes = answers.offers.box if kind == "shown" and answers.offers else None
                entries = layout.annotator_ticks if boxes is None else entries + boxes
        else:
            offsets = layout.answer_offsets if kind == "answer" else layout.tick_offsets
            entries = layout.annotator if kind == "answer" else answers.tick
            entries = layout.annotator_ticks if kind == "pair" else entries
            if kind == "shown_pair" and (offers := answers.offers):
                offsets = offers.ptr[answers.item_ptr].astype(layout.index)
                entries = layout.repeat(layout.annotator * c, kind) + offers.box
            if self.by_cell:  # each row of the table is listed once for each of the item's options
                assert layout.classes is not None
                rows, self.copies = owners(offsets)[:, None], layout.width
                cells = (rows * layout.width + np.arange(layout.width)).ravel()
                entries = (entries[:, None] * np.int64(c) + layout.classes[rows[:, 0]] % c).ravel()
        size, ones = int(np.prod(self.table_shape)), _ones(len(entries))
        if self.by_cell:
            self.matrix = sparse.coo_array((ones, (cells, entries)), (n * layout.width, size))
        else:
            self.matrix = sparse.csr_array((ones, entries, offsets), (n, size // width))
        self.transposed = self.matrix.T
        # An item's ticks on each class, added up, make a small dense matrix.
        self.dense = kind == "crowd_pair" and not self.by_cell and n * c <= 4 * len(entries)
        if not self.by_cell and entries.dtype == self.matrix.indices.dtype:
            self.matrix.indices = self.transposed.indices = entries  # SciPy copies a small view

    def weighted(self, weights: Any) -> Self:
        """The same with other weights, which shares the indices."""
        new = twin(self)
        vars(new).pop("_votes", None)
        new.matrix, new.transposed = twin(self.matrix), twin(self.transposed)
        data = weights if self.copies == 1 else np.repeat(weights, self.copies)
        new.matrix.data = new.transposed.data = data.astype(float, copy=False)
        return new

    @cached_property
    def _votes(self) -> Array:
        return self.matrix.toarray()

    def evidence(self, table: Array) -> Array:
        """Items x columns: what each receives from `table`. May have a single column."""
        table = table[: self.table_shape[0]]  # a fitted model has a further row, for newcomers
        if self.by_cell:
            return np.reshape(self.matrix @ table.ravel(), (self.n_items, self.width))
        return (self._votes if self.dense else self.matrix) @ table.reshape(-1, table.shape[-1])

    def expected_counts(self, posterior: Array) -> Array:
        """How often each entry of the table was used, in expectation."""
        shape = self.table_shape
        if self.by_cell:
            return np.reshape(self.transposed @ posterior.ravel(), shape)
        if shape[-1] == 1 and len(shape) == 2:
            return (self.transposed @ row_sums(posterior)).reshape(shape)
        product = (self._votes.T if self.dense else self.transposed) @ posterior
        return np.reshape(product, (*shape[:-1], -1))  # states, not classes
