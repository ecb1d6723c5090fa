"""A whole fit, in four steps: weights, who answered, one EM, and doubt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums, View
from crowdsets._engine.protocols import Rates
from crowdsets._engine.sampling import Sampler
from crowdsets._engine.statistics import box_statistics, by_annotator
from crowdsets._engine.summary import Summary
from crowdsets._fit.crowd import Crowd, History, Solution
from crowdsets._fit.doubt import Doubt, doubt, doubt_moments
from crowdsets._fit.loop import Context, Search
from crowdsets._fit.predictor import Predictor
from crowdsets._fit.vote import Vote
from crowdsets._fit.who_answered import tick_rates
from crowdsets._models.constants import SAMPLE_ANSWERS
from crowdsets._models.targets import Target


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model: what predicts, what the next batch needs, and what users ask of the fit."""

    predictor: Predictor
    history: History
    name: str  # of the annotator model
    bounds: tuple[float, ...] = ()
    converged: bool = True
    components: tuple[Array, Array] | None = None  # the weights and rates of the main mixture
    matrices: Array | None = None  # annotators x true x ticked classes, of the used ones

    @property
    def target(self) -> Target:
        return self.predictor.target


def _box_counts(block: Block, predictor: Predictor, per_class: bool) -> Sums:
    tick, shown, *totals = box_statistics(per_class)
    view, worth = predictor.weights(block), Context(predictor.target).counted(block)
    proba = predictor.on_view(view)
    counts = view.expected_counts([tick, shown], proba if worth is None else proba * worth)
    return counts | view.totals(totals, worth)


@dataclass(frozen=True)
class Method:
    """An estimator's parameters, as far as they say how to fit."""

    target: Target
    solve: Callable[[Crowd], Solution]
    search: Search
    pooled: bool  # whether the priors are learned from the crowd
    calibrate: bool

    def _used(self, summary: Summary, before: Model | None) -> Array | None:
        """The classes that have had a tick, in the order that they came in. None: all of them."""
        ticked = np.flatnonzero(summary.by_class)
        if before:
            old = before.predictor.used
            return None if old is None else np.append(old, np.setdiff1d(ticked, old))
        enough = 1 if self.target.multilabel else 2
        narrow = self.pooled and self.calibrate and enough <= len(ticked) < summary.n_classes
        return ticked if narrow else None

    def fit(
        self,
        data: Data,
        summary: Summary,
        classes: Array,
        before: Model | None = None,
        warm: tuple[Model, Array] | None = None,
    ) -> tuple[Model, Rates | None]:
        """The model, and its rates if they are its own parameters.

        With `before`, the data is a batch that is added to that model, and numbers annotators as
        that does. `warm` has a model to start from, and its row for each annotator.
        """
        target, used, vote = self.target, self._used(summary, before), Vote.of(summary, self.target)
        if before and 2 * summary.n_answers < before.history.summary.n_answers:
            vote = before.predictor.vote
        if used is not None:
            data = View(data, partial(Block.of_classes, classes=used), len(used))
            summary = Summary.of(data)
        if warm and not np.array_equal(warm[0].predictor.used, used):  # type: ignore[arg-type]
            warm = None
        earlier = before or (warm[0] if warm else None)
        sampler = Sampler(View(data, target.compact), summary)
        past = before.history if before else None
        crowd = Crowd(target, self.search, self.calibrate, classes, data, sampler, past)
        if earlier:
            search = replace(self.search, from_vote=True, seeds=(0,))
            member, counts = earlier.predictor.members[0], earlier.history.counts
            crowd = replace(crowd, search=search, earlier=member, earlier_counts=counts)
        crowd = crowd.with_boxes() if self.pooled or self.calibrate else crowd
        if self.pooled:
            crowd = replace(crowd.with_sizes(), context=Context(target))
            if self.calibrate:
                crowd = crowd.with_weights(before.predictor.weights.confidence if before else None)
            crowd = crowd.with_start()
        if warm:
            tables = member.tables | {s: t[warm[1]] for s, t in by_annotator(member.tables).items()}
            crowd = replace(crowd, start=crowd.guess_of(replace(member, tables=tables)))

        found, context = self.solve(crowd), crowd.context
        predictor = Predictor(target, found.members, vote, used, context.weights, context.shift)
        if self.calibrate:
            rates, own = found.box_rates, tick_rates(crowd.sums)
            if rates is None:  # the default's rates, for a model that has other parameters
                counts = crowd.data.sum(_box_counts, predictor, crowd.per_class)
                rates = crowd.two_rates(crowd.per_class).learn(counts).rates(counts)
            sample = target.compact(crowd.sample(SAMPLE_ANSWERS[1]))
            crowd = crowd.plus(doubt_moments(sample, predictor, rates, crowd.summary, own))
            predictor = replace(predictor, calibration=Doubt.of(doubt(crowd.sums), crowd.vote))
        sums = crowd.plus({"n_mixed": np.array(found.n_mixed)}).sums
        history = History(crowd.summary, found.counts, sums, crowd.copies)
        record = found.name, found.bounds, found.converged, found.components, found.matrices
        return Model(predictor, history, *record), found.rates
