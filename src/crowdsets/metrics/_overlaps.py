"""Each set's total similarity to many other sets, exactly, without visiting every pair.

A similarity depends only on two sizes and the number k of shared ticks. Newton's forward formula
writes it as the sum over j of C(k, j) times its j-th difference at 0, which is one term for each
subset that the two sets share. So it is enough to count, for each subset, the sets of each size
that hold it: 2^size steps a set, however many sets there are. Sets too large for that are compared
directly with the sets that they overlap, or, where nearly all overlap, by a dense product.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array, gather, owners, pointers
from crowdsets.metrics._sets import Similarity

_MAX_SUBSET_SIZE = 14  # the differences alternate in sign, and lose a bit of precision for each
_STEPS_PER_SUBSET = 8  # its cost beside that of one shared tick in a sparse product
_STEPS_PER_DENSE_PAIR = 0.6  # and as much again for every 100 classes
_FREE_STEPS = 3e8
_STEPS_PER_TICK = 100
_AT_ONCE = 2**17


def overlap_sums(sets: sparse.csr_array, weight: Array, similarity: Similarity) -> Array | None:
    """For each row, the weighted sum of its similarities to the other rows that share a tick.

    None if that would take more than a fixed number of steps a tick: many large, distinct sets.
    """
    sizes = np.diff(sets.indptr)
    meetings = sets @ np.bincount(sets.indices, minlength=sets.shape[1]).astype(float)
    limits = np.arange(_MAX_SUBSET_SIZE + 1)
    by_subsets = np.bincount(sizes, minlength=len(limits))[limits] * 2.0**limits
    spared = np.bincount(sizes, meetings, minlength=len(limits))[limits]
    steps = meetings.sum() + np.cumsum(_STEPS_PER_SUBSET * by_subsets - spared)
    dense_steps = _STEPS_PER_DENSE_PAIR * len(sizes) ** 2 * (1 + sets.shape[1] / 100)
    if min(steps.min(), dense_steps) > _FREE_STEPS + _STEPS_PER_TICK * sets.nnz:
        return None
    if dense_steps < steps.min():
        return _by_dense_pairs(sets, weight, similarity)
    small = sizes <= steps.argmin()
    sums = _by_pairs(sets, weight, similarity, small, meetings)
    if small.any():
        sums[small] += _by_subsets(sets[small], weight[small], similarity)
    return sums


def batches(offsets: Array, size: int) -> Iterator[tuple[int, int]]:
    """Ranges of whole runs that hold about `size` elements each."""
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], size))
    return pairwise(np.unique(np.append(cuts, len(offsets) - 1)))


def _by_dense_pairs(sets: sparse.csr_array, weight: Array, similarity: Similarity) -> Array:
    """The sums over all pairs, looking each up by its sizes and its number of shared ticks."""
    sizes, dense = np.diff(sets.indptr), sets.astype(np.float32).toarray()
    distinct, size_code = np.unique(sizes, return_inverse=True)
    sums, step = np.zeros(len(sizes)), max(64, _AT_ONCE // len(sizes))
    for size in distinct[distinct > 0]:
        values = similarity(np.arange(size + 1), size, distinct[:, None])
        rows = np.flatnonzero(sizes == size)
        for batch in np.split(rows, range(step, len(rows), step)):
            cell = (dense[batch] @ dense.T).astype(np.intp)
            cell += size_code * (size + 1)
            sums[batch] = values.take(cell) @ weight - weight[batch]
    return sums


def _by_pairs(
    sets: sparse.csr_array, weight: Array, similarity: Similarity, small: Array, meetings: Array
) -> Array:
    """The sums over the pairs in which at least one set is not `small`."""
    sizes, large, holders = np.diff(sets.indptr), np.flatnonzero(~small), sets.T.tocsr()
    sums = np.zeros(len(sizes))
    offsets = pointers(meetings[large].astype(np.int64))
    for start, stop in batches(offsets, max(_AT_ONCE * 4, len(sizes))):
        rows = large[start:stop]
        shared = sets[rows] @ holders
        own_size = np.repeat(sizes[rows], np.diff(shared.indptr))
        shared.data = similarity(shared.data, own_size, sizes[shared.indices])
        sums[rows] += shared @ weight - weight[rows]
        if len(large) < len(sizes):
            sums += small * (weight[rows] @ shared)
    return sums


def _by_subsets(sets: sparse.csr_array, weight: Array, similarity: Similarity) -> Array:
    """The sums over all pairs, from the subsets that two or more sets hold."""
    sizes, row_of = np.diff(sets.indptr), owners(sets.indptr)
    span = np.arange(sizes.max() + 1)
    values = similarity(span[:, None, None], span[:, None], span)
    sums = np.zeros(len(sizes))

    def visit(length: int, subset: Array, last: Array) -> None:
        """Each entry is a subset's number in one set, and the position of its last tick there."""
        difference = np.diff(values, length, axis=0)[0]
        order = np.argsort(subset)
        holders = np.diff(np.flatnonzero(np.diff(subset[order], prepend=-1, append=-1)))
        last = last[order[np.repeat(holders > 1, holders)]]
        offsets = pointers(holders[holders > 1])
        for start, stop in batches(offsets, _AT_ONCE):
            position = last[offsets[start] : offsets[stop]]
            number = owners(offsets[start : stop + 1]).astype(np.int64)
            row = row_of[position]
            size, own = sizes[row], weight[row]
            cell = number * len(span) + size
            held = np.bincount(cell, own, (stop - start) * len(span)).reshape(-1, len(span))
            np.add.at(sums, row, (held @ difference).take(cell) - own * difference[size, size])
            # Lengthen each subset by each later tick of its set.
            bounds = np.column_stack([position + 1, sets.indptr[row + 1]]).ravel()
            runs, later = gather(bounds, np.arange(0, len(bounds), 2))
            if len(later):
                longer = np.repeat(number * sets.shape[1], np.diff(runs)) + sets.indices[later]
                visit(length + 1, longer, later)

    if sets.nnz:
        visit(1, sets.indices, np.arange(sets.nnz))
    return sums
