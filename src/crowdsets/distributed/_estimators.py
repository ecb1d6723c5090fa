"""What `fit`, `predict` and `score` do when their answers are on a cluster."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Future, wait
from sklearn.utils.validation import check_is_fitted

from crowdsets._annotations import Annotations, positions
from crowdsets._engine.answers import Answers, Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Sums
from crowdsets._engine.gold import Gold
from crowdsets._estimators.item_keys import text_keys
from crowdsets._estimators.label_sets import PairwiseIBCC, PowersetIBCC
from crowdsets._estimators.reports import Aggregator
from crowdsets._estimators.seen import Seen
from crowdsets.distributed._data import ClusterData, Partition
from crowdsets.distributed._gold import gold_by_shard
from crowdsets.distributed._loading import DistributedAnnotations, from_long
from crowdsets.distributed._shuffle import Shard
from crowdsets.distributed._tasks import broadcast, defer, homes, submit

# The ids of annotators and classes in the answers, the classes wanted, and any fitted estimator.
Numbering = tuple[Array, Array, Any, Aggregator | None]


def _as_distributed(X: Any, classes: Any) -> DistributedAnnotations:
    return X if isinstance(X, DistributedAnnotations) else from_long(X, classes=classes)


def _portable(estimator: Aggregator) -> Any:
    """A copy to send to the workers, without what has a row for each training item."""
    estimator = copy(estimator)
    for name in ("labels_", "_decided", "_kept", "_seen", "_told"):
        estimator.__dict__.pop(name, None)
    return estimator


def _renumbered(answers: Answers, numbering: Numbering) -> tuple[Answers, Array]:
    """The answers as the estimator counts classes and annotators, and the classes."""
    annotator_ids, found, wanted, estimator = numbering
    if wanted is None:
        return answers, found
    named = Annotations(answers, np.arange(answers.n_items), annotator_ids, found)
    if not np.array_equal(positions(wanted, found), np.arange(len(found))):
        named = named.with_classes(wanted)
    return estimator._arrays(named) if estimator else named._answers, named.classes


def _partition(shard: Shard, numbering: Numbering, gold: Gold | None = None) -> Partition:
    return Partition(_renumbered(shard.answers, numbering)[0], gold, shard.item_ids)


def _numbering(
    X: DistributedAnnotations, classes: Any, estimator: Aggregator | None
) -> tuple[Numbering, Answers, Array]:
    """How shards are to be renumbered, tried out here on one answer that has every tick.

    Errors and warnings then reach the caller at once. Also gives that answer and the classes.
    """
    numbering = X.annotator_ids, X.classes, classes, estimator and _portable(estimator)
    ticks = np.flatnonzero(X._ticked).astype(np.int32)
    one = np.array([0, 1]), np.zeros(1, np.int32), np.array([0, len(ticks)]), ticks
    probe = Answers(*one, len(X.annotator_ids), len(X.classes))
    return numbering, *_renumbered(probe, numbering)


def _labelled(values: Array, ids: Any, classes: Array) -> pd.DataFrame | pd.Series:
    index = pd.Index(ids, name="item", tupleize_cols=False)
    if values.ndim == 1:
        return pd.Series(values, index, name="label")
    return pd.DataFrame(values, index, pd.Index(classes, tupleize_cols=False))


def _results(partition: Partition, estimator: Aggregator, decide: bool) -> pd.DataFrame | pd.Series:
    function = estimator._block_labels if decide else estimator._block_proba
    return _labelled(
        partition.fresh_blocks().stack(function), partition.item_ids, estimator.classes_
    )


def _collection(parts: list[Any], X: DistributedAnnotations, estimator: Any, decide: bool) -> Any:
    proba = np.ones((1, len(estimator.classes_)))
    values = estimator._target.named(proba, estimator.classes_) if decide else proba
    meta = _labelled(values, X._example_ids[:1], estimator.classes_).iloc[:0]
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


def fit(draft: Aggregator, X: Any, y: Any) -> None:
    """Fit `draft`. Its `labels_` are computed on the workers and stay there."""
    if isinstance(draft, PowersetIBCC | PairwiseIBCC):
        raise ValueError(
            f"{type(draft).__name__} needs all answers in one place. Use BMMB on a cluster, or fit "
            "in memory on Annotations.from_long(frame.compute())."
        )
    X = _as_distributed(X, draft.classes)
    numbering, probe, classes = _numbering(X, draft.classes, None)
    if not len(classes):
        raise ValueError("Nobody ticked anything, so the classes are unknown. Give classes=.")
    gold, ids = gold_by_shard(X, y, classes, draft._target.multilabel)
    draft._told = Seen().plus(text_keys(ids))
    data = _cluster_data(X, numbering, probe, gold)
    draft.__dict__.pop("n_features_in_", None)
    draft._fit_data(data, classes, X.annotator_ids)
    fitted = broadcast(X.client, _portable(draft))
    labels = [submit(X.client, None, _results, part, fitted, True) for part in data.partitions]
    draft.labels_ = _collection(labels, X, draft, decide=True)


def _predictions(shard: Shard, numbering: Numbering, decide: bool) -> pd.DataFrame | pd.Series:
    assert numbering[3] is not None
    return _results(_partition(shard, numbering), numbering[3], decide)


def predict(estimator: Aggregator, X: Any, decide: bool) -> dd.DataFrame | dd.Series:
    """A lazy collection with a row per item."""
    check_is_fitted(estimator)
    X = _as_distributed(X, estimator.classes_)
    shared = broadcast(X.client, _numbering(X, estimator.classes_, estimator)[0])
    parts = [defer(_predictions, shard, shared, decide) for shard in X._shards]
    return _collection(parts, X, estimator, decide)


def _total_score(block: Block, by_item: Callable[[Block], Array]) -> Sums:
    return {"score": by_item(block).sum()}


def score(estimator: Aggregator, X: Any, sample_weight: Any) -> float:
    """The mean log-probability of an answer."""
    check_is_fitted(estimator)
    if sample_weight is not None:
        raise ValueError(
            "Items on a cluster have no order for sample_weight to follow. Leave it out."
        )
    X = _as_distributed(X, estimator.classes_)
    numbering, probe, _ = _numbering(X, estimator.classes_, estimator)
    data = _cluster_data(X, numbering, probe, [None] * X.npartitions)
    return float(data.sum(_total_score, _portable(estimator)._scorer())["score"] / X.n_answers)
