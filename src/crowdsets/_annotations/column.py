"""Answers as one cell per item, which is how they pass through frames and scikit-learn."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from crowdsets._annotations import edit
from crowdsets._annotations.build import NamedAnswers, assemble
from crowdsets._annotations.ids import Coded, is_blank, objects, plain, shown
from crowdsets._annotations.labels import read_ticks
from crowdsets._annotations.options import Options
from crowdsets._engine.answers import Answers, Array, owners, pointers


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Python would search a million new lists for cycles many times over; they have none."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _runs(values: list[Any], offsets: Array) -> list[list[Any]]:
    return [values[start:stop] for start, stop in pairwise(offsets.tolist())]


def label_lists(answers: Answers, classes: Array) -> list[list[Any]]:
    """The labels of each answer."""
    return _runs(classes[answers.tick].tolist(), answers.tick_ptr)


def take(parts: NamedAnswers, rows: Array) -> NamedAnswers:
    return NamedAnswers(parts.answers.take(rows), parts.item_ids[rows], *parts[2:4])


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Row:
    """One item of an `Annotations`. It is no sequence, so NumPy keeps it whole."""

    _parts: NamedAnswers
    _at: int

    @property
    def item(self) -> Any:
        """The item's id."""
        return plain(self._parts.item_ids[self._at])

    @property
    def answers(self) -> dict[Any, list[Any]]:
        """The labels that each annotator ticked."""
        own = self._parts.answers.span(self._at, self._at + 1)
        annotators = self._parts.annotator_ids[own.annotator].tolist()
        return dict(zip(annotators, label_lists(own, self._parts.classes), strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and (self.item, self.answers) == (other.item, other.answers)

    def __hash__(self) -> int:
        return hash(self.item)

    def __repr__(self) -> str:
        return f"Row({self.item!r}, {self.answers})"


def id_index(ids: Array, name: str) -> pd.Index:
    """A pandas index of ids, with a level for each part of a key of several columns."""
    if len(ids) and all(isinstance(key, tuple) and len(key) == len(ids[0]) > 1 for key in ids):
        return pd.MultiIndex.from_tuples(ids)
    return pd.Index(ids.copy(), name=name, tupleize_cols=False)


@_collector_paused()
def to_long(parts: NamedAnswers) -> pd.DataFrame:
    answers = parts.answers
    return pd.DataFrame(
        {
            "item": parts.item_ids[answers.items()],
            "annotator": parts.annotator_ids[answers.annotator],
            "labels": objects(label_lists(answers, parts.classes)),
        }
    )


@_collector_paused()
def to_column(parts: NamedAnswers, name: str) -> pd.Series:
    annotators = objects(parts.annotator_ids)[parts.answers.annotator].tolist()
    pairs = zip(annotators, label_lists(parts.answers, parts.classes), strict=True)
    answers = [{"annotator": annotator, "labels": labels} for annotator, labels in pairs]
    cells = objects(_runs(answers, parts.answers.item_ptr))
    return pd.Series(cells, index=id_index(parts.item_ids, "item"), name=name)


def _cells_and_ids(column: Any) -> tuple[Array, Array]:
    shape: tuple[int, ...] = getattr(column, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise ValueError(
                f"Expected one column of answers, not {shape[1]}. Select the column that "
                "to_column() made; for a row per answer use Annotations.from_long."
            )
        column = column.iloc[:, 0] if isinstance(column, pd.DataFrame) else column[:, 0]
    if isinstance(column, pd.Series):
        return objects(column), objects(column.index)
    series = nw.from_native(column, series_only=True, pass_through=True)
    cells = objects(series.to_list() if isinstance(series, nw.Series) else column)
    return cells, np.arange(len(cells))


def from_column(column: Any, classes: Any) -> NamedAnswers:
    options = Options(classes=classes, sep=None, spellings="keep")
    cells, item_ids = _cells_and_ids(column)
    if len(cells) and all(hasattr(cell, "_parts") for cell in cells):
        return _from_rows(cells, options)
    try:
        lists = [() if is_blank(cell) else cell for cell in cells]
        annotators, labels = (
            objects(map(itemgetter(key), chain.from_iterable(lists)))
            for key in ("annotator", "labels")
        )
    except (TypeError, KeyError, IndexError):
        raise ValueError(
            "Each cell must list one item's answers as to_column() writes them, like "
            f"[{{'annotator': 'A', 'labels': ['cat']}}]; found {shown(filter(_is_odd, cells), 1)}."
        ) from None
    item = Coded(owners(pointers(np.fromiter(map(len, lists), int, len(lists)))), item_ids)
    annotator = Coded.of(annotators).distinct()
    if (missing := annotator.blank()).any():
        raise ValueError(
            f"An answer on item {shown([item.at(missing.argmax())])} has no annotator id."
        )
    annotator, merged = annotator.sorted(), Counter[str]()
    ticks = read_ticks(Coded(np.arange(len(labels)), labels), options, [], merged)
    answers = assemble(item, annotator, ticks, "error", merged)
    return NamedAnswers(answers, item_ids, annotator.values, ticks.classes, None, merged)


def _is_odd(cell: Any) -> bool:
    if not isinstance(cell, list | tuple | np.ndarray):
        return not is_blank(cell)
    return not all(isinstance(a, Mapping) and {"annotator", "labels"} <= a.keys() for a in cell)


def _from_rows(cells: Array, options: Options) -> NamedAnswers:
    """Stack rows and `Annotations`; neighbouring rows of one source are taken together."""
    batches = []
    for _, run in groupby(cells, lambda cell: (id(cell._parts), type(cell))):
        rows = list(run)
        if isinstance(rows[0], Row):
            batches.append(take(rows[0]._parts, np.array([row._at for row in rows])))
        else:
            batches += [batch._parts for batch in rows]
    if len(batches) == 1 and options.classes is None:
        return batches[0]
    return edit.concat(batches, options, match_items=False)
