"""`to_review`, and what a sheet's record of the draw means for the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import crowdsets as cs
from tests.gold.crowds import drawn, gold_of, harsh_judges, panel, shy_readers

X, TRUTH = panel([0.8, 0.7, 0.7], 1000, shares=[1 / 3] * 3)


def filled(sheet, X=X, truth=TRUTH):
    cells = truth[pd.Index(X.item_ids).get_indexer(sheet["item"])]
    if cells.ndim == 2:
        cells = ["|".join(map(str, np.flatnonzero(row))) or "(none)" for row in cells]
    return sheet.assign(labels=pd.Series(cells, dtype=object))


def share_right(model, X, truth, gold, doubtful):
    right = (model.predict(X) == truth).reshape(len(X), -1).all(axis=1)
    return np.mean(right | pd.Index(X.item_ids).isin([*gold, *doubtful.index]))


def test_the_cut_lies_at_the_mistake_that_the_binomial_bound_allows():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=600)
    wrong = rng.random((600, 40)) < rng.uniform(0.3, 0.45, 40)
    X = cs.Annotations.from_array((truth[:, None] ^ wrong) * 1.0)
    model, gold = cs.IBCC().fit(X), dict(enumerate(truth[:200]))
    report = model.item_report(X).iloc[::-1]
    allowed = max(k for k in range(200) if binom.cdf(k, 200, 0.04) <= 0.1)
    mistakes = [
        item for item in report.index if item < 200 and report["label"][item] != truth[item]
    ]
    expected = [item for item in report.loc[mistakes[allowed] :].index if item >= 200]
    assert list(model.to_review(X, gold, 0.96, 0.9).index) == expected[::-1]


@pytest.mark.parametrize(
    ("model", "X", "truth", "accuracy"),
    [(cs.ApprovalVoting(), X, TRUTH, 0.9), (cs.MajorityVoting(), *shy_readers(1000), 0.85)],
)
def test_the_promise_holds_where_most_confidences_tie(model, X, truth, accuracy):
    model.fit(X)
    golds = [drawn(X, truth, seed=seed)[0] for seed in range(100)]
    doubtful = [model.to_review(X, gold, accuracy) for gold in golds]
    right = [share_right(model, X, truth, *pair) for pair in zip(golds, doubtful, strict=True)]
    assert share_right(model, X, truth, {}, doubtful[0][:0]) < accuracy
    assert np.mean(np.array(right) < accuracy) <= 0.05
    assert np.mean(right) < 0.97


@pytest.mark.parametrize(
    ("model", "X", "truth"),
    [(cs.CandidateEM(), *harsh_judges(800)), (cs.BMMB(), *shy_readers(800))],
)
def test_the_reviewed_sheet_moves_no_accepted_label_and_leaves_nothing(model, X, truth):
    sample = filled(cs.review_sheet(X, 100, random_state=0), X, truth)
    doubtful = model.fit(X, sample).to_review(X, sample)
    assert len(doubtful)
    assert set(doubtful.index).isdisjoint(sample["item"])
    before, figures = model.to_frame(X, sample), model.evaluate(X, sample)
    gold = pd.concat([filled(cs.review_sheet(X, items=doubtful), X, truth), sample])
    after = model.fit(X, gold).to_frame(X, gold)
    pd.testing.assert_frame_equal(after.drop(doubtful.index), before.drop(doubtful.index))
    pd.testing.assert_frame_equal(model.evaluate(X, gold), figures)
    assert after["checked"].sum() == len(gold)
    assert model.to_review(X, gold).empty


def test_too_little_gold_says_how_much_would_do():
    model = cs.CandidateEM().fit(X)
    with pytest.raises(ValueError, match=r"at least 59 items .* Draw 1 more"):
        model.to_review(X, drawn(X, TRUTH, 58)[0])
    assert len(model.to_review(X, drawn(X, TRUTH, 59)[0])) < 1000 - 59
    assert model.to_review(X[:20], gold_of(X, TRUTH, range(20))).empty
    with pytest.raises(ValueError, match="accuracy must be between 0 and 1"):
        model.to_review(X, drawn(X, TRUTH)[0], 95)


def test_a_whole_set_cannot_be_judged_by_some_of_its_labels():
    X, truth = shy_readers(200)
    gold = np.where(np.arange(3) < 2, truth, np.nan)
    with pytest.raises(ValueError, match="leaves labels unchecked"):
        cs.MajorityVoting().fit(X).to_review(X, gold)


@pytest.mark.parametrize("call", ["evaluate", "prevalence", "compare", "to_review"])
def test_blank_random_rows_are_said_and_too_many_are_refused(call):
    measure = getattr(cs.ApprovalVoting().fit(X), call)
    sheet = filled(cs.review_sheet(X, 100, random_state=0))
    sheet.loc[:9, "labels"] = None
    with pytest.warns(UserWarning, match="10 of the 100 items drawn at random were left blank"):
        measure(X, sheet)
    sheet.loc[10, "labels"] = ""
    with pytest.raises(ValueError, match=r"11 of the 100 .* At most a tenth"):
        measure(X, sheet)
    with pytest.raises(cs.GoldNotRandomError, match="None of the checked items"):
        measure(X, sheet.assign(drawn="picked"))


def test_a_random_draw_without_the_rare_class_is_not_refused():
    X, truth = panel([0.7] * 3, 3000, shares=(0.98, 0.02))
    gold = gold_of(X, truth, np.flatnonzero(truth == 0)[:150])
    row = cs.CandidateVoting().fit(X).prevalence(X, gold).loc[1]
    assert row["low"] <= 0.02 <= row["high"]
