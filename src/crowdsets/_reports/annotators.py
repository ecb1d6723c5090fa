"""The tables of annotators."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import row_sums
from crowdsets._models.targets import Target
from crowdsets._reports import skills
from crowdsets._reports.box_counts import BoxCounts
from crowdsets._reports.intervals import exact, wilson
from crowdsets._table import Table

MAX_ROWS = 50_000_000
NEAR_COPY = 0.5  # the correlation of two annotators' errors from which they are named as copies
AGAINST = ("inferred labels", "truth")


@dataclass(frozen=True, eq=False)
class AnnotatorReport:
    """All that is known of some annotators."""

    ids: Array
    classes: Array
    target: Target
    counts: BoxCounts
    rates: Rates  # with a last row for newcomers
    with_gold: bool = False
    correlation: sparse.csr_array | None = None  # of two annotators' errors, if it was measured

    def _near_copies(self) -> dict[str, Array]:
        if self.correlation is None:
            return {}
        n = len(self.ids)
        near, copies = sparse.csr_array(self.correlation[:n, :n] > NEAR_COPY), objects([()] * n)
        for row in np.flatnonzero(np.diff(near.indptr)):
            others = near.indices[near.indptr[row] : near.indptr[row + 1]]
            copies[row] = tuple(self.ids[np.sort(others)].tolist())
        return {"near_copies": copies}

    def _rate_columns(
        self, rates: Array, outcomes: Array, confidence: float, shape: tuple[int, int]
    ) -> dict[str, Any]:
        """The rates, the intervals of their counts stretched to hold them, and what they mean."""
        if self.with_gold:
            outcomes = outcomes * self.counts.proven[:, None]
        interval = exact if self.with_gold else wilson
        low, high = interval(outcomes[:, 0], outcomes[:, 1], confidence)
        parts = {"": rates, "_low": np.minimum(low, rates), "_high": np.maximum(high, rates)}
        columns: dict[str, Any] = {
            name + suffix: np.broadcast_to(values[which], shape).ravel()
            for which, name in enumerate(("hit_rate", "false_tick_rate"))
            for suffix, values in parts.items()
        }
        codes = np.full(shape[0] * shape[1], self.with_gold, dtype=np.int8)
        return columns | {"against": pd.Categorical.from_codes(codes, AGAINST)}

    @cached_property
    def skills(self) -> skills.Skills:
        hit, false_tick = np.clip(self.counts.overall(self.rates), 1e-12, 1 - 1e-12)
        free = self.target.free_boxes(len(self.classes))
        return skills.skills(self.counts, free, logit(hit) - logit(false_tick))

    @property
    def bits(self) -> Array:
        return skills.bits(self.counts, self.skills, self.target)

    def overall(self, confidence: float) -> pd.DataFrame:
        """A row for each annotator."""
        counts, codes = self.counts, skills.flags(self.counts, self.skills)
        given, expected = (
            [counts.n_answers, counts.n_ticks],
            [counts.checked, row_sums(counts.ticks)],
        )
        answers, ticks = np.where(counts.n_answers > 0, given, expected)
        rates = counts.overall(self.rates)[..., None]
        columns = {
            "n_answers": counts.n_answers,
            "mean_set_size": ticks / np.where(answers > 0, answers, np.nan),
            **self._rate_columns(rates, counts.outcomes(), confidence, (len(self.ids), 1)),
            "bits": self.bits,
            "flag": np.array(skills.FLAGS, dtype=object)[codes],
            "flagged": codes > skills.FLAGS.index("unknown"),
            **self._near_copies(),
        }
        return Table(columns, index=id_index(self.ids, "annotator"))

    def by_class(self, confidence: float) -> pd.DataFrame:
        """A row for each annotator and class."""
        shape = len(self.ids), len(self.classes)
        if shape[0] * shape[1] > MAX_ROWS:
            raise ValueError(
                f"per_class=True would give {shape[0] * shape[1]:,} rows; the limit is "
                f"{MAX_ROWS:,}. Use annotator_report(): so wide a fit has one pair of rates for "
                "each annotator."
            )
        levels = [id_index(self.ids, "annotator"), id_index(self.classes, "class")]
        codes = np.indices(shape, dtype=np.int32).reshape(2, -1)
        index = pd.MultiIndex(levels, codes, names=["annotator", "class"], verify_integrity=False)
        rates, outcomes = np.array(self.rates)[:, :-1], self.counts.outcomes(by_class=True)
        return Table(self._rate_columns(rates, outcomes, confidence, shape), index=index)
