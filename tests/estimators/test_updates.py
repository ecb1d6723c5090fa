"""`partial_fit` and `warm_start`."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import crowdsets as cs
from crowdsets._engine import loop
from crowdsets._estimators import model as model_module
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.helpers import answers

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
DESIGN = {"answers_per_item": 5, "random_state": 0}
SETS = make_candidate_crowd(3000, 12, 4, **DESIGN)
SINGLE = make_candidate_crowd(3000, 12, 3, single_label=True, **DESIGN)
BINARY = make_candidate_crowd(3000, 12, 2, single_label=True, **DESIGN)
LABELS = make_multilabel_crowd(3000, 12, 5, **DESIGN)
MODELS = [
    (cs.CandidateEM(), SETS),
    (cs.CandidateEM(annotator_model="choice+confusion"), SETS),
    (cs.CandidateEM(annotator_model="subtypes"), BINARY),
    (cs.CandidateEM.from_paper(n_init=1, init="vote", stop="objective", tol=1e-5), SETS),
    (cs.IBCC(), SINGLE),
    (cs.IBCC(prior="flat"), SINGLE),
    (cs.IBCC(prior=(4, 1), inference="variational"), SINGLE),
    (cs.BNC(), LABELS),
    (cs.BMMB(4), LABELS),
    (cs.BMMB.from_paper(n_components=3, random_state=0), LABELS),
]
every_model = pytest.mark.parametrize(("model", "crowd"), MODELS)


@pytest.fixture
def long_history(monkeypatch):
    """Batches are absorbed by their counts alone, as they are after many answers."""
    monkeypatch.setattr(model_module, "MAX_KEPT_ANSWERS", 0)


def accuracy(model, crowd):
    return np.mean(model.predict(crowd.answers) == crowd.truth)


def in_batches(model, given, n):
    model = clone(model)
    for rows in np.array_split(np.arange(len(given)), n):
        model.partial_fit(given[rows])
    return model


@every_model
@pytest.mark.usefixtures("long_history")
def test_ten_batches_end_within_a_point_of_one_fit(model, crowd):
    batched, whole = in_batches(model, crowd.answers, 10), clone(model).fit(crowd.answers)
    assert accuracy(batched, crowd) > accuracy(whole, crowd) - 0.01
    assert np.abs(batched.hit_rate_ - whole.hit_rate_).mean() < 0.05
    assert np.diff(batched.lower_bounds_).min() > -1e-6
    assert batched.annotator_report()["n_answers"].sum() == crowd.answers.n_answers
    np.testing.assert_array_equal(batched.labels_, batched.predict(crowd.answers[2700:]))


@pytest.mark.parametrize("model", [cs.CandidateEM(), cs.BMMB(), cs.CandidateVoting()])
def test_a_short_history_is_fitted_afresh(model):
    given = SETS.answers[:200]
    whole = clone(model).fit(given).predict_proba(given)
    np.testing.assert_allclose(in_batches(model, given, 4).predict_proba(given), whole)


def test_kept_answers_are_let_go(monkeypatch):
    monkeypatch.setattr(model_module, "MAX_KEPT_ANSWERS", 2000)
    early, late = (in_batches(cs.CandidateEM(), SETS.answers[: 300 * n], n) for n in (2, 10))
    assert len(pickle.dumps(late)) < 1.1 * len(pickle.dumps(early)) + 8 * 2400  # hashes of ids


@pytest.mark.usefixtures("long_history")
def test_the_iterations_see_only_the_batch(monkeypatch):
    model, seen, e_step = cs.IBCC(prior="flat").fit(SETS.answers[1:]), set(), loop.e_step

    def watched(block, *args):
        seen.add((block.answers.n_items, block.answers.n_annotators))
        return e_step(block, *args)

    monkeypatch.setattr(loop, "e_step", watched)
    model.partial_fit(SETS.answers[:1])
    assert seen == {(1, 5)}


@pytest.mark.usefixtures("long_history")
def test_counts_of_gold_batches_add_up_exactly():
    model = cs.IBCC(prior=(4, 2), calibrate=False)
    batched = clone(model)
    for rows in np.array_split(np.arange(3000), 3):
        batched.partial_fit(SINGLE.answers[rows], SINGLE.truth[rows])
    whole = model.fit(SINGLE.answers, SINGLE.truth)
    np.testing.assert_allclose(batched.confusion_matrices_, whole.confusion_matrices_)
    np.testing.assert_allclose(batched.class_prior_, whole.class_prior_)


@pytest.mark.parametrize("kept", [0, 10**6])
@pytest.mark.parametrize("model", [cs.CandidateEM(), cs.IBCC(prior=(4, 1)), cs.BNC()])
def test_new_annotators_are_judged_by_gold(monkeypatch, kept, model):
    monkeypatch.setattr(model_module, "MAX_KEPT_ANSWERS", kept)
    old = "; ".join(f"c{i}: M{{cat}} N{{cat}}; d{i}: M{{dog}} N{{dog}}" for i in range(20))
    new = "; ".join(f"e{i}: A{{cat}} Z{{dog}}; f{i}: A{{dog}} Z{{cat}}" for i in range(20))
    model = clone(model).partial_fit(answers(old)).partial_fit(answers(new), ["dog", "cat"] * 20)
    assert model.annotator_ids_.tolist() == ["M", "N", "A", "Z"]
    assert (model.hit_rate_.mean(axis=1) > 0.5).tolist() == [True, True, False, True]
    assert model.predict_proba(answers("x: A{cat} Z{dog}"))[0, 1] > 0.7


@pytest.mark.parametrize("model", [cs.CandidateEM(), cs.MajorityVoting()])
def test_classes_are_settled_by_the_first_call(model):
    first, second = answers("i: A{cat} B{cat}"), answers("j: A{owl} B{owl}")
    with pytest.raises(ValueError, match="'owl'"):
        clone(model).partial_fit(first).partial_fit(second)
    model = clone(model).partial_fit(first, classes=["owl", "cat"])
    assert model.partial_fit(second, classes=["owl", "cat"]).classes_.tolist() == ["owl", "cat"]
    with pytest.raises(ValueError, match="not the model's"):
        model.partial_fit(second, classes=["owl", "cat", "fox"])


@pytest.mark.parametrize("kept", [0, 10**6])
def test_a_failed_batch_leaves_the_model_whole(monkeypatch, kept):
    monkeypatch.setattr(model_module, "MAX_KEPT_ANSWERS", kept)
    model, batch = cs.CandidateEM().fit(SETS.answers[:100]), SETS.answers[100:200]
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="does not have"):
        model.partial_fit(batch, {5000: 0})

    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(cs.CandidateEM, "_block_decisions", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(batch)
    both = (each.partial_fit(batch).predict_proba(batch) for each in (model, pickle.loads(before)))
    np.testing.assert_array_equal(*both)


def test_an_empty_batch_changes_nothing_and_another_model_is_refused():
    model = cs.BMMB(2).fit(LABELS.answers[:100])
    rates = model.hit_rate_
    np.testing.assert_array_equal(model.partial_fit(LABELS.answers[:0]).hit_rate_, rates)
    with pytest.raises(ValueError, match="call fit"):
        model.set_params(n_components=3).partial_fit(LABELS.answers[100:200])


@every_model
def test_a_warm_start_goes_on_from_the_last_solution(model, crowd):
    warm = clone(model).set_params(warm_start=True)
    warm.fit(crowd.answers[:2000].select(annotators=range(2, 12))).fit(crowd.answers)
    assert len(warm.hit_rate_) == 12
    assert accuracy(warm, crowd) > accuracy(clone(model).fit(crowd.answers), crowd) - 0.01
    rates = warm.hit_rate_
    assert np.abs(warm.fit(crowd.answers).hit_rate_ - rates).mean() < 0.02


def test_warm_iterations_add_up():
    model = cs.IBCC(prior=(4, 2), tol=0, max_iter=2, warm_start=True)
    bounds = [model.fit(SINGLE.answers).lower_bounds_ for _ in range(3)]
    whole = clone(model).set_params(max_iter=6).fit(SINGLE.answers)
    np.testing.assert_allclose(np.concatenate(bounds), whole.lower_bounds_)


@pytest.mark.parametrize(
    ("change", "n_before"), [({"n_components": 3}, 300), ({"classes": range(6)}, 300), ({}, 30)]
)
def test_another_model_or_far_more_data_starts_afresh(change, n_before):
    given = LABELS.answers[:300]
    warm = cs.BMMB(2, warm_start=True).fit(given[:n_before]).set_params(**change)
    np.testing.assert_array_equal(warm.fit_transform(given), clone(warm).fit_transform(given))
