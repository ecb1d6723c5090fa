"""The default: two pooled rates for each annotator and box, and with one class its confusions.

Those say which wrong boxes get ticked, beyond what each box's own rate foretells. The rate of a
false tick is the annotator's on that box, times their factor for the true class (the candidate
paper's beta), times the crowd's factor for the pair of classes.
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy.special import betaln, expit

from crowdsets._engine.answers import Array
from crowdsets._engine.data import add_up
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import Statistic, Tables, box_statistics
from crowdsets._models.annotators.rate import Rate, Symmetric, TwoRates
from crowdsets._models.constants import FEW, HIT_GUESS
from crowdsets._models.pooled import Pooled, clip, fit_strength, shrink

PAIR, SHOWN_PAIR, CROWD_PAIR = Statistic("pair"), Statistic("shown_pair"), Statistic("crowd_pair")
ANSWER, SIZE = Statistic("answer"), Statistic("answer", "size")
HITS = Statistic("tick", "any")  # counted anew, since earlier batches may have had no confusions


def log_likelihood(rates: Array, freedom: float) -> tuple[Array, Array]:
    """What a box with these rates adds for a tick, and for being shown.

    With a `freedom` of 1 a tick is a Bernoulli draw. With 0 it is a Poisson count, which makes a
    set of a fixed size a multinomial choice.
    """
    if not freedom:
        return np.log(rates), -rates
    blank = freedom * np.log1p(-rates)
    return np.log(rates) - blank, blank - (1 - freedom) * rates


def _factor(found: Array, expected: Array) -> Array:
    return (np.maximum(found, 0) + 2) / (expected + 2)


@dataclass(frozen=True, eq=False)
class OwnConfusions:
    """Each annotator's own rate for a pair is shrunk towards that product.

    On single labels this is Dawid and Skene's model. Arrays are annotators x box x true class.
    """

    freedom: float
    strength: float = FEW
    statistics = PAIR, SHOWN_PAIR

    def _counts(self, counts: Tables, false: Array) -> tuple[Array, Array, Array]:
        """False ticks, false boxes, and the rates that the product gives them."""
        wrong = 1 - np.eye(false.shape[1])
        ticks, shown = np.maximum(counts[PAIR], 0) * wrong, counts[SHOWN_PAIR] * wrong
        by_truth = _factor(np.einsum("akt->at", ticks), np.einsum("akt,ak->at", shown, false))
        centre = false[:, :, None] * by_truth[:, None, :]
        centre *= _factor(ticks.sum(axis=0), np.einsum("akt,akt->kt", shown, centre))
        return ticks, shown, clip(centre)

    def learn(self, counts: Tables, false: Array) -> Self:
        return replace(self, strength=fit_strength(*self._counts(counts, false)))

    def rates(self, counts: Tables, false: Array) -> Array:
        """The diagonal has the rates `false`, which the hit rates replace."""
        rates, own = shrink(*self._counts(counts, false), self.strength), np.arange(false.shape[1])
        rates[:, own, own] = false
        return rates

    def tables(self, counts: Tables, false: Array) -> Tables:
        tick, shown = log_likelihood(self.rates(counts, false), self.freedom)
        usual = log_likelihood(false[:, :, None], self.freedom)
        return {PAIR: tick - usual[0], SHOWN_PAIR: shown - usual[1]}


@dataclass(frozen=True)
class CrowdConfusions:
    """Just the product, for too many annotators to have a matrix each. Ticks are Poisson counts."""

    statistics = CROWD_PAIR, ANSWER, SIZE, HITS

    def learn(self, counts: Tables, false: Array) -> Self:
        return self

    def tables(self, counts: Tables, false: Array) -> Tables:
        shown = box_statistics(True)[3]
        answers, wrong = counts[ANSWER], 1 - np.eye(false.shape[1])
        # An answer's false ticks on each box, which some answers were not shown.
        habit = false * np.minimum((counts[shown] + 1) / (row_sums(answers)[:, None] + 1), 1)
        by_truth = _factor(counts[SIZE] - counts[HITS], answers * (usual := habit @ wrong))
        by_pair = _factor(counts[CROWD_PAIR][0], habit.T @ (answers * by_truth))
        return {
            CROWD_PAIR: (np.log(by_pair) * wrong)[None],
            SIZE: (log_factor := np.log(by_truth)),
            HITS: -log_factor,
            ANSWER: usual - by_truth * (habit @ (by_pair * wrong)),
        }


def pooled_priors(
    n_classes: int, pooling: float = 1.0, belief: float = 1.0
) -> tuple[Pooled, Pooled]:
    """Of the hit rates and the false-tick rates."""
    return Pooled(HIT_GUESS, pooling, belief), Pooled((1 - HIT_GUESS) / n_classes, pooling, belief)


@dataclass(frozen=True, eq=False)
class Boxes(AnnotatorModel):
    """Both rates are by the box's own class. So a constant answer is no evidence."""

    two_rates: TwoRates
    freedom: float = 1.0
    confusions: OwnConfusions | CrowdConfusions | None = None
    pooled = True

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        further = self.confusions.statistics if self.confusions else ()
        return tuple(dict.fromkeys(self.two_rates.statistics + further))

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
            tables = add_up([tables, self.confusions.tables(counts, rates.false_tick)])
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
