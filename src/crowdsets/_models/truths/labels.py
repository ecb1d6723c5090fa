"""Several labels can be true. They are independent within each component of a mixture."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.priors import estimate, normalised
from crowdsets._engine.protocols import Posterior
from crowdsets._engine.rows import CERTAIN, by_column, column_sums, logistic, softmax_rows
from crowdsets._engine.votes import only_possible
from crowdsets._models.truths.mixture_step import MixtureStep, tiles


def unseen_cells(block: Block) -> Array | None:
    """Items x labels: true where no answer was shown the box and nothing else tells of it."""
    if not block.answers.offers or block.outside is not None:
        return None
    unseen = block.weighted(None).shown() < 0.5
    if block.gold:
        unseen[block.gold.rows] &= ~block.gold.mask
    return unseen


def _outcomes(counts: Sums) -> Array:
    """(present, absent) x components x labels."""
    present, seen = counts["labels"], counts["components"][:, None] - counts.get("unseen", 0)
    return np.maximum([present, seen - present], 0)


@dataclass(frozen=True, eq=False)
class Labels:
    """With `mean_field`, labels and components are updated in turn under variational Bayes.

    The components' responsibilities are then the carry. Otherwise the joint posterior is exact.
    """

    pseudo: Array  # (present, absent) x components x labels, or what broadcasts to it
    weight_pseudo: Array  # per component
    mean_field: bool = False
    sweeps: int = 20  # of mean-field updates in a prediction
    log_rates: Array = None  # type: ignore[assignment]  # set by `m_step`, like the next four
    log_weights: Array = None  # type: ignore[assignment]
    rates: Array = None  # type: ignore[assignment]  # components x labels
    weights: Array = None  # type: ignore[assignment]
    penalty: float = 0.0

    @classmethod
    def held(cls, weights: Array, rates: Array, n_items: float, mean_field: bool = False) -> Self:
        """This mixture, under a prior that is worth so many items of it."""
        pseudo = np.array([rates, 1 - rates]) * (n_items * weights)[:, None]
        counts = {"labels": 0 * rates, "components": 0 * weights}
        return cls(pseudo, n_items * weights, mean_field).m_step(counts)

    @property
    def n_components(self) -> int:
        return len(self.weight_pseudo if self.weights is None else self.weights)

    @property
    def prior(self) -> Array:
        return self.weights @ self.rates

    def components(self) -> tuple[Array, Array]:
        return self.weights, self.rates

    def m_step(self, counts: Sums) -> Self:
        outcomes, items = _outcomes(counts), counts["components"]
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

    def responsibilities(self, proba: Array, unseen: Array | None = None) -> tuple[Array, Array]:
        """Items x components: the mean-field update given the labels, and its normaliser."""
        present, absent = self.log_rates
        fit = proba @ (present - absent).T + (absent.sum(axis=1) + self.log_weights)
        if unseen is not None:
            fit -= (unseen * proba) @ (present - absent).T + unseen @ absent.T
        return softmax_rows(fit)

    def start(self, guess: Array, block: Block) -> Posterior:
        """Also finds the components that go with the guess."""
        return self._count(block.with_gold(guess), unseen_cells(block))

    def _count(self, proba: Array, unseen: Array | None) -> Posterior:
        shares, log_sum = np.ones((len(proba), 1)), np.zeros(0)
        if self.n_components > 1:
            shares, log_sum = self.responsibilities(proba, unseen)
        present = shares.T @ (proba if unseen is None else proba * ~unseen)
        hidden = 0 * present if unseen is None else shares.T @ unseen
        counts = {"labels": present, "unseen": hidden, "components": column_sums(shares)}
        in_turn = self.mean_field and self.n_components > 1
        return Posterior(proba, log_sum.sum(), counts, shares if in_turn else None)

    def posterior(self, evidence: Array, block: Block, carry: Array | None = None) -> Posterior:
        taken = 0.0  # from the log-likelihood, by making the gold certain
        if gold := block.gold:
            given, certain = evidence[gold.rows], np.where(gold.labels, CERTAIN, -CERTAIN)
            taken = float((given - CERTAIN)[gold.labels].sum())
            evidence[gold.rows] = np.where(gold.mask, certain, given)
        result = self.infer(evidence, unseen_cells(block), carry)
        return result._replace(log_likelihood=result.log_likelihood + taken)

    def infer(
        self, evidence: Array, unseen: Array | None = None, shares: Array | None = None
    ) -> Posterior:
        """The E-step on plain arrays. The `unseen` cells are summed out, and so in no count."""
        present, absent = self.log_rates
        if len(self.weights) == 1:
            proba, log_sum = logistic(evidence, present[0] - absent[0])
            log_sum += len(proba) * absent.sum()
            if unseen is not None:
                log_sum -= unseen.sum(axis=0) @ np.logaddexp(present[0], absent[0])
            return self._count(proba, unseen)._replace(log_likelihood=log_sum)
        if not self.mean_field:
            return self._exact(evidence, unseen)
        if shares is None:
            shares = self.responsibilities(self._exact(evidence.copy(), None).proba, unseen)[0]
        # The bound is log_sum, plus the labels' evidence and entropy. Those two come to the
        # logistic's normaliser less the part of the log-odds that the old shares supplied.
        supplied = shares @ (present - absent)
        if unseen is not None:
            supplied[unseen] = 0
        evidence += supplied
        proba, normaliser = logistic(evidence)
        result = self._count(proba, unseen)
        bound = result.log_likelihood + normaliser - np.vdot(proba, supplied)
        if unseen is not None:
            bound -= np.log(2) * unseen.sum()
            proba[unseen] = (result.carry @ self.rates)[unseen]
        return result._replace(log_likelihood=bound)

    def _exact(self, evidence: Array, unseen: Array | None) -> Posterior:
        proba, normaliser = logistic(evidence)
        step = MixtureStep(self.rates, self.weights)
        for rows, tile in tiles(proba):
            proba[rows] = step.label(tile, None if unseen is None else unseen[rows])
        return Posterior(proba, normaliser + step.log_likelihood, step.counts)

    def scores(self, evidence: Array, block: Block) -> Array:
        odds = self.log_rates[0] - self.log_rates[1]
        if len(odds) == 1:
            by_column(np.add, odds[0], evidence)
        elif self.mean_field:
            unseen, shares = unseen_cells(block), None
            for _ in range(self.sweeps):
                shares = self.infer(evidence.copy(), unseen, shares).carry
            evidence += shares @ odds
            if unseen is not None:
                shares = self.responsibilities(expit(evidence), unseen)[0]
                evidence[unseen] = logit(shares @ self.rates)[unseen]
        else:
            step, flat = MixtureStep(self.rates, self.weights), logistic(evidence.clip(-35, 35))[0]
            for rows, tile in tiles(flat):
                evidence[rows] += step.prior_log_odds(tile, flat[rows])
        if self.mean_field:  # without evidence the sweeps would settle on one component
            evidence[block.n_answers == 0] = logit(self.prior)
        return evidence

    def proba(self, scores: Array, block: Block) -> Array:
        return only_possible(logistic(scores)[0], block)

    def to_states(self, by_class: Array) -> Array:
        return by_class

    def expected_log_prior(self, counts: Sums) -> float:
        of_labels = np.vdot(_outcomes(counts), self.log_rates)
        return float(of_labels + counts["components"] @ self.log_weights)
