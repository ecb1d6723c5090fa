"""`CrowdClassifier`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import crowdsets as cs
from crowdsets import CrowdClassifier
from crowdsets._estimators.learner import _class_rows, _set_rows
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd

X, TRUTH = make_blobs(300, centers=4 * np.eye(3), random_state=0)
SETS = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0]])[TRUTH]
CROWD = make_candidate_crowd(None, 6, truth=TRUTH, answers_per_item=2, random_state=0)
ANSWERS = CROWD.answers
TICKS = make_multilabel_crowd(None, 6, truth=SETS, answers_per_item=3, random_state=0).answers
NAMED = cs.Annotations.from_column(ANSWERS.to_column().rename(str))
FOREST = RandomForestClassifier(10, min_samples_leaf=5, random_state=0)


def quick(estimator=None, aggregator=None):
    return CrowdClassifier(
        GaussianNB() if estimator is None else estimator, aggregator, cv=3, max_iter=2
    )


def test_features_overrule_answers_that_nothing_else_checks():
    features, truth = load_digits(return_X_y=True)
    noisy = {"single_label": True, "skill": ((0.3, 0.9), (0, 0)), "per_class": False}
    crowd = make_candidate_crowd(
        None, 20, truth=truth[:1000], answers_per_item=1, random_state=0, **noisy
    )
    model = CrowdClassifier(LogisticRegression(max_iter=300), cv=3, random_state=0)
    assert (cs.CandidateEM().fit_predict(crowd.answers) == crowd.truth).mean() < 0.7
    assert (model.fit(features[:1000] / 16, crowd.answers).labels_ == crowd.truth).mean() > 0.9


@parametrize_with_checks([CrowdClassifier(LogisticRegression(), cv=2, max_iter=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_digits_with_two_noisy_sets_per_item():
    features, truth = load_digits(return_X_y=True)
    features, train, test = features / 16, np.arange(1797) % 3 > 0, np.arange(1797) % 3 == 0
    given = make_candidate_crowd(None, 20, truth=truth[train], answers_per_item=2, random_state=0)
    linear = LogisticRegression(max_iter=300)
    plain = clone(linear).fit(features[train], cs.CandidateEM().fit_predict(given.answers))
    joint = CrowdClassifier(linear).fit(features[train], given.answers)
    errors = [1 - model.score(features[test], truth[test]) for model in (joint, plain)]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize(
    ("estimator", "aggregator"),
    [
        (FOREST, None),
        (KNeighborsClassifier(15), None),
        (LinearSVC(), None),
        (make_pipeline(StandardScaler(), make_pipeline(LogisticRegression())), None),
        (make_pipeline(StandardScaler(), KNeighborsClassifier(15)), None),
        (BaggingClassifier(GaussianNB(), 3, random_state=0), None),
        (None, cs.CandidateVoting()),
        (None, cs.ApprovalVoting()),
        (None, cs.IBCC()),
        (None, cs.IBCC(prior=(4, 1), inference="variational")),
        (None, cs.CandidateEM.from_paper(n_init=1, random_state=0)),
    ],
)
@pytest.mark.parametrize("routing", [False, True])
def test_one_class(estimator, aggregator, routing):
    with config_context(enable_metadata_routing=routing):
        model = quick(estimator, aggregator).fit(X, ANSWERS)
        proba = model.predict_proba(X)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert model.score(X, TRUTH) > 0.9
    alone = np.mean(cs.CandidateEM().fit_predict(ANSWERS) == TRUTH)
    assert np.mean(model.labels_ == TRUTH) > alone + 0.05
    assert len(model.annotator_report()) == 6


@pytest.mark.parametrize(
    ("estimator", "aggregator"),
    [
        (LogisticRegression(), cs.BMMB(2)),
        (FOREST, cs.BNC()),
        (KNeighborsClassifier(15), cs.BNC()),
        (RidgeClassifier(), cs.BNC()),
        (LinearSVC(), cs.BNC()),
        (OneVsRestClassifier(LogisticRegression()), cs.BNC()),
        (MultiOutputClassifier(LogisticRegression()), None),
        (MultiOutputClassifier(KNeighborsClassifier(15)), None),
        (MultiOutputClassifier(make_pipeline(StandardScaler(), LogisticRegression())), None),
        (GridSearchCV(MultiOutputClassifier(GaussianNB()), {}, cv=2), None),
        (ClassifierChain(LogisticRegression()), None),
        (None, cs.MajorityVoting()),
        (None, cs.BMMB.from_paper(n_components=2, random_state=0)),
        (None, cs.PowersetIBCC()),
        (None, cs.PairwiseIBCC()),
    ],
)
def test_several_labels(estimator, aggregator):
    model = quick(estimator, aggregator).fit(X, TICKS)
    assert np.mean(model.predict(X) == SETS) > 0.95
    assert np.mean(model.labels_ == SETS) > np.mean(cs.BNC().fit_predict(TICKS) == SETS)
    assert model.score(X, SETS) == (model.predict(X) == SETS).all(axis=1).mean()
    assert model.score(X, TICKS) > model.score(X[::-1], TICKS)


def test_subtypes_take_the_evidence_of_their_class():
    truth = TRUTH // 2
    given = make_candidate_crowd(
        None, 6, truth=truth, single_label=True, answers_per_item=3, random_state=0
    ).answers
    aggregator = cs.CandidateEM(annotator_model="subtypes")
    model = quick(None, aggregator).fit(X, given)
    assert np.mean(model.labels_ == truth) > 0.97 > np.mean(aggregator.fit_predict(given) == truth)


def test_features_improve_the_annotators_rates():
    lone = make_candidate_crowd(None, 4, truth=TRUTH, answers_per_item=1, random_state=1)
    alone, joint = cs.CandidateEM().fit(lone.answers), quick().fit(X, lone.answers)
    for rate in ("hit_rate", "false_tick_rate"):
        off = [np.abs(getattr(m, rate + "_") - getattr(lone, rate)).mean() for m in (joint, alone)]
        assert off[0] < off[1]


@pytest.mark.parametrize(
    "estimator", [KNeighborsClassifier(1), RandomForestClassifier(10, random_state=0)]
)
def test_a_flexible_classifier_cannot_confirm_its_own_labels(estimator):
    noise = np.random.default_rng(0).random((300, 5))
    model, alone = quick(estimator).fit(noise, ANSWERS), cs.CandidateEM().fit_transform(ANSWERS)
    assert np.abs(model.label_proba_ - alone).mean() < 0.02


def test_features_and_answers_together_beat_either():
    features, truth = make_blobs(1500, centers=1.5 * np.eye(3), random_state=0)
    given = make_candidate_crowd(None, 6, truth=truth, answers_per_item=2, random_state=0).answers
    model = pickle.loads(pickle.dumps(quick().fit(features[:700], given[:700])))
    features, given, truth = features[700:], given[700:], truth[700:]
    either = [
        np.mean(p == truth) for p in (model.predict(features), model.aggregator_.predict(given))
    ]
    assert np.mean(model.predict(features, given) == truth) > max(either) + 0.03


def test_sparse_features_texts_and_other_forms_of_answers():
    model = quick(LogisticRegression(), cs.CandidateEM([0, 1, 2]))
    expected = clone(model).fit(X, ANSWERS)
    for y in (ANSWERS.to_sparse(), ANSWERS.to_column(), list(ANSWERS)):
        model.fit(sparse.coo_array(X), y)
        np.testing.assert_allclose(model.label_proba_, expected.label_proba_, atol=1e-6)
        assert model.score(X, y) == pytest.approx(expected.score(X, ANSWERS))
    assert expected.score(X, ANSWERS.to_sparse()) == expected.score(X, ANSWERS)
    texts = [["red fox", "old dog", "shy cat"][code] for code in TRUTH]
    words = ANSWERS.rename_classes({0: "fox", 1: "dog", 2: "cat"})
    reader = quick(make_pipeline(CountVectorizer(), LogisticRegression())).fit(texts, words)
    assert reader.predict(["cat", "fox"]).tolist() == ["cat", "fox"]
    assert reader.estimator_.predict(["dog"]).tolist() == ["dog"]


SHUFFLED = pd.DataFrame(X, columns=["a", "b", "c"]).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "frame",
    [
        SHUFFLED,
        SHUFFLED.rename(str),
        SHUFFLED.reset_index(names="item"),
        pl.DataFrame(SHUFFLED.reset_index(names="item").to_dict("list")),
    ],
)
def test_frames_are_matched_by_id(frame):
    expected, model = quick().fit(X, NAMED), quick().fit(frame, NAMED)
    np.testing.assert_allclose(model.label_proba_, expected.label_proba_)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    together = expected.predict_proba(X, NAMED)[SHUFFLED.index]
    np.testing.assert_allclose(model.predict_proba(frame, NAMED), together)
    assert model.score(frame, NAMED) == pytest.approx(expected.score(X, NAMED))
    assert model.score(frame, dict(enumerate(TRUTH))) == expected.score(X, TRUTH)


@pytest.mark.parametrize(
    ("model", "features", "message"),
    [
        (quick(), SHUFFLED.drop(7), r"Answers without features \(1\): 7"),
        (quick(), SHUFFLED.rename({7: 900}), r"Features without answers \(1\): 900"),
        (quick(), pd.concat([SHUFFLED, SHUFFLED.loc[[7]]]), r"given twice \(1\): 7"),
        (quick(), X[1:], "299 rows of features for 300 items"),
        (quick(), ANSWERS, "features first"),
        (quick(LinearRegression()), X, "classifier"),
        (quick(None, cs.BMMB), X, "an aggregator"),
        (quick(ClassifierChain(GaussianNB()), cs.IBCC()), X, "BMMB"),
        (quick().set_params(cv=1), X, "cv of"),
    ],
)
def test_mistakes_are_named(model, features, message):
    with pytest.raises(ValueError, match=message):
        model.fit(features, ANSWERS)
    assert not hasattr(model, "classes_")


def test_gold_is_kept_and_a_class_may_be_unused():
    model = quick(None, cs.CandidateEM([3, 2, 1, 0])).fit(X, ANSWERS, gold={0: 3})
    assert model.labels_[0] == 3
    assert model.predict_proba(X).shape == (300, 4)
    assert model.score(X, [None, *TRUTH[1:]]) > 0.9


@pytest.mark.parametrize("routing", [False, True])
def test_searches_split_the_answers(routing):
    pipeline = make_pipeline(StandardScaler(), quick())
    grid = {"crowdclassifier__estimator": [DummyClassifier(), GaussianNB()]}
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, NAMED)
        scores = cross_val_score(quick(), SHUFFLED.sort_index(), NAMED.to_column(), cv=KFold(2))
    assert search.best_index_ == 1
    assert search.score(X, TRUTH) > 0.9
    assert scores.mean() == pytest.approx(search.best_score_, abs=0.02)


def test_a_classifier_that_can_only_predict():
    class Nearest(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_ = np.unique(y)
            self.centres_ = np.array([X[y == value].mean(axis=0) for value in self.classes_])
            return self

        def predict(self, X):
            return self.classes_[((X[:, None] - self.centres_) ** 2).sum(axis=2).argmin(axis=1)]

    model = quick(Nearest()).fit(X, ANSWERS)
    assert model.score(X, TRUTH) > 0.95
    assert 0.8 < model.predict_proba(X).max() < 1


def test_soft_labels_become_weighted_rows():
    items, names, weights = _class_rows(
        np.array([[0.74, 0.25, 0.01], [0, 0, 1]]), np.array(list("abc"))
    )
    assert (items.tolist(), names.tolist()) == ([0, 0, 1], ["a", "b", "c"])
    np.testing.assert_allclose(weights, [74 / 99, 25 / 99, 1])
    items, sets, weights = _set_rows(np.array([[0.8, 0.4], [0.0, 1.0]]))
    assert (items.tolist(), sets.tolist()) == ([0, 0, 0, 1], [[1, 1], [1, 0], [0, 0], [0, 1]])
    np.testing.assert_allclose(weights, [0.4, 0.4, 0.2, 1])


@pytest.mark.filterwarnings("error")
def test_a_wrapper_gets_one_row_per_item_if_its_classifier_takes_no_weights():
    wrapper = CalibratedClassifierCV(KNeighborsClassifier(15), ensemble=False)
    (calibrated,) = quick(wrapper).fit(X, ANSWERS).estimator_.calibrated_classifiers_
    assert calibrated.estimator.n_samples_fit_ == len(X)


def test_precomputed_distances_are_refused():
    with pytest.raises(ValueError, match="features, not a precomputed"):
        quick(KNeighborsClassifier(metric="precomputed")).fit(abs(X @ X.T), ANSWERS)


@pytest.mark.parametrize(
    ("n_items", "shuffled", "warns"), [(100, True, True), (100, False, False), (99, True, False)]
)
def test_features_that_predict_nothing_get_a_warning(n_items, shuffled, warns, recwarn):
    rows = np.random.default_rng(0).permutation(n_items) if shuffled else np.arange(n_items)
    quick().fit(X[rows], ANSWERS[:n_items])
    assert sum("features predict nothing" in str(each.message) for each in recwarn) == warns
