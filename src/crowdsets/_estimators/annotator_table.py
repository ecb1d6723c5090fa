"""The tables of annotators."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdsets._annotations.column import id_index
from crowdsets._core import trust
from crowdsets._core.ledger import Ledger
from crowdsets._engine.answers import Array
from crowdsets._table import Table

MAX_ROWS = 50_000_000


def _rate_columns(rates: trust.Rates, shape: tuple[int, int]) -> dict[str, Array]:
    return {
        name + suffix: np.broadcast_to(values[which], shape).ravel()
        for which, name in enumerate(("hit_rate", "false_tick_rate"))
        for suffix, values in zip(("", "_low", "_high"), rates, strict=True)
    }


def overall_table(ledger: Ledger, ids: Array, multilabel: bool, confidence: float) -> pd.DataFrame:
    """A row for each annotator."""
    answers, ticks = np.where(ledger.given[0] > 0, ledger.given, [ledger.answers, ledger.n_ticks])
    skills = trust.skills(ledger, multilabel)
    codes = trust.flags(ledger, skills)
    columns = {
        "n_answers": ledger.given[0].astype(int),
        "mean_set_size": ticks / np.where(answers > 0, answers, np.nan),
        **_rate_columns(trust.rates(ledger, confidence), (len(ids), 1)),
        "bits": trust.bits(ledger, skills, multilabel),
        "flag": np.array(trust.FLAGS, dtype=object)[codes],
        "flagged": codes > trust.FLAGS.index("unknown"),
    }
    return Table(columns, index=id_index(ids, "annotator"))


def class_table(ledger: Ledger, ids: Array, classes: Array, confidence: float) -> pd.DataFrame:
    """A row for each annotator and class."""
    shape = len(ids), len(classes)
    if shape[0] * shape[1] > MAX_ROWS:
        raise ValueError(
            f"per_class=True would give {shape[0] * shape[1]:,} rows; the limit is {MAX_ROWS:,}. "
            "Use annotator_report(): so wide a fit has one pair of rates for each annotator."
        )
    levels = [id_index(ids, "annotator"), id_index(classes, "class")]
    codes = np.indices(shape, dtype=np.int32).reshape(2, -1)
    index = pd.MultiIndex(levels, codes, names=["annotator", "class"], verify_integrity=False)
    columns = _rate_columns(trust.rates(ledger, confidence, by_class=True), shape)
    return Table(columns, index=index)
