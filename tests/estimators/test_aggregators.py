"""What every aggregator promises: votes, new data, parameters, progress and threads."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import crowdsets as cs
from crowdsets._engine import data as blocks
from crowdsets._fit import loop
from crowdsets.datasets import make_candidate_crowd
from tests.helpers import answers

MODELS = [cs.CandidateEM, cs.IBCC, cs.BNC, cs.BMMB]
MODELS += [cs.CandidateEM.from_paper, cs.BNC.from_paper, cs.BMMB.from_paper]


@pytest.fixture(scope="module")
def X():
    return make_candidate_crowd(200, 8, 4, answers_per_item=4, random_state=0).answers


def test_votes_equal_hand_worked_shares():
    X = answers("i1: A{cat} B{cat,dog,fox} C{}; i2: A{dog} B{cat}; i3: A{}")
    third = [1 / 3] * 3
    expected = {
        cs.CandidateVoting: [[2 / 3, 1 / 6, 1 / 6], [0.5, 0.5, 0], third],
        cs.ApprovalVoting: [[0.5, 0.25, 0.25], [0.5, 0.5, 0], third],
        cs.MajorityVoting: [[2 / 3, 1 / 3, 1 / 3], [0.5, 0.5, 0], [0, 0, 0]],
    }
    for make, shares in expected.items():
        np.testing.assert_allclose(make().fit_transform(X), shares)
    assert cs.MajorityVoting().fit_predict(X).tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("classes", [["cat", "dog"], ["dog", "cat"]])
def test_a_tie_goes_to_the_first_class(classes):
    assert cs.CandidateVoting(classes).fit_predict(answers("i1: A{cat} B{dog}")) == classes[:1]


@pytest.mark.parametrize("make", MODELS)
def test_a_prediction_depends_on_that_items_answers_alone(make, X):
    model = make(random_state=0).fit(X)
    alone = cs.Annotations.from_long(X[[5]].to_long().assign(item="new"), classes=X.classes)
    np.testing.assert_allclose(model.predict_proba(alone), model.predict_proba(X)[[5]])


@pytest.mark.parametrize("make", MODELS)
def test_an_item_without_answers_gets_the_prior(make, X):
    model = make(random_state=0).fit(X)
    proba = model.predict_proba(np.full((1, 8), np.nan))
    np.testing.assert_allclose(proba[0], model.class_prior_)


@pytest.mark.parametrize("make", MODELS)
def test_a_newcomer_counts_like_the_crowd(make, X):
    model = make(random_state=0).fit(X)
    frame = X[:1].to_long()[:1].assign(labels=[[2]])
    chances = [
        model.predict_proba(cs.Annotations.from_long(frame.assign(annotator=who)))[0, 2]
        for who in [*X.annotator_ids, 99]
    ]
    assert min(chances[:-1]) < chances[-1] < max(chances[:-1])


@pytest.mark.parametrize("make", MODELS)
def test_results_ignore_threads_and_blocks(make, X, monkeypatch):
    whole = make(random_state=0, n_init=2).fit_transform(X)
    monkeypatch.setattr(blocks, "THREADED_START_ANSWERS", 0)
    np.testing.assert_array_equal(make(random_state=0, n_init=2, n_jobs=2).fit_transform(X), whole)
    monkeypatch.setattr(blocks, "MAX_BLOCK_CELLS", 150)
    one, two = (make(random_state=0, n_init=2, n_jobs=n).fit_transform(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one, whole, atol=1e-6)


def test_running_out_of_iterations_is_said(X):
    with pytest.warns(ConvergenceWarning, match="3 iterations"):
        model = cs.BNC.from_paper(max_iter=3, tol=0).fit(X)
    assert (model.n_iter_, model.converged_) == (3, False)


def test_only_verbose_shows_progress(X, capsys):
    cs.CandidateEM().fit(X)
    assert capsys.readouterr() == ("", "")
    cs.CandidateEM(verbose=1).fit(X)
    assert "iterations" in capsys.readouterr().err


def test_an_interrupted_fit_leaves_the_earlier_model_whole(X, monkeypatch):
    model = cs.CandidateEM().fit(X)
    before = model.predict_proba(X)

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "iterate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(answers("i1: A{cat} B{dog}"))
    np.testing.assert_array_equal(model.predict_proba(X), before)
    assert len(model.labels_) == len(X)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (cs.CandidateEM, "max_iter", 0),
        (cs.CandidateEM, "tol", -1),
        (cs.CandidateEM, "tol", np.nan),
        (cs.CandidateEM, "n_init", 1.5),
        (cs.CandidateEM, "n_jobs", 0),
        (cs.CandidateEM, "smoothing", -1),
        (cs.CandidateEM, "annotator_model", "two_rates"),
        (cs.CandidateEM, "random_state", "seed"),
        (cs.IBCC, "prior", (1, 0)),
        (cs.BMMB, "n_components", 0),
        (cs.BNC, "rate_prior", 3),
    ],
)
def test_an_invalid_parameter_is_named(make, name, value, X):
    with pytest.raises(ValueError, match=f"{name} of .* must be"):
        make(**{name: value}).fit(X)


@pytest.mark.parametrize("make", [cs.IBCC, cs.CandidateEM.from_paper, cs.BNC.from_paper])
def test_a_fit_too_large_for_memory_is_refused(make):
    text = "i1: " + " ".join(f"w{i}{{c0}}" for i in range(30_000))
    with pytest.raises(ValueError, match=r"30,000 annotators.*GB.*defaults"):
        make().fit(answers(text, [f"c{i}" for i in range(2000)]))


@pytest.mark.parametrize("name", ["hit_rate_", "class_prior_", "annotator_model_"])
def test_fitted_attributes_ask_for_a_fit(name):
    with pytest.raises(NotFittedError, match="not fitted"):
        getattr(cs.BMMB(), name)
