"""A default fit from Parquet on two Dask workers with capped memory, and what it sends.

    python -m benchmarks.cluster                        # 5 x 10^7 answers, 3 GB a worker
    python -m benchmarks.cluster --answers 2e6 --model BMMB --text-ids --lists

The simulated crowd has 10 classes and 5 answers an item, each in another file. Traffic is read
off the loopback interface, so it includes Dask's own messages, and any other program's.
"""

from __future__ import annotations

import argparse
import pickle
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import crowdsets
from benchmarks.scores import Target, print_table, print_targets
from crowdsets.distributed import read_parquet
from crowdsets.distributed._data import ClusterData

CLASSES, PER_ITEM, FILE_ROWS = 10, 5, 1_000_000


def write_crowd(folder: Path, n_answers: int, n_annotators: int, text: bool, lists: bool) -> None:
    """Item i is of class i % 10. Each file has one answer on each of its items."""
    rng = np.random.default_rng(0)
    hit, false_tick = rng.uniform(0.5, 1, n_annotators), rng.uniform(0, 0.2, n_annotators)
    sets = [[f"c{k}" for k in range(CLASSES) if mask >> k & 1] for mask in range(2**CLASSES)]
    cells = pa.array(sets if lists else ["|".join(labels) for labels in sets])
    n_items = n_answers // PER_ITEM
    for start in range(0, n_items, FILE_ROWS):
        for turn in range(PER_ITEM):
            item = rng.permutation(np.arange(start, min(start + FILE_ROWS, n_items)))
            who = rng.integers(n_annotators // PER_ITEM, size=len(item)) * PER_ITEM + turn
            mask = np.zeros(len(item), dtype=np.int64)
            for k in range(CLASSES):
                rate = np.where(item % CLASSES == k, hit[who], false_tick[who])
                mask += (rng.random(len(item)) < rate) << k
            ids = pa.array(item).cast(pa.string()) if text else item
            table = pa.table({"item": ids, "annotator": who, "labels": cells.take(mask)})
            pq.write_table(table, folder / f"part-{start}-{turn}.parquet")


def loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(each.bytes_sent for name, each in counters.items() if name in ("lo", "lo0"))


def peak_gigabytes() -> float:
    """This process's peak resident memory. Linux gives it in KiB and macOS in bytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024) / 1e9


@contextmanager
def metered() -> Iterator[list[tuple[float, int, int, int]]]:
    """For each pass: seconds, and bytes of traffic, of parameters and of statistics."""
    log, add = [], ClusterData.sum

    def measured(data, *call):
        start, sent = time.perf_counter(), loopback_bytes()
        sums = add(data, *call)
        spent = time.perf_counter() - start, loopback_bytes() - sent
        log.append((*spent, len(pickle.dumps(call)), len(pickle.dumps(sums))))
        return sums

    with patch.object(ClusterData, "sum", measured):
        yield log


def n_right(labels: pd.Series | pd.DataFrame) -> int:
    truth = labels.index.astype("int64").to_numpy() % CLASSES
    if labels.ndim == 2:
        return int((labels.to_numpy() == np.eye(CLASSES)[truth]).all(axis=1).sum())
    return int((labels.str[1:].astype("int64") == truth).sum())


def run(folder: Path, client: Client, name: str, memory: float) -> None:
    workers, start = set(client.nthreads()), time.perf_counter()
    X = read_parquet(folder, client=client)
    loaded = time.perf_counter()
    print(f"{X}\nloaded in {loaded - start:.1f} s", flush=True)
    with metered() as log:
        model = getattr(crowdsets, name)().fit(X)
    right = model.labels_.map_partitions(n_right, meta=(None, int)).sum().compute()
    fitted = time.perf_counter()
    seconds, traffic, parameters, statistics = map(median, zip(*log, strict=True))
    peak = max(client.run(peak_gigabytes).values())
    figures = {
        "load, s": f"{loaded - start:.1f}",
        "fit and labels, s": f"{fitted - loaded:.1f}",
        "passes over the answers": len(log),
        "annotator model": model.annotator_model_,
        "items labelled right": right / len(X),
        "median pass, s": seconds,
        "its parameters, MB": parameters / 1e6,
        "its statistics, MB": statistics / 1e6,
        "its traffic, MB": traffic / 1e6,
        "traffic of all passes, MB": sum(entry[1] for entry in log) / 1e6,
        "the same by the formula, MB": sum(
            (len(workers) + 1) * sent + 2 * len(workers) * returned for *_, sent, returned in log
        )
        / 1e6,
        "peak of a worker, GB": peak,
        "peak of the driver and scheduler, GB": peak_gigabytes(),
    }
    print_table(f"{name}() on {len(workers)} workers", ["Figure", "Value"], figures.items())
    lost = len(workers - set(client.nthreads()))
    print_targets(
        [
            Target("workers lost", lost, 0, at_most=True),
            Target("peak of a worker, GB", peak, memory, at_most=True),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--answers", type=float, default=5e7)
    parser.add_argument("--annotators", type=int, default=10_000)
    parser.add_argument("--model", choices=["CandidateEM", "IBCC", "BNC", "BMMB"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=float, default=3.0, help="GB for each worker")
    parser.add_argument("--text-ids", action="store_true", help="item ids as text")
    parser.add_argument("--lists", action="store_true", help="cells as lists, not joined text")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_crowd(Path(folder), int(args.answers), args.annotators, args.text_ids, args.lists)
        cluster = LocalCluster(
            n_workers=args.workers,
            threads_per_worker=1,
            memory_limit=int(args.memory * 1e9),
            host="127.0.0.1",
            dashboard_address=None,
        )
        with cluster, Client(cluster) as client:
            run(Path(folder), client, args.model or "CandidateEM", args.memory)


if __name__ == "__main__":
    main()
