"""The one fitting loop, for EM and variational Bayes alike, and for first and later batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums, add_up, widened
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.statistics import Statistic, Tables, varying

Guess = Callable[[Block], Array]  # a posterior to start from


class Context:
    """What bears on a block beside the models. In this plainest one, nothing does."""

    def weighted(self, block: Block) -> Block:
        """The block with what each answer counts for."""
        return block

    def offset(self, block: Block) -> Array | None:
        """Items x columns: what is added to the log prior."""
        return None

    def counted(self, block: Block) -> Array | None:
        """Items x (columns or 1): what each cell is worth in the annotators' counts, if not 1."""
        return None


PLAIN = Context()


@dataclass(frozen=True, eq=False)
class Iterate:
    """A fit between two iterations: the models, and the counts that the last E-step gave."""

    annotators: AnnotatorModel
    truth: TruthModel
    context: Context
    counts: Sums  # keyed by the annotator model's statistics and by the truth model's names
    history: Sums  # the part of them that earlier batches gave, which stays as it is
    totals: Tables  # the statistics that are counted whatever the truth is, of every cell
    carries: Any = None  # what each block hands to its next E-step
    used: Sums | None = None  # the counts before those, which gave the current parameters
    tables: Tables | None = None  # of those parameters
    movement: float = 0.0  # under pooled priors: about what further iterations would gain
    bounds: tuple[float, ...] = ()
    converged: bool = False


def _counts(block: Block, proba: Array, worth: Array | None, wanted: list[Statistic]) -> Tables:
    return block.expected_counts(wanted, proba if worth is None else proba * worth)


def e_step(
    block: Block,
    carry: Any,
    tables: Tables,
    wanted: list[Statistic],
    truth: TruthModel,
    context: Context,
) -> tuple[Sums, Any]:
    """Expected counts and the log-likelihood of one block."""
    view = context.weighted(block)
    evidence = view.evidence(tables)
    for further in (context.offset(block), block.outside):
        if further is not None:
            evidence += truth.to_states(further)
    found = truth.posterior(evidence, view, carry)
    sums: Sums = {"log_likelihood": found.log_likelihood, **found.counts}
    return sums | _counts(view, found.proba, context.counted(block), wanted), found.carry


def _first_step(
    block: Block,
    carry: None,
    guess: Guess,
    statistics: tuple[Statistic, ...],
    truth: TruthModel,
    context: Context,
) -> tuple[Sums, Any]:
    view, worth = context.weighted(block), context.counted(block)
    found = truth.start(truth.from_classes(guess(block)), view)
    sums = found.counts | _counts(view, found.proba, worth, [s for s in statistics if not s.total])
    if totals := [statistic for statistic in statistics if statistic.total]:
        every = view.totals(totals)
        sums |= every if worth is None else view.totals(totals, worth)
        sums |= {("every", statistic): count for statistic, count in every.items()}
    return sums, found.carry


def begin(
    data: Data,
    annotators: AnnotatorModel,
    truth: TruthModel,
    guess: Guess,
    context: Context = PLAIN,
    history: Sums | None = None,
) -> Iterate:
    """The counts under a guessed posterior, added to the `history` of earlier batches."""
    counts, carries = data.step(_first_step, None, guess, annotators.statistics, truth, context)
    totals = {s: counts.pop(("every", s)) for s in annotators.statistics if s.total}
    history = widened(history or {}, counts)
    return Iterate(annotators, truth, context, add_up([history, counts]), history, totals, carries)


def iterate(data: Data, old: Iterate, learn: bool = False) -> Iterate:
    """One M-step, after the priors' strengths if they are to `learn`, and then one E-step."""
    annotators = old.annotators.learn(old.counts) if learn else old.annotators
    tables, bound = annotators.m_step(old.counts)
    truth, history = old.truth.m_step(old.counts), old.history
    bound += truth.penalty + (truth.expected_log_prior(history) if history else 0)
    for known in (old.totals, history):
        bound += sum(np.vdot(known[s], tables[s]) for s in tables if s in known)
    wanted = [statistic for statistic in annotators.statistics if not statistic.total]
    counts, carries = data.step(e_step, old.carries, varying(tables), wanted, truth, old.context)
    bounds = (*old.bounds, float(bound + counts.pop("log_likelihood")))
    counts = old.counts | add_up([{key: history[key] for key in counts if key in history}, counts])
    moved = 0.0
    if annotators.pooled and (last := old.tables):
        moved = sum(np.vdot(counts[s] - old.counts[s], tables[s] - last[s]) for s in wanted)
    fit = annotators, truth, old.context, counts, history, old.totals, carries
    return Iterate(*fit, old.counts, tables, abs(moved), bounds)


def _difference(new: Sums, old: Sums, factor: float = 1.0) -> Sums:
    return {key: factor * (new[key] - old[key]) for key in new if new[key] is not old[key]}


def _size(difference: Sums) -> float:
    return float(np.sqrt(sum(np.vdot(x, x) for x in difference.values()) + 1e-18))


def _plus(counts: Sums, move: Sums) -> Sums:
    return counts | {key: np.maximum(counts[key] + x, 0) for key, x in move.items()}


def run(
    data: Data,
    current: Iterate,
    max_iter: int,
    stop: Callable[[Iterate, Iterate], bool],
    *,
    after: Callable[[Iterate], object] = lambda current: None,
) -> Iterate:
    """Iterate until ``stop(old, new)`` or `max_iter`. The bounds start afresh.

    Under pooled priors EM is slow. So from iteration 2 on it runs in rounds of three, and each
    round's counts are extrapolated (SQUAREM: Varadhan and Roland, 2008). A round that seesaws
    halves all later steps. The priors' strengths, which cost more, are fitted in the first two
    iterations and before rounds 0, 1, 2, 4, 8, ...
    """
    current = replace(current, used=None, tables=None, bounds=(), converged=False)
    ahead, last, length, pace = None, current.counts, 1.0, 1.0
    for step in range(max_iter):
        turn, place = divmod(step - 2, 3)
        start = replace(current, counts=ahead) if ahead else current
        learn = step < 2 or (place == 0 and turn.bit_count() < 2)
        old, current, ahead = current, iterate(data, start, learn), None
        if current.annotators.pooled:
            move = _difference(current.counts, start.counts, pace)
            counts = current.counts if pace == 1 else _plus(start.counts, move)
            if turn >= 0 and place == 2:
                bend = _difference(move, last)
                length = _size(last) / _size(bend)  # about the steps that are still to go
                x, pace = np.clip(length, 1, 8 if turn else 4), pace / (1 + (length < 0.6))
                ahead = _plus(
                    counts, {k: (2 * x - 2) * last[k] + (x**2 - 1) * bend[k] for k in bend}
                )
            last, movement = move, current.movement * max(length, 1)
            current = replace(current, counts=counts, movement=movement)
        after(current)
        if start is old and stop(old, current):
            return replace(current, converged=True)
    return current
