"""Fitting one true class per item: which annotator models are tried, and how they start."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.loop import Guess, Iterate
from crowdsets._engine.priors import FLAT, GUARD, Fixed, Pooled
from crowdsets._engine.protocols import AnnotatorModel, Rates
from crowdsets._engine.statistics import Statistic
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import class_shares, dirichlet_start
from crowdsets._models.annotators.choice import choice
from crowdsets._models.annotators.confusion import Confusion
from crowdsets._models.annotators.matrix import Matrix, PooledMatrix
from crowdsets._models.annotators.product import Product
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.model import Model
from crowdsets._models.targets import ONE_CLASS
from crowdsets._models.truths.categorical import Anchored, Categorical
from crowdsets._models.truths.states import Sets
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.procedure import Entrant, Procedure

ITEMS_PER_CLASS = 10  # with fewer, one hard item passes for a pattern of confusion
CAUTION = 0.4  # expected counts are smoother than real ones, so they understate how rates differ
CLASS_SHARE = 0.6  # with all of its effect, a rare class can become a bin for hard items
ITEMS_FOR_SUBTYPES = 200
CONFUSION_POWER = 0.6  # wrong ticks on an item are correlated, so their pattern is discounted
SUBTYPE_PRIOR = 4.0  # right answers for each wrong one that a sub-type is expected to get
FEW_SETS = 0.1  # below this share of answers with several ticks, answers are single choices
KNOWN = 1e9  # answers' worth of counts that stand for a rate known exactly


def _pooled_rates(summary: Summary) -> TwoRates:
    hit, false_tick = (Pooled(guess, 1.0, CAUTION) for guess in (0.9, 0.05))
    c = summary.n_classes
    return TwoRates.for_one_class(hit, false_tick, summary.affords(4 * c))


def _choice(summary: Summary) -> AnnotatorModel:
    c = summary.n_classes
    return choice(c, Pooled(0.9, CLASS_SHARE, CAUTION), summary.affords(4 * c))


def _confused(
    base: AnnotatorModel, summary: Summary, weighting: str, power: float = CONFUSION_POWER
) -> AnnotatorModel:
    personal = summary.affords(summary.n_classes**2, answers_per_cell=4)
    factor = Product((Confusion(personal, weighting),), power)
    return Product((base, factor)) if summary.n_classes > 2 and not summary.n_hidden else base


def _single_choices(summary: Summary) -> bool:
    return summary.by_size[2:].sum() <= FEW_SETS * summary.by_size[1:].sum()


def _rates(summary: Summary) -> Entrant:
    return Entrant("rates", _pooled_rates(summary))


def _confused_rates(summary: Summary) -> Entrant:
    return Entrant("rates+confusion", _confused(_pooled_rates(summary), summary, "one"))


def _plain_choice(summary: Summary) -> Entrant:
    """Sharing an answer among its ticks weakens it, so the mean size is the likelihood's power."""
    emission = _choice(summary) if _single_choices(summary) else _pooled_rates(summary)
    return Entrant("choice", Product((_choice(summary),), summary.mean_size), emission)


def _confused_choice(summary: Summary) -> Entrant:
    annotators = Product((_confused(_choice(summary), summary, "share"),), summary.mean_size)
    emission = _confused(_choice(summary), summary, "share", 1.0)
    if not _single_choices(summary):
        emission = _confused_rates(summary).annotators
    return Entrant("choice+confusion", annotators, emission)


def _clear_or_contested(proba: Array) -> Array:
    """An item starts as clear in the measure that its class is likely."""
    return np.hstack([proba**2, proba * (1 - proba)])


def _subtypes(summary: Summary) -> Entrant:
    """Annotators who go wrong together make an item contested, not a member of another class."""
    if summary.n_classes != 2:
        raise ValueError(
            f"annotator_model='subtypes' is for two classes, not {summary.n_classes}: with "
            "more, the sub-types take over what the classes mean. Use 'auto'."
        )
    members = np.tile(np.eye(2), (2, 1))
    matrix = Matrix(np.where(members.T, SUBTYPE_PRIOR, 1.0)[:, None, :], True, summary.mean_size)
    truth = Categorical(np.ones(4), states=Sets(sparse.csr_array(members), np.arange(2)))
    return Entrant("subtypes", matrix, _plain_choice(summary).emission, truth, _clear_or_contested)


ANNOTATOR_MODELS = {
    "rates": _rates,
    "choice": _plain_choice,
    "rates+confusion": _confused_rates,
    "choice+confusion": _confused_choice,
    "subtypes": _subtypes,
}


def _supported(summary: Summary) -> Sequence[Callable[[Summary], Entrant]]:
    single = _single_choices(summary)
    if summary.n_items < ITEMS_PER_CLASS * summary.n_classes:
        return [_plain_choice if single else _rates]
    if summary.n_classes > 2:
        return [_confused_choice] + [_confused_rates] * (not single)
    two = summary.n_items >= ITEMS_FOR_SUBTYPES and summary.n_classes == 2
    return [_plain_choice] + [_rates] * (not single) + [_subtypes] * two


def _lifted(block: Block, guess: Guess, lift: Callable[[Array], Array]) -> Array:
    return lift(guess(block))


def _fit(procedure: Procedure, entrants: list[Entrant], pooled: bool = True) -> Fitted:
    def start(entrant: Entrant, guess: Guess = class_shares) -> Iterate:
        lifted = partial(_lifted, guess=guess, lift=entrant.lift)
        return loop.begin(
            procedure.data, entrant.annotators, entrant.truth or Anchored(np.empty(0)), lifted
        )

    entrant = entrants[0]
    first = Iterate(entrant.annotators, entrant.truth or Anchored(np.empty(0)), {})
    if pooled:
        entrant, first = procedure.choose(entrants, start)
    elif procedure.settings.from_vote:
        first = start(entrant)

    def random(seed: int) -> Iterate:
        learned = Entrant(entrant.name, first.annotators, None, first.truth, entrant.lift)
        return start(learned, partial(dirichlet_start, seed=seed))

    return procedure.finish(entrant, procedure.converge(procedure.starts(first, random)))


def fit_pooled(procedure: Procedure, name: str | None) -> Fitted:
    """Priors learned from the crowd, for the named annotator model or else the best one."""
    makers = [ANNOTATOR_MODELS[name]] if name else _supported(procedure.summary)
    return _fit(procedure, [make(procedure.summary) for make in makers])


def fit_given(procedure: Procedure, annotators: AnnotatorModel) -> Fitted:
    """An annotator model from outside the package, with a free class prior."""
    truth = Categorical(np.ones(procedure.summary.n_classes))
    entrant = Entrant(type(annotators).__name__, annotators, None, truth)
    return _fit(procedure, [entrant], annotators.pooled)


def _smoothed_rates(smoothing: float) -> TwoRates:
    return TwoRates.for_one_class(Fixed.beta(smoothing, smoothing), FLAT, True)


def fit_smoothed(procedure: Procedure, smoothing: float) -> Fitted:
    """The candidate paper's estimates: maximum likelihood, with the hit rates smoothed."""
    c = procedure.summary.n_classes
    procedure.summary.require(c, "rates per annotator and class")
    entrant = Entrant("rates", _smoothed_rates(smoothing), None, Categorical(np.full(c, GUARD)))
    return _fit(procedure, [entrant], pooled=False)


def fit_matrices(
    procedure: Procedure, prior: tuple[float, float] | None, variational: bool
) -> Fitted:
    """A confusion matrix per annotator, under a pooled or a (diagonal, other) Dirichlet prior."""
    summary, c = procedure.summary, procedure.summary.n_classes
    summary.require(c * c, "a confusion matrix per annotator")
    if prior is None:
        factors = (_choice(summary), *[Confusion(True, "share")] * (c > 2))
        pooled = PooledMatrix(factors, summary.mean_size)
        return _fit(procedure, [Entrant("matrix", pooled, Product(factors))])
    # The mode of a Dirichlet has one pseudo-count fewer than its parameters.
    pseudo = np.where(np.eye(c, dtype=bool), *prior)[:, None, :] - (not variational)
    matrix = Matrix(np.maximum(pseudo, GUARD), variational, summary.mean_size)
    truth = Categorical(np.full(c, variational or GUARD), variational)
    return _fit(procedure, [Entrant("matrix", matrix, Matrix(matrix.pseudo), truth)], False)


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
    truth = Categorical(np.full(c, GUARD)).m_step(counts)
    model = Model(_smoothed_rates(0.0), truth, counts, np.full(n_annotators, KNOWN))
    return Fitted("rates", ONE_CLASS, (model,), truth.prior)
