"""64-bit keys of numbers and of sets, which stand in for them when grouping or drawing."""

from __future__ import annotations

import numpy as np

from crowdsets._engine.answers import Answers, Array


def mix(values: Array) -> Array:
    """Scramble integers into 64 well-spread bits."""
    values = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values ^= values >> np.uint64(31)
        values *= np.uint64(multiplier)
    return values ^ (values >> np.uint64(31))


def uniform(keys: Array) -> Array:
    """A number from 0 to 1 for each key."""
    return mix(keys) / 2.0**64


def _run_sums(keys: Array, offsets: Array) -> Array:
    running = np.zeros(len(keys) + 1, dtype=np.uint64)
    np.cumsum(keys, out=running[1:])
    return np.diff(running[offsets])


def set_keys(member_keys: Array, offsets: Array) -> Array:
    """A key for each run of `member_keys`, whatever their order. They should come from `mix`."""
    return mix(_run_sums(member_keys, offsets))


def answer_keys(answers: Answers, class_keys: Array) -> Array:
    """A key for what each answer says: its ticks, and any offer and confidence."""
    keys, sizes = class_keys.take(answers.tick), answers.sizes()
    if not sizes.min(initial=1) == sizes.max(initial=1) == 1:
        keys = _run_sums(keys, answers.tick_ptr)
    if answers.offers:
        keys += set_keys(class_keys.take(answers.offers.box), answers.offers.ptr)
    if answers.confidence is not None:
        keys += mix(np.nan_to_num(answers.confidence, nan=np.pi).view(np.uint64))
    keys += np.uint64(0x9E3779B97F4A7C15)
    return keys


def content_keys(
    answers: Answers, annotator_keys: Array | None = None, class_keys: Array | None = None
) -> Array:
    """A key for each item, of who said what. Annotators and classes go by number, or these keys."""
    if annotator_keys is None or class_keys is None:
        class_keys = mix(np.arange(answers.n_classes))
        annotator_keys = mix(~np.arange(answers.n_annotators))
    keys = answer_keys(answers, class_keys)
    keys *= (annotator_keys | np.uint64(1)).take(answers.annotator)
    return set_keys(keys, answers.item_ptr)
