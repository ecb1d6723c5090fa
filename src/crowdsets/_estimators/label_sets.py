"""The multi-label paper's baselines: confusion matrices whose classes are sets of labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from crowdsets._annotations import positions
from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Array
from crowdsets._estimators.model import ModelAggregator, Solver
from crowdsets._estimators.multilabel import PAPER
from crowdsets._estimators.parameters import POSITIVE_PAIR, Pair, Rule, one_of, parameter
from crowdsets._fit import label_groups
from crowdsets._fit.crowd import Crowd
from crowdsets._models.annotators.set_matrix import Diagonal
from crowdsets._models.truths.categorical import Categorical
from crowdsets._models.truths.states import Sets


def _are_pairs(pairs: Any) -> bool:
    kinds = list, tuple, np.ndarray
    return isinstance(pairs, kinds) and all(isinstance(p, kinds) and len(p) == 2 for p in pairs)


@dataclass(kw_only=True, eq=False, repr=False)
class _SetIBCC(ModelAggregator):
    multilabel = True
    prior: str | Pair = parameter("pooled", one_of("pooled") | POSITIVE_PAIR)
    refusals: ClassVar = {
        what: f"The answers have {noun}, which matrices over sets of labels cannot hold. Use "
        f"BMMB(), or X.drop_{what}() to go without them."
        for what, noun in {"offers": "offers", "confidence": "confidences"}.items()
    }

    @classmethod
    def from_paper(cls, **params: Any) -> Self:
        """Plain iBCC, the baseline of Wei, Zeng and Yin (2017), with their stopping rule.

        They give no prior for it, so it gets their reliability prior, (4, 1). `params` override.
        """
        search = {name: PAPER[name] for name in ("calibrate", "stop", "tol", "max_iter")}
        return cls(**{"prior": (4.0, 1.0), **search, **params})

    @property
    def partial_fit(self) -> Any:
        """Not available: later batches would bring other sets."""
        raise AttributeError(
            f"{type(self).__name__} has no partial_fit: it needs all answers at once. Use BMMB()."
        )

    def _pairs(self, crowd: Crowd) -> list[list[int]] | None:
        return None

    def _solver(self) -> Solver:
        fixed = None if isinstance(self.prior, str) else Diagonal(*self.prior)
        return lambda crowd: label_groups.fit_sets(crowd, self._pairs(crowd), fixed), False

    def _groups(self) -> list[tuple[Sets, Array]]:
        """The sets of labels that each member decides among, and their prior."""
        truths = [cast(Categorical, member.truth) for member in self._model.predictor.members]
        return [(cast(Sets, truth.states), truth.state_prior) for truth in truths]


class PowersetIBCC(_SetIBCC, saved_as="powerset_ibcc"):
    """Several true labels per item, with each whole set of labels as one class.

    Each annotator has a confusion matrix over the sets that occur in the training answers, and
    only those can be true. More than 4,096 are refused. It is a baseline: prefer `BMMB`.

    Parameters
    ----------
    classes : list, optional
        The labels, in column order. By default those of the answers.
    prior : "pooled" or (float, float), default="pooled"
        The Dirichlet prior of each row of a matrix. "pooled" centres it on the annotator's rates
        in `BNC` and learns its strength, so that any set, even a new one, speaks for the sets
        like it. A pair (right, wrong) gives `wrong` to each wrong set and `right` times their
        number to the true set, and the fit is then variational Bayes.
    calibrate, init, stop, max_iter, tol, n_init, random_state, n_jobs, verbose
        As in `CandidateEM`.

    Attributes
    ----------
    label_sets_ : ndarray of shape (n_sets, n_classes)
        The sets that can be true, as 0 and 1, likeliest first.
    label_set_prior_ : ndarray of shape (n_sets,)
    hit_rate_, false_tick_rate_ : ndarray of shape (n_annotators, n_classes)
        The matrices summed up label by label.
    classes_, annotator_ids_, labels_, class_prior_, n_iter_, converged_, lower_bounds_
        As in `BMMB`.

    Examples
    --------
    >>> from crowdsets.datasets import make_multilabel_crowd
    >>> crowd = make_multilabel_crowd(300, 30, 3, answers_per_item=5, random_state=0)
    >>> PowersetIBCC().fit(crowd.answers).label_sets_.shape
    (8, 3)
    """

    @property
    def label_set_prior_(self) -> Array:
        """The probability of each of `label_sets_` before any answer is seen."""
        return np.sort(self._groups()[0][1])[::-1]

    @property
    def label_sets_(self) -> Array:
        """The sets that can be true, as 0 and 1, likeliest first."""
        states, prior = self._groups()[0]
        return states.members[np.argsort(-prior)].toarray().astype(int)


@dataclass(kw_only=True, eq=False, repr=False)
class PairwiseIBCC(_SetIBCC, saved_as="pairwise_ibcc"):
    """Several true labels per item, decided two at a time.

    The labels are split into pairs, and each annotator has a 4 x 4 confusion matrix for each pair.
    A label without a partner gets a 2 x 2 one. It is a baseline: prefer `BMMB`.

    Parameters
    ----------
    classes : list, optional
        The labels, in column order. By default those of the answers.
    pairs : "auto" or list of (label, label), default="auto"
        "auto" repeatedly pairs the two free labels whose votes have most mutual information,
        since pairing keeps just that part of the labels' dependence.
    prior, calibrate, init, stop, max_iter, tol, n_init, random_state, n_jobs, verbose
        As in `PowersetIBCC`. Each pair is fitted, and restarted, on its own.

    Attributes
    ----------
    pairs_ : list of (label, label)
        The other attributes are those of `PowersetIBCC`, less its two on sets.

    Examples
    --------
    >>> from crowdsets.datasets import make_multilabel_crowd
    >>> crowd = make_multilabel_crowd(300, 30, 4, answers_per_item=5, random_state=0)
    >>> PairwiseIBCC(pairs=[(0, 2)]).fit(crowd.answers).pairs_
    [(0, 2)]
    """

    pairs: Any = parameter("auto", one_of("auto") | Rule(_are_pairs, "a list of pairs of labels"))

    def _pairs(self, crowd: Crowd) -> list[list[int]]:
        label_groups.check_pairs(crowd.summary)
        if isinstance(self.pairs, str):
            return label_groups.pair_labels(crowd.data)
        labels = [label for pair in self.pairs for label in pair]
        codes = positions(labels, crowd.classes)
        wrong = [v for v, c in zip(labels, codes, strict=True) if c < 0 or (codes == c).sum() > 1]
        if wrong:
            raise ValueError(
                f"pairs cannot hold {shown(dict.fromkeys(wrong))}. Use each of the labels "
                f"({shown(crowd.classes)}) at most once."
            )
        return codes.reshape(-1, 2).tolist()

    @property
    def pairs_(self) -> list[tuple[Any, ...]]:
        """The labels that are decided together."""
        labels = (self.classes_[states.scope].tolist() for states, _ in self._groups())
        return [tuple(pair) for pair in labels if len(pair) == 2]
