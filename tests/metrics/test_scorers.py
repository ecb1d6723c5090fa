import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

from crowdsets import CandidateEM, CandidateVoting, CrowdClassifier, MajorityVoting
from crowdsets.datasets import make_candidate_crowd
from crowdsets.metrics import gold_scorer
from tests.helpers import answers

FOUR = answers("a: A{cat} B{cat,dog}; b: A{dog} B{dog}; c: A{cat} B{cat}; d: A{cat,dog} B{dog}")
CROWD = make_candidate_crowd(90, 5, 3, random_state=0)


@pytest.mark.parametrize(
    "gold", [["cat", "dog", None, "cat"], {"d": "cat", "a": "cat", "b": "dog"}]
)
@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("accuracy", 2 / 3),
        ("balanced_accuracy", 3 / 4),
        ("f1_macro", 2 / 3),
        ("neg_log_loss", np.log([0.75, 1, 0.25]).mean()),
        (lambda truth, said: recall_score(truth, said, pos_label="cat"), 1 / 2),
    ],
)
def test_one_class_by_hand(gold, metric, expected):
    assert gold_scorer(metric)(CandidateVoting().fit(FOUR), FOUR, gold) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("accuracy", 1 / 2), ("f1_micro", 4 / 5), ("neg_log_loss", np.log(0.5) / 4)],
)
def test_several_labels_by_hand(metric, expected):
    gold = [{"cat", "dog"}, {"dog"}, None, None]
    assert gold_scorer(metric)(MajorityVoting().fit(FOUR), FOUR, gold) == pytest.approx(expected)


def test_gold_that_the_fit_was_given_is_flagged():
    model = CandidateEM().fit(FOUR, {"a": "dog"})
    before = model.predict_proba(FOUR)
    with pytest.warns(UserWarning, match=r"gold of 1 of the 2 items that are scored \('a'\)"):
        gold_scorer()(model, FOUR, {"a": "dog", "b": "dog"})
    np.testing.assert_array_equal(model.predict_proba(FOUR), before)


@pytest.mark.filterwarnings("error")
def test_a_search_with_partial_gold_and_routed_weights():
    gold, weights = np.where(np.arange(90) % 2, CROWD.truth, np.nan), np.arange(90) % 3 + 1.0
    scoring = {"right": gold_scorer(), "honest": gold_scorer("neg_log_loss")}
    folds = [(np.arange(45), np.arange(45, 90))]
    search = GridSearchCV(CandidateEM(), {"tol": [1e-5]}, scoring=scoring, refit="right", cv=folds)
    with config_context(enable_metadata_routing=True):
        search.fit(CROWD.answers, gold, sample_weight=weights)
    right = CandidateEM().fit(CROWD.answers[:45], gold[:45]).predict(CROWD.answers) == gold
    expected = np.average(right[45::2], weights=weights[45::2])
    assert pickle.loads(pickle.dumps(search)).best_score_ == pytest.approx(expected)


def test_a_classifier_is_scored_on_features():
    features = CROWD.truth[:, None] + np.random.default_rng(0).normal(0, 0.5, (90, 1))
    model = CrowdClassifier(GaussianNB(), max_iter=1).fit(features, CROWD.answers)
    gold = [None] * 40 + CROWD.truth[40:].tolist()
    assert gold_scorer()(model, features, gold) == model.score(features[40:], CROWD.truth[40:])


def test_no_gold_and_unknown_metrics_are_refused():
    with pytest.raises(ValueError, match="None of the scored items has gold"):
        gold_scorer()(CandidateVoting().fit(FOUR), FOUR, [None] * 4)
    with pytest.raises(ValueError, match="'f1_micro'"):
        gold_scorer("f1")
