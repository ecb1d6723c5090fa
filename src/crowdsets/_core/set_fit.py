"""Fitting matrices over sets of labels: the groups, their limits, the priors and the starts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit, rel_entr

from crowdsets._core import loop
from crowdsets._core.annotators import label_rates
from crowdsets._core.blocks import Block, Blocks, Data, Gold, Sums
from crowdsets._core.census import Census, join
from crowdsets._core.draws import gamma
from crowdsets._core.loop import State
from crowdsets._core.multilabel import Choices, fit_labels
from crowdsets._core.priors import GUARD, Pooled, normalised
from crowdsets._core.procedure import Candidate, Procedure, Result
from crowdsets._core.rows import softmax_rows
from crowdsets._core.set_matrices import (
    COLUMN,
    Centred,
    Columns,
    Diagonal,
    Group,
    SetPrior,
    SparseMatrix,
    States,
    find,
    set_keys,
)
from crowdsets._core.set_model import Groups, SetModel
from crowdsets._core.truth import Labels, OneClass
from crowdsets._core.voting import class_shares, label_shares
from crowdsets._engine.answers import Answers, Array

MAX_SETS = 4096
MAX_CELLS = 30_000_000
MAX_PAIRED_LABELS = 2048
REMEDY = "Use BMMB(), which learns how labels go together without listing their sets."
SET_PRIOR = 10.0  # items' worth of belief that labels are independent

Cut = Callable[[Answers, Gold | None], AbstractContextManager[Blocks]]


def _together(block: Block) -> Sums:
    shares = sparse.csr_array(block.with_gold(label_shares(block)))
    answered = np.count_nonzero(np.diff(block.answers.item_ptr))
    return {"both": shares.T @ shares, "each": shares.sum(axis=0), "items": answered}


def pair_labels(data: Data) -> list[list[int]]:
    """Pair the labels greedily, by the mutual information of their shares of the vote.

    What pairing loses of the labels' joint distribution is a constant less the pairs' summed
    mutual information, and the greedy choice gets at least half of the best sum.
    """
    sums = data.sum(_together)
    n = max(sums["items"], sums["each"].max())
    each, both = sums["each"] / n, sums["both"].toarray() / n
    first, second = np.triu_indices(data.n_classes, 1)
    p, q, pq = each[first], each[second], both[first, second]
    cells = [(pq, p * q), (p - pq, p * (1 - q)), (q - pq, (1 - p) * q)]
    cells.append((1 - p - q + pq, (1 - p) * (1 - q)))
    information = sum(rel_entr(np.maximum(a, 0) + 1e-15, b + 1e-15) for a, b in cells)
    free, pairs = set(range(data.n_classes)), []
    for k in np.argsort(-np.round(information, 12), kind="stable"):
        if len(free) < 2:
            break
        if free.issuperset(pair := [int(first[k]), int(second[k])]):
            pairs.append(pair)
            free.difference_update(pair)
    return pairs


def _check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"There are {count:,} {what}; the limit is {limit:,}. {REMEDY}")


def check_pairs(census: Census) -> None:
    """Refuse what pairs of labels cannot hold."""
    _check("labels to pair", census.n_classes, MAX_PAIRED_LABELS)
    cells = 4 * len(census.by_annotator) * census.n_classes
    _check("parameters (4 x annotators x labels)", cells, MAX_CELLS)


def _sets_that_occur(whole: Block) -> States:
    ticks = whole.answers.tick_matrix()
    gold = [sparse.csr_array(whole.gold.labels.astype(float))] if whole.gold else []
    states = States.of(sparse.vstack([ticks, *gold], format="csr"))
    _check("distinct sets of labels in the answers", len(states.keys), MAX_SETS)
    n_columns = len(Columns.of(whole.answers.annotator, ticks).keys)
    cells = max(n_columns, whole.answers.n_annotators) * max(states.members.shape)
    _check("parameters (sets x the sets that each annotator used)", cells, MAX_CELLS)
    return states


def _all_sets(n_labels: int) -> States:
    return States.of(sparse.csr_array(np.array(list(product((0.0, 1.0), repeat=n_labels)))))


def _gold_states(gold: Gold | None, labels: Array, states: States) -> Gold | None:
    if gold is None:
        return None
    state = find(set_keys(sparse.csr_array(gold.labels[:, labels])), states.keys)
    return Gold(gold.rows, state[:, None] == np.arange(len(states.keys)))


def _by_labels(block: Block, table: Array, log_prior: Array) -> Array:
    return softmax_rows(block.spread({COLUMN: table}) + log_prior)[0]


def _jittered(block: Block, guess: Callable[[Block], Array], seed: int) -> Array:
    return normalised(gamma(4 * guess(block) + 1 / block.shape[1], block.item_keys, seed).T).T


def _fit_group(
    procedure: Procedure, columns: Columns, states: States, prior: SetPrior, prevalence: Array
) -> tuple[State, SetPrior]:
    """Run the starts on `procedure`'s recoded answers. A centred prior learns its strength."""
    n_rows = len(procedure.census.by_annotator) + 1
    pseudo, total = prior.pseudo(columns, states), prior.total(states)
    matrix: Any = SparseMatrix(columns.annotator, n_rows, pseudo, total, prior.variational)
    guess: Callable[[Block], Array] = class_shares
    truth = OneClass(np.ones(len(states.keys)), variational=True)
    if isinstance(prior, Centred):
        log_prior = states.members @ logit(prevalence)
        truth = OneClass(SET_PRIOR * softmax_rows(log_prior[None].copy())[0][0] + GUARD)
        guess = partial(_by_labels, table=np.log(pseudo), log_prior=log_prior)
    first = loop.begin(procedure.data, (matrix,), truth, guess)
    if isinstance(prior, Centred):
        prior = replace(prior, strength=matrix.best_strength(first.counts))
        matrix = replace(matrix, pseudo=prior.strength * pseudo, total=prior.strength)
        first = replace(first, parts=(matrix,))

    def random(seed: int) -> State:
        jittered = partial(_jittered, guess=guess, seed=seed)
        return loop.begin(procedure.data, first.parts, truth, jittered)

    return procedure.converge(procedure.starts(first, random)), prior


def _label_by_label(procedure: Procedure) -> tuple[Array, Array, Array]:
    """The default independent-label fit's hit rates, false-tick rates and prevalence."""
    settings = replace(procedure.settings, calibrate=False, init="vote", seeds=(0,))
    choices = Choices("auto", 1, None, None, False)
    model = fit_labels(replace(procedure, settings=settings), choices).model
    shape = len(model.n_answers) + 1, procedure.census.n_classes
    hit, false_tick = (np.broadcast_to(normalised(b)[0], shape) for b in model.rate_posteriors())
    return hit, false_tick, model.truth.prior


def _fit_groups(
    procedure: Procedure,
    whole: Block,
    layout: Sequence[tuple[Array, States]],
    fixed: Diagonal | None,
    cut: Cut,
) -> Iterator[tuple[Group, tuple[float, ...], bool]]:
    if fixed is None:
        hit, false_tick, prevalence = _label_by_label(procedure)
    else:
        prevalence = np.full(whole.shape[1], 0.5)
    ticks = whole.answers.tick_matrix().tocsc()
    for labels, states in layout:
        columns = Columns.of(whole.answers.annotator, ticks[:, labels].tocsr())
        prior = fixed or Centred(hit[:, labels], false_tick[:, labels])
        gold = _gold_states(whole.gold, labels, states)
        with cut(columns.recode(whole.answers, states), gold) as data:
            recoded = replace(procedure, data=data)
            end, prior = _fit_group(recoded, columns, states, prior, prevalence[labels])
        assert end.used is not None
        assert isinstance(end.truth, OneClass)
        matrix: Any = end.parts[0]
        counts = end.used[COLUMN]
        totals = matrix.row_totals(counts)
        group = Group(labels, states, prior, end.truth, columns.keys, counts, totals)
        yield group.with_crowd(columns.sets) if fixed else group, end.bounds, end.converged


def _summarise(procedure: Procedure, name: str, groups: Groups) -> SetModel:
    """Count hits and false ticks under the groups' posterior, and calibrate by them."""
    census = procedure.census
    parts = label_rates(Pooled(0.9), Pooled(0.05), census.affords(4 * census.n_classes))
    truth = Labels(np.full((2, 1, 1), GUARD), np.ones(1))
    counts = loop.begin(procedure.data, parts, truth, groups.proba).counts
    truth = truth.update(counts | {"labels": census.n_items * groups.prior()[None]})
    parts = tuple(part.learn(counts, True) for part in parts)
    model = procedure.finish(Candidate(name, parts), State(parts, truth, counts, used=counts)).model
    return SetModel(**{f.name: getattr(model, f.name) for f in fields(model)}, groups=groups)


def fit_sets(
    procedure: Procedure, pairs: list[list[int]] | None, fixed: Diagonal | None, cut: Cut
) -> Result:
    """Matrices over the sets that occur or, with `pairs`, over each pair and each label left.

    `cut` makes blocks of recoded answers.
    """
    whole, everything = join(list(procedure.data.map(lambda b: b))), range(procedure.data.n_classes)
    if pairs is None:
        layout = [(np.array(everything), _sets_that_occur(whole))]
    else:
        alone = [[label] for label in sorted(set(everything).difference(*pairs))]
        layout = [(np.array(labels), _all_sets(len(labels))) for labels in pairs + alone]
    each, bounds, converged = zip(*_fit_groups(procedure, whole, layout, fixed, cut), strict=True)
    active = np.append(procedure.census.by_annotator > 0, False)
    groups = Groups(each, np.where(active, np.arange(len(active)), len(active) - 1))
    n_iter = max(map(len, bounds))
    total = np.sum([np.pad(own, (0, n_iter - len(own)), mode="edge") for own in bounds], axis=0)
    name = "powerset" if pairs is None else "pairwise"
    return Result(_summarise(procedure, name, groups), tuple(total), all(converged))
