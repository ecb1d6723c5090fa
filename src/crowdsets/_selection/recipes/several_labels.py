"""The first stage of a pooled fit, where several labels can be true."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, logit

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.loop import Iterate
from crowdsets._engine.priors import Pooled
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.rows import column_sums, row_sums
from crowdsets._engine.statistics import Tables, varying
from crowdsets._models.annotators.averaged import Averaged
from crowdsets._models.defaults import (
    DEPENDENCE,
    ECHO,
    EVIDENCE,
    FLOOR,
    GUESS,
    HABIT,
    MIRROR,
    STEEP,
    WEAK,
)
from crowdsets._models.mixes.several_labels import LabelMixes, prevalence
from crowdsets._models.truths.labels import Labels
from crowdsets._selection.blend import LabelBlend
from crowdsets._selection.dependence import State
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.procedure import Procedure
from crowdsets._selection.recipes.base import Recipe, sharpened


def independent(rates: Array) -> Labels:
    """One component with these rates."""
    return Labels.held(np.ones(1), rates[None], 1.0)


def _usual_size(sizes: Array) -> float:
    """The mean size of the group that a member is in."""
    return float((sizes**2).sum() / max(sizes.sum(), 1))


class LabelRecipe(Recipe):
    """It learns with independent labels: mixtures would take an annotator's habits for truth."""

    momentum = 0.7  # with it, twelve steps do the work of about forty
    dependence_steps = 2, 5, 8

    def __init__(self, procedure: Procedure, before: Fitted | None = None) -> None:
        super().__init__(procedure, before)
        own = {name: self.history[name] for name in ("labels", "unseen", "components") if before}
        self.history = self.history | {k: v.sum(axis=0, keepdims=True) for k, v in own.items()}
        self._found: list[Array] = []  # the labels' log-odds, as each step found them
        self._in_use: Array | None = None  # the last of those, with momentum
        self.rho, self._measured = DEPENDENCE, False  # the guess until it is measured

    def new_mixes(self) -> LabelMixes:
        return LabelMixes(self.adaptive and self.per_class)

    def first_truth(self) -> TruthModel:
        return independent(np.full(self.summary.n_classes, 0.5))

    @cached_property
    def _boxes_on_a_cell(self) -> float:
        return _usual_size(self.procedure.sample.shown())

    def priors(self) -> tuple[Pooled, Pooled]:
        """For the two rates. A label's effect is believed less where it may echo the posterior."""
        boxes, cells = self._boxes_on_a_cell, _usual_size(self.mixes.counts["cells"])
        belief = boxes / (boxes + ECHO) * cells / (cells + WEAK)
        return Pooled(GUESS, belief, ECHO), Pooled(1 - GUESS, belief, ECHO)

    @cached_property
    def _symmetry(self) -> float:
        """The symmetric model's least share at first: a vote of few answers never favours it."""
        few = ECHO**2 / (ECHO**2 + self._boxes_on_a_cell**2)
        return float(few * np.exp(-EVIDENCE * self.pairs.squared_asymmetry()))

    def _right_way_up(self, counts: Sums) -> Sums:
        """Where adversaries cancel the honest, a mirror image fits as well. Take the sparser."""
        hits, true, ticks, shown = (row_sums(counts[statistic]) for statistic in self.boxes)
        lead = hits - true * ticks / (shown + 1e-9)  # of each annotator on chance
        undecided = lead.sum() < MIRROR * np.abs(lead).sum()
        if not (undecided and 2 * true.sum() > shown.sum()) or self.summary.n_gold:
            return counts
        return counts | {s: counts[s._replace(total=True)] - counts[s] for s in self.boxes[:2]}

    def m_step(
        self, annotators: AnnotatorModel, counts: Sums, strengths: bool
    ) -> tuple[AnnotatorModel, TruthModel, Tables]:
        counts.update(self._right_way_up(counts))
        annotators = annotators.learn(counts, strengths)
        if isinstance(annotators, Averaged) and len(self._found) < 3:
            annotators = replace(annotators, symmetry=max(annotators.symmetry, self._symmetry))
        cells = counts["components"][0] - counts["unseen"][0]
        found = logit(prevalence(counts["labels"][0], cells))
        if (used := self._in_use) is not None:  # the part that who answered explains stays out
            found += used - logit(prevalence(cells * self._mean_prior(used), cells))
        ahead = self.momentum * (found - self._found[-1]) if self._found[1:] else 0.0
        self._found.append(found)
        self._in_use = found + ahead
        return annotators, independent(expit(self._in_use)), annotators.m_step(counts)[0]

    def _mean_prior(self, log_odds: Array) -> Array:
        """Each label's prior, with what who answered says, averaged over the cells shown."""
        sample = self.procedure.sample
        offset = sample.cached("offset", self.mixes, lambda: self.mixes.offset(sample))
        if offset is None:
            return expit(log_odds)
        shown = np.broadcast_to(sample.shown() > 0, sample.shape)
        sums = column_sums(expit(log_odds + offset) * shown) + 1e-6 * expit(log_odds)
        return sums / (column_sums(1.0 * shown) + 1e-6)

    def prevalence(self, counts: Sums) -> Array:
        """Of the labels, once learned."""
        cells = counts["components"][0] - counts["unseen"][0]
        return prevalence(cells * expit(self._found[-1]), cells)

    def learning_view(self) -> Callable[[Block], Block]:
        """The raw likeness takes in good annotators too, so it must not flatten the posterior."""
        return self.context if self._measured else partial(sharpened, context=self.context)

    def flat(self) -> Array:
        return np.ones(self.procedure.sample.shape)

    def likeness(self, correlation: Array, raw: bool = False) -> Array:
        """Copies go together far more than the crowd does, unlike readers with close thresholds."""
        if raw:
            return 1 - (1 - correlation**STEEP) ** (2 * STEEP)
        return np.maximum(1 - (1 - correlation) / (1 - self.rho) ** (STEEP / 2), 0) ** 2

    def _states(self, fit: Iterate, tables: Tables, sample: Block) -> list[State]:
        proba = fit.truth.predict(sample.evidence(tables), sample)
        rates = fit.annotators.rates(fit.counts)
        assert rates
        return [(proba, self.pairs.of(rates.hit)), (1 - proba, self.pairs.of(rates.false_tick))]

    def measure(self, fit: Iterate, tables: Tables) -> None:
        self.context = replace(self.context, dependence=0)
        self.correlate(self._states(fit, tables, self.learning_view()(self.procedure.sample)))
        self._measured, dependence = True, self.rho / DEPENDENCE
        if self.before and self.before.blend:
            old, share = self.before.context.dependence, self.before.blend.share_of(self.n_checked)
            dependence = old + share * (dependence - old)
        self.context = replace(self.context, dependence=dependence)

    def mixture_share(self, fit: Iterate) -> float:
        """How far labels that go together may be believed, since an answer's errors do not."""
        tables, sample = varying(fit.annotators.m_step(fit.counts)[0]), self.procedure.sample
        spread = self.pairs.overdispersion(self._states(fit, tables, self.context(sample)))
        return float(np.exp(-((np.log(spread) / HABIT) ** 2)))

    def blend(self, fit: Iterate) -> LabelBlend:
        """The vote takes over past DEPENDENCE, and is lenient as far as the crowd misses labels.

        Readers who each cut one level at their own threshold only seem to miss labels, since two
        states put the cut too low, and their majority is surer than its share. It takes more than
        three answers to show such a level: two states fit those whatever they are.
        """
        missed = 1 - (self.mixes.counts["voted"].sum() + 1) / (fit.counts["labels"].sum() + 1)
        shared = self.rho / DEPENDENCE
        trust = (1 - FLOOR) * np.exp(-shared) / (1 + shared**STEEP)
        level = shared * (1 - (3 / max(self._boxes_on_a_cell, 3)) ** (STEEP / 2))
        graded = 1 - 1 / (1 + level**STEEP)
        lenience = 1 + max(missed / DEPENDENCE - level - graded, 0)
        trust *= 1 - self.overfit(fit, self.summary.boxes_per_answer, by_label=True)
        return LabelBlend(trust, self.n_checked, lenience, 1 + 2 * graded, self.mixes.prior)
