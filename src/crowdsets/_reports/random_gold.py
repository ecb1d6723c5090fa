"""The refusal of gold that cannot stand for the other items."""

import numpy as np
from scipy.special import logsumexp

from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import warn
from crowdsets._engine.answers import Array
from crowdsets._engine.gold import Gold
from crowdsets._gold.picking import Picking

FALSE_ALARMS = 2e-5  # each of the three tests refuses at most this share of random draws
MAX_BLANK = 0.1  # of the items that were drawn
HOW_TO_DRAW = "Draw items at random, with review_sheet or crowdsets sample, and have all checked."


class GoldNotRandomError(ValueError):
    """The gold is plainly no random sample of the items, so estimates from it would mislead."""


def _reason(picking: Picking, classes: Array) -> str | None:
    evidence, limit = picking.log_evidence(), -np.log(FALSE_ALARMS)
    # Where one class is rare, noisy answers overstate it, and a random draw often has none of it.
    few = picking.proba < picking.everything[-1].sum() / 2
    if (alike := few & (picking.log_evidence_of_examples() > limit)).any():
        return f"every gold item is {shown(classes[alike])}"
    if evidence[-1] > limit and evidence[-1] >= evidence.max():
        return "the labels of its items are far more doubtful, or far surer, than the others"
    if max(evidence[-1], logsumexp(evidence[:-1]) - np.log(len(classes))) > limit:
        odd = shown(classes[[evidence[:-1].argmax()]])
        return f"its items differ from the others in how likely the answers make {odd}"
    return None


def random_part(gold: Gold | None) -> Gold:
    """The gold that was drawn at random, of which little may have been skipped."""
    if gold is None:
        raise ValueError(f"gold holds no known truth. {HOW_TO_DRAW}")
    if (random := gold.random()) is None:
        raise GoldNotRandomError(f"None of the checked items was drawn at random. {HOW_TO_DRAW}")
    n_drawn = len(random.rows) + gold.n_blank
    blank = (
        f"{gold.n_blank:,} of the {n_drawn:,} items drawn at random were left blank. Skipping the "
        "hard ones makes the figures look too good, so have them filled in."
    )
    if gold.n_blank > MAX_BLANK * n_drawn:
        raise GoldNotRandomError(f"{blank} At most a tenth may stay blank.")
    if gold.n_blank:
        warn(blank)
    return random


def require_random(picking: Picking, classes: Array) -> None:
    """Refuse gold whose items a random draw would all but never give."""
    if reason := _reason(picking, classes):
        raise GoldNotRandomError(
            f"The gold is not a random sample of the items: {reason}. Such gold helps the fit, but "
            f"cannot measure anything. {HOW_TO_DRAW}"
        )
