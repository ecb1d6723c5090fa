"""What both generators share: who is shown what, spammers, misread items and the assembly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse, special

from crowdsets._annotations import Annotations
from crowdsets._engine.answers import Answers, Array, Offers, owners, pointers
from crowdsets.datasets._checks import check_count, check_number, check_size
from crowdsets.datasets._sampling import allot, distinct_draws, indicator

SPAMMERS = ("random", "tick_everything", "tick_nothing", "adversarial")
MISREAD_RATE = 0.4  # the chance that an answer on a hard item describes the item's decoy

_MAX_RATES_PER_CLASS = 10**7
_TICKS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Crowd:
    """The fields common to both kinds of simulated crowd."""

    answers: Annotations
    hit_rate: Array = field(repr=False)
    false_tick_rate: Array = field(repr=False)
    class_prior: Array = field(repr=False)
    annotator_types: Array = field(repr=False)
    is_hard: Array = field(repr=False)


def draw_design(
    rng: np.random.Generator,
    n_items: int,
    n_annotators: int,
    per_item: int | None,
    per_annotator: int | None,
    workload_skew: float,
) -> tuple[Array, Array]:
    """The item and the annotator of each answer, in that order; by default, of all on all."""
    skew = check_number("workload_skew", workload_skew, most=10)
    if per_item is not None and per_annotator is not None:
        raise ValueError("Give answers_per_item or answers_per_annotator, not both.")
    if skew and per_item is None:
        raise ValueError("workload_skew needs answers_per_item: otherwise all workloads are fixed.")
    if per_annotator is None:
        size = n_annotators if per_item is None else per_item
        size = check_count("answers_per_item", size, most=n_annotators)
        check_size("answers", n_items * size, "Set a lower answers_per_item.")
        weights = np.arange(1.0, n_annotators + 1) ** -skew
        annotator = distinct_draws(rng, n_items, size, weights).ravel()
        return np.repeat(np.arange(n_items, dtype=np.int32), size), annotator
    size = check_count("answers_per_annotator", per_annotator, most=n_items)
    check_size("answers", n_annotators * size, "Set a lower answers_per_annotator.")
    item = distinct_draws(rng, n_annotators, size, np.ones(n_items)).ravel()
    order = np.argsort(item, kind="stable")
    return item[order], (order // size).astype(np.int32)


def rate_shape(n_annotators: int, n_classes: int, per_class: bool | None) -> tuple[int, int]:
    """The shape of the rates to draw: one column stands for all classes in a huge table."""
    if per_class is None:
        per_class = n_annotators * n_classes <= _MAX_RATES_PER_CLASS
    shape = (n_annotators, n_classes if per_class else 1)
    check_size("rates", shape[0] * shape[1], "Set per_class=False.")
    return shape


def draw_types(
    rng: np.random.Generator, n_annotators: int, spammers: Mapping[str, float] | None
) -> Array:
    """Each annotator's type: "honest", or a planted sort of spammer."""
    spammers = {} if spammers is None else spammers
    if not isinstance(spammers, Mapping) or not set(spammers) <= set(SPAMMERS):
        raise ValueError(
            f"spammers must map some of {SPAMMERS} to shares of the annotators, "
            f"such as {{'random': 0.2}}; got {spammers!r}."
        )
    shares = [check_number(f"spammers[{sort!r}]", spammers.get(sort, 0)) for sort in SPAMMERS]
    if sum(shares) > 1 + 1e-9:
        raise ValueError(f"The shares in spammers sum to {sum(shares):g}; keep the sum within 1.")
    codes = allot(rng, np.array([max(0, 1 - sum(shares)), *shares]), n_annotators)
    return np.array(["honest", *SPAMMERS])[codes]


def plant_spammers(types: Array, hit: Array, false_tick: Array, true_share: float) -> None:
    """Overwrite the spammers' honest rates; `true_share` of the boxes deserve a tick.

    A random clicker ticks as many boxes as they would have if honest, so that set size does not
    give them away.
    """
    random, adversarial = types == "random", types == "adversarial"
    usual = true_share * hit[random] + (1 - true_share) * false_tick[random]
    for rate in (hit, false_tick):
        rate[random] = usual.mean(axis=1, keepdims=True)
        rate[types == "tick_everything"] = 1
        rate[types == "tick_nothing"] = 0
        rate[adversarial] = 1 - rate[adversarial]


def draw_hard_items(rng: np.random.Generator, n_items: int, share: float) -> Array:
    """A mask with the given share of the items."""
    share = check_number("hard_items", share)
    return allot(rng, np.array([1 - share, share]), n_items).astype(bool)


def twins(n_classes: int) -> Array:
    """The class that each class is confused with: 0 with 1, 2 with 3; an odd one out with none."""
    return np.minimum(np.arange(n_classes) ^ 1, n_classes - 1)


def draw_answers(
    item: Array,
    annotator: Array,
    shape: tuple[int, int],
    offers: Offers | None,
    set_sizes: Array,
    draw: Callable[[Array, Array, Offers | None], sparse.csr_array],
) -> Answers:
    """Call `draw(items, annotators, offers)` for the ticks of one batch of answers after another.

    `shape` is items x classes, and `set_sizes` holds each annotator's rough number of ticks an
    answer, if shown every box.
    """
    n_ticks = np.bincount(annotator, minlength=len(set_sizes)) @ set_sizes
    n_ticks = len(offers.box) if offers else n_ticks
    check_size("ticks", n_ticks, "Lower the false-tick rates or the number of answers.")
    step, sizes, ticks = max(1, int(_TICKS_AT_ONCE / (1 + n_ticks / len(item)))), [], []
    for start in range(0, len(item), step):
        batch = slice(start, start + step)
        matrix = draw(item[batch], annotator[batch], offers and offers.span(start, batch.stop))
        matrix.sum_duplicates()
        sizes.append(np.diff(matrix.indptr))
        ticks.append(matrix.indices.astype(np.int32))
    item_ptr = pointers(np.bincount(item, minlength=shape[0]))
    tick_ptr, tick = pointers(np.concatenate(sizes)), np.concatenate(ticks)
    return Answers(item_ptr, annotator, tick_ptr, tick, len(set_sizes), shape[1], offers)


def n_options(options_per_item: int | None, n_classes: int) -> int:
    """Among how many classes an item's true ones lie."""
    size = n_classes if options_per_item is None else options_per_item
    return check_count("options_per_item", size, most=n_classes)


def draw_offers(
    rng: np.random.Generator,
    item: Array,
    truth: sparse.csr_array,
    options_per_item: int | None,
    labels_per_answer: int | None,
) -> Offers | None:
    """The boxes of the answers on the items `item`. `truth` is items x classes."""
    n_items, n_classes = truth.shape
    if options_per_item is not None and labels_per_answer is not None:
        raise ValueError("Give options_per_item or labels_per_answer, not both.")
    if options_per_item is not None:
        n_boxes = max(len(item), n_items) * (size := int(options_per_item))
        check_size("boxes", n_boxes, "Set a lower options_per_item.")
        return _options(rng, truth, size).take(item)
    if labels_per_answer is None:
        return None
    size = check_count("labels_per_answer", labels_per_answer, most=n_classes)
    check_size("boxes", len(item) * size, "Set a lower labels_per_answer.")
    box = distinct_draws(rng, len(item), size, np.ones(n_classes)).ravel()
    return Offers(np.arange(len(item) + 1) * size, box, np.zeros(len(item), dtype=bool))


def _options(rng: np.random.Generator, truth: sparse.csr_array, size: int) -> Offers:
    """For each item its true classes, and random others up to `size` in all."""
    n_items, n_classes = truth.shape
    drawn = distinct_draws(rng, n_items, size, np.ones(n_classes)).ravel()
    others = indicator(np.repeat(np.arange(n_items), size), drawn, truth.shape) > truth
    row = owners(others.indptr)
    shuffled = others.indices[np.lexsort((rng.random(len(row)), row))]
    kept = np.arange(len(row)) - others.indptr[row] < size - np.diff(truth.indptr)[row]
    options = (truth + indicator(row[kept], shuffled[kept], truth.shape)).sorted_indices()
    box = options.indices.astype(np.int32)
    return Offers(pointers(np.diff(options.indptr)), box, np.ones(n_items, dtype=bool))


def with_confidence(
    rng: np.random.Generator, answers: Answers, truth: sparse.csr_array, strength: float | None
) -> Answers:
    """Add confidences from 0 to 1. Their normal scores correlate with being right by `strength`.

    How right an answer is, is the Jaccard index of its ticks and the true classes it was shown.
    """
    if strength is None:
        return answers
    strength = check_number("confidence", strength)
    due = truth[answers.items()]
    if answers.offers:
        due = due.multiply(answers.offer_matrix())
    both = due.multiply(answers.tick_matrix()).sum(axis=1)
    either = due.sum(axis=1) + answers.sizes() - both
    right = np.where(either > 0, both / np.maximum(either, 1), 1)
    score = (right - right.mean()) / (right.std() or 1)
    noise = np.sqrt(1 - strength**2) * rng.standard_normal(answers.n_answers)
    return replace(answers, confidence=special.ndtr(strength * score + noise))


def numbered(answers: Answers, classes: Array) -> Annotations:
    """The answers with items and annotators numbered from 0."""
    ids = np.arange(answers.n_items), np.arange(answers.n_annotators)
    return Annotations(answers, *ids, classes)
