"""The refusal of gold that cannot stand for the other items."""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp

from crowdsets._annotations.ids import shown
from crowdsets._engine.answers import Array
from crowdsets._selection.picking import Picking

FALSE_ALARMS = 2e-5  # each of the three tests refuses at most this share of random draws


class GoldNotRandomError(ValueError):
    """The gold is plainly no random sample of the items, so estimates from it would mislead."""


def _reason(picking: Picking, classes: Array) -> str | None:
    evidence, limit = picking.log_evidence(), -np.log(FALSE_ALARMS)
    if (alike := picking.log_evidence_of_examples() > limit).any():
        return f"every gold item is {shown(classes[alike])}"
    if evidence[-1] > limit and evidence[-1] >= evidence.max():
        return "the labels of its items are far more doubtful, or far surer, than the others"
    if max(evidence[-1], logsumexp(evidence[:-1]) - np.log(len(classes))) > limit:
        odd = shown(classes[[evidence[:-1].argmax()]])
        return f"its items differ from the others in how likely the answers make {odd}"
    return None


def require_random(picking: Picking, classes: Array) -> None:
    """Refuse gold whose items a random draw would all but never give."""
    if reason := _reason(picking, classes):
        raise GoldNotRandomError(
            f"The gold is not a random sample of the items: {reason}. Such gold helps the fit, but "
            "cannot measure anything. Draw about 100 items at random, as with "
            "model.to_frame(X).sample(100), have all of them checked, and give only those here."
        )
