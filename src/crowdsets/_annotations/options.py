"""The keywords that every table layout and every reader takes, and the limits on input."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any

from crowdsets._annotations.ids import distinct_ids
from crowdsets._engine.answers import Array

MAX_CLASSES = 100_000
MAX_INFERRED_CLASSES = 10_000
MAX_CELL_LENGTH = 100_000
MAX_LABEL_LENGTH = 1_000
MAX_IMPLIED_BOXES = 250_000_000  # 1 GB


class Refusal(ValueError):
    """A refusal that other keywords may lift. `inspect` tries the `remedies` in their order."""

    def __init__(self, cause: str, *remedies: dict[str, Any]) -> None:
        super().__init__(cause)
        self.remedies = remedies


def warn(message: str) -> None:
    """Warn at the line of the user's code that called into the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("crowdsets."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def declared_classes(classes: Any) -> Array:
    ids = distinct_ids(classes, "classes")
    if not 0 < len(ids) <= MAX_CLASSES:
        raise ValueError(f"classes must list 1 to {MAX_CLASSES:,} classes, not {len(ids):,}.")
    return ids


def listed(value: Any) -> list[Any]:
    """A list from None, one value or several."""
    if value is None:
        return []
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)


@dataclass
class Options:
    """How cells become answers. `Annotations.from_long` documents each field."""

    sep: str | None = "auto"
    classes: Any = None
    repeats: str = "error"
    none: Any = None
    blank: str = "auto"
    spellings: str = "error"
    offered: Any = "auto"
    confidence: Any = "auto"
    answer: Any = "auto"

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Options:
        """From the keywords that a public call did not take itself."""
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            raise TypeError(f"There is no keyword {name}= here. Others are {', '.join(known)}.")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.sep is not None and not (isinstance(self.sep, str) and self.sep):
            raise ValueError(f"sep must be some text such as '|', or None, not {self.sep!r}.")
        check_choice("repeats", self.repeats, ("error", "first", "last", "union"))
        check_choice("blank", self.blank, ("auto", "empty", "skip"))
        check_choice("spellings", self.spellings, ("error", "merge", "keep"))
        if self.classes is not None:
            self.classes = declared_classes(self.classes)
        self.none = listed(self.none)
        for keyword in ("offered", "confidence", "answer"):
            if not isinstance(name := getattr(self, keyword), Hashable):
                raise ValueError(f"{keyword}= must name a column, not be a {type(name).__name__}.")
