"""Items as integers, which seed their random starts and stand in for their ids in a model."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._engine.hashing import content_keys, mix

_WHOLE = re.compile(r"-?[0-9]{1,40}")


def item_keys(ids: Any, rows: slice) -> Array:
    """A key for each of ``ids[rows]``: an integer is its own, and other ids hash their text.

    >>> item_keys(objects([7, "a", (1, 2)]), slice(0, 1)).tolist()
    [7]
    """
    ids = ids[rows]
    if ids.dtype.kind in "iu":
        return ids.astype(np.uint64)
    if infer_dtype(ids := objects(ids)) == "string":
        return pd.util.hash_array(ids, categorize=False)
    keys = pd.util.hash_array(objects(map(str, ids)), categorize=False)
    whole = np.array([type(value) is int for value in ids], dtype=bool)
    keys[whole] = ids[whole] % 2**64
    return keys


def id_keys(ids: Array) -> Array:
    """Hashes from which the ids cannot be read."""
    return mix(item_keys(ids, slice(None)))


def text_keys(ids: Array) -> Array:
    """`id_keys` by which a number and its text are one id. It is too slow for all items."""
    return id_keys(objects(map(str, objects(ids))))


def _as_number(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_number, value))
    return int(value) if isinstance(value, str) and _WHOLE.fullmatch(value) else value


def _as_text(value: Any) -> Any:
    return tuple(map(_as_text, value)) if isinstance(value, tuple) else str(value)


@dataclass(frozen=True, eq=False)
class Seen:
    """A set of 64-bit keys. Adding and finding cost little more than the keys at hand."""

    runs: tuple[Array, ...] = ()  # each sorted, and over twice as long as the next

    @property
    def size(self) -> int:
        return sum(map(len, self.runs))

    def keys(self) -> Array:
        """All of them, sorted."""
        return np.sort(np.concatenate([np.zeros(0, dtype=np.uint64), *self.runs]))

    def plus(self, keys: Array) -> Seen:
        runs = list(self.runs)
        while runs and len(runs[-1]) <= 2 * len(keys):
            keys = np.concatenate([runs.pop(), keys])
        return Seen((*runs, np.sort(keys))) if len(keys) else self

    def holds(self, keys: Array) -> Array:
        found = np.zeros(len(keys), dtype=bool)
        for run in self.runs:
            found |= run[np.minimum(np.searchsorted(run, keys), len(run) - 1)] == keys
        return found

    def holds_ids(self, ids: Array) -> Array:
        """By `id_keys`, where a number and its text are one id, as in a frame and its CSV file."""
        forms = (objects(map(form, objects(ids))) for form in (_as_number, _as_text))
        return np.any([self.holds(id_keys(form)) for form in (ids, *forms)], axis=0)


class Given(NamedTuple):
    """What a call is given, once it is converted."""

    answers: Annotations
    gold: Gold | None
    named: bool  # whether the items have ids, and not just places

    def keys(self, gold: Gold) -> Array:
        """By which a fit knows the items of some of the gold again."""
        if self.named:
            return text_keys(self.answers.item_ids[gold.rows])
        return content_keys(self.answers._answers.take(gold.rows))
