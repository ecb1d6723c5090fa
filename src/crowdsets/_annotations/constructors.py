"""The ways to build `Annotations` from data in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from crowdsets._annotations import layouts
from crowdsets._annotations.assemble import as_rows, set_matrix
from crowdsets._annotations.build import NamedAnswers, build
from crowdsets._annotations.column import from_column
from crowdsets._annotations.ids import as_ids, distinct_ids, shown
from crowdsets._annotations.options import MAX_INFERRED_CLASSES, Options, declared_classes, listed
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Answers, Array, owners, pointers


def _class_list(classes: Any) -> Array:
    """Declared classes, or 0 to n - 1 for a number n."""
    return declared_classes(range(classes) if isinstance(classes, int | np.integer) else classes)


def _named(answers: Answers, item_ids: Any, annotator_ids: Any, classes: Any) -> NamedAnswers:
    items = np.arange(answers.n_items) if item_ids is None else as_ids(item_ids)
    people = np.arange(answers.n_annotators) if annotator_ids is None else annotator_ids
    labels = np.arange(answers.n_classes) if classes is None else classes
    ids = items, distinct_ids(people, "annotator_ids"), labels
    return NamedAnswers(answers, *ids, declared=classes is not None, numbered=item_ids is None)


class Constructors:
    """The `from_*` methods of `Annotations`."""

    __init__: Callable[..., None]

    @classmethod
    def from_long(
        cls,
        frame: Any,
        *,
        item: Any = "item",
        annotator: Any = "annotator",
        labels: Any = "labels",
        offered: Any = "auto",
        confidence: Any = "auto",
        answer: Any = "auto",
        sep: str | None = "auto",
        classes: Any = None,
        repeats: str = "error",
        time: Any = None,
        none: Any = None,
        blank: str = "auto",
        spellings: str = "error",
    ) -> Self:
        """Answers from a table with a row per answer, per tick, or per question about a label.

        Parameters
        ----------
        frame : pandas or polars DataFrame, dict of columns or list of dicts
        item, annotator : column name or list of names
            Several columns give tuples as ids. Letter case and spaces in names do not matter,
            and the defaults also find ``task``, ``worker`` and ``label``.
        labels : column name
            A cell is a list, a set, one label, text joined by `sep`, or a list written as text.
        offered : column name or None, default="auto"
            The classes that each answer could choose from, written as `labels` are. A class that
            was not offered is no evidence, and one offered to nobody cannot be true. A blank
            stands for all classes. "auto" is a column called ``offered``; None turns that off.
        confidence : column name or None, default="auto"
            A number on any scale, higher for surer; it may be missing. "auto" is a column called
            ``confidence``; None turns that off.
        answer : column name or None, default="auto"
            For a row per item, annotator and label: the column that says yes or no. A label that
            was not asked about is no evidence. "auto" is such a column called ``answer``.
        sep : str or None, default="auto"
            What joins the labels in a cell of text. "auto" is ``"|"``, except in the exports of
            forms and CrowdFlower, which have their own. None takes each cell as one label.
        classes : list, optional
            All the options, in the order wanted. A tick outside them is an error. Ticks that
            differ from a class only in letter case or type (``"1"`` for ``1``) resolve to it.
            By default, the labels that occur, sorted.
        repeats : {"error", "union", "first", "last"}, default="error"
            What to do when an annotator has differing rows for an item. Use "union" for a
            row per tick. Identical rows always count once.
        time : column name, optional
            What "first" and "last" go by; the order of the rows by default.
        none : label or list of labels, optional
            An option such as "None of these", to be read as ticking nothing.
        blank : {"auto", "empty", "skip"}, default="auto"
            Whether a blank cell means "ticked nothing" or "gave no answer". "auto" is "empty",
            unless all other answers are single labels: then it is "skip" under crowd-kit's column
            names, and elsewhere a frame's None or NaN is an error, as it may mean either.
        spellings : {"error", "merge", "keep"}, default="error"
            What to do with ids or undeclared labels that differ only in letter case, spaces or
            type. "merge" keeps the spelling that comes first.

        Returns
        -------
        Annotations
        """
        qualifiers = offered, confidence, answer
        options = Options(sep, classes, repeats, none, blank, spellings, *qualifiers)
        records = layouts.long_records(InputTable.of(frame), item, annotator, labels, time, options)
        return cls(*build(records, options))

    @classmethod
    def from_wide(
        cls,
        frame: Any,
        *,
        item: Any = "item",
        annotators: Any = None,
        annotator: Any = None,
        items: Any = None,
        time: Any = None,
        blank: str = "skip",
        **options: Any,
    ) -> Self:
        """Answers from a table with a column per annotator, or a column per item.

        Parameters
        ----------
        frame : pandas or polars DataFrame
        item : column name, list of names or None
            With a row per item, where its id is. None takes the index, as does the default if
            there is no such column and the index has a name or holds text.
        annotators : list of column names or dict of name to id, optional
            The annotators' columns. By default all the others, and then one that may hold notes,
            the truth or other data is an error.
        annotator, items
            The same for a row per annotator, as forms give. The bookkeeping columns of Google
            Forms and Microsoft Forms are recognised.
        blank : {"skip", "empty"}, default="skip"
            What a blank cell means. An empty list, or the option `none`, is an empty answer.
            A marker such as ``NA`` or ``-`` is a blank, unless it is among `classes`.
        time, **options
            `time`, `sep`, `classes`, `repeats`, `none`, `spellings` and, with a row per item,
            `offered`, as in `from_long`.

        Returns
        -------
        Annotations

        Examples
        --------
        >>> from crowdsets import Annotations
        >>> table = {"photo": ["p1", "p2"], "A": ["cat|fox", "dog"], "B": ["cat", ""]}
        >>> Annotations.from_wide(table, item="photo").n_answers
        3
        """
        settings = Options.of({"blank": blank, **options})
        table = InputTable.of(frame)
        records = layouts.wide_records(table, item, annotators, annotator, items, time, settings)
        return cls(*build(records, settings))

    @classmethod
    def from_indicators(
        cls,
        frame: Any,
        *,
        item: Any = "item",
        annotator: Any = "annotator",
        labels: Any = None,
        time: Any = None,
        **options: Any,
    ) -> Self:
        """Answers from a table with a row per answer and a 0/1 or true/false column per class.

        Parameters
        ----------
        frame : pandas or polars DataFrame
        item, annotator : column name or list of names
        labels : list of column names or dict of name to class, optional
            The classes' columns. By default those named in `classes`, or else all the others.
        time, **options
            `time`, `classes`, `offered`, `confidence`, `repeats`, `none` and `spellings`, as in
            `from_long`, and `blank`. Beside explicit zeros a blank or NaN is a label that was not
            asked about; without any it is not ticked. Where zeros are rare an error asks which:
            ``blank="empty"`` is not ticked, and ``blank="skip"`` is not asked (in a table without
            zeros, only the rows that are wholly blank).

        Returns
        -------
        Annotations
        """
        settings = Options.of(options)
        table = InputTable.of(frame)
        records = layouts.indicator_records(table, item, annotator, labels, time, settings)
        return cls(*build(records, settings))

    @classmethod
    def from_sparse(
        cls, matrix: Any, classes: Any = None, item_ids: Any = None, annotator_ids: Any = None
    ) -> Self:
        """Answers from a SciPy sparse matrix in the layout of `to_sparse`.

        Parameters
        ----------
        matrix : sparse matrix of shape (n_items, n_annotators * (n_classes + 1))
        classes : list or int
            The classes or their number. Required.
        item_ids, annotator_ids : list, optional
            Positions by default.

        Returns
        -------
        Annotations
        """
        if not sparse.issparse(matrix) or matrix.ndim != 2 or classes is None:
            raise ValueError("from_sparse takes a 2-D SciPy sparse matrix, and needs classes=.")
        width = len(classes := _class_list(classes)) + 1
        n_annotators, surplus = divmod(matrix.shape[1], width)
        if surplus:
            raise ValueError(f"{matrix.shape[1]} columns are no multiple of {width} (classes + 1).")
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if len(wrong := matrix.data[matrix.data != 1]):
            raise ValueError(f"The matrix holds {shown(wrong, 1)}; only 0 and 1 are allowed.")
        annotator, tick = np.divmod(matrix.indices, width)
        item, closes = owners(matrix.indptr), tick == width - 1
        continues = (np.diff(item, append=-1) == 0) & (np.diff(annotator, append=-1) == 0)
        for at in np.flatnonzero(~closes & ~continues):
            raise ValueError(
                f"In row {item[at]} of the matrix, annotator {annotator[at]} has ticks but no 1 in "
                "the column after the classes, which says 'answered'."
            )
        ends = np.flatnonzero(closes)
        people = pointers(closes)[matrix.indptr], annotator[ends].astype(np.int32)
        ticks = np.append(0, ends - np.arange(len(ends))), tick[~closes].astype(np.int32)
        answers = Answers(*people, *ticks, n_annotators, len(classes))
        return cls(*_named(answers, item_ids, annotator_ids, classes))

    @classmethod
    def from_array(
        cls, array: Any, classes: Any = None, item_ids: Any = None, annotator_ids: Any = None
    ) -> Self:
        """Answers from a NumPy array, with NaN (or a mask) where an item was not seen.

        Parameters
        ----------
        array : array of shape (n_items, n_annotators) or (n_items, n_annotators, n_classes)
            Class codes (positions in `classes`), or 0 and 1 for each class. NaN for only some
            classes marks labels that were not asked about.
        classes : list or int, optional
            By default 0 up to the highest code, or the positions along the last axis.
        item_ids, annotator_ids : list, optional
            Positions by default.

        Returns
        -------
        Annotations
        """
        try:
            array = np.ma.asarray(array)
            if array.dtype.kind not in "biufc" or np.ma.is_masked(array):
                array = array.astype(float).filled(np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Expected numbers ({error}). For labels use from_wide.") from None
        if (array := np.asarray(array)).ndim not in (2, 3) or array.dtype.kind == "c":
            raise ValueError(f"Expected real numbers on 2 or 3 axes, not shape {array.shape}.")
        classes = None if classes is None else _class_list(classes)
        seen = ~np.isnan(np.atleast_3d(array)).all(axis=2)
        cells, offers = array[seen], None
        limit = 2 if array.ndim == 3 else MAX_INFERRED_CLASSES if classes is None else len(classes)
        if len(wrong := cells[~np.isin(cells, range(limit)) & ~np.isnan(cells)]):
            raise ValueError(
                f"The array holds {shown(np.unique(wrong), 3)}, but takes whole numbers from 0 to "
                f"{limit - 1}, and NaN for what was not shown. For labels use from_wide."
            )
        if array.ndim == 2:
            width = int(cells.max()) + 1 if classes is None and len(cells) else len(listed(classes))
            ticks = set_matrix(np.arange(len(cells) + 1), cells, width)
        elif classes is not None and len(classes) != cells.shape[1]:
            raise ValueError(f"The last axis has {cells.shape[1]} classes, not {len(classes)}.")
        else:
            ticks, asked = sparse.csr_array(cells == 1), ~np.isnan(cells)
            offers = None if asked.all() else sparse.csr_array(asked)
        rows = as_rows(ticks, offers, np.zeros(len(cells), dtype=bool))
        item_ptr, people = pointers(seen.sum(axis=1)), np.nonzero(seen)[1].astype(np.int32)
        answers = replace(rows, item_ptr=item_ptr, annotator=people, n_annotators=seen.shape[1])
        return cls(*_named(answers, item_ids, annotator_ids, classes))

    @classmethod
    def from_column(cls, column: Any, classes: Any = None) -> Self:
        """Answers from one cell per item: the inverse of `to_column` and of iterating.

        Parameters
        ----------
        column : Series, one-column frame, object array or list
            Cells as `to_column` writes them, or rows of an `Annotations`. Every cell stays a
            row. A pandas index gives the item ids; rows know their own; else they are positions.
        classes : list, optional
            As in `from_long`.

        Returns
        -------
        Annotations
        """
        return cls(*from_column(column, classes))
