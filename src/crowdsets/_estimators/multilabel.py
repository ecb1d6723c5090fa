"""The models for several true labels per item."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.rows import TINY
from crowdsets._estimators.model import ModelAggregator, Solver, plain
from crowdsets._estimators.parameters import COUNT, FLAG, POSITIVE_PAIR, Pair, one_of, parameter
from crowdsets._fit import labels
from crowdsets._gold.forms import as_gold

PAPER: dict[str, Any] = {
    "annotator_model": "symmetric",
    "rate_prior": "by_answers",
    "label_prior": (0.06, 0.84),
    "inference": "mean_field",
    "calibrate": False,
    "stop": "relative",
    "tol": 1e-4,
    "max_iter": 500,
}


@dataclass(kw_only=True, eq=False, repr=False)
class BNC(ModelAggregator, saved_as="bnc"):
    """Several true labels per item, each on its own: `BMMB` with one component.

    Its parameters, less `n_components`, and its attributes are those of `BMMB`.
    """

    multilabel = True
    n_components = cast(Any, 1)  # a parameter only of `BMMB`
    annotator_model: str = parameter("auto", one_of("auto", *labels.ANNOTATOR_MODELS))
    rate_prior: str | Pair = parameter("pooled", one_of("pooled", "by_answers") | POSITIVE_PAIR)
    label_prior: str | Pair = parameter("pooled", one_of("pooled") | POSITIVE_PAIR)
    inference: str = parameter("exact", one_of("exact", "mean_field"))
    warm_start: bool = parameter(False, FLAG)

    @classmethod
    def from_paper(cls, **params: Any) -> Self:
        """The procedure of Wei, Zeng and Yin (2017), with its bound corrected.

        One reliability per annotator and label, their priors, mean-field updates, and a stop once
        the ELBO gains under 0.01%. On real crowds it often loses to voting. `params` override.
        """
        return cls(**(PAPER | params))

    def _solver(self) -> Solver:
        given = self.annotator_model, self.n_components, self.rate_prior, self.label_prior
        chosen: Any = [None if v in ("auto", "pooled") else v for v in map(plain, given)]
        choices = replace(labels.Choices(*chosen), mean_field=self.inference == "mean_field")
        return partial(labels.fit_labels, choices=choices), choices.rate_prior is None

    @property
    def reliability_(self) -> Array:
        """Annotators x labels: the chance of getting a box right, ticked or blank."""
        prior = self.class_prior_
        return prior * self.hit_rate_ + (1 - prior) * (1 - self.false_tick_rate_)

    @property
    def _mixture(self) -> tuple[Array, Array]:
        assert self._model.components
        weights, rates = self._model.components
        return weights, self._model.predictor.widened(rates, len(self.classes_))

    @property
    def n_components_(self) -> int:
        """The number of components; with "auto", of the mixture that has the largest share."""
        return len(self.weights_)

    @property
    def weights_(self) -> Array:
        """The share of items in each component."""
        return self._mixture[0]

    @property
    def components_(self) -> Array:
        """Components x labels: the chance of each label within each component."""
        return self._mixture[1]

    def label_set_proba(self, label_sets: Any) -> Array:
        """The probability that an item, before any answer is seen, has exactly each set of labels.

        Parameters
        ----------
        label_sets : list of sets, or 0/1 array of shape (n_sets, n_classes)

        Returns
        -------
        ndarray of shape (n_sets,)
        """
        if isinstance(label_sets, set | frozenset):
            label_sets = [label_sets]
        n_sets = len(label_sets)
        sets = as_gold(label_sets, np.arange(n_sets), self.classes_, multilabel=True)
        proba = np.full(n_sets, np.nan)
        if sets:
            present, absent = np.log(np.array([self.components_.T, 1 - self.components_.T]) + TINY)
            proba[sets.rows] = np.exp(sets.labels @ present + ~sets.labels @ absent) @ self.weights_
        return proba


@dataclass(eq=False, repr=False)
class BMMB(BNC, saved_as="bmmb"):
    """Several true labels per item, with a mixture for the labels that go together.

    Learns how far to trust each annotator's ticks and blanks, with no gold and no tuning. Copies
    count once, a team's own mix of labels is not held against it, and boxes that were not shown are
    no evidence. The more annotators err together, the nearer the result keeps to the vote.

    Parameters
    ----------
    n_components : "auto" or int, default="auto"
        "auto" averages mixtures of 1, 2, 4, 8 and 16 components by how well they fit a sample,
        once EM has learned the annotators with independent labels. A number is fitted within EM.
    classes : list, optional
        The labels, in column order. By default those of the answers.
    annotator_model : {"auto", "two_rates", "symmetric"}, default="auto"
        A hit rate and a false-tick rate per annotator and label, or one reliability for both.
        "auto" averages the two by their evidence.
    rate_prior : "pooled", "by_answers" or (float, float), default="pooled"
        The Beta prior of getting a box right. "pooled" learns it from the crowd. "by_answers" is
        (12, 1) under two answers per item, (6, 1) under four, and (4, 1) from there on. Only
        "pooled" allows for teams and copies in the fit.
    label_prior : "pooled" or (float, float), default="pooled"
        The Beta prior of a label within a component. "pooled" centres it on the label's overall
        frequency.
    inference : {"exact", "mean_field"}, default="exact"
        EM with the exact posterior of each item, where a prior's two numbers are added to the
        counts, or mean-field variational Bayes.
    calibrate, init, stop, max_iter, tol, n_init, warm_start, random_state, n_jobs, verbose
        As in `CandidateEM`. The start "vote" makes components by splitting, with no randomness.

    Attributes
    ----------
    classes_, annotator_ids_ : ndarray
        The order of the columns and rows of the arrays below.
    labels_ : ndarray of shape (n_items, n_classes)
        The training items' labels as 0 and 1, with gold kept.
    hit_rate_, false_tick_rate_, reliability_ : ndarray of shape (n_annotators, n_classes)
    class_prior_ : ndarray of shape (n_classes,)
    n_components_ : int
    weights_ : ndarray of shape (n_components,)
    components_ : ndarray of shape (n_components, n_classes)
        These three describe the mixture with the largest share of the average.
    annotator_model_ : str
        The annotator model with the larger share.
    n_iter_ : int
    converged_ : bool
    lower_bounds_ : ndarray of shape (n_iter_,)
        The objective after each iteration, as in `CandidateEM`; with mean-field updates, the ELBO.
    threshold_ : float
        The probability above which `predict` gives a label: 0.5, unless gold has lowered it.

    Notes
    -----
    In Wei, Zeng and Yin (2017), `reliability_` is Psi, `components_` is tau, `weights_` is pi,
    `rate_prior` is (a, b), `label_prior` is (alpha, beta), and `label_set_proba` is equation 15.

    Examples
    --------
    >>> from crowdsets.datasets import make_multilabel_crowd
    >>> crowd = make_multilabel_crowd(300, 30, 6, answers_per_item=5, random_state=0)
    >>> BMMB().fit_predict(crowd.answers).shape
    (300, 6)
    """

    n_components: int | str = parameter("auto", one_of("auto") | COUNT)
    classes: Any = field(default=None, kw_only=True)

    @classmethod
    def from_paper(cls, **params: Any) -> Self:
        """The paper's procedure, as in `BNC.from_paper`, with six random components to start.

        `params` override.
        """
        start: dict[str, Any] = {"n_components": 6, "init": "random"}
        return cls(**(PAPER | start | params))
