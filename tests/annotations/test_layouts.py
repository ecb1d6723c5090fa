import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from crowdsets import Annotations
from tests.annotations.helpers import as_dict, from_rows, sets

pytestmark = pytest.mark.filterwarnings("error")

WIDE = {"photo": ["p1", "p2"], "A": ["cat|fox", "dog"], "B": ["cat", None]}
LONG = from_rows(("p1", "A", "cat|fox"), ("p1", "B", "cat"), ("p2", "A", "dog"))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_wide_equals_long(make):
    assert Annotations.from_wide(make(WIDE), item="photo") == LONG
    only = Annotations.from_wide(make(WIDE), item="photo", annotators={"B": "Bea"})
    assert as_dict(only) == {("p1", "Bea"): {"cat"}}
    assert len(only) == 2


def test_wide_ids_from_the_index():
    frame = pd.DataFrame(WIDE)
    assert Annotations.from_wide(frame.set_index("photo")) == LONG
    assert Annotations.from_wide(frame.set_index("photo").rename_axis(None)) == LONG
    assert Annotations.from_wide(frame[["A", "B"]], item=None).item_ids.tolist() == [0, 1]
    with pytest.raises(ValueError, match=r"no column 'item'.*item="):
        Annotations.from_wide(frame)


def test_wide_blank_can_mean_empty():
    assert sets(Annotations.from_wide(WIDE, item="photo", blank="empty"))[-1] == set()


def test_row_per_annotator():
    table = {"who": ["A", "B"], "p1": ["cat|fox", "cat"], "p2": ["dog", ""]}
    assert Annotations.from_wide(table, annotator="who") == LONG
    with pytest.raises(ValueError, match="not both"):
        Annotations.from_wide(table, annotator="who", item="p1")


def test_anonymous_form():
    table = {
        "ID": [1, 2],
        "Completion time": ["a", "b"],
        "Email": ["anonymous"] * 2,
        "Q": ["x;y;", "y;"],
    }
    assert as_dict(Annotations.from_wide(table)) == {("Q", 0): {"x", "y"}, ("Q", 1): {"y"}}


def test_a_column_of_notes_is_no_annotator():
    table = {**WIDE, "Remarks": ["blurred", ""]}
    for notes in (table, {**WIDE, "Notes": ["cat, I think", "dim"]}):
        with pytest.raises(ValueError, match=r"holds notes.*annotators="):
            Annotations.from_wide(notes, item="photo")
    assert Annotations.from_wide(table, item="photo", annotators=["A", "B"]) == LONG


@pytest.mark.parametrize(
    ("yes", "no"), [(1, 0), (True, False), ("TRUE", "false"), (1.0, None), ("x", "")]
)
def test_indicators(yes, no):
    table = {
        "item": [1, 1],
        "annotator": ["A", "B"],
        "fox": [yes, no],
        "cat": [yes, no],
        "owl": [no, no],
    }
    answers = Annotations.from_indicators(pd.DataFrame(table))
    assert sets(answers) == [{"cat", "fox"}, set()]
    assert answers.classes.tolist() == ["cat", "fox", "owl"]


def test_indicators_among_other_columns():
    table = {"item": [1], "annotator": ["A"], "is_cat": [1], "dog": [0], "seconds": [7]}
    with pytest.raises(ValueError, match=r"'seconds' holds 7.*labels="):
        Annotations.from_indicators(table)
    assert sets(Annotations.from_indicators(table, labels={"is_cat": "cat"})) == [{"cat"}]
    assert sets(Annotations.from_indicators(table, classes=["dog", "is_cat"])) == [{"is_cat"}]


def test_more_indicators_than_bits_in_an_integer():
    boxes = np.random.default_rng(0).random((40, 150)) < 0.02
    frame = pd.DataFrame(boxes).assign(item=range(40), annotator="A")
    assert sets(Annotations.from_indicators(frame)) == [set(np.flatnonzero(row)) for row in boxes]


def test_sparse_layout():
    answers = from_rows((1, "A", "y"), (1, "B", ""), (2, "B", "x|y"))
    dense = [[0, 1, 1, 0, 0, 1], [0, 0, 0, 1, 1, 1]]
    assert answers.to_sparse().toarray().tolist() == dense
    read = Annotations.from_sparse(sparse.coo_matrix(dense), classes=["x", "y"])
    assert as_dict(read) == {(0, 0): {"y"}, (0, 1): set(), (1, 1): {"x", "y"}}
    assert Annotations.from_sparse(sparse.csr_array((2, 6)), classes=2).n_answers == 0


@pytest.mark.parametrize(
    ("dense", "options", "message"),
    [
        ([[1, 0, 1]], {}, "needs classes="),
        ([[1, 0, 1, 0]], {"classes": 2}, "no multiple of 3"),
        ([[2, 0, 1]], {"classes": 2}, "holds 2"),
        ([[1, 0, 0, 0, 0, 1]], {"classes": 2}, "annotator 0 has ticks"),
        ([[1, 0, 1]], {"classes": 2, "item_ids": [1, 2]}, "item_ids has 2 values"),
    ],
)
def test_bad_sparse(dense, options, message):
    with pytest.raises(ValueError, match=message):
        Annotations.from_sparse(sparse.csr_array(dense), **options)


def test_array_of_codes():
    expected = {(0, 0): {"b"}, (1, 0): {"a"}, (1, 1): {"b"}}
    for array in ([[1, np.nan], [0, 1]], np.ma.masked_less([[1, -1], [0, 1]], 0)):
        assert as_dict(Annotations.from_array(array, classes=["a", "b"])) == expected


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ([[0, -1]], "holds -1"),
        ([[0.5]], "holds 0.5"),
        ([[2]], "from 0 to 1"),
        ([[np.inf]], "holds inf"),
        ([["cat"]], "from_wide"),
        ([0, 1], "shape"),
        ([[[1, 0.5]]], "holds 0.5"),
        ([[[1, 0, 0]]], "last axis has 3"),
    ],
)
def test_bad_array(array, message):
    with pytest.raises(ValueError, match=message):
        Annotations.from_array(array, classes=["a", "b"])


def test_bad_column():
    with pytest.raises(ValueError, match="found 'cat'"):
        Annotations.from_column(pd.Series(["cat"]))
    with pytest.raises(ValueError, match="from_long"):
        Annotations.from_column(LONG.to_long())
