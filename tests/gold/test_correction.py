"""What gold changes about the other items, and what it must not."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks import crowds, scores
from crowdsets import BMMB, IBCC, Annotations, CandidateEM, CandidateVoting, CrowdClassifier
from crowdsets._gold import correction
from crowdsets.datasets import make_candidate_crowd
from tests.gold.crowds import accuracy, drawn, gold_of, harsh_judges, panel, shy_readers

JUDGES, GRADES = harsh_judges()
GOLD, REST = drawn(JUDGES, GRADES)


def test_a_hundred_items_correct_labels_shares_and_rates():
    blind, taught = CandidateEM().fit(JUDGES), CandidateEM().fit(JUDGES, GOLD)
    assert accuracy(blind, JUDGES, GRADES, REST) < 0.5
    assert accuracy(taught, JUDGES, GRADES, REST) > 0.8
    np.testing.assert_allclose(taught.class_prior_, np.bincount(GRADES) / len(GRADES), atol=0.08)
    np.testing.assert_allclose(taught.hit_rate_[:, 1:], 0.25, atol=0.1)
    np.testing.assert_allclose(taught.predict_proba(JUDGES).sum(axis=1), 1)


@pytest.mark.parametrize("make", [CandidateEM, CandidateVoting, CandidateEM.from_paper])
def test_with_gold_the_intervals_hold_the_rates_against_the_truth(make):
    true = (JUDGES._answers.tick.reshape(-1, 4) == GRADES[:, None]).mean(axis=0)
    for gold, against in ((None, "inferred labels"), (GOLD, "truth")):
        model = make().fit(JUDGES, gold)
        for report in (model.annotator_report(), model.annotator_report(JUDGES, gold)):
            held = (report["hit_rate_low"] <= true) & (true <= report["hit_rate_high"])
            assert (held == (gold is not None)).all()
            assert (report["against"] == against).all()


def test_a_new_batch_is_judged_alone_and_leaves_the_model_as_it_is():
    model = CandidateEM().fit(panel([0.9] * 4)[0])
    before, batch = pickle.dumps(model), panel([0.9, 0.9, 0.9, 0.5, 0.9], 300, seed=1)[0]
    report = model.annotator_report(batch)
    assert report["n_answers"].tolist() == [300] * 5
    assert report.index[report["flagged"]].tolist() == [3]
    assert model.annotator_report()["n_answers"].tolist() == [1500] * 4
    assert pickle.loads(before).annotator_report().equals(model.annotator_report())


def test_more_gold_corrects_more_and_one_item_next_to_nothing():
    blind = CandidateEM().fit(JUDGES).predict_proba(JUDGES)
    moved = [
        np.abs(CandidateEM().fit_transform(JUDGES, drawn(JUDGES, GRADES, n)[0]) - blind).mean()
        for n in (1, 10, 100)
    ]
    assert moved[0] < 0.01 < moved[1] < moved[2]


def test_gold_never_shows_through():
    proba = CandidateEM().fit(JUDGES, GOLD).predict_proba(JUDGES)
    _, first, same = np.unique(
        JUDGES._answers.tick.reshape(-1, 4), axis=0, return_index=True, return_inverse=True
    )
    np.testing.assert_allclose(proba, proba[first][same.ravel()], atol=1e-12)


def test_gold_turns_a_mirrored_crowd_round():
    X, truth = panel([0.15] * 5 + [0.85] * 2)
    assert accuracy(CandidateEM().fit(X), X, truth) < 0.1
    assert accuracy(CandidateEM().fit(X, drawn(X, truth)[0]), X, truth) > 0.95


@pytest.mark.parametrize("size", [5, 20, 100])
@pytest.mark.parametrize("pick", ["random", "top", "rare", "quotas", "mistakes"])
def test_picked_gold_does_no_harm_where_the_model_is_right(pick, size):
    X, truth = panel([0.75, 0.7, 0.8], shares=(0.6, 0.3, 0.1))
    blind = CandidateEM().fit(X)
    order = np.random.default_rng(0).permutation(len(X))
    rows = {
        "random": order,
        "top": blind.predict_proba(X).max(axis=1).argsort(),
        "rare": order[truth[order] == 2],
        "quotas": np.concatenate([order[truth[order] == c][: size // 3] for c in range(3)]),
        "mistakes": order[(blind.predict(X) != truth)[order]],
    }[pick][:size]
    taught, rest = CandidateEM().fit(X, gold_of(X, truth, rows)), np.setdiff1d(order, rows)
    assert accuracy(taught, X, truth, rest) > accuracy(blind, X, truth, rest) - 0.015
    np.testing.assert_allclose(taught.class_prior_, blind.class_prior_, atol=0.03)


def test_gold_for_one_label_corrects_it_and_keeps_the_others_open():
    X, truth = shy_readers()
    gold = np.full(truth.shape, np.nan)
    gold[:200, 2] = truth[:200, 2]
    blind, taught = BMMB().fit(X), BMMB().fit(X, gold)
    assert abs(taught.class_prior_[2] - 0.3) < 0.05 < abs(blind.class_prior_[2] - 0.3)
    np.testing.assert_array_equal(taught.labels_[:200, 2], truth[:200, 2])
    np.testing.assert_array_equal(taught.labels_[:, :2], taught.predict(X)[:, :2])
    np.testing.assert_array_equal(taught.predict_proba(X)[:, :2], blind.predict_proba(X)[:, :2])


def test_a_class_that_was_not_offered_stays_impossible():
    crowd = make_candidate_crowd(300, 6, 200, options_per_item=3, random_state=0)
    gold = dict(enumerate(crowd.truth[:100])) | {0: (crowd.truth[0] + 1) % 200}
    blind, taught = (CandidateEM().fit_transform(crowd.answers, y) for y in (None, gold))
    np.testing.assert_array_equal(taught > 0, blind > 0)
    np.testing.assert_allclose(taught.sum(axis=1), 1)


def test_gold_adds_up_over_batches():
    model, gold = CandidateEM(), np.where(REST, None, GRADES)
    for rows in np.array_split(np.arange(len(JUDGES)), 10):
        model.partial_fit(JUDGES[rows], gold[rows])
    whole = accuracy(CandidateEM().fit(JUDGES, GOLD), JUDGES, GRADES, REST)
    assert accuracy(model, JUDGES, GRADES, REST) > whole - 0.02


def test_a_sample_stands_for_much_gold(monkeypatch):
    monkeypatch.setattr(correction, "GOLD_ITEMS", 200)
    model = CandidateEM().fit(JUDGES, GRADES)
    assert 100 < model.fitted_.correction.n_used < 300
    right = accuracy(model, JUDGES, GRADES)
    assert right > 0.8
    assert model.evaluate(JUDGES, GRADES)["estimate"].iloc[0] == pytest.approx(right, abs=0.02)


def test_a_classifier_learns_the_corrected_labels():
    features = GRADES[:, None] + np.random.default_rng(0).normal(0, 0.3, (len(GRADES), 2))
    model = CrowdClassifier(LogisticRegression(), max_iter=2).fit(features, JUDGES, gold=GOLD)
    assert model.score(features, GRADES) > 0.9
    np.testing.assert_array_equal(model.labels_[~REST], GRADES[~REST])


def test_without_calibration_gold_is_held_fixed_in_the_fit():
    model = IBCC(prior="flat", calibrate=False).fit(JUDGES, GRADES)
    np.testing.assert_allclose(model.class_prior_, np.bincount(GRADES) / len(GRADES), atol=1e-3)


def test_an_item_over_several_batches_is_refused_but_only_by_its_real_id():
    first, second = (JUDGES.select(annotators=pair) for pair in ([0, 1], [2, 3]))
    model = CandidateEM().fit(first[:50]).partial_fit(first[50:60]).partial_fit(first[60:62])
    for rows in ([3], [55], [61, 70]):
        with pytest.raises(ValueError, match=rf"already had 1 of these items: 'i{rows[0]}'"):
            model.partial_fit(second[rows])
    model.partial_fit(second[70:80]).fit(second[:50]).partial_fit(second[50:60])
    matrix = JUDGES._answers.tick.reshape(-1, 4)[:50]
    for numbered in (matrix, Annotations.from_array(matrix)):
        model = CandidateEM().partial_fit(numbered).partial_fit(numbered)
        assert model.annotator_report()["n_answers"].sum() == 400


def test_lone_answers_do_not_confirm_themselves():
    X, model = panel([0.7] * 3, 300)[0], CandidateEM()
    for annotator in range(3):
        model.partial_fit(X[100 * annotator :][:100].select(annotators=[annotator]))
    assert model.hit_rate_.max() < 0.9


def test_a_model_holds_no_readable_id():
    assert not any(
        item.encode() in pickle.dumps(CandidateEM().fit(JUDGES, GOLD)) for item in list(GOLD)[:5]
    )


def test_probabilities_stay_true_and_a_threshold_keeps_the_labels():
    """Most ticks are false, so that next to no label is likelier than not."""
    rates = {"prevalence": (0.1, 0.1), "hit": (0.6, 0.6), "false_tick": (0.01, 0.01)}
    task = crowds.plain_labels(3000, 4, 3, **rates)
    truth = task.truth * (np.random.default_rng(1).random(task.truth.shape) < 0.35)
    model = BMMB().fit(task.answers, [*truth[:500].tolist(), *[None] * 2500])
    proba, labels = model.predict_proba(task.answers), model.predict(task.answers)
    assert proba.mean() == pytest.approx(truth.mean(), rel=0.2)
    assert BMMB().fit(task.answers).threshold_ == 0.5 > model.threshold_
    np.testing.assert_array_equal(labels, proba > model.threshold_)
    assert scores.micro_f1(truth, labels) > scores.micro_f1(truth, proba) + 0.2
