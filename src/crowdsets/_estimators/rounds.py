"""The rounds of joint learning: a classifier and an aggregator take turns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import KFold
from sklearn.utils.parallel import Parallel, delayed

from crowdsets._aggregation.fitted import Fitted
from crowdsets._engine.answers import Array
from crowdsets._engine.data import Blocks
from crowdsets._estimators.features import take_rows
from crowdsets._estimators.learner import Learner
from crowdsets._fit.feature_evidence import FeatureEvidence, decisive


def draw_folds(n_items: int, n_folds: int, seed: Any) -> list[tuple[Array, Array]]:
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**31))
    splitter = KFold(min(n_folds, n_items), shuffle=True, random_state=seed)
    return list(splitter.split(np.arange(n_items)))


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """From training probabilities to what classifiers trained on the other items say."""

    learn: Callable[[Any, Array], Learner]
    X: Any
    folds: list[tuple[Array, Array]]
    n_jobs: int | None

    def _fold(self, proba: Array, train: Array, test: Array) -> Array:
        learner = self.learn(take_rows(self.X, train), proba[train])
        return learner.proba(take_rows(self.X, test), len(test))

    def __call__(self, proba: Array) -> Array:
        parts = Parallel(self.n_jobs)(delayed(self._fold)(proba, *fold) for fold in self.folds)
        return np.concatenate(parts)[np.argsort(np.concatenate([test for _, test in self.folds]))]


class Outcome(NamedTuple):
    fitted: Fitted
    proba: Array
    evidence: FeatureEvidence
    n_iter: int
    converged: bool


def alternate(
    fitted: Fitted,
    refit: Callable[[Fitted, Array], Fitted],
    data: Blocks,
    out_of_fold: OutOfFold,
    max_iter: int,
    tol: float,
) -> Outcome:
    """`refit` the value, with the classifier's evidence, until few labels change in a round."""
    target, belief = fitted.target, data.stack(fitted.known_belief)
    proba, n_iter, converged = decisive(belief, target), 0, False
    while n_iter < max_iter and not converged:
        guess, before = out_of_fold(proba), target.coded(proba)
        fitted = refit(fitted, FeatureEvidence.fit(guess, belief, target).evidence(guess))
        belief = data.stack(fitted.known_belief)
        evidence = FeatureEvidence.fit(guess, belief, target)
        proba = evidence.combine(guess, belief)
        n_iter, converged = n_iter + 1, bool(np.mean(target.coded(proba) != before) < tol)
    return Outcome(fitted, proba, evidence, n_iter, converged)
