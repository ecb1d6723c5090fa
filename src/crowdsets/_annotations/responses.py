"""What rows say (ticks, offers, confidences), before they are sorted into answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crowdsets._annotations.records import joined
from crowdsets._engine.answers import Answers, Array, Offers, pointers

EVERYTHING = -1  # the offer of a row that was shown every class
MAX_IMPLIED_BOXES = 250_000_000  # 1 GB


def set_matrix(offsets: Array, codes: Array, n_classes: int) -> sparse.csr_array:
    """Sets x classes from runs of class codes in any order. Negative codes are left out."""
    if not (real := codes >= 0).all():
        codes, offsets = codes[real], pointers(real)[offsets]
    index = np.int32 if max(len(codes), n_classes) < 2**31 else np.int64
    sets = sparse.csr_array(
        (np.ones(len(codes), dtype=bool), codes.astype(index), offsets.astype(index)),
        shape=(len(offsets) - 1, n_classes),
    )
    sets.sum_duplicates()
    return sets


@dataclass(frozen=True, eq=False)
class Responses:
    """Row `r` ticked the set `sets[ticks[r]]` and was shown the set `sets[offer[r]]`."""

    sets: sparse.csr_array  # sets x classes
    ticks: Array
    offer: Array | None = None  # may hold EVERYTHING; None if no row says what it was shown
    closed: Array | None = None  # as in `Offers`; given with `offer`
    confidence: Array | None = None

    @classmethod
    def of(cls, answers: Answers) -> Responses:
        rows, offers = np.arange(answers.n_answers), answers.offers
        sets = set_matrix(answers.tick_ptr, answers.tick, answers.n_classes)
        if offers is None:
            return cls(sets, rows, confidence=answers.confidence)
        boxes = set_matrix(offers.ptr, offers.box, answers.n_classes)
        sets = sparse.vstack([sets, boxes], format="csr")
        return cls(sets, rows, rows + len(rows), offers.closed, answers.confidence)

    @classmethod
    def concat(cls, parts: Sequence[Responses]) -> Responses:
        sizes = [len(part) for part in parts]
        starts = pointers(np.array([part.sets.shape[0] for part in parts]))
        moved = list(zip(parts, starts, strict=False))
        offers = [
            None if p.offer is None else np.where(p.offer == EVERYTHING, EVERYTHING, p.offer + at)
            for p, at in moved
        ]
        return cls(
            sparse.vstack([part.sets for part in parts], format="csr"),
            np.concatenate([part.ticks + at for part, at in moved]),
            joined(offers, sizes, EVERYTHING),
            joined([part.closed for part in parts], sizes, False),
            joined([part.confidence for part in parts], sizes, np.nan),
        )

    def __len__(self) -> int:
        return len(self.ticks)

    def take(self, rows: Array) -> Responses:
        columns = self.offer, self.closed, self.confidence
        return Responses(
            self.sets, self.ticks[rows], *(None if c is None else c[rows] for c in columns)
        )

    def recoded(self, codes: Array, n_classes: int) -> Responses:
        """Class `c` becomes `codes[c]`; -1 removes it."""
        return replace(self, sets=set_matrix(self.sets.indptr, codes[self.sets.indices], n_classes))

    def pruned(self) -> Responses:
        """The same rows, without the sets that none of them uses."""
        used = np.zeros(self.sets.shape[0], dtype=bool)
        used[self.ticks] = True
        if self.offer is not None:
            used[self.offer[self.offer != EVERYTHING]] = True
        codes = np.append(np.cumsum(used) - 1, EVERYTHING).astype(np.int32)
        offer = None if self.offer is None else codes[self.offer]
        return replace(self, sets=self.sets[used], ticks=codes[self.ticks], offer=offer)

    def holding(self, *, offers: bool, confidence: bool) -> Responses:
        """The same rows with offers or confidences, though none of these rows may state any."""
        rows = self
        if offers and self.offer is None:
            everything = np.full(len(self), EVERYTHING)
            rows = replace(rows, offer=everything, closed=np.zeros(len(self), dtype=bool))
        if confidence and self.confidence is None:
            rows = replace(rows, confidence=np.full(len(self), np.nan))
        return rows

    def spelled_out(self) -> Responses:
        """The same rows, with EVERYTHING as a set like any other."""
        if self.offer is None or not (implied := self.offer == EVERYTHING).any():
            return self
        n_sets, n_classes = self.sets.shape
        if (n_boxes := int(implied.sum()) * n_classes) > MAX_IMPLIED_BOXES:
            raise ValueError(
                f"{implied.sum():,} answers do not say what they were offered, while others do. "
                f"Offering them all {n_classes:,} classes takes {n_boxes:,} boxes; the limit is "
                f"{MAX_IMPLIED_BOXES:,}. Give every answer its offer, or none of them."
            )
        full = sparse.csr_array(np.ones((1, n_classes), dtype=bool))
        sets = sparse.vstack([self.sets, full], format="csr")
        return replace(self, sets=sets, offer=np.where(implied, n_sets, self.offer))

    def stray_tick(self) -> tuple[int, int] | None:
        """The first row that ticks a class outside its offer, and that class."""
        if self.offer is None:
            return None
        stated = np.flatnonzero(self.offer != EVERYTHING)
        rows, classes = (self.sets[self.ticks[stated]] > self.sets[self.offer[stated]]).nonzero()
        return (int(stated[rows[0]]), int(classes[0])) if len(rows) else None

    def answers(self, item_ptr: Array, annotator: Array, n_annotators: int) -> Answers:
        """An answer from each row. The rows are in their final order, and spelled out."""

        def runs(chosen: Array) -> tuple[Array, Array]:
            sets = self.sets[chosen]
            return sets.indptr.astype(np.int64), sets.indices.astype(np.int32, copy=False)

        offers = None
        if self.offer is not None and self.closed is not None:
            offers = Offers(*runs(self.offer), self.closed)
        sizes = n_annotators, self.sets.shape[1]
        return Answers(item_ptr, annotator, *runs(self.ticks), *sizes, offers, self.confidence)
