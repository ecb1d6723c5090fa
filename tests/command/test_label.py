"""`crowdsets label`, as a user calls it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdsets as cs
from crowdsets._command.main import main

SAMPLES = Path(__file__).parents[1] / "io" / "samples"
HEADER = "item,annotator,labels\n"
IDS = ["=1+1", "007", "-abc_YT", "-5"]
PETS = HEADER + "".join(
    f"{item},{who},{label}\n"
    for item, label in zip(IDS, ["cat", "@dog", "cat", "@dog"], strict=True)
    for who in "ABC"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pets.csv").write_text(PETS)
    Path("gold.csv").write_text("item,labels\n007,cat\n")


@pytest.fixture
def refused(capsys):
    """Run a command that must fail and leave every file as it was, and give its message."""

    def run(line, status=1):
        before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
        assert main(["label", *line.split()]) == status
        assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before
        return capsys.readouterr().err

    return run


def label(line):
    assert main(["label", *line.split()]) == 0


def labels(path):
    return {
        item: "|".join(sorted(ticks)) for item, ticks in cs.read_gold(path, checked=None).items()
    }


def test_help_loads_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "crowdsets", "label", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--multilabel" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_ids_and_labels_come_back_unchanged_and_gold_is_kept(ending):
    label(f"pets.csv --gold gold.csv -o out.{ending}")
    assert list(labels(f"out.{ending}")) == IDS
    assert cs.read_gold(f"out.{ending}").to_dict() == {"007": {"cat"}}


def test_the_default_output_is_the_librarys_table_with_formulas_as_text(capsys):
    label("pets.csv")
    answers = cs.read_annotations("pets.csv")
    table = pd.read_csv("pets_labels.csv", dtype={"item": str})
    assert table["item"].tolist() == ["'=1+1", "007", "'-abc_YT", "-5"]
    assert table["labels"].tolist() == ["cat", "'@dog", "cat", "'@dog"]
    assert table.iloc[:, -2:].to_numpy() == pytest.approx(cs.CandidateEM().fit_transform(answers))
    assert "Read 4 items, 3 annotators, 2 classes, 12 answers" in capsys.readouterr().out


def test_an_export_gives_a_report_and_a_model_that_labels_the_next_batch(capsys, refused):
    Path("export.json").write_bytes((SAMPLES / "label_studio.json").read_bytes())
    label("export.json --multilabel --report report.html --save model.npz")
    assert "left out: 1" in capsys.readouterr().out
    assert "export.json" in Path("report.html").read_text(encoding="utf-8")
    Path("next.csv").write_text(HEADER + "".join(f"9,{who},cat|dog\n" for who in "123"))
    label("next.csv --model model.npz --report next.html")
    assert labels("next_labels.csv") == {"9": "cat|dog"}
    assert "Leave out --one-class" in refused("next.csv --model model.npz --one-class --force")
    Path("new.csv").write_text(HEADER + "9,1,wolf\n9,2,cat\n")
    assert "wolf" in refused("new.csv --model model.npz")
    assert "is an input" in refused("next.csv --model model.npz --save model.npz --force")


def test_options_reach_the_reader(refused):
    rows = ["photo;who;tags", "é;A;cat#dog", "é;A;cat", "é;B;cat", "f;A;nothing", "f;B;nothing"]
    Path("odd.txt").write_text("\n".join(rows), encoding="cp1252")
    line = "odd.txt --multilabel --item photo --annotator who --labels tags --sep # --none nothing"
    assert "encoding= is --encoding" in refused(line)
    assert "repeats= is --repeats" in refused(f"{line} --encoding cp1252")
    label(f"{line} --encoding cp1252 --repeats last --classes fox,dog,cat")
    assert labels("odd_labels.csv") == {"é": "cat", "f": ""}
    assert list(pd.read_csv("odd_labels.csv").columns[-3:]) == ["p_fox", "p_dog", "p_cat"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (HEADER + "1,A,cat|dog\n1,B,cat\n", "several ticks in 1 of"),
        (HEADER + "1,A,\n1,B,\n2,A,cat\n2,B,dog\n", "everyone ticked nothing"),
        ("item,annotator,label,answer\n1,A,cat,yes\n1,B,dog,no\n", "yes or no"),
    ],
)
def test_answers_that_may_have_several_labels_need_the_choice(refused, text, reason):
    Path("sets.csv").write_text(text)
    message = refused("sets.csv")
    assert all(part in message for part in (reason, "--one-class", "--multilabel"))
    label("sets.csv --multilabel")


@pytest.mark.parametrize("option", ["-o", "--report", "--save"])
def test_only_force_overwrites_and_never_an_input(refused, option):
    Path("mine.csv").write_text("edited by hand")
    os.link("pets.csv", "link.csv")
    assert "--force" in refused(f"pets.csv {option} mine.csv")
    for name in "pets.csv", "./link.csv", "gold.csv":
        assert "is an input" in refused(f"pets.csv --gold gold.csv {option} {name} --force")
    label(f"pets.csv {option} mine.csv --force")
    assert Path("mine.csv").read_bytes() != b"edited by hand"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("none.csv", "There is no file none.csv"),
        ("pets.csv -o labels.pdf", "end its name in"),
        ("pets.csv -o nowhere/labels.csv", "folder is missing"),
        ("pets.csv --report . --force", "is a folder"),
        ("pets.csv --report x --save x", "would both go to"),
        ("pets.csv --encoding klingon", "klingon"),
        ("pets.csv --model gold.csv", "gold.csv"),
        ("gold.csv", "annotator"),
    ],
)
def test_a_mistake_gets_one_message(refused, line, message):
    assert message in (shown := refused(line))
    assert shown.startswith("Error: ")


@pytest.mark.parametrize(
    ("row", "culprit"),
    [
        ("9,cat", "holds gold for 1 items that the file of answers does not have: '9'"),
        ("007,wolf", "holds 'wolf'"),
        ("007,", "does not give exactly one class for '007'"),
    ],
)
def test_gold_that_does_not_suit_the_answers_is_named(refused, row, culprit):
    Path("gold.csv").write_text(f"item,labels\n{row}\n")
    assert refused("pets.csv --gold gold.csv").startswith(f"Error: gold.csv {culprit}")


@pytest.mark.parametrize("status", [1, 130])
def test_a_run_that_ends_in_its_last_file_leaves_none(refused, monkeypatch, status):
    def save(model, path):
        Path(path).write_text("half")
        if status == 1:
            raise OSError("No space left on device")
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(cs.CandidateEM, "save", save)
    Path("pets_labels.csv").write_text("the last run's")
    refused("pets.csv --report report.html --save model.npz --force", status)
