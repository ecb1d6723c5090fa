"""The similarity of two sets, and each set's exact total over many without visiting every pair.

A similarity depends only on two sizes and the number k of shared ticks. Newton's forward formula
writes it as the sum over j of C(k, j) times its j-th difference at 0, which is one term for each
subset that the two sets share. So it is enough to count, for each subset, the sets of each size
that hold it: 2^size steps a set, however many sets there are. Sets too large for that are compared
directly with all the others.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._engine.answers import Array, gather, owners, pointers

Similarity = Callable[[Array, Array, Array], Array]  # from the shared ticks and the two sizes

_MAX_SUBSET_SIZE = 14  # the differences alternate in sign, and lose a bit of precision for each
_STEPS_PER_SUBSET = 8
_STEPS_PER_PAIR = 0.33  # and as much again for every 10 ticks of a set
_FREE_STEPS = 3e8
_STEPS_PER_TICK = 100
_AT_ONCE = 2**17


def jaccard(shared: Array, first: Array, second: Array) -> Array:
    """Intersection over union; 1 for two empty sets."""
    union = first + second - shared
    return np.where(union == 0, 1.0, shared / np.maximum(union, 1))


def masi(shared: Array, first: Array, second: Array) -> Array:
    """Jaccard times 1 for equal sets, 2/3 if one holds the other, and otherwise 1/3."""
    return jaccard(shared, first, second) * (1.0 + (shared == first) + (shared == second)) / 3


def exact(shared: Array, first: Array, second: Array) -> Array:
    """1 for equal sets, otherwise 0."""
    return ((shared == first) & (shared == second)).astype(float)


def overlap_sums(
    sets: sparse.csr_array, weight: Array, similarity: Similarity, part: float
) -> Array | None:
    """For each row, the weighted sum of its similarities to the other rows that share a tick.

    None if that would take more than a fixed number of steps a tick: many large, distinct sets.
    The rows stand for this `part` of all the answers, and get that part of the free steps.
    """
    sizes = np.diff(sets.indptr)
    by_subsets = _STEPS_PER_SUBSET * 2.0 ** np.minimum(sizes, _MAX_SUBSET_SIZE)
    by_pairs = _STEPS_PER_PAIR * (len(sizes) + sets.nnz / 10)
    small = (sizes <= _MAX_SUBSET_SIZE) & (by_subsets < by_pairs) | (sizes == 0)
    affordable = part * _FREE_STEPS + _STEPS_PER_TICK * sets.nnz
    if np.where(small, by_subsets, by_pairs).sum() > affordable:
        return None
    sums = _by_pairs(sets, weight, similarity, small)
    if sizes[small].any():
        sums[small] += _by_subsets(sets[small], weight[small], similarity)
    return sums


def batches(offsets: Array, size: int) -> Iterator[tuple[int, int]]:
    """Ranges of whole runs that hold about `size` elements each."""
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], size))
    return pairwise(np.unique(np.append(cuts, len(offsets) - 1)))


def _by_pairs(sets: sparse.csr_array, weight: Array, similarity: Similarity, small: Array) -> Array:
    """The sums over the pairs that are not both `small`, looked up by sizes and shared ticks."""
    sizes = np.diff(sets.indptr)
    size_code, distinct = pd.factorize(sizes)
    sums, step = np.zeros(len(sizes)), np.clip(32 * _AT_ONCE // max(sets.shape), 1, 32)
    for size in np.unique(sizes[~small]):
        values = similarity(np.arange(size + 1), size, distinct[:, None])
        rows = np.flatnonzero(sizes == size)
        for batch in np.split(rows, range(step, len(rows), step)):
            cell = (sets @ sets[batch].toarray(order="F").T).astype(np.intp)
            cell += size_code[:, None] * (size + 1)
            found = values.take(cell)
            sums[batch] += weight @ found - weight[batch]
            sums += small * (found @ weight[batch])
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

    visit(1, sets.indices, np.arange(sets.nnz))
    return sums
