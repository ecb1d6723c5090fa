"""The one fitting loop, for EM and variational Bayes alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdsets._core.annotators import Parts, features_of, tables_of
from crowdsets._core.blocks import Block, Data, Sums
from crowdsets._core.features import Feature, Tables
from crowdsets._core.truth import Truth
from crowdsets._engine.answers import Array


@dataclass(frozen=True, eq=False)
class State:
    """A fit between two iterations: priors, and the counts that the last E-step gave."""

    parts: Parts
    truth: Truth
    counts: Sums  # keyed by the parts' features and by the truth model's names
    block_states: Any = None
    used: Sums | None = None  # the counts before those, which gave the current parameters
    bounds: tuple[float, ...] = ()
    converged: bool = False


Stop = Callable[[State, State], bool]


def varying(tables: Tables) -> Tables:
    """The tables whose sum is the evidence. The others add a constant to the log-likelihood."""
    return {feature: table for feature, table in tables.items() if not feature.total}


def _evidence(block: Block, tables: Tables, truth: Truth) -> Array:
    evidence = block.spread(tables)
    return evidence if block.outside is None else truth.shift(evidence, block.outside)


def e_step(
    block: Block, state: Any, tables: Tables, truth: Truth, features: tuple[Feature, ...]
) -> tuple[Sums, Any]:
    """Expected counts and the log-likelihood of one block."""
    evidence = _evidence(block, tables, truth)
    taken = truth.clamp(evidence, block.gold) if block.gold else 0.0
    posterior = truth.posterior(evidence, state)
    sums: Sums = {"log_likelihood": posterior.log_likelihood + taken, **posterior.counts}
    return sums | block.collect(features, posterior.weights), posterior.state


def first_step(
    block: Block,
    state: None,
    guess: Callable[[Block], Array],
    truth: Truth,
    features: tuple[Feature, ...],
) -> tuple[Sums, Any]:
    """Counts of one block under a guessed posterior, with those that never change."""
    proba = block.with_gold(guess(block))
    posterior = truth.count(proba)
    sums: Sums = posterior.counts | block.collect(
        (f for f in features if not f.total), posterior.weights
    )
    if totals := [f for f in features if f.total]:
        sums |= block.totals(totals)
    return sums, posterior.state


def recount(block: Block, tables: Tables, truth: Truth, features: tuple[Feature, ...]) -> Sums:
    """Counts by class of features that played no part in the fit."""
    return block.collect(features, block.with_gold(truth.predict(_evidence(block, tables, truth))))


def begin(data: Data, parts: Parts, truth: Truth, guess: Callable[[Block], Array]) -> State:
    """The state before the first iteration."""
    return State(parts, truth, *data.step(first_step, None, guess, truth, features_of(parts)))


def iterate(data: Data, state: State) -> State:
    """One M-step, then one E-step."""
    tables, bound = tables_of(state.parts, state.counts)
    truth = state.truth.update(state.counts)
    totals = {f: state.counts[f] for f in tables if f.total}
    bound += truth.penalty + sum(np.vdot(count, tables[f]) for f, count in totals.items())
    tables = varying(tables)
    counts, block_states = data.step(e_step, state.block_states, tables, truth, tuple(tables))
    bounds = (*state.bounds, float(bound + counts["log_likelihood"]))
    return State(state.parts, truth, counts | totals, block_states, state.counts, bounds)


def run(
    data: Data,
    state: State,
    max_iter: int,
    stop: Stop,
    *,
    before: Callable[[State], State] = lambda state: state,
    after: Callable[[State], object] = lambda state: None,
) -> State:
    """Iterate until ``stop(old, new)`` or `max_iter`. The bounds start afresh.

    `before` may change the priors ahead of each iteration. If it does not, the bounds never fall.
    """
    state = replace(state, used=None, bounds=(), converged=False)
    for _ in range(max_iter):
        old = before(state)
        state = iterate(data, old)
        after(state)
        if stop(old, state):
            return replace(state, converged=True)
    return state
