"""Answers on a cluster, and the two ways to put them there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
from distributed import Client, Future, default_client

from crowdsets._annotations.build import counted
from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Options
from crowdsets._engine.answers import Array
from crowdsets._estimators import parameters as rules
from crowdsets.distributed._rows import (
    Survey,
    join_surveys,
    read_rows,
    settle_annotators,
    settle_classes,
    survey_of,
)
from crowdsets.distributed._shuffle import Plan, Shard, shuffle
from crowdsets.distributed._tasks import broadcast, defer, fold, gather, submit

SHARD_ROWS = 1_000_000
PARQUET_BLOCK = "16MB"  # coded columns take a few bytes a row there, and far more once read


@dataclass(frozen=True, eq=False, repr=False)
class DistributedAnnotations:
    """Answers held by the workers of a Dask cluster, each item in one partition.

    Get one from `from_long` or `read_parquet`, and pass it to an aggregator as ``X``. The workers
    free its memory when it is no longer referred to.

    Attributes
    ----------
    annotator_ids, classes, n_answers, left_out, merged
        As in `Annotations`. There is no `item_ids`: those stay on the workers.
    n_items, npartitions : int
    client : distributed.Client
    """

    client: Client
    annotator_ids: Array
    classes: Array
    n_items: int
    n_answers: int
    left_out: Mapping[str, int]
    merged: Mapping[str, int]
    _shards: list[Future]
    _ticked: Array  # per class, whether anybody ticked it
    _example_ids: Any  # a few item ids, for their type and for messages

    @property
    def npartitions(self) -> int:
        return len(self._shards)

    def __len__(self) -> int:
        return self.n_items

    def __repr__(self) -> str:
        sizes = {
            "items": self.n_items,
            "annotators": len(self.annotator_ids),
            "classes": len(self.classes),
            "answers": self.n_answers,
            "partitions": self.npartitions,
        }
        details = {
            "classes": shown(self.classes),
            "left out": counted(self.left_out),
            "merged": counted(self.merged),
        }
        lines = (f"{name}: {text}" for name, text in details.items() if text)
        return "\n  ".join([f"DistributedAnnotations: {counted(sizes)}", *lines])


def _client(client: Client | None) -> Client:
    if client is None:
        try:
            return default_client()
        except ValueError:
            raise ValueError(
                "Answers in a Dask DataFrame need a cluster, and there is no Dask client. Create "
                "a distributed.Client first, or work in memory with "
                "Annotations.from_long(frame.compute())."
            ) from None
    if not isinstance(client, Client):
        raise ValueError(f"client must be a distributed.Client, not {type(client).__name__}.")
    return client


def _n_shards(survey: Survey, n_sources: int, n_threads: int) -> int:
    """About `SHARD_ROWS` rows in each, and as many for each thread."""
    needed = ceil(survey.n_rows / SHARD_ROWS)
    if needed > n_threads:
        return ceil(needed / n_threads) * n_threads
    return min(n_threads, max(needed, n_sources))


def _outline(shard: Shard | None) -> tuple[int, int, Counter[str], Any] | None:
    if shard is None:
        return None
    # Taking by position copies; a slice of Arrow text would bring every id along.
    examples = shard.item_ids[np.arange(min(3, len(shard.item_ids)))]
    return shard.answers.n_items, shard.answers.n_answers, shard.merged, examples


def from_long(
    frame: dd.DataFrame,
    *,
    client: Client | None = None,
    item: Any = "item",
    annotator: Any = "annotator",
    labels: Any = "labels",
    time: Any = None,
    npartitions: int | None = None,
    **options: Any,
) -> DistributedAnnotations:
    """Answers from a Dask DataFrame with a row per answer, or a row per tick.

    The frame is read once and checked now. Rows of one item may lie in any partitions.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
    client : distributed.Client, optional
        The current client by default.
    item, annotator, labels, time, **options
        The columns, and `sep`, `classes`, `repeats`, `none`, `blank` and `spellings`, as in
        `Annotations.from_long`.
    npartitions : int, optional
        Into how many parts the items are divided. By default each has up to a million rows.

    Returns
    -------
    DistributedAnnotations
    """
    if not isinstance(frame, dd.DataFrame):
        raise ValueError(
            f"Expected a Dask DataFrame with a row per answer, not {type(frame).__name__}. Read "
            "files with crowdsets.distributed.read_parquet, and a table in memory with "
            "Annotations.from_long."
        )
    (rules.NONE | rules.COUNT).check("npartitions", npartitions)
    settings, client = Options(**options), _client(client)
    reading = broadcast(client, ((item, annotator, labels, time), settings))
    # Submitted as one graph, so that a partition is coded and dropped before the next is read.
    parts = enumerate(frame.to_delayed())
    rows = client.compute([defer(read_rows, part, at, reading) for at, part in parts])
    surveys = [submit(client, None, survey_of, part) for part in rows]
    (survey,) = gather(client, [fold(client, join_surveys, surveys)])
    if survey is None or not len(survey.annotators.values):
        reasons = f" Left out: {counted(survey.left_out)}." if survey and +survey.left_out else ""
        raise ValueError(f"There are no answers. Give at least one row with an answer.{reasons}")

    merged: Counter[str] = Counter()
    people = settle_annotators(survey, settings, merged)
    classes = settle_classes(survey, settings, merged)
    threads = [worker for worker, n in sorted(client.nthreads().items()) for _ in range(n)]
    n_shards = npartitions or _n_shards(survey, len(rows), max(len(threads), 1))
    plan = Plan(people, classes, survey.integer_items, n_shards, settings)
    shards = shuffle(client, rows, plan, threads)
    del rows  # the workers may drop each as soon as it is shuffled
    outlines = gather(client, [submit(client, None, _outline, shard) for shard in shards])
    n_items, n_answers, merges, examples = zip(*filter(None, outlines), strict=True)
    return DistributedAnnotations(
        client,
        people.values,
        classes.values,
        sum(n_items),
        sum(n_answers),
        dict(+survey.left_out),
        dict(sum(merges, +merged)),
        [shard for shard, outline in zip(shards, outlines, strict=True) if outline],
        np.isin(np.arange(len(classes.values)), classes.codes),
        examples[0],
    )


def read_parquet(
    path: Any,
    *,
    client: Client | None = None,
    columns: list[str] | None = None,
    filters: Any = None,
    storage_options: dict[str, Any] | None = None,
    **keywords: Any,
) -> DistributedAnnotations:
    """Answers from Parquet files with a row per answer, which the workers read.

    Parameters
    ----------
    path : path, glob or list of paths
        A file or a folder of files that every worker can reach.
    client : distributed.Client, optional
        The current client by default.
    columns, filters, storage_options
        As in `dask.dataframe.read_parquet`. Name the `columns` to spare reading the others.
    **keywords
        Those of `from_long`.

    Returns
    -------
    DistributedAnnotations
    """
    # Dask would turn cells that hold lists into text.
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.read_parquet(
            path,
            columns=columns,
            filters=filters,
            storage_options=storage_options,
            dtype_backend="pyarrow",
            split_row_groups="adaptive",
            blocksize=PARQUET_BLOCK,
        )
        return from_long(frame, client=client, **keywords)
