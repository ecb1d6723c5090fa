"""64-bit keys of numbers and of sets, which stand in for them when grouping or drawing.

So a random number depends only on a seed and the item, however items are ordered or cut.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.rows import TINY

LEVELS = 256  # a draw is one of this many quantiles, which is ample for a starting point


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


def numbered(keys: Array) -> tuple[Array, Array]:
    """A number for each key, equal for equal keys, and a position that has each number."""
    codes, distinct = pd.factorize(keys)
    example = np.empty(len(distinct), dtype=np.intp)
    example[codes] = np.arange(len(codes))
    return codes, example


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


@cache
def _quantiles(shape: float) -> Array:
    return np.maximum(gammaincinv(shape, (np.arange(LEVELS) + 0.5) / LEVELS), TINY)


def gamma(shape: Array, item_keys: Array, seed: int) -> Array:
    """Items x columns: standard gamma draws with these positive shapes, in half precision."""
    codes = shape.astype(np.float16).view(np.uint16)
    used = np.bincount(codes.ravel()) > 0
    shapes = np.flatnonzero(used).astype(np.uint16).view(np.float16).tolist()
    words = np.arange(-(-shape.shape[1] // 8), dtype=np.uint64)  # each gives eight levels
    levels = mix(mix(mix(item_keys) + np.uint64(seed))[:, None] + words).view(np.uint8)
    cells = ((np.cumsum(used) - 1) * LEVELS).take(codes) + levels[:, : shape.shape[1]]
    return np.array([_quantiles(value) for value in shapes]).take(cells)
