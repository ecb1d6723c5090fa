"""The user's own values (ids and labels): storing, coding and matching them."""

from __future__ import annotations

import marshal
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice, repeat
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from crowdsets._engine.answers import Array

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
# What a spreadsheet saves in place of a formula that failed.
ERROR_CELLS = {"#REF!", "#N/A", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}
_NATIVE = ("integer", "floating", "boolean")
# Python holds False == 0, so only columns of one of these kinds can go through a plain hash table.
_PLAIN = {"string", "empty", "mixed-integer-float", *_NATIVE}
# Curled quotes, and characters without width that come with pasted text.
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "\u00ad\u200b\u200e\u2060\ufeff")


def objects(values: Any) -> Array:
    """A 1-D object array, whatever the elements are (NumPy would unpack tuples)."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind not in "mM":
        return values.astype(object, copy=False)
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return np.asarray(values.astype(object))
    return np.fromiter(values, dtype=object)


def plain(value: Any) -> Any:
    """A hashable Python value: Parquet and JSON give tuples back as arrays and lists."""
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(plain, value))
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    return value.item() if isinstance(value, np.generic) else value


def as_ids(values: Any) -> Array:
    """A read-only copy: numbers and booleans in their own dtype, all else as objects."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        ids = values.copy()
    else:
        ids = objects(values).copy()
        kind = infer_dtype(ids, skipna=False)
        if kind in _NATIVE:
            ids = pd.Series(ids).infer_objects().to_numpy(copy=True)
        elif kind != "string":
            ids = objects(map(plain, ids))
    ids.flags.writeable = False
    return ids


def is_blank(value: Any) -> bool:
    """Whether a cell holds nothing. 0 and False are values."""
    if isinstance(value, str):
        return not value.strip()
    return not isinstance(value, list | np.ndarray) and pd.isna(value) is True


def blanks(values: Array) -> Array:
    """`is_blank` for each element of an object array."""
    if (kind := infer_dtype(values, skipna=False)) in _NATIVE:
        return pd.isna(values) if kind == "floating" else np.zeros(len(values), dtype=bool)
    return np.fromiter(map(is_blank, values), bool, len(values))


def _key(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_key, value))
    if isinstance(value, dict | set):
        raise ValueError(f"{shown([value])} cannot be an id or a label. Use text or a number.")
    return (bool, value) if isinstance(value, bool) else value


def factorize(values: Any) -> tuple[Array, Array]:
    """Codes, and the distinct values as objects in order of first appearance.

    0, False and "0" are three values; 1 and 1.0 are one. All missing values become None.
    """
    loose = getattr(values, "dtype", np.dtype(object)) == np.dtype(object)
    if loose and infer_dtype(values := objects(values)) not in _PLAIN:
        values = objects(map(plain, values))
        codes = pd.factorize(objects(map(_key, values)), use_na_sentinel=False)[0]
        distinct = values[first_rows(codes)]
    else:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, np.where(pd.isna(distinct), np.array(None), objects(distinct))


def first_rows(codes: Array) -> Array:
    """Where each code first stands, among codes that are numbered in order of first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def is_numbering(index: pd.Index | None) -> bool:
    """Whether rows have no labels but their positions."""
    from_zero = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    return index is None or (from_zero and index.name is None)


def positions(values: Iterable[Any], ids: Iterable[Any]) -> Array:
    """Where each of `values` first stands in `ids`, or -1.

    >>> positions([0, False, "0", (1, "a")], ["0", (1, "a"), 0]).tolist()
    [2, -1, 0, 1]
    """
    known = objects(ids)
    codes = factorize(np.concatenate([known, objects(values)]))[0]
    first = first_rows(codes)[codes[len(known) :]]
    return np.where(first < len(known), first, -1)


def distinct_ids(values: Any, name: str) -> Array:
    """`as_ids` for a list that the user declared, which must hold each value once."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list of values, not {values!r}.")
    ids = as_ids(values)
    if isinstance(values, set | frozenset):
        ids = as_ids(ids[sort_order(ids)])
    if blanks(objects(ids)).any():
        raise ValueError(f"{name} holds a blank or missing value. Remove it.")
    if twice := shown(ids[positions(ids, ids) != np.arange(len(ids))]):
        raise ValueError(f"{name} holds {twice} more than once. List each once.")
    return ids


def sort_order(values: Array) -> Array:
    """The order that sorts the values; kinds that do not compare are grouped by type."""
    try:
        return np.argsort(values, kind="stable")
    except TypeError:
        return np.argsort(objects((type(v).__name__, str(v)) for v in values), kind="stable")


def spelling(value: Any) -> Any:
    """What the spellings of one value share: "Cat " and "cat"; 1, 1.0 and "1"."""
    if isinstance(value, tuple):
        return tuple(map(spelling, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not (text := str(value)).isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = " ".join(text.casefold().split()).removesuffix(" 00:00:00")  # a date, as files show it
    # pandas and spreadsheets write whole numbers as "1.0" once a column holds a blank.
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def shown(values: Iterable[Any], limit: int = 8, room: int = 300) -> str:
    """The first few values, for a message: up to `limit`, in about `room` characters."""
    texts = [repr(plain(value)) for value in islice(values, limit + 1)]
    texts = [text if len(text) <= 80 else text[:77] + "..." for text in texts]
    limit = min(limit, sum(length <= room for length in accumulate(map(len, texts))))
    return ", ".join(texts[:limit] + ["..."] * (len(texts) > limit))


@dataclass(frozen=True)
class Coded:
    """A column as `values[codes]`, so that work is done once per value and not once per row."""

    codes: Array
    values: Array  # objects
    tidy: bool = False  # the values are distinct, all in use, and in order of first appearance

    @classmethod
    def of(cls, column: Any) -> Coded:
        """Code a column. Among cells of mixed kinds, equal ones may be held twice."""
        if isinstance(column, Coded):
            return column
        dtype = getattr(column, "dtype", np.dtype(object))
        loose = dtype.kind == "O" and not isinstance(dtype, pd.StringDtype | pd.CategoricalDtype)
        if not loose or infer_dtype(column := objects(column)) in _PLAIN:
            return cls(*factorize(column), tidy=True)
        arrays = np.ndarray in set(map(type, column))
        cells = (c.tolist() if type(c) is np.ndarray else c for c in column) if arrays else column
        try:  # lists have no hash, but their bytes do, and those tell [0] from [False]
            codes = pd.factorize(objects(map(marshal.dumps, cells, repeat(2))))[0]
        except ValueError:  # not Python's own types
            codes = np.arange(len(column))
        return cls(codes, column[first_rows(codes)])

    @classmethod
    def constant(cls, value: Any, n_rows: int) -> Coded:
        return cls(np.zeros(n_rows, dtype=np.intp), objects([value]))

    @classmethod
    def join(cls, parts: Sequence[Coded]) -> Coded:
        """Columns laid end to end."""
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0] + [len(part.values) for part in parts])
        codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
        return cls(np.concatenate(codes), np.concatenate([part.values for part in parts]))

    def __len__(self) -> int:
        return len(self.codes)

    def at(self, row: Any) -> Any:
        return self.values[self.codes[row]]

    def take(self, rows: Array) -> Coded:
        return Coded(self.codes[rows], self.values)

    def map(self, change: Callable[[Any], Any]) -> Coded:
        """The column with `change` applied to each value in use."""
        used = self.used()
        return Coded(used.codes, objects(map(change, used.values)))

    def where(self, kept: Array, other: Any) -> Coded:
        """The same column with `other` in the rows that are not `kept`."""
        values = np.append(self.values, objects([other]))
        return Coded(np.where(kept, self.codes, len(self.values)), values)

    @cached_property
    def words(self) -> str | None:
        """The values end to end if all are ASCII text without spaces, as most ids are.

        One look at this text then does for a look at each value.
        """
        try:
            text = "".join(self.values.tolist())
            lowest = np.frombuffer(text.encode("ascii"), np.uint8).min(initial=127)
        except (TypeError, UnicodeError):
            return None
        return text if lowest > ord(" ") else None

    def blank(self) -> Array:
        """Which rows hold nothing."""
        blank = blanks(self.values) if self.words is None else self.values == ""
        return blank[self.codes] if blank.any() else np.zeros(len(self), dtype=bool)

    def used(self) -> Coded:
        """The same column with only the values in use, in order of first appearance."""
        if self.tidy:
            return self
        codes, order = pd.factorize(self.codes)
        return Coded(codes, self.values[order])

    def distinct(self) -> Coded:
        """The same column with each value in use held once, in order of first appearance."""
        if self.tidy:
            return self
        used = self.used()
        codes, values = factorize(used.values)
        return Coded(codes[used.codes], values, tidy=True)

    def sorted(self) -> Coded:
        order = sort_order(self.values)
        return Coded(np.argsort(order)[self.codes], self.values[order])
