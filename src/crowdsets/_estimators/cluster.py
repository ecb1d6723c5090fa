"""How aggregators reach a cluster without knowing of Dask: the package hands them a backend."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from crowdsets._aggregation.fitted import Fitted
    from crowdsets._aggregation.plan import Plan


class Backend(Protocol):
    def fit(self, plan: Plan, X: Any, y: Any, classes: Any, start: Fitted | None) -> Fitted: ...

    def predict(self, fitted: Fitted, X: Any, decide: bool) -> Any: ...

    def score(self, fitted: Fitted, X: Any, sample_weight: Any) -> float: ...


_loaders: list[Callable[[], Backend]] = []


def register(load: Callable[[], Backend]) -> None:
    """`load` is called only once answers on a cluster turn up."""
    _loaders.append(load)


def backend() -> Backend:
    return _loaders[-1]()


def is_distributed(X: Any) -> bool:
    """Whether `X` is for the backend."""
    return hasattr(X, "npartitions")
