"""`BNC.from_paper` and `BMMB.from_paper` against the multi-label paper's equations."""

from itertools import product
from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crowdsets import BMMB, BNC
from crowdsets._fit import loop
from crowdsets.datasets import make_multilabel_crowd
from tests.papers import plain

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

C = 4
ROWS = plain.random_rows(24, 6, C, seed=0, seen=0.85)
ANSWERS = plain.annotations(ROWS, C)
TINY = [(0, 0, {0}), (0, 1, {0, 1}), (1, 0, set()), (1, 1, {1}), (2, 0, {0, 1}), (2, 1, {0, 1})]


def hyper(k, a=4):
    return plain.Hyper(a, 1, 0.06, 0.84, 1 / k)


def paper_model(k, **params):
    if k == 1:
        return BNC.from_paper(**params)
    return BMMB.from_paper(n_components=k, random_state=0, **params)


@pytest.fixture
def fit_both(monkeypatch):
    """Fit the library, then run the plain updates from the same random components."""
    starts, begin = [], loop.begin
    monkeypatch.setattr(loop, "begin", lambda *args: starts.append(begin(*args)) or starts[-1])

    def fit(rows, n_labels, k, a, n_iter):
        model = paper_model(k, max_iter=n_iter, tol=0).fit(plain.annotations(rows, n_labels))
        votes = plain.label_vote(rows, n_labels)
        r = np.ones((len(votes), 1)) if k == 1 else starts[-1].carries[0]
        return model, list(plain.mean_field(rows, votes, r, hyper(k, a), n_iter))

    return fit


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("n_iter", [1, 2, 6])
def test_each_update_and_the_bound_equal_the_plain_equations(fit_both, k, n_iter):
    model, steps = fit_both(ROWS, C, k, 4, n_iter)
    p = steps[-1][2]
    assert_allclose(model.reliability_, p.g / (p.g + p.h))
    assert_allclose(model.hit_rate_, 1 - model.false_tick_rate_)
    assert_allclose(model.components_, p.e / (p.e + p.f))
    assert_allclose(model.weights_, p.m / p.m.sum())
    assert_allclose(model.lower_bounds_, [plain.elbo(ROWS, *step, hyper(k)) for step in steps])


def test_bnc_predicts_equation_19(fit_both):
    model, steps = fit_both(ROWS, C, 1, 4, 3)
    assert_allclose(model.predict_proba(ANSWERS), steps[-1][0], atol=1e-12)


def test_bmmb_predicts_a_fixed_point_of_equations_10_and_12(fit_both):
    model, steps = fit_both(ROWS, C, 3, 4, 10)
    lam, p = model.predict_proba(ANSWERS), steps[-1][2]
    assert_allclose(plain.update_labels(ROWS, plain.update_components(lam, p), p), lam, atol=1e-3)


@pytest.mark.parametrize("k", [1, 2])
def test_the_bound_stays_under_the_exact_evidence_unless_as_printed(fit_both, k):
    model, steps = fit_both(TINY, 2, k, 6, 25)
    evidence = plain.log_evidence(TINY, 2, k, hyper(k, 6))
    assert evidence - 4 < model.lower_bounds_[-1] <= evidence
    assert plain.elbo(TINY, *steps[-1], hyper(k, 6), printed=True) > evidence


def test_the_bound_is_the_evidence_when_gold_leaves_nothing_hidden():
    truth = np.array([[1, 0], [0, 1], [1, 1]])
    model = BNC.from_paper().fit(plain.annotations(TINY, 2), truth)
    p = plain.update_globals(TINY, truth, np.ones((3, 1)), hyper(1, 6))
    exact = sum(map(plain.log_beta, [*p.g.flat, *p.e.flat], [*p.h.flat, *p.f.flat]))
    exact -= 4 * plain.log_beta(6, 1) + 2 * plain.log_beta(0.06, 0.84)
    assert model.lower_bounds_[-1] == pytest.approx(exact)


@pytest.mark.parametrize("k", [1, 2, 6])
@pytest.mark.parametrize("inference", ["mean_field", "exact"])
def test_the_bound_never_falls(k, inference):
    answers = make_multilabel_crowd(200, 150, answers_per_annotator=4, random_state=k).answers
    model = paper_model(k, inference=inference, max_iter=60, tol=0).fit(answers)
    assert model.n_iter_ == 60
    assert np.diff(model.lower_bounds_).min() > -1e-8


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("annotator_model", ["symmetric", "two_rates"])
def test_exact_inference_equals_enumeration_of_every_label_set(k, annotator_model):
    model = paper_model(k, inference="exact", annotator_model=annotator_model, max_iter=3)
    proba = model.fit(ANSWERS).predict_proba(ANSWERS)
    rates, sets = np.stack([model.false_tick_rate_, model.hit_rate_]), plain.all_sets(C)
    joint = np.zeros((len(proba), len(sets)))
    for i, (s, truth) in product(range(len(proba)), enumerate(sets)):
        joint[i, s] = plain.mixture_probability(truth, model.weights_, model.components_) * prod(
            rates[int(j in truth), a, j] if j in ticks else 1 - rates[int(j in truth), a, j]
            for (item, a, ticks), j in product(ROWS, range(C))
            if item == i
        )
    members = [[j in truth for j in range(C)] for truth in sets]
    assert_allclose(proba, joint @ members / joint.sum(axis=1, keepdims=True), atol=1e-10)


def test_one_component_is_bnc():
    one, bnc = BMMB.from_paper(n_components=1).fit(ANSWERS), BNC.from_paper().fit(ANSWERS)
    assert_allclose(one.predict_proba(ANSWERS), bnc.predict_proba(ANSWERS))
    assert_allclose(one.lower_bounds_, bnc.lower_bounds_)


@pytest.mark.parametrize(("n_answers", "a"), [(10, 12), (19, 12), (20, 6), (39, 6), (40, 4)])
def test_the_reliability_prior_follows_the_answers_per_item(n_answers, a):
    rows = sorted((n % 10, n // 10, {n % 3}) for n in range(n_answers))
    model = BNC.from_paper(max_iter=1).fit(plain.annotations(rows, 3))
    p = plain.update_globals(rows, plain.label_vote(rows, 3), np.ones((10, 1)), hyper(1, a))
    assert_allclose(model.reliability_, p.g / (p.g + p.h))


@pytest.mark.parametrize("k", [1, 3])
def test_the_fit_stops_at_the_first_relative_gain_under_eta(k):
    model = paper_model(k).fit(ANSWERS)
    gains = np.diff(model.lower_bounds_) / -model.lower_bounds_[:-1]
    assert model.max_iter == 500
    assert model.converged_
    assert gains[-1] < 1e-4 <= gains[:-1].min()


@pytest.mark.parametrize("k", [1, 3])
def test_label_sets_follow_equation_15_and_sum_to_one(fit_both, k):
    model, steps = fit_both(ROWS, C, k, 4, 4)
    p, sets = steps[-1][2], plain.all_sets(C)
    expected = [plain.mixture_probability(s, p.m / p.m.sum(), p.e / (p.e + p.f)) for s in sets]
    assert_allclose(model.label_set_proba(sets), expected)
    assert model.label_set_proba(sets).sum() == pytest.approx(1)
    assert p.m.sum() == pytest.approx(len(ANSWERS) + 1)  # the total if m stood for the weights


@pytest.mark.parametrize("k", [1, 3])
def test_an_item_without_answers_gets_the_prior(k):
    model = paper_model(k).fit(ANSWERS)
    unseen = plain.annotations([(0, 0, set()), (1, 0, {1})], C).drop_empty()
    assert_allclose(model.predict_proba(unseen)[0], model.class_prior_)


@pytest.mark.parametrize("k", [1, 3])
def test_the_forecasts_of_all_answers_sum_to_one(k):
    model = paper_model(k).fit(ANSWERS)
    lone = [plain.annotations([(0, 2, ticks)], C) for ticks in plain.all_sets(C)]
    assert np.exp([model.score(answer) for answer in lone]).sum() == pytest.approx(1)
