"""Beta and Dirichlet priors: estimates under them, and priors learned from the crowd.

Counts and pseudo-counts have the outcomes on their first axis: (successes, failures) for a rate.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.special import digamma, gammaln

from crowdsets._engine.answers import Array

# Pseudo-count that stands for none. It keeps 0/0 and log 0 out of maximum-likelihood estimates.
GUARD = 1e-6

# A prior's strength is its worth in answers. These are the strengths considered, a log-normal
# belief about them for when the data says little, and how many rows of counts are consulted.
STRENGTHS = 2.0 ** np.arange(-1, 12, 1.5)
USUAL_STRENGTH, STRENGTH_SPREAD = 16.0, 1.5
STRENGTH_CELLS = 8192
GUESS_STRENGTH = 2.0

# The likelihood is worked out at STRENGTHS and interpolated between them.
_FINE = np.linspace(np.log(STRENGTHS[0]), np.log(STRENGTHS[-1]), 241)
_INTERPOLATE = CubicSpline(np.log(STRENGTHS), np.eye(len(STRENGTHS)))(_FINE)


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


def fit_strength(counts: Array, centre: Array) -> float:
    """How tightly rows of counts gather around `centre`, by Dirichlet-multinomial likelihood.

    The answer is a posterior mean on the log scale, so it moves smoothly with the counts.
    """
    totals = counts.sum(axis=0).ravel()
    rows = np.flatnonzero(totals > 1e-3)
    limit = max(STRENGTH_CELLS // len(counts), 32)
    if len(rows) > limit:
        # Evenly spaced in an order set by the values, so that names and order play no part.
        likeness = np.einsum("i...,i...->...", np.sqrt(counts), np.sqrt(centre)).ravel()
        order = np.argsort((totals + likeness / np.e)[rows])
        rows = rows[order[((np.arange(limit) + 0.5) * len(rows) / limit).astype(int)]]
    cells, both = np.unravel_index(rows, counts.shape[1:]), np.broadcast_arrays(counts, centre)
    counts, centre = (np.moveaxis(each, 0, -1)[cells].ravel() for each in both)
    return best_strength(counts, centre, totals[rows])


def best_strength(counts: Array, centre: Array, totals: Array) -> float:
    """`fit_strength` from flat lists: of cells, their means under the prior, and row totals."""
    strength = STRENGTHS[:, None]
    distinct, copies = np.unique(centre, return_counts=True)
    fit = gammaln(counts + strength * centre).sum(axis=1) - gammaln(strength * distinct) @ copies
    fit += (gammaln(strength) - gammaln(totals + strength)).sum(axis=1)
    fit = _INTERPOLATE @ fit - 0.5 * ((_FINE - np.log(USUAL_STRENGTH)) / STRENGTH_SPREAD) ** 2
    return float(np.exp(normalised(np.exp(fit - fit.max())) @ _FINE))


class Prior(Protocol):
    """Pseudo-counts, and how they follow the crowd's counts if they are `pooled`."""

    @property
    def pseudo(self) -> Array: ...

    @property
    def variational(self) -> bool: ...

    @property
    def pooled(self) -> bool: ...

    def learn(self, counts: Array, strengths: bool) -> Self: ...

    def centre(self, counts: Array) -> Self: ...

    @property
    def of_annotators(self) -> Array:
        """2 x 1: the pseudo-counts for an annotator's rate over all classes."""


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

    @property
    def of_annotators(self) -> Array:
        return self.pseudo[:, 0]

    def learn(self, counts: Array, strengths: bool) -> Self:
        return self

    def centre(self, counts: Array) -> Self:
        return self


FLAT = Fixed.beta(0, 0)


@dataclass(frozen=True, eq=False)
class Pooled:
    """A Beta prior for each annotator and class, learned from the whole crowd.

    Its odds are the annotator's overall odds, shrunk towards the crowd's, times a class effect.
    """

    guess: float  # the crowd's rate before any answer is seen
    class_share: float = 1.0  # the part of each class effect that is believed, on the log scale
    caution: float = 1.0  # a factor on the fitted strength of the cells' prior
    crowd: Array | None = None
    class_effect: Array | float = 1.0
    class_strength: float = USUAL_STRENGTH
    annotator_strength: float = USUAL_STRENGTH
    cell_strength: float = USUAL_STRENGTH
    pseudo: Array = None  # type: ignore[assignment]  # set by `centre`
    variational = False
    pooled = True

    @property
    def of_annotators(self) -> Array:
        assert self.crowd is not None
        return self.annotator_strength * self.crowd[:, 0]

    def learn(self, counts: Array, strengths: bool) -> Self:
        """Refit the crowd's rate and the class effects, and on request the costlier strengths."""
        by_class = counts.sum(axis=1, keepdims=True)
        start = GUESS_STRENGTH * np.array([self.guess, 1 - self.guess]).reshape(2, 1, 1)
        crowd = normalised(by_class.sum(axis=2, keepdims=True) + start)
        new = replace(self, crowd=crowd)
        if strengths:
            new = replace(
                new,
                class_strength=fit_strength(by_class, crowd),
                annotator_strength=fit_strength(counts.sum(axis=2, keepdims=True), crowd),
            )
        effect = (normalised(by_class + new.class_strength * crowd) / crowd) ** self.class_share
        new = replace(new, class_effect=effect).centre(counts)
        if strengths and counts.shape[2] > 1:
            centre = normalised(new.pseudo)
            strength = self.caution * fit_strength(counts, centre)
            new = replace(new, cell_strength=strength, pseudo=strength * centre)
        return new

    def centre(self, counts: Array) -> Self:
        """Refit only the annotators' own effects. The annotators may be others than before."""
        assert self.crowd is not None
        pseudo = self.annotator_strength * self.crowd
        if counts.shape[2] > 1:
            odds = ((counts @ np.ones(counts.shape[2]))[:, :, None] + pseudo) * self.class_effect
            pseudo = odds * (self.cell_strength / odds.sum(axis=0))
        return replace(self, pseudo=pseudo)
