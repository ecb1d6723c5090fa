"""`CandidateEM.from_paper` and `from_rates` against the candidate paper's equations."""

from itertools import product
from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from crowdsets import CandidateEM, CandidateVoting
from crowdsets._engine.blocks import Block
from crowdsets._engine.votes import dirichlet_start
from crowdsets.datasets import make_candidate_crowd
from tests.papers import plain

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

R = 4
ROWS = plain.random_rows(40, 4, R, seed=0)
ANSWERS = plain.annotations(ROWS, R)
GUARDED = 2e-4  # how far the guard against 0/0 may move a value


def from_vote(**params):
    return CandidateEM.from_paper(init="vote", n_init=1, **params).fit(ANSWERS)


def vote_start():
    votes = plain.candidate_vote(ROWS, R)
    votes[votes.sum(axis=1) == 0] = 1
    return votes / votes.sum(axis=1, keepdims=True)


def test_the_settings_are_the_papers():
    params = CandidateEM.from_paper().get_params()
    expected = {"smoothing": 1, "n_init": 30, "init": "random", "stop": "rates", "tol": 0.05}
    assert {name: params[name] for name in expected} == expected
    assert not params["calibrate"]


def test_candidate_voting_is_equation_3_and_empty_sets_cast_no_vote():
    assert any(not ticks for *_, ticks in ROWS)
    assert_allclose(CandidateVoting().fit_transform(ANSWERS), vote_start())


@pytest.mark.parametrize(("printed", "total"), [(False, 1), (True, 1 - 0.2)])
def test_sets_sum_to_one_only_with_the_corrected_exponent(printed, total):
    each = [plain.set_probability(s, 1, 0.7, 0.2, R, printed) for s in plain.all_sets(R)]
    assert sum(each) == pytest.approx(total)


def test_the_fitted_model_gives_all_sets_a_total_probability_of_one():
    model = from_vote()
    lone = [plain.annotations([(0, 2, ticks)], R) for ticks in plain.all_sets(R)]
    assert np.exp([model.score(answer) for answer in lone]).sum() == pytest.approx(1)


@pytest.mark.parametrize("gamma", [1.0, 0.3])
@pytest.mark.parametrize("n_iter", [1, 2, 5])
def test_each_iteration_equals_the_plain_equations(gamma, n_iter):
    model = from_vote(smoothing=gamma, max_iter=n_iter, tol=0)
    steps = plain.candidate_em(ROWS, vote_start(), gamma, n_iter)
    assert_allclose(model.hit_rate_, steps[-1].alpha, atol=GUARDED)
    assert_allclose(model.false_tick_rate_, steps[-1].beta, atol=GUARDED)
    assert_allclose(model.class_prior_, steps[-1].prior, atol=GUARDED)
    assert_allclose(model.predict_proba(ANSWERS), steps[-1].q, atol=GUARDED)
    assert_allclose(model.lower_bounds_, [step.objective for step in steps], rtol=1e-5)


def test_false_ticks_are_shared_among_the_wrong_classes_only():
    crowd = make_candidate_crowd(20_000, 2, 3, skill=((0.8, 0.8), (0.3, 0.3)), random_state=0)
    model = CandidateEM.from_paper(n_init=1, random_state=0).fit(crowd.answers, crowd.truth)
    assert_allclose(model.false_tick_rate_, 0.3, atol=0.015)  # dividing by r would give 0.2


def test_the_posterior_equals_enumeration_of_every_truth():
    rows = plain.random_rows(4, 3, 3, seed=1)
    answers = plain.annotations(rows, 3)
    model = CandidateEM.from_paper(random_state=0).fit(answers)
    alpha, beta = model.hit_rate_, model.false_tick_rate_
    marginals = np.zeros((4, 3))
    for truth in product(range(3), repeat=4):
        weight = prod(model.class_prior_[c] for c in truth)
        for (i, a, ticks), box in product(rows, range(3)):
            rate = (alpha if box == truth[i] else beta)[a, truth[i]]
            weight *= rate if box in ticks else 1 - rate
        marginals[range(4), truth] += weight
    assert_allclose(model.predict_proba(answers), marginals / marginals[0].sum(), atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_the_objective_never_falls(seed):
    answers = make_candidate_crowd(100, 7, 10, skill="low", random_state=seed).answers
    model = CandidateEM.from_paper(n_init=1, tol=0, max_iter=60, random_state=seed).fit(answers)
    assert model.n_iter_ == 60
    assert np.diff(model.lower_bounds_).min() > -1e-8


def test_the_likelihood_alone_can_fall():
    unsmoothed = plain.candidate_em(ROWS, vote_start(), gamma=0.05, max_iter=20)[-1].q
    steps = plain.candidate_em(ROWS, unsmoothed, max_iter=10)
    assert np.diff([step.objective for step in steps]).min() > 0
    assert np.diff([step.likelihood for step in steps]).min() < -0.01


def test_a_false_tick_rate_of_zero_and_an_empty_class_veto_nothing():
    perfect = [(i, a, {i % 2}) for i in range(10) for a in range(3)]
    model = CandidateEM.from_paper(random_state=0).fit(plain.annotations(perfect, 3))
    proba = model.predict_proba(plain.annotations([(0, 0, {0, 1, 2}), (0, 1, {0})], 3))
    assert np.isfinite(model.lower_bounds_).all()
    assert (proba > 0).all()
    assert proba.sum() == pytest.approx(1)


def test_starts_are_dirichlet_around_the_smoothed_vote():
    sets = [{0}, {0, 1}, set()]
    rows = [(i, a, ticks) for i in range(4000) for a, ticks in enumerate(sets)]
    draws = dirichlet_start(Block(plain.annotations(rows, R)._answers), 0)
    smoothed = plain.candidate_vote(rows[:3], R)[0] + 1 / R
    for column, weight in zip(draws.T, R * smoothed / smoothed.sum(), strict=True):
        assert stats.kstest(column, stats.beta(weight, R - weight).cdf).pvalue > 0.001


@pytest.mark.parametrize("delta", [0.05, 0.01, 0.002, 0.0005])
def test_the_delta_rule_stops_when_either_mean_rate_settles(delta):
    model = from_vote(tol=delta)
    assert model.converged_
    assert model.n_iter_ == len(plain.candidate_em(ROWS, vote_start(), delta=delta))


def test_the_whole_procedure_keeps_the_best_of_thirty_starts():
    model = CandidateEM.from_paper(random_state=3).fit(ANSWERS)
    starts = [dirichlet_start(Block(ANSWERS._answers), seed) for seed in model._seeds()]
    ends = [plain.candidate_em(ROWS, start, delta=0.05)[-1] for start in starts]
    assert len({end.objective for end in ends}) == 30
    best = max(ends, key=lambda end: end.objective)
    assert_allclose(model.predict_proba(ANSWERS), best.q, atol=GUARDED)


@pytest.mark.parametrize("prior", [None, [0.1, 0.2, 0.3, 0.4]])
def test_known_rates_give_equation_9(prior):
    alpha, beta = np.random.default_rng(0).uniform(0.05, 0.95, (2, 4, R))
    model = CandidateEM.from_rates(alpha, beta, class_prior=prior)
    expected, _ = plain.candidate_e_step(ROWS, alpha, beta, np.array(prior or [1 / R] * R))
    assert_allclose(model.predict_proba(ANSWERS), expected, atol=1e-9)
    assert_allclose(model.hit_rate_, alpha)
    assert_allclose(model.false_tick_rate_, beta)


def test_known_rates_match_annotators_by_id_and_give_a_stranger_the_mean():
    model = CandidateEM.from_rates(
        [0.9, 0.5], [0.1, 0.3], annotator_ids=["zoe", "al"], classes=[0, 1]
    )
    answers = plain.annotations([(0, "al", {0}), (1, "zoe", {0}), (2, "new", {0})], 2)
    odds = np.array([h * (1 - f) / (f * (1 - h)) for h, f in [(0.5, 0.3), (0.9, 0.1), (0.7, 0.2)]])
    assert_allclose(model.predict_proba(answers)[:, 0], odds / (1 + odds))


def test_known_rates_of_zero_and_one_stay_finite_when_contradicted():
    model = CandidateEM.from_rates(np.ones((2, 3)), np.zeros((2, 3)))
    answers = plain.annotations([(0, 0, {1}), (1, 0, {0}), (1, 1, {2})], 3)
    assert_allclose(model.predict_proba(answers), [[0, 1, 0], [0.5, 0, 0.5]], atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hit_rate": [[0.9, 1.2]]}, "hit_rate holds 1.2"),
        ({"false_tick_rate": [[0.1, np.nan]]}, "false_tick_rate holds nan"),
        ({"false_tick_rate": [[0.1] * 3]}, "false_tick_rate has shape"),
        ({"hit_rate": [0.9]}, "classes="),
        ({"class_prior": [0.5, 0.6]}, "sum to 1"),
        ({"annotator_ids": ["a", "b"]}, "has shape"),
    ],
)
def test_bad_known_rates_are_named(arguments, message):
    good = {"hit_rate": [[0.9, 0.8]], "false_tick_rate": [[0.1, 0.2]]}
    with pytest.raises(ValueError, match=message):
        CandidateEM.from_rates(**good | arguments)
