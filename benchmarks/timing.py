"""Time and memory of one call."""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable


def best_time(call: Callable[[], object], repeats: int = 5, budget: float = 5.0) -> float:
    """The shortest wall time in seconds of up to `repeats` calls; none starts after `budget`."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(call: Callable[[], object]) -> float:
    """The most memory that one call holds at once. Tracing slows it, so time it separately."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
