"""`partial_fit` and `warm_start`."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import crowdsets as cs
from crowdsets._aggregation.fitted import Fitted
from crowdsets._fit import loop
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


def accuracy(model, crowd):
    return np.mean(model.predict(crowd.answers) == crowd.truth)


def in_batches(model, given, n):
    model = clone(model)
    for rows in np.array_split(np.arange(len(given)), n):
        model.partial_fit(given[rows])
    return model


@every_model
def test_ten_batches_end_within_a_point_of_one_fit(model, crowd):
    batched, whole = in_batches(model, crowd.answers, 10), clone(model).fit(crowd.answers)
    assert accuracy(batched, crowd) > accuracy(whole, crowd) - 0.01
    assert np.abs(batched.hit_rate_ - whole.hit_rate_).mean() < 0.05
    assert batched.annotator_report()["n_answers"].sum() == crowd.answers.n_answers
    np.testing.assert_array_equal(batched.labels_, batched.predict(crowd.answers[2700:]))


@pytest.mark.parametrize("model", [cs.IBCC(prior=(4, 2)), cs.BNC.from_paper()], ids=repr)
def test_under_a_fixed_prior_a_batch_never_lowers_the_objective(model):
    batched = in_batches(model.set_params(tol=0, max_iter=8), SINGLE.answers, 3)
    assert np.diff(batched.lower_bounds_).min() > -1e-6


@pytest.mark.parametrize(("model", "crowd"), [(cs.CandidateEM(), SETS), (cs.BMMB(), LABELS)])
def test_many_small_batches_end_within_a_point_too(model, crowd):
    batched, whole = in_batches(model, crowd.answers, 100), clone(model).fit(crowd.answers)
    assert accuracy(batched, crowd) > accuracy(whole, crowd) - 0.01


def test_a_model_keeps_no_answers():
    early, late = (in_batches(cs.CandidateEM(), SETS.answers[: 300 * n], n) for n in (2, 10))
    assert len(pickle.dumps(late)) < 1.1 * len(pickle.dumps(early)) + 8 * 2400  # hashes of ids


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB])
def test_a_class_that_first_gets_ticks_in_a_later_batch_is_learned(make):
    X = SINGLE.answers.with_classes(range(5))
    early = np.flatnonzero(SINGLE.answers._answers.tick.reshape(-1, 5).max(axis=1) < 2)
    model = make().fit(X[early]).partial_fit(X[np.setdiff1d(np.arange(3000), early)])
    found, whole = (m.predict_proba(X).argmax(axis=1) for m in (model, make().fit(X)))
    assert np.mean(found == SINGLE.truth) > np.mean(whole == SINGLE.truth) - 0.05
    assert model.class_prior_[2] > 0.2


def test_items_are_known_again_as_numbers_or_as_text(tmp_path):
    numbered = cs.Annotations.from_long(table := SINGLE.answers[:20].to_long())
    table.assign(labels=table["labels"].str[0]).to_csv(tmp_path / "same.csv", index=False)
    as_text = cs.read_annotations(tmp_path / "same.csv")
    for first, second in ((numbered, as_text), (as_text, numbered)):
        with pytest.raises(ValueError, match="already had 20 of these items"):
            cs.CandidateEM().fit(first).partial_fit(second)


def test_the_iterations_see_only_the_batch(monkeypatch):
    model, seen, e_step = cs.IBCC(prior="flat").fit(SETS.answers[1:]), set(), loop.e_step

    def watched(block, *args):
        seen.add(block.answers.n_answers)
        return e_step(block, *args)

    monkeypatch.setattr(loop, "e_step", watched)
    model.partial_fit(SETS.answers[:1])
    assert seen == {5}


def test_counts_of_gold_batches_add_up_exactly():
    model = cs.IBCC(prior=(4, 2), calibrate=False)
    batched = clone(model)
    for rows in np.array_split(np.arange(3000), 3):
        batched.partial_fit(SINGLE.answers[rows], SINGLE.truth[rows])
    whole = model.fit(SINGLE.answers, SINGLE.truth)
    np.testing.assert_allclose(batched.confusion_matrices_, whole.confusion_matrices_)
    np.testing.assert_allclose(batched.class_prior_, whole.class_prior_)


@pytest.mark.parametrize("model", [cs.CandidateEM(), cs.IBCC(prior=(4, 1)), cs.BNC()])
def test_new_annotators_are_judged_by_gold(model):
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


def test_a_failed_batch_leaves_the_model_whole(monkeypatch):
    model, batch = cs.CandidateEM().fit(SETS.answers[:100]), SETS.answers[100:200]
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="does not have"):
        model.partial_fit(batch, {5000: 0})

    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Fitted, "decisions", interrupt)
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


@pytest.mark.parametrize(("make", "crowd"), [(cs.CandidateEM, SETS), (cs.BMMB, LABELS)])
def test_the_search_parameters_steer_the_default(make, crowd):
    X = crowd.answers[:500]
    plain, short = make().fit(X), make(max_iter=2).fit(X)
    assert plain.converged_
    assert (short.n_iter_, short.converged_) == (2, False)
    assert make(tol=1e-9).fit(X).n_iter_ > plain.n_iter_ == len(plain.lower_bounds_)
    several = make(init="random", n_init=4, max_iter=2, random_state=0).fit(X)
    assert make is cs.BMMB or several.lower_bounds_[0] != short.lower_bounds_[0]
    assert several.n_iter_ == 2
    warm = make(warm_start=True).fit(X).fit(X)
    assert abs(warm.lower_bounds_[0] - plain.lower_bounds_[-1]) < abs(np.ptp(plain.lower_bounds_))
    assert warm.n_iter_ < plain.n_iter_
