"""The round trip with an expert: a table goes out, and the checked rows come back."""

import csv
from io import StringIO

import numpy as np
import openpyxl
import pandas as pd
import pytest

from crowdsets import BMMB, read_gold
from crowdsets.io import _writing, write_table
from tests.annotations.helpers import from_rows

pytestmark = pytest.mark.filterwarnings("error")

IDS = ["-abc_YT", "007", "7", "'quoted", "=1+1", "'=1", "''-x", "@x", "+49", "-5", "'-5", "a", "A"]
IDS += ["é", 'a,"b"', "two\nlines", "NA", "_x000D_", "bell\a"]
DELIVERED = (
    "item,labels,confidence,checked,p_cat,p_dog\np1,cat,0.9,{},0.9,0.1\np2,dog,0.8,{},0.2,0.8\n"
)


def gold(text, **options):
    return read_gold(StringIO(text), **options).to_dict()


def delivered(ids):
    columns = {"labels": "=cat|dog", "confidence": 1 / 3, "checked": True, "=cat": 1e-9, "dog": 1.0}
    return pd.DataFrame(columns, index=pd.Index(ids, name="item", tupleize_cols=False))


@pytest.fixture(params=["csv", "tsv", "xlsx", "parquet"])
def path(request, tmp_path):
    return tmp_path / f"labels.{request.param}"


def test_ids_and_labels_come_back_unchanged(path):
    write_table(delivered(IDS), path)
    assert read_gold(path).to_dict() == {item: {"=cat", "dog"} for item in IDS}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("ids", [[2**62 + 1, -3], [1, "a"], [("doc", 1), ("doc", 2)]])
def test_ids_of_other_types_keep_their_text(path, ids):
    write_table(delivered(ids), path)
    assert list(map(str, read_gold(path).index)) == list(map(str, ids))


def test_no_cell_is_a_formula(tmp_path):
    write_table(delivered(IDS), tmp_path / "a.csv")
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert {cell for row in rows for cell in row if cell[0] in "=+-@"} == {"-5"}
    assert list(map(float, rows[1][4:] + rows[1][2:3])) == [1e-9, 1, 1 / 3]
    write_table(delivered([*IDS, "#N/A"]), tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n", "b"}
    assert [sheet[place].value for place in ("A2", "A3", "E1")] == ["-abc_YT", "007", "=cat"]


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(ValueError, match="Excel holds 1,048,575"):
        write_table(pd.DataFrame({"a": np.zeros(1_048_576)}), path)
    with pytest.raises(KeyboardInterrupt), _writing.atomic_path(path) as temporary:  # noqa: PT012
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with pytest.raises(ValueError, match=r"\.csv, \.tsv, \.xlsx or \.parquet"):
        write_table(delivered(IDS), tmp_path / "a.xls")


@pytest.mark.parametrize(
    ("yes", "no"),
    [("TRUE", "FALSE"), ("x", ""), (" Yes", "no"), ("1.0", "0"), ("WAHR", "FALSCH"), ("Sí", "no")],
)
def test_only_marked_rows_count(yes, no):
    text = DELIVERED.format(yes, no)
    assert gold(text) == {"p1": {"cat"}}
    assert gold(text.replace("checked", "Checked?")) == {"p1": {"cat"}}
    assert gold("Checked in May\n\n" + text.replace(",", ";")) == {"p1": {"cat"}}


def test_marks_that_say_nothing():
    with pytest.raises(ValueError, match="'maybe' in row 3"):
        gold(DELIVERED.format("x", "maybe"))
    with pytest.warns(UserWarning, match="no gold"):
        assert gold(DELIVERED.format("False", "")) == {}


@pytest.mark.parametrize(
    "text",
    [
        DELIVERED.replace("checked,", "").replace("{},", ""),
        DELIVERED.replace("checked", "done").format("x", ""),
        "item,labels,cat,dog\np1,cat,0.9,0.1\n",
        "item,labels,p_dog\np1,cat,0.1\n",
        "item,labels,confidence\np1,cat,0.93127741\n",
        "item,label,confidence,vote,differs_from_vote\np1,cat,1,cat,False\n",
    ],
)
def test_guesses_never_come_back_as_gold(text):
    with pytest.raises(ValueError, match="model's own output"):
        gold(text)
    assert gold(text, checked=None)["p1"] == {"cat"}


@pytest.mark.parametrize(
    "text",
    [
        "item,labels\np1,cat|dog\np2,\n\n,\n",
        "Task;Truth\np1;dog | cat\np2;\np2;\n",
        "item,labels,confidence,note\np1,cat|dog,0.9,hard\np2,,1,\n",
    ],
)
def test_a_blank_is_no_label(text):
    assert gold(text) == {"p1": {"cat", "dog"}, "p2": set()}


@pytest.mark.parametrize("save", ["to_csv", "to_excel", "to_parquet"])
def test_a_report_saved_by_pandas(tmp_path, save):
    cells = [("cat",), (), ("cat", "dog"), ("dog",)]
    report = pd.DataFrame({"labels": cells, "vote": cells, "checked": [True, True, True, False]})
    path = tmp_path / {"to_csv": "a.csv", "to_excel": "a.xlsx", "to_parquet": "a.parquet"}[save]
    getattr(report.set_axis(pd.Index(list("pqrs"), name="item")), save)(path)
    assert read_gold(path).to_dict() == {"p": {"cat"}, "q": set(), "r": {"cat", "dog"}}


def test_slips_of_the_hand():
    with pytest.raises(ValueError, match="joined by ';'"):
        gold("item,labels\np1,cat;dog\np2,cat\n")
    with pytest.raises(ValueError, match="'p1' more than once"):
        gold("item,labels\np1,cat\np1,dog\n")
    assert gold("item,labels,checked,p_a;b\np1,a;b,x,0.5\n") == {"p1": {"a;b"}}


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("write", [write_table, None], ids=["write_table", "pandas"])
@pytest.mark.parametrize(
    "ids",
    [["007", "-abc_YT", "7"], [10, 20, 30], list(pd.date_range("2025-03-01", periods=3))],
    ids=["text", "numbers", "dates"],
)
def test_corrections_reach_the_fit(tmp_path, ids, write, ending):
    rows = [(item, person, "cat|dog") for item in ids for person in "AB"]
    answers = from_rows(*rows)
    frame = BMMB().fit(answers).to_frame(answers)
    frame["labels"], frame["checked"] = ["dog", "", "cat|dog"], [True, True, False]
    write = write or (pd.DataFrame.to_csv if ending == "csv" else pd.DataFrame.to_excel)
    write(frame, path := tmp_path / f"labels.{ending}")
    truth = read_gold(path)
    delivered = BMMB().fit(answers, truth).to_frame(answers, truth)
    assert delivered["checked"].tolist() == [True, True, False]
    assert delivered["labels"].tolist()[:2] == ["dog", ""]


def test_a_label_that_the_vote_gave_is_whole():
    rows = "".join(f"{n},{label},{label},x\n" for n, label in enumerate(["hot dog", "hot", "dog"]))
    assert gold("item,label,vote,checked\n" + rows)["0"] == {"hot dog"}
