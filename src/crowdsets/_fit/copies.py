"""Who copies whom: the correlation of two annotators' errors, measured on samples of the items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Answers, Array, Offers, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums, add_up
from crowdsets._engine.rows import entries, row_sums
from crowdsets._engine.sampling import Sampler
from crowdsets._engine.statistics import box_statistics
from crowdsets._fit.vote import SharpVote
from crowdsets._fit.who_answered import rule_likeness, tick_rates
from crowdsets._models.constants import FEW, SAMPLE_ANSWERS, STEEP

LEAST_SHARED = 5  # items, below which a correlation says nothing
# A limit on time: so many pairs of answers are compared, and so many more for each answer. Beyond
# that, annotators are compared within groups.
MAX_MEETINGS = 2 * 10**6, 8

# From a block, and the annotator, class and cell of each of its boxes, to the boxes' means.
Means = Callable[[Block, Array, Array, Array], Array]
NEGLIGIBLE = 1e-3  # a likeness


def _groups(answers: Answers) -> Array:
    """A group for each annotator. Those who gave the same answers share one."""
    m, allowed = answers.n_annotators, MAX_MEETINGS[0] + MAX_MEETINGS[1] * answers.n_answers
    n_groups = int(np.ceil(np.square(answers.per_item(), dtype=float).sum() / allowed))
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
        by_item = _spread(answers.items()[kept], answers.annotator[kept], groups)
        present = by_item(np.ones(len(kept)))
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
        by_box = _spread(cells, who, self.groups)
        by_item = _spread(items, answers.annotator, self.groups)
        copies = block.counted(np.ones(block.shape[0]))[items]
        present, per_box = by_item(copies), np.repeat(np.sqrt(copies), np.diff(offers.ptr))
        sums: Sums = {"met": self._inner(by_item(1.0 * contested[items]), present)}
        for number, mean in enumerate(means):
            residuals = ticks - mean(block, who, offers.box, cells)
            signed = by_box(residuals * per_box)
            if answers.offers:
                squares = self._inner(by_box(residuals**2), by_box(per_box**2))
            else:
                by_answer = row_sums(residuals.reshape(len(items), -1) ** 2)
                squares = self._inner(by_item(by_answer), present)
            sums[number] = np.array([self._inner(signed, signed), squares])
        return sums

    def correlation(self, sums: Array, guard: float) -> Array:
        """From 0 to 1."""
        products, squares = sums
        others = entries(self.matrix(squares), self.second, self.first)
        return np.clip(products / (np.sqrt(squares * others) + guard), 0, 1)


def _box_counts(block: Block, vote: SharpVote) -> Sums:
    statistics = box_statistics(False)
    return block.expected_counts(statistics[:2], vote(block)) | block.totals(statistics[2:])


def excess_agreement(pairs: Pairs, agreement: Array) -> Array:
    """How far a pair agrees more than their skills explain, which finds copies who decide the vote.

    If annotators err independently, the correlation of their ticks is a product of two skills.
    Those are fitted mostly to the pairs who agree least.
    """
    first, second, m = pairs.first, pairs.second, len(pairs.groups)
    weights = pairs.n_shared * (1 - agreement) ** (STEEP / 2) * agreement**2 + 1e-12
    skill = np.full(m, np.sqrt(np.average(agreement, weights=weights)))
    for _ in range(30):
        found, expected = (
            np.bincount(first, weights * x * skill[second], m) for x in (agreement, skill[second])
        )
        skill = np.sqrt(skill * found / (expected + 1e-300)).clip(1e-3, 0.999)
    rest = np.sqrt(1 - skill**2)
    shared = (agreement - skill[first] * skill[second]) / (rest[first] * rest[second])
    shared *= pairs.n_shared / (pairs.n_shared + FEW)
    return 1 - (1 - shared.clip(0, 1) ** STEEP) ** STEEP


def unless_rules(pairs: Pairs, rule: Array, workload: Array) -> Array:
    """A factor on a pair's correlation: two rules are copies only if they fire together.

    That holds as far as the crowd is one of rules. Among people, a constant answer is spam.
    """
    first, second = pairs.first, pairs.second
    together = pairs.n_shared / np.sqrt(workload[first] * workload[second])
    share = workload @ rule[: len(workload)] / workload.sum()
    return 1 - share * rule[first] * rule[second] * (1 - together)


def _widened(matrix: sparse.csr_array, n: int) -> sparse.csr_array:
    offsets = np.pad(matrix.indptr, (0, n - matrix.shape[0]), mode="edge")
    return sparse.csr_array((matrix.data, matrix.indices, offsets), (n, n))


@dataclass(frozen=True, eq=False)
class Copies:
    """Annotators x annotators, of the pairs whose errors go together. All add over batches."""

    met: sparse.csr_array  # the items that both answered, and on which not everyone agreed
    correlated: sparse.csr_array  # the same, times the correlation of their errors
    alike: sparse.csr_array  # the same, times how far they count as one

    @classmethod
    def among(cls, answers: Answers, vote: SharpVote, boxes: Sums, known: Self | None) -> Self:
        """Errors are the ticks less what the `vote` and each annotator's two rates foretell."""
        if not len((pairs := Pairs.of(answers)).first):
            return cls(*[pairs.matrix(np.zeros(0))] * 3)
        pieces = Block(answers).pieces(4 * answers.n_classes)  # each box takes several arrays
        blocks = list(map(vote.target.compact, pieces))
        counts = add_up(_box_counts(block, vote) for block in blocks)
        hits, true, ticks, shown = (x[:, 0] for x in counts.values())
        hit, false = (hits + 1) / (true + 2), (ticks - hits + 1) / (shown - true + 2)
        usual = tick_rates(boxes)

        def given_truth(block: Block, who: Array, box: Array, cell: Array) -> Array:
            return false[who] + (hit - false)[who] * vote(block).ravel()[cell]

        def by_habit(block: Block, who: Array, box: Array, cell: Array) -> Array:
            return usual[who, box if usual.shape[1] > 1 else 0]

        met, errors, ticks = add_up(pairs.sums(b, [given_truth, by_habit]) for b in blocks).values()
        shared = pairs.correlation(errors, 1e-9)
        shared *= unless_rules(pairs, rule_likeness(boxes)[:, 0], np.bincount(answers.annotator))
        excess = excess_agreement(pairs, pairs.correlation(ticks, 1))
        alike = np.maximum(shared**STEEP, excess)
        by_chance = np.log1p(len(met) / FEW)  # items' worth: the more pairs, the luckier some are
        kept = alike * met > NEGLIGIBLE * met + by_chance
        if known:  # or later batches could only confirm a likeness
            kept |= entries(_widened(known.met, len(hit)), pairs.first, pairs.second) > 0
        sums = [pairs.matrix(kept * met * x) for x in (1, np.maximum(shared, excess), alike)]
        for matrix in sums:
            matrix.eliminate_zeros()
        return cls(*sums)

    @classmethod
    def find(
        cls, sampler: Sampler, vote: SharpVote, boxes: Sums, known: Self | None = None
    ) -> Self:
        """On a sample with some answers of everyone's, and again with more of the suspects'.

        So the time follows the annotators, and a copy is found however large the crowd is.
        """
        summary, share = sampler.summary, sampler.share(SAMPLE_ANSWERS[0])
        workload = np.maximum(summary.by_annotator, 1)
        rates = 2 * FEW / workload * (workload >= 2 * FEW)  # fewer answers give little likeness
        found = cls.among(sampler.draw(share, rates).answers, vote, boxes, known)
        suspects = (found.alike > found.met / 2).sum(axis=1) > 0
        if share < 1 and (suspects & (share * workload < FEW**2)).any():
            rates += suspects * FEW**2 / workload * summary.n_answers / summary.n_items
            found = cls.among(sampler.draw(share, rates).answers, vote, boxes, known)
        if known is None:
            return found
        both = zip(vars(found).values(), vars(known).values(), strict=True)
        return cls(*(new + _widened(old, len(workload)) for new, old in both))

    def _mean(self, sums: sparse.csr_array, pseudo: float) -> sparse.csr_array:
        """Drawn towards 0, with a last row and column for newcomers."""
        listed, n = sparse.coo_array(sums), sums.shape[0] + 1
        means = listed.data / (entries(self.met, listed.row, listed.col) + pseudo)
        return sparse.csr_array((means, (listed.row, listed.col)), (n, n))

    @property
    def correlation(self) -> sparse.csr_array:
        return self._mean(self.correlated, FEW)

    @property
    def likeness(self) -> sparse.csr_array:
        return self._mean(self.alike, 2 * FEW)
