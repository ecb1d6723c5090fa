import numpy as np
import pytest
from sklearn.metrics import f1_score

from benchmarks import data, scores
from benchmarks.comparison import Comparison, vote
from crowdsets.datasets import make_candidate_crowd


def test_one_class_scores_by_hand():
    proba = np.array([[0.5, 0.5, 0], [0.95, 0.05, 0], [1, 0, 0]])
    result = scores.score(np.array([1, 0, 2]), proba)
    assert result.quality == pytest.approx(1.5 / 3)
    assert result.log_loss == pytest.approx(-np.log(0.5 * 0.95 * 1e-6) / 3)
    assert result.calibration_error == pytest.approx((0 + 0.95) / 3)
    assert result.overconfidence == pytest.approx((0.5 + 0.95 + 1 - 1.5) / 3)


def test_multilabel_scores_by_hand():
    truth, proba = np.array([[1, 0], [1, 1]]), np.array([[0.5, 0.25], [0.75, 0.75]])
    result = scores.score(truth, proba)
    assert result.quality == pytest.approx(f1_score(truth, proba > 0.5, average="micro"))
    assert result.log_loss == pytest.approx(-np.log(0.5 * 0.75**3) / 4)
    assert result.calibration_error == pytest.approx((0.5 + 0.25 + 0.5) / 4)
    assert result.overconfidence == pytest.approx((0.5 + 3 * 0.75 - 3.5) / 4)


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


@pytest.mark.parametrize(
    ("name", "quality", "log_loss"),
    [
        ("rafdb_apis", 0.728, 0.91),
        ("igakuqa_llms", 0.683, 0.31),
        ("crowdtruth_times", 0.693, 0.21),
        ("sp_voting", 0.385, 1.40),
        ("credal_dog7", 0.553, 1.20),
        ("discogem_wiki", 0.264, 0.13),
    ],
)
def test_real_sets_give_the_known_scores_of_voting(shared, name, quality, log_loss):
    result = Comparison(predict=vote).run(data.load(name))["voting"]
    assert result.quality == pytest.approx(quality, abs=5e-4)
    assert result.log_loss == pytest.approx(log_loss, abs=0.006)


def test_every_set_with_truth_is_in_the_index(shared):
    folders = (path.parent for path in data.DATA.glob("*/*/annotations.csv.gz"))
    with_truth = [folder.name for folder in folders if len(data.load_truth(folder.name))]
    assert sorted(data.index().index) == sorted(with_truth)


def test_thinning_keeps_offers_and_confidences(shared):
    assert data.thin(data.load("crowdtruth_times"), 2, seed=0).answers.has_offers
    assert data.thin(data.load("rafdb_apis"), 2, seed=0).answers.has_confidence
