import numpy as np
import pandas as pd
import polars as pl
import pytest

from crowdsets import Annotations
from tests.annotations.helpers import as_dict, from_cells, from_rows, long_frame, sets

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "cell",
    [
        ["fox", "cat"],
        ("cat", "cat", "fox"),
        {"cat", "fox"},
        np.array(["cat", "fox"]),
        ["cat", None, " fox "],
        "fox|cat|cat",
        " |cat || fox| ",
        '["cat","fox"]',
        "['cat', 'fox']",
        "['cat'\n 'fox']",
        "{'cat', 'fox'}",
        "('cat', 'fox')",
        "[np.str_('cat'), np.str_('fox')]",
        "frozenset({'cat', 'fox'})",
        '["\\u0063at", "fox"]',
    ],
)
def test_forms_of_a_cell(cell):
    answers = from_cells(cell, "cat")
    assert answers.to_long()["labels"].tolist() == [["cat", "fox"], ["cat"]]


@pytest.mark.parametrize("cell", [None, np.nan, pd.NA, "", " ", "|", [], "[]", "set()", "()"])
def test_forms_of_an_empty_answer(cell):
    assert sets(from_cells(cell, "cat")) == [set(), {"cat"}]


@pytest.mark.parametrize("cell", ["['cat', 'fox'", "['cat' ... 'fox']", '{"choices": ["cat"]}'])
def test_a_broken_list_is_no_label(cell):
    with pytest.raises(ValueError, match="starts like a list"):
        from_cells(cell)


@pytest.mark.parametrize(
    ("values", "kind"),
    [((0, 1), "i"), ((5, 90), "i"), ((False, True), "b"), (("chat", "犬"), "O"), ((0.5, 2.5), "f")],
)
def test_labels_keep_the_users_values(values, kind):
    low, high = values
    answers = from_cells(high, low, [low, high])
    assert answers.classes.tolist() == list(values)
    assert answers.classes.dtype.kind == kind
    assert answers.to_sparse().toarray().tolist() == [[0, 1, 1], [1, 0, 1], [1, 1, 1]]


def test_zero_and_false_are_two_labels():
    assert [type(label) for label in from_cells(0, False).classes] in ([int, bool], [bool, int])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize("labels", [["b|a", None, "a"], [["b", "a"], None, ["a"]]])
def test_crowd_kit_columns_in_any_frame(make, labels):
    frame = make({"task": [7, 7, 2**62 + 1], "worker": ["B", "A", "A"], "label": labels})
    expected = {(7, "B"): {"a", "b"}, (7, "A"): set(), (2**62 + 1, "A"): {"a"}}
    assert as_dict(Annotations.from_long(frame)) == expected


@pytest.mark.parametrize("dtype", ["category", "string", "string[pyarrow]"])
def test_pandas_dtypes_and_index(dtype):
    frame = long_frame(("i", "B", "x"), ("i", "A", None)).astype(dtype).set_index("item")
    assert as_dict(Annotations.from_long(frame)) == {("i", "B"): {"x"}, ("i", "A"): set()}


def test_item_keyed_by_several_columns():
    frame = {"doc": ["d", "d", "d"], "line": [1, 2, 1], "who": list("AAB"), "tags": list("xyx")}
    answers = Annotations.from_long(frame, item=["doc", "line"], annotator="who", labels="tags")
    assert answers.item_ids.tolist() == [("d", 1), ("d", 2)]
    assert Annotations.from_long(answers.to_long()) == answers
    assert Annotations.from_column(answers.to_column()) == answers
    assert answers.select(items=[("d", 2)]).n_answers == 1


def test_separator_inside_a_label():
    classes = ["fox, red", "dog"]
    assert sets(from_cells("fox, red, dog", sep=",", classes=classes)) == [set(classes)]
    assert sets(from_cells("dog, Fox,red", sep=", ", classes=classes)) == [set(classes)]
    with pytest.raises(ValueError, match="two readings"):
        from_cells("fox, red, dog", sep=",", classes=[*classes, "fox", "red"])
    with pytest.warns(UserWarning, match="'fox' and 'red' only ever occur together") as caught:
        from_cells("fox, red, dog", "dog", sep=",")
    assert caught[0].filename.endswith("helpers.py")


@pytest.mark.parametrize(
    ("cells", "sep"),
    [
        (["cat,dog", "cat", "dog"], ","),
        (["cat, dog", "cat"], ","),
        (["cat,dog", "dog,cat"], ","),
        (["cat and dog", "cat", "dog"], " and "),
        (["猫、犬", "猫", "犬"], "、"),
        (["cat|dog", "cat;dog"], ";"),
        (["cat;dog", "fox"], ";"),
        (["cat;", "dog;"], ";"),
        (["cat\ndog"], "\n"),
        (["cat dog", "dog cat", "cat", "dog"], " "),
        (["cat/dog", "dog/cat", "cat", "dog"], "/"),
    ],
)
def test_another_separator_is_named(cells, sep):
    with pytest.raises(ValueError, match="looks like labels joined") as caught:
        from_cells(*cells)
    assert f"sep={sep!r}" in str(caught.value)
    assert sets(from_cells(*cells[:1], sep=None)) == [{cells[0]}]


def test_a_doubtful_comma_stays_and_is_flagged():
    with pytest.warns(UserWarning, match="joined by ','"):
        assert sets(from_cells("2,3", "007")) == [{"2,3"}, {"007"}]
    with pytest.warns(UserWarning, match="'owl,emu' looks like"):
        from_cells("cat|dog", "owl,emu")
    assert sets(from_cells("fox, red|dog", "dog")) == [{"fox, red", "dog"}, {"dog"}]
    assert len(from_cells("hot dog", "dog", "SJS/TEN").classes) == 3


def test_declared_classes():
    answers = from_cells("cat", "Fox ", classes=["owl", "fox", "dog", "cat"])
    assert answers.classes.tolist() == ["owl", "fox", "dog", "cat"]
    assert sets(answers) == [{"cat"}, {"fox"}]
    assert answers.merged == {"ticks spelled another way": 1}
    assert sets(from_cells(1, "1", "2.0", classes=[1, 2])) == [{1}, {1}, {2}]
    assert sets(from_cells("a", "A", classes=["A", "a"])) == [{"a"}, {"A"}]
    with pytest.raises(ValueError, match=r"declared classes \('cat'\): 'emu'"):
        from_cells("cat|emu", classes=["cat"])
    with pytest.raises(ValueError, match="pass sep=';'"):
        from_cells("cat;dog", classes=["cat", "dog"])


@pytest.mark.parametrize(
    ("one", "other"), [("cat", "Cat"), (1, "1"), ("1", "1.0"), ("a b", "a  b")]
)
def test_two_spellings(one, other):
    for rows in (
        [(0, "A", one), (1, "A", other)],
        [(one, "A", "x"), (other, "B", "x")],
        [(0, one, "x"), (1, other, "x")],
    ):
        with pytest.raises(ValueError, match=f"{one!r} and {other!r}.*spellings='merge'"):
            from_rows(*rows)
        for rule, n_values in (("merge", 4), ("keep", 5)):
            got = from_rows(*rows, spellings=rule)
            assert len(got) + len(got.annotator_ids) + len(got.classes) == n_values


def test_accents_stored_in_two_ways_are_one_label():
    assert from_cells("caf\u00e9", "cafe\u0301").classes.tolist() == ["caf\u00e9"]


def test_none_of_these():
    answers = from_cells(
        "None of these", "none of these|cat", "", none="None of these", blank="skip"
    )
    assert sets(answers) == [set(), {"cat"}]
    assert len(answers) == 3
    assert list(answers.merged.values()) == [1, 1]


def test_row_per_tick_must_be_stated():
    rows = ("i1", "A", "cat"), ("i1", "A", "dog"), ("i1", "B", "cat")
    with pytest.raises(ValueError, match=r"'A' answered item 'i1'.*'union'.*'last'"):
        from_rows(*rows)
    assert sets(from_rows(*rows, repeats="union")) == [{"cat", "dog"}, {"cat"}]
    assert sets(from_rows(*rows, repeats="first")) == [{"cat"}, {"cat"}]
    assert sets(from_rows(*rows, repeats="last")) == [{"dog"}, {"cat"}]


def test_identical_repeats_count_once():
    answers = from_rows(*[("i1", "A", "cat")] * 3, ("i1", "B", "dog"), ("i1", "C", "dog"))
    assert sets(answers) == [{"cat"}, {"dog"}, {"dog"}]
    assert answers.merged == {"identical repeats": 2}


def latest(*times):
    frame = long_frame((1, "A", "new"), (1, "A", "old")).assign(when=times)
    return sets(Annotations.from_long(frame, repeats="last", time="when"))


@pytest.mark.parametrize(
    "times",
    [
        (10, 9),
        ("10", "9"),
        (pd.Timestamp("2025-03-02"), pd.Timestamp("2025-03-01")),
        ("2025-03-01T10:00:00Z", "2025-03-01T11:00:00+02:00"),
        ("Mon Apr 03 11:14:06 PDT 2023", "Sat Mar 04 11:14:06 PST 2023"),
        ("Sun Nov 05 01:10:00 PST 2023", "Sun Nov 05 01:50:00 PDT 2023"),
        ("3/1/2025 11:00:00", "3/1/2025 9:00:00"),
        ("01.04.2025", "13.03.2025"),
        ("2025/03/01 1:00:00 PM GMT", "2025/03/01 11:00:00 AM GMT"),
        ("2025/10/26 2:10:00 AM GMT+1", "2025/10/26 2:50:00 AM GMT+2"),
        ("2025/03/01 1:00:00 PM EST", "2025/03/01 11:00:00 AM EST"),
    ],
)
def test_last_goes_by_time(times):
    assert latest(*times) == [{"new"}]


def test_times_that_cannot_be_ordered():
    with pytest.raises(ValueError, match="day or the month"):
        latest("01/02/2025", "02/01/2025")
    with pytest.raises(ValueError, match="'soon' is needed"):
        latest("2025-01-01", "soon")


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (long_frame(), {}, "no answers"),
        (long_frame((1, "A", "x")), {"labels": "tags"}, "no column 'tags'.*labels="),
        (long_frame((1, "A", "x"), (None, "A", "x")), {}, "item id is missing.*row 1"),
        (long_frame((1, " ", "x")), {}, "annotator id is missing"),
        (long_frame((1, "A", {"x": 1})), {}, "cannot be an id or a label"),
        (long_frame((1, "A", "x")), {"repeats": "mean"}, "repeats must be one of"),
        (long_frame((1, "A", "x")), {"sep": ""}, "sep must be"),
        (long_frame((1, "A", "x")), {"classes": "x"}, "classes must be a list"),
        (long_frame((1, "A", "x")), {"classes": ["x", "x"]}, "'x' more than once"),
        (long_frame((1, "A", "x")), {"classes": []}, "1 to 100,000"),
        (long_frame((1, "A", "x" * 100_001)), {}, "limit is 100,000"),
        (long_frame((1, "A", "x" * 1001)), {}, "free text"),
        ({"task": [1], "item_id": [1], "worker": [1], "label": [1]}, {}, "Several columns"),
        ("answers.csv", {}, "read_annotations"),
    ],
)
def test_bad_input(frame, options, message):
    with pytest.raises(ValueError, match=message):
        Annotations.from_long(frame, **options)


def test_free_text_is_refused_unless_declared():
    notes = [f"I think photo {n} is blurred" for n in range(30)]
    for cells in (notes, [f"id{n}" for n in range(10_001)], range(3000)):
        with pytest.raises(ValueError, match="free text or ids"):
            from_cells(*cells)
    assert len(from_cells(*notes, classes=notes).classes) == 30
    assert len(from_cells(*(f"class {n}" for n in range(1000))).classes) == 1000


def test_degenerate_crowds():
    nothing = from_cells("", "")
    assert (nothing.n_answers, len(nothing.classes)) == (2, 0)
    assert from_rows(*((0, person, "x") for person in range(2000))).n_answers == 2000


@pytest.mark.parametrize("kind", [list, set, np.array])
def test_equal_collections_are_coded_once_and_keep_their_types(kind):
    cells = [kind(["a"]), None, kind(["b", "a"]), kind(["a"]), np.nan]
    assert sets(from_cells(*cells)) == [{"a"}, set(), {"a", "b"}, {"a"}, set()]
    assert len(from_cells(kind([0]), kind([False])).classes) == 2
