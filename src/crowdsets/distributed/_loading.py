"""Answers on a cluster, and the two ways to put them there."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pyarrow.parquet as pq
from distributed import Client, Future, default_client
from fsspec.core import get_fs_token_paths

from crowdsets._annotations import container
from crowdsets._annotations.build import counted, no_answers
from crowdsets._annotations.ids import as_ids, shown
from crowdsets._annotations.labels import settle_classes
from crowdsets._annotations.layouts import CLOSED
from crowdsets._annotations.marks import presumed_rule, settle_blanks
from crowdsets._annotations.options import Options
from crowdsets._annotations.table import header_key
from crowdsets._engine.answers import Array
from crowdsets._estimators.parameters import COUNT, NONE
from crowdsets.distributed import _rows
from crowdsets.distributed._shuffle import Plan, Shard, shuffle
from crowdsets.distributed._tasks import broadcast, defer, fold, gather, submit

SHARD_ROWS = 1_000_000
PARQUET_BLOCK = "16MB"  # coded columns take a few bytes a row there, and far more once read
_PARQUET_ENDINGS = (".parq", ".parquet", ".pq")  # the files that Dask reads in a folder
_QUALIFIERS = ("offered", CLOSED, "confidence", "answer")  # columns that are read unasked


@dataclass(frozen=True, eq=False, repr=False)
class DistributedAnnotations:
    """Answers held by the workers of a Dask cluster, each item in one partition.

    Get one from `from_long` or `read_parquet`, and pass it to an aggregator as ``X``. The workers
    free its memory when it is no longer referred to.

    Attributes
    ----------
    annotator_ids, classes, n_answers, has_offers, has_confidence, left_out, merged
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
    _usage: Counter[str]  # of offers and confidences

    @property
    def has_offers(self) -> bool:
        return self._usage["boxes"] < self.n_answers * len(self.classes)

    @property
    def has_confidence(self) -> bool:
        return self._usage["confident"] > 0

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
        lines = container.details(self, self._usage)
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


def _n_shards(n_rows: int, n_sources: int, n_threads: int) -> int:
    """About `SHARD_ROWS` rows in each, and as many for each thread."""
    needed = ceil(n_rows / SHARD_ROWS)
    if needed > n_threads:
        return ceil(needed / n_threads) * n_threads
    return min(n_threads, max(needed, n_sources))


def _outline(shard: Shard | None) -> tuple[Counter[str], Counter[str], Array, Any] | None:
    """The shard's sizes and usage, what was merged, the classes ticked, and a few item ids."""
    if shard is None:
        return None
    usage = container.usage(shard.answers) + Counter(items=shard.answers.n_items)
    ticked = np.bincount(shard.answers.tick, minlength=shard.answers.n_classes) > 0
    # Taking by position copies; a slice of Arrow text would bring every id along.
    return usage, shard.merged, ticked, shard.item_ids[np.arange(min(3, len(shard.item_ids)))]


def _read(
    client: Client, frame: dd.DataFrame, columns: dict[str, Any], options: Options
) -> tuple[list[Future], _rows.Overview]:
    """Code the partitions; a second time if, taken together, they show what blanks mean."""
    rule = presumed_rule(options, Counter())
    for _ in range(2):
        rows = []  # the workers may drop the first reading
        shared = [broadcast(client, value) for value in (columns, options, rule)]
        # Submitted as one graph, so that a partition is coded and dropped before the next is read.
        parts = enumerate(frame.to_delayed())
        rows = client.compute([defer(_rows.read_rows, part, at, *shared) for at, part in parts])
        overviews = [submit(client, None, _rows.overview_of, part) for part in rows]
        (overview,) = gather(client, [fold(client, _rows.join_overviews, overviews)])
        if overview is None:
            raise no_answers(Counter())
        used, rule = rule, settle_blanks(options, overview.clues, len(overview.labels.found.values))
        if rule == used:
            break
    if not len(overview.annotators.values):
        raise no_answers(overview.left_out)
    return rows, overview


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
    """Answers from a Dask DataFrame with a row per answer, per tick or per question.

    The frame is read and checked now. Rows of one item may lie in any partitions.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
    client : distributed.Client, optional
        The current client by default.
    item, annotator, labels, time, **options
        The columns, and `offered`, `confidence`, `answer`, `sep`, `classes`, `repeats`, `none`,
        `blank` and `spellings`, as in `Annotations.from_long`.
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
    (COUNT | NONE).check("npartitions", npartitions)
    settings, client = Options.of(options), _client(client)
    columns = {"item": item, "annotator": annotator, "labels": labels, "time": time}
    rows, overview = _read(client, frame, columns, settings)

    merged = overview.merged.copy()
    classes = settle_classes(overview.labels, settings, merged)
    classes = replace(classes, values=as_ids(classes.values))
    people = _rows.settle_annotators(overview.annotators, settings, merged)
    threads = [worker for worker, n in sorted(client.nthreads().items()) for _ in range(n)]
    n_shards = npartitions or _n_shards(overview.n_rows, len(rows), max(len(threads), 1))
    shards = shuffle(client, rows, Plan(people, classes, overview, n_shards, settings), threads)
    del rows  # the workers may drop each as soon as it is shuffled
    outlines = gather(client, [submit(client, None, _outline, shard) for shard in shards])
    usages, merges, ticked, examples = zip(*filter(None, outlines), strict=True)
    usage = sum(usages, Counter[str]())
    return DistributedAnnotations(
        client,
        people.values,
        classes.values,
        usage["items"],
        usage["answers"],
        dict(+overview.left_out),
        dict(sum(merges, +merged)),
        [shard for shard, outline in zip(shards, outlines, strict=True) if outline],
        np.any(ticked, axis=0),
        examples[0],
        usage,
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
        _check_same_columns(path, storage_options, [*frame.columns, *(columns or _QUALIFIERS)])
        return from_long(frame, client=client, **keywords)


def _check_same_columns(path: Any, storage_options: Any, needed: list[Any]) -> None:
    """Dask takes the first file's columns for those of all, and would fail on or miss others."""
    system, _, roots = get_fs_token_paths(path, storage_options=storage_options)
    files = [
        file
        for root in roots
        for file in system.find(root)
        if file == root or file.endswith(_PARQUET_ENDINGS)
    ]

    def header(file: str) -> list[str]:
        return pq.read_schema(file, filesystem=system).names

    with ThreadPoolExecutor() as pool:
        headers = dict(zip(files, pool.map(header, files), strict=True))
    keys = set(map(header_key, needed))
    for file, names in headers.items():
        if keys.intersection(map(header_key, set(names) ^ set(headers[files[0]]))):
            raise ValueError(
                f"The Parquet files differ in their columns: {files[0]} has "
                f"{shown(headers[files[0]])}, and {file} has {shown(names)}. Give them the same "
                "columns, or list those that all have with columns=."
            )
