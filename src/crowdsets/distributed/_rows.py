"""Reading each partition of a frame on its own, and agreeing on annotators and classes."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from pandas.api.types import infer_dtype

from crowdsets._annotations.build import SplitRecords, checked_ids, split_records
from crowdsets._annotations.ids import Coded, as_ids
from crowdsets._annotations.labels import LabelSummary, Tally
from crowdsets._annotations.layouts import long_records
from crowdsets._annotations.marks import BlankRule
from crowdsets._annotations.options import Options
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array

SKIPPED = -1  # the annotator of a row that is no answer, and only names an item


def compact(ids: Array) -> Any:
    """Ids as an array of numbers or of Arrow text where they allow it: a fifth of the memory."""
    if infer_dtype(ids, skipna=False) == "string":
        return pd.array(ids, dtype="string[pyarrow]")
    return as_ids(ids)


@dataclass(frozen=True, eq=False)
class Overview:
    """What the driver learns of some partitions. Its size does not grow with the items."""

    n_rows: int
    item_range: tuple[int, int] | None  # bounds on the item ids, if all are integers
    stated: set[str]  # "offer" and "confidence", if any row has one
    annotators: Tally
    labels: LabelSummary
    clues: Counter[str]
    left_out: Counter[str]
    merged: Counter[str]


@dataclass(frozen=True, eq=False)
class Rows:
    """One partition, coded. `annotator` counts along `overview.annotators`."""

    item: Array
    item_ids: Any
    annotator: Array
    split: SplitRecords
    time: Coded | None
    overview: Overview

    def __sizeof__(self) -> int:
        responses = vars(self.split).values()
        return sum(map(sizeof, (self.item, self.item_ids, self.annotator, *responses)))


def read_rows(
    frame: pd.DataFrame, number: int, columns: dict[str, Any], options: Options, blanks: BlankRule
) -> Rows | None:
    """Code partition `number`. None if it is empty."""
    if not len(frame):
        return None
    table = replace(InputTable.of(frame), source=f"partition {number}")
    records = long_records(table, **columns, options=options)
    split = split_records(records, options, blanks)
    item = records.item.distinct()
    people = records.annotator.take(np.flatnonzero(split.answered)).distinct()
    annotator = np.full(len(item), SKIPPED, dtype=np.int32)
    annotator[split.answered] = people.codes
    ids = compact(item.values)
    bounds = (int(ids.min()), int(ids.max())) if ids.dtype.kind in "iu" else None
    overview = Overview(
        len(item),
        bounds if len(ids) else (0, 0),
        {name for name in ("offer", "confidence") if getattr(split, name) is not None},
        Tally(people.values, np.bincount(people.codes, minlength=len(people.values))),
        split.summary,
        split.clues,
        split.left_out,
        split.merged,
    )
    return Rows(item.codes.astype(np.int32), ids, annotator, split, records.time, overview)


def overview_of(rows: Rows | None) -> Overview | None:
    return rows.overview if rows else None


def join_overviews(*overviews: Overview | None) -> Overview | None:
    if not (parts := [overview for overview in overviews if overview]):
        return None
    ends = [end for part in parts for end in part.item_range or ()]
    return Overview(
        sum(part.n_rows for part in parts),
        (min(ends), max(ends)) if all(part.item_range for part in parts) else None,
        set().union(*(part.stated for part in parts)),
        Tally.join([part.annotators for part in parts]),
        LabelSummary.join([part.labels for part in parts]),
        sum((part.clues for part in parts), Counter()),
        sum((part.left_out for part in parts), Counter()),
        sum((part.merged for part in parts), Counter()),
    )


def settle_annotators(annotators: Tally, options: Options, merged: Counter[str]) -> Coded:
    found, counts = annotators
    ids = checked_ids(Coded(np.arange(len(found)), found), "annotator", options, Counter()).sorted()
    kept = np.unique(ids.codes, return_index=True)[1]
    merged["annotator ids spelled another way"] += int(counts.sum() - counts[kept].sum())
    return Coded(ids.codes.astype(np.int32), as_ids(ids.values))
