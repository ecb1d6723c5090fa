"""What `fit`, `predict` and `score` do when their answers are on a cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Future, wait

from crowdsets._aggregation.fitted import Fitted
from crowdsets._aggregation.item_keys import Seen, text_keys
from crowdsets._aggregation.plan import Plan
from crowdsets._annotations import Annotations, positions
from crowdsets._annotations.ids import objects, shown
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.gold import Gold
from crowdsets._estimators.inputs import is_distributed
from crowdsets._gold.forms import _entries, as_gold, as_sheet
from crowdsets._gold.matching import find
from crowdsets.distributed._data import ClusterData, Partition
from crowdsets.distributed._loading import DistributedAnnotations, from_long
from crowdsets.distributed._shuffle import Shard
from crowdsets.distributed._tasks import broadcast, defer, gather, homes, submit

# The ids of annotators and classes in the answers, the classes wanted, and any fitted value.
Numbering = tuple[Array, Array, Any, Fitted | None]


def _held(shard: Shard, wanted: tuple[Callable[..., Array], Array]) -> tuple[Array, Array]:
    """Which of some ids the shard holds, and in which rows."""
    match, ids = wanted
    rows = match(ids, objects(shard.item_ids))
    return np.flatnonzero(rows >= 0), rows[rows >= 0]


def _locate(X: DistributedAnnotations, ids: Array) -> tuple[Array, Array]:
    """The shard and the row of each id. Other spellings are slow to try, so they come second."""
    shard, row = np.full(len(ids), -1), np.zeros(len(ids), dtype=int)
    for match in (positions, find):
        if not len(lost := np.flatnonzero(shard < 0)):
            break
        wanted = broadcast(X.client, (match, ids[lost]))
        found = gather(X.client, [submit(X.client, None, _held, s, wanted) for s in X._shards])
        for number, (which, rows) in enumerate(found):
            shard[lost[which]], row[lost[which]] = number, rows
    if len(missing := ids[shard < 0]):
        raise ValueError(
            f"y holds gold for {len(missing):,} items that X does not have: {shown(missing)}. "
            f"The ids of X look like {shown(X._example_ids)}. Correct the ids, or leave these "
            "items out of y."
        )
    if (repeated := pd.Index(row * X.npartitions + shard).duplicated()).any():
        raise ValueError(f"y lists {shown(ids[repeated])} twice. Keep one.")
    return shard, row


def gold_by_shard(
    X: DistributedAnnotations, y: Any, classes: Array, multilabel: bool
) -> tuple[list[Gold | None], Array]:
    """The gold of each shard, and the ids of the items whose gold was not picked."""
    each: list[Gold | None] = [None] * X.npartitions
    if y is None:
        return each, objects([])
    if is_distributed(y):
        raise ValueError("y must be in memory, with the item ids. Pass y.compute().")
    values, ids, by_index = _entries(y, classes)
    index = getattr(y, "index", None) if by_index else None
    numbered = isinstance(index, pd.RangeIndex) and index.name is None and len(index) == X.n_items
    if ids is None or numbered:
        raise ValueError(
            "Items on a cluster have no order, so y must name them. Give a dict from item id to "
            "truth, or a pandas Series with the item ids as its named index."
        )
    shard, row = _locate(X, ids)
    truth = values if as_sheet(y, classes) is None else y
    if not len(ids) or (gold := as_gold(truth, ids, classes, multilabel)) is None:
        return each, objects([])
    shard, row = shard[gold.rows], row[gold.rows]
    for number in np.unique(shard):
        own = np.flatnonzero(shard == number)
        own = own[np.argsort(row[own])]
        known = None if gold.known is None else gold.known[own]
        drawn = None if gold.drawn is None else gold.drawn[own]
        each[number] = Gold(row[own], gold.labels[own], known, gold.exclusive, drawn)
    return each, ids[gold.rows if gold.drawn is None else gold.rows[gold.drawn]]


def _as_distributed(X: Any, classes: Any) -> DistributedAnnotations:
    return X if isinstance(X, DistributedAnnotations) else from_long(X, classes=classes)


def _renumbered(answers: Answers, numbering: Numbering) -> tuple[Answers, Array]:
    """The answers as the fitted counts classes and annotators, and the classes."""
    annotator_ids, found, wanted, fitted = numbering
    if wanted is None:
        return answers, found
    named = Annotations(answers, np.arange(answers.n_items), annotator_ids, found)
    if not np.array_equal(positions(wanted, found), np.arange(len(found))):
        named = named.with_classes(wanted)
    return fitted.arrays(named) if fitted else named._answers, named.classes


def _partition(shard: Shard, numbering: Numbering, gold: Gold | None = None) -> Partition:
    return Partition(_renumbered(shard.answers, numbering)[0], gold, shard.item_ids)


def _numbering(
    X: DistributedAnnotations, classes: Any, fitted: Fitted | None
) -> tuple[Numbering, Answers, Array]:
    """How shards are to be renumbered, tried out here on one answer that has every tick.

    Errors and warnings then reach the caller at once. Also gives that answer and the classes.
    """
    numbering = X.annotator_ids, X.classes, classes, fitted and fitted.portable()
    ticks = np.flatnonzero(X._ticked).astype(np.int32)
    one = np.array([0, 1]), np.zeros(1, np.int32), np.array([0, len(ticks)]), ticks
    probe = Answers(*one, len(X.annotator_ids), len(X.classes))
    return numbering, *_renumbered(probe, numbering)


def _labelled(values: Array, ids: Any, classes: Array) -> pd.DataFrame | pd.Series:
    index = pd.Index(ids, name="item", tupleize_cols=False)
    if values.ndim == 1:
        return pd.Series(values, index, name="label")
    return pd.DataFrame(values, index, pd.Index(classes, tupleize_cols=False))


def _results(partition: Partition, fitted: Fitted, decide: bool) -> pd.DataFrame | pd.Series:
    function = fitted.predict if decide else fitted.proba
    return _labelled(partition.fresh_blocks().stack(function), partition.item_ids, fitted.classes)


def _collection(parts: list[Any], X: DistributedAnnotations, fitted: Fitted, decide: bool) -> Any:
    proba = np.ones((1, len(fitted.classes)))
    values = fitted.target.named(proba, fitted.classes) if decide else proba
    meta = _labelled(values, X._example_ids[:1], fitted.classes).iloc[:0]
    with dask.config.set({"dataframe.convert-string": False}):  # ids and classes keep their types
        return dd.from_delayed(parts, meta=meta, verify_meta=False)


def _cluster_data(
    X: DistributedAnnotations, numbering: Numbering, like: Answers, gold: list[Gold | None]
) -> ClusterData:
    client, shared = X.client, broadcast(X.client, numbering)
    partitions: list[Future] = [
        submit(client, worker, _partition, shard, shared, own and broadcast(client, own))
        for worker, shard, own in zip(homes(client, X._shards), X._shards, gold, strict=True)
    ]
    wait(partitions)
    return ClusterData(client, partitions, like.n_annotators, like.n_classes)


def fit(plan: Plan, X: Any, y: Any, classes: Any, start: Fitted | None) -> Fitted:
    """The fitted value. Its labels are computed on the workers and stay there."""
    if not plan.resumes and not isinstance(plan.method, str):
        raise ValueError(
            f"{plan.name} needs all answers in one place. Use BMMB on a cluster, or fit "
            "in memory on Annotations.from_long(frame.compute())."
        )
    X = _as_distributed(X, classes)
    numbering, probe, classes = _numbering(X, classes, None)
    if not len(classes):
        raise ValueError("Nobody ticked anything, so the classes are unknown. Give classes=.")
    gold, ids = gold_by_shard(X, y, classes, plan.target.multilabel)
    data = _cluster_data(X, numbering, probe, gold)
    fitted = plan.fit(data, classes, X.annotator_ids, start=start)
    shared = broadcast(X.client, fitted)
    labels = [submit(X.client, None, _results, part, shared, True) for part in data.partitions]
    decided = _collection(labels, X, fitted, decide=True)
    return replace(fitted, trained_on=Seen().plus(text_keys(ids)), decided=decided)


def _predictions(shard: Shard, numbering: Numbering, decide: bool) -> pd.DataFrame | pd.Series:
    assert numbering[3] is not None
    return _results(_partition(shard, numbering), numbering[3], decide)


def predict(fitted: Fitted, X: Any, decide: bool) -> dd.DataFrame | dd.Series:
    """A lazy collection with a row per item."""
    X = _as_distributed(X, fitted.classes)
    shared = broadcast(X.client, _numbering(X, fitted.classes, fitted)[0])
    parts = [defer(_predictions, shard, shared, decide) for shard in X._shards]
    return _collection(parts, X, fitted, decide)


def _total_score(block: Block, by_item: Callable[[Block], Array]) -> Sums:
    return {"score": by_item(block).sum()}


def score(fitted: Fitted, X: Any, sample_weight: Any) -> float:
    """The mean log-probability of an answer."""
    if sample_weight is not None:
        raise ValueError(
            "Items on a cluster have no order for sample_weight to follow. Leave it out."
        )
    X = _as_distributed(X, fitted.classes)
    numbering, probe, _ = _numbering(X, fitted.classes, fitted)
    data = _cluster_data(X, numbering, probe, [None] * X.npartitions)
    return float(data.sum(_total_score, fitted.portable().scorer)["score"] / X.n_answers)
