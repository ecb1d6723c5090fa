"""The one fitting loop, for EM and variational Bayes alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.statistics import Statistic, Tables, varying

Guess = Callable[[Block], Array]  # a posterior to start from


@dataclass(frozen=True, eq=False)
class Iterate:
    """A fit between two iterations: the models, and the counts that the last E-step gave."""

    annotators: AnnotatorModel
    truth: TruthModel
    counts: Sums  # keyed by the annotator model's statistics and by the truth model's names
    carries: Any = None  # what each block hands to its next E-step
    used: Sums | None = None  # the counts before those, which gave the current parameters
    bounds: tuple[float, ...] = ()
    converged: bool = False


def e_step(block: Block, carry: Any, tables: Tables, truth: TruthModel) -> tuple[Sums, Any]:
    """Expected counts and the log-likelihood of one block."""
    posterior = truth.posterior(block.evidence(tables), block, carry)
    sums: Sums = {"log_likelihood": posterior.log_likelihood, **posterior.counts}
    return sums | block.expected_counts(tables, posterior.proba), posterior.carry


def constants(block: Block, statistics: tuple[Statistic, ...], truth: TruthModel) -> Sums:
    """The counts of one block that no E-step changes."""
    totals = [statistic for statistic in statistics if statistic.total]
    return truth.constants(block) | (block.totals(totals) if totals else {})


def _first_step(
    block: Block, carry: None, guess: Guess, statistics: tuple[Statistic, ...], truth: TruthModel
) -> tuple[Sums, Any]:
    posterior = truth.start(guess(block), block)
    counts = block.expected_counts((s for s in statistics if not s.total), posterior.proba)
    return posterior.counts | counts | constants(block, statistics, truth), posterior.carry


def begin(data: Data, annotators: AnnotatorModel, truth: TruthModel, guess: Guess) -> Iterate:
    """The counts under a guessed posterior."""
    counts, carries = data.step(_first_step, None, guess, annotators.statistics, truth)
    return Iterate(annotators, truth, counts, carries)


def iterate(data: Data, old: Iterate) -> Iterate:
    """One M-step, then one E-step."""
    tables, bound = old.annotators.m_step(old.counts)
    truth = old.truth.m_step(old.counts)
    bound += truth.penalty + sum(np.vdot(old.counts[s], tables[s]) for s in tables if s.total)
    counts, carries = data.step(e_step, old.carries, varying(tables), truth)
    bounds = (*old.bounds, float(bound + counts.pop("log_likelihood")))
    return Iterate(old.annotators, truth, old.counts | counts, carries, old.counts, bounds)


def run(
    data: Data,
    current: Iterate,
    max_iter: int,
    stop: Callable[[Iterate, Iterate], bool],
    *,
    before: Callable[[Iterate], Iterate] = lambda current: current,
    after: Callable[[Iterate], object] = lambda current: None,
) -> Iterate:
    """Iterate until ``stop(old, new)`` or `max_iter`. The bounds start afresh.

    `before` may change the priors ahead of each iteration. If it does not, the bounds never fall.
    """
    current = replace(current, used=None, bounds=(), converged=False)
    for _ in range(max_iter):
        old = before(current)
        current = iterate(data, old)
        after(current)
        if stop(old, current):
            return replace(current, converged=True)
    return current
