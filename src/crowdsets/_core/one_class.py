"""Fitting one true class per item: which annotator models are offered, and how they start."""

from __future__ import annotations

from functools import partial

import numpy as np

from crowdsets._core import loop
from crowdsets._core.annotators import Confusion, Matrix, Parts, candidate_rates, single_choice
from crowdsets._core.census import Census
from crowdsets._core.features import Feature
from crowdsets._core.loop import State
from crowdsets._core.model import Model
from crowdsets._core.priors import GUARD, Fixed, Pooled, normalised
from crowdsets._core.procedure import Candidate, Procedure, Result
from crowdsets._core.rows import softmax_rows
from crowdsets._core.truth import OneClass, Subtypes
from crowdsets._core.voting import class_shares, dirichlet_start, wins
from crowdsets._engine.answers import Array

ANNOTATOR_MODELS = ("rates", "choice", "rates+confusion", "choice+confusion", "subtypes")
ITEMS_PER_CLASS = 10  # with fewer, one hard item passes for a pattern of confusion
CAUTION = 0.4  # expected counts are smoother than real ones, so they understate how rates differ
CLASS_SHARE = 0.6  # with all of its effect, a rare class can become a bin for hard items
ANCHOR_ITEMS, EVEN_PULL = 200, 1.5
ITEMS_FOR_SUBTYPES = 200
CONFUSION_POWER = 0.6  # wrong ticks on an item are correlated, so their pattern is discounted
SUBTYPE_PRIOR = 4.0  # right answers for each wrong one that a sub-type is expected to get
FEW_SETS = 0.1  # below this share of answers with several ticks, answers are single choices
KNOWN = 1e9  # answers' worth of counts that stand for a rate known exactly


def _pooled_rates(census: Census) -> Parts:
    per_class = census.affords(4 * census.n_classes)
    return candidate_rates(
        census.n_classes, Pooled(0.9, 1.0, CAUTION), Pooled(0.05, 1.0, CAUTION), per_class
    )


def _confusion(census: Census, weighting: str, power: float, personal: bool = False) -> Parts:
    if census.n_classes < 3:
        return ()
    personal = personal or census.affords(census.n_classes**2, answers_per_cell=4)
    return (Confusion(Feature("pair" if personal else "crowd_pair", weighting), power),)


def _choice(census: Census, power: float = 1.0) -> Parts:
    per_class = census.affords(4 * census.n_classes)
    return single_choice(census.n_classes, Pooled(0.9, CLASS_SHARE, CAUTION), per_class, power)


def _offer(name: str, census: Census) -> Candidate:
    """The annotator model of that name, under pooled priors.

    Sharing an answer among its ticks weakens it, so such models have the mean size as a power.
    """
    rates = _pooled_rates(census)
    if name == "rates":
        return Candidate(name, rates)
    if name == "rates+confusion":
        return Candidate(name, rates + _confusion(census, "one", CONFUSION_POWER))
    if name == "subtypes":
        if census.n_classes != 2:
            raise ValueError(
                f"annotator_model='subtypes' is for two classes, not {census.n_classes}: with "
                "more, the sub-types take over what the classes mean. Use 'auto'."
            )
        pseudo = np.tile(np.where(np.eye(2, dtype=bool), SUBTYPE_PRIOR, 1.0), 2)
        matrix = Matrix(Fixed(pseudo[:, None, :], variational=True), census.mean_size)
        return Candidate(
            name, (matrix,), _choice(census) if _single_choices(census) else rates, rates
        )
    parts, emission = _choice(census, census.mean_size), _choice(census)
    if name == "choice+confusion":
        parts += _confusion(census, "share", CONFUSION_POWER * census.mean_size)
        emission += _confusion(census, "share", 1.0)
    if not _single_choices(census):
        emission = rates + (_confusion(census, "one", CONFUSION_POWER) if "+" in name else ())
    return Candidate(name, parts, emission, rates)


def _single_choices(census: Census) -> bool:
    return census.by_size[2:].sum() <= FEW_SETS * census.by_size[1:].sum()


def _names(census: Census) -> list[str]:
    """The annotator models that the data can support."""
    if census.n_items < ITEMS_PER_CLASS * census.n_classes:
        return ["choice" if _single_choices(census) else "rates"]
    names = ["choice"] if _single_choices(census) else ["choice", "rates"]
    if census.n_classes > 2:
        return [name + "+confusion" for name in names]
    return names + ["subtypes"] * (census.n_items >= ITEMS_FOR_SUBTYPES and census.n_classes == 2)


def _anchored(procedure: Procedure) -> OneClass:
    """A class prior tied to the winners of the vote, which keeps each class to its meaning.

    The winners' shares are drawn towards even ones as far as chance explains the difference.
    """
    won = procedure.data.sum(wins)["wins"]
    chi_square = np.sum((won - won.mean()) ** 2) / won.mean()
    chance = min(EVEN_PULL * (len(won) - 1) / max(chi_square, GUARD), 1)
    shares = normalised((1 - chance) * won + chance * won.mean() + 1)
    return OneClass(shares * (won.sum() + ANCHOR_ITEMS))


def _choose(procedure: Procedure, candidates: list[Candidate]) -> Result:
    anchored = _anchored(procedure)

    def from_vote(parts: Parts) -> State:
        subtypes = Subtypes(np.ones(2 * procedure.census.n_classes))
        truth = subtypes if isinstance(parts[0], Matrix) else anchored
        return loop.begin(procedure.data, parts, truth, class_shares)

    return _complete(procedure, *procedure.choose(candidates, from_vote))


def _complete(procedure: Procedure, candidate: Candidate, first: State) -> Result:
    def random(seed: int) -> State:
        guess = partial(dirichlet_start, seed=seed)
        return loop.begin(procedure.data, first.parts, first.truth, guess)

    return procedure.finish(candidate, procedure.converge(procedure.starts(first, random)))


def fit_pooled(procedure: Procedure, name: str) -> Result:
    """Priors learned from the crowd, for the named annotator model or the best one ("auto")."""
    names = _names(procedure.census) if name == "auto" else [name]
    return _choose(procedure, [_offer(name, procedure.census) for name in names])


def _fit_fixed(procedure: Procedure, candidate: Candidate, truth: OneClass) -> Result:
    first = State(candidate.parts, truth, {})
    if procedure.settings.init == "vote":
        first = loop.begin(procedure.data, candidate.parts, truth, class_shares)
    return _complete(procedure, candidate, first)


def _smoothed_rates(n_classes: int, smoothing: float) -> Parts:
    return candidate_rates(n_classes, Fixed.beta(smoothing, smoothing), Fixed.beta(0, 0), True)


def fit_smoothed(procedure: Procedure, smoothing: float) -> Result:
    """The candidate paper's estimates: maximum likelihood, with the hit rates smoothed."""
    c = procedure.census.n_classes
    procedure.census.require(c, "rates per annotator and class")
    candidate = Candidate("rates", _smoothed_rates(c, smoothing))
    return _fit_fixed(procedure, candidate, OneClass(np.full(c, GUARD)))


def fit_matrices(
    procedure: Procedure, prior: tuple[float, float] | None, variational: bool
) -> Result:
    """A confusion matrix per annotator, under a pooled or a (diagonal, other) Dirichlet prior."""
    census, c = procedure.census, procedure.census.n_classes
    census.require(c * c, "a confusion matrix per annotator")
    if prior is None:
        parts, plain = (
            _choice(census, power) + _confusion(census, "share", power, personal=True)
            for power in (census.mean_size, 1.0)
        )
        return _choose(procedure, [Candidate("matrix", parts, plain, _pooled_rates(census))])
    # The mode of a Dirichlet has one pseudo-count fewer than its parameters.
    pseudo = np.where(np.eye(c, dtype=bool), *prior)[:, None, :] - (not variational)
    matrix = Matrix(Fixed(np.maximum(pseudo, GUARD), variational), census.mean_size)
    means = (Matrix(Fixed(matrix.prior.pseudo)),)
    candidate = Candidate("matrix", (matrix,), means, _pooled_rates(census))
    return _fit_fixed(procedure, candidate, OneClass(np.full(c, variational or GUARD), variational))


def known_model(hit_rate: Array, false_tick_rate: Array, class_prior: Array) -> Model:
    """The model with these annotators x classes rates."""
    n_annotators, c = hit_rate.shape
    parts = _smoothed_rates(c, 0.0)
    counts = {
        Feature("answer"): np.full(hit_rate.shape, KNOWN),
        Feature("tick"): KNOWN * hit_rate,
        Feature("answer", "size"): KNOWN * (hit_rate + (c - 1) * false_tick_rate),
        "classes": KNOWN * class_prior,
    }
    truth = OneClass(np.full(c, GUARD)).update(counts)
    return Model("rates", parts, parts, parts, truth, counts, np.full(n_annotators, KNOWN))


def confusion_matrices(model: Model) -> Array:
    """Annotators x true x ticked classes, for a model whose answers are single ticks."""
    tables, c = model.tables(model.emission), len(model.truth.prior)
    log_p = np.zeros((len(model.n_answers) + 1, c, c))
    for feature, table in tables.items():
        if feature.kind == "answer":
            log_p += table[:, :, None]
        elif feature.kind == "tick":
            log_p += table[:, :, None] * np.eye(c)
        else:
            log_p += table.swapaxes(1, 2)
    return softmax_rows(log_p.reshape(-1, c))[0].reshape(-1, c, c)
