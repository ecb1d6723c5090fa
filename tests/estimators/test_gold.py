"""Gold in every form that people have it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_predict

from crowdsets import Annotations, CandidateEM, CandidateVoting, MajorityVoting, read_annotations
from tests.helpers import answers

CLASSES = ["cat", "dog", "fox"]
THREE = answers("b: A{cat} B{cat}; a: A{dog} B{dog}; c: A{cat} B{cat}", CLASSES)
NAN = np.nan


@pytest.mark.parametrize(
    "gold",
    [
        {"a": "fox"},
        {"a": "Fox ", "b": None},
        {"a": {"fox"}},
        {"a": [0, 0, 1]},
        [None, "fox", None],
        (NAN, "fox", ""),
        [-1, "fox", pd.NA],
        np.array(["", "fox", ""]),
        np.array([[None], ["fox"], [None]]),
        np.ma.masked_equal(["x", "fox", "x"], "x"),
        [None, [0, 0, 1], None],
        np.array([[NAN] * 3, [0, 0, 1], [-1] * 3]),
        pd.Series({"a": "fox"}),
        pd.Series({"a": "fox", "b": None, "c": None}),
        pd.Series([None, "fox", None], dtype="category"),
        pd.Series([None, "fox", None], dtype="string", index=[40, 7, 12]),
        pd.DataFrame({"truth": ["fox"]}, index=["a"]),
        pd.DataFrame({"item": ["a"], "labels": ["fox"]}),
        pd.DataFrame({"fox": [True], "cat": [False], "dog": [False]}, index=["a"]),
        pl.Series([None, "fox", None]),
        pl.DataFrame({"truth": [None, "fox", None]}),
        pl.DataFrame({"item": ["a"], "truth": ["fox"]}),
        answers("a: expert{fox}"),
    ],
)
def test_forms_of_one_class(gold):
    assert CandidateVoting().fit(THREE, gold).labels_.tolist() == ["cat", "fox", "cat"]


@pytest.mark.parametrize(
    "gold",
    [
        {"a": ["cat", "fox"], "c": []},
        {"a": ("fox", "cat"), "c": set()},
        {"a": "cat|fox", "c": ""},
        {"a": [1, 0, 1], "c": [0, 0, 0]},
        [None, {"cat", "fox"}, frozenset()],
        [[NAN] * 3, [1, 0, 1], [0, 0, 0]],
        [None, (True, False, True), np.zeros(3)],
        sparse.csr_array([[1, 0, 0], [1, 0, 1], [0, 0, 0]]),
        np.array([[1, 0, 0], [1, 0, 1], [0, 0, 0]], dtype=bool),
        np.array([[1, 0, 0], [1, 0, 1], [0, 0, 0]], dtype=np.uint8),
        pd.DataFrame({"dog": [None, 0, 0], "fox": [None, 1, 0], "cat": [None, 1, 0]}, dtype="Int8"),
        pl.Series([None, ["cat", "fox"], []]),
        pl.DataFrame({"item": ["c", "a"], "fox": [0, 1], "dog": [0, 0], "cat": [0, 1]}),
        answers("a: expert{cat,fox}; c: expert{}"),
    ],
)
def test_forms_of_several_labels(gold):
    assert MajorityVoting().fit(THREE, gold).labels_.tolist() == [[1, 0, 0], [1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("ids", [["3", "1", "2"], ["003", "001", "002"]])
@pytest.mark.parametrize(
    "gold",
    [
        {1: 5, 3: 90},
        {1.0: 5.0, 3.0: 90.0},
        pd.Series({1: 5, 3: 90}),
        pd.Series({1: 5, 2: None, 3: 90}),
        pd.DataFrame({"item": [1, 3], "truth": [5, 90]}),
    ],
)
def test_numbers_find_the_text_of_a_csv_file(tmp_path, ids, gold):
    rows = [f"{item},A,{label}" for item, label in zip(ids, (5, 90, 90), strict=True)]
    (path := tmp_path / "answers.csv").write_text("\n".join(["item,annotator,labels", *rows]))
    assert CandidateVoting().fit(read_annotations(path), gold).labels_.tolist() == ["90", "5", "90"]


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"z": "cat"}, "1 items that X does not have: 'z'"),
        (pd.Series({"a": "cat", "b": "cat", "z": "cat"}), "does not have: 'z'"),
        (pd.Series(["cat"] * 3, pd.Index([1, 2, 3], name="id")), "does not have: 1, 2, 3"),
        (pd.Series(["cat", "dog"], ["a", "a"]), "'a' twice"),
        ({"a": "owl"}, "holds 'owl'"),
        ([0, 1, 2], "holds 0, 1, 2"),
        (["cat"], "1 entries for 3 items"),
        ({"a": ["cat", "dog"]}, "exactly one class for 'a'"),
        ("cat", "one entry per item"),
        ({"cat", "dog", "fox"}, "one entry per item"),
        (np.zeros((3, 2)), "2 columns for 3 classes"),
        (np.zeros((3, 3, 3)), "shape"),
        (np.array([[0.9, 0.1, 0]] * 3), "not a probability"),
        ({"a": frozenset()}, "exactly one class for 'a'"),
        (pd.DataFrame({"cat": [1], "checked": [True]}, ["a"]), "one column 'labels'"),
        (pd.DataFrame(np.eye(3), columns=["dog", "cat", "fxo"]), "none for 'fox'"),
        (THREE, "2 annotators"),
    ],
)
def test_bad_gold_is_named(gold, message):
    with pytest.raises(ValueError, match=message):
        CandidateVoting().fit(THREE, gold)


def test_an_index_that_could_be_ids_or_row_numbers_is_refused():
    shuffled = answers("2: A{cat}; 0: A{dog}; 1: A{cat}")
    gold = pd.Series(["cat", "dog", "dog"])
    with pytest.raises(ValueError, match="ids or row numbers"):
        CandidateVoting().fit(shuffled, gold)
    by_id = CandidateVoting().fit(shuffled, gold.rename_axis("item"))
    assert by_id.labels_.tolist() == ["dog", "cat", "dog"]


@pytest.mark.parametrize("index", [[2, 0, 1], ["x", "y", "z"]])
def test_beside_a_matrix_an_index_is_no_id(index):
    gold = pd.Series(["fox", "cat", "dog"], index)
    assert CandidateVoting(CLASSES).fit(THREE.to_sparse(), gold).labels_.tolist() == gold.tolist()


def test_minus_one_and_false_can_be_classes():
    for no, yes in ((-1, 1), ("-1", "1"), (False, True)):
        two = Annotations.from_long({"item": [1, 2], "annotator": [0, 0], "labels": [yes, no]})
        gold = [-1 if isinstance(no, str) else no, None]
        assert CandidateVoting().fit(two, gold).labels_.tolist() == [no, no]


def test_gold_may_hold_a_code_that_nobody_gave():
    assert CandidateVoting().fit([[0], [1], [1]], [None, 3, 1]).labels_.tolist() == [0, 3, 1]


def test_gold_is_kept_in_labels_and_teaches_whom_to_trust():
    two = answers("i1: A{fox} B{dog} C{dog}; i2: A{cat} B{dog}")
    model = CandidateEM().fit(two, {"i1": "fox"})
    assert model.labels_[0] == "fox"
    assert model.hit_rate_[0].mean() > model.hit_rate_[1].mean()


def test_gaps_alone_are_no_gold():
    plain, gaps = (CandidateEM().fit(THREE, y).predict_proba(THREE) for y in (None, [None] * 3))
    np.testing.assert_array_equal(plain, gaps)


def test_gold_that_cross_val_predict_recoded_gets_a_remedy_that_works():
    options = {"cv": 3, "method": "predict_proba"}
    with pytest.raises(ValueError, match=r"cross_val_predict.*leave y out"):
        cross_val_predict(CandidateVoting(), THREE, ["cat", "dog", "cat"], **options)
    proba = cross_val_predict(CandidateVoting(), THREE, **options)
    assert proba.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
