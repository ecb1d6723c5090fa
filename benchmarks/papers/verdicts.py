"""Means with intervals, and how a claim's checks become a verdict."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

SETTING = ["experiment", "data", "items", "classes", "annotators", "ratio", "each", "x"]


class Claim(NamedTuple):
    words: str
    measured: str
    checks: Iterable[bool]

    @property
    def verdict(self) -> str:
        """By the share of the checks that pass: all, two thirds, one third, or fewer."""
        share = np.mean(list(self.checks))
        named = [(1, "Yes"), (2 / 3, "Mostly"), (1 / 3, "In part"), (0, "**No**")]
        return next(word for least, word in named if share >= least - 1e-9)


def margin(values: pd.Series) -> float:
    """Half the width of the 95% interval of the mean."""
    return float(stats.t.ppf(0.975, len(values) - 1) * values.sem())


def by_method(table: pd.DataFrame) -> pd.DataFrame:
    """A column per method and a row per crowd, indexed by the setting and the repeat."""
    keys = [name for name in SETTING if table[name].notna().any()]
    return table.fillna({"ratio": "1:1:1"}).pivot(
        index=[*keys, "repeat"], columns="method", values="value"
    )


def per_setting(values: pd.Series | pd.DataFrame, how: object = "mean") -> pd.Series:
    return values.groupby(level=values.index.names[:-1]).agg(how)


def signs(differences: pd.Series) -> pd.Series:
    """For each setting 1 or -1, or 0 if the paired difference's interval holds zero."""
    mean = per_setting(differences)
    return np.sign(mean) * (mean.abs() > per_setting(differences, margin))


def tally(differences: pd.Series) -> str:
    sign = signs(differences)
    return (
        f"ahead in {(sign > 0).sum()}, level in {(sign == 0).sum()}, behind in {(sign < 0).sum()}"
    )


def _number(value: float, form: str) -> str:
    return format(value, form.replace(".", "z."))  # no negative zero


def span(values: pd.Series, form: str = "+.1f", scale: float = 100) -> str:
    """The range of the values, by default in signed points."""
    ends = (_number(scale * end, form) for end in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(ends))


def listed(values: pd.Series, form: str = "+.1f", scale: float = 100) -> str:
    return ", ".join(f"{name} {_number(scale * value, form)}" for name, value in values.items())


def markdown(claims: Iterable[Claim]) -> str:
    rows = [f"| {claim.words} | {claim.measured} | {claim.verdict} |" for claim in claims]
    return "\n".join(["| The paper's claim | Our measurement | Holds? |", "|---|---|---|", *rows])
