"""The voting baselines."""

from __future__ import annotations

from typing import Any

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data
from crowdsets._engine.priors import FLAT
from crowdsets._engine.protocols import Rates
from crowdsets._engine.statistics import varying
from crowdsets._engine.votes import class_shares, label_shares
from crowdsets._estimators.learning import Renumbering
from crowdsets._estimators.reports import Aggregator
from crowdsets._models.targets import ONE_CLASS, SEVERAL_LABELS
from crowdsets._reports.box_counts import BoxCounts


class _Voting(Aggregator):
    def __init__(self, classes: Any = None) -> None:
        self.classes = classes

    def _count_boxes(self, data: Data, renumber: Renumbering | None = None) -> BoxCounts:
        return BoxCounts.against_vote(data, self._target)

    def _block_belief(self, block: Block) -> Array:
        """The posterior if every annotator had the crowd's rates."""
        rows = block.answers.n_annotators
        crowd = Rates(*(np.repeat(rate[-1:], rows, axis=0) for rate in self._boxes.rates))
        model = self._target.two_rates(FLAT, FLAT, crowd.hit.shape[1] > 1)
        evidence = block.evidence(varying(model.tables_at(crowd)))
        return self._target.posterior(evidence, self._boxes.prevalence)


class CandidateVoting(_Voting):
    """One true class: each answer is one vote, shared equally among its ticks.

    `predict_proba` gives the shares of the vote. An empty answer casts no vote, and an item
    without votes gets even shares. A tie goes to the first class in `classes_`.

    Parameters
    ----------
    classes : list, optional
        The classes, in column order. By default those of the answers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    labels_ : ndarray of shape (n_items,)
        The training items' classes, with gold kept.

    Examples
    --------
    >>> import pandas as pd
    >>> from crowdsets import Annotations
    >>> frame = pd.DataFrame({"item": 1, "annotator": ["A", "B"], "labels": ["cat", "cat|dog"]})
    >>> CandidateVoting().fit_transform(Annotations.from_long(frame))
    array([[0.75, 0.25]])
    """

    _target = ONE_CLASS

    def _block_proba(self, block: Block) -> Array:
        return class_shares(block, "share")


class ApprovalVoting(_Voting):
    """One true class: each tick is one vote.

    `predict_proba` gives the shares of the vote, which are even for an item without ticks. A tie
    goes to the first class in `classes_`. Parameters and attributes are those of
    `CandidateVoting`.
    """

    _target = ONE_CLASS

    def _block_proba(self, block: Block) -> Array:
        return class_shares(block, "one")


class MajorityVoting(_Voting):
    """Several labels: an item gets those that more than half of its answers tick.

    `predict_proba` gives the share of answers that tick each label. Empty answers count, exactly
    half is not enough, and an item without answers gets no label. Parameters and attributes are
    those of `CandidateVoting`, with `labels_` a 0/1 matrix.
    """

    _target = SEVERAL_LABELS

    def _block_proba(self, block: Block) -> Array:
        return label_shares(block)

    def _block_claims(self, block: Block) -> Array:
        return label_shares(block, unseen=0.5)  # a share of 0 would be sure
