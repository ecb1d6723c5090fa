"""From the delivered file to an expert and back."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV

from crowdsets import Annotations, CandidateEM, CandidateVoting, MajorityVoting, read_gold
from crowdsets.io import write_table
from crowdsets.metrics import GoldKFold, gold_scorer
from tests.gold.crowds import panel
from tests.helpers import answers

NAN = np.nan
THREE = answers("a: A{cat} B{cat,dog}; b: A{dog} B{dog}; c: A{} B{}", ["cat", "dog", "fox"])


def test_the_delivered_frame_keeps_and_marks_gold():
    frame = MajorityVoting().fit(THREE).to_frame(THREE, {"a": [1, 0, 1], "c": [1, NAN, NAN]})
    assert frame.reset_index().to_dict("list") == {
        "item": ["a", "b", "c"],
        "labels": ["cat|fox", "dog", "cat"],
        "confidence": [1, 1, 1],
        "checked": [True, False, False],
        "p_cat": [1, 0, 1],
        "p_dog": [0, 1, 0],
        "p_fox": [1, 0, 0],
    }


def test_ruling_classes_out_raises_the_others():
    gold = {"a": [0, NAN, NAN], "b": [0, 0, NAN], "c": [NAN, 1, NAN]}
    frame = CandidateVoting().fit(THREE).to_frame(THREE, gold)
    assert frame["labels"].tolist() == ["dog", "fox", "dog"]
    assert frame["checked"].tolist() == [False, True, True]
    np.testing.assert_allclose(frame.filter(like="p_"), np.eye(3)[[1, 2, 1]], atol=1e-12)


def test_a_label_that_holds_the_separator_is_refused():
    X = THREE.rename_classes({"cat": "a|b"})
    assert CandidateVoting().fit(X).to_frame(X)["labels"].iloc[0] == "a|b"
    with pytest.raises(ValueError, match=r"'a\|b'.*rename_classes"):
        MajorityVoting().fit(X).to_frame(X)


@pytest.mark.parametrize("report", ["to_frame", "item_report"])
@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("ids", [["007", "-x", "7"], [3, 1, 2], [("d", 1), ("d", 2), ("e", 1)]])
def test_only_marked_rows_come_back(tmp_path, report, ending, ids):
    X = Annotations(THREE._answers, ids, THREE.annotator_ids, THREE.classes)
    model, path = MajorityVoting().fit(X), tmp_path / f"labels{ending}"
    gold = {ids[0]: {"cat", "fox"}, ids[1]: set()}
    write_table(frame := getattr(model, report)(X, gold), path)
    columns = ["level_0", "level_1"] if frame.index.nlevels > 1 else "item"
    for back in (read_gold(path, item=columns), frame, frame.iloc[::-1]):
        assert model.to_frame(X, back).equals(model.to_frame(X, gold))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, read_gold])
@pytest.mark.parametrize("report", ["to_frame", "item_report"])
def test_a_file_that_pandas_wrote_and_a_person_edited(tmp_path, read, report):
    model, path = CandidateVoting().fit(THREE), tmp_path / "labels.csv"
    frame = getattr(model, report)(THREE).astype({"checked": object})
    frame.loc["b", [frame.columns[0], "checked"]] = "Fox", "x"
    frame.to_csv(path)
    delivered = model.fit(THREE, read(path)).to_frame(THREE, read(path))
    assert delivered["checked"].tolist() == [False, True, False]
    assert model.labels_.tolist() == ["cat", "fox", "cat"]


@pytest.mark.parametrize("read", [pd.read_csv, read_gold])
@pytest.mark.parametrize("report", ["to_frame", "item_report"])
def test_several_labels_that_pandas_wrote(tmp_path, read, report):
    model, gold = MajorityVoting().fit(THREE), {"a": "cat|fox", "b": "", "c": "dog"}
    getattr(model, report)(THREE, gold).to_csv(path := tmp_path / "labels.csv")
    assert model.fit(THREE, read(path)).labels_.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


def test_a_frame_without_marks_is_no_gold():
    model = CandidateEM().fit(THREE)
    again = CandidateEM().fit(THREE, model.to_frame(THREE))
    np.testing.assert_array_equal(again.predict_proba(THREE), model.predict_proba(THREE))


def test_fit_and_reports_read_an_index_alike():
    X, y = np.array([[0, 0], [1, 1], [2, 2.0]]), pd.Series([0, 1, 2], index=[2, 0, 1])
    model = CandidateVoting().fit(X, y)
    assert model.item_report(X, y)["label"].sort_index().tolist() == model.labels_.tolist()


def test_true_gold_as_an_array_of_integers_is_never_refused():
    rng = np.random.default_rng(0)
    truth = (np.arange(400) < 240) * 1
    X = truth[:, None] * (rng.random((400, 3)) < 0.55)
    np.testing.assert_array_equal(CandidateEM().fit(X, truth).labels_, truth)


def test_folds_share_the_gold():
    X, truth = panel([0.85] * 3, 100)
    gold = np.where(np.arange(100) < 10, truth, None)
    tests = [test for _, test in GoldKFold(3).split(X, gold)]
    assert sorted(np.concatenate(tests)) == list(range(100))
    assert [(test < 10).sum() for test in tests] == [4, 3, 3]
    search = GridSearchCV(
        CandidateEM(), {"calibrate": [True]}, scoring=gold_scorer(), cv=GoldKFold(3)
    )
    assert search.fit(X, gold).best_score_ > 0.7
    with pytest.raises(ValueError, match="11 folds need as many gold items, but y holds 10"):
        next(GoldKFold(11).split(X, gold))


def test_scorers_leave_out_what_was_not_checked():
    model, gold = MajorityVoting().fit(THREE), {"a": [1, 1, NAN], "b": [NAN, NAN, 0]}
    assert gold_scorer("accuracy")(model, THREE, gold) == 0.5
    assert gold_scorer("f1_micro")(model, THREE, gold) == pytest.approx(2 / 3)
    assert gold_scorer("neg_log_loss")(model, THREE, gold) == pytest.approx(np.log(0.5) / 3)
