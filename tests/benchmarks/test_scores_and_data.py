import numpy as np
import pytest
from sklearn.metrics import f1_score

from benchmarks import data, scores
from crowdsets.datasets import make_candidate_crowd


def test_one_class_scores_by_hand():
    proba = np.array([[0.5, 0.5, 0], [0.95, 0.05, 0], [1, 0, 0]])
    result = scores.score(np.array([1, 0, 2]), proba)
    assert result.quality == pytest.approx(1.5 / 3)
    assert result.log_loss == pytest.approx(-np.log(0.5 * 0.95 * 1e-6) / 3)
    assert result.calibration_error == pytest.approx((0 + 0.95) / 3)


def test_multilabel_scores_by_hand():
    truth, proba = np.array([[1, 0], [1, 1]]), np.array([[0.5, 0.25], [0.75, 0.75]])
    result = scores.score(truth, proba)
    assert result.quality == pytest.approx(f1_score(truth, proba > 0.5, average="micro"))
    assert result.log_loss == pytest.approx(-np.log(0.5 * 0.75**3) / 4)
    assert result.calibration_error == pytest.approx((0.5 + 0.25 + 0.5) / 4)


def test_targets_are_met_on_their_own_side(capsys):
    scores.print_targets([scores.Target("a", 1, 2), scores.Target("b", 1, 2, at_most=True)])
    assert "| a | 1 | ≥ 2 | **missed** |\n| b | 1 | ≤ 2 | met |" in capsys.readouterr().out


def test_smaller_versions_keep_truth_and_items_aligned():
    task = data.simulated("", make_candidate_crowd(200, 20, answers_per_item=4, random_state=0))
    thinned = data.thin(task, 3, seed=0).answers._answers
    assert (np.diff(thinned.item_ptr) == 3).all()
    subset = data.annotator_subset(task, 2, seed=0)
    assert len(np.unique(subset.answers._answers.annotator)) == 2
    assert len(subset.answers) < 200
    assert (subset.truth == task.truth[subset.answers.item_ids]).all()


@pytest.mark.parametrize(("name", "quality"), [("cifar10s_possible", 0.856), ("sonyc_fine", 0.502)])
def test_real_sets_give_the_known_score_of_voting(shared, name, quality):
    task = data.load(name)
    answers = task.answers._answers
    votes = np.add.reduceat(answers.tick_matrix().toarray(), answers.item_ptr[:-1])
    shares = votes / np.diff(answers.item_ptr)[:, None]
    result = scores.score(task.truth[task.known], shares[task.known])
    assert result.quality == pytest.approx(quality, abs=5e-4)
