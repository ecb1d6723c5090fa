"""Keeping a fitted aggregator: the saved file, and pickles."""

from __future__ import annotations

import json
import os
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crowdsets._engine.answers import Array
from crowdsets._estimators.cluster import is_distributed
from crowdsets._estimators.encoding import decode, encode
from crowdsets.io._writing import atomic_path

FORMAT = 1
_NOT_SAVED = "labels_", "_decided", "_kept", "_next_refit", "_output", "_sklearn_output_config"
_AGGREGATORS = "one_class", "multilabel", "label_sets", "voting"  # the modules that define them
_VERSION_KEY = "_crowdsets_version"


@cache
def _version() -> str:
    return version("crowdsets")


class Storable(BaseEstimator):
    """An estimator whose fitted state is plain values."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `crowdsets.load` opens in any later release.

        It holds no pickle, no answers, no `labels_` and no readable item id. An existing file is
        replaced, unless writing fails.

        Parameters
        ----------
        path : str or path
            Such as ``"model.npz"``. Any ending will do.
        """
        check_is_fitted(self)
        if _aggregators().get(type(self).__name__) is not type(self):
            raise ValueError(f"load could not make a {type(self).__name__}. Pickle it instead.")
        parameters = self.get_params(deep=False)
        if not isinstance(parameters.get("random_state"), int | np.integer | None):
            parameters["random_state"] = None  # a generator's state is no part of the model
        left_out = {*parameters, *_NOT_SAVED}
        state = {key: value for key, value in vars(self).items() if key not in left_out}
        arrays: dict[str, Any] = {}
        manifest = {
            "format": FORMAT,
            "written_by": _version(),
            "aggregator": type(self).__name__,
            "parameters": {key: encode(value, arrays) for key, value in parameters.items()},
            "state": {key: encode(value, arrays) for key, value in state.items()},
        }
        arrays["crowdsets"] = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)

    def __getstate__(self) -> dict[str, Any]:
        """Labels that lie on a cluster are left out, so that a pickle needs no Dask."""
        state = {k: v for k, v in super().__getstate__().items() if not is_distributed(v)}
        return state | {_VERSION_KEY: _version()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (written := state.pop(_VERSION_KEY, "0.1.0")) != _version() and "classes_" in state:
            raise ValueError(
                f"This {type(self).__name__} was pickled by crowdsets {written}, and {_version()} "
                "could misread it. Fit it again, and keep it with save(), which every later "
                "release can load."
            )
        super().__setstate__(state)


def _aggregators() -> dict[str, Any]:
    modules = (import_module(f"crowdsets._estimators.{name}") for name in _AGGREGATORS)
    members = (pair for module in modules for pair in vars(module).items())
    return {
        name: cls for name, cls in members if isinstance(cls, type) and issubclass(cls, Storable)
    }


def _read(file: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    with ZipFile(file) as archive:  # compressed members could be of any size
        if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed")
        if archive.testzip():
            raise ValueError("a checksum is wrong")
    file.seek(0)
    with np.load(file, allow_pickle=False) as stored:
        return json.loads(stored["crowdsets"].tobytes()), dict(stored)


def load(path: str | os.PathLike[str]) -> Any:
    """The aggregator that ``model.save(path)`` wrote, with this or any earlier release.

    It predicts exactly as before, reports on its annotators and goes on with `partial_fit`.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    aggregator
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            manifest, arrays = _read(file)
            if manifest["format"] <= FORMAT:
                parameters, state = (
                    {key: decode(tree, arrays) for key, tree in manifest[part].items()}
                    for part in ("parameters", "state")
                )
                model = _aggregators()[manifest["aggregator"]](**parameters)
                vars(model).update(state)
                return model
        except Exception as error:  # zipfile, NumPy and json have many ways to say so
            raise ValueError(
                f"{str(path)!r} is damaged, or is no model that crowdsets saved "
                f"({str(error)[:100]}). Copy the file again, or fit and save the model again."
            ) from error
    raise ValueError(
        f"{str(path)!r} was saved by crowdsets {manifest.get('written_by')} in format "
        f"{manifest['format']}, but {_version()} reads formats up to {FORMAT}. Upgrade crowdsets."
    )
