"""A logistic regression of the truth on a model's probabilities and the ticks behind them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.gold import Gold
from crowdsets._engine.rows import CERTAIN, TIE, column_sums, logistic, row_sums, softmax_rows
from crowdsets._engine.statistics import Statistic, padded
from crowdsets._gold.picking import likeliest
from crowdsets._models.constants import GOLD_SCALES
from crowdsets._models.targets import Target

RANK = 24  # directions in which a batch's curvature is kept in full


class Linear(NamedTuple):
    """The weights that predict."""

    log_odds: float  # of the model's
    bias: Array  # of each class
    confusions: Array  # (classes or 0) x classes: of each class's probability and vote, on each
    ticks: Array  # of each annotator's, and last of a newcomer's

    @classmethod
    def of(cls, weights: Array, n_classes: int, n_sources: int) -> Linear:
        """From the weights of a `Design`."""
        bounds = np.cumsum([n_classes + 1, 2, n_classes, n_sources * n_classes])
        weights = padded(weights, max(len(weights), bounds[-1]) + 1)
        _, shared, bias, confusions, own = np.split(weights, bounds)
        return cls(1 + shared[0], bias, confusions.reshape(n_sources, n_classes), own + shared[1])


class Design:
    """The features of a block's items, as a linear map from weights to items x classes.

    The weights, in order, are for: each class and agreeing with the decision, which describe how
    gold was picked and play no part in predictions; the model's log-odds; all ticks; each class;
    each class given each other's probability and vote; and each annotator's ticks. Weights that are
    left off at the end count as 0.
    """

    def __init__(self, block: Block, proba: Array, target: Target, confused: bool) -> None:
        self.block, self.proba, self.target, self.possible = block, proba, target, proba > 0
        self.log_odds = target.evidence(np.log(np.maximum(target.options(proba), TIE)))
        if not target.multilabel:  # only differences count, and centred ones curve least
            self.log_odds -= np.einsum("ij,ij->i", proba, self.log_odds)[:, None]
        n_classes = proba.shape[1]
        self.sources = (proba + target.shares(block)) / 2 if confused else proba[:, :0]
        self.ticks = Statistic("tick", "one" if target.multilabel else "share", per_class=False)
        self.worth = np.maximum(block.n_answers, 1)[:, None] ** -0.5  # of a tick on each item
        self.n_annotators, self.n_picking = block.answers.n_annotators, n_classes + 1
        self.bounds = np.cumsum([self.n_picking, 2, n_classes, self.sources.shape[1] * n_classes])
        self.n_weights = int(self.bounds[-1]) + self.n_annotators

    @cached_property
    def _shared(self) -> tuple[Array, Array, Array]:
        """The features with one weight for all classes: agreement, log-odds and ticks."""
        agreement = self.target.evidence(1.0 * likeliest(self.target.options(self.proba))[0])
        return agreement, self.log_odds, self.block.votes(self.ticks.weighting) * self.worth

    def priors(self, picking_variance: Array) -> tuple[Array, ...]:
        """The weights' variances under three suppositions about the model.

        It is only too sure or unsure; it errs throughout; or it is far off about annotators.
        """
        sizes = np.diff([*self.bounds, self.n_weights])
        shared, single, far = GOLD_SCALES
        erring, far_off = (
            np.append(picking_variance, np.repeat([shared, shared, single, own], sizes) ** 2)
            for own in (single, far)
        )
        return erring[: self.n_picking + 1], erring, far_off

    def scores(self, linear: Linear, picking: Array | None = None) -> Array:
        """The corrected log-odds, or those of gold that was picked by these weights."""
        own = linear.ticks.take(np.arange(self.n_annotators), mode="clip")
        scores = self.sources @ linear.confusions + linear.bias
        scores += linear.log_odds * self.log_odds
        scores += self.block.evidence({self.ticks: own[:, None]}) * self.worth
        if picking is not None:
            scores += picking[:-1] + picking[-1] * self._shared[0]
        return np.where(self.possible, scores, -CERTAIN)

    def as_picked(self, weights: Array) -> Array:
        linear = Linear.of(weights, self.proba.shape[1], self.sources.shape[1])
        return self.scores(linear, weights[: self.n_picking])

    def sums(self, values: Array, power: int = 1) -> Array:
        """For each weight, the sum over cells of `values` times that power of its feature."""
        block, by_class = self.block, column_sums(values)
        if power > 1 and self.ticks.weighting == "share":
            block = block.weighted(1 / np.maximum(block.answers.sizes(), 1))
        shared = [np.vdot(values, feature**power) for feature in self._shared]
        confusions = ((self.sources**power).T @ values).ravel()
        own = block.expected_counts([self.ticks], values * self.worth**power)[self.ticks][:, 0]
        return np.concatenate([by_class, shared, by_class, confusions, own])

    def hessian_column(self, proba: Array, weight: int) -> Array:
        """Of minus the log-likelihood, where the corrected probabilities are `proba`."""
        unit = np.eye(1, self.n_weights, weight)[0]
        change = proba * (self.as_picked(unit) - self.log_odds)
        lost = change if self.target.multilabel else row_sums(change)[:, None]
        return self.sums(change - proba * lost)

    def predict(self, linear: Linear) -> Array:
        return self.target.posterior(self.scores(linear), np.array(0.5)) * self.possible


def _loss(design: Design, gold: Gold) -> Callable[[Array], tuple[float, Array, Array]]:
    """From weights to minus the gold's log-likelihood, its slope in each cell, and the probability.

    `gold` has a row for each item. Truth that the offers rule out teaches nothing. Where nothing
    is taught, the probability is given as 0.
    """
    known = gold.mask & design.possible
    allowed = (gold.labels | ~gold.mask) & design.possible
    known_rows = allowed.any(axis=1, keepdims=True)

    def of_labels(weights: Array) -> tuple[float, Array, Array]:
        scores = np.where(known, design.as_picked(weights), -CERTAIN)
        truth = gold.labels & known
        of_truth = scores[truth].sum()
        proba, log_total = logistic(scores)
        return log_total - of_truth, proba - truth, proba

    def of_classes(weights: Array) -> tuple[float, Array, Array]:
        scores = design.as_picked(weights)
        truth, of_truth = softmax_rows(np.where(allowed | ~known_rows, scores, -np.inf))
        proba, log_total = softmax_rows(scores)
        return (log_total - of_truth).sum(), proba - truth, proba * known_rows

    return of_labels if design.target.multilabel else of_classes


@dataclass(frozen=True, eq=False)
class Weights:
    """The best weights, and around them a quadratic that stands for the gold seen so far.

    It approximates minus the log-likelihood, after Laplace, so that no gold item need be kept.
    Its Hessian is ``factor @ factor.T``, raised on the diagonal to `curvature`.
    """

    best: Array
    slope: Array
    curvature: Array
    factor: Array  # weights x at most RANK
    gain: float  # the gold's log-likelihood at `best`, less that without a correction
    log_evidence: float = 0.0  # the same, averaged over the prior: a log Bayes factor

    @classmethod
    def untaught(cls) -> Weights:
        return cls(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros((0, 0)), 0.0)

    def _of_size(self, size: int) -> Weights:
        arrays = self.best, self.slope, self.curvature, self.factor
        best, slope, curvature, factor = (padded(array, size) for array in arrays)
        return Weights(best, slope, curvature, factor, self.gain)

    @cached_property
    def _diagonal(self) -> Array:
        return np.maximum(self.curvature - row_sums(self.factor**2), 0)

    def _hessian_times(self, move: Array) -> Array:
        return self._diagonal * move + self.factor @ (move @ self.factor)

    def learn(self, design: Design, gold: Gold, variances: Array) -> Weights:
        """With further gold added. It fits the leading weights, for which there are `variances`."""
        size, precision = len(variances), 1 / variances
        old, loss = self._of_size(size), _loss(design, gold)

        def curvature(proba: Array) -> Array:
            return old.curvature + design.sums(proba * (1 - proba), power=2)[:size]

        def objective(steps: Array) -> tuple[float, Array]:
            weights = old.best + (move := steps * scale)
            (value, slope, _), bent = loss(weights), old._hessian_times(move)
            value += move @ (old.slope + bent / 2) + weights**2 @ precision / 2
            slope = design.sums(slope)[:size] + old.slope + bent + precision * weights
            return value, scale * slope

        scale = (precision + curvature(loss(old.best)[2])) ** -0.5
        found = minimize(objective, 0 * scale, jac=True, method="L-BFGS-B", tol=1e-10)
        best = old.best + found.x * scale
        proba = loss(best)[2]

        def column(j: int) -> Array:
            earlier = old._hessian_times(np.eye(1, size, j)[0])
            return design.hessian_column(proba, j)[:size] + earlier

        diagonal = curvature(proba)
        gain, penalty = old.gain + loss(0 * best)[0] - found.fun, best**2 @ precision / 2
        factor = _pivoted_cholesky(column, diagonal)
        new = Weights(best, -precision * best, diagonal, factor, gain + penalty)
        return replace(new, log_evidence=gain - new._log_occam(precision))

    def _log_occam(self, precision: Array) -> float:
        """The logarithm of how much narrower than the prior the posterior is."""
        spread = 1 / (precision + self._diagonal)
        core = np.eye(self.factor.shape[1]) + (self.factor.T * spread) @ self.factor
        return float(np.linalg.slogdet(core)[1] - np.log(precision * spread).sum()) / 2

    def unlearn(self, design: Design, gold: Gold, share: float) -> Weights:
        """Without `share` of this gold's part in the quadratic, for `learn` to go on from."""
        size, loss = len(self.best), _loss(design, gold)
        value, slope, proba = loss(self.best)
        bend = design.sums(proba * (1 - proba), power=2)[:size]
        left = np.maximum(self.curvature - share * bend, 0)
        slope = self.slope - share * design.sums(slope)[:size]
        factor = self.factor * np.sqrt(left / np.maximum(self.curvature, TIE))[:, None]
        gain = self.gain - share * (loss(0 * self.best)[0] - value)
        return Weights(self.best, slope, left, factor, gain)


def _pivoted_cholesky(column: Callable[[int], Array], diagonal: Array) -> Array:
    """The first columns of a matrix's Cholesky factor, taking the largest pivot each time."""
    factor, left = np.zeros((len(diagonal), min(RANK, len(diagonal)))), diagonal.copy()
    for rank in range(factor.shape[1]):
        pivot = int(left.argmax())
        rest = column(pivot) - factor @ factor[pivot]
        if rest[pivot] > 1e-6:
            factor[:, rank] = rest / np.sqrt(rest[pivot])
        left -= factor[:, rank] ** 2
        left[pivot] = -np.inf
    return factor
