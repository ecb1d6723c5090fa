"""A pickled estimator loads only under the version that wrote it."""

from importlib.metadata import version
from typing import Any

VERSION = version("crowdsets")


def require_version(written: str) -> None:
    if written != VERSION:
        raise ValueError(
            f"This estimator was pickled by crowdsets {written}, and {VERSION} could "
            "misread it. Fit it again, and keep it with save(), which every later release can load."
        )


class VersionCheck:
    """First in a pickle, it is checked before any class that a later release may lack."""

    def __reduce__(self) -> tuple[Any, ...]:
        return require_version, (VERSION,)


def name_of_0_2_0(name: str) -> Any:
    """The `__getattr__` of the modules that the pickles of that release look for."""
    if name in ("Fitted", "Seen"):
        require_version("0.2.0")
    raise AttributeError(name)
