"""Gold that `cross_val_predict` has turned into codes, with one more code for the gaps."""

from __future__ import annotations

from typing import Any

import numpy as np

from crowdsets._engine.answers import Answers
from crowdsets._engine.blocks import Block
from crowdsets._engine.votes import class_shares

MIN_GAPS, GOOD_CROWD = 30, 0.7


def refuse_recoded(y: Any, answers: Answers) -> None:
    """Refuse a bare array of codes whose highest, which most items have, is plainly no class.

    That shows where the vote agrees on the items of the other codes, and not on those.
    """
    codes = isinstance(y, np.ndarray) and y.dtype.kind == "i" and y.shape == (answers.n_items,)
    if not codes or not 0 <= y.min() < y.max() <= answers.n_classes:
        return
    n_gaps = np.count_nonzero(y == y.max())
    if n_gaps < max(len(y) / 2, MIN_GAPS):
        return
    votes = np.zeros((y.max() + 1, answers.n_classes))
    np.add.at(votes, (y, class_shares(Block(answers)).argmax(axis=1)), 1)
    others = votes[:-1].max(axis=1).sum() / (len(y) - n_gaps)
    own = votes[-1, y.max()] / n_gaps if y.max() < answers.n_classes else 0
    if others > GOOD_CROWD and own < GOOD_CROWD * others:
        raise ValueError(
            f"y gives the code {y.max()} to {n_gaps:,} of {len(y):,} items, whose answers do not "
            "bear it out. cross_val_predict, when asked for probabilities, recodes y and turns its "
            "gaps into such a class: leave y out there. If y is the truth, pass it as a list."
        )
