"""The tables of annotators."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import rel_entr

from crowdsets._annotations.column import id_index
from crowdsets._annotations.ids import objects
from crowdsets._engine.answers import Array
from crowdsets._engine.protocols import Rates
from crowdsets._engine.rows import row_sums
from crowdsets._models.annotators.boxes import pooled_priors
from crowdsets._models.targets import Target
from crowdsets._reports import skills
from crowdsets._reports.box_counts import BoxCounts
from crowdsets._reports.intervals import exact, wilson
from crowdsets._table import Table

MAX_ROWS = 50_000_000
NEAR_COPY = 0.5  # the correlation of two annotators' errors from which they are named as copies
RATES = "hit_rate", "false_tick_rate"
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

    def _columns(
        self, rates: dict[str, tuple[Array, Array]], level: float, shape: tuple[int, int]
    ) -> dict[str, Any]:
        """From each rate and its outcomes: it, and an interval that is stretched to hold it."""
        columns: dict[str, Any] = {}
        for name, (rate, outcomes) in rates.items():
            worth = self.counts.proven[:, None] if self.with_gold else 1
            yes, no = outcomes * worth
            low, high = (exact if self.with_gold else wilson)(yes, no, level)
            parts = {"": rate, "_low": np.minimum(low, rate), "_high": np.maximum(high, rate)}
            columns |= {name + end: np.broadcast_to(x, shape).ravel() for end, x in parts.items()}
        codes = np.full(shape[0] * shape[1], self.with_gold, dtype=np.int8)
        return columns | {"against": pd.Categorical.from_codes(codes, AGAINST)}

    @cached_property
    def _false_by_box(self) -> Array:
        """With one true class, `rates` has the false ticks by that class instead."""
        if self.target.multilabel:
            return self.rates.false_tick[:-1]
        prior = pooled_priors(self.counts.shown.shape[1])[1]
        return self.counts.estimate(self.counts.false_boxes, prior)[:-1]

    @property
    def bits(self) -> Array:
        """The mutual information of an annotator's answer and the truth, box by box."""
        counts, true = self.counts, self.counts.prevalence
        rates = np.broadcast_arrays(self.rates.hit[:-1], self._false_by_box, true)[:2]
        ticked = np.clip(true * rates[0] + (1 - true) * rates[1], 1e-12, 1 - 1e-12)
        boxes = counts.shown.sum(axis=0) / (counts.checked.sum() + 1e-12)
        boxes = boxes * len(true) / ticked.shape[1]
        nats = [rel_entr(rate, ticked) + rel_entr(1 - rate, 1 - ticked) for rate in rates]
        by_truth = row_sums(nats[0] * boxes * true), row_sums(nats[1] * boxes * (1 - true))
        return np.maximum(self.target.information(*by_truth), 0) / np.log(2)

    def overall(self, confidence: float) -> pd.DataFrame:
        """A row for each annotator."""
        counts, rates = self.counts, self.counts.overall(self.rates)
        free = self.target.free_boxes(len(self.classes))
        codes = skills.flags(counts, rates[0] - rates[1], free, self.with_gold)
        given = [counts.n_answers, counts.n_ticks]
        expected = [counts.checked, row_sums(counts.ticks)]
        answers, ticks = np.where(counts.n_answers > 0, given, expected)
        named = dict(zip(RATES, zip(rates[..., None], counts.outcomes(), strict=True), strict=True))
        columns = {
            "n_answers": counts.n_answers,
            "mean_set_size": ticks / np.where(answers > 0, answers, np.nan),
            **self._columns(named, confidence, (len(self.ids), 1)),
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
        true, false = self.counts.outcomes(by_class=True)
        rates = {
            RATES[0]: (self.rates.hit[:-1], true),
            RATES[1]: (self.rates.false_tick[:-1], false),
            "sensitivity": (self.rates.hit[:-1], true),
            "specificity": (1 - self._false_by_box, self.counts.false_boxes[::-1]),
        }
        return Table(self._columns(rates, confidence, shape), index=index)
