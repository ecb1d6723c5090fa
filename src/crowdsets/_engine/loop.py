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
    found = truth.posterior(block.evidence(tables), block, carry)
    sums: Sums = {"log_likelihood": found.log_likelihood, **found.counts}
    return sums | block.expected_counts(tables, found.proba), found.carry


def posterior(block: Block, tables: Tables, truth: TruthModel) -> Array:
    """The `Guess` of fitted models."""
    return truth.predict(block.evidence(varying(tables)), block)


def constants(block: Block, statistics: tuple[Statistic, ...]) -> Sums:
    """The counts of one block that no E-step changes."""
    totals = [statistic for statistic in statistics if statistic.total]
    return block.totals(totals) if totals else {}


def _first_step(
    block: Block, carry: None, guess: Guess, statistics: tuple[Statistic, ...], truth: TruthModel
) -> tuple[Sums, Any]:
    found = truth.start(truth.from_classes(guess(block)), block)
    counts = block.expected_counts((s for s in statistics if not s.total), found.proba)
    return found.counts | counts | constants(block, statistics), found.carry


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
    after: Callable[[Iterate], object] = lambda current: None,
) -> Iterate:
    """Iterate until ``stop(old, new)`` or `max_iter`. The bounds start afresh, and never fall."""
    current = replace(current, used=None, bounds=(), converged=False)
    for _ in range(max_iter):
        old, current = current, iterate(data, current)
        after(current)
        if stop(old, current):
            return replace(current, converged=True)
    return current
