"""Fits on a cluster against the same fits in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from crowdsets import (
    BMMB,
    BNC,
    IBCC,
    Annotations,
    ApprovalVoting,
    CandidateEM,
    CandidateVoting,
    MajorityVoting,
    PowersetIBCC,
)
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.distributed.helpers import assert_same_fit, cut, dd, in_order, shuffled_rows

distributed = pytest.importorskip("crowdsets.distributed")

CROWD = make_candidate_crowd(300, 12, 4, answers_per_item=5, random_state=0)
ROWS = shuffled_rows(CROWD)
ANSWERS = Annotations.from_long(ROWS)
QUICK = {"tol": 1e-3}


@pytest.fixture(scope="module")
def X(client):
    return distributed.from_long(cut(ROWS, 0, 700, 700, 1400), client=client)


@pytest.fixture(scope="module")
def fitted(X):
    return CandidateEM().fit(X)


@pytest.mark.parametrize(
    "model",
    [
        CandidateVoting(),
        ApprovalVoting(classes=["c3", "unused", "c2", "c1", "c0"]),
        MajorityVoting(),
        IBCC(),
        BNC(**QUICK),
        CandidateEM.from_paper(n_init=3, random_state=0),
        BNC.from_paper(n_init=2, init="random", random_state=0, **QUICK),
        BMMB.from_paper(random_state=0, **QUICK),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_fit_equals_the_fit_in_memory(X, model):
    fitted, reference = clone(model).fit(X), clone(model).fit(ANSWERS)
    assert_same_fit(fitted, X, reference, ANSWERS)
    assert fitted.score(X) == pytest.approx(reference.score(ANSWERS), abs=1e-9)


def test_attributes_reports_and_score_equal_those_in_memory(X, fitted):
    reference = CandidateEM().fit(ANSWERS)
    assert_same_fit(fitted, X, reference, ANSWERS)
    np.testing.assert_allclose(fitted.lower_bounds_, reference.lower_bounds_)
    pd.testing.assert_frame_equal(fitted.annotator_report(), reference.annotator_report())
    assert fitted.score(X) == pytest.approx(reference.score(ANSWERS), abs=1e-9)


def test_above_the_sample_bound_the_driver_gets_only_a_sample(client, monkeypatch):
    from crowdsets._engine.blocks import Block

    crowd = make_multilabel_crowd(50_000, 40, 4, answers_per_item=5, random_state=0)
    rows = shuffled_rows(crowd)
    answers, X = Annotations.from_long(rows), distributed.from_long(cut(rows, 100, 31_000))
    gold = {f"photo {i}": [f"c{k}" for k in np.flatnonzero(crowd.truth[i])] for i in range(90)}
    reference = BMMB(**QUICK).fit(answers, gold)

    received, join = [], Block.concat

    def counting_join(blocks):
        received.append(sum(block.answers.n_answers for block in blocks))
        return join(blocks)

    monkeypatch.setattr(Block, "concat", counting_join)
    assert_same_fit(BMMB(**QUICK).fit(X, gold), X, reference, answers)
    assert 0 < max(received) < 0.75 * answers.n_answers


def test_random_starts_ignore_the_partitioning(client):
    model = CandidateEM.from_paper(n_init=1, tol=1e9, random_state=1)  # the start still shows
    X = distributed.from_long(cut(ROWS[::-1], 500), npartitions=19)
    assert X.npartitions == 19
    assert_same_fit(clone(model).fit(X), X, clone(model).fit(ANSWERS), ANSWERS)


def test_gold_is_matched_by_id_and_kept_in_the_labels_only(X):
    gold = {f"photo {i}": f"c{CROWD.truth[i]}" for i in range(40)}
    gold |= {"Photo 41": f"c{(CROWD.truth[41] + 1) % 4}", "photo 42": None}
    model = CandidateEM().fit(X, gold)
    assert_same_fit(model, X, CandidateEM().fit(ANSWERS, gold), ANSWERS)
    assert model.labels_.compute()["photo 41"] == gold["Photo 41"]
    assert model.predict(X).compute()["photo 41"] == f"c{CROWD.truth[41]}"
    by_series = CandidateVoting().fit(X, pd.Series(gold))
    assert by_series.labels_.compute()["photo 41"] == gold["Photo 41"]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ({"photo 0": "c0", "nowhere": "c1"}, "1 items that X does not have: 'nowhere'"),
        ({"photo 0": "c0", "PHOTO 0": "c1"}, "twice"),
        ({"photo 0": "owl"}, "'owl'"),
        (["c0"] * 300, "no order"),
        (pd.Series(["c0"] * 300), "no order"),
    ],
)
def test_bad_gold_is_refused(X, y, message):
    with pytest.raises(ValueError, match=message):
        CandidateVoting().fit(X, y)


def test_a_plain_frame_may_hold_new_items_new_annotators_and_fewer_classes(fitted):
    rows = pd.DataFrame(
        {"item": [7, 8, 7, 9], "annotator": [3, 99, 99, 0], "labels": ["c3", "c1|c3", "c1", ""]}
    )
    frame, answers = dd.from_pandas(rows, npartitions=2), Annotations.from_long(rows)
    proba = fitted.predict_proba(frame)
    assert isinstance(proba, dd.DataFrame)
    assert (proba.index.name, list(proba.columns)) == ("item", ["c0", "c1", "c2", "c3"])
    np.testing.assert_allclose(in_order(proba, answers), fitted.predict_proba(answers))
    labels = fitted.predict(distributed.from_long(frame))
    assert isinstance(labels, dd.Series)
    assert in_order(labels, answers).tolist() == fitted.predict(answers).tolist()


def test_a_class_that_the_fit_lacks_is_refused_before_anything_is_computed(fitted):
    rows = pd.DataFrame({"item": [1], "annotator": [1], "labels": ["owl"]})
    with pytest.raises(ValueError, match="'owl'"):
        fitted.predict(distributed.from_long(cut(rows)))


def test_a_pickle_leaves_the_cluster_behind(fitted):
    saved = pickle.dumps(fitted)
    assert b"dask" not in saved
    assert b"distributed" not in saved
    loaded = pickle.loads(saved)
    np.testing.assert_array_equal(loaded.predict_proba(ANSWERS), fitted.predict_proba(ANSWERS))
    assert hasattr(fitted, "labels_")


def test_what_needs_memory_says_so(X, fitted):
    with pytest.raises(ValueError, match="Use BMMB"):
        PowersetIBCC().fit(X)
    with pytest.raises(ValueError, match="Call predict_proba"):
        CandidateVoting().set_output(transform="pandas").fit_transform(X)
    with pytest.raises(ValueError, match="sample_weight"):
        fitted.score(X, sample_weight=np.ones(300))
