"""Which items a person must check for a promised accuracy, after Candès, Ilyas and Zrnic (2025).

Items are accepted from the surest down. The share of all items that are accepted and wrong only
rises with the cut, so one binomial bound on random gold holds wherever the cut falls.
"""

from math import ceil, log

import numpy as np
import pandas as pd
from scipy.special import bdtr

from crowdsets._annotations.ids import objects, shown
from crowdsets._reports.evaluation import Trial


def gold_needed(accuracy: float, level: float, n_items: int) -> int:
    """The fewest random items that can back a promise, and then only above their first mistake."""
    return min(ceil(log(1 - level) / log(accuracy)), n_items)


def items_to_review(
    report: pd.DataFrame, trial: Trial, accuracy: float, level: float
) -> pd.DataFrame:
    """Rows of `report`, the `item_report` with all gold.

    Picked gold has no say in the cut, so once these rows are checked, none is left.
    """
    gold, ids = trial.gold, trial.answers.item_ids
    if not gold.complete.all():
        raise ValueError(
            f"The gold of {shown(ids[gold.rows[~gold.complete]])} leaves labels unchecked. An item "
            "is right only if all its labels are, so check them all on every item that was drawn."
        )
    report, n_gold = report[~report["checked"]], len(gold.rows)
    n_free = int((1 - accuracy) * len(ids) + 1e-9)  # so many may be wrong
    if len(report) > n_free and n_gold < (needed := gold_needed(accuracy, level, len(ids))):
        raise ValueError(
            f"A promise that {100 * accuracy:g}% are right takes at least {needed:,} items drawn "
            f"at random, and the gold has {n_gold:,}. Draw {needed - n_gold:,} more, with "
            "review_sheet or crowdsets sample. Several times as many leave fewer to check."
        )
    # Equal confidences are ordered by a hash of the id, which knows neither truth nor gold.
    names = map(str, [*report.index, *objects(ids[gold.rows])])
    confidence = np.append(report["confidence"], trial.confidence).round(12)
    order = np.lexsort((pd.util.hash_array(objects(names), categorize=False), -confidence))
    wrong = np.append(np.zeros(len(report), bool), (trial.said != gold.labels).any(axis=1))
    n_allowed = np.count_nonzero(bdtr(np.arange(n_gold), n_gold, 1 - accuracy) <= 1 - level) - 1
    unchecked = order < len(report)
    n_accepted = np.count_nonzero(unchecked & (wrong[order].cumsum() <= n_allowed))
    return report.iloc[np.sort(order[unchecked][max(n_accepted, n_free) :])]
