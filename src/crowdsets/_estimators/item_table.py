"""The tables of items."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import objects
from crowdsets._core.blocks import Block
from crowdsets._core.label_sets import TIE, independent_sets
from crowdsets._core.voting import label_shares, tally
from crowdsets._engine.answers import Array
from crowdsets._estimators import parameters as rules
from crowdsets._table import Table

Columns = dict[str, Array]


def _winners(scores: Array) -> tuple[Array, Array, Array, Array]:
    """Which classes are at the top, the first of them, its score, and its lead over the next."""
    rows = np.arange(len(scores))
    best = scores[rows, scores.argmax(axis=1)]
    top = scores >= best[:, None] - TIE
    first = top.argmax(axis=1)
    scores[rows, first] = 0
    return top, first, best, best - scores[rows, scores.argmax(axis=1)]


def open_if_unseen(block: Block, shares: Array) -> Array:
    """Makes each label's share a tie where nobody voted, in place. A share of 0 would be sure."""
    shares[np.diff(block.answers.item_ptr) == 0] = 0.5
    return shares


def decisions(block: Block, proba: Array, multilabel: bool) -> Columns:
    """A block's decisions beside its vote, as class codes or boolean rows. Overwrites `proba`."""
    if not multilabel:
        _, label, confidence, lead = _winners(proba)
        voted, vote, _, vote_lead = _winners(tally(block))
        return {
            "label": label,
            "confidence": confidence,
            "tie": lead <= TIE,
            "vote": vote,
            "vote_tie": vote_lead <= TIE,
            "differs_from_vote": ~voted[np.arange(len(label)), label],
        }
    labels, confidence = independent_sets(proba, 0, proba.shape[1])
    shares, doubt = open_if_unseen(block, label_shares(block)), np.abs(proba - 0.5)
    vote, split = shares > 0.5, shares == 0.5
    return {
        "labels": labels,
        "confidence": confidence,
        "tie": (doubt <= TIE).any(axis=1),
        "least_sure": doubt.argmin(axis=1),
        "vote": vote,
        "vote_tie": split.any(axis=1),
        "differs_from_vote": ((labels != vote) & ~split).any(axis=1),
    }


def _named(codes: Array, classes: Array) -> Array:
    """The user's class for each code, or a tuple of them, made once, for each boolean row."""
    if codes.ndim == 1:
        return classes[codes]
    packed = np.packbits(codes, axis=1)
    packed = np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)])
    keys = packed.view(np.uint64 if packed.shape[1] == 8 else f"V{packed.shape[1]}").ravel()
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return objects(tuple(classes[row].tolist()) for row in codes[first])[same]


def _frame(columns: Columns, classes: Array) -> pd.DataFrame:
    index = id_index(columns.pop("item"), "item")
    for name in columns.keys() & {"label", "labels", "least_sure", "vote"}:
        columns[name] = _named(columns[name], classes)
    return Table(columns, index=index)


def _ranked(columns: Columns, key: Array, n: int | None = None) -> Columns:
    """Rows by ascending `key`, then by fewest answers, then as they came. Gold comes last."""
    order = np.lexsort((columns["n_answers"], np.where(columns["gold"], np.inf, key)))[:n]
    return {name: column[order] for name, column in columns.items() if name != "gold"}


def item_frame(columns: Columns, classes: Array) -> pd.DataFrame:
    frame = _frame(_ranked(columns, columns["confidence"].round(12)), classes)
    frame.insert(2, "n_answers", frame.pop("n_answers"))
    return frame


def set_frame(columns: Columns, classes: Array) -> pd.DataFrame:
    columns["n_labels"] = np.count_nonzero(columns["labels"], axis=1)
    names = "item", "labels", "n_labels", "probability"
    return _frame({name: columns[name] for name in names}, classes)


def gain_frame(columns: Columns, n: int | None) -> pd.DataFrame:
    return _frame(_ranked(columns, -columns["gain"].round(15), n), np.empty(0))


def size_limits(min_labels: Any, max_labels: Any, n_classes: int) -> tuple[int, int]:
    """The least and the greatest size of a set, checked."""
    rules.LEVEL.check("min_labels", min_labels)
    (rules.NONE | rules.LEVEL).check("max_labels", max_labels)
    most = n_classes if max_labels is None else min(max_labels, n_classes)
    if min_labels > most:
        limit = f"max_labels={most}" if most < n_classes else f"the {n_classes} classes"
        raise ValueError(f"min_labels={min_labels} is more than {limit}. Lower it.")
    return int(min_labels), int(most)
