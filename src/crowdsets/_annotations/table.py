"""A table from any source, whose columns are found by name and coded when asked for."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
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
# The column and the status of the rows that are no answers on Toloka, CrowdFlower and MTurk.
_NOT_ANSWERS = [
    *(("ASSIGNMENT:status", status) for status in ("rejected", "skipped", "expired", "active")),
    ("_tainted", "true"),
    ("AssignmentStatus", "rejected"),
]
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?")  # the second is pandas' name for the first
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_MANY_ROWS = 50_000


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
            width = frame.shape[1]

            def fetch(at: int) -> Any:
                if at >= width:
                    return frame.index.get_level_values(levels[at - width])
                return _coded_lists(frame.iloc[:, at])

            names = [*frame.columns, *levels]
            return cls(names, fetch, len(frame), frame.index, across=frame.columns.name)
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

    def locate(self, name: Any, keyword: str, advice: str = "") -> int:
        """The one column called `name`, which the user can choose with `keyword`."""
        found = self.lookup(name)
        if len(found) > 1:
            raise ValueError(
                f"Several columns of {self.source} could be {name!r}: "
                f"{shown(self.names[at] for at in found)}. Rename them or choose with {keyword}=."
            )
        if not found:
            raise Refusal(
                f"There is no column {name!r} in {self.source}, which has "
                f"{shown(self.names, 30, room=600) or 'none'}.",
                hint=f"Name the right one with {keyword}=.{advice}",
            )
        return found[0]

    def locate_all(self, names: Any, keyword: str, advice: str = "") -> list[int]:
        """The columns for one name or a list of names."""
        whole = isinstance(names, tuple) and names in self.names
        found = [
            self.locate(name, keyword, advice) for name in ([names] if whole else listed(names))
        ]
        if not found:
            raise ValueError(f"{keyword}= must name at least one column, not {names!r}.")
        return found

    def optional(self, name: Any, keyword: str) -> int | None:
        """The column that `keyword` names. "auto" is the one called as the keyword is, if any."""
        if name is None or (name == "auto" and not self.matches(keyword)):
            return None
        return self.locate(keyword if name == "auto" else name, keyword)

    def choose(
        self, chosen: Any, keyword: str, other_than: list[int]
    ) -> tuple[list[int], list[Any]]:
        """Columns and what they stand for: from names, from ``{name: value}``, or all the rest."""
        if isinstance(chosen, Mapping):
            return self.locate_all(list(chosen), keyword), list(chosen.values())
        if chosen is None:
            rest = [at for at in range(len(self.names)) if at not in other_than]
            columns = [at for at in rest if not self.is_unnamed(at)]
            for at in filter(self.is_unnamed, rest):
                self._check_no_answers(at, keyword)
        else:
            columns = self.locate_all(chosen, keyword)
        return columns, [self.names[at] for at in columns]

    def is_unnamed(self, at: int) -> bool:
        return bool(_UNNAMED.fullmatch(str(self.names[at])))

    def _check_no_answers(self, at: int, keyword: str) -> None:
        """A column without a name may be empty, or an index that pandas or R saved."""
        filled = ~self.column(at).blank()
        if filled.any() and not all(map(self.is_unnamed, range(at))):
            raise ValueError(
                f"The column after {self.names[at - 1]!r} has no name, but holds "
                f"{shown([self.column(at).at(filled.argmax())])} in {self.place(filled.argmax())}. "
                f"Name it, or list the columns to read with {keyword}=."
            )

    def check_distinct(self, headers: list[Any], what: str) -> None:
        column = Coded.of(objects(headers)).distinct()
        if len(repeated := column.values[np.bincount(column.codes) > 1]):
            raise ValueError(
                f"Several columns of {self.source} are called {shown(repeated)}. Give each of the "
                f"{what} its own name."
            )

    def column(self, at: int) -> Coded:
        if at in self.faults:
            raise ValueError(f"Column {self.names[at]!r} of {self.source} holds {self.faults[at]}")
        if at not in self._columns:
            column = Coded.of(self.fetch(at))
            self._columns[at] = column.stripped() if self.as_typed else column
        return self._columns[at] if self.rows is None else self._columns[at].take(self.rows)

    def prepare(self, columns: list[int]) -> None:
        """Code these columns of a long file side by side, as pandas has read them."""
        if self.as_typed and self.n_rows >= _MANY_ROWS:
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(self.column, dict.fromkeys(columns)))

    @property
    def place(self) -> Callable[[Any], str]:
        """Says where one of the present rows is, for a message. It does not hold the table."""
        return partial(_place, self.source, self.first_row, self.rows)

    def leave_out(self, mask: Array, reason: str | None) -> None:
        if mask.any():
            self.rows = np.flatnonzero(~mask) if self.rows is None else self.rows[~mask]
            if reason:
                self.left_out[reason] += int(mask.sum())

    def holds(self, at: int, spellings: set[str]) -> Array:
        """Which rows have one of these values, in any spelling, in a column."""
        column = self.column(at)
        return np.array([spelling(v) in spellings for v in column.values], dtype=bool)[column.codes]

    def drop_non_answers(self, key: Iterable[int]) -> None:
        """Leave out empty rows, repeats of the header and rows that a platform's status rules out.

        `key` are columns that every real row fills, which are looked at first.
        """
        columns = list(dict.fromkeys([*key, *range(len(self.names))]))
        empty, header = np.ones(len(self), dtype=bool), np.full(len(self), self.as_typed)
        for at in columns:
            if not (empty.any() or header.any()):
                break
            column = self.column(at)
            empty &= column.blank()
            if header.any() and self.names[at]:
                names = [self.names[at], f"\ufeff{self.names[at]}"]
                named = (column.values == names[0]) | (column.values == names[1])
                header &= named.any() and named[column.codes]
        self.leave_out(header, "repeats of the header")
        self.leave_out(empty[~header], None)
        for name, status in _NOT_ANSWERS:
            for at in self.matches(name):
                self.leave_out(self.holds(at, {status}), "tainted" if status == "true" else status)

    def ids(self, columns: list[int], what: str) -> Coded:
        """The ids in one column, or tuples of those in several; with none, the author."""
        if not columns:
            return Coded.constant(self.author, len(self))
        parts = [self.column(at) for at in columns]
        for at, part in zip(columns, parts, strict=True):
            self._check_ids(part, self.names[at], what)
        if len(parts) == 1:
            return parts[0]
        codes, first = combinations(part.codes for part in parts)
        return Coded(codes, objects(zip(*(part.at(first) for part in parts), strict=True)))

    def _check_ids(self, ids: Coded, name: Any, what: str) -> None:
        """Refuse ids that are missing or that a spreadsheet lost, and flag those it rounded."""
        if (missing := ids.blank()).any():
            raise ValueError(
                f"The {what} id is missing in column {name!r}, {self.place(missing.argmax())} "
                f"({missing.sum():,} such in all). Fill it in or remove the row."
            )
        if not self.as_typed:
            return
        text = ids.words or "".join(ids.values)
        if "#" in text and (lost := np.isin(ids.values, list(ERROR_CELLS))[ids.codes]).any():
            raise ValueError(
                f"The {what} id in {self.place(lost.argmax())} is {ids.at(lost.argmax())!r}, a "
                "spreadsheet's error. Mend the formula and save the file again."
            )
        for rounded in islice(filter(_ROUNDED.fullmatch, ids.values if "+" in text else ()), 1):
            warn(
                f"The {what} id {rounded!r} in {self.source} looks like a long number that a "
                "spreadsheet rounded, so different ids may have become one. Read the original file."
            )


def _place(source: str, first_row: int, rows: Array | None, row: Any) -> str:
    return f"row {(row if rows is None else rows[row]) + first_row} of {source}"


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


def _coded_lists(column: pd.Series) -> Any:
    """A column of Arrow lists with each distinct list made once in Python; others as they are."""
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


def _coded(series: nw.Series[Any]) -> Coded:
    """Code a column of a frame other than pandas', keeping every value as it is."""
    if series.dtype.is_integer() and not series.null_count():
        return Coded.of(series.to_numpy())
    if series.implementation.is_polars() and series.dtype in (nw.String, nw.List):
        numbered = series.alias("cell").to_frame().with_row_index("row")
        codes, first = pd.factorize(
            numbered.select(nw.col("row").min().over("cell"))["row"].to_numpy()
        )
        return Coded(codes, objects(series[first].to_list()), tidy=series.dtype == nw.String)
    return Coded.of(objects(series.to_list()))
