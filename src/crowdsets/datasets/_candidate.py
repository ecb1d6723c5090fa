"""Crowds that tick candidates for an item's one true class."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from crowdsets._engine.answers import Array, Offers, owners
from crowdsets.datasets import _crowd
from crowdsets.datasets._checks import check_count, check_fits_truth, check_number, check_shape
from crowdsets.datasets._sampling import Seed, allot, coin_flips, generator, indicator

_SKILLS = {"varied": ((0.5, 1.0), (0.0, 0.5)), "low": ((0.5, 0.7), (0.3, 0.5))}


@dataclass(frozen=True, eq=False)
class CandidateCrowd(_crowd.Crowd):
    """A simulated crowd on items with one true class.

    Attributes
    ----------
    answers : Annotations
        Items and annotators are numbered from 0.
    truth : ndarray of shape (n_items,)
        Each item's class, one of ``answers.classes``.
    hit_rate : ndarray of shape (n_annotators, n_classes)
        The chance of ticking the true class, by true class. Read-only.
    false_tick_rate : ndarray of shape (n_annotators, n_classes)
        The chance of ticking each wrong class, by true class. Read-only.
    class_prior : ndarray of shape (n_classes,)
        The share of the items in each class.
    annotator_types : ndarray of str of shape (n_annotators,)
        "honest", or a key of `spammers`.
    is_hard : ndarray of bool of shape (n_items,)
        The items planted by `hard_items`.
    """

    truth: Array = field(repr=False)


def make_candidate_crowd(
    n_items: int | None = None,
    n_annotators: int = 7,
    n_classes: int | None = None,
    *,
    skill: str | ArrayLike = "varied",
    single_label: bool = False,
    per_class: bool | None = None,
    answers_per_item: int | None = None,
    answers_per_annotator: int | None = None,
    workload_skew: float = 0.0,
    class_weights: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    spammers: Mapping[str, float] | None = None,
    hard_items: float = 0.0,
    confusion: float = 0.0,
    options_per_item: int | None = None,
    labels_per_answer: int | None = None,
    confidence: float | None = None,
    random_state: Seed = None,
) -> CandidateCrowd:
    """Simulate annotators who tick every class that they think an item might belong to.

    The defaults are the candidate-labelling paper's simulation: classes of equal size, every
    annotator on every item, and each box ticked independently, so that a set may be empty.

    Parameters
    ----------
    n_items : int, optional
        By default the length of `truth`, or else 100.
    n_annotators : int, default=7
    n_classes : int, optional
        By default the number of distinct values in `truth`, or else 5.
    skill : {"varied", "low"} or ((float, float), (float, float)), default="varied"
        The ranges from which hit rates and false-tick rates are drawn uniformly. "varied" is
        ``((0.5, 1), (0, 0.5))`` and "low" is ``((0.5, 0.7), (0.3, 0.5))``.
    single_label : bool, default=False
        Give every answer exactly one tick: the true class at the hit rate, otherwise any other
        class. The range of false-tick rates is then unused.
    per_class : bool, optional
        Whether an annotator's rates differ between classes. By default they do, up to 10^7
        annotators x classes.
    answers_per_item, answers_per_annotator : int, optional
        Give one of them for a sparse design. With the second, some items may get no answer.
    workload_skew : float, default=0
        With `answers_per_item`, annotator k is drawn with weight ``(k + 1) ** -workload_skew``.
    class_weights : array-like of shape (n_classes,), optional
        The relative sizes of the classes.
    truth : array-like of shape (n_items,), optional
        Your own classes, of any type. Codes below `n_classes` may leave classes unused.
    spammers : mapping, optional
        The share of annotators who are "random", "tick_everything", "tick_nothing" or
        "adversarial" (who tick what an honest annotator would leave).
    hard_items : float, default=0
        The share of items with a decoy class, for which 40% of their annotators mistake them.
    confusion : float, default=0
        The chance that an annotator mistakes a class for its twin (0 and 1, 2 and 3, ...).
    options_per_item : int, optional
        Each item offers only this many classes: the true one and random others.
    labels_per_answer : int, optional
        A question per label: each answer is about only this many classes, drawn at random.
    confidence : float, optional
        Give each answer a confidence, which follows how right it is from not at all (0) to
        exactly (1). The ticks are those of the same crowd without confidences.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    CandidateCrowd
        Its rates describe the ticks given the class that the annotator takes the item for: they
        leave out the mistakes of `hard_items` and `confusion`.

    Examples
    --------
    >>> crowd = make_candidate_crowd(200, 30, 4, answers_per_item=3, random_state=0)
    >>> len(crowd.answers), crowd.truth.shape, crowd.hit_rate.shape
    (200, (200,), (30, 4))
    """
    rng = generator(random_state)
    n_annotators = check_count("n_annotators", n_annotators)
    confusion = check_number("confusion", confusion)
    codes, classes = _true_classes(rng, truth, n_items, n_classes, class_weights)
    n_items, n_classes = len(codes), len(classes)
    types = _crowd.draw_types(rng, n_annotators, spammers)
    if single_label and labels_per_answer is not None:
        raise ValueError("Questions per label cannot promise one tick. Leave out single_label.")
    sizes = n_classes, _crowd.n_options(options_per_item, n_classes)
    hit, false_tick = _draw_rates(rng, skill, types, *sizes, per_class, single_label)
    item, annotator = _crowd.draw_design(
        rng, n_items, n_annotators, answers_per_item, answers_per_annotator, workload_skew
    )
    is_hard = _crowd.draw_hard_items(rng, n_items, hard_items)
    decoy = np.where(is_hard, _other_class(rng, codes, n_classes), codes)
    twin = _crowd.twins(n_classes)
    labels = indicator(np.arange(n_items), codes, (n_items, n_classes))
    offers = _crowd.draw_offers(rng, item, labels, options_per_item, labels_per_answer)

    def draw(item: Array, annotator: Array, shown: Offers | None) -> sparse.csr_array:
        seen = np.where(rng.random(len(item)) < _crowd.MISREAD_RATE, decoy[item], codes[item])
        seen = np.where(rng.random(len(item)) < confusion, twin[seen], seen)
        hits = rng.random(len(item)) < hit[annotator, seen]
        if shown:
            wrong_rate = None if single_label else false_tick[annotator, seen]
            row, column = _ticks_among(rng, shown, seen, hits, wrong_rate)
        elif single_label:
            row = np.arange(len(item))
            column = np.where(hits, seen, _other_class(rng, seen, n_classes))
        else:
            row, wrong = coin_flips(rng, false_tick[annotator, seen], n_classes - 1)
            column = np.concatenate([wrong + (wrong >= seen[row]), seen[hits]])
            row = np.concatenate([row, np.flatnonzero(hits)])
        return indicator(row, column, (len(item), n_classes))

    set_sizes = hit.mean(axis=1) + (n_classes - 1) * false_tick.mean(axis=1)
    answers = _crowd.draw_answers(item, annotator, labels.shape, offers, set_sizes, draw)
    return CandidateCrowd(
        answers=_crowd.numbered(_crowd.with_confidence(rng, answers, labels, confidence), classes),
        truth=classes[codes],
        hit_rate=hit,
        false_tick_rate=false_tick,
        class_prior=np.bincount(codes, minlength=n_classes) / n_items,
        annotator_types=types,
        is_hard=is_hard,
    )


def _ticks_among(
    rng: np.random.Generator, shown: Offers, seen: Array, hits: Array, false_tick: Array | None
) -> tuple[Array, Array]:
    """The rows and columns of ticks on the boxes shown; without `false_tick`, one in each row."""
    row = owners(shown.ptr)
    is_seen, chance = shown.box == seen[row], rng.random(len(row))
    if false_tick is None:
        chance[is_seen] = np.where(hits[row[is_seen]], -1, 2)
        ticked = shown.ptr[:-1] + chance.reshape(len(seen), -1).argmin(axis=1)
    else:
        ticked = np.where(is_seen, hits[row], chance < false_tick[row])
    return row[ticked], shown.box[ticked]


def _other_class(rng: np.random.Generator, codes: Array, n_classes: int) -> Array:
    return (codes + rng.integers(1, max(n_classes, 2), len(codes))) % n_classes


def _true_classes(
    rng: np.random.Generator,
    truth: ArrayLike | None,
    n_items: int | None,
    n_classes: int | None,
    class_weights: ArrayLike | None,
) -> tuple[Array, Array]:
    """Each item's class code, and the classes."""
    if truth is None:
        n_items, shares = check_shape(n_items, n_classes, class_weights, usual=5)
        return allot(rng, shares, n_items), np.arange(len(shares))
    values = np.asarray(truth)
    if values.ndim != 1 or not len(values) or pd.isna(pd.Series(truth)).any():
        raise ValueError(
            "truth must be a 1-D array with a class for every item, none missing. "
            "For several true labels an item, use make_multilabel_crowd."
        )
    classes, codes = np.unique(values, return_inverse=True)
    numbers = n_classes is not None and values.dtype.kind in "iu"
    if numbers and 0 <= classes[0] <= classes[-1] < (size := check_count("n_classes", n_classes)):
        classes, codes = np.arange(size), values.astype(np.int64)
    check_fits_truth(n_items, n_classes, class_weights, (len(codes), len(classes)))
    return codes, classes


def _skill_ranges(skill: str | ArrayLike) -> Array:
    with suppress(KeyError, TypeError, ValueError):
        ranges = np.asarray(_SKILLS[skill] if isinstance(skill, str) else skill, dtype=float)
        if ranges.shape == (2, 2) and all(0 <= low <= high <= 1 for low, high in ranges):
            return ranges
    raise ValueError(
        "skill must be 'varied', 'low' or ((lowest, highest hit rate), (lowest, highest "
        f"false-tick rate)) within 0 to 1; got {skill!r}."
    )


def _draw_rates(
    rng: np.random.Generator,
    skill: str | ArrayLike,
    types: Array,
    n_classes: int,
    n_options: int,
    per_class: bool | None,
    single_label: bool,
) -> tuple[Array, Array]:
    """Hit and false-tick rates, as read-only views of annotators x classes."""
    shape = _crowd.rate_shape(len(types), n_classes, per_class)
    hit, false_tick = (rng.uniform(low, high, shape) for low, high in _skill_ranges(skill))
    if not single_label:
        _crowd.plant_spammers(types, hit, false_tick, 1 / n_options)
    elif n_options < 2 or np.isin(types, ["tick_everything", "tick_nothing"]).any():
        raise ValueError(
            "single_label=True needs at least two options, and takes only 'random' and "
            "'adversarial' spammers."
        )
    else:
        hit[types == "random"] = 1 / n_options
        hit[types == "adversarial"] = 0
        false_tick = (1 - hit) / (n_options - 1)
    shape = (len(types), n_classes)
    return np.broadcast_to(hit, shape), np.broadcast_to(false_tick, shape)
