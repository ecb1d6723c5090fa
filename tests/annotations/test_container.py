import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, train_test_split
from sklearn.utils import _safe_indexing, resample

from crowdsets import Annotations
from crowdsets._annotations import positions
from tests.annotations.helpers import as_dict, from_cells, from_rows, sets


@pytest.fixture
def answers():
    return from_rows(
        ("i2", "B", "dog|cat"), ("i1", "A", "cat"), ("i2", "A", ""), ("i3", "C", "fox")
    )


def test_order_of_ids(answers):
    assert answers.item_ids.tolist() == ["i2", "i1", "i3"]
    assert answers.annotator_ids.tolist() == ["A", "B", "C"]
    assert answers.classes.tolist() == ["cat", "dog", "fox"]
    assert (len(answers), answers.shape, answers.n_answers) == (3, (3,), 4)


def test_immutable(answers):
    for same in (answers, pickle.loads(pickle.dumps(answers)), copy.deepcopy(answers), answers[:]):
        assert same == answers
        with pytest.raises(ValueError, match="read-only"):
            same.item_ids[0] = "other"
        with pytest.raises(AttributeError):
            same.classes = []


def test_the_callers_data_is_neither_changed_nor_shared():
    frame = pd.DataFrame({"item": [1, 2], "annotator": ["A", "A"], "labels": [[" b", "a"], None]})
    before, classes = copy.deepcopy(frame.to_dict()), np.array(["b", "a"], dtype=object)
    answers = Annotations.from_long(frame, classes=classes)
    classes[0] = "changed"
    assert frame.to_dict() == before
    assert answers.classes.tolist() == ["b", "a"]


@pytest.mark.parametrize(
    ("key", "items"),
    [
        (1, ["i1"]),
        (-1, ["i3"]),
        (slice(None, None, -2), ["i3", "i2"]),
        ([True, False, True], ["i2", "i3"]),
        (np.array([2, 0], dtype=np.uint8), ["i3", "i2"]),
        ((np.array([1]), ...), ["i1"]),
        (([1], slice(None)), ["i1"]),
        ([], []),
    ],
)
def test_indexing_keeps_classes_and_annotators(answers, key, items):
    part = answers[key]
    assert part.item_ids.tolist() == items
    assert as_dict(part) == {k: v for k, v in as_dict(answers).items() if k[0] in items}
    assert part.classes.tolist() == answers.classes.tolist()
    assert part.annotator_ids.tolist() == answers.annotator_ids.tolist()


@pytest.mark.parametrize("key", [3, -4, "i1", [True], (0, 1), [[0]], 0.5])
def test_bad_index(answers, key):
    with pytest.raises(IndexError):
        answers[key]


def test_passes_through_scikit_learn(answers):
    train, test = train_test_split(answers, test_size=1, shuffle=False)
    assert (train, test) == (answers[:2], answers[2])
    for _, rows in KFold(3).split(answers):
        assert _safe_indexing(answers, rows) == answers[rows]
    assert len(resample(answers, n_samples=7, random_state=0)) == 7


def test_rows_convert_back(answers):
    assert np.asarray(answers).shape == (3,)
    for rows in (list(answers), np.asarray(answers)[:, None], [answers[i] for i in range(3)]):
        assert Annotations.from_column(rows) == answers
    assert Annotations.from_column(np.asarray(answers)[[2, 2, 0]]) == answers[[2, 2, 0]]
    other = from_rows(("i1", "Z", "owl"))
    mixed = Annotations.from_column([*answers[1], *other])
    assert [row.answers for row in mixed] == [{"A": ["cat"]}, {"Z": ["owl"]}]


def test_equality(answers):
    assert answers != answers[::-1]
    assert answers != answers.drop_empty()
    assert answers != "answers"
    assert from_cells(0, 1) != from_cells(False, True)


def test_repr_says_what_was_left_out_and_merged():
    answers = from_rows((1, "A", "x"), (1, "A", "x"), (1, "B", None), blank="skip")
    assert (answers.left_out, answers.merged) == ({"blank cells": 1}, {"identical repeats": 1})
    assert "left out: 1 blank cells\n  merged: 1 identical repeats" in repr(answers)


def test_positions():
    ids = np.fromiter([0, False, "0", (1, "a"), (True, "a")], dtype=object)
    asked = ["0", np.False_, 0.0, (True, "a"), None, 9]
    assert positions(asked, ids).tolist() == [2, 1, 0, 4, -1, -1]
    assert positions(np.array([5.0, np.nan]), np.array([3, 5])).tolist() == [1, -1]
    assert positions([2**62 + 1], np.array([2**62, 2**62 + 1])).tolist() == [1]
    assert positions(pd.MultiIndex.from_tuples([(1, "a")]), ids).tolist() == [3]
    assert positions([1], []).tolist() == [-1]


def test_with_classes(answers):
    wider = answers.with_classes(["owl", "fox", "dog", "cat"])
    assert as_dict(wider) == as_dict(answers)
    assert wider.with_classes(answers.classes) == answers
    with pytest.raises(ValueError, match=r"not among the declared.*'fox'"):
        answers.with_classes(["cat", "dog"])
    assert sets(from_cells("1", "2").with_classes([2, 1])) == [{1}, {2}]


def test_rename_merge_and_remove_classes(answers):
    renamed = answers.rename_classes({"cat": "pet", "dog": "pet", "fox": None})
    assert sets(renamed) == [set(), {"pet"}, {"pet"}, set()]
    assert renamed.merged == {"ticks of merged classes": 1}
    assert renamed.left_out == {"ticks of removed classes": 1}
    with pytest.raises(ValueError, match="Unknown classes: 'owl'"):
        answers.rename_classes({"owl": "bird"})


def test_select(answers):
    part = answers.select(items=["i3", "i2"], annotators=["C", "B"])
    assert as_dict(part) == {("i3", "C"): {"fox"}, ("i2", "B"): {"cat", "dog"}}
    assert part.annotator_ids.tolist() == ["B", "C"]
    assert part.left_out == {"not selected": 2}
    with pytest.raises(ValueError, match="Unknown annotators: 'Z'"):
        answers.select(annotators="Z")


def test_drop_empty(answers):
    assert sets(answers.drop_empty()) == [{"cat", "dog"}, {"cat"}, {"fox"}]
    assert answers.drop_empty().left_out == {"empty answers": 1}


def test_concat(answers):
    later = from_rows(("i1", "A", "ant"), ("i4", "D", "cat"), ("i3", "C", "fox"))
    with pytest.raises(ValueError, match="'A' answered item 'i1'"):
        Annotations.concat([answers, later])
    joined = Annotations.concat([answers, later], repeats="last")
    assert as_dict(joined) == as_dict(answers) | as_dict(later)
    assert joined.classes.tolist() == ["ant", "cat", "dog", "fox"]
    assert sum(joined.merged.values()) == 2
    assert Annotations.concat([answers[:1], answers[1:]]) == answers


def test_concat_names_ids_of_two_types():
    with pytest.raises(ValueError, match="item ids 1 and '1'"):
        Annotations.concat([from_rows((1, "A", "x")), from_rows(("1", "B", "x"))])


def test_the_notebook_view_is_short_and_keeps_text_as_text():
    answers = from_rows(*(("<b>", f"<i>{n}", "<script>") for n in range(50)))
    page = answers._repr_html_()
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))
    assert "&lt;script&gt;" in page
    assert page.count("<tr>") == 10
    assert "0 items" in answers[:0]._repr_html_()


def test_the_order_of_classes_is_known_to_be_declared():
    found = from_rows((1, "A", "a"), (2, "A", "b"))
    declared = found.with_classes(["a", "b"])
    assert not found._parts.declared
    kept = declared[:1], declared.select(items=[1]), declared.rename_classes({"a": "c"})
    assert all(
        answers._parts.declared for answers in (*kept, Annotations.concat([declared, found]))
    )


def test_ids_that_are_only_positions_are_known():
    column = from_rows((0, "A", "a"), (1, "A", "b")).to_column()
    wide = {"A": ["a", "b"]}
    for numbered, named in [
        (Annotations.from_array([[0], [1]]), Annotations.from_array([[0], [1]], item_ids=[0, 1])),
        (Annotations.from_column(column.tolist()), Annotations.from_column(column)),
        (Annotations.from_wide(wide, item=None), Annotations.from_wide({**wide, "item": [0, 1]})),
    ]:
        assert pickle.loads(pickle.dumps(numbered[1:].select(items=[1])))._numbered
        assert not named._numbered
