"""A probability per annotator and class: the factor that most annotator models are made of."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.data import add_up
from crowdsets._engine.priors import Prior
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import Statistic, Tables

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
