"""Each box is right at one rate, be its label true or false: the multi-label paper's model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from crowdsets._engine.data import add_up
from crowdsets._engine.priors import Prior
from crowdsets._engine.protocols import Rates
from crowdsets._engine.statistics import Tables
from crowdsets._models.annotators.rate import Rate
from crowdsets._models.annotators.two_rates import label_forms


@dataclass(frozen=True, eq=False)
class Symmetric(Rate):
    @classmethod
    def under(cls, prior: Prior, per_class: bool) -> Self:
        hits, misses, false_ticks, blanks = label_forms(per_class)
        return cls(add_up([hits, blanks]), add_up([misses, false_ticks]), prior)

    def rates(self, counts: Tables) -> Rates:
        reliability = self.mean(counts)
        return Rates(reliability, 1 - reliability)
