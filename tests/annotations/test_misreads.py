"""Tables that could be misread without a word: each gives the right result or a clear error."""

from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crowdsets import Annotations, read_annotations
from tests.annotations.helpers import as_dict, from_cells, from_rows, sets

pytestmark = pytest.mark.filterwarnings("error")


def read(text, **options):
    return read_annotations(StringIO(text), **options)


def wide(gap, first="cat", second="dog", **options):
    rows = f"p,{first},{first},{gap}\nq,{gap},{second},{second}\n"
    return read("item,A,B,C\n" + rows, layout="wide", **options)


@pytest.mark.parametrize("marker", ["NA", "n/a", "N/A", "-", "nan", "NULL", ".", "<NA>"])
def test_gap_markers_in_a_wide_table(marker):
    assert wide(marker) == wide("")
    assert wide(marker).merged == {f"cells of {marker!r} read as blank": 2}
    assert wide(marker, classes=["cat", "dog", marker]).n_answers == 6
    assert sets(wide(marker, none=marker))[2] == set()
    assert from_cells(marker, "cat").n_answers == 2  # a long table has no gaps to mark


@pytest.mark.parametrize(
    "cells",
    [
        ("None", "cat", "dog"),
        ("?", "cat", "dog"),
        ("#N/A", "cat", "dog"),
        ("NA", "EU", "AS"),
        ("-", "+", "0"),
        ("-1", "0", "1"),
        ("99", "1", "5"),
        ("-999", "cat", "dog"),
    ],
)
def test_a_marker_that_may_be_a_class(cells):
    with pytest.raises(ValueError, match=r"If it is a class, list it.*If it marks a gap") as caught:
        wide(*cells)
    assert repr(cells[0]) in str(caught.value)
    assert wide(*cells, classes=cells).n_answers == 6
    assert wide(*cells, classes=cells[1:]).n_answers == 4


@pytest.mark.parametrize("cells", [(-1, 1, 1), (-1, -2, 2), (99, 98, 60), ("none", "mild", "bad")])
def test_classes_that_resemble_markers(cells):
    assert wide(*cells).n_answers == 6


def test_a_marker_beside_true_blanks_is_no_tools():
    with pytest.raises(ValueError, match="'n/a' in the table may be a class"):
        Annotations.from_wide({"item": [1, 2], "A": ["cat", "n/a"], "B": ["cat", None]})


NULLS = {
    "task": list("AAABBBCCC"),
    "worker": list("xyzxyzxyz"),
    "label": ["cat", "cat", "dog", "cat", "cat", None, None, "cat", "dog"],
}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_crowd_kits_nulls_are_no_answers(make):
    answers = Annotations.from_long(make(NULLS))
    assert (answers.n_answers, answers.left_out) == (7, {"blank cells": 2})
    assert read(pd.DataFrame(NULLS).to_csv(index=False)) == answers
    assert Annotations.from_long(make(NULLS), blank="empty").n_answers == 9


def test_nulls_among_single_labels_may_mean_either():
    frame = pd.DataFrame(NULLS).set_axis(["item", "annotator", "labels"], axis=1)
    with pytest.raises(ValueError, match=r"2 rows.*blank='skip'.*blank='empty'"):
        Annotations.from_long(frame)
    assert Annotations.from_long(frame, blank="skip").n_answers == 7
    assert read(frame.to_csv(index=False)).n_answers == 9
    for cells in (["a|b", None], ["spam", None], [["a"], ["b"], None], ["a", "b", ""]):
        assert sets(from_cells(*cells))[-1] == set()


@pytest.mark.parametrize("mark", [*"#~^*!=@%\\-_:.", "·", "•", "؛", "::"])
def test_any_joining_character_is_noticed(mark):
    cells = f"billing{mark}refund", "billing", "refund"
    with pytest.raises(ValueError, match="looks like labels joined") as caught:
        from_cells(*cells)
    assert f"sep={mark[0]!r}" in str(caught.value)
    assert len(from_cells(*cells, sep=mark[0]).classes) == 2
    assert len(from_cells(*cells, sep="|").classes) == 3


def test_joined_labels_need_not_all_occur_alone():
    with pytest.raises(ValueError, match="sep='#'"):
        from_cells("billing#refund", "billing#login", "refund")


@pytest.mark.parametrize(
    "cells",
    [
        ("1.5", "1", "5", "1-5"),
        ("pet > cat", "pet", "cat"),
        ("C#", "C++", "C"),
        ("non-spam", "spam"),
        ("pet/cat", "pet/dog", "pet"),
        ("कुत्ता", "क", "त"),
    ],
)
def test_labels_that_only_look_joined(cells):
    assert sets(from_cells(*cells)) == [{cell} for cell in cells]


def test_blank_indicator_rows():
    text = "item,annotator,cat,dog\np,A,1,0\np,B,,\np,C,,\n"
    assert as_dict(read(text)) == {("p", "A"): {"cat"}}
    assert not read(text).has_offers
    assert read(text, blank="empty").n_answers == 3
    assert read(text.replace("1,0", "1,")).n_answers == 3
    assert as_dict(read(text.replace("1,0", "1,"), blank="skip")) == {("p", "A"): {"cat"}}


def marks(n_zeros):
    """30 rows with a 1 and three blanks, of which the first `n_zeros` have zeros instead."""
    boxes = np.where(np.eye(4)[np.arange(30) % 4], 1, np.nan)
    boxes[:n_zeros] = np.nan_to_num(boxes[:n_zeros])
    return pd.DataFrame(boxes).assign(item=range(30), annotator=np.repeat(["A", "B"], 15))


@pytest.mark.parametrize("n_zeros", [1, 15], ids=["stray zeros", "two people's habits"])
def test_blanks_that_may_stand_for_zeros(n_zeros):
    with pytest.raises(ValueError, match=r"blank='empty'.*blank='skip'"):
        Annotations.from_indicators(marks(n_zeros))
    plain = Annotations.from_indicators(marks(n_zeros), blank="empty")
    assert plain == Annotations.from_indicators(marks(0)) == Annotations.from_indicators(marks(30))
    assert Annotations.from_indicators(marks(n_zeros), blank="skip").has_offers


@pytest.mark.parametrize("name", ["notes", "why"])
def test_a_label_that_slipped_into_the_notes(name):
    text = f"item,annotator,labels,{name}\np,A,cat,dog\np,B,dog,too dark\nq,A,cat,\nq,B,cat,\n"
    with pytest.raises(ValueError, match=r"bare label 'dog' in row 2.*sep='\|'"):
        read(text)
    assert read(text, sep="|").n_answers == 4
    assert read(text.replace("cat,dog", "cat,maybe a dog")).n_answers == 4
    assert read(text.replace("cat,dog", "cat,cat")).n_answers == 4


def test_a_second_column_of_labels_is_no_note():
    assert read("item,annotator,labels,maybe\np,A,cat,dog\np,B,dog,\nq,A,cat,\n").n_answers == 3


def test_a_none_that_matches_nothing():
    cells = "cat", "None of these"
    for options in ({}, {"classes": cells}):
        with pytest.raises(ValueError, match="nearest is 'None of these'"):
            from_cells(*cells, none="None of those", **options)
    assert from_cells("cat", none="None of these", classes=["cat"]).n_answers == 1
    assert sets(from_cells(*cells, none=["None of these", "Skip"])) == [{"cat"}, set()]


@pytest.mark.parametrize("name", ["is_gold", "isGold", "gold", "Attention check", "is_duplicate"])
def test_a_flag_among_the_indicators(name):
    text = f"item,annotator,cat,dog,{name}\np,A,1,0,1\np,B,0,1,1\nq,A,1,0,0\n"
    with pytest.raises(ValueError, match=f"{name!r}.*not a class.*labels="):
        read(text)
    assert read(text, labels=["cat", "dog"]) == read(text, classes=["cat", "dog"])


def test_classes_that_resemble_flags():
    for header in ("silver,bronze,gold", "is_cat,is_dog,is_fox"):
        assert len(read(f"item,annotator,{header}\np,A,1,0,1\np,B,1,1,0\n").classes) == 3


@pytest.mark.parametrize("row", ["#REF!,A,cat", "p 2,#N/A,cat", "q,A,#VALUE!"])
def test_a_spreadsheets_errors(row):
    with pytest.raises(ValueError, match="spreadsheet's error"):
        read(f"item,annotator,labels\np,A,cat\n{row}\n")


def test_messages_fit_a_screen():
    long = [f"{n} {'question ' * 500}" for n in range(200)]
    for call in (
        lambda: Annotations.from_long({name: [1] for name in long}),
        lambda: from_cells(long[:100], classes=long[100:]),
        lambda: Annotations.from_indicators({"item": [1], "annotator": [1], long[0]: long[1:2]}),
    ):
        with pytest.raises(ValueError, match=r"\.\.\.") as caught:
            call()
        assert len(str(caught.value)) < 1200


@pytest.mark.parametrize("remark", ["", "checked", "too dark"])
def test_remarks_among_the_indicators(remark):
    text = f"item,annotator,cat,Remarks,dog\np,A,1E+00,{remark},0\np,B,0,,1.000\n"
    with pytest.raises(ValueError, match=r"'Remarks' .* not a class"):
        read(text)
    assert read(text, labels=["cat", "dog"]) == from_rows(("p", "A", "cat"), ("p", "B", "dog"))


def test_a_class_that_is_named_like_remarks():
    assert sets(read("item,annotator,bug,feedback\np,A,x,\np,B,,x\n")) == [{"bug"}, {"feedback"}]


def test_the_truth_is_no_annotator():
    table = {"item": [1, 2], "A": ["cat", "dog"], "gold": ["cat", "cat"]}
    with pytest.raises(ValueError, match=r"'gold'.*no annotator's name"):
        Annotations.from_wide(table)
    assert Annotations.from_wide(table, annotators=["A", "gold"]).n_answers == 4


def test_a_full_stop_is_another_spelling():
    with pytest.raises(ValueError, match=r"'cat' and 'cat\.' differ only"):
        from_cells("cat", "cat.")
    assert sets(from_cells("cat", "cat.", spellings="merge")) == [{"cat"}, {"cat"}]


@pytest.mark.parametrize("marker", ["---", "(null)", "#NA", "n.a", "skipped", "Na"])
def test_markers_that_people_type_are_never_dropped_unasked(marker):
    with pytest.raises(ValueError, match="may be a class, or mark a gap"):
        wide(marker)


def test_two_known_parts_show_a_rare_joining_character():
    with pytest.raises(ValueError, match="sep='#'"):
        from_cells("billing#refund#login", "billing", "refund")
    assert len(from_cells("food#price", "food#taste", "drinks#price").classes) == 3


def test_a_rare_remark_under_any_name_is_no_annotator():
    table = {"item": range(10), "A": "cat", "B": "cat", "why": ["too dark", *[None] * 9]}
    with pytest.raises(ValueError, match=r"'why'.*annotators="):
        Annotations.from_wide(table)


def test_confidences_in_words_are_left_out_unless_named():
    text = "item,annotator,labels,confidence\np,A,cat,high\np,B,dog,\nq,A,cat,low\n"
    answers = read(text)
    assert answers == read(text, confidence=None)
    assert answers.left_out == {"confidences in words (only numbers are used)": 2}
    with pytest.raises(ValueError, match="'high' in row 2"):
        read(text, confidence="confidence")


@pytest.mark.parametrize(
    "others",
    ["data,annotations", "_input_hash,answer", "id,annotation_id", "subject_ids,annotations"],
)
def test_a_plain_table_may_keep_a_platforms_columns(others):
    assert sets(read(f"item,annotator,labels,lead_time,{others}\np,A,cat,3,1,yes\n")) == [{"cat"}]


@pytest.mark.parametrize(
    "text",
    ["```csv\nitem,A,B\np,cat,dog\nq,dog,dog\n```\n", "item,A,B\n-,,\np,cat,dog\nq,dog,dog\n"],
)
def test_a_row_of_punctuation_is_no_item(text):
    answers = read(text, layout="wide")
    assert answers == read("item,A,B\np,cat,dog\nq,dog,dog\n", layout="wide")
    assert answers.left_out == {"rows of punctuation": 1}
    assert len(read("item,A,B\n-,cat,dog\nq,,\n", layout="wide")) == 2


def test_a_class_that_holds_the_separator_is_matched_whole():
    classes = ["Yes", "Yes, often", "No"]
    assert sets(from_cells("Yes, often, No", sep=",", classes=classes)) == [{"Yes, often", "No"}]
    with pytest.raises(ValueError, match="two readings"):
        from_cells("a, b, c", sep=",", classes=["a, b", "c", "a", "b, c"])
