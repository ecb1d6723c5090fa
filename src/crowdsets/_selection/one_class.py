"""Fitting one true class per item: the annotator models by name, and how each is fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.data import Data
from crowdsets._engine.loop import Iterate
from crowdsets._engine.priors import FLAT, GUARD, Fixed, Pooled
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import class_shares, dirichlet_start
from crowdsets._models.annotators.choice import choice
from crowdsets._models.annotators.confusion import Confusion
from crowdsets._models.annotators.habits import Habits
from crowdsets._models.annotators.matrix import Matrix, PooledMatrix
from crowdsets._models.annotators.mistakes import Mistakes
from crowdsets._models.annotators.product import Product
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.defaults import BELIEF, GUESS
from crowdsets._models.model import Model
from crowdsets._models.targets import ONE_CLASS
from crowdsets._models.truths.categorical import Categorical
from crowdsets._models.truths.states import ClearOrContested
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.learning import learn
from crowdsets._selection.procedure import Procedure
from crowdsets._selection.recipes.one_class import ClassRecipe

MAX_CONFUSED_CLASSES = 512  # a limit on time and memory: the crowd's table is classes x classes
FEW_CELLS = 2**16  # a limit on time: more cells of own confusions need four answers each
SUBTYPE_PRIOR = 4.0  # right answers for each wrong one that a sub-type is expected to get
KNOWN = 1e9  # answers' worth of counts that stand for a rate known exactly


class Named(NamedTuple):
    """An annotator model to fit, and the truth model if it needs one of its own."""

    name: str
    annotators: AnnotatorModel
    truth: Categorical | None = None


def _priors(summary: Summary) -> tuple[Pooled, Pooled]:
    chance = summary.tick_rate
    guesses = chance + GUESS * (1 - chance), (1 - GUESS) * chance
    return Pooled(guesses[0], BELIEF, BELIEF), Pooled(guesses[1], BELIEF, BELIEF)


def _rates(summary: Summary) -> TwoRates:
    return TwoRates.for_one_class(*_priors(summary), summary.affords(4 * summary.n_classes))


def _choice(summary: Summary) -> AnnotatorModel:
    c = summary.n_classes
    return choice(
        max(round(summary.boxes_per_answer), 1), _priors(summary)[0], summary.affords(4 * c)
    )


def _confused(base: AnnotatorModel, summary: Summary, weighting: str) -> AnnotatorModel:
    """Hidden boxes would pass for a pattern of confusion, so then there is none."""
    if summary.n_classes < 3 or summary.n_hidden:
        return base
    personal = summary.affords(summary.n_classes**2, answers_per_cell=4)
    return Product((base, Product((Confusion(personal, weighting),), BELIEF)))


def _subtypes(summary: Summary) -> tuple[AnnotatorModel, Categorical]:
    if summary.n_classes != 2:
        raise ValueError(
            f"annotator_model='subtypes' is for two classes, not {summary.n_classes}: with "
            "more, the sub-types take over what the classes mean. Use 'auto'."
        )
    states = ClearOrContested.of(2)
    pseudo = np.where(states.members.toarray().T, SUBTYPE_PRIOR, 1.0)[:, None, :]
    return Matrix(pseudo, True, summary.mean_size), Categorical(np.ones(4), states=states)


# Sharing an answer among its ticks weakens it, so those models have the mean size as a power.
ANNOTATOR_MODELS: dict[str, Callable[[Summary], tuple[AnnotatorModel, Categorical | None]]] = {
    "rates": lambda s: (_rates(s), None),
    "choice": lambda s: (Product((_choice(s),), s.mean_size), None),
    "rates+confusion": lambda s: (_confused(_rates(s), s, "one"), None),
    "choice+confusion": lambda s: (
        Product((_confused(_choice(s), s, "share"),), s.mean_size),
        None,
    ),
    "subtypes": _subtypes,
}


def _habits(recipe: ClassRecipe) -> Habits:
    summary, free, sample = recipe.summary, recipe.free, recipe.procedure.sample
    priors, c = _priors(summary), summary.n_classes
    by_truth = _rates(summary).factors[1] if free > 1e-3 and recipe.per_class else None
    confused = 2 < c <= MAX_CONFUSED_CLASSES and recipe.per_class and not summary.n_hidden
    out = sample.ruled_out()
    n_options = c if out is None else (~out).sum() / len(out)
    by_box = TwoRates.for_labels(*priors, recipe.per_class)
    personal = len(summary.by_annotator) * c**2 <= max(FEW_CELLS, summary.n_answers / 4)
    mistakes = Mistakes(personal) if confused else None
    return Habits(by_box, by_truth, free, n_options, mistakes)


def _settled(recipe: ClassRecipe, name: str, learned: Iterate) -> Fitted:
    truth = recipe.held_truth(recipe.procedure.sample.shape[0])
    if recipe.own_truth:
        truth = replace(recipe.own_truth, pseudo=learned.counts["states"] + 1).m_step({"states": 0})
    learned = replace(learned, annotators=learned.annotators.learned(learned.counts))
    return recipe.fitted(name, learned, recipe.settle(learned, truth))


def fit_default(procedure: Procedure) -> Fitted:
    """One model that moves smoothly between the named ones, and is called after the nearest."""
    recipe = ClassRecipe(procedure)
    habits = _habits(recipe.tally())
    name = ("rates" if habits.free > 0.5 else "choice") + "+confusion" * bool(habits.mistakes)
    return _settled(recipe, name, learn(recipe, habits))


def absorb_pooled(procedure: Procedure, before: Fitted) -> Fitted:
    """A pooled fit with a batch added, whose annotators are numbered as in the result."""
    recipe, (model,) = ClassRecipe(procedure, before), before.members
    if len(model.counts["states"]) != len(before.prior):
        recipe.own_truth = replace(
            cast(Categorical, model.truth), pseudo=np.ones(len(model.counts["states"]))
        )
    return _settled(recipe, before.name, learn(recipe.tally(), model.annotators))


def _converge(procedure: Procedure, first: Iterate, unmerged: Data) -> Iterate:
    """A random start draws for each item, so it needs the data with equal items `unmerged`."""

    def random(seed: int) -> Iterate:
        guess = partial(dirichlet_start, seed=seed)
        return loop.begin(unmerged, first.annotators, first.truth, guess)

    return procedure.converge(first, random)


def fit_pooled(procedure: Procedure, named: Named) -> Fitted:
    """Learn the priors from the crowd, then run EM on all the data."""
    recipe = ClassRecipe(procedure)
    recipe.own_truth = named.truth
    learned = learn(recipe.tally(), named.annotators)
    rest, truth = (
        recipe.likelihood_data(),
        named.truth or recipe.held_truth(procedure.summary.n_items),
    )
    guess = partial(
        loop.posterior, tables=learned.annotators.m_step(learned.counts)[0], truth=learned.truth
    )
    first = loop.begin(rest.data, learned.annotators, truth, guess)
    return recipe.fitted(named.name, learned, _converge(rest, first, rest.data))


def fit_fixed(procedure: Procedure, named: Named) -> Fitted:
    """Plain EM or variational Bayes. Any calibration is the default's, on the sample."""
    settings, truth = (
        procedure.settings,
        named.truth or Categorical(np.ones(procedure.summary.n_classes)),
    )
    plain = procedure.on(procedure.compact())
    first = Iterate(named.annotators, truth, {})
    if settings.from_vote:
        first = loop.begin(plain.data, named.annotators, truth, class_shares)
    end = _converge(plain, first, procedure.compact(merge=False))
    fitted = Fitted(named.name, ONE_CLASS, (procedure.model(end),), end.bounds, end.converged)
    return (
        fitted.calibrated_as(fit_default(procedure.on_sample())) if settings.calibrate else fitted
    )


def smoothed_rates(summary: Summary, smoothing: float) -> Named:
    """The candidate paper's estimates: maximum likelihood, with the hit rates smoothed."""
    summary.require(summary.n_classes, "rates per annotator and class")
    rates = TwoRates.for_one_class(Fixed.beta(smoothing, smoothing), FLAT, True)
    return Named("rates", rates, Categorical(np.full(summary.n_classes, GUARD)))


def matrices(summary: Summary, prior: tuple[float, float] | None, variational: bool) -> Named:
    """A confusion matrix per annotator, under a pooled or a (diagonal, other) Dirichlet prior."""
    c = summary.n_classes
    summary.require(c * c, "a confusion matrix per annotator")
    if prior is None:
        factors = (_choice(summary), *[Confusion(True, "share")] * (c > 2))
        return Named("matrix", PooledMatrix(factors, summary.mean_size))
    # The mode of a Dirichlet has one pseudo-count fewer than its parameters.
    pseudo = np.where(np.eye(c, dtype=bool), *prior)[:, None, :] - (not variational)
    matrix = Matrix(np.maximum(pseudo, GUARD), variational, summary.mean_size)
    return Named("matrix", matrix, Categorical(np.full(c, variational or GUARD), variational))


def known_model(rates: Rates, class_prior: Array) -> Fitted:
    """The model with these annotators x classes rates."""
    n_annotators, c = rates.hit.shape
    counts = {
        Statistic("shown"): np.full(rates.hit.shape, KNOWN),
        Statistic("answer", "boxes"): np.full(rates.hit.shape, KNOWN * c),
        Statistic("tick"): KNOWN * rates.hit,
        Statistic("answer", "size"): KNOWN * (rates.hit + (c - 1) * rates.false_tick),
        "states": KNOWN * class_prior,
    }
    truth, annotators = Categorical(np.full(c, GUARD)), TwoRates.for_one_class(FLAT, FLAT, True)
    model = Model(annotators, truth.m_step(counts), counts, np.full(n_annotators, KNOWN))
    return Fitted("rates", ONE_CLASS, (model,))
