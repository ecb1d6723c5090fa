"""Answers as integer arrays: the one form that the container and the models share."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Array = NDArray


def pointers(counts: Array) -> Array:
    """Offsets at which runs of the given lengths start, with the total appended."""
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def owners(offsets: Array) -> Array:
    """For each element, the number of the run that holds it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def gather(offsets: Array, runs: Array) -> tuple[Array, Array]:
    """Offsets of the chosen runs laid end to end, and the positions of their elements."""
    lengths = offsets[runs + 1] - offsets[runs]
    packed = pointers(lengths)
    return packed, np.arange(packed[-1]) + np.repeat(offsets[runs] - packed[:-1], lengths)


@dataclass(frozen=True, eq=False)
class Answers:
    """Items hold answers and answers hold ticks, both as compressed rows.

    Annotators ascend within an item and classes within an answer, without repeats.
    """

    item_ptr: Array  # (n_items + 1,) offsets into `annotator`
    annotator: Array  # (n_answers,) int32
    tick_ptr: Array  # (n_answers + 1,) offsets into `tick`
    tick: Array  # (n_ticks,) int32 class codes
    n_annotators: int
    n_classes: int

    @classmethod
    def from_codes(
        cls, item: ArrayLike, annotator: ArrayLike, ticks: sparse.csr_array, shape: tuple[int, int]
    ) -> Answers:
        """Sort answers given in any order.

        `ticks` is answers x classes, and each stored entry is a tick. `shape` is
        (n_items, n_annotators). The (item, annotator) pairs must be distinct.
        """
        item, annotator = np.asarray(item, dtype=np.int64), np.asarray(annotator, dtype=np.int32)
        if not ticks.has_canonical_format:
            ticks = ticks.copy()
            ticks.sum_duplicates()
        order = np.argsort(item * shape[1] + annotator, kind="stable")
        tick_ptr, positions = gather(ticks.indptr, order)
        return cls(
            pointers(np.bincount(item, minlength=shape[0])),
            annotator[order],
            tick_ptr,
            ticks.indices[positions].astype(np.int32, copy=False),
            shape[1],
            ticks.shape[1],
        )

    @property
    def n_items(self) -> int:
        return len(self.item_ptr) - 1

    @property
    def n_answers(self) -> int:
        return len(self.annotator)

    def items(self) -> Array:
        """The item of each answer."""
        return owners(self.item_ptr)

    def sizes(self) -> Array:
        """The number of ticks in each answer."""
        return np.diff(self.tick_ptr)

    def tick_matrix(self) -> sparse.csr_array:
        """Answers x classes, 1 for a tick."""
        return sparse.csr_array(
            (np.ones(len(self.tick)), self.tick, self.tick_ptr),
            shape=(self.n_answers, self.n_classes),
        )

    def span(self, start: int, stop: int) -> Answers:
        """Items `start` to `stop`, sharing memory where it can."""
        first, last = self.item_ptr[start], self.item_ptr[stop]
        return replace(
            self,
            item_ptr=self.item_ptr[start : stop + 1] - first,
            annotator=self.annotator[first:last],
            tick_ptr=self.tick_ptr[first : last + 1] - self.tick_ptr[first],
            tick=self.tick[self.tick_ptr[first] : self.tick_ptr[last]],
        )

    def take(self, rows: Array) -> Answers:
        """The items at the given non-negative positions."""
        return self._subset(*gather(self.item_ptr, rows))

    def keep(self, mask: Array) -> Answers:
        """All items, with only the answers where `mask` is true."""
        return self._subset(pointers(mask)[self.item_ptr], np.flatnonzero(mask))

    def _subset(self, item_ptr: Array, answers: Array) -> Answers:
        tick_ptr, ticks = gather(self.tick_ptr, answers)
        return replace(
            self,
            item_ptr=item_ptr,
            annotator=self.annotator[answers],
            tick_ptr=tick_ptr,
            tick=self.tick[ticks],
        )
