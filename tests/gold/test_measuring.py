"""`evaluate` and `prevalence`."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import crowdsets as cs
from crowdsets.datasets import make_candidate_crowd
from tests.gold.crowds import accuracy, drawn, gold_of, harsh_judges, panel, shy_readers

JUDGES, GRADES = harsh_judges()
READERS, FINDINGS = shy_readers()


def test_the_figures_of_one_class_are_those_of_scikit_learn():
    model, (gold, rest) = cs.CandidateEM().fit(JUDGES), drawn(JUDGES, GRADES, 300)
    table, true = model.evaluate(JUDGES, gold, confidence=0.9), GRADES[~rest]
    for column, said in (("estimate", model), ("vote", cs.ApprovalVoting().fit(JUDGES))):
        said = said.predict(JUDGES)[~rest]
        by_class = metrics.precision_recall_fscore_support(true, said, zero_division=np.nan)[:3]
        expected = [metrics.accuracy_score(true, said), *np.transpose(by_class).ravel()]
        np.testing.assert_allclose(table[column], expected)
    interval = binomtest(int((said == true).sum()), 300).proportion_ci(0.9)
    np.testing.assert_allclose(table[["vote_low", "vote_high"]].iloc[0], interval, atol=1e-9)
    assert table.loc[(3, "recall"), "n_true"] == (true == 3).sum()


def test_a_label_that_is_nearly_lost_stands_out():
    model, (gold, rest) = cs.MajorityVoting().fit(READERS), drawn(READERS, FINDINGS)
    table, said = model.evaluate(READERS, gold), model.predict(READERS)
    assert table.index[table["lost"]].unique("class").tolist() == [2]
    micro = metrics.precision_recall_fscore_support(FINDINGS[~rest], said[~rest], average="micro")
    whole = metrics.accuracy_score(FINDINGS[~rest], said[~rest])
    np.testing.assert_allclose(table.loc["overall", "estimate"], [micro[2], *micro[:2], whole])
    np.testing.assert_array_equal(table["estimate"], table["vote"])


def test_labels_that_were_not_checked_do_not_count():
    model, gold = cs.BMMB().fit(READERS), np.full(FINDINGS.shape, np.nan)
    gold[:100, :2], gold[:50, 2] = FINDINGS[:100, :2], FINDINGS[:50, 2]
    fewer = gold_of(READERS, FINDINGS, range(50))
    table, expected = (model.evaluate(READERS, y).loc[[2]] for y in (gold, fewer))
    np.testing.assert_allclose(table.astype(float), expected.astype(float))
    gold[:, 2] = np.nan
    assert model.evaluate(READERS, gold).loc[(2, "f1"), ["low", "high"]].tolist() == [0, 1]
    assert model.prevalence(READERS, gold).loc[2, ["low", "high"]].tolist() == [0, 1]


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("model", "extra"),
    [(cs.CandidateEM(), 0), (cs.CandidateEM(), 100), (cs.IBCC(prior=(2, 1), calibrate=False), 0)],
)
def test_gold_that_the_fit_had_does_not_flatter_it(model, extra, named):
    """Each annotator answers so few items that a fit can learn the gold by heart."""
    crowd = make_candidate_crowd(
        600,
        400,
        2,
        single_label=True,
        answers_per_item=3,
        spammers={"adversarial": 0.5},
        random_state=0,
    )
    X = crowd.answers if named else crowd.answers.to_sparse()
    gold = np.where(np.arange(600) < 300, crowd.truth, None)
    model.set_params(classes=[0, 1]).fit(
        X, np.where(np.arange(600) < 300 + extra, crowd.truth, None)
    )
    row, other = model.evaluate(X, gold).iloc[0], accuracy(model, X, crowd.truth, slice(400, 600))
    assert row["low"] - 0.03 < other < row["high"] + 0.03
    assert row["estimate"] < accuracy(model, X, crowd.truth, slice(300))


def test_a_fit_that_held_other_gold_fixed_cannot_be_repeated():
    model = cs.IBCC(calibrate=False).fit(JUDGES, drawn(JUDGES, GRADES)[0] | {"i0": GRADES[0]})
    with pytest.raises(ValueError, match="Fit on this gold alone"):
        model.evaluate(JUDGES, drawn(JUDGES, GRADES)[0])


@pytest.mark.parametrize(
    ("model", "X", "truth"),
    [(cs.CandidateEM(), JUDGES, np.eye(4)[GRADES]), (cs.MajorityVoting(), READERS, FINDINGS)],
)
def test_prevalence_holds_the_true_shares_and_is_narrower_than_gold_alone(model, X, truth):
    model, shares = model.fit(X), truth.mean(axis=0)
    tables = [model.prevalence(X, drawn(X, truth, seed=seed)[0]) for seed in range(12)]
    estimate, low, high = np.transpose(tables, (2, 0, 1))
    assert ((low <= shares) & (shares <= high)).mean() > 0.9
    assert (high - low).mean() < 0.7 * np.mean(2 * 1.96 * np.sqrt(shares * (1 - shares) / 100))
    np.testing.assert_allclose(estimate.mean(axis=0), shares, atol=0.02)


def test_with_every_item_checked_prevalence_is_exact():
    table = cs.CandidateEM().fit(JUDGES).prevalence(JUDGES[:200], GRADES[:200])
    np.testing.assert_allclose(table.T, [np.bincount(GRADES[:200]) / 200] * 3)


@pytest.mark.parametrize("call", ["evaluate", "prevalence"])
def test_gold_that_is_not_random_is_refused(call):
    X, truth = panel([0.8] * 5, shares=(0.6, 0.3, 0.1))
    model = cs.CandidateEM().fit(X)
    picked = {
        "more doubtful": model.predict_proba(X).max(axis=1).argsort()[:30],
        "every gold item is 2": np.flatnonzero(truth == 2)[:60],
        "how likely the answers make 2": np.r_[np.flatnonzero(truth == 2)[20:80], 0:20],
    }
    for reason, rows in picked.items():
        with pytest.raises(cs.GoldNotRandomError, match=f"{reason}.*at random"):
            getattr(model, call)(X, gold_of(X, truth, rows))
    with pytest.raises(ValueError, match="no known truth"):
        getattr(model, call)(X, {})
    with pytest.raises(ValueError, match="'i0' only rules classes out"):
        getattr(model, call)(X, {"i0": [0, np.nan, np.nan]})
    assert len(getattr(model, call)(X, {"i0": truth[0]}))


def test_random_gold_is_not_refused():
    model = cs.CandidateEM().fit(JUDGES)
    tables = [
        model.evaluate(JUDGES, drawn(JUDGES, GRADES, 1 + seed, seed)[0]) for seed in range(60)
    ]
    assert [table["n_true"].iloc[0] for table in tables] == list(range(1, 61))
