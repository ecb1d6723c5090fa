"""Annotator models multiplied together. Their tables add, so any product costs one E-step."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from crowdsets._engine.data import add_up
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import Statistic, Tables

Factor = TypeVar("Factor", bound=AnnotatorModel)


@dataclass(frozen=True, eq=False)
class Product(AnnotatorModel, Generic[Factor]):
    """The product of the factors' likelihoods, raised to a power."""

    factors: tuple[Factor, ...]
    power: float = 1.0

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return tuple(dict.fromkeys(s for factor in self.factors for s in factor.statistics))

    @property
    def pooled(self) -> bool:
        return all(factor.pooled for factor in self.factors)

    def learn(self, counts: Tables, strengths: bool) -> Self:
        return replace(self, factors=tuple(f.learn(counts, strengths) for f in self.factors))

    def centre(self, counts: Tables) -> Self:
        return replace(self, factors=tuple(factor.centre(counts) for factor in self.factors))

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        each, penalties = zip(*(factor.m_step(counts) for factor in self.factors), strict=True)
        tables = add_up(each)
        if self.power != 1:
            tables = {statistic: self.power * table for statistic, table in tables.items()}
        return tables, self.power * sum(penalties)
