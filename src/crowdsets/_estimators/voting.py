"""The voting baselines."""

from __future__ import annotations

from functools import partial
from typing import Any

from crowdsets._core.answers import Array
from crowdsets._core.blocks import Block
from crowdsets._core.vote_score import vote_scores
from crowdsets._core.voting import class_shares, label_shares
from crowdsets._estimators.base import Aggregator


class _Voting(Aggregator):
    def __init__(self, classes: Any = None) -> None:
        self.classes = classes

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-probability of an answer, given the ticks of the item's other answers.

        It is on the scale of the models' `score`, takes the same arguments, and ignores `y`.
        """
        sizes = self._fitted_input(X)._answers.sizes()
        single = not self._multilabel and bool((sizes == 1).all())
        rate = (sizes.sum() + 0.5) / (len(sizes) * len(self.classes_) + 1)
        return self._mean_score(X, sample_weight, partial(vote_scores, rate=rate, single=single))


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
