"""Offers, questions per label and confidences: the ways in, and that nothing drops them."""

import pickle
import tracemalloc
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdsets import Annotations, read_annotations
from tests.annotations.helpers import from_rows

pytestmark = pytest.mark.filterwarnings("error")

TABLE = {
    "item": ["p", "p", "q", "r"],
    "annotator": ["B", "A", "A", "B"],
    "labels": ["cat", "", "dog|fox", "owl"],
    "offered": ["cat|dog", "cat|dog", "dog|emu|fox", ""],
    "confidence": [0.5, 7, None, 2],
}
ALL = "cat dog emu fox owl"
SAID = {
    ("p", "A"): ("", "cat dog", True, 7),
    ("p", "B"): ("cat", "cat dog", True, 0.5),
    ("q", "A"): ("dog fox", "dog emu fox", True, None),
    ("r", "B"): ("owl", ALL, False, 2),
}
ANSWERS = Annotations.from_long(TABLE)


def said(answers):
    """{(item, annotator): (ticks, boxes, closed, confidence)}, from the arrays themselves."""
    arrays, found = answers._answers, {}
    ticks, boxes = arrays.tick_matrix().toarray(), arrays.offer_matrix().toarray()
    for at, (item, person) in enumerate(zip(arrays.items(), arrays.annotator, strict=True)):
        sure = np.nan if arrays.confidence is None else arrays.confidence[at]
        found[answers.item_ids[item], answers.annotator_ids[person]] = (
            " ".join(map(str, answers.classes[ticks[at] > 0])),
            " ".join(map(str, answers.classes[boxes[at] > 0])),
            bool(arrays.offers and arrays.offers.closed[at]),
            None if np.isnan(sure) else sure,
        )
    return found


def read(text, **options):
    return read_annotations(StringIO(text), **options)


@pytest.mark.parametrize("make", [dict, pd.DataFrame, lambda t: pl.DataFrame(t, strict=False)])
def test_columns_are_used_unasked(make):
    assert said(Annotations.from_long(make(TABLE))) == SAID


def test_columns_can_be_named_or_turned_off():
    frame = pd.DataFrame(TABLE)
    other = frame.rename(columns={"offered": "options", "confidence": "sure"})
    assert Annotations.from_long(other, offered="options", confidence="sure") == ANSWERS
    plain = Annotations.from_long(frame, offered=None, confidence=None)
    assert plain == Annotations.from_long(other)
    assert not plain.has_offers
    assert not plain.has_confidence
    assert list(plain.to_long()) == ["item", "annotator", "labels"]
    with pytest.raises(ValueError, match="no column 'offered'"):
        Annotations.from_long(other, offered="offered")


@pytest.mark.parametrize("second", ["2", ""])
def test_offers_of_text_beside_labels_that_pandas_read_as_numbers(second):
    frame = pd.read_csv(StringIO(f"item,annotator,labels,offered\np,A,1,1|2\nq,A,{second},2|3\n"))
    assert Annotations.from_long(frame).to_long()["offered"].tolist() == [[1, 2], [2, 3]]


def test_the_callers_confidences_are_not_shared():
    frame = pd.DataFrame(TABLE)
    answers = Annotations.from_long(frame)
    frame.loc[0, "confidence"] = 99
    assert answers == ANSWERS


def test_the_summary_says_so():
    assert repr(ANSWERS).splitlines()[2:] == [
        "  offered: the item's own options, 3.0 of 5 classes an answer",
        "  confidence: given for 3 of 4 answers",
    ]


def test_a_tick_outside_the_offer_names_its_row():
    header = "item,annotator,labels,offered\n"
    first, second = StringIO(header + "p,A,a,a|b\n"), StringIO(header + "\nq,A,b,b\nq,B,c,a|b\n")
    with pytest.raises(ValueError, match=r"'c' is ticked in row 4 of file 2.*\['a', 'b'\]"):
        read_annotations([first, second])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["85%", "7 %"], [85, 7]),
        (['"0,85"', "NA"], [0.85, np.nan]),
        (["-1e-3", ""], [-0.001, np.nan]),
    ],
)
def test_confidences_as_people_type_them(cells, numbers):
    answers = read("item,annotator,labels,Confidence\np,A,a,{}\np,B,b,{}\n".format(*cells))
    np.testing.assert_array_equal(answers.to_long()["confidence"], numbers)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("high", "'high' in row 3.*confidence=None"), ("inf", "finite"), ("5%", "percent sign")],
)
def test_bad_confidences(cell, message):
    with pytest.raises(ValueError, match=message):
        read(f"item,annotator,labels,confidence\np,A,a,1\np,B,b,{cell}\n")


QUESTIONS = "item,annotator,label,answer\np,A,cat,yes\np,A,dog,No\np,B,fox,no\nq,B,dog,yes\n"
ASKED = {
    ("p", "A"): ("cat", "cat dog", False, None),
    ("p", "B"): ("", "fox", False, None),
    ("q", "B"): ("dog", "dog", False, None),
}


@pytest.mark.parametrize("options", [{}, {"repeats": "union"}, {"repeats": "last"}])
def test_a_row_per_question(options):
    assert said(read(QUESTIONS, **options)) == ASKED
    assert said(read(QUESTIONS.replace("answer", "ok"), answer="ok", **options)) == ASKED


def test_a_question_asked_twice():
    again = QUESTIONS + "p,A,cat,no\n"
    with pytest.raises(ValueError, match=r"\['cat'\] out of \['cat'\] and \[\] out of") as caught:
        read(again)
    assert "union" not in str(caught.value)
    assert said(read(again, repeats="first")) == ASKED
    assert said(read(again, repeats="last"))["p", "A"] == ("", "cat dog", False, None)


def test_replies_under_another_name_are_not_taken_for_ticks():
    with pytest.raises(ValueError, match="answer='response'"):
        read(QUESTIONS.replace("answer", "response"), repeats="union")
    with pytest.raises(ValueError, match="answer='ok'"):
        read(QUESTIONS.replace("answer", "ok"))
    with pytest.raises(ValueError, match="'unsure' in row 6"):
        read(QUESTIONS + "q,A,cat,unsure\n")


@pytest.mark.parametrize(("yes", "no"), [("agree", "disagree"), ("Yes.", "No."), ("1 Yes", "0 No")])
def test_replies_in_other_words(yes, no):
    assert (
        said(read(QUESTIONS.replace("No", "no").replace("yes", yes).replace(",no", f",{no}")))
        == ASKED
    )


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [("answer", "stimmt", "stimmt nicht"), ("fits", "y", "n"), ("verdict", "good", "bad")],
)
def test_replies_to_one_given_label_are_not_passed_over(name, yes, no):
    text = f"item,annotator,label,{name}\np,A,cat,{yes}\np,B,cat,{no}\nq,A,dog,{no}\nq,B,dog,{no}\n"
    with pytest.raises(ValueError, match=f"{name!r} .* may say yes or no"):
        read(text)
    assert read(text, answer=None).n_answers == 4


def test_a_column_called_answer_that_asks_nothing():
    plain = from_rows(("p", "A", "cat"), ("p", "B", "dog"))
    for cell in ("accept", "It is a pet", ""):
        assert read(f"item,annotator,label,answer\np,A,cat,{cell}\np,B,dog,{cell}\n") == plain


def test_blank_replies():
    assert said(read(QUESTIONS + "q,A,cat,\n")) == ASKED
    marks = "item,annotator,label,answer\np,A,cat,x\np,A,dog,\n"
    with pytest.raises(ValueError, match="blank='empty'"):
        read(marks)
    assert said(read(marks, blank="empty", answer="answer"))["p", "A"][0] == "cat"


def test_indicators_and_arrays_with_gaps_are_questions():
    nan = np.nan
    array = [[[1, 0, nan], [nan, nan, 0]], [[nan, nan, nan], [nan, 1, nan]]]
    classes = ["cat", "dog", "fox"]
    assert said(Annotations.from_array(array, classes, ["p", "q"], ["A", "B"])) == ASKED
    frame = pd.DataFrame(np.reshape(array, (4, 3)), columns=classes)
    frame = frame.assign(item=list("ppqq"), annotator=list("ABAB"))
    assert said(Annotations.from_indicators(frame)) == ASKED
    assert said(read(frame.to_csv(index=False, na_rep="NA"))) == ASKED
    assert not Annotations.from_indicators(frame, blank="empty").has_offers


def test_offers_and_confidences_beside_indicators_and_in_wide_tables():
    boxes = read("item,annotator,a,b,c,offered,confidence\np,A,1,,0,a|b,3\n")
    assert said(boxes) == {("p", "A"): ("a", "a b", True, 3)}
    emotions = read("item,annotator,fear,confidence\np,A,0,1\n")
    assert emotions.classes.tolist() == ["confidence", "fear"]
    wide = read("item,offered,A\np,a|b,a\nq,c,c\n", layout="wide")
    assert said(wide) == {("p", "A"): ("a", "a b", True, None), ("q", "A"): ("c", "c", True, None)}
    with pytest.raises(ValueError, match="confidence= does not apply"):
        read("item,A,B\np,a,a\n", layout="wide", confidence="B")


def test_repeats():
    rows = "item,annotator,labels,offered,confidence,t\np,A,a,a|b,1,2\np,A,{},3,1\nq,A,d,d,,1\n"
    other, same = rows.format("c,b|c"), rows.format("a,b|a")
    assert said(read(other, repeats="union"))["p", "A"] == ("a c", "a b c", True, 2)
    assert said(read(other, repeats="last"))["p", "A"] == ("c", "b c", True, 3)
    assert said(read(same, repeats="last", time="t"))["p", "A"] == ("a", "a b", True, 1)
    assert said(read(same))["p", "A"] == ("a", "a b", True, 2)
    assert read(same).merged["answers whose confidences were averaged"] == 1
    with pytest.raises(ValueError, match=r"out of \['a', 'b'\] and \['a'\] out of \['a', 'c'\]"):
        read(rows.format("a,a|c"))


def only(*keys):
    return {key: SAID[key] for key in keys}


def test_choosing_keeps_them():
    assert said(ANSWERS[[1, 2]]) == only(("q", "A"), ("r", "B"))
    assert said(ANSWERS.select(annotators=["B"])) == only(("p", "B"), ("r", "B"))
    assert said(ANSWERS.drop_empty()) == only(("p", "B"), ("q", "A"), ("r", "B"))
    row = next(iter(ANSWERS))
    assert row.offered == {"A": ["cat", "dog"], "B": ["cat", "dog"]}
    assert row.confidence == {"A": 7, "B": 0.5}
    assert row != next(iter(ANSWERS.drop_offers()))


def test_changing_classes_keeps_them():
    renamed = ANSWERS.rename_classes({"cat": None, "dog": None, "emu": "owl"})
    assert said(renamed) == {
        ("q", "A"): ("fox", "owl fox", False, None),
        ("r", "B"): ("owl", "owl fox", False, 2),
    }
    assert renamed.left_out["answers that were shown only removed classes"] == 2
    other = ANSWERS.with_classes(["yak", "owl", "fox", "Dog", "cat"])
    assert said(other)["q", "A"] == ("fox Dog", "fox Dog", True, None)


def test_joining_batches_with_and_without():
    joined = Annotations.concat([from_rows(("s", "A", "cat")), ANSWERS])
    assert said(joined) == {("s", "A"): ("cat", ALL, False, None), **SAID}


def test_full_offers_change_nothing_until_other_classes_join():
    cats, dogs = (read(f"item,annotator,label,answer\np,A,{c},no\np,B,{c},yes\n") for c in "cd")
    assert cats == from_rows(("p", "A", ""), ("p", "B", "c"))
    assert cats.to_sparse().shape == (1, 4)
    elsewhere = read("item,annotator,label,answer\nq,A,e,no\n")
    assert said(Annotations.concat([cats, dogs, elsewhere]))["p", "A"] == ("", "c d", False, None)


def test_the_sparse_layout_refuses_them():
    with pytest.raises(ValueError, match=r"drop_offers\(\)\.drop_confidence\(\)"):
        ANSWERS.to_sparse()
    assert ANSWERS.drop_offers() != ANSWERS
    assert ANSWERS.drop_confidence() != ANSWERS
    plain = Annotations.from_long(TABLE, offered=None, confidence=None, classes=ALL.split())
    assert ANSWERS.drop_offers().drop_confidence() == plain


@st.composite
def tables(draw):
    boxes = st.dictionaries(st.sampled_from("abcd"), st.booleans(), min_size=1)
    sure = st.none() | st.floats(-1e9, 1e9)
    keys = st.tuples(st.sampled_from("pqr"), st.sampled_from("AB"))
    rows = draw(st.dictionaries(keys, st.tuples(boxes, st.booleans(), sure), min_size=1))
    return pd.DataFrame(
        [(*key, [c for c in b if b[c]], list(b), *rest) for key, (b, *rest) in rows.items()],
        columns=["item", "annotator", "labels", "offered", "offer_is_closed", "confidence"],
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(tables())
def test_round_trips(tmp_path_factory, frame):
    answers = Annotations.from_long(frame)
    rows = {row.item: row for row in answers}
    for item, person, labels, offered, *_ in frame.to_numpy():
        assert rows[item].answers[person] == sorted(labels)
        assert rows[item].offered[person] == sorted(offered)
    path = tmp_path_factory.getbasetemp() / "offers.parquet"
    answers.to_long().to_parquet(path)
    assert read_annotations(path) == answers
    assert read(answers.to_long().to_csv(index=False)) == answers
    column = answers.to_column().to_frame()
    column.to_parquet(path)
    assert Annotations.from_column(pd.read_parquet(path)) == answers
    assert Annotations.from_column(pd.read_csv(StringIO(column.to_csv()), index_col=0)) == answers
    assert Annotations.from_column([*answers[:1], *answers[1:]]) == answers
    assert Annotations.concat([answers, answers]) == answers
    assert pickle.loads(pickle.dumps(answers)) == answers


def test_memory_follows_the_offered_boxes():
    options = (np.arange(20_000)[:, None] * 7 + np.arange(5) * 997) % 5000
    frame = {"item": range(20_000), "annotator": ["A"] * 20_000}
    frame |= {"labels": options[:, 0], "offered": options.tolist()}
    tracemalloc.start()
    answers = Annotations.from_long(frame)
    answers = Annotations.concat([answers[::2], answers[1::2]]).rename_classes({0: 1})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(answers._answers.offers.box) == 100_000
    assert peak < 30e6  # a byte for each item and class would be 100 MB
