"""The content that a review sheet shows: one value for each item, and nothing of the answers."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import blanks, objects, shown
from crowdsets._annotations.options import warn
from crowdsets._annotations.table import InputTable
from crowdsets._engine.answers import Array
from crowdsets._gold.matching import find
from crowdsets.io._content import content_in, read_content

_OF_ANSWERS = ("annotator", "labels", "label", "confidence", "offered")
_OF_GOLD = ("drawn", "checked", "checked?")
_TICKS = ("choices", "taxonomy")  # as Label Studio calls them
_QUOTED = re.compile(r"""["']([^"']+)["']""")


def content_columns(source: Any, answers: Annotations, rows: Array) -> pd.DataFrame:
    """A row for each of the items `rows`, with the columns that describe items and not answers."""
    fields, ids = _fields(source), answers.item_ids
    table = InputTable.of(fields)
    if table.matches("confidence") and table.matches("checked"):
        raise ValueError("The content is a model's output. Give a table of the items' own text.")
    if ((found := find(fields.index, ids)) < 0).all():
        raise ValueError(
            f"The content has none of the items: its ids are [{shown(fields.index, 3)}], and "
            f"theirs [{shown(ids, 3)}]. Name its column of ids, with read_content's item= or "
            "with --content-item."
        )
    fields = fields.set_axis(found)[found >= 0]
    fields = fields.drop(
        columns=[table.names[at] for name in _OF_ANSWERS + _OF_GOLD for at in table.lookup(name)]
    )
    kept, unfit = {}, []
    for name, column in fields.items():
        column = column[~blanks(objects(column))]
        repeated = column[column.index.duplicated(keep=False)].map(str)
        cells = column[~column.index.duplicated()].reindex(rows)
        if repeated.groupby(level=0).nunique().max() > 1 or _is_unfit(cells, answers.classes):
            unfit.append(name)
        elif len(column):
            kept[name] = cells.to_numpy()
    reason = "they differ within an item, name classes or hold whole files"
    if not kept:
        lost = f" Left out are {shown(unfit)}: {reason}." * bool(unfit)
        raise ValueError(f"The content has nothing to judge by.{lost} Give texts or addresses.")
    if unfit:
        warn(f"The sheet leaves out the content's columns {shown(unfit)}: {reason}.")
    if len(lacking := ids[rows[~np.isin(rows, found)]]):
        warn(f"The content lacks {len(lacking):,} of the sheet's items: {shown(lacking)}.")
    return pd.DataFrame(kept).infer_objects()


def _fields(source: Any) -> pd.DataFrame:
    if isinstance(source, dict):
        source = pd.Series(objects(source.values()), pd.Index(objects(source), tupleize_cols=False))
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "content")
    if not hasattr(source, "columns"):
        return read_content(source)
    if isinstance(source, pd.DataFrame) and not {"item", "item_id", "id"} & set(source.columns):
        by_index = source.set_axis(source.index.to_flat_index().rename("item"))
        numbered = isinstance(source.index, pd.RangeIndex) and InputTable.of(source).lookup("item")
        source = source if numbered else by_index
    return content_in(InputTable.of(source))


def _is_unfit(column: pd.Series, classes: Array) -> bool:
    """Whether a column names classes, which would sway the expert, or holds whole files."""
    cells = [str(cell) for cell in column.dropna()]
    named = find(cells, classes) >= 0
    for at, cell in enumerate(cells):  # an export's own notation for ticks
        quoted = _QUOTED.findall(cell) if cell.startswith(("[", "{")) else []
        named[at] |= bool(quoted) and (quoted[0] in _TICKS or (find(quoted, classes) >= 0).any())
    embedded = any(cell.startswith("data:") and ";base64," in cell[:100] for cell in cells)
    return embedded or bool(cells and named.all())
