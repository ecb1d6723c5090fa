"""The pandas tables that reports return."""

from __future__ import annotations

import pandas as pd


class Table(pd.DataFrame):
    """A plain DataFrame, except that notebooks do not typeset what lies between two ``$``."""

    @property
    def _constructor(self) -> type[Table]:
        return Table

    def _repr_html_(self) -> str | None:
        with pd.option_context("display.html.use_mathjax", False):
            return super()._repr_html_()
