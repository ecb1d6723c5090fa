"""An annotator model joined to a truth model, with the counts from which its parameters follow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.protocols import AnnotatorModel, Rates, TruthModel
from crowdsets._engine.statistics import Tables


@dataclass(frozen=True, eq=False)
class Model:
    """Its tables and rates have one row more than there are annotators. It serves newcomers."""

    annotators: AnnotatorModel
    truth: TruthModel
    counts: Sums  # as in an `Iterate`; they add over batches of items
    n_answers: Array  # per annotator

    def parameters(self) -> tuple[AnnotatorModel, Tables]:
        """The annotator model and its counts, with the row for newcomers."""
        counts = self.annotators.with_newcomer(self.counts, self.n_answers > 0)
        return self.annotators.centre(counts), counts

    @cached_property
    def tables(self) -> Tables:
        annotators, counts = self.parameters()
        return annotators.m_step(counts)[0]

    def rates(self) -> Rates | None:
        annotators, counts = self.parameters()
        return annotators.rates(counts)

    def evidence(self, block: Block) -> Array:
        return self.annotators.evidence(block, self.tables, self.counts)

    def posterior(self, block: Block) -> Array:
        """Items x classes, from the answers alone."""
        return self.truth.predict(self.evidence(block), block)
