"""What both kinds of truth measure alike: the worth of a confidence, and who copies whom."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums, View
from crowdsets._engine.loop import Iterate, e_step
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import Tables, box_statistics, padded, varying
from crowdsets._engine.summary import Summary
from crowdsets._models.annotators.frozen import Frozen
from crowdsets._models.confidence import ConfidenceCurve
from crowdsets._models.context import AnswerWeights, Context
from crowdsets._models.defaults import OWN, SHARED, WEAK
from crowdsets._models.mixes import Mixes
from crowdsets._models.model import Model
from crowdsets._selection.blend import Blend
from crowdsets._selection.dependence import Pairs, State, correlation_within, group_means
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.procedure import Procedure

HOLD = 10.0  # a prior that was learned is worth so many times the items; any from 3 up would do


def half_believed(correlation: float) -> float:
    """From 0 to 1: how far a correlation between annotators is taken to matter."""
    return correlation / (correlation + SHARED)


def _tally(block: Block, context: Context) -> Sums:
    assert context.mixes
    return context.mixes.tally(context.weights(block))


def _checked_only(block: Block, context: Context) -> Block:
    """In EM a lone answer would confirm itself, so it gets no weight."""
    block, checked = context(block), block.n_answers + (block.outside is not None) > 1
    if checked.all():
        return block
    weights = np.repeat(1.0 * checked, block.n_answers)
    return block.but(weights=weights if block.weights is None else weights * block.weights)


def sharpened(block: Block, context: Context) -> Block:
    """While learning, discounting copies must not flatten the posterior, or it feeds on itself."""
    if (once := context.weights.once(block)) is None:
        return context(block)
    temper = (block.n_answers[:, None] + 1e-9) / (block.but(weights=once).total_weight() + 1e-9)
    return context(block).but(temper=temper)


class Recipe(ABC):
    """The working state of one fit. With `before`, the data is a batch that is added to that.

    Without calibration nothing is measured, and the model stays a plain one.
    """

    momentum = 0.0
    dependence_steps: tuple[int, ...]

    def __init__(self, procedure: Procedure, before: Fitted | None = None) -> None:
        self.procedure, self.summary, self.before = procedure, procedure.summary, before
        self.adaptive = bool(before.blend) if before else procedure.settings.calibrate
        self.per_class = self.summary.affords(4 * self.summary.n_classes)
        self.history: Sums = {}
        earlier = before.members[0].n_answers if before else np.zeros(0)
        # The annotators whose likeness stands: nobody, if the batch outweighs all before it.
        self.n_known = len(earlier) if earlier.sum() >= self.summary.n_answers else 0
        self.correlation = before and before.correlation
        self.rho = self.n_checked = 0.0  # of the data at hand
        self.context = before.context if before else Context(AnswerWeights(), self.new_mixes())
        if before:
            self.history = before.members[0].counts
            self.per_class = box_statistics(True)[0] in self.history
        self.boxes = box_statistics(self.per_class)
        if self.adaptive:
            self._first_weights()

    @abstractmethod
    def new_mixes(self) -> Mixes: ...

    @abstractmethod
    def first_truth(self) -> TruthModel: ...

    @abstractmethod
    def m_step(
        self, annotators: AnnotatorModel, counts: Sums, strengths: bool
    ) -> tuple[AnnotatorModel, TruthModel, Tables]:
        """The models under priors that follow the counts, and the annotators' tables."""

    @abstractmethod
    def flat(self) -> Array:
        """The chance of each cell of the sample, for comparing ticks before any truth is known."""

    @abstractmethod
    def likeness(self, correlation: Array, raw: bool = False) -> Array:
        """How far two annotators count as one. If `raw`, they may just agree on the truth."""

    @abstractmethod
    def measure(self, fit: Iterate, tables: Tables) -> None:
        """Find the dependence between annotators under the current posterior."""

    @abstractmethod
    def blend(self, fit: Iterate) -> Blend: ...

    def learning_view(self) -> Callable[[Block], Block]:
        return self.context

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.procedure.sample, self.summary.by_annotator)

    @property
    def mixes(self) -> Mixes:
        assert self.context.mixes
        return self.context.mixes

    def reweigh(self, **changes: Any) -> None:
        self.context = replace(self.context, weights=replace(self.context.weights, **changes))

    def _first_weights(self) -> None:
        pairs, procedure = self.pairs, self.procedure
        if self.summary.confidence_varies and not self.context.weights.confidence:
            sample, rate = procedure.sample.answers, self.summary.tick_rate
            self.reweigh(confidence=ConfidenceCurve.fit(procedure.compact(), sample, rate))
        states = [(self.flat(), group_means(pairs.tick, pairs.own_label))]
        raw, others = pairs.correlate(states, lambda r: self.likeness(r, raw=True))
        # If nobody else agrees on anything, those who agree are the experts and no copies.
        believed = others**2 / (others**2 + SHARED**2)
        if self.n_known:
            self._set_likeness(believed * self.likeness(raw, raw=True))
        else:
            self._set_likeness(self.likeness(raw, raw=True), believed)

    def _with_known_pairs(self, values: Array, known: sparse.csr_array | None) -> sparse.csr_array:
        """A batch only adds the pairs that hold a newcomer."""
        new = self.pairs.matrix(values, self.n_known)
        if known is None or not self.n_known:
            return new
        offsets = np.pad(known.indptr, (0, new.shape[0] - known.shape[0]), mode="edge")
        return new + sparse.csr_array((known.data, known.indices, offsets), new.shape)

    def _set_likeness(self, values: Array, power: float = 1.0) -> None:
        known = self.before.context.weights.likeness if self.before else None
        self.reweigh(likeness=self._with_known_pairs(values, known), copy_power=power)

    def correlate(self, states: Iterable[State]) -> None:
        correlation, self.rho = self.pairs.correlate(states, self.likeness)
        self._set_likeness(self.likeness(correlation))
        self.correlation = self._with_known_pairs(
            correlation, self.before and self.before.correlation
        )

    def overfit(self, fit: Iterate, n_boxes: float = 1.0, by_label: bool = False) -> float:
        """How far the annotators' agreement is too faint to learn their rates from.

        An answer makes `n_boxes` decisions. With `by_label`, knowing the common labels is no
        agreement. Clear adversaries are read in reverse.
        """
        if self.summary.n_outside:
            return 0.0
        pairs, workload = self.pairs, self.summary.by_annotator
        hits, true, ticks, shown = (row_sums(fit.counts[s]) for s in self.boxes)
        rate = (ticks + self.summary.tick_rate) / (shown + 1)
        z_score = (hits - rate * true) / np.sqrt(true * rate * (1 - rate) + 1)
        ticks = (pairs.tick - rate[pairs.annotator]) * np.clip(z_score + 3, -1, 1)[pairs.annotator]
        signal = correlation_within(ticks - by_label * group_means(ticks, pairs.label), pairs.cell)
        shares = workload / self.summary.n_answers
        if self.before:
            workload = workload + padded(self.before.members[0].n_answers, len(workload))
        noise = WEAK * shares @ (1 / (OWN + n_boxes * workload))
        return noise**2 / (noise**2 + signal**2)

    def tally(self) -> Self:
        """The first pass over the data, which counts what the starting vote needs."""
        counts = self.procedure.compact().sum(_tally, self.context)
        self.context = replace(self.context, mixes=self.mixes.plus(counts))
        return self

    def started(self, counts: Sums, n_checked: float) -> None:
        self.context, self.n_checked = (
            replace(self.context, mixes=self.mixes.plus(counts)),
            n_checked,
        )

    def adapt(self, step: int, fit: Iterate, tables: Tables) -> None:
        if self.adaptive and step in self.dependence_steps:
            self.measure(fit, tables)

    def settle(
        self,
        fit: Iterate,
        truth: TruthModel,
        random: Callable[[Procedure, Iterate, int], Iterate] | None = None,
    ) -> Iterate:
        """Converge `truth` on the sample, beside the annotators of `fit` as they stand."""
        data = View(self.procedure.on_sample().compact(merge=False), self.context)
        procedure = self.procedure.on(data, Summary.of(data))
        tables = varying(fit.annotators.m_step(fit.counts)[0])
        counts = data.step(e_step, None, tables, truth)[0]
        first = Iterate(Frozen(tables), truth, counts)
        end = procedure.converge(first, random and partial(random, procedure, first))
        return replace(end, annotators=fit.annotators, used=fit.counts)

    def likelihood_data(self) -> Procedure:
        """The fit of all the data under the weights and mixes."""
        data = self.procedure.compact(merge=not self.procedure.settings.random)
        view = partial(_checked_only, context=replace(self.context, dependence=0))
        return self.procedure.on(View(data, view) if self.adaptive else data)

    def fitted(self, name: str, learned: Iterate, end: Iterate) -> Fitted:
        """The result of a fit that was `learned`, and then converged to `end`."""
        assert end.used is not None
        n_answers, blend = self.summary.by_annotator, self.blend(learned) if self.adaptive else None
        if before := self.before:
            n_answers = n_answers + padded(before.members[0].n_answers, len(n_answers))
            blend = before.blend and blend and before.blend.plus(blend)
        model = Model(end.annotators, end.truth, learned.counts | end.used, n_answers)
        return Fitted(
            name,
            self.procedure.target,
            (model,),
            end.bounds,
            end.converged,
            self.context,
            blend,
            self.correlation,
        )
