import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import crowdsets as cs

ESTIMATORS = [
    cs.CandidateVoting(),
    cs.ApprovalVoting(),
    cs.MajorityVoting(),
    cs.CandidateEM(),
    cs.CandidateEM.from_paper(n_init=2),
    cs.IBCC(),
    cs.BNC(),
    cs.BMMB(),
    cs.BMMB.from_paper(n_components=2),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)
