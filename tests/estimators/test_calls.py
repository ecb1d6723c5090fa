"""Stop rules, priors, gold and threads mean the same in every call."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import crowdsets as cs
from crowdsets.datasets import make_candidate_crowd

TWO_CLASSES = make_candidate_crowd(250, 6, 2, random_state=0).answers
NAMES = ["auto", "rates", "choice", "rates+confusion", "choice+confusion", "subtypes"]
MODELS = [
    *(cs.CandidateEM(annotator_model=name) for name in NAMES),
    *(cs.BMMB(annotator_model=name) for name in ["auto", "two_rates", "symmetric"]),
    *(make() for make in [cs.IBCC, cs.PowersetIBCC, cs.PairwiseIBCC, cs.BMMB.from_paper]),
    cs.IBCC(prior=(4, 1), inference="variational"),
]


@pytest.mark.parametrize("stop", ["objective", "relative", "rates"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_each_stop_rule_works_with_each_model(model, stop):
    loose = clone(model).set_params(stop=stop, tol=1e9, random_state=0).fit(TWO_CLASSES)
    assert loose.converged_
    assert loose.n_iter_ == 2
    tight = clone(loose).set_params(tol=1e-10, max_iter=3000).fit(TWO_CLASSES)
    assert tight.converged_
    assert tight.lower_bounds_[-1] == pytest.approx(tight.lower_bounds_[-2], abs=1e-3)


def test_a_prior_without_a_mode_is_refused_and_otherwise_used():
    with pytest.raises(ValueError, match="inference='variational'"):
        cs.IBCC(prior=(0.9, 0.1)).fit(TWO_CLASSES)
    weak, flat = (
        cs.IBCC(prior=prior, inference="variational").fit(TWO_CLASSES[:10]).confusion_matrices_
        for prior in [(0.9, 0.1), "flat"]
    )
    assert np.abs(weak - flat).max() > 0.05


def test_fit_and_the_reports_read_gold_alike():
    A, y = np.array([[0, 0], [1, 1], [2, 2.0]]), pd.Series([1, 2, 0], index=[2, 0, 1])
    model = cs.CandidateEM().fit(A, y)
    assert model.labels_.tolist() == [1, 2, 0]
    assert model.item_report(A, y).sort_index()["label"].tolist() == [1, 2, 0]


@pytest.mark.parametrize("make", [cs.CandidateEM, cs.BMMB, cs.PowersetIBCC, cs.CandidateVoting])
def test_a_pickle_holds_no_answers(make):
    assert b"item_ptr" not in pickle.dumps(make().fit(TWO_CLASSES))


def test_calls_on_several_threads_leave_the_callers_blas_setting():
    model = cs.CandidateEM().fit(TWO_CLASSES)
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(6) as pool:
        before = threadpool_info()
        list(pool.map(model.predict_proba, [TWO_CLASSES] * 60))
        assert threadpool_info() == before


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_warning_of_no_convergence_names_the_callers_line(method):
    with pytest.warns(ConvergenceWarning) as caught:
        getattr(cs.CandidateEM(max_iter=1), method)(TWO_CLASSES)
    assert caught[0].filename == __file__
