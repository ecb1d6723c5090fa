"""The engine's `Data`, with the blocks on a cluster's workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeVar

from dask.sizeof import sizeof
from distributed import Client, Future, get_worker

from crowdsets._engine.answers import Answers
from crowdsets._engine.data import Blocks, Data, Sums, add_up
from crowdsets._engine.gold import Gold
from crowdsets._estimators.item_keys import item_keys
from crowdsets.distributed._tasks import broadcast, fold_by_worker, gather, homes, submit

T = TypeVar("T")
Call = tuple[Callable[..., Any], tuple[Any, ...]]

# Above this share of a worker's memory limit, sparse matrices are built anew for each pass.
# Dask starts to spill to disk at 0.7.
KEEP_BELOW = 0.55
_STATEFUL = "blocks with a state"


def _has_room() -> bool:
    worker = get_worker()
    limit = worker.memory_manager.memory_limit
    return not limit or worker.monitor.get_process_memory() < KEEP_BELOW * limit


class Partition:
    """One shard during one fit.

    Its blocks build sparse matrices several times the size of the answers. These are a cache:
    kept while the worker has room, and never spilled or sent.
    """

    def __init__(self, answers: Answers, gold: Gold | None, item_ids: Any) -> None:
        self.answers, self.gold, self.item_ids = answers, gold, item_ids
        self._kept: Blocks | None = None

    def fresh_blocks(self) -> Blocks:
        return Blocks(self.answers, self.gold, keys=partial(item_keys, self.item_ids))

    def blocks(self) -> Blocks:
        blocks = self._kept or self.fresh_blocks()
        self._kept = blocks if _has_room() else None
        return blocks

    def __reduce__(self) -> tuple[Any, ...]:
        return Partition, (self.answers, self.gold, self.item_ids)

    def __sizeof__(self) -> int:
        return self.answers.nbytes + sizeof(self.item_ids)


def _map(partition: Partition, call: Call) -> list[Any]:
    return list(partition.blocks().map(call[0], *call[1]))


def _sum(partition: Partition, call: Call) -> Sums:
    return partition.blocks().sum(call[0], *call[1])


def _step(partition: Partition, call: Call, states: Any) -> tuple[Sums, Any]:
    sums, states = partition.blocks().step(call[0], states, *call[1])
    return sums | {_STATEFUL: sum(state is not None for state in states)}, states


def _sums_of(result: tuple[Sums, Any]) -> Sums:
    return result[0]


def _states_of(result: tuple[Sums, Any]) -> Any:
    return result[1]


def _add(*parts: Sums) -> Sums:
    return add_up(parts)


class ClusterData(Data):
    """`Data` over futures of `Partition`. Each pass is one task for each, where it lies."""

    def __init__(
        self, client: Client, partitions: list[Future], n_annotators: int, n_classes: int
    ) -> None:
        self.client, self.partitions = client, partitions
        self.n_annotators, self.n_classes = n_annotators, n_classes

    def _each(
        self, task: Callable[..., Any], call: Call, *columns: Iterable[Any]
    ) -> tuple[list[Future], list[str | None]]:
        """``task(partition, call, *row)`` for each partition, and the workers that run them."""
        workers, shared = homes(self.client, self.partitions), broadcast(self.client, call)
        futures = [
            submit(self.client, worker, task, partition, shared, *row)
            for worker, partition, *row in zip(workers, self.partitions, *columns, strict=False)
        ]
        return futures, workers

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        return chain.from_iterable(gather(self.client, self._each(_map, (function, args))[0]))

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        totals = fold_by_worker(self.client, _add, *self._each(_sum, (function, args)))
        return add_up(gather(self.client, totals))

    def step(
        self, function: Callable[..., tuple[Sums, Any]], states: Any, *args: Any
    ) -> tuple[Sums, Any]:
        results, workers = self._each(_step, (function, args), states or repeat(None))
        parts, states = (
            [
                submit(self.client, worker, pick, result, priority=1)
                for worker, result in zip(workers, results, strict=True)
            ]
            for pick in (_sums_of, _states_of)
        )
        totals = fold_by_worker(self.client, _add, parts, workers)
        del results, parts  # a future that is held keeps its result in a worker's memory
        sums = add_up(gather(self.client, totals))
        # A state ties a pass to all before it, which the scheduler must then remember.
        return sums, states if sums.pop(_STATEFUL) else None
