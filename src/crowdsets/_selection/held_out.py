"""A fit's own answers, each predicted as if its item had been left out of the fit.

This needs no truth, and it is what chooses between models and sets the temperature.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block, LeaveOneOut
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.rows import row_sums
from crowdsets._engine.statistics import by_annotator, varying
from crowdsets._models.model import Model
from crowdsets._models.targets import Target
from crowdsets._selection.fitted import Temperature

SAMPLE_ANSWERS = 20_000
SAMPLE_CELLS, SAMPLE_WORK = 2**20, 2**21  # answers x classes held, and table entries worked out
CHUNK_CELLS = 2**17
SLIP = 0.05


def _cells_per_answer(models: list[AnnotatorModel], n_classes: int) -> int:
    return n_classes ** (1 + any(s.kind == "pair" for model in models for s in model.statistics))


def sample_size(models: list[AnnotatorModel], n_classes: int) -> int:
    """How many answers `HeldOut.in_training` can afford."""
    for_time = SAMPLE_WORK // _cells_per_answer(models, n_classes)
    return min(SAMPLE_ANSWERS, SAMPLE_CELLS // n_classes, for_time)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A block's answers one by one: answers x classes."""

    block: Block
    target: Target
    evidence: Array
    emission: Array
    constant: Array  # per answer: the part of the emission that holds whatever the truth

    @classmethod
    def in_training(
        cls, block: Block, model: Model, emission: AnnotatorModel, target: Target
    ) -> HeldOut:
        """Every answer becomes an item of its own, given by an annotator of its own."""
        by_state = model.truth.posterior(model.evidence(block), block).proba
        same = by_state.shape == block.shape
        by_class = by_state if same else block.with_gold(model.posterior(block))
        items, totals = block.answers.items(), by_annotator(model.counts)
        answers = replace(block.answers, item_ptr=np.arange(len(items) + 1))
        wanted = dict.fromkeys(model.annotators.statistics + emission.statistics)
        statistics = [s for s in wanted if s in totals]
        weighed = [s for s in statistics if s in varying(model.tables)]
        others = [s for s in statistics if s not in weighed and not s.total]
        width = _cells_per_answer([model.annotators, emission], answers.n_classes)
        step, chunks = max(CHUNK_CELLS // width, 16), []
        for start in range(0, max(answers.n_answers, 1), step):
            chunk = answers.span(start, min(start + step, answers.n_answers))
            n = chunk.n_answers
            each = Block(replace(chunk, annotator=np.arange(n, dtype=np.int32), n_annotators=n))
            rows = items[start : start + n]
            own = each.expected_counts(others, by_class[rows])
            own |= each.expected_counts(weighed, by_state[rows])
            own |= each.totals(s for s in statistics if s.total)
            counts = {s: totals[s][chunk.annotator] - own[s] for s in statistics}
            tables = foreseen = model.annotators.centre(counts).m_step(counts)[0]
            if emission is not model.annotators:
                foreseen = emission.centre(counts).m_step(counts)[0]
            fixed = {s: table for s, table in foreseen.items() if s.total}
            constant = row_sums(each.evidence(fixed)) if fixed else np.zeros(n)
            chunks.append(
                (each.evidence(varying(tables)), each.evidence(varying(foreseen)), constant)
            )
        return cls(block, target, *map(np.concatenate, zip(*chunks, strict=True)))

    @property
    def lone_share(self) -> float:
        """The share of the answers that have no other on their item."""
        return float(np.sum(self.block.n_answers == 1) / max(self.block.answers.n_answers, 1))

    def at_face_value(self) -> HeldOut:
        """The same answers, each taken to name the true class unless it is a rare slip.

        A model's own emission would reward it for classes that drift from their meaning. This
        one is the same for all models, and only rewards foreseeing what gets ticked.
        """
        answers = self.block.answers
        ticks = answers.tick_matrix().toarray()
        ticks *= (answers.n_classes / np.maximum(answers.sizes(), 1))[:, None]
        emission = np.log((1 - SLIP) * ticks + SLIP)
        return replace(self, emission=emission, constant=np.zeros(len(ticks)))

    def item_evidence(self) -> Array:
        answers = self.block.answers
        n = answers.n_answers
        owner = sparse.csr_array((np.ones(n), np.arange(n), answers.item_ptr), (answers.n_items, n))
        return owner @ self.evidence

    def forecasts(self, truth: TruthModel) -> Callable[[Temperature], Array]:
        """Each answer's log-probability given the others, as a function of the temperature."""
        items = self.block.answers.items()
        posterior = truth.predict(
            self.item_evidence()[items] - self.evidence, LeaveOneOut(self.block.answers)
        )
        belief, others = self.target.soften(posterior, truth.prior), self.block.n_answers[items] - 1
        forecast = self.target.forecast(self.emission.copy())
        return lambda temperature: forecast(belief(*temperature(others))) + self.constant
