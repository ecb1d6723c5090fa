"""The mixes of classes, where one class is true."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.priors import normalised
from crowdsets._engine.rows import TINY, row_sums
from crowdsets._engine.statistics import ANSWERS, Statistic, box_statistics
from crowdsets._engine.votes import even_shares, weighted_shares
from crowdsets._models.defaults import BELIEF, STEEP, WEAK
from crowdsets._models.mixes import Mixes

OWN_MIX, EVEN_MIX = Statistic("answer"), Statistic("answer", total=True)
NO_RULE = 1e-4  # a likeness to a rule that is not worth a pass over the answers


def _ratios(found: Array, expected: Array) -> Array:
    """Found over expected counts, shrunk towards 1 as far as chance explains their spread."""
    excess = ((found - expected) ** 2 - expected) / (expected + 1)
    spread = max(excess.sum(), 0) / ((expected**2 / (expected + 1)).sum() + WEAK)
    return (1 + spread * found) / (1 + spread * expected)


@dataclass(frozen=True, eq=False)
class ClassMixes(Mixes):
    """The prior is the crowd's mix times each annotator's lift: a team's once, a rule's in full."""

    tick_rate: float

    def tally(self, block: Block) -> Sums:
        return block.but(weights=None).totals(box_statistics(self.per_class)[2:])

    @cached_property
    def boxes(self) -> tuple[Array, Array]:
        """Annotators x (classes or 1): the boxes ticked and shown."""
        ticks, shown = (self.counts[statistic] for statistic in box_statistics(self.per_class)[2:])
        return ticks, shown

    @cached_property
    def rule(self) -> Array:
        """Annotators x 1: how far each gives the same answer whenever they answer."""
        ticks, shown = self.boxes
        crowd = ticks.sum(axis=0) / (shown.sum(axis=0) + 1e-9)
        varied = row_sums(ticks * (1 - ticks / (shown + 1e-9)))
        usual = np.maximum(shown - 1, 0) @ (crowd * (1 - crowd))  # a box seen once cannot vary
        rule = np.maximum(1 - varied / (usual + 1e-9), 0) ** STEEP * usual / (usual + 1)
        return np.maximum(rule[:, None] - NO_RULE, 0) * self.per_class

    def start(self, block: Block) -> Array:
        """Nearly the vote's winners. Beside n varying answers, a constant one counts 1 / n²."""
        if self.rule.any():
            rule = self.rule[block.answers.annotator, 0] / np.maximum(block.layout.sizes, 1)
            others = block.but(weights=None).evidence_of(ANSWERS, 1 - self.rule)[:, 0]
            spared = np.repeat(1 - 1 / np.maximum(others, 1) ** 2, block.n_answers)
            weights = 1 if block.weights is None else block.weights
            block = block.but(weights=weights * (1 - rule * spared))
        shares = weighted_shares(block, self.tick_rate)
        for _ in range(int(np.log2(STEEP))):
            shares *= shares
        return np.multiply(shares, 1 / row_sums(shares)[:, None], out=shares)

    def count(self, block: Block, start: Array) -> Sums:
        """A lone answer counts only as far as it is a rule's, since it would confirm itself."""
        block, counted = block.but(weights=None), 1.0 * (block.n_answers[:, None] > 1)
        if self.rule.any():
            rules = block.evidence_of(ANSWERS, self.rule) / np.maximum(block.n_answers, 1)[:, None]
            counted = np.maximum(counted, rules)
        sums: Sums = {}
        even = (
            even_shares(block) if block.answers.offers else np.full(block.shape, 1 / block.shape[1])
        )
        for name, statistic, proba in (("found", OWN_MIX, start), ("even", EVEN_MIX, even)):
            proba = proba if counted.min(initial=1) == 1 else counted * proba
            sums[name] = block.class_sums(proba)
            sums |= block.expected_counts([statistic] * self.per_class, proba)
        return sums

    @cached_property
    def prior(self) -> Array:
        """Each class is judged by the items where it was an option."""
        return normalised(_ratios(self.counts["found"], self.counts["even"]))

    @cached_property
    def _own_and_usual(self) -> tuple[Array, Array]:
        """Annotators x classes: the winners on their items, and what the prior would give."""
        own, usual = self.counts[OWN_MIX], self.counts[EVEN_MIX] * self.prior
        return own, usual * (row_sums(own) / (row_sums(usual) + TINY))[:, None]

    @cached_property
    def _lifts(self) -> Array:
        return np.log(_ratios(*self._own_and_usual))

    @cached_property
    def _silence(self) -> Array:
        """What the rules add for each class on any item, before those that fire have their say.

        A rule speaks by not firing too. And a class wins votes just by having more rules, so the
        prior is only partly believed as far as it comes from them.
        """
        (own, usual), rule = self._own_and_usual, self.rule[:, 0]
        doubt = (1 - BELIEF) * (rule @ row_sums(own)) / (own.sum() + 1)
        spared = rule @ (usual * -np.expm1(self._lifts))  # so that always firing says nothing
        return spared / (self.counts["found"] + 1) - doubt * np.log(self.prior)

    def offset(self, block: Block) -> Array | None:
        if not self.per_class:
            return None
        block, n_answers = block.but(weights=None), block.n_answers[:, None]
        offset = block.evidence({OWN_MIX: (1 - self.rule) * self._lifts})
        offset *= 1 / np.maximum(n_answers, 1)
        if self.rule.any():
            offset += block.evidence({OWN_MIX: self.rule * self._lifts})
            offset += (n_answers > 0) * block.by_column(self._silence)
        return offset
