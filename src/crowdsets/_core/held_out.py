"""Predicting each answer from its item's other answers.

This needs no truth, and it is what scores a model, chooses between models and sets the temperature.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from crowdsets._core.annotators import Parts, features_of
from crowdsets._core.blocks import Block
from crowdsets._core.features import Tables
from crowdsets._core.loop import varying
from crowdsets._core.model import Model, Predictor, Temperature, by_annotator, centred_tables
from crowdsets._core.rows import row_sums
from crowdsets._core.truth import Truth
from crowdsets._engine.answers import Answers, Array

SAMPLE_ANSWERS = 20_000
SAMPLE_CELLS, SAMPLE_WORK = 2**20, 2**21  # answers x classes held, and table entries worked out
CHUNK_CELLS = 2**17
SLIP = 0.05


def cells_per_answer(parts: Parts, n_classes: int) -> int:
    return n_classes ** (1 + any(feature.kind == "pair" for feature in features_of(parts)))


def sample_size(parts: Parts, n_classes: int) -> int:
    """How many answers `HeldOut.in_training` can afford."""
    for_time = SAMPLE_WORK // cells_per_answer(parts, n_classes)
    return min(SAMPLE_ANSWERS, SAMPLE_CELLS // n_classes, for_time)


def _one_answer_each(answers: Answers) -> Answers:
    return replace(answers, item_ptr=np.arange(answers.n_answers + 1))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A block's answers one by one: answers x classes."""

    block: Block
    evidence: Array
    emission: Array
    constant: Array  # per answer: the part of the emission that holds whatever the truth

    @classmethod
    def of(cls, block: Block, tables: Tables, emission: Tables) -> HeldOut:
        """For items that the tables were not fitted on."""
        each = Block(_one_answer_each(block.answers))
        return cls(block, *_per_answer(each, tables, emission))

    @classmethod
    def in_training(cls, block: Block, model: Model) -> HeldOut:
        """For training items: each is first taken out of its annotators' counts.

        Every answer becomes an item of its own, given by an annotator of its own.
        """
        evidence = block.spread(model.predictor.tables)
        if block.gold:
            model.truth.clamp(evidence, block.gold)
        posterior = model.truth.posterior(evidence)
        answers, items = _one_answer_each(block.answers), block.answers.items()
        parts = model.parts + model.emission
        totals = by_annotator(model.counts)
        features = [feature for feature in features_of(parts) if feature in totals]
        weighed = [f for f in features if f in model.predictor.tables]
        by_class = [f for f in features if f not in weighed and not f.total]
        step = max(CHUNK_CELLS // cells_per_answer(parts, answers.n_classes), 16)
        chunks = []
        for start in range(0, max(answers.n_answers, 1), step):
            chunk = answers.span(start, min(start + step, answers.n_answers))
            n = chunk.n_answers
            each = Block(replace(chunk, annotator=np.arange(n, dtype=np.int32), n_annotators=n))
            rows = items[start : start + n]
            own = each.collect(by_class, posterior.proba[rows])
            own |= each.collect(weighed, posterior.weights[rows])
            own |= each.totals(f for f in features if f.total)
            counts = {f: totals[f][chunk.annotator] - own[f] for f in features}
            tables = centred_tables(model.parts, counts)
            same = model.emission is model.parts
            emission = tables if same else centred_tables(model.emission, counts)
            chunks.append(_per_answer(each, tables, emission))
        return cls(block, *map(np.concatenate, zip(*chunks, strict=True)))

    @property
    def lone_share(self) -> float:
        """The share of the answers that have no other on their item."""
        answers = self.block.answers
        return float(np.sum(np.diff(answers.item_ptr) == 1) / max(answers.n_answers, 1))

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

    def forecasts(self, truth: Truth) -> Callable[[Temperature], Array]:
        """Each answer's log-probability given the others, as a function of the temperature."""
        items = self.block.answers.items()
        belief = truth.soften(truth.predict(self.item_evidence()[items] - self.evidence))
        others = np.diff(self.block.answers.item_ptr)[items] - 1
        forecast = truth.forecast(self.emission.copy())
        return lambda temperature: forecast(belief(*temperature(others))) + self.constant


def _per_answer(each: Block, tables: Tables, emission: Tables) -> tuple[Array, Array, Array]:
    totals = {feature: table for feature, table in emission.items() if feature.total}
    constant = row_sums(each.spread(totals)) if totals else np.zeros(each.shape[0])
    return each.spread(varying(tables)), each.spread(varying(emission)), constant


def item_scores(block: Block, predictor: Predictor, emission: Tables) -> Array:
    """For each item, the summed log-probability of each of its answers given the others."""
    answers, scores = block.answers, np.zeros(block.shape[0])
    step = max(2 * CHUNK_CELLS // answers.n_classes, 1)
    cuts = np.searchsorted(answers.item_ptr, np.arange(0, answers.n_answers + step, step))
    for start, stop in pairwise(np.unique(np.minimum(cuts, answers.n_items))):
        chunk = answers.span(start, stop)
        held_out = HeldOut.of(Block(chunk), predictor.tables, emission)
        forecasts = held_out.forecasts(predictor.truth)(predictor.temperature)
        scores[start:stop] = np.bincount(chunk.items(), forecasts, stop - start)
    return scores
