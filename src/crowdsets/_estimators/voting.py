"""The voting baselines."""

from dataclasses import dataclass
from typing import Any, ClassVar

from crowdsets._aggregation.plan import Plan
from crowdsets._estimators.base import Aggregator
from crowdsets._models.targets import ONE_CLASS, SEVERAL_LABELS


@dataclass(eq=False, repr=False)
class _Voting(Aggregator):
    multilabel = False
    _weighting: ClassVar[str] = "one"
    classes: Any = None

    def _plan(self) -> Plan:
        target = SEVERAL_LABELS if self.multilabel else ONE_CLASS
        return Plan(type(self).__name__, target, self._weighting, resumes=False)


class CandidateVoting(_Voting, saved_as="candidate_voting"):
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

    _weighting = "share"


class ApprovalVoting(_Voting, saved_as="approval_voting"):
    """One true class: each tick is one vote.

    `predict_proba` gives the shares of the vote, which are even for an item without ticks. A tie
    goes to the first class in `classes_`. Parameters and attributes are those of
    `CandidateVoting`.
    """


class MajorityVoting(_Voting, saved_as="majority_voting"):
    """Several labels: an item gets those that more than half of its answers tick.

    `predict_proba` gives the share of answers that tick each label. Empty answers count, exactly
    half is not enough, and an item without answers gets no label. Parameters and attributes are
    those of `CandidateVoting`, with `labels_` a 0/1 matrix.
    """

    multilabel = True
