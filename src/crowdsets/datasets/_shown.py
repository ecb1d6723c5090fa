"""Which boxes simulated annotators are shown, and how sure they say they are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from crowdsets._engine.answers import Answers, Array, Offers, owners, pointers
from crowdsets.datasets._checks import check_count, check_number, check_size
from crowdsets.datasets._sampling import distinct_draws, indicator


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
