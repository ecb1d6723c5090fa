"""`score` is the log of a probability, on one scale for all aggregators of a kind."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import crowdsets as cs
from benchmarks import data
from crowdsets.datasets import make_candidate_crowd

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PLAIN_ONLY = [cs.IBCC(), cs.IBCC(prior="flat"), cs.PowersetIBCC(), cs.PairwiseIBCC.from_paper()]
AGGREGATORS = [
    cs.CandidateEM(),
    cs.CandidateEM(annotator_model="choice"),
    cs.CandidateEM(annotator_model="rates+confusion"),
    cs.CandidateEM.from_paper(n_init=1),
    cs.CandidateVoting(),
    cs.ApprovalVoting(),
    cs.BMMB(2),
    cs.BNC.from_paper(),
    cs.MajorityVoting(),
]


def total_probability(model, who, others, shown):
    """Of all answers that `who` could give on an item, beside the answers of `others`."""
    total = 0
    for ticks in (list(c) for k in range(len(shown) + 1) for c in combinations(shown, k)):
        rows = [(who, ticks), *others]
        columns = {"item": [0] * len(rows), "annotator": [a for a, _ in rows]}
        columns |= {"labels": [labels for _, labels in rows], "offered": [shown] * len(rows)}
        total += np.exp(
            len(rows) * model.score(cs.Annotations.from_long(columns, classes=range(4)))
        )
    return total


@pytest.mark.parametrize("single_label", [True, False])
@pytest.mark.parametrize("model", AGGREGATORS + PLAIN_ONLY, ids=repr)
def test_the_probabilities_of_all_answers_sum_to_one(model, single_label):
    model.fit(make_candidate_crowd(150, 5, 4, single_label=single_label, random_state=0).answers)
    for who in (2, 99):
        assert total_probability(model, who, [], [0, 1, 2, 3]) == pytest.approx(1)
        if model not in PLAIN_ONLY:
            assert total_probability(model, who, [], [0, 3, 1]) == pytest.approx(1)
            assert total_probability(model, who, [], [2]) == pytest.approx(1)


def test_the_score_of_known_rates_by_hand():
    model = cs.CandidateEM.from_rates([0.8, 0.6], [0.1, 0.3], classes=["cat", "dog"])
    X = cs.Annotations.from_long(
        {"item": [1, 1], "annotator": [0, 1], "labels": ["cat", "cat|dog"]}
    )
    first, second = np.array([0.8 * 0.9, 0.2 * 0.1]), np.array([0.6 * 0.3, 0.6 * 0.3])
    expected = np.log([first @ second / second.sum(), first @ second / first.sum()]).mean()
    assert model.score(X) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["cifar10s_possible", "web"])
def test_a_search_prefers_the_model_with_better_labels(shared, name):
    X = data.load(name).answers
    default, flat = (cross_val_score(m, X, cv=3).mean() for m in (cs.CandidateEM(), PLAIN_ONLY[1]))
    assert default > flat
