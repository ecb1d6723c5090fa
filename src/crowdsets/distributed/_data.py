"""The engine's `Data`, with the blocks on a cluster's workers."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from dask.sizeof import sizeof
from distributed import Client, Future, get_worker

from crowdsets._aggregation.item_keys import item_keys
from crowdsets._engine.answers import Answers
from crowdsets._engine.data import Blocks, Data, Sums, add_up
from crowdsets._engine.gold import Gold
from crowdsets.distributed._tasks import broadcast, fold_by_worker, gather, homes, submit

T = TypeVar("T")
Call = tuple[Callable[..., Any], tuple[Any, ...]]
Result = tuple[Sums, Any]  # the sums so far, and the states of the last partition's blocks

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


def _sum(partition: Partition, call: Call, before: Result | None, states: None) -> Result:
    return _add(before, (partition.blocks().sum(call[0], *call[1]), None))


def _step(partition: Partition, call: Call, before: Result | None, states: Any) -> Result:
    sums, states = partition.blocks().step(call[0], states, *call[1])
    sums[_STATEFUL] = sum(state is not None for state in states)
    return _add(before, (sums, None))[0], states


def _states_of(result: Result) -> Any:
    return result[1]


def _add(*results: Result | None) -> Result:
    return add_up(result[0] for result in results if result), None


class ClusterData(Data):
    """`Data` over futures of `Partition`. Each pass is one task for each, where it lies."""

    def __init__(
        self, client: Client, partitions: list[Future], n_annotators: int, n_classes: int
    ) -> None:
        self.client, self.partitions = client, partitions
        self.n_annotators, self.n_classes = n_annotators, n_classes

    def map(self, function: Callable[..., T], *args: Any) -> Iterable[T]:
        client, shared = self.client, broadcast(self.client, (function, args))
        places = zip(homes(client, self.partitions), self.partitions, strict=True)
        futures = [submit(client, worker, _map, part, shared) for worker, part in places]
        return chain.from_iterable(gather(client, futures))

    def _add_up(
        self, task: Callable[..., Result], call: Call, states: Any = None
    ) -> tuple[Sums, list[Future]]:
        """The sum of a pass, and each partition's state if the task has any.

        Each thread of a worker adds up its partitions in one chain of tasks. So none waits in a
        queue, from which Dask would hand it to an idle worker and send its partition after it.
        """
        client, shared, threads = self.client, broadcast(self.client, call), self.client.nthreads()
        ends: dict[tuple[str | None, int], Future] = {}
        given: Counter[str | None] = Counter()
        kept, workers = [], homes(client, self.partitions)
        states = states or [None] * len(workers)
        for worker, part, state in zip(workers, self.partitions, states, strict=True):
            lane = worker, given[worker] % threads.get(worker, len(self.partitions))
            given[worker] += 1
            ends[lane] = submit(client, worker, task, part, shared, ends.get(lane), state)
            if task is _step:
                kept.append(submit(client, worker, _states_of, ends[lane], priority=1))
        totals = fold_by_worker(client, _add, list(ends.values()), [worker for worker, _ in ends])
        return _add(*gather(client, totals))[0], kept

    def sum(self, function: Callable[..., Sums], *args: Any) -> Sums:
        return self._add_up(_sum, (function, args))[0]

    def step(self, function: Callable[..., Result], states: Any, *args: Any) -> Result:
        sums, states = self._add_up(_step, (function, args), states)
        # A state ties a pass to all before it, which the scheduler must then remember.
        return sums, states if sums.pop(_STATEFUL) else None
