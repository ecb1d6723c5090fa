"""A table from any source, whose columns are found by name and coded when asked for."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse, islice, product
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from crowdsets._annotations.ids import ERROR_CELLS, Coded, first_rows, objects, shown, spelling
from crowdsets._annotations.options import Refusal, listed, warn
from crowdsets._engine.answers import Array

# What the three default column names also stand for, in crowd-kit and on the platforms.
ALIASES = {
    "item": ("task", "item_id", "task_id", "ASSIGNMENT:task_id", "_unit_id", "HITId"),
    "annotator": (
        "worker",
        "rater",
        "annotator_id",
        "worker_id",
        "ASSIGNMENT:worker_id",
        "_worker_id",
    ),
    "labels": ("label",),
}
# The column and the states of the rows that are no answers on Toloka, CrowdFlower and MTurk.
_NOT_ANSWERS = {
    "ASSIGNMENT:status": ("rejected", "skipped", "expired", "active"),
    "_tainted": ("true",),
    "AssignmentStatus": ("rejected",),
}
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?")  # the second is pandas' name for the first
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def header_key(name: Any) -> str:
    """A column name without its letter case and what parts its words."""
    return re.sub(r"(?<=.)[ _]|(?<=[a-z])-(?=[a-z])", "", spelling(str(name).lstrip("\ufeff")))


@dataclass
class InputTable:
    """Named columns. Rows can be left out, with a count of the reasons."""

    names: list[Any]
    fetch: Callable[[int], Any]
    n_rows: int
    index: pd.Index | None = None  # a pandas frame's row labels
    source: str = "the table"
    first_row: int = 0  # the number by which messages call the first row
    as_typed: bool = False  # text from a file, where spaces around a cell mean nothing
    left_out: Counter[str] = field(default_factory=Counter)
    author: str | None = None  # the annotator of every row, if no column says
    prefix: str = ""  # for the numbers of rows without ids, where several files are read
    rows: Array | None = None  # the rows still in, if not all
    across: Any = None  # what the columns are, as a pandas pivot names them
    faults: dict[int, str] = field(default_factory=dict)  # what bars a column from being read
    _columns: dict[int, Coded] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Any) -> InputTable:
        """Wrap a data frame, a dict of columns or a list of dicts."""
        if isinstance(frame, Mapping | list):
            frame = pd.DataFrame(frame, dtype=object)
        if isinstance(frame, pd.DataFrame):
            levels = [name for name in frame.index.names if name is not None and name not in frame]
            own = [cells for _, cells in frame.items()]
            own += map(frame.index.get_level_values, levels)
            names, across = [*frame.columns, *levels], frame.columns.name
            return cls(names, lambda at: _coded(own[at]), len(frame), frame.index, across=across)
        other = nw.from_native(frame, pass_through=True)
        if not isinstance(other, nw.DataFrame):
            raise ValueError(
                f"Expected a pandas or polars data frame, not {type(frame).__name__}. Read a file "
                "with read_annotations(path), and collect a lazy frame first."
            )
        return cls(other.columns, lambda at: _coded(other[:, at]), len(other))

    def __len__(self) -> int:
        return self.n_rows if self.rows is None else len(self.rows)

    def copy(self) -> InputTable:
        """A table from which other rows can be left out. Columns are coded once for both."""
        return replace(self, left_out=self.left_out.copy())

    def with_column(self, at: int, column: Coded) -> InputTable:
        """A copy in which the present rows have other cells in one column."""
        codes = np.zeros(self.n_rows, dtype=np.intp)
        codes[slice(None) if self.rows is None else self.rows] = column.codes
        return replace(self.copy(), _columns=self._columns | {at: Coded(codes, column.values)})

    def matches(self, *names: Any) -> list[int]:
        """The columns with one of these names: exactly if there are any, else loosely."""
        exact, loose = self._places
        found = {at for name in names for at in exact.get(name, ())}
        return sorted(found or {at for name in names for at in loose.get(header_key(name), ())})

    @cached_property
    def _places(self) -> tuple[dict[Any, list[int]], dict[str, list[int]]]:
        exact, loose = defaultdict(list), defaultdict(list)
        for at, name in enumerate(self.names):
            exact[name].append(at)
            loose[header_key(name)].append(at)
        return exact, loose

    def first_of(self, *names: str) -> Any:
        """The first of these columns that the table has, or None."""
        return next((self.names[at] for name in names for at in self.matches(name)), None)

    def lookup(self, name: Any) -> list[int]:
        return self.matches(name) or self.matches(*ALIASES.get(name, ()))

    def locate(self, name: Any, keyword: str) -> int:
        """The one column called `name`, which the user can choose with `keyword`."""
        if len(found := self.lookup(name)) != 1:
            names = shown([self.names[at] for at in found] or self.names, 30, room=600) or "none"
            fault = "Several columns could be" if found else "There is no column"
            raise (ValueError if found else Refusal)(
                f"{fault} {name!r} in {self.source}, which has {names}. Rename, or use {keyword}=."
            )
        return found[0]

    def locate_all(self, names: Any, keyword: str) -> list[int]:
        """The columns for one name or a list of names."""
        whole = isinstance(names, tuple) and names in self.names
        if not (each := [names] if whole else listed(names)):
            raise ValueError(f"{keyword}= must name at least one column, not {names!r}.")
        return [self.locate(name, keyword) for name in each]

    def optional(self, name: Any, keyword: str, taken: Container[int] = ()) -> int | None:
        """The column that `keyword` names. "auto" is a free one called as the keyword is."""
        if name is None or (name == "auto" and all(at in taken for at in self.matches(keyword))):
            return None
        return self.locate(keyword if name == "auto" else name, keyword)

    def choose(self, chosen: Any, keyword: str, taken: list[int]) -> tuple[list[int], list[Any]]:
        """Columns and what they stand for: from names, from ``{name: value}``, or all the rest."""
        if chosen is not None:
            columns = self.locate_all(chosen, keyword)
            names = chosen.values() if isinstance(chosen, Mapping) else ()
            return columns, list(names) or [self.names[at] for at in columns]
        rest = [at for at in range(len(self.names)) if at not in taken]
        # A column without a name may be empty, or an index that pandas or R saved.
        for at in filter(self.is_unnamed, rest):
            if not (self.column(at).blank().all() or all(map(self.is_unnamed, range(at)))):
                raise ValueError(
                    f"The column after {self.names[at - 1]!r} has no name, but is not empty in "
                    f"{self.source}. Name it, or list the columns to read with {keyword}=."
                )
        columns = list(filterfalse(self.is_unnamed, rest))
        return columns, [self.names[at] for at in columns]

    def is_unnamed(self, at: int) -> bool:
        return bool(_UNNAMED.fullmatch(str(self.names[at])))

    def check_distinct(self, headers: list[Any], what: str) -> None:
        named = Coded.of(objects(headers)).distinct()
        if twice := shown(named.values[np.bincount(named.codes) > 1]):
            raise ValueError(f"Several columns of {self.source} are {what} called {twice}.")

    def column(self, at: int) -> Coded:
        if at in self.faults:
            raise ValueError(f"Column {self.names[at]!r} of {self.source} holds {self.faults[at]}")
        if at not in self._columns:
            column = Coded.of(self.fetch(at))
            if self.as_typed and column.words is None:
                bare = objects(map(str.strip, column.values))
                column = column if (bare == column.values).all() else Coded(column.codes, bare)
            self._columns[at] = column
        return self._columns[at] if self.rows is None else self._columns[at].take(self.rows)

    @property
    def place(self) -> Callable[[Any], str]:
        """Says where one of the present rows is, for a message. It does not hold the table."""
        source, first, rows = self.source, self.first_row, self.rows
        return lambda row: f"row {(row if rows is None else rows[row]) + first} of {source}"

    def leave_out(self, mask: Array, reason: str | None) -> None:
        if mask.any():
            self.rows = np.flatnonzero(~mask) if self.rows is None else self.rows[~mask]
            self.left_out.update({reason: int(mask.sum())} if reason else {})

    def holds(self, at: int, spellings: set[str]) -> Array:
        """Which rows have one of these values, in any spelling, in a column."""
        column = self.column(at)
        return np.array([spelling(v) in spellings for v in column.values], dtype=bool)[column.codes]

    def drop_non_answers(self, key: Iterable[int]) -> None:
        """Leave out empty rows, repeats of the header and rows that a platform's status rules out.

        `key` are columns that every real row fills, which are looked at first.
        """
        empty, header = np.ones(len(self), dtype=bool), np.full(len(self), self.as_typed)
        for at in dict.fromkeys([*key, *range(len(self.names))]):
            if empty.any() or header.any():
                empty &= (column := self.column(at)).blank()
            if header.any() and (name := self.names[at]):
                named = (column.values == name) | (column.values == f"\ufeff{name}")
                header &= named.any() and named[column.codes]
        self.leave_out(header, "repeats of the header")
        self.leave_out(empty[~header], None)
        for name, states in _NOT_ANSWERS.items():
            for at, state in product(self.matches(name), states):
                self.leave_out(self.holds(at, {state}), "tainted" if state == "true" else state)

    def ids(self, columns: list[int], what: str) -> Coded:
        """The ids in one column, or tuples of those in several; with none, the author."""
        parts = [self._checked_ids(at, what) for at in columns]
        if len(parts) < 2:
            return parts[0] if parts else Coded.constant(self.author, len(self))
        codes, first = combinations(part.codes for part in parts)
        return Coded(codes, objects(zip(*(part.at(first) for part in parts), strict=True)))

    def _checked_ids(self, at: int, what: str) -> Coded:
        """Refuse ids that are missing or that a spreadsheet lost, and flag those it rounded."""
        ids = self.column(at)
        missing, text = ids.blank(), (ids.words or "".join(ids.values)) if self.as_typed else ""
        if "#" in text:
            missing = missing | np.isin(ids.values, list(ERROR_CELLS))[ids.codes]
        if missing.any():
            lost = ", which holds a spreadsheet's error" * bool(text and ids.at(missing.argmax()))
            raise ValueError(
                f"The {what} id is missing in column {self.names[at]!r}, "
                f"{self.place(missing.argmax())}{lost}. Fill it in or remove the row."
            )
        for rounded in islice(filter(_ROUNDED.fullmatch, ids.values if "+" in text else ()), 1):
            warn(
                f"The {what} id {rounded!r} in {self.source} looks like a long number that a "
                "spreadsheet rounded, so different ids may have become one. Read the original file."
            )
        return ids


def combinations(columns: Iterable[Array]) -> tuple[Array, Array]:
    """Number the distinct rows of columns of codes; also give the first row of each."""
    codes, size = np.int64(0), 1
    for column in columns:
        base = int(column.max(initial=0)) + 1
        if size * base >= 2**62:
            codes, size = pd.factorize(codes)[0], len(column)
        codes, size = codes * base + column, size * base
    numbers = pd.factorize(codes)[0]
    return numbers, first_rows(numbers)


def varies_within(groups: Array, codes: Array) -> bool:
    """Whether the rows of some group differ in their codes."""
    group, first = combinations([groups])
    return bool((codes != codes[first][group]).any())


def _coded(column: Any) -> Any:
    """A frame's column for `Coded.of`. Each distinct text or list is made in Python only once."""
    if isinstance(column, nw.Series):
        if column.dtype.is_integer() and not column.null_count():
            return column.to_numpy()
        if not (column.implementation.is_polars() and column.dtype in (nw.String, nw.List)):
            return objects(column.to_list())
        rows = column.alias("cell").to_frame().with_row_index("row")
        codes, first = pd.factorize(rows.select(nw.col("row").min().over("cell"))["row"].to_numpy())
        return Coded(codes, objects(column[first].to_list()), tidy=column.dtype == nw.String)
    if not isinstance(column.dtype, pd.ArrowDtype) or column.dtype.type is not list:
        return column
    import pyarrow as pa
    import pyarrow.compute as pc

    cells, label = pa.array(column), column.dtype.pyarrow_dtype.value_type
    simple = pa.types.is_integer(label) or label in (pa.string(), pa.large_string())
    if not simple or pc.list_flatten(cells).null_count:
        return column
    joined = pc.binary_join(cells.cast(pa.large_list(pa.string())), "\0")
    codes = pd.factorize(pd.arrays.ArrowExtensionArray(joined), use_na_sentinel=False)[0]
    return Coded(codes, objects(cells.take(first_rows(codes)).to_pylist()))
