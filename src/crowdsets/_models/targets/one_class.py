"""Exactly one class is true of each item."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdsets._engine.answers import Array, owners
from crowdsets._engine.blocks import Block
from crowdsets._engine.priors import FLAT, Prior
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import TIE, TINY, row_maxima, row_sums, softmax_rows, whole_power
from crowdsets._engine.statistics import Statistic
from crowdsets._engine.votes import class_shares, only_possible
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.targets.protocol import Target


def _top(scores: Array) -> Array:
    """Items x classes: true for those that tie for the highest score."""
    return scores >= row_maxima(scores)[:, None] - TIE


def _share_choosing(single: float, rates: Rates, n_shown: Array) -> Array:
    """The share of answers that are one choice, if the others tick boxes at the crowd's rates."""
    hit, false_tick = (rate[-1].mean() for rate in rates)
    by_chance = hit + (1 - hit) * (n_shown - 1) * false_tick / (1 - false_tick + TINY)
    by_chance *= (1 - false_tick) ** (n_shown - 1)
    return np.maximum(single - by_chance, 0) / (1 - by_chance + TINY) * (n_shown > 1)


@dataclass(frozen=True)
class OneClass(Target):
    multilabel = False

    def compact(self, block: Block, merge: bool = True) -> Block:
        return block.compact(merge)

    def options(self, proba: Array) -> Array:
        return proba[:, None, :]

    def columns(self, options: Array) -> Array:
        return options[:, 0, :]

    def evidence(self, log_options: Array) -> Array:
        return log_options[:, 0, :]

    def posterior(self, evidence: Array, prior: Array) -> Array:
        return softmax_rows(np.add(evidence, np.log(prior), out=evidence))[0]

    def sharpened(self, proba: Array, power: int) -> Array:
        raised = whole_power(proba, power)
        return np.multiply(raised, 1 / row_sums(raised)[:, None], out=raised)

    def decide(self, proba: Array) -> Array:
        return self.coded(proba)[:, None] == np.arange(proba.shape[1])

    def coded(self, proba: Array) -> Array:
        return _top(proba).argmax(axis=1)

    def spelled(self, coded: Array, classes: Array) -> Array:
        return classes[coded]

    def shares(self, block: Block) -> Array:
        return class_shares(block)

    def company(self, block: Block) -> Array:
        return block.total_weight()

    def verdicts(self, block: Block) -> tuple[Array, Array, Array]:
        """A fourth power all but picks the class with most votes, and can drop one vote cheaply."""
        votes, answers = block.votes(), block.answers
        blank, ticked = (
            block.with_gold(only_possible(np.square(np.square(v)) + 1e-3, block))
            for v in (votes, votes - 1)
        )
        change = (ticked - blank).ravel()[block.layout.tick_cells]
        own = np.bincount(owners(answers.tick_ptr), change, answers.n_answers)
        return blank, ticked, 1 / (np.repeat(row_sums(blank), block.n_answers) + own)

    def beside_vote(self, block: Block, proba: Array) -> dict[str, Array]:
        best, voted = _top(proba), _top(class_shares(block, "one"))
        cells = np.arange(len(proba)), best.argmax(axis=1)
        return {
            "label": cells[1],
            "confidence": proba[cells],
            "tie": np.count_nonzero(best, axis=1) > 1,
            "vote": voted.argmax(axis=1),
            "vote_tie": np.count_nonzero(voted, axis=1) > 1,
            "differs_from_vote": ~voted[cells],
        }

    def two_rates(self, hit: Prior, false_tick: Prior, per_class: bool) -> TwoRates:
        return TwoRates.for_one_class(hit, false_tick, per_class)

    def answer_log_proba(self, each: Block, rates: Rates, single: float, belief: Array) -> Array:
        """An answer ticks boxes one by one, or else is one choice that is right at the hit rate."""
        per_class = rates.hit.shape[1] > 1
        by_boxes = each.evidence(self.two_rates(FLAT, FLAT, per_class).tables_at(rates))
        by_boxes, log_scale = softmax_rows(by_boxes)
        n = np.broadcast_to(each.layout.n_shown, each.shape[0])
        share = _share_choosing(single, rates, n)
        log_proba = np.log((1 - share) * row_sums(belief * by_boxes) + TINY) + log_scale
        if not share.any():
            return log_proba
        hit = each.evidence({Statistic("answer", per_class=per_class): rates.hit})
        by_choice = np.where(each.votes(), hit, (1 - hit) / np.maximum(n - 1, 1)[:, None])
        by_choice = np.where(each.shown(), by_choice, 1 / n[:, None])
        chosen = share * row_sums(belief * by_choice) * (each.answers.sizes() == 1)
        return np.logaddexp(log_proba, np.log(chosen, out=chosen - np.inf, where=chosen > 0))

    def free_boxes(self, n_classes: int) -> float:
        return 1 - 1 / n_classes

    def information(self, where_true: Array, where_false: Array) -> Array:
        return where_true
