"""A splitter for scikit-learn's searches that gives every fold its share of the gold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array


def _has_gold(y: Any) -> Array:
    def holds(cell: Any) -> bool:
        if isinstance(cell, list | tuple | np.ndarray) and len(cell):
            return any(map(holds, cell))
        return pd.isna(cell) is not True and not (np.isscalar(cell) and cell in (-1, ""))

    cells = np.asarray(y, dtype=object) if hasattr(y, "columns") else y
    return np.fromiter(map(holds, objects(cells)), dtype=bool)


class GoldKFold(BaseCrossValidator):
    """K folds of items that share the gold evenly, however it lies among the items.

    Plain folds may lack gold, and `gold_scorer` then has nothing to score.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int or RandomState, default=0
        Draws the folds.

    Examples
    --------
    >>> gold = ["cat", "dog", None, None, None, None]
    >>> [sum(gold[row] is not None for row in test) for _, test in GoldKFold(2).split(gold, gold)]
    [1, 1]
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0) -> None:
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _iter_test_indices(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Array]:
        has_gold = _has_gold([] if y is None else y)
        if has_gold.sum() < self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds need as many gold items, but y holds {has_gold.sum()}. "
                "Give y an entry per item, with None where the truth is unknown."
            )
        order = check_random_state(self.random_state).permutation(len(has_gold))
        order = order[np.argsort(~has_gold[order], kind="stable")]
        for fold in range(self.n_splits):
            yield order[fold :: self.n_splits]
