"""For one true class: hit rates, against each annotator's habit of ticking a box that is false."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.data import add_up
from crowdsets._engine.priors import normalised
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import Statistic, Tables
from crowdsets._models.annotators.mistakes import Mistakes
from crowdsets._models.annotators.rate import Rate
from crowdsets._models.annotators.two_rates import TwoRates


@dataclass(frozen=True, eq=False)
class Habits(AnnotatorModel):
    """It moves smoothly from one choice among the classes to boxes that are ticked independently.

    A box's hit rate is compared with ``false + (1 - free) * (hit - false) / n_options``, where
    `false` is the rate on that box when its class is false. So someone who always gives the same
    answer says nothing by it. On single labels, with its `mistakes`, it is Dawid and Skene's model.
    """

    by_box: TwoRates
    by_truth: Rate | None  # false ticks by the true class, where sets vary in size
    free: float  # 0 if annotators give sets of one size, 1 if they tick each box on its own
    n_options: float
    mistakes: Mistakes | None  # None: no confusion of classes is learned

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        others = self.by_truth.statistics if self.by_truth else ()
        confusion = (self.mistakes.statistic,) if self.mistakes else ()
        return tuple(dict.fromkeys(self.by_box.statistics + others + confusion))

    @property
    def pooled(self) -> bool:
        return True

    def _rates(self, counts: Tables) -> tuple[Array, Array, Array]:
        """The hit rates, the rates that they are compared with, and the crowd's false ticks."""
        hit, false = self.by_box.rates(counts)
        foil = false + (1 - self.free) / self.n_options * (hit - false)
        return hit, foil, (counts[self.by_box.statistics[-1]] * false).sum(axis=0)

    def learn(self, counts: Tables, strengths: bool) -> Self:
        by_truth = self.by_truth and self.by_truth.learn(counts, strengths)
        new = replace(self, by_box=self.by_box.learn(counts, strengths), by_truth=by_truth)
        if strengths and (mistakes := self.mistakes):
            habits = new._rates(counts)[2]
            new = replace(new, mistakes=mistakes.learn(counts[mistakes.statistic], habits))
        return new

    def learned(self, counts: Tables) -> Self:
        if not (mistakes := self.mistakes):
            return self
        _, foil, habits = self._rates(counts)
        return replace(self, mistakes=mistakes.believed(counts[mistakes.statistic], habits, foil))

    def centre(self, counts: Tables) -> Self:
        by_truth = self.by_truth and self.by_truth.centre(counts)
        return replace(self, by_box=self.by_box.centre(counts), by_truth=by_truth)

    def with_newcomer(self, counts: Tables, active: Array) -> Tables:
        crowd = {s: counts[s] for s in self.statistics if s.kind == "crowd_pair"}
        return AnnotatorModel.with_newcomer(self, counts, active) | crowd

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        hit, foil, habits = self._rates(counts)
        parts = [self.by_box.factors[0].tables(np.log([hit / foil, (1 - hit) / (1 - foil)]))]
        if rate := self.by_truth:
            own = rate.mean(counts)
            usual = normalised(rate.outcomes(counts).sum(axis=2) + rate.prior.of_annotators)
            parts.append(rate.tables(self.free * np.log([own, 1 - own] / usual[..., None])))
        if mistakes := self.mistakes:
            parts.append(mistakes.tables(counts[mistakes.statistic], habits, foil))
        return add_up(parts), 0.0
