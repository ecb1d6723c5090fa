"""A confusion matrix per annotator whose classes are whole sets of labels.

Only the columns that an annotator used are stored, so the size follows the answers. The fit is the
usual loop, on answers whose "annotator" is the number of their (annotator, set) column.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from crowdsets._core.blocks import Block
from crowdsets._core.features import Feature, Tables
from crowdsets._core.held_out import HeldOut
from crowdsets._core.model import Temperature
from crowdsets._core.priors import STRENGTHS
from crowdsets._core.truth import OneClass
from crowdsets._engine.answers import Answers, Array

COLUMN = Feature("answer")
SMALLEST_LOG = -400.0
NEGLIGIBLE = 1e-3  # an expected count that says nothing of the prior's strength
_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def set_keys(ticks: sparse.csr_array) -> Array:
    """64 random bits for each row, the same for equal rows."""
    salt = np.random.default_rng(0).integers(2**64, size=ticks.shape[1], dtype=np.uint64)
    return ticks.astype(np.uint64) @ salt


def find(keys: Array, among: Array) -> Array:
    """The position of each key in the ascending `among`, or -1."""
    at = np.minimum(np.searchsorted(among, keys), len(among) - 1)
    return np.where(among[at] == keys, at, -1)


def column_keys(annotator: Array, sets: Array) -> Array:
    return sets + annotator.astype(np.uint64) * _STRIDE


@dataclass(frozen=True, eq=False)
class Columns:
    """The distinct (annotator, ticked set) pairs of some answers."""

    keys: Array  # ascending
    annotator: Array
    sets: Array  # the keys of the ticked sets
    ticks: sparse.csr_array
    of_answer: Array

    @classmethod
    def of(cls, annotator: Array, ticks: sparse.csr_array) -> Self:
        sets = set_keys(ticks)
        keys, of_answer = np.unique(column_keys(annotator, sets), return_inverse=True)
        example = np.empty(len(keys), dtype=np.intp)
        example[of_answer] = np.arange(len(of_answer))
        return cls(keys, annotator[example], sets[example], ticks[example], of_answer)

    def recode(self, answers: Answers, states: States) -> Answers:
        """The answers with columns as annotators, each ticking its set if that is a state."""
        state = find(self.sets, states.keys)[self.of_answer]
        tick_ptr = np.concatenate([[0], np.cumsum(state >= 0)])
        column, tick = self.of_answer.astype(np.int32), state[state >= 0].astype(np.int32)
        return Answers(answers.item_ptr, column, tick_ptr, tick, len(self.keys), len(states.keys))


@dataclass(frozen=True, eq=False)
class States:
    """The sets that can be true."""

    keys: Array  # ascending
    members: sparse.csr_array  # states x labels

    @classmethod
    def of(cls, sets: sparse.csr_array) -> Self:
        keys, first = np.unique(set_keys(sets), return_index=True)
        return cls(keys, sets[first])


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Each wrong set gets `wrong`, and the true set gets `right` for each of those.

    The odds of a right answer are then the same however many sets there are. With a plain `right`
    they would vanish, and one set would take every item. For variational Bayes.
    """

    right: float
    wrong: float
    variational = True

    def total(self, states: States) -> float:
        return (self.right + self.wrong) * max(len(states.keys) - 1, 1)

    def pseudo(self, columns: Columns, states: States) -> Array:
        right = float(self.right) * max(len(states.keys) - 1, 1)
        return np.where(columns.sets[:, None] == states.keys, right, self.wrong)


@dataclass(frozen=True, eq=False)
class Centred:
    """`strength` answers, spread over all sets as by an annotator who ticks label by label."""

    hit: Array  # annotators x labels
    false_tick: Array
    strength: float = 1.0
    variational = False

    def total(self, states: States) -> float:
        return self.strength

    def pseudo(self, columns: Columns, states: States) -> Array:
        ticked = columns.ticks.toarray() > 0
        true, false = (
            np.log(np.where(ticked, rate[columns.annotator], 1 - rate[columns.annotator]))
            for rate in (self.hit, self.false_tick)
        )
        log_p = (true - false) @ states.members.T + false.sum(axis=1, keepdims=True)
        return self.strength * np.exp(np.maximum(log_p, SMALLEST_LOG))


SetPrior = Diagonal | Centred


def _log_rising(pseudo: Array | float, counts: Array) -> float:
    return float((gammaln(pseudo + counts) - gammaln(pseudo)).sum())


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """The annotator model of recoded answers. A column that nobody used needs no entry."""

    annotator: Array  # per column
    n_annotators: int
    pseudo: Array  # columns x states
    total: float  # of the pseudo-counts over all columns, used or not
    variational: bool
    features = (COLUMN,)

    def row_totals(self, counts: Array) -> Array:
        """Annotators x states: the expected answers on items of each true set."""
        n = len(counts)
        shape = self.n_annotators, n
        return sparse.csc_array((np.ones(n), self.annotator, np.arange(n + 1)), shape) @ counts

    def tables(self, counts: Tables) -> tuple[Tables, float]:
        """The M-step, with the prior's term as in `priors.estimate`, up to a constant for EM."""
        used, totals = counts[COLUMN], self.row_totals(counts[COLUMN])
        function = digamma if self.variational else np.log
        log_p = function(used + self.pseudo) - function(totals + self.total)[self.annotator]
        if self.variational:
            penalty = _log_rising(self.pseudo, used) - _log_rising(self.total, totals)
            return {COLUMN: log_p}, penalty - float(np.vdot(used, log_p))
        penalty = np.vdot(self.pseudo, np.log1p(used / self.pseudo))
        return {COLUMN: log_p}, float(penalty - self.total * np.log1p(totals / self.total).sum())

    def best_strength(self, counts: Tables) -> float:
        """The factor on the prior that gives the counts their highest marginal likelihood."""
        cells = counts[COLUMN] > NEGLIGIBLE
        used, pseudo = counts[COLUMN][cells], self.pseudo[cells]
        totals = self.row_totals(counts[COLUMN] * cells)
        totals = totals[totals > 0]
        fit = [
            _log_rising(s * pseudo, used) - _log_rising(s * self.total, totals) for s in STRENGTHS
        ]
        return float(STRENGTHS[np.argmax(fit)])


@dataclass(frozen=True, eq=False)
class Group:
    """The fitted matrices of some labels. The last annotator stands for newcomers."""

    labels: Array
    states: States
    prior: SetPrior
    truth: OneClass
    keys: Array  # of the stored columns, ascending
    counts: Array  # columns x states
    totals: Array  # annotators x states

    def with_crowd(self, sets: Array) -> Self:
        """Give newcomers the counts of the whole crowd. `sets` has the stored columns' sets."""
        state = find(sets, self.states.keys)
        crowd = np.zeros((len(self.states.keys),) * 2)
        np.add.at(crowd, state, self.counts)
        newcomer = np.full(len(crowd), len(self.totals) - 1)
        keys = np.concatenate([self.keys, column_keys(newcomer, self.states.keys)])
        order = np.argsort(keys)
        totals = np.vstack([self.totals[:-1], crowd.sum(axis=0)])
        counts = np.vstack([self.counts, crowd])[order]
        return replace(self, keys=keys[order], counts=counts, totals=totals)

    def _log_tables(self, columns: Columns, variational: bool) -> Array:
        """Columns x states: expected log-probabilities, or the logs of the posterior means."""
        posterior, stored = self.prior.pseudo(columns, self.states), find(columns.keys, self.keys)
        posterior[stored >= 0] += self.counts[stored[stored >= 0]]
        totals = self.totals[columns.annotator] + self.prior.total(self.states)
        return digamma(posterior) - digamma(totals) if variational else np.log(posterior / totals)

    @cached_property
    def _every_column(self) -> Array:
        """The evidence of every possible answer: by annotator, then by the ticks as bits."""
        n_sets, m = 2 ** len(self.labels), len(self.totals)
        bits = np.arange(n_sets * m)[:, None] >> np.arange(len(self.labels)) & 1
        columns = Columns.of(np.arange(m).repeat(n_sets), sparse.csr_array(bits))
        return self._log_tables(columns, self.prior.variational)[columns.of_answer]

    def _columns(self, answers: Answers, ticks: sparse.csc_array) -> Columns:
        return Columns.of(answers.annotator, ticks[:, self.labels].tocsr())

    def posterior(self, answers: Answers, ticks: sparse.csc_array) -> Array:
        """Items x states. `ticks` is the answers' tick matrix."""
        if len(self.labels) <= 2:  # so few columns are quicker listed once than found each time
            table, column = self._every_column, answers.annotator << len(self.labels)
            for bit, label in enumerate(self.labels):
                column[ticks.indices[ticks.indptr[label] : ticks.indptr[label + 1]]] += 1 << bit
        else:
            columns = self._columns(answers, ticks)
            table, column = self._log_tables(columns, self.prior.variational), columns.of_answer
        shape = answers.n_items, len(table)
        used = sparse.csr_array((np.ones(len(column)), column, answers.item_ptr), shape)
        proba = self.truth.predict(used @ table)
        proba[np.diff(answers.item_ptr) == 0] = self.truth.prior
        return proba

    def forecasts(self, answers: Answers, ticks: sparse.csc_array) -> Array:
        """Each answer's log-probability given its item's other answers."""
        columns = self._columns(answers, ticks)
        evidence, emission = (
            self._log_tables(columns, variational)[columns.of_answer]
            for variational in (self.prior.variational, False)
        )
        held_out = HeldOut(Block(answers), evidence, emission, np.zeros(answers.n_answers))
        return held_out.forecasts(self.truth)(Temperature())
