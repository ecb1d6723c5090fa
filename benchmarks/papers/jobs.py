"""Seeded jobs, and the one table that holds all their measurements."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

DEFAULT = "Our default"


class Value(NamedTuple):
    method: str
    metric: str
    value: float
    x: float = 0  # what varies within a job: the iteration, K, a label or a set


class Job(NamedTuple):
    """``experiment(seed, **setting)`` measures one simulated crowd."""

    experiment: Callable[..., Iterable[Value]]
    setting: dict[str, Any]
    repeat: int


def repeated(
    experiment: Callable[..., Iterable[Value]], settings: Iterable[dict[str, Any]], repeats: int
) -> Iterator[Job]:
    return (Job(experiment, setting, repeat) for setting in settings for repeat in range(repeats))


def _measure(job: Job) -> pd.DataFrame:
    seed = zlib.crc32(repr((sorted(job.setting.items()), job.repeat)).encode())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        values = pd.DataFrame(job.experiment(seed, **job.setting))
    return values.assign(experiment=job.experiment.__name__, repeat=job.repeat, **job.setting)


def run(jobs: list[Job], n_jobs: int) -> pd.DataFrame:
    """A row for each value. A job's seed depends on its setting and repeat alone."""
    results = Parallel(n_jobs, return_as="generator")(map(delayed(_measure), jobs))
    return pd.concat(tqdm(results, total=len(jobs), unit=" crowds", disable=None))


def where(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """The rows that have these values."""
    for column, value in values.items():
        table = table[table[column] == value]
    return table
