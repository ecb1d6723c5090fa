"""The tables of items."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._table import Table

ItemColumns = dict[str, Array]


def _named(codes: Array, classes: Array) -> Array:
    """The user's class for each code, or a tuple of them, made once, for each boolean row."""
    if codes.ndim == 1:
        return classes[codes]
    packed = np.packbits(codes, axis=1)
    packed = np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)])
    keys = packed.view(np.uint64 if packed.shape[1] == 8 else f"V{packed.shape[1]}").ravel()
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return objects(tuple(classes[row].tolist()) for row in codes[first])[same]


def _frame(columns: ItemColumns, classes: Array) -> pd.DataFrame:
    index = id_index(columns.pop("item"), "item")
    for name in columns.keys() & {"label", "labels", "least_sure", "vote"}:
        columns[name] = _named(columns[name], classes)
    return Table(columns, index=index)


def _ranked(columns: ItemColumns, key: Array, n: int | None = None) -> ItemColumns:
    """Rows by ascending `key`, then by fewest answers, then as they came. Gold comes last."""
    order = np.lexsort((columns["n_answers"], np.where(columns["gold"], np.inf, key)))[:n]
    return {name: column[order] for name, column in columns.items() if name != "gold"}


def item_frame(columns: ItemColumns, classes: Array) -> pd.DataFrame:
    frame = _frame(_ranked(columns, columns["confidence"].round(12)), classes)
    frame.insert(2, "n_answers", frame.pop("n_answers"))
    return frame


def set_frame(columns: ItemColumns, classes: Array) -> pd.DataFrame:
    columns["n_labels"] = np.count_nonzero(columns["labels"], axis=1)
    names = "item", "labels", "n_labels", "probability"
    return _frame({name: columns[name] for name in names}, classes)


def gain_frame(columns: ItemColumns, n: int | None) -> pd.DataFrame:
    return _frame(_ranked(columns, -columns["gain"].round(15), n), np.empty(0))
