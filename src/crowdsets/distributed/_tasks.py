"""Running tasks where their inputs are.

Nothing is scattered. Every value on a worker is the result of a task, so the scheduler can
compute it again when that worker is lost.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import Client, Future

FAN_IN = 8  # results that one task combines


@dataclass(frozen=True, eq=False)
class _Sealed:
    """Keeps Dask out of a value.

    It would read tuples as parts of a graph, and send the named tuples that key a dict as plain.
    """

    value: Any

    def __sizeof__(self) -> int:
        return sizeof(self.value)


def _opened(value: Any) -> Any:
    return value.value if isinstance(value, _Sealed) else value


def _run(function: Callable[..., Any], *args: Any) -> Any:
    result = function(*map(_opened, args))
    return _Sealed(result) if isinstance(result, dict | list | tuple) else result


def _key(function: Callable[..., Any]) -> str:
    """A name for one task. The scheduler learns how long tasks take by its first part."""
    return f"{function.__name__.replace('_', '')}-{uuid4().hex}"


def submit(
    client: Client, worker: str | None, function: Callable[..., Any], *args: Any, priority: int = 0
) -> Future:
    """A task that runs on `worker` for as long as that worker lives. Read it with `gather`."""
    place = {"workers": [worker], "allow_other_workers": True} if worker else {}
    return client.submit(_run, function, *args, key=_key(function), priority=priority, **place)


def defer(function: Callable[..., Any], *args: Any) -> Delayed:
    """Like `submit`, for a task that is computed later."""
    return delayed(_run)(function, *args, dask_key_name=_key(function))


def gather(client: Client, futures: Sequence[Future]) -> list[Any]:
    return list(map(_opened, client.gather(list(futures))))


def _parameters(value: Any) -> Any:
    return value


def broadcast(client: Client, value: Any) -> Future:
    """`value` as a task's result. It is sent once, and each worker fetches it once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return submit(client, None, _parameters, _Sealed(value))


def homes(client: Client, futures: Sequence[Future]) -> list[str | None]:
    """A worker that holds each result, or None while there is none."""
    holders = client.who_has(futures)
    return [min(holders.get(future.key, ()), default=None) for future in futures]


def fold(
    client: Client, combine: Callable[..., Any], futures: list[Future], worker: str | None = None
) -> Future:
    """``combine(*results)`` in their order, as a tree of tasks. `combine` must be associative."""
    while len(futures) > 1:
        groups = (futures[at : at + FAN_IN] for at in range(0, len(futures), FAN_IN))
        # Combining comes before further results are made, so that few are held at once.
        futures = [submit(client, worker, combine, *group, priority=1) for group in groups]
    return futures[0]


def fold_by_worker(
    client: Client, combine: Callable[..., Any], futures: list[Future], workers: list[str | None]
) -> list[Future]:
    """Combine each worker's own results first, so that it sends one. At most `FAN_IN` remain."""
    groups = defaultdict(list)
    for future, worker in zip(futures, workers, strict=True):
        groups[worker].append(future)
    folded = [fold(client, combine, group, worker) for worker, group in groups.items()]
    return folded if len(folded) <= FAN_IN else [fold(client, combine, folded)]
