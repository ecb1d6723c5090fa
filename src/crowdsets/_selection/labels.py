"""Fitting several true labels per item: the annotator models, the priors and the starts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from crowdsets._engine import loop
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.draws import gamma
from crowdsets._engine.loop import Iterate
from crowdsets._engine.priors import Fixed, Pooled, Prior
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import label_shares
from crowdsets._models.annotators.symmetric import Symmetric
from crowdsets._models.annotators.two_rates import TwoRates
from crowdsets._models.truths.labels import Labels
from crowdsets._selection.components import best_mixture, grow
from crowdsets._selection.fitted import Fitted
from crowdsets._selection.procedure import Entrant, Procedure

LEAST_LEAD = 0.08  # of the crowd's hit rate over its false-tick rate, to tell true from false
LEAST_ACCORD = 2 / 3  # a crowd that ticks this share of the true labels is not split in two
MIXTURE_ROUNDS = 10  # of learning the priors again, once there are several components
# Each label's posterior is partly made of the very ticks it is used to judge, which exaggerates
# how much labels and annotators differ. So only part of those differences is believed.
CLASS_SHARE, CAUTION = 0.5, 3.0


@dataclass(frozen=True)
class Choices:
    """The user's choices. None is a value to be learned."""

    annotator_model: str | None
    n_components: int | None
    rate_prior: tuple[float, float] | None
    label_prior: tuple[float, float] | None
    mean_field: bool


def prior_by_answers(summary: Summary) -> tuple[float, float]:
    """The multi-label paper's reliability prior: stronger where items have fewer answers."""
    per_item = summary.n_answers / summary.n_items
    return (12.0 if per_item < 2 else 6.0 if per_item < 4 else 4.0), 1.0


def _symmetric(right: Prior, wrong: Prior, per_class: bool) -> AnnotatorModel:
    return Symmetric.under(right, per_class)


ANNOTATOR_MODELS = {"two_rates": TwoRates.for_labels, "symmetric": _symmetric}


def _entrant(name: str, summary: Summary, choices: Choices) -> Entrant:
    make = ANNOTATOR_MODELS[name]
    if choices.rate_prior is None:
        hit, false_tick = (Pooled(guess, CLASS_SHARE, CAUTION) for guess in (0.9, 0.05))
        return Entrant(name, make(hit, false_tick, summary.affords(4 * summary.n_classes)))
    summary.require(summary.n_classes, "rates per annotator and label")
    right, wrong = choices.rate_prior

    def under(variational: bool) -> AnnotatorModel:
        return make(
            Fixed.beta(right, wrong, variational), Fixed.beta(wrong, right, variational), True
        )

    # Expected log-probabilities sum to less than one, so answers are forecast by the means.
    return Entrant(name, under(choices.mean_field), under(False) if choices.mean_field else None)


def _labels(choices: Choices, prevalence: Array | float, n_components: int) -> Labels:
    """The truth model. A learned prior draws each component towards the labels' prevalence."""
    if choices.label_prior is None:
        pseudo = np.reshape([prevalence, 1 - prevalence], (2, 1, -1))
        return Labels(pseudo, np.ones(n_components), choices.mean_field)
    weights = np.full(n_components, 1 / n_components)
    return Labels(np.reshape(choices.label_prior, (2, 1, 1)), weights, choices.mean_field)


def _jittered_shares(block: Block, seed: int) -> Array:
    shares = label_shares(block)
    draws = gamma(np.hstack([0.5 + 4 * shares, 4.5 - 4 * shares]), block.item_keys, seed)
    ticked, blank = np.hsplit(draws, 2)
    return ticked / (ticked + blank)


def _upside_down(state: Iterate, summary: Summary) -> bool:
    """Whether most labels came out true although ticks do not favour true labels over false ones.

    With as many adversaries as honest annotators, the answers fit a truth and its mirror image
    equally well. Then the sparser one is the better guess. Gold settles the matter by itself.
    """
    sums = {(f.kind, f.total): state.counts[f].sum() for f in state.annotators.statistics}
    true, hits = sums["shown", False], sums["tick", False]
    false, false_ticks = sums["shown", True] - true, sums["tick", True] - hits
    undecided = hits * false - false_ticks * true < LEAST_LEAD * true * false
    disputed = hits < LEAST_ACCORD * true
    return bool(not summary.n_gold and true > false and undecided and disputed)


def _mirrored(state: Iterate) -> Iterate:
    """The one-component fit with true and false exchanged."""
    counts = state.counts
    swapped = {
        f: counts[f._replace(total=True)] - counts[f]
        for f in state.annotators.statistics
        if not f.total
    }
    labels = counts["components"] - counts["unseen"] - counts["labels"]
    return Iterate(state.annotators, state.truth, counts | swapped | {"labels": labels})


def fit_labels(procedure: Procedure, choices: Choices) -> Fitted:
    data, summary = procedure.data, procedure.summary
    auto = choices.annotator_model is None
    names = [choices.annotator_model] if choices.annotator_model else list(ANNOTATOR_MODELS)
    entrants = [_entrant(name, summary, choices) for name in names]

    def from_vote(entrant: Entrant) -> Iterate:
        return loop.begin(data, entrant.annotators, _labels(choices, 0.5, 1), label_shares)

    k = choices.n_components
    splits = k is None or (k > 1 and procedure.settings.from_vote)
    if auto or splits or choices.rate_prior is None:
        entrant, first = procedure.choose(entrants, from_vote)
        if _upside_down(first, summary):
            first = procedure.learn_priors(_mirrored(first))
    else:
        entrant, first = entrants[0], from_vote(entrants[0])
    prevalence = (first.counts["labels"][0] + 0.5) / (
        summary.n_items - first.counts["unseen"][0] + 1
    )
    if splits:
        first = _split(procedure, choices, entrant, first, prevalence)
        k = len(first.counts["components"])

    def random(seed: int) -> Iterate:
        assert k is not None
        if k == 1 and seed == procedure.settings.seeds[0]:
            return first  # one component has no symmetry to break, so BMMB then equals BNC
        if k == 1:
            return loop.begin(
                data, first.annotators, first.truth, partial(_jittered_shares, seed=seed)
            )
        truth = _random_components(_labels(choices, prevalence, k), prevalence, seed)
        return loop.begin(data, first.annotators, truth, label_shares)

    return procedure.finish(entrant, procedure.converge(procedure.starts(first, random)))


def _random_components(truth: Labels, prevalence: Array, seed: int) -> Labels:
    """Equally heavy components, scattered around the labels' prevalence."""
    k, items = len(truth.weight_pseudo), 100.0
    odds = np.random.default_rng(seed).lognormal(size=(k, len(prevalence)))
    odds *= prevalence / (1 - prevalence)
    return truth.m_step({"labels": items * odds / (1 + odds), "components": np.full(k, items)})


def _split(
    procedure: Procedure, choices: Choices, entrant: Entrant, state: Iterate, prevalence: Array
) -> Iterate:
    """Give a one-component fit the components that were asked for, or as many as help."""
    truth = cast(Labels, state.truth)
    held_out = procedure.held_out(entrant, state)
    exact = partial(_labels, replace(choices, mean_field=False), prevalence)
    if choices.n_components is None:
        found = best_mixture(truth, held_out, exact)
    else:
        *_, found = grow(truth, held_out.item_evidence(), choices.n_components, exact)
    if found is None:
        return state
    scale = procedure.summary.n_items / held_out.block.shape[0]
    counts = state.counts | {name: scale * count for name, count in found[1].items()}
    truth = _labels(choices, prevalence, len(found[0].weights))
    return procedure.learn_priors(replace(state, truth=truth, counts=counts), MIXTURE_ROUNDS)
