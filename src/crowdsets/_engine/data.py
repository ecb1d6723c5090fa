"""The blocks of a data set, and the mapping of one function over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise, repeat
from typing import Any, Protocol, TypeVar

import numpy as np

from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.gold import Gold
from crowdsets._engine.statistics import padded

T = TypeVar("T")
Sums = dict[Any, Any]  # numbers and arrays that add over blocks, key by key
Step = tuple[Sums, Any]  # with what is handed to the next step

# Items x classes in a block: enough to hide the cost of a call, and still within the cache.
BLOCK_CELLS = 2**18
MAX_BLOCK_CELLS = 2**20
THREADED_START_ANSWERS = 20_000


def add_up(parts: Iterable[Sums]) -> Sums:
    """Add dictionaries key by key, in the order given, leaving the parts untouched."""
    total: Sums = {}
    owned = set()
    for part in parts:
        for key, value in part.items():
            if key in owned:
                total[key] += value
            elif key in total:
                total[key] = total[key] + value
                owned.add(key)
            else:
                total[key] = value
    return total


def widened(old: Sums, batch: Sums) -> Sums:
    """What `old` has of the batch's entries, with zeros for further annotators and classes."""
    return {key: padded(np.asarray(old[key]), *np.shape(batch[key])) for key in batch if key in old}


def add_batch(old: Sums, batch: Sums) -> Sums:
    """A batch's entries plus those of `old`, which may have had fewer annotators and classes."""
    return add_up([widened(old, batch), batch])


class Data(Protocol):
    """All that a fit asks of its answers. Functions are pure and results are small."""

    n_annotators: int
    n_classes: int
    pool: Executor | None = None  # the threads that it runs on, if any

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        """``function(block, *args)`` for each block, in order."""

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        """The sum of ``function(block, *args)`` over the blocks."""
        return add_up(self.map(function, *args))

    def step(self, function: Callable[..., Step], states: Any, *args: Any) -> Step:
        """Like `sum` for ``function(block, state, *args) -> (sums, new state)``.

        The states stay with the blocks. The caller only hands them back, or None at first.
        """

    def map_starts(self, run: Callable[[Any], T], starts: Iterable[Any]) -> Iterable[T]:
        """``run(start)`` for each of several fits to this data, side by side where that helps."""
        return map(run, starts)


def cut_points(answers: Answers) -> Array:
    """Bounds of equal blocks. They depend on the data alone, so results ignore `n_jobs`.

    Each block returns tables with a row per annotator, so it should hold several answers for
    each, as far as memory allows.
    """
    cells = answers.n_items * answers.n_classes
    for_cache = max(cells, answers.n_answers) / BLOCK_CELLS
    for_tables = answers.n_answers / (32 * max(answers.n_annotators, 1))
    for_ticks = len(answers.tick) / (2 * BLOCK_CELLS)
    for_memory = max(cells / MAX_BLOCK_CELLS, min(for_cache / 2, 8), min(for_ticks, 16))
    count = int(np.ceil(max(min(for_cache, for_tables), for_memory, 1)))
    count = min(count + (count > 1 and count % 2), max(answers.n_items, 1))
    return np.linspace(0, answers.n_items, count + 1).astype(int)


class Blocks(Data):
    """`Data` in memory, mapped over in turn or on a pool of threads.

    `keys` gives the `Block.item_keys` of a slice of the items, and only random starts call it.
    """

    def __init__(
        self,
        answers: Answers,
        gold: Gold | None = None,
        pool: Executor | None = None,
        keys: Callable[[slice], Array] | None = None,
        outside: Array | None = None,
    ) -> None:
        self.n_annotators, self.n_classes = answers.n_annotators, answers.n_classes
        self.blocks: Sequence[Block] = [
            Block(
                answers.span(start, stop),
                gold and gold.take(np.arange(start, stop)),
                partial(keys, slice(start, stop)) if keys else partial(np.arange, start, stop),
                None if outside is None else outside[start:stop],
            )
            for start, stop in pairwise(cut_points(answers))
        ]
        self.pool = pool
        self._map: Callable[..., Iterator[Any]] = pool.map if pool and len(self.blocks) > 1 else map

    def map_starts(self, run: Callable[[Any], T], starts: Iterable[Any]) -> Iterable[T]:
        """One block leaves the threads free for the starts, if those are not too short."""
        free = len(self.blocks) == 1 and self.blocks[0].answers.n_answers >= THREADED_START_ANSWERS
        return self.pool.map(run, starts) if self.pool and free else map(run, starts)

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        return self._map(lambda block: function(block, *args), self.blocks)

    def step(self, function: Callable[..., Step], states: Any, *args: Any) -> Step:
        results = self._map(
            lambda block, state: function(block, state, *args), self.blocks, states or repeat(None)
        )
        kept = []

        def sums() -> Iterator[Sums]:
            for part, state in results:
                kept.append(state)
                yield part

        return add_up(sums()), kept

    def stack(self, function: Callable[..., Array], *args: Any) -> Array:
        """The rows that ``function(block, *args)`` gives, for all items, in one array."""
        n_items, start = sum(block.shape[0] for block in self.blocks), 0
        for part in self.map(function, *args):
            if start == 0:
                rows = np.empty((n_items, *part.shape[1:]), dtype=part.dtype)
            rows[start : start + len(part)] = part
            start += len(part)
        return rows


def _seen_through(view: Callable[[Block], Block], run: Any, block: Block, *args: Any) -> Any:
    return run(view(block), *args)


class View(Data):
    """Other data's blocks, each changed by `view` just before it is used."""

    def __init__(self, data: Data, view: Callable[[Block], Block], n_classes: int = 0) -> None:
        """Give `n_classes` if the view changes their number."""
        self.data, self._through = data, partial(partial, _seen_through, view)
        self.n_annotators, self.n_classes = data.n_annotators, n_classes or data.n_classes
        self.pool = data.pool

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        return self.data.map(self._through(function), *args)

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return self.data.sum(self._through(function), *args)

    def step(self, function: Callable[..., Step], states: Any, *args: Any) -> Step:
        return self.data.step(self._through(function), states, *args)

    def map_starts(self, run: Callable[[Any], T], starts: Iterable[Any]) -> Iterable[T]:
        return self.data.map_starts(run, starts)


def _knowing(block: Block, random_gold: bool) -> Block:
    gold = block.gold.random() if block.gold and random_gold else None
    return block.knowing(gold, block.outside)


def without_gold(data: Data) -> Data:
    return View(data, partial(_knowing, random_gold=False))


def with_random_gold(data: Data) -> Data:
    """Without the gold that was picked, which must move no other item."""
    return View(data, partial(_knowing, random_gold=True))
