"""The models for one true class per item."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from crowdsets._aggregation.fitted import Fitted
from crowdsets._annotations.ids import distinct_ids
from crowdsets._engine.answers import Array
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._estimators import parameters as rules
from crowdsets._estimators.model import ModelAggregator, Solver
from crowdsets._estimators.parameters import Pair, one_of, parameter
from crowdsets._fit import one_class
from crowdsets._reports.box_counts import BoxCounts

NAMED_MODEL = one_of("auto", *one_class.ANNOTATOR_MODELS)
OWN_MODEL = rules.Rule(lambda value: isinstance(value, AnnotatorModel), "an annotator model")


@dataclass(kw_only=True, eq=False, repr=False)
class CandidateEM(ModelAggregator, saved_as="candidate_em"):
    """One true class per item, from the sets of classes that annotators thought possible.

    Learns how far to trust each annotator, with no gold and no tuning. Single labels work too.

    Parameters
    ----------
    classes : list, optional
        The classes, in column order. By default those of the answers.
    annotator_model : str or AnnotatorModel, default="auto"
        "rates": each box is ticked on its own, at a hit rate or a false-tick rate. "choice": each
        tick is a choice among the classes, and the size of a set says nothing.
        "rates+confusion" and "choice+confusion" also learn which classes get mistaken for
        which. "subtypes" splits each of two classes into clear and contested items, which absorbs
        annotators who go wrong together. "auto" is one model that moves smoothly between "choice"
        and "rates" as the sizes of sets vary, with confusions from 3 to 60 classes. For a model
        of your own, see `crowdsets.custom`.
    smoothing : "pooled" or float, default="pooled"
        "pooled" learns each rate's prior from the crowd. A number adds that many hits and misses
        to each hit rate and leaves the rest to maximum likelihood; the model is then "rates".
    calibrate : bool, default=True
        Heed who answered an item, count copies once, weigh confidences, soften the probabilities
        as far as annotators err together, and average them with the vote. Gold then corrects the
        result. All of this can change labels. Under a fixed prior only the softening, the vote and
        the gold apply. False gives the plain posterior, with gold held fixed in EM.
    init : {"vote", "random"}, default="vote"
        The first start: the vote itself, or a random draw around it like all further starts.
    stop : {"objective", "relative", "rates"}, default="objective"
        What must change by less than `tol`: the objective per answer, the objective relative to
        itself, or either mean rate relative to itself.
    max_iter : int, default=200
        The most iterations of a start.
    tol : float, default=1e-5
        See `stop`. With 0, exactly `max_iter` iterations run.
    n_init : int, default=1
        The number of starts. The one with the highest objective is kept.
    warm_start : bool, default=False
        Start `fit` from the last solution, in place of `init` and `n_init`, unless the classes or
        the model's parameters changed, or the answers grew over fourfold.
    random_state : int or generator, optional
        Seeds the random starts. The default fit has none.
    n_jobs : int, optional
        Threads; -1 for one per core. The result does not depend on it.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    classes_, annotator_ids_ : ndarray
        The order of the columns and rows of the arrays below.
    labels_ : ndarray of shape (n_items,)
        The training items' classes, with gold kept.
    hit_rate_, false_tick_rate_ : ndarray of shape (n_annotators, n_classes)
    class_prior_ : ndarray of shape (n_classes,)
    annotator_model_ : str
        For "auto", the named model that is nearest to the fitted one.
    n_iter_ : int
    converged_ : bool
    lower_bounds_ : ndarray of shape (n_iter_,)
        The objective after each iteration. Under a fixed prior it is the log-likelihood plus the
        priors' terms, and never falls. Under pooled priors it is the weighted log-likelihood, which
        can fall a little as the priors follow the counts.

    Notes
    -----
    In the candidate-labelling paper, `hit_rate_` is alpha, `false_tick_rate_` is beta,
    `smoothing` is gamma, and `tol` with ``stop="rates"`` is delta.

    Examples
    --------
    >>> from crowdsets.datasets import make_candidate_crowd
    >>> crowd = make_candidate_crowd(400, 7, 10, random_state=0)
    >>> model = CandidateEM().fit(crowd.answers)
    >>> bool((model.predict(crowd.answers) == crowd.truth).mean() > 0.95)
    True
    """

    multilabel = False
    annotator_model: str | AnnotatorModel = parameter("auto", NAMED_MODEL | OWN_MODEL)
    smoothing: str | float = parameter("pooled", one_of("pooled") | rules.NON_NEGATIVE)
    warm_start: bool = parameter(False, rules.FLAG)

    @classmethod
    def from_paper(cls, **params: Any) -> Self:
        """The candidate-labelling paper's procedure, with its equations corrected.

        Smoothing 1, the best of 30 Dirichlet starts around candidate voting, and a stop once a
        mean rate changes by under 5%. It often loses to the defaults. `params` override.
        """
        model: dict[str, Any] = {"annotator_model": "rates", "smoothing": 1.0, "calibrate": False}
        search: dict[str, Any] = {"init": "random", "n_init": 30, "stop": "rates", "tol": 0.05}
        return cls(**{**model, **search, **params})

    @classmethod
    def from_rates(
        cls,
        hit_rate: ArrayLike,
        false_tick_rate: ArrayLike,
        *,
        class_prior: ArrayLike | None = None,
        annotator_ids: Any = None,
        classes: Any = None,
    ) -> Self:
        """A model of annotators whose rates are known, ready to predict without a fit.

        This is the paper's privileged aggregation. Calling `fit` would replace the rates.

        Parameters
        ----------
        hit_rate, false_tick_rate : array-like of shape (n_annotators, n_classes)
            Or (n_annotators,) for one rate per annotator, which needs `classes`.
        class_prior : array-like of shape (n_classes,), optional
            Even by default.
        annotator_ids, classes : list, optional
            Positions by default. An annotator who is not listed gets the mean rates.
        """
        hits = _probabilities("hit_rate", hit_rate)
        if hits.ndim != 2 and (classes is None or hits.ndim != 1):
            raise ValueError(
                f"hit_rate has shape {hits.shape}. Give annotators x classes, or one rate per "
                "annotator together with classes=."
            )
        class_values = distinct_ids(range(hits.shape[1]) if classes is None else classes, "classes")
        ids = range(len(hits)) if annotator_ids is None else annotator_ids
        shape = len(ids := distinct_ids(ids, "annotator_ids")), len(class_values)
        hits = _probabilities("hit_rate", hits, shape)
        false_ticks = _probabilities("false_tick_rate", false_tick_rate, shape)
        even = np.full(shape[1], 1 / shape[1])
        prior = even if class_prior is None else _probabilities("class_prior", class_prior)
        if prior.shape != even.shape or not np.isclose(prior.sum(), 1):
            raise ValueError(f"class_prior must be {shape[1]} numbers that sum to 1; got {prior}.")
        model = cls(classes, annotator_model="rates", calibrate=False)
        known, rates = one_class.known_model(given := Rates(hits, false_ticks), prior)
        boxes = BoxCounts.of_known_rates(given, prior, np.full(len(ids), one_class.KNOWN))
        model.fitted_ = Fitted(class_values, ids, known, boxes, rates, known.predictor.prior)
        return model

    def _solver(self) -> Solver:
        name = self.annotator_model
        if not isinstance(name, str):
            return partial(one_class.fit_own, annotators=name), name.pooled
        if isinstance(self.smoothing, str):
            return partial(one_class.fit_pooled, name=name), True
        if name not in ("auto", "rates"):
            raise ValueError(
                f"smoothing={self.smoothing} applies to annotator_model='rates' only. Use "
                f"smoothing='pooled' with {name!r}."
            )
        return partial(one_class.fit_smoothed, smoothing=self.smoothing), False


def _probabilities(name: str, values: ArrayLike, shape: tuple[int, int] | None = None) -> Array:
    """Numbers from 0 to 1. With `shape`, one per annotator is repeated for each class."""
    array = np.asarray(values, dtype=float)
    if (outside := ~((array >= 0) & (array <= 1))).any():
        raise ValueError(f"{name} holds {array[outside][0]}. Give probabilities from 0 to 1.")
    if shape is None:
        return array
    if array.shape not in (shape, shape[:1]):
        raise ValueError(f"{name} has shape {array.shape}. Give annotators x classes: {shape}.")
    return np.broadcast_to(array.reshape(shape[0], -1), shape)


@dataclass(kw_only=True, eq=False, repr=False)
class IBCC(ModelAggregator, saved_as="ibcc"):
    """Bayesian Dawid-Skene: one true class, and a confusion matrix for each annotator.

    It is meant for single labels. Under the pooled prior it is `CandidateEM`'s default model, with
    a matrix for each annotator however many they and the classes are. Under a fixed prior, a set
    of ticks counts as one answer shared among them.

    Parameters
    ----------
    classes : list, optional
        The classes, in column order. By default those of the answers.
    prior : "pooled", "flat" or (float, float), default="pooled"
        The Dirichlet prior of each row of a matrix. "pooled" learns it from the crowd. A pair
        gives its parameters on and off the diagonal, and "flat" is (1, 1).
    inference : {"map", "variational"}, default="map"
        EM for the posterior mode, which under a flat prior is Dawid and Skene's estimate, or
        variational Bayes, which needs a fixed prior.
    calibrate, init, stop, max_iter, tol, n_init, warm_start, random_state, n_jobs, verbose
        As in `CandidateEM`. Dawid and Skene's own probabilities need ``calibrate=False``.

    Attributes
    ----------
    confusion_matrices_ : ndarray of shape (n_annotators, n_classes, n_classes)
        The other attributes are those of `CandidateEM`.
    """

    multilabel = False
    prior: str | Pair = parameter("pooled", one_of("pooled", "flat") | rules.POSITIVE_PAIR)
    inference: str = parameter("map", one_of("map", "variational"))
    warm_start: bool = parameter(False, rules.FLAG)
    refusals: ClassVar = {
        "offers": "IBCC's matrices take every class to be on offer, but some boxes were not shown. "
        "Use CandidateEM(), or X.drop_offers() to read those boxes as left blank."
    }

    def _solver(self) -> Solver:
        named = {"pooled": None, "flat": (1.0, 1.0)}
        prior = named[self.prior] if isinstance(self.prior, str) else self.prior
        variational = self.inference == "variational"
        if prior is None and variational:
            raise ValueError("inference='variational' needs a fixed prior, such as prior=(4, 1).")
        if prior is not None and not variational and min(prior) < 1:
            raise ValueError(
                f"prior={self.prior!r} has no mode, since a number is below 1. Give numbers from 1 "
                "up, or use inference='variational', which takes it as it is."
            )
        return partial(one_class.fit_matrices, prior=prior, variational=variational), prior is None

    @property
    def confusion_matrices_(self) -> Array:
        """Annotators x true x ticked classes: the chance of each answer."""
        predictor, matrices, c = self._model.predictor, self._model.matrices, len(self.classes_)
        assert matrices is not None
        if predictor.used is None:
            return matrices
        full = np.tile(np.eye(c), (len(matrices), 1, 1))  # nothing is known of an unused class
        full[:, predictor.used] = predictor.widened(matrices, c)
        return full
