"""Truth models: from evidence to a posterior over each item's class or labels.

Evidence is items x classes: a log-likelihood per class for one true class, and a log-likelihood
ratio per label for several. `posterior` may overwrite it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from crowdsets._core.blocks import Gold, Sums
from crowdsets._core.components import MixtureStep, tiles
from crowdsets._core.priors import estimate, normalised
from crowdsets._core.rows import (
    CERTAIN,
    TINY,
    by_column,
    column_sums,
    logistic,
    row_sums,
    softmax_rows,
)
from crowdsets._engine.answers import Array

MEAN_FIELD_SWEEPS = 20


class Posterior(NamedTuple):
    proba: Array  # items x classes
    log_likelihood: float  # of all the items, on the scale of the evidence
    counts: Sums  # what the truth model's own M-step needs
    state: Array | None = None  # handed to the next E-step on the same items
    latent: Array | None = None  # the posterior over sub-types, where classes have them

    @property
    def weights(self) -> Array:
        """What the annotators' answers are counted under: a column per column of evidence."""
        return self.proba if self.latent is None else self.latent


def _hedged(log_odds: Array, hedge: Array) -> Array:
    """Log-odds that stay as they are near 0, and far from it grow like their square root."""
    return log_odds / np.sqrt(np.sqrt(1 + hedge * log_odds**2)) if hedge.any() else log_odds


def _hedge_best(proba: Array, hedge: Array) -> Array:
    """Hedge the odds of each row's best class against all the others, in place."""
    cells = np.arange(len(proba)), proba.argmax(axis=1)
    best, proba[cells] = proba[cells], 0
    others = row_sums(proba)
    lead = np.maximum(np.log(best / (others + TINY)), 0)
    proba[cells] = best = best * np.exp(_hedged(lead, hedge) - lead)
    proba *= (1 / (best + others))[:, None]
    return proba


class _Shiftable:
    def shift(self, evidence: Array, by_class: Array) -> Array:
        """Add evidence from elsewhere, items x classes, in place."""
        evidence += by_class
        return evidence


@dataclass(frozen=True, eq=False)
class OneClass(_Shiftable):
    """Exactly one class is true."""

    pseudo: Array  # per class
    variational: bool = False
    log_prior: Array = None  # type: ignore[assignment]  # set by `update`
    prior: Array = None  # type: ignore[assignment]
    penalty: float = 0.0
    multilabel = False

    def update(self, counts: Sums) -> Self:
        log_prior, penalty = estimate(counts["classes"], self.pseudo, self.variational)
        prior = normalised(counts["classes"] + self.pseudo)
        return replace(self, log_prior=log_prior, prior=prior, penalty=penalty)

    def count(self, proba: Array) -> Posterior:
        """Take `proba` as the posterior, to start from."""
        return Posterior(proba, 0.0, {"classes": column_sums(proba)})

    def clamp(self, evidence: Array, gold: Gold) -> float:
        """Rule out what gold denies. Returns what this takes from the log-likelihood."""
        evidence[gold.rows] = np.where(gold.labels, evidence[gold.rows], -np.inf)
        return 0.0

    def _normalise(self, evidence: Array) -> tuple[Array, float]:
        by_column(np.add, self.log_prior, evidence)
        proba, log_sums = softmax_rows(evidence)
        return proba, float(log_sums.sum())

    def posterior(self, evidence: Array, state: Array | None = None) -> Posterior:
        proba, log_likelihood = self._normalise(evidence)
        return self.count(proba)._replace(log_likelihood=log_likelihood)

    def predict(self, evidence: Array) -> Array:
        """The posterior of items that have no state from a fit."""
        return self.posterior(evidence).proba

    def soften(self, proba: Array) -> Callable[[Array, Array], Array]:
        """`proba` as a function of a temperature and a hedge per row. No decision changes."""
        log_proba = np.log(np.maximum(proba, TINY))

        def softened(temperature: Array, hedge: Array) -> Array:
            flat = softmax_rows(log_proba / temperature[:, None])[0]
            return _hedge_best(flat, hedge) if hedge.any() else flat

        return softened

    def forecast(self, emission: Array) -> Callable[[Array], Array]:
        """Each answer's log-probability as a function of the belief about its item."""
        given, log_sum = softmax_rows(emission)
        return lambda proba: np.log(row_sums(proba * given) + TINY) + log_sum

    def log_score(self, proba: Array, labels: Array) -> Array:
        """The log-probability that each row gives to its known truth."""
        return np.log(row_sums(proba * labels) + TINY)


@dataclass(frozen=True, eq=False)
class Subtypes(OneClass):
    """One true class, whose items are either clear or contested.

    Evidence has a column for each class's clear items, then one for its contested items.
    Annotators who go wrong together then make an item contested, not a member of another class.
    """

    def update(self, counts: Sums) -> Self:
        new = super().update(counts)
        return replace(new, prior=new.prior.reshape(2, -1).sum(axis=0))

    def _of_states(self, latent: Array, log_likelihood: float) -> Posterior:
        clear, contested = np.hsplit(latent, 2)
        counts = {"classes": column_sums(latent)}
        return Posterior(clear + contested, log_likelihood, counts, latent=latent)

    def count(self, proba: Array) -> Posterior:
        """An item starts as clear in the measure that its class is likely."""
        return self._of_states(np.hstack([proba**2, proba * (1 - proba)]), 0.0)

    def clamp(self, evidence: Array, gold: Gold) -> float:
        return super().clamp(evidence, replace(gold, labels=np.tile(gold.labels, 2)))

    def shift(self, evidence: Array, by_class: Array) -> Array:
        return super().shift(evidence, np.tile(by_class, 2))

    def posterior(self, evidence: Array, state: Array | None = None) -> Posterior:
        return self._of_states(*self._normalise(evidence))


@dataclass(frozen=True, eq=False)
class Labels(_Shiftable):
    """Labels are independent within each component of a mixture, which may have just one.

    With `mean_field`, labels and components are updated in turn under variational Bayes, and
    the components' responsibilities are the state. Otherwise the joint posterior is exact.
    """

    pseudo: Array  # (present, absent) x components x labels, or what broadcasts to it
    weight_pseudo: Array  # per component
    mean_field: bool = False
    log_rates: Array = None  # type: ignore[assignment]  # set by `update`, like the next three
    log_weights: Array = None  # type: ignore[assignment]
    components: Array = None  # type: ignore[assignment]
    weights: Array = None  # type: ignore[assignment]
    penalty: float = 0.0
    multilabel = True

    @property
    def prior(self) -> Array:
        return self.weights @ self.components

    def update(self, counts: Sums) -> Self:
        present, items = counts["labels"], counts["components"]
        outcomes = np.stack([present, np.maximum(items[:, None] - present, 0)])
        log_rates, penalty = estimate(outcomes, self.pseudo, self.mean_field)
        log_weights, weight_penalty = estimate(items, self.weight_pseudo, self.mean_field)
        return replace(
            self,
            log_rates=log_rates,
            log_weights=log_weights,
            components=normalised(outcomes + self.pseudo)[0],
            weights=normalised(items + self.weight_pseudo),
            penalty=penalty + weight_penalty,
        )

    def responsibilities(self, proba: Array) -> tuple[Array, Array]:
        """Items x components: the mean-field update given the labels, and its normaliser."""
        present, absent = self.log_rates
        return softmax_rows(proba @ (present - absent).T + (absent.sum(axis=1) + self.log_weights))

    def count(self, proba: Array) -> Posterior:
        """Take `proba` as the labels' posterior, and find the components that go with it."""
        if len(self.weight_pseudo) == 1:
            counts = {
                "labels": column_sums(proba)[None],
                "components": np.array([len(proba) * 1.0]),
            }
            return Posterior(proba, 0.0, counts)
        shares, log_sum = self.responsibilities(proba)
        counts = {"labels": shares.T @ proba, "components": column_sums(shares)}
        return Posterior(proba, log_sum.sum(), counts, shares if self.mean_field else None)

    def clamp(self, evidence: Array, gold: Gold) -> float:
        """Make gold certain. Returns what this takes from the log-likelihood."""
        taken = float((evidence[gold.rows] - CERTAIN)[gold.labels].sum())
        evidence[gold.rows] = np.where(gold.labels, CERTAIN, -CERTAIN)
        return taken

    def posterior(self, evidence: Array, state: Array | None = None) -> Posterior:
        present, absent = self.log_rates
        if len(self.weights) == 1:
            proba, log_sum = logistic(evidence, present[0] - absent[0])
            return self.count(proba)._replace(log_likelihood=log_sum + len(proba) * absent.sum())
        if not self.mean_field:
            return self._exact(evidence)
        if state is None:
            state = self.responsibilities(self._exact(evidence.copy()).proba)[0]
        # The bound is log_sum, plus the labels' evidence and entropy. Those two come to the
        # logistic's normaliser less the part of the log-odds that the old state supplied.
        supplied = state @ (present - absent)
        evidence += supplied
        proba, normaliser = logistic(evidence)
        result = self.count(proba)
        bound = result.log_likelihood + normaliser - np.vdot(proba, supplied)
        return result._replace(log_likelihood=bound)

    def _exact(self, evidence: Array) -> Posterior:
        proba, normaliser = logistic(evidence)
        step = MixtureStep(self.components, self.weights)
        for rows, tile in tiles(proba):
            proba[rows] = step.label(tile)
        return Posterior(proba, normaliser + step.log_likelihood, step.counts)

    def predict(self, evidence: Array) -> Array:
        """The posterior of items that have no state from a fit."""
        if not self.mean_field:
            return self.posterior(evidence).proba
        posterior = self.posterior(evidence.copy())
        for _ in range(MEAN_FIELD_SWEEPS if len(self.weights) > 1 else 0):
            posterior = self.posterior(evidence.copy(), posterior.state)
        # Without evidence the sweeps would settle on one component, and be sure of its labels.
        rows = np.flatnonzero(evidence[:, 0] == 0)
        posterior.proba[rows[~evidence[rows].any(axis=1)]] = self.prior
        return posterior.proba

    def soften(self, proba: Array) -> Callable[[Array, Array], Array]:
        """`proba` as a function of a temperature and a hedge per row.

        Log-odds shrink towards the span from the label's prior to even odds. So no decision
        changes, and a rare label that nobody ticked stays rare.
        """
        log_odds = np.log(np.maximum(proba, TINY) / np.maximum(1 - proba, 1e-16))
        prior = np.log(self.prior / (1 - self.prior))
        fixed = np.clip(log_odds, np.minimum(prior, 0), np.maximum(prior, 0))
        log_odds -= fixed
        return lambda temperature, hedge: expit(
            fixed + _hedged(log_odds / temperature[:, None], hedge[:, None])
        )

    def forecast(self, emission: Array) -> Callable[[Array], Array]:
        """Each answer's log-probability, label by label, relative to all labels being absent."""
        gain = np.expm1(np.clip(emission, -30, 30))
        runs = np.arange(0, gain.shape[1], 20)  # of labels whose product cannot overflow
        return lambda proba: row_sums(np.log(np.multiply.reduceat(1 + proba * gain, runs, axis=1)))

    def log_score(self, proba: Array, labels: Array) -> Array:
        """The log-probability that each row gives to its known truth, label by label."""
        return row_sums(np.log(np.where(labels, proba, 1 - proba) + 1e-16))

    def log_probability(self, label_sets: Array) -> Array:
        """The log-probability of each boolean row as an item's whole set of labels."""
        log_rates = np.log([self.components, 1 - self.components])
        means = replace(self, log_rates=log_rates, log_weights=np.log(self.weights))
        return means.responsibilities(label_sets)[1]


Truth = OneClass | Labels
