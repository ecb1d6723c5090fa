"""How aggregators reach a cluster without knowing of Dask: the package hands them a backend."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol


class Backend(Protocol):
    def fit(self, draft: Any, X: Any, y: Any) -> None: ...

    def predict(self, estimator: Any, X: Any, decide: bool) -> Any: ...

    def score(self, estimator: Any, X: Any, sample_weight: Any) -> float: ...


_loaders: list[Callable[[], Backend]] = []


def register(load: Callable[[], Backend]) -> None:
    """`load` is called only once answers on a cluster turn up."""
    _loaders.append(load)


def backend() -> Backend:
    return _loaders[-1]()


def is_distributed(X: Any) -> bool:
    """Whether `X` is for the backend."""
    return hasattr(X, "npartitions")
