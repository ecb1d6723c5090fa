"""Checks of the generators' parameters."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from crowdsets._engine.answers import Array

MAX_ENTRIES = 10**9


def check_count(name: str, value: object, most: int = MAX_ENTRIES) -> int:
    """A whole number from 1 to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}; got {value!r}.")
    return int(value)


def check_number(name: str, value: object, most: float = 1) -> float:
    """A number from 0 to `most`."""
    if not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise ValueError(f"{name} must be a number from 0 to {most}; got {value!r}.")
    return float(value)


def check_weights(name: str, weights: ArrayLike | None, length: int) -> Array:
    """The weights scaled to sum to one; equal weights for None."""
    values = np.ones(length) if weights is None else np.asarray(weights)
    if (
        values.shape != (length,)
        or values.dtype.kind not in "iuf"
        or not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0)
    ):
        raise ValueError(f"{name} must be {length} numbers >= 0, not all 0; got {weights!r}.")
    return values / values.sum()


def check_shape(
    n_items: int | None, n_classes: int | None, class_weights: ArrayLike | None, usual: int
) -> tuple[int, Array]:
    """For a truth that is to be drawn: the number of items, and the classes' shares."""
    n_items = check_count("n_items", 100 if n_items is None else n_items)
    n_classes = check_count("n_classes", usual if n_classes is None else n_classes)
    return n_items, check_weights("class_weights", class_weights, n_classes)


def check_fits_truth(
    n_items: int | None, n_classes: int | None, class_weights: object, shape: tuple[int, int]
) -> None:
    """The sizes that a `truth` of this shape settles may be left out or repeated."""
    if class_weights is not None:
        raise ValueError("Give truth or class_weights, not both.")
    for name, value, found in ("n_items", n_items, shape[0]), ("n_classes", n_classes, shape[1]):
        if value is not None and value != found:
            raise ValueError(f"{name} is {value!r}, but truth has {found}. Leave {name} out.")


def check_size(what: str, count: float, remedy: str) -> None:
    """Refuse a crowd that no ordinary machine could hold."""
    if count > MAX_ENTRIES:
        raise ValueError(
            f"The crowd would hold about {count:.2g} {what}; the limit is {MAX_ENTRIES:,}. {remedy}"
        )
