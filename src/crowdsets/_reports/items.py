"""The tables of items."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import objects, shown
from crowdsets._engine.answers import Answers, Array
from crowdsets._table import Table

ItemColumns = dict[str, Array]


def _named(codes: Array, classes: Array, join: Callable[[list[Any]], Any] = tuple) -> Array:
    """The user's class for each code, or those of each boolean row, joined once."""
    if codes.ndim == 1:
        return classes[codes]
    packed = np.packbits(codes, axis=1)
    packed = np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)])
    keys = packed.view(np.uint64 if packed.shape[1] == 8 else f"V{packed.shape[1]}").ravel()
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return objects(join(classes[row].tolist()) for row in codes[first])[same]


def _frame(columns: ItemColumns, classes: Array) -> pd.DataFrame:
    index = id_index(columns.pop("item"), "item")
    for name in columns.keys() & {"label", "labels", "least_sure", "vote"}:
        columns[name] = _named(columns[name], classes)
    return Table(columns, index=index)


def _ranked(columns: ItemColumns, key: Array, n: int | None = None) -> ItemColumns:
    """Rows by ascending `key`, then by fewest answers, then as they came. Gold comes last."""
    order = np.lexsort((columns["n_answers"], np.where(columns["checked"], np.inf, key)))[:n]
    return {name: column[order] for name, column in columns.items()}


def item_frame(columns: ItemColumns, classes: Array) -> pd.DataFrame:
    frame = _frame(_ranked(columns, columns["confidence"].round(12)), classes)
    frame.insert(2, "n_answers", frame.pop("n_answers"))
    return frame


def delivered_frame(columns: ItemColumns, classes: Array) -> pd.DataFrame:
    """The labels as text, with their confidence, the mark of gold and all probabilities."""
    names = objects(map(str, objects(classes)))
    if "label" in columns:
        labels = names[columns["label"]]
    elif joining := [name for name in names if "|" in name]:
        raise ValueError(
            f"Labels are joined by '|', which the classes {shown(joining)} hold themselves. "
            "Give them other names with Annotations.rename_classes, and fit again."
        )
    else:
        labels = _named(columns["labels"], names, "|".join)
    index = id_index(columns["item"], "item").to_flat_index().rename("item")  # one column in a file
    frame = Table(columns["proba"], index, [f"p_{name}" for name in names], copy=False)
    for name, column in (("checked", columns["checked"]), ("confidence", columns["confidence"])):
        frame.insert(0, name, column)
    frame.insert(0, "labels", labels)
    return frame


def set_frame(columns: ItemColumns, classes: Array) -> pd.DataFrame:
    columns["n_labels"] = np.count_nonzero(columns["labels"], axis=1)
    names = "item", "labels", "n_labels", "probability"
    return _frame({name: columns[name] for name in names}, classes)


def gain_frame(
    columns: ItemColumns, answers: Answers, bits: Array, checked: Array, n: int | None
) -> pd.DataFrame:
    """The expected fall of each item's squared ``error`` with one more answer of average worth.

    The error is taken to shrink like the variance of a weighted mean of the prior and the answers.
    So doubt that is left by clickers is worth more to ask about than doubt left by experts. Looking
    one answer ahead under the model's own rates saved fewer answers on real crowds: it keeps
    asking about items on which people will always differ.
    """
    total = bits @ checked  # an answer is worth its annotator's bits; a newcomer's, the average
    worth = np.append(bits * checked.sum() / total if total > 0 else np.ones(len(bits)), 1)
    weight = np.bincount(answers.items(), worth[answers.annotator], answers.n_items)
    columns["gain"] = columns["error"] / (weight + 2)
    ranked = _ranked(columns, -columns["gain"].round(15), n)
    return _frame({name: ranked[name] for name in ("item", "gain", "n_answers")}, np.empty(0))
