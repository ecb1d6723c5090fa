"""Exactly one state is true of each item."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.priors import estimate, normalised
from crowdsets._engine.protocols import Posterior
from crowdsets._engine.rows import TINY, by_column, softmax_rows
from crowdsets._models.truths.states import Classes, ClearOrContested, Sets

RULED_OUT = -1e5  # evidence that leaves a probability of exactly 0, unless gold says otherwise


@dataclass(frozen=True, eq=False)
class Categorical:
    pseudo: Array  # per state
    variational: bool = False
    states: Classes | Sets = field(default_factory=Classes)
    by_options: bool = False  # a class is judged only by the items where it is an option
    log_prior: Array = None  # type: ignore[assignment]  # set by `m_step`, like the next two
    state_prior: Array = None  # type: ignore[assignment]
    penalty: float = 0.0  # the prior's term of the objective

    @property
    def prior(self) -> Array:
        """The probability of each class before any answer is seen."""
        return self.states.to_classes(self.state_prior)

    def components(self) -> tuple[Array, Array]:
        """The prior as a mixture: its weights, and components x classes."""
        return np.ones(1), self.prior[None]

    def m_step(self, counts: Sums) -> Self:
        states, pseudo = counts["states"], self.pseudo
        if self.by_options:
            scale = (states.sum() + 1) / np.maximum(states.sum() + 1 - counts["unseen"], 1)
            states, pseudo = scale * states, scale * pseudo
        log_prior, penalty = estimate(states, pseudo, self.variational)
        state_prior = normalised(states + pseudo)
        return replace(self, log_prior=log_prior, state_prior=state_prior, penalty=penalty)

    def start(self, guess: Array, block: Block) -> Posterior:
        """Take `guess` as the posterior to start from."""
        if isinstance(self.states, ClearOrContested):  # clear as far as its class is likely
            guess = np.hstack([guess**2, guess * (1 - guess)])
        if gold := block.gold:
            allowed = (guess[gold.rows] + TINY) * self.states.allowed(gold)
            guess[gold.rows] = normalised(allowed.T).T
        counts = {"states": block.class_sums(guess)}
        if self.by_options:  # like the totals, no E-step changes it
            counts["unseen"] = np.zeros(len(self.pseudo))
            if (out := block.ruled_out()) is not None:
                counts["unseen"] += counts["states"].sum() - block.class_sums(1.0 - out)
        return Posterior(guess, 0.0, counts)

    def _with_prior(self, evidence: Array, block: Block) -> Array:
        if block.layout.classes is None:
            by_column(np.add, self.log_prior, evidence)
        else:
            evidence += self.log_prior[block.layout.classes]
        return evidence

    def _normalise(self, scores: Array, block: Block) -> tuple[Array, Array]:
        if (out := block.ruled_out()) is not None:
            scores += self.to_states(RULED_OUT * out)
        return softmax_rows(scores)

    def posterior(self, evidence: Array, block: Block, carry: Array | None = None) -> Posterior:
        if gold := block.gold:
            evidence[gold.rows] = np.where(self.states.allowed(gold), evidence[gold.rows], -np.inf)
        proba, log_sums = self._normalise(self._with_prior(evidence, block), block)
        counts = {"states": block.class_sums(proba)}
        return Posterior(proba, float(block.counted(log_sums).sum()), counts)

    def scores(self, evidence: Array, block: Block) -> Array:
        """The posterior as logarithms, from the evidence alone."""
        scores = self._with_prior(evidence, block)
        if self.variational:  # without answers the mean prior holds, not its expected logarithm
            scores[block.n_answers == 0] = np.log(self.state_prior)
        return scores

    def proba(self, scores: Array, block: Block) -> Array:
        """The classes' probabilities, from `scores`, which it overwrites, and the options."""
        return self.states.to_classes(self._normalise(scores, block)[0])

    def to_states(self, by_class: Array) -> Array:
        return self.states.to_states(by_class)

    def expected_log_prior(self, counts: Sums) -> float:
        """What items that are known only by their counts add to the objective."""
        return float(counts["states"] @ self.log_prior)
