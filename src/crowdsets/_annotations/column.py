"""Answers as one cell per item, which is how they pass through frames and scikit-learn."""

from __future__ import annotations

import ast
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from operator import itemgetter, methodcaller
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from crowdsets._annotations.build import NamedAnswers, build, concat
from crowdsets._annotations.ids import Coded, is_blank, is_numbering, objects, plain, shown
from crowdsets._annotations.layouts import CLOSED, long_records
from crowdsets._annotations.options import Options
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Answers, Array


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python would search a million new lists for cycles many times over; they have none."""
    resume = gc.enable if gc.isenabled() else gc.disable
    gc.disable()
    try:
        yield
    finally:
        resume()


def runs(values: list[Any], offsets: Array) -> list[Any]:
    return [values[start:stop] for start, stop in pairwise(offsets.tolist())]


def said(answers: Answers, classes: Array) -> dict[str, list[Any]]:
    """What each answer says, by the names of the columns of `to_long`."""
    columns = {"labels": runs(classes[answers.tick].tolist(), answers.tick_ptr)}
    if offers := answers.offers:
        columns["offered"] = runs(classes[offers.box].tolist(), offers.ptr)
        if not offers.closed.all():
            columns[CLOSED] = offers.closed.tolist()
    if answers.confidence is not None:
        missing = np.isnan(answers.confidence)
        columns["confidence"] = np.where(missing, np.array(None), answers.confidence).tolist()
    return columns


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
        return self._by_annotator("labels")

    @property
    def offered(self) -> dict[Any, list[Any]]:
        """The classes that each annotator was shown."""
        everything = self._parts.classes.tolist
        return self._by_annotator("offered") or {name: everything() for name in self.answers}

    @property
    def confidence(self) -> dict[Any, float]:
        """How sure each annotator was, for those who said."""
        return self._by_annotator("confidence")

    def _by_annotator(self, column: str) -> dict[Any, Any]:
        own = self._parts.answers.span(self._at, self._at + 1)
        annotators = self._parts.annotator_ids[own.annotator].tolist()
        values = said(own, self._parts.classes).get(column, ())
        return {name: v for name, v in zip(annotators, values, strict=False) if v is not None}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Row):
            return False
        names = ["item", "answers", "confidence"]
        names += ["offered"] if self._parts.answers.offers or other._parts.answers.offers else []
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def __hash__(self) -> int:
        return hash(self.item)

    def __repr__(self) -> str:
        return f"Row({self.item!r}, {self.answers})"


def id_index(ids: Array, name: str) -> pd.Index:
    """A pandas index of ids, with a level for each part of a key of several columns."""
    if len(ids) and all(isinstance(key, tuple) and len(key) == len(ids[0]) > 1 for key in ids):
        return pd.MultiIndex.from_tuples(ids)
    return pd.Index(ids.copy(), name=name, tupleize_cols=False)


def from_column(column: Any, classes: Any) -> NamedAnswers:
    options = Options(classes=classes, sep=None, blank="empty", spellings="keep")
    if len(getattr(column, "shape", ())) == 2:
        if column.shape[1] != 1:
            raise ValueError("Expected one column. For a row per answer use Annotations.from_long.")
        column = getattr(column, "iloc", column)[:, 0]
    series = nw.from_native(column, series_only=True, pass_through=True)
    cells = objects(series.to_list() if isinstance(series, nw.Series) else column)
    if len(cells) and all(hasattr(cell, "_parts") for cell in cells):
        return _from_rows(cells, options)
    index = column.index if isinstance(column, pd.Series) else pd.RangeIndex(len(cells))
    lists = list(map(_answer_list, cells))
    answers = list(chain.from_iterable(lists))
    item = Coded(np.repeat(np.arange(len(lists)), list(map(len, lists))), objects(index))
    names = ["annotator", "labels", *{"offered", CLOSED, "confidence"} & set().union(*answers)]
    columns = [item.codes, *(objects(map(methodcaller("get", name), answers)) for name in names)]
    source = "the column's answers"
    table = InputTable(["item", *names], columns.__getitem__, len(item), source=source)
    records = long_records(table, "item", "annotator", "labels", None, options)
    records = replace(records, item=item, numbered=is_numbering(index))
    return build(records, options, match_items=False)


def _answer_list(cell: Any) -> Any:
    """A cell's answers. A CSV file gives them back as text."""
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError, TypeError, LookupError):
        own = () if is_blank(cell) else ast.literal_eval(cell) if isinstance(cell, str) else cell
        if all(map(itemgetter("annotator", "labels"), own)):
            return own
    raise ValueError(
        "Each cell must list one item's answers as to_column() writes them, like "
        f"[{{'annotator': 'A', 'labels': ['cat']}}]; found {shown([cell])}."
    )


def _from_rows(cells: Array, options: Options) -> NamedAnswers:
    """Stack rows and `Annotations`; neighbouring rows of one source are taken together."""
    batches = []
    for (_, kind), run in groupby(cells, lambda cell: (id(cell._parts), type(cell))):
        rows = list(run)
        if kind is Row:
            batches.append(rows[0]._parts.take(np.array([row._at for row in rows])))
        else:
            batches += [batch._parts for batch in rows]
    if len(batches) == 1 and options.classes is None:
        return batches[0]
    return concat(batches, options, match_items=False)
