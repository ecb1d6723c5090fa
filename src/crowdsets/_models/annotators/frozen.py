"""Annotators whose tables are settled, so that only the truth model is still fitted."""

from __future__ import annotations

from dataclasses import dataclass

from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import Statistic, Tables


@dataclass(frozen=True, eq=False)
class Frozen(AnnotatorModel):
    tables: Tables

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return ()

    def m_step(self, counts: Tables) -> tuple[Tables, float]:
        return self.tables, 0.0
