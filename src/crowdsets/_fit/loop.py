"""The one fitting loop, for EM and variational Bayes alike, and for first and later batches."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums, add_up, widened
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.rows import TINY
from crowdsets._engine.statistics import Statistic, Tables, varying
from crowdsets._engine.summary import Summary
from crowdsets._fit.weights import AnswerWeights
from crowdsets._fit.who_answered import PriorShift
from crowdsets._models.targets import Target
from crowdsets._models.truths import TruthModel

Guess = Callable[[Block], Array]  # a posterior to start from


@dataclass(frozen=True, eq=False)
class Context:
    """What bears on a block beside the models. Only a fit under pooled priors has any."""

    target: Target | None = None
    weights: AnswerWeights = field(default_factory=AnswerWeights)
    shift: PriorShift | None = None

    def evidence(self, block: Block, tables: Tables, truth: TruthModel) -> tuple[Array, Block]:
        """Of the answers and of who gave them, and the weighted block."""
        evidence = (view := self.weights(block)).evidence(tables)
        if self.shift and self.target:
            evidence += truth.to_states(self.shift(block, self.target.multilabel))
        return evidence, view

    def counted(self, block: Block) -> Array | None:
        """Items x (columns or 1): what each cell is worth in the annotators' counts, if not 1.

        A lone answer would confirm itself, unless gold or a classifier bears on it.
        """
        if self.target is None or block.outside is not None:
            return None
        n_votes = block.cached_array("n_votes", None, partial(self.target.n_votes, block))
        if n_votes.min(initial=2) > 1.5:
            return None
        checked = 1.0 * (n_votes > 1.5)
        if block.gold:
            checked[block.gold.rows] = 1
        return checked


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
    evidence, view = context.evidence(block, tables, truth)
    if block.outside is not None:
        evidence += truth.to_states(block.outside)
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
    view, worth = context.weights(block), context.counted(block)
    found = truth.start(guess(block), view)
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


def _extrapolated(counts: Sums, first: Sums, second: Sums, most: float) -> tuple[Sums, float]:
    """Where two steps that ended at `counts` lead, and about how many steps that is."""
    bend = _difference(second, first)
    x = np.clip(length := _size(first) / _size(bend), 1, most)
    return _plus(counts, {k: (2 * x - 2) * first[k] + (x**2 - 1) * bend[k] for k in bend}), length


def run(
    data: Data,
    current: Iterate,
    max_iter: int,
    stop: Callable[[Iterate, Iterate], bool],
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
        old, start = current, replace(current, counts=ahead) if ahead else current
        learn = step < 2 or (place == 0 and turn.bit_count() < 2)
        current, ahead = iterate(data, start, learn), None
        if current.annotators.pooled:
            move = _difference(current.counts, start.counts, pace)
            counts = current.counts if pace == 1 else _plus(start.counts, move)
            if turn >= 0 and place == 2:
                ahead, length = _extrapolated(counts, last, move, 8 if turn else 4)
                pace /= 1 + (length < 0.6)
            last, movement = move, current.movement * max(length, 1)
            current = replace(current, counts=counts, movement=movement)
        after(current)
        if start is old and stop(old, current):
            return replace(current, converged=True)
    return current


def _objective_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return max(abs(new.bounds[-1] - old.bounds[-1]), new.movement) / summary.n_answers


def _relative_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return abs(new.bounds[-1] - old.bounds[-1]) / max(abs(old.bounds[-1]), TINY)


def _mean_rates(fit: Iterate, summary: Summary) -> Array:
    """Or, for a model with other parameters, the mean size of its log-likelihood's terms."""
    assert fit.used is not None
    if rates := fit.annotators.rates(fit.used):
        return np.array([rate[summary.by_annotator > 0].mean() for rate in rates])
    tables = fit.annotators.m_step(fit.used)[0].values()
    return np.array([TINY + sum(np.abs(table).mean() for table in tables)])


def _rate_change(old: Iterate, new: Iterate, summary: Summary) -> float:
    return np.abs(_mean_rates(new, summary) / _mean_rates(old, summary) - 1).min()


STOP_RULES = {"objective": _objective_change, "relative": _relative_change, "rates": _rate_change}


@dataclass(frozen=True)
class Search:
    """What every fit can be told. `seeds` has one entry per start."""

    max_iter: int
    tol: float
    stop: str  # which of `STOP_RULES` must fall below `tol`
    from_vote: bool = True  # whether the first start is the vote, or random like the others
    seeds: tuple[int, ...] = (0,)
    progress: Callable[[Iterate], object] = lambda fit: None

    def converge(
        self,
        data: Data,
        summary: Summary,
        first: Callable[[], Iterate],
        random: Callable[[int], Iterate],
    ) -> Iterate:
        """Run to the end from each start, and keep the highest objective."""

        def stop(old: Iterate, new: Iterate) -> bool:
            ready = self.tol > 0 and old.used is not None
            return ready and bool(STOP_RULES[self.stop](old, new, summary) < self.tol)

        finish = partial(run, data, max_iter=self.max_iter, stop=stop, after=self.progress)
        seeds = (None, *self.seeds[1:]) if self.from_vote else self.seeds
        starts = (first() if seed is None else random(seed) for seed in seeds)
        ends = data.map_starts(finish, starts) if self.seeds[1:] else map(finish, starts)
        return max(ends, key=lambda fit: fit.bounds[-1])
