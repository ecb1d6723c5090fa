"""The review sheet: to an expert and back."""

import csv
import pickle
import uuid
from io import StringIO
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import crowdsets as cs
from crowdsets.io import read_content, write_table
from tests.gold.crowds import panel
from tests.helpers import answers

SAMPLES = Path(__file__).parents[1] / "io" / "samples"
THREE = answers("a: A{cat} B{cat,dog}; b: A{dog} B{dog}; c: A{} B{}", ["cat", "dog", "fox"])
X, TRUTH = panel([0.8] * 3, 40)


def read(*texts):
    gold = cs.read_gold([StringIO(text) for text in texts])
    return {item: tuple(row) for item, row in zip(gold.index, gold.to_numpy(), strict=True)}


def delivered(gold, X=THREE, model=cs.MajorityVoting):
    frame = model().fit(X).to_frame(X, gold)
    return frame["labels"][frame["checked"]].to_dict()


def test_a_sheet_holds_nothing_of_the_answers():
    sheet = cs.review_sheet(X, 10, content={i: f"text {i}" for i in X.item_ids}, random_state=0)
    assert list(sheet) == ["item", "content", "labels", "drawn"]
    assert sheet["content"].tolist() == [f"text {item}" for item in sheet["item"]]
    assert sheet["item"].nunique() == 10
    assert sheet["labels"].isna().all()
    assert set(sheet["drawn"]) == {"random"}
    assert len(cs.review_sheet(X, 100)) == 40


def test_drawing_more_asks_for_no_item_twice_and_favours_none():
    gold = pd.DataFrame(
        {
            "item": X.item_ids[:20],
            "labels": [None, *TRUTH[1:20]],
            "drawn": ["random"] * 10 + ["picked"] * 10,
        }
    )
    sheets = pd.concat(cs.review_sheet(X, 15, gold=gold, random_state=seed) for seed in range(100))
    counts = sheets["item"].value_counts().reindex(X.item_ids, fill_value=0).to_numpy()
    assert not counts[:10].any()
    assert counts[10:20].mean() == pytest.approx(50, abs=5)
    known = sheets.dropna().drop_duplicates().set_index("item")["labels"].to_dict()
    assert known == {X.item_ids[row]: str(TRUTH[row]) for row in range(10, 20)}
    assert set(cs.review_sheet(THREE, gold={"a": "cat"})["item"]) == {"b", "c"}
    with pytest.raises(ValueError, match="none left"):
        cs.review_sheet(THREE, gold=dict.fromkeys("abc", "cat"))


def test_a_blank_is_not_checked_and_no_label_has_a_word():
    text = "item,labels,drawn\na,cat|dog,random\nb,,Random\nc,(None),picked\nd,,picked\ne,fox,\n"
    assert read(text) == {
        "a": ({"cat", "dog"}, "random"),
        "b": (None, "random"),
        "c": (set(), "picked"),
        "e": ({"fox"}, "picked"),
    }
    with pytest.raises(ValueError, match=r"'yes' in row 2 .* random or picked"):
        read("item,labels,drawn\na,cat,yes\n")


def test_the_record_holds_over_several_files():
    first, second = "item,labels,drawn\na,cat,picked\n", "item,labels,drawn\na,cat,random\n"
    assert read(first, second) == {"a": ({"cat"}, "random")}
    assert read(second, "item,labels\nb,\n")["b"] == (set(), "picked")
    assert read(first, "item,labels\nb,\n")["b"] == (set(), "random")
    with pytest.raises(ValueError, match="'a' more than once"):
        read(first, second.replace("cat", "dog"))


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_filled_sheet_is_gold_in_every_form(tmp_path, ending):
    sheet = cs.review_sheet(THREE, items=["c", "b", "a"], content={"a": "=1", "b": "x", "c": "y"})
    sheet["labels"] = ["(none)", None, "Fox; cat"]
    write_table(sheet, path := tmp_path / f"sheet.{ending}")
    back = cs.read_gold(path)
    forms = [sheet, sheet.set_index("item"), pl.from_pandas(sheet), back, back.iloc[::-1]]
    for gold in (*forms, pickle.loads(pickle.dumps(back)), pd.concat([back, back])):
        assert delivered(gold) == {"a": "cat|fox", "c": ""}


@pytest.mark.parametrize("name", ["Yes, surely", "a|b", "=x", "1-2", "007"])
def test_any_class_from_the_list_comes_back(tmp_path, name):
    X = THREE.rename_classes({"cat": name, "dog": "Yes"})
    sheet = cs.review_sheet(X, items=["a", "b"]).assign(labels=[name, "Yes"])
    write_table(sheet, path := tmp_path / "sheet.xlsx")
    assert delivered(cs.read_gold(path), X, cs.CandidateVoting) == {"a": name, "b": "Yes"}


@pytest.mark.parametrize("multilabel", [True, False])
def test_the_workbook_is_made_for_an_expert(tmp_path, multilabel):
    content = pd.Series(["=1+1", "long " * 99, "#N/A"], list("abc"), name="=text")
    sheet = cs.review_sheet(THREE, items=list("abc"), content=content, multilabel=multilabel)
    write_table(sheet, tmp_path / "sheet.xlsx")
    review, instructions, classes = openpyxl.load_workbook(tmp_path / "sheet.xlsx")
    assert [cell.value for cell in review["B"]] == ["=text", *content]
    assert all(cell.data_type == "s" and cell.alignment.wrap_text for cell in review["B"])
    (choice,) = review.data_validations.dataValidation
    assert (str(choice.sqref), choice.showErrorMessage) == ("C2:C4", not multilabel)
    listed = classes[choice.formula1.split("!")[1].replace("$", "")]
    assert [cell.value for (cell,) in listed] == ["cat", "dog", "fox", *["(none)"] * multilabel]
    assert (review.freeze_panes, instructions.max_row) == ("B2", 1)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("label_studio.json", "image"),
        ("label_studio_min.json", "image"),
        ("label_studio.csv", "image"),
        ("prodigy.jsonl", "image"),
        ("mturk_pipe.csv", "image_url"),
    ],
)
def test_content_from_an_export(name, column):
    sheet = cs.review_sheet(cs.read_annotations(SAMPLES / name), content=SAMPLES / name)
    assert list(sheet) == ["item", column, "labels", "drawn"]
    assert sheet[column].tolist() == [f"{str(item)[-3:]}.jpg" for item in sheet["item"]]


def test_content_by_another_id():
    X = cs.read_annotations(path := SAMPLES / "label_studio.json", item="image")
    with pytest.raises(ValueError, match="none of the items"):
        cs.review_sheet(X, content=path)
    sheet = cs.review_sheet(X, content=read_content(path, item="image"))
    assert sheet["image"].tolist() == sheet["item"].tolist()


def test_answers_and_guesses_are_no_content():
    table = THREE.to_long().assign(text=list("ppqqrr"), guess="cat", seconds=range(6))
    with pytest.warns(UserWarning, match="leaves out .* 'guess', 'seconds'"):
        assert list(cs.review_sheet(THREE, content=table)) == ["item", "text", "labels", "drawn"]
    with pytest.raises(ValueError, match="model's output"):
        cs.review_sheet(THREE, content=cs.MajorityVoting().fit(THREE).to_frame(THREE))
    with pytest.warns(UserWarning, match="lacks 1 of the sheet's items: 'c'"):
        cs.review_sheet(THREE, content={"a": "p", "b": "q"})


@pytest.mark.parametrize("model", [cs.CandidateEM, cs.BMMB, cs.MajorityVoting])
@pytest.mark.parametrize("report", ["to_frame", "item_report"])
def test_an_edited_row_without_a_mark_is_refused(tmp_path, model, report):
    fitted = model().fit(X)
    frame = getattr(fitted, report)(X, {"i0": TRUTH[0]}).round(2)
    write_table(frame, path := tmp_path / "labels.csv")
    assert list(cs.read_gold(path).index) == ["i0"]
    frame = pd.read_csv(path, dtype=str, index_col="item")
    unanimous = X.item_ids[1:][(np.ptp(X._answers.tick.reshape(-1, 3), axis=1) == 0)[1:]][0]
    frame.loc[unanimous, frame.columns[0]] = "1" if "0" in frame.loc[unanimous].iloc[0] else "0"
    frame.to_csv(path)
    for read in (cs.read_gold, lambda path: fitted.fit(X, pd.read_csv(path))):
        with pytest.raises(ValueError, match=f"edited .* not marked.*'{unanimous}'"):
            read(path)


def test_tolokas_control_tasks():
    head = "INPUT:x\tOUTPUT:a\t{}\tASSIGNMENT:task_id\tASSIGNMENT:worker_id\n"
    one = head.format("GOLDEN:a") + "p\t1\t0\tt1\tA\np\t0\t0\tt1\tB\nq\t1\t\tt2\tA\n"
    assert cs.read_gold(StringIO(one)).to_dict() == {"t1": {"0"}}
    boxes = head.format("GOLDEN:a\tGOLDEN:b") + "p\t1\tfalse\ttrue\tt1\tA\nq\t1\t\t\tt2\tA\n"
    assert cs.read_gold(StringIO(boxes)).to_dict() == {"t1": {"b"}}


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "ids", [[uuid.UUID(int=n) for n in range(3)], [1e-07, 0.5, 2.5e-10], ["#N/A", "'#N/A", "#1"]]
)
def test_odd_ids_match_after_the_round_trip(tmp_path, ids, ending):
    X = cs.Annotations(THREE._answers, ids, THREE.annotator_ids, THREE.classes)
    gold = dict(zip(ids, ["cat", "dog", "fox"], strict=True))
    write_table(cs.MajorityVoting().fit(X).to_frame(X, gold), path := tmp_path / f"a.{ending}")
    assert delivered(cs.read_gold(path), X) == gold


def test_a_carriage_return_in_a_class_starts_no_row(tmp_path):
    X = THREE.rename_classes({"fox": "x\r=1+1"})
    write_table(cs.MajorityVoting().fit(X).to_frame(X), tmp_path / "a.csv")
    with open(tmp_path / "a.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert ([row[0] for row in rows], rows[0][-1]) == (["item", "a", "b", "c"], "p_x\r=1+1")
