"""The multi-label paper's three types of annotator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

TYPES = np.array(["random", "normal", "reliable"])


def annotator_types(model: Any, *, thresholds: tuple[float, float] = (0.58, 0.85)) -> pd.Series:
    """Sort annotators into "reliable", "normal" and "random" by their mean reliability.

    This is the recovery of types in Wei, Zeng and Yin (2017). It always names a type, however few
    the answers. To judge real people use ``model.annotator_report()``, which has intervals.

    Parameters
    ----------
    model : fitted aggregator, or array-like of shape (n_annotators, n_classes) or (n_annotators,)
        Of a model, the reliability is the mean of the hit rate and one less the false-tick rate,
        so that ticking nothing does not pass for skill where labels are rare.
    thresholds : (float, float), default=(0.58, 0.85)
        Where "normal" and "reliable" begin. The defaults lie midway between the paper's ranges:
        0.5, 0.66 to 0.85, and 0.85 to 0.99.

    Returns
    -------
    Series
        Indexed by annotator id, or by position for an array.

    Examples
    --------
    >>> annotator_types([[0.9, 0.95], [0.5, 0.55], [0.7, 0.8]]).tolist()
    ['reliable', 'random', 'normal']
    """
    if np.shape(thresholds) != (2,) or not 0 <= thresholds[0] <= thresholds[1] <= 1:
        raise ValueError(f"thresholds must be two rising numbers from 0 to 1; got {thresholds!r}.")
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
        if not hasattr(model, "hit_rate_"):
            raise ValueError(f"{type(model).__name__} fits no reliability. Use BMMB() or BNC().")
        reliability = (model.hit_rate_ + 1 - model.false_tick_rate_) / 2
        ids = model.annotator_ids_
    else:
        reliability = np.asarray(model, dtype=float)
        ids = model.index if isinstance(model, pd.Series | pd.DataFrame) else None
    if reliability.ndim not in (1, 2) or not ((reliability >= 0) & (reliability <= 1)).all():
        raise ValueError("Give a fitted model, or reliabilities from 0 to 1, a row per annotator.")
    mean = reliability if reliability.ndim == 1 else reliability.mean(axis=1)
    types = pd.Series(TYPES[np.digitize(mean, thresholds)], index=ids, name="type")
    return types.rename_axis("annotator")
