"""The tables and numbers that predict. Nothing here reads a chosen constant."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Protocol

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.rows import TINY, row_sums
from crowdsets._engine.statistics import Tables
from crowdsets._engine.votes import class_shares, label_shares, only_possible
from crowdsets._fit.vote import Vote
from crowdsets._fit.weights import AnswerWeights
from crowdsets._fit.who_answered import PriorShift
from crowdsets._models.annotators.set_matrix import SetMatrix
from crowdsets._models.targets import Target
from crowdsets._models.truths import TruthModel


class Calibration(Protocol):
    """From a model's scores to the probabilities that are given. Blocks carry their weights."""

    vote_share: float

    def damping(self, block: Block) -> Array | None:
        """Items x (columns or 1): a factor on the evidence."""
        return None

    def temper(self, block: Block) -> Array | None:
        """Items x (columns or 1): a factor on the scores."""

    def vote(self, block: Block) -> Array:
        """The probabilities that get the share `vote_share`."""


@dataclass(frozen=True, eq=False)
class Member:
    """A truth model and its evidence. The tables have a last row for newcomers."""

    truth: TruthModel
    tables: Tables
    matrix: SetMatrix | None = None  # with it, `tables` are the counts of its columns

    def evidence(self, block: Block) -> Array:
        if self.matrix:
            return self.matrix.evidence(block, self.tables)
        return block.evidence(self.tables)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Its members' probabilities add: each decides some of the labels, or one decides all."""

    target: Target
    members: tuple[Member, ...]
    vote: Vote  # over all classes
    used: Array | None = None  # the classes that the rest is about, if some were never ticked
    weights: AnswerWeights = field(default_factory=AnswerWeights)
    shift: PriorShift | None = None
    calibration: Calibration | None = None

    def widened(self, by_used: Array, n_classes: int) -> Array:
        """Values on the last axis for all classes: 0 for those that were never ticked."""
        if self.used is None:
            return by_used
        values = np.zeros((*by_used.shape[:-1], n_classes))
        values[..., self.used] = by_used
        return values

    @property
    def prior(self) -> Array:
        """Of the used classes."""
        return reduce(np.add, (member.truth.prior for member in self.members))

    def evidence(self, member: Member, view: Block) -> Array:
        """All that a weighted block of the used classes says beside the member's prior."""
        evidence = member.evidence(view)
        if self.calibration and (damping := self.calibration.damping(view)) is not None:
            evidence *= damping
        if self.shift:
            evidence += member.truth.to_states(self.shift(view, self.target.multilabel))
        return evidence

    def on_view(self, view: Block, calibration: Calibration | None = None) -> Array:
        """Items x columns, for a weighted block of the used classes."""
        matrix = self.members[0].matrix
        if matrix and len(pieces := view.pieces(matrix.states.members.shape[0])) > 1:
            return np.concatenate([self._on_piece(piece, calibration) for piece in pieces])
        return self._on_piece(view, calibration)

    def _on_piece(self, view: Block, calibration: Calibration | None) -> Array:
        each = (member.truth.scores(self.evidence(member, view), view) for member in self.members)
        scores = view.cached_array("scores", self, lambda: list(each))
        temper = calibration.temper(view) if calibration else None
        parts = (
            member.truth.proba(own.copy() if temper is None else own * temper, view)
            for member, own in zip(self.members, scores, strict=True)
        )
        proba = reduce(np.add, parts)
        if calibration:
            change = calibration.vote(view)
            change -= proba
            cast = view.shown() if self.target.multilabel else view.n_answers[:, None]
            proba += np.multiply(change, calibration.vote_share * (cast > 1e-9), out=change)
        return proba

    def view(self, block: Block) -> Block:
        """The block as the members see it, before it is made compact and weighted."""
        return block.knowing() if self.used is None else block.knowing().of_classes(self.used)

    def _predict(self, block: Block, calibration: Calibration | None) -> Array:
        view = self.weights(self.target.compact(self.view(block)))
        proba = view.expanded(self.on_view(view, calibration))
        return proba if self.used is None else self._with_unused(proba, block.knowing())

    def _with_unused(self, proba: Array, block: Block) -> Array:
        """A class that the fit never saw ticked is left to the vote, in full once it has a tick."""
        assert self.calibration
        unused = self.vote(block)
        share = self.calibration.vote_share * (block.shown() > 0.5)
        unused *= np.where(block.votes() > 0.5, 1, share)
        unused[:, self.used] = 0
        proba = self.widened(proba, block.shape[1])
        if self.target.multilabel:
            return proba + unused
        proba = only_possible(proba * (1 - row_sums(unused))[:, None] + unused + TINY, block)
        return np.divide(proba, row_sums(proba)[:, None], out=proba)

    def posterior(self, block: Block) -> Array:
        """The members' own probabilities for a block's items, from their answers alone."""
        return self._predict(block, None)

    def proba(self, block: Block) -> Array:
        """The same, as far as it is to be believed."""
        return self._predict(block, self.calibration)


@dataclass(frozen=True, eq=False)
class Voting:
    """The baselines: an item's shares of the vote."""

    target: Target
    weighting: str  # of an answer's ticks, for one class
    vote: Vote

    def proba(self, block: Block) -> Array:
        if self.target.multilabel:
            return label_shares(block)
        return class_shares(block, self.weighting)
