"""From a saved file to an aggregator."""

import os
from dataclasses import replace
from typing import Any

from crowdsets import _storage
from crowdsets._estimators import label_sets, multilabel, one_class, voting  # noqa: F401
from crowdsets._estimators.base import SAVED_AS


def load(path: str | os.PathLike[str]) -> Any:
    """The aggregator that ``model.save(path)`` wrote, with this or any earlier release.

    It predicts exactly as before, reports on its annotators and goes on with `partial_fit`.

    Parameters
    ----------
    path : str or path
    """
    saved = _storage.read(path, {kind: cls.multilabel for kind, cls in SAVED_AS.items()})
    model = SAVED_AS[saved.kind]()
    model.set_params(**{k: v for k, v in saved.parameters.items() if k in model.get_params()})
    model.fitted_ = replace(saved.fitted, refusals=model.refusals)
    if saved.n_features is not None:
        model.n_features_in_ = saved.n_features
    return model
