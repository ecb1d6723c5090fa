"""Beta and Dirichlet priors: estimates under them.

Counts and pseudo-counts have the outcomes on their first axis: (successes, failures) for a rate.
"""

from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from crowdsets._engine.answers import Array

# Pseudo-count that stands for none. It keeps 0/0 and log 0 out of maximum-likelihood estimates.
GUARD = 1e-6


def estimate(
    counts: Array, pseudo: Array, variational: bool = False, groups: sparse.csc_array | None = None
) -> tuple[Array, float]:
    """Log-probabilities of the outcomes, and the prior's term of the objective.

    Plain EM maximises the log-likelihood plus ``sum(pseudo * log p)``. Variational Bayes uses
    the expected log-probabilities, and the term is minus the divergence from the prior. `groups`
    (distributions x outcomes) says whose each outcome is, where distributions differ in length.
    """
    add = partial(np.sum, axis=0) if groups is None else groups.dot
    own = slice(None) if groups is None else groups.indices
    posterior = counts + pseudo
    total = np.atleast_1d(add(posterior))
    if not variational:
        log_p = np.log(np.divide(posterior, total[own], out=posterior), out=posterior)
        return log_p, float((pseudo * log_p).sum())
    log_p = digamma(posterior) - digamma(total)[own]
    prior_beta = gammaln(pseudo).sum() - gammaln(add(pseudo)).sum()
    log_beta = gammaln(posterior).sum() - gammaln(total).sum()
    copies = posterior.size / pseudo.size
    return log_p, float(log_beta - copies * prior_beta - np.vdot(counts, log_p))


def normalised(counts: Array) -> Array:
    """Shares of the outcomes."""
    return counts / counts.sum(axis=0)


class Prior(Protocol):
    """Of a rate for each annotator and class. Counts are 2 x annotators x (classes or 1)."""

    @property
    def pooled(self) -> bool:
        """Whether it follows the crowd's counts."""

    def learn(self, counts: Array) -> Self:
        """With its strengths fitted to the counts."""

    def mean(self, counts: Array) -> Array:
        """The rates' posterior means."""

    def estimate(self, counts: Array) -> tuple[Array, float]:
        """As the function `estimate`."""


@dataclass(frozen=True, eq=False)
class Fixed:
    """Pseudo-counts that the caller chose."""

    pseudo: Array
    variational: bool = False
    pooled = False

    @classmethod
    def beta(cls, successes: float, failures: float, variational: bool = False) -> Self:
        """The same two pseudo-counts for every annotator and class."""
        return cls(np.maximum([successes, failures], GUARD).reshape(2, 1, 1), variational)

    def learn(self, counts: Array) -> Self:
        return self

    def mean(self, counts: Array) -> Array:
        return normalised(counts + self.pseudo)[0]

    def estimate(self, counts: Array) -> tuple[Array, float]:
        return estimate(counts, self.pseudo, self.variational)


FLAT = Fixed.beta(0, 0)
