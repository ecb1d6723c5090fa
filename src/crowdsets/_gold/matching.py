"""Finding the ids and classes of one source in another, which may have typed them differently."""

from ast import literal_eval
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from crowdsets._annotations import Annotations, Row, positions
from crowdsets._annotations.ids import factorize, objects, spelling
from crowdsets._engine.answers import Array

ITEM = "item"  # the column of ids in a frame that has a row per item


def as_tuple(value: Any) -> Any:
    """The tuple that a CSV file shows as this text, or else the value itself."""
    if isinstance(value, str) and value.startswith("("):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parsed if isinstance(parsed := literal_eval(value), tuple) else value
    return value


def _spelling(value: Any) -> Any:
    """`spelling`, less the leading zeros that are lost when "007" is read as a number."""
    text = spelling(as_tuple(value))
    return text.lstrip("0") or "0" if isinstance(text, str) and text.isdigit() else text


def find(values: Any, ids: Any) -> Array:
    """`positions`, where a value may also be the one id that is spelled like it.

    A CSV file gives text where a frame of the same table gives numbers.

    >>> find([7, "Cat", 8.0, 9], ["cat", "8", "7"]).tolist()
    [2, 0, 1, -1]
    """
    values = objects(values)
    found = positions(values, ids)
    if (lost := found < 0).any():
        spelled = objects(map(_spelling, objects(ids)))
        codes, distinct = factorize(values[lost])
        rows = positions(map(_spelling, distinct), spelled)
        sharers = np.bincount(positions(spelled, spelled), minlength=len(spelled) + 1)
        found[lost] = np.where(sharers[rows] == 1, rows, -1)[codes]
    return found


def carries_ids(X: Any) -> bool:
    """Whether answers in this form name their items. The others only number them."""
    if isinstance(X, list | tuple | np.ndarray):
        return len(X) > 0 and isinstance(X.flat[0] if isinstance(X, np.ndarray) else X[0], Row)
    return isinstance(X, Annotations | pd.Series | pd.DataFrame)


def split_ids(table: Any, column: Any = ITEM) -> tuple[Any, Array | None]:
    """A table without its column of ids, and the ids: that column, a pandas index, or None."""
    if isinstance(table, pd.DataFrame) and column in table.columns:
        return table.drop(columns=column), objects(table[column])
    if isinstance(table, pd.Series | pd.DataFrame):
        return table, objects(table.index)
    if nw.dependencies.is_into_dataframe(table):
        frame = nw.from_native(table, eager_only=True)
        if column in frame.columns:
            return frame.drop(column).to_native(), objects(frame[column].to_list())
    return table, None
