"""Exactly one state is true of each item."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.priors import estimate, normalised
from crowdsets._engine.protocols import Posterior, TruthModel
from crowdsets._engine.rows import TINY, by_column, softmax_rows
from crowdsets._models.truths.states import Classes, StateSpace

RULED_OUT = -1e5  # evidence that leaves a probability of exactly 0, unless gold says otherwise


@dataclass(frozen=True, eq=False)
class Categorical(TruthModel):
    pseudo: Array  # per state
    variational: bool = False
    states: StateSpace = field(default_factory=Classes)
    log_prior: Array = None  # type: ignore[assignment]  # set by `m_step`, like the next two
    state_prior: Array = None  # type: ignore[assignment]
    penalty: float = 0.0

    @property
    def prior(self) -> Array:
        return self.states.to_classes(self.state_prior)

    def m_step(self, counts: Sums) -> Self:
        log_prior, penalty = estimate(counts["states"], self.pseudo, self.variational)
        state_prior = normalised(counts["states"] + self.pseudo)
        return replace(self, log_prior=log_prior, state_prior=state_prior, penalty=penalty)

    def start(self, guess: Array, block: Block) -> Posterior:
        if gold := block.gold:
            allowed = (guess[gold.rows] + TINY) * self.states.allowed(gold)
            guess[gold.rows] = normalised(allowed.T).T
        return Posterior(guess, 0.0, {"states": block.class_sums(guess)})

    def _normalise(self, evidence: Array, block: Block) -> tuple[Array, Array]:
        if (out := block.ruled_out()) is None:
            by_column(np.add, self.log_prior, evidence)
        else:
            evidence += block.by_column(self.log_prior)
        if block.offset is not None:
            evidence += self.states.to_states(block.offset)
        if block.temper is not None:
            evidence *= block.temper
        if out is not None:
            evidence += self.states.to_states(RULED_OUT * out)
        return softmax_rows(evidence)

    def posterior(self, evidence: Array, block: Block, carry: Array | None = None) -> Posterior:
        if block.outside is not None:
            evidence += self.states.to_states(block.outside)
        if gold := block.gold:
            evidence[gold.rows] = np.where(self.states.allowed(gold), evidence[gold.rows], -np.inf)
        proba, log_sums = self._normalise(evidence, block)
        return Posterior(
            proba, float(block.counted(log_sums).sum()), {"states": block.class_sums(proba)}
        )

    def predict(self, evidence: Array, block: Block) -> Array:
        proba = self._normalise(evidence, block)[0]
        if self.variational:  # without answers the mean prior holds, not its expected logarithm
            proba[block.n_answers == 0] = self.state_prior
        return self.states.to_classes(proba)

    def from_classes(self, proba: Array) -> Array:
        return self.states.from_classes(proba)

    def to_classes(self, proba: Array) -> Array:
        return self.states.to_classes(proba)

    def expected_log_prior(self, counts: Sums) -> float:
        return float(counts["states"] @ self.log_prior)
