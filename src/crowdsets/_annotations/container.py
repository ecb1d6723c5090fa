"""The container: answers with the user's own ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations import arrays, column, edit
from crowdsets._annotations.build import NamedAnswers, counted
from crowdsets._annotations.constructors import Constructors
from crowdsets._annotations.ids import as_ids, objects, positions, shown
from crowdsets._annotations.options import Options
from crowdsets._engine.answers import Answers, Array

_ARRAYS = ("item_ptr", "annotator", "tick_ptr", "tick")


def _frozen(ids: Any) -> Array:
    """Ids that another `Annotations` holds are shared; all others are copied."""
    settled = isinstance(ids, np.ndarray) and ids.base is None and not ids.flags.writeable
    return ids if settled and ids.dtype.kind in "biufO" else as_ids(ids)


def _rows(key: Array, n_items: int) -> Array:
    """Non-negative positions from a mask or from integers."""
    if key.dtype == bool:
        return np.arange(n_items)[key]
    if (outside := (key < -n_items) | (key >= n_items)).any():
        raise IndexError(f"There is no row {key[outside][0]} among {n_items} items.")
    return key.astype(np.intp) % max(n_items, 1)


class Annotations(Constructors):
    """Tick-box answers with their ids. A row is an item. Immutable.

    Build one with `from_long`, `from_wide`, `from_indicators`, `from_sparse`, `from_array` or
    `from_column`, or read a file with `crowdsets.read_annotations` or `crowdsets.io`.

    Indexing takes row positions (an integer, a slice, a list or a mask) and gives `Annotations`
    with the same annotators and classes; `select` takes ids. Iterating gives light rows with
    the attributes `item` and `answers`.

    Examples
    --------
    >>> answers = Annotations.from_long(
    ...     {"item": [1, 1, 2], "annotator": ["A", "B", "A"], "labels": ["cat", "cat|dog", ""]}
    ... )
    >>> answers
    Annotations: 2 items, 2 annotators, 2 classes, 3 answers (1 empty)
      classes: 'cat', 'dog'
    >>> list(answers[:1])
    [Row(1, {'A': ['cat'], 'B': ['cat', 'dog']})]
    """

    def __init__(
        self,
        answers: Answers,
        item_ids: Any,
        annotator_ids: Any,
        classes: Any,
        left_out: Mapping[str, int] | None = None,
        merged: Mapping[str, int] | None = None,
    ) -> None:
        given = {"item_ids": item_ids, "annotator_ids": annotator_ids, "classes": classes}
        ids = [_frozen(values) for values in given.values()]
        sizes = answers.n_items, answers.n_annotators, answers.n_classes
        for name, values, size in zip(given, ids, sizes, strict=True):
            if len(values) != size:
                raise ValueError(f"{name} has {len(values)} values where {size} are needed.")
        counts = [{k: n for k, n in (notes or {}).items() if n} for notes in (left_out, merged)]
        self._parts = NamedAnswers(answers, ids[0], ids[1], ids[2], *counts)

    @property
    def _answers(self) -> Answers:
        return self._parts.answers

    @property
    def item_ids(self) -> Array:
        """The id of each row, in order of first appearance."""
        return self._parts.item_ids

    @property
    def annotator_ids(self) -> Array:
        """The annotators' ids, sorted unless they were given."""
        return self._parts.annotator_ids

    @property
    def classes(self) -> Array:
        """The classes, sorted unless they were declared."""
        return self._parts.classes

    @property
    def left_out(self) -> dict[str, int]:
        """How much of the source was left out, by reason."""
        return dict(self._parts.left_out or {})

    @property
    def merged(self) -> dict[str, int]:
        """How many repeats and other spellings were merged, by kind."""
        return dict(self._parts.merged or {})

    @property
    def n_answers(self) -> int:
        """The number of answers, empty ones included."""
        return self._answers.n_answers

    @property
    def shape(self) -> tuple[int]:
        """``(n_items,)``: to NumPy and scikit-learn this is a sequence of items."""
        return (len(self),)

    def __len__(self) -> int:
        return self._answers.n_items

    def __getitem__(self, key: Any) -> Self:
        if isinstance(key, tuple):
            if len(key) != 2 or not (
                key[1] is ... or (isinstance(key[1], slice) and key[1] == slice(None))
            ):
                raise IndexError("Only rows can be indexed. Choose annotators with select().")
            key = key[0]
        if isinstance(key, slice):
            rows = np.arange(*key.indices(len(self)))
        else:
            key = np.atleast_1d(key)
            if key.ndim > 1 or (len(key) and key.dtype.kind not in "biu"):
                raise IndexError(
                    f"Rows are indexed by position or mask, not by {shown(key, 3)}. "
                    "Choose items by id with select(items=...)."
                )
            rows = _rows(key, len(self))
        return type(self)(*column.take(self._parts, rows))

    def __iter__(self) -> Iterator[column.Row]:
        return map(column.Row, repeat(self._parts), range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if dtype is not None and np.dtype(dtype) != object:
            raise ValueError(
                "Annotations are not an array of numbers. Pass them to an aggregator first, "
                "or use to_sparse()."
            )
        return objects(self)

    def __eq__(self, other: object) -> bool:
        """Equal ids and classes in the same order, and equal answers."""
        if not isinstance(other, Annotations):
            return NotImplemented
        return all(
            len(mine) == len(theirs)
            and np.array_equal(positions(theirs, mine), positions(mine, mine))
            for mine, theirs in zip(self._parts[1:4], other._parts[1:4], strict=True)
        ) and all(
            np.array_equal(getattr(self._answers, name), getattr(other._answers, name))
            for name in _ARRAYS
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._parts)

    def __repr__(self) -> str:
        sizes = [
            (len(self), "item", "s"),
            (len(self.annotator_ids), "annotator", "s"),
            (len(self.classes), "class", "es"),
            (self.n_answers, "answer", "s"),
        ]
        head = ", ".join(f"{n:,} {noun}{plural * (n != 1)}" for n, noun, plural in sizes)
        if empty := np.count_nonzero(self._answers.sizes() == 0):
            head += f" ({empty:,} empty)"
        details = {
            "classes": shown(self.classes),
            "left out": counted(self.left_out),
            "merged": counted(self.merged),
        }
        return "\n  ".join(
            [f"Annotations: {head}", *(f"{k}: {v}" for k, v in details.items() if v)]
        )

    def to_long(self) -> pd.DataFrame:
        """A pandas frame with a row per answer: `item`, `annotator` and a list of `labels`."""
        return column.to_long(self._parts)

    def to_sparse(self) -> sparse.csr_array:
        """A CSR array of shape (n_items, n_annotators * (n_classes + 1)).

        Each annotator has one column per class and then one that says "answered".
        """
        return arrays.to_sparse(self._answers)

    def to_column(self, name: str = "answers") -> pd.Series:
        """A pandas Series, indexed by item id, to keep beside the items' features.

        Each cell lists the item's answers as ``{"annotator": ..., "labels": [...]}``, which
        Parquet stores. `from_column` is the inverse.
        """
        return column.to_column(self._parts, name)

    def with_classes(self, classes: Any) -> Self:
        """The same answers over `classes`, which must hold every class that was ticked."""
        return type(self)(*edit.with_classes(self._parts, classes))

    def rename_classes(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename classes by ``{old: new}``.

        Classes that get the same name are merged. A class renamed to None is removed, so that
        an answer with no other tick becomes empty.
        """
        return type(self)(*edit.rename_classes(self._parts, mapping))

    def select(self, *, items: Any = None, annotators: Any = None) -> Self:
        """Only the items (in the order given) or the annotators with these ids.

        Items that are left without answers stay.
        """
        return type(self)(*edit.select(self._parts, items, annotators))

    def drop_empty(self) -> Self:
        """Treat answers without ticks as skips. All items stay."""
        return type(self)(*edit.drop_empty(self._parts))

    @classmethod
    def concat(
        cls,
        batches: Iterable[Annotations],
        *,
        classes: Any = None,
        repeats: str = "error",
        spellings: str = "error",
    ) -> Self:
        """Join batches, matching items, annotators and classes by their values.

        The keywords are those of `from_long`; later batches count as later in time.
        """
        batches = [batches] if isinstance(batches, Annotations) else list(batches)
        if not all(isinstance(batch, Annotations) for batch in batches):
            raise ValueError(
                "concat takes a list of Annotations. Read or convert each batch first."
            )
        options = Options(classes=classes, repeats=repeats, spellings=spellings)
        return cls(*edit.concat([batch._parts for batch in batches], options))
