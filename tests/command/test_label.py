"""`crowdsets label`, as a user calls it."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdsets as cs
from crowdsets._command.main import main
from tests.gold.crowds import panel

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

    def run(line, status=1, command="label"):
        before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
        assert main([command, *line.split()]) == status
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
        ("pets.csv --accuracy 0.9", "crowdsets sample"),
        ("pets.csv --gold gold.csv --accuracy 95", "--accuracy must be between 0 and 1"),
        ("pets.csv --gold gold.csv --review r.csv", "at least 4 items drawn at random"),
        ("pets.csv --content gold.csv", "--review"),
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


@pytest.mark.parametrize(
    ("status", "ending"), [(1, None), (130, signal.SIGTERM), (130, signal.SIGHUP)]
)
def test_a_run_that_ends_in_its_last_file_leaves_none(refused, monkeypatch, status, ending):
    def save(model, path):
        Path(path).write_text("half")
        if status == 1:
            raise OSError("No space left on device")
        signal.raise_signal(ending)

    monkeypatch.setattr(cs.CandidateEM, "save", save)
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    Path("pets_labels.csv").write_text("the last run's")
    refused("pets.csv --report report.html --save model.npz --force", status)
    assert signal.signal(signal.SIGHUP, before) is signal.SIG_DFL


def test_a_signal_between_the_renames_leaves_all_files_new(monkeypatch):
    replace = Path.replace

    def interrupted(path, target):
        replace(path, target)
        if Path(target).parent == Path.cwd():
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Path, "replace", interrupted)
    label("pets.csv --save model.npz")
    assert set(os.listdir()) == {"pets.csv", "gold.csv", "pets_labels.csv", "model.npz"}


def run(line, **options):
    command = [sys.executable, "-m", "crowdsets", "label", *line.split()]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


@pytest.mark.parametrize("closed", [True, False])
def test_the_files_are_written_though_nobody_reads_the_output(closed):
    reader, writer = os.pipe()
    os.close(reader)
    done = run("pets.csv", stdout=writer, preexec_fn=(lambda: os.close(1)) if closed else None)
    os.close(writer)
    assert (done.returncode, done.stderr, list(labels("pets_labels.csv"))) == (0, "", IDS)


def test_a_full_disk_gets_one_message():
    done = run(
        "pets.csv -o out.xlsx",
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900)),
    )
    assert done.stderr == "Error: Cannot write out.xlsx: File too large.\n"
    assert set(os.listdir()) == {"pets.csv", "gold.csv"}


def test_odd_paths(refused):
    Path("~pets.csv").write_text(PETS)
    label("~pets.csv")
    assert list(labels("./~pets_labels.csv")) == IDS
    os.symlink("loop.csv", "loop.csv")
    assert "loop.csv: its links form a loop" in refused("pets.csv -o loop.csv --force")


def test_one_class_is_no_choice(refused):
    line = '{{"_input_hash": {}, "label": "BIASED", "_session_id": "d-{}", "answer": "{}"}}\n'
    rows = [line.format(n, who, ["accept", "reject"][n % 2]) for n in range(6) for who in "abc"]
    Path("one.jsonl").write_text("".join(rows))
    assert "--multilabel" in refused("one.jsonl --one-class")
    label("one.jsonl --multilabel")
    assert list(labels("one_labels.csv").values()) == ["BIASED", ""] * 3


def test_one_annotator_gets_a_warning(capsys):
    Path("lone.csv").write_text(HEADER + "1,admin,cat\n2,admin,dog\n")
    label("lone.csv")
    assert "one annotator, 'admin', so there is nothing to aggregate" in capsys.readouterr().err


def test_from_a_sample_to_a_kept_promise(capsys, refused):
    X, truth = panel([0.6, 0.7, 0.75], 600, shares=[1 / 3] * 3)
    truth = pd.Series(truth, X.item_ids)
    X.to_long().explode("labels").rename(columns={"item": "photo"}).to_csv("a.csv", index=False)
    pd.DataFrame({"photo": X.item_ids, "url": X.item_ids + ".jpg"}).to_csv("urls.csv", index=False)

    def fill(name):
        sheet = pd.read_csv(name)
        assert (sheet["url"] == sheet["item"] + ".jpg").all()
        sheet.assign(labels=truth[sheet["item"]].to_numpy()).to_csv(name, index=False)
        return set(sheet["item"])

    source = "a.csv --item photo --content urls.csv"
    assert main(f"sample {source} -n 50 --seed 0 -o s.csv".split()) == 0
    first = fill("s.csv")
    assert "Draw 9 more" in refused(f"{source} --gold s.csv --review r.csv")
    assert "is an input" in refused(f"{source} --gold s.csv -o s.csv --force", command="sample")
    assert main(f"sample {source} -n 50 --seed 0 --gold s.csv -o t.csv".split()) == 0
    assert len(drawn := first | fill("t.csv")) == 100
    label(f"{source} --gold s.csv --gold t.csv --accuracy 0.9 --review r.csv -o before.csv")
    assert (picked := fill("r.csv")).isdisjoint(drawn)
    assert f"Check {len(picked)} items more" in capsys.readouterr().out
    label("a.csv --item photo --gold s.csv --gold t.csv --gold r.csv --accuracy 0.9 -o after.csv")
    assert "The promise is kept" in capsys.readouterr().out
    after = pd.read_csv("after.csv", index_col="item")
    assert (after["labels"] == truth).mean() >= 0.9
