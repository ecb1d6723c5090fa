"""The threads of one call."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from threading import Lock

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from crowdsets._aggregation.item_keys import item_keys
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.data import Blocks
from crowdsets._engine.gold import Gold

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


class _OneBlasThread:
    """The limit is the whole process's, so the first call to come sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.limit, self.calls = Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.calls:
                self.limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self.calls += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.calls -= 1
            if not self.calls:
                self.limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()  # the products are too small for BLAS's own threads


@contextmanager
def in_blocks(
    answers: Answers,
    gold: Gold | None = None,
    n_jobs: int | None = None,
    item_ids: Array | None = None,
    outside: Array | None = None,
) -> Iterator[Blocks]:
    """The answers as blocks on a pool of threads. Random starts draw by the `item_ids`."""
    keys = None if item_ids is None else partial(item_keys, item_ids)
    with ThreadPoolExecutor(n_threads := effective_n_jobs(n_jobs)) as pool, _ONE_BLAS_THREAD:
        yield Blocks(answers, gold, pool if n_threads > 1 else None, keys, outside)
