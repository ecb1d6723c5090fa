"""Going on from a fitted model: on the same or other answers, or with a batch added to its counts.

In both, `rows` gives the model's row for each annotator of the data. Its last row is a newcomer's.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from crowdsets._core import loop, one_class
from crowdsets._core.annotators import Parts, features_of, tables_of
from crowdsets._core.blocks import Block, Data, Sums
from crowdsets._core.features import Tables
from crowdsets._core.loop import State
from crowdsets._core.model import Model, by_annotator
from crowdsets._core.priors import Fixed
from crowdsets._core.procedure import Candidate, Procedure, Result
from crowdsets._core.truth import Labels, OneClass, Truth
from crowdsets._core.voting import wins
from crowdsets._engine.answers import Array


def _learns(parts: Parts) -> bool:
    """Whether any prior follows the crowd."""
    return not all(isinstance(getattr(part, "prior", None), Fixed) for part in parts)


def _is_anchored(model: Model) -> bool:
    """Whether the class prior is tied to the winners of the vote."""
    return type(model.truth) is OneClass and _learns(model.parts)


def _select(counts: Sums, rows: Array) -> Sums:
    return counts | {feature: count[rows] for feature, count in by_annotator(counts).items()}


def _first_state(data: Data, model: Model, rows: Array, truth: Truth) -> State:
    """One E-step under the model as it stands."""
    tables = _select(model.predictor.tables, rows)
    counts, block_states = data.step(loop.e_step, None, tables, model.truth, tuple(tables))
    if totals := [feature for feature in features_of(model.parts) if feature.total]:
        counts |= data.sum(Block.totals, totals)
    return State(tuple(part.centre(counts) for part in model.parts), truth, counts, block_states)


def _other_views(model: Model) -> list[Parts | None]:
    return [None if view is model.parts else view for view in (model.emission, model.rates)]


def resume(procedure: Procedure, model: Model, rows: Array) -> Result:
    """Fit the procedure's data, starting from the model and keeping the choices that it made."""
    truth = one_class._anchored(procedure) if _is_anchored(model) else model.truth
    state = _first_state(procedure.data, model, rows, truth)
    if _learns(model.parts):
        state = procedure.learn_priors(state)
    candidate = Candidate(model.name, model.parts, *_other_views(model))
    return procedure.finish(candidate, procedure.converge([state]))


def _expected_log_likelihood(counts: Sums, tables: Tables, truth: Truth) -> float:
    """What items that are known only by their counts add to the objective."""
    total = sum(np.vdot(counts[feature], table) for feature, table in tables.items())
    if not isinstance(truth, Labels):
        return float(total + counts["classes"] @ truth.log_prior)
    present, absent = truth.log_rates
    total += counts["components"] @ (truth.log_weights + absent.sum(axis=1))
    return float(total + np.vdot(counts["labels"], present - absent))


@dataclass(frozen=True, eq=False)
class _AfterHistory:
    """A batch whose E-steps and counts include those of the items before it."""

    batch: Data
    history: Sums

    def _add(self, sums: Sums) -> Sums:
        return sums | {key: sums[key] + self.history[key] for key in sums if key in self.history}

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return self._add(self.batch.sum(function, *args))

    def step(
        self, e_step: Callable[..., Any], states: Any, tables: Tables, truth: Truth, *args: Any
    ) -> tuple[Sums, Any]:
        sums, states = self.batch.step(e_step, states, tables, truth, *args)
        sums["log_likelihood"] += _expected_log_likelihood(self.history, tables, truth)
        return self._add(sums), states


def _padded(count: Array, n_rows: int) -> Array:
    return np.concatenate([count, np.zeros((n_rows - len(count), *count.shape[1:]), count.dtype)])


def absorb(procedure: Procedure, model: Model, places: Array, n_annotators: int) -> Result:
    """The model after a batch of new items, by incremental EM: earlier items keep their counts.

    `places` gives each of the batch's annotators their row among the `n_annotators` of the new
    model. The iterations see these annotators only. The priors are then learned once from all.
    """
    counts = {key: count for key, count in model.counts.items() if key != "log_likelihood"}
    counts |= {f: _padded(count, n_annotators) for f, count in by_annotator(counts).items()}
    data = cast(Data, _AfterHistory(procedure.data, _select(counts, places)))
    rows = np.minimum(places, len(model.n_answers))
    truth = model.truth
    if _is_anchored(model):
        truth = replace(truth, pseudo=truth.pseudo + procedure.data.sum(wins)["wins"])
    state = _first_state(data, model, rows, truth)
    state = replace(procedure, data=data).converge([state])

    found = state.counts
    if missing := tuple(f for f in features_of(model.emission + model.rates) if f not in found):
        assert state.used is not None
        tables = loop.varying(tables_of(state.parts, state.used)[0])
        found = found | data.sum(loop.recount, tables, state.truth, missing)
    personal = by_annotator(counts)
    for key in counts.keys() & found.keys():
        if key in personal:
            counts[key][places] = found[key]
        else:
            counts[key] = found[key]
    n_answers = _padded(model.n_answers, n_annotators)
    n_answers[places] += procedure.census.by_annotator
    return Result(_relearned(model, state.truth, counts, n_answers), state.bounds, state.converged)


def _relearned(model: Model, truth: Truth, counts: Sums, n_answers: Array) -> Model:
    views = {"parts": model.parts, "emission": model.emission, "rates": model.rates}
    learned = {part: part.learn(counts, True) for part in dict.fromkeys(sum(views.values(), ()))}
    renewed = {view: tuple(learned[part] for part in view) for view in views.values()}
    parts, emission, rates = (renewed[view] for view in views.values())
    truth = truth.update(counts)
    return Model(model.name, parts, emission, rates, truth, counts, n_answers, model.temperature)
