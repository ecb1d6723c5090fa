"""Fitted values as JSON and plain arrays, and back. Reading one runs no code from the file."""

from __future__ import annotations

import datetime as dt
import pkgutil
from dataclasses import fields, is_dataclass
from decimal import Decimal
from functools import cache
from importlib import import_module
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array

_LAYERS = "_engine", "_models", "_selection", "_reports", "_estimators"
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


@cache
def _records() -> dict[str, type]:
    """The dataclasses and named tuples of the layers that hold fitted values, by name."""
    found = {}
    for layer in (import_module(f"crowdsets.{name}") for name in _LAYERS):
        for module in pkgutil.walk_packages(layer.__path__, f"{layer.__name__}."):
            for name, value in vars(import_module(module.name)).items():
                own = isinstance(value, type) and value.__module__ == module.name
                if own and (is_dataclass(value) or hasattr(value, "_fields")):
                    found[name] = value
    return found


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, in which ``{type: content}`` stands for all that JSON lacks.

    Its arrays are added to `arrays`, and appear by name.
    """
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        arrays[name := f"array_{len(arrays)}"] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": name}
    if _records().get(kind.__name__) is kind:
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {kind.__name__: {name: encode(getattr(value, name), arrays) for name in names}}
    for name, (known, _) in _AS_TEXT.items():
        if isinstance(value, known):
            return {name: str(value)}
    if sparse.issparse(value):
        name, value = "csr", (value.data, value.indices, value.indptr, value.shape)
    elif isinstance(value, dict):
        name, value = "dict", value.items()
    elif isinstance(value, np.ndarray | pd.Index | pd.Series):
        name = "objects"
    elif (name := "list" if kind is range else kind.__name__) not in _SEQUENCES:
        raise ValueError(
            f"A saved model cannot hold a {kind.__name__}, such as {str(value)[:80]}. Give ids and "
            "classes as text or numbers; a model with parts of your own can only be pickled."
        )
    return {name: [encode(member, arrays) for member in value]}


def decode(tree: Any, arrays: Any) -> Any:
    """The inverse of `encode`."""
    if not isinstance(tree, dict):
        return tree
    ((name, content),) = tree.items()
    if name in ("array", "scalar"):
        return arrays[content] if name == "array" else arrays[content][()]
    if name in _AS_TEXT:
        return _AS_TEXT[name][1](content)
    if isinstance(content, dict):
        return _records()[name](**{key: decode(value, arrays) for key, value in content.items()})
    members = [decode(member, arrays) for member in content]
    if name == "csr":
        matrix = sparse.csr_array(tuple(members[:3]), members[3])
        matrix.check_format()
        return matrix
    containers: dict[str, Any] = {"dict": dict, "objects": objects, **_SEQUENCES}
    return containers[name](members)
