"""The voting baselines."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from crowdsets._core.blocks import Block, Data
from crowdsets._core.census import Census
from crowdsets._core.vote_score import vote_scores
from crowdsets._core.voting import class_shares, label_shares
from crowdsets._engine.answers import Array
from crowdsets._estimators.base import Aggregator


class _Voting(Aggregator):
    def __init__(self, classes: Any = None) -> None:
        self.classes = classes

    def _scorer(self, data: Data) -> Callable[[Block], Array]:
        census = Census.of(data)
        single = not self._multilabel and census.by_size[1] == census.n_answers
        rate = (census.by_class.sum() + 0.5) / (census.n_answers * census.n_classes + 1)
        return partial(vote_scores, rate=rate, single=single)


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

    _multilabel = False

    def _block_proba(self, block: Block) -> Array:
        return class_shares(block, "share")


class ApprovalVoting(_Voting):
    """One true class: each tick is one vote.

    `predict_proba` gives the shares of the vote, which are even for an item without ticks. A tie
    goes to the first class in `classes_`. Parameters and attributes are those of
    `CandidateVoting`.
    """

    _multilabel = False

    def _block_proba(self, block: Block) -> Array:
        return class_shares(block, "one")


class MajorityVoting(_Voting):
    """Several labels: an item gets those that more than half of its answers tick.

    `predict_proba` gives the share of answers that tick each label. Empty answers count, exactly
    half is not enough, and an item without answers gets no label. Parameters and attributes are
    those of `CandidateVoting`, with `labels_` a 0/1 matrix.
    """

    _multilabel = True

    def _block_proba(self, block: Block) -> Array:
        return label_shares(block)
