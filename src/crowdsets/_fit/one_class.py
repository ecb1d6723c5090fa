"""Fitting one true class per item: the annotator models by name."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse

from crowdsets._engine.answers import Array
from crowdsets._engine.priors import FLAT, GUARD, Fixed
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic, varying
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import dirichlet_start
from crowdsets._fit.crowd import Crowd, History, Solution
from crowdsets._fit.loop import Iterate
from crowdsets._fit.method import Model
from crowdsets._fit.predictor import Member, Predictor
from crowdsets._fit.vote import Vote
from crowdsets._models.annotators.boxes import (
    CROWD_PAIR,
    PAIR,
    Boxes,
    CrowdConfusions,
    OwnConfusions,
    pooled_priors,
)
from crowdsets._models.annotators.matrix import Matrix
from crowdsets._models.annotators.rate import TwoRates
from crowdsets._models.constants import MAX_CONFUSED
from crowdsets._models.targets import ONE_CLASS
from crowdsets._models.truths.categorical import Categorical
from crowdsets._models.truths.states import ClearOrContested

ANNOTATOR_MODELS = "rates", "choice", "rates+confusion", "choice+confusion", "subtypes"
SUBTYPE_PRIOR = 4.0  # right answers for each wrong one that a sub-type is expected to get
KNOWN = 1e9  # answers' worth of counts that stand for a rate known exactly


def _converge(crowd: Crowd, annotators: AnnotatorModel, truth: Categorical | None) -> Iterate:
    truth = truth or Categorical(np.full(crowd.summary.n_classes, 0.5), by_options=True)

    def random(seed: int) -> Iterate:
        return crowd.begin(annotators, truth, partial(dirichlet_start, seed=seed))

    first = partial(crowd.begin, annotators, truth)
    return crowd.search.converge(crowd.data, crowd.batch, first, random)


def fit_own(crowd: Crowd, annotators: AnnotatorModel) -> Solution:
    """An annotator model of the user's."""
    truth = None if annotators.pooled else Categorical(np.ones(crowd.summary.n_classes))
    return crowd.solution(type(annotators).__name__, _converge(crowd, annotators, truth))


def _subtypes(crowd: Crowd) -> Iterate:
    if (c := len(crowd.classes)) != 2:
        raise ValueError(
            f"annotator_model='subtypes' is for two classes, not {c}: with "
            "more, the sub-types take over what the classes mean. Use 'auto'."
        )
    states = ClearOrContested(sparse.csr_array(np.tile(np.eye(2), (2, 1))), np.arange(2))
    pseudo = np.where(states.members.toarray().T, SUBTYPE_PRIOR, 1.0)[:, None, :]
    # Sharing an answer among its ticks weakens it, so the mean size is the likelihood's power.
    matrix = Matrix(pseudo, True, crowd.summary.mean_size)
    return _converge(crowd, matrix, Categorical(np.ones(4), states=states))


def fit_pooled(crowd: Crowd, name: str) -> Solution:
    """The default, "auto", or another of the `ANNOTATOR_MODELS`."""
    c, per_class = crowd.summary.n_classes, crowd.per_class
    if name == "subtypes":
        return crowd.solution(name, _subtypes(crowd))
    if name == "rates":
        hit, false = pooled_priors(c)
        rates = TwoRates.for_one_class(hit, false, per_class)
        return crowd.solution(name, _converge(crowd, rates, None))
    freedom = crowd.freedom if name == "auto" else float(name.startswith("rates"))
    boxes = Boxes(crowd.two_rates(per_class), freedom)
    if name != "choice" and per_class and 2 < c <= MAX_CONFUSED:
        own = CROWD_PAIR not in crowd.history and (PAIR in crowd.history or crowd.affords(c * c))
        boxes = replace(boxes, confusions=OwnConfusions(freedom) if own else CrowdConfusions())
    if name == "auto":
        name = ("rates" if freedom > 0.5 else "choice") + "+confusion" * bool(boxes.confusions)
    return crowd.solution(name, _converge(crowd, boxes, None))


def fit_smoothed(crowd: Crowd, smoothing: float) -> Solution:
    """The candidate paper's estimates: maximum likelihood, with the hit rates smoothed."""
    c = crowd.summary.n_classes
    crowd.summary.require(c, "rates per annotator and class")
    rates = TwoRates.for_one_class(Fixed.beta(smoothing, smoothing), FLAT, True)
    return crowd.solution("rates", _converge(crowd, rates, Categorical(np.full(c, GUARD))))


def fit_matrices(crowd: Crowd, prior: tuple[float, float] | None, variational: bool) -> Solution:
    """A confusion matrix per annotator, under a pooled or a (diagonal, other) Dirichlet prior."""
    summary, c = crowd.summary, crowd.summary.n_classes
    summary.require(c * c, "a confusion matrix per annotator")
    if prior is None:
        own = OwnConfusions(crowd.freedom) if c > 2 else None
        boxes = Boxes(crowd.two_rates(True), crowd.freedom, own)
        end = _converge(crowd, boxes, None)
        fitted, counts = cast(Boxes, end.annotators), end.used or {}
        hit, false = fitted.rates(counts)
        rates = false[:, :, None]
        if isinstance(fitted.confusions, OwnConfusions):
            rates = fitted.confusions.rates(counts, false)
        matrices = np.where(np.eye(c, dtype=bool), hit[:, :, None], rates.swapaxes(1, 2))
        matrices /= matrices.sum(axis=2, keepdims=True)
    else:
        # The mode of a Dirichlet has one pseudo-count fewer than its parameters.
        pseudo = np.where(np.eye(c, dtype=bool), *prior)[:, None, :] - (not variational)
        matrix = Matrix(np.maximum(pseudo, GUARD), variational, summary.mean_size)
        end = _converge(crowd, matrix, Categorical(np.full(c, variational or GUARD), variational))
        counts = matrix.with_newcomer(end.used or {}, summary.by_annotator > 0)
        matrices = matrix.matrices(counts)[:-1]
    return crowd.solution("matrix", end)._replace(matrices=matrices)


def known_model(rates: Rates, class_prior: Array) -> tuple[Model, Rates]:
    """The model with these annotators x classes rates, and the rates with a newcomer's."""
    m, c = rates.hit.shape
    counts: dict[Any, Array] = {
        Statistic("shown"): np.full((m, c), KNOWN),
        Statistic("answer", "boxes"): np.full((m, c), KNOWN * c),
        Statistic("tick"): KNOWN * rates.hit,
        Statistic("answer", "size"): KNOWN * (rates.hit + (c - 1) * rates.false_tick),
        "states": KNOWN * class_prior,
    }
    annotators = TwoRates.for_one_class(FLAT, FLAT, True)
    own = annotators.with_newcomer(counts, np.ones(m, dtype=bool))
    truth = Categorical(np.full(c, GUARD)).m_step(counts)
    member = Member(truth, varying(annotators.m_step(own)[0]))
    nothing = Summary(0, np.zeros(3), *(np.zeros(size, dtype=int) for size in (m, c, c, c + 1)))
    predictor = Predictor(ONE_CLASS, (member,), Vote(1.0, None))
    return Model(predictor, History(nothing, counts, {}), "rates"), annotators.rates(own)
