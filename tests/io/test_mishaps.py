"""Files and frames as people leave them: each is read right, or the reader says what is amiss."""

import gc
import json
import zipfile
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from crowdsets import Annotations, io, read_annotations
from crowdsets.io import _spreadsheets
from tests.annotations.helpers import as_dict, from_cells, sets

pytestmark = pytest.mark.filterwarnings("error")

LONG = "item,annotator,labels\n"
WIDE = "photo,A,B\np1,cat,dog\np2,cat,cat\n"
BOXES = "item,annotator,cat,dog"
MTURK = "HITId,WorkerId,"


def read(text, **options):
    return read_annotations(StringIO(text), **options)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG + '1,A,"[cat, dog]"\n', {"sep": ","}, "without quotes"),
        (LONG + '1,A,"{cat,dog}"\n', {}, "without quotes"),
        (LONG + '1,A,"c(""cat"", ""dog"")"\n', {}, "starts like a list"),
        (LONG + "1,A,[1 2 ... 9 10]\n", {}, "starts like a list"),
        (LONG + "1,A,1|0|0\n2,A,0|1|1\n", {}, "from_indicators"),
        (LONG + "1,A,cat\u200b\n2,A,cat\n", {}, "differ only"),
        (LONG + "1,A,don't\n2,A,don\u2019t\n", {}, "differ only"),
        (LONG + "1,A,cat\n", {"item": "annotator"}, "both the item and the annotator"),
        (LONG + "1,A,cat\n2,B,dog\n", {"layout": "wide"}, "has a row per answer"),
        (WIDE, {"layout": "wide", "labels": "A"}, "annotators="),
        ("photo,A,True label\np1,cat,cat\n", {"layout": "wide"}, "'True label' .* no annotator"),
        (WIDE + "Total,2,2\n", {"layout": "wide"}, "row 4 .* totals"),
        ("photo,A,,B\np1,cat,dog,cat\n", {"layout": "wide"}, "after 'A' has no name"),
        (BOXES + "\n1,A,1,0\n1,B,2,0\n", {}, "'cat' holds '2' in row 3"),
        (BOXES + ",cat\n1,A,1,0,0\n", {}, "Several columns .* 'cat'"),
        ("item,annotator,tags,more\n1,A,,\n", {}, "no column 'labels'"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('item,annotator,labels,note\n1,A,x,"big\n2,A,y,\n3,A,z,"small\n', {}, "row 2 .* stray"),
        (LONG + "1.23457E+17,A,cat\n", {}, "rounded"),
        (LONG + "1,A,cat\n2,B,dog\n", {"annotator_from_file": True}, "names 'A', 'B'"),
        ("Pets,March,2025\n\n" + WIDE, {"layout": "wide"}, "'A', 'B' in row 3"),
        (",Team 1,Team 2\n" + WIDE, {"layout": "wide"}, "'A', 'B' in row 2"),
    ],
)
def test_warnings(text, options, message):
    with pytest.warns(UserWarning, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item-id,annotator-id,labels\n1,A,cat\n", {}),
        ('item,annotator,labels,note\n1,A,cat,"big, old\nand grey"\n', {}),
        (BOXES + "\n1,A,✓,\n", {}),
        (BOXES + "\n1,A,WAHR,FALSCH\n", {}),
        (BOXES + "\n1,A,T,F\n", {"labels": ("cat", "dog")}),
        (BOXES + ",note\n1,A,1,0,hm\n", {"classes": ["cat", "dog"]}),
        (BOXES + ",at\n1,A,1,0,9\n1,A,0,1,8\n", {"time": "at", "repeats": "last"}),
        ("Unnamed: 0," + BOXES + "\n1,1,A,1,0\n", {}),
        ('_UNIT_ID,_WORKER_ID,LABEL\n1,A,"cat\ncat"\n', {}),
        (
            "_unit_id,_worker_id,_created_at,label\n1,A,3/14/2025,cat\n1,A,3/2/2025,dog\n",
            {"repeats": "last"},
        ),
    ],
)
def test_read_right(text, options):
    assert as_dict(read(text, **options)) == {("1", "A"): {"cat"}}


def test_a_separator_with_spaces_spares_words():
    assert sets(from_cells("panda and cat", "cat", "panda", sep=" and "))[0] == {"panda", "cat"}
    assert sets(from_cells("t-shirt - hat", "hat", "t-shirt", sep=" - "))[0] == {"t-shirt", "hat"}


def test_boxes_in_a_cell_are_told_from_labels_0_and_1():
    for cells in ([[1, 0], [0, 1]], [np.array([True, False, False])]):
        with pytest.raises(ValueError, match="tick box for each class"):
            from_cells(*cells)
    assert sets(from_cells([0, 1], [1], [1, 0])) == [{0, 1}, {1}, {0, 1}]


def test_an_unknown_keyword_is_named():
    with pytest.raises(TypeError, match="no keyword label="):
        read(LONG, label="x")


def latest(*times):
    rows = [
        f"{item},A,{label},{time}\n" for item, label, time in zip("112", "abc", times, strict=False)
    ]
    return sets(read("item,annotator,labels,at\n" + "".join(rows), time="at", repeats="last"))[0]


def test_day_or_month_first():
    assert latest("02/03/2025", "03/02/2025", "25/02/2025") == {"a"}
    assert latest("02/03/2025", "03/02/2025", "02/25/2025") == {"b"}
    assert latest("2025-03-02", "13.02.2025") == {"a"}
    for times in [("2025-03-02", "01/04/2025"), ("02/03/2025 00:30 CET", "03/02/2025 00:30 CET")]:
        with pytest.raises(ValueError, match="day or the month"):
            latest(*times)


def test_pivots():
    table = pd.DataFrame({"A": [0, np.nan], "B": [1, 0]}, index=pd.Index(["p", "q"], name="item"))
    expected = {("p", "A"): {0}, ("p", "B"): {1}, ("q", "B"): {0}}
    answers = Annotations.from_wide(table)
    assert as_dict(answers) == expected
    assert answers.classes.dtype == np.int64
    assert as_dict(Annotations.from_wide(table.T.rename_axis("who"))) == expected
    saved_twice = pd.read_csv(StringIO(table.reset_index().to_csv()))
    assert as_dict(Annotations.from_wide(saved_twice)) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"item": [1, 2], "annotator": ["A", "B"], "labels": ["x", "y"]}], "orient='records'"),
        (
            [{"item": 1, "annotator": "A", key: "x"} for key in ("labels", "Label")],
            "'labels' and others 'Label'",
        ),
    ],
)
def test_json(tmp_path, rows, message):
    (path := tmp_path / "a.json").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(ValueError, match=message):
        read_annotations(path)


def test_paths(tmp_path):
    frame = pd.DataFrame({"item": [1], "annotator": ["A"], "labels": ["café"]})
    (folder := tmp_path / "parts.parquet").mkdir()
    frame.to_parquet(folder / "0.parquet")
    with zipfile.ZipFile(packed := tmp_path / "export.zip", "w") as archive:
        archive.write(folder / "0.parquet", "answers.parquet")
    assert read_annotations(folder) == read_annotations(packed) == Annotations.from_long(frame)
    for path in (tmp_path, tmp_path / "*.csv"):
        with pytest.raises(ValueError, match="as a list"):
            read_annotations(path)
    frame.to_csv(path := tmp_path / "a.csv", encoding="cp1252")
    with path.open(encoding="utf-8") as file, pytest.raises(ValueError, match="wrong encoding"):
        read_annotations(file)


def test_other_sheets_are_counted(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["Tick!"]}).to_excel(book, sheet_name="notes", index=False)
        pd.DataFrame({"photo": ["p"], "A": ["cat_x000D_\ndog"]}).to_excel(book, index=False)
    answers = read_annotations(path, layout="wide", sep="\n")
    assert (sets(answers), answers.left_out) == ([{"cat", "dog"}], {"other sheets": 1})
    with pytest.raises(ValueError, match="Choose one of"):
        read_annotations(path, sheet=["note"])


def test_mturk_loses_no_box():
    header = MTURK + "Answer.t.a,Answer.t.b,Answer.t.label\n"
    assert sets(io.read_mturk(StringIO(header + "h,w,WAHR,FALSCH,WAHR\n"))) == [{"a", "label"}]
    with pytest.raises(ValueError, match=r"'Answer\.t\.b' holds '\?' in row 3"):
        io.read_mturk(StringIO(header + "h,w,true,true,true\nh,v,true,?,true\n"))


def test_mturk_a_second_field_is_not_judged_by_its_name():
    text = MTURK + "Answer.t,Answer.comment\nh,w,cat,ok | thanks\n"
    with pytest.raises(ValueError, match=r"question=: 't'.*'comment'"):
        io.read_mturk(StringIO(text))
    assert sets(io.read_mturk(StringIO(text + "h,v,dog,{}\n"))) == [{"dog"}, {"cat"}]


@pytest.mark.parametrize("save", ["to_csv", "to_excel"])
def test_label_studio_saved_again(tmp_path, save):
    cells = ["a", {"choices": ["a", "b"]}, '{"choices":["b","c","d"]}']
    path = tmp_path / ("a.csv" if save == "to_csv" else "a.xlsx")
    getattr(pd.DataFrame({"id": 1, "annotator": [1, 2, 3], "pets": cells}), save)(path)
    assert sets(io.read_label_studio(path)) == [{"a"}, {"a", "b"}, {"b", "c", "d"}]


@pytest.mark.parametrize("arrow", [True, False])
def test_a_long_file_with_its_first_quote_at_the_end(tmp_path, monkeypatch, arrow):
    if not arrow:
        monkeypatch.setattr(_spreadsheets, "find_spec", lambda name: None)
    rows = [(str(n * 7 % 9001), f"w{n % 13}", f"c{n % 3}") for n in range(60_000)]
    text = LONG + "".join(", ".join(row) + "\n" for row in rows) + 'x, y, "c0|c1"\n'
    (path := tmp_path / "a.csv").write_text(text)
    expected = {(item, person): {label} for item, person, label in rows}
    assert as_dict(read_annotations(path)) == expected | {("x", "y"): {"c0", "c1"}}


@pytest.mark.parametrize("enabled", [True, False])
def test_converting_leaves_the_collector_as_it_was(enabled):
    answers = from_cells("cat")
    (gc.enable if enabled else gc.disable)()
    try:
        answers.to_long(), answers.to_column()
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
