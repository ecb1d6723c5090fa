"""What an expert judges an item by: its text, address or other fields."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from crowdsets._annotations.ids import objects
from crowdsets._annotations.options import listed
from crowdsets._annotations.table import InputTable
from crowdsets.io._exports import flattened, own_fields
from crowdsets.io._files import files, read_table
from crowdsets.io._writing import unmarked

_IDS = ("item", "item_id", "task_id", "id")
_INPUT = re.compile(r"input[.:]|data\.", re.IGNORECASE)
# What Prodigy and Label Studio add to a task. A score there may be a model's.
_ADDED = re.compile(
    r"_.*|answer|accept|options|config|spans|tokens|versions|(meta\.)?(score|pattern)"
    r"|annotation_id|(cre|upd)ated_at|lead_time|agreement"
)


def read_content(
    path: Any,
    *,
    item: Any = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read the items' own fields from a table, or from a Label Studio, Prodigy or MTurk export.

    Parameters
    ----------
    path : path, open file, or a list of them
    item : str or list of str, optional
        The field that names the item: ``item``, ``id`` or the platform's own id by default.
    encoding, delimiter, sheet
        As in `read_annotations`.

    Returns
    -------
    DataFrame
        Indexed by item id, which may recur: what `review_sheet` takes as `content`.
    """
    sources = files(path, encoding, delimiter, sheet)
    return pd.concat(content_in(read_table(f, listed(item) or _IDS), item) for f in sources)


def content_in(table: InputTable, item: Any = None) -> pd.DataFrame:
    """`read_content` of one table."""
    table.drop_non_answers([])
    named = [at for at in range(len(table.names)) if not table.is_unnamed(at)]
    fields = pd.DataFrame({table.names[at]: table.column(at).at(...) for at in named}, dtype=object)
    if fields.columns.isin(("data", "meta")).any():  # as in Label Studio and Prodigy
        fields = pd.DataFrame(map(flattened, fields.to_dict("records")), dtype=object)
    flat = replace(InputTable.of(fields), source=table.source)
    exported = table.matches("_input_hash", "annotation_id", "annotations", "completions")
    default = flat.first_of(*(("_input_hash", "id") if exported else _IDS)) or "item"
    keys = flat.locate_all(own_fields(flat, item) or default, "item")
    flat.leave_out(no_id := flat.column(keys[0]).blank(), None)  # such as a note or a row of units
    ids = flat.ids(keys, "item")
    ids = objects(map(unmarked, ids.values) if table.as_typed else ids.values)[ids.codes]
    if inputs := [name for name in fields if _INPUT.match(str(name))]:
        fields = fields[inputs].rename(columns=lambda name: _INPUT.sub("", name, count=1))
    elif exported:
        fields = fields[[n for n in fields if n != default and not _ADDED.fullmatch(str(n))]]
    else:
        fields = fields.drop(columns=[flat.names[at] for at in keys])
    index = pd.Index(ids, object, name="item", tupleize_cols=False)
    return fields[~no_id].set_axis(index).drop(columns="item", errors="ignore")
