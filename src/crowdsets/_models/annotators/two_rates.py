"""Each box is ticked on its own: a true one at a hit rate, a false one at a false-tick rate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdsets._engine.data import add_up
from crowdsets._engine.priors import Prior
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic, Tables, box_statistics
from crowdsets._models.annotators.rate import Form, Rate


def label_forms(per_class: bool) -> tuple[Form, Form, Form, Form]:
    """Hits, misses, false ticks and boxes rightly left blank, where several labels can be true."""
    tick, shown, all_ticks, all_shown = box_statistics(per_class)
    return (
        {tick: 1},
        {shown: 1, tick: -1},
        {all_ticks: 1, tick: -1},
        {all_shown: 1, all_ticks: -1, shown: -1, tick: 1},
    )


@dataclass(frozen=True, eq=False)
class TwoRates(AnnotatorModel):
    hit: Rate
    false_tick: Rate

    @classmethod
    def for_one_class(cls, hit: Prior, false_tick: Prior, per_class: bool) -> Self:
        """Both rates are by the true class: the candidate paper's model."""
        boxes, size = (Statistic("answer", weighting, per_class) for weighting in ("boxes", "size"))
        shown, tick = Statistic("shown", "one", per_class), Statistic("tick", "one", per_class)
        blanks = {boxes: 1.0, size: -1.0, shown: -1.0, tick: 1.0}
        hits = Rate({tick: 1}, {shown: 1, tick: -1}, hit)
        return cls(hits, Rate({size: 1, tick: -1}, blanks, false_tick))

    @classmethod
    def for_labels(cls, hit: Prior, false_tick: Prior, per_class: bool) -> Self:
        """Both rates are by the box's own label."""
        hits, misses, false_ticks, blanks = label_forms(per_class)
        return cls(Rate(hits, misses, hit), Rate(false_ticks, blanks, false_tick))

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return tuple(dict.fromkeys(self.hit.statistics + self.false_tick.statistics))

    @property
    def pooled(self) -> bool:
        return self.hit.pooled

    def learn(self, counts: Tables) -> Self:
        return type(self)(self.hit.learn(counts), self.false_tick.learn(counts))

    def rates(self, counts: Tables) -> Rates:
        return Rates(self.hit.mean(counts), self.false_tick.mean(counts))

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        (hit, first), (false, second) = self.hit.m_step(counts), self.false_tick.m_step(counts)
        return add_up([hit, false]), first + second

    def tables_at(self, rates: Rates) -> Tables:
        """The log-likelihood's tables for annotators with these rates."""
        hit, false = (np.log([rate, 1 - rate]) for rate in np.clip(rates, 1e-15, 1 - 1e-15))
        return add_up([self.hit.tables(hit), self.false_tick.tables(false)])
