"""Fitting matrices over sets of labels: the groups, their limits, the priors and the starts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import cast

import numpy as np
from scipy import sparse
from scipy.special import logit, rel_entr, softmax

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks, Data, Sums
from crowdsets._engine.hashing import gamma
from crowdsets._engine.priors import GUARD, normalised
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import softmax_rows
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import class_shares, label_shares
from crowdsets._fit import loop
from crowdsets._fit.crowd import Crowd, Solution
from crowdsets._fit.labels import fit_labels
from crowdsets._fit.loop import Iterate
from crowdsets._fit.predictor import Member
from crowdsets._models.annotators.set_matrix import (
    COLUMN,
    Centred,
    Diagonal,
    SetMatrix,
    UsedColumns,
    label_set_keys,
)
from crowdsets._models.truths.categorical import Categorical
from crowdsets._models.truths.states import Sets

MAX_SETS = 4096
MAX_CELLS = 30_000_000
MAX_PAIRED_LABELS = 2048
REMEDY = "Use BMMB(), which learns how labels go together without listing their sets."
SET_PRIOR = 10.0  # items' worth of belief that labels are independent


def _together(block: Block) -> Sums:
    shares = sparse.csr_array(block.with_gold(label_shares(block)))
    answered = np.count_nonzero(block.n_answers)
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


def check_pairs(summary: Summary) -> None:
    """Refuse what pairs of labels cannot hold."""
    _check("labels to pair", summary.n_classes, MAX_PAIRED_LABELS)
    cells = 4 * len(summary.by_annotator) * summary.n_classes
    _check("parameters (4 x annotators x labels)", cells, MAX_CELLS)


def _sets_that_occur(whole: Block) -> Sets:
    gold = [sparse.csr_array(whole.gold.labels.astype(float))] if whole.gold else []
    sets = sparse.vstack([whole.answers.tick_matrix(), *gold], "csr")
    scope = np.arange(whole.shape[1])
    states = Sets(sets[np.unique(label_set_keys(sets, scope), return_index=True)[1]], scope)
    _check("distinct sets of labels in the answers", states.members.shape[0], MAX_SETS)
    n_columns = len(UsedColumns.of(whole.answers, states).keys)
    cells = max(n_columns, whole.answers.n_annotators) * max(states.members.shape)
    _check("parameters (sets x the sets that each annotator used)", cells, MAX_CELLS)
    return states


def _all_sets(labels: list[int], n_classes: int) -> Sets:
    members = np.zeros((2 ** len(labels), n_classes))
    members[:, labels] = list(product((0, 1), repeat=len(labels)))
    return Sets(sparse.csr_array(members), np.array(labels))


def _by_labels(block: Block, table: Array, log_prior: Array) -> Array:
    return softmax_rows(block.evidence({COLUMN: table}) + log_prior)[0]


def _jittered(block: Block, guess: Callable[[Block], Array], seed: int) -> Array:
    return normalised(gamma(4 * guess(block) + 1 / block.shape[1], block.item_keys, seed).T).T


def _fit_group(
    crowd: Crowd, whole: Block, states: Sets, fixed: Diagonal | None, by_label: Solution | None
) -> Iterate:
    """The usual loop on recoded answers, under a `fixed` prior or one centred on `by_label`."""
    columns, n_states = UsedColumns.of(whole.answers, states), states.members.shape[0]
    recoded = columns.recode(whole.answers, n_states)
    data = Blocks(recoded, whole.gold, crowd.data.pool)
    columns = columns._replace(of_answer=np.empty(0))
    if by_label and (rates := by_label.box_rates):
        wide = (np.broadcast_to(rate, (len(rate), whole.shape[1])) for rate in rates)
        prior = Centred(Rates(*(rate[:, states.scope] for rate in wide)))
        matrix = SetMatrix(states, prior, columns)
        log_prior = states.to_states(logit(by_label.members[0].truth.prior))
        truth = Categorical(SET_PRIOR * softmax(log_prior) + GUARD, states=states)
        table = np.log(prior.pseudo(columns, states)[0])
        guess: loop.Guess = partial(_by_labels, table=table, log_prior=log_prior)
    else:
        assert fixed
        matrix, guess = SetMatrix(states, fixed, columns), class_shares
        truth = Categorical(np.ones(n_states), True, states)
    first = loop.begin(data, matrix, truth, guess)
    if by_label:
        first = replace(first, annotators=matrix.with_strength(first.counts))

    def random(seed: int) -> Iterate:
        return loop.begin(data, first.annotators, truth, partial(_jittered, guess=guess, seed=seed))

    return crowd.search.converge(data, crowd.batch, lambda: first, random)


def fit_sets(crowd: Crowd, pairs: list[list[int]] | None, fixed: Diagonal | None) -> Solution:
    """Matrices over the sets that occur or, with `pairs`, over each pair and each label left."""
    whole, c = Block.concat(list(crowd.data.map(lambda block: block))), crowd.data.n_classes
    if pairs is None:
        spaces = [_sets_that_occur(whole)]
    else:
        alone = [[label] for label in sorted(set(range(c)).difference(*pairs))]
        spaces = [_all_sets(labels, c) for labels in pairs + alone]
    once = replace(crowd.search, from_vote=True, seeds=(0,))
    pooled = replace(crowd, search=once, context=loop.Context(crowd.target))
    by_label = None if fixed else fit_labels(pooled)
    ends = [_fit_group(crowd, whole, states, fixed, by_label) for states in spaces]
    n_iter = max(len(end.bounds) for end in ends)
    bounds = sum(np.pad(end.bounds, (0, n_iter - len(end.bounds)), mode="edge") for end in ends)
    members = tuple(
        Member(end.truth, {COLUMN: (end.used or {})[COLUMN]}, cast(SetMatrix, end.annotators))
        for end in ends
    )
    name, converged = "powerset" if pairs is None else "pairwise", all(e.converged for e in ends)
    return Solution(name, members, {}, tuple(np.ravel(bounds)), converged)
