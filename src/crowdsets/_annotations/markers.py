"""The words and codes that stand in the gaps of a wide table, such as NA and -99."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from crowdsets._annotations.ids import COLLECTIONS, Coded, is_blank, shown, spelling
from crowdsets._annotations.options import Options, Refusal, listed

# What R, pandas, spreadsheets, databases and SAS write for a missing value.
_TOOLS_MARKERS = ("NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NaT", "null", "NULL", "\\N", ".", "-")
GAP_MARKERS = frozenset([*map(spelling, _TOOLS_MARKERS), "n.a.", "--", "\u2013", "\u2014"])
# These often mark a gap too, but are as often a class.
_DOUBTFUL_MARKERS = re.compile(
    r"[-\u2013\u2014_./?]+|\(blank\)|\W*(n\W?a|nan|null|nil|missing|undefined|skip(ped)?)\W*"
)
_DOUBTFUL_CODES = re.compile(r"-1|-9|-?9{2,}|-?9+[78]|-?88+")


def without_markers(
    columns: list[Coded], options: Options, source: str = "", *, by_tool: bool = True
) -> tuple[list[Coded], Counter[str]]:
    """Columns with blanks for the cells that mark a gap, and a count of those.

    `by_tool` is False for a form, whose cells are all options that somebody chose.
    """
    cells = Coded.join(columns).used()
    words = (v for v in cells.values if not (isinstance(v, COLLECTIONS) or is_blank(v)))
    labels = {spelling(label): label for label in words}
    known = set(map(spelling, [*options.none, *listed(options.classes)]))
    doubtful = [key for key in labels if _may_mark_gaps(key, labels)]
    doubtful += ["none"] * (by_tool and labels.get("none") == "None")
    markers, counts = [key for key in doubtful if key not in known], Counter[str]()
    shapes = {_shape(label) for key, label in labels.items() if key not in GAP_MARKERS}
    for label in map(labels.get, markers if options.classes is None else ()):
        sure = str(label).strip() in _TOOLS_MARKERS and _shape(label) not in shapes
        if not (sure and by_tool) or cells.blank().any():  # a tool marks every gap
            parts = (p for v in labels.values() for p in (v.split("|") if type(v) is str else [v]))
            found = sorted({spelling(part): part for part in parts}.values(), key=str)
            raise Refusal(
                f"{shown([label])} in {source} may be a class, or mark a gap where there is no "
                "answer. If it is a class, list it with the others in classes=. If it marks a "
                "gap, list only the others in classes=, or make those cells blank.",
                {"classes": [part for part in found if spelling(part) not in markers]},
                {"classes": found},
            )
    if not markers:
        return columns, counts
    gaps = np.array([spelling(cell) in markers for cell in cells.values])
    for label, uses in zip(cells.values[gaps], np.bincount(cells.codes)[gaps], strict=True):
        counts[f"cells of {shown([label])} read as blank"] += int(uses)
    values = np.where(gaps, np.array(None), cells.values)
    return [Coded(codes, values) for codes in np.split(cells.codes, len(columns))], counts


def _may_mark_gaps(key: str, labels: Iterable[str]) -> bool:
    """Whether a label is a word for a gap, or a code that lies outside the other numbers."""
    if not _DOUBTFUL_CODES.fullmatch(key):
        return key in GAP_MARKERS or bool(_DOUBTFUL_MARKERS.fullmatch(key))
    rest = [int(k) for k in labels if k != key and re.fullmatch(r"-?\d+", k)]
    if key == "-1":  # -1 and 1 are a usual pair of classes, and -2 to 2 a usual scale
        return rest != [1] and -2 not in rest
    return all(2 * abs(n) < abs(int(key)) or _DOUBTFUL_CODES.fullmatch(str(n)) for n in rest)


def _shape(label: Any) -> str:
    """What NA shares with EU, and - with +."""
    return re.sub(r"[^\w\s]", "-", re.sub(r"[A-Z]", "A", str(label)))
