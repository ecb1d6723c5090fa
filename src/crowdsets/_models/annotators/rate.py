"""A probability per annotator and class, and the annotator models that are made of such rates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.data import add_up
from crowdsets._engine.priors import Prior
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic, Tables, box_statistics

Form = dict[Statistic, float]  # a linear combination of statistics


@dataclass(frozen=True, eq=False)
class Rate(AnnotatorModel):
    """Its successes and failures are counted by linear forms."""

    success: Form
    failure: Form
    prior: Prior

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return tuple(self.success | self.failure)

    @property
    def pooled(self) -> bool:
        return self.prior.pooled

    def outcomes(self, counts: Tables) -> Array:
        """Successes and failures: 2 x annotators x classes."""
        outcomes = np.zeros((2, *counts[self.statistics[0]].shape))
        for total, form in zip(outcomes, (self.success, self.failure), strict=True):
            for statistic, factor in form.items():
                total += counts[statistic] if factor == 1 else factor * counts[statistic]
        return np.maximum(outcomes, 0, out=outcomes)

    def mean(self, counts: Tables) -> Array:
        """Annotators x classes: the posterior mean of the rate."""
        return self.prior.mean(self.outcomes(counts))

    def learn(self, counts: Tables) -> Self:
        return replace(self, prior=self.prior.learn(self.outcomes(counts))) if self.pooled else self

    def tables(self, log_p: Array) -> Tables:
        """The log-likelihood's tables, given the logs of the rate and of its complement."""
        return add_up(
            {statistic: factor * table for statistic, factor in form.items()}
            for table, form in zip(log_p, (self.success, self.failure), strict=True)
        )

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        log_p, penalty = self.prior.estimate(self.outcomes(counts))
        return self.tables(log_p), penalty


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
    """Each box is ticked on its own: a true one at a hit rate, a false one at another."""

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


@dataclass(frozen=True, eq=False)
class Symmetric(Rate):
    """A box is right at one rate, be its label true or false: the multi-label paper's model."""

    @classmethod
    def under(cls, prior: Prior, per_class: bool) -> Self:
        hits, misses, false_ticks, blanks = label_forms(per_class)
        return cls(add_up([hits, blanks]), add_up([misses, false_ticks]), prior)

    def rates(self, counts: Tables) -> Rates:
        reliability = self.mean(counts)
        return Rates(reliability, 1 - reliability)
