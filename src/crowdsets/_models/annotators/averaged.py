"""For several labels: two rates and one symmetric rate, averaged by their evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaln, expit

from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic, Tables
from crowdsets._models.annotators.rate import Rate
from crowdsets._models.annotators.symmetric import Symmetric
from crowdsets._models.annotators.two_rates import TwoRates


def _log_evidence(rate: Rate, counts: Tables) -> float:
    """Of the annotators' totals, under the Beta distribution that they are drawn from."""
    totals = rate.outcomes(counts).sum(axis=2)
    pseudo = rate.prior.of_annotators
    return float((betaln(*(totals + pseudo)) - betaln(*pseudo)).sum())


@dataclass(frozen=True, eq=False)
class Averaged(AnnotatorModel):
    """Both models count the same boxes, so their average costs one E-step."""

    two_rates: TwoRates
    symmetric: Symmetric
    softness: float  # what the log evidence is divided by
    symmetry: float = 0.5  # the share of the symmetric model

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return self.two_rates.statistics

    @property
    def pooled(self) -> bool:
        return True

    def learn(self, counts: Tables, strengths: bool) -> Self:
        two, one = self.two_rates.learn(counts, strengths), self.symmetric.learn(counts, strengths)
        lead = _log_evidence(one, counts) - sum(_log_evidence(rate, counts) for rate in two.factors)
        return replace(self, two_rates=two, symmetric=one, symmetry=expit(lead / self.softness))

    def centre(self, counts: Tables) -> Self:
        two, one = self.two_rates.centre(counts), self.symmetric.centre(counts)
        return replace(self, two_rates=two, symmetric=one)

    def rates(self, counts: Tables) -> Rates:
        two, one = np.array(self.two_rates.rates(counts)), np.array(self.symmetric.rates(counts))
        return Rates(*(two + self.symmetry * (one - two)))

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        return self.two_rates.tables_at(self.rates(counts)), 0.0
