"""Ordering the times at which repeated answers were given."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import pandas as pd

from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._engine.answers import Array

# MTurk and Google Forms write zones by name, and pandas reads only offsets.
_ZONE = re.compile(r"\b(?:GMT|UTC)([-+])(\d\d?):?(\d\d)?|\b[A-Z]{3,4}\b")
_DATE = re.compile(r"^(\d\d?)[-/.](\d\d?)[-/.]")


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
    orders = []
    for at in months or (1, 2):
        usual = objects(_DATE.sub(rf"\{at}/\{3 - at}/", _ZONE.sub(_offset, t)) for t in texts)
        with warnings.catch_warnings(action="ignore"):
            read = pd.to_datetime(usual, errors="coerce", utc=True, format="mixed")
        orders.append(read.to_series().rank(method="dense").to_numpy())
    if len(unclear := texts[orders[0] != orders[-1]]):  # NaN differs from itself too
        raise ValueError(
            f"The time {shown(unclear[:1])} is needed to order repeated answers, but cannot be "
            "read or may start with the day or the month. Write times as 2025-03-01 14:30:00."
        )
    return orders[0][times.codes]
