"""How common each class is: the probabilities' mean, corrected by their error on random gold."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crowdsets._annotations.column import id_index
from crowdsets._engine.answers import Array
from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Data, Sums
from crowdsets._engine.gold import Gold
from crowdsets._engine.rows import column_sums
from crowdsets._gold.correction import Predictor
from crowdsets._table import Table


def _unchecked_sums(block: Block, predictor: Predictor) -> Sums:
    proba = predictor(block)
    if gold := block.gold:
        proba[gold.rows] *= ~gold.mask
    return {"n": len(proba), "proba": column_sums(proba), "doubt": column_sums(proba * (1 - proba))}


def prevalence_table(
    data: Data, predictor: Predictor, gold: Gold, held_out: Array, classes: Array, level: float
) -> pd.DataFrame:
    """Each class's share of the items in `data`, by prediction-powered inference.

    `held_out` has the gold items' probabilities from fits that lacked their own gold. Only the
    unchecked items are estimated. A hundred items often hold none of a class's few errors, so the
    errors' variance is raised halfway to what the probabilities claim, and to half an item's.
    """
    sums, n = data.sum(_unchecked_sums, predictor), gold.mask.sum(axis=0)
    n_gold, n_rest = np.maximum(n, 1), np.maximum(sums["n"] - n, 1)
    errors = (gold.labels - held_out) * gold.mask
    bias = column_sums(errors) / n_gold
    seen = column_sums(np.square(errors - bias) * gold.mask) / np.maximum(n - 1, 1)
    variance = np.maximum.reduce([seen, (seen + sums["doubt"] / n_rest) / 2, 0.25 / n_gold])
    quantile = stdtrit(np.maximum(n - 1, 1), 0.5 + level / 2)
    reach = quantile * np.sqrt(variance * (1 / n_gold + 1 / n_rest))
    rest = np.clip(sums["proba"] / n_rest + bias, 0, 1)
    shares = np.clip([rest, rest - reach, rest + reach], 0, 1)
    counts = shares * (sums["n"] - n) + (gold.labels & gold.mask).sum(axis=0)
    columns = dict(zip(("estimate", "low", "high"), counts / sums["n"], strict=True))
    return Table(columns, index=id_index(classes, "class"))
