"""The default: two pooled rates for each annotator and box, and with one class its confusions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol, Self, cast

import numpy as np
from scipy.special import betaln, expit

from crowdsets._engine.answers import Array
from crowdsets._engine.data import add_up
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic, Tables, box_statistics
from crowdsets._models.annotators.rate import Rate
from crowdsets._models.annotators.symmetric import Symmetric
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.constants import HIT_GUESS
from crowdsets._models.pooled import Pooled


def pooled_priors(
    n_classes: int, pooling: float = 1.0, belief: float = 1.0
) -> tuple[Pooled, Pooled]:
    """Of the hit rates and the false-tick rates."""
    return Pooled(HIT_GUESS, pooling, belief), Pooled((1 - HIT_GUESS) / n_classes, pooling, belief)


def log_likelihood(rates: Array, freedom: float) -> tuple[Array, Array]:
    """What a box with these rates adds for a tick, and for being shown.

    With a `freedom` of 1 a tick is a Bernoulli draw. With 0 it is a Poisson count, which makes a
    set of a fixed size a multinomial choice.
    """
    if not freedom:
        return np.log(rates), -rates
    blank = freedom * np.log1p(-rates)
    return np.log(rates) - blank, blank - (1 - freedom) * rates


class Confusions(Protocol):
    """How false ticks depend on the true class, relative to the rates `false` of each box."""

    @property
    def statistics(self) -> tuple[Statistic, ...]: ...

    def learn(self, counts: Tables, false: Array) -> Self: ...

    def tables(self, counts: Tables, false: Array) -> Tables: ...


@dataclass(frozen=True, eq=False)
class Boxes(AnnotatorModel):
    """Both rates are by the box's own class. So a constant answer is no evidence."""

    two_rates: TwoRates
    freedom: float = 1.0
    confusions: Confusions | None = None

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        further = self.confusions.statistics if self.confusions else ()
        return tuple(dict.fromkeys(self.two_rates.statistics + further))

    @property
    def pooled(self) -> bool:
        return True

    def learn(self, counts: Tables) -> Self:
        new = replace(self, two_rates=self.two_rates.learn(counts))
        if not self.confusions:
            return new
        false = new.two_rates.false_tick.mean(counts)
        return replace(new, confusions=self.confusions.learn(counts, false))

    def rates(self, counts: Tables) -> Rates:
        return self.two_rates.rates(counts)

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        rates = self.rates(counts)
        true, false = (log_likelihood(rate, self.freedom) for rate in rates)
        terms = true[0] - false[0], true[1] - false[1], *false
        tables = dict(zip(box_statistics(self.statistics[0].per_class), terms, strict=True))
        if self.confusions:
            further = self.confusions.tables(counts, rates.false_tick)
            tables = add_up([tables, further])
        return tables, 0.0


def _log_evidence(rate: Rate, counts: Tables) -> float:
    """Of the annotators' totals, under the Beta distribution that they are drawn from."""
    prior = cast(Pooled, rate.prior)
    totals = rate.outcomes(counts).sum(axis=2, keepdims=True)
    hits, trials, crowd = prior.overall(totals)
    a, b = prior.annotator_strength * np.array([crowd, 1 - crowd])
    return float((betaln(hits + a, trials - hits + b) - betaln(a, b)).sum())


@dataclass(frozen=True, eq=False)
class Averaged(Boxes):
    """For several labels: two rates and one symmetric rate, averaged by their evidence."""

    symmetric: Symmetric = None  # type: ignore[assignment]
    softness: float = 1.0  # what the log evidence is divided by
    most: float = 1.0  # the greatest `symmetry`
    symmetry: float = 0.5  # the share of the symmetric model

    def learn(self, counts: Tables) -> Self:
        two, one = self.two_rates.learn(counts), self.symmetric.learn(counts)
        lead = _log_evidence(one, counts)
        lead -= _log_evidence(two.hit, counts) + _log_evidence(two.false_tick, counts)
        symmetry = self.most * expit(lead / self.softness)
        return replace(self, two_rates=two, symmetric=one, symmetry=symmetry)

    def rates(self, counts: Tables) -> Rates:
        two = self.two_rates.rates(counts)
        if self.symmetry < 1e-12:
            return two
        one = np.array(self.symmetric.rates(counts))
        return Rates(*(two + self.symmetry * (one - two)))
