"""Item ids as the integers that seed each item's random start."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array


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
