from functools import partial

import numpy as np
import pytest

from benchmarks import crowds, quality
from benchmarks.comparison import Comparison, vote

VOTING = Comparison(predict=vote)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (crowds.teams, 0.9**3 + 3 * 0.9**2 * 0.1),
        (crowds.rules, 0.92),
        (crowds.copies, 0.851),
        (crowds.own_thresholds, 0.869),
        (crowds.label_teams, 0.956),
        (partial(crowds.label_teams, thrice=0.1), 0.871),
        (crowds.label_questions, 0.946),
    ],
)
def test_the_vote_scores_what_it_is_known_to(make, expected):
    result = VOTING.mean(make(seed=seed) for seed in range(5))
    assert result["ours"].quality == pytest.approx(expected, abs=0.02)


def test_the_vote_to_beat_counts_copies_once():
    task = crowds.copies(n_copies=4)
    assert (len(task.answers.annotator_ids), len(task.copies_once.annotator_ids)) == (7, 4)
    result = VOTING.run(task)
    assert result["ours"].quality < 0.65 < 0.85 < result["voting"].quality


def test_growing_crowds_keep_what_they_had():
    small, large = (crowds.own_thresholds(n).answers for n in (20, 21))
    np.testing.assert_array_equal(vote(small, True), vote(large, True)[:20])
    fewer, more = (crowds.few_double_ticks(50, n).answers.to_long()["labels"] for n in (9, 10))
    assert sorted(len(set(a) ^ set(b)) for a, b in zip(fewer, more, strict=True))[-2:] == [0, 1]


def test_questions_and_options_reach_the_answers():
    assert not crowds.label_questions(30).answers._answers.offers.closed.any()
    options = crowds.label_options(30)
    assert options.answers._answers.offers.closed.all()
    assert ((vote(options.answers, True) > 0).sum(axis=1) == 5).all()


def test_the_benchmark_reports_a_model_that_is_sure_and_wrong(shared):
    def contrary(answers, multilabel):
        return 1.0 * (vote(answers, multilabel) < 0.5)

    table = quality.real_table(["football"], {"contrary": contrary}).droplevel([0, 1, 2])
    assert table.loc["vote", "shortfall"] == 0
    assert (table.loc["contrary", ["too_sure", "shortfall"]] > 0.3).all()
