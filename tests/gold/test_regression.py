"""The regression behind the correction, against dense arithmetic and scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from crowdsets._engine.blocks import Block
from crowdsets._engine.data import Blocks
from crowdsets._engine.gold import Gold
from crowdsets._gold.picking import Picking
from crowdsets._gold.regression import Design, Linear, Weights, _loss
from crowdsets._models.targets import ONE_CLASS, SEVERAL_LABELS
from crowdsets.datasets import make_candidate_crowd

both_targets = pytest.mark.parametrize("target", [ONE_CLASS, SEVERAL_LABELS])
N_ITEMS, N_CLASSES = 60, 3
CROWD = make_candidate_crowd(N_ITEMS, 4, N_CLASSES, answers_per_item=3, random_state=0)
PROBA = np.random.default_rng(0).dirichlet(np.ones(N_CLASSES), N_ITEMS)
LABELS = np.eye(N_CLASSES, dtype=bool)[CROWD.truth]
VARIANCES = np.ones(22)  # of all weights


def problem(target, rows=range(N_ITEMS), known=None, proba=PROBA):
    rows = np.array(rows)
    design = Design(Block(CROWD.answers._answers.take(rows)), proba[rows], target, True)
    return design, Gold(np.arange(len(rows)), LABELS[rows] & (known is None or known), known)


def features(design):
    """Cells x weights."""
    units = np.eye(design.n_weights)
    return np.array([(design.as_picked(u) - design.log_odds).ravel() for u in units]).T


@both_targets
@pytest.mark.parametrize("power", [1, 2])
def test_sums_are_the_transposed_features(target, power):
    design, values = problem(target)[0], np.random.default_rng(1).normal(size=PROBA.shape)
    expected = values.ravel() @ features(design) ** power
    np.testing.assert_allclose(design.sums(values, power), expected, atol=1e-10)


@both_targets
def test_slope_and_hessian_with_gaps_and_ruled_out_classes(target):
    rng = np.random.default_rng(2)
    proba = PROBA * (rng.permuted(np.tile([0, 1, 1], (N_ITEMS, 1)), axis=1))
    design, gold = problem(target, known=rng.random(PROBA.shape) < 0.7, proba=proba)
    loss, weights = _loss(design, gold), rng.normal(size=design.n_weights) / 3
    numeric = approx_fprime(weights, lambda w: loss(w)[0], 1e-6)
    np.testing.assert_allclose(design.sums(loss(weights)[1]), numeric, atol=1e-3)
    assert not design.predict(Linear.of(weights, N_CLASSES, N_CLASSES))[proba == 0].any()

    design, gold = problem(target)
    loss = _loss(design, gold)
    hessian = approx_fprime(weights, lambda w: design.sums(loss(w)[1]), 1e-6)
    for weight in (0, 4, design.n_weights - 1):
        column = design.hessian_column(loss(weights)[2], weight)
        np.testing.assert_allclose(column, hessian[weight], atol=1e-3)


def test_even_odds_give_a_plain_ridge_logistic_regression():
    design, gold = problem(SEVERAL_LABELS, proba=np.full(PROBA.shape, 0.5))
    X = features(design)
    peer = LogisticRegression(fit_intercept=False, tol=1e-10).fit(X, LABELS.ravel())
    weights = Weights.untaught().learn(design, gold, VARIANCES)
    np.testing.assert_allclose(weights.best, peer.coef_[0], atol=1e-3)

    proba = peer.predict_proba(X)[:, 1]
    hessian = np.eye(X.shape[1]) + (X.T * proba * (1 - proba)) @ X
    gain = np.log(2 * np.where(LABELS.ravel(), proba, 1 - proba)).sum()
    laplace = gain - weights.best @ weights.best / 2 - np.linalg.slogdet(hessian)[1] / 2
    assert weights.log_evidence == pytest.approx(laplace, abs=0.01)


@both_targets
def test_batches_add_up_and_can_be_taken_out_again(target):
    first, second = problem(target, range(30)), problem(target, range(30, 60))
    whole = Weights.untaught().learn(*problem(target), VARIANCES)
    batched = Weights.untaught().learn(*first, VARIANCES).learn(*second, VARIANCES)
    np.testing.assert_allclose(batched.best, whole.best, atol=0.25)
    assert batched.log_evidence == pytest.approx(whole.log_evidence, abs=1)
    again = whole.unlearn(*second, 1.0).learn(*second, VARIANCES)
    np.testing.assert_allclose(again.best, whole.best, atol=1e-3)


def test_the_evidence_of_picking_has_a_mean_of_at_most_one():
    """Over every pair of gold items, which is what bounds the share of false refusals."""
    answers, proba = CROWD.answers._answers.take(np.arange(12)), PROBA[:12].round(1)

    def factors(*rows):
        data = Blocks(answers, Gold(np.array(rows), LABELS[:2]))
        return np.exp(Picking.of(data, lambda block: proba, ONE_CLASS).log_evidence())

    means = np.mean([factors(i, j) for j in range(12) for i in range(j)], axis=0)
    assert (means <= 1).all()
    assert (means > 0.3).all()
