"""Ordering the times at which repeated answers were given."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._engine.answers import Array

# MTurk and Google Forms write zones by name, and pandas reads only offsets.
_ZONE = re.compile(r"\b(?:GMT|UTC)([-+])(\d\d?):?(\d\d)?|\b[A-Z]{3,4}\b")
_DATE = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.]")
_ADVICE = "Write times as 2025-03-01 14:30:00, or pass repeats='union'."


@cache
def _zone_offsets() -> dict[str | None, str]:
    """For each abbreviation in the time zone database, the offset that most zones mean by it."""
    zones = map(ZoneInfo, sorted(available_timezones()))
    times = (datetime(2020, month, 1, tzinfo=zone) for zone in zones for month in (1, 7))
    meanings = Counter((time.tzname(), f"{time:%z}") for time in times)
    return dict(meaning for meaning, _ in reversed(meanings.most_common()))


def _offset(zone: re.Match[str]) -> str:
    if zone[1]:  # as in GMT+5:30
        return f"{zone[1]}{zone[2]:0>2}{zone[3] or '00'}"
    return _zone_offsets().get(zone[0], zone[0])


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
