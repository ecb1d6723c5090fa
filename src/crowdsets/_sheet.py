"""The sheet that an expert fills in."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import objects, shown
from crowdsets._annotations.options import listed
from crowdsets._engine.answers import Array
from crowdsets._estimators import parameters as rules
from crowdsets._gold.content import content_columns
from crowdsets._gold.forms import as_gold, as_sheet
from crowdsets._gold.matching import find
from crowdsets._table import Table
from crowdsets.io._gold import DRAWN, NO_LABEL, PICKED, RANDOM

_INSTRUCTIONS = "Under 'labels' on the first sheet, for every item {}. Do the hard ones too."
_ONE = "choose its class from the list"
_SEVERAL = f"write the labels that are true, joined by | if several are, or {NO_LABEL} if none is"


def review_sheet(
    X: Any,
    n: int = 100,
    items: Any = None,
    content: Any = None,
    gold: Any = None,
    random_state: Any = None,
    *,
    multilabel: bool | None = None,
) -> pd.DataFrame:
    """A table of items for an expert to label, with nothing of the answers or the model in it.

    Save it with `crowdsets.io.write_table`, and read it back with `read_gold`. The filled frame is
    gold as it is, too.

    Parameters
    ----------
    X : Annotations
        Or the column that `Annotations.to_column` gives.
    n : int, default=100
        How many items to draw at random; all that are left, if those are fewer.
    items : list of ids, or a frame indexed by them, optional
        These items instead of a draw, such as those of ``to_review``.
    content : frame, Series, dict, path or list of paths, optional
        What to judge by: a table with the ids as ``item``, ``id`` or its index, or an export of
        Label Studio, Prodigy or MTurk. Columns of answers are left out. For other ids, see
        `crowdsets.io.read_content`.
    gold : optional
        What has been checked, as in ``fit``. No item is drawn at random twice, and one that was
        picked before comes with its labels filled in.
    random_state : int, RandomState or Generator, optional
    multilabel : bool, optional
        Whether a workbook's instructions allow several labels or none. By default they do unless
        every answer is one tick among classes.

    Returns
    -------
    DataFrame
        ``item``, the content's columns, an empty ``labels``, and ``drawn``, which is "random", or
        "picked" for given `items`.

    Examples
    --------
    >>> from crowdsets import Annotations
    >>> answers = Annotations.from_long({"item": [1, 2], "annotator": "A", "labels": ["a", "b"]})
    >>> review_sheet(answers, items=[2], content={1: "first", 2: "second"})
       item content labels   drawn
    0     2  second   None  picked
    """
    rules.COUNT.check("n", n)
    rules.SEED.check("random_state", random_state)
    answers = X if isinstance(X, Annotations) else Annotations.from_column(X)
    ids, names = answers.item_ids, objects(map(str, objects(answers.classes)))
    if multilabel is None:
        multilabel = answers.has_offers or bool((answers._answers.sizes() != 1).any())
    labels, left = _known(answers, names, gold)
    if items is not None:
        rows = _rows_of(objects(items.index if hasattr(items, "columns") else listed(items)), ids)
    elif not left.any():
        raise ValueError("Every item has been drawn already, so there is none left to draw.")
    else:
        seeded = isinstance(random_state, np.random.Generator)
        generator = random_state if seeded else check_random_state(random_state)
        rows = generator.permutation(np.flatnonzero(left))[:n]
    sheet = Table({"item": ids[rows]})
    if content is not None and len(rows):
        sheet = sheet.join(content_columns(content, answers, rows))
    sheet["labels"] = pd.Series(labels[rows], dtype=object)
    sheet[DRAWN] = RANDOM if items is None else PICKED
    sheet.attrs["review_sheet"] = {
        "one_class": not multilabel,
        "classes": [*names, *[NO_LABEL] * multilabel],
        "instructions": [_INSTRUCTIONS.format(_SEVERAL if multilabel else _ONE)],
    }
    return sheet


def _known(answers: Annotations, names: Array, y: Any) -> tuple[Array, Array]:
    """For each item, its checked labels as text or None, and whether it can still be drawn."""
    labels, left = np.full(len(answers), None), np.ones(len(answers), dtype=bool)
    sheet = as_sheet(y, answers.classes)
    cells = y if sheet is None else sheet["labels"].to_dict()
    if gold := as_gold(cells, answers.item_ids, answers.classes, True):
        texts = objects("|".join(names[row]) or NO_LABEL for row in gold.labels)
        labels[gold.rows] = np.where(gold.complete, texts, None)  # type: ignore[call-overload]
        left[gold.rows] = sheet is not None
    if sheet is not None:
        left[find(sheet.index[sheet[DRAWN] == RANDOM], answers.item_ids)] = False
    return labels, left


def _rows_of(items: Array, ids: Array) -> Array:
    if ((rows := find(items, ids)) < 0).any():
        raise ValueError(
            f"items holds {shown(items[rows < 0])}, which X does not. Its ids look like "
            f"{shown(ids, 3)}."
        )
    return pd.unique(rows)
