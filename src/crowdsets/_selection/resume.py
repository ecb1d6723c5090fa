"""Going on from a fit under fixed priors: on other answers, or with a batch added to its counts.

In both, `rows` gives the model's row for each annotator of the data. Its last row is a newcomer's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.loop import Iterate
from crowdsets._engine.protocols import TruthModel
from crowdsets._engine.statistics import Tables, by_annotator, padded, varying
from crowdsets._models.model import Model
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.procedure import Procedure

T = TypeVar("T")


def _select(counts: Sums, rows: Array) -> Sums:
    return counts | {statistic: count[rows] for statistic, count in by_annotator(counts).items()}


def _first_step(data: Data, model: Model, rows: Array) -> Iterate:
    """One E-step under the model as it stands."""
    tables = _select(varying(model.tables), rows)
    counts, carries = data.step(loop.e_step, None, tables, model.truth)
    del counts["log_likelihood"]
    counts |= data.sum(loop.constants, model.annotators.statistics)
    return Iterate(model.annotators, model.truth, counts, carries)


def resume(procedure: Procedure, fitted: Fitted, rows: Array) -> Fitted:
    """Fit the procedure's data, starting from the model and keeping the choices that it made."""
    (model,) = fitted.members
    end = procedure.converge(_first_step(procedure.data, model, rows))
    return replace(
        fitted, members=(procedure.model(end),), bounds=end.bounds, converged=end.converged
    )


@dataclass(eq=False)
class _AfterHistory(Data):
    """A batch whose E-steps and counts include those of the items before it."""

    batch: Data
    history: Sums

    def __post_init__(self) -> None:
        self.n_annotators, self.n_classes = self.batch.n_annotators, self.batch.n_classes

    def _add(self, sums: Sums) -> Sums:
        return sums | {key: sums[key] + self.history[key] for key in sums if key in self.history}

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        return self.batch.map(function, *args)

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return self._add(self.batch.sum(function, *args))

    def step(self, function: Callable[..., Any], states: Any, *args: Any) -> tuple[Sums, Any]:
        sums, states = self.batch.step(function, states, *args)
        sums["log_likelihood"] += self._expected_log_likelihood(*args)
        return self._add(sums), states

    def _expected_log_likelihood(self, tables: Tables, truth: TruthModel) -> float:
        of_answers = sum(np.vdot(self.history[s], table) for s, table in tables.items())
        return of_answers + truth.expected_log_prior(self.history)


def absorb(procedure: Procedure, fitted: Fitted, places: Array, n_annotators: int) -> Fitted:
    """The model after a batch of new items, by incremental EM: earlier items keep their counts.

    `places` gives each of the batch's annotators their row among the `n_annotators` of the new
    model. The iterations see these annotators only.
    """
    (model,) = fitted.members
    personal = {s: padded(count, n_annotators) for s, count in by_annotator(model.counts).items()}
    data = _AfterHistory(procedure.data, _select(model.counts | personal, places))
    start = _first_step(data, model, np.minimum(places, len(model.n_answers)))
    end = procedure.on(data).converge(start)
    for statistic, count in personal.items():
        count[places] = end.counts[statistic]
    counts, n_answers = end.counts | personal, padded(model.n_answers, n_annotators)
    n_answers[places] += procedure.summary.by_annotator
    model = Model(model.annotators, end.truth.m_step(counts), counts, n_answers)
    return replace(
        fitted,
        members=(model,),
        bounds=end.bounds,
        converged=end.converged,
    )
