"""The pandas tables that reports return."""

from __future__ import annotations

import pandas as pd


class Table(pd.DataFrame):
    """A plain DataFrame, except that notebooks do not typeset what lies between two ``$``."""

    @property
    def _constructor(self) -> type[Table]:
        return Table

    def _repr_html_(self) -> str | None:
        html = super()._repr_html_()
        return html and f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
