"""The container: answers with the user's own ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from html import escape
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations import arrays, column, edit, summary
from crowdsets._annotations.build import NamedAnswers
from crowdsets._annotations.constructors import Constructors
from crowdsets._annotations.ids import as_ids, objects, positions, shown
from crowdsets._annotations.options import Options
from crowdsets._engine.answers import Answers, Array

_ROWS_SHOWN = 10  # in a notebook


def _contents(answers: Answers) -> list[Array]:
    """The arrays by which answers are compared. A full offer rules nothing out, closed or not."""
    arrays = [answers.item_ptr, answers.annotator, answers.tick_ptr, answers.tick]
    if offers := answers.offers:
        arrays += [
            offers.ptr,
            offers.box,
            offers.closed & (np.diff(offers.ptr) < answers.n_classes),
        ]
    return arrays if answers.confidence is None else [*arrays, answers.confidence]


def _counted(n: int, noun: str, plural: str = "s") -> str:
    return f"{n:,} {noun}{plural * (n != 1)}"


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
    the attributes `item`, `answers`, `offered` and `confidence`.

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
        declared: bool = False,
        numbered: bool = False,
    ) -> None:
        given = {"item_ids": item_ids, "annotator_ids": annotator_ids, "classes": classes}
        ids = [_frozen(values) for values in given.values()]
        sizes = answers.n_items, answers.n_annotators, answers.n_classes
        for name, values, size in zip(given, ids, sizes, strict=True):
            if len(values) != size:
                raise ValueError(f"{name} has {len(values)} values where {size} are needed.")
        left_out, merged = ({k: n for k, n in (c or {}).items() if n} for c in (left_out, merged))
        self._parts = NamedAnswers(
            answers, ids[0], ids[1], ids[2], left_out, merged, declared, numbered
        )
        self._answers = summary.in_effect(answers)

    @property
    def _numbered(self) -> bool:
        return self._parts.numbered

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
    def has_offers(self) -> bool:
        """Whether some answer was shown only some of the classes."""
        return self._answers.offers is not None

    @property
    def has_confidence(self) -> bool:
        """Whether some answer says how sure it is."""
        return self._answers.confidence is not None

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
        """Equal ids and classes in the same order, and equal answers, offers and confidences."""
        if not isinstance(other, Annotations):
            return NotImplemented
        ids = zip(self._parts[1:4], other._parts[1:4], strict=True)
        ours, others = _contents(self._answers), _contents(other._answers)
        return (
            all(
                len(a) == len(b) and np.array_equal(positions(b, a), positions(a, a))
                for a, b in ids
            )
            and len(ours) == len(others)
            and all(np.array_equal(a, b, equal_nan=True) for a, b in zip(ours, others, strict=True))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._parts)

    def __repr__(self) -> str:
        head = [
            _counted(len(self), "item"),
            _counted(len(self.annotator_ids), "annotator"),
            _counted(len(self.classes), "class", "es"),
            _counted(self.n_answers, "answer"),
        ]
        if empty := np.count_nonzero(self._answers.sizes() == 0):
            head[-1] += f" ({empty:,} empty)"
        details = summary.details(self, summary.usage(self._answers))
        return "\n  ".join([f"Annotations: {', '.join(head)}", *details])

    def _repr_html_(self) -> str:
        """The summary and the first answers. Users' text stays text."""
        first = self[: np.searchsorted(self._answers.item_ptr, _ROWS_SHOWN)]._parts
        answers = first.answers.keep(np.arange(first.answers.n_answers) < _ROWS_SHOWN)
        frame = column.to_long(first._replace(answers=answers))
        for name in frame.columns.intersection(["labels", "offered"]):
            frame[name] = frame[name].map(shown)
        # The classes keep MathJax from reading labels with a $ as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{escape(repr(self))}</pre>'
            f"{frame.to_html(index=False, border=0, escape=True)}</div>"
        )

    def to_long(self) -> pd.DataFrame:
        """A pandas frame with a row per answer: `item`, `annotator` and a list of `labels`.

        Where they are in use, it also has the lists `offered`, the flag `offer_is_closed` (False
        for questions per label) and `confidence`. `from_long` reads them all back.
        """
        return column.to_long(self._parts)

    def to_sparse(self) -> sparse.csr_array:
        """A CSR array of shape (n_items, n_annotators * (n_classes + 1)).

        Each annotator has one column per class and then one that says "answered". Answers with
        offers or confidences are refused: see `drop_offers` and `drop_confidence`.
        """
        return arrays.to_sparse(self._answers)

    def to_column(self, name: str = "answers") -> pd.Series:
        """A pandas Series, indexed by item id, to keep beside the items' features.

        Each cell lists the item's answers as ``{"annotator": ..., "labels": [...]}``, with the
        further keys of `to_long`. Parquet stores it, and `from_column` is the inverse.
        """
        return column.to_column(self._parts, name)

    def with_classes(self, classes: Any) -> Self:
        """The same answers over `classes`, which must hold every class that was ticked."""
        return type(self)(*edit.with_classes(self._parts, classes))

    def rename_classes(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename classes by ``{old: new}``.

        Classes that get the same name are merged. A class renamed to None is removed, so that
        an answer with no other tick becomes empty, and one that was shown no other class goes.
        A merged class was shown wherever one of its parts was.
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

    def drop_offers(self) -> Self:
        """Take every answer as shown every class, so that a box not shown counts as a "no"."""
        return type(self)(*self._parts._replace(answers=replace(self._answers, offers=None)))

    def drop_confidence(self) -> Self:
        """Take every answer as equally sure."""
        answers = replace(self._parts.answers, confidence=None)
        return type(self)(*self._parts._replace(answers=answers))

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

        The keywords are those of `from_long`; later batches count as later in time. Beside
        batches with offers, one without them counts as shown every class.
        """
        batches = [batches] if isinstance(batches, Annotations) else list(batches)
        if not all(isinstance(batch, Annotations) for batch in batches):
            raise ValueError(
                "concat takes a list of Annotations. Read or convert each batch first."
            )
        options = Options(classes=classes, repeats=repeats, spellings=spellings)
        return cls(*edit.concat([batch._parts for batch in batches], options))
