"""Choosing the temperature: from held-out answers, and from gold where there is any."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from crowdsets._engine.answers import Array
from crowdsets._engine.protocols import TruthModel
from crowdsets._selection.fitted import Temperature
from crowdsets._selection.held_out import HeldOut

GROWTH_BOUNDS = (-0.5, 1.5)
# Normal priors, for scant evidence. Answers of real crowds are correlated, so growth is above 0.
USUAL_GROWTH, GROWTH_SPREAD, LOG_SCALE_SPREAD = 0.4, 0.25, 0.5
USUAL_HEDGE, LOG_HEDGE_SPREAD = 0.1, 2.0
BLIND_HEDGE = 10.0  # leaves an answer that nothing checks right about four times in five
CHECK_WORTH, FEW_LONE = 100, 20  # in lone answers: one that is checked, and the rates' prior
ANSWERS_BESIDE_GOLD = 100  # held-out answers count as at most this many once there is gold


def _negative_log_prior(growth: float, log_scale: float = 0.0, log_hedge: float = 0.0) -> float:
    """Minus the log of the prior. The hedge is relative to the usual one."""
    distances = (growth - USUAL_GROWTH) / GROWTH_SPREAD, log_scale / LOG_SCALE_SPREAD
    return 0.5 * float(np.square([*distances, log_hedge / LOG_HEDGE_SPREAD]).sum())


def fit_growth(held_out: HeldOut, truth: TruthModel) -> tuple[float, float]:
    """The growth that best predicts held-out answers, and their log-likelihood under it."""
    forecasts = held_out.forecasts(truth)

    def loss(growth: float) -> float:
        return _negative_log_prior(growth) - forecasts(Temperature(growth)).sum()

    best = minimize_scalar(loss, bounds=GROWTH_BOUNDS, options={"xatol": 1e-3})
    return float(best.x), -float(best.fun)


def _usual_hedge(held_out: HeldOut) -> float:
    """It is far higher where many answers stand alone and next to none is checked by another.

    Lone answers confirm themselves, so such a fit finds annotators who never err.
    """
    lone, n_answers = held_out.lone_share, max(held_out.block.answers.n_answers, 1)
    unchecked = lone / (lone + CHECK_WORTH * (1 - lone) + FEW_LONE / n_answers)
    return USUAL_HEDGE + BLIND_HEDGE * unchecked**2


def without_gold(held_out: HeldOut, truth: TruthModel) -> Temperature:
    """Answers cannot show a mistake that all share, so they never sharpen or lift the hedge."""
    return Temperature(max(fit_growth(held_out, truth)[0], 0.0), hedge=_usual_hedge(held_out))


def with_outside(held_out: HeldOut, truth: TruthModel) -> Temperature:
    """Evidence from elsewhere has checked the annotators, and may have made too little of them."""
    return Temperature(fit_growth(held_out, truth)[0], hedge=USUAL_HEDGE)


def with_gold(held_out: HeldOut, known: HeldOut, truth: TruthModel) -> Temperature:
    """The temperature that best predicts the gold of `known`, steadied by held-out answers."""
    assert known.block.gold is not None
    labels, n_answers = known.block.gold.labels, np.diff(known.block.answers.item_ptr)
    belief = known.target.soften(truth.predict(known.item_evidence(), known.block), truth.prior)
    forecasts = held_out.forecasts(truth)
    weight, hedge = min(ANSWERS_BESIDE_GOLD / len(held_out.evidence), 1), _usual_hedge(held_out)

    def at(point: Array) -> Temperature:
        growth, log_scale, log_hedge = point.tolist()
        return Temperature(growth, np.exp(log_scale), hedge * np.exp(log_hedge))

    def loss(point: Array) -> float:
        fit = known.target.log_score(belief(*at(point)(n_answers)), labels).sum()
        return _negative_log_prior(*point) - fit - weight * forecasts(at(point)).sum()

    bounds = [GROWTH_BOUNDS, (-1.0, 3.0), (-8.0, 4.0)]
    return at(minimize(loss, np.zeros(3), bounds=bounds, options={"eps": 1e-5}).x)
