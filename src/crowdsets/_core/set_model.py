"""A fitted model whose labels are decided in groups, each by a matrix over its sets."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from crowdsets._core.blocks import Block
from crowdsets._core.loop import varying
from crowdsets._core.model import Model, Predictor
from crowdsets._core.set_matrices import Group
from crowdsets._engine.answers import Answers, Array

CHUNK_CELLS = 2**20  # answers x states handled at once


@dataclass(frozen=True, eq=False)
class Groups:
    """Independent groups that hold every label once."""

    each: tuple[Group, ...]
    rows: Array  # each annotator's row in the matrices: the last for those who gave no answer

    def _pieces(self, block: Block) -> Iterator[tuple[slice, Group, Answers, sparse.csc_array]]:
        """Runs of items, once for each group, with their tick matrix."""
        whole = replace(block.answers, annotator=self.rows[block.answers.annotator])
        step = max(CHUNK_CELLS // max(max(g.states.members.shape) for g in self.each), 1)
        load = whole.item_ptr[:-1] + np.arange(whole.n_items)
        starts = np.unique(load // step, return_index=True)[1]
        for start, stop in zip(starts, [*starts[1:], whole.n_items], strict=False):
            answers = whole.span(start, stop)
            ticks = answers.tick_matrix().tocsc()
            for group in self.each:
                yield slice(start, stop), group, answers, ticks

    def proba(self, block: Block) -> Array:
        """Items x labels: the summed posterior of the sets that hold the label."""
        proba = np.empty(block.shape)
        for rows, group, answers, ticks in self._pieces(block):
            proba[rows, group.labels] = group.posterior(answers, ticks) @ group.states.members
        return np.minimum(proba, 1, out=proba)

    def item_scores(self, block: Block) -> Array:
        """As `held_out.item_scores`, without the temperature."""
        scores = np.zeros(block.shape[0])
        for rows, group, answers, ticks in self._pieces(block):
            forecasts = group.forecasts(answers, ticks)
            scores[rows] += np.bincount(answers.items(), forecasts, answers.n_items)
        return scores

    def prior(self) -> Array:
        """The probability of each label."""
        prior = np.empty(sum(len(group.labels) for group in self.each))
        for group in self.each:
            prior[group.labels] = group.truth.prior @ group.states.members
        return prior


@dataclass(frozen=True, eq=False)
class SetPredictor(Predictor):
    groups: Groups

    def posterior(self, block: Block) -> Array:
        return self.groups.proba(block)


@dataclass(frozen=True, eq=False)
class SetModel(Model):
    """The groups predict. The other fields sum them up label by label, for people to read."""

    groups: Groups = None  # type: ignore[assignment]

    @cached_property
    def predictor(self) -> SetPredictor:
        tables = varying(self.tables(self.parts))
        return SetPredictor(tables, self.truth, self.temperature, self.groups)
