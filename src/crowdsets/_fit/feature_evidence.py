"""A classifier's probabilities as evidence beside the answers.

Inside, probabilities are items x decisions x options: one decision among all classes, or a
decision between two options for each label.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar

from crowdsets._engine.answers import Array
from crowdsets._engine.rows import TINY, row_sums, softmax_rows
from crowdsets._models.targets import Target

DOUBT = 0.01  # the share of even odds mixed in, so that no classifier can veto a class
MAX_POWER = 10.0
POWER_PENALTY = 0.003  # of the gain, per unit of power: among powers that do as well, the lowest
SAMPLE_CELLS = 2**18


def _sharpened(options: Array, power: float) -> Array:
    k = options.shape[2]
    scores = power * np.log((1 - DOUBT) * options + DOUBT / k)
    return softmax_rows(scores.reshape(-1, k))[0].reshape(options.shape)


def decisive(belief: Array, target: Target) -> Array:
    """`belief`, sharpened if need be until the average decision is halfway to certain.

    Answers that say little give nearly even probabilities, from which a classifier learns nothing.
    """
    sharp = options = target.options(belief)
    for power in 2.0 ** np.arange(1, 11):
        if sharp.max(axis=2).mean() >= (1 + 1 / options.shape[2]) / 2:
            break
        sharp = _sharpened(options, power)
    return target.columns(sharp)


@dataclass(frozen=True, eq=False)
class FeatureEvidence:
    """How far a classifier is believed.

    Its probabilities are raised to `power`. Divided by their mean `usual`, they are then a
    likelihood: the class prior, which the answers' posterior already holds, is not counted twice.
    """

    target: Target
    power: float
    usual: Array

    @classmethod
    def fit(cls, proba: Array, belief: Array, target: Target) -> Self:
        """The power under which the features best predict the answers.

        `proba` must be out of fold. `belief` is the posterior from the answers alone. A classifier
        that knows nothing gets the power 0, and so changes nothing.
        """
        step = 1 + proba.size // SAMPLE_CELLS
        guess, known = (target.options(each[::step]) for each in (proba, belief))
        prior = known.mean(axis=0)

        def gains(power: float) -> Array:
            ratio = _sharpened(guess, power)
            ratio /= ratio.mean(axis=0)
            return np.log(row_sums(known * ratio) / row_sums(prior * ratio) + TINY)

        def loss(power: float) -> float:
            return -gains(power).sum() * (1 - POWER_PENALTY * power)

        power = float(minimize_scalar(loss, bounds=(0, MAX_POWER), options={"xatol": 0.01}).x)
        if (gained := gains(power)).sum() <= np.linalg.norm(gained):  # within its standard error
            power = 0.0
        return cls(target, power, _sharpened(target.options(proba), power).mean(axis=0))

    def _ratio(self, proba: Array) -> Array:
        return _sharpened(self.target.options(proba), self.power) / self.usual

    def calibrated(self, proba: Array) -> Array:
        """The classifier's probabilities at the fitted power. No decision changes."""
        return self.target.columns(self._ratio(proba) * self.usual)

    def evidence(self, proba: Array) -> Array:
        """Items x classes, on the scale of the truth models' evidence."""
        return self.target.evidence(np.log(self._ratio(proba)))

    def combine(self, proba: Array, belief: Array) -> Array:
        """The posterior from the features and the answers. What is certain stays so."""
        joint = self._ratio(proba) * self.target.options(belief)
        return self.target.columns(joint / row_sums(joint)[:, :, None])
