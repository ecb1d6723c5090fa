"""`compare`, and paired differences."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import crowdsets as cs
from tests.gold.crowds import accuracy, drawn, panel, shy_readers
from tests.helpers import answers

PAIRED = ["difference", "difference_low", "difference_high"]


def test_each_row_is_the_plain_count():
    X, truth = panel([0.6, 0.9, 0.55, 0.8, 0.75], shares=[1 / 3] * 3)
    model, (gold, rest) = cs.CandidateEM().fit(X), drawn(X, truth, 300)
    table, own = model.compare(X, gold), accuracy(model, X, truth, ~rest)
    alone = (X._answers.tick.reshape(-1, 5) == truth[:, None])[~rest].mean(axis=0)
    np.testing.assert_allclose(table.loc["annotator", "estimate"].loc[range(5)], alone)
    np.testing.assert_allclose(table["difference"], table["estimate"] - own, atol=1e-12)
    overall = model.evaluate(X, gold).iloc[0]
    assert table.loc["vote", "estimate"].item() == overall["vote"]
    assert table.loc["vote", "difference_high"].item() == pytest.approx(-overall["difference_low"])
    best = table.loc["best"]
    assert best["annotators"].map(set).to_dict() == {1: {1}, 3: {1, 3, 4}}
    assert best["answers_saved"].tolist() == [6000, 3000]


def test_several_labels_are_measured_by_micro_f1():
    X, truth = shy_readers(300)
    table = cs.BMMB().fit(X).compare(X, truth)
    for who in X.annotator_ids:
        own = X.select(annotators=[who])
        expected = f1_score(truth, cs.MajorityVoting().fit(own).predict(own), average="micro")
        assert table.loc[("annotator", who), "estimate"] == pytest.approx(expected)


def test_several_ticks_are_right_by_their_share_and_few_answers_are_not_listed():
    X = answers(
        "; ".join(f"i{n}: A{{x,y}} {'B' if n < 9 else f'C{n}'}{{{'xy'[n % 2]}}}" for n in range(20))
    )
    table = cs.CandidateEM().fit(X).compare(X, list("xy" * 10))
    assert table.index.tolist() == [("model", "CandidateEM"), ("vote", "vote"), ("annotator", "A")]
    assert table.loc[("annotator", "A"), ["estimate", "n_items"]].tolist() == [0.5, 20]


def test_the_choice_of_the_best_does_not_flatter_them():
    X, truth = panel([0.7] * 30, 400)
    model = cs.ApprovalVoting().fit(X)
    tables = pd.concat(model.compare(X, drawn(X, truth, 50, seed)[0]) for seed in range(12))
    luckiest = tables.loc["annotator", "estimate"].to_numpy()[::30].mean()
    assert luckiest > 0.8
    assert tables.query("kind == 'best' and name == 1")["estimate"].mean() < 0.75


def test_the_paired_interval_is_bonett_and_prices_and_holds():
    X, truth = panel([0.95, 0.6, 0.6, 0.6, 0.6])
    model, vote = cs.CandidateEM().fit(X), cs.ApprovalVoting().fit(X)
    gain = 1.0 * (model.predict(X) == truth) - (vote.predict(X) == truth)
    held = []
    for gold, rest in (drawn(X, truth, seed=seed) for seed in range(60)):
        difference, low, high = model.evaluate(X, gold)[PAIRED].iloc[0]
        reach = 1.959964 * np.sqrt(100 * gain[~rest].var() + 2) / 100
        assert [difference, high - low] == pytest.approx([gain[~rest].mean(), 2 * reach])
        held.append(low <= gain.mean() <= high)
    assert np.mean(held) >= 0.9
