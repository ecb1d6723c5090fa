"""What each annotator did with true and with false boxes, and the rates that follow from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums, View, add_up
from crowdsets._engine.priors import FLAT
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import TINY, row_sums
from crowdsets._engine.statistics import Statistic, Tables, padded
from crowdsets._gold.correction import Correction, Predictor
from crowdsets._models.annotators.boxes import pooled_priors
from crowdsets._models.pooled import Pooled
from crowdsets._models.targets import Target

MAX_CELLS = 2**19  # annotators x classes; beyond it one column stands for all classes
ALIKE = 30  # gold answers of an annotator's own that the crowd's gold is worth at most


@dataclass(frozen=True, eq=False)
class BoxCounts:
    """Counts that add over blocks and batches. Each has a row per annotator.

    Tables have a column per class, or one that sums over the classes. An answer counts in them as
    far as it is checked: k / (k + 1) beside k others, and in full on a gold item.
    """

    n_answers: Array  # these three count every answer in full
    n_ticks: Array
    n_single: Array  # answers with exactly one tick
    checked: Array  # answers
    on_gold: Array  # answers
    doubt: Array  # the variance of the truth that judged them, summed over boxes
    unproven: Array  # checked answers, each times how far off the truth that judged it may be
    shown: Array  # table of boxes, by their own class, like the next three
    ticks: Array
    true: Array
    hits: Array
    false_ticks: Array  # table by the class that `Target.two_rates` goes by, like the next
    blanks: Array  # false boxes that got no tick

    @classmethod
    def of(cls, data: Data, target: Target, posterior: Predictor | None) -> BoxCounts:
        """Each answer judged by gold, or else by the `posterior` or its item's other answers."""
        if posterior is None:
            return cls(**data.sum(_against_vote, target))
        return cls(**View(data, Block.distinct).sum(_against_model, target, posterior))

    @classmethod
    def of_known_rates(cls, rates: Rates, prior: Array, n: Array) -> BoxCounts:
        """What annotators with these rates for one true class give in `n` answers, on average."""
        true = n[:, None] * prior
        wrong, false = true * rates.false_tick, true * (len(prior) - 1)
        hits, false_ticks = true * rates.hit, false * rates.false_tick
        ticks, shown = hits + row_sums(wrong)[:, None] - wrong, n[:, None] + 0 * true
        none = np.zeros(len(n), dtype=int)
        tables = shown, ticks, true, hits, false_ticks, false - false_ticks
        return cls(none, none, none, n, 0 * n, 0 * n, 0 * n, *tables)

    def corrected(
        self, data: Data, correction: Correction | None, judge: Predictor | None
    ) -> BoxCounts:
        """These counts of `data`, moved to those of the corrected `judge` as far as gold reaches.

        A rate is then off by as much as the truth stayed open, over the gold that bears on it:
        the annotator's own, and the whole crowd's for what all have in common.
        """
        if correction is None:
            return self
        new, relevance = BoxCounts.of(data, correction.target, judge), correction.relevance
        own, everyone = self.on_gold * relevance, correction.picking.n_checked.mean() * relevance
        variance = 2 * new.unsettled * (1 / (own + ALIKE) + 1 / (everyone + 1))
        old = {k: getattr(self, k) for k in ("doubt", "true", "hits", "false_ticks", "blanks")}
        mixed = {name: x + relevance * (getattr(new, name) - x) for name, x in old.items()}
        return replace(self, unproven=self.checked * np.sqrt(variance), **mixed)

    def plus(self, batch: BoxCounts) -> BoxCounts:
        """With a batch added, which may have further annotators."""

        def add(old: Array, new: Array) -> Array:
            if old.shape[1:] != new.shape[1:]:
                old, new = row_sums(old)[:, None], row_sums(new)[:, None]
            return padded(old, len(new)) + new

        return BoxCounts(*(add(vars(self)[f.name], vars(batch)[f.name]) for f in fields(self)))

    @property
    def prevalence(self) -> Array:
        """The share of each column's boxes that deserve a tick."""
        usual = (self.true.sum() + 0.5) / (self.shown.sum() + 1)
        return (self.true.sum(axis=0) + usual) / (self.shown.sum(axis=0) + 1)

    @property
    def single_share(self) -> float:
        """The share of all answers that have exactly one tick. It stays below 1."""
        return float(self.n_single.sum() / (self.n_answers.sum() + 1))

    @property
    def unsettled(self) -> Array:
        """The share of the truth's variance that stayed open on each annotator's boxes."""
        return self.doubt / (self.shown @ (self.prevalence * (1 - self.prevalence)) + TINY)

    @property
    def gold_share(self) -> Array:
        """Annotators x 1: of their answers."""
        return (self.on_gold / np.maximum(self.n_answers, 1))[:, None]

    @property
    def proven(self) -> Array:
        """What each annotator's counts are worth as counts against the truth, from 0 to 1."""
        return 1 / (1 + self.unproven**2 / (self.checked + TINY))

    def outcomes(self, by_class: bool = False) -> Array:
        """(true, false boxes) x (ticked, blank) x annotators x (classes or 1)."""
        counts = np.array([[self.hits, self.true - self.hits], [self.false_ticks, self.blanks]])
        return np.maximum(counts if by_class else row_sums(counts)[..., None], 0)

    def estimate(self, outcomes: Array, prior: Pooled) -> Array:
        """Rates under a pooled prior, with a last row for newcomers.

        As far as an annotator's answers are on gold, theirs are the plain shares of the counts.
        """
        rates = prior.learn(outcomes).mean(padded(outcomes, 2, len(self.shown) + 1))
        trials = outcomes.sum(axis=0)
        plain = np.divide(outcomes[0], trials, out=rates[:-1].copy(), where=trials > 1e-9)
        rates[:-1] += self.gold_share * (plain - rates[:-1])
        return rates

    @cached_property
    def rates(self) -> Rates:
        priors = pooled_priors(self.shown.shape[1])
        return Rates(*map(self.estimate, self.outcomes(by_class=True), priors))

    @property
    def false_boxes(self) -> Array:
        """(ticked, blank) x annotators x (classes or 1), by the box's own class."""
        blanks = self.shown - self.true - self.ticks + self.hits
        return np.maximum([self.ticks - self.hits, blanks], 0)

    def overall(self, rates: Rates) -> Array:
        """(hit, false tick) x annotators: `rates` averaged over each annotator's own boxes."""
        boxes = self.outcomes(by_class=True).sum(axis=1)
        usual = (boxes.sum(axis=1) + TINY)[:, None] / (boxes.sum(axis=(1, 2)) + 1)[:, None, None]
        boxes += usual * (1 - self.gold_share + 1e-12)
        own = np.array(rates)[:, :-1]
        return (own * boxes).sum(axis=2) / np.broadcast_arrays(boxes, own)[0].sum(axis=2)


def _checks(block: Block, target: Target) -> Array:
    """How far each item checks its answers, by the answers that bear on one of their boxes.

    Outside evidence counts as a further answer.
    """
    n_votes = target.n_votes(block)
    n_answers = row_sums(n_votes**2) / (row_sums(n_votes) + TINY)
    worth = 1 - 1 / np.maximum(n_answers + (block.outside is not None), 1)
    if block.gold:
        worth[block.gold.rows] = 1
    return worth


def _counted(
    block: Block, target: Target, expected: Callable[[list[Statistic]], Tables], doubt: Array | None
) -> Sums:
    """The fields of `BoxCounts`, given the expected counts of statistics over checked answers."""
    answers, worth = block.answers, _checks(block, target)
    m, c = answers.n_annotators, answers.n_classes
    model = target.two_rates(FLAT, FLAT, per_class=m * c <= MAX_CELLS)
    tick, shown = model.hit.statistics
    totals = [statistic._replace(total=True) for statistic in (shown, tick)]
    counts = block.totals(totals, worth[:, None])
    counts |= expected([s for s in model.statistics if not s.total])
    known = np.zeros(len(worth))
    if block.gold:
        known[block.gold.rows] = block.gold.mask.mean(axis=1)
    per_item = np.column_stack([worth, known, 0 * worth if doubt is None else worth * doubt])
    checked, on_gold, doubt = block.by_annotator(per_item).T
    sizes = block.layout.sizes
    return {
        "n_answers": block.answer_counts().astype(int),
        "n_ticks": block.answer_counts(sizes).astype(int),
        "n_single": block.answer_counts(sizes == 1).astype(int),
        "checked": checked,
        "on_gold": on_gold,
        "doubt": doubt,
        "unproven": checked,
        "shown": counts[totals[0]],
        "ticks": counts[totals[1]],
        "true": counts[shown],
        "hits": counts[tick],
        **dict(zip(("false_ticks", "blanks"), model.false_tick.outcomes(counts), strict=True)),
    }


def _against_model(block: Block, target: Target, posterior: Predictor) -> Sums:
    proba = posterior(block)
    if block.outside is not None:
        evidence = target.evidence(np.log(target.options(proba) + TINY)) + block.outside
        proba = target.posterior(evidence, np.array(0.5))
    proba = block.with_gold(proba)
    doubt = np.einsum("ij,ij->i", proba, 1 - proba)
    proba *= _checks(block, target)[:, None]
    return _counted(block, target, lambda wanted: block.expected_counts(wanted, proba), doubt)


def _against_vote(block: Block, target: Target) -> Sums:
    """An answer's own ticks change the verdict on just those boxes, so the sums stay sparse."""
    blank, ticked, factor = target.verdicts(block)
    judged = block.weighted(factor * np.repeat(_checks(block, target), block.n_answers))

    def expected(wanted: list[Statistic]) -> Tables:
        on_ticks = {statistic: statistic._replace(kind="tick") for statistic in wanted}
        change = judged.expected_counts(on_ticks.values(), ticked - blank)
        own = {statistic: change[twin] for statistic, twin in on_ticks.items()}
        return add_up([judged.expected_counts(wanted, blank), own])

    return _counted(block, target, expected, None)
