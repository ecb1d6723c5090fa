"""Several labels can be true. They are independent within each component of a mixture."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block, Gold
from crowdsets._engine.data import Sums
from crowdsets._engine.priors import estimate, normalised
from crowdsets._engine.protocols import Posterior, TruthModel
from crowdsets._engine.rows import CERTAIN, column_sums, logistic, softmax_rows
from crowdsets._models.truths.mixture_step import MixtureStep, tiles

MEAN_FIELD_SWEEPS = 20


@dataclass(frozen=True, eq=False)
class Labels(TruthModel):
    """With `mean_field`, labels and components are updated in turn under variational Bayes.

    The components' responsibilities are then the carry. Otherwise the joint posterior is exact.
    """

    pseudo: Array  # (present, absent) x components x labels, or what broadcasts to it
    weight_pseudo: Array  # per component
    mean_field: bool = False
    log_rates: Array = None  # type: ignore[assignment]  # set by `m_step`, like the next four
    log_weights: Array = None  # type: ignore[assignment]
    rates: Array = None  # type: ignore[assignment]  # components x labels
    weights: Array = None  # type: ignore[assignment]
    penalty: float = 0.0

    @property
    def prior(self) -> Array:
        return self.weights @ self.rates

    def components(self) -> tuple[Array, Array]:
        return self.weights, self.rates

    def m_step(self, counts: Sums) -> Self:
        present, items = counts["labels"], counts["components"]
        outcomes = np.stack([present, np.maximum(items[:, None] - present, 0)])
        log_rates, penalty = estimate(outcomes, self.pseudo, self.mean_field)
        log_weights, weight_penalty = estimate(items, self.weight_pseudo, self.mean_field)
        return replace(
            self,
            log_rates=log_rates,
            log_weights=log_weights,
            rates=normalised(outcomes + self.pseudo)[0],
            weights=normalised(items + self.weight_pseudo),
            penalty=penalty + weight_penalty,
        )

    def responsibilities(self, proba: Array) -> tuple[Array, Array]:
        """Items x components: the mean-field update given the labels, and its normaliser."""
        present, absent = self.log_rates
        return softmax_rows(proba @ (present - absent).T + (absent.sum(axis=1) + self.log_weights))

    def start(self, guess: Array, gold: Gold | None = None) -> Posterior:
        """Also finds the components that go with the guess."""
        if gold:
            guess[gold.rows] = np.where(gold.mask, gold.labels, guess[gold.rows])
        if len(self.weight_pseudo) == 1:
            counts = {
                "labels": column_sums(guess)[None],
                "components": np.full(1, 1.0 * len(guess)),
            }
            return Posterior(guess, 0.0, counts)
        shares, log_sum = self.responsibilities(guess)
        counts = {"labels": shares.T @ guess, "components": column_sums(shares)}
        return Posterior(guess, log_sum.sum(), counts, shares if self.mean_field else None)

    def posterior(self, evidence: Array, block: Block, carry: Array | None = None) -> Posterior:
        if block.outside is not None:
            evidence += block.outside
        taken = 0.0  # from the log-likelihood, by making the gold certain
        if gold := block.gold:
            given = evidence[gold.rows]
            taken = float((given - CERTAIN)[gold.labels].sum())
            evidence[gold.rows] = np.where(
                gold.mask, np.where(gold.labels, CERTAIN, -CERTAIN), given
            )
        result = self._infer(evidence, carry)
        return result._replace(log_likelihood=result.log_likelihood + taken)

    def _infer(self, evidence: Array, shares: Array | None = None) -> Posterior:
        present, absent = self.log_rates
        if len(self.weights) == 1:
            proba, log_sum = logistic(evidence, present[0] - absent[0])
            return self.start(proba)._replace(log_likelihood=log_sum + len(proba) * absent.sum())
        if not self.mean_field:
            return self._exact(evidence)
        if shares is None:
            shares = self.responsibilities(self._exact(evidence.copy()).proba)[0]
        # The bound is log_sum, plus the labels' evidence and entropy. Those two come to the
        # logistic's normaliser less the part of the log-odds that the old shares supplied.
        supplied = shares @ (present - absent)
        evidence += supplied
        proba, normaliser = logistic(evidence)
        result = self.start(proba)
        bound = result.log_likelihood + normaliser - np.vdot(proba, supplied)
        return result._replace(log_likelihood=bound)

    def _exact(self, evidence: Array) -> Posterior:
        proba, normaliser = logistic(evidence)
        step = MixtureStep(self.rates, self.weights)
        for rows, tile in tiles(proba):
            proba[rows] = step.label(tile)
        return Posterior(proba, normaliser + step.log_likelihood, step.counts)

    def predict(self, evidence: Array) -> Array:
        if not self.mean_field:
            return self._infer(evidence).proba
        posterior = self._infer(evidence.copy())
        for _ in range(MEAN_FIELD_SWEEPS if len(self.weights) > 1 else 0):
            posterior = self._infer(evidence.copy(), posterior.carry)
        # Without evidence the sweeps would settle on one component, and be sure of its labels.
        rows = np.flatnonzero(evidence[:, 0] == 0)
        posterior.proba[rows[~evidence[rows].any(axis=1)]] = self.prior
        return posterior.proba

    def expected_log_prior(self, counts: Sums) -> float:
        present, absent = self.log_rates
        total = counts["components"] @ (self.log_weights + absent.sum(axis=1))
        return float(total + np.vdot(counts["labels"], present - absent))
