"""Simulated crowds that break what aggregation models assume, each with its truth.

Every generator takes a `seed` and returns a `Task`. The papers' own crowds, and spammers of
several sorts, come from `crowdsets.datasets`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng
from scipy.special import ndtri

from benchmarks.data import Task
from crowdsets import Annotations

Span = tuple[float, float]


def _lists(boxes: np.ndarray) -> list[list[int]]:
    return [np.flatnonzero(row).tolist() for row in boxes]


def _annotations(
    ticks: np.ndarray, answered: np.ndarray, asked: np.ndarray | None, **columns: object
) -> Annotations:
    """`ticks` and `asked` are items x annotators x classes, and `answered` items x annotators."""
    classes = list(range(ticks.shape[2]))
    if asked is None:
        item, annotator = np.nonzero(answered)
        rows = {"item": item, "annotator": annotator, "labels": _lists(ticks[answered])}
        return Annotations.from_long(pd.DataFrame(rows | columns), classes=classes)
    boxes = np.nonzero(asked & answered[:, :, None])
    rows = dict(zip(["item", "annotator", "labels"], boxes, strict=True))
    questions = pd.DataFrame(rows | {"answer": np.where(ticks[boxes], "yes", "no")})
    return Annotations.from_long(questions, answer="answer", classes=classes)


def _task(
    truth: np.ndarray,
    ticks: np.ndarray,
    answered: np.ndarray | None = None,
    asked: np.ndarray | None = None,
    **columns: object,
) -> Task:
    """Items that nobody answered are left out."""
    if answered is None:
        answered = np.ones(ticks.shape[:2], dtype=bool)
    answers = _annotations(ticks, answered, asked, **columns)
    truth = truth[np.asarray(answers.item_ids)].astype(int)
    one_tick = (ticks[answered].sum(axis=1) == 1).all()
    kind = "multilabel" if truth.ndim == 2 else "single" if one_tick else "candidate"
    return Task("simulated", kind, answers, truth, np.ones(len(truth), dtype=bool))


def _with_copies(truth: np.ndarray, ticks: np.ndarray, n_copies: int) -> Task:
    """A panel whose last `n_copies` annotators count as one."""
    once = _task(truth, ticks[:, : ticks.shape[1] - n_copies + 1])
    return replace(_task(truth, ticks), copies_once=once.answers)


def _some(rng: Generator, allowed: np.ndarray, count: int | np.ndarray) -> np.ndarray:
    """So many of each row's allowed places, at random."""
    rank = np.where(allowed, rng.random(allowed.shape), 2).argsort(axis=-1).argsort(axis=-1)
    return allowed & (rank < np.expand_dims(count, -1))


def _anyone(rng: Generator, n_items: int, n_annotators: int, count: int) -> np.ndarray:
    return _some(rng, np.ones((n_items, n_annotators), dtype=bool), count)


def _by_team(
    rng: Generator, team: np.ndarray, team_size: int, count: int | np.ndarray
) -> np.ndarray:
    members = np.repeat(np.arange(team.max() + 1), team_size)
    return _some(rng, team[:, None] == members, count)


def _choose(rng: Generator, truth: np.ndarray, right: np.ndarray, n_classes: int) -> np.ndarray:
    """One tick: the truth with chance `right` (per annotator), or else any other class."""
    shape = len(truth), right.shape[-1]
    slip = np.where(rng.random(shape) < right, 0, rng.integers(1, n_classes, shape))
    return np.eye(n_classes, dtype=bool)[(truth[:, None] + slip) % n_classes]


def _tick(
    rng: Generator, truth: np.ndarray, n_annotators: int, hit: Span, false_tick: Span
) -> np.ndarray:
    """Independent ticks, at two rates that each annotator draws from the spans."""
    rates = (rng.uniform(*span, (n_annotators, 1)) for span in (hit, false_tick))
    chance = np.where(truth[:, None, :], *rates)
    return rng.random(chance.shape) < chance


# One true class


def teams(
    n_items: int = 2000,
    n_classes: int = 2,
    team_size: int = 15,
    shares: Sequence[float] = (0.1, 0.9),
    right: float = 0.9,
    seed: int = 0,
) -> Task:
    """Teams on their own items, three answers each. `shares` are those of the first class."""
    rng = default_rng(seed)
    team = np.arange(n_items) % len(shares)
    first = rng.random(n_items) < np.take(shares, team)
    truth = np.where(first, 0, rng.integers(1, n_classes, n_items))
    ticks = _choose(rng, truth, np.full(len(shares) * team_size, right), n_classes)
    return _task(truth, ticks, _by_team(rng, team, team_size, 3))


def rules(
    n_items: int = 1000,
    n_classes: int = 2,
    n_rules: int = 6,
    fires: Span = (0.4, 0.05),
    rule_out: bool = False,
    people: Sequence[float] = (),
    seed: int = 0,
) -> Task:
    """Rules that name one fixed class, or with `rule_out` all others, and otherwise abstain.

    `fires` are the chances of firing where that is right, and where it is wrong. `people` are the
    accuracies of further annotators, who answer every item.
    """
    rng = default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    says = np.eye(n_classes, dtype=bool)[np.arange(n_rules) % n_classes] ^ rule_out
    answered = rng.random((n_items, n_rules)) < np.where(says.T[truth], *fires)
    others = _choose(rng, truth, np.array(people), n_classes)
    ticks = np.hstack([np.broadcast_to(says, (n_items, *says.shape)), others])
    return _task(truth, ticks, np.hstack([answered, others.any(axis=2)]))


def copies(
    n_items: int = 1000,
    n_classes: int = 4,
    independent: Sequence[float] = (0.8, 0.8, 0.8),
    n_copies: int = 2,
    right: float = 0.6,
    alike: float = 1.0,
    seed: int = 0,
) -> Task:
    """Independent annotators, and copies that repeat one source with chance `alike`."""
    rng = default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    source = _choose(rng, truth, np.array([right]), n_classes)[:, 0].argmax(axis=1)
    others = _choose(rng, truth, np.array(independent), n_classes)
    copied = _choose(rng, source, np.full(n_copies, alike), n_classes)
    return _with_copies(truth, np.hstack([others, copied]), n_copies)


def own_confusions(
    n_items: int = 1000,
    n_classes: int = 4,
    n_annotators: int = 20,
    adversaries: float = 0.0,
    seed: int = 0,
) -> Task:
    """Dawid and Skene's crowd: five answers an item, each from its annotator's confusion matrix.

    `adversaries` is the share who mostly name another class, always the same for a true one.
    """
    rng, eye = default_rng(seed), np.eye(n_classes)
    truth, shape = rng.integers(n_classes, size=n_items), (n_annotators, n_classes)
    right, wrong = rng.beta(4, 2, (*shape, 1)), rng.gamma(0.5, size=(*shape, n_classes)) * (1 - eye)
    matrices = right * eye + (1 - right) * wrong / wrong.sum(axis=2, keepdims=True)
    for matrix in matrices[: round(adversaries * n_annotators)]:
        matrix[:] = 0.85 * np.roll(eye, rng.integers(1, n_classes), axis=1) + 0.15 / n_classes
    ticks = rng.multinomial(1, matrices[:, truth].swapaxes(0, 1)) > 0
    return _task(truth, ticks, _anyone(rng, n_items, n_annotators, 5))


def grades(n_items: int = 1000, n_annotators: int = 15, seed: int = 0) -> Task:
    """A scale of five grades, which each annotator reads with a bias and a noise of their own."""
    rng = default_rng(seed)
    truth, bias = rng.integers(5, size=n_items), rng.normal(0, 0.5, n_annotators)
    seen = rng.normal(truth[:, None] + bias, rng.uniform(0.3, 1, n_annotators))
    ticks = np.rint(seen).clip(0, 4)[:, :, None] == np.arange(5)
    return _task(truth, ticks, _anyone(rng, n_items, n_annotators, 5))


def few_double_ticks(n_items: int = 1000, n_double: int = 300, seed: int = 0) -> Task:
    """Three answers an item on five classes, of which `n_double` have a second tick."""
    rng = default_rng(seed)
    truth = rng.integers(5, size=n_items)
    ticks = _choose(rng, truth, rng.uniform(0.5, 0.85, 20), 5)
    answered = _anyone(rng, n_items, 20, 3)
    second = _some(rng, ~ticks, 1)
    item, annotator = rng.permutation(np.argwhere(answered))[:n_double].T
    ticks[item, annotator] |= second[item, annotator]
    return _task(truth, ticks, answered)


def confident(n_items: int = 1000, n_classes: int = 4, telling: bool = True, seed: int = 0) -> Task:
    """Answers with a confidence, which is their chance of being right if `telling`."""
    rng = default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    right = rng.uniform(1 / n_classes, 1, (n_items, 20))
    ticks, answered = _choose(rng, truth, right, n_classes), _anyone(rng, n_items, 20, 3)
    stated = right[answered] if telling else rng.permutation(right[answered])
    return _task(truth, ticks, answered, confidence=stated)


# Either kind


def own_thresholds(
    n_items: int = 1000,
    n_labels: int | None = 6,
    n_readers: int = 5,
    noise: float = 0.4,
    share: float = 0.2,
    related: float = 0.0,
    habit: float = 0.0,
    seed: int = 0,
) -> Task:
    """Readers who see one normal level per label, with noise and a bias of their own.

    `related` is the correlation between an item's levels, and `habit` that between the noises in
    one answer. With `n_labels=None` there is one level, and its two sides are the classes.
    """

    def correlated(stream: Generator, shape: tuple[int, ...], by: float) -> np.ndarray:
        draws = stream.normal(size=(*shape, 1 + (n_labels or 1)))
        return np.sqrt(by) * draws[..., :1] + np.sqrt(1 - by) * draws[..., 1:]

    # With a stream each, one more item leaves the others as they were.
    levels, noises, biases = default_rng(seed).spawn(3)
    level = correlated(levels, (n_items,), related) - ndtri(1 - share)
    seen = level[:, None] + noise * correlated(noises, (n_items, n_readers), habit)
    ticks = seen + biases.permutation(np.linspace(-0.5, 0.5, n_readers))[:, None] > 0
    if n_labels is None:
        return _task(level[:, 0] > 0, np.dstack([~ticks, ticks]))
    return _task(level > 0, ticks)


# Several true labels


def label_teams(
    n_items: int = 2000,
    n_labels: int = 6,
    n_teams: int = 4,
    team_size: int = 3,
    thrice: float = 1.0,
    seed: int = 0,
) -> Task:
    """Teams with their own prevalences. A share of the items has three answers, the rest one."""
    rng = default_rng(seed)
    team = np.arange(n_items) % n_teams
    truth = rng.random((n_items, n_labels)) < rng.beta(0.5, 2, (n_teams, n_labels))[team]
    ticks = _tick(rng, truth, n_teams * team_size, (0.75, 0.95), (0.01, 0.05))
    count = np.where(rng.random(n_items) < thrice, 3, 1)
    return _task(truth, ticks, _by_team(rng, team, team_size, count))


def label_questions(
    n_items: int = 1000, n_labels: int = 8, per_label: int = 3, seed: int = 0
) -> Task:
    """Each label of an item is put to `per_label` of 20 annotators, as a question of its own."""
    rng = default_rng(seed)
    truth = rng.random((n_items, n_labels)) < 0.25
    ticks = _tick(rng, truth, 20, (0.7, 0.95), (0.01, 0.08))
    asked = _some(rng, np.ones((n_items, n_labels, 20), dtype=bool), per_label).swapaxes(1, 2)
    return _task(truth, ticks, asked=asked)


def label_options(n_items: int = 1000, n_labels: int = 200, shown: int = 5, seed: int = 0) -> Task:
    """Each item offers a few of many labels to three annotators."""
    rng = default_rng(seed)
    offered = _anyone(rng, n_items, n_labels, shown)
    truth = offered & (rng.random(offered.shape) < 0.35)
    ticks = _tick(rng, truth, 20, (0.5, 0.95), (0.02, 0.2)) & offered[:, None]
    answered = _anyone(rng, n_items, 20, 3)
    return _task(truth, ticks, answered, offered=_lists(offered[np.nonzero(answered)[0]]))


def label_copies(
    n_items: int = 1000,
    n_labels: int = 6,
    n_independent: int = 3,
    n_copies: int = 2,
    alike: float = 1.0,
    seed: int = 0,
) -> Task:
    """Good independent annotators, and copies that repeat a poor one's box with chance `alike`."""
    rng = default_rng(seed)
    truth = rng.random((n_items, n_labels)) < 0.25
    others = _tick(rng, truth, n_independent, (0.8, 0.8), (0.07, 0.07))
    source = _tick(rng, truth, 1, (0.6, 0.6), (0.2, 0.2))
    copied = source ^ (rng.random((n_items, n_copies, n_labels)) > alike)
    return _with_copies(truth, np.hstack([others, copied]), n_copies)


def label_rules(
    n_items: int = 1000, n_labels: int = 4, per_label: int = 3, abstain: bool = True, seed: int = 0
) -> Task:
    """Rules that tick one fixed label or else `abstain`, or give an empty answer."""
    rng = default_rng(seed)
    truth = rng.random((n_items, n_labels)) < 0.3
    says = np.tile(np.eye(n_labels, dtype=bool), (per_label, 1))
    ticks = _tick(rng, truth, len(says), (0.4, 0.7), (0.01, 0.05)) & says
    return _task(truth, ticks, ticks.any(axis=2) if abstain else None)


def plain_labels(
    n_items: int = 1000,
    n_labels: int = 6,
    n_annotators: int = 20,
    per_item: int = 3,
    prevalence: Span = (0.05, 0.4),
    hit: Span = (0.6, 0.95),
    false_tick: Span = (0.01, 0.1),
    seed: int = 0,
) -> Task:
    """Independent labels, whose prevalences run geometrically over the span."""
    rng = default_rng(seed)
    truth = rng.random((n_items, n_labels)) < np.geomspace(*prevalence, n_labels)
    ticks = _tick(rng, truth, n_annotators, hit, false_tick)
    return _task(truth, ticks, _anyone(rng, n_items, n_annotators, per_item))


def exclusive_labels(
    n_items: int = 1000, n_labels: int = 10, per_item: int = 5, seed: int = 0
) -> Task:
    """Exactly one label is true."""
    rng = default_rng(seed)
    truth = _anyone(rng, n_items, n_labels, 1)
    ticks = _tick(rng, truth, 25, (0.4, 0.95), (0.1, 0.1))
    return _task(truth, ticks, _anyone(rng, n_items, 25, per_item))


def one_tick_only(n_items: int = 1000, n_labels: int = 8, per_item: int = 5, seed: int = 0) -> Task:
    """Up to three labels are true, but everyone ticks one of those that they notice."""
    rng = default_rng(seed)
    truth = _some(rng, np.ones((n_items, n_labels), dtype=bool), rng.integers(1, 4, n_items))
    ticks = _some(rng, _tick(rng, truth, 25, (0.7, 0.95), (0.01, 0.06)), 1)
    return _task(truth, ticks, _anyone(rng, n_items, 25, per_item))


def noisy_label(n_items: int = 1000, per_item: int = 3, seed: int = 0) -> Task:
    """Six labels, equally common. Everyone ticks the first a quarter of the time regardless."""
    rng = default_rng(seed)
    truth = rng.random((n_items, 6)) < 0.2
    ticks = _tick(rng, truth, 20, (0.6, 0.95), (0.02, 0.02))
    ticks[:, :, 0] |= rng.random((n_items, 20)) < 0.25
    return _task(truth, ticks, _anyone(rng, n_items, 20, per_item))
