"""A bounded sample of the items, for the steps of a fit that need not see them all.

The sample depends on the answers' content alone. Names, the order of rows and the cut into blocks
play no part, so a renamed, shuffled or distributed copy of the data gives the same fit.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.hashing import answer_keys, content_keys, mix, uniform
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
    """Gives items with the same answers the same key."""

    class_keys: Array
    annotator_keys: Array
    gold_only: bool
    with_confidence: bool  # not if all are the same, which then changes nothing

    def __call__(self, block: Block) -> tuple[Array, Array]:
        """The eligible rows and their keys."""
        answers = block.answers if self.with_confidence else replace(block.answers, confidence=None)
        keys = content_keys(answers, self.annotator_keys, self.class_keys)
        if block.gold:
            keys[block.gold.rows] += block.gold.labels @ self.class_keys
        if not self.gold_only:
            return np.arange(len(keys)), keys
        rows = block.gold.rows if block.gold else np.arange(0)
        return rows, keys[rows]


def _bucket(keys: Array, n_buckets: int) -> Array:
    return (keys & np.uint64(n_buckets - 1)).astype(np.intp)


def _histogram(block: Block, keyer: _Keyer, n_buckets: int) -> Sums:
    return {"items": np.bincount(_bucket(keyer(block)[1], n_buckets), block.copies, n_buckets)}


def _one_of_each(block: Block, keys: Array, copies: Array) -> tuple[Block, Array, Array]:
    """Annotators who said the same share a key. Which of their items is kept goes by number."""
    order = np.argsort(content_keys(block.answers))
    keys, first, same = np.unique(keys[order], return_index=True, return_inverse=True)
    return block.take(order[first]), keys, np.bincount(same, copies[order])


def _shortlist(block: Block, keyer: _Keyer, chance: Array) -> tuple[Block, Array, Array]:
    """One item for each key that is drawn, the keys, and how many items share each."""
    rows, keys = keyer(block)
    drawn = uniform(keys) < chance[_bucket(keys, len(chance))]
    copies = np.ones(drawn.sum()) if block.copies is None else block.copies[drawn]
    return _one_of_each(block.take(rows[drawn]), keys[drawn], copies)


def _whole(block: Block, gold_only: bool) -> Block:
    if not gold_only:
        copies = 1 if block.copies is None else block.copies.astype(int)
        return block.take(np.repeat(np.arange(block.shape[0]), copies))
    return block.take(block.gold.rows if block.gold else np.arange(0))


def draw_sample(data: Data, summary: Summary, n_answers: int, gold_only: bool = False) -> Block:
    """Whole items that hold about `n_answers` answers, or all of them if they hold fewer.

    Items are drawn by a key of their content. Equal items would then be all in or all out, so
    common keys get a higher chance and enter with their fair number of copies.
    """
    n_items = int(summary.n_gold if gold_only else summary.n_items)
    rate = max(n_answers * summary.n_items / max(summary.n_answers, 1), 32) / n_items
    if rate >= 1:
        return Block.concat(list(data.map(_whole, gold_only)))
    class_keys = mix(summary.by_class)
    keyer = _Keyer(
        class_keys,
        mix(data.sum(_annotator_keys, class_keys)["keys"]),
        gold_only,
        summary.confidence_varies,
    )
    histogram = data.sum(_histogram, keyer, min(1 << n_items.bit_length(), 2**16))["items"]
    chance = np.minimum(rate * np.maximum(histogram / max(np.median(histogram), 1), 1), 1)
    blocks, *found = zip(*data.map(_shortlist, keyer, chance), strict=True)
    drawn, keys, copies = _one_of_each(Block.concat(blocks), *map(np.concatenate, found))
    fair = copies * rate / chance[_bucket(keys, len(chance))]
    return drawn.take(np.repeat(np.arange(len(keys)), (fair + uniform(mix(keys))).astype(int)))
