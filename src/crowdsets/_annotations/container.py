"""The container: answers with the user's own ids, and their printed summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from html import escape
from itertools import repeat
from types import EllipsisType
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crowdsets._annotations import build, column
from crowdsets._annotations.build import NamedAnswers, counted
from crowdsets._annotations.constructors import Constructors
from crowdsets._annotations.ids import as_ids, factorize, objects, positions, shown
from crowdsets._annotations.layouts import CLOSED
from crowdsets._annotations.options import Options, declared_classes, listed
from crowdsets._engine.answers import Answers, Array

_ROWS_SHOWN = 10  # in a notebook
_NOUNS = {"item": "items", "annotator": "annotators", "class": "classes", "answer": "answers"}


def usage(answers: Answers) -> Counter[str]:
    """Counts for `details`, which add up over partitions."""
    counts = Counter(answers=answers.n_answers, boxes=answers.n_answers * answers.n_classes)
    if offers := answers.offers:
        some = offers.closed[np.diff(offers.ptr) < answers.n_classes]
        counts["boxes"], counts["closed"] = len(offers.box), int(some.sum())
        counts["open"] = int((~some).sum())
    if answers.confidence is not None:
        counts["confident"] = int((~np.isnan(answers.confidence)).sum())
    return counts


def details(answers: Any, counts: Counter[str]) -> list[str]:
    """The lines below the sizes, for `Annotations` or their distributed form."""
    kinds = {"closed": "the item's own options", "open": "questions per label"}
    lines, n_answers = {"classes": shown(answers.classes)}, counts["answers"]
    if offers := " and ".join(wording for kind, wording in kinds.items() if counts[kind]):
        mean, n_classes = counts["boxes"] / n_answers, len(answers.classes)
        lines["offered"] = f"{offers}, {mean:,.1f} of {n_classes:,} classes an answer"
    if counts["confident"]:
        lines["confidence"] = f"given for {counts['confident']:,} of {n_answers:,} answers"
    lines |= {"left out": counted(answers.left_out), "merged": counted(answers.merged)}
    return [f"{name}: {text}" for name, text in lines.items() if text]


def _contents(answers: Answers) -> list[Array]:
    """The arrays by which answers are compared. A full offer rules nothing out, closed or not."""
    arrays = [answers.item_ptr, answers.annotator, answers.tick_ptr, answers.tick]
    if own := answers.offers:
        arrays += [own.ptr, own.box, own.closed & (np.diff(own.ptr) < answers.n_classes)]
    return arrays if answers.confidence is None else [*arrays, answers.confidence]


def _frozen(ids: Any, size: int, name: str) -> Array:
    """Ids that another `Annotations` holds are shared; all others are copied."""
    if len(ids) != size:
        raise ValueError(f"{name} has {len(ids)} values where {size} are needed.")
    settled = isinstance(ids, np.ndarray) and ids.base is None and not ids.flags.writeable
    return ids if settled and ids.dtype.kind in "biufO" else as_ids(ids)


def _known(values: Any, ids: Array, what: str) -> Array:
    found = positions(values := objects(listed(values)), ids)
    if unknown := shown(values[found < 0]):
        raise ValueError(f"Unknown {what}: {unknown}. Choose among {shown(ids)}.")
    return found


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

    def __init__(self, *parts: Any, **named: Any) -> None:
        own = NamedAnswers(*parts, **named)
        self._parts = own._replace(
            item_ids=_frozen(own.item_ids, own.answers.n_items, "item_ids"),
            annotator_ids=_frozen(own.annotator_ids, own.answers.n_annotators, "annotator_ids"),
            classes=_frozen(own.classes, own.answers.n_classes, "classes"),
        )
        # Models see no offers that are all full. `_parts` keeps those for when more classes join.
        offers, sure = own.answers.offers, own.answers.confidence
        full = offers and len(offers.box) == own.answers.n_answers * own.answers.n_classes
        sure = None if sure is None or np.isnan(sure).all() else sure
        self._answers = replace(own.answers, offers=None if full else offers, confidence=sure)
        self._numbered = own.numbered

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
        return dict(+Counter(self._parts.left_out))

    @property
    def merged(self) -> dict[str, int]:
        """How many repeats and other spellings were merged, by kind."""
        return dict(+Counter(self._parts.merged))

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
            whole = len(key) == 2 and isinstance(key[1], slice | EllipsisType)
            key = key[0] if whole and key[1] in (..., slice(None)) else None
        rows = np.arange(*key.indices(len(self))) if isinstance(key, slice) else np.atleast_1d(key)
        if rows.ndim > 1 or (len(rows) and rows.dtype.kind not in "biu"):
            raise IndexError("Only rows are indexed, by position or mask. For ids use select().")
        if rows.dtype == bool:
            rows = np.arange(len(self))[rows]
        return type(self)(*self._parts.take(rows.astype(np.intp)))

    def __iter__(self) -> Iterator[column.Row]:
        return map(column.Row, repeat(self._parts), range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if dtype is not None and np.dtype(dtype) != object:
            raise ValueError("Annotations are not an array of numbers. Aggregate them first.")
        return objects(self)

    def __eq__(self, other: object) -> bool:
        """Equal ids and classes in the same order, and equal answers, offers and confidences."""
        if not isinstance(other, Annotations):
            return NotImplemented
        ours, others = _contents(self._answers), _contents(other._answers)
        ours += map(positions, self._parts[1:4], self._parts[1:4])
        others += map(positions, other._parts[1:4], self._parts[1:4])
        same = partial(np.array_equal, equal_nan=True)
        return len(ours) == len(others) and all(map(same, ours, others))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._parts)

    def __repr__(self) -> str:
        own, empty = self._answers, np.count_nonzero(self._answers.sizes() == 0)
        sizes = zip(_NOUNS, (len(self), *map(len, self._parts[2:4]), own.n_answers), strict=True)
        head = ", ".join(f"{n:,} {noun if n == 1 else _NOUNS[noun]}" for noun, n in sizes)
        head += f" ({empty:,} empty)" * bool(empty)
        return "\n  ".join([f"Annotations: {head}", *details(self, usage(own))])

    def _repr_html_(self) -> str:
        """The summary and the first answers. Users' text stays text."""
        first = self[: np.searchsorted(self._answers.item_ptr, _ROWS_SHOWN)]._parts
        answers = first.answers.keep(np.arange(first.answers.n_answers) < _ROWS_SHOWN)
        frame = Annotations(*first._replace(answers=answers)).to_long()
        for name in frame.columns.intersection(["labels", "offered"]):
            frame[name] = frame[name].map(shown)
        # The classes keep MathJax from reading labels with a $ as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{escape(repr(self))}</pre>'
            f"{frame.to_html(index=False, border=0, escape=True)}</div>"
        )

    @column.collector_paused()
    def to_long(self) -> pd.DataFrame:
        """A pandas frame with a row per answer: `item`, `annotator` and a list of `labels`.

        Where they are in use, it also has the lists `offered`, the flag `offer_is_closed` (False
        for questions per label) and `confidence`. `from_long` reads them all back.
        """
        answers, types = self._parts.answers, {CLOSED: bool, "confidence": float}
        items, people = self.item_ids[answers.items()], self.annotator_ids[answers.annotator]
        said = column.said(answers, self.classes).items()
        cells = {key: objects(values).astype(types.get(key, object)) for key, values in said}
        return pd.DataFrame({"item": items, "annotator": people} | cells)

    def to_sparse(self) -> sparse.csr_array:
        """A CSR array of shape (n_items, n_annotators * (n_classes + 1)).

        Each annotator has one column per class and then one that says "answered". Answers with
        offers or confidences are refused: see `drop_offers` and `drop_confidence`.
        """
        answers, width = self._answers, len(self.classes) + 1
        extras = {"drop_offers()": self.has_offers, "drop_confidence()": self.has_confidence}
        if calls := ".".join(filter(extras.get, extras)):
            raise ValueError(f"The sparse layout holds only ticks. Use to_long(), or {calls}.")
        shape = answers.n_items, answers.n_annotators * width
        offsets = answers.tick_ptr + np.arange(answers.n_answers + 1)
        dtype = np.int32 if max(offsets[-1], *shape) < 2**31 else np.int64
        columns = np.insert(answers.tick.astype(dtype), answers.tick_ptr[1:], answers.n_classes)
        columns += np.repeat(answers.annotator.astype(dtype) * width, np.diff(offsets))
        indptr = offsets[answers.item_ptr].astype(dtype)
        return sparse.csr_array((np.ones(len(columns)), columns, indptr), shape=shape)

    @column.collector_paused()
    def to_column(self, name: str = "answers") -> pd.Series:
        """A pandas Series, indexed by item id, to keep beside the items' features.

        Each cell lists the item's answers as ``{"annotator": ..., "labels": [...]}``, with the
        further keys of `to_long`. Parquet stores it, and `from_column` is the inverse.
        """
        annotators = objects(self.annotator_ids)[self._answers.annotator].tolist()
        answers = [{"annotator": annotator} for annotator in annotators]
        for key, values in column.said(self._parts.answers, self.classes).items():
            for answer, value in zip(answers, values, strict=True):
                answer[key] = value
        cells = objects(column.runs(answers, self._answers.item_ptr))
        return pd.Series(cells, index=column.id_index(self.item_ids, "item"), name=name)

    def with_classes(self, classes: Any) -> Self:
        """The same answers over `classes`, which must hold every class that was ticked."""
        return type(self)(*build.with_classes(self._parts, classes))

    def rename_classes(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename classes by ``{old: new}``.

        Classes that get the same name are merged. A class renamed to None is removed, so that
        an answer with no other tick becomes empty, and one that was shown no other class goes.
        A merged class was shown wherever one of its parts was.
        """
        names, tick = objects(self.classes).copy(), self._answers.tick
        names[_known(mapping.keys(), self.classes, "classes")] = objects(mapping.values())
        codes, kept = np.full(len(names), -1), np.array([name is not None for name in names], bool)
        codes[kept], classes = factorize(names[kept])
        new, removed = build.recoded(self._parts, codes, declared_classes(classes)), ~kept[tick]
        left_out = Counter(new.left_out) + Counter({"ticks of removed classes": int(removed.sum())})
        united = Counter({"ticks of merged classes": int((~removed).sum()) - len(new.answers.tick)})
        return type(self)(*new._replace(left_out=left_out, merged=Counter(new.merged) + united))

    def select(self, *, items: Any = None, annotators: Any = None) -> Self:
        """Only the items (in the order given) or the annotators with these ids.

        Items that are left without answers stay.
        """
        answers, item_ids, people = self._parts[:3]
        if items is not None:
            answers, item_ids = self._parts.take(_known(items, item_ids, "items"))[:2]
        if annotators is not None:
            chosen = np.unique(_known(annotators, people, "annotators"))
            answers, people = answers.keep(np.isin(answers.annotator, chosen)), people[chosen]
            codes = np.searchsorted(chosen, answers.annotator).astype(np.int32)
            answers = replace(answers, annotator=codes, n_annotators=len(chosen))
        parts = self._parts._replace(item_ids=item_ids, annotator_ids=people)
        return type(self)(*parts.keeping(answers, "not selected"))

    def drop_empty(self) -> Self:
        """Treat answers without ticks as skips. All items stay."""
        ticked = self._parts.answers.keep(self._answers.sizes() > 0)
        return type(self)(*self._parts.keeping(ticked, "empty answers"))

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
            raise ValueError("concat takes a list of Annotations. Read each batch first.")
        options = Options(classes=classes, repeats=repeats, spellings=spellings)
        return cls(*build.concat([batch._parts for batch in batches], options))
