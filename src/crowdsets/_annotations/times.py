"""Ordering the times at which repeated answers were given."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._core.answers import Array

# MTurk and Google Forms write zones by name, and pandas reads only offsets.
_ZONES = {"GMT": 0, "UTC": 0, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7}
_ZONES |= {"PDT": -7, "PST": -8, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONE = re.compile(rf"\b({'|'.join(_ZONES)})\b(?:([-+]\d\d?)(?::?(\d\d))?)?")


def _offset(zone: re.Match[str]) -> str:
    return f"{_ZONES[zone[1]] + int(zone[2] or 0):+03d}{zone[3] or '00'}"


def instants(column: Coded) -> Array:
    """Numbers that sort as the times do."""
    column = column.distinct()
    times = pd.Series(column.values, dtype=object)
    advice = "Write times as 2025-03-01 14:30:00, or pass repeats='union'."
    numbers = pd.to_numeric(times.astype(str), errors="coerce")
    if numbers.notna().all():
        return numbers.to_numpy()[column.codes]
    texts = objects(_ZONE.sub(_offset, str(time)) for time in times)
    # "03/04/2025" has two readings: either will do if only one fits, or both give one order.
    orders = []
    for dayfirst in (False, True) if re.match(r"\d\d?[-/.]", texts[0]) else (False,):
        with warnings.catch_warnings(action="ignore"):
            read = pd.to_datetime(
                texts, errors="coerce", utc=True, format="mixed", dayfirst=dayfirst
            )
        if read.isna().any():
            raise ValueError(
                f"The time {shown(times[read.isna()], 1)} is needed to order repeated answers "
                f"but cannot be read. {advice}"
            )
        leads = [re.match(r"\d\d?(?=[-/.])", text) for text in texts]
        fields = read.tz_localize(None).day if dayfirst else read.month
        if all(not lead or int(lead[0]) == n for lead, n in zip(leads, fields, strict=True)):
            orders.append(read.to_series().rank(method="dense").to_numpy())
    if not orders or not np.array_equal(orders[0], orders[-1]):
        raise ValueError(
            f"The order of repeated answers depends on whether the day or the month comes first "
            f"in times such as {shown(times, 2)}. {advice}"
        )
    return orders[0][column.codes]
