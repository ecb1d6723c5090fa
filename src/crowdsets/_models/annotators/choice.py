"""An answer is one choice, shared among its ticks: the larger the set, the less each says."""

from __future__ import annotations

from crowdsets._engine.priors import Prior
from crowdsets._engine.statistics import Statistic
from crowdsets._models.annotators.rate import Rate


def choice(n_classes: int, prior: Prior, per_class: bool) -> Rate:
    """The chance that the choice is right. Wrong choices are all equally likely."""
    answer, tick = Statistic("answer", "any", per_class), Statistic("tick", "share", per_class)
    return Rate({tick: 1}, {answer: 1, tick: -1}, prior, max(n_classes - 1, 1))
