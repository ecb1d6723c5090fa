"""The first stage of a pooled fit, in which priors, weights and rates follow each other.

It starts from the vote and takes a bounded number of steps, since the best likelihood is not the
best labels. Only answers that something can check are counted, so none confirms itself.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums, add_batch
from crowdsets._engine.loop import Guess, Iterate
from crowdsets._engine.protocols import AnnotatorModel, TruthModel
from crowdsets._engine.statistics import Statistic, Tables, varying
from crowdsets._models.context import Context
from crowdsets._models.targets import Target
from crowdsets._selection.blend import vote_share
from crowdsets._selection.recipes.base import Recipe

MAX_STEPS, LEAST_STEPS = 12, 4
STRENGTH_STEPS = 0, 2, 5, 8  # those that refit the priors' strengths, which costs more
SETTLED = 2e-3  # the share of the hits that may still move in a step
NO_SHARE = 1e-9
MIXES = "mixes"


@dataclass(frozen=True, eq=False)
class _Counter:
    """From a posterior to counts, on any block."""

    target: Target
    statistics: tuple[Statistic, ...]
    by_class: tuple[Statistic, ...]  # counted by class even if the truth has more states
    truth: TruthModel

    def checked(self, block: Block) -> Array:
        """Items x (columns or 1): 1 where another answer, gold or a classifier bears on it."""
        checked = 1.0 * (self.target.company(block) + (block.outside is not None) > 1.5)
        if block.gold:
            checked[block.gold.rows] = 1
        return checked

    def __call__(self, block: Block, proba: Array, totals: bool = False) -> Sums:
        block = block.but(weights=None)
        start, checked = self.truth.start(proba, block), self.checked(block)
        proba = start.proba if checked.min(initial=1) == 1 else start.proba * checked
        sums = start.counts | block.expected_counts(
            (s for s in self.statistics if not s.total), proba
        )
        others = [s for s in self.by_class if s not in sums and not s.total]
        sums |= block.expected_counts(others, self.truth.to_classes(proba)) if others else {}
        if totals:
            wanted = dict.fromkeys(s for s in self.statistics + self.by_class if s.total)
            sums |= block.totals(wanted, checked)
            sums["checked"] = block.counted(block.n_answers * checked.max(axis=1)).sum()
        return sums


def _vote(block: Block, context: Context) -> Array:
    assert context.mixes
    return context.mixes.start(context.weights(block))


def _first_step(block: Block, context: Context, count: _Counter) -> Sums:
    """The mixes' counts ride along, under keys of their own."""
    assert context.mixes
    vote = _vote(block, context)
    mixes = {(MIXES, key): value for key, value in context.mixes.count(block, vote).items()}
    return mixes | count(block, count.truth.from_classes(vote), totals=True)


def _step(
    block: Block,
    view: Callable[[Block], Block],
    tables: Tables,
    count: _Counter,
    vote: Guess,
    share: float,
) -> Sums:
    seen = view(block)
    proba = count.truth.posterior(seen.evidence(tables), seen).proba
    if share > NO_SHARE:
        proba += share * (count.truth.from_classes(vote(block)) - proba)
    return count(block, proba)


def _ahead(new: Tables, last: Tables | None, momentum: float) -> Tables:
    if last is None or not momentum:
        return new
    return {key: value + momentum * (value - last[key]) for key, value in new.items()}


def learn(recipe: Recipe, annotators: AnnotatorModel) -> Iterate:
    """The learned models and their counts, the history included. The recipe keeps the context."""
    procedure, data = recipe.procedure, recipe.procedure.compact()
    count = _Counter(procedure.target, annotators.statistics, recipe.boxes, recipe.first_truth())
    first = recipe.context
    batch = data.sum(_first_step, first, count)
    recipe.started(
        {key[1]: batch.pop(key) for key in list(batch) if key[0] == MIXES}, batch["checked"]
    )
    vote = partial(_vote, context=first)
    counts, last = add_batch(recipe.history, batch), None
    share = vote_share(counts["checked"]) if recipe.adaptive else 0.0
    for step in range(MAX_STEPS):
        annotators, truth, tables = recipe.m_step(annotators, counts, step in STRENGTH_STEPS)
        tables, last = _ahead(varying(tables), last, recipe.momentum), tables if step else None
        recipe.adapt(step, Iterate(annotators, truth, counts), tables)
        count = replace(count, truth=truth)
        batch |= data.sum(_step, recipe.learning_view(), tables, count, vote, share)
        old, counts = counts[recipe.boxes[0]], add_batch(recipe.history, batch)
        procedure.settings.progress("priors", None)
        if (
            step + 1 >= LEAST_STEPS
            and np.abs(counts[recipe.boxes[0]] - old).sum() <= SETTLED * old.sum()
        ):
            break
    annotators, truth, _ = recipe.m_step(annotators, counts, True)
    return Iterate(annotators, truth, counts)
