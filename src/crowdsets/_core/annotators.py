"""Annotator models: from answers to evidence for each item and class.

A model is a tuple of parts whose log-likelihoods add. Each part turns expected counts into
tables (see `features`), so any blend of them costs one E-step.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdsets._core.blocks import add_up
from crowdsets._core.features import Feature, Tables
from crowdsets._core.priors import (
    USUAL_STRENGTH,
    Fixed,
    Prior,
    estimate,
    fit_strength,
    normalised,
)
from crowdsets._engine.answers import Array

Form = dict[Feature, float]  # a linear combination of features


@dataclass(frozen=True, eq=False)
class Rate:
    """A probability per annotator and class, whose outcomes are counted by linear forms."""

    name: str
    success: Form
    failure: Form
    prior: Prior
    ways_to_fail: int = 1  # a failure is one of this many equally likely outcomes
    power: float = 1.0  # its weight in a blend

    @property
    def features(self) -> Iterable[Feature]:
        return self.success | self.failure

    def outcomes(self, counts: Tables) -> Array:
        """Successes and failures: 2 x annotators x classes."""
        outcomes = np.zeros((2, *counts[next(iter(self.success))].shape))
        for total, form in zip(outcomes, (self.success, self.failure), strict=True):
            for feature, factor in form.items():
                total += counts[feature] if factor == 1 else factor * counts[feature]
        return np.maximum(outcomes, 0, out=outcomes)

    def beta(self, counts: Tables) -> Array:
        """The parameters of each rate's Beta posterior."""
        return self.outcomes(counts) + self.prior.pseudo

    def learn(self, counts: Tables, strengths: bool) -> Self:
        return replace(self, prior=self.prior.learn(self.outcomes(counts), strengths))

    def centre(self, counts: Tables) -> Self:
        return replace(self, prior=self.prior.centre(self.outcomes(counts)))

    def tables(self, counts: Tables) -> tuple[Tables, float]:
        """The M-step: the tables of the log-likelihood, and the prior's term."""
        log_p, penalty = estimate(self.outcomes(counts), self.prior.pseudo, self.prior.variational)
        log_p[1] -= np.log(self.ways_to_fail)
        tables = add_up(
            {feature: self.power * factor * table for feature, factor in form.items()}
            for table, form in zip(log_p, (self.success, self.failure), strict=True)
        )
        return tables, self.power * penalty


def _by_tick(counts: Array) -> Array:
    """Swap annotators x ticked x classes with ticked x annotators x classes."""
    return counts.swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class Confusion:
    """Which wrong classes get ticked, as a factor on a model that takes them as equally likely.

    The crowd's matrix is shrunk towards even mistakes. With a "pair" feature each annotator has
    a matrix too, shrunk towards the crowd's.
    """

    feature: Feature
    power: float = 1.0
    crowd: Array = None  # type: ignore[assignment]  # ticked x 1 x classes; set by `learn`
    crowd_strength: float = USUAL_STRENGTH
    strength: float = USUAL_STRENGTH
    name = "confusion"

    @property
    def features(self) -> Iterable[Feature]:
        return (self.feature,)

    def _mistakes(self, counts: Tables) -> tuple[Array, Array]:
        """Counts of wrong ticks, and even chances for them.

        The diagonal has next to no chance, which leaves it out of every sum.
        """
        c = counts[self.feature].shape[1]
        wrong = 1 - np.eye(c)[:, None, :]
        return _by_tick(np.maximum(counts[self.feature], 0)) * wrong, wrong / (c - 1) + 1e-100

    def learn(self, counts: Tables, strengths: bool) -> Self:
        mistakes, even = self._mistakes(counts)
        pooled = mistakes.sum(axis=1, keepdims=True)
        crowd_strength = fit_strength(pooled, even) if strengths else self.crowd_strength
        crowd = normalised(pooled + crowd_strength * even)
        personal = strengths and self.feature.kind == "pair"
        strength = fit_strength(mistakes, crowd) if personal else self.strength
        return replace(self, crowd=crowd, crowd_strength=crowd_strength, strength=strength)

    def centre(self, counts: Tables) -> Self:
        return self

    def tables(self, counts: Tables) -> tuple[Tables, float]:
        log_p, penalty = np.log(self.crowd), 0.0
        if self.feature.kind == "pair":
            log_p, penalty = estimate(self._mistakes(counts)[0], self.strength * self.crowd)
        c = len(log_p)
        log_p += np.log(c - 1)
        log_p *= self.power * (1 - np.eye(c)[:, None, :])
        return {self.feature: np.ascontiguousarray(_by_tick(log_p))}, self.power * penalty


@dataclass(frozen=True, eq=False)
class Matrix:
    """Dawid and Skene's confusion matrix per annotator, under a fixed Dirichlet prior."""

    prior: Fixed  # ticked x 1 x (classes or their sub-types)
    power: float = 1.0
    feature = Feature("pair", "share")
    features = (feature,)
    name = "matrix"

    def learn(self, counts: Tables, strengths: bool) -> Self:
        return self

    def centre(self, counts: Tables) -> Self:
        return self

    def tables(self, counts: Tables) -> tuple[Tables, float]:
        ticks = _by_tick(np.maximum(counts[self.feature], 0))
        log_p, penalty = estimate(ticks, self.prior.pseudo, self.prior.variational)
        log_p *= self.power
        return {self.feature: np.ascontiguousarray(_by_tick(log_p))}, self.power * penalty


Part = Rate | Confusion | Matrix
Parts = tuple[Part, ...]


def candidate_rates(n_classes: int, hit: Prior, false_tick: Prior, per_class: bool) -> Parts:
    """Each box is ticked on its own: the true class at one rate, every other at a second."""
    answer, size = Feature("answer", "one", per_class), Feature("answer", "size", per_class)
    tick = Feature("tick", "one", per_class)
    return (
        Rate("hit", {tick: 1}, {answer: 1, tick: -1}, hit),
        Rate(
            "false_tick",
            {size: 1, tick: -1},
            {answer: n_classes - 1, size: -1, tick: 1},
            false_tick,
        ),
    )


def single_choice(n_classes: int, prior: Prior, per_class: bool, power: float) -> Parts:
    """An answer is one choice, shared among its ticks: the larger the set, the less each says."""
    answer, tick = Feature("answer", "any", per_class), Feature("tick", "share", per_class)
    return (Rate("choice", {tick: 1}, {answer: 1, tick: -1}, prior, max(n_classes - 1, 1), power),)


def _label_forms(per_class: bool) -> tuple[Form, Form, Form, Form]:
    """Hits, misses, false ticks and boxes rightly left blank."""
    answer, tick = Feature("answer", "one", per_class), Feature("tick", "one", per_class)
    answers, ticks = answer._replace(total=True), tick._replace(total=True)
    return (
        {tick: 1},
        {answer: 1, tick: -1},
        {ticks: 1, tick: -1},
        {answers: 1, ticks: -1, answer: -1, tick: 1},
    )


def label_rates(hit: Prior, false_tick: Prior, per_class: bool) -> Parts:
    """True labels are ticked at one rate and false ones at another."""
    hits, misses, false_ticks, blanks = _label_forms(per_class)
    return Rate("hit", hits, misses, hit), Rate("false_tick", false_ticks, blanks, false_tick)


def label_reliability(prior: Prior, per_class: bool) -> Parts:
    """Each box is right at one rate, whether its label is true or false."""
    hits, misses, false_ticks, blanks = _label_forms(per_class)
    return (Rate("reliability", add_up([hits, blanks]), add_up([misses, false_ticks]), prior),)


def features_of(parts: Iterable[Part]) -> tuple[Feature, ...]:
    """Every feature that the parts count, once."""
    return tuple(dict.fromkeys(feature for part in parts for feature in part.features))


def tables_of(parts: Iterable[Part], counts: Tables) -> tuple[Tables, float]:
    """The parts' tables and prior terms, added."""
    each = [part.tables(counts) for part in parts]
    return add_up(tables for tables, _ in each), sum(penalty for _, penalty in each)
