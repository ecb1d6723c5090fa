"""Ordering the times at which repeated answers were given."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._engine.answers import Array

# MTurk and Google Forms write zones by name, and pandas reads only offsets.
_ZONES = {"GMT": 0, "UTC": 0, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7}
_ZONES |= {"PDT": -7, "PST": -8, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONE = re.compile(rf"\b({'|'.join(_ZONES)})\b(?:([-+]\d\d?)(?::?(\d\d))?)?")
_DATE = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.]")
_ADVICE = "Write times as 2025-03-01 14:30:00, or pass repeats='union'."


def _offset(zone: re.Match[str]) -> str:
    return f"{_ZONES[zone[1]] + int(zone[2] or 0):+03d}{zone[3] or '00'}"


def instants(column: Coded) -> Array:
    """Numbers that sort as the times do. Values that no row uses still show the order of dates."""
    times = column.distinct()
    texts = pd.Series(times.values, dtype=object).map(str)
    numbers = pd.to_numeric(texts, errors="coerce")
    if numbers.notna().all():
        return numbers.to_numpy()[times.codes]
    # "03/04/2025" has two readings: either will do if only one fits, or both give one order.
    dates = [date for time in column.values if (date := _DATE.match(str(time)))]
    months = [at for at in (1, 2) if all(int(date[at]) <= 12 for date in dates)]
    orders = [_ranks(texts, rf"\{at}/\{3 - at}/") for at in months or (1, 2)]
    if not np.array_equal(orders[0], orders[-1]):
        raise ValueError(
            f"The order of repeated answers depends on whether the day or the month comes first "
            f"in times such as {shown(texts, 2)}. {_ADVICE}"
        )
    return orders[0][times.codes]


def _ranks(texts: pd.Series, month_first: str) -> Array:
    usual = objects(_DATE.sub(month_first, _ZONE.sub(_offset, text)) for text in texts)
    with warnings.catch_warnings(action="ignore"):
        read = pd.to_datetime(usual, errors="coerce", utc=True, format="mixed")
    if read.isna().any():
        raise ValueError(
            f"The time {shown(texts[read.isna()][:1])} is needed to order repeated answers but "
            f"cannot be read. {_ADVICE}"
        )
    return read.to_series().rank(method="dense").to_numpy()
