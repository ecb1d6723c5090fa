"""Samples of the items, for the measurements of a fit that need not see them all.

A sample depends on the answers' content alone. Names, the order of rows and the cut into blocks
play no part, so a renamed, shuffled or distributed copy of the data gives the same fit.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.hashing import answer_keys, content_keys, mix, uniform
from crowdsets._engine.statistics import ANSWERS
from crowdsets._engine.summary import Summary


def _annotator_keys(block: Block, class_keys: Array) -> Sums:
    """An annotator is known by the sets they gave."""
    keys = np.zeros(block.answers.n_annotators, dtype=np.uint64)
    own = answer_keys(replace(block.answers, confidence=None), class_keys)
    if block.copies is not None:
        own *= np.repeat(block.copies, block.n_answers).astype(np.uint64)
    np.add.at(keys, block.answers.annotator, own)
    return {"keys": keys}


@dataclass(frozen=True, eq=False)
class _Keyer:
    """Gives items with the same answers and gold the same key."""

    class_keys: Array
    annotator_keys: Array
    with_confidence: bool  # not if all are the same, which then changes nothing

    def __call__(self, block: Block) -> Array:
        return block.cached("keys", self, lambda: self._keys(block))

    def _keys(self, block: Block) -> Array:
        answers = block.answers if self.with_confidence else replace(block.answers, confidence=None)
        keys = content_keys(answers, self.annotator_keys, self.class_keys)
        if block.gold:
            keys[block.gold.rows] += block.gold.labels @ self.class_keys
        return keys


def _bucket(keys: Array, n_buckets: int) -> Array:
    return (keys & np.uint64(n_buckets - 1)).astype(np.intp)


def _histogram(block: Block, keyer: _Keyer, n_buckets: int) -> Sums:
    return {"items": np.bincount(_bucket(keyer(block), n_buckets), block.copies, n_buckets)}


def _shortlist(
    block: Block, keyer: _Keyer, crowding: Array, least: float, rates: Array | None
) -> tuple[Block, Array, Array]:
    """The items that are drawn, their keys, and how many times each is to enter."""
    keys, rate = keyer(block), np.array(least)
    if rates is not None:
        mean = block.evidence_of(ANSWERS, rates[:, None])[:, 0] / np.maximum(block.n_answers, 1)
        rate = mean.round(9).clip(least, 1)
    chance = np.minimum(rate * crowding[_bucket(keys, len(crowding))], 1)
    drawn = np.flatnonzero(uniform(keys) < chance)
    return block.take(drawn), keys[drawn], block.counted(rate / chance)[drawn]


def _whole(block: Block) -> Block:
    if block.copies is None:
        return Block(block.answers, block.gold)
    return block.take(np.repeat(np.arange(block.shape[0]), block.copies.astype(int)))


@dataclass(frozen=True, eq=False)
class Sampler:
    """Items are drawn by a key of their content.

    Equal items would then be all in or all out, so common keys get a higher chance, and enter with
    their fair number of copies.
    """

    data: Data
    summary: Summary
    _drawn: dict[float, Block] = field(default_factory=dict)

    @cached_property
    def _keyer(self) -> _Keyer:
        class_keys = mix(self.summary.by_class)
        own = mix(self.data.sum(_annotator_keys, class_keys)["keys"])
        return _Keyer(class_keys, own, self.summary.confidence_varies)

    @cached_property
    def _crowding(self) -> Array:
        n_buckets = min(1 << int(self.summary.n_items).bit_length(), 2**16)
        histogram = self.data.sum(_histogram, self._keyer, n_buckets)["items"]
        return np.maximum(histogram / max(np.median(histogram), 1), 1)

    def share(self, n_answers: float) -> float:
        """Of the items, for about `n_answers` answers, or for fewer if each has over 25 boxes."""
        summary = self.summary
        n_answers *= min(25 / max(summary.boxes_per_answer, 1), 1)
        return min(max(n_answers / max(summary.n_answers, 1), 32 / summary.n_items), 1)

    def draw(self, share: float, rates: Array | None = None) -> Block:
        """That share of the items or, where it is higher, the mean of their annotators' `rates`."""
        if share < 1 and rates is not None and rates.max() > share:
            return self._draw(share, rates)
        if share not in self._drawn:
            self._drawn[share] = self._draw(share, None)
        return self._drawn[share]

    def _draw(self, share: float, rates: Array | None) -> Block:
        if share >= 1:
            whole = list(self.data.map(_whole))
            return Block.concat(whole) if whole[1:] else whole[0]
        parts = self.data.map(_shortlist, self._keyer, self._crowding, share, rates)
        blocks, *found = zip(*parts, strict=True)
        drawn, (keys, times) = Block.concat(blocks), map(np.concatenate, found)
        # Annotators who said the same share a key. Which of their items is kept goes by number.
        order = np.lexsort((content_keys(drawn.answers), keys))
        keys, first, same = np.unique(keys[order], return_index=True, return_inverse=True)
        times = np.bincount(same, times[order], len(keys)) + uniform(mix(keys))
        return drawn.take(np.repeat(order[first], times.astype(int)))
