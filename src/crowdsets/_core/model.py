"""A fitted model: priors and counts, from which every parameter and prediction follows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdsets._core.agreement import keep_agreement
from crowdsets._core.annotators import Parts, Rate, tables_of
from crowdsets._core.blocks import Block, Sums
from crowdsets._core.features import Feature, Tables
from crowdsets._core.loop import varying
from crowdsets._core.priors import Fixed
from crowdsets._core.truth import Truth
from crowdsets._engine.answers import Array


def by_annotator(counts: Sums) -> Tables:
    """The counts that have a row for each annotator."""
    return {f: c for f, c in counts.items() if isinstance(f, Feature) and f.kind != "crowd_pair"}


def centred_tables(parts: Parts, counts: Tables) -> Tables:
    """The tables of whichever annotators `counts` describes, under the crowd's priors."""
    return tables_of((part.centre(counts) for part in parts), counts)[0]


@dataclass(frozen=True)
class Temperature:
    """How much an item's log-posterior is flattened, by its number of answers.

    Answers on one item share their mistakes, so each further one says less than the model thinks.
    And a whole crowd can be wrong, so the `hedge` takes more from the highest odds.
    """

    growth: float = 0.0
    scale: float = 1.0
    hedge: float = 0.0

    def __call__(self, n_answers: Array) -> tuple[Array, Array]:
        """Each item's temperature and hedge. Without answers it keeps the prior."""
        counts = np.arange(1, n_answers.max(initial=0) + 1)
        by_count = np.append(1.0, self.scale * (1.0 + counts) ** self.growth)
        return by_count[n_answers], self.hedge * (n_answers > 0)


@dataclass(frozen=True, eq=False)
class Predictor:
    """The least that turns answers into probabilities."""

    tables: Tables
    truth: Truth
    temperature: Temperature

    def posterior(self, block: Block) -> Array:
        """The model's own probabilities for a block's items, from their answers alone."""
        return self.truth.predict(block.spread(self.tables))

    def __call__(self, block: Block, soften: bool = True) -> Array:
        """The calibrated probabilities. Unless softened, they serve only to decide by."""
        proba = posterior = self.posterior(block)
        if self.temperature == Temperature():
            return posterior
        if soften:
            proba = self.truth.soften(posterior)(*self.temperature(np.diff(block.answers.item_ptr)))
        return keep_agreement(proba, posterior, self.truth, block)


@dataclass(frozen=True, eq=False)
class Model:
    """Three views of the same annotators, which may be the same parts.

    Tables have one row more than there are annotators. The last serves newcomers.
    """

    name: str
    parts: Parts  # weigh the answers; a blend need not be a distribution
    emission: Parts  # the distribution of an answer given the truth
    rates: Parts  # hit and false-tick rates, or one reliability, for people to read
    truth: Truth
    counts: Sums  # as in a `State`; they add over batches of items
    n_answers: Array  # per annotator
    temperature: Temperature = Temperature()

    def _with_newcomer(self, parts: Parts) -> Tables:
        """The counts, with the crowd standing in for whoever gave no answer.

        A pooled prior is the crowd's already. Under a fixed one they get the crowd's counts.
        """
        idle = np.append(self.n_answers == 0, True)
        borrow = any(isinstance(getattr(part, "prior", None), Fixed) for part in parts)
        padded = {}
        for feature, count in by_annotator(self.counts).items():
            padded[feature] = np.concatenate([count, np.zeros_like(count[:1])])
            if borrow:
                padded[feature][idle] = count.sum(axis=0)
        return padded

    def tables(self, parts: Parts) -> Tables:
        return centred_tables(parts, self._with_newcomer(parts))

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(varying(self.tables(self.parts)), self.truth, self.temperature)

    def rate_posteriors(self) -> tuple[Array, Array]:
        """Beta parameters of the hit and false-tick rates: 2 x annotators x (classes or 1)."""
        counts = self._with_newcomer(self.rates)
        betas = [part.centre(counts).beta(counts) for part in self.rates if isinstance(part, Rate)]
        return (betas[0], betas[0][::-1]) if len(betas) == 1 else (betas[0], betas[1])

    def with_temperature(self, temperature: Temperature) -> Self:
        return replace(self, temperature=temperature)
