"""Ids, classes and parameters as JSON, and back. Reading one runs no code from the file."""

import datetime as dt
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd

from crowdsets._aggregation.fitted import Fitted

_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
# Ids and classes of other types, each with its way back from text. Subclasses come first.
_AS_TEXT: dict[str, tuple[type, Any]] = {
    "timestamp": (pd.Timestamp, pd.Timestamp),
    "datetime": (dt.datetime, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.fromisoformat),
    "time": (dt.time, dt.time.fromisoformat),
    "decimal": (Decimal, Decimal),
    "uuid": (UUID, UUID),
}


class Saved(NamedTuple):
    """What a file holds."""

    kind: str  # of the aggregator
    parameters: dict[str, Any]
    fitted: Fitted
    n_features: int | None  # of the matrix that it was fitted on


def encode(value: Any) -> Any:
    """`value` as JSON, in which ``{type: content}`` stands for all that JSON lacks."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    for name, (known, _) in _AS_TEXT.items():
        if isinstance(value, known):
            return {name: str(value)}
    listed = isinstance(value, range | np.ndarray | pd.Index | pd.Series)
    if (name := "list" if listed else type(value).__name__) not in _SEQUENCES:
        raise ValueError(
            f"A saved model cannot hold a {name}, such as {str(value)[:80]}. Give ids and "
            "classes as text or numbers; a model with parts of your own can only be pickled."
        )
    return {name: [encode(member) for member in value]}


def decode(tree: Any, other: Any = None) -> Any:
    """The inverse of `encode`. ``other(type, content)`` decodes the types that it lacks."""
    if not isinstance(tree, dict):
        return tree
    ((name, content),) = tree.items()
    if name in _AS_TEXT:
        return _AS_TEXT[name][1](content)
    if name in _SEQUENCES:
        return _SEQUENCES[name](decode(member, other) for member in content)
    if other is None:
        raise ValueError(f"it holds a value of the type {name!r}")
    return other(name, content)
