"""What a fit learns about its answers before any model: their counts, and a bounded sample.

The sample depends on the answers' content alone. Names, the order of rows and the cut into blocks
play no part, so a renamed, shuffled or distributed copy of the data gives the same fit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdsets._core.blocks import Block, Data, Gold, Sums
from crowdsets._engine.answers import Answers, Array, pointers

MAX_TABLE_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Census:
    n_items: int
    n_gold: int
    n_outside: int  # items with evidence that is not the answers'
    by_annotator: Array  # answers given
    by_class: Array  # ticks received
    by_size: Array  # answers with 0, 1, ... ticks

    @classmethod
    def of(cls, data: Data) -> Census:
        return cls(**data.sum(_count))

    @property
    def n_answers(self) -> int:
        return int(self.by_size.sum())

    @property
    def n_classes(self) -> int:
        return len(self.by_class)

    @property
    def mean_size(self) -> float:
        """The mean number of ticks in the answers that have any."""
        return max(self.by_class.sum() / max(self.by_size[1:].sum(), 1), 1.0)

    def affords(self, cells_per_annotator: int, answers_per_cell: int = 1) -> bool:
        """Whether a table of this width is small, outright or beside the answers."""
        cells = len(self.by_annotator) * cells_per_annotator
        return cells <= max(2**19, self.n_answers / answers_per_cell)

    def require(self, cells_per_annotator: int, what: str) -> None:
        """Refuse a table of this width if it would not fit in memory."""
        cells = len(self.by_annotator) * cells_per_annotator
        if cells > MAX_TABLE_CELLS:
            raise ValueError(
                f"Fitting {what} for {len(self.by_annotator):,} annotators and "
                f"{self.n_classes:,} classes needs {cells:,} parameters ({cells * 8e-9:,.1f} GB "
                f"for each of a dozen copies); the limit is {MAX_TABLE_CELLS:,}. Use CandidateEM() "
                "or BMMB() at the defaults, which pool what the answers cannot support."
            )


def _count(block: Block) -> Sums:
    answers = block.answers
    return {
        "n_items": answers.n_items,
        "n_gold": len(block.gold.rows) if block.gold else 0,
        "n_outside": 0 if block.outside is None else answers.n_items,
        "by_annotator": np.bincount(answers.annotator, minlength=answers.n_annotators),
        "by_class": np.bincount(answers.tick, minlength=answers.n_classes),
        "by_size": np.bincount(answers.sizes(), minlength=answers.n_classes + 1),
    }


def _mix(values: Array) -> Array:
    """Scramble integers into 64 well-spread bits."""
    values = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values ^= values >> np.uint64(31)
        values *= np.uint64(multiplier)
    return values ^ (values >> np.uint64(31))


def _uniform(keys: Array) -> Array:
    return _mix(keys) / 2.0**64


def _run_keys(keys: Array, offsets: Array) -> Array:
    """A key for each run that ignores the order within it."""
    running = np.zeros(len(keys) + 1, dtype=np.uint64)
    np.cumsum(keys, out=running[1:])
    return _mix(np.diff(running[offsets]))


def _set_keys(answers: Answers, class_keys: Array) -> Array:
    return _run_keys(class_keys[answers.tick], answers.tick_ptr)


def _annotator_keys(block: Block, class_keys: Array) -> Sums:
    """An annotator is known by the sets they gave."""
    keys = np.zeros(block.answers.n_annotators, dtype=np.uint64)
    np.add.at(keys, block.answers.annotator, _set_keys(block.answers, class_keys))
    return {"keys": keys}


@dataclass(frozen=True, eq=False)
class _Keyer:
    """Gives items with the same answers the same key."""

    class_keys: Array
    annotator_keys: Array
    gold_only: bool

    def __call__(self, block: Block) -> tuple[Array, Array]:
        """The eligible rows and their keys."""
        answers = block.answers
        keys = _mix(self.annotator_keys[answers.annotator] + _set_keys(answers, self.class_keys))
        keys = _run_keys(keys, answers.item_ptr)
        if block.gold:
            keys[block.gold.rows] += block.gold.labels @ self.class_keys
        if not self.gold_only:
            return np.arange(len(keys)), keys
        rows = block.gold.rows if block.gold else np.arange(0)
        return rows, keys[rows]


def _bucket(keys: Array, n_buckets: int) -> Array:
    return (keys % np.uint64(n_buckets)).astype(np.intp)


def _histogram(block: Block, keyer: _Keyer, n_buckets: int) -> Sums:
    return {"items": np.bincount(_bucket(keyer(block)[1], n_buckets), minlength=n_buckets)}


def _subset(block: Block, rows: Array) -> Block:
    return Block(block.answers.take(rows), block.gold and block.gold.take(rows))


def _shortlist(block: Block, keyer: _Keyer, chance: Array) -> tuple[Block, Array, Array]:
    """One item for each key that is drawn, the keys, and how many items share each."""
    rows, keys = keyer(block)
    drawn = _uniform(keys) < chance[_bucket(keys, len(chance))]
    keys, first, copies = np.unique(keys[drawn], return_index=True, return_counts=True)
    return _subset(block, rows[drawn][first]), keys, copies


def _whole(block: Block, gold_only: bool) -> Block:
    if not gold_only:
        return Block(block.answers, block.gold)
    return _subset(block, block.gold.rows if block.gold else np.arange(0))


def join(blocks: Sequence[Block]) -> Block:
    """The blocks' items, end to end."""
    parts = [block.answers for block in blocks]
    answers = replace(
        parts[0],
        item_ptr=pointers(np.concatenate([np.diff(part.item_ptr) for part in parts])),
        annotator=np.concatenate([part.annotator for part in parts]),
        tick_ptr=pointers(np.concatenate([part.sizes() for part in parts])),
        tick=np.concatenate([part.tick for part in parts]),
    )
    starts = pointers(np.array([part.n_items for part in parts]))
    known = [
        (b.gold.rows + s, b.gold.labels) for b, s in zip(blocks, starts, strict=False) if b.gold
    ]
    return Block(answers, Gold(*map(np.concatenate, zip(*known, strict=True))) if known else None)


def draw_sample(data: Data, census: Census, n_answers: int, gold_only: bool = False) -> Block:
    """Whole items that hold about `n_answers` answers, or all of them if they hold fewer.

    Items are drawn by a key of their content. Equal items would then be all in or all out, so
    common keys get a higher chance and enter with their fair number of copies.
    """
    n_items = census.n_gold if gold_only else census.n_items
    rate = max(n_answers * census.n_items / max(census.n_answers, 1), 32) / n_items
    if rate >= 1:
        return join(list(data.map(_whole, gold_only)))
    class_keys = _mix(census.by_class)
    keyer = _Keyer(class_keys, _mix(data.sum(_annotator_keys, class_keys)["keys"]), gold_only)
    histogram = data.sum(_histogram, keyer, min(n_items, 2**18))["items"]
    chance = np.minimum(rate * np.maximum(histogram / max(np.median(histogram), 1), 1), 1)
    blocks, *found = zip(*data.map(_shortlist, keyer, chance), strict=True)
    keys, first, same = np.unique(np.concatenate(found[0]), return_index=True, return_inverse=True)
    fair = np.bincount(same, np.concatenate(found[1])) * rate / chance[_bucket(keys, len(chance))]
    return _subset(join(blocks), np.repeat(first, (fair + _uniform(_mix(keys))).astype(int)))
