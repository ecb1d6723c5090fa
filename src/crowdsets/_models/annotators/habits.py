"""For one true class: hit rates, against each annotator's habit of ticking a box that is false."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.data import add_up
from crowdsets._engine.priors import USUAL_STRENGTH, fit_strength, normalised
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import Statistic, Tables
from crowdsets._models.annotators.rate import Rate
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.defaults import BELIEF

CONFUSION = Statistic("crowd_pair")


@dataclass(frozen=True, eq=False)
class Habits(AnnotatorModel):
    """It moves smoothly from one choice among the classes to boxes that are ticked independently.

    A box's hit rate is compared with ``false + (1 - free) * (hit - false) / n_options``, where
    `false` is the rate on that box when its class is false. So someone who always gives the same
    answer says nothing by it. With two classes and single labels this is Dawid and Skene's model.
    """

    by_box: TwoRates
    by_truth: Rate | None  # false ticks by the true class, where sets vary in size
    free: float  # 0 if annotators give sets of one size, 1 if they tick each box on its own
    n_options: float
    confusion_strength: float | None = USUAL_STRENGTH  # None: no confusion of classes is learned

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        others = self.by_truth.statistics if self.by_truth else ()
        confusion = (CONFUSION,) if self.confusion_strength else ()
        return tuple(dict.fromkeys(self.by_box.statistics + others + confusion))

    @property
    def pooled(self) -> bool:
        return True

    def learn(self, counts: Tables, strengths: bool) -> Self:
        by_truth = self.by_truth and self.by_truth.learn(counts, strengths)
        new = replace(self, by_box=self.by_box.learn(counts, strengths), by_truth=by_truth)
        if strengths and self.confusion_strength:
            mistakes = new._mistakes(counts, new.by_box.factors[1].mean(counts))
            new = replace(new, confusion_strength=fit_strength(*mistakes))
        return new

    def centre(self, counts: Tables) -> Self:
        by_truth = self.by_truth and self.by_truth.centre(counts)
        return replace(self, by_box=self.by_box.centre(counts), by_truth=by_truth)

    def with_newcomer(self, counts: Tables, active: Array) -> Tables:
        crowd = {CONFUSION: counts[CONFUSION]} if self.confusion_strength else {}
        return AnnotatorModel.with_newcomer(self, counts, active) | crowd

    def _mistakes(self, counts: Tables, false: Array) -> tuple[Array, Array]:
        """Ticked x true classes: the crowd's wrong ticks, and the shares that habits foretell."""
        wrong = 1 - np.eye(counts[CONFUSION].shape[1])
        habits = (counts[self.by_box.statistics[-1]] * false).sum(axis=0)
        return wrong * counts[CONFUSION][0], normalised(wrong * habits[:, None] + 1e-100)

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        hit, false = self.by_box.rates(counts)
        foil = false + (1 - self.free) / self.n_options * (hit - false)
        parts = [self.by_box.factors[0].tables(np.log([hit / foil, (1 - hit) / (1 - foil)]))]
        if rate := self.by_truth:
            own = rate.mean(counts)
            usual = normalised(rate.outcomes(counts).sum(axis=2) + rate.prior.of_annotators)[
                ..., None
            ]
            parts.append(rate.tables(self.free * np.log([own, 1 - own] / usual)))
        if self.confusion_strength:
            found, foretold = self._mistakes(counts, false)
            table = np.log(normalised(found + self.confusion_strength * foretold) / foretold)
            parts.append({CONFUSION: BELIEF * (table - np.diag(table.diagonal()))[None]})
        return add_up(parts), 0.0
