"""`IBCC` against Dawid and Skene's EM: as plain loops, and as crowd-kit has it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from crowdsets import IBCC, Annotations
from crowdsets.datasets import make_candidate_crowd
from tests.papers import plain

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def rows_of(answers):
    arrays = answers._answers
    return [
        (i, a, {c}) for i, a, c in zip(arrays.items(), arrays.annotator, arrays.tick, strict=True)
    ]


def flat(answers, n_iter):
    return IBCC(prior="flat", calibrate=False, max_iter=n_iter, tol=0).fit(answers)


@pytest.fixture(scope="module")
def patients(shared):
    table = pd.read_csv(shared / "data/single/dawid_skene_1979/annotations.csv.gz", dtype=str)
    return Annotations.from_long(table)


@pytest.mark.parametrize("n_iter", [1, 4])
@pytest.mark.parametrize(
    ("params", "pseudo"),
    [
        ({"prior": "flat"}, 0),
        ({"prior": (4, 2)}, 1 + 2 * np.eye(3)),
        ({"prior": (4, 1), "inference": "variational"}, 1 + 3 * np.eye(3)),
    ],
)
def test_updates_equal_plain_loops(params, pseudo, n_iter):
    crowd = make_candidate_crowd(60, 6, 3, single_label=True, answers_per_item=4, random_state=0)
    rows = rows_of(crowd.answers)
    model = IBCC(calibrate=False, max_iter=n_iter, tol=0, **params).fit(crowd.answers)
    start = plain.candidate_vote(rows, 3)
    matrices, q = plain.dawid_skene(rows, start, n_iter, pseudo, "inference" in params)
    assert_allclose(model.confusion_matrices_, matrices, atol=1e-4)
    assert_allclose(model.predict_proba(crowd.answers), q, atol=1e-4)


def test_the_1979_patients_equal_plain_loops(patients):
    rows = rows_of(patients)
    _, q = plain.dawid_skene(rows, plain.candidate_vote(rows, 4), 60)
    assert_allclose(flat(patients, 60).predict_proba(patients), q, atol=1e-3)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_the_1979_patients_equal_crowd_kit(patients):
    pytest.importorskip("crowdkit")
    from benchmarks.peers import DawidSkene, row_per_tick

    peer = DawidSkene(n_iter=60, tol=-np.inf).fit(row_per_tick(patients))
    expected = peer.probas_.sort_index().sort_index(axis=1)
    assert_allclose(flat(patients, 60).predict_proba(patients), expected, atol=1e-3)
