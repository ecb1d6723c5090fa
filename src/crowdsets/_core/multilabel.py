"""Fitting several true labels per item: the annotator models, the priors and the starts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdsets._core import loop
from crowdsets._core.annotators import Parts, features_of, label_rates, label_reliability
from crowdsets._core.blocks import Block
from crowdsets._core.census import Census
from crowdsets._core.draws import gamma
from crowdsets._core.loop import State
from crowdsets._core.mixture import best_mixture, grow
from crowdsets._core.priors import Fixed, Pooled
from crowdsets._core.procedure import Candidate, Procedure, Result
from crowdsets._core.truth import Labels
from crowdsets._core.voting import label_shares
from crowdsets._engine.answers import Array

LEAST_LEAD = 0.08  # of the crowd's hit rate over its false-tick rate, to tell true from false
LEAST_ACCORD = 2 / 3  # a crowd that ticks this share of the true labels is not split in two
MIXTURE_ROUNDS = 10  # of learning the priors again, once there are several components
# Each label's posterior is partly made of the very ticks it is used to judge, which exaggerates
# how much labels and annotators differ. So only part of those differences is believed.
CLASS_SHARE, CAUTION = 0.5, 3.0


@dataclass(frozen=True)
class Choices:
    """The user's choices. None is a value to be learned."""

    annotator_model: str
    n_components: int | None
    rate_prior: tuple[float, float] | None
    label_prior: tuple[float, float] | None
    mean_field: bool


def prior_by_answers(census: Census) -> tuple[float, float]:
    """The multi-label paper's reliability prior: stronger where items have fewer answers."""
    per_item = census.n_answers / census.n_items
    return (12.0 if per_item < 2 else 6.0 if per_item < 4 else 4.0), 1.0


def _offer(name: str, census: Census, choices: Choices) -> Candidate:
    if choices.rate_prior is None:
        per_class = census.affords(4 * census.n_classes)
        hit, false_tick = (Pooled(guess, CLASS_SHARE, CAUTION) for guess in (0.9, 0.05))
        if name == "symmetric":
            return Candidate(name, label_reliability(hit, per_class))
        return Candidate(name, label_rates(hit, false_tick, per_class))
    census.require(census.n_classes, "rates per annotator and label")
    right, wrong = choices.rate_prior

    def parts(variational: bool) -> Parts:
        prior = Fixed.beta(right, wrong, variational)
        if name == "symmetric":
            return label_reliability(prior, True)
        return label_rates(prior, Fixed.beta(wrong, right, variational), True)

    # Expected log-probabilities sum to less than one, so answers are forecast by the means.
    return Candidate(name, parts(choices.mean_field), parts(False) if choices.mean_field else None)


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


def _upside_down(state: State, census: Census) -> bool:
    """Whether most labels came out true although ticks do not favour true labels over false ones.

    With as many adversaries as honest annotators, the answers fit a truth and its mirror image
    equally well. Then the sparser one is the better guess. Gold settles the matter by itself.
    """
    sums = {(f.kind, f.total): state.counts[f].sum() for f in features_of(state.parts)}
    true, hits = sums["answer", False], sums["tick", False]
    false, false_ticks = sums["answer", True] - true, sums["tick", True] - hits
    undecided = hits * false - false_ticks * true < LEAST_LEAD * true * false
    disputed = hits < LEAST_ACCORD * true
    return bool(not census.n_gold and true > false and undecided and disputed)


def _mirrored(state: State) -> State:
    """The one-component fit with true and false exchanged."""
    counts = state.counts
    swapped = {
        f: counts[f._replace(total=True)] - counts[f]
        for f in features_of(state.parts)
        if not f.total
    }
    labels = counts["components"] - counts["labels"]
    return State(state.parts, state.truth, counts | swapped | {"labels": labels})


def fit_labels(procedure: Procedure, choices: Choices) -> Result:
    data, census = procedure.data, procedure.census
    auto = choices.annotator_model == "auto"
    names = ["two_rates", "symmetric"] if auto else [choices.annotator_model]
    candidates = [_offer(name, census, choices) for name in names]

    def from_vote(parts: Parts) -> State:
        return loop.begin(data, parts, _labels(choices, 0.5, 1), label_shares)

    k = choices.n_components
    splits = k is None or (k > 1 and procedure.settings.init == "vote")
    if auto or splits or choices.rate_prior is None:
        candidate, first = procedure.choose(candidates, from_vote)
        if _upside_down(first, census):
            first = procedure.learn_priors(_mirrored(first))
    else:
        candidate, first = candidates[0], from_vote(candidates[0].parts)
    prevalence = (first.counts["labels"][0] + 0.5) / (census.n_items + 1)
    if splits:
        first = _split(procedure, choices, candidate, first, prevalence)
        k = len(first.counts["components"])

    def random(seed: int) -> State:
        assert k is not None
        if k == 1 and seed == procedure.settings.seeds[0]:
            return first  # one component has no symmetry to break, so BMMB then equals BNC
        if k == 1:
            return loop.begin(data, first.parts, first.truth, partial(_jittered_shares, seed=seed))
        truth = _random_components(_labels(choices, prevalence, k), prevalence, seed)
        return loop.begin(data, first.parts, truth, label_shares)

    return procedure.finish(candidate, procedure.converge(procedure.starts(first, random)))


def _random_components(truth: Labels, prevalence: Array, seed: int) -> Labels:
    """Equally heavy components, scattered around the labels' prevalence."""
    k, items = len(truth.weight_pseudo), 100.0
    odds = np.random.default_rng(seed).lognormal(size=(k, len(prevalence)))
    odds *= prevalence / (1 - prevalence)
    return truth.update({"labels": items * odds / (1 + odds), "components": np.full(k, items)})


def _split(
    procedure: Procedure, choices: Choices, candidate: Candidate, state: State, prevalence: Array
) -> State:
    """Give a one-component fit the components that were asked for, or as many as help."""
    assert isinstance(state.truth, Labels)
    held_out = procedure.held_out(procedure.describe(candidate, state))
    exact = partial(_labels, replace(choices, mean_field=False), prevalence)
    if choices.n_components is None:
        found = best_mixture(state.truth, held_out, exact)
    else:
        *_, found = grow(state.truth, held_out.item_evidence(), choices.n_components, exact)
    if found is None:
        return state
    scale = procedure.census.n_items / held_out.block.shape[0]
    counts = state.counts | {name: scale * count for name, count in found[1].items()}
    truth = _labels(choices, prevalence, len(found[0].weights))
    return procedure.learn_priors(replace(state, truth=truth, counts=counts), MIXTURE_ROUNDS)
