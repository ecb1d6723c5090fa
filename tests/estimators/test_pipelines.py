"""Every aggregator in scikit-learn's pipelines, searches and output formats."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import crowdsets as cs
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from crowdsets.metrics import gold_scorer
from tests.helpers import answers

ONE = make_candidate_crowd(60, 6, 3, skill=((0.8, 1), (0, 0.2)), random_state=0)
SEVERAL = make_multilabel_crowd(60, 6, 3, ratio=(1, 0, 0), random_state=0)
ONE_CLASS = [cs.CandidateVoting, cs.ApprovalVoting, cs.CandidateEM, cs.IBCC]
ALL = [*ONE_CLASS, cs.MajorityVoting, cs.BNC, cs.BMMB, cs.PowersetIBCC, cs.PairwiseIBCC]


@pytest.fixture(params=ALL)
def case(request):
    crowd = ONE if request.param in ONE_CLASS else SEVERAL
    return request.param(classes=[0, 1, 2]), crowd.answers, crowd.truth


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


def tree():
    return DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("form", [lambda a: a, cs.Annotations.to_sparse], ids=["ids", "sparse"])
@pytest.mark.usefixtures("routing")
def test_first_step_last_step_and_searches(case, form):
    model, given, truth = case
    X = form(given)
    first = cross_val_score(
        make_pipeline(model, tree()), X, truth, cv=KFold(2), error_score="raise"
    )
    assert first.mean() > 0.8
    last = make_pipeline(FunctionTransformer(), model)
    name = f"{last.steps[-1][0]}__classes"
    search = GridSearchCV(last, {name: [[0, 1, 2]]}, cv=2, error_score="raise").fit(X)
    halves = given[:30], given[30:]
    by_hand = [clone(model).fit(a).score(b) for a, b in (halves, halves[::-1])]
    assert search.best_score_ == pytest.approx(np.mean(by_hand))
    np.testing.assert_array_equal(search.predict(X), model.fit_predict(given))
    assert gold_scorer()(search, X, truth) > 0.8


@pytest.mark.usefixtures("routing")
def test_beside_features(case):
    model, given, truth = case
    frame = given.to_column().to_frame().assign(size=np.arange(60.0))
    steps = [("crowd", model, "answers"), ("scale", StandardScaler(), ["size"])]
    columns = ColumnTransformer(steps).set_output(transform="pandas")
    pipeline = make_pipeline(columns, tree())
    assert cross_val_score(pipeline, frame, truth, cv=KFold(2), error_score="raise").mean() > 0.8
    table = columns.fit_transform(frame[::-1])
    assert table.columns.tolist() == ["crowd__0", "crowd__1", "crowd__2", "scale__size"]
    assert table.index.tolist() == list(range(60))[::-1]


def test_clone_pickle_and_output_formats(case):
    model, given, _ = case
    named = cs.Annotations.from_column(given.to_column().rename(lambda item: f"i{item}"))[::-1]
    proba = model.fit_transform(named)
    assert not hasattr(clone(model), "classes_")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).transform(named), proba)
    expected = pd.DataFrame(proba, pd.Index(named.item_ids, name="item"), ["0", "1", "2"])
    as_pandas = clone(model).set_output(transform="pandas")
    tables = [as_pandas.fit_transform(named), as_pandas.transform(named.to_column())]
    with config_context(transform_output="pandas"):
        tables += [model.transform(named), model.transform(list(named))]
    for table in tables:
        pd.testing.assert_frame_equal(table, expected, check_column_type=False)
    assert isinstance(as_pandas.predict_proba(named), np.ndarray)
    table = model.set_output(transform="polars").transform(named)
    assert table.equals(pl.DataFrame(proba, ["0", "1", "2"]))


def test_gold_cannot_inflate_a_cross_validated_score(case):
    """The truth is a coin toss that the answers know nothing of, so chance is the honest score."""
    model, given, truth = case
    unrelated = np.random.default_rng(0).permutation(truth)
    chance = np.mean([np.array_equal(a, b) for a in truth for b in truth])
    folds = KFold(3, shuffle=True, random_state=0)
    for estimator in (model, make_pipeline(model, tree())):
        scores = cross_val_score(estimator, given, unrelated, cv=folds, scoring=gold_scorer())
        assert scores.mean() < chance + 0.2
    seen = model.fit_transform(given, unrelated)
    np.testing.assert_array_equal(model.labels_, unrelated)
    np.testing.assert_array_equal(seen, model.transform(given))
    assert np.mean([*map(np.array_equal, model.predict(given), unrelated)]) < chance + 0.35


def test_items_with_equal_answers_get_equal_features_whatever_their_gold():
    twins = answers("i: A{cat} B{dog}; j: A{cat} B{dog}; k: A{cat} B{cat}")
    proba = cs.CandidateEM().fit_transform(twins, ["cat", "dog", None])
    np.testing.assert_array_equal(proba[0], proba[1])


@pytest.mark.parametrize("classes", [None, ["cat", "dog", "fox", "owl"]])
@pytest.mark.filterwarnings("ignore:Ticks of 'owl'", "ignore:y holds 'fox'")
def test_folds_may_lack_a_class_or_an_annotator(classes):
    common = "; ".join(f"c{i}: A{{cat}} B{{cat}}; d{i}: A{{dog}} B{{dog}}" for i in range(5))
    frame = answers(common + "; f: A{dog}; o: A{owl} Z{owl,cat}").to_column().to_frame()
    truth = pd.Series(["cat", "dog"] * 5 + ["fox", "owl"], frame.index)
    columns = ColumnTransformer([("crowd", cs.CandidateEM(classes), ["answers"])])
    pipeline = make_pipeline(columns, tree())
    scores = cross_val_score(pipeline, frame, truth, cv=KFold(12), error_score="raise")
    assert scores.tolist() == [1] * 10 + [0, 0]


def test_a_target_that_is_no_gold_needs_a_frozen_aggregator():
    price = ONE.truth * 10.5 + 0.25
    with pytest.raises(ValueError, match="FrozenEstimator"):
        make_pipeline(cs.CandidateEM(), DecisionTreeRegressor()).fit(ONE.answers, price)
    frozen = FrozenEstimator(cs.CandidateEM().fit(ONE.answers))
    pipeline = make_pipeline(frozen, DecisionTreeRegressor()).fit(ONE.answers, price)
    assert pipeline.score(ONE.answers, price) > 0.9


def test_routed_weights_reach_the_score():
    weights = (np.arange(60) < 20).astype(float)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(cs.CandidateEM().set_score_request(sample_weight=True))
        score = pipeline.fit(ONE.answers).score(ONE.answers, sample_weight=weights)
    assert score == pytest.approx(pipeline[-1].score(ONE.answers[:20]))
