"""The first stage of a pooled fit, where one class is true."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self, cast

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.loop import Iterate
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import Tables
from crowdsets._engine.votes import even_shares
from crowdsets._models.defaults import BELIEF, EVIDENCE, FLOOR, STEEP, WEAK
from crowdsets._models.mixes.one_class import ClassMixes
from crowdsets._models.truths.categorical import Categorical
from crowdsets._selection.blend import ClassBlend
from crowdsets._selection.dependence import correlation_within, group_means
from crowdsets._selection.recipes.base import HOLD, Recipe, half_believed, sharpened


class ClassRecipe(Recipe):
    """The class prior stays with the vote's mix, which holds each class to its meaning."""

    dependence_steps = 0, 1, 2, 5, 8  # early, before a drift can set in
    own_truth: Categorical | None = None  # one with states other than the classes, which is free

    def new_mixes(self) -> ClassMixes:
        return ClassMixes(self.adaptive and self.per_class, self.summary.tick_rate)

    @property
    def mixes(self) -> ClassMixes:
        return cast(ClassMixes, self.context.mixes)

    def first_truth(self) -> TruthModel:
        return self.own_truth or Categorical(np.ones(self.summary.n_classes))

    def held_truth(self, n_items: float) -> Categorical:
        n_items += EVIDENCE * self.summary.n_classes  # or each class's few items would move it
        truth = Categorical(HOLD * n_items * self.mixes.prior)
        return truth.m_step({"states": 0 * self.mixes.prior})

    @cached_property
    def _surplus(self) -> tuple[Array, Array]:
        """Each sampled answer's ticks beyond its annotator's usual, and their chance variance."""
        (ticks, shown), sample = self.mixes.boxes, self.procedure.sample
        rate = (row_sums(ticks) / np.maximum(row_sums(shown), 1))[sample.answers.annotator]
        expected = rate * sample.layout.n_shown
        return sample.layout.sizes - expected, expected * (1 - rate)

    @property
    def free(self) -> float:
        """0 if each annotator gives sets of one size, and 1 if they tick each box on its own."""
        surplus, variance = self._surplus
        return min(surplus @ surplus / (variance.sum() + 1e-9), 1.0)

    def tally(self) -> Self:
        """Where the same items get large sets from everyone, size means doubt."""
        super().tally()
        if self.adaptive and not self.before and self.summary.by_size[2:].any():
            power = half_believed(
                correlation_within(self._surplus[0], self.procedure.sample.answers.items())
            )
            by_size = self.summary.by_size
            mean = by_size @ np.maximum(np.arange(len(by_size)), 1) ** -power / by_size.sum()
            self.reweigh(size_power=power, size_scale=1 / mean)
        return self

    def m_step(
        self, annotators: AnnotatorModel, counts: Sums, strengths: bool
    ) -> tuple[AnnotatorModel, TruthModel, Tables]:
        annotators = annotators.learn(counts, strengths)
        truth = self.own_truth.m_step(counts) if self.own_truth else self.held_truth(1)
        return annotators, truth, annotators.m_step(counts)[0]

    def learning_view(self) -> Callable[[Block], Block]:
        return partial(sharpened, context=self.context)

    def flat(self) -> Array:
        return even_shares(self.procedure.sample)

    def likeness(self, correlation: Array, raw: bool = False) -> Array:
        if not raw:
            return correlation
        return np.maximum(1 - (1 - correlation**STEEP) ** (STEEP / 2), self.pairs.bloc(correlation))

    def measure(self, fit: Iterate, tables: Tables) -> None:
        pairs, sample = self.pairs, self.learning_view()(self.procedure.sample)
        proba = fit.truth.predict(evidence := sample.evidence(tables), sample)
        hits = pairs.of(fit.counts[self.boxes[0]] / (fit.counts[self.boxes[1]] + 1e-9))
        self.correlate([(proba, hits)])
        if sample.offset is not None:
            prior = fit.truth.predict(0 * evidence, sample.but(temper=None))
            novelty = self._novelty(proba.ravel()[pairs.cell], prior.ravel()[pairs.cell], hits)
            if self.before and (known := self.before.context.weights.novelty) is not None:
                novelty[: self.n_known] = known[: self.n_known]
            self.reweigh(novelty=novelty)

    def _novelty(self, proba: Array, prior: Array, hits: Array) -> Array:
        """1 less the correlation of an annotator's errors with the prior's, given box by box.

        If one annotator's answer decides who gets the item next, the prior has told it already.
        """
        pairs = self.pairs
        told, error = prior - group_means(prior, pairs.own_label, proba), pairs.tick - hits
        both, first, second = (
            pairs.by_annotator(proba * x) for x in (told * error, told**2, error**2)
        )
        return 1 - np.maximum(both / np.sqrt((first + WEAK) * (second + WEAK)), 0)

    def _bias(self) -> float:
        """The mean squared gap between an annotator's mix of answers and others' on their items."""
        pairs, sample = self.pairs, self.procedure.sample
        share = pairs.tick / np.maximum(sample.layout.sizes, 1)[pairs.answer]
        gap = share - group_means(share, pairs.cell)
        excess = pairs.by_annotator(
            gap * (np.bincount(pairs.own_label, gap)[pairs.own_label] - gap)
        )
        checked = sample.by_annotator(1.0 * (sample.n_answers[:, None] > 1))[:, 0]
        excess = excess[:-1] * (1 - self.mixes.rule[:-1, 0]) / np.maximum(checked, 1)
        return max(excess.sum(), 0) / (checked.sum() + WEAK)

    def blend(self, fit: Iterate) -> ClassBlend:
        shared = half_believed(self.rho + self._bias())
        rules = self.summary.by_annotator @ self.mixes.rule[:-1, 0] / self.summary.n_answers
        trust = (1 - FLOOR) * (1 - BELIEF * shared**2) * (1 - (1 - rules) * self.overfit(fit))
        size = max(self.summary.by_class.sum() / self.summary.n_answers, 1.0)
        return ClassBlend(trust, self.n_checked, shared, self.summary.tick_rate, size)
