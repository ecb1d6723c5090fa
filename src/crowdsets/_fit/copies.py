"""Who copies whom: the correlation of two annotators' errors, measured on samples of the items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, Offers, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks, Sums
from crowdsets._engine.loop import Guess
from crowdsets._engine.rows import entries, row_sums
from crowdsets._engine.sampling import Sampler
from crowdsets._engine.statistics import box_statistics
from crowdsets._models.constants import FEW, SAMPLE_ANSWERS, STEEP

LEAST_SHARED = 5  # items, below which two annotators are not compared
MAX_COMPANY = 256  # a limit on time: the annotators of a larger item are compared within groups
NEGLIGIBLE = 1e-3  # a likeness


def _inner(left: sparse.csr_array, right: sparse.csr_array, pairs: tuple[Array, Array]) -> Array:
    """For each pair of columns, their inner product."""
    if 8 * left.nnz > left.shape[0] * left.shape[1]:
        return (left.toarray().T @ right.toarray())[pairs]
    return entries(left.T @ right, *pairs)


def _groups(answers: Answers) -> Array:
    """A group for each annotator. Those with like numbers of answers and ticks share one."""
    m, n_groups = answers.n_annotators, -(-answers.per_item().max(initial=1) // MAX_COMPANY)
    if n_groups <= 1:
        return np.zeros(m, dtype=int)
    mixed = np.sqrt(answers.items()[owners(answers.tick_ptr)] + np.sqrt(answers.tick + 2))
    said = np.bincount(np.repeat(answers.annotator, answers.sizes()), mixed, m)
    order = np.lexsort((said, np.bincount(answers.annotator, minlength=m)))
    return np.argsort(order) * n_groups // m


def _by_annotator(rows: Array, annotator: Array, groups: Array) -> sparse.csr_array:
    """Rows, each split by group, x annotators. Its entries are their own places in the input."""
    rows = rows * (groups.max() + 1) + groups[annotator] if groups.any() else rows
    shape = rows.max(initial=0) + 1, len(groups)
    return sparse.csr_array((np.arange(len(rows)), (rows, annotator)), shape)


def _filled(places: sparse.csr_array, values: Array) -> sparse.csr_array:
    return sparse.csr_array((values[places.data], places.indices, places.indptr), places.shape)


def _box_counts(block: Block, vote: Guess) -> Sums:
    tick, shown, *totals = box_statistics(False)
    return block.expected_counts([tick, shown], vote(block)) | block.totals(totals)


def _pair_sums(
    block: Block, vote: Guess, rates: Array, groups: Array, pairs: tuple[Array, Array]
) -> Sums:
    proba, votes = vote(block), block.votes()
    contested = row_sums((votes > 0) & (votes < block.shown())) > 0  # elsewhere all agree
    answers = block.answers.keep(np.isin(block.answers.annotator, pairs[0]))
    offers = answers.offers or Offers.of_everything(answers.n_answers, answers.n_classes)
    who = np.repeat(answers.annotator, np.diff(offers.ptr))
    cells = block.layout.cells(offers.ptr[answers.item_ptr], offers.box)
    errors = (answers.offer_matrix() + answers.tick_matrix()).data - 1
    errors -= rates[1][who] + (rates[0] - rates[1])[who] * proba.ravel()[cells]
    by_box, by_item = (
        _by_annotator(*x, groups) for x in [(cells, who), (answers.items(), answers.annotator)]
    )
    signed, present = _filled(by_box, errors), _filled(by_item, np.ones(answers.n_answers))
    if block.answers.offers:
        squares, seen = _filled(by_box, errors**2), _filled(by_box, np.ones(len(errors)))
    else:
        squares = (errors**2).reshape(-1, answers.n_classes).sum(axis=1)
        squares, seen = _filled(by_item, squares), present
    return {
        "products": _inner(signed, signed, pairs),
        "squares": _inner(squares, seen, pairs),
        "met": _inner(_filled(by_item, 1.0 * contested[answers.items()]), present, pairs),
    }


@dataclass(frozen=True, eq=False)
class Copies:
    """Annotators x annotators, of the pairs whose errors go together. Both add over batches."""

    met: sparse.csr_array  # the items that both answered, and on which not everyone agreed
    alike: sparse.csr_array  # the same, times the correlation of their errors

    @classmethod
    def among(cls, answers: Answers, vote: Guess, known: Copies | None) -> Self:
        """Errors are the ticks less what the `vote` and each annotator's two rates foretell."""
        m, groups = answers.n_annotators, _groups(answers)
        busy = answers.keep((np.bincount(answers.annotator) >= LEAST_SHARED)[answers.annotator])
        present = _filled(
            _by_annotator(busy.items(), busy.annotator, groups), np.ones(busy.n_answers)
        )
        shared = sparse.coo_array(present.T @ present)
        regular = (shared.data >= LEAST_SHARED) & (shared.row != shared.col)
        first, second = pairs = shared.row[regular], shared.col[regular]
        met = correlation = np.zeros(0)
        if len(first):
            data = Blocks(answers)
            hits, true, ticks, shown = (x[:, 0] for x in data.sum(_box_counts, vote).values())
            rates = np.array([(hits + 1) / (true + 2), (ticks - hits + 1) / (shown - true + 2)])
            products, squares, met = data.sum(_pair_sums, vote, rates, groups, pairs).values()
            others = entries(sparse.csr_array((squares, pairs), (m, m)), second, first)
            correlation = np.clip(products / np.sqrt(squares * others + 1e-9), 0, 1)
        kept = correlation**STEEP > NEGLIGIBLE
        if known:
            kept |= entries(_widened(known.met, m), first, second) > 0
        kept &= met > 0
        where = first[kept], second[kept]
        return cls(*(sparse.csr_array((x[kept], where), (m, m)) for x in (met, met * correlation)))

    @classmethod
    def find(cls, sampler: Sampler, vote: Guess, known: Copies | None = None) -> Copies:
        """On a sample with some answers of everyone's, and again with more of the suspects'.

        So the time follows the annotators, and a copy is found however large the crowd is.
        """
        share, workload = sampler.share(SAMPLE_ANSWERS[0]), sampler.summary.by_annotator
        rates = np.minimum(2 * FEW / np.maximum(workload, 1), 1) * (workload >= LEAST_SHARED)
        found = cls.among(sampler.draw(share, rates).answers, vote, known)
        suspects = np.diff(found.met.indptr) > 0
        if share < 1 and (suspects & (share * workload < FEW**2)).any():
            company = sampler.summary.n_answers / sampler.summary.n_items
            rates = suspects * company * FEW**2 / np.maximum(workload, 1)
            found = cls.among(sampler.draw(share, rates).answers, vote, known)
        m = len(workload)
        if known is None:
            return found
        return cls(found.met + _widened(known.met, m), found.alike + _widened(known.alike, m))

    def _correlation(self, power: int, doubt: float) -> sparse.csr_array:
        met = sparse.coo_array(self.met)
        correlation = entries(self.alike, met.row, met.col) / met.data
        values = correlation**power * met.data / (met.data + doubt)
        kept, n = values > NEGLIGIBLE, met.shape[0] + 1
        return sparse.csr_array((values[kept] - NEGLIGIBLE, (met.row[kept], met.col[kept])), (n, n))

    @property
    def correlation(self) -> sparse.csr_array:
        """Of two annotators' errors, drawn towards 0. A last row and column serve newcomers."""
        return self._correlation(1, FEW)

    @property
    def likeness(self) -> sparse.csr_array:
        """How far two annotators count as one."""
        return self._correlation(STEEP, 2 * FEW)


def _widened(matrix: sparse.csr_array, n: int) -> sparse.csr_array:
    offsets = np.pad(matrix.indptr, (0, n - matrix.shape[0]), mode="edge")
    return sparse.csr_array((matrix.data, matrix.indices, offsets), (n, n))
