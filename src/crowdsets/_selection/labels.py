"""Fitting several true labels per item: the annotator models, the mixtures and the starts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.draws import gamma
from crowdsets._engine.loop import Iterate
from crowdsets._engine.priors import Fixed, Prior
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.statistics import varying
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import label_shares
from crowdsets._models.annotators.averaged import Averaged
from crowdsets._models.annotators.symmetric import Symmetric
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.context import Context
from crowdsets._models.defaults import EVIDENCE, WEAK
from crowdsets._models.truths.labels import Labels, adjusted, unseen_cells
from crowdsets._selection.components import MAX_COMPONENTS, SWEEPS, grow, weighed
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.learning import learn
from crowdsets._selection.procedure import Procedure
from crowdsets._selection.recipes.base import HOLD
from crowdsets._selection.recipes.several_labels import LabelRecipe, independent


@dataclass(frozen=True)
class Choices:
    """The user's choices. None is a value to be learned."""

    annotator_model: str | None = None
    n_components: int | None = 1
    rate_prior: tuple[float, float] | None = None
    label_prior: tuple[float, float] | None = None
    mean_field: bool = False

    def labels(self, prevalence: Array | float, n_components: int) -> Labels:
        """The truth model. A learned prior draws each component towards the prevalence."""
        if self.label_prior is None:
            pseudo = WEAK / n_components * np.reshape([prevalence, 1 - prevalence], (2, 1, -1))
            return Labels(pseudo, np.ones(n_components), self.mean_field)
        weights = np.full(n_components, 1 / n_components)
        return Labels(np.reshape(self.label_prior, (2, 1, 1)), weights, self.mean_field)


INDEPENDENT = Choices()


def prior_by_answers(summary: Summary) -> tuple[float, float]:
    """The multi-label paper's reliability prior: stronger where items have fewer answers."""
    per_item = summary.n_answers / summary.n_items
    return (12.0 if per_item < 2 else 6.0 if per_item < 4 else 4.0), 1.0


def _symmetric(right: Prior, wrong: Prior, per_class: bool) -> AnnotatorModel:
    return Symmetric.under(right, per_class)


ANNOTATOR_MODELS = {"two_rates": TwoRates.for_labels, "symmetric": _symmetric}


def _softness(n_answers: float) -> float:
    """What log evidence is divided by to weigh models.

    It grows as the evidence's noise does, so that one more answer moves no weight far.
    """
    return float(np.sqrt(1 + n_answers / EVIDENCE))


def _mixtures(
    procedure: Procedure, choices: Choices, fit: Iterate, context: Context, limit: int
) -> Iterator[tuple[Labels, float]]:
    """On the sample, from the one component of `fit`."""
    sample, prevalence = context(procedure.sample), fit.truth.prior
    evidence = adjusted(sample.evidence(varying(fit.annotators.m_step(fit.counts)[0])), sample)
    exact = partial(replace(choices, mean_field=False).labels, prevalence)
    return grow(independent(prevalence), evidence, unseen_cells(sample), limit, exact)


def _counts_of(truth: Labels, n_items: float) -> Sums:
    items = n_items * truth.weights
    return {"labels": items[:, None] * truth.rates, "unseen": 0 * truth.rates, "components": items}


def _jittered_shares(block: Block, seed: int) -> Array:
    shares = label_shares(block)
    draws = gamma(np.hstack([0.5 + 4 * shares, 4.5 - 4 * shares]), block.item_keys, seed)
    ticked, blank = np.hsplit(draws, 2)
    return ticked / (ticked + blank)


def _random_start(procedure: Procedure, first: Iterate, seed: int, prevalence: Array) -> Iterate:
    """Equally heavy components scattered around the prevalence or, with one, a jittered vote."""
    begin = partial(loop.begin, procedure.data, first.annotators)
    k = len(first.counts["components"])
    if k == 1 and seed == procedure.settings.seeds[0]:
        return first  # one component has no symmetry to break, so BMMB then equals BNC
    if k == 1:
        return begin(first.truth, partial(_jittered_shares, seed=seed))
    odds = np.random.default_rng(seed).lognormal(size=(k, len(prevalence)))
    odds *= prevalence / (1 - prevalence)
    counts = {"labels": 100 * odds / (1 + odds), "components": np.full(k, 100.0)}
    return begin(first.truth.m_step(counts), label_shares)


def _joined(mixtures: list[tuple[float, Labels]]) -> tuple[Labels, tuple[int, int]]:
    """One mixture of all their components, and the range of the heaviest's."""
    weights = np.concatenate([weight * truth.weights for weight, truth in mixtures])
    joined = Labels.held(weights, np.vstack([truth.rates for _, truth in mixtures]), 1.0)
    ends = np.cumsum([0, *(len(truth.weights) for _, truth in mixtures)])
    main = np.argmax([weight for weight, _ in mixtures])
    return joined, (int(ends[main]), int(ends[main + 1]))


def _components(
    procedure: Procedure, choices: Choices, fit: Iterate, context: Context, share: float = 1.0
) -> tuple[Labels, tuple[int, int] | None]:
    """The components asked for or, weighted by their fit and at most by `share`, those of all."""
    grown = _mixtures(procedure, choices, fit, context, choices.n_components or MAX_COMPONENTS)
    if choices.n_components:
        return list(grown)[-1][0], None
    return _joined(weighed(grown, _softness(procedure.sample.answers.n_answers), share))


def _fit_fixed(procedure: Procedure, choices: Choices, prior: tuple[float, float]) -> Fitted:
    """Plain EM or variational Bayes. Any calibration is the default's, on the sample."""
    summary, k = procedure.summary, choices.n_components
    name = choices.annotator_model or "two_rates"
    summary.require(summary.n_classes, "rates per annotator and label")
    priors = (Fixed.beta(*pair, choices.mean_field) for pair in (prior, prior[::-1]))
    annotators = ANNOTATOR_MODELS[name](next(priors), next(priors), True)
    first, main = loop.begin(procedure.data, annotators, choices.labels(0.5, 1), label_shares), None
    cells = summary.n_items - first.counts["unseen"][0]
    prevalence = (first.counts["labels"][0] + 0.5) / (cells + 1)
    if k != 1:
        counts = {"components": np.zeros(k or 1)}
        if procedure.settings.from_vote or not k:
            first = loop.run(procedure.data, first, SWEEPS, lambda old, new: False)
            mixture, main = _components(procedure, choices, first, Context())
            counts = _counts_of(mixture, summary.n_items)
        truth = choices.labels(prevalence, len(counts["components"]))
        first = Iterate(annotators, truth, first.counts | counts)
    end = procedure.converge(first, partial(_random_start, procedure, first, prevalence=prevalence))
    model = procedure.model(end)
    fitted = Fitted(
        name, procedure.target, (model,), end.bounds, end.converged, main_components=main
    )
    if procedure.settings.calibrate:
        return fitted.calibrated_as(fit_labels(procedure.on_sample()))
    return fitted


def _pooled_truth(
    recipe: LabelRecipe, choices: Choices, learned: Iterate
) -> tuple[Labels, tuple[int, int] | None]:
    """The truth model that the last stage starts from, and the range of its main components."""
    procedure, prevalence = recipe.procedure, recipe.prevalence(learned.counts)
    learned = replace(learned, truth=independent(prevalence))
    share = 1.0 if choices.n_components else recipe.mixture_share(learned)
    mixture, main = _components(procedure, choices, learned, recipe.context, share)
    n_items = procedure.summary.n_items if choices.annotator_model else procedure.sample.shape[0]
    if choices.label_prior or (choices.n_components or 1) > 1:
        free = choices.labels(prevalence, len(mixture.weights))
        return free.m_step(_counts_of(mixture, n_items)), main
    return Labels.held(mixture.weights, mixture.rates, HOLD * n_items, choices.mean_field), main


def fit_labels(procedure: Procedure, choices: Choices = INDEPENDENT) -> Fitted:
    if choices.rate_prior:
        return _fit_fixed(procedure, choices, choices.rate_prior)
    recipe, name = LabelRecipe(procedure).tally(), choices.annotator_model
    priors, per_class = recipe.priors(), recipe.per_class
    models = TwoRates.for_labels(*priors, per_class), Symmetric.under(priors[0], per_class)
    averaged = Averaged(*models, _softness(procedure.summary.n_answers))
    learned = learn(recipe, ANNOTATOR_MODELS[name](*priors, per_class) if name else averaged)
    truth, main = _pooled_truth(recipe, choices, learned)
    random = partial(_random_start, prevalence=recipe.prevalence(learned.counts))
    if name:
        rest, tables = recipe.likelihood_data(), learned.annotators.m_step(learned.counts)[0]
        guess = partial(loop.posterior, tables=tables, truth=truth)
        first = loop.begin(rest.data, learned.annotators, truth, guess)
        end = rest.converge(first, partial(random, rest, first))
    else:
        end = recipe.settle(learned, truth, random)
    return replace(recipe.fitted(_name(learned), learned, end), main_components=main)


def _name(fit: Iterate) -> str:
    """Of the annotator model with the larger share."""
    model = fit.annotators
    symmetry = model.symmetry if isinstance(model, Averaged) else isinstance(model, Symmetric)
    return "symmetric" if symmetry > 0.5 else "two_rates"


def absorb_pooled(procedure: Procedure, choices: Choices, before: Fitted) -> Fitted:
    """A pooled fit with a batch added, whose annotators are numbered as in the result.

    A batch that outweighs all before it finds the components anew.
    """
    recipe, (model,) = LabelRecipe(procedure, before).tally(), before.members
    learned, (weights, rates) = learn(recipe, model.annotators), model.truth.components()
    worth = model.counts["components"].sum() / procedure.summary.n_items  # of the batch
    if not recipe.n_known:
        truth, main = _pooled_truth(recipe, choices, learned)
    else:
        if len(weights) == 1:
            rates, worth = recipe.prevalence(learned.counts)[None], HOLD
        truth = Labels.held(weights, rates, worth * procedure.sample.shape[0])
        main = before.main_components
    end = recipe.settle(learned, truth)
    return replace(recipe.fitted(_name(learned), learned, end), main_components=main)
