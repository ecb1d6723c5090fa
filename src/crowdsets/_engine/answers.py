"""Answers as integer arrays: the one form that the container and the models share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray


def pointers(counts: Array) -> Array:
    """Offsets at which runs of the given lengths start, with the total appended."""
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def owners(offsets: Array) -> Array:
    """For each element, the number of the run that holds it."""
    offsets = offsets - offsets[0] if offsets[0] else offsets
    starts = np.bincount(offsets[1:-1], minlength=offsets[-1] + 1)  # np.repeat is slower
    return np.cumsum(starts[: offsets[-1]], dtype=np.int32)


def gather(offsets: Array, runs: Array) -> tuple[Array, Array]:
    """Offsets of the chosen runs laid end to end, and the positions of their elements."""
    lengths = offsets[runs + 1] - offsets[runs]
    packed = pointers(lengths)
    return packed, np.arange(packed[-1]) + np.repeat(offsets[runs] - packed[:-1], lengths)


def _indicator(offsets: Array, columns: Array, n_columns: int) -> sparse.csr_array:
    shape = len(offsets) - 1, n_columns
    return sparse.csr_array((np.ones(len(columns)), columns, offsets), shape)


@dataclass(frozen=True, eq=False)
class Offers:
    """The boxes that each answer was shown, as compressed rows. They include its ticks.

    A `closed` offer lists the item's options, so a class that it lacks cannot be true unless
    another answer on the item offers it. An open one only says which labels were asked about.
    """

    ptr: Array  # (n_answers + 1,) offsets into `box`
    box: Array  # int32 class codes, ascending within an answer
    closed: Array  # (n_answers,) bool

    @classmethod
    def of_everything(cls, n_answers: int, n_classes: int) -> Self:
        """What answers without offers stand for."""
        box = np.tile(np.arange(n_classes, dtype=np.int32), n_answers)
        return cls(np.arange(n_answers + 1) * n_classes, box, np.zeros(n_answers, dtype=bool))

    def take(self, answers: Array) -> Self:
        ptr, boxes = gather(self.ptr, answers)
        return type(self)(ptr, self.box[boxes], self.closed[answers])

    def span(self, first: int, last: int) -> Self:
        ptr = self.ptr[first : last + 1]
        return type(self)(ptr - ptr[0], self.box[ptr[0] : ptr[-1]], self.closed[first:last])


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
    offers: Offers | None = None  # None: every answer was shown every box
    confidence: Array | None = None  # (n_answers,) float on any scale, NaN where missing

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """The parts' items end to end. They must number annotators and classes alike."""
        offers, confidence, n_classes = None, None, parts[0].n_classes
        if any(part.offers for part in parts):
            each = [p.offers or Offers.of_everything(p.n_answers, n_classes) for p in parts]
            ptr = pointers(np.concatenate([np.diff(own.ptr) for own in each]))
            box = np.concatenate([own.box for own in each])
            offers = Offers(ptr, box, np.concatenate([own.closed for own in each]))
        if any(part.confidence is not None for part in parts):
            confidence = np.concatenate([part._confidence_or_nan() for part in parts])
        return cls(
            pointers(np.concatenate([part.per_item() for part in parts])),
            np.concatenate([part.annotator for part in parts]),
            pointers(np.concatenate([part.sizes() for part in parts])),
            np.concatenate([part.tick for part in parts]),
            max(part.n_annotators for part in parts),
            n_classes,
            offers,
            confidence,
        )

    def _confidence_or_nan(self) -> Array:
        return np.full(self.n_answers, np.nan) if self.confidence is None else self.confidence

    @property
    def n_items(self) -> int:
        return len(self.item_ptr) - 1

    @property
    def n_answers(self) -> int:
        return len(self.annotator)

    @property
    def nbytes(self) -> int:
        fields = [*vars(self).values(), *(vars(self.offers).values() if self.offers else ())]
        return sum(field.nbytes for field in fields if isinstance(field, np.ndarray))

    def items(self) -> Array:
        """The item of each answer."""
        return owners(self.item_ptr)

    def per_item(self) -> Array:
        """The number of answers on each item."""
        return np.diff(self.item_ptr)

    def sizes(self) -> Array:
        """The number of ticks in each answer."""
        return np.diff(self.tick_ptr)

    def tick_matrix(self) -> sparse.csr_array:
        """Answers x classes, 1 for a tick."""
        return _indicator(self.tick_ptr, self.tick, self.n_classes)

    def offer_matrix(self) -> sparse.csr_array:
        """Answers x classes, 1 for a box that was shown. Without offers it is full."""
        offers = self.offers or Offers.of_everything(self.n_answers, self.n_classes)
        return _indicator(offers.ptr, offers.box, self.n_classes)

    def span(self, start: int, stop: int) -> Self:
        """Items `start` to `stop`, sharing memory where it can."""
        first, last = self.item_ptr[start], self.item_ptr[stop]
        return replace(
            self,
            item_ptr=self.item_ptr[start : stop + 1] - first,
            annotator=self.annotator[first:last],
            tick_ptr=self.tick_ptr[first : last + 1] - self.tick_ptr[first],
            tick=self.tick[self.tick_ptr[first] : self.tick_ptr[last]],
            offers=self.offers and self.offers.span(first, last),
            confidence=None if self.confidence is None else self.confidence[first:last],
        )

    def take(self, rows: Array) -> Self:
        """The items at the given non-negative positions."""
        return self.subset(*gather(self.item_ptr, rows))

    def keep(self, mask: Array) -> Self:
        """All items, with only the answers where `mask` is true."""
        return self.subset(pointers(mask)[self.item_ptr], np.flatnonzero(mask))

    def of_classes(self, classes: Array) -> Self:
        """With only the boxes of these classes, which are numbered in the order given."""

        def columns(boxes: sparse.csr_array) -> tuple[Array, Array]:
            kept = boxes[:, classes].sorted_indices()
            return kept.indptr, kept.indices.astype(np.int32, copy=False)

        tick_ptr, tick = columns(self.tick_matrix())
        offers = self.offers and Offers(*columns(self.offer_matrix()), self.offers.closed)
        return replace(self, tick_ptr=tick_ptr, tick=tick, n_classes=len(classes), offers=offers)

    def subset(self, item_ptr: Array, answers: Array) -> Self:
        """The answers at these positions, grouped into items by `item_ptr`."""
        tick_ptr, ticks = gather(self.tick_ptr, answers)
        return replace(
            self,
            item_ptr=item_ptr,
            annotator=self.annotator[answers],
            tick_ptr=tick_ptr,
            tick=self.tick[ticks],
            offers=self.offers and self.offers.take(answers),
            confidence=None if self.confidence is None else self.confidence[answers],
        )
