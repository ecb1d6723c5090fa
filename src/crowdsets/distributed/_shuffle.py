"""Bringing all rows of an item to one worker, where they become answers as they do in memory."""

import pickle
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.sizeof import sizeof
from distributed import Client, Future
from scipy import sparse

from crowdsets._annotations.assemble import Assembly, as_rows, join_rows, take_rows
from crowdsets._annotations.build import checked_ids
from crowdsets._annotations.ids import Coded, as_ids, objects, positions, spelling
from crowdsets._annotations.options import Options
from crowdsets._engine.answers import Answers, Array, pointers
from crowdsets.distributed._rows import SKIPPED, Overview, Rows, compact
from crowdsets.distributed._tasks import broadcast, submit


@dataclass(frozen=True, eq=False)
class Plan:
    """What every worker must agree on."""

    annotators: Coded  # for each of those in the overview
    classes: Coded  # for each of its labels
    overview: Overview
    n_shards: int
    options: Options


@dataclass(frozen=True, eq=False)
class Shard:
    """Some items with all their answers, over the annotators and classes of the whole."""

    answers: Answers
    item_ids: Any
    merged: Counter[str]

    def __sizeof__(self) -> int:
        return self.answers.nbytes + sizeof(self.item_ids)


class _Parcel(NamedTuple):
    """The rows of one partition that go to one shard."""

    item: Array
    item_ids: Any
    annotator: Array
    said: Answers  # by the rows that are answers
    time: Coded | None


def _squeezed(ids: Any) -> Array:
    return objects(str(spelling(value)).replace(" ", "") for value in objects(ids))


def _destinations(ids: Any, plan: Plan) -> Array:
    """The shard of each item. All spellings of an id share one, so that they are noticed."""
    if plan.overview.item_range:
        keys = np.asarray(ids).astype(np.int64)
    elif isinstance(ids, np.ndarray):
        keys = _squeezed(ids)
    else:  # Arrow gives the same for plain text, far faster
        texts = pd.Series(ids)
        keys = texts.str.lower().str.replace(" ", "").to_numpy(object, copy=True)
        unusual = texts.str.contains(r"[^ -~]|\.0 *$").to_numpy(bool)
        keys[unusual] = _squeezed(texts[unusual])
    return (pd.util.hash_array(keys, categorize=False) % np.uint64(plan.n_shards)).astype(np.int32)


def _parcels(entries: list[tuple[int, int, bytes]]) -> pd.DataFrame:
    types = {"shard": np.int64, "source": np.int64, "parcel": pd.ArrowDtype(pa.large_binary())}
    return pd.DataFrame(entries, columns=list(types)).astype(types)


def _pack(rows: Rows | None, source: int, plan: Plan) -> pd.DataFrame:
    """A frame with a row per parcel. Dask moves it fast, and changes no id or label on the way."""
    if rows is None or not len(rows.item):
        return _parcels([])
    people = positions(rows.overview.annotators.values, plan.overview.annotators.values)
    labels = positions(rows.split.summary.found.values, plan.overview.labels.found.values)
    annotator = np.append(plan.annotators.codes[people], np.int32(SKIPPED))[rows.annotator]
    answered = rows.split.answered
    said = rows.split.over(plan.classes.take(labels), np.flatnonzero(answered))
    among_answers = np.cumsum(answered) - 1
    shard = _destinations(rows.item_ids, plan)[rows.item]
    order = np.argsort(shard, kind="stable")
    entries = []
    for number, (start, stop) in enumerate(pairwise(pointers(np.bincount(shard)))):
        if len(own := order[start:stop]):
            item, used = pd.factorize(rows.item[own])
            time = None if rows.time is None else rows.time.take(own).used()
            part = take_rows(said, among_answers[own[answered[own]]])
            parcel = _Parcel(item.astype(np.int32), rows.item_ids[used], annotator[own], part, time)
            entries.append((number, source, pickle.dumps(parcel, pickle.HIGHEST_PROTOCOL)))
    return _parcels(entries)


def _unpack(frame: pd.DataFrame, plan: Plan) -> Shard | None:
    """The shard made of these parcels, with rows in the order of the whole frame."""
    parcels = [pickle.loads(parcel) for parcel in frame.sort_values("source")["parcel"]]
    if not parcels:
        return None
    merged: Counter[str] = Counter()
    item = Coded.join([Coded(parcel.item, objects(parcel.item_ids)) for parcel in parcels])
    item = checked_ids(item, "item", plan.options, merged)
    annotator = np.concatenate([parcel.annotator for parcel in parcels])
    rows = np.flatnonzero(annotator != SKIPPED)
    # A part without rows gives every shard offers and confidences if any shard has them.
    nothing, stated = sparse.csr_array((0, len(plan.classes.values))), plan.overview.stated
    boxes = nothing if "offer" in stated else None
    sure = np.zeros(0) if "confidence" in stated else None
    form = as_rows(nothing, boxes, np.zeros(0, dtype=bool), sure)
    said = join_rows([form, *(parcel.said for parcel in parcels)])
    times = [parcel.time for parcel in parcels if parcel.time is not None]
    people = Coded(annotator[rows], plan.annotators.values)
    ids = item.take(rows), people, Coded.join(times).take(rows) if times else None
    assembly = Assembly(*ids, plan.classes.values, plan.options.repeats, merged)
    answers = assembly.answers(partial(take_rows, said))
    item_ids = compact(item.values)
    if plan.overview.item_range:  # the type that holds the ids of every shard
        item_ids = item_ids.astype(as_ids(plan.overview.item_range).dtype)
    return Shard(answers, item_ids, merged)


def shuffle(client: Client, rows: list[Future], plan: Plan, workers: list[str]) -> list[Future]:
    """The shards, dealt out to `workers` in turn. An empty one is None."""
    shared = broadcast(client, plan)
    packed = [submit(client, None, _pack, part, at, shared) for at, part in enumerate(rows)]
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_delayed(packed, meta=_parcels([]), verify_meta=False)
        # Unlike a peer-to-peer shuffle, tasks need no restart of the whole when a worker is lost.
        bounds = list(range(plan.n_shards + 1))
        frame = frame.set_index("shard", divisions=bounds, shuffle_method="tasks")
        received = client.compute(frame.to_delayed())
    return [
        submit(client, workers[at % len(workers)] if workers else None, _unpack, part, shared)
        for at, part in enumerate(received)
    ]
