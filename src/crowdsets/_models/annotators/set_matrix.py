"""A confusion matrix per annotator whose classes are whole sets of labels.

Only the columns that an annotator used are stored, so the size follows the answers. The fit is the
usual loop, on answers whose "annotator" is the number of their (annotator, set) column.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from crowdsets._engine.answers import Answers, Array, pointers
from crowdsets._engine.blocks import Block
from crowdsets._engine.hashing import mix, numbered, set_keys
from crowdsets._engine.priors import estimate
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.rows import TINY
from crowdsets._engine.statistics import Statistic, Tables
from crowdsets._models.pooled import GRID, likeliest_strength
from crowdsets._models.truths.states import Sets

COLUMN = Statistic("answer")
SMALLEST_LOG = -400.0
NEGLIGIBLE = 1e-3  # an expected count that says nothing of the prior's strength


def label_set_keys(sets: sparse.csr_array, scope: Array) -> Array:
    """A key for each row's labels within `scope`."""
    keys = np.zeros(sets.shape[1], dtype=np.uint64)
    keys[scope] = mix(scope)
    return set_keys(keys[sets.indices], sets.indptr)


class UsedColumns(NamedTuple):
    """The distinct (annotator, ticked set) pairs of some answers."""

    keys: Array
    annotator: Array
    state: Array  # that equals the ticked set, or -1
    ticks: sparse.csr_array  # columns x the labels in scope
    of_answer: Array

    @classmethod
    def of(cls, answers: Answers, states: Sets) -> Self:
        ticks = answers.tick_matrix()
        sets = label_set_keys(ticks, states.scope)
        of_answer, example = numbered(sets + answers.annotator.astype(np.uint64))
        columns = cls.listed(answers.annotator[example], ticks[example][:, states.scope], states)
        return columns._replace(of_answer=of_answer.astype(np.int32))

    @classmethod
    def listed(cls, annotator: Array, ticks: sparse.csr_array, states: Sets) -> Self:
        """These columns, of no answers."""
        sets = set_keys(mix(states.scope)[ticks.indices], ticks.indptr)
        state = pd.Index(label_set_keys(states.members, states.scope)).get_indexer(sets)
        return cls(sets + annotator.astype(np.uint64), annotator, state, ticks, np.empty(0))

    def recode(self, answers: Answers, n_states: int) -> Answers:
        """The answers with columns as annotators, each ticking its set if that is a state."""
        state = self.state[self.of_answer].astype(np.int32)
        ticks = pointers(state >= 0), state[state >= 0]
        return Answers(answers.item_ptr, self.of_answer, *ticks, len(self.keys), n_states)


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Each wrong set gets `wrong`, and the true set gets `right` for each of those.

    The odds of a right answer are then the same however many sets there are. With a plain `right`
    they would vanish, and one set would take every item.
    """

    right: float
    wrong: float

    def pseudo(self, columns: UsedColumns, states: Sets) -> tuple[Array, float]:
        """Columns x states of pseudo-counts, and their sum over all of an annotator's columns."""
        n_states = states.members.shape[0]
        n_wrong, same = max(n_states - 1.0, 1.0), columns.state[:, None] == np.arange(n_states)
        return np.where(same, self.right * n_wrong, self.wrong), (self.right + self.wrong) * n_wrong


@dataclass(frozen=True, eq=False)
class Centred:
    """One answer, spread over all sets as by an annotator who ticks label by label."""

    rates: Rates  # annotators x the labels in scope

    def pseudo(self, columns: UsedColumns, states: Sets) -> tuple[Array, float]:
        ticked = columns.ticks.toarray() > 0
        own = (rate[columns.annotator] for rate in self.rates)
        true, false = (np.log(np.where(ticked, rate, 1 - rate)) for rate in own)
        log_p = (true - false) @ states.members[:, states.scope].T + false.sum(axis=1)[:, None]
        return np.exp(np.maximum(log_p, SMALLEST_LOG)), 1.0


def _groups(owner: Array, n_owners: int) -> sparse.csc_array:
    n = len(owner)
    return sparse.csc_array((np.ones(n), owner, np.arange(n + 1)), (n_owners, n))


@dataclass(frozen=True, eq=False)
class SetMatrix(AnnotatorModel):
    """Fitted by variational Bayes or, once its prior has got a fitted strength, by EM."""

    states: Sets
    prior: Diagonal | Centred
    columns: UsedColumns  # of the fit, or of the answers at hand
    variational: bool = True
    strength: float = 1.0
    statistics = (COLUMN,)

    @cached_property
    def _pseudo(self) -> tuple[Array, sparse.csc_array]:
        """Of the columns, then of each annotator's other columns as one; and whose each is."""
        pseudo, total = self.prior.pseudo(self.columns, self.states)
        owner = self.columns.annotator
        n = owner.max(initial=0) + 1
        others = np.maximum(total - _groups(owner, n) @ pseudo, TINY)
        return self.strength * np.vstack([pseudo, others]), _groups(np.append(owner, range(n)), n)

    def m_step(self, counts: Tables, others: Array | None = None) -> tuple[Tables, float]:
        """`others` counts each annotator's answers that lie in none of the columns."""
        (pseudo, groups), used = self._pseudo, counts[COLUMN]
        others = np.zeros_like(pseudo[len(used) :]) if others is None else others
        log_p, penalty = estimate(np.vstack([used, others]), pseudo, self.variational, groups)
        return {COLUMN: log_p[: len(used)]}, penalty

    def with_strength(self, counts: Tables) -> Self:
        """With the prior's strength fitted to the counts."""
        cells = counts[COLUMN] > NEGLIGIBLE
        used, pseudo = counts[COLUMN][cells], self.prior.pseudo(self.columns, self.states)[0][cells]
        owner = self.columns.annotator
        totals = _groups(owner, owner.max() + 1) @ (counts[COLUMN] * cells)
        s = GRID[:, None]
        fit = (gammaln(used + s * pseudo) - gammaln(s * pseudo)).sum(axis=1)
        fit += (gammaln(s) - gammaln(totals[totals > 0] + s)).sum(axis=1)
        return replace(self, variational=False, strength=likeliest_strength(fit))

    def evidence(self, block: Block, counts: Tables) -> Array:
        """The M-step for the block's own columns, with the fit's counts where it has any."""
        columns = UsedColumns.of(block.answers, self.states)
        fitted, known = self.columns, counts[COLUMN]
        n, n_states = columns.annotator.max(initial=0) + 1, known.shape[1]
        stored = pd.Index(fitted.keys).get_indexer(columns.keys)
        used = known[stored] * (stored >= 0)[:, None]
        totals = (_groups(fitted.annotator, max(n, fitted.annotator.max() + 1)) @ known)[:n]
        if self.variational and (idle := ~totals.any(axis=1)).any():  # they get the crowd's counts
            crowd = _groups(fitted.state, n_states + 1) @ known  # the last row, -1, stays empty
            totals[idle] = crowd.sum(axis=0)
            used[idle[columns.annotator]] = crowd[columns.state[idle[columns.annotator]]]
        others = np.maximum(totals - _groups(columns.annotator, n) @ used, 0)
        own = replace(self, columns=columns).m_step({COLUMN: used}, others)[0]
        return block.with_answers(columns.recode(block.answers, n_states)).evidence(own)
