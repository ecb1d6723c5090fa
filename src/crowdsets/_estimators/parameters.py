"""What each parameter may be, and the error if it is not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

Pair = tuple[float, float]


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    wording: str

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.wording} or {other.wording}",
        )

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise ValueError(f"{name} must be {self.wording}; got {value!r}.")


def parameter(default: Any, rule: Rule) -> Any:
    """A field of an estimator that is a dataclass. As in scikit-learn, only a fit checks it."""
    return field(default=default, metadata={"rule": rule})


def check_parameters(estimator: Any) -> None:
    for each in fields(estimator):
        if rule := each.metadata.get("rule"):
            rule.check(f"{each.name} of {type(estimator).__name__}", getattr(estimator, each.name))


def one_of(*options: str) -> Rule:
    return Rule(lambda v: isinstance(v, str) and v in options, " or ".join(map(repr, options)))


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def _is_pair(value: Any) -> bool:
    listed = isinstance(value, tuple | list | np.ndarray) and np.ndim(value) == 1
    return listed and len(value) == 2 and all(_is_finite(v) and v > 0 for v in value)


NONE = Rule(lambda value: value is None, "None")
FLAG = Rule(lambda value: isinstance(value, bool | np.bool_), "True or False")
COUNT = Rule(lambda value: _is_whole(value) and value >= 1, "a whole number from 1 up")
LEVEL = Rule(lambda value: isinstance(value, Integral) and int(value) >= 0, "a whole number from 0")
NON_NEGATIVE = Rule(lambda value: _is_finite(value) and value >= 0, "a number from 0 up")
POSITIVE_PAIR = Rule(_is_pair, "a pair of positive numbers")
JOBS = NONE | Rule(lambda value: _is_whole(value) and value != 0, "a whole number other than 0")
SEED = NONE | Rule(
    lambda value: (
        isinstance(value, np.random.RandomState | np.random.Generator)
        or (_is_whole(value) and 0 <= value < 2**32)
    ),
    "a seed from 0 to 2**32 - 1 or a NumPy generator",
)
SHARE = Rule(lambda v: NON_NEGATIVE.accepts(v) and 0 < v < 1, "between 0 and 1")
