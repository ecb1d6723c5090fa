"""Crowds that tick every label that an item has."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from crowdsets._engine.answers import Array, Offers, owners
from crowdsets.datasets import _checks, _crowd
from crowdsets.datasets._sampling import Seed, allot, coin_flips, generator, indicator

_RELIABILITY = {"reliable": (0.85, 0.99), "normal": (0.66, 0.85), "random": (0.5, 0.5)}
_TOPIC_SIZE = 3
_TOPIC_LABEL_RATE = 0.65
_STRAY_LABELS = 0.2


@dataclass(frozen=True, eq=False)
class MultilabelCrowd(_crowd.Crowd):
    """A simulated crowd on items with any number of true labels.

    Attributes
    ----------
    answers : Annotations
        Items and annotators are numbered from 0.
    truth : ndarray of shape (n_items, n_classes)
        1 for a true label. Built on first use.
    sparse_truth : csr_array of shape (n_items, n_classes)
        The same as a sparse matrix, for crowds with many classes.
    hit_rate : ndarray of shape (n_annotators, n_classes)
        The chance of ticking a label that is true. Read-only.
    false_tick_rate : ndarray of shape (n_annotators, n_classes)
        The chance of ticking a label that is false. Read-only.
    reliability : ndarray of shape (n_annotators, n_classes)
        The mean of `hit_rate` and ``1 - false_tick_rate``, which are equal in the paper.
    class_prior : ndarray of shape (n_classes,)
        The share of the items that have each label.
    annotator_types : ndarray of str of shape (n_annotators,)
        "reliable", "normal", "random", or another key of `spammers`.
    is_hard : ndarray of bool of shape (n_items,)
        The items planted by `hard_items`.
    """

    reliability: Array = field(repr=False)
    sparse_truth: sparse.csr_array = field(repr=False)

    @cached_property
    def truth(self) -> Array:
        return self.sparse_truth.toarray()


def make_multilabel_crowd(
    n_items: int | None = None,
    n_annotators: int = 7,
    n_classes: int | None = None,
    *,
    ratio: ArrayLike = (1, 1, 1),
    hit_scale: float = 1.0,
    false_tick_scale: float = 1.0,
    per_class: bool | None = None,
    answers_per_item: int | None = None,
    answers_per_annotator: int | None = None,
    workload_skew: float = 0.0,
    class_weights: ArrayLike | None = None,
    truth: ArrayLike | sparse.sparray | None = None,
    spammers: Mapping[str, float] | None = None,
    hard_items: float = 0.0,
    confusion: float = 0.0,
    options_per_item: int | None = None,
    labels_per_answer: int | None = None,
    confidence: float | None = None,
    random_state: Seed = None,
) -> MultilabelCrowd:
    """Simulate annotators who get each label of an item right at their own reliability.

    With `truth`, `ratio` and `answers_per_annotator` this is the simulation of Wei, Zeng and Yin,
    "Multi-Label Annotation Aggregation in Crowdsourcing" (2017).

    Parameters
    ----------
    n_items : int, optional
        By default the number of rows of `truth`, or else 100.
    n_annotators : int, default=7
    n_classes : int, optional
        By default the number of columns of `truth`, or else 6.
    ratio : three numbers, default=(1, 1, 1)
        Reliable : normal : random annotators. Their reliabilities are uniform on (0.85, 0.99),
        uniform on (0.66, 0.85), and 0.5.
    hit_scale, false_tick_scale : float, default=1
        The hit rate is ``hit_scale * reliability`` and the false-tick rate is
        ``false_tick_scale * (1 - reliability)``. Lower both for people who miss more than they add.
    per_class : bool, optional
        Whether an annotator's rates differ between labels. By default they do, up to 10^7
        annotators x classes.
    answers_per_item, answers_per_annotator : int, optional
        Give one of them for a sparse design. With the second, some items may get no answer.
    workload_skew : float, default=0
        With `answers_per_item`, annotator k is drawn with weight ``(k + 1) ** -workload_skew``.
    class_weights : array-like of shape (n_classes,), optional
        The relative frequencies of the generated labels.
    truth : array-like, frame or sparse matrix of shape (n_items, n_classes), optional
        Your own 0/1 labels; a frame's columns name the classes. By default each item has a topic
        of three neighbouring labels that tend to occur together, about two labels in all.
    spammers : mapping, optional
        The share of annotators who are "random", "tick_everything", "tick_nothing" or
        "adversarial" (who tick what an honest annotator would leave). `ratio` divides the rest.
    hard_items : float, default=0
        The share of items with a decoy item, for which 40% of their annotators mistake them.
    confusion : float, default=0
        The chance that an annotator mistakes a true label for its twin (0 and 1, 2 and 3, ...).
    options_per_item : int, optional
        Each item offers only this many classes: all its true ones, and random others.
    labels_per_answer : int, optional
        A question per label: each answer is about only this many classes, drawn at random.
    confidence : float, optional
        Give each answer a confidence, which follows how right it is from not at all (0) to
        exactly (1). The ticks are those of the same crowd without confidences.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    MultilabelCrowd
        Its rates describe the ticks given the labels that the annotator takes the item to have:
        they leave out the mistakes of `hard_items` and `confusion`.

    Examples
    --------
    >>> crowd = make_multilabel_crowd(200, 140, ratio=(4, 4, 6), answers_per_annotator=5)
    >>> crowd.truth.shape, int((crowd.annotator_types == "random").sum())
    ((200, 6), 60)
    """
    rng = generator(random_state)
    n_annotators = _checks.check_count("n_annotators", n_annotators)
    confusion = _checks.check_number("confusion", confusion)
    labels = _true_labels(rng, truth, n_items, n_classes, class_weights)
    n_items, n_classes = labels.shape
    class_prior = np.bincount(labels.indices, minlength=n_classes) / n_items

    planted = _crowd.draw_types(rng, n_annotators, spammers)
    shape = _crowd.rate_shape(n_annotators, n_classes, per_class)
    types, reliability = _draw_reliability(rng, planted, ratio, shape)
    hit = _checks.check_number("hit_scale", hit_scale) * reliability
    false_tick = _checks.check_number("false_tick_scale", false_tick_scale) * (1 - reliability)
    true_share = class_prior.mean() * (n_classes / _crowd.n_options(options_per_item, n_classes))
    _crowd.plant_spammers(planted, hit, false_tick, min(true_share, 1))
    ceiling = false_tick.max(axis=1)
    hit, false_tick, reliability = (
        np.broadcast_to(rate, (n_annotators, n_classes))
        for rate in (hit, false_tick, (hit + 1 - false_tick) / 2)
    )

    item, annotator = _crowd.draw_design(
        rng, n_items, n_annotators, answers_per_item, answers_per_annotator, workload_skew
    )
    is_hard = _crowd.draw_hard_items(rng, n_items, hard_items)
    decoy = np.where(is_hard, rng.integers(n_items, size=n_items), np.arange(n_items))
    offers = _crowd.draw_offers(rng, item, labels, options_per_item, labels_per_answer)

    def draw(item: Array, annotator: Array, shown: Offers | None) -> sparse.csr_array:
        item = np.where(rng.random(len(item)) < _crowd.MISREAD_RATE, decoy[item], item)
        seen = _confuse(rng, labels[item], confusion)
        if shown:
            row, column = owners(shown.ptr), shown.box
            box = annotator[row], column
            kept = rng.random(len(row)) < np.where(seen[row, column], hit[box], false_tick[box])
            return indicator(row[kept], column[kept], seen.shape)
        row, column = owners(seen.indptr), seen.indices
        kept = rng.random(len(row)) < hit[annotator[row], column]
        hits = indicator(row[kept], column[kept], seen.shape)
        # Flip at each annotator's highest rate, then thin the heads down to each label's own.
        row, column = coin_flips(rng, ceiling[annotator], n_classes)
        kept = rng.random(len(row)) * ceiling[annotator[row]] < false_tick[annotator[row], column]
        return hits + (indicator(row[kept], column[kept], seen.shape) > seen)

    classes = np.array(getattr(truth, "columns", np.arange(n_classes)))
    set_sizes = class_prior.sum() + n_classes * false_tick.mean(axis=1)
    answers = _crowd.draw_answers(item, annotator, labels.shape, offers, set_sizes, draw)
    return MultilabelCrowd(
        answers=_crowd.numbered(_crowd.with_confidence(rng, answers, labels, confidence), classes),
        sparse_truth=labels.astype(int),
        hit_rate=hit,
        false_tick_rate=false_tick,
        reliability=reliability,
        class_prior=class_prior,
        annotator_types=types,
        is_hard=is_hard,
    )


def _draw_reliability(
    rng: np.random.Generator, planted: Array, ratio: ArrayLike, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Each annotator's type and reliability; a planted spammer starts from a reliable one's."""
    honest = planted == "honest"
    grade = np.zeros(len(planted), dtype=np.int64)
    grade[honest] = allot(rng, _checks.check_weights("ratio", ratio, 3), int(honest.sum()))
    low, high = np.array(list(_RELIABILITY.values()))[grade].T
    types = np.where(honest, np.array(list(_RELIABILITY))[grade], planted)
    return types, rng.uniform(low[:, None], high[:, None], shape)


def _confuse(rng: np.random.Generator, labels: sparse.csr_array, rate: float) -> sparse.csr_array:
    if not rate:
        return labels
    twin = _crowd.twins(labels.shape[1])[labels.indices]
    column = np.where(rng.random(labels.nnz) < rate, twin, labels.indices)
    return indicator(owners(labels.indptr), column, labels.shape)


def _true_labels(
    rng: np.random.Generator,
    truth: ArrayLike | sparse.sparray | None,
    n_items: int | None,
    n_classes: int | None,
    class_weights: ArrayLike | None,
) -> sparse.csr_array:
    """Items x classes, true for a true label."""
    if truth is None:
        return _draw_labels(rng, *_checks.check_shape(n_items, n_classes, class_weights, usual=6))
    matrix = sparse.csr_array((0, 0))
    with suppress(TypeError, ValueError):
        matrix = sparse.csr_array(truth if sparse.issparse(truth) else np.asarray(truth, float))
    if matrix.ndim != 2 or 0 in matrix.shape or not np.isin(matrix.data, (0, 1)).all():
        raise ValueError(
            "truth must be an items x classes matrix of 0 and 1. "
            "For one true class an item, use make_candidate_crowd."
        )
    _checks.check_fits_truth(n_items, n_classes, class_weights, matrix.shape)
    row, column = matrix.nonzero()
    return indicator(row, column, matrix.shape)


def _draw_labels(rng: np.random.Generator, n_items: int, weights: Array) -> sparse.csr_array:
    """Correlated labels: most of one topic's neighbouring labels, and now and then a stray one."""
    n_classes = len(weights)
    row, offset = coin_flips(rng, np.full(n_items, _TOPIC_LABEL_RATE), min(_TOPIC_SIZE, n_classes))
    first = rng.integers(-(-n_classes // _TOPIC_SIZE), size=n_items) * _TOPIC_SIZE
    stray_row, stray = coin_flips(rng, np.full(n_items, _STRAY_LABELS / n_classes), n_classes)
    column = np.concatenate([first[row] + offset, stray])
    row = np.concatenate([row, stray_row])
    # The last topic may be short: its missing labels get no weight.
    chance = np.append(weights / weights.max(), np.zeros(_TOPIC_SIZE))
    kept = rng.random(len(row)) < chance[column]
    return indicator(row[kept], column[kept], (n_items, n_classes))
