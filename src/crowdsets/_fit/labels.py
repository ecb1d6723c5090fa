"""Fitting several true labels per item: the annotator models, the mixtures and the starts.

Mixtures are grown by splitting components: on a sample, and with no randomness.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.hashing import gamma
from crowdsets._engine.priors import Fixed
from crowdsets._engine.protocols import AnnotatorModel
from crowdsets._engine.rows import logistic
from crowdsets._engine.statistics import padded, varying
from crowdsets._engine.summary import Summary
from crowdsets._engine.votes import label_shares
from crowdsets._fit import loop
from crowdsets._fit.crowd import Crowd, Solution
from crowdsets._fit.doubt import voices
from crowdsets._fit.loop import Guess, Iterate
from crowdsets._models.annotators.boxes import Averaged, Boxes
from crowdsets._models.annotators.rate import Symmetric, TwoRates
from crowdsets._models.constants import (
    EVIDENCE_ANSWERS,
    HABIT,
    HIT_GUESS,
    LABEL_POOLING,
    MAX_COMPONENTS,
    SAMPLE_ANSWERS,
    SWEEPS,
)
from crowdsets._models.pooled import Pooled
from crowdsets._models.truths import TruthModel
from crowdsets._models.truths.labels import Labels, unseen_cells
from crowdsets._models.truths.mixture_step import MixtureStep, tiles

SLIGHT = 0.01  # a weight that is not worth a mixture's time
ANNOTATOR_MODELS = "two_rates", "symmetric"


def _main_axis(centred: Array, shares: Array) -> tuple[float, Array]:
    """The weighted rows' variance along their first principal axis, and their place on it."""
    _, sizes, axes = np.linalg.svd(np.sqrt(shares)[:, None] * centred, full_matrices=False)
    return float(sizes[0] ** 2), centred @ axes[0]


def _split(truth: Labels, evidence: Array, unseen: Array | None, n_components: int) -> Sums:
    """Counts for more components: the most varied ones are each cut in two."""
    proba = truth.infer(evidence.copy()).proba
    shares, seen = truth.responsibilities(proba, unseen)[0].T, 1.0 if unseen is None else ~unseen
    axes = [_main_axis((proba - own @ proba / (own.sum() + 1e-12)) * seen, own) for own in shares]
    widest = np.argsort([-variance for variance, _ in axes], kind="stable")
    halves = []
    for k in widest[: n_components - len(shares)]:
        place = axes[k][1]
        halves.append(shares[k] * expit(4 * place / (place.std() + 1e-12)))
        shares[k] -= halves[-1]
    shares = np.vstack([shares, *halves])
    hidden = 0 if unseen is None else shares @ unseen
    return {"labels": shares @ (proba * seen), "unseen": hidden, "components": shares.sum(axis=1)}


def _sweep(truth: Labels, sample: list[tuple[slice, Array]], unseen: Array | None) -> MixtureStep:
    step = MixtureStep(truth.rates, truth.weights)
    for rows, tile in sample:
        step.add(tile, None if unseen is None else unseen[rows])
    return step


def grow(
    truth: Labels, evidence: Array, unseen: Array | None, limit: int, make: Callable[[int], Labels]
) -> Iterator[tuple[Labels, float]]:
    """`truth`, then mixtures of 2, 4, 8, ... and `limit` components, with their log-likelihoods."""
    sample = list(tiles(logistic(evidence.copy())[0]))

    def fit(counts: Sums) -> tuple[Labels, float]:
        truth = make(len(counts["components"]))
        for _ in range(SWEEPS):
            truth = truth.m_step(counts)
            counts = (step := _sweep(truth, sample, unseen)).counts
        return truth, step.log_likelihood

    # Fitted like its rivals, or a better prevalence alone would pass for a second component.
    yield truth, fit(_sweep(truth, sample, unseen).counts)[1]
    while (k := len(truth.weights)) < limit:
        truth, log_likelihood = fit(_split(truth, evidence, unseen, min(2 * k, limit)))
        yield truth, log_likelihood


def refitted(truth: TruthModel, n_items: float, evidence: Array, unseen: Array | None) -> Labels:
    """A mixture that rests on `n_items`, after one step of EM with further items added."""
    held = Labels.held(*truth.components(), n_items)
    return held.m_step(held.infer(evidence, unseen).counts)


def averaged(
    mixtures: Iterator[tuple[Labels, float]], softness: float, share: float
) -> tuple[Labels, Labels]:
    """The mixtures while they gain, as one, and the heaviest of them.

    They are weighted by Akaike's criterion over `softness`, and all but `share` of that weight goes
    to the first, which has one component.
    """
    found, fits = [], []
    for truth, log_likelihood in mixtures:
        found.append(truth)
        fits.append((log_likelihood - truth.rates.size) / softness)
        if fits[-1] < max(fits) or share < SLIGHT:
            break
    shares = np.maximum(share * softmax(fits) + (1 - share) * np.eye(len(fits))[0] - SLIGHT, 0)
    kept = [(own, truth) for own, truth in zip(shares, found, strict=True) if own > 0]
    weights = np.concatenate([own / shares.sum() * truth.weights for own, truth in kept])
    rates = np.vstack([truth.rates for _, truth in kept])
    return Labels.held(weights, rates, 1.0), found[shares.argmax()]


@dataclass(frozen=True)
class Choices:
    """The user's choices. None is a value to be learned."""

    annotator_model: str | None = None
    n_components: int | None = 1
    rate_prior: tuple[float, float] | str | None = None
    label_prior: tuple[float, float] | None = None
    mean_field: bool = False

    def labels(self, n_components: int, prevalence: Array | float = 0.5) -> Labels:
        """The truth model. A learned prior draws each component towards the prevalence."""
        if self.label_prior is None:
            worth = 1 if n_components == 1 else 2 / n_components
            pseudo = worth * np.reshape([prevalence, 1 - prevalence], (2, 1, -1))
            return Labels(pseudo, np.ones(n_components), self.mean_field)
        weights = np.full(n_components, 1 / n_components)
        return Labels(np.reshape(self.label_prior, (2, 1, 1)), weights, self.mean_field)


INDEPENDENT = Choices()


def prior_by_answers(summary: Summary) -> tuple[float, float]:
    """The multi-label paper's reliability prior: stronger where items have fewer answers."""
    per_item = summary.n_answers / summary.n_items
    return (12.0 if per_item < 2 else 6.0 if per_item < 4 else 4.0), 1.0


def _softness(n_answers: float) -> float:
    """What log evidence is divided by to weigh models."""
    return float(np.sqrt(1 + n_answers / EVIDENCE_ANSWERS))


def _annotators(crowd: Crowd, choices: Choices) -> AnnotatorModel:
    summary, name, prior = crowd.summary, choices.annotator_model, choices.rate_prior
    if prior:
        summary.require(summary.n_classes, "rates per annotator and label")
        right, wrong = prior_by_answers(summary) if isinstance(prior, str) else prior
        hit, false = (Fixed.beta(*p, choices.mean_field) for p in [(right, wrong), (wrong, right)])
        if name == "symmetric":
            return Symmetric.under(hit, True)
        return TwoRates.for_labels(hit, false, True)
    boxes = Boxes(crowd.two_rates(crowd.per_class))
    symmetric = Symmetric.under(Pooled(HIT_GUESS, LABEL_POOLING), crowd.per_class)
    if name:
        return symmetric if name == "symmetric" else boxes
    # Two answers on a box always look symmetric: either may be the wrong one.
    shown = crowd.sample(SAMPLE_ANSWERS[0]).shown()
    most = np.clip(np.vdot(shown, shown) / shown.sum() - 2, 0, 1)
    softness = _softness(summary.n_answers)
    return Averaged(boxes.two_rates, symmetric=symmetric, softness=softness, most=most)


def _sample_evidence(crowd: Crowd, fit: Iterate) -> tuple[Array, Array | None]:
    """What the answers of a sample say under the fit's annotators, and its unseen cells."""
    sample, tables = crowd.sample(SAMPLE_ANSWERS[0]), fit.annotators.m_step(fit.counts)[0]
    evidence, _ = crowd.context.evidence(sample, varying(tables), fit.truth)
    return evidence, unseen_cells(sample.knowing())


def _mixtures(
    choices: Choices, one: Labels, sample: tuple[Array, Array | None], limit: int
) -> Iterator[tuple[Labels, float]]:
    exact = partial(replace(choices, mean_field=False).labels, prevalence=one.prior)
    return grow(Labels.held(one.weights, one.rates, 1.0), *sample, limit, exact)


def _habitless(crowd: Crowd) -> float:
    """From 0 to 1: how far the ticks of one answer vary independently among an item's answers.

    If they do not, labels that go together may just be a habit, such as ticking only one.
    """
    sample, sums = crowd.sample(SAMPLE_ANSWERS[0]), crowd.with_boxes().sums
    rate = sums["ticks"].sum(axis=1) / np.maximum(sums["shown"].sum(axis=1), 1)
    surplus = sample.layout.sizes - rate[sample.answers.annotator] * sample.layout.n_shown
    by_item = np.bincount(sample.answers.items(), surplus, sample.shape[0])
    found = surplus @ surplus - by_item**2 @ (1 / np.maximum(sample.n_answers, 1))
    votes = sample.votes()
    independent = np.vdot(votes, 1 - votes / np.maximum(sample.shown(), 1))
    return float(np.exp(-((np.log((found + 2) / (independent + 2)) / HABIT) ** 2)))


def _jittered_shares(block: Block, seed: int) -> Array:
    shares = label_shares(block)
    draws = gamma(np.hstack([0.5 + 4 * shares, 4.5 - 4 * shares]), block.item_keys, seed)
    ticked, blank = np.hsplit(draws, 2)
    return ticked / (ticked + blank)


def _independent(crowd: Crowd, choices: Choices, annotators: AnnotatorModel) -> Iterate:
    first = partial(crowd.begin, annotators, choices.labels(1))

    def random(seed: int) -> Iterate:
        # One component has no symmetry to break, so BMMB then equals BNC.
        jittered = partial(_jittered_shares, seed=seed)
        return first(None if seed == crowd.search.seeds[0] else jittered)

    return crowd.search.converge(crowd.data, crowd.batch, first, random)


def _mirrored(block: Block, guess: Guess) -> Array:
    return 1 - guess(block)


def _sparser(crowd: Crowd, choices: Choices, end: Iterate) -> Iterate:
    """Where adversaries cancel the honest, a mirror image fits as well. Take the sparser."""
    found, workload = crowd.solution("", end), crowd.summary.by_annotator
    if not (crowd.calibrate and found.box_rates and end.truth.prior.mean() > 0.5):
        return end
    read = voices(found.box_rates, end.truth.prior, workload)
    if crowd.before or workload @ read > workload @ np.abs(read) / 3:
        return end
    start = partial(_mirrored, guess=crowd.guess_of(found.members[0]))
    return _independent(replace(crowd, start=start), choices, end.annotators)


def _mixed(crowd: Crowd, choices: Choices, annotators: AnnotatorModel, k: int) -> Iterate:
    """With `k` components: split from one, scattered at random, or those of an earlier fit."""
    c = crowd.summary.n_classes
    if old := crowd.earlier_counts:
        counts = old | {name: padded(old[name], k, c) for name in ("labels", "unseen")}
        prevalence = (counts["labels"].sum(axis=0) + 0.5) / (counts["components"].sum() + 1)
        first = partial(crowd.begin, annotators, choices.labels(k, prevalence).m_step(counts))
        return crowd.search.converge(crowd.data, crowd.batch, first, lambda seed: first())
    one = crowd.begin(annotators, choices.labels(1))
    truth = choices.labels(k, prevalence := INDEPENDENT.labels(1).m_step(one.counts).prior)

    def split() -> Iterate:
        fit = loop.run(crowd.data, one, SWEEPS, lambda old, new: False)
        assert isinstance(fit.truth, Labels)
        *_, (mixture, _) = _mixtures(choices, fit.truth, _sample_evidence(crowd, fit), k)
        items = crowd.summary.n_items * mixture.weights
        counts = {"labels": items[:, None] * mixture.rates, "components": items}
        return replace(fit, truth=truth, counts=fit.counts | counts | {"unseen": np.zeros((k, c))})

    def random(seed: int) -> Iterate:
        odds = np.random.default_rng(seed).lognormal(size=(k, c)) * prevalence / (1 - prevalence)
        counts = {"labels": 100 * odds / (1 + odds), "components": np.full(k, 100.0)}
        return crowd.begin(annotators, truth.m_step(counts))

    return crowd.search.converge(crowd.data, crowd.batch, split, random)


def fit_labels(crowd: Crowd, choices: Choices = INDEPENDENT) -> Solution:
    """Components that are to be chosen are fitted after the annotators, to a sample.

    Within EM they would take the annotators' habits for truth. A batch finds them anew if it has
    more items than they rest on, and otherwise moves them.
    """
    annotators, k = _annotators(crowd, choices), choices.n_components
    if k and k > 1:
        end = _mixed(crowd, choices, annotators, k)
    else:
        end = _sparser(crowd, choices, _independent(crowd, choices, annotators))
    model = end.annotators  # an average is named after its larger share
    symmetry = model.symmetry if isinstance(model, Averaged) else isinstance(model, Symmetric)
    found = crowd.solution("symmetric" if symmetry > 0.5 else "two_rates", end)
    assert isinstance(end.truth, Labels)
    if k:
        return found._replace(components=end.truth.components())
    sample = _sample_evidence(crowd, end)
    n_new, n_old = len(sample[0]), crowd.before.sums["n_mixed"] if crowd.before else 0
    if crowd.earlier and n_new < n_old and len(crowd.earlier.truth.prior) == len(end.truth.prior):
        truth = main = refitted(crowd.earlier.truth, n_old, *sample)
    else:
        softness = _softness(n_new * crowd.batch.n_answers / crowd.batch.n_items)
        mixtures = _mixtures(choices, end.truth, sample, MAX_COMPONENTS)
        truth, main = averaged(mixtures, softness, _habitless(crowd))
    member = replace(found.members[0], truth=replace(truth, mean_field=choices.mean_field))
    return found._replace(members=(member,), components=main.components(), n_mixed=n_new)
