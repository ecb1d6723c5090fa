"""Reading each partition of a frame on its own, and agreeing on annotators and classes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.sizeof import sizeof
from pandas.api.types import infer_dtype
from scipy import sparse

from crowdsets._annotations.build import checked_ids, separator
from crowdsets._annotations.cells import Splitter
from crowdsets._annotations.ids import Coded, as_ids, factorize, objects, spelling
from crowdsets._annotations.labels import flatten, read_ticks, tick_matrix
from crowdsets._annotations.layouts import long_records
from crowdsets._annotations.options import Options
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array

SKIPPED = -1  # the annotator of a row that is no answer, and only names an item
CHECKED_TICKS = 100_000  # the test for free text sees counts scaled down to about this total


def compact(ids: Array) -> Any:
    """Ids as an array of numbers or of Arrow text where they allow it: a fifth of the memory."""
    if infer_dtype(ids, skipna=False) == "string":
        return pd.array(ids, dtype="string[pyarrow]")
    return as_ids(ids)


class Tally(NamedTuple):
    """Distinct values in order of first appearance, and how often each occurs."""

    values: Array
    counts: Array

    @classmethod
    def join(cls, parts: Sequence[Tally]) -> Tally:
        codes, values = factorize(np.concatenate([part.values for part in parts]))
        counts = np.concatenate([part.counts for part in parts])
        return cls(values, np.bincount(codes, counts, len(values)))


@dataclass(frozen=True, eq=False)
class Survey:
    """What the driver learns of some partitions. Its size does not grow with the items."""

    n_rows: int
    integer_items: bool
    annotators: Tally
    labels: Tally  # as they are spelled in the cells
    offered: list[Any]  # classes named by the columns, ticked or not
    separators: tuple[str, ...]
    examples: list[list[str]]  # split cells of text, by which the separator is judged
    left_out: Counter[str]


@dataclass(frozen=True, eq=False)
class Rows:
    """One partition, coded. `annotator` and the columns of `sets` count along `survey`."""

    item: Array
    item_ids: Any
    annotator: Array
    cell: Array
    sets: sparse.csr_array  # cells x labels
    time: Coded | None
    survey: Survey

    def __sizeof__(self) -> int:
        return sum(map(sizeof, (self.item, self.item_ids, self.annotator, self.cell, self.sets)))


def _examples(cells: Iterable[list[str]]) -> list[list[str]]:
    """The cells that show a label's first two neighbours on either side.

    The checks of the separator ask no more, so they judge these as they would all the cells.
    """
    neighbours: defaultdict[Any, set[Any]] = defaultdict(set)
    kept = []
    for cell in cells:
        new = False
        for side, others in enumerate(([None, *cell], [*cell[1:], None])):
            for label, other in zip(cell, others, strict=False):
                seen = neighbours[label, side]
                if len(seen) < 2 and other not in seen:
                    seen.add(other)
                    new = True
        if new:
            kept.append(cell)
    return kept


def _coded_lists(column: Any) -> Any:
    """A column of Arrow lists with each distinct list made once in Python; others as they are."""
    kind = getattr(column.dtype, "pyarrow_dtype", pa.null())
    if not (pa.types.is_list(kind) or pa.types.is_large_list(kind)):
        return column
    cells, label = pa.array(column), kind.value_type
    simple = pa.types.is_integer(label) or label in (pa.string(), pa.large_string())
    if not simple or pc.list_flatten(cells).null_count:
        return column
    joined = pc.binary_join(cells.cast(pa.large_list(pa.string())), "\0")
    codes = pd.factorize(pd.arrays.ArrowExtensionArray(joined), use_na_sentinel=False)[0]
    first = np.unique(codes, return_index=True)[1]
    return Coded(codes, objects(cells.take(first).to_pylist()))


def read_rows(frame: pd.DataFrame, number: int, reading: tuple[Any, Options]) -> Rows | None:
    """Code partition `number`, given the names of the columns and the options. None if empty."""
    columns, options = reading
    if not len(frame):
        return None
    plain = InputTable.of(frame)
    table = replace(
        plain, fetch=lambda at: _coded_lists(plain.fetch(at)), source=f"partition {number}"
    )
    records = long_records(table, *columns)
    item, cells, left_out = records.item.distinct(), records.cells.used(), records.left_out
    skipped = cells.blank() & (options.blank == "skip")
    left_out["blank cells"] += int(skipped.sum())
    people = records.annotator.take(np.flatnonzero(~skipped)).distinct()
    annotator = np.full(len(item), SKIPPED, dtype=np.int32)
    annotator[~skipped] = people.codes

    if options.sep == "auto":
        options = replace(options, sep=separator(cells.values, records.separators))
    split = Splitter(options)
    offsets, labels = flatten(cells.values, split, options)
    uses = np.repeat(np.bincount(cells.codes, minlength=len(cells.values)), np.diff(offsets))
    item_ids = compact(item.values)
    survey = Survey(
        len(item),
        item_ids.dtype.kind in "iu" or not len(item),
        Tally(people.values, np.bincount(people.codes, minlength=len(people.values))),
        Tally(labels.values, np.bincount(labels.codes, uses, len(labels.values))),
        records.named_classes,
        records.separators,
        [] if split.declared else _examples(split.joined),
        left_out,
    )
    sets = tick_matrix(offsets, labels.codes, len(labels.values))
    item_codes, cell = item.codes.astype(np.int32), cells.codes.astype(np.int32)
    return Rows(item_codes, item_ids, annotator, cell, sets, records.time, survey)


def survey_of(rows: Rows | None) -> Survey | None:
    return rows.survey if rows else None


def join_surveys(*surveys: Survey | None) -> Survey | None:
    if not (parts := [survey for survey in surveys if survey]):
        return None
    return Survey(
        sum(part.n_rows for part in parts),
        all(part.integer_items for part in parts),
        Tally.join([part.annotators for part in parts]),
        Tally.join([part.labels for part in parts]),
        parts[0].offered,
        parts[0].separators,
        _examples(cell for part in parts for cell in part.examples),
        sum((part.left_out for part in parts), Counter()),
    )


class Coding(NamedTuple):
    """The final `values`, and the place among them of each value `found`; -1 for none."""

    found: Array
    codes: Array
    values: Array


def settle_annotators(survey: Survey, options: Options, merged: Counter[str]) -> Coding:
    found, counts = survey.annotators
    ids = checked_ids(Coded(np.arange(len(found)), found), "annotator", options, Counter()).sorted()
    kept = np.unique(ids.codes, return_index=True)[1]
    merged["annotator ids spelled another way"] += int(counts.sum() - counts[kept].sum())
    return Coding(found, ids.codes.astype(np.int32), as_ids(ids.values))


def settle_classes(survey: Survey, options: Options, merged: Counter[str]) -> Coding:
    """Read a small stand-in for the column of labels, with all the checks of the whole."""
    found, counts = survey.labels
    sep = survey.separators[0] if options.sep == "auto" else options.sep
    cells = [[label] for label in found] + [(sep or "").join(cell) for cell in survey.examples]
    scale = CHECKED_TICKS / max(counts.sum(), CHECKED_TICKS)
    copies = np.ceil(1 + (counts - 1) * scale).astype(int)
    stand_in = Coded(np.repeat(np.arange(len(found)), copies), objects(cells))
    sets, _, classes = read_ticks(stand_in, replace(options, sep=sep), survey.offered, Counter())
    codes = np.full(len(found), -1)
    rows, columns = sets[: len(found)].nonzero()
    codes[rows] = columns
    nothing = set(map(spelling, options.none))
    for label, count, code in zip(found, counts, codes, strict=True):
        if code >= 0 and str(label).strip() != str(classes[code]).strip():
            merged["ticks spelled another way"] += int(count)
        elif spelling(label) in nothing:
            merged[f"ticks of {label!r} read as none"] += int(count)
    return Coding(found, codes, as_ids(classes))
